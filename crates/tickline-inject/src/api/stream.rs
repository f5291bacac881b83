//! Streams and queues.

use std::ffi::c_void;

use tickline::device::{Api, Error, Stream};

use super::status::tickline_status::*;
use super::status::{self, Failure, required, tickline_status};

/// The handle is a `cudaStream_t` or a `CUstream`.
pub const TICKLINE_CUDA: u32 = 1;
/// The handle is a `hipStream_t`.
pub const TICKLINE_HIP: u32 = 2;
/// The handle is a `cl_command_queue`. Device times need `CL_QUEUE_PROFILING_ENABLE` on it.
pub const TICKLINE_OPENCL: u32 = 3;

/// A default stream is that of the calling thread's current device.
pub const TICKLINE_CURRENT_DEVICE: i32 = -1;

/// A stream or queue that the program owns, with a pool of events. Any number of threads may share it.
pub struct tickline_stream(pub(super) Stream);

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let status = match error {
            Error::MissingLibrary { .. } | Error::MissingFunction { .. } | Error::NoDevice { .. } => {
                TICKLINE_NO_DEVICE
            }
            Error::InvalidStream { .. } | Error::NoProfiling => TICKLINE_INVALID_ARGUMENT,
            Error::Capturing { .. } => TICKLINE_WRONG_STATE,
            _ => TICKLINE_DEVICE_ERROR,
        };
        Self::new(status, error)
    }
}

/// Wraps the program's stream, and loads the vendor's library if need be.
///
/// `api` is `TICKLINE_CUDA`, `TICKLINE_HIP` or `TICKLINE_OPENCL`. `device` matters only for a default stream of
/// CUDA or HIP, and is usually `TICKLINE_CURRENT_DEVICE`. A null CUDA stream is the legacy one.
/// The stream must exist whenever it is used through the result or a timer, and its context until those are freed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickline_stream_open(
    api: u32,
    handle: *mut c_void,
    device: i32,
    stream: Option<&mut *mut tickline_stream>,
) -> tickline_status {
    status::create(stream, || {
        let api = match api {
            TICKLINE_CUDA => Api::Cuda,
            TICKLINE_HIP => Api::Hip,
            TICKLINE_OPENCL => Api::OpenCl,
            other => {
                return Err(Failure::new(TICKLINE_INVALID_ARGUMENT, format!("the api cannot be {other}")));
            }
        };
        let device = (device != TICKLINE_CURRENT_DEVICE).then_some(device as u32);
        // SAFETY: the header's contract.
        Ok(tickline_stream(unsafe { Stream::open(api, handle as usize, device) }?))
    })
}

/// Frees the wrapper, and leaves the program's stream alone. Timers that were made from it stay usable.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_stream_close(stream: Option<Box<tickline_stream>>) {
    status::destroy(stream);
}

/// Waits for the work that has been queued on the stream.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_stream_synchronize(stream: Option<&tickline_stream>) -> tickline_status {
    status::guard(|| Ok(required(stream, "the stream")?.0.synchronize()?))
}
