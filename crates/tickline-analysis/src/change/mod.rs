//! What changed between two traces ([`diff`]), or between many runs of two commands ([`compare`]).

mod compare;
mod diff;
mod functions;
mod interval;
mod rows;
mod steady;
pub mod text;

pub use compare::{Gate, Pair, Run, base_goes_first, compare, cut_short};
pub use diff::diff;
pub use rows::are_comparable;
use serde::Serialize;
use tickline_trace::model::Role;
use tickline_trace::model::health::Health;

/// Times closer than this count as the same: code and memory layout alone move them that much.
const LEAST_CHANGE_PCT: f64 = 1.0;

/// The result, which is also its JSON.
#[derive(Clone, Debug, Serialize)]
pub struct Changes {
    pub schema: u32,
    /// What `compare` did and decided.
    #[serde(flatten)]
    pub trial: Option<Trial>,
    pub totals: Vec<Total>,
    pub ops: Vec<Row>,
    /// Empty unless both sides have samples.
    pub functions: Vec<FunctionChange>,
    /// What stands out, in words. They hold none of the user's text.
    pub findings: Vec<String>,
    pub health: Health,
}

/// The outcome of a comparison as a whole.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Trial {
    pub runs: usize,
    /// The chance that all intervals hold at once.
    pub confidence_pct: f64,
    /// The slowdown that fails the comparison, if any does.
    pub fail_above_pct: Option<f64>,
    /// Whether it failed.
    pub regression: bool,
}

/// A time that is no single range's.
#[derive(Clone, Debug, Serialize)]
pub struct Total {
    pub name: Sum,
    #[serde(flatten)]
    pub change: Change,
}

/// What a [`Total`] adds up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Sum {
    /// From the command's launch to its exit.
    Wall,
    /// The self time of all host ranges.
    Host,
    /// All device work.
    Device,
    /// The mean step, apart from start-up and warm-up.
    Step,
}

/// The ranges of one name.
#[derive(Clone, Debug, Serialize)]
pub struct Row {
    pub name: String,
    pub category: String,
    #[serde(rename = "async")]
    pub is_async: bool,
    pub role: Role,
    /// Of the self time, or of the total for start/end ranges.
    #[serde(flatten)]
    pub change: Change,
    pub base_count: u64,
    pub new_count: u64,
    pub base_total_s: f64,
    pub new_total_s: f64,
    pub base_device_s: f64,
    pub new_device_s: f64,
}

/// A function of the user's, with all that it called outside the user's code. It counts the main thread's time
/// and the other threads' time on a core, and is sampled.
#[derive(Clone, Debug, Serialize)]
pub struct FunctionChange {
    pub name: String,
    /// `file:line` of its heaviest line, on the new side if that has it.
    pub location: Option<String>,
    #[serde(flatten)]
    pub change: Change,
    /// The error that sampling gives the difference.
    pub error_s: f64,
}

/// One time, before and after.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Change {
    pub base_s: f64,
    pub new_s: f64,
    /// The change, unless there was no time before.
    pub change_pct: Option<f64>,
    pub verdict: Verdict,
    /// What many runs add.
    #[serde(flatten)]
    pub evidence: Option<Evidence>,
}

/// The grounds for a verdict of `compare`.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Evidence {
    /// The lower end of the change's confidence interval, if it has an interval.
    pub low_pct: Option<f64>,
    /// The upper end, if the runs set one.
    pub high_pct: Option<f64>,
    /// The runs of the base that had this time.
    pub base_runs: usize,
    /// Those of the new command.
    pub new_runs: usize,
    /// It is too small a share of the time to be judged.
    pub minor: bool,
    /// It fails the comparison.
    pub regression: bool,
}

/// What became of a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Slower,
    Faster,
    Same,
    Unclear,
    Added,
    Removed,
}

impl Change {
    /// The time gained or lost.
    pub fn difference_s(&self) -> f64 {
        self.new_s - self.base_s
    }

    pub fn is_regression(&self) -> bool {
        self.evidence.is_some_and(|evidence| evidence.regression)
    }

    /// With the change that the two times show.
    fn between([base_s, new_s]: [f64; 2], verdict: Verdict) -> Self {
        let change_pct = (base_s > 0.0).then(|| 100.0 * (new_s - base_s) / base_s);
        Self { base_s, new_s, change_pct, verdict, evidence: None }
    }

    fn direction(&self) -> Verdict {
        if self.new_s > self.base_s { Verdict::Slower } else { Verdict::Faster }
    }
}
