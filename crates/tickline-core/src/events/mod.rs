//! Writes events, and has the switches that programs use.

pub(crate) mod args;
mod async_range;
pub mod device;
mod listener;
mod range;

pub use async_range::AsyncRange;
pub use listener::*;
pub use range::Range;
use tickline_format::entry::{Entry, ThreadName};
use tickline_format::record::{head, kind};

use crate::recorder::names::{Domain, MAX_TEXT_BYTES, Site, cut};
use crate::recorder::{control, cursor, gate, stack, thread};
use crate::{ENABLED, os};

const MAX_THREAD_NAME_BYTES: usize = 256;

/// Records an instant. `mark!` also takes arguments.
#[inline]
pub fn mark(name: &str) {
    Domain::DEFAULT.mark(name);
}

/// Records the value that the counter called `name` has from now on.
#[inline]
pub fn counter(name: &str, value: f64) {
    Domain::DEFAULT.counter(name, value);
}

impl Domain {
    /// As [`mark`](fn@mark), in this domain.
    #[inline]
    pub fn mark(self, name: &str) {
        self.open(kind::MARK, name);
    }

    /// As [`counter`], in this domain.
    #[inline]
    pub fn counter(self, name: &str, value: f64) {
        if gate::open().is_some() {
            count_at(Site::of(self, name.as_bytes()), value);
        }
    }
}

/// As [`counter`], for a name that has been looked up.
#[inline]
pub fn count_at(site: Site, value: f64) {
    let words @ [first, site, bits] = [head(kind::COUNTER, 2), site.0.into(), value.to_bits()];
    if !gate::open().is_some_and(|epoch| cursor::store(epoch, words)) {
        thread::open_slowly(first, &[site, bits], &[]);
    }
}

#[inline]
fn with_control(work: impl FnOnce(&mut control::Control)) {
    if gate::epoch().is_some() {
        thread::enter(|_| work(&mut control::lock()));
    }
}

/// Begins step `number` for the whole process. It lasts until the next step, and is noted even while paused.
#[inline]
pub fn step(number: u64) {
    with_control(|control| control.begin_step(number));
}

/// Ends the current step and begins the next, for a loop that has no number at hand.
///
/// Step 0 begins with the recording. What follows the last call is no step if the program ends well.
#[inline]
pub fn next_step() {
    with_control(|control| control.next_step(true));
}

/// As [`next_step`], unless the program marks steps itself.
pub fn optimizer_stepped() {
    with_control(|control| control.next_step(false));
}

/// Adds a sentence to the health of the current recording.
pub fn note(code: &str, text: &str) {
    let text = &text[..text.floor_char_boundary(MAX_TEXT_BYTES)];
    with_control(|control| _ = control.store(Entry::note(code, text)));
}

/// As [`note`], for something that makes the recording incomplete.
pub fn lose(code: &str, text: &str) {
    let text = &text[..text.floor_char_boundary(MAX_TEXT_BYTES)];
    with_control(|control| _ = control.store(Entry::lose(code, text)));
}

/// Gives the process this rank, whatever its environment says.
pub fn set_rank(rank: u32) {
    with_control(|control| control.set_rank(rank));
}

/// Stops keeping new events, in the whole process. Ranges that have begun are still kept to their end.
#[inline]
pub fn pause() {
    with_control(|control| control.set_paused(true));
}

/// Undoes [`pause`].
#[inline]
pub fn resume() {
    with_control(|control| control.set_paused(false));
}

/// Whether a range begun now would be kept.
#[inline]
pub fn is_recording() -> bool {
    if gate::recording() == Some(gate::UNDECIDED) {
        with_control(|control| _ = control.is_recording());
    }
    gate::recording().is_some()
}

/// Names this thread in recordings, in place of the name that the operating system has for it.
#[inline]
pub fn set_thread_name(name: &str) {
    if ENABLED {
        thread::enter(|thread| thread.chosen_name = Some(cut(name.as_bytes(), MAX_THREAD_NAME_BYTES).into()));
        name_thread(os::thread::id(), name.as_bytes());
    }
}

/// Names the thread with the operating system's id `tid` in the current recording.
pub fn name_thread(tid: u32, name: &[u8]) {
    let name = cut(name, MAX_THREAD_NAME_BYTES);
    with_control(|control| {
        _ = control.store(Entry::ThreadName(ThreadName { tid, name: name.into(), chosen: true }))
    });
}

/// Begins a range that lasts until this thread's matching [`pop`].
#[inline]
pub fn push(name: &str) {
    Domain::DEFAULT.push(name);
}

/// Ends the range that this thread pushed last. A surplus pop is counted and changes nothing.
#[inline]
pub fn pop() {
    Domain::DEFAULT.pop();
}

impl Domain {
    /// As [`push`], on this domain's own stack.
    #[inline]
    pub fn push(self, name: &str) {
        if ENABLED {
            stack::push_with(self, || self.open(kind::BEGIN, name));
        }
    }

    /// As [`pop`], on this domain's own stack.
    #[inline]
    pub fn pop(self) {
        if ENABLED {
            stack::pop_in(self);
        }
    }
}
