//! The result of `gpu`, which is also its JSON.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tickline_trace::model::health::Health;
use tickline_trace::model::{Class, LaunchKind, Role};

use super::{CollectiveRate, CopyRate};

/// What the devices did, and why they were idle. With several traces, each time is the sum of the traces' own.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(extend("main" = "kernels"))]
pub struct Gpu {
    pub schema: u32,
    /// The time of all of a trace's devices taken as one.
    #[serde(flatten)]
    pub time: Breakdown,
    /// The duration of all device work, summed over streams: the base of the kernels' shares.
    pub device_s: f64,
    /// The idle time of each device, summed, by cause.
    pub device_idle: IdleCauses,
    /// The devices, by trace and number.
    pub devices: Vec<Device>,
    /// The kernels, copies and fills, longest total first.
    pub kernels: Vec<Kernel>,
    /// The collectives' kernels, longest total first.
    pub collectives: Vec<CollectiveRate>,
    /// The copies whose size is known, longest total first.
    pub copies: Vec<CopyRate>,
    /// The ranges that the program put around device work, longest total first.
    pub device_ranges: Vec<DeviceRange>,
    /// The calls that launched work, most used first.
    pub launches: Vec<LaunchCall>,
    /// What the launching thread ran while a device waited for it, longest self time first.
    pub host_ranges: Vec<HostRange>,
    pub findings: Vec<String>,
    pub health: Health,
}

impl Gpu {
    /// Keeps at most `top` kernels, device ranges and host ranges.
    pub fn keep_top(&mut self, top: Option<usize>) {
        let top = top.unwrap_or(usize::MAX);
        self.kernels.truncate(top);
        self.device_ranges.truncate(top);
        self.host_ranges.truncate(top);
    }
}

/// How a span was spent. Work that overlaps counts once in each figure.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Breakdown {
    /// From the start of the trace's first device work to the end of its last, less the time in which
    /// device work was not being recorded.
    pub span_s: f64,
    pub idle_s: f64,
    pub compute_s: f64,
    /// While something ran, but no compute kernel.
    pub non_compute_s: f64,
    pub communication_s: f64,
    pub memory_s: f64,
    /// While work of no other class ran.
    pub other_s: f64,
    /// While a communication kernel and a compute kernel both ran.
    pub comm_overlap_s: f64,
    /// That as a share of `communication_s`, if there is any.
    pub comm_overlap_pct: Option<f64>,
}

/// Idle time by cause. The parts sum to it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub struct IdleCauses {
    /// The call that launched the next work had not returned.
    pub host_s: f64,
    /// The next work was already queued.
    pub queued_s: f64,
    /// The launch of the next work is not in the trace.
    pub unknown_s: f64,
    /// No work followed, while other devices or streams still had some.
    pub finished_s: f64,
}

impl IdleCauses {
    pub fn total_s(&self) -> f64 {
        self.host_s + self.queued_s + self.unknown_s + self.finished_s
    }
}

/// What devices and streams both have.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Activity {
    /// How many kernels, copies and fills it ran.
    pub count: u64,
    #[serde(flatten)]
    pub time: Breakdown,
    pub idle: IdleCauses,
    /// How long its work was queued.
    pub launch: Queueing,
}

/// A device, as one trace saw it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Device {
    /// The rank, process or file.
    pub process: String,
    pub rank: Option<u32>,
    /// Its number on its host.
    pub device: i64,
    /// Its model, or nothing.
    pub name: String,
    /// What its figures are measured on: its work, or its device ranges if no work was recorded.
    pub basis: Role,
    #[serde(flatten)]
    pub activity: Activity,
    /// Its longest idle time that ended in work.
    pub longest_gap: Option<Gap>,
    /// Its streams, busiest first.
    pub streams: Vec<Stream>,
}

/// A stretch of idle time.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Gap {
    /// When it began, counted from the trace's start.
    pub start_s: f64,
    pub duration_s: f64,
    /// The short name of the work that ended it.
    pub before: String,
}

/// A queue of work on a device.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Stream {
    /// Its number or name.
    pub stream: String,
    #[serde(flatten)]
    pub activity: Activity,
}

/// The time from launch to start of some device work.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Queueing {
    /// How many kernels, copies and fills these figures cover.
    pub count: u64,
    /// The sum of their delays: the start minus the end of the call, or zero if that is less.
    pub total_delay_s: f64,
    pub mean_delay_s: Option<f64>,
    pub max_delay_s: Option<f64>,
    /// How much work waited on their stream as their call returned, they themselves included.
    pub mean_queue_depth: Option<f64>,
    /// The most that did.
    pub max_queue_depth: Option<u64>,
}

/// The launches through one function.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(extend("base" = "Queueing"))]
pub struct LaunchCall {
    /// The function.
    pub name: String,
    pub kind: LaunchKind,
    /// How many calls launched work. One call of a graph launches many kernels.
    pub call_count: u64,
    #[serde(flatten)]
    pub queueing: Queueing,
}

/// The runs of one name.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct Durations {
    pub count: u64,
    pub total_s: f64,
    pub mean_s: f64,
    pub max_s: f64,
}

/// The device ranges of one name.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct DeviceRange {
    pub name: String,
    /// On the device, idle time included.
    #[serde(flatten)]
    pub durations: Durations,
}

/// The device work of one name.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Kernel {
    /// The name as the trace has it.
    pub name: String,
    /// The name demangled, without its return type, parameters and inner namespaces.
    pub short_name: String,
    /// What it does, going by its name.
    pub class: Class,
    /// How often it ran, and for how long.
    #[serde(flatten)]
    pub durations: Durations,
    /// How often its launch is not in the trace.
    pub without_launch_count: u64,
    /// What launched it, longest total first.
    pub operators: Vec<Operator>,
}

/// A kernel's runs that one operator launched.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "Launcher")]
pub struct Operator {
    /// The innermost range around the launch, or the call itself if there is none.
    pub name: String,
    pub count: u64,
    pub total_s: f64,
}

/// Device time lost while the launching thread was in the ranges of one name.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct HostRange {
    /// The name, or nothing for the time outside all ranges.
    pub name: Option<String>,
    /// While it was the innermost range. These sum to the time spent waiting for the host.
    pub self_s: f64,
    /// While it was open at any depth.
    pub inclusive_s: f64,
}
