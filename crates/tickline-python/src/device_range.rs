//! Device ranges.

#![allow(unsafe_code)]

use std::ffi::CString;
use std::sync::{Mutex, PoisonError};

use pyo3::prelude::*;
use pyo3::types::{PyString, PyTuple};
use tickline::device::Api;

use crate::library::{self, text};
use crate::stream::Handle;

/// What `tickline.device_range` gives: a context manager, which may be kept and entered again.
#[pyclass(frozen, module = "tickline")]
struct DeviceRange {
    name: CString,
    stream: Handle,
    /// Each is a `tickline_device_range *`, or null.
    entered: Mutex<Vec<usize>>,
}

#[pymethods]
impl DeviceRange {
    fn __enter__(&self) {
        let Handle { api, address, device, .. } = self.stream;
        // These are `TICKLINE_CUDA`, `TICKLINE_HIP` and `TICKLINE_OPENCL`.
        let api = if api == Api::Cuda {
            1
        } else if api == Api::Hip {
            2
        } else {
            3
        };
        let device = device.map_or(-1, |device| device as i32);
        // SAFETY: the name is terminated, and the stream lives as long as `self`.
        let range =
            unsafe { (library::get().private_device_begin)(api, address, device, self.name.as_ptr()) };
        self.entered.lock().unwrap_or_else(PoisonError::into_inner).push(range);
    }

    #[pyo3(signature = (*_exception))]
    fn __exit__(&self, _exception: &Bound<'_, PyTuple>) {
        let range = self.entered.lock().unwrap_or_else(PoisonError::into_inner).pop();
        // SAFETY: it is null or has not ended, and nothing else has it now.
        unsafe { (library::get().device_end)(range.unwrap_or(0)) };
    }
}

/// Times the work that a block queues on `stream`, and shows it on the device's track of the recording.
///
///     with tickline.device_range("attention", torch.cuda.current_stream()): ...
///
/// `stream` is a torch.cuda or CuPy stream, or a pyopencl queue. The host does not wait for the device. A range
/// that cannot be timed raises nothing, and is counted in the recording's `health` with the reason.
#[pyfunction]
#[pyo3(signature = (name, /, stream))]
fn device_range(name: &Bound<'_, PyString>, stream: &Bound<'_, PyAny>) -> PyResult<DeviceRange> {
    Ok(DeviceRange { name: text(name)?, stream: Handle::of(stream)?, entered: Mutex::default() })
}

pub fn add_to(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<DeviceRange>()?;
    module.add_function(wrap_pyfunction!(device_range, module)?)
}
