//! The critical path as tables.

use tickline_trace::model::Role;
use tickline_trace::model::symbols::short_name;
use tickline_trace::model::wording::percent;

use super::{Critical, CriticalOp};
use crate::text::page::{Page, times};
use crate::text::table::Column;
use crate::text::units::{count, duration, share};

const DEFAULT_ROWS: usize = 15;

pub fn render(critical: &Critical, is_scaled: bool, top: Option<usize>, width: usize) -> String {
    let (mut page, span_s) = (Page::new(top, width), critical.span_s);
    if critical.ops.is_empty() {
        page.paragraph("No range lies in that time, so there is no path.");
    } else if is_scaled {
        let (change_s, predicted) = (critical.predicted_s - span_s, duration(critical.predicted_s));
        let change = format!("{} ({})", duration(change_s.abs()), percent(change_s.abs(), span_s));
        let way = if change_s > 0.0 { "more" } else { "less" };
        page.paragraph(&format!(
            "With those times scaled, {} would become {predicted}, which is {change} {way}.",
            duration(span_s)
        ));
    }
    page.findings(&critical.findings);
    let title = format!("Critical path (% of {} from the first event to the last)", duration(span_s));
    page.table_of_first(page.rows(DEFAULT_ROWS), &title, &critical.ops, |rows| {
        let name = |row: &CriticalOp| {
            if row.role == Role::Device { short_name(&row.name) } else { row.name.clone() }
        };
        let mut columns = vec![
            Column::text("name", rows.iter().map(name)),
            Column::text("category", rows.iter().map(|row| row.category.clone())),
            times("on path", rows, |row| row.critical_s),
            Column::figures("%", rows.iter().map(|row| share(row.critical_s, span_s))),
        ];
        columns.extend(is_scaled.then(|| times("predicted", rows, |row| row.predicted_s)));
        columns
    });
    let lanes = if critical.has_branches { &critical.lanes[..] } else { &[] };
    page.table("Where it runs", lanes, |rows| {
        let are_several = critical.process_count > 1;
        let mut columns = Vec::from_iter(
            are_several.then(|| Column::text("process", rows.iter().map(|row| row.process.clone()))),
        );
        columns.push(Column::text("thread or stream", rows.iter().map(|row| row.name.clone())));
        columns.push(times("on path", rows, |row| row.critical_s));
        columns.push(Column::figures("%", rows.iter().map(|row| share(row.critical_s, span_s))));
        columns
    });
    let assumed = critical.assumptions.iter().map(|each| format!("{} ({})", each.text, count(each.count)));
    page.list("Assumed where the trace does not say (and how often)", &Vec::from_iter(assumed));
    page.finish(&[], &critical.health)
}
