//! The back end that a timer's arguments ask for.

use pyo3::exceptions::PyTypeError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyBool;
use tickline::timer::{Backend, DeviceEvents, Error, Host, Synchronized};

use crate::stream::Handle;
use crate::timer_errors::exception;

struct Custom(Py<PyAny>);

impl Backend for Custom {
    fn tic(&mut self) -> Result<(), Error> {
        Python::attach(|py| self.0.call_method0(py, intern!(py, "tic")).map(drop)).map_err(Error::other)
    }

    fn toc(&mut self) -> Result<f64, Error> {
        Python::attach(|py| self.0.call_method0(py, intern!(py, "toc"))?.extract::<f64>(py))
            .map_err(Error::other)
    }
}

pub type AnyBackend = Box<dyn Backend + Send + Sync>;

/// What the arguments `stream`, `synchronize` and `backend` of `Timer` choose, and the handle that must outlive it.
pub fn choose_backend(
    stream: Option<&Bound<'_, PyAny>>,
    synchronize: Option<&Bound<'_, PyAny>>,
    custom: Option<&Bound<'_, PyAny>>,
) -> PyResult<(AnyBackend, Option<Handle>)> {
    let flag = |value: &Bound<'_, PyAny>| value.cast::<PyBool>().ok().map(PyBoolMethods::is_true);
    let (handle, synchronize) =
        (stream.map(Handle::of).transpose()?, synchronize.filter(|&value| flag(value) != Some(false)));
    let backend: AnyBackend = match (&handle, synchronize, custom) {
        (None, None, None) => Box::new(Host::new()),
        (Some(handle), None, None) => Box::new(DeviceEvents::new(&handle.open()?).map_err(exception)?),
        (Some(handle), Some(yes), None) if flag(yes).is_some() => {
            let stream = handle.open()?;
            Box::new(Synchronized::new(move || Ok(Python::attach(|py| py.detach(|| stream.synchronize()))?)))
        }
        (None, Some(function), None) if function.is_callable() => {
            let function = function.clone().unbind();
            Box::new(Synchronized::new(move || {
                Python::attach(|py| function.call0(py).map(drop)).map_err(Error::other)
            }))
        }
        (None, None, Some(custom)) if custom.hasattr("tic")? && custom.hasattr("toc")? => {
            Box::new(Custom(custom.clone().unbind()))
        }
        _ => {
            return Err(PyTypeError::new_err(
                "give one of these: a stream, a stream with synchronize=True, a function as synchronize, \
                 or a backend that has tic and toc",
            ));
        }
    };
    Ok((backend, handle))
}

/// The function that was given as `reduce`.
pub fn reduction(reduce: Bound<'_, PyAny>) -> PyResult<impl Fn(f64) -> Result<(f64, u32), Error> + use<>> {
    if !reduce.is_callable() {
        return Err(PyTypeError::new_err(format!("reduce must be a function, not {reduce:?}")));
    }
    let reduce = reduce.unbind();
    Ok(move |own_s| Python::attach(|py| reduce.call1(py, (own_s,))?.extract(py)).map_err(Error::other))
}
