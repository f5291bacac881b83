//! The result of `memory`, which is also its JSON.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tickline_trace::model::health::Health;

use crate::common::finding::Finding;

/// What filled the memory.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(extend("main" = "devices"))]
pub struct Memory {
    pub schema: u32,
    /// Each process's tensors on each device, highest peak first.
    pub devices: Vec<DeviceMemory>,
    /// All that each process had in the host's memory, highest peak first.
    pub processes: Vec<ProcessMemory>,
    pub findings: Vec<Finding>,
    pub health: Health,
}

/// One process's tensors on one device. Times count from the trace's start.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct DeviceMemory {
    /// As PyTorch calls it, such as `cpu` or `cuda:0`.
    pub device: String,
    pub rank: Option<u32>,
    pub process: String,
    pub peak_bytes: u64,
    pub peak_s: f64,
    pub peak_step: Option<u64>,
    /// The most that a caching allocator had taken from the device.
    pub reserved_bytes: Option<u64>,
    pub end_bytes: u64,
    /// Its process was killed as the kernel kills one that is out of memory.
    pub killed: bool,
    pub allocation_count: u64,
    /// They add up to the peak, largest first.
    pub at_peak: Vec<Holder>,
    /// The highest use in each of up to 512 equal stretches of time.
    pub curve: Vec<MemoryPoint>,
    /// What was in use at the end of each step.
    pub steps: Vec<StepMemory>,
    /// Null unless that keeps rising.
    pub growth: Option<Growth>,
    /// The last allocation that failed.
    pub failure: Option<Failure>,
}

/// The live tensors that one operator made for one line.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Holder {
    pub name: String,
    pub location: Option<String>,
    pub bytes: u64,
    /// Null for what was allocated before the trace began.
    pub count: Option<u64>,
}

/// The highest use from this time to the next.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub struct MemoryPoint {
    pub time_s: f64,
    pub bytes: u64,
}

/// One step's use.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub struct StepMemory {
    pub step: u64,
    pub peak_bytes: u64,
    pub end_bytes: u64,
}

/// Use that rises from step to step.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Growth {
    pub bytes_per_step: f64,
    /// It is measured over the last so many steps.
    pub step_count: u64,
    /// What each gained in those, largest first.
    pub holders: Vec<Holder>,
}

/// An allocation for which there was no room.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Failure {
    pub name: String,
    pub location: Option<String>,
    pub time_s: f64,
    /// The process went on, and ended with status 0.
    pub survived: bool,
    pub requested_bytes: u64,
    pub allocated_bytes: u64,
    /// What was alive then, largest first.
    pub holders: Vec<Holder>,
}

/// A process's resident memory.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ProcessMemory {
    pub process: String,
    pub rank: Option<u32>,
    pub peak_resident_bytes: u64,
    /// When it was last seen.
    pub resident_bytes: u64,
}
