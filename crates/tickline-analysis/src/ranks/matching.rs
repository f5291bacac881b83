//! Matches collectives across ranks, and works out who waited for whom.
//!
//! No rank leaves a collective before the last has entered it. The one that spent the least time in it
//! therefore came last, and what the others spent beyond that was waiting.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use super::align::{Pairing, pair};
use super::collectives::{Call, SeriesKey};
use super::roster::Member;
use super::{Arrival, Collective};
use crate::health::Health;
use crate::model::Total;
use crate::seconds;
use crate::wording::quoted;

/// Waits below this share of the time in collectives are taken for noise.
const NOISE_PERCENT: Total = 5;

/// One rank's part in the waiting.
#[derive(Clone, Copy, Default)]
pub struct Waits {
    pub suffered: Total,
    pub caused: Total,
    pub times_last: u64,
}

impl AddAssign for Waits {
    fn add_assign(&mut self, more: Self) {
        self.suffered += more.suffered;
        self.caused += more.caused;
        self.times_last += more.times_last;
    }
}

pub struct Matched {
    /// By member.
    pub waits: Vec<Waits>,
    pub collectives: Vec<Collective>,
    pub arrivals: Vec<Arrival>,
    /// The durations of all matched calls on all ranks.
    time_in_collectives: Total,
}

/// One member's calls of one collective.
struct Participant<'a> {
    member: usize,
    rank: u32,
    calls: &'a [Call],
}

pub fn match_all(members: &[Member], health: &mut Health) -> Matched {
    let mut series = BTreeMap::<&SeriesKey, Vec<Participant>>::new();
    for (index, member) in members.iter().enumerate().filter(|_| members.len() > 1) {
        for (key, calls) in &member.collectives {
            series.entry(key).or_default().push(Participant { member: index, rank: member.rank, calls });
        }
    }
    let mut matched = Matched {
        waits: vec![Waits::default(); members.len()],
        collectives: Vec::new(),
        arrivals: Vec::new(),
        time_in_collectives: 0,
    };
    for (key, participants) in series {
        let calls = || participants.iter().flat_map(|participant| participant.calls);
        let (name, in_window) = (quoted(&key.name), calls().filter(|call| call.in_window).count() as u64);
        let everyone = participants.len() == members.len();
        let same_counts = participants.iter().all(|other| other.calls.len() == participants[0].calls.len());
        let may_be_pairwise = calls().all(|call| call.may_be_pairwise);
        if in_window == 0 {
            continue;
        } else if participants.len() == 1 {
            health.note_counted(
                in_window,
                &format!("calls of {name} were not matched, as no other rank has them"),
            );
            continue;
        } else if may_be_pairwise && !(everyone && same_counts) {
            health.note_counted(
                in_window,
                &format!("calls of {name} were not matched, as they look point-to-point"),
            );
            continue;
        } else if may_be_pairwise && members.len() > 2 {
            health.note(format!("{name} was taken for an all-to-all, as every rank ran it equally often"));
        } else if !everyone && key.group.is_none() {
            health
                .note(format!("{name} is on only {} ranks, and was matched among those", participants.len()));
        }
        if !same_counts {
            health.note(format!(
                "the ranks' counts of {name} differ, so it was matched by the spacing of its ends"
            ));
        }
        let fewest = participants.iter().map(|participant| participant.calls).min_by_key(|calls| calls.len());
        let pairings: Vec<_> = participants
            .iter()
            .map(|participant| pair(fewest.unwrap_or_default(), participant.calls))
            .collect();
        if pairings.iter().any(|pairing| pairing.is_shifted) {
            health.note(format!(
                "the ranks' traces begin or end at different calls of {name}, so it was matched by the spacing of its ends"
            ));
        }
        if pairings.iter().any(|pairing| pairing.is_doubtful) {
            health.note(format!(
                "the ranks disagree on the spacing of the ends of {name}, so its waits may be wrong"
            ));
        }
        let used = matched.add_series(key, &participants, &pairings) * participants.len() as u64;
        health.note_counted(
            in_window - used,
            "calls of collectives were not matched, as a rank lacks them or they reach out of the window",
        );
    }
    matched.collectives.sort_by(|a, b| b.wait_s.total_cmp(&a.wait_s));
    matched.arrivals.sort_by(|a, b| b.wait_s.total_cmp(&a.wait_s));
    matched
}

impl Matched {
    /// Gives the number of calls that every participant has in the window.
    fn add_series(&mut self, key: &SeriesKey, participants: &[Participant], pairings: &[Pairing]) -> u64 {
        let mut waits = vec![Waits::default(); participants.len()];
        let (mut count, mut transfer) = (0, 0);
        for index in 0..pairings[0].partners.len() {
            let calls = pairings.iter().map(|pairing| pairing.partners[index].filter(|call| call.in_window));
            let Some(calls) = calls.collect::<Option<Vec<&Call>>>() else { continue };
            let durations: Vec<Total> = calls.iter().map(|call| call.duration()).collect();
            let (shortest, longest) =
                durations.iter().fold((Total::MAX, 0), |(low, high), &one| (low.min(one), high.max(one)));
            let waited: Total = durations.iter().map(|duration| duration - shortest).sum();
            let last: Vec<usize> =
                (0..durations.len()).filter(|&at| waited > 0 && durations[at] == shortest).collect();
            waits
                .iter_mut()
                .zip(&durations)
                .for_each(|(waits, duration)| waits.suffered += duration - shortest);
            for &at in &last {
                waits[at] += Waits { suffered: 0, caused: waited / last.len() as Total, times_last: 1 };
            }
            (count, transfer) = (count + 1, transfer + shortest);
            self.time_in_collectives += durations.iter().sum::<Total>();
            self.arrivals.push(Arrival {
                name: key.name.clone(),
                group: key.group.clone(),
                index,
                last_rank: last.first().map(|&at| participants[at].rank),
                start_s: last.first().map(|&at| seconds(calls[at].offset)),
                transfer_s: seconds(shortest),
                wait_s: seconds(waited),
                max_wait_s: seconds(longest - shortest),
            });
        }
        participants
            .iter()
            .zip(&waits)
            .for_each(|(participant, &waits)| self.waits[participant.member] += waits);
        let worst = worst_of(&waits);
        self.collectives.extend((count > 0).then(|| Collective {
            name: key.name.clone(),
            group: key.group.clone(),
            rank_count: participants.len(),
            count,
            transfer_s: seconds(transfer),
            wait_s: seconds(waits.iter().map(|waits| waits.suffered).sum::<Total>()),
            straggler_rank: worst.map(|at| participants[at].rank),
            last_count: worst.map_or(0, |at| waits[at].times_last),
        }));
        count
    }

    /// The member that caused more waiting than any other, and more than noise would.
    pub fn straggler(&self) -> Option<usize> {
        worst_of(&self.waits).filter(|&worst| {
            let caused = self.waits[worst].caused;
            let is_alone = self.waits.iter().filter(|waits| waits.caused == caused).count() == 1;
            is_alone && 100 * caused >= NOISE_PERCENT * self.time_in_collectives
        })
    }
}

/// The first of those that caused the most waiting, if any did.
fn worst_of(waits: &[Waits]) -> Option<usize> {
    (0..waits.len()).rev().max_by_key(|&at| waits[at].caused).filter(|&at| waits[at].caused > 0)
}
