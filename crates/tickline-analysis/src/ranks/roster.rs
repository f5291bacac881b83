//! Decides which traces make up each rank.

use std::collections::{BTreeMap, BTreeSet};

use tickline_trace::model::health::Health;
use tickline_trace::model::{StepId, Total, attempts, seconds};

use super::collect::Sums;
use super::collectives::{Call, SeriesKey};
use super::matching::Waits;
use super::partial::Process;
use super::{Basis, Rank, steps};
use crate::gpu::usage::Times;

/// A rank, with the figures of all its processes.
pub struct Member {
    pub rank: u32,
    paths: Vec<String>,
    step_count: u64,
    mean_step_s: Option<f64>,
    basis: Basis,
    times: Times,
    /// Each operator once, in the order of their numbers.
    pub operators: Vec<(u32, Sums)>,
    pub collectives: BTreeMap<SeriesKey, Vec<Call>>,
    /// Names the clock of those, if it is known.
    pub clock: Option<String>,
}

/// Leaves the processes of one attempt, and gives its number and how many there are.
pub fn keep_one_attempt(processes: &mut Vec<Process>, wanted: Option<u32>) -> (u32, u32) {
    let attempts = attempts::of(processes.iter().map(|process| process.rank.zip(process.seat)));
    let progress = processes
        .iter()
        .map(|its| [!its.steps.is_empty(), !its.collectives.is_empty(), !its.operators.is_empty()]);
    let kept = wanted.or_else(|| attempts::furthest(&attempts, progress)).unwrap_or(0);
    let mut each = attempts.iter();
    processes.retain(|_| each.next().copied().flatten().is_none_or(|attempt| attempt == kept));
    (kept, attempts.into_iter().flatten().max().map_or(1, |last| last + 1))
}

/// The ranks in order. What had to be guessed or left out goes to `health`.
pub fn members(mut processes: Vec<Process>, world_size: Option<u64>, health: &mut Health) -> Vec<Member> {
    if processes.iter().all(|process| process.rank.is_none()) {
        number_in_order(&mut processes, health);
    }
    let mut by_rank = BTreeMap::<u32, Vec<Process>>::new();
    for process in processes {
        let Some(rank) = process.rank else {
            health.note_counted("no_rank", 1, "processes or files that have no rank were left out");
            continue;
        };
        by_rank.entry(rank).or_default().push(process);
    }
    if let Some(&highest) = by_rank.keys().skip(1).next_back() {
        let missing = world_size.unwrap_or(0).max(u64::from(highest) + 1) - by_rank.len() as u64;
        health.note_counted(
            "ranks_missing",
            missing,
            "ranks of the job have no trace here, so a wait for them goes unseen",
        );
    }
    by_rank.into_iter().map(|(rank, processes)| Member::new(rank, processes, health)).collect()
}

/// In a recording in which some processes communicate, the others are their launchers and helpers.
fn number_in_order(processes: &mut [Process], health: &mut Health) {
    let communicates = |process: &Process| !process.collectives.is_empty();
    let jobs: BTreeSet<String> = processes
        .iter()
        .filter(|process| communicates(process))
        .map(|process| process.path.clone())
        .collect();
    let ranked =
        processes.iter_mut().filter(|process| communicates(process) || !jobs.contains(&process.path));
    for (process, rank) in ranked.zip(0..) {
        process.rank = Some(rank);
        health.note("ranks_numbered", "no trace names its rank, so they were numbered in the order given");
    }
}

/// The processes whose time is the rank's. Its other processes, such as data loaders, run beside them.
fn leaders(processes: &[Process]) -> Vec<&Process> {
    let those = |test: fn(&Process) -> bool| {
        Some(processes.iter().filter(|process| test(process)).collect::<Vec<_>>())
            .filter(|found| !found.is_empty())
    };
    let longest_of_each_path = || {
        let recordings = processes.chunk_by(|a, b| a.path == b.path);
        (recordings.filter_map(|all| {
            all.iter().max_by_key(|process| (!process.steps.is_empty(), process.times.span))
        }))
        .collect()
    };
    those(|process| process.basis == Basis::Device)
        .or_else(|| those(|process| !process.collectives.is_empty()))
        .unwrap_or_else(longest_of_each_path)
}

impl Member {
    fn new(rank: u32, mut processes: Vec<Process>, health: &mut Health) -> Self {
        processes.sort_by_key(|process| process.origin);
        let mut paths: Vec<String> = processes.iter().map(|process| process.path.clone()).collect();
        paths.dedup();
        let leaders = leaders(&processes);
        if leaders.len() > 1 || paths.len() > 1 {
            health.note_counted(
                "rank_repeated",
                1,
                "ranks have duplicate traces, whose figures were added up",
            );
        }
        let (basis, mut times) = (leaders[0].basis, Times::default());
        leaders.iter().for_each(|leader| times += leader.times);

        let (mut steps, mut operators) = (BTreeMap::<StepId, Total>::new(), BTreeMap::<u32, Sums>::new());
        let mut collectives = BTreeMap::<SeriesKey, Vec<Call>>::new();
        let clocks = processes.iter().filter(|process| !process.collectives.is_empty());
        let clock = clocks
            .map(|process| process.clock.clone())
            .reduce(|one, other| one.filter(|one| Some(one) == other.as_ref()))
            .flatten();
        let exits_in_step = processes.iter().any(|process| process.exits_in_step);
        for process in processes {
            for (step, duration) in process.steps {
                let longest = steps.entry(step).or_default();
                *longest = duration.max(*longest);
            }
            process
                .operators
                .into_iter()
                .for_each(|(number, sums)| *operators.entry(number).or_default() += sums);
            process
                .collectives
                .into_iter()
                .for_each(|(key, calls)| collectives.entry(key).or_default().extend(calls));
        }
        let durations: Vec<Total> = steps.values().copied().collect();
        let first = steps.keys().next();
        let mean_step_s = first
            .and_then(|first| steps::mean_after_start_up_s(&durations, first.number, exits_in_step, health));
        Self {
            rank,
            paths,
            step_count: durations.len() as u64,
            mean_step_s,
            basis,
            times,
            operators: operators.into_iter().collect(),
            collectives,
            clock,
        }
    }

    pub fn row(&self, waits: &Waits) -> Rank {
        let time = self.times.breakdown();
        Rank {
            rank: self.rank,
            paths: self.paths.clone(),
            step_count: self.step_count,
            mean_step_s: self.mean_step_s,
            basis: self.basis,
            span_s: time.span_s,
            compute_s: time.compute_s,
            communication_s: time.communication_s,
            idle_s: time.idle_s,
            wait_s: seconds(waits.suffered),
            last_count: waits.times_last,
            caused_wait_s: seconds(waits.caused),
        }
    }
}
