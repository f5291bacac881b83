//! Tells the attempts of a job apart: its restarts, and its further launches into one recording.
//!
//! No launcher numbers them for all ranks: torchrun counts only the restarts that a node's own workers caused.
//! But each rank lives once in an attempt, and all lives of one are over before the next begins.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::Ns;

/// Where and when a process ran for its rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seat {
    /// As in [`Worker`](tickline_format::entry::Worker).
    pub launch: u64,
    pub worker: u64,
    /// Stands for its host's boot.
    pub boot: u64,
    pub start: Ns,
    pub end: Ns,
}

/// One life of a rank, with the seat of its eldest process.
struct Life {
    rank: u32,
    seat: Seat,
    processes: Vec<usize>,
}

/// The attempt of each process that has a rank and a seat, from 0.
pub fn of(processes: impl Iterator<Item = Option<(u32, Seat)>>) -> Vec<Option<u32>> {
    let processes: Vec<_> = processes.collect();
    let mut attempts: Vec<Vec<Life>> = lives_by_launch(&processes).into_values().flat_map(split).collect();
    attempts.sort_by_key(|lives| lives[0].seat.start);
    let (mut numbers, mut number, mut ranks) = (vec![None; processes.len()], 0, BTreeSet::new());
    for lives in attempts {
        // Launches that share no rank are parts of one attempt, as with an `srun` for each node.
        if lives.iter().any(|life| ranks.contains(&life.rank)) {
            (number, ranks) = (number + 1, BTreeSet::new());
        }
        ranks.extend(lives.iter().map(|life| life.rank));
        lives.iter().flat_map(|life| &life.processes).for_each(|&process| numbers[process] = Some(number));
    }
    numbers
}

/// The last attempt in which a process got furthest, since a job may end with restarts that fail at once.
pub fn furthest<P: Ord>(attempts: &[Option<u32>], progress: impl Iterator<Item = P>) -> Option<u32> {
    let known = progress.zip(attempts).filter_map(|(progress, &attempt)| Some((progress, attempt?)));
    known.max().map(|(_, attempt)| attempt)
}

/// Each launch's lives in order of age.
fn lives_by_launch(processes: &[Option<(u32, Seat)>]) -> BTreeMap<u64, Vec<Life>> {
    let mut seated: Vec<_> =
        processes.iter().zip(0..).filter_map(|(one, index)| Some(((*one)?, index))).collect();
    seated.sort_by_key(|((_, seat), _)| seat.start);
    let mut launches = BTreeMap::<u64, Vec<Life>>::new();
    let (mut of_worker, mut latest) = (BTreeMap::new(), BTreeMap::<(u64, u32), usize>::new());
    for ((rank, seat), process) in seated {
        let lives = launches.entry(seat.launch).or_default();
        let life = *of_worker.entry((seat.launch, rank, seat.worker)).or_insert_with(|| {
            // A daemon has left its ancestors, so it takes itself for a worker.
            let still_runs =
                |&life: &usize| lives[life].seat.boot == seat.boot && seat.start < lives[life].seat.end;
            latest.get(&(seat.launch, rank)).copied().filter(still_runs).unwrap_or_else(|| {
                latest.insert((seat.launch, rank), lives.len());
                lives.push(Life { rank, seat, processes: Vec::new() });
                lives.len() - 1
            })
        });
        lives[life].processes.push(process);
    }
    launches
}

/// Divides one launch's lives into attempts. The hosts' clocks matter only if some life left no trace.
fn split(lives: Vec<Life>) -> Vec<Vec<Life>> {
    let mut counts = BTreeMap::<u32, usize>::new();
    let count = |life: &Life| *counts.entry(life.rank).and_modify(|earlier| *earlier += 1).or_default();
    let turns: Vec<usize> = lives.iter().map(count).collect();
    let last = turns.iter().copied().max().unwrap_or(0);
    if counts.values().any(|&turn| turn != last) {
        return split_at_pauses(lives);
    }
    let mut attempts = Vec::from_iter((0..=last).map(|_| Vec::new()));
    lives.into_iter().zip(turns).for_each(|(life, turn)| attempts[turn].push(life));
    attempts
}

/// Between two lives of a rank, the next attempt begins after the longest time in which nothing ran.
fn split_at_pauses(lives: Vec<Life>) -> Vec<Vec<Life>> {
    let (mut attempts, mut current, mut places) = (Vec::new(), Vec::<Life>::new(), BTreeMap::new());
    for life in lives {
        let earlier = places.insert(life.rank, current.len());
        current.push(life);
        let Some(earlier) = earlier else { continue };
        let mut end = Ns::MIN;
        let pauses = current.windows(2).zip(1..).map(|(pair, place)| {
            end = end.max(pair[0].seat.end);
            (pair[1].seat.start.saturating_sub(end), place)
        });
        let first =
            pauses.filter(|&(_, place)| place > earlier).max().map_or(earlier + 1, |(_, place)| place);
        let next = current.split_off(first);
        places = next.iter().map(|life| life.rank).zip(0..).collect();
        attempts.push(std::mem::replace(&mut current, next));
    }
    attempts.push(current);
    attempts
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Of processes given by launch, rank, worker, start and end. Each rank has a host of its own.
    fn attempts<const N: usize>(processes: [(u64, u32, u64, Ns, Ns); N]) -> [u32; N] {
        let seated = processes.map(|(launch, rank, worker, start, end)| {
            Some((rank, Seat { launch, worker, boot: rank.into(), start, end }))
        });
        let numbers = of(seated.into_iter());
        std::array::from_fn(|process| numbers[process].unwrap())
    }

    #[test]
    fn clocks_that_disagree_do_not_mix_attempts() {
        let lives = [(0, 0, 1, 0, 9), (0, 0, 2, 12, 20), (0, 1, 3, 5000, 5009), (0, 1, 4, 5012, 5020)];
        assert_eq!(attempts(lives), [0, 1, 0, 1]);
    }

    #[test]
    fn a_life_that_left_no_trace_does_not_move_the_others() {
        assert_eq!(attempts([(0, 0, 1, 0, 9), (0, 1, 2, 12, 20), (0, 0, 3, 13, 20)]), [0, 1, 1]);
        assert_eq!(attempts([(0, 0, 1, 0, 1), (0, 1, 2, 2, 4), (0, 0, 3, 13, 20)]), [0, 0, 1]);
    }

    #[test]
    fn helpers_orphans_and_daemons_stay_with_their_worker() {
        let processes =
            [(0, 0, 1, 0, 9), (0, 0, 1, 1, 15), (0, 0, 7, 2, 30), (0, 0, 2, 12, 20), (0, 0, 2, 21, 25)];
        assert_eq!(attempts(processes), [0, 0, 0, 1, 1]);
    }

    #[test]
    fn a_job_may_grow_and_shrink_and_each_rank_may_have_a_launch_of_its_own() {
        assert_eq!(
            attempts([(1, 0, 1, 0, 9), (2, 1, 2, 11, 20), (2, 0, 3, 12, 20), (1, 0, 4, 25, 30)]),
            [0, 1, 1, 2]
        );
        assert_eq!(attempts([(1, 0, 1, 0, 9), (2, 1, 2, 1, 9)]), [0, 0]);
    }
}
