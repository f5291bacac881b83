//! The result of `steps`, which is also its JSON.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tickline_trace::model::health::Health;
use tickline_trace::model::samples::State;
use tickline_trace::model::{Compiled, Phase, StepId};

use crate::common::finding::Finding;
use crate::common::loops::FoundBy;

/// What a program's steps are made of. With several ranks, times are their means.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[schemars(rename = "StepAnalysis", extend("main" = "slow"))]
pub struct Steps {
    pub schema: u32,
    pub found_by: Option<FoundBy>,
    /// The range or operator that begins each step, unless they are marked.
    pub found_at: Option<String>,
    pub warmup_count: u64,
    pub warmup_s: f64,
    pub steady_count: u64,
    /// The number of the last whole step.
    pub last_step: Option<u64>,
    pub median_s: Option<f64>,
    pub mean_s: Option<f64>,
    pub stddev_s: Option<f64>,
    pub min_s: Option<f64>,
    pub max_s: Option<f64>,
    /// What the loop's thread does in a mean steady step. They add up to `mean_s`.
    pub phases: Option<Phases>,
    /// The same time by what holds it up. Device work comes first, and the rest is what it does not hide.
    pub bounds: Option<Bounds>,
    pub bound_by: Option<Bound>,
    /// The steady steps that took much longer than the others, slowest first.
    pub slow: Vec<SlowStep>,
    pub drift: Option<Drift>,
    /// The user's lines on the loop's thread in a mean steady step, heaviest first.
    pub lines: Vec<StepLine>,
    /// Each rank or recording by itself.
    pub ranks: Vec<RankSteps>,
    /// Where the host waited for a device, longest first.
    pub device_waits: Vec<DeviceWait>,
    #[serde(flatten)]
    pub compiler: Compiler,
    /// Largest gain first.
    pub findings: Vec<Finding>,
    pub health: Health,
}

/// The parts of a step.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct Phases {
    pub data_s: f64,
    pub forward_s: f64,
    pub backward_s: f64,
    pub optimizer_s: f64,
    pub communication_s: f64,
    pub compile_s: f64,
    pub other_s: f64,
}

impl Phases {
    pub(super) fn of(
        [data_s, forward_s, backward_s, optimizer_s, communication_s, compile_s, other_s]: [f64; 7],
    ) -> Self {
        Self { data_s, forward_s, backward_s, optimizer_s, communication_s, compile_s, other_s }
    }

    pub fn each(self) -> impl Iterator<Item = (Phase, f64)> {
        let Self { data_s, forward_s, backward_s, optimizer_s, communication_s, compile_s, other_s } = self;
        Phase::ALL.into_iter().zip([
            data_s,
            forward_s,
            backward_s,
            optimizer_s,
            communication_s,
            compile_s,
            other_s,
        ])
    }
}

/// What holds a step up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Bound {
    Input,
    Host,
    Device,
    Communication,
    Compile,
    /// The loop's thread waits for something else, or nothing tells what it does.
    Other,
}

impl Bound {
    pub const ALL: [Self; 6] =
        [Self::Input, Self::Host, Self::Device, Self::Communication, Self::Compile, Self::Other];

    pub fn label(self) -> &'static str {
        ["input", "the host", "the device", "communication", "compilation", "other waits"][self as usize]
    }
}

/// For how much of a step each thing holds it up.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct Bounds {
    pub input_s: f64,
    pub host_s: f64,
    pub device_s: f64,
    pub communication_s: f64,
    pub compile_s: f64,
    pub other_s: f64,
}

impl Bounds {
    pub(super) fn of([input_s, host_s, device_s, communication_s, compile_s, other_s]: [f64; 6]) -> Self {
        Self { input_s, host_s, device_s, communication_s, compile_s, other_s }
    }

    pub fn each(self) -> impl Iterator<Item = (Bound, f64)> {
        let Self { input_s, host_s, device_s, communication_s, compile_s, other_s } = self;
        Bound::ALL.into_iter().zip([input_s, host_s, device_s, communication_s, compile_s, other_s])
    }
}

/// What a slow step held that a usual one does not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CauseKind {
    Compile,
    GarbageCollection,
    Line,
    Range,
    /// It trained more than a usual step does, as every few steps may.
    Training,
    Communication,
    /// The thread waited for a core.
    BusyMachine,
    /// It held more of the usual, or nothing tells.
    Unclear,
}

/// Why some steps took longer than others.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Reason {
    pub cause: String,
    pub kind: CauseKind,
    pub location: Option<String>,
    /// The rank on which it happened, if there are several.
    pub rank: Option<u32>,
}

/// A steady step that took much longer than the others.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct SlowStep {
    pub step: u64,
    pub epoch: u32,
    pub duration_s: f64,
    /// What it took beyond the median.
    pub extra_s: f64,
    /// The phase that grew most.
    pub phase: Phase,
    /// When it began, counted from the trace's start.
    pub start_s: f64,
    #[serde(flatten)]
    pub reason: Reason,
}

impl SlowStep {
    pub fn id(&self) -> StepId {
        StepId { epoch: self.epoch, number: self.step }
    }
}

/// Steps that get slower or faster as the run goes on.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Drift {
    /// The medians of the first and the last third of the steady steps.
    pub early_s: f64,
    pub late_s: f64,
    /// What the steady steps took beyond the early ones' pace.
    pub extra_s: f64,
    #[serde(flatten)]
    pub reason: Reason,
}

/// A line of the user's, by its samples.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct StepLine {
    pub name: String,
    pub location: Option<String>,
    /// The function, phase and state in which it spent most.
    pub calls: Option<String>,
    pub phase: Phase,
    pub state: State,
    pub wall_s: f64,
    pub error_s: f64,
    /// Its time in a step that is not slow, outside the named phases and while no device works.
    pub other_s: f64,
}

/// The steady steps of one rank or recording.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct RankSteps {
    pub rank: Option<u32>,
    pub process: String,
    pub steady_count: u64,
    pub median_s: f64,
    pub mean_s: f64,
    pub phases: Phases,
}

/// The host's waits for a device at one place.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct DeviceWait {
    /// The outermost operator around the wait, or else the runtime's call.
    pub name: String,
    pub location: Option<String>,
    pub count: u64,
    pub wait_s: f64,
    /// For how long the device then had nothing to do, but no longer than the host had waited.
    pub idle_s: f64,
}

/// What `torch.compile` did.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Compiler {
    /// In order.
    pub compilations: Vec<Compilation>,
    pub graph_breaks: Vec<GraphBreak>,
    /// The compiled regions and kernels that ran, longest first.
    pub compiled: Vec<CompiledCode>,
}

/// The compiling of one function.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Compilation {
    pub function: String,
    pub location: Option<String>,
    /// PyTorch's number for the function, and for this version of it.
    pub id: Option<String>,
    pub rank: Option<u32>,
    pub step: Option<u64>,
    /// Counted from the trace's start.
    pub start_s: f64,
    pub duration_s: f64,
    /// False if the trace ends in it.
    pub finished: bool,
    /// The guard whose failure caused it.
    pub guard: Option<String>,
    /// They add up to its duration, longest first.
    pub phases: Vec<CompilerPhase>,
}

/// A part of a compilation, without the parts inside it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct CompilerPhase {
    pub name: String,
    pub duration_s: f64,
}

/// A place at which the compiler had to go back to Python.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct GraphBreak {
    pub location: Option<String>,
    pub reason: Option<String>,
}

/// The calls of a compiled region or kernel.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct CompiledCode {
    pub name: String,
    pub kind: Compiled,
    pub count: u64,
    /// Without any compiling inside it.
    pub total_s: f64,
}
