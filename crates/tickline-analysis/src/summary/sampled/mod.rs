//! What samples add to a summary: threads' states, the user's lines, functions, and where the wall time went.

mod account;
mod collect;
mod functions;
mod lines;
mod tree;

pub use account::{PartKind, WallPart, WallState};
pub(super) use collect::Collector;
pub use functions::FunctionRow;
pub use lines::{Elsewhere, LineRow, place_of};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tickline_trace::model::Ns;
pub use tree::SampledRow;
pub(super) use tree::Trees;

use super::{Options, ThreadRow};

/// The figures that come from samples. Each error holds with 95% confidence.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Sampled {
    /// The rate that was asked for, if there are samples.
    pub sample_rate_hz: Option<f64>,
    /// How the wall time divides, on the main thread of the process that leads each rank.
    pub wall_parts: Vec<WallPart>,
    /// The same time by that thread's state.
    pub wall_states: Vec<WallState>,
    /// How many ranks those two are the mean of.
    #[serde(skip)]
    pub members: usize,
    /// The places of those threads among the summary's.
    #[serde(skip)]
    pub leading: foldhash::HashSet<usize>,
    /// The user's lines, those first that take the main thread's time or another's CPU.
    pub lines: Vec<LineRow>,
    /// By program, what the other threads did in none of those lines.
    #[serde(skip)]
    pub lineless: Vec<(String, Elsewhere)>,
    /// All functions, those first that used the CPU themselves.
    pub functions: Vec<FunctionRow>,
}

/// What is kept of some traces.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Gathered {
    period_ns: Option<Ns>,
    lines: lines::Lines,
    lineless: lines::Lineless,
    functions: functions::Functions,
    mains: Vec<account::Main>,
    pub trees: Trees,
}

impl Gathered {
    /// `rows_before` threads come before those of `other`, and `nodes` has the new numbers of its paths of ranges.
    pub fn merge(&mut self, other: Self, rows_before: usize, nodes: &[u32]) {
        self.period_ns = self.period_ns.max(other.period_ns);
        lines::merge(&mut self.lines, other.lines);
        for (program, (spent, threads)) in other.lineless {
            let ours = self.lineless.entry(program).or_default();
            ours.0.add(&spent);
            ours.1 += threads;
        }
        functions::merge(&mut self.functions, other.functions);
        self.mains.extend(other.mains.into_iter().map(|main| main.after(rows_before)));
        self.trees.merge(other.trees, rows_before, nodes);
    }

    pub fn list(&self, threads: &[ThreadRow], wall_s: Option<f64>, options: &Options) -> Sampled {
        let Some(period_ns) = self.period_ns else { return Default::default() };
        let leaders = account::Leaders::among(&self.mains, threads, period_ns);
        Sampled {
            sample_rate_hz: Some((1e12 / period_ns as f64).round() / 1e3),
            wall_parts: Vec::from_iter(
                leaders.parts(wall_s).into_iter().filter(|part| options.admits(&part.name)),
            ),
            wall_states: leaders.states(),
            members: leaders.members,
            leading: leaders.leading.iter().map(|main| main.row).collect(),
            lines: lines::rows(&self.lines, &leaders, options),
            lineless: lines::lineless_rows(self.lineless.clone(), &leaders),
            functions: functions::rows(&self.functions, options),
        }
    }
}
