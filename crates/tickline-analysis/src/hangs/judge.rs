//! Finds the one of the stuck calls that is the root, and where its ranks are.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use tickline_trace::model::health::Health;
use tickline_trace::model::job::Group;
use tickline_trace::model::{Interner, attempts};

use super::collect::{Series, Standing};
use super::suspect::{Calls, PATIENCE_WITH_DEVICES_S, Ranks, Suspect};
use super::{RankPlace, Stuck};

/// The last attempt's processes. Of a rank's, it is the one that communicates, or else the oldest.
fn ranks(all: &[Standing], attempt: Option<u32>) -> Ranks<'_> {
    let attempts = attempts::of(all.iter().map(|process| Some(process.rank).zip(process.seat)));
    let progress = all.iter().map(|process| !process.series.is_empty());
    let wanted = attempt.or_else(|| attempts::furthest(&attempts, progress));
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

/// The call that holds the job up, if one does.
pub fn stuck(all: &[Standing], attempt: Option<u32>, health: &mut Health) -> Option<Stuck> {
    let ranks = ranks(all, attempt);
    let may_hang = |process: &&Standing| {
        process.main.as_ref().and_then(|main| main.unchanged_s) >= Some(PATIENCE_WITH_DEVICES_S)
            && process.series.iter().any(Series::cannot_be_judged)
    };
    let found = root_among(&ranks);
    if found.is_none() && ranks.values().any(may_hang) {
        let text = "ranks stand still, and may hang in calls that name no group or partner; \
            `tickline stacks` shows where they are";
        health.note("hang_not_judged", text);
    }
    found
}

fn root_among(ranks: &Ranks<'_>) -> Option<Stuck> {
    let mut by_series = BTreeMap::<_, Calls<'_>>::new();
    let mut by_group = BTreeMap::<&Group, BTreeSet<u32>>::new();
    for (&rank, series) in
        ranks.iter().flat_map(|(rank, process)| process.series.iter().map(move |series| (rank, series)))
    {
        // A send goes with its receive.
        let name = series.partners.ok_or(&series.name);
        by_series.entry((&series.group, name)).or_default().insert(rank, series);
        by_group.entry(&series.group).or_default().insert(rank);
    }
    let suspects: Vec<_> = (by_series.iter())
        .filter_map(|((group, _), calls)| Suspect::among(calls, &by_group[group], ranks))
        .collect();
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
    // A send or a receive that does not name its partner may wait for the only rank that waits in nothing.
    let idle = Vec::from_iter(ranks.keys().copied().filter(|rank| !waits_in.contains_key(rank)));
    let missing = if root.series.is_pairwise && root.missing.is_empty() && idle.len() == 1 {
        idle
    } else {
        root.missing.clone()
    };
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
