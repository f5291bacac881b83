//! Samples that account for all of a thread's time.
//!
//! Nsight Systems samples a thread only while it runs. Its waits are in the scheduler's events, and the stack of a
//! wait, or of a long time in the kernel, is that of the call of the system around it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use tickline_trace::model::samples::{Sample, StackId, State};
use tickline_trace::model::{Error, Ns, ThreadId};
use tickline_trace::table::TIME_LIMIT;

use super::stacks::{Builder, Chain};
use super::{Export, thread_of};
use crate::source::Texts;

/// A thread that has run for this many periods without a sample was where it cannot be sampled, as in the kernel.
const MOST_PERIODS: Ns = 3;
/// For samples that are too few to show their period.
const USUAL_PERIOD_NS: Ns = 1_000_000;

struct Tick {
    time: Ns,
    stack: StackId,
    has_callers: bool,
}

#[derive(Default)]
struct Thread {
    ticks: Vec<Tick>,
    /// When it got a core or lost it.
    switches: Vec<(Ns, bool)>,
    /// The calls that took long enough to have a stack.
    calls: Vec<(Range<Ns>, State, StackId)>,
}

fn state_in(call: &str) -> State {
    let has = |parts: &[&str]| parts.iter().any(|part| call.contains(part));
    match () {
        () if has(&["sleep"]) => State::Sleep,
        () if has(&["pthread_", "sem_", "futex"]) => State::Lock,
        () if has(&[
            "read", "write", "open", "poll", "select", "recv", "send", "sync", "accept", "connect",
        ]) =>
        {
            State::Io
        }
        () => State::OtherWait,
    }
}

impl Thread {
    /// Only every few samples have callers. The others get those of the latest one in the same function, or else
    /// of the first. This gives their number.
    fn lend_callers(&mut self, stacks: &Builder<'_>) -> u64 {
        let function = |tick: &Tick| stacks.innermost(tick.stack).map(|frame| frame.function);
        let whole = self.ticks.iter().rev().filter(|tick| tick.has_callers);
        let (mut latest, mut count): (HashMap<_, _>, _) =
            (whole.map(|tick| (function(tick), tick.stack)).collect(), 0);
        for tick in &mut self.ticks {
            match latest.get_mut(&function(tick)) {
                Some(stack) if tick.has_callers => *stack = tick.stack,
                Some(stack) => (tick.stack, count) = (*stack, count + 1),
                None => {}
            }
        }
        count
    }

    fn calls_in(&self, time: Range<Ns>) -> impl Iterator<Item = &(Range<Ns>, State, StackId)> {
        let first = self.calls.partition_point(|(call, ..)| call.start <= time.start).saturating_sub(1);
        let begun = self.calls[first..].iter().take_while(move |(call, ..)| call.start < time.end);
        begun.filter(move |(call, ..)| time.start < call.end && !call.is_empty())
    }

    /// `unsampled` and `switched_out` are the stacks of the time that has none.
    fn samples(
        &self,
        thread: ThreadId,
        period_ns: Ns,
        [unsampled, switched_out]: [StackId; 2],
        all: &mut Vec<Sample>,
    ) {
        let mut add = |Range { start, end }, ns, state, stack| {
            all.extend((ns > 0).then_some(Sample {
                thread,
                start,
                end,
                ns,
                state,
                stack,
                doubt_ns: ns.min(period_ns),
            }));
        };
        let waits = self.switches.windows(2).filter(|pair| !pair[0].1 && pair[1].1);
        let (mut waits, mut ticks) =
            (waits.map(|pair| pair[0].0..pair[1].0).peekable(), self.ticks.iter().peekable());
        let mut now =
            self.switches.first().map_or(Ns::MAX, |first| first.0).min(self.ticks[0].time - period_ns);
        // The time on a core that no sample stands for yet.
        let mut ran = 0;
        loop {
            let tick = ticks.next_if(|tick| waits.peek().is_none_or(|wait| tick.time <= wait.start));
            let Some(next) = tick.map(|tick| tick.time..tick.time).or_else(|| waits.next()) else { return };
            let (at, own) = (next.start.max(now), if tick.is_some() { period_ns } else { 0 });
            ran += at - now;
            if ran > MOST_PERIODS * period_ns {
                let end = now.max(at - own);
                if !self.switches.is_empty() {
                    let mut rest = ran - own;
                    for (call, _, stack) in self.calls_in(now..end) {
                        let inside = call.start.max(now)..call.end.min(end).max(now);
                        (now, rest) = (inside.end, rest - (inside.end - inside.start));
                        add(inside.clone(), inside.end - inside.start, State::Running, *stack);
                    }
                    add(now..end, rest, State::Running, unsampled);
                }
                (now, ran) = (end, own);
            }
            if let Some(tick) = tick {
                add(now..at, std::mem::take(&mut ran), State::Running, tick.stack);
            } else if at < next.end {
                let around =
                    self.calls_in(at..next.end).find(|(call, ..)| call.start <= at && next.end <= call.end);
                let (state, stack) = around.map_or((State::OtherWait, switched_out), |call| (call.1, call.2));
                add(at..next.end, next.end - at, state, stack);
            }
            now = at.max(next.end);
        }
    }
}

/// The usual time between two samples. They may be taken after so many cycles, so no setting tells it.
fn period_ns<'a>(threads: impl Iterator<Item = &'a Thread>) -> Ns {
    let gaps = threads.flat_map(|thread| thread.ticks.windows(2)).map(|pair| pair[1].time - pair[0].time);
    let mut gaps: Vec<Ns> = gaps.filter(|gap| (1..1_000_000_000).contains(gap)).collect();
    let middle = gaps.len() / 2;
    if gaps.is_empty() { USUAL_PERIOD_NS } else { *gaps.select_nth_unstable(middle).1 }
}

pub fn read(export: &mut Export<'_>, strings: &Texts) -> Result<(), Error> {
    let Export { database, gathered, shift } = export;
    let time = |time: Option<Ns>| {
        Some(time?.saturating_sub(*shift)).filter(|time| time.unsigned_abs() < TIME_LIMIT as u64 / 4)
    };
    let (mut stacks, mut threads) = (Builder::new(strings), BTreeMap::<i64, Thread>::new());
    let (mut chains, mut invalid) = (stacks.read(database, "SAMPLING_CALLCHAINS")?, 0);
    let columns = ["start", "globalTid", "id", "cpuCycles"];
    database.each_of_numbers("COMPOSITE_EVENTS", columns, |[start, thread, id, cycles]| {
        let Some((time, thread)) = time(start).zip(thread) else { return invalid += 1 };
        // One without cycles is a stack that was taken as the thread lost its core, and stands for no time.
        if cycles != Some(0) {
            let Chain { stack, has_callers } = chains.find(id).unwrap_or_default();
            threads.entry(thread).or_default().ticks.push(Tick { time, stack, has_callers });
        }
    })?;
    database.health.lose_counted(
        "invalid_events",
        invalid,
        "samples without a time or a thread were dropped",
    );
    drop(chains);
    if threads.is_empty() {
        return Ok(());
    }
    database.each_of_numbers(
        "SCHED_EVENTS",
        ["start", "globalTid", "isSchedIn"],
        |[start, thread, is_in]| {
            if let Some(thread) = thread.and_then(|id| threads.get_mut(&id)) {
                thread.switches.extend(time(start).map(|time| (time, is_in != Some(0))));
            }
        },
    )?;
    let (mut chains, mut states) = (stacks.read(database, "OSRT_CALLCHAINS")?, HashMap::default());
    let columns = ["start", "end", "globalTid", "callchainId", "nameId"];
    database.each_of_numbers("OSRT_API", columns, |[start, end, thread, chain, name]| {
        if let Some(Chain { stack, .. }) = chains.find(chain)
            && let Some(thread) = thread.and_then(|id| threads.get_mut(&id))
            && let Some((start, end)) = time(start).zip(time(end))
        {
            let state =
                states.entry(name).or_insert_with(|| state_in(&strings.text(name).unwrap_or_default()));
            thread.calls.push((start..end, *state, stack));
        }
    })?;
    drop(chains);

    let mut lent = 0;
    for thread in threads.values_mut() {
        thread.ticks.sort_by_key(|tick| tick.time);
        thread.switches.sort_by_key(|&(time, _)| time);
        thread.calls.sort_by_key(|(call, ..)| call.start);
        lent += thread.lend_callers(&stacks);
    }
    let text =
        "samples that Nsight Systems took without callers have those of a nearby one in the same function";
    database.health.note_counted("callers_assumed", lent, text);
    let (period_ns, gaps) =
        (period_ns(threads.values()), ["(not sampled)", "(switched out)"].map(|word| stacks.gap(word)));
    let stacks = Arc::new(stacks.finish());
    for (id, thread) in threads {
        let (process, id) = gathered.lane(thread_of(id));
        let samples = &mut process.events.samples;
        (samples.period_ns, samples.stacks) = (period_ns, stacks.clone());
        thread.samples(id, period_ns, gaps, &mut samples.all);
    }
    Ok(())
}
