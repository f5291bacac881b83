//! The parts of the report that are the summary's sampled figures and the threads' last stacks, cut to size.

use schemars::JsonSchema;
use serde::Serialize;
use tickline_trace::Trace;
use tickline_trace::model::health::{Ending, Health};
use tickline_trace::model::samples::State;

use super::contents::SizeBudget;
use crate::stacks::{Stacks, ThreadStack};
use crate::summary::{FunctionRow, LineRow, Sampled, Summary, ThreadRow, WallPart, WallState, place_of};

pub const MOST_FRAMES: usize = 128;

#[derive(Serialize, JsonSchema)]
pub struct Samples {
    rate_hz: f64,
    /// How many main threads the next two are the mean of.
    members: usize,
    wall_parts: Vec<WallPart>,
    wall_states: Vec<WallState>,
    lines: Vec<ShownLine>,
    functions: Vec<ShownFunction>,
    /// Those that tell the wall time, and then those that ran longest.
    threads: Vec<ThreadRow>,
}

#[derive(Serialize, JsonSchema)]
struct ShownLine {
    place: String,
    #[serde(flatten)]
    row: LineRow,
    /// The longest that one other thread waited there.
    other_wait_s: Option<f64>,
}

#[derive(Serialize, JsonSchema)]
struct ShownFunction {
    #[serde(flatten)]
    row: FunctionRow,
    running_error_s: f64,
}

pub fn samples(summary: &Summary, budget: &mut SizeBudget) -> Option<Samples> {
    let Sampled { sample_rate_hz, wall_parts, wall_states, members, lines, functions, leading, .. } =
        &summary.sampled;
    let mut threads = Vec::from_iter(summary.threads.iter().enumerate());
    threads.retain(|(_, thread)| thread.states.running_s.is_some() && thread.wall_s > 0.0);
    let running_s = |thread: &ThreadRow| thread.states.time_in(State::Running);
    threads.sort_by(|a, b| {
        leading.contains(&b.0).cmp(&leading.contains(&a.0)).then(running_s(b.1).total_cmp(&running_s(a.1)))
    });
    let line = |row: LineRow| ShownLine {
        place: place_of(&row.file, row.line, &row.function),
        other_wait_s: row.elsewhere.wait.map(|(time, _)| time),
        row,
    };
    let function = |row: FunctionRow| ShownFunction { running_error_s: row.running_error_s, row };
    let on_a_core = &functions[..functions.partition_point(|function| function.running_s > 0.0)];
    let threads = budget.first(&threads, 256, "threads in the table of states", "most active");
    let samples = Samples {
        rate_hz: (*sample_rate_hz)?,
        members: *members,
        wall_parts: wall_parts.clone(),
        wall_states: wall_states.clone(),
        lines: budget.first(lines, 256, "lines", "heaviest").into_iter().map(line).collect(),
        functions: budget.first(on_a_core, 256, "functions", "heaviest").into_iter().map(function).collect(),
        threads: threads.into_iter().map(|(_, thread)| thread.clone()).collect(),
    };
    Some(samples).filter(|of| !of.wall_parts.is_empty() || !of.threads.is_empty())
}

/// Threads that stand at the same place.
#[derive(Serialize, JsonSchema)]
pub struct StackGroup {
    count: usize,
    first: ThreadStack,
}

/// A loader's workers always end abruptly, so that tells only if no process ended well.
fn is_cut_short(health: &Health) -> bool {
    let has = |endings: [Ending; 2]| health.processes.iter().any(|process| endings.contains(&process.ended));
    has([Ending::Running, Ending::Killed])
        || (has([Ending::Abrupt; 2]) && !has([Ending::Exited, Ending::Finished]))
}

/// Whether its last stacks may be shown, and so are worth a replay. One with only samples does not know its end.
pub fn may_stand_still(trace: &Trace) -> bool {
    let sampling = trace.sampling().filter(|_| trace.life().is_some());
    sampling.is_some_and(|sampling| sampling.is_alone || is_cut_short(&trace.health))
}

/// There are none if the program has ended by itself.
pub fn stack_groups(stacks: &Stacks, health: &Health, budget: &mut SizeBudget) -> Vec<StackGroup> {
    if !is_cut_short(health) && stacks.threads.iter().all(|thread| thread.ended) {
        return Vec::new();
    }
    let group = |threads: Vec<&ThreadStack>| (threads.len(), threads[0].clone());
    let groups = Vec::from_iter(stacks.by_place().into_iter().map(group));
    let mut is_cut = false;
    let shown = budget.first(&groups, 32, "places at which threads stand", "first").into_iter().map(
        |(count, mut first)| {
            is_cut |= first.frames.len() > budget.limits.of(MOST_FRAMES);
            first.frames.truncate(budget.limits.of(MOST_FRAMES));
            first.ranges.truncate(budget.limits.of(MOST_FRAMES));
            StackGroup { count, first }
        },
    );
    let shown = Vec::from_iter(shown);
    let most = budget.limits.of(MOST_FRAMES);
    budget
        .coarsened
        .extend(is_cut.then(|| format!("A thread's last stack has its innermost {most} frames.")));
    shown
}
