//! Whole sampled stacks under the paths of ranges, for the flame graph and folded stacks alike.
//!
//! They divide the same exact times as the summary's tree: a path's self time, and a thread's time outside ranges.

mod call;
mod collect;
mod divide;

pub use call::{Call, CallKind, calls_of};
pub use collect::Collector;
pub use divide::{Branch, Division, Root};
use tickline_trace::model::{Interner, intern};

use crate::common::sampled::Estimate;

/// By the number of a path of calls, the time during which it was the whole stack.
type Times = Interner<u32, Estimate>;

/// A thread's samples that lie in no range that has ended.
struct Unranged {
    /// Its trace, program, pid and tid, which find its row in a summary.
    thread: [String; 4],
    outside: Times,
    in_open_ranges: Times,
}

/// What is kept of some traces. A view gives its own numbers to the paths of ranges.
#[derive(Default)]
pub struct SampledCalls {
    calls: Interner<Call>,
    /// Each is its parent, which comes before it, and a call.
    paths: Interner<(Option<u32>, u32)>,
    under_ranges: Interner<u32, Times>,
    /// In the order of the traces.
    threads: Vec<Unranged>,
}

impl SampledCalls {
    pub fn is_empty(&self) -> bool {
        self.paths.is_empty()
    }

    /// Adds the traces of `other`, which come after these. `range` renumbers its paths of ranges.
    pub fn merge(&mut self, other: Self, range: impl Fn(u32) -> u32) {
        let calls = Vec::from_iter(other.calls.into_keys().map(|call| intern(&mut self.calls, call, || ())));
        let mut paths = Vec::new();
        for (parent, call) in other.paths.into_keys() {
            let key = (parent.map(|parent| paths[parent as usize]), calls[call as usize]);
            paths.push(intern(&mut self.paths, key, || ()));
        }
        let renumbered = |times: Times| times.into_iter().map(|(path, time)| (paths[path as usize], time));
        for (owner, times) in other.under_ranges {
            let ours = self.under_ranges.entry(range(owner)).or_default();
            renumbered(times).for_each(|(path, time)| *ours.entry(path).or_default() += time);
        }
        self.threads.extend(other.threads.into_iter().map(|of| Unranged {
            thread: of.thread,
            outside: renumbered(of.outside).collect(),
            in_open_ranges: renumbered(of.in_open_ranges).collect(),
        }));
    }

    fn parent(&self, path: u32) -> Option<u32> {
        self.paths.keys()[path as usize].0
    }

    fn call(&self, path: u32) -> &Call {
        let (_, call) = self.paths.keys()[path as usize];
        self.calls.get_index(call as usize).expect("calls are never removed").0
    }
}
