//! The dependencies that a trace does not state.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AssumptionKind {
    StreamWait,
    LateStart,
    UnknownLaunch,
    WaitForAllStreams,
    BlockedCall,
    ThreadWait,
    HandOver,
    LoneCollective,
    ClocksShifted,
    SideBySide,
    HelperLeftOut,
    BackgroundThread,
    PairedByTiming,
    IndependentProcesses,
    DeviceClock,
}

use AssumptionKind::*;

/// In the order of their numbers.
const TEXTS: [(AssumptionKind, &str); 15] = [
    (
        StreamWait,
        "Work that was launched after a wait for an unnamed event waited for the last work of another stream.",
    ),
    (LateStart, "Work that started late, and only after work of another stream had ended, waited for that."),
    (UnknownLaunch, "Work whose launch is not in the trace keeps its distance from the work before it."),
    (
        WaitForAllStreams,
        "A synchronisation that names no stream waited for all work that had ended when it returned.",
    ),
    (
        BlockedCall,
        "A slow call waited for the device if the queue was full, or if it returned as the device ran dry.",
    ),
    (
        ThreadWait,
        "A thread that did nothing new until another thread or a collective had finished waited for that.",
    ),
    (HandOver, "An idle thread got its next work from the main thread, at the moment at which it went on."),
    (LoneCollective, "A collective that is not matched with the other ranks' is all transfer, and no wait."),
    (ClocksShifted, "A rank whose clock disagrees with the others' ended its collectives when they did."),
    (
        SideBySide,
        "Traces that share neither a recording nor a collective ran side by side, from the same start.",
    ),
    (
        HelperLeftOut,
        "A process that only helps, such as a loader's worker, is left out. A wait for it is the waiting range's own time.",
    ),
    (
        BackgroundThread,
        "A thread that was still at work when the main one had finished does not hold up the end.",
    ),
    (PairedByTiming, "A send and a receive of two ranks that ended together belong together."),
    (IndependentProcesses, "No process waited for another, so the run ends when the last of them does."),
    (
        DeviceClock,
        "Work that a drifting clock puts after a synchronisation did not hold that up, so a prediction may gain too little.",
    ),
];

/// Something that the path rests on, and that the trace does not state.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Assumption {
    pub kind: AssumptionKind,
    pub text: &'static str,
    /// How often it was made.
    pub count: u64,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Assumed([u64; TEXTS.len()]);

impl Assumed {
    pub fn add(&mut self, kind: AssumptionKind, count: usize) {
        self.0[kind as usize] += count as u64;
    }

    pub fn merge(&mut self, other: Self) {
        self.0.iter_mut().zip(other.0).for_each(|(sum, more)| *sum += more);
    }

    pub fn list(self) -> Vec<Assumption> {
        let made = TEXTS.into_iter().zip(self.0).filter(|&(_, count)| count > 0);
        made.map(|((kind, text), count)| Assumption { kind, text, count }).collect()
    }
}
