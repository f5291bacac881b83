//! Matches collectives across ranks, and works out who waited for whom.
//!
//! No rank leaves a collective before the last has entered it. The one that spent the least time in it
//! therefore came last, and what the others spent beyond that was waiting.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::AddAssign;

use tickline_trace::model::health::Health;
use tickline_trace::model::job::{Group, Job};
use tickline_trace::model::wording::quoted;
use tickline_trace::model::{Total, seconds};

use super::align::{Clocks, FEWEST_IN_COMMON, Pairing, pair};
use super::collectives::{Call, SeriesKey};
use super::roster::Member;
use super::{Arrival, Collective};

/// Waits below this share of the time in collectives are taken for noise.
const NOISE_PERCENT: Total = 5;

/// One rank's part in the waiting.
#[derive(Clone, Copy, Default)]
pub struct Waits {
    pub suffered: Total,
    pub caused: Total,
    pub times_last: u64,
    /// The durations, on all ranks, of the matched calls that it took part in.
    time_in_collectives: Total,
}

impl AddAssign for Waits {
    fn add_assign(&mut self, more: Self) {
        self.suffered += more.suffered;
        self.caused += more.caused;
        self.times_last += more.times_last;
        self.time_in_collectives += more.time_in_collectives;
    }
}

pub struct Matched {
    /// By member.
    pub waits: Vec<Waits>,
    pub collectives: Vec<Collective>,
    pub arrivals: Vec<Arrival>,
    /// The ranks' parts in each call, if they are wanted.
    pub meetings: Option<Vec<Vec<Call>>>,
    /// Some calls were matched although nothing names their group.
    pub has_guessed_groups: bool,
    /// The members of each series that was matched.
    teams: BTreeSet<Vec<usize>>,
}

/// One member's calls of one collective.
#[derive(Clone, Copy)]
struct Participant<'a> {
    member: usize,
    rank: u32,
    calls: &'a [Call],
    clock: Option<&'a str>,
    is_on_host: bool,
}

pub fn match_all(members: &[Member], job: &Job, keeps_meetings: bool, health: &mut Health) -> Matched {
    let mut series = BTreeMap::<&SeriesKey, Vec<Participant>>::new();
    for (index, member) in members.iter().enumerate().filter(|_| members.len() > 1) {
        for (key, calls) in &member.collectives {
            let (clock, is_on_host) = (member.clock.as_deref(), key.is_on_host);
            series.entry(key).or_default().push(Participant {
                member: index,
                rank: member.rank,
                calls,
                clock,
                is_on_host,
            });
        }
    }
    let mut matched = Matched {
        waits: vec![Waits::default(); members.len()],
        collectives: Vec::new(),
        arrivals: Vec::new(),
        meetings: keeps_meetings.then(Vec::new),
        has_guessed_groups: false,
        teams: BTreeSet::new(),
    };
    let is_one_group = members.last().is_none_or(|last| job.is_one_group(last.rank));
    for (key, participants) in series {
        let calls = || participants.iter().flat_map(|participant| participant.calls);
        let (name, in_window) = (quoted(&key.name), count_in_window(&participants));
        let everyone = participants.len() == members.len();
        let may_be_pairwise = calls().all(|call| call.may_be_pairwise);
        if in_window == 0 {
            continue;
        } else if participants.len() == 1 {
            health.note_counted(
                "collective_on_one_rank",
                in_window,
                &format!("calls of {name} were not matched, as no other rank has them"),
            );
            continue;
        } else if may_be_pairwise && !(everyone && have_same_counts(&participants)) {
            health.note_counted(
                "pairwise_calls_unmatched",
                in_window,
                &format!("calls of {name} were not matched, as they look point-to-point"),
            );
            continue;
        } else if may_be_pairwise && members.len() > 2 {
            health.note(
                "all_to_all_assumed",
                format!("{name} was taken for an all-to-all, as every rank ran it equally often"),
            );
        } else if !everyone && key.group == Group::Unnamed && is_one_group {
            health.note(
                "collective_on_some_ranks",
                format!("{name} is on only {} ranks, and was matched among those", participants.len()),
            );
        }
        if key.group == Group::Unnamed && !is_one_group {
            matched.add_by_timing(key, &participants, job, health);
        } else {
            matched.add(key, &participants, &pair_all(&participants), health);
        }
    }
    matched.collectives.sort_by(|a, b| b.wait_s.total_cmp(&a.wait_s));
    matched.arrivals.sort_by(|a, b| b.wait_s.total_cmp(&a.wait_s));
    matched
}

fn count_in_window(participants: &[Participant]) -> u64 {
    participants.iter().flat_map(|participant| participant.calls).filter(|call| call.in_window).count() as u64
}

fn have_same_counts(participants: &[Participant]) -> bool {
    participants.iter().all(|other| other.calls.len() == participants[0].calls.len())
}

/// Pairs each participant's calls with those of the one that has the fewest.
fn pair_all<'a>(participants: &[Participant<'a>]) -> Vec<Pairing<'a>> {
    let Some(fewest) = participants.iter().min_by_key(|one| one.calls.len()) else { return Vec::new() };
    let clocks = |other: &Participant| match fewest.clock.is_some() && other.clock == fewest.clock {
        true if fewest.is_on_host => Clocks::Same,
        true => Clocks::SameHost,
        false => Clocks::Apart,
    };
    participants.iter().map(|other| pair(fewest.calls, other.calls, clocks(other))).collect()
}

/// Their pairings, if their timing is that of one group. Where there are several, a few calls prove nothing.
fn pair_if_one_group<'a>(participants: &[Participant<'a>], job: &Job) -> Option<Vec<Pairing<'a>>> {
    let pairings = pair_all(participants);
    let has_enough = !job.has_subgroups || pairings.first()?.partners.len() >= FEWEST_IN_COMMON;
    (pairings.len() > 1 && has_enough && pairings.iter().all(|pairing| pairing.fits_one_group))
        .then_some(pairings)
}

impl Matched {
    /// Adds calls that name no group, as those of all their ranks or of a listed group, if their timing fits.
    fn add_by_timing(
        &mut self,
        key: &SeriesKey,
        participants: &[Participant],
        job: &Job,
        health: &mut Health,
    ) {
        let mut fitting = Vec::new();
        if let Some(pairings) = pair_if_one_group(participants, job) {
            fitting.push((Group::Unnamed, participants.to_vec(), pairings));
        } else {
            let of_rank = |rank: &u32| {
                participants.binary_search_by_key(rank, |one| one.rank).ok().map(|at| participants[at])
            };
            for ranks in &job.subgroups {
                let team: Vec<_> = ranks.iter().filter_map(of_rank).collect();
                let pairings = pair_if_one_group(&team, job);
                fitting.extend(pairings.map(|pairings| (Group::Named(format!("{ranks:?}")), team, pairings)));
            }
        }
        let mut groups_of_rank = BTreeMap::<u32, usize>::new();
        for participant in fitting.iter().flat_map(|(_, team, _)| team) {
            *groups_of_rank.entry(participant.rank).or_default() += 1;
        }
        fitting.retain(|(_, team, _)| team.iter().all(|participant| groups_of_rank[&participant.rank] == 1));
        let mut guessed = 0;
        for (group, team, pairings) in fitting {
            guessed += count_in_window(&team);
            self.add(&SeriesKey { group, ..key.clone() }, &team, &pairings, health);
        }
        self.has_guessed_groups |= guessed > 0;
        health.note_counted(
            "group_guessed",
            guessed,
            "collectives name no process group, and were matched in one that fits their timing",
        );
        health.note_counted(
            "group_unknown",
            count_in_window(participants) - guessed,
            &format!(
                "calls of {} were not matched, as they name no process group and their timing shows none",
                quoted(&key.name)
            ),
        );
    }

    fn add(
        &mut self,
        key: &SeriesKey,
        participants: &[Participant],
        pairings: &[Pairing],
        health: &mut Health,
    ) {
        let name = quoted(&key.name);
        if !have_same_counts(participants) && pairings.iter().any(|pairing| pairing.is_by_spacing) {
            health.note(
                "matched_by_spacing",
                format!("the ranks' counts of {name} differ, so it was matched by the spacing of its ends"),
            );
        }
        if pairings.iter().any(|pairing| pairing.is_shifted) {
            health.note("matched_by_spacing", format!(
                "the ranks' traces begin or end at different calls of {name}, so it was matched by the spacing of its ends"
            ));
        }
        if pairings.iter().any(|pairing| pairing.is_doubtful) {
            health.note(
                "spacing_disagrees",
                format!("the ranks disagree on the spacing of the ends of {name}, so its waits may be wrong"),
            );
        }
        let used = self.add_series(key, participants, pairings) * participants.len() as u64;
        health.note_counted(
            "collective_calls_unmatched",
            count_in_window(participants) - used,
            "calls of collectives were not matched, as a rank lacks them or they reach out of the window",
        );
        self.teams.insert(participants.iter().map(|participant| participant.member).collect());
    }

    /// Gives the number of calls that every participant has in the window.
    fn add_series(&mut self, key: &SeriesKey, participants: &[Participant], pairings: &[Pairing]) -> u64 {
        let mut waits = vec![Waits::default(); participants.len()];
        let (mut count, mut transfer, mut time_in_collectives) = (0, 0, 0);
        for index in 0..pairings[0].partners.len() {
            let calls = pairings.iter().map(|pairing| pairing.partners[index].filter(|call| call.in_window));
            let Some(calls) = calls.collect::<Option<Vec<&Call>>>() else { continue };
            self.meetings
                .iter_mut()
                .for_each(|meetings| meetings.push(calls.iter().copied().cloned().collect()));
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
                waits[at] +=
                    Waits { caused: waited / last.len() as Total, times_last: 1, ..Waits::default() };
            }
            (count, transfer) = (count + 1, transfer + shortest);
            time_in_collectives += durations.iter().sum::<Total>();
            self.arrivals.push(Arrival {
                name: key.name.clone(),
                group: key.group.label(),
                index,
                last_rank: last.first().map(|&at| participants[at].rank),
                start_s: last.first().map(|&at| seconds(calls[at].offset)),
                transfer_s: seconds(shortest),
                wait_s: seconds(waited),
                max_wait_s: seconds(longest - shortest),
            });
        }
        participants.iter().zip(&waits).for_each(|(participant, &waits)| {
            self.waits[participant.member] += Waits { time_in_collectives, ..waits }
        });
        let worst = worst_of(&waits);
        self.collectives.extend((count > 0).then(|| Collective {
            name: key.name.clone(),
            group: key.group.label(),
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
            is_alone && 100 * caused >= NOISE_PERCENT * self.waits[worst].time_in_collectives
        })
    }

    /// The other members that `member` has a collective with.
    pub fn peers(&self, member: usize) -> BTreeSet<usize> {
        let teams = self.teams.iter().filter(|team| team.contains(&member));
        teams.flatten().copied().filter(|&other| other != member).collect()
    }
}

/// The first of those that caused the most waiting, if any did.
fn worst_of(waits: &[Waits]) -> Option<usize> {
    (0..waits.len()).rev().max_by_key(|&at| waits[at].caused).filter(|&at| waits[at].caused > 0)
}
