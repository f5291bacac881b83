//! What the recorder does when a thread ends, the process forks, or the process exits.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::MutexGuard;

use super::control::{self, Control};
use super::drain::EXITED;
use super::{cursor, gate, thread};
use crate::stack;

thread_local! {
    /// The control lock, held across a fork so that the child gets a consistent state.
    static HELD: ManuallyDrop<Cell<Option<MutexGuard<'static, Control>>>> =
        const { ManuallyDrop::new(Cell::new(None)) };
}

pub fn thread_ended() {
    stack::release();
    thread::enter(thread::State::release);
}

pub extern "C" fn before_fork() {
    thread::enter(|_| HELD.with(|held| held.set(held.take().or_else(|| Some(control::lock())))));
}

pub extern "C" fn after_fork_in_parent() {
    drop(HELD.with(|held| held.take()));
}

pub extern "C" fn after_fork_in_child() {
    let disown = |thread: &mut thread::State| {
        thread.disown();
        if let Some(mut control) = HELD.with(|held| held.take()) {
            control.disown();
        }
    };
    if thread::enter(disown).is_none() {
        // A signal handler forked from inside the recorder, whose state is then anyone's guess.
        cursor::park();
        gate::set(gate::OFF);
    }
}

pub fn unloading() {
    if gate::epoch().is_some() {
        thread::enter(|thread| {
            thread.leave();
            let active = control::lock().stop();
            // A failure was reported when it happened, and the ring that it leaves behind is readable.
            active.map(|active| active.finish(EXITED))
        });
    }
}
