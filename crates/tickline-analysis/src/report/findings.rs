//! What a report leads with: the causes that were found, and then the remarks that neither repeat nor contradict them.

use schemars::JsonSchema;
use serde::Serialize;
use tickline_trace::model::wording::NOTABLE;

use super::contents::SizeBudget;
use super::{Material, remarks};
use crate::common::finding::{self, FindingKind as Kind};
use crate::ranks::{Ranks, other_attempts};
use crate::summary::Summary;

/// Among steps with no late rank, a straggler is named if each other rank waits for it for this share of its time.
const COSTLY_WAITING: f64 = NOTABLE / 2.0;

#[derive(Serialize, JsonSchema)]
pub struct Finding {
    /// The id of the part of the page that shows more.
    section: &'static str,
    /// Names are in backticks.
    text: String,
    /// Null for a remark, which names no cause.
    kind: Option<Kind>,
    location: Option<String>,
    gain_s: Option<f64>,
}

/// `table` is the summary as the operators' table shows it.
pub fn of(material: &Material, table: &Summary, budget: &mut SizeBudget) -> Vec<Finding> {
    let cause = |finding::Finding { kind, text, location, gain_s }| Finding {
        section: section_of(kind),
        text,
        kind: Some(kind),
        location,
        gain_s,
    };
    let remarks = |(section, texts): (_, Vec<_>)| {
        texts.into_iter().map(move |text| Finding { section, text, kind: None, location: None, gain_s: None })
    };
    let causes = budget.first(&material.summary.findings, 32, "findings", "largest");
    causes.into_iter().map(cause).chain(by_section(material, table).into_iter().flat_map(remarks)).collect()
}

fn section_of(kind: Kind) -> &'static str {
    match kind {
        Kind::Stuck => "stuck",
        Kind::OutOfMemory | Kind::MemoryGrowth => "memory",
        Kind::Compile | Kind::Recompile => "compilations",
        Kind::Sleep => "wall",
        Kind::SmallKernels | Kind::CriticalPath => "critical",
        Kind::Input
        | Kind::Line
        | Kind::SlowSteps
        | Kind::Drift
        | Kind::GarbageCollection
        | Kind::DeviceWait
        | Kind::IdleDevice
        | Kind::LateRank
        | Kind::Communication => "steps",
    }
}

fn by_section(material: &Material, table: &Summary) -> Vec<(&'static str, Vec<String>)> {
    let Material { summary, own, gpu, ranks, diagnosis, .. } = material;
    let counters = ("counters", remarks::not_finite(&own.counters));
    let attempts = Vec::from_iter(ranks.as_ref().and_then(other_attempts));
    if diagnosis.stuck.is_some() {
        // The rest would describe the ranks that wait, and point away from the one that they wait for.
        return vec![("ranks", attempts), counters];
    }
    let found = |kinds: &[Kind]| summary.findings.iter().any(|finding| kinds.contains(&finding.kind));
    let unless = |kinds: &[Kind], remark: Option<String>| remark.filter(|_| !found(kinds));
    let present = |remarks: &[Option<String>]| Vec::from_iter(remarks.iter().flatten().cloned());
    let has_steps = diagnosis.steps.steady_count > 0;
    let of_ranks = match ranks {
        Some(job) if !(found(&[Kind::LateRank]) || (has_steps && has_harmless_straggler(job))) => {
            job.findings.clone()
        }
        _ => attempts,
    };
    // The first says how idle the devices were.
    let of_gpu = gpu.iter().flat_map(|gpu| &gpu.findings).skip(found(&[Kind::IdleDevice]).into());
    let paths = material.critical.iter().filter(|critical| critical.has_branches);
    let of_path = paths.flat_map(|critical| &critical.findings).filter(|finding| !found(&[finding.kind]));
    let waiting = unless(
        &[Kind::Sleep, Kind::Line, Kind::Input, Kind::Compile, Kind::Recompile],
        remarks::waiting(summary),
    );
    let outlier = unless(&[Kind::SlowSteps, Kind::Compile, Kind::Recompile], remarks::outlier(table));
    vec![
        counters,
        ("steps", present(&[remarks::usual_step(&diagnosis.steps)])),
        ("wall", present(&[remarks::heaviest_line(summary), waiting])),
        ("health", present(&[remarks::still_open(summary), remarks::overhead(summary)])),
        ("ranks", of_ranks),
        ("gpu", of_gpu.cloned().collect()),
        ("critical", of_path.map(|finding| finding.text.clone()).collect()),
        ("operators", present(&[remarks::heaviest(table), remarks::outside(table), outlier])),
    ]
}

/// Some rank always comes last.
fn has_harmless_straggler(job: &Ranks) -> bool {
    let others = (job.ranks.len() - 1) as f64;
    let straggler = job.ranks.iter().find(|rank| Some(rank.rank) == job.straggler_rank);
    straggler.is_some_and(|rank| rank.caused_wait_s / others < COSTLY_WAITING * rank.span_s)
}
