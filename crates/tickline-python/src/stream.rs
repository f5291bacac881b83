//! Finds the vendor's handle in a library's stream object, and the back end that a timer's arguments ask for.

#![allow(unsafe_code)]

use pyo3::exceptions::{PyRuntimeError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyBool;
use pyo3::{create_exception, intern};
use tickline::device::{Api, Stream};
use tickline::timer::{Backend, DeviceEvents, Error, Host, Synchronized};

create_exception!(
    tickline,
    TimerError,
    PyRuntimeError,
    "Something could not be timed, as with `toc` before `tic`."
);
create_exception!(tickline, NoSamplesError, TimerError, "A statistic was asked for before enough was timed.");
create_exception!(
    tickline,
    DeviceError,
    TimerError,
    "The device, its library or the stream cannot be timed."
);

/// An exception from the program's own function comes out as it went in.
pub fn exception(error: impl Into<Error>) -> PyErr {
    match error.into() {
        Error::Other(cause) => {
            cause.downcast().map_or_else(|other| TimerError::new_err(other.to_string()), |own| *own)
        }
        error @ Error::NoSamples => NoSamplesError::new_err(error.to_string()),
        error @ Error::Device(_) => DeviceError::new_err(error.to_string()),
        error @ Error::WrongState { .. } => TimerError::new_err(error.to_string()),
        error => PyValueError::new_err(error.to_string()),
    }
}

/// A stream's handle, with the object that keeps it alive.
pub struct Handle {
    pub api: Api,
    pub address: usize,
    pub device: Option<u32>,
    _owner: Py<PyAny>,
}

impl Handle {
    /// None of the libraries is imported for this. Their buffers and events have handles too, so each test
    /// also asks for something that only a stream has.
    pub fn of(stream: &Bound<'_, PyAny>) -> PyResult<Self> {
        let py = stream.py();
        let has = |name| stream.hasattr(name);
        let device = |name| Ok::<_, PyErr>(stream.getattr_opt(name)?.and_then(|index| index.extract().ok()));
        let cuda_unless = |module: &str, flag: &str| {
            let module = py.import("sys")?.getattr("modules")?.get_item(module);
            let is_hip = module.and_then(|module| module.getattr(flag)?.is_truthy()).unwrap_or(false);
            Ok::<_, PyErr>(if is_hip { Api::Hip } else { Api::Cuda })
        };
        let (api, address, device) = if let Some(address) = stream.getattr_opt(intern!(py, "cuda_stream"))? {
            (cuda_unless("torch.version", "hip")?, address, device("device_index")?)
        } else if has("int_ptr")? && has("finish")? {
            (Api::OpenCl, stream.getattr("int_ptr")?, None)
        } else if has("ptr")? && has("wait_event")? {
            (cuda_unless("cupy.cuda.runtime", "is_hip")?, stream.getattr("ptr")?, device("device_id")?)
        } else if has("__cuda_stream__")? {
            (Api::Cuda, stream.call_method0("__cuda_stream__")?.get_item(1)?, None)
        } else {
            return Err(PyTypeError::new_err(format!(
                "the stream must be a torch.cuda or CuPy stream or a pyopencl queue, not {}",
                stream.get_type().fully_qualified_name()?
            )));
        };
        Ok(Self { api, address: address.extract()?, device, _owner: stream.clone().unbind() })
    }

    /// Keep `self` for as long as the result and whatever is made from it.
    pub fn open(&self) -> PyResult<Stream> {
        // SAFETY: the library says that this is its stream, which lives as long as the owner.
        unsafe { Stream::open(self.api, self.address, self.device) }.map_err(exception)
    }
}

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
pub fn backend(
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

pub fn add_to(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("TimerError", module.py().get_type::<TimerError>())?;
    module.add("NoSamplesError", module.py().get_type::<NoSamplesError>())?;
    module.add("DeviceError", module.py().get_type::<DeviceError>())
}
