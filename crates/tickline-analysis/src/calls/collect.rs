//! Gathers one trace's samples.

use foldhash::HashMap;
use tickline_trace::Trace;
use tickline_trace::model::samples::{Sample, StackId, State};
use tickline_trace::model::sink::Open;
use tickline_trace::model::{Interner, Thread, ThreadId, intern};

use super::{Call, SampledCalls, Times, Unranged, calls_of};
use crate::common::sampled::Estimate;

/// The numbers of a path of ranges and of a path of calls.
type Leaf = (u32, u32);

#[derive(Default)]
struct Tally {
    last: Option<(Option<u32>, u32)>,
    outside: Times,
    in_open_ranges: Times,
    /// By serial, the samples of the ranges that are not known to have ended. One that never does has no self time.
    waiting: Vec<(u64, Interner<Leaf, Estimate>)>,
}

pub struct Collector<'a> {
    trace: &'a Trace,
    all: SampledCalls,
    paths: HashMap<(StackId, State), u32>,
    /// By thread.
    tallies: Vec<Tally>,
}

impl SampledCalls {
    fn hang(&mut self, leaves: Interner<Leaf, Estimate>) {
        for ((range, path), time) in leaves {
            *self.under_ranges.entry(range).or_default().entry(path).or_default() += time;
        }
    }
}

impl<'a> Collector<'a> {
    pub fn new(trace: &'a Trace) -> Self {
        // Only a recording's threads can share their names with the sampled ones of another trace.
        let has_tallies = trace.life().is_some() || trace.sampling().is_some();
        let threads = if has_tallies { trace.catalog.threads.len() } else { 0 };
        let tallies = (0..threads).map(|_| Tally::default()).collect();
        Self { trace, all: SampledCalls::default(), paths: HashMap::default(), tallies }
    }

    fn path(&mut self, stack: StackId, state: State) -> u32 {
        let Self { trace, all, paths, .. } = self;
        *paths.entry((stack, state)).or_insert_with(|| {
            let mut calls = calls_of(&trace.catalog.stacks, stack);
            calls.extend((state != State::Running || calls.is_empty()).then(|| Call::of_state(state)));
            let child = |parent, call| {
                let call = intern(&mut all.calls, call, || ());
                Some(intern(&mut all.paths, (parent, call), || ()))
            };
            calls.into_iter().fold(None, child).expect("there is a call or a state")
        })
    }

    /// `range` is the path of `outer`, if it has one.
    pub fn sample<Frame>(&mut self, sample: &Sample, outer: &[Open<Frame>], range: Option<u32>) {
        let path = self.path(sample.stack, sample.state);
        let tally = &mut self.tallies[sample.thread.0 as usize];
        let time = Estimate::of(sample, tally.last.replace((range, path)) == Some((range, path)));
        let has_ended = |(serial, _): &mut (u64, _)| {
            !outer.binary_search_by_key(serial, |range| range.serial).is_ok_and(|at| outer[at].is_open())
        };
        while let Some((_, leaves)) = tally.waiting.pop_if(has_ended) {
            self.all.hang(leaves);
        }
        let Some((range, innermost)) = range.zip(outer.last()) else {
            return *tally.outside.entry(path).or_default() += time;
        };
        if tally.waiting.last().is_none_or(|&(serial, _)| serial != innermost.serial) {
            tally.waiting.push((innermost.serial, Interner::default()));
        }
        *tally.waiting.last_mut().expect("it was just made").1.entry((range, path)).or_default() += time;
    }

    /// The range with this serial never ends.
    pub fn unfinished(&mut self, thread: ThreadId, serial: u64) {
        let Some(tally) = self.tallies.get_mut(thread.0 as usize) else { return };
        let Ok(at) = tally.waiting.binary_search_by_key(&serial, |&(serial, _)| serial) else { return };
        for ((_, path), time) in std::mem::take(&mut tally.waiting[at].1) {
            *tally.in_open_ranges.entry(path).or_default() += time;
        }
    }

    pub fn finish(mut self) -> SampledCalls {
        for (tally, thread) in self.tallies.into_iter().zip(&self.trace.catalog.threads) {
            tally.waiting.into_iter().for_each(|(_, leaves)| self.all.hang(leaves));
            let Thread { process_name, pid, tid, stream: None, .. } = thread else { continue };
            let thread = [&self.trace.label, process_name, pid, tid].map(String::clone);
            self.all.threads.push(Unranged {
                thread,
                outside: tally.outside,
                in_open_ranges: tally.in_open_ranges,
            });
        }
        self.all
    }
}
