//! The samples in our export. Its slices only draw them, so each is also there as it was, in batches.

use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use tickline_trace::model::samples::{Function, FunctionId, Sample, StackFrame, StackId, Stacks, State};
use tickline_trace::model::{Ns, ThreadId};
use tickline_trace::table::{Samples, TIME_LIMIT, is_possible};

use super::own::Remark;
use crate::protobuf::Malformed;

const BATCH_SAMPLES: usize = 4096;

/// Some samples, and the stacks that they are the first to have.
#[derive(Default, Serialize, Deserialize)]
pub struct Batch {
    /// How many functions and frames came before.
    known: [usize; 2],
    functions: Vec<Function>,
    /// The callers, the function and the line of each.
    frames: Vec<[u32; 3]>,
    /// The thread, stack and state of each, and then its start after the last one's end, its length, its worth and its doubt.
    samples: Vec<(u32, u32, usize, [Ns; 4])>,
}

/// For one trace. The processes of a run share their stacks, so those that it uses are numbered anew.
#[derive(Default)]
pub struct Writer {
    functions: HashMap<FunctionId, u32>,
    stacks: HashMap<StackId, u32>,
    batch: Batch,
    last_end: Ns,
    pub has_any: bool,
}

impl Writer {
    pub fn add(&mut self, sample: &Sample, stacks: &Stacks, out: &mut Vec<u8>) {
        let &Sample { thread, start, end, ns, state, stack, doubt_ns } = sample;
        let times = [start - std::mem::replace(&mut self.last_end, end), end - start, ns, doubt_ns];
        let stack = self.number(stack, stacks);
        self.batch.samples.push((thread.0, stack, state as usize, times));
        self.has_any = true;
        if self.batch.samples.len() == BATCH_SAMPLES {
            self.flush(out);
        }
    }

    fn number(&mut self, stack: StackId, all: &Stacks) -> u32 {
        let outwards = std::iter::successors(Some(stack), |&inner| Some(all.innermost(inner)?.callers));
        let new = Vec::from_iter(outwards.take_while(|each| !self.stacks.contains_key(each)));
        let number_of = |known: &HashMap<_, _>, stack| known.get(&stack).copied().unwrap_or(0);
        for (each, frame) in new.into_iter().rev().filter_map(|each| Some((each, all.innermost(each)?))) {
            let next = self.functions.len() as u32;
            let function = *self.functions.entry(frame.function).or_insert_with(|| {
                self.batch.functions.push(all[frame.function].clone());
                next
            });
            self.batch.frames.push([number_of(&self.stacks, frame.callers), function, frame.line]);
            self.stacks.insert(each, self.stacks.len() as u32 + 1);
        }
        number_of(&self.stacks, stack)
    }

    pub fn flush(&mut self, out: &mut Vec<u8>) {
        let next = Batch { known: [self.functions.len(), self.stacks.len()], ..Batch::default() };
        let batch = std::mem::replace(&mut self.batch, next);
        self.last_end = 0;
        if !batch.samples.is_empty() {
            Remark::Samples(batch.into()).put(out);
        }
    }
}

impl Batch {
    /// Its threads keep the numbers that the export gives them.
    pub(super) fn add_to(self, all: &mut Samples) -> Result<(), Malformed> {
        let stacks = Arc::get_mut(&mut all.stacks).ok_or(Malformed)?;
        (self.known == [stacks.functions.len(), stacks.frames.len()]).then_some(()).ok_or(Malformed)?;
        stacks.functions.extend(self.functions);
        for [callers, function, line] in self.frames {
            if callers as usize > stacks.frames.len() || function as usize >= stacks.functions.len() {
                return Err(Malformed);
            }
            stacks.frames.push(StackFrame {
                callers: StackId(callers),
                function: FunctionId(function),
                line,
            });
        }
        let mut last_end: Ns = 0;
        for (thread, stack, state, [gap, lengths @ ..]) in self.samples {
            let [length, ns, doubt_ns] = lengths;
            let start = last_end.saturating_add(gap);
            last_end = start.saturating_add(length);
            let is_sound = stack as usize <= stacks.frames.len()
                && [start, last_end].iter().all(is_possible)
                && lengths.iter().all(|length| (0..TIME_LIMIT).contains(length));
            let &state = State::ALL.get(state).filter(|_| is_sound).ok_or(Malformed)?;
            let (thread, stack) = (ThreadId(thread), StackId(stack));
            all.all.push(Sample { thread, start, end: last_end, ns, state, stack, doubt_ns });
        }
        Ok(())
    }
}
