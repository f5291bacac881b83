//! The result of `ranks`, which is also its JSON.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tickline_trace::model::Role;
use tickline_trace::model::health::Health;

use crate::hangs::Stuck;

/// How the ranks of a job compare.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(extend("main" = "ranks"))]
pub struct Ranks {
    pub schema: u32,
    /// Which start of the job all this is of, from 0.
    pub attempt: u32,
    /// How often the job was started.
    pub attempt_count: u32,
    /// The call that holds the job up, if it hangs or a rank has died.
    pub stuck: Option<Stuck>,
    /// The rank that this waits for, or else the one that caused the most waiting, if the collectives show one.
    pub straggler_rank: Option<u32>,
    /// The ranks, in order.
    pub ranks: Vec<Rank>,
    /// The collectives by name and process group, longest wait first.
    pub collectives: Vec<Collective>,
    /// Each matched call of a collective, longest wait first.
    pub arrivals: Vec<Arrival>,
    /// The operators and kernels, those whose slowest rank is furthest above the mean first.
    pub ops: Vec<Operator>,
    pub findings: Vec<String>,
    pub health: Health,
}

impl Ranks {
    /// Keeps at most `top` operators, collectives and arrivals.
    pub fn keep_top(&mut self, top: Option<usize>) {
        let top = top.unwrap_or(usize::MAX);
        self.ops.truncate(top);
        self.collectives.truncate(top);
        self.arrivals.truncate(top);
    }
}

/// What a rank's compute, communication and idle time are measured on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    /// Its device work.
    Device,
    /// Its host ranges, as it has no device work.
    Host,
}

/// One rank of a job.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Rank {
    pub rank: u32,
    /// The files and recordings that it is in.
    pub paths: Vec<String>,
    pub step_count: u64,
    /// Their mean duration, without those of start-up.
    pub mean_step_s: Option<f64>,
    /// What the next four figures are measured on.
    pub basis: Basis,
    /// From the start of the first work to the end of the last.
    pub span_s: f64,
    pub compute_s: f64,
    /// While it was in a collective, a send or a receive, waiting included.
    pub communication_s: f64,
    pub idle_s: f64,
    /// How long it waited for later ranks in matched collectives.
    pub wait_s: f64,
    /// How often it was the last to arrive.
    pub last_count: u64,
    /// How long the others then waited, summed over them.
    pub caused_wait_s: f64,
}

/// The calls of one collective in one process group.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Collective {
    /// The kernel's short name, or the range's name.
    pub name: String,
    /// The process group, if the trace names it and it is not the job's default one.
    pub group: Option<String>,
    pub rank_count: usize,
    /// How many calls were matched across them.
    pub count: u64,
    /// The sum of each call's shortest duration: the time that it takes without waiting.
    pub transfer_s: f64,
    /// The waits, summed over calls and ranks.
    pub wait_s: f64,
    /// The rank that caused most of that, if there was any.
    pub straggler_rank: Option<u32>,
    /// How often that rank was last.
    pub last_count: u64,
}

/// One call of a collective.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Arrival {
    pub name: String,
    pub group: Option<String>,
    /// Which call it is on the rank that made the fewest, from 0.
    pub index: usize,
    /// The rank that arrived last, if any waited. Of several, it is the lowest.
    pub last_rank: Option<u32>,
    /// When that rank arrived, counted from the start of its trace.
    pub start_s: Option<f64>,
    /// The shortest duration.
    pub transfer_s: f64,
    /// The other ranks' waits, summed.
    pub wait_s: f64,
    pub max_wait_s: f64,
}

/// The self time of one name on each rank, or the total of start/end ranges. A rank that lacks it counts as zero.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "RankOp")]
pub struct Operator {
    pub name: String,
    /// A kernel's name demangled and shortened.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub short_name: Option<String>,
    pub category: String,
    #[serde(rename = "async")]
    pub is_async: bool,
    pub role: Role,
    pub rank_count: usize,
    /// How many ranges there are on all ranks.
    pub count: u64,
    pub min_self_s: f64,
    pub mean_self_s: f64,
    pub max_self_s: f64,
    /// The rank that has the most. Of several, it is the lowest.
    pub slowest_rank: u32,
    /// Its time on each rank, in their order, if it is one of the first [`DETAILED_OPERATORS`].
    #[serde(skip)]
    pub by_rank_s: Vec<f64>,
}

/// How many operators have their time on each rank, for a heat map.
pub const DETAILED_OPERATORS: usize = 64;
