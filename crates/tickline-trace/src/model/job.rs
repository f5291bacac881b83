//! What a trace says of the job that it is a part of, and of its process groups.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

/// The process group of a collective.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Group {
    #[default]
    Unnamed,
    WholeJob,
    Named(String),
}

impl Group {
    pub fn label(&self) -> Option<String> {
        if let Self::Named(label) = self { Some(label.clone()) } else { None }
    }
}

/// The ranks of a process group.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Members {
    Listed(Vec<u32>),
    Strided { first: u32, stride: u32, count: u32 },
}

impl Members {
    /// No job has more ranks, so a larger count is damage.
    pub const MOST: u32 = 1 << 20;

    /// Those at these places.
    pub fn at(&self, places: [u32; 2]) -> Option<Self> {
        let all = self.ranks();
        places.iter().map(|&place| all.get(place as usize).copied()).collect::<Option<_>>().map(Self::Listed)
    }

    pub fn ranks(&self) -> Vec<u32> {
        match *self {
            Self::Listed(ref ranks) => ranks.clone(),
            Self::Strided { first, stride, count } => (0..count.min(Self::MOST))
                .map_while(|index| first.checked_add(index.checked_mul(stride)?))
                .collect(),
        }
    }
}

#[derive(Default)]
pub struct Membership {
    pub group: Group,
    /// How many calls of its name the group had made before it, if Tickline counted them all.
    pub number: Option<u64>,
}

/// What some traces say of their job.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Job {
    pub world_size: Option<u64>,
    /// A trace lists its process groups.
    pub lists_groups: bool,
    /// How many groups of several ranks a trace lists, at most.
    pub group_count: usize,
    /// One of those lacks some ranks.
    pub has_subgroups: bool,
    /// The ranks of each such group, where they are given.
    pub subgroups: BTreeSet<Vec<u32>>,
}

impl Job {
    pub fn merge(&mut self, other: Self) {
        self.world_size = self.world_size.max(other.world_size);
        self.lists_groups |= other.lists_groups;
        self.group_count = self.group_count.max(other.group_count);
        self.has_subgroups |= other.has_subgroups;
        self.subgroups.extend(other.subgroups);
    }

    /// Whether any two ranks that communicate must do so in a group of all.
    pub fn is_one_group(&self, highest_rank: u32) -> bool {
        !self.has_subgroups && (self.lists_groups || highest_rank < 2 && self.world_size <= Some(2))
    }
}
