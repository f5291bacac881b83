//! The critical path, as a table and as marks on the timeline's lanes.

use schemars::JsonSchema;
use serde::Serialize;
use tickline_trace::model::symbols::short_name;
use tickline_trace::model::{Ns, Role, seconds};

use super::contents::SizeBudget;
use super::grid::process_of;
use crate::critical::{Assumption, Critical, CriticalLane, CriticalOp};

/// All traces' graphs are in memory at once, so a larger job has no path in its report.
pub const MOST_TRACES: usize = 64;
/// Stretches of a lane are joined across any gap under this part of the span.
const FINEST_PART: usize = 4096;

#[derive(Serialize, JsonSchema)]
pub struct CriticalPath {
    span_s: f64,
    ops: Vec<CriticalOp>,
    lanes: Vec<PathOnLane>,
    assumptions: Vec<Assumption>,
}

#[derive(Serialize, JsonSchema)]
struct PathOnLane {
    trace: String,
    process: String,
    title: String,
    /// Each is a start, an end, and how much of the time between is on the path.
    stretches: Vec<[f64; 3]>,
}

fn on_lane(lane: &CriticalLane, least_gap_s: f64) -> PathOnLane {
    let mut stretches = Vec::<[Ns; 3]>::new();
    for &[start, end] in &lane.times {
        match stretches
            .last_mut()
            .filter(|last| seconds(start - last[1]) < least_gap_s && seconds(last[1] - last[0]) < least_gap_s)
        {
            Some(last) => *last = [last[0], end, last[2] + end - start],
            None => stretches.push([start, end, end - start]),
        }
    }
    let stretches = stretches.into_iter().map(|stretch| stretch.map(seconds)).collect();
    PathOnLane {
        trace: lane.process.clone(),
        process: process_of(&lane.thread),
        title: lane.name.clone(),
        stretches,
    }
}

/// None if there is only one thread, since the operators' table then says it all.
pub fn of(critical: Option<&Critical>, budget: &mut SizeBudget) -> Option<CriticalPath> {
    let Some(critical) = critical else {
        budget
            .coarsened
            .push(format!("The critical path of over {MOST_TRACES} traces is left to `tickline critical`."));
        return None;
    };
    critical.has_branches.then_some(())?;
    let mut ops = budget.first(&critical.ops, 128, "names on the critical path", "longest");
    ops.iter_mut().filter(|op| op.role == Role::Device).for_each(|op| op.name = short_name(&op.name));
    let least_gap_s = critical.span_s / budget.limits.of(FINEST_PART) as f64;
    let shown = budget.limits.of(32).min(critical.lanes.len());
    budget.note_cut(shown, critical.lanes.len(), "lanes of the critical path", "longest");
    let lanes = critical.lanes[..shown].iter().map(|lane| on_lane(lane, least_gap_s)).collect();
    Some(CriticalPath { span_s: critical.span_s, ops, lanes, assumptions: critical.assumptions.clone() })
}
