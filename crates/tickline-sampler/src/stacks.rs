//! Reads whole stacks from one process: Python's frames and native ones, joined.

use tickline_format::entry::Entry;
use tickline_format::samples::State;

use crate::frames::Stack;
use crate::os::calls::Call;
use crate::os::memory::ProcessMemory;

/// What the readers of all processes have in common.
#[derive(Default)]
pub struct Shared {
    /// For the recording's health. The writer drops repeats.
    pub notes: Vec<Entry>,
}

/// A thread's id here, and in its own namespace.
#[derive(Clone, Copy)]
pub struct ThreadIds {
    pub here: u32,
    pub own: u32,
}

/// For one process while it executes one program.
pub struct StackReader {
    pub memory: ProcessMemory,
}

#[allow(unused_variables)]
impl StackReader {
    pub fn new(memory: ProcessMemory, shared: &mut Shared) -> Self {
        Self { memory }
    }

    /// `call` is missing where the system does not tell it. The state is given only if the stack tells it better.
    pub fn of_blocked(
        &mut self,
        thread: ThreadIds,
        call: Option<&Call>,
        shared: &mut Shared,
    ) -> (Stack, Option<State>) {
        (Stack::default(), None)
    }

    /// The thread runs, or waits for a core.
    pub fn of_running(&mut self, thread: ThreadIds, shared: &mut Shared) -> Stack {
        Stack::default()
    }

    /// A fuller form of what [`Self::of_running`] gave. It is asked for once, before the thread's next sample.
    pub fn revised(&mut self, thread: ThreadIds, shared: &mut Shared) -> Option<Stack> {
        None
    }

    /// The thread has ended.
    pub fn forget(&mut self, thread: ThreadIds) {}
}
