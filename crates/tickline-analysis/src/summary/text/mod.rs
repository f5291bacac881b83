//! A summary as tables: host ranges, device work, and whatever else the trace has.

mod names;
mod nothing;
mod ranges;
mod sampled;
mod stacks;
mod tree;
mod unranged;
mod work;

use std::borrow::Cow;

use names::titles;
use tickline_trace::model::Role;

use super::{By, Figures, Options, Row, StepRow, Summary, TreeRow};
use crate::text::page::{Page, optional};
use crate::text::table::Column;
use crate::text::units::{amount, count, counted, duration, number, size};

const DEFAULT_ROWS: usize = 25;
const DEFAULT_TREE_ROWS: usize = 60;
/// For the tables that are only a glance: marks, counters and the like.
const DEFAULT_MINOR_ROWS: usize = 8;
/// From this width on there is room for more columns.
const WIDE: usize = 110;

struct Tables<'a> {
    summary: &'a Summary,
    options: &'a Options,
    page: Page,
}

/// `top` is the most rows of each table.
pub fn render(summary: &Summary, options: &Options, top: Option<usize>, width: usize) -> String {
    let summary = &*if options.tree { Cow::Borrowed(summary) } else { summary.by_operator(options.sort) };
    let mut tables = Tables { summary, options, page: Page::new(top, width) };
    let of = |role: Role, is_async: bool| -> Vec<&Row> {
        summary.ops.iter().filter(|row| row.role.section() == role && row.is_async == is_async).collect()
    };
    tables.page.findings(&summary.findings);
    let stacks_lead = stacks::are_the_news(summary);
    if stacks_lead {
        stacks::add_to(&mut tables.page, summary);
    }
    match options.by {
        By::Name if !options.tree && options.filter.is_none() => tables.account(),
        By::Line => tables.lines(),
        _ => {}
    }
    if let Some(tree) = &summary.tree {
        // A path is listed by its outermost range.
        let paths = || tree.chunk_by(|_, next| next.depth > 0);
        let under = |roles: &[Role]| -> Vec<&TreeRow> {
            paths().filter(|path| roles.contains(&path[0].role.section())).flatten().collect()
        };
        let unranged = unranged::tree_rows(summary, options);
        let host = unranged::among_paths(&unranged, under(&[Role::Host]), options.sort);
        tables.tree(&host_title("Host ranges by path", summary), &host);
        if options.filter.is_none() {
            let title = if host.is_empty() {
                "Sampled calls"
            } else {
                "Sampled calls of other threads, outside ranges"
            };
            tables.sampled_tree(title, &summary.other_threads_tree);
        }
        let device =
            format!("Device rows by path (% of {} of work on all streams)", duration(summary.device_s));
        tables.tree(&device, &under(&[Role::Device, Role::DeviceRange]));
        tables.tree("Spans of the whole trace, and sums (in no share)", &under(&[Role::Wrapper]));
    } else {
        let (unranged, device_s) = (unranged::rows(summary, options), duration(summary.device_s));
        let host = unranged::among_rows(&unranged, of(Role::Host, false), options.sort);
        tables.ranges(&host_title("Host ranges", summary), &host);
        if summary.ops.iter().any(|row| row.primitives_s.is_some()) {
            tables.page.paragraph("An operator's self time includes oneDNN's; --tree shows the primitives.");
        }
        tables.ranges(&format!("Device work (% of {device_s} on all streams)"), &of(Role::Device, false));
        tables.work();
        tables.ranges("Device ranges and waits (not work)", &of(Role::DeviceRange, false));
        tables.ranges("Spans of the whole trace, and sums (in no share)", &of(Role::Wrapper, false));
    }
    tables.ranges("Start/end ranges", &summary.ops.iter().filter(|row| row.is_async).collect::<Vec<_>>());
    if !stacks_lead {
        stacks::add_to(&mut tables.page, summary);
    }
    match options.by {
        By::Thread if options.filter.is_none() => tables.thread_states(),
        By::Line => tables.functions(DEFAULT_MINOR_ROWS),
        By::Name if options.filter.is_some() && tables.page.is_empty() => {
            tables.lines();
            tables.functions(DEFAULT_ROWS);
        }
        _ => {}
    }
    tables.marks_and_counters();
    tables.steps(&summary.steps);
    if tables.page.is_empty() {
        tables.explain_nothing();
    }
    tables.page.finish(&[], &summary.health)
}

fn host_title(what: &str, summary: &Summary) -> String {
    let wall = summary.wall_s.map(|wall_s| format!("; wall time {}", duration(wall_s))).unwrap_or_default();
    format!("{what} (% of {} summed over threads{wall})", duration(summary.host_base_s()))
}

fn counts<'a>(rows: impl Iterator<Item = &'a Figures>) -> Column {
    let has_only_time = |row: &Figures| row.count == 0 && row.total_s > 0.0;
    Column::figures("count", rows.map(|row| if has_only_time(row) { "-".into() } else { count(row.count) }))
}

/// A column of a figure that sums time, which a row may have without any call.
fn sums<'a>(
    header: &str,
    rows: impl Iterator<Item = &'a Figures>,
    figure: impl Fn(&Figures) -> f64,
) -> Column {
    let cell =
        |row: &Figures| if row.count > 0 || figure(row) > 0.0 { duration(figure(row)) } else { "-".into() };
    Column::figures(header, rows.map(cell))
}

fn times<'a>(
    header: &str,
    rows: impl Iterator<Item = &'a Figures>,
    figure: impl Fn(&Figures) -> f64,
) -> Column {
    Column::figures(header, rows.map(|row| if row.count > 0 { duration(figure(row)) } else { "-".into() }))
}

impl Tables<'_> {
    fn section<T>(
        &mut self,
        title: &str,
        rows: &[T],
        default_rows: usize,
        columns: impl FnOnce(&[T]) -> Vec<Column>,
    ) {
        self.page.table_of_first(self.page.rows(default_rows), title, rows, columns);
    }

    fn marks_and_counters(&mut self) {
        let width = self.page.width;
        self.section("Marks", &self.summary.marks, DEFAULT_MINOR_ROWS, |rows| {
            let mut columns = titles(rows.iter().map(|row| (&row.name, &row.category)), width);
            columns.push(Column::figures("count", rows.iter().map(|row| count(row.count))));
            columns
        });
        self.section("Counters", &self.summary.counters, DEFAULT_MINOR_ROWS, |rows| {
            let mut columns = titles(rows.iter().map(|row| (&row.name, &row.category)), width);
            columns.push(Column::figures("count", rows.iter().map(|row| count(row.count))));
            let value =
                |name: &str, value| if name.ends_with("_bytes") { size(value) } else { number(value) };
            columns.push(Column::figures("min", rows.iter().map(|row| value(&row.name, row.min))));
            columns.push(Column::figures("max", rows.iter().map(|row| value(&row.name, row.max))));
            columns.push(Column::figures("last", rows.iter().map(|row| value(&row.name, row.last))));
            columns
        });
    }

    fn has_epochs(&self) -> bool {
        self.summary.steps.last().is_some_and(|step| step.epoch > 0)
    }

    fn steps(&mut self, steps: &[StepRow]) {
        if self.options.by == By::Step {
            let has_epochs = self.has_epochs();
            return self.section("Steps", steps, DEFAULT_ROWS, |rows| {
                let numbers = Column::figures("step", rows.iter().map(|row| row.step.to_string()));
                let times = Column::figures("time", rows.iter().map(|row| duration(row.duration_s)));
                let epochs = Column::figures("epoch", rows.iter().map(|row| row.epoch.to_string()));
                let mut columns =
                    Vec::from_iter(has_epochs.then_some(epochs).into_iter().chain([numbers, times]));
                if rows.iter().any(|row| row.flop.is_some()) {
                    columns.push(optional("FLOP", rows, |row| row.flop.map(amount)));
                    columns.push(optional("% peak", rows, |row| row.utilization_pct.map(work::percentage)));
                }
                columns
            });
        }
        let mut sorted = steps.to_vec();
        sorted.sort_by(|a, b| a.duration_s.total_cmp(&b.duration_s));
        if let Some(slowest) = sorted.last().filter(|_| !self.page.is_empty()) {
            let (usual, longest) = (sorted[(sorted.len() - 1) / 2], duration(slowest.duration_s));
            let used = usual.utilization_pct.map(|pct| format!(" (at {pct:.1}% of the peak FLOP/s)"));
            let median = duration(usual.duration_s) + &used.unwrap_or_default();
            let steps = counted(steps.len() as u64, "step");
            self.page
                .paragraph(&format!("{steps}: median {median}, slowest {longest} (step {})", slowest.id()));
        }
    }
}
