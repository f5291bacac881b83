//! Judges the calls of one name in one group: who waits in one, who never entered it, and whether it is stuck.

use std::collections::{BTreeMap, BTreeSet};

use tickline_trace::model::health::Ending;
use tickline_trace::model::job::Group;
use tickline_trace::model::{Ns, seconds};

use super::collect::{Series, Standing};

/// A call is stuck after this long, and after so many times the longest one before it.
const PATIENCE_S: f64 = 1.0;
const PATIENCE_FACTOR: f64 = 2.0;
/// Hosts queue their calls ahead of their devices, so they may be this far apart.
pub const PATIENCE_WITH_DEVICES_S: f64 = 10.0;
/// Ranks that were killed within this time of each other were killed together.
const TOGETHER_NS: Ns = 200_000_000;

pub type Ranks<'a> = BTreeMap<u32, &'a Standing>;
/// By rank.
pub type Calls<'a> = BTreeMap<u32, &'a Series>;

pub struct Suspect<'a> {
    pub series: &'a Series,
    pub index: u64,
    pub waiting: Vec<u32>,
    pub missing: Vec<u32>,
    pub waited_s: f64,
    pub given_up: bool,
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

    fn has_outlived(&self, other: &Self) -> bool {
        other.has_ended() && (!self.was_killed() || self.end.saturating_sub(other.end) > TOGETHER_NS)
    }

    /// For how long it has been in the call, at least.
    fn waited_s(&self, series: &Series) -> f64 {
        match series.is_queued && !series.is_open {
            true => seconds(self.end.saturating_sub(series.time.start)),
            false => series.duration_s(),
        }
    }
}

impl Series {
    /// Queued calls are compared by their counts, which say nothing if they may be of several groups.
    pub fn cannot_be_judged(&self) -> bool {
        self.is_queued && (self.group == Group::Unnamed || (self.is_pairwise && self.members.is_none()))
    }

    fn duration_s(&self) -> f64 {
        seconds(self.time.end - self.time.start)
    }
}

fn those(calls: &Calls<'_>, test: impl Fn(&Series) -> bool) -> Vec<u32> {
    calls.iter().filter(|(_, series)| test(series)).map(|(&rank, _)| rank).collect()
}

impl<'a> Suspect<'a> {
    /// The one of `calls` that is stuck. `in_group` are the ranks that have made any call in their group.
    pub fn among(calls: &Calls<'a>, in_group: &BTreeSet<u32>, ranks: &Ranks<'_>) -> Option<Self> {
        let open = calls.values().filter(|series| series.is_open).min_by_key(|series| series.index);
        let series = *open.or_else(|| calls.values().max_by_key(|series| series.index))?;
        let mut members = match (&series.members, &series.group) {
            _ if series.cannot_be_judged() => return None,
            (Some(members), _) => members.ranks(),
            (None, _) if series.is_pairwise => Vec::new(),
            (None, Group::WholeJob) => ranks.keys().copied().collect(),
            (None, _) => in_group.iter().copied().collect(),
        };
        if series.is_queued {
            members.retain(|rank| calls.contains_key(rank) || ranks.get(rank).is_none_or(|its| its.is_whole));
        }
        let mut suspect = Self::of(series, calls, members, ranks)?;
        if series.is_open {
            suspect.allow_for_kills(calls, ranks);
        }
        let waits_s = suspect.waiting.iter().map(|rank| ranks[rank].waited_s(calls[rank]));
        suspect.waited_s = waits_s.reduce(f64::max)?;
        suspect.is_stuck(calls, ranks).then_some(suspect)
    }

    fn of(series: &'a Series, calls: &Calls<'_>, mut members: Vec<u32>, ranks: &Ranks<'_>) -> Option<Self> {
        // Queued calls do not wait, so a rank may be several ahead of the first that another lacks.
        let index = if series.is_queued && !series.is_open {
            let traced = members.iter().filter(|rank| ranks.contains_key(rank));
            traced.map(|rank| calls.get(rank).map_or(Some(0), |its| its.begun)).min()??
        } else {
            series.index
        };
        let waiting = those(calls, |its| match series.is_queued {
            true => its.index >= index,
            false => its.is_open == series.is_open && (its.index == index || its.begun.is_none()),
        });
        let has_entered =
            |its: &&Series| its.begun.map_or(its.is_open || !series.is_open, |begun| begun > index);
        members.retain(|rank| !calls.get(rank).is_some_and(has_entered));
        // A rank is behind a queued call for as long as it lives.
        let end = |rank: &u32| if series.is_queued { ranks[rank].end } else { calls[rank].time.end };
        let inside = those(calls, |its| its.index == index || (series.is_queued && its.index > index));
        let (until, given_up) = (inside.iter().map(end).max()?, !series.is_open && !series.is_queued);
        Some(Self { series, index, waiting, missing: members, waited_s: 0.0, given_up, until })
    }

    /// When a rank is killed, the call returns with an error on those that outlive it.
    fn allow_for_kills(&mut self, calls: &Calls<'_>, ranks: &Ranks<'_>) {
        let (index, until) = (self.index, self.until);
        let has_returned = |its: &Series| !its.is_open && its.index == index;
        if !self.missing.is_empty() {
            self.waiting.extend(those(calls, |its| has_returned(its) && its.duration_s() >= PATIENCE_S));
            self.waiting.sort_unstable();
        } else if calls.values().any(|its| has_returned(its) && its.time.end == until)
            && self.waiting.iter().all(|rank| ranks[rank].was_killed())
        {
            // Those that are still in it have died there.
            self.missing = std::mem::replace(&mut self.waiting, those(calls, |its| !its.is_open));
            self.given_up = true;
        }
    }

    fn is_stuck(&self, calls: &Calls<'_>, ranks: &Ranks<'_>) -> bool {
        let patience_s = if self.series.is_queued { PATIENCE_WITH_DEVICES_S } else { PATIENCE_S };
        let longest_s = calls.values().map(|its| its.longest_s).fold(0.0, f64::max);
        let is_long = self.waited_s >= patience_s.max(PATIENCE_FACTOR * longest_s);
        if self.series.is_open && !self.given_up {
            return is_long;
        }
        let absent = Vec::from_iter(self.missing.iter().filter_map(|rank| ranks.get(rank)));
        let is_certain = !absent.is_empty() && absent.iter().all(|process| process.is_watched);
        let has_failed = |waiter: &Standing| {
            absent.iter().any(|other| waiter.has_outlived(other)) || (is_long && waiter.has_ended())
        };
        let last_waiter = self.waiting.iter().map(|rank| ranks[rank]).max_by_key(|process| process.end);
        is_certain && if self.series.is_queued { is_long } else { last_waiter.is_some_and(has_failed) }
    }

    /// Whether a missing rank ended by itself, and not with the whole job.
    pub fn has_lost(&self, process: &Standing) -> bool {
        let later_ns = process.end.saturating_sub(self.until);
        process.has_ended()
            && if self.given_up {
                later_ns < TOGETHER_NS || self.waited_s < PATIENCE_S
            } else {
                later_ns < -TOGETHER_NS
            }
    }
}
