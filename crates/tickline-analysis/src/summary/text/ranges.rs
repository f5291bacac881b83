//! The flat table of ranges, with as many columns as the width allows.

use tickline_trace::model::Role;

use super::names::titles;
use super::{DEFAULT_MINOR_ROWS, DEFAULT_ROWS, Tables, WIDE, counts, sums, times};
use crate::summary::{By, Figures, Group, Row, Sort};
use crate::text::page::optional;
use crate::text::table::Column;
use crate::text::units::share;

impl Tables<'_> {
    pub(super) fn ranges(&mut self, title: &str, rows: &[&Row]) {
        let Some(&&Row { role, is_async, .. }) = rows.first() else { return };
        let (summary, options, width, role) = (self.summary, self.options, self.page.width, role.section());
        let is_major = matches!(role, Role::Host | Role::Device);
        let has_epochs = options.by == By::Step && self.has_epochs();
        self.section(title, rows, if is_major { DEFAULT_ROWS } else { DEFAULT_MINOR_ROWS }, |rows| {
            let figures = || rows.iter().map(|row| &row.figures);
            let has_lines = options.by == By::Line && rows.iter().any(|row| row.location.is_some());
            let crowded = width < WIDE && (matches!(options.by, By::Shape | By::Thread) || has_lines);
            let names = rows.iter().map(|row| (&row.name, &row.category));
            let mut columns = titles(names, if crowded { 0 } else { width });
            columns.extend(has_epochs.then(|| optional("epoch", rows, |row| Some(row.epoch?.to_string()))));
            columns.extend(group_column(rows, summary.health.processes.len() > 1, crowded));
            columns.extend(has_lines.then(|| line_column(rows)));
            columns.push(counts(figures()));
            columns.push(sums("total", figures(), |row| row.inclusive_s));
            let own = |row: &Figures| row.self_s.unwrap_or(0.0);
            // Elsewhere it shows only if the order would be a riddle without it.
            let is_out_of_order =
                options.sort == Sort::Own && !figures().is_sorted_by(|a, b| a.inclusive_s >= b.inclusive_s);
            if !is_async && (role == Role::Host || is_out_of_order) {
                columns.push(sums("self", figures(), own));
            }
            if is_major && !is_async {
                let base = if role == Role::Host { summary.host_base_s() } else { summary.device_s };
                columns.push(Column::figures("%", rows.iter().map(|row| share(own(&row.figures), base))));
            }
            let has_device = role == Role::Host && summary.device_s > 0.0;
            if has_device {
                columns.push(times("device", figures(), |row| row.device_s));
            }
            let spread: &[Sort] = match () {
                () if width >= WIDE => &[Sort::Mean, Sort::P50, Sort::P99, Sort::Max],
                () if crowded => &[],
                () if has_device => &[Sort::P50],
                () => &[Sort::P50, Sort::P99],
            };
            let sorted_by = Some(options.sort)
                .filter(|sort| !spread.contains(sort) && (has_device || *sort != Sort::OwnDevice));
            for sort in spread.iter().copied().chain(sorted_by) {
                columns
                    .extend(extra_header(sort).map(|header| times(header, figures(), |row| sort.key(row))));
            }
            columns
        });
    }
}

/// The header of a figure that not every table shows.
fn extra_header(sort: Sort) -> Option<&'static str> {
    match sort {
        Sort::OwnDevice => Some("self dev"),
        Sort::Mean => Some("mean"),
        Sort::Min => Some("min"),
        Sort::P50 => Some("p50"),
        Sort::P90 => Some("p90"),
        Sort::P99 => Some("p99"),
        Sort::Max => Some("max"),
        Sort::Own | Sort::Total | Sort::Device | Sort::Count | Sort::Name => None,
    }
}

pub fn group_column(rows: &[&Row], several_processes: bool, crowded: bool) -> Option<Column> {
    let label = |thread: &str| if crowded { briefly(thread) } else { thread.into() };
    let cells = rows.iter().map(|row| match &row.group {
        Group::Thread { process, thread, .. } if several_processes => format!("{process}, {}", label(thread)),
        Group::Thread { thread, .. } => label(thread),
        Group::Shape { shape: Some(shape) } => dimensions(shape),
        Group::Step { step: Some(step) } => step.to_string(),
        _ => "-".into(),
    });
    match rows.iter().map(|row| &row.group).find(|&group| *group != Group::None)? {
        Group::None => None,
        Group::Shape { .. } => Some(Column::text("shape", cells)),
        Group::Thread { .. } => Some(Column::text("thread", cells)),
        Group::Step { .. } => Some(Column::figures("step", cells)),
    }
}

/// Without the folders that all have in common.
fn line_column(rows: &[&Row]) -> Column {
    let locations = || rows.iter().map(|row| row.location.as_deref());
    let first = locations().flatten().next().unwrap_or_default();
    let mut folders = first.rmatch_indices('/').map(|(end, _)| &first[..=end]);
    let common = folders.find(|folder| locations().flatten().all(|location| location.starts_with(folder)));
    let cell =
        |location: Option<&str>| location.map_or("-", |text| &text[common.map_or(0, str::len)..]).into();
    Column::text("line", locations().map(cell))
}

/// PyTorch's `thread 7 (python3)` as `7`: the id is what tells threads apart, and shortening would cut it out.
fn briefly(thread: &str) -> String {
    let id = thread.strip_prefix("thread ").and_then(|rest| rest.split_once(" (")).map(|(id, _)| id);
    id.filter(|id| id.parse::<i64>().is_ok()).unwrap_or(thread).into()
}

/// `[[2, 3], [], [4], []]` as `2x3, -, 4`. Any other spelling stays as it is.
fn dimensions(shape: &str) -> String {
    let Ok(inputs) = serde_json::from_str::<Vec<Vec<i64>>>(shape) else { return shape.into() };
    let shown = inputs.iter().rposition(|sizes| !sizes.is_empty()).map_or(0, |last| last + 1);
    let input = |sizes: &Vec<i64>| match sizes.is_empty() {
        true => "-".into(),
        false => sizes.iter().map(i64::to_string).collect::<Vec<_>>().join("x"),
    };
    if shown == 0 {
        shape.into()
    } else {
        inputs[..shown].iter().map(input).collect::<Vec<String>>().join(", ")
    }
}
