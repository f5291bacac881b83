//! The report as its page gets it, and the bookkeeping of cutting it to size.

use schemars::JsonSchema;
use serde::Serialize;
use tickline_trace::model::health::ProcessHealth;
use tickline_trace::model::samples::State;
use tickline_trace::model::symbols::short_name;
use tickline_trace::model::{Interner, Role, intern};

use super::counters::Chart;
use super::critical::CriticalPath;
use super::findings::Finding;
use super::flame::Frame;
use super::grid::Timeline;
use super::operators::Operator;
use super::partial::Names;
use super::sampled::{Samples, StackGroup};
use super::sampled_flame::SampledFrame;
use super::sections::{Devices, Job, Steps, WorkDone};
use super::strips::SampledTimeline;
use super::stuck::StuckCall;
use super::usual_step::UsualStep;
use crate::calls::{Call, CallKind};
use crate::memory::DeviceMemory;
use crate::steps::{Compiler, DeviceWait};
use crate::summary::{MarkRow, StillOpen};

/// What a page shows. Times count from each trace's own start, as a window does.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "TraceReport")]
pub struct Report {
    pub(super) from_s: Option<f64>,
    pub(super) to_s: Option<f64>,
    pub(super) traces: u64,
    pub(super) ranges: u64,
    pub(super) wall_s: Option<f64>,
    pub(super) host_s: f64,
    /// The rows that no range has, each a name, its seconds and its share.
    pub(super) unranged: Vec<(&'static str, f64, f64)>,
    pub(super) device_s: f64,
    pub(super) findings: Vec<Finding>,
    pub(super) stuck: Option<StuckCall>,
    pub(super) open: Vec<StillOpen>,
    pub(super) processes: Vec<ProcessHealth>,
    pub(super) ops: Vec<Operator>,
    pub(super) flame: Vec<Frame>,
    pub(super) sampled_flame: Vec<SampledFrame>,
    pub(super) timeline: Option<Timeline>,
    pub(super) sampled_timeline: Option<SampledTimeline>,
    pub(super) samples: Option<Samples>,
    pub(super) stacks: Vec<StackGroup>,
    pub(super) steps: Option<Steps>,
    pub(super) usual_step: Option<UsualStep>,
    pub(super) device_waits: Vec<DeviceWait>,
    pub(super) compiler: Option<Compiler>,
    pub(super) memory: Vec<DeviceMemory>,
    pub(super) counters: Vec<Chart>,
    pub(super) marks: Vec<MarkRow>,
    pub(super) gpu: Option<Devices>,
    pub(super) ranks: Option<Job>,
    pub(super) critical: Option<CriticalPath>,
    pub(super) work: Option<WorkDone>,
    pub(super) names: Vec<Name>,
    /// What it shows less finely than the traces have it, in words.
    pub coarsened: Vec<String>,
}

/// What operators, frames and lanes refer to by its place in the report.
#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize, JsonSchema)]
pub struct Name {
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    short_name: Option<String>,
    category: String,
    role: Role,
    /// It stands for the host's time that is in no range's figures.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    is_unranged: bool,
    /// What it is, if only samples tell of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    sampled: Option<CallKind>,
    #[serde(skip_serializing_if = "Option::is_none")]
    state: Option<State>,
}

impl Name {
    pub fn unranged(name: &str) -> Self {
        Self { name: name.into(), is_unranged: true, ..Self::default() }
    }

    pub fn sampled(call: &Call) -> Self {
        Self { name: call.text.clone(), sampled: Some(call.kind), state: call.state, ..Self::default() }
    }
}

#[derive(PartialEq, Eq, Hash)]
enum Used {
    Known(u32),
    Other(Name),
}

/// How many times each limit is halved.
#[derive(Clone, Copy)]
pub struct Limits(pub u32);

impl Limits {
    pub fn of(self, most: usize) -> usize {
        most.unbounded_shr(self.0).max(2)
    }
}

/// Gathers the names that the sections use, and what they had to coarsen.
pub struct SizeBudget<'a> {
    pub known: &'a Names,
    pub limits: Limits,
    pub coarsened: Vec<String>,
    used: Interner<Used>,
}

impl<'a> SizeBudget<'a> {
    pub fn new(known: &'a Names, limits: Limits) -> Self {
        Self { known, limits, coarsened: Vec::new(), used: Interner::default() }
    }

    /// The place in the report of the known name with this number.
    pub fn name(&mut self, known: u32) -> u32 {
        intern(&mut self.used, Used::Known(known), || ())
    }

    /// The same for one that no range has.
    pub fn other_name(&mut self, name: Name) -> u32 {
        intern(&mut self.used, Used::Other(name), || ())
    }

    /// About `most` of `rows`. `which` says what their order makes of them, such as "longest".
    pub fn first<T: Clone>(&mut self, rows: &[T], most: usize, what: &str, which: &str) -> Vec<T> {
        let shown = rows.len().min(self.limits.of(most));
        self.note_cut(shown, rows.len(), what, which);
        rows[..shown].to_vec()
    }

    pub fn note_cut(&mut self, shown: usize, all: usize, what: &str, which: &str) {
        if shown < all {
            self.coarsened.push(format!("Of {all} {what}, the {shown} {which} are shown."));
        }
    }

    pub fn names(&self) -> Vec<Name> {
        let name = |used: &Used| {
            let known = match used {
                Used::Known(known) => *known,
                Used::Other(name) => return name.clone(),
            };
            let ((name, category), &role) = self.known.get_index(known as usize).expect("it is known");
            let short_name = (role == Role::Device).then(|| short_name(name)).filter(|short| short != name);
            Name { name: name.clone(), short_name, category: category.clone(), role, ..Name::default() }
        };
        self.used.keys().map(name).collect()
    }
}
