//! The result of `diff` or `compare`, for a terminal or as Markdown.

use tickline_trace::model::Role;

use super::{Change, Changes, FunctionChange, Row, Sum, Total, Trial, Verdict};
use crate::common::sampled::file_name;
use crate::text::page::{DEFAULT_ROWS, Page, times};
use crate::text::table::Column;
use crate::text::units::{count, duration, estimate};
use crate::text::{health, markdown};

const FUNCTIONS: &str = "Your functions, sampled";

/// `sides` names the base and the new one, and `top` is the most rows of each table.
pub fn render(changes: &Changes, [base, new]: [&str; 2], top: Option<usize>, width: usize) -> String {
    let mut page = Page::new(top, width);
    page.list(&introduction(changes.trial), &[format!("base: {base}"), format!("new: {new}")]);
    page.table_of_first(usize::MAX, "Totals", &changes.totals, total_columns);
    for (title, rows) in sections(changes) {
        page.table(title, &rows, row_columns);
    }
    page.table_of_first(page.rows(function_rows(changes)), FUNCTIONS, &changes.functions, function_columns);
    changes.trial.and_then(outcome).iter().for_each(|outcome| page.paragraph(outcome));
    page.finish(&changes.findings, &changes.health)
}

/// As [`render`], with the outcome first.
pub fn markdown(changes: &Changes, sides: [&str; 2], top: Option<usize>) -> String {
    let [base, new] = sides.map(markdown::code);
    let mut blocks =
        Vec::from_iter(changes.trial.and_then(outcome).map(|outcome| format!("### {outcome}\n")));
    blocks.push(format!("{}\n\n- base: {base}\n- new: {new}\n", introduction(changes.trial)));
    if !changes.totals.is_empty() {
        blocks.push(format!("#### Totals\n\n{}", markdown::table(&total_columns(&changes.totals))));
    }
    for (title, rows) in sections(changes).into_iter().filter(|(_, rows)| !rows.is_empty()) {
        let (shown, left) = rows.split_at(rows.len().min(top.unwrap_or(DEFAULT_ROWS)));
        blocks.push(format!("#### {title}\n\n{}", markdown::table(&row_columns(shown))));
        blocks.extend((!left.is_empty()).then(|| format!("… and {} more\n", count(left.len() as u64))));
    }
    if !changes.functions.is_empty() {
        let shown = &changes.functions[..changes.functions.len().min(top.unwrap_or(function_rows(changes)))];
        blocks.push(format!("#### {FUNCTIONS}\n\n{}", markdown::table(&function_columns(shown))));
    }
    blocks.extend(changes.findings.iter().map(|finding| format!("{finding}\n")));
    // Unwrapped, no line of it can begin with users' text and end the block.
    blocks.push(format!("```text\n{}```\n", health::render(&changes.health, usize::MAX)));
    blocks.join("\n")
}

fn introduction(trial: Option<Trial>) -> String {
    match trial {
        Some(Trial { runs, confidence_pct, .. }) => {
            format!(
                "Means of {runs} runs each. All intervals hold together with {confidence_pct}% confidence."
            )
        }
        None => "One trace on each side, so any change may be noise.".into(),
    }
}

fn outcome(trial: Trial) -> Option<String> {
    let limit = trial.fail_above_pct?;
    Some(match trial.regression {
        true => format!("Regression: slower by more than {limit}% with confidence"),
        false => format!("Passed: nothing is shown to be slower by more than {limit}%"),
    })
}

fn sections(changes: &Changes) -> Vec<(&'static str, Vec<&Row>)> {
    let rows = |wanted: &dyn Fn(&Row) -> bool| changes.ops.iter().filter(|row| wanted(row)).collect();
    let is_on = |role: Role, row: &Row| row.role.section() == role && !row.is_async;
    let has_work = changes.totals.iter().any(|total| total.name == Sum::Device);
    vec![
        ("Host ranges, by self time", rows(&|row| is_on(Role::Host, row))),
        ("Device work", rows(&|row| is_on(Role::Device, row))),
        ("Device ranges, by self time", rows(&|row| !has_work && is_on(Role::DeviceRange, row))),
        ("Start/end ranges", rows(&|row| row.is_async)),
    ]
}

fn total_columns(totals: &[Total]) -> Vec<Column> {
    let name = |total: &Total| match total.name {
        Sum::Wall => "wall time".into(),
        Sum::Host => "all host ranges".into(),
        Sum::Device => "all device work".into(),
        Sum::Step => "steady step".into(),
    };
    let changes: Vec<Change> = totals.iter().map(|total| total.change).collect();
    [Column::text("name", totals.iter().map(name))]
        .into_iter()
        .chain(change_columns(&changes, duration))
        .collect()
}

fn row_columns(rows: &[&Row]) -> Vec<Column> {
    let name = |row: &&Row| match rows
        .iter()
        .any(|other| other.name == row.name && other.category != row.category)
    {
        true if !row.category.is_empty() => format!("{} [{}]", row.name, row.category),
        _ => row.name.clone(),
    };
    let counts = |row: &&Row| match row.base_count == row.new_count {
        true => count(row.base_count),
        false => format!("{}→{}", count(row.base_count), count(row.new_count)),
    };
    let mut columns = vec![Column::text("name", rows.iter().map(name))];
    // Beside an interval, counts are worth their room only when they changed.
    if rows.iter().any(|row| row.change.evidence.is_none() || row.base_count != row.new_count) {
        columns.push(Column::figures("count", rows.iter().map(counts)));
    }
    columns.extend(change_columns(&rows.iter().map(|row| row.change).collect::<Vec<_>>(), duration));
    columns
}

fn function_rows(changes: &Changes) -> usize {
    if changes.ops.is_empty() { DEFAULT_ROWS } else { DEFAULT_ROWS / 2 }
}

fn function_columns(rows: &[FunctionChange]) -> Vec<Column> {
    let name = |row: &FunctionChange| match &row.location {
        Some(location) => format!("{} ({})", row.name, file_name(location)),
        None => row.name.clone(),
    };
    let mut columns = vec![Column::text("function", rows.iter().map(name))];
    columns.extend(change_columns(&rows.iter().map(|row| row.change).collect::<Vec<_>>(), estimate));
    // An interval includes the error.
    columns.extend(
        rows.iter().any(|row| row.change.evidence.is_none()).then(|| times("±", rows, |row| row.error_s)),
    );
    columns
}

fn signed(percent: f64) -> String {
    match percent.abs() {
        ..0.05 => "0.0".into(),
        ..99.95 => format!("{percent:+.1}"),
        _ => format!("{percent:+.0}"),
    }
}

fn change_columns(changes: &[Change], time: fn(f64) -> String) -> Vec<Column> {
    let column = |header, cell: &dyn Fn(&Change) -> String| Column::figures(header, changes.iter().map(cell));
    let percent = |change: &Change| change.change_pct.map_or("-".into(), |percent| signed(percent) + "%");
    let mut columns =
        vec![column("base", &|change| time(change.base_s)), column("new", &|change| time(change.new_s))];
    if changes.iter().any(|change| change.evidence.is_some()) {
        columns.extend([
            column("change", &percent),
            column("interval", &interval),
            column("verdict", &verdict),
        ]);
    } else {
        let sign = |change: &Change| if change.difference_s() > 0.0 { "+" } else { "" };
        columns
            .push(column("difference", &|change| sign(change).to_owned() + &duration(change.difference_s())));
        columns.push(column("change", &|change| match change.verdict {
            Verdict::Added | Verdict::Removed | Verdict::Unclear => verdict(change),
            _ => percent(change),
        }));
    }
    columns
}

fn interval(change: &Change) -> String {
    match change.evidence.map(|evidence| (evidence.low_pct, evidence.high_pct)) {
        Some((Some(low), high)) => format!("{} to {}", signed(low), high.map_or("∞".into(), signed)),
        _ => "-".into(),
    }
}

fn verdict(change: &Change) -> String {
    let word = match change.verdict {
        Verdict::Slower if change.is_regression() => "SLOWER",
        Verdict::Slower => "slower",
        Verdict::Faster => "faster",
        Verdict::Same if change.evidence.is_some_and(|evidence| evidence.minor) => "minor",
        Verdict::Same => "same",
        Verdict::Unclear => "unclear",
        Verdict::Added => "added",
        Verdict::Removed => "removed",
    };
    word.into()
}
