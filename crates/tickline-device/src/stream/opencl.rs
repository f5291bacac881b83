//! An OpenCL queue, reached through the dispatch table that each driver's object starts with.
//!
//! That needs no loader, of which a process can have several, and keeps our own commands from the layers.

use std::ffi::c_void;
use std::sync::OnceLock;
use std::{mem, ptr, thread};

use super::library::{Function, Library, text};
use super::{Api, Error, FLUSH_BYTES, Handle, Obstacle, Place, Queue};

/// Its objects have no such table.
const APPLES: &str = "/System/Library/Frameworks/OpenCL.framework/OpenCL";

const QUEUE_CONTEXT: u32 = 0x1090;
const QUEUE_DEVICE: u32 = 0x1091;
const QUEUE_PROPERTIES: u32 = 0x1093;
const OUT_OF_ORDER: u64 = 1;
const PROFILING: u64 = 2;
const DEVICE_MAX_MEM_ALLOC_SIZE: u32 = 0x1010;
const DEVICE_NAME: u32 = 0x102B;
const EVENT_STATUS: u32 = 0x11D3;
const COMPLETE: i32 = 0;
const PROFILING_QUEUED: u32 = 0x1280;
const PROFILING_END: u32 = 0x1283;
const MEM_READ_WRITE: u64 = 1;
const PATTERN: [u8; 16] = [0; 16];

macro_rules! slots {
    ($($field:ident($($argument:ty),*) -> $result:ty = $slot:literal, $name:literal;)*) => {
        struct Calls {
            $($field: Function<unsafe extern "C" fn($($argument),*) -> $result>,)*
        }

        impl Calls {
            /// # Safety
            /// `object` is an OpenCL object.
            unsafe fn of(object: Handle) -> Result<Self, Error> {
                if cfg!(target_os = "macos") && let Some(library) = Library::loaded(Api::OpenCl, APPLES) {
                    // SAFETY: these are the types in `cl.h`.
                    return unsafe { Ok(Self { $($field: library.get($name)?,)* }) };
                }
                // SAFETY: the table has the slots of OpenCL 1.2 at least, with the types in `cl_icd.h`.
                unsafe {
                    let table = *(object as *const *const *const c_void);
                    Ok(Self { $($field: Function {
                        name: $name,
                        call: mem::transmute_copy::<_, Option<_>>(&*table.add($slot))
                            .ok_or(Error::MissingFunction { api: Api::OpenCl, function: $name })?,
                    },)* })
                }
            }
        }
    };
}

slots! {
    device_info(Handle, u32, usize, *mut c_void, *mut usize) -> i32 = 3, "clGetDeviceInfo";
    retain_queue(Handle) -> i32 = 10, "clRetainCommandQueue";
    release_queue(Handle) -> i32 = 11, "clReleaseCommandQueue";
    queue_info(Handle, u32, usize, *mut c_void, *mut usize) -> i32 = 12, "clGetCommandQueueInfo";
    create_buffer(Handle, u64, usize, *mut c_void, *mut i32) -> Handle = 14, "clCreateBuffer";
    release_buffer(Handle) -> i32 = 18, "clReleaseMemObject";
    wait(u32, *const Handle) -> i32 = 41, "clWaitForEvents";
    event_info(Handle, u32, usize, *mut c_void, *mut usize) -> i32 = 42, "clGetEventInfo";
    release_event(Handle) -> i32 = 44, "clReleaseEvent";
    event_time(Handle, u32, usize, *mut c_void, *mut usize) -> i32 = 45, "clGetEventProfilingInfo";
    flush(Handle) -> i32 = 46, "clFlush";
    finish(Handle) -> i32 = 47, "clFinish";
    create_user_event(Handle, *mut i32) -> Handle = 84, "clCreateUserEvent";
    set_user_event(Handle, i32) -> i32 = 85, "clSetUserEventStatus";
    fill(Handle, Handle, *const u8, usize, usize, usize, u32, *const Handle, *mut Handle) -> i32
        = 102, "clEnqueueFillBuffer";
    barrier(Handle, u32, *const Handle, *mut Handle) -> i32 = 106, "clEnqueueBarrierWithWaitList";
}

type Info = Function<unsafe extern "C" fn(Handle, u32, usize, *mut c_void, *mut usize) -> i32>;

fn check(function: &'static str, code: i32) -> Result<(), Error> {
    let cause = match code {
        0 => return Ok(()),
        -36 => return Err(Error::InvalidStream { api: Api::OpenCl }),
        -4 => "CL_MEM_OBJECT_ALLOCATION_FAILURE",
        -5 => "CL_OUT_OF_RESOURCES",
        -6 => "CL_OUT_OF_HOST_MEMORY",
        -7 => "CL_PROFILING_INFO_NOT_AVAILABLE",
        -14 => "CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST",
        _ => "an OpenCL error",
    };
    Err(Error::Call { api: Api::OpenCl, function, code, cause: cause.into() })
}

/// # Safety
/// `object` is of the kind that `function` takes, and `T` is plain data.
unsafe fn read<T>(function: Info, object: Handle, what: u32) -> Result<T, Error> {
    // SAFETY: the driver writes no more than the size that is given.
    unsafe {
        let mut value: T = mem::zeroed();
        let code = (function.call)(object, what, size_of::<T>(), (&raw mut value).cast(), ptr::null_mut());
        check(function.name, code).map(|()| value)
    }
}

pub struct CommandQueue {
    calls: Calls,
    place: Place,
    properties: u64,
    stamp_buffer: OnceLock<Handle>,
    flush_buffer: OnceLock<Handle>,
}

impl CommandQueue {
    /// # Safety
    /// `queue` is null or a queue.
    pub unsafe fn open(queue: Handle) -> Result<Self, Error> {
        if queue == 0 {
            return Err(Error::InvalidStream { api: Api::OpenCl });
        }
        // SAFETY: the caller vouches for the queue. It is retained from here on, which keeps its context and
        // device too.
        unsafe {
            let calls = Calls::of(queue)?;
            let device = read(calls.queue_info, queue, QUEUE_DEVICE)?;
            let context = read(calls.queue_info, queue, QUEUE_CONTEXT)?;
            let properties = read(calls.queue_info, queue, QUEUE_PROPERTIES)?;
            check(calls.retain_queue.name, (calls.retain_queue.call)(queue))?;
            let place = Place { api: Api::OpenCl, device, context, stream: queue };
            Ok(Self {
                calls,
                place,
                properties,
                stamp_buffer: OnceLock::new(),
                flush_buffer: OnceLock::new(),
            })
        }
    }

    fn buffer(&self, cell: &OnceLock<Handle>, bytes: usize) -> Result<Handle, Error> {
        if let Some(&buffer) = cell.get() {
            return Ok(buffer);
        }
        let (create, mut code) = (self.calls.create_buffer, 0);
        // SAFETY: the context is live, and the output is a live local.
        let buffer =
            unsafe { (create.call)(self.place.context, MEM_READ_WRITE, bytes, ptr::null_mut(), &mut code) };
        check(create.name, code)?;
        let first = *cell.get_or_init(|| buffer);
        if first != buffer {
            // SAFETY: another thread made one meanwhile, so nobody has seen this one.
            unsafe { (self.calls.release_buffer.call)(buffer) };
        }
        Ok(first)
    }

    /// Fills the buffer in `cell` after all earlier commands and before all later ones.
    fn fill(&self, cell: &OnceLock<Handle>, bytes: usize) -> Result<Handle, Error> {
        let (Calls { fill, flush, .. }, queue) = (&self.calls, self.place.stream);
        let (buffer, mut event) = (self.buffer(cell, bytes)?, 0);
        let keep_order = || if self.properties & OUT_OF_ORDER == 0 { Ok(()) } else { self.barrier(None) };
        keep_order()?;
        // SAFETY: the queue is retained, and the buffer has the size that is filled.
        check(fill.name, unsafe {
            (fill.call)(queue, buffer, PATTERN.as_ptr(), PATTERN.len(), 0, bytes, 0, ptr::null(), &mut event)
        })?;
        // SAFETY: the queue is retained.
        let submitted = keep_order().and_then(|()| check(flush.name, unsafe { (flush.call)(queue) }));
        submitted.map(|()| event).inspect_err(|_| self.release(event, false))
    }

    fn barrier(&self, behind: Option<&Handle>) -> Result<(), Error> {
        let (barrier, events) = (self.calls.barrier, behind.map_or(ptr::null(), ptr::from_ref));
        // SAFETY: the queue is retained, and the list is as long as is said.
        let code =
            unsafe { (barrier.call)(self.place.stream, behind.is_some().into(), events, ptr::null_mut()) };
        check(barrier.name, code)
    }
}

/// A user event that completes when it is dropped, so that no failure leaves the queue blocked.
struct Gate {
    event: Handle,
    complete: unsafe extern "C" fn(Handle, i32) -> i32,
    release: unsafe extern "C" fn(Handle) -> i32,
}

impl Drop for Gate {
    fn drop(&mut self) {
        // SAFETY: the event is ours, and this is its last use.
        unsafe {
            (self.complete)(self.event, COMPLETE);
            (self.release)(self.event);
        }
    }
}

impl Queue for CommandQueue {
    fn place(&self) -> Place {
        self.place
    }

    fn device_name(&self) -> Result<String, Error> {
        // SAFETY: the device is live.
        unsafe { read::<[u8; 1024]>(self.calls.device_info, self.place.device, DEVICE_NAME) }
            .map(|name| text(&name))
    }

    /// OpenCL makes an event with its command, so there is no pool to fill.
    fn reserve(&self, _: usize) -> Result<(), Error> {
        if self.properties & PROFILING == 0 { Err(Error::NoProfiling) } else { Ok(()) }
    }

    /// Some drivers stamp a marker before earlier work has ended, so the event is that of a tiny fill.
    fn record(&self) -> Result<Handle, Error> {
        self.reserve(1)?;
        self.fill(&self.stamp_buffer, PATTERN.len())
    }

    fn is_done(&self, event: Handle) -> Result<bool, Error> {
        // SAFETY: the event is live, as the trait says.
        let status: i32 = unsafe { read(self.calls.event_info, event, EVENT_STATUS)? };
        check("an earlier command", status.min(0)).map(|()| status == COMPLETE)
    }

    fn wait(&self, event: Handle) -> Result<(), Error> {
        // SAFETY: as above.
        check(self.calls.wait.name, unsafe { (self.calls.wait.call)(1, &event) })
    }

    fn elapsed_ns(&self, start: Handle, end: Handle) -> Result<f64, Error> {
        // SAFETY: as above.
        let time_ns = |event| unsafe { read::<u64>(self.calls.event_time, event, PROFILING_END) };
        Ok(time_ns(end)?.wrapping_sub(time_ns(start)?) as i64 as f64)
    }

    fn ns_since_queued(&self, event: Handle) -> Result<Option<f64>, Error> {
        // SAFETY: as above.
        let time_ns = |moment| unsafe { read::<u64>(self.calls.event_time, event, moment) };
        // Some drivers leave the time of queueing at zero.
        let queued_ns = Some(time_ns(PROFILING_QUEUED)?).filter(|&queued_ns| queued_ns != 0);
        let end_ns = time_ns(PROFILING_END)?;
        Ok(queued_ns.and_then(|queued_ns| end_ns.checked_sub(queued_ns)).map(|ns| ns as f64))
    }

    fn release(&self, event: Handle, _: bool) {
        // SAFETY: this is our last use of the event. The driver keeps a pending one until it is done.
        unsafe { (self.calls.release_event.call)(event) };
    }

    fn synchronize(&self) -> Result<(), Error> {
        // SAFETY: the queue is retained.
        check(self.calls.finish.name, unsafe { (self.calls.finish.call)(self.place.stream) })
    }

    fn block(&self, obstacle: Obstacle) -> Result<(), Error> {
        let (Calls { create_user_event: create, set_user_event, release_event, .. }, mut code) =
            (&self.calls, 0);
        // SAFETY: the context is live, and the output is a live local.
        let event = unsafe { (create.call)(self.place.context, &mut code) };
        check(create.name, code)?;
        let gate = Gate { event, complete: set_user_event.call, release: release_event.call };
        self.barrier(Some(&event))?;
        let keeper = thread::Builder::new().name("tickline-hold".into()).spawn(move || {
            obstacle();
            drop(gate);
        });
        keeper.map(drop).map_err(|error| {
            let code = error.raw_os_error().unwrap_or(0);
            Error::Call {
                api: Api::OpenCl,
                function: "pthread_create",
                code,
                cause: error.kind().to_string(),
            }
        })
    }

    fn flush_cache(&self) -> Result<(), Error> {
        // SAFETY: the device is live.
        let largest: u64 =
            unsafe { read(self.calls.device_info, self.place.device, DEVICE_MAX_MEM_ALLOC_SIZE)? };
        let bytes = FLUSH_BYTES.min(largest as usize / PATTERN.len() * PATTERN.len());
        self.fill(&self.flush_buffer, bytes).map(|event| self.release(event, false))
    }
}

impl Drop for CommandQueue {
    fn drop(&mut self) {
        let buffers = [&mut self.stamp_buffer, &mut self.flush_buffer];
        // SAFETY: each of these is a count that we hold.
        unsafe {
            for buffer in buffers.into_iter().filter_map(OnceLock::take) {
                (self.calls.release_buffer.call)(buffer);
            }
            (self.calls.release_queue.call)(self.place.stream);
        }
    }
}
