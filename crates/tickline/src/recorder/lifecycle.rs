//! What the recorder does when a thread ends, the process forks, or the process exits.

use super::{control, cursor, gate, thread};
use crate::stack;

pub fn thread_ended() {
    stack::release();
    thread::release();
}

pub extern "C" fn before_fork() {
    thread::enter(|thread| thread.forking = Some(std::process::id()));
}

pub extern "C" fn after_fork_in_parent() {
    thread::enter(|thread| thread.forking = None);
}

pub extern "C" fn after_fork_in_child() {
    if thread::enter(thread::State::become_child).is_none() {
        // A signal handler forked from inside the recorder, whose state is then anyone's guess.
        cursor::park();
        gate::shut();
    }
}

pub fn unloading() {
    if gate::epoch().is_some() {
        thread::enter(|thread| {
            thread.leave();
            let active = control::lock().stop();
            active.map(control::Active::finish_at_exit)
        });
    }
}
