//! The exceptions of timers, streams and the benchmark loop.

use pyo3::create_exception;
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use tickline::timer::Error;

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

pub fn add_to(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("TimerError", module.py().get_type::<TimerError>())?;
    module.add("NoSamplesError", module.py().get_type::<NoSamplesError>())?;
    module.add("DeviceError", module.py().get_type::<DeviceError>())
}
