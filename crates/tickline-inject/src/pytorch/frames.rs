//! Walks the calling thread's own Python frames, without Python's lock and without calling into it.
//!
//! Only a thread itself changes its frames, and they keep their code alive. The exception is the interpreter's end,
//! which frees the states of daemon threads. So walks stop before that.

#![allow(unsafe_code)]

use std::sync::atomic::{AtomicBool, Ordering, compiler_fence};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::Duration;

use tickline_cpython::at;
use tickline_cpython::layout::{Layout, TABLE_BYTES, untagged};

use super::abi::symbol;
use crate::registry;

/// A child of a fork may have inherited the mark of a thread that it lacks.
const MOST_WAITS_MS: u32 = 1000;

static PYTHON: OnceLock<Option<Python>> = OnceLock::new();
static IS_ON: AtomicBool = AtomicBool::new(false);
static WALKERS: Mutex<Vec<Weak<AtomicBool>>> = Mutex::new(Vec::new());

struct Python {
    layout: Layout,
    /// `PyGILState_GetThisThreadState`, which needs no lock.
    this_thread: extern "C" fn() -> u64,
    code_class: u64,
}

impl Python {
    /// # Safety
    /// `version` is that of this process's CPython.
    unsafe fn find(version: u64) -> Option<Self> {
        // SAFETY: the symbols have these types, and from 3.13 the runtime is far larger than its table.
        unsafe {
            let runtime: u64 = symbol(libc::RTLD_DEFAULT, c"_PyRuntime")?;
            let table = bytes(runtime, if version >> 16 >= 0x030d { TABLE_BYTES } else { 0 });
            Some(Self {
                layout: Layout::new(version, table)?,
                this_thread: symbol(libc::RTLD_DEFAULT, c"PyGILState_GetThisThreadState")?,
                code_class: symbol(libc::RTLD_DEFAULT, c"PyCode_Type")?,
            })
        }
    }
}

/// # Safety
/// That many bytes are at `address` for as long as they are used.
#[inline(always)]
pub unsafe fn bytes<'a>(address: u64, length: usize) -> &'a [u8] {
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts(address as *const u8, length) }
}

/// # Safety
/// `object` is alive, and has a `T` at `offset`.
#[inline(always)]
pub unsafe fn field<T: Copy>(object: u64, offset: usize) -> T {
    // SAFETY: the caller's promise.
    unsafe { (at(object, offset) as *const T).read_unaligned() }
}

/// A frame of this thread.
#[derive(Clone, Copy)]
pub struct Frame {
    address: u64,
    /// A live object. Only another tool's frame has any but code.
    pub code: u64,
}

impl Frame {
    /// A pointer, but an index in 3.10.
    #[inline(always)]
    pub fn instruction(self, layout: &Layout) -> u64 {
        // SAFETY: the frame is live.
        let word: u64 = unsafe { field(self.address, layout.frame.instruction) };
        if layout.minor == 10 { word as i32 as u64 } else { word }
    }

    /// The number of its instruction. The frame's object is code.
    pub fn index(self, layout: &Layout) -> i64 {
        let bytecode = match layout.code.copies.zip(layout.frame.copy_index) {
            _ if layout.minor == 10 => return self.instruction(layout) as i64,
            // SAFETY: the frame and its code are alive, and a frame's index is within its code's copies.
            Some((copies, index)) => unsafe {
                field(field(self.code, copies), 8 + 8 * field::<u32>(self.address, index) as usize)
            },
            None => at(self.code, layout.code.bytecode),
        };
        self.instruction(layout).wrapping_sub(bytecode) as i64 >> 1
    }
}

/// The frames that are left, innermost first.
#[derive(Clone)]
pub struct Frames {
    python: &'static Python,
    next: u64,
}

impl Frames {
    #[inline(always)]
    pub fn layout(&self) -> &'static Layout {
        &self.python.layout
    }

    /// It is another for as long as any Python runs that has been called since.
    #[inline(always)]
    pub fn place(&self) -> u64 {
        self.next
    }

    pub fn has_code(&self, frame: Frame) -> bool {
        // SAFETY: the object is alive.
        unsafe { field::<u64>(frame.code, self.layout().object.head - 8) == self.python.code_class }
    }
}

impl Iterator for Frames {
    type Item = Frame;

    #[inline(always)]
    fn next(&mut self) -> Option<Frame> {
        let layout = self.layout();
        while let address @ 1.. = self.next {
            // SAFETY: the frame is one of this thread's, which is in `Walker::walk`.
            unsafe {
                self.next = field(address, layout.frame.previous);
                if !layout.is_marker(field(address, layout.frame.owner))
                    && let code @ 1.. = untagged(field(address, layout.frame.code))
                {
                    return Some(Frame { address, code });
                }
            }
        }
        None
    }
}

/// One thread's mark that it is in a walk.
pub struct Walker(Arc<AtomicBool>, &'static Python);

impl Walker {
    pub fn new() -> Option<Self> {
        registry::locked(&WALKERS, |walkers| {
            let mark = Arc::default();
            if walkers.len() == walkers.capacity() {
                walkers.retain(|walker| walker.strong_count() > 0);
            }
            walkers.push(Arc::downgrade(&mark));
            Some(Self(mark, PYTHON.get()?.as_ref()?))
        })
    }

    /// None if walks are off, or the thread has never run Python. The frames are of no use after `work`.
    #[inline(always)]
    pub fn walk<R>(&self, work: impl FnOnce(Frames) -> Option<R>) -> Option<R> {
        // A fence would cost as much as the walk, so whoever stops walks waits for this store to be seen.
        self.0.store(true, Ordering::Relaxed);
        compiler_fence(Ordering::SeqCst);
        let frames = if are_walked() { innermost(self.1) } else { None };
        let result = frames.and_then(work);
        self.0.store(false, Ordering::Release);
        result
    }
}

#[inline(always)]
fn innermost(python: &'static Python) -> Option<Frames> {
    let (layout, state) = (&python.layout, Some((python.this_thread)()).filter(|&state| state != 0)?);
    // SAFETY: the state is this thread's, and the interpreter cannot end during a walk.
    unsafe {
        let holder = if layout.has_frame_in_c_frame() { field(state, layout.thread.c_frame) } else { state };
        Some(Frames { python, next: field(holder, layout.thread.current_frame) })
    }
}

#[inline(always)]
pub fn are_walked() -> bool {
    IS_ON.load(Ordering::Relaxed)
}

/// Has operators get their lines, and says whether this Python's frames can be read. `head` is the size of a plain
/// object, and `code` the caller's own code object, by which the layout is checked.
///
/// # Safety
/// CPython is calling, `version` is its own, and it calls [`tickline_private_stop_lines`] before it ends.
#[unsafe(no_mangle)]
unsafe extern "C" fn tickline_private_start_lines(version: u64, head: usize, code: u64) -> bool {
    // SAFETY: the caller's promise.
    let python = PYTHON.get_or_init(|| unsafe { Python::find(version) });
    let frames = python.as_ref().filter(|python| python.layout.object.head == head).and_then(innermost);
    let is_read = frames.and_then(|mut frames| frames.next()).is_some_and(|frame| frame.code == code);
    IS_ON.store(is_read, Ordering::SeqCst);
    is_read
}

/// Returns once no thread is in a walk.
#[unsafe(no_mangle)]
extern "C" fn tickline_private_stop_lines() {
    IS_ON.store(false, Ordering::SeqCst);
    let marks =
        registry::locked(&WALKERS, |walkers| Some(Vec::from_iter(walkers.iter().flat_map(Weak::upgrade))));
    let is_any_walking = || marks.iter().flatten().any(|mark| mark.load(Ordering::SeqCst));
    for _ in 0..MOST_WAITS_MS {
        std::thread::sleep(Duration::from_millis(1));
        if !is_any_walking() {
            break;
        }
    }
}
