//! A process's steps, and the times whose events the reader leaves out.
//!
//! A recorder obeys its own pauses and steps. Those of another recorder in the process, and a schedule in a
//! process or at a time that has no steps, are applied here.

mod epochs;

use std::ops::Range;

pub use epochs::first_epochs;
use tickline_format::entry;

use super::process::Timed;
use super::timebase::Timebase;
use crate::model::health::Health;
pub use crate::model::spans::Spans;
use crate::model::{Ns, Step, ThreadId, number_epochs};

/// Each step with its time. The last one has no end.
fn marked(streams: &[Timed]) -> Vec<(entry::Step, Range<Ns>)> {
    let mut starts = Vec::new();
    for (stream, timebase) in streams {
        starts.extend(stream.steps.iter().map(|&step| (timebase.of_anchor(step.at), step)));
    }
    // Each segment repeats the step that it begins in.
    starts.sort_by_key(|&(start, step)| (start, step.number));
    starts.dedup();
    // A number straight after itself continues its step: the program confirms it, or names it for each micro-batch.
    starts.dedup_by(|(_, next), (_, step)| {
        let is_same = (next.number, next.skipped) == (step.number, step.skipped) && next.hidden_restarts == 0;
        step.presumed &= !is_same || next.presumed;
        is_same
    });
    let ends = starts.iter().skip(1).map(|&(start, ..)| start).chain([Ns::MAX]);
    starts.iter().zip(ends).map(|(&(start, step), end)| (step, start..end)).collect()
}

/// All steps of a process that was last seen at `end`, each with its entry. Epochs count from 0.
fn numbered(streams: &[Timed], end: Ns) -> Vec<(Step, entry::Step)> {
    let step = |(entry, time): (entry::Step, Range<Ns>)| {
        let end = if time.end == Ns::MAX { end.max(time.start) } else { time.end };
        (Step { epoch: 0, number: entry.number, start: time.start, end }, entry)
    };
    let mut steps: Vec<_> = marked(streams).into_iter().map(step).collect();
    number_epochs(steps.iter_mut().map(|(step, _)| (ThreadId(0), step)));
    let mut hidden = 0_u32;
    for (step, entry) in &mut steps {
        hidden = hidden.saturating_add(entry.hidden_restarts);
        step.epoch = step.epoch.saturating_add(hidden);
    }
    steps
}

/// Those of them that were recorded.
pub fn recorded(streams: &[Timed], end: Ns, ended_well: bool, first_epoch: u32) -> Vec<Step> {
    let mut steps = numbered(streams, end);
    steps.pop_if(|(_, entry)| entry.presumed && ended_well);
    let kept = steps.into_iter().filter(|(_, entry)| !entry.skipped);
    kept.map(|(step, _)| Step { epoch: step.epoch.saturating_add(first_epoch), ..step }).collect()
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
            health.note(
                "no_steps_marked",
                "only some steps were asked for, but no step was marked, so everything is shown",
            );
        }
        return None;
    }
    let wanted: Spans = all.into_iter().flatten().collect();
    if wanted.is_empty() {
        health.note("steps_not_reached", "the program has not reached any of the steps that were asked for");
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
    let outside = streams.iter().flat_map(|(stream, timebase)| outside_window(&stream.process, timebase));
    unwanted(streams, wanted_by_any, true).iter().chain(outside).collect()
}

/// The times before `--delay` and after `--duration`.
pub fn outside_window(writer: &entry::Process, timebase: &Timebase) -> impl Iterator<Item = Range<Ns>> {
    let before = writer.from_monotonic_ns.map(|from| Ns::MIN..timebase.of_monotonic(from));
    before.into_iter().chain(writer.until_monotonic_ns.map(|until| timebase.of_monotonic(until)..Ns::MAX))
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
