//! The functions that queue work or wait for it. Each is recorded as a call, and its command's event is kept.

#![allow(unsafe_code, non_snake_case)]

use std::sync::atomic::{AtomicU64, Ordering};

use tickline_core::device::{self, Detail, Length, Span, Writer};
use tickline_core::{CallSite, Site};

use super::layer::Hook;
use super::next::{self, About, Event, Handle};
use super::pending::{self, Pending};
use super::{RUNTIME, events, queues};
use crate::devices::contained;

const KERNEL_NAME: u32 = 0x1190;

/// Clear of CUPTI's ids, which the same recording may have.
static NEXT_ID: AtomicU64 = AtomicU64::new(1 << 40);

/// A pointer that is only passed on.
type Opaque = usize;
type Sizes = *const usize;

/// What a call has queued.
#[derive(Clone, Copy)]
enum Command {
    Kernel {
        kernel: Handle,
        dimensions: u32,
        global: Sizes,
        local: Sizes,
    },
    NativeKernel,
    /// The size of a part of an image is not known.
    Transfer(&'static str, Option<usize>),
    Rectangle(&'static str, Sizes),
    Fill(Option<usize>),
}
use Command::{Fill, Kernel, NativeKernel, Rectangle, Transfer};

const READ: &str = "Memcpy DtoH";
const WRITE: &str = "Memcpy HtoD";
const ON_DEVICE: &str = "Memcpy DtoD";
const MAP: &str = "Memcpy (map)";
const UNMAP: &str = "Memcpy (unmap)";
const MIGRATE: &str = "Memcpy (migrate)";

impl Command {
    /// Its span on `track`, but for the times.
    ///
    /// # Safety
    /// The driver has just accepted it, so its pointers are null or valid.
    unsafe fn span(self, track: device::Track) -> Span {
        let work = |domain, name: &[u8]| Span::work(Site::of(domain, name), track, 0, Length::Ns(0));
        let sized = |span: Span, bytes: Option<usize>| {
            span.with(Detail::Bytes, bytes.map(|bytes| bytes as u64).as_slice())
        };
        // SAFETY: the caller's promise.
        let sizes = |sizes: Sizes, count: u32| unsafe {
            if sizes.is_null() {
                &[]
            } else {
                std::slice::from_raw_parts(sizes.cast::<u64>(), count.min(3) as usize)
            }
        };
        match self {
            Kernel { kernel, dimensions, global, local } => {
                // SAFETY: the caller's promise.
                work(device::KERNEL, &unsafe { About::Kernel.text(kernel, KERNEL_NAME) })
                    .with(Detail::GlobalSize, sizes(global, dimensions))
                    .with(Detail::LocalSize, sizes(local, dimensions))
            }
            NativeKernel => work(device::KERNEL, b"(native kernel)"),
            Transfer(name, bytes) => sized(work(device::COPY, name.as_bytes()), bytes),
            Rectangle(name, region) => {
                work(device::COPY, name.as_bytes()).with(Detail::Bytes, &[sizes(region, 3).iter().product()])
            }
            Fill(bytes) => sized(work(device::FILL, b"Memset"), bytes),
        }
    }
}

/// Makes a call, and gives its result, and the ticks before and after it.
fn timed<R>(call: impl FnOnce() -> R) -> (R, [u64; 2]) {
    let start = tickline::now().ticks();
    let result = call();
    (result, [start, tickline::now().ticks()])
}

fn call_span(site: &CallSite, [start, end]: [u64; 2]) -> Span {
    thread_local!(static TID: u32 = tickline_core::thread_id());
    Span::call(site.site(), TID.with(|tid| *tid), start, end)
}

/// # Safety
/// The list is one that the driver has just accepted, or ours.
unsafe fn awaiting(span: Span, (count, list): (u32, Opaque)) -> Span {
    if count == 0 || list == 0 {
        return span;
    }
    // SAFETY: the caller's promise.
    let list = unsafe { std::slice::from_raw_parts(list as *const Handle, count as usize) };
    span.with(Detail::Awaited, &events::commands_of(list))
}

/// Has `call` queue `command`, with a place for its event, which is passed on to `wanted` unless that is null.
///
/// # Safety
/// All is as the program gave it to the function that `call` calls.
unsafe fn enqueue<R>(
    site: &CallSite,
    (queue, wanted): (Handle, *mut Handle),
    wait_list: (u32, Opaque),
    (command, blocks): (Command, bool),
    call: impl FnOnce(*mut Handle) -> R,
) -> R {
    let Some(writer) = Writer::listening() else { return call(wanted) };
    if pending::is_inherited() {
        writer.lose(
            "opencl_after_fork",
            1,
            "OpenCL commands of a process that was forked after its parent had queued some",
        );
        return call(wanted);
    }
    let mut handle = 0;
    let (result, ticks) = timed(|| call(&mut handle));
    if handle != 0 && !wanted.is_null() {
        // SAFETY: the caller's promise.
        unsafe { wanted.write(handle) };
    }
    contained(|| {
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        writer.write(&[call_span(site, ticks).correlated(id)]);
        if handle != 0 {
            // SAFETY: a new event shows that the driver has accepted the queue and the command.
            let (event, described) =
                unsafe { (Event::adopt(handle, !wanted.is_null()), queues::describe(queue)) };
            // SAFETY: likewise.
            let span = unsafe { awaiting(command.span(described.track), wait_list) }.correlated(id);
            if !wanted.is_null() {
                events::remember(handle, id);
            }
            if described.in_order {
                events::remember(queue, id);
            }
            pending::add(Pending { writer, queue: described, event, span, call: ticks, blocked: blocks });
            if blocks {
                pending::after_wait();
            }
        }
    });
    result
}

/// After a wait, what has finished is stored at once, so that it outlasts an `_exit`.
///
/// # Safety
/// `wait_list` is valid if `call` succeeds.
unsafe fn wait(site: &CallSite, wait_list: (u32, Opaque), call: impl FnOnce() -> i32) -> i32 {
    let Some(writer) = Writer::listening().filter(|_| !pending::is_inherited()) else { return call() };
    let (result, ticks) = timed(call);
    contained(|| {
        // SAFETY: the driver has accepted the list, or none of it is read.
        writer.write(&[unsafe {
            awaiting(call_span(site, ticks), if result == 0 { wait_list } else { (0, 0) })
        }]);
        pending::after_wait();
    });
    result
}

macro_rules! site {
    ($name:ident) => {{
        static SITE: CallSite = CallSite::new(RUNTIME, stringify!($name), "", 0);
        &SITE
    }};
}

/// Each line is a slot of `cl_icd.h`, the parameters between the queue and the wait list, any behind the
/// event, the result, the command, and the parameter that makes the call wait.
macro_rules! commands {
    ($($slot:literal $name:ident($($parameter:ident: $type:ty),* $(; $error:ident)?) -> $result:ty
        = $command:expr $(, waits if $blocking:ident)?;)*) => {
        $(unsafe extern "C" fn $name(
            queue: Handle, $($parameter: $type,)* waits: u32, wait_list: Opaque, event: *mut Handle $(, $error: Opaque)?
        ) -> $result {
            type Next = unsafe extern "C" fn(Handle, $($type,)* u32, Opaque, *mut Handle $(, $error: Opaque)?) -> $result;
            // SAFETY: they are the program's arguments, or a place of ours for the event.
            unsafe {
                enqueue(site!($name), (queue, event), (waits, wait_list), ($command, false $(|| $blocking != 0)?), |event| {
                    next::function::<Next>($slot)(queue, $($parameter,)* waits, wait_list, event $(, $error)?)
                })
            }
        })*

        pub fn hooks() -> impl Iterator<Item = Hook> {
            [(WAIT, clWaitForEvents as *const ()), (FINISH, clFinish as _), $(($slot, $name as _)),*].into_iter()
        }
    };
}

commands! {
    48 clEnqueueReadBuffer(buffer: Handle, blocking: u32, offset: usize, size: usize, to: Opaque) -> i32
        = Transfer(READ, Some(size)), waits if blocking;
    49 clEnqueueWriteBuffer(buffer: Handle, blocking: u32, offset: usize, size: usize, from: Opaque) -> i32
        = Transfer(WRITE, Some(size)), waits if blocking;
    50 clEnqueueCopyBuffer(from: Handle, to: Handle, from_at: usize, to_at: usize, size: usize) -> i32
        = Transfer(ON_DEVICE, Some(size));
    51 clEnqueueReadImage(image: Handle, blocking: u32, at: Sizes, region: Sizes, row: usize, slice: usize,
        to: Opaque) -> i32 = Transfer(READ, None), waits if blocking;
    52 clEnqueueWriteImage(image: Handle, blocking: u32, at: Sizes, region: Sizes, row: usize, slice: usize,
        from: Opaque) -> i32 = Transfer(WRITE, None), waits if blocking;
    53 clEnqueueCopyImage(from: Handle, to: Handle, from_at: Sizes, to_at: Sizes, region: Sizes) -> i32
        = Transfer(ON_DEVICE, None);
    54 clEnqueueCopyImageToBuffer(from: Handle, to: Handle, from_at: Sizes, region: Sizes, to_at: usize) -> i32
        = Transfer(ON_DEVICE, None);
    55 clEnqueueCopyBufferToImage(from: Handle, to: Handle, from_at: usize, to_at: Sizes, region: Sizes) -> i32
        = Transfer(ON_DEVICE, None);
    56 clEnqueueMapBuffer(buffer: Handle, blocking: u32, flags: u64, offset: usize, size: usize; error) -> Opaque
        = Transfer(MAP, Some(size)), waits if blocking;
    57 clEnqueueMapImage(image: Handle, blocking: u32, flags: u64, at: Sizes, region: Sizes, row: Opaque,
        slice: Opaque; error) -> Opaque = Transfer(MAP, None), waits if blocking;
    58 clEnqueueUnmapMemObject(object: Handle, mapped: Opaque) -> i32 = Transfer(UNMAP, None);
    59 clEnqueueNDRangeKernel(kernel: Handle, dimensions: u32, offset: Sizes, global: Sizes, local: Sizes) -> i32
        = Kernel { kernel, dimensions, global, local };
    60 clEnqueueTask(kernel: Handle) -> i32 = Kernel { kernel, dimensions: 1, global: &1, local: &1 };
    61 clEnqueueNativeKernel(function: Opaque, arguments: Opaque, size: usize, count: u32, objects: Opaque,
        places: Opaque) -> i32 = NativeKernel;
    86 clEnqueueReadBufferRect(buffer: Handle, blocking: u32, at: Sizes, host_at: Sizes, region: Sizes, row: usize,
        slice: usize, host_row: usize, host_slice: usize, to: Opaque) -> i32 = Rectangle(READ, region), waits if blocking;
    87 clEnqueueWriteBufferRect(buffer: Handle, blocking: u32, at: Sizes, host_at: Sizes, region: Sizes, row: usize,
        slice: usize, host_row: usize, host_slice: usize, from: Opaque) -> i32 = Rectangle(WRITE, region), waits if blocking;
    88 clEnqueueCopyBufferRect(from: Handle, to: Handle, from_at: Sizes, to_at: Sizes, region: Sizes, from_row: usize,
        from_slice: usize, to_row: usize, to_slice: usize) -> i32 = Rectangle(ON_DEVICE, region);
    102 clEnqueueFillBuffer(buffer: Handle, pattern: Opaque, pattern_size: usize, offset: usize, size: usize) -> i32
        = Fill(Some(size));
    103 clEnqueueFillImage(image: Handle, color: Opaque, at: Sizes, region: Sizes) -> i32 = Fill(None);
    104 clEnqueueMigrateMemObjects(count: u32, objects: Opaque, flags: u64) -> i32 = Transfer(MIGRATE, None);
    129 clEnqueueSVMMemcpy(blocking: u32, to: Opaque, from: Opaque, size: usize) -> i32
        = Transfer("Memcpy (shared memory)", Some(size)), waits if blocking;
    130 clEnqueueSVMMemFill(to: Opaque, pattern: Opaque, pattern_size: usize, size: usize) -> i32 = Fill(Some(size));
    131 clEnqueueSVMMap(blocking: u32, flags: u64, memory: Opaque, size: usize) -> i32
        = Transfer(MAP, Some(size)), waits if blocking;
    132 clEnqueueSVMUnmap(memory: Opaque) -> i32 = Transfer(UNMAP, None);
    139 clEnqueueSVMMigrateMem(count: u32, memories: Opaque, sizes: Sizes, flags: u64) -> i32 = Transfer(MIGRATE, None);
}

const WAIT: usize = 41;
const FINISH: usize = 47;

unsafe extern "C" fn clWaitForEvents(count: u32, events: Opaque) -> i32 {
    type Next = unsafe extern "C" fn(u32, Opaque) -> i32;
    // SAFETY: they are the program's arguments.
    unsafe { wait(site!(clWaitForEvents), (count, events), || next::function::<Next>(WAIT)(count, events)) }
}

unsafe extern "C" fn clFinish(queue: Handle) -> i32 {
    type Next = unsafe extern "C" fn(Handle) -> i32;
    // SAFETY: it is the program's argument, and the list is that alone.
    unsafe {
        wait(site!(clFinish), (1, &raw const queue as Opaque), || next::function::<Next>(FINISH)(queue))
    }
}
