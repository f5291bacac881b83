//! A cause, its place in the user's code, and the gain from fixing it.

use schemars::JsonSchema;
use serde::Serialize;
use tickline_trace::model::wording::{duration, percent};

/// Something that makes the program slow or stops it.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "Cause")]
pub struct Finding {
    pub kind: FindingKind,
    /// Names are in backticks.
    pub text: String,
    /// `file:line`.
    pub location: Option<String>,
    /// The most that fixing it would take off the run.
    pub gain_s: Option<f64>,
}

/// What a finding is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FindingKind {
    Stuck,
    OutOfMemory,
    Input,
    Line,
    SlowSteps,
    Drift,
    Compile,
    Recompile,
    GarbageCollection,
    DeviceWait,
    IdleDevice,
    LateRank,
    Communication,
    Sleep,
    MemoryGrowth,
    SmallKernels,
    CriticalPath,
}

impl Finding {
    pub fn new(kind: FindingKind, text: String, location: Option<String>) -> Self {
        Self { kind, text, location, gain_s: None }
    }

    /// Ends the text with what `remedy` would save, as a share of `whole`.
    pub fn saving(self, remedy: &str, gain_s: f64, (whole_s, whole): (f64, &str)) -> Self {
        let (gain, share) = (duration(gain_s), percent(gain_s.min(whole_s), whole_s));
        let text = format!("{} {remedy} would save up to {gain}, {share} of {whole}.", self.text);
        Self { text, gain_s: Some(gain_s), ..self }
    }
}

/// What stops the program comes first, and then the largest gain.
pub fn order(findings: &mut [Finding]) {
    let weight = |finding: &Finding| match finding.kind {
        FindingKind::Stuck | FindingKind::OutOfMemory => f64::INFINITY,
        _ => finding.gain_s.unwrap_or(0.0),
    };
    findings.sort_unstable_by(|a, b| weight(b).total_cmp(&weight(a)).then_with(|| a.text.cmp(&b.text)));
}
