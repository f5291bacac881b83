//! The CUDA or HIP stream, or OpenCL queue, on which the program runs its work.
//!
//! The vendor's library loads when the first stream is wrapped, so one build runs with or without it.
//!
//! ```no_run
//! use tickline::device::Stream;
//! use tickline::timer::{DeviceEvents, Timer};
//!
//! # let cuda_stream = std::ptr::null_mut();
//! // SAFETY: the stream outlives the timer.
//! let stream = unsafe { Stream::cuda(cuda_stream)? };
//! let mut timer = Timer::with_backend(DeviceEvents::new(&stream)?);
//! timer.tic()?;
//! // Launch kernels on the stream.
//! let seconds = timer.toc()?;
//!
//! let _range = stream.range("solve"); // on the device's track of a recording
//! # Ok::<(), tickline::timer::Error>(())
//! ```

#![allow(unsafe_code)]

mod lane;
mod placement;
pub(crate) mod range;
pub(crate) mod resolver;

use std::ffi::c_void;

pub use range::DeviceRange;
use tickline_device::stream as vendor;
pub use vendor::{Api, Error};

/// A stream or queue that the program owns. Clones share one pool of events.
#[derive(Clone, Debug)]
pub struct Stream(pub(crate) vendor::Stream);

impl Stream {
    /// Wraps a `cudaStream_t` or `CUstream`. Null is the legacy default stream of the current device, also in
    /// a program that is built for per-thread default streams; that one is `cudaStreamPerThread`.
    ///
    /// # Safety
    /// The stream must exist whenever it is used through the result or anything made from that, and its
    /// context until all of those are dropped and any recording of its ranges has finished.
    pub unsafe fn cuda(stream: *mut c_void) -> Result<Self, Error> {
        // SAFETY: the caller's promise.
        unsafe { Self::open(Api::Cuda, stream as usize, None) }
    }

    /// Wraps a `hipStream_t`. Null is the default stream of the current device.
    ///
    /// # Safety
    /// As [`Self::cuda`].
    pub unsafe fn hip(stream: *mut c_void) -> Result<Self, Error> {
        // SAFETY: the caller's promise.
        unsafe { Self::open(Api::Hip, stream as usize, None) }
    }

    /// Wraps and retains a `cl_command_queue`. Device times need `CL_QUEUE_PROFILING_ENABLE` on it.
    ///
    /// # Safety
    /// The queue must exist now, and come from an installable driver (ICD).
    pub unsafe fn opencl(queue: *mut c_void) -> Result<Self, Error> {
        // SAFETY: the caller's promise.
        unsafe { Self::open(Api::OpenCl, queue as usize, None) }
    }

    /// Any of the above, for a handle that came as a number. `device` says whose default stream it is, if it
    /// is one of CUDA's or HIP's and the device is not the current one.
    ///
    /// # Safety
    /// As for the function that is named after `api`.
    pub unsafe fn open(api: Api, handle: usize, device: Option<u32>) -> Result<Self, Error> {
        // SAFETY: the caller's promise.
        unsafe { vendor::Stream::open(api, handle, device) }.map(Self)
    }

    /// Whose stream it is.
    pub fn api(&self) -> Api {
        self.0.place().api
    }

    /// Waits for the work that has been queued on it.
    pub fn synchronize(&self) -> Result<(), Error> {
        self.0.synchronize()
    }
}
