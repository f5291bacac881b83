//! What CUDA's driver API and HIP have in common: under other names, their calls and codes are the same.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;

use super::library::{Function, Library, text};
use super::{Api, Error, FLUSH_BYTES, Handle, Obstacle, Place, Queue};

const STUB_LIBRARY: c_int = 34;
const NO_DEVICE: c_int = 100;
const INVALID_DEVICE: c_int = 101;
const NOT_READY: c_int = 600;
const FIRST_CAPTURE_ERROR: c_int = 900;
const LAST_CAPTURE_ERROR: c_int = 908;
const CAPTURE_MODE_RELAXED: c_int = 2;
/// Null, the legacy stream and the per-thread stream mean the same on every device.
pub const LAST_DEFAULT_STREAM: Handle = 2;
const PER_THREAD_STREAM: Handle = 2;
const ILLEGAL_STATE: c_int = 401;

type Callback = unsafe extern "C" fn(Handle, c_int, *mut c_void);

macro_rules! calls {
    ($($field:ident($($argument:ty),*) = $cuda:literal, $hip:literal;)*) => {
        pub struct Calls {
            $($field: Function<unsafe extern "C" fn($($argument),*) -> c_int>,)*
        }

        impl Calls {
            pub fn find(library: &Library, api: Api) -> Result<Self, Error> {
                let find = |cuda, hip| if api == Api::Cuda { cuda } else { hip };
                // SAFETY: the types are those in `cuda.h` and `hip_runtime_api.h`.
                unsafe { Ok(Self { $($field: library.get(find($cuda, $hip))?,)* }) }
            }
        }
    };
}

// `dlsym` bypasses the header's renames, so the `_v2` names are spelled out.
calls! {
    device_name(*mut u8, c_int, c_int) = "cuDeviceGetName", "hipDeviceGetName";
    create(*mut Handle, c_uint) = "cuEventCreate", "hipEventCreateWithFlags";
    record(Handle, Handle) = "cuEventRecord", "hipEventRecord";
    query(Handle) = "cuEventQuery", "hipEventQuery";
    wait(Handle) = "cuEventSynchronize", "hipEventSynchronize";
    elapsed_ms(*mut f32, Handle, Handle) = "cuEventElapsedTime", "hipEventElapsedTime";
    destroy(Handle) = "cuEventDestroy_v2", "hipEventDestroy";
    synchronize(Handle) = "cuStreamSynchronize", "hipStreamSynchronize";
    is_capturing(Handle, *mut c_int) = "cuStreamIsCapturing", "hipStreamIsCapturing";
    swap_capture_mode(*mut c_int) = "cuThreadExchangeStreamCaptureMode", "hipThreadExchangeStreamCaptureMode";
    add_callback(Handle, Callback, *mut c_void, c_uint) = "cuStreamAddCallback", "hipStreamAddCallback";
    allocate(*mut Handle, usize) = "cuMemAlloc_v2", "hipMalloc";
    free(Handle) = "cuMemFree_v2", "hipFree";
    fill(Handle, u8, usize, Handle) = "cuMemsetD8Async", "hipMemsetD8Async";
}

impl Calls {
    /// CUDA 12.8 added a second version with the same type.
    pub fn prefer_second_elapsed_time(&mut self, library: &Library) {
        // SAFETY: see above.
        self.elapsed_ms = unsafe { library.get("cuEventElapsedTime_v2") }.unwrap_or(self.elapsed_ms);
    }
}

/// A loaded CUDA or HIP library.
pub trait Driver {
    const API: Api;

    fn calls(&self) -> &Calls;

    /// Is called once after each failure, and gives a static string or null.
    fn error_name(&self, code: c_int) -> *const c_char;

    fn check(&self, function: &'static str, code: c_int) -> Result<(), Error> {
        if code == 0 {
            return Ok(());
        }
        let (api, name) = (Self::API, self.error_name(code));
        // SAFETY: the name is a static string.
        let name = if name.is_null() { c"an unknown error" } else { unsafe { CStr::from_ptr(name) } };
        let cause = name.to_string_lossy().into_owned();
        Err(match code {
            STUB_LIBRARY | NO_DEVICE | INVALID_DEVICE => Error::NoDevice { api, cause },
            FIRST_CAPTURE_ERROR..=LAST_CAPTURE_ERROR => Error::Capturing { api },
            _ => Error::Call { api, function, code, cause },
        })
    }
}

/// For what only the calling thread can do, while a call from it would erase an error of the program's.
pub fn unread_error(api: Api) -> Error {
    let cause = "an error of the program's own, which it has yet to read with hipGetLastError".into();
    Error::Call { api, function: "hipPeekAtLastError", code: ILLEGAL_STATE, cause }
}

/// Calls a vendor's function and checks its code. It needs an `unsafe` block.
macro_rules! call {
    ($driver:expr, $function:expr $(, $argument:expr)*) => {
        $driver.check($function.name, ($function.call)($($argument),*))
    };
}
pub(super) use call;

/// The context or device that a stream belongs to.
pub trait Device: Send + Sync {
    type Driver: Driver;

    /// Flags for an event that is only used for timing, best first.
    const EVENT_FLAGS: &[c_uint];

    fn driver(&self) -> &Self::Driver;

    /// Runs `work` with this device current, and leaves the thread as it found it.
    fn as_current<T>(&self, work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error>;

    /// Runs `work` so that the calling thread's own state in the library stays as it is.
    fn unnoticed<T: Send>(&self, work: impl FnOnce() -> Result<T, Error> + Send) -> Result<T, Error> {
        work()
    }

    fn is_throttled(&self) -> Option<bool> {
        None
    }
}

#[derive(Default)]
struct Owned {
    spare_events: Vec<Handle>,
    flush_buffer: Option<Handle>,
}

pub struct GpuStream<D: Device> {
    device: D,
    place: Place,
    owned: Mutex<Owned>,
}

impl<D: Device> GpuStream<D> {
    /// # Safety
    /// As [`Stream::open`](super::Stream::open), and the stream is `device`'s.
    pub unsafe fn new(device: D, place: Place) -> Self {
        Self { device, place, owned: Mutex::default() }
    }

    /// In the relaxed mode our calls cannot break a graph capture on another stream or thread.
    fn enter<T: Send>(
        &self,
        work: impl FnOnce(&D::Driver, &Calls) -> Result<T, Error> + Send,
    ) -> Result<T, Error> {
        self.device.unnoticed(|| self.enter_here(work))
    }

    fn enter_here<T>(&self, work: impl FnOnce(&D::Driver, &Calls) -> Result<T, Error>) -> Result<T, Error> {
        let (driver, calls) = (self.device.driver(), self.device.driver().calls());
        let mut mode = CAPTURE_MODE_RELAXED;
        // SAFETY: the mode is a live local.
        let mut swap_mode = || unsafe { call!(driver, calls.swap_capture_mode, &mut mode) };
        self.device.as_current(|| {
            swap_mode()?;
            let result = work(driver, calls);
            // The result may own something, which an error from here would leak.
            let _ = swap_mode();
            result
        })
    }

    /// As `enter`, for calls on the stream, which would end up in a graph or spoil its capture.
    fn submit<T: Send>(
        &self,
        work: impl FnOnce(&D::Driver, &Calls) -> Result<T, Error> + Send,
    ) -> Result<T, Error> {
        let caller = (self.place.stream == PER_THREAD_STREAM).then(|| thread::current().id());
        self.enter(|driver, calls| {
            if caller.is_some_and(|caller| caller != thread::current().id()) {
                return Err(unread_error(self.place.api));
            }
            let mut status = 0;
            // SAFETY: the stream is valid by the contract of `new`.
            unsafe { call!(driver, calls.is_capturing, self.place.stream, &mut status)? };
            if status == 0 { work(driver, calls) } else { Err(Error::Capturing { api: self.place.api }) }
        })
    }

    fn owned(&self) -> MutexGuard<'_, Owned> {
        self.owned.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn create_event(driver: &D::Driver) -> Result<Handle, Error> {
        let mut event = 0;
        // SAFETY: the output is a live local.
        let mut create = |flags| unsafe { call!(driver, driver.calls().create, &mut event, flags) };
        let best = create(D::EVENT_FLAGS[0]);
        D::EVENT_FLAGS[1..].iter().fold(best, |result, &flags| result.or_else(|_| create(flags)))?;
        Ok(event)
    }
}

impl<D: Device> Queue for GpuStream<D> {
    fn place(&self) -> Place {
        self.place
    }

    fn device_name(&self) -> Result<String, Error> {
        let (mut name, ordinal) = ([0; 256], self.place.device as c_int);
        // SAFETY: the buffer has the length that is given.
        self.enter(|driver, calls| unsafe {
            call!(driver, calls.device_name, name.as_mut_ptr(), 256, ordinal)
        })?;
        Ok(text(&name))
    }

    fn reserve(&self, events: usize) -> Result<(), Error> {
        self.submit(|driver, _| {
            let spare = self.owned().spare_events.len();
            (spare..events).try_for_each(|_| {
                Self::create_event(driver).map(|event| self.owned().spare_events.push(event))
            })
        })
    }

    fn record(&self) -> Result<Handle, Error> {
        self.submit(|driver, calls| {
            let spare = self.owned().spare_events.pop();
            let event = spare.map_or_else(|| Self::create_event(driver), Ok)?;
            // SAFETY: the event is ours and not pending, and the stream is valid.
            let recorded = unsafe { call!(driver, calls.record, event, self.place.stream) };
            recorded.map(|()| event).inspect_err(|_| self.owned().spare_events.push(event))
        })
    }

    fn is_done(&self, event: Handle) -> Result<bool, Error> {
        // SAFETY: the event is live, as the trait says.
        match self.enter(|driver, calls| unsafe { call!(driver, calls.query, event) }) {
            Err(Error::Call { code: NOT_READY, .. }) => Ok(false),
            other => other.map(|()| true),
        }
    }

    fn wait(&self, event: Handle) -> Result<(), Error> {
        // SAFETY: as above.
        self.enter(|driver, calls| unsafe { call!(driver, calls.wait, event) })
    }

    fn elapsed_ns(&self, start: Handle, end: Handle) -> Result<f64, Error> {
        let mut elapsed_ms = 0.0;
        // SAFETY: as above.
        self.enter(|driver, calls| unsafe { call!(driver, calls.elapsed_ms, &mut elapsed_ms, start, end) })?;
        Ok(f64::from(elapsed_ms) * 1e6)
    }

    fn release(&self, event: Handle, done: bool) {
        // HIP leaves recording a pending event again undefined.
        if done {
            return self.owned().spare_events.push(event);
        }
        // SAFETY: this is the event's last use. Destroying a pending one does not wait.
        let _ = self.enter(|driver, calls| unsafe { call!(driver, calls.destroy, event) });
    }

    fn synchronize(&self) -> Result<(), Error> {
        // SAFETY: the stream is valid.
        self.submit(|driver, calls| unsafe { call!(driver, calls.synchronize, self.place.stream) })
    }

    fn block(&self, obstacle: Obstacle) -> Result<(), Error> {
        unsafe extern "C" fn run(_: Handle, _: c_int, obstacle: *mut c_void) {
            // SAFETY: the driver calls this exactly once, with the box that was leaked for it.
            unsafe { Box::from_raw(obstacle.cast::<Obstacle>())() }
        }
        self.submit(|driver, calls| {
            let obstacle = Box::into_raw(Box::new(obstacle));
            // SAFETY: the stream is valid. The box goes to the callback, or is taken back if there is none.
            unsafe {
                call!(driver, calls.add_callback, self.place.stream, run, obstacle.cast(), 0)
                    .inspect_err(|_| drop(Box::from_raw(obstacle)))
            }
        })
    }

    fn flush_cache(&self) -> Result<(), Error> {
        // SAFETY: the stream is valid, and the buffer has the size that is filled.
        self.submit(|driver, calls| unsafe {
            let mut buffer = self.owned().flush_buffer.unwrap_or(0);
            if buffer == 0 {
                let mut new = 0;
                call!(driver, calls.allocate, &mut new, FLUSH_BYTES)?;
                buffer = *self.owned().flush_buffer.get_or_insert(new);
                if buffer != new {
                    call!(driver, calls.free, new)?;
                }
            }
            call!(driver, calls.fill, buffer, 0, FLUSH_BYTES, self.place.stream)
        })
    }

    fn is_throttled(&self) -> Option<bool> {
        self.device.is_throttled()
    }
}

impl<D: Device> Drop for GpuStream<D> {
    fn drop(&mut self) {
        let Owned { spare_events, flush_buffer } = std::mem::take(&mut *self.owned());
        if spare_events.is_empty() && flush_buffer.is_none() {
            return;
        }
        // SAFETY: all of it is ours alone. A driver that has shut down refuses, and has freed it already.
        let _ = self.enter(|driver, calls| unsafe {
            spare_events.into_iter().for_each(|event| drop(call!(driver, calls.destroy, event)));
            flush_buffer.map_or(Ok(()), |buffer| call!(driver, calls.free, buffer))
        });
    }
}
