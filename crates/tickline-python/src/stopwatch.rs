//! The stopwatch.

use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::timer_errors::exception;

/// Measures the host's time, leaving out pauses. A `with` statement starts and stops it.
///
/// A call in the wrong state raises `TimerError` and changes nothing. With `enabled=False` it never reads the
/// clock: every call succeeds, and every time is zero.
#[pyclass(module = "tickline")]
struct Stopwatch(tickline::Stopwatch);

#[pymethods]
impl Stopwatch {
    #[new]
    #[pyo3(signature = (*, enabled = true))]
    fn new(enabled: bool) -> Self {
        Self(tickline::Stopwatch::enabled(enabled))
    }

    /// Starts from zero, and gives the stopwatch itself. It must not be running or paused.
    fn start(mut this: PyRefMut<'_, Self>) -> PyResult<PyRefMut<'_, Self>> {
        this.0.start().map(|()| this).map_err(exception)
    }

    /// Leaves out the time until `resume`.
    fn pause(&mut self) -> PyResult<()> {
        self.0.pause().map_err(exception)
    }

    /// Ends a pause.
    fn resume(&mut self) -> PyResult<()> {
        self.0.resume().map_err(exception)
    }

    /// Stops, also during a pause, and gives the seconds.
    fn stop(&mut self) -> PyResult<f64> {
        self.0.stop().map_err(exception)
    }

    /// Gives the seconds since the last lap, or since the start, and begins the next lap.
    fn lap(&mut self) -> PyResult<f64> {
        self.0.lap().map_err(exception)
    }

    /// The seconds so far, in any state.
    #[getter]
    fn elapsed_s(&self) -> f64 {
        self.0.elapsed_s()
    }

    /// Whether it has been started, and neither paused nor stopped.
    #[getter]
    fn is_running(&self) -> bool {
        self.0.is_running()
    }

    fn __enter__(this: PyRefMut<'_, Self>) -> PyResult<PyRefMut<'_, Self>> {
        Self::start(this)
    }

    /// The block may have stopped it already.
    #[pyo3(signature = (*_exception))]
    fn __exit__(&mut self, _exception: &Bound<'_, PyTuple>) {
        let _ = self.0.stop();
    }

    fn __repr__(&self) -> String {
        format!("<tickline.Stopwatch at {:?}>", self.0.elapsed())
    }
}

pub fn add_to(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Stopwatch>()
}
