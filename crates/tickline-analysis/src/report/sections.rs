//! The parts of the report that are other analyses' results, cut to size.

use std::cmp::Reverse;

use schemars::JsonSchema;
use serde::Serialize;
use tickline_trace::model::Role;
use tickline_trace::model::health::{Ending, Health, ProcessHealth};

use super::contents::SizeBudget;
use super::series::{Line, Series};
use crate::gpu::{CollectiveRate, CopyRate, Device, Gpu, HostRange, Kernel, LaunchCall};
use crate::ranks::{self, Collective, Rank, Ranks};
use crate::roofline::{Rates, RooflinePoint, Work};
use crate::summary::{MarkRow, StepRow, Summary};

const MOST_COLUMNS: usize = 64;

/// Those that did not end well come first.
pub fn processes(health: &Health, budget: &mut SizeBudget) -> Vec<ProcessHealth> {
    let mut processes = health.processes.clone();
    processes.sort_by_key(|process| {
        !matches!(process.ended, Ending::Killed | Ending::Abrupt) && process.exit_code.unwrap_or(0) == 0
    });
    let mut shown = budget.first(&processes, 64, "processes", "first");
    // As one text, a command of any number of words is clipped like a name.
    shown.iter_mut().for_each(|process| process.command = vec![process.command.join(" ")]);
    shown
}

pub fn marks(summary: &Summary, budget: &mut SizeBudget) -> Vec<MarkRow> {
    let mut marks = summary.marks.clone();
    marks.sort_by_key(|mark| Reverse(mark.count));
    budget.first(&marks, 128, "marks", "most frequent")
}

#[derive(Serialize, JsonSchema)]
pub struct Steps {
    #[serde(flatten)]
    spread: StepSpread,
    /// Whether the numbers start again.
    has_epochs: bool,
    /// Seconds by step number or, if there are epochs, by the count of steps before.
    line: Line,
}

#[derive(Serialize, JsonSchema)]
struct StepSpread {
    count: usize,
    p50_s: f64,
    p90_s: f64,
    slowest: StepRow,
}

impl StepSpread {
    fn of(steps: &[StepRow]) -> Option<Self> {
        let slowest = *steps.iter().max_by(|a, b| a.duration_s.total_cmp(&b.duration_s))?;
        let mut durations: Vec<f64> = steps.iter().map(|step| step.duration_s).collect();
        let [p50_s, p90_s] = [50, 90].map(|percent| {
            *durations.select_nth_unstable_by((steps.len() * percent).div_ceil(100) - 1, f64::total_cmp).1
        });
        Some(Self { count: steps.len(), p50_s, p90_s, slowest })
    }
}

pub fn steps(summary: &Summary, budget: &mut SizeBudget) -> Option<Steps> {
    let (spread, mut series) = (StepSpread::of(&summary.steps)?, Series::default());
    let has_epochs = summary.steps.iter().any(|step| step.epoch != summary.steps[0].epoch);
    for (before, step) in (0..).zip(&summary.steps) {
        series.add(if has_epochs { before } else { step.step }, step.duration_s);
    }
    let line = series.line(budget.limits, 1.0);
    if line.band.is_some() {
        let note = "Neighbouring steps are drawn as their mean, in a band from the fastest to the slowest.";
        budget.coarsened.push(note.into());
    }
    Some(Steps { spread, has_epochs, line })
}

#[derive(Serialize, JsonSchema)]
pub struct WorkDone {
    #[serde(flatten)]
    totals: Work,
    /// Each is a name, its time and its rates.
    ops: Vec<(String, f64, Rates)>,
    points: Vec<RooflinePoint>,
    /// That of the median step.
    utilization_pct: Option<f64>,
}

pub fn work(summary: &Summary, budget: &mut SizeBudget) -> Option<WorkDone> {
    let totals = summary.work.clone()?;
    let counted = summary.ops.iter().filter(|row| row.rates.counted_s > 0.0);
    let mut ops = Vec::from_iter(counted.map(|row| (row.name.clone(), row.rates.counted_s, row.rates)));
    ops.sort_by(|a, b| b.1.total_cmp(&a.1));
    let mut used = Vec::from_iter(summary.steps.iter().filter_map(|step| step.utilization_pct));
    used.sort_by(f64::total_cmp);
    Some(WorkDone {
        ops: budget.first(&ops, 128, "operators with a formula", "longest"),
        points: budget.first(&totals.points, 128, "shapes in the roofline", "longest"),
        utilization_pct: used.get(used.len() / 2).copied(),
        totals,
    })
}

#[derive(Serialize, JsonSchema)]
pub struct Devices {
    devices: Vec<Device>,
    kernels: Vec<Kernel>,
    collectives: Vec<CollectiveRate>,
    copies: Vec<CopyRate>,
    launches: Vec<LaunchCall>,
    host_ranges: Vec<HostRange>,
    /// The base of the host ranges' shares.
    waiting_s: f64,
}

pub fn devices(gpu: &Gpu, budget: &mut SizeBudget) -> Devices {
    let mut devices: Vec<(usize, &Device)> = gpu.devices.iter().enumerate().collect();
    devices.sort_by(|a, b| b.1.activity.time.idle_s.total_cmp(&a.1.activity.time.idle_s));
    let mut devices = budget.first(&devices, 128, "devices", "idlest");
    devices.sort_by_key(|&(order, _)| order);
    let mut kernels = budget.first(&gpu.kernels, 128, "kernels in the GPU section", "longest");
    kernels.iter_mut().for_each(|kernel| kernel.operators.truncate(1));
    let waited_in = &gpu.host_ranges[..gpu.host_ranges.partition_point(|range| range.self_s > 0.0)];
    Devices {
        // The timeline shows the streams.
        devices: devices
            .into_iter()
            .map(|(_, device)| Device { streams: Vec::new(), ..device.clone() })
            .collect(),
        kernels,
        collectives: budget.first(&gpu.collectives, 32, "kinds of collective", "longest"),
        copies: budget.first(&gpu.copies, 32, "kinds of copy", "longest"),
        launches: budget.first(&gpu.launches, 32, "launch calls", "most used"),
        host_ranges: budget.first(waited_in, 128, "ranges that a device waited for", "longest"),
        waiting_s: gpu.device_idle.host_s,
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Job {
    count: usize,
    straggler_rank: Option<u32>,
    ranks: Vec<Rank>,
    collectives: Vec<Collective>,
    /// The first and the last rank of each column of the heat map.
    columns: Vec<[u32; 2]>,
    heat: Vec<HeatRow>,
}

#[derive(Serialize, JsonSchema)]
struct HeatRow {
    name: String,
    role: Role,
    mean_s: f64,
    /// By column, the self time of the rank that is furthest from the mean, and that rank.
    cells: Vec<(f64, u32)>,
}

pub fn job(job: &Ranks, budget: &mut SizeBudget) -> Job {
    let mut ranks: Vec<&Rank> = job.ranks.iter().collect();
    ranks.sort_by(|a, b| b.caused_wait_s.total_cmp(&a.caused_wait_s));
    let mut ranks = budget.first(&ranks, 256, "ranks in the table", "most waited for");
    ranks.sort_by_key(|rank| rank.rank);

    let together = job.ranks.len().div_ceil(MOST_COLUMNS);
    if together > 1 {
        budget.coarsened.push(format!(
            "A column of the heat map stands for {together} ranks, and shows the one furthest from the mean."
        ));
    }
    let row = |operator: &ranks::Operator| {
        let distance = |&(time, _): &(f64, u32)| (time - operator.mean_self_s).abs();
        let furthest = |(times, ranks): (&[f64], &[Rank])| {
            let cells = times.iter().copied().zip(ranks.iter().map(|rank| rank.rank));
            cells.max_by(|a, b| distance(a).total_cmp(&distance(b)))
        };
        HeatRow {
            name: operator.short_name.as_ref().unwrap_or(&operator.name).clone(),
            role: operator.role,
            mean_s: operator.mean_self_s,
            cells: operator
                .by_rank_s
                .chunks(together)
                .zip(job.ranks.chunks(together))
                .filter_map(furthest)
                .collect(),
        }
    };
    let operators: Vec<&ranks::Operator> = job.ops.iter().collect();
    let operators =
        budget.first(&operators, ranks::DETAILED_OPERATORS, "operators in the heat map", "most uneven");
    let mut collectives = budget.first(&job.collectives, 64, "collectives", "with the most waiting");
    // Who was late before would point away from the rank that a stuck job waits for.
    collectives
        .iter_mut()
        .for_each(|row| row.straggler_rank = row.straggler_rank.filter(|_| job.stuck.is_none()));
    Job {
        count: job.ranks.len(),
        straggler_rank: job.straggler_rank,
        ranks: ranks.into_iter().map(|rank| Rank { paths: Vec::new(), ..rank.clone() }).collect(),
        collectives,
        columns: job
            .ranks
            .chunks(together)
            .map(|ranks| [ranks[0].rank, ranks[ranks.len() - 1].rank])
            .collect(),
        heat: operators.into_iter().map(row).collect(),
    }
}
