//! A few lines on what a running program has done lately.

use serde::{Deserialize, Serialize};
use tickline_trace::Trace;
use tickline_trace::model::health::Health;
use tickline_trace::model::wording::percent;
use tickline_trace::model::{Error, Needs, Role, Window};

use crate::common::analysis::Analysis;
use crate::common::loops::FoundBy;
use crate::hangs;
use crate::memory::Memory;
use crate::overview::{Diagnosis, Evidence};
use crate::steps::{RankSteps, Steps};
use crate::summary::{self, PartKind, Sort, Summary};
use crate::text::fitting::{clip, elide, printable, wrap};
use crate::text::units::{counted, duration, size};

const MOST_ITEMS: usize = 8;
const LEAST_SHARE: f64 = 0.01;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Options {
    pub window: Window,
}

/// A title, and items under a label each.
#[derive(Serialize, schemars::JsonSchema)]
pub struct Glance {
    title: String,
    stuck: Option<String>,
    rows: Vec<(&'static str, Vec<String>)>,
    /// Those of the processes.
    pub pids: Vec<i64>,
}

impl Glance {
    /// A line has as many of its items as fit.
    pub fn lines(&self, width: usize) -> Vec<String> {
        let line = |(label, items): &(&str, Vec<String>)| {
            let with = |count: usize| printable(&format!("  {label:<10} {}", items[..count].join(", ")));
            let whole =
                (2..=items.len().min(MOST_ITEMS)).rev().map(with).find(|line| clip(line, width) == *line);
            whole.unwrap_or_else(|| clip(&with(1), width))
        };
        let rows = self.rows.iter().filter(|(_, items)| !items.is_empty()).map(line);
        let stuck =
            self.stuck.as_ref().map(|text| wrap(&format!("  {text}"), "  ", width)).unwrap_or_default();
        [clip(&self.title, width)].into_iter().chain(stuck.lines().map(String::from)).chain(rows).collect()
    }
}

impl Analysis for Options {
    const NAME: &str = "glance";
    type Partial = (summary::Gathered, Evidence);
    type Output = Glance;

    fn needs(&self) -> Needs {
        Needs { samples: true, ..Needs::default() }
    }

    fn of(&self, trace: &Trace) -> Result<(Self::Partial, Health), Error> {
        let (gathered, health) = summary::Options { window: self.window, ..Default::default() }.of(trace)?;
        Ok(((gathered, Evidence::with_resident_memory(trace, self.window)?), health))
    }

    fn merge(all: &mut Self::Partial, later: Self::Partial) {
        crate::overview::Options::merge(all, later);
    }

    fn finish(&self, (gathered, evidence): Self::Partial, health: Health) -> Result<Glance, Error> {
        let mut summary =
            summary::Options { window: self.window, ..Default::default() }.finish(gathered, health)?;
        let Diagnosis { steps, memory, stuck } = evidence.diagnose(&mut summary)?;
        let (from_s, span_s) =
            (self.window.from.map_or(0.0, tickline_trace::model::seconds), summary.wall_s.unwrap_or(0.0));
        // What has been forgotten could look like a call that a rank never made, so one that has returned does not count.
        let stuck = stuck.filter(|stuck| !stuck.given_up).map(|stuck| hangs::text::finding(&stuck).text);
        let is_damaged = summary
            .health
            .codes
            .iter()
            .any(|code| ["file_cut_off", "damaged_blocks"].contains(&code.as_str()));
        let dropped =
            summary.health.dropped.saturating_sub(summary.health.shed.map_or(0, |shed| shed.ranges));
        let rows = vec![
            ("step", step(&steps)),
            ("phases", phases(&steps)),
            ("lines", lines(&summary)),
            ("operators", heaviest(&summary, Role::Host)),
            ("kernels", heaviest(&summary, Role::Device)),
            ("ranks", ranks(&steps)),
            ("memory", memories(&memory)),
            (
                "health",
                Vec::from_iter(
                    is_damaged.then(|| "the files are damaged; `tickline summary` says where".into()),
                ),
            ),
            ("dropped", Vec::from_iter((dropped > 0).then(|| counted(dropped, "event")))),
        ];
        Ok(Glance {
            stuck,
            title: format!("tickline at {}, over the last {}", duration(from_s + span_s), duration(span_s)),
            rows,
            pids: summary.health.processes.iter().filter_map(|process| process.pid).collect(),
        })
    }
}

fn step(steps: &Steps) -> Vec<String> {
    let number = steps.last_step.filter(|_| steps.found_by == Some(FoundBy::Marks));
    let parts = [
        steps.median_s.map(|median_s| format!("{} (median of {})", duration(median_s), steps.steady_count)),
        number.map(|number| format!("at step {number}")),
        steps.bound_by.map(|bound| format!("bound by {}", bound.label())),
        steps
            .slow
            .first()
            .map(|slow| format!("slowest {}: {}", duration(slow.duration_s), slow.reason.cause)),
    ];
    parts.into_iter().flatten().collect()
}

/// The names of those that have a share of `whole_s` worth showing, largest first.
fn shares<'a>(parts: impl Iterator<Item = (&'a str, f64)>, whole_s: f64) -> Vec<String> {
    let mut parts =
        Vec::from_iter(parts.filter(|&(_, time_s)| time_s > 0.0 && time_s >= LEAST_SHARE * whole_s));
    parts.sort_unstable_by(|a, b| b.1.total_cmp(&a.1));
    parts
        .into_iter()
        .map(|(name, time_s)| format!("{} {}", elide(name, 40), percent(time_s, whole_s)))
        .collect()
}

fn phases(steps: &Steps) -> Vec<String> {
    let parts = steps.phases.into_iter().flat_map(|phases| phases.each());
    shares(parts.map(|(phase, time_s)| (phase.label(), time_s)), steps.mean_s.unwrap_or(0.0))
}

/// The samples of the last moments are not written yet, so shares are of those that are. Naming the frames of a
/// large binary can hold back so many that the rest say nothing of the window.
fn lines(summary: &Summary) -> Vec<String> {
    let sampled_s: f64 = summary.sampled.wall_states.iter().map(|state| state.wall_s).sum();
    if summary.wall_s.is_some_and(|wall_s| sampled_s < wall_s / 2.0) {
        return Vec::new();
    }
    let parts = summary
        .sampled
        .wall_parts
        .iter()
        .filter(|part| !matches!(part.kind, PartKind::Rest | PartKind::Elsewhere));
    shares(parts.map(|part| (part.name.as_str(), part.wall_s)), sampled_s)
}

fn heaviest(summary: &Summary, role: Role) -> Vec<String> {
    let table = summary.by_operator(Sort::Own);
    let rows = table.ops.iter().filter(|row| row.role.section() == role && !row.is_async);
    let whole_s = if role == Role::Device { table.device_s } else { table.host_base_s() };
    shares(rows.map(|row| (row.name.as_str(), row.figures.self_s.unwrap_or(0.0))), whole_s)
}

/// The one that waits least is the one that the others wait for.
fn ranks(steps: &Steps) -> Vec<String> {
    let mut ranks = Vec::from_iter(steps.ranks.iter().filter(|_| steps.ranks.len() > 1));
    ranks.sort_unstable_by(|a, b| a.phases.communication_s.total_cmp(&b.phases.communication_s));
    let described = |its: &RankSteps| {
        let name = its.rank.map_or(its.process.clone(), |rank| rank.to_string());
        format!("{name}: {} (waits {})", duration(its.median_s), duration(its.phases.communication_s))
    };
    ranks.into_iter().map(described).collect()
}

/// Only a device's allocator tells its total, so the host has its resident memory.
fn memories(memory: &Memory) -> Vec<String> {
    let resident = memory.processes.iter().map(|process| process.resident_bytes).max();
    let whose = if memory.processes.len() > 1 { " in the largest process" } else { "" };
    let devices = memory.devices.iter().filter(|device| device.reserved_bytes.is_some());
    let devices =
        devices.map(|device| format!("{} peaks at {}", device.device, size(device.peak_bytes as f64)));
    resident
        .map(|bytes| format!("{} resident{whose}", size(bytes as f64)))
        .into_iter()
        .chain(devices)
        .collect()
}
