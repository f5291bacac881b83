//! When a recorded process was there. Its streams begin only with its first event, and end before it is gone.

use std::ops::Range;

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use super::{Timed, last_seen, start_of};
use crate::model::Ns;
use crate::model::life::Life;
use crate::model::spans::Spans;
use crate::recording::samples::{Sampled, Sampler};
use crate::recording::stream::WriterLog;

/// The unit of the kernel's start times.
const NS_PER_JIFFY: u64 = 10_000_000;

/// A command that `record` ran.
pub struct Run {
    boot: String,
    launched_ns: u64,
    exited_ns: Option<u64>,
    /// The process that it started, if that has exited.
    child: Option<u32>,
    launcher: u64,
    /// The launcher has ended its stream.
    pub is_over: bool,
}

impl Run {
    pub fn of(launcher: &WriterLog) -> Self {
        let exit = launcher.child_exits.last();
        Self {
            boot: launcher.boot(),
            launched_ns: launcher.syncs[0].monotonic_ns,
            exited_ns: exit.map(|exit| exit.monotonic_ns),
            child: exit.map(|exit| exit.pid),
            launcher: launcher.process.id(),
            is_over: launcher.end.is_some(),
        }
    }

    pub fn has_sampler(&self, stream: &WriterLog) -> bool {
        self.launcher == stream.process.id() && self.launched_ns <= stream.syncs[0].monotonic_ns
    }
}

/// From the start of the first of `runs` to the end of the last, counted from that start.
pub fn length(runs: &[Run]) -> Option<Ns> {
    let (first, last) = (runs.first()?, runs.last()?);
    last.exited_ns.filter(|_| last.boot == first.boot)?.checked_sub(first.launched_ns)?.try_into().ok()
}

/// What is known of a process that is a part of a [`Run`].
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Launched {
    run_start: Ns,
    run_end: Option<Ns>,
    /// When the process started.
    pub start: Ns,
}

impl Launched {
    /// For a process whose launcher's stream is gone.
    pub fn alone(start: Ns) -> Self {
        Self { run_start: start, run_end: None, start }
    }
}

/// The monotonic time at which the stream's process started, up to a jiffy early.
pub fn started_ns(stream: &WriterLog) -> u64 {
    let sync = stream.syncs[0];
    let age_ns = sync.boottime_ns.saturating_sub(stream.process.start_time.saturating_mul(NS_PER_JIFFY));
    sync.monotonic_ns.saturating_sub(age_ns)
}

/// `runs` are in order of age. `is_first_image` is false if the process ran another recorded program before.
pub fn launched(runs: &[Run], first: &Timed, is_first_image: bool) -> Option<Launched> {
    let (stream, timebase) = first;
    let (sync, boot) = (stream.syncs[0], stream.boot());
    let during = || {
        let is_on =
            |run: &&Run| (run.launched_ns..=run.exited_ns.unwrap_or(u64::MAX)).contains(&sync.monotonic_ns);
        runs.iter().rev().filter(is_on).filter(|run| run.boot == boot)
    };
    let own = during().find(|run| run.child == Some(stream.process.pid));
    let run = own.or_else(|| during().next())?;
    let start_ns = match own {
        _ if !is_first_image => sync.monotonic_ns,
        Some(_) => run.launched_ns,
        None => started_ns(stream).max(run.launched_ns),
    };
    let [run_start, start] = [run.launched_ns, start_ns].map(|time| timebase.of_monotonic(time));
    Some(Launched { run_start, run_end: run.exited_ns.map(|time| timebase.of_monotonic(time)), start })
}

/// As [`launched`], for a process that has only samples.
pub fn launched_and_sampled(runs: &[Run], sampled: &Sampled) -> Option<Launched> {
    let Sampler { stream, timebase, .. } = &*sampled.sampler;
    let run = runs.iter().rfind(|run| run.has_sampler(stream))?;
    let (run_start, run_end) =
        (timebase.of_monotonic(run.launched_ns), run.exited_ns.map(|time| timebase.of_monotonic(time)));
    Some(Launched { run_start, run_end, start: sampled.span().start })
}

/// `end` is the latest time at which the process is known to have been there.
pub fn of(streams: &[Timed], launched: Option<Launched>, end: Ns, unwanted: &Spans) -> Life {
    // Its last events may be later than all that its entries say.
    let until = |timed: &Timed| {
        if timed.0.end.is_some() && last_seen(timed) < end { last_seen(timed) } else { Ns::MAX }
    };
    let recorded = streams.iter().map(|timed| start_of(timed)..until(timed));
    let from = |start: Ns| -> Range<Ns> { start..Ns::MAX };
    let watched: Spans = recorded.chain(launched.map(|launched| from(launched.start))).collect();
    let run: Spans = watched.iter().chain(launched.map(|launched| from(launched.run_start))).collect();
    let run_end = launched.and_then(|launched| launched.run_end).map_or(end, |run_end| run_end.max(end));
    Life {
        watched: watched.without(unwanted),
        run: run.without(unwanted),
        end,
        run_end,
        threads: threads(streams),
        sampling: None,
    }
}

/// A thread whose id was used again is left out, since the entries do not say which is which.
fn threads(streams: &[Timed]) -> HashMap<String, Range<Ns>> {
    let (mut lives, mut reused) = (HashMap::<u32, Range<Ns>>::default(), HashSet::default());
    for (stream, timebase) in streams {
        let mut tids = HashSet::default();
        reused.extend(stream.lanes.values().map(|lane| lane.tid).filter(|&tid| !tids.insert(tid)));
        for entry in &stream.thread_lives {
            let life = lives.entry(entry.tid).or_insert(Ns::MAX..Ns::MAX);
            let time = |monotonic_ns: Option<u64>| monotonic_ns.map(|time| timebase.of_monotonic(time));
            *life = time(entry.began_monotonic_ns).unwrap_or(life.start)
                ..time(entry.ended_monotonic_ns).unwrap_or(life.end);
        }
    }
    lives
        .into_iter()
        .filter(|(tid, _)| !reused.contains(tid))
        .map(|(tid, life)| (tid.to_string(), life))
        .collect()
}
