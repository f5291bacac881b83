//! The timer.

use std::time::Duration;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use tickline::timer;

use crate::backend::{AnyBackend, choose_backend, reduction};
use crate::stream::Handle;
use crate::timer_errors::exception;

/// One interval from `tic` to `toc`.
#[pyclass(frozen, get_all, module = "tickline")]
struct Sample {
    /// The time of one repetition.
    time_s: f64,
    /// The whole interval.
    total_s: f64,
    /// How many repetitions it covers.
    repetitions: u64,
    /// Whose time it is, if the timer reduces over ranks.
    rank: Option<u32>,
}

#[pymethods]
impl Sample {
    fn __repr__(&self) -> String {
        let rank = self.rank.map_or("None".into(), |rank| rank.to_string());
        format!("Sample(time_s={:?}, repetitions={}, rank={rank})", self.time_s, self.repetitions)
    }
}

/// Times intervals from `tic` to `toc`, or of `with` statements, and keeps them.
///
///     Timer()                                    # the host's clock
///     Timer(stream)                              # the device's, by events on a stream or queue
///     Timer(stream, synchronize=True)            # the host's, after waiting for the stream at both ends
///     Timer(synchronize=torch.cuda.synchronize)  # the same with a function
///     Timer(backend=own)                         # own.tic(), and own.toc() that gives seconds
///
/// `stream` is a torch.cuda or CuPy stream, or a pyopencl queue. `reduce` takes this rank's seconds and gives
/// the maximum over all ranks and whose it is, as `lambda s: comm.allreduce((s, comm.rank), MPI.MAXLOC)` does.
///
/// Every figure but `total_s` is for one repetition, and raises `NoSamplesError` while there is no sample.
#[pyclass(module = "tickline")]
struct Timer {
    timer: timer::Timer<AnyBackend>,
    /// After the timer, so that it is dropped after it.
    stream: Option<Handle>,
}

#[pymethods]
impl Timer {
    #[new]
    #[pyo3(signature = (stream = None, *, synchronize = None, backend = None, reduce = None))]
    fn new(
        stream: Option<&Bound<'_, PyAny>>,
        synchronize: Option<&Bound<'_, PyAny>>,
        backend: Option<&Bound<'_, PyAny>>,
        reduce: Option<Bound<'_, PyAny>>,
    ) -> PyResult<Self> {
        let (backend, stream) = choose_backend(stream, synchronize, backend)?;
        let mut timer = timer::Timer::with_backend(backend);
        if let Some(reduce) = reduce {
            timer = timer.reduce_with(reduction(reduce)?);
        }
        Ok(Self { timer, stream })
    }

    /// Begins an interval.
    fn tic(&mut self) -> PyResult<()> {
        self.timer.tic().map_err(exception)
    }

    /// Ends an interval in which the work ran `repetitions` times, waits for that work and keeps the sample.
    /// Gives the time of one repetition.
    #[pyo3(signature = (repetitions = 1))]
    fn toc(&mut self, py: Python<'_>, repetitions: i64) -> PyResult<f64> {
        let mut toc = || self.timer.toc_n(repetitions.try_into().unwrap_or(0));
        if self.stream.is_some() { py.detach(toc) } else { toc() }.map_err(exception)
    }

    /// Evicts the device's caches, or the processor's for the host's clock. Call it before `hold` and `tic`.
    /// Gives whether this kind of timer can.
    fn flush_cache(&mut self, py: Python<'_>) -> PyResult<bool> {
        py.detach(|| self.timer.flush_cache()).map_err(exception)
    }

    /// Keeps the stream from starting later work until `toc`, so that the host's delay in launching stays out.
    /// Call it before `tic`. Gives whether this kind of timer can.
    ///
    /// Work that waits for the device meanwhile would wait for ever, so the hold ends by itself after `limit_s`.
    fn hold(&mut self, limit_s: f64) -> PyResult<bool> {
        let invalid = |_| PyValueError::new_err(format!("limit_s cannot be {limit_s}"));
        self.timer.hold(Duration::try_from_secs_f64(limit_s).map_err(invalid)?).map_err(exception)
    }

    /// Whether the latest hold ended before its `toc`, so that the interval may include the host's delay.
    #[getter]
    fn hold_expired(&self) -> bool {
        self.timer.hold_expired()
    }

    /// Forgets the interval that is open, if one is, and ends a hold, as after work that failed.
    fn cancel(&mut self) {
        self.timer.cancel();
    }

    /// Forgets the samples, and the interval if one is open.
    fn clear(&mut self) {
        self.timer.clear();
    }

    /// Every sample, oldest first. An interval of many repetitions is one sample.
    #[getter]
    fn samples(&self) -> Vec<Sample> {
        let sample = |sample @ &timer::Sample { total_s, repetitions, rank, .. }: &timer::Sample| Sample {
            time_s: sample.time_s(),
            total_s,
            repetitions,
            rank,
        };
        self.timer.samples().iter().map(sample).collect()
    }

    /// The repetitions in all samples.
    #[getter]
    fn count(&self) -> u64 {
        self.timer.count()
    }

    /// The sum of all intervals.
    #[getter]
    fn total_s(&self) -> f64 {
        self.timer.total_s()
    }

    /// The time in the newest sample.
    #[getter]
    fn latest_s(&self) -> PyResult<f64> {
        self.timer.latest_s().map_err(exception)
    }

    /// The total over the count.
    #[getter]
    fn mean_s(&self) -> PyResult<f64> {
        self.timer.mean_s().map_err(exception)
    }

    /// The time in the middle sample, or the mean of the middle two.
    #[getter]
    fn median_s(&self) -> PyResult<f64> {
        self.timer.median_s().map_err(exception)
    }

    /// The time in the fastest sample.
    #[getter]
    fn min_s(&self) -> PyResult<f64> {
        self.timer.min_s().map_err(exception)
    }

    /// The time in the slowest sample.
    #[getter]
    fn max_s(&self) -> PyResult<f64> {
        self.timer.max_s().map_err(exception)
    }

    fn __enter__(mut this: PyRefMut<'_, Self>) -> PyResult<PyRefMut<'_, Self>> {
        this.tic().map(|()| this)
    }

    /// A block that raised leaves no sample.
    #[pyo3(signature = (*raised))]
    fn __exit__(&mut self, raised: &Bound<'_, PyTuple>) -> PyResult<()> {
        if raised.iter().all(|part| part.is_none()) {
            return self.toc(raised.py(), 1).map(drop);
        }
        self.timer.cancel();
        Ok(())
    }

    fn __repr__(&self) -> String {
        format!("<tickline.Timer with {} repetitions in {:?} s>", self.count(), self.total_s())
    }
}

pub fn add_to(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Sample>()?;
    module.add_class::<Timer>()
}
