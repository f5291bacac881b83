//! What is kept of some traces, in a form that merges with what is kept of others.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tickline_trace::Trace;
use tickline_trace::model::attempts::Seat;
use tickline_trace::model::health::Health;
use tickline_trace::model::job::{Group, Job};
use tickline_trace::model::{
    Class, CollectivePart, Error, Interner, NameId, Needs, Ns, Role, StepId, Total, Window, intern,
};

use super::collect::{Collector, Sums};
use super::collectives::{self, Call, SeriesKey};
use super::{Basis, Ranks, findings, host, matching, operators, roster};
use crate::common::SCHEMA;
use crate::gpu::usage::{Times, Usage, length, span_of};
use crate::hangs::{self, Standing};

pub const MEETING_NEEDS: Needs = Needs { details: true, device_details: true, ..Needs::NONE };

#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct OperatorKey {
    pub name: String,
    pub category: String,
    pub is_async: bool,
    pub communicates: bool,
}

/// What is kept of one trace.
#[derive(Serialize, Deserialize)]
pub struct Process {
    pub rank: Option<u32>,
    pub seat: Option<Seat>,
    /// Names the clock of its collectives, if that is known.
    pub clock: Option<String>,
    /// Its file, or the recording that it shares with others.
    pub path: String,
    pub origin: Ns,
    /// Each step with its duration.
    pub steps: Vec<(StepId, Total)>,
    /// Nothing but its exit ended the last one.
    pub exits_in_step: bool,
    pub basis: Basis,
    pub times: Times,
    /// By index in [`Partial::operators`].
    pub operators: Vec<(u32, Sums)>,
    pub collectives: BTreeMap<SeriesKey, Vec<Call>>,
}

/// What is kept of some traces.
#[derive(Default, Serialize, Deserialize)]
pub struct Partial {
    operators: Interner<OperatorKey, Role>,
    processes: Vec<Process>,
    job: Job,
    standings: Vec<Standing>,
}

fn device_times(collector: &mut Collector) -> Times {
    collector.work.sort_by_key(|work| work.start);
    let unwatched = collector.unwatched.between(&collector.work);
    let mut usage = Usage::new(span_of(&collector.work), &unwatched);
    for work in &collector.work {
        usage.add(work, collector.trace.catalog[work.name].facts.class, |_, _| {});
    }
    usage.times()
}

impl Partial {
    /// Reduces the part of `trace` that lies in `window`. Process groups are told apart if `needs` has
    /// the arguments.
    pub fn of(trace: &Trace, window: Window, needs: Needs) -> Result<(Self, Health), Error> {
        let mut collector = Collector::new(trace, needs);
        let mut health = trace.replay(window, &mut collector)?;
        let (basis, times) = match collector.work.is_empty() {
            true => (Basis::Host, host::times(&collector, window)?),
            false => (Basis::Device, device_times(&mut collector)),
        };
        let mut partial = Self {
            job: trace.job.clone(),
            standings: Vec::from_iter(Standing::of(trace, window)?),
            ..Self::default()
        };
        collector.fold_primitives();
        let operators = partial.number_operators(&collector);

        // A window would shorten durations, and leave each rank with different calls to count.
        if window != Window::default() {
            collector = Collector::new(trace, needs);
            trace.replay(Window::default(), &mut collector)?;
        }
        let collectives = collectives::of(&mut collector, &trace.span(window), &mut health);
        let steps =
            trace.steps_in(window).into_iter().map(|step| (step.id(), length(&(step.start..step.end))));
        partial.processes.push(Process {
            rank: trace.rank,
            seat: trace.seat,
            clock: trace.clock().map(|(clock, _)| clock),
            path: trace.path().clone(),
            origin: trace.origin,
            steps: steps.collect(),
            exits_in_step: trace.steps.last().is_some_and(|last| trace.ends_in(last)),
            basis,
            times,
            operators,
            collectives,
        });
        Ok((partial, health))
    }

    fn number_operators(&mut self, collector: &Collector) -> Vec<(u32, Sums)> {
        let scoped = (0..).map(NameId).zip(&collector.scoped).map(|(name, &sums)| (name, false, sums));
        let unscoped = collector.unscoped.iter().map(|(&name, &sums)| (name, true, sums));
        (scoped
            .chain(unscoped)
            .map(|(name, is_async, sums)| (&collector.trace.catalog[name], is_async, sums)))
        .filter(|(name, _, sums)| sums.count > 0 && matches!(name.role.section(), Role::Host | Role::Device))
        .map(|(name, is_async, sums)| {
            let is_on_host = name.facts.collective.is_some_and(|its| its.part == CollectivePart::OnHost);
            let communicates = is_on_host || name.facts.class == Class::Communication;
            let key = OperatorKey {
                name: name.name.clone(),
                category: name.category.clone(),
                is_async,
                communicates,
            };
            // Device work never nests, even where it overlaps.
            let own = if name.role == Role::Device { sums.total } else { sums.own };
            (intern(&mut self.operators, key, || name.role), Sums { own, ..sums })
        })
        .collect()
    }

    /// Whether the collectives' arguments are worth reading the traces again.
    pub fn lacks_arguments(&self) -> bool {
        // Our own export of a recording has the calls' numbers in them.
        let is_exported = |process: &&Process| process.seat.is_some() && process.clock.is_none();
        let mut exported =
            self.processes.iter().filter(is_exported).flat_map(|process| process.collectives.keys());
        self.has_subgroups() || exported.any(|key| key.is_on_host && key.group == Group::Unnamed)
    }

    /// Whether the job has several process groups, or may have, which only its arguments can tell apart.
    fn has_subgroups(&self) -> bool {
        let mut series = self.processes.iter().flat_map(|process| process.collectives.keys());
        let highest_rank = self.processes.iter().filter_map(|process| process.rank).max();
        let may_have_subgroups = highest_rank.is_none_or(|highest| !self.job.is_one_group(highest));
        series.any(|key| {
            key.group == Group::Unnamed
                && (self.job.has_subgroups
                    || self.job.group_count > 1
                    || may_have_subgroups && key.is_on_host)
        })
    }

    /// Adds the traces of `other`, which come after these.
    pub fn merge(&mut self, other: Self) {
        let renumbered: Vec<u32> = other
            .operators
            .into_iter()
            .map(|(key, role)| intern(&mut self.operators, key, || role))
            .collect();
        for mut process in other.processes {
            process.operators.iter_mut().for_each(|(number, _)| *number = renumbered[*number as usize]);
            self.processes.push(process);
        }
        self.job.merge(other.job);
        self.standings.extend(other.standings);
    }

    /// The calls that were one collective, for each that is matched.
    pub fn meetings(mut self, health: &mut Health) -> Vec<Vec<Call>> {
        if self.processes.len() < 2 {
            return Vec::new();
        }
        for (process, place) in self.processes.iter_mut().zip(0..) {
            process.collectives.values_mut().flatten().for_each(|call| call.trace = place);
        }
        roster::keep_one_attempt(&mut self.processes, None);
        let members = roster::members(self.processes, self.job.world_size, health);
        matching::match_all(&members, &self.job, true, health).meetings.unwrap_or_default()
    }

    pub fn world_size(&self) -> Option<u64> {
        self.job.world_size
    }

    /// What [`Self::meetings`] needs of a trace, if it has collectives. It takes no window, which may cut a call on one rank only.
    pub fn of_collectives(trace: &Trace) -> Result<Option<Self>, Error> {
        let communicates = trace.catalog.names.iter().any(|name| name.facts.collective.is_some());
        communicates.then(|| Ok(Self::of(trace, Window::default(), MEETING_NEEDS)?.0)).transpose()
    }

    /// The result for one attempt of the job.
    pub fn finish(mut self, attempt: Option<u32>, mut health: Health) -> Ranks {
        let (attempt, attempt_count) = roster::keep_one_attempt(&mut self.processes, attempt);
        let members = roster::members(self.processes, self.job.world_size, &mut health);
        let matched = matching::match_all(&members, &self.job, false, &mut health);
        let straggler = matched.straggler();
        let peers = straggler.map(|index| matched.peers(index)).unwrap_or_default();
        let mut ranks = Ranks {
            schema: SCHEMA,
            attempt,
            attempt_count,
            stuck: hangs::stuck(&self.standings, Some(attempt), &mut health),
            straggler_rank: straggler.map(|index| members[index].rank),
            ranks: members.iter().zip(&matched.waits).map(|(member, waits)| member.row(waits)).collect(),
            ops: operators::rows(&self.operators, &members),
            collectives: matched.collectives,
            arrivals: matched.arrivals,
            findings: Vec::new(),
            health,
        };
        let excesses = straggler.map(|index| operators::excesses(&self.operators, &members, index, &peers));
        ranks.findings = findings::of(&ranks, &excesses.unwrap_or_default(), peers.len());
        if straggler.is_some() && matched.has_guessed_groups {
            ranks.findings.push(findings::GUESSED_GROUPS.into());
        }
        // Who was late before matters little to a job that goes no further.
        if let Some(stuck) = &ranks.stuck {
            let missing = stuck.places.first().filter(|place| place.missing && place.waits_in.is_none());
            ranks.straggler_rank = missing.map(|place| place.ranks[0]);
            ranks.findings = vec![hangs::text::finding(stuck).text];
        }
        ranks.findings.extend(findings::other_attempts(&ranks));
        ranks
    }
}
