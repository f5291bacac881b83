//! What PyTorch keeps for us from an operator's start to its end, which may come on any thread.
//!
//! Contexts are used again and never freed, so the usual operator takes no lock and allocates nothing.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ptr::NonNull;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use tickline_core::os::locals;
use tickline_core::{ThreadKey, Token};

use super::abi::Destructors;
use super::cost::Account;
use super::lines::Lines;
use super::shape_texts::ShapeTexts;
use crate::registry;

#[derive(Clone, Copy)]
pub enum Range {
    Scoped(Token),
    StartEnd(u64),
}

/// An `at::ObserverContext`. PyTorch destroys it after the end, which does nothing.
#[repr(C)]
struct Slot {
    destructors: &'static Destructors,
    /// The number of the thread that began it.
    thread: Cell<u64>,
    lane: Cell<ThreadKey>,
    range: Cell<Range>,
}

/// The sole right to change a slot.
#[repr(transparent)]
pub struct Context(&'static Slot);

// SAFETY: a slot has one `Context`, and PyTorch reads only its destructors, which never change.
unsafe impl Send for Context {}

impl Context {
    fn new() -> Self {
        extern "C" fn keep(_: *const c_void) {}
        let (thread, lane, range) = (Cell::new(0), Cell::default(), Cell::new(Range::StartEnd(0)));
        Self(Box::leak(Box::new(Slot { destructors: &[keep, keep], thread, lane, range })))
    }

    #[inline(always)]
    fn id(&self) -> usize {
        std::ptr::from_ref(self.0).addr()
    }
}

struct Shared {
    spare: Vec<Context>,
    threads: u64,
    /// For each live thread, its ranges that others have ended since it last looked.
    ended_elsewhere: BTreeMap<u64, Vec<Token>>,
}

/// Counts the ranges that have ended on another thread than their own.
static ENDS_ELSEWHERE: AtomicU64 = AtomicU64::new(0);

fn with_shared<R>(work: impl FnOnce(&mut Shared) -> R) -> Option<R> {
    static SHARED: Mutex<Shared> =
        Mutex::new(Shared { spare: Vec::new(), threads: 0, ended_elsewhere: BTreeMap::new() });
    registry::locked(&SHARED, |shared| Some(work(shared)))
}

/// What a thread keeps. It shares one thread-local, since each costs a call to reach.
#[derive(Default)]
struct Local {
    /// Zero until its first operator.
    number: u64,
    lane: ThreadKey,
    spare: Vec<Context>,
    ends_seen: u64,
    kept: Kept,
}

/// The part of that which makes ranges.
#[derive(Default)]
pub struct Kept {
    pub account: Account,
    pub lines: Lines,
    pub shapes: ShapeTexts,
}

/// Frees the thread's [`Local`] as it ends.
struct Owner;

thread_local! {
    /// Null until the first operator, while it is in use, and once the thread is ending. Otherwise it is a box.
    static LOCAL: Cell<*mut Local> = const { Cell::new(std::ptr::null_mut()) };
    static HAS_LOCAL: Cell<bool> = const { Cell::new(false) };
    static OWNER: Owner = const { Owner };
}

#[inline(always)]
fn with_place<R>(work: impl FnOnce(&Cell<*mut Local>) -> R) -> R {
    // SAFETY: the slot and the key are used only here, and null is all zeros.
    unsafe { locals::with(locals::Slot::Operators, &LOCAL, work) }
}

#[cold]
fn first_local() -> Option<NonNull<Local>> {
    let is_due = !HAS_LOCAL.replace(true) && OWNER.try_with(|_| ()).is_ok();
    is_due.then(|| Box::leak(Box::<Local>::default()).into())
}

impl Drop for Owner {
    fn drop(&mut self) {
        if let Some(local) = NonNull::new(with_place(|place| place.replace(std::ptr::null_mut()))) {
            // SAFETY: it is the box, which is not in use.
            drop(unsafe { Box::from_raw(local.as_ptr()) });
        }
    }
}

#[inline(always)]
fn with_local<R>(work: impl FnOnce(&mut Local) -> Option<R>) -> Option<R> {
    with_place(|place| {
        let mut local = NonNull::new(place.replace(std::ptr::null_mut())).or_else(first_local)?;
        // SAFETY: it is the box, and nothing else finds it meanwhile.
        let result = work(unsafe { local.as_mut() });
        place.set(local.as_ptr());
        result
    })
}

impl Local {
    /// Gets a spare context, and lets go of the ranges that have ended elsewhere.
    #[cold]
    fn catch_up(&mut self) {
        self.ends_seen = ENDS_ELSEWHERE.load(Ordering::Acquire);
        self.kept.lines.end(None);
        let ended = with_shared(|shared| {
            if self.number == 0 {
                shared.threads += 1;
                self.number = shared.threads;
            }
            if self.spare.is_empty() {
                self.spare.push(shared.spare.pop().unwrap_or_else(Context::new));
            }
            std::mem::take(shared.ended_elsewhere.entry(self.number).or_default())
        });
        ended.into_iter().flatten().for_each(tickline_core::forget);
    }
}

impl Drop for Local {
    fn drop(&mut self) {
        with_shared(|shared| {
            shared.spare.append(&mut self.spare);
            shared.ended_elsewhere.remove(&self.number);
        });
    }
}

/// Keeps the range that `begin` begins, which is also given a number for the context.
#[inline(always)]
pub fn begin(begin: impl FnOnce(&mut Kept, usize) -> Option<Range>) -> Option<Context> {
    with_local(|local| {
        if local.spare.is_empty() || local.ends_seen != ENDS_ELSEWHERE.load(Ordering::Relaxed) {
            local.catch_up();
        }
        let range = begin(&mut local.kept, local.spare.last()?.id())?;
        let context = local.spare.pop()?;
        context.0.thread.set(local.number);
        if matches!(range, Range::Scoped(token) if !local.lane.owns(token) && token != Token::NONE) {
            local.lane = tickline_core::this_thread();
        }
        context.0.lane.set(local.lane);
        context.0.range.set(range);
        Some(context)
    })
}

#[inline(always)]
pub fn end(context: Context) {
    let (thread, range, mut context) = (context.0.thread.get(), context.0.range.get(), Some(context));
    with_local(|local| {
        let context = context.take_if(|_| local.number == thread)?;
        local.kept.lines.end(Some(context.id()));
        local.spare.push(context);
        Some(())
    });
    match (range, context) {
        (Range::Scoped(token), None) => tickline_core::end(token),
        (Range::StartEnd(id), None) => tickline_core::finish(id),
        (_, Some(context)) => end_elsewhere(context),
    }
}

#[cold]
fn end_elsewhere(context: Context) {
    let range = context.0.range.get();
    match range {
        Range::Scoped(token) => tickline_core::end_from_elsewhere(context.0.lane.get(), token),
        Range::StartEnd(id) => tickline_core::finish(id),
    }
    with_shared(|shared| {
        let ended = shared.ended_elsewhere.get_mut(&context.0.thread.get());
        if let (Range::Scoped(token), Some(ended)) = (range, ended) {
            ended.push(token);
            ENDS_ELSEWHERE.fetch_add(1, Ordering::Release);
        }
        shared.spare.push(context);
    });
}
