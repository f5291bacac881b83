//! The summary as CSV.

use std::borrow::Cow;

use tickline_analysis::roofline::Rates;
use tickline_analysis::summary::{Figures, Summary};
use tickline_trace::model::Ns;
use tickline_trace::model::health::Health;

use super::size_filter::{Item, SizeFilter};
use super::{ExportError, Out, role_name};

const LEADING_COLUMNS: [&str; 5] = ["name", "category", "role", "async", "count"];

type Time = fn(&Figures) -> Option<f64>;

const TIMES: [(&str, Time); 11] = [
    ("total_s", |figures| Some(figures.total_s)),
    ("inclusive_s", |figures| Some(figures.inclusive_s)),
    ("self_s", |figures| figures.self_s),
    ("device_s", |figures| Some(figures.device_s)),
    ("self_device_s", |figures| Some(figures.self_device_s)),
    ("mean_s", |figures| Some(figures.mean_s)),
    ("min_s", |figures| Some(figures.min_s)),
    ("p50_s", |figures| Some(figures.p50_s)),
    ("p90_s", |figures| Some(figures.p90_s)),
    ("p99_s", |figures| Some(figures.p99_s)),
    ("max_s", |figures| Some(figures.max_s)),
];

const WORK_COLUMNS: [&str; 6] = ["flop", "flop_per_s", "bytes", "bytes_per_s", "peak_pct", "bound_by"];

fn figure(figure: Option<f64>) -> Cow<'static, str> {
    figure.map_or(Cow::from(""), |figure| figure.to_string().into())
}

fn work(rates: &Rates) -> impl Iterator<Item = Cow<'static, str>> {
    let figures = [rates.flop, rates.flop_per_s, rates.bytes, rates.bytes_per_s, rates.peak_pct];
    figures.map(figure).into_iter().chain([rates.bound_by.map_or("", |limit| limit.label()).into()])
}

pub fn write(summary: &Summary, out: Out<'_>, size_filter: &mut SizeFilter) -> Result<Health, ExportError> {
    let mut table = csv::Writer::from_writer(out);
    table.write_record(
        LEADING_COLUMNS.into_iter().chain(TIMES.map(|(column, _)| column)).chain(WORK_COLUMNS),
    )?;
    for row in &summary.ops {
        let total = (row.figures.total_s * 1e9).round() as Ns;
        if !size_filter.admits(Item::Row, total) {
            continue;
        }
        let leading = [
            as_text(&row.name),
            as_text(&row.category),
            role_name(row.role).into(),
            row.is_async.to_string().into(),
            row.figures.count.to_string().into(),
        ];
        let figures = Vec::from_iter(
            TIMES.map(|(_, time)| figure(time(&row.figures))).into_iter().chain(work(&row.rates)),
        );
        let cells = || leading.iter().chain(&figures).map(|cell| cell.as_bytes());
        table.write_record(cells())?;
        size_filter.weigh(total, cells().map(|cell| cell.len() + 1).sum());
    }
    table.flush()?;
    Ok(summary.health.clone())
}

/// An apostrophe keeps a spreadsheet from running a cell as a formula.
pub fn as_text(cell: &str) -> Cow<'_, str> {
    let is_formula = cell.starts_with(['\t', '\r']) || cell.trim_start().starts_with(['=', '+', '-', '@']);
    if is_formula { format!("'{cell}").into() } else { cell.into() }
}
