//! A summary of some traces, keyed by text so that it merges with that of others.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::map::Entry;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tickline_trace::model::{Interner, Ns, Role, StepId};

use super::StillOpen;
use super::stats::Stats;

/// A name and its category.
pub type Named = (String, String);

/// What splits a name into several rows.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Group {
    #[default]
    None,
    Shape {
        shape: Option<String>,
    },
    Thread {
        process: String,
        pid: String,
        thread: String,
    },
    Step {
        step: Option<u64>,
    },
}

/// A [`Group`] in a worker's reply, where no keys tell its kinds apart.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Group")]
enum TaggedGroup {
    None,
    Shape { shape: Option<String> },
    Thread { process: String, pid: String, thread: String },
    Step { step: Option<u64> },
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RowKey {
    pub name: String,
    pub category: String,
    pub is_async: bool,
    #[serde(with = "TaggedGroup")]
    pub group: Group,
    /// That of the group's step.
    pub epoch: Option<u32>,
    /// Only where rows are by line.
    pub location: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct RowStats {
    pub role: Role,
    pub location: Option<String>,
    pub stats: Stats,
}

/// One path in the tree.
#[derive(Default, Clone, Serialize, Deserialize)]
pub struct Node {
    pub stats: Stats,
    pub open: u64,
    pub open_ns: Ns,
}

/// The number of a node's parent, and its own name and role.
pub type NodeKey = (Option<u32>, Named, Role);

/// A parent comes before its children.
pub type Nodes = Interner<NodeKey, Node>;

/// `more` are in the order of their numbers. This gives their new ones.
pub fn add_nodes(nodes: &mut Nodes, more: impl IntoIterator<Item = (NodeKey, Node)>) -> Vec<u32> {
    let mut renumbered = Vec::new();
    for ((parent, name, role), theirs) in more {
        let entry = nodes.entry((parent.map(|parent| renumbered[parent as usize]), name, role));
        renumbered.push(entry.index() as u32);
        let ours = entry.or_default();
        ours.stats.merge(&theirs.stats);
        (ours.open, ours.open_ns) = (ours.open + theirs.open, ours.open_ns + theirs.open_ns);
    }
    renumbered
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct CounterStats {
    pub count: u64,
    pub min: f64,
    pub max: f64,
    pub last: f64,
    pub last_at: Ns,
}

impl CounterStats {
    pub fn merge(&mut self, other: Self) {
        let latest = if other.last_at >= self.last_at { other } else { *self };
        *self = Self {
            count: self.count + other.count,
            min: self.min.min(other.min),
            max: self.max.max(other.max),
            ..latest
        };
    }
}

#[derive(Default, Clone, Serialize, Deserialize)]
pub struct Partial {
    pub rows: Interner<RowKey, RowStats>,
    pub nodes: Nodes,
    pub marks: BTreeMap<Named, u64>,
    pub counters: BTreeMap<Named, CounterStats>,
    /// The longest that any process took.
    pub steps: BTreeMap<StepId, Ns>,
    /// The first of each recorded process.
    pub first_steps: BTreeSet<StepId>,
    pub open: Vec<StillOpen>,
}

impl Partial {
    pub fn add_row(&mut self, (key, row): (RowKey, RowStats)) {
        match self.rows.entry(key) {
            Entry::Occupied(mut known) => known.get_mut().stats.merge(&row.stats),
            Entry::Vacant(place) => drop(place.insert(row)),
        }
    }

    pub fn add_step(&mut self, step: StepId, duration: Ns) {
        let longest = self.steps.entry(step).or_default();
        *longest = duration.max(*longest);
    }

    /// Gives the new numbers of its nodes.
    pub fn merge(&mut self, other: Self) -> Vec<u32> {
        other.rows.into_iter().for_each(|row| self.add_row(row));
        other.marks.into_iter().for_each(|(name, count)| *self.marks.entry(name).or_default() += count);
        for (name, theirs) in other.counters {
            self.counters.entry(name).and_modify(|ours| ours.merge(theirs)).or_insert(theirs);
        }
        other.steps.into_iter().for_each(|(step, duration)| self.add_step(step, duration));
        self.first_steps.extend(other.first_steps);
        self.open.extend(other.open);
        add_nodes(&mut self.nodes, other.nodes)
    }
}
