//! What `steps` found of the loop and the compiler, cut to size.

use schemars::JsonSchema;
use serde::Serialize;

use super::contents::SizeBudget;
use crate::common::loops::FoundBy;
use crate::hangs::Stuck;
use crate::steps::{Bounds, Compiler, Drift, Phases, RankSteps, Reason, SlowStep, StepLine, Steps};

const MOST_COMPILER_PHASES: usize = 32;

#[derive(Serialize, JsonSchema)]
pub struct UsualStep {
    found_by: FoundBy,
    found_at: Option<String>,
    warmup_count: u64,
    warmup_s: f64,
    steady_count: u64,
    median_s: f64,
    mean_s: f64,
    stddev_s: f64,
    min_s: f64,
    max_s: f64,
    phases: Phases,
    bounds: Bounds,
    /// In words.
    bound_by: &'static str,
    slow: Vec<SlowStep>,
    drift: Option<Drift>,
    lines: Vec<StepLine>,
    ranks: Vec<RankSteps>,
}

pub fn of(steps: &Steps, stuck: Option<&Stuck>, budget: &mut SizeBudget) -> Option<UsualStep> {
    // A stuck job names no rank but one that it waits for.
    let may_name = |reason: &Reason| {
        stuck.zip(reason.rank).is_none_or(|(stuck, rank)| stuck.missing_ranks.contains(&rank))
    };
    let slow = Vec::from_iter(steps.slow.iter().filter(|step| may_name(&step.reason)).cloned());
    let mut ranks = steps.ranks.clone();
    ranks.sort_by(|a, b| a.phases.communication_s.total_cmp(&b.phases.communication_s));
    Some(UsualStep {
        found_by: steps.found_by?,
        found_at: steps.found_at.clone(),
        warmup_count: steps.warmup_count,
        warmup_s: steps.warmup_s,
        steady_count: steps.steady_count,
        median_s: steps.median_s?,
        mean_s: steps.mean_s?,
        stddev_s: steps.stddev_s?,
        min_s: steps.min_s?,
        max_s: steps.max_s?,
        phases: steps.phases?,
        bounds: steps.bounds?,
        bound_by: steps.bound_by?.label(),
        slow: budget.first(&slow, 256, "slow steps", "slowest"),
        drift: steps.drift.clone().filter(|drift| may_name(&drift.reason)),
        lines: budget.first(&steps.lines, 128, "lines of a step", "heaviest"),
        ranks: budget.first(&ranks, 256, "ranks in the table of steps", "that communicate least"),
    })
}

/// None if nothing was compiled, and no compiled code ran.
pub fn compiler(all: &Compiler, budget: &mut SizeBudget) -> Option<Compiler> {
    let mut longest = all.compilations.clone();
    longest.sort_by(|a, b| b.duration_s.total_cmp(&a.duration_s));
    let mut compilations = budget.first(&longest, 256, "compilations", "longest");
    compilations.sort_by(|a, b| a.start_s.total_cmp(&b.start_s));
    let most = budget.limits.of(MOST_COMPILER_PHASES);
    if compilations.iter().any(|its| its.phases.len() > most) {
        budget.coarsened.push(format!("A compilation has its {most} longest phases."));
    }
    compilations.iter_mut().for_each(|its| its.phases.truncate(most));
    let shown = Compiler {
        compilations,
        graph_breaks: budget.first(&all.graph_breaks, 128, "graph breaks", "first"),
        compiled: budget.first(&all.compiled, 256, "compiled regions and kernels", "longest"),
    };
    (shown.compilations.len() + shown.graph_breaks.len() + shown.compiled.len() > 0).then_some(shown)
}
