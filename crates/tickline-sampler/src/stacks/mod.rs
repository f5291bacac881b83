//! Reads whole stacks from one process: Python's frames and native ones, joined.

mod evidence;
mod join;
mod running;

use foldhash::HashMap;
use running::{Awaited, Lacking, Runner};
use tickline_core::monotonic_ns;
use tickline_format::entry::Entry;
use tickline_format::samples::State;

use crate::frames::Stack;
use crate::native::{self, End, Grant, Probes, Signalled, StackCopy, Timing, Unwinder};
use crate::os::calls::Call;
use crate::os::memory::ProcessMemory;
use crate::os::perf::Failure;
use crate::python::{Files, PythonReader, PythonStack};

/// How long a running thread's next signal is waited for.
const SIGNAL_PATIENCE_NS: u64 = 50_000_000;

/// What the readers of all processes have in common.
#[derive(Default)]
pub struct Shared {
    /// For the recording's health. The writer drops repeats.
    pub notes: Vec<Entry>,
    files: Files,
    binaries: native::Cache,
    grant: Grant,
    has_noted_refusal: bool,
    has_noted_signal: bool,
}

impl Shared {
    fn note_signal(&mut self) {
        if !std::mem::replace(&mut self.has_noted_signal, true) {
            let text = "running threads' native frames come from a signal's handler in the program (--sample-signal), \
                so a thread that blocks SIGURG has none, and under Python only calls of some milliseconds have them";
            self.notes.push(Entry::note("sampled_by_signal", text));
        }
    }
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
    python: PythonReader,
    unwinder: Unwinder,
    probes: Probes,
    signalled: Signalled,
    runners: HashMap<u32, Runner>,
    lacking: Lacking,
}

impl StackReader {
    pub fn new(memory: ProcessMemory) -> Self {
        let (python, unwinder, probes, signalled, runners, lacking) = Default::default();
        Self { memory, python, unwinder, probes, signalled, runners, lacking }
    }

    fn python_stack(&mut self, thread: ThreadIds) -> PythonStack {
        self.python.stack(&self.memory, thread.own)
    }

    /// `call` is missing where the system does not tell it, and `is_still` says whether the thread is still in it.
    /// The state is given only if the stack tells it better.
    pub fn of_blocked(
        &mut self,
        thread: ThreadIds,
        call: Option<&Call>,
        mut is_still: impl FnMut() -> bool,
        shared: &mut Shared,
    ) -> (Stack, Option<State>) {
        self.runners
            .entry(thread.here)
            .and_modify(|runner| (runner.awaited, runner.expects_signal_until_ns) = (None, 0));
        self.python.find(&self.memory, &mut shared.files, &mut shared.notes);
        let python = self.python_stack(thread);
        let Some(call) = call else {
            let state = self.python.wait(&self.memory, &python);
            return (python.frames.into(), state);
        };
        let state = call.futex().filter(|&word| self.python.is_gil(word)).map(|_| State::Gil);
        let mut stack = StackCopy::of_blocked(&self.memory, call.stack_pointer);
        // The walk may be slow, and most need nothing beyond this first piece.
        let was_still = is_still();
        let registers = native::registers_in(call);
        let mut walk = self.unwinder.walk(registers, &mut stack, &self.memory, &mut shared.binaries);
        if !was_still || stack.count() > 1 && !is_still() {
            if !python.frames.is_empty() {
                return (python.frames.into(), state);
            }
            walk.levels.truncate(1);
            walk.end = End::Broken;
        }
        (join::join(&python, &walk).unwrap_or(python.frames).into(), state)
    }

    /// The thread runs, or waits for a core. Also gives the stack's monotonic time, which is after `since_ns`.
    ///
    /// While the native frames of its last sample are still awaited, and it shows no change, that very stack is
    /// given again. None if the next stack is to stand for this time too.
    pub fn of_running(
        &mut self,
        thread: ThreadIds,
        since_ns: u64,
        shared: &mut Shared,
    ) -> Option<(Stack, u64)> {
        let is_python = self.python.find(&self.memory, &mut shared.files, &mut shared.notes);
        let earlier = self.runners.get_mut(&thread.here).and_then(|runner| runner.awaited.take());
        let armed = self.probes.arm(thread.here, earlier.is_some(), &mut shared.grant, monotonic_ns());
        let is_signalled = matches!(armed, Err(Failure::Refused))
            && self.signalled.covers(thread.own, &self.memory, monotonic_ns());
        let (at_ns, python) = (monotonic_ns(), self.python_stack(thread));
        let may_be_late = match armed {
            Ok(may_be_late) => may_be_late,
            Err(_) if is_signalled => true,
            Err(failure) => {
                self.lacking.count(failure, is_python, self.memory.pid(), shared);
                return Some((python.frames.into(), at_ns));
            }
        };
        let runner = self.runners.entry(thread.here).or_default();
        let snapshot = runner.snapshot(&python, may_be_late, &self.memory);
        // A signal comes too seldom for its absence to show that the thread has not moved.
        let same = earlier
            .filter(|earlier| earlier.shows(&python) && (!is_signalled || earlier.snapshot == snapshot));
        let stack = same.map_or_else(|| python.frames.clone().into(), |earlier| earlier.stack);
        let awaited = Awaited { python, snapshot, stack: stack.clone(), at_ns };
        self.unwinder.prepare(&self.memory, &mut shared.binaries);
        if is_signalled {
            shared.note_signal();
            let reading = (&mut self.unwinder, &self.memory, &mut shared.binaries);
            let copy = self.signalled.take(thread.own, since_ns, &self.memory);
            let whole = copy
                .and_then(|(copy, ns)| Some((runner.complete(&awaited, copy, Timing::Prompt, reading)?, ns)));
            match whole {
                Some((whole, _)) if !stack.is_empty() => return Some((whole, at_ns)),
                // Without Python's frames, which are of this moment, the sample can move to that of the copy.
                Some((whole, copied_ns)) => {
                    runner.expects_signal_until_ns = at_ns + SIGNAL_PATIENCE_NS;
                    return Some((whole, copied_ns.min(at_ns)));
                }
                None if stack.is_empty() && at_ns < runner.expects_signal_until_ns => return None,
                None => {}
            }
        }
        runner.awaited = Some(awaited);
        Some((stack, at_ns))
    }

    /// A fuller form of what [`Self::of_running`] last gave, if the native frames have come. Ask before the thread's
    /// next sample.
    pub fn revised(&mut self, thread: ThreadIds, shared: &mut Shared) -> Option<Stack> {
        let runner = self.runners.get_mut(&thread.here)?;
        let at_ns = runner.awaited.as_ref()?.at_ns;
        let signalled = || Some((self.signalled.take(thread.own, at_ns, &self.memory)?.0, Timing::Late));
        let Some((sample, timing)) = self.probes.take(thread.here, runner.bottom).or_else(signalled) else {
            return runner
                .awaited
                .as_mut()
                .filter(|_| self.probes.is_in_kernel(thread.here))?
                .mark_as_in_kernel();
        };
        let awaited = runner.awaited.take()?;
        runner.complete(&awaited, sample, timing, (&mut self.unwinder, &self.memory, &mut shared.binaries))
    }

    /// Whether [`Self::revised`] may still give something.
    pub fn awaits(&self, thread: ThreadIds) -> bool {
        self.runners.get(&thread.here).is_some_and(|runner| runner.awaited.is_some())
    }

    /// Call once in each round.
    pub fn release_idle(&mut self, shared: &Shared) {
        self.probes.release_idle(&shared.grant, monotonic_ns());
    }

    /// The thread has ended.
    pub fn forget(&mut self, thread: ThreadIds) {
        self.probes.forget(thread.here);
        self.signalled.forget(thread.own);
        self.runners.remove(&thread.here);
    }
}
