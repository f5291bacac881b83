//! Makes one result of the processes of a job.

use std::collections::BTreeMap;

use tickline_trace::model::health::Health;
use tickline_trace::model::{Interner, StepId};

use super::process::{Looped, Process};
use super::{
    Bounds, CauseKind, CompiledCode, Compiler, DeviceWait, Phases, RankSteps, SlowStep, StepLine, Steps,
};
use crate::common::SCHEMA;

/// The process that runs the loop of a rank, or of a recording without ranks.
pub struct Leader {
    pub rank: Option<u32>,
    pub span_s: f64,
    pub looped: Looped,
}

/// A loader's workers loop too, so each rank has the one whose steps are best known, and last longest.
fn leaders(processes: &mut [Process]) -> Vec<(String, Leader)> {
    let best = processes.iter().filter_map(|process| Some(process.looped.as_ref()?.found_by)).min();
    let mut by_rank = BTreeMap::<(Option<u32>, String), (String, Leader)>::new();
    for process in processes {
        let Some(looped) = process.looped.take().filter(|looped| Some(looped.found_by) == best) else {
            continue;
        };
        let key = (process.rank, if process.rank.is_some() { String::new() } else { process.path.clone() });
        let length_s = |looped: &Looped| looped.mean_s * looped.steady_count as f64;
        if by_rank.get(&key).is_none_or(|(_, known)| length_s(&known.looped) < length_s(&looped)) {
            by_rank.insert(
                key,
                (process.label.clone(), Leader { rank: process.rank, span_s: process.span_s, looped }),
            );
        }
    }
    by_rank.into_values().collect()
}

/// Sorts by a time, longest first, and then by name.
fn longest_first<T>(rows: impl IntoIterator<Item = T>, key: fn(&T) -> (f64, &str)) -> Vec<T> {
    let mut rows = Vec::from_iter(rows);
    rows.sort_unstable_by(|a, b| key(b).0.total_cmp(&key(a).0).then_with(|| key(a).1.cmp(key(b).1)));
    rows
}

pub fn steps(mut processes: Vec<Process>, health: Health) -> (Steps, Vec<Leader>) {
    let (labels, leaders): (Vec<_>, Vec<_>) = leaders(&mut processes).into_iter().unzip();
    let loops = || leaders.iter().map(|leader| &leader.looped);
    let mean = |figure: &dyn Fn(&Looped) -> f64| {
        Some(loops().map(figure).reduce(|a, b| a + b)? / leaders.len() as f64)
    };
    let means = |figure: &dyn Fn(&Looped) -> f64| mean(figure).unwrap_or(0.0);
    let bounds = loops().next().map(|_| Bounds::of(std::array::from_fn(|at| means(&|its| its.bounds_s[at]))));
    let of_rank = |(process, Leader { rank, looped, .. }): (String, &Leader)| {
        let &Looped { steady_count, median_s, mean_s, phases_s, .. } = looped;
        RankSteps { rank: *rank, process, steady_count, median_s, mean_s, phases: Phases::of(phases_s) }
    };
    let drifts = leaders.iter().filter_map(|leader| Some((leader.rank, leader.looped.drift.clone()?)));
    let drift = drifts.min_by_key(|(_, drift)| drift.reason.kind).map(|(rank, mut drift)| {
        drift.reason.rank = rank.filter(|_| leaders.len() > 1);
        drift
    });
    let steps = Steps {
        schema: SCHEMA,
        found_by: loops().next().map(|first| first.found_by),
        found_at: loops().next().and_then(|first| first.found_at.clone()),
        warmup_count: loops().map(|its| its.warmup_count).max().unwrap_or(0),
        warmup_s: means(&|its| its.warmup_s),
        steady_count: loops().map(|its| its.steady_count).min().unwrap_or(0),
        last_step: loops().map(|its| its.last_step).min(),
        median_s: mean(&|its| its.median_s),
        mean_s: mean(&|its| its.mean_s),
        stddev_s: mean(&|its| its.stddev_s),
        min_s: loops().map(|its| its.min_s).reduce(f64::min),
        max_s: loops().map(|its| its.max_s).reduce(f64::max),
        phases: loops().next().map(|_| Phases::of(std::array::from_fn(|at| means(&|its| its.phases_s[at])))),
        bounds,
        bound_by: bounds
            .and_then(|bounds| bounds.each().max_by(|a, b| a.1.total_cmp(&b.1)))
            .map(|(bound, _)| bound),
        slow: slow(&leaders),
        drift,
        lines: lines(&leaders),
        ranks: labels.into_iter().zip(&leaders).map(of_rank).collect(),
        device_waits: device_waits(&processes),
        compiler: compiler(processes),
        findings: Vec::new(),
        health,
    };
    (steps, leaders)
}

/// A step that is slow on several ranks has the cause of the one that the others waited for.
fn slow(leaders: &[Leader]) -> Vec<SlowStep> {
    let mut by_step = BTreeMap::<StepId, SlowStep>::new();
    for leader in leaders {
        for mut step in leader.looped.slow.iter().cloned() {
            let is_own = step.reason.kind != CauseKind::Communication;
            step.reason.rank = leader.rank.filter(|_| leaders.len() > 1 && is_own);
            let known = by_step.entry(step.id()).or_insert_with(|| step.clone());
            let claim = |step: &SlowStep| (step.reason.kind == CauseKind::Communication, step.reason.kind);
            if claim(&step) < claim(known) {
                known.reason = step.reason;
            }
            (known.duration_s, known.extra_s) =
                (known.duration_s.max(step.duration_s), known.extra_s.max(step.extra_s));
        }
    }
    // A rank that is held up after its last collective of a step makes the others wait in the next.
    let mut steps = Vec::from_iter(by_step.into_values());
    steps.dedup_by(|next, step| {
        next.reason.kind == CauseKind::Communication
            && step.reason.rank.is_some()
            && Some(next.step) == step.step.checked_add(1)
            && next.extra_s <= 1.5 * step.extra_s
    });
    for reason in steps.iter_mut().map(|step| &mut step.reason) {
        reason.cause = reason
            .rank
            .map_or(reason.cause.clone(), |rank| format!("rank {rank} was late: {}", reason.cause));
    }
    longest_first(steps, |step| (step.duration_s, ""))
}

fn lines(leaders: &[Leader]) -> Vec<StepLine> {
    let (mut sums, share) = (Interner::<_, StepLine>::default(), 1.0 / leaders.len() as f64);
    for line in leaders.iter().flat_map(|leader| &leader.looped.lines) {
        let empty = || StepLine { wall_s: 0.0, error_s: 0.0, other_s: 0.0, ..line.clone() };
        let sum = sums.entry((&line.name, &line.location)).or_insert_with(empty);
        (sum.wall_s, sum.other_s) = (sum.wall_s + share * line.wall_s, sum.other_s + share * line.other_s);
        sum.error_s = sum.error_s.hypot(share * line.error_s);
    }
    longest_first(sums.into_values(), |line| (line.wall_s, &line.name))
}

fn device_waits(processes: &[Process]) -> Vec<DeviceWait> {
    let mut sums = Interner::<_, DeviceWait>::default();
    for wait in processes.iter().flat_map(|process| &process.device_waits) {
        let empty = || DeviceWait {
            name: wait.name.clone(),
            location: wait.location.clone(),
            ..DeviceWait::default()
        };
        let sum = sums.entry((&wait.name, &wait.location)).or_insert_with(empty);
        (sum.count, sum.wait_s, sum.idle_s) =
            (sum.count + wait.count, sum.wait_s + wait.wait_s, sum.idle_s + wait.idle_s);
    }
    longest_first(sums.into_values(), |wait| (wait.wait_s, &wait.name))
}

fn compiler(processes: Vec<Process>) -> Compiler {
    let (mut compilations, mut graph_breaks) = (Vec::new(), Interner::default());
    let mut compiled = Interner::<String, CompiledCode>::default();
    for Process { compiler, .. } in processes {
        compilations.extend(compiler.compilations);
        graph_breaks.extend(compiler.graph_breaks.into_iter().map(|place| (place, ())));
        for code in compiler.compiled {
            let sum = compiled.entry(code.name.clone()).or_insert_with(|| CompiledCode {
                count: 0,
                total_s: 0.0,
                ..code.clone()
            });
            (sum.count, sum.total_s) = (sum.count + code.count, sum.total_s + code.total_s);
        }
    }
    Compiler {
        compilations: longest_first(compilations, |compilation| {
            (-compilation.start_s, &compilation.function)
        }),
        graph_breaks: graph_breaks.into_keys().collect(),
        compiled: longest_first(compiled.into_values(), |code| (code.total_s, &code.name)),
    }
}
