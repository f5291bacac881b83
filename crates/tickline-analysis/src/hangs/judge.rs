//! Finds the calls that some ranks have entered and others have not, and the one of them that is the root.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use tickline_trace::model::health::Ending;
use tickline_trace::model::job::Group;
use tickline_trace::model::{Interner, Ns, attempts, seconds};

use super::collect::{Series, Standing};
use super::{RankPlace, Stuck};

/// A call is stuck after this long, and after so many times the longest one before it.
const PATIENCE_S: f64 = 1.0;
const PATIENCE_FACTOR: f64 = 2.0;
/// A rank that waits behind a queued kernel looks like one that waits for a slow device for this long.
const PATIENCE_WITH_DEVICES_S: f64 = 10.0;
/// Ranks that were killed within this time of each other were killed together.
const TOGETHER_NS: Ns = 200_000_000;

type Ranks<'a> = BTreeMap<u32, &'a Standing>;

struct Suspect<'a> {
    series: &'a Series,
    index: u64,
    waiting: Vec<u32>,
    missing: Vec<u32>,
    waited_s: f64,
    given_up: bool,
    /// Up to when a rank was in it.
    until: Ns,
}

impl Standing {
    fn has_ended(&self) -> bool {
        !matches!(self.process.ended, Ending::Running | Ending::Unknown)
    }

    fn was_killed(&self) -> bool {
        matches!(self.process.ended, Ending::Killed | Ending::Abrupt)
    }

    /// For how long it has been in the call.
    fn waited_s(&self, series: &Series) -> f64 {
        match series.is_queued && !series.is_open {
            true => self.main.as_ref().and_then(|main| main.unchanged_s).unwrap_or(0.0),
            false => seconds(series.time.end - series.time.start),
        }
    }
}

impl Suspect<'_> {
    /// Whether a missing rank ended by itself, and not with the whole job.
    fn has_lost(&self, process: &Standing) -> bool {
        let later_ns = process.end.saturating_sub(self.until);
        process.has_ended()
            && if self.given_up {
                later_ns < TOGETHER_NS || self.waited_s < PATIENCE_S
            } else {
                later_ns < -TOGETHER_NS
            }
    }
}

/// The last attempt's processes. Of a rank's, it is the one that communicates, or else the oldest.
fn ranks(all: &[Standing], attempt: Option<u32>) -> Ranks<'_> {
    let attempts = attempts::of(all.iter().map(|process| Some(process.rank).zip(process.seat)));
    let progress = all
        .iter()
        .zip(&attempts)
        .filter_map(|(process, &attempt)| Some((!process.series.is_empty(), attempt?)));
    let wanted = attempt.or(progress.max().map(|(_, attempt)| attempt));
    let mut ranks = Ranks::new();
    for (process, _) in all.iter().zip(&attempts).filter(|(_, its)| its.is_none() || **its == wanted) {
        let claim = |process: &Standing| {
            (process.series.iter().map(|series| series.time.start).max(), Reverse(process.start))
        };
        ranks
            .entry(process.rank)
            .and_modify(|known| *known = std::cmp::max_by_key(*known, process, |it| claim(it)))
            .or_insert(process);
    }
    ranks
}

/// `calls` are those of one name and group, by rank.
fn suspect<'a>(
    calls: &BTreeMap<u32, &'a Series>,
    in_group: &BTreeSet<u32>,
    ranks: &Ranks<'a>,
) -> Option<Suspect<'a>> {
    let open = calls.values().filter(|series| series.is_open).min_by_key(|series| series.index);
    let series = *open.or_else(|| calls.values().max_by_key(|series| series.index))?;
    let members = match (&series.members, &series.group) {
        _ if series.is_pairwise => Vec::new(),
        (Some(members), _) => members.ranks(),
        (None, Group::WholeJob) => ranks.keys().copied().collect(),
        (None, _) => in_group.iter().copied().collect(),
    };
    // Queued calls do not wait, so a rank may be several ahead of the first that another lacks.
    let fewest = || calls.values().min_by_key(|series| series.index);
    let index =
        if series.is_queued && !series.is_open { fewest()?.begun?.min(series.index) } else { series.index };
    let is_in_it = |its: &Series| {
        if series.is_queued {
            its.index >= index
        } else {
            its.is_open == series.is_open && (its.index == index || its.begun.is_none())
        }
    };
    let mut waiting: Vec<u32> =
        calls.iter().filter(|(_, its)| is_in_it(its)).map(|(&rank, _)| rank).collect();
    let until = calls
        .values()
        .filter(|its| its.index == index)
        .map(|its| its.time.end)
        .max()
        .unwrap_or(series.time.end);
    let has_entered = |rank: &u32| {
        calls
            .get(rank)
            .is_some_and(|its| its.begun.map_or(its.is_open || !series.is_open, |begun| begun > index))
    };
    let mut missing: Vec<u32> = members.into_iter().filter(|rank| !has_entered(rank)).collect();
    let mut given_up = !series.is_open && !series.is_queued;
    // Ranks that died inside it, while it returned on others that then went no further.
    let returned: Vec<u32> = calls
        .iter()
        .filter(|(_, its)| !its.is_open && its.index == index && its.time.end == until)
        .map(|(&rank, _)| rank)
        .collect();
    if missing.is_empty()
        && series.is_open
        && !returned.is_empty()
        && waiting.iter().all(|rank| ranks[rank].was_killed())
    {
        let others = calls.iter().filter(|(_, its)| !its.is_open).map(|(&rank, _)| rank).collect();
        (missing, given_up) = (std::mem::replace(&mut waiting, others), true);
    }
    // As a job is killed, the call returns with an error on the ranks that outlive others.
    if !missing.is_empty() && series.is_open && !given_up {
        let was_let_go = |its: &Series| {
            !its.is_open && its.index == index && seconds(its.time.end - its.time.start) >= PATIENCE_S
        };
        waiting.extend(calls.iter().filter(|(_, its)| was_let_go(its)).map(|(&rank, _)| rank));
        waiting.sort_unstable();
    }
    let waited_s = waiting.iter().map(|rank| ranks[rank].waited_s(calls[rank])).reduce(f64::max)?;
    let longest_s = calls.values().map(|its| its.longest_s).fold(0.0, f64::max);
    let is_long = waited_s
        >= (PATIENCE_FACTOR * longest_s).max(if series.is_queued {
            PATIENCE_WITH_DEVICES_S
        } else {
            PATIENCE_S
        });
    let traced = || missing.iter().filter_map(|rank| ranks.get(rank));
    let is_certain = traced().next().is_some() && traced().all(|process| process.is_watched);
    let has_outlived = |waiter: &Standing, other: &Standing| {
        other.has_ended() && (!waiter.was_killed() || waiter.end.saturating_sub(other.end) > TOGETHER_NS)
    };
    let last_waiter = waiting.iter().map(|rank| ranks[rank]).max_by_key(|process| process.end)?;
    let is_stuck = match () {
        () if series.is_open && !given_up => is_long,
        () if series.is_queued => is_long && is_certain,
        () => {
            is_certain
                && (traced().any(|other| has_outlived(last_waiter, other))
                    || (is_long && last_waiter.has_ended()))
        }
    };
    is_stuck.then_some(Suspect { series, index, waiting, missing, waited_s, given_up, until })
}

/// The call that holds the job up, if one does.
pub fn stuck(all: &[Standing], attempt: Option<u32>) -> Option<Stuck> {
    let ranks = ranks(all, attempt);
    let mut by_series = BTreeMap::<(&Group, &String), BTreeMap<u32, &Series>>::new();
    let mut by_group = BTreeMap::<&Group, BTreeSet<u32>>::new();
    for (&rank, series) in
        ranks.iter().flat_map(|(rank, process)| process.series.iter().map(move |series| (rank, series)))
    {
        by_series.entry((&series.group, &series.name)).or_default().insert(rank, series);
        by_group.entry(&series.group).or_default().insert(rank);
    }
    let suspects: Vec<_> =
        by_series.iter().filter_map(|((group, _), calls)| suspect(calls, &by_group[group], &ranks)).collect();
    let waits_in: BTreeMap<u32, &Suspect> =
        suspects.iter().flat_map(|its| its.waiting.iter().map(move |&rank| (rank, its))).collect();
    // A rank that is missing only since it waits in another call is not the cause.
    let root = suspects.iter().max_by_key(|its| {
        let elsewhere = its.missing.iter().filter(|rank| waits_in.contains_key(rank)).count();
        (
            elsewhere < its.missing.len(),
            !its.series.is_pairwise,
            Reverse(elsewhere),
            its.waiting.len(),
            Reverse(its.series.time.start),
        )
    })?;
    // A send or a receive does not name its partner, but it may be the only rank that waits in nothing.
    let idle = Vec::from_iter(ranks.keys().copied().filter(|rank| !waits_in.contains_key(rank)));
    let missing = if root.series.is_pairwise && idle.len() == 1 { idle } else { root.missing.clone() };
    let mut places = Interner::<_, RankPlace>::default();
    for (&rank, missing) in
        missing.iter().map(|rank| (rank, true)).chain(root.waiting.iter().map(|rank| (rank, false)))
    {
        let (process, other) =
            (ranks.get(&rank), waits_in.get(&rank).filter(|_| missing).map(|other| other.series));
        let main = process.and_then(|process| process.main.as_ref()).filter(|_| missing || !root.given_up);
        let died = missing && process.is_some_and(|its| root.has_lost(its));
        let ending = process.map(|its| &its.process);
        let (ended, signal, exit_code) = (
            ending.map(|its| its.ended),
            ending.and_then(|its| its.signal),
            ending.and_then(|its| its.exit_code),
        );
        let waits_in = other.map(|series| {
            series
                .group
                .label()
                .map_or(series.name.clone(), |group| format!("{} in group {group}", series.name))
        });
        let key =
            (missing, died, ended.map(|ended| ended as u8), waits_in.clone(), main.map(|main| &main.frames));
        let (state, frames) =
            (main.and_then(|main| main.state), || main.map(|main| main.frames.clone()).unwrap_or_default());
        let new = || RankPlace {
            ranks: Vec::new(),
            missing,
            ended,
            died,
            signal,
            exit_code,
            waits_in,
            state,
            frames: frames(),
        };
        places.entry(key).or_insert_with(new).ranks.push(rank);
    }
    places.sort_unstable_by_key(|_, place| {
        (!place.missing, place.waits_in.is_some(), place.ranks.len(), place.ranks[0])
    });
    Some(Stuck {
        name: root.series.name.clone(),
        group: root.series.group.label(),
        index: root.index,
        waiting_ranks: root.waiting.clone(),
        missing_ranks: missing,
        waited_s: root.waited_s,
        given_up: root.given_up,
        places: places.into_values().collect(),
    })
}
