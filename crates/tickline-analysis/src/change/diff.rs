//! One trace against another.

use tickline_trace::model::health::Health;

use super::{Change, Changes, LEAST_CHANGE_PCT, Row, Sum, Total, Verdict, functions, rows, steady};
use crate::common::SCHEMA;
use crate::summary::{Sort, Summary};

const NO_SIGNIFICANCE: &str = "one trace on each side cannot show run-to-run noise, so no change here has a \
                               significance; `tickline compare` measures it";

fn change(times: [f64; 2], is_in: [bool; 2]) -> Change {
    let change = Change::between(times, Verdict::Same);
    let verdict = match is_in {
        [false, _] => Verdict::Added,
        [_, false] => Verdict::Removed,
        _ if 100.0 * change.difference_s().abs() <= LEAST_CHANGE_PCT * change.base_s => Verdict::Same,
        _ => change.direction(),
    };
    Change { verdict, ..change }
}

/// What differs between two summaries by name.
pub fn diff(base: &Summary, new: &Summary) -> Changes {
    let tables = [base, new].map(|summary| summary.by_operator(Sort::Own));
    let [base, new] = tables.each_ref().map(|table| &**table);
    let row = |series: &rows::Series| {
        series.row(change(series.own_times()[0], series.runs().map(|runs| runs > 0)), &[0])
    };
    let mut ops: Vec<Row> = rows::line_up(&[[base, new]]).iter().map(row).collect();
    rows::sort(&mut ops, |_| ());
    let function = |series: &functions::Series| {
        let times = series.times()[0];
        let change = change(times, times.map(|time| time > 0.0));
        let is_in_doubt = change.verdict != Verdict::Same && change.difference_s().abs() <= series.error_s();
        series.row(Change { verdict: if is_in_doubt { Verdict::Unclear } else { change.verdict }, ..change })
    };
    let mut functions: Vec<_> = functions::line_up(&[[base, new]]).iter().map(function).collect();
    functions.sort_by(|a, b| b.change.difference_s().abs().total_cmp(&a.change.difference_s().abs()));
    // Without ranges there is no other total.
    let wall = [base, new].map(|side| side.wall_s.filter(|_| ops.is_empty()).unwrap_or(0.0));
    let totals = [
        (Sum::Wall, wall),
        (Sum::Host, [base.host_s, new.host_s]),
        (Sum::Device, [base.device_s, new.device_s]),
        (Sum::Step, steady::mean_steps([base, new])),
    ]
    .into_iter()
    .filter(|(_, times)| *times != [0.0; 2])
    .map(|(name, times)| Total { name, change: change(times, times.map(|time| time > 0.0)) })
    .collect();

    let mut health = Health::default();
    health.note("no_significance", NO_SIGNIFICANCE);
    let mut findings = Vec::new();
    for (side, summary) in [("base", base), ("new", new)] {
        if !summary.health.complete {
            findings.push(format!("The {side} trace is incomplete, so its times and counts may be too low."));
        }
        if !summary.open.is_empty() {
            findings.push(format!("The {side} trace ends with ranges still open, which are in no row."));
        }
        health.merge(summary.health.clone());
    }
    let (before, after) = (base.steps.len(), new.steps.len());
    if before != after {
        findings.push(format!(
            "The traces differ in their number of steps, {before} and {after}; --from and --to narrow them."
        ));
    }
    Changes { schema: SCHEMA, trial: None, totals, ops, functions, findings, health }
}
