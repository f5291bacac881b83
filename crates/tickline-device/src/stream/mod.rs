//! Events on a CUDA or HIP stream, or an OpenCL queue, that the program already has.

#![allow(unsafe_code)]

mod cuda;
mod error;
mod gpu;
mod hip;
pub(crate) mod library;
mod nvml;
mod opencl;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

pub use error::{Api, Error};

/// A vendor's pointer to one of its objects, which all three APIs let any thread use.
type Handle = usize;

/// Keeps a stream from later work until it returns.
type Obstacle = Box<dyn FnOnce() + Send>;

/// More than the last cache of any GPU, some of which do not report theirs.
const FLUSH_BYTES: usize = 256 << 20;

/// What a vendor's API does for a [`Stream`]. Each event is one that `record` gave and `release` has not had.
trait Queue: Send + Sync {
    fn place(&self) -> Place;
    fn device_name(&self) -> Result<String, Error>;
    fn reserve(&self, events: usize) -> Result<(), Error>;
    fn record(&self) -> Result<Handle, Error>;
    fn is_done(&self, event: Handle) -> Result<bool, Error>;
    fn wait(&self, event: Handle) -> Result<(), Error>;
    fn elapsed_ns(&self, start: Handle, end: Handle) -> Result<f64, Error>;
    fn ns_since_queued(&self, _event: Handle) -> Result<Option<f64>, Error> {
        Ok(None)
    }
    fn release(&self, event: Handle, done: bool);
    fn synchronize(&self) -> Result<(), Error>;
    fn block(&self, obstacle: Obstacle) -> Result<(), Error>;
    fn flush_cache(&self) -> Result<(), Error>;
    fn is_throttled(&self) -> Option<bool> {
        None
    }
}

/// Which stream of the process a [`Stream`] stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    /// Whose stream it is.
    pub api: Api,
    /// The device's ordinal, or its `cl_device_id`.
    pub device: usize,
    /// The context's handle. HIP has none.
    pub context: usize,
    /// The program's handle.
    pub stream: usize,
}

/// The program's stream or queue, with a pool of events. Clones share the pool.
#[derive(Clone)]
pub struct Stream(Arc<dyn Queue>);

impl Stream {
    /// `device` says whose default stream a CUDA or HIP `handle` of 0, 1 or 2 is. `None` is the current one.
    ///
    /// # Safety
    /// `handle` is a stream or queue of `api`. A stream must stay valid while work is queued through the
    /// result, and its context until the result and its events are dropped. A queue is retained.
    pub unsafe fn open(api: Api, handle: usize, device: Option<u32>) -> Result<Self, Error> {
        // SAFETY: the caller vouches for the handle.
        Ok(Self(unsafe {
            match api {
                Api::Cuda => Arc::new(cuda::open(handle, device)?),
                Api::Hip => Arc::new(hip::open(handle, device)?),
                Api::OpenCl => Arc::new(opencl::CommandQueue::open(handle)?),
            }
        }))
    }

    /// Which stream this is.
    pub fn place(&self) -> Place {
        self.0.place()
    }

    /// What the vendor calls the device.
    pub fn device_name(&self) -> Result<String, Error> {
        self.0.device_name()
    }

    /// Checks that the stream can be timed, and fills the pool up to `events`. The pool also grows by itself.
    pub fn reserve(&self, events: usize) -> Result<(), Error> {
        self.0.reserve(events)
    }

    /// Queues an event behind the work so far. It does not wait.
    pub fn record(&self) -> Result<Event, Error> {
        Ok(Event { handle: self.0.record()?, queue: self.0.clone(), done: AtomicBool::new(false) })
    }

    /// Waits for the work so far.
    pub fn synchronize(&self) -> Result<(), Error> {
        self.0.synchronize()
    }

    /// Keeps later work from starting until `obstacle` returns. That runs on another thread, and must neither
    /// panic nor call the vendor's API.
    pub fn block(&self, obstacle: impl FnOnce() + Send + 'static) -> Result<(), Error> {
        self.0.block(Box::new(obstacle))
    }

    /// Queues the overwriting of a buffer that is larger than the device's caches.
    pub fn flush_cache(&self) -> Result<(), Error> {
        self.0.flush_cache()
    }

    /// Whether heat or power is slowing the device, if its vendor says.
    pub fn is_throttled(&self) -> Option<bool> {
        self.0.is_throttled()
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.place().fmt(formatter)
    }
}

/// A point in a stream's work. Dropping one that is known to be done returns it to the pool.
pub struct Event {
    handle: Handle,
    queue: Arc<dyn Queue>,
    done: AtomicBool,
}

impl Event {
    /// Whether the device has reached it. It does not wait.
    pub fn is_done(&self) -> Result<bool, Error> {
        self.queue.is_done(self.handle).inspect(|&done| self.done.store(done, Ordering::Relaxed))
    }

    /// Waits until the device has reached it.
    pub fn wait(&self) -> Result<(), Error> {
        self.queue.wait(self.handle).inspect(|()| self.done.store(true, Ordering::Relaxed))
    }

    /// How long after it was queued the device reached it, if the API says. It is done.
    pub fn ns_since_queued(&self) -> Result<Option<f64>, Error> {
        self.queue.ns_since_queued(self.handle)
    }

    /// The device's time since `earlier`. Both are done, and from one [`Stream`] or its clones.
    pub fn ns_since(&self, earlier: &Self) -> Result<f64, Error> {
        assert!(Arc::ptr_eq(&self.queue, &earlier.queue), "the events are of different streams");
        let elapsed_ns = self.queue.elapsed_ns(earlier.handle, self.handle)?;
        [self, earlier].iter().for_each(|event| event.done.store(true, Ordering::Relaxed));
        if elapsed_ns >= 0.0 { Ok(elapsed_ns) } else { Err(Error::Backwards { api: self.queue.place().api }) }
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        self.queue.release(self.handle, *self.done.get_mut());
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Event({:#x})", self.handle)
    }
}
