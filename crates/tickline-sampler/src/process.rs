//! Follows one process's threads, through each program that it executes.

use std::collections::BTreeMap;
use std::io::ErrorKind;

use tickline_core::monotonic_ns;
use tickline_format::entry::{Entry, Process};
use tickline_format::samples::{SampledProcess, SampledThread};

use crate::frames::{self, Frame, Language, Origin, Stack};
use crate::os::memory::ProcessMemory;
use crate::os::proc;
use crate::stacks::{Shared, StackReader, ThreadIds};
use crate::thread::{Beat, Sight, Step, Watched};
use crate::writer::Batch;

/// A process that is ending is refused too, but not for this many rounds.
const REFUSALS_BELIEVED: u32 = 3;

/// With fewer threads, even idle ones are looked at in every round.
const SMALLEST_POOL: usize = 16;

/// What all processes are followed with.
pub struct Context {
    pub shared: Shared,
    /// What the writer is to get next.
    pub batch: Batch,
    pub beat: Beat,
    here: Process,
    next_number: u32,
    /// The stack of a thread whose process has given up its memory.
    exiting: Stack,
}

impl Context {
    pub fn new(period_us: u64) -> Self {
        let exit = frames::function("(exit)", "", Language::Native, Origin::Exit);
        let (shared, batch, here) = (Shared::default(), Batch::default(), tickline_core::describe_process());
        let beat = Beat { period_us, late_us: 0 };
        Self { shared, batch, beat, here, next_number: 0, exiting: [Frame::Named(exit, 0)].into() }
    }

    fn number(&mut self) -> u32 {
        self.next_number += 1;
        self.next_number
    }
}

pub struct Followed {
    pid: u32,
    described: SampledProcess,
    is_unannounced: bool,
    threads: BTreeMap<u32, Watched>,
    reader: Option<StackReader>,
    refusals: u32,
}

impl Followed {
    /// None if it has gone.
    pub fn new(pid: u32, began_us: u64, is_root: bool, context: &mut Context) -> Option<Self> {
        let process = proc::describe(pid, &context.here)?;
        let described = SampledProcess { number: context.number(), process, began_us, is_root };
        Some(Self {
            pid,
            described,
            is_unannounced: true,
            threads: BTreeMap::new(),
            reader: None,
            refusals: 0,
        })
    }

    pub fn has_thread(&self, tid: u32) -> bool {
        self.threads.contains_key(&tid)
    }

    pub fn has_ended(&self) -> bool {
        self.threads.is_empty()
    }

    pub fn add_thread(&mut self, ids: ThreadIds, began_us: u64, context: &mut Context) {
        let (number, process) = (context.number(), self.described.number);
        let described = SampledThread { number, process, tid: ids.own, began_us, ..SampledThread::default() };
        self.threads.insert(ids.here, Watched::new(self.pid, ids, described));
    }

    pub fn awaits_revision(&self) -> bool {
        self.reader.is_some() && self.threads.values().any(|thread| thread.awaits_revision)
    }

    /// Takes in the fuller stacks of the last round's running threads.
    pub fn revise(&mut self, context: &mut Context) {
        let Some(reader) = &mut self.reader else { return };
        for thread in self.threads.values_mut().filter(|thread| thread.awaits_revision) {
            if let Some(stack) = reader.revised(thread.ids, &mut context.shared) {
                thread.revise(stack);
            }
            thread.awaits_revision = reader.awaits(thread.ids);
        }
        reader.release_idle(&context.shared);
    }

    /// Looks at each thread. In the last round none is passed over.
    pub fn sample(&mut self, is_last: bool, context: &mut Context) {
        let (mut next_tid, has_pool) = (0, self.threads.len() > SMALLEST_POOL);
        // A thread that rests gives no other occasion to ask again.
        let is_in_doubt = (1..REFUSALS_BELIEVED).contains(&self.refusals);
        let first = self.threads.keys().next().copied().filter(|_| is_in_doubt);
        let mut is_readable = first.map(|tid| self.find_memory(tid, context));
        while let Some((&tid, thread)) = self.threads.range_mut(next_tid..).next() {
            next_tid = tid + 1;
            match thread.step(monotonic_ns() / 1000, context.beat, is_last, has_pool && tid != self.pid) {
                Step::Rest => {}
                Step::Gone => self.end_thread(tid, context),
                Step::Moved(sight) => {
                    let is_readable = *is_readable.get_or_insert_with(|| self.find_memory(tid, context));
                    self.add_sample(tid, sight, is_readable, context);
                }
            }
        }
    }

    fn add_sample(&mut self, tid: u32, sight: Sight, is_readable: bool, context: &mut Context) {
        let Some(thread) = self.threads.get_mut(&tid) else { return };
        let (shared, at_us) = (&mut context.shared, monotonic_ns() / 1000);
        let (call, state) = match sight {
            Sight::Active => (None, None),
            Sight::Blocked { call, state } => (call, Some(state)),
        };
        let mut stack_us = at_us;
        let (stack, better) = match &mut self.reader {
            None => (Stack::default(), None),
            Some(_) if !is_readable => (context.exiting.clone(), None),
            Some(reader) if state.is_none() => {
                let since_ns = thread.sampled_us() * 1000 + 999;
                let Some((stack, stack_ns)) = reader.of_running(thread.ids, since_ns, shared) else {
                    return thread.seen_us = at_us;
                };
                stack_us = stack_ns / 1000;
                (stack, None)
            }
            Some(reader) => reader.of_blocked(thread.ids, call.as_ref(), || thread.call() == call, shared),
        };
        thread.add(stack_us, better.or(state), stack);
        thread.seen_us = at_us.max(stack_us);
        if thread.is_coarse() && thread.is_unannounced {
            let text = "this system tells only whether a thread is blocked, so runnable time counts as running, \
                and a wait's kind is taken from Python's frame";
            shared.notes.push(Entry::note("coarse_states", text));
        }
    }

    /// Whether the memory can be read now. `tid` is a thread that is still there.
    fn find_memory(&mut self, tid: u32, context: &mut Context) -> bool {
        if self.reader.as_ref().is_some_and(|reader| reader.memory.is_current()) {
            return true;
        }
        let memory = match ProcessMemory::open(tid) {
            Ok(memory) => memory,
            Err(error) => {
                let is_denied = error.kind() == ErrorKind::PermissionDenied;
                self.refusals = if is_denied { self.refusals.saturating_add(1) } else { 0 };
                return self.doubt_permission(context);
            }
        };
        match self.reader.as_mut().map(|reader| &mut reader.memory) {
            Some(known) if known.image() == memory.image() => known.move_to(tid),
            known => {
                let is_exec = known.is_some();
                self.begin_program(memory.image(), is_exec, context);
                self.reader = Some(StackReader::new(memory));
            }
        }
        self.refusals = 0;
        true
    }

    fn doubt_permission(&mut self, context: &mut Context) -> bool {
        let has_memory = || proc::has_memory(self.pid);
        if self.refusals == REFUSALS_BELIEVED && has_memory() {
            let text = format!("a process has thread states but no stacks: {}", proc::why_denied(self.pid));
            context.shared.notes.push(Entry::note("stacks_denied", text));
            // It may have executed a program that is not ours to read.
            if self.reader.take().is_some() {
                self.begin_program(0, true, context);
            }
        }
        false
    }

    /// After an `exec`, the thread that is left goes on as a new one.
    fn begin_program(&mut self, image: u64, is_exec: bool, context: &mut Context) {
        if let Some(process) = proc::describe(self.pid, &context.here) {
            let earlier = std::mem::replace(&mut self.described.process, Process { image, ..process });
            if is_exec && std::mem::take(&mut self.is_unannounced) {
                context.batch.processes.push(SampledProcess { process: earlier, ..self.described.clone() });
            }
        }
        self.is_unannounced = true;
        if is_exec {
            let seen_us = self.threads.get(&self.pid).map(|first| first.seen_us);
            self.described.began_us = seen_us.unwrap_or(monotonic_ns() / 1000);
            let all: Vec<ThreadIds> = self.threads.values().map(|thread| thread.ids).collect();
            all.iter().for_each(|ids| self.end_thread(ids.here, context));
            self.described.number = context.number();
            // The program may have started threads already.
            let first = ThreadIds { here: self.pid, own: self.described.process.pid };
            for ids in all.into_iter().chain([first]) {
                self.add_thread(ids, self.described.began_us, context);
            }
        }
    }

    fn end_thread(&mut self, tid: u32, context: &mut Context) {
        let Some(mut thread) = self.threads.remove(&tid) else { return };
        self.reader.iter_mut().for_each(|reader| reader.forget(thread.ids));
        thread.close_wait();
        (thread.described.ended_us, thread.is_unannounced) = (Some(thread.seen_us), true);
        hand_over(&mut thread, &mut context.batch);
    }

    /// Moves all that is new into the batch.
    pub fn hand_over(&mut self, is_last: bool, batch: &mut Batch) {
        batch.processes.extend(std::mem::take(&mut self.is_unannounced).then(|| self.described.clone()));
        for thread in self.threads.values_mut() {
            if !thread.looks.is_empty() {
                thread.stat();
            }
            if is_last {
                thread.close_wait();
            }
            let held = if is_last { Vec::new() } else { thread.take_stackless() };
            hand_over(thread, batch);
            batch.until_us = held.first().map_or(batch.until_us, |look| batch.until_us.min(look.at_us - 1));
            thread.looks.extend(held);
        }
    }
}

fn hand_over(thread: &mut Watched, batch: &mut Batch) {
    if thread.has_samples() && !thread.is_ours() {
        batch.threads.extend(std::mem::take(&mut thread.is_unannounced).then(|| thread.described.clone()));
        let looks = std::mem::take(&mut thread.looks);
        batch.looks.extend((!looks.is_empty()).then_some((thread.described.number, looks)));
    }
}
