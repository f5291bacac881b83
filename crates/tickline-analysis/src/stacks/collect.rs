//! Keeps each thread's last sample, with the ranges that were open then.

use tickline_trace::Trace;
use tickline_trace::model::health::{Ending, ProcessHealth};
use tickline_trace::model::life::Sampling;
use tickline_trace::model::samples::{Language, Origin, Sample, StackId, Stacks};
use tickline_trace::model::sink::{Around, Begin, Open, Sink, outwards};
use tickline_trace::model::{NameId, Needs, Ns, ThreadId, Window, seconds};

use super::{Frame, OpenRange, Seen, ThreadStack};

pub const NEEDS: Needs = Needs { samples: true, ..Needs::NONE };

/// Only the innermost are kept, since each sample copies them.
const MOST_RANGES: usize = 64;
/// An idle thread is not looked at in every round.
const STALE_PERIODS: Ns = 8;

#[derive(Default)]
struct Last {
    sample: Option<Sample>,
    /// When it came to its place.
    since: Ns,
    /// Innermost first, each with its time so far.
    ranges: Vec<(NameId, Ns)>,
}

pub struct Collector<'a> {
    trace: &'a Trace,
    /// By thread.
    threads: Vec<Last>,
    latest: Ns,
}

impl<'a> Collector<'a> {
    pub fn new(trace: &'a Trace) -> Self {
        Self {
            trace,
            threads: trace.catalog.threads.iter().map(|_| Last::default()).collect(),
            latest: Ns::MIN,
        }
    }

    /// None if no thread has a sample or an open range.
    pub fn finish(self, window: Window) -> Option<Seen> {
        let (trace, catalog) = (self.trace, &self.trace.catalog);
        let sampling = trace.sampling();
        let is_gone = |process: &ProcessHealth| !matches!(process.ended, Ending::Running | Ending::Unknown);
        let ended =
            trace.health.processes.iter().any(is_gone) || sampling.is_some_and(|sampling| sampling.has_ended);
        let until = trace.span(window).end;
        let is_there = sampling.map_or(!ended, |sampling| !sampling.has_ended || sampling.end >= until);
        let stale_ns = sampling.map_or(0, |sampling| STALE_PERIODS * sampling.period_ns);
        let latest_sample = self.threads.iter().filter_map(|last| last.sample).map(|sample| sample.end).max();
        let mut threads = Vec::new();
        for (last, thread) in
            self.threads.iter().zip(&catalog.threads).filter(|(_, thread)| thread.stream.is_none())
        {
            if last.sample.map_or(last.ranges.is_empty(), |sample| {
                Some(sample.end.saturating_add(stale_ns)) < latest_sample
            }) {
                continue;
            }
            let range = |&(name, so_far): &(NameId, Ns)| OpenRange {
                name: catalog[name].name.clone(),
                category: catalog[name].category.clone(),
                so_far_s: seconds(so_far),
            };
            let frames =
                last.sample.iter().flat_map(|sample| catalog.stacks.outwards(sample.stack)).map(|frame| {
                    let function = &catalog.stacks[frame.function];
                    Frame {
                        function: function.name.clone(),
                        file: (!function.file.is_empty()).then(|| function.file.clone()),
                        line: (frame.line > 0).then_some(frame.line),
                        language: function.language,
                        user: function.origin == Origin::User,
                    }
                });
            threads.push(ThreadStack {
                rank: trace.rank,
                main: thread.tid == thread.pid,
                name: if thread.name.is_empty() { &thread.tid } else { &thread.name }.clone(),
                process: trace.label.clone(),
                program: thread.process_name.clone(),
                pid: thread.pid.clone(),
                tid: thread.tid.clone(),
                ended,
                state: last.sample.map(|sample| sample.state),
                unchanged_s: last.sample.map(|sample| seconds(sample.end - last.since)),
                ranges: last.ranges.iter().map(range).collect(),
                frames: frames.collect(),
            });
        }
        threads.sort_by_key(|thread| !thread.main);
        (!threads.is_empty()).then(|| Seen {
            member: (trace.path().clone(), trace.rank),
            at: self.latest,
            is_there,
            threads,
        })
    }
}

/// Under Python only its frames count, since a wait that spins, as CUDA's does, shows ever different native ones.
fn is_same_place(stacks: &Stacks, [one, other]: [StackId; 2]) -> bool {
    let of_python = |stack| {
        let frames =
            stacks.outwards(stack).filter(|frame| stacks[frame.function].language == Language::Python);
        frames.map(|frame| (frame.function, frame.line))
    };
    one == other || (of_python(one).next().is_some() && of_python(one).eq(of_python(other)))
}

impl Sink for Collector<'_> {
    type Frame = ();

    fn needs(&self) -> Needs {
        NEEDS
    }

    fn begin(&mut self, _: Begin<'_>, _: &[Open<()>]) {}

    fn end(&mut self, _: ThreadId, _: Open<()>, _: Ns, _: Around<'_, ()>) {}

    fn try_leaf(&mut self, _: Begin<'_>, _: Ns, _: &[Open<()>]) -> bool {
        true
    }

    fn unfinished(&mut self, thread: ThreadId, range: Open<()>, end: Ns, _: &[Open<()>]) {
        let last = &mut self.threads[thread.0 as usize];
        if last.sample.is_none() && last.ranges.len() < MOST_RANGES {
            last.ranges.push((range.name, end - range.start));
            self.latest = self.latest.max(end);
        }
    }

    fn sample(&mut self, sample: Sample, outer: &[Open<()>]) {
        let (stacks, last) = (&self.trace.catalog.stacks, &mut self.threads[sample.thread.0 as usize]);
        // A killed process is last seen while the kernel clears it away.
        let is_exit =
            stacks.innermost(sample.stack).is_some_and(|frame| stacks[frame.function].origin == Origin::Exit);
        let is_last_gasp = |sampling: &Sampling| {
            sampling.has_ended && sample.end >= sampling.end.saturating_sub(sampling.period_ns / 2)
        };
        let has_lost_stack =
            stacks.innermost(sample.stack).is_none() && self.trace.sampling().is_some_and(is_last_gasp);
        if (is_exit || has_lost_stack) && last.sample.is_some() {
            return;
        }
        let before = last.sample.replace(sample);
        if before.is_none_or(|before| !is_same_place(stacks, [before.stack, sample.stack])) {
            last.since = sample.start;
        }
        last.ranges.clear();
        last.ranges
            .extend(outwards(outer).take(MOST_RANGES).map(|range| (range.name, sample.end - range.start)));
        self.latest = self.latest.max(sample.end);
    }
}
