//! A process's steps, and the times whose events the reader leaves out.
//!
//! A recorder obeys its own pauses and steps. Those of another recorder in the process, and a schedule in a
//! process or at a time that has no steps, are applied here.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use tickline_format::entry;

use super::process::Timed;
use crate::health::Health;
use crate::model::{Ns, Step};

/// Times in order and apart.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Spans(Vec<Range<Ns>>);

impl Spans {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline(always)]
    pub fn contains(&self, time: Ns) -> bool {
        self.0.get(self.0.partition_point(|span| span.end <= time)).is_some_and(|span| span.start <= time)
    }

    fn gaps(&self) -> impl Iterator<Item = Range<Ns>> {
        let starts = [Ns::MIN].into_iter().chain(self.0.iter().map(|span| span.end));
        starts.zip(self.0.iter().map(|span| span.start).chain([Ns::MAX])).map(|(start, end)| start..end)
    }
}

impl FromIterator<Range<Ns>> for Spans {
    fn from_iter<I: IntoIterator<Item = Range<Ns>>>(spans: I) -> Self {
        let mut spans: Vec<_> = spans.into_iter().filter(|span| !span.is_empty()).collect();
        spans.sort_by_key(|span| span.start);
        spans.dedup_by(|next, joined| {
            let touches = next.start <= joined.end;
            joined.end = if touches { joined.end.max(next.end) } else { joined.end };
            touches
        });
        Self(spans)
    }
}

/// Each step with its time. The last one has no end.
fn marked(streams: &[Timed]) -> Vec<(entry::Step, Range<Ns>)> {
    let mut starts: Vec<_> = (streams.iter())
        .flat_map(|(stream, timebase)| stream.steps.iter().map(|&step| (timebase.of_anchor(step.at), step)))
        .collect();
    starts.sort_by_key(|&(start, step)| (start, step.number));
    starts.dedup();
    let ends = starts.iter().skip(1).map(|&(start, _)| start).chain([Ns::MAX]);
    starts.iter().zip(ends).map(|(&(start, step), end)| (step, start..end)).collect()
}

/// The steps that were recorded, of a process that was last seen at `end`.
pub fn recorded(streams: &[Timed], end: Ns, ended_well: bool) -> Vec<Step> {
    let mut steps = marked(streams);
    steps.pop_if(|(step, _)| step.presumed && ended_well);
    let step = |(step, time): (entry::Step, Range<Ns>)| Step {
        number: step.number,
        start: time.start,
        end: if time.end == Ns::MAX { end.max(time.start) } else { time.end },
    };
    steps.into_iter().filter(|(step, _)| !step.skipped).map(step).collect()
}

/// When the process was in a step that the schedule wants, if it has both steps and a schedule.
fn wanted_by(streams: &[Timed]) -> Option<Vec<Range<Ns>>> {
    let steps = is_scheduled(streams).then(|| marked(streams)).filter(|steps| !steps.is_empty())?;
    Some(steps.into_iter().filter(|(step, _)| !step.skipped).map(|(_, time)| time).collect())
}

pub fn is_scheduled(streams: &[Timed]) -> bool {
    streams.iter().any(|(stream, _)| stream.process.scheduled)
}

/// When any of the processes was in a step that the schedule wants. Those that have no steps follow this.
pub fn wanted_by_any<'a>(
    processes: impl Iterator<Item = &'a [Timed]> + Clone,
    health: &mut Health,
) -> Option<Spans> {
    let all: Vec<_> = processes.clone().filter_map(wanted_by).collect();
    if all.is_empty() {
        if processes.into_iter().any(is_scheduled) {
            health.note("only some steps were asked for, but no step was marked, so everything is shown");
        }
        return None;
    }
    let wanted: Spans = all.into_iter().flatten().collect();
    if wanted.is_empty() {
        health.note("the program has not reached any of the steps that were asked for");
    }
    Some(wanted)
}

/// The times at which the process may have stored events that are not wanted.
pub fn unwanted(streams: &[Timed], wanted_by_any: Option<&Spans>, with_pauses: bool) -> Spans {
    let own = wanted_by(streams).map(Spans::from_iter);
    let wanted = own.as_ref().or(wanted_by_any).filter(|_| is_scheduled(streams));
    let paused = if with_pauses { paused(streams) } else { Vec::new() };
    wanted.into_iter().flat_map(Spans::gaps).chain(paused).collect()
}

/// As [`unwanted`], for launches, which are stored whenever they come to be known.
pub fn unwanted_on_devices(streams: &[Timed], wanted_by_any: Option<&Spans>) -> Spans {
    let outside_window = streams.iter().flat_map(|(stream, timebase)| {
        let before = stream.process.from_monotonic_ns.map(|from| Ns::MIN..timebase.of_monotonic(from));
        before
            .into_iter()
            .chain(stream.process.until_monotonic_ns.map(|until| timebase.of_monotonic(until)..Ns::MAX))
    });
    unwanted(streams, wanted_by_any, true).0.into_iter().chain(outside_window).collect()
}

fn paused(streams: &[Timed]) -> Vec<Range<Ns>> {
    let mut changes = Vec::new();
    for (stream, timebase) in streams.iter().filter(|(stream, _)| !stream.pauses.is_empty()) {
        changes.extend(stream.pauses.iter().map(|pause| (timebase.of_anchor(pause.at), pause.paused)));
        if stream.end.is_some() {
            changes.push((timebase.of_monotonic(stream.syncs[stream.syncs.len() - 1].monotonic_ns), false));
        }
    }
    changes.sort_by_key(|&(time, _)| time);
    let ends = changes.iter().skip(1).map(|&(time, _)| time).chain([Ns::MAX]);
    changes.iter().zip(ends).filter(|((_, paused), _)| *paused).map(|(&(start, _), end)| start..end).collect()
}
