use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use tickline_device::stream::{Event, Stream};

use super::{Backend, Error};
use crate::device::{self, Api};

/// The device's own clock, read by a pair of events on a stream.
///
/// An interval holds whatever the stream did between them, and the time for which it stood idle waiting for
/// the host to launch more. [`hold`](Backend::hold) keeps that out.
#[derive(Debug)]
pub struct DeviceEvents {
    stream: Stream,
    start: Option<Event>,
    /// Dropping it ends the hold.
    hold: Option<mpsc::Sender<()>>,
    hold_expired: Arc<AtomicBool>,
}

impl DeviceEvents {
    /// Makes the events now, so a stream that cannot be timed is refused here.
    pub fn new(stream: &device::Stream) -> Result<Self, Error> {
        stream.0.reserve(2)?;
        Ok(Self { stream: stream.0.clone(), start: None, hold: None, hold_expired: Arc::default() })
    }
}

impl Backend for DeviceEvents {
    fn tic(&mut self) -> Result<(), Error> {
        self.start = None;
        self.start = Some(self.stream.record().inspect_err(|_| self.hold = None)?);
        Ok(())
    }

    fn toc(&mut self) -> Result<f64, Error> {
        let hold = self.hold.take();
        let start = self.start.take().ok_or(Error::TOC_BEFORE_TIC)?;
        let end = self.stream.record()?;
        drop(hold);
        end.wait()?;
        Ok(end.ns_since(&start)? / 1e9)
    }

    fn cancel(&mut self) {
        (self.hold, self.start) = (None, None);
    }

    fn name(&self) -> &str {
        match self.stream.place().api {
            Api::Cuda => "cuda",
            Api::Hip => "hip",
            _ => "opencl",
        }
    }

    fn resolution_s(&self) -> f64 {
        // HIP's, and twice CUDA's.
        1e-6
    }

    fn synchronize(&mut self) -> Result<bool, Error> {
        if self.hold.take().is_some() {
            self.hold_expired.store(true, Ordering::Relaxed);
        }
        self.stream.synchronize()?;
        Ok(true)
    }

    fn hold(&mut self, limit: Duration) -> Result<bool, Error> {
        let ((hold, released), expired) = (mpsc::channel(), Arc::<AtomicBool>::default());
        (self.hold, self.hold_expired) = (None, expired.clone());
        self.stream.block(move || {
            if released.recv_timeout(limit) == Err(mpsc::RecvTimeoutError::Timeout) {
                expired.store(true, Ordering::Relaxed);
            }
        })?;
        self.hold = Some(hold);
        Ok(true)
    }

    fn hold_expired(&self) -> bool {
        self.hold_expired.load(Ordering::Relaxed)
    }

    fn flush_cache(&mut self) -> Result<bool, Error> {
        self.stream.flush_cache()?;
        Ok(true)
    }

    fn is_throttled(&mut self) -> Option<bool> {
        self.stream.is_throttled()
    }
}

impl Drop for DeviceEvents {
    /// The hold ends first, since freeing a device's memory waits for the device.
    fn drop(&mut self) {
        self.hold = None;
    }
}
