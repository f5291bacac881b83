//! The clock.

use pyo3::prelude::*;

/// A reading of the clock. Subtracting one from another gives seconds.
#[pyclass(frozen, eq, ord, hash, module = "tickline")]
#[derive(PartialEq, Eq, PartialOrd, Hash)]
struct Timestamp(tickline::clock::Timestamp);

#[pymethods]
impl Timestamp {
    /// The raw reading, in the clock's own unit.
    #[getter]
    fn ticks(&self) -> u64 {
        self.0.ticks()
    }

    /// The seconds from this reading to now.
    #[getter]
    fn elapsed_s(&self) -> f64 {
        self.0.elapsed_s()
    }

    /// This moment in nanoseconds since 1970, by the wall clock as it is set now. Use it for labels only.
    #[getter]
    fn unix_ns(&self) -> i64 {
        self.0.unix_ns()
    }

    /// The seconds from `earlier` to this reading, or zero if `earlier` is in fact later.
    fn seconds_since(&self, earlier: &Self) -> f64 {
        self.0.seconds_since(earlier.0)
    }

    fn __sub__(&self, earlier: &Self) -> f64 {
        self.seconds_since(earlier) - earlier.seconds_since(self)
    }

    fn __repr__(&self) -> String {
        format!("<tickline.Timestamp at {} ticks>", self.0.ticks())
    }
}

/// Reads the clock that recordings use: the processor's counter where that can be trusted.
#[pyfunction]
fn now() -> Timestamp {
    Timestamp(tickline::now())
}

pub fn add_to(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Timestamp>()?;
    module.add_function(wrap_pyfunction!(now, module)?)
}
