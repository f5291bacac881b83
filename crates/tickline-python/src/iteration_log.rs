//! The iteration log.

use std::collections::BTreeMap;
use std::ffi::CString;

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict};
use tickline::timer::Error;

use crate::backend::{AnyBackend, choose_backend};
use crate::library::{self, Domain, text};
use crate::stream::Handle;
use crate::timer_errors::exception;

/// A solver's progress: a time and named values for each iteration. Its time begins when it is made.
///
///     log = tickline.IterationLog()
///     log.record(residual=recurrent, true_residual=lambda: norm(b - a @ x))
///
/// Before it takes a time, it waits for `stream`, which is a torch.cuda or CuPy stream or a pyopencl queue, or
/// calls `synchronize`. While a recording runs, each value is also a counter in it.
#[pyclass(module = "tickline")]
struct IterationLog {
    log: tickline::IterationLog<AnyBackend>,
    /// After the log, so that it is dropped after it.
    _stream: Option<Handle>,
}

fn computed(name: Bound<'_, PyAny>, value: Bound<'_, PyAny>) -> PyResult<Option<(String, f64)>> {
    let value = if value.is_callable() { value.call0()? } else { value };
    let Ok(number) = value.extract::<Option<f64>>() else {
        return Err(PyTypeError::new_err(format!("{name} must be a number or None, not {value:?}")));
    };
    let name = text(name.cast()?)?.to_string_lossy().into_owned();
    Ok(number.map(|number| (name, number)))
}

fn counter(name: &str, value: f64) {
    let library = library::get();
    if (library.is_recording)()
        && let Ok(name) = CString::new(name)
    {
        (library.counter)(library.site(Domain::default(), &name), value);
    }
}

#[pymethods]
impl IterationLog {
    #[new]
    #[pyo3(signature = (stream = None, *, synchronize = None))]
    fn new(
        py: Python<'_>,
        stream: Option<&Bound<'_, PyAny>>,
        synchronize: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<Self> {
        let wait_for_stream = stream.map(|_| PyBool::new(py, true).to_owned().into_any());
        let (backend, stream) = choose_backend(stream, synchronize.or(wait_for_stream.as_ref()), None)?;
        Ok(Self { log: tickline::IterationLog::with_backend(backend), _stream: stream })
    }

    /// Ends an iteration. Each value is a number, None if it is missing, or a function that gives one.
    ///
    /// The functions are called after the time has been taken, and what they take is left out of later times.
    #[pyo3(signature = (**values))]
    fn record(&mut self, values: Option<&Bound<'_, PyDict>>) -> PyResult<()> {
        let values =
            values.into_iter().flatten().filter_map(|(name, value)| computed(name, value).transpose());
        self.log
            .record_with(|| values.collect::<PyResult<_>>().map_err(Error::other), counter)
            .map_err(exception)
    }

    /// When each iteration ended, in seconds since the log was made.
    #[getter]
    fn times_s(&self) -> Vec<f64> {
        self.log.times_s().to_vec()
    }

    /// For each name, its value in each iteration, or None.
    #[getter]
    fn values(&self) -> BTreeMap<&str, Option<&[Option<f64>]>> {
        self.log.names().map(|name| (name, self.log.values(name))).collect()
    }

    /// `{"schema": 1, "times_s": [...], "values": {"residual": [...]}}`, as text. A missing value is `null`, and
    /// one that JSON has no number for is `"NaN"`, `"inf"` or `"-inf"`.
    fn to_json(&self) -> String {
        self.log.to_json()
    }

    fn __len__(&self) -> usize {
        self.log.times_s().len()
    }

    fn __repr__(&self) -> String {
        format!("<tickline.IterationLog with {} iterations>", self.__len__())
    }
}

pub fn add_to(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<IterationLog>()
}
