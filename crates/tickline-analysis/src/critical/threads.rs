//! What threads waited for among themselves. No trace states that, so their timing has to show it.

use std::ops::Range;

use tickline_trace::model::sink::Launch;
use tickline_trace::model::spans::Spans;
use tickline_trace::model::{Interner, Ns, ThreadId};

use super::assumptions::AssumptionKind as Assume;
use super::build::Builder;
use super::streams::Streams;
use super::survey::{LONG_NS, Quiet, Survey, ends_with};

/// A thread that finds a free core goes on this soon.
const PROMPT_NS: Ns = 1_000_000;
/// How many ends are looked at for one wait.
const MOST_TRIED: usize = 64;

/// The end of something that a thread may have waited for.
#[derive(Clone, Copy)]
struct End {
    time: Ns,
    thread: ThreadId,
    /// Its place among the work, if it is a collective's.
    collective: Option<usize>,
}

/// A thread's quiet stretches. It is idle until its first event.
fn stretches<'a>(
    survey: &'a Survey<'_>,
    id: ThreadId,
    builder: &Builder,
) -> impl Iterator<Item = (Range<Ns>, Quiet)> + use<'a> {
    let thread = &survey.threads[id.0 as usize];
    let first = thread.life.as_ref().map(|life| builder.span.start..life.start);
    first.map(|time| (time, Quiet::Idle)).into_iter().chain(thread.stretches.iter().cloned())
}

/// When `thread` went on, if it was idle at `time`.
fn woke_after(survey: &Survey<'_>, thread: ThreadId, time: Ns) -> Option<Ns> {
    let thread = &survey.threads[thread.0 as usize];
    let around =
        thread.stretches[..thread.stretches.partition_point(|(stretch, _)| stretch.start <= time)].last();
    let idle_until = around.filter(|(_, quiet)| *quiet == Quiet::Idle).map(|(stretch, _)| stretch.end);
    idle_until.or(Some(thread.life.as_ref()?.start)).filter(|&woke| woke > time)
}

/// Whether a range without children did nothing but wait for `end`. It may as well have been at work, so much must fit:
/// the other thread was idle as `time` began, was at work for most of it, and ended at the very last.
fn only_waited_for(survey: &Survey<'_>, &End { thread, time: end, .. }: &End, time: &Range<Ns>) -> bool {
    let is_prompt = time.end - end <= PROMPT_NS.min((time.end - time.start) / 50);
    let Some(woke) = woke_after(survey, thread, time.start).filter(|_| is_prompt) else { return false };
    let stretches = &survey.threads[thread.0 as usize].stretches;
    let later = stretches[stretches.partition_point(|(stretch, _)| stretch.start < woke)..].iter();
    let inside = later.take(MOST_TRIED).take_while(|(stretch, _)| stretch.start < time.end);
    let idle = inside
        .filter(|(_, quiet)| *quiet == Quiet::Idle)
        .map(|(idle, _)| idle.end.min(time.end) - idle.start);
    woke - time.start + idle.sum::<Ns>() < (time.end - time.start) / 2
}

pub fn add(survey: &Survey<'_>, streams: &Streams, builder: &mut Builder) {
    let counted = || (0..).map(ThreadId).zip(&survey.threads).filter(|(_, thread)| thread.counts);
    let mut ends = Vec::new();
    for (id, thread) in counted() {
        let times = thread.ends.iter().copied().chain(thread.life.as_ref().map(|life| life.end));
        ends.extend(times.map(|time| End { time, thread: id, collective: None }));
    }
    for (at, work) in
        streams.work.iter().enumerate().filter(|(_, work)| survey.trace.catalog[work.thread].stream.is_none())
    {
        ends.push(End { time: work.end, thread: work.thread, collective: Some(at) });
        // Beside one that another call started, the thread may get on with other things.
        let blocks = |launch: Launch| launch.name == work.name || work.end - work.start < LONG_NS;
        if work.launch.is_some_and(|launch| launch.thread == work.thread && blocks(launch)) {
            builder.wait(work.thread, work.start, &[streams.nodes[at][1]]);
        }
    }
    ends.sort_by_key(|end| end.time);

    let mut unexplained = Vec::new();
    for (id, _) in counted() {
        let is_main = builder.main == Some(id);
        for (time, quiet) in stretches(survey, id, builder) {
            let is_awaited = |end: &End| {
                let is_close = ends_with(&time, end.time);
                match end.collective.and_then(|at| streams.work[at].launch) {
                    // A call that returns at once is mostly followed by a wait.
                    Some(launch) => is_close || (launch.thread, launch.end) == (id, time.start),
                    None if is_main && survey.threads[end.thread.0 as usize].runs_backward_pass => true,
                    None => is_close && (quiet != Quiet::InLeaf || only_waited_for(survey, end, &time)),
                }
            };
            let earlier =
                ends[..ends.partition_point(|end| end.time <= time.end)].iter().rev().take(MOST_TRIED);
            let inside = earlier
                .take_while(|end| end.time > time.start)
                .filter(|end| end.thread != id || end.collective.is_some());
            let mut awaited = Interner::<ThreadId, End>::default();
            inside
                .skip_while(|end| !is_awaited(end))
                // The main thread joins all its workers, but a worker does not wait for its siblings.
                .take(if is_main { MOST_TRIED } else { 1 })
                .for_each(|&end| _ = awaited.entry(end.thread).or_insert(end));
            let Some((_, &last)) = awaited.first() else {
                unexplained.extend((!is_main && quiet == Quiet::Idle).then_some((id, time)));
                continue;
            };
            // Until a worker got going, the main thread was still handing it the work.
            let handed_over =
                woke_after(survey, last.thread, time.start).filter(|_| is_main && last.collective.is_none());
            let node = |end: &End| {
                end.collective.map_or_else(|| builder.point(end.thread, end.time), |at| streams.nodes[at][1])
            };
            let nodes = Vec::from_iter(awaited.values().map(node));
            builder.wait(id, handed_over.unwrap_or(time.start).min(last.time), &nodes);
            builder.assumed.add(Assume::ThreadWait, 1);
        }
    }

    let Some(main) = builder.main else { return };
    let main_waits = Spans::from_iter(builder.waits[main.0 as usize].iter().cloned());
    let main_end = survey.threads[main.0 as usize].life.as_ref().map_or(Ns::MIN, |life| life.end);
    for (id, time) in unexplained {
        // A thread that waits, or has ended, hands nothing over.
        let handed_over = main_waits.around(time.end).map_or(time.end, |wait| wait.start).min(main_end);
        if handed_over > time.start {
            let node = builder.point(main, handed_over);
            builder.wait(id, time.start, &[node]);
            builder.assumed.add(Assume::HandOver, 1);
        }
    }
}
