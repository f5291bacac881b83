//! What a name stands for. The importers work it out from each tool's spellings, so that no analysis knows those.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::cost::Formula;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Facts {
    pub kind: Kind,
    /// It ends in the number of the step that its range is.
    pub is_step: bool,
    pub class: Class,
    /// It is a kernel that counts as compute, but probably moves data between devices.
    pub may_communicate: bool,
    /// It is a copy from or to host memory that is not pinned.
    pub is_pageable: bool,
    /// It sets memory, and copies none.
    pub is_fill: bool,
    /// The interface that it is a call of.
    pub interface: LaunchKind,
    pub collective: Option<Collective>,
    pub stage: Stage,
    /// `torch.compile` has made it.
    pub compiled: Option<Compiled>,
    /// It is a call of a device's runtime that holds the host up.
    pub wait: Option<DeviceWait>,
    /// It is a call that returns only once its device has finished all work.
    pub drains_device: bool,
    /// It is a call that has a stream wait for another.
    pub orders_streams: bool,
    /// It is a send rather than a receive, if it is just one of those.
    pub sends: Option<bool>,
    /// It is a range of the host whose name suggests that it waits.
    pub may_wait: bool,
    /// Its [`Cost`](super::cost::Cost) follows from its inputs.
    pub formula: Option<Formula>,
    /// It is a kernel that rounds float32 to TF32.
    pub uses_tf32: bool,
}

/// A part of a training step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Data,
    Forward,
    Backward,
    Optimizer,
    Communication,
    Compile,
    Other,
}

impl Phase {
    /// In the order of their numbers.
    pub const ALL: [Self; 7] = [
        Self::Data,
        Self::Forward,
        Self::Backward,
        Self::Optimizer,
        Self::Communication,
        Self::Compile,
        Self::Other,
    ];

    pub fn label(self) -> &'static str {
        ["data", "forward", "backward", "optimizer", "communication", "compilation", "other"][self as usize]
    }
}

/// What a range says of the phase that its thread is in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stage {
    #[default]
    Unknown,
    Is(Phase),
    /// It belongs to this phase, but may come anywhere in a step, as clearing the gradients does.
    Beside(Phase),
    /// It is an operator, whose phase depends on what follows it.
    Computes,
    /// It is an operator that only hands a value to the program.
    Reads,
}

/// What a compiler has made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "CompiledKind")]
pub enum Compiled {
    Region,
    Kernel,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum DeviceWait {
    Always,
    /// It queues a copy. If a wait follows at once, the copy is to the host and may have waited itself.
    BeforeAnother,
}

/// What made the ranges of a name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    #[default]
    Other,
    /// A PyTorch operator.
    Operator,
    /// An operator of our operator profiler, whose name has its scopes and its type.
    ScopedOperator,
    /// The program put it around device work.
    Bracket,
    /// oneDNN runs a primitive.
    PrimitiveRun,
    /// oneDNN sets one up. Only a thread that calls it does this, and none of its pool.
    PrimitiveSetUp,
    /// A profiler's own work.
    Overhead,
    /// A profiler's range around all that it saw.
    Profile,
    /// Another tool watched the devices, so their work is missing. A mark ends such a time that began in a pause.
    DevicesUnwatched,
    /// All of the compiling of one function.
    Compilation,
    /// A part of that.
    CompilerPhase,
    GraphBreak,
    /// A loader of data that has no workers.
    OwnLoader,
    GarbageCollection,
    /// A call of a Python function that is not PyTorch's own.
    UsersCall,
    /// Any other call of a Python function.
    PythonCall,
    /// A call of the C library or the kernel.
    SystemCall,
    /// What a thread of a pool does for some other range.
    PoolTask,
    /// The mark of an allocation or a release.
    Allocation,
    FailedAllocation,
    /// The counter of a process's resident bytes.
    ResidentMemory,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Collective {
    pub part: CollectivePart,
    pub peers: Peers,
}

/// The part of a collective that a range is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum CollectivePart {
    Kernel,
    /// All of one that runs on the host.
    OnHost,
    /// The call that only queues its kernel.
    Request,
}

/// Who takes part in a collective.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Peers {
    WholeGroup,
    /// It is a send or a receive.
    Two,
    /// It may be either of those.
    Unknown,
}

/// What device work does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Class {
    /// Any kernel of no other class.
    #[default]
    Compute,
    /// A kernel of NCCL, RCCL or HCCL.
    Communication,
    /// A copy or fill.
    Memory,
    /// A wait, or a device range that stands in for unknown work.
    Other,
}

/// The interface that a launch went through.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LaunchKind {
    /// The CUDA runtime.
    Runtime,
    /// The CUDA driver.
    Driver,
    /// HIP.
    Hip,
    /// OpenCL.
    Opencl,
    /// A graph, in any of those.
    Graph,
    /// Something else.
    #[default]
    Other,
}
