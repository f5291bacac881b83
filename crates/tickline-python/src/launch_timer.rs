//! The launch timer.

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use tickline::timer::{self, Convolution, Direction, LaunchMode};

use crate::stream::Handle;
use crate::timer_errors::exception;

/// The times of one launch, or a statistic of them.
#[pyclass(frozen, get_all, module = "tickline")]
struct Launch {
    /// The host's time from `tic` to `toc`: the call that queues the work.
    enqueue_s: f64,
    /// From `tic` until the device got to the launch, past earlier work.
    queue_s: f64,
    /// The device's time between the two events, including any for which it stood idle.
    device_s: f64,
    /// How long `toc` waited for the device.
    wait_s: f64,
}

impl From<timer::Launch> for Launch {
    fn from(timer::Launch { enqueue_s, queue_s, device_s, wait_s, .. }: timer::Launch) -> Self {
        Self { enqueue_s, queue_s, device_s, wait_s }
    }
}

#[pymethods]
impl Launch {
    fn __repr__(&self) -> String {
        let Self { enqueue_s, queue_s, device_s, wait_s } = self;
        format!(
            "Launch(enqueue_s={enqueue_s:?}, queue_s={queue_s:?}, device_s={device_s:?}, wait_s={wait_s:?})"
        )
    }
}

/// What a `LaunchTimer` measured. It prints as a table.
#[pyclass(frozen, module = "tickline")]
struct LaunchReport(timer::LaunchReport);

#[pymethods]
impl LaunchReport {
    /// Every launch, in order.
    #[getter]
    fn launches(&self) -> Vec<Launch> {
        self.0.launches.iter().copied().map(Launch::from).collect()
    }

    /// The mean of each time, without the first launch unless that is the only one.
    #[getter]
    fn mean(&self) -> PyResult<Launch> {
        self.0.mean().map(Launch::from).map_err(exception)
    }

    /// The standard deviation of each time, over the launches in the mean. It takes two of those.
    #[getter]
    fn stddev(&self) -> PyResult<Launch> {
        self.0.stddev().map(Launch::from).map_err(exception)
    }

    /// How long the one wait of the mode "wait_once" took.
    #[getter]
    fn final_wait_s(&self) -> f64 {
        self.0.final_wait_s
    }

    /// The `flops` of a launch over the mean time on the device, or None if they were not given.
    #[getter]
    fn flops_per_s(&self) -> Option<f64> {
        self.0.flops_per_s()
    }

    /// The same for its `bytes`.
    #[getter]
    fn bytes_per_s(&self) -> Option<f64> {
        self.0.bytes_per_s()
    }

    /// The lines that MIOpen's convolution driver prints. The shapes are those of the forward pass, channels first.
    ///
    /// `auxiliary_s` is the time of the calls that prepared the launches, and `workspace_query_s` the part of it that
    /// asked for the size of the workspace.
    #[pyo3(signature = (
        input, weights, output, *, stride = 1, element_bytes = 4, direction = "forward", auxiliary_s = 0.0,
        workspace_query_s = 0.0
    ))]
    #[expect(clippy::too_many_arguments, reason = "they are Python's keywords")]
    fn miopen_conv_lines(
        &self,
        input: [u64; 4],
        weights: [u64; 4],
        output: [u64; 4],
        stride: u64,
        element_bytes: u64,
        direction: &str,
        auxiliary_s: f64,
        workspace_query_s: f64,
    ) -> PyResult<String> {
        let direction = match direction {
            "forward" => Direction::Forward,
            "backward_data" => Direction::BackwardData,
            "backward_weights" => Direction::BackwardWeights,
            other => {
                let advice = "use forward, backward_data or backward_weights";
                return Err(PyValueError::new_err(format!("{other:?} is no direction; {advice}")));
            }
        };
        let convolution = Convolution { direction, input, weights, output, stride, element_bytes };
        Ok(self.0.miopen_conv_lines(&convolution, auxiliary_s, workspace_query_s))
    }

    /// The lines that MIOpen's RNN driver prints in this mode, for scripts that parse them.
    fn miopen_lines(&self) -> String {
        self.0.miopen_lines()
    }

    fn __repr__(&self) -> String {
        self.0.to_string()
    }
}

/// Times each launch, between `tic` and `toc` or in a `with` statement, on the host and on the device.
///
/// `stream` is a torch.cuda or CuPy stream, or a pyopencl queue. `mode` is a name, or its number in MIOpen:
///
///     "off"         0  times nothing, and needs no stream
///     "wall_clock"  1  waits after each launch; host time is the call and the wait
///     "wait_each"   2  waits after each launch; host time is the call alone
///     "wait_once"   3  waits once, in `finish`
///
/// The events for `planned` launches are made ahead. More launches than that are timed all the same.
/// `flops` and `bytes` are the work of one launch, for the report's rates.
#[pyclass(module = "tickline")]
struct LaunchTimer {
    timer: timer::LaunchTimer,
    /// After the timer, so that it is dropped after it.
    _stream: Option<Handle>,
}

#[pymethods]
impl LaunchTimer {
    #[new]
    #[pyo3(signature = (stream, mode, *, planned = 0, flops = None, bytes = None))]
    fn new(
        stream: Option<&Bound<'_, PyAny>>,
        mode: &Bound<'_, PyAny>,
        planned: usize,
        flops: Option<f64>,
        bytes: Option<u64>,
    ) -> PyResult<Self> {
        let (mode, stream) =
            (mode.to_string().parse().map_err(exception)?, stream.map(Handle::of).transpose()?);
        let mut timer = match (mode, &stream) {
            (LaunchMode::Off, _) => timer::LaunchTimer::off(),
            (_, Some(stream)) => {
                timer::LaunchTimer::new(&stream.open()?, mode, planned).map_err(exception)?
            }
            (_, None) => return Err(PyTypeError::new_err("the stream may be None only in the mode \"off\"")),
        };
        timer.set_work(flops, bytes).map_err(exception)?;
        Ok(Self { timer, _stream: stream })
    }

    /// Comes just before the launch.
    fn tic(&mut self) -> PyResult<()> {
        self.timer.tic().map_err(exception)
    }

    /// Comes just after the launch, and waits for it if the mode says so.
    fn toc(&mut self, py: Python<'_>) -> PyResult<()> {
        py.detach(|| self.timer.toc()).map_err(exception)
    }

    /// Forgets the `tic` that has had no `toc`, if there is one, as after a launch that failed.
    fn cancel(&mut self) {
        self.timer.cancel();
    }

    /// Waits for the launches that have not been waited for, and reports all of them. The timer starts afresh.
    fn finish(&mut self, py: Python<'_>) -> PyResult<LaunchReport> {
        py.detach(|| self.timer.finish()).map(LaunchReport).map_err(exception)
    }

    fn __enter__(mut this: PyRefMut<'_, Self>) -> PyResult<PyRefMut<'_, Self>> {
        this.tic().map(|()| this)
    }

    /// A block that raised is not a launch.
    #[pyo3(signature = (*raised))]
    fn __exit__(&mut self, raised: &Bound<'_, PyTuple>) -> PyResult<()> {
        if raised.iter().any(|part| !part.is_none()) {
            self.timer.cancel();
            return Ok(());
        }
        self.toc(raised.py())
    }
}

pub fn add_to(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Launch>()?;
    module.add_class::<LaunchReport>()?;
    module.add_class::<LaunchTimer>()
}
