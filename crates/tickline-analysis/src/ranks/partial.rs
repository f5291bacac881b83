//! What is kept of some traces, in a form that merges with what is kept of others.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::collect::{Collector, Sums};
use super::collectives::{self, Call, SeriesKey};
use super::{Basis, Ranks, findings, host, matching, operators, roster};
use crate::gpu::Class;
use crate::gpu::usage::{Times, Usage, length, span_of};
use crate::health::Health;
use crate::model::{NameId, Needs, Ns, Numbered, Role, Total, Window, number_of};
use crate::{Error, SCHEMA, Trace};

#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct OperatorKey {
    pub name: String,
    pub category: String,
    pub is_async: bool,
}

/// What is kept of one trace.
#[derive(Serialize, Deserialize)]
pub struct Process {
    pub rank: Option<u32>,
    /// Its file, or the recording that it shares with others.
    pub path: String,
    pub origin: Ns,
    /// Each step's number and duration.
    pub steps: Vec<(u64, Total)>,
    pub basis: Basis,
    pub times: Times,
    /// By index in [`Partial::operators`].
    pub operators: Vec<(u32, Sums)>,
    pub collectives: BTreeMap<SeriesKey, Vec<Call>>,
}

/// What is kept of some traces.
#[derive(Default, Serialize, Deserialize)]
pub struct Partial {
    operators: Numbered<OperatorKey, Role>,
    processes: Vec<Process>,
    has_subgroups: bool,
    world_size: Option<u64>,
}

fn device_times(collector: &mut Collector) -> Times {
    let classes: Vec<Class> =
        collector.trace.catalog.names.iter().map(|name| Class::of(&name.name)).collect();
    collector.work.sort_by_key(|work| work.start);
    let mut usage = Usage::new(span_of(&collector.work));
    for work in &collector.work {
        usage.add(work, classes[work.name.0 as usize]);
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
            has_subgroups: collectives::has_subgroups(&trace.metadata),
            world_size: collectives::world_size(&trace.metadata),
            ..Self::default()
        };
        let operators = partial.number_operators(&collector);

        // A window would shorten durations, and leave each rank with different calls to count.
        if window != Window::default() {
            collector = Collector::new(trace, needs);
            trace.replay(Window::default(), &mut collector)?;
        }
        let collectives = collectives::of(&mut collector, &window.on_axis(trace.origin), &mut health);
        let steps =
            trace.steps_in(window).into_iter().map(|step| (step.number, length(&(step.start..step.end))));
        partial.processes.push(Process {
            rank: trace.rank,
            path: health.processes.first().map_or(&trace.label, |process| &process.path).clone(),
            origin: trace.origin,
            steps: steps.collect(),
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
            let key = OperatorKey { name: name.name.clone(), category: name.category.clone(), is_async };
            // Device work never nests, even where it overlaps.
            let own = if name.role == Role::Device { sums.total } else { sums.own };
            (number_of(&mut self.operators, key, || name.role), Sums { own, ..sums })
        })
        .collect()
    }

    /// Whether a trace is of a job that has process groups of only some of its ranks.
    pub fn has_subgroups(&self) -> bool {
        self.has_subgroups
    }

    /// Adds the traces of `other`, which come after these.
    pub fn merge(&mut self, other: Self) {
        let renumbered: Vec<u32> = other
            .operators
            .into_iter()
            .map(|(key, role)| number_of(&mut self.operators, key, || role))
            .collect();
        for mut process in other.processes {
            process.operators.iter_mut().for_each(|(number, _)| *number = renumbered[*number as usize]);
            self.processes.push(process);
        }
        self.has_subgroups |= other.has_subgroups;
        self.world_size = self.world_size.max(other.world_size);
    }

    /// The result.
    pub fn finish(self, mut health: Health) -> Ranks {
        let members = roster::members(self.processes, self.world_size, &mut health);
        let matched = matching::match_all(&members, &mut health);
        let straggler = matched.straggler();
        let mut ranks = Ranks {
            schema: SCHEMA,
            straggler_rank: straggler.map(|index| members[index].rank),
            ranks: members.iter().zip(&matched.waits).map(|(member, waits)| member.row(waits)).collect(),
            ops: operators::rows(&self.operators, &members),
            collectives: matched.collectives,
            arrivals: matched.arrivals,
            findings: Vec::new(),
            health,
        };
        let excesses = straggler.map(|index| operators::excesses(&self.operators, &members, index));
        ranks.findings = findings::of(&ranks, &excesses.unwrap_or_default());
        ranks
    }
}
