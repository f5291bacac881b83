//! The samples of an imported trace.

use std::sync::Arc;

use crate::model::life::Sampling;
use crate::model::samples::{Sample, Stacks};
use crate::model::{Ns, ThreadId};

/// An importer adds them in any order. Those of one thread must not overlap.
#[derive(Default)]
pub struct Samples {
    pub all: Vec<Sample>,
    /// The usual time between two of a thread.
    pub period_ns: Ns,
    pub stacks: Arc<Stacks>,
}

impl Samples {
    pub(super) fn sort(&mut self) {
        self.all.sort_unstable_by_key(|sample| (sample.thread, sample.end, sample.start));
    }

    /// They must have been sorted.
    pub(super) fn of(&self, thread: ThreadId) -> &[Sample] {
        let until = &self.all[..self.all.partition_point(|sample| sample.thread <= thread)];
        &until[until.partition_point(|sample| sample.thread < thread)..]
    }

    /// None if there are none. `is_alone` if the trace has nothing else.
    pub(super) fn sampling(&self, threads: usize, is_alone: bool) -> Option<Sampling> {
        let seen = |thread| Some(self.of(thread).first()?.start..self.of(thread).last()?.end);
        Some(Sampling {
            end: self.all.iter().map(|sample| sample.end).max()?,
            period_ns: self.period_ns.max(1),
            threads: (0..).map(ThreadId).take(threads).map(seen).collect(),
            has_ended: true,
            is_alone,
            is_parent: false,
        })
    }
}
