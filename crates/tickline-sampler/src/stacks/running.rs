//! A running thread's sample, between the look and the arrival of its native stack.

use std::collections::VecDeque;
use std::sync::{Arc, LazyLock};

use tickline_format::entry::Entry;

use super::{Shared, evidence, join};
use crate::frames::{self, Frame, Function, Stack};
use crate::native::{self, Cache, End, StackCopy, Timing, Unwinder};
use crate::os::memory::ProcessMemory;
use crate::os::perf::{self, Failure, Sample};
use crate::python::PythonStack;

/// A snapshot reaches this far below an address at which the stack was wanted before, and this far in all.
const WINDOW_BYTES: (u64, u64) = (3 << 10, 16 << 10);
/// What the outermost frame may hold.
const BOTTOM_BYTES: u64 = 64;
const MOST_FAR_WINDOWS: usize = 8;
/// They are given up once this many walks in a row have stayed within the kernel's copy.
const NEAR_WALKS: u32 = 100;
/// Fewer samples without native frames make no difference.
const LEAST_LACKING: u64 = 8;

static IN_KERNEL: LazyLock<Arc<Function>> = LazyLock::new(|| frames::gap("(system call)"));
static SHORT_CALLS: LazyLock<Arc<Function>> = LazyLock::new(|| frames::gap("(short calls)"));

pub struct Awaited {
    pub python: PythonStack,
    /// Parts of the C stack at the look. None if Python had moved by then.
    pub snapshot: Option<StackCopy<'static>>,
    /// What the sample has meanwhile.
    pub stack: Stack,
    pub at_ns: u64,
}

impl Awaited {
    pub fn shows(&self, python: &PythonStack) -> bool {
        let is_same = |pair: (&Frame, &Frame)| match pair {
            (Frame::Named(one, line), Frame::Named(other, its)) => Arc::ptr_eq(one, other) && line == its,
            _ => false,
        };
        let frames = &self.python.frames;
        frames.len() == python.frames.len() && frames.iter().zip(&python.frames).all(is_same)
    }

    /// For a thread that is hardly ever in user mode, where alone its stack can be copied.
    pub fn mark_as_in_kernel(&mut self) -> Option<Stack> {
        self.stack.is_empty().then(|| {
            self.stack = [Frame::Named(IN_KERNEL.clone(), 0)].into();
            self.stack.clone()
        })
    }
}

/// What is kept of a thread that has been seen to run.
#[derive(Default)]
pub struct Runner {
    pub awaited: Option<Awaited>,
    pub expects_signal_until_ns: u64,
    stack_pointer: Option<u64>,
    /// Where the last walk's stack ended, if it was whole, or 0. Nothing beyond needs to be copied.
    pub bottom: u64,
    /// Where walks have left the kernel's copy, whose size is fixed. Frames that far out change slowly.
    far_windows: VecDeque<u64>,
    near_walks: u32,
}

impl Runner {
    pub fn snapshot(
        &self,
        python: &PythonStack,
        may_be_late: bool,
        memory: &ProcessMemory,
    ) -> Option<StackCopy<'static>> {
        let mut snapshot = StackCopy::default();
        if !python.frames.is_empty() {
            let (address, bytes) =
                evidence::snapshot_at(&python.position, python.entries.last()?.address, memory)?;
            snapshot.add(address, bytes);
        }
        let near = self.stack_pointer.filter(|_| may_be_late && python.frames.is_empty());
        for start in near.iter().chain(&self.far_windows).map(|wanted| wanted.saturating_sub(WINDOW_BYTES.0))
        {
            let length = self.bottom.checked_sub(start).unwrap_or(u64::MAX).min(WINDOW_BYTES.1);
            snapshot.add(start, memory.read_some(start, length as usize));
        }
        Some(snapshot)
    }

    pub fn complete(
        &mut self,
        Awaited { python, snapshot, .. }: &Awaited,
        sample: Sample,
        timing: Timing,
        (unwinder, memory, cache): (&mut Unwinder, &ProcessMemory, &mut Cache),
    ) -> Option<Stack> {
        let (snapshot, copied) = (snapshot.as_ref()?, sample.stack.len() as u64);
        let (registers, mut copy) = native::unpack(sample.registers?, sample.stack);
        let entry = python.entries.last().map(|entry| entry.address);
        copy.extend(snapshot, usize::from(entry.is_some()));
        let mut walk = unwinder.walk(registers, &mut copy, memory, cache);
        let stack_pointer = walk.levels.first()?.stack_pointer;
        let outermost = walk.levels.last()?.stack_pointer;
        self.bottom = if walk.end == End::Whole { outermost.saturating_add(BOTTOM_BYTES) } else { 0 };
        // Python's own frames carry on from its innermost entry point.
        let is_wanted = |&address: &u64| address > outermost && entry.is_none_or(|entry| outermost < entry);
        let missed = copy.missed.filter(is_wanted).filter(|_| walk.end == End::Broken);
        self.learn(stack_pointer, missed, entry.unwrap_or(outermost).saturating_sub(stack_pointer) < copied);
        if let Some(entry) = entry {
            let called = join::split_at(&walk.levels, entry).0.len();
            if called == 0 || !evidence::is_same_call(&walk, entry, &copy, snapshot) {
                evidence::is_same_entry(&walk, entry, &copy, snapshot)
                    .then(|| walk.levels.drain(..called))?;
            }
            return join::join(python, &walk).map(Stack::from);
        }
        let locate = |address| unwinder.locate(address, memory, cache);
        let is_cut =
            timing != Timing::Prompt && evidence::keep_earlier(&mut walk, timing, &copy, snapshot, locate);
        let mut frames = join::join(python, &walk)?;
        let gap = if timing == Timing::AfterCall { &IN_KERNEL } else { &SHORT_CALLS };
        frames.extend(is_cut.then(|| Frame::Named(Arc::clone(gap), 0)));
        Some(frames.into())
    }

    fn learn(&mut self, stack_pointer: u64, missed: Option<u64>, was_near: bool) {
        self.stack_pointer = Some(stack_pointer);
        self.near_walks = if was_near && missed.is_none() { self.near_walks.saturating_add(1) } else { 0 };
        self.far_windows.extend(missed);
        let kept = if self.near_walks < NEAR_WALKS { MOST_FAR_WINDOWS } else { 0 };
        self.far_windows.drain(..self.far_windows.len().saturating_sub(kept));
    }
}

/// Counts a process's running samples that could get no native frames, to say so once they matter.
#[derive(Default)]
pub struct Lacking {
    refused: u64,
    scarce: u64,
}

impl Lacking {
    pub fn count(&mut self, failure: Failure, is_python: bool, pid: u32, shared: &mut Shared) {
        let count = match failure {
            Failure::Refused if !shared.has_noted_refusal => &mut self.refused,
            Failure::Scarce => &mut self.scarce,
            _ => return,
        };
        *count += 1;
        let is_due = *count >= LEAST_LACKING && count.is_power_of_two();
        if !is_due || is_python && !native::has_extensions(pid) {
            return;
        }
        shared.notes.push(if matches!(failure, Failure::Refused) {
            shared.has_noted_refusal = true;
            let text = format!(
                "running threads have ranges and Python frames, but no native frames: {}. Failing that, \
                `record --sample-signal` gets them from a dynamically linked program that does not use SIGURG",
                perf::why_refused()
            );
            Entry::note("perf_refused", text)
        } else {
            let text = "so many threads ran at once that some of their samples have no native frames; \
                more locked memory (`ulimit -l`) and open files (`ulimit -n`) would give them";
            Entry::note("perf_memory", text)
        });
    }
}
