//! A summary as tables: host ranges, device work, and whatever else the trace has.

use std::collections::{HashMap, HashSet};

use tickline_analysis::health::{Ending, ProcessHealth};
use tickline_analysis::model::{Role, Window};
use tickline_analysis::summary::{By, Figures, Group, Options, Row, Sort, StepRow, Summary, TreeRow};

use super::page::Page;
use super::stacks;
use super::table::Column;
use super::units::{count, counted, duration, number, share};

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
    let mut tables = Tables { summary, options, page: Page::new(top, width) };
    let of = |role: Role, is_async: bool| -> Vec<&Row> {
        summary.ops.iter().filter(|row| row.role.section() == role && row.is_async == is_async).collect()
    };
    let stacks_lead = stacks::are_the_news(summary);
    if stacks_lead {
        stacks::add_to(&mut tables.page, summary);
    }
    if let Some(tree) = &summary.tree {
        // A path is listed by its outermost range.
        let paths = || tree.chunk_by(|_, next| next.depth > 0);
        let under = |roles: &[Role]| -> Vec<&TreeRow> {
            paths().filter(|path| roles.contains(&path[0].role.section())).flatten().collect()
        };
        let host =
            format!("Host ranges by path (% of {} of self time in all threads)", duration(summary.host_s));
        tables.tree(&host, &under(&[Role::Host]));
        let device =
            format!("Device rows by path (% of {} of work on all streams)", duration(summary.device_s));
        tables.tree(&device, &under(&[Role::Device, Role::DeviceRange]));
        tables.tree("Spans of the whole trace, and sums (in no share)", &under(&[Role::Wrapper]));
    } else {
        let (host_s, device_s) = (duration(summary.host_s), duration(summary.device_s));
        tables.ranges(
            &format!("Host ranges (% of {host_s} of self time in all threads)"),
            &of(Role::Host, false),
        );
        tables.ranges(&format!("Device work (% of {device_s} on all streams)"), &of(Role::Device, false));
        tables.ranges("Annotations and waits on device rows (not work)", &of(Role::DeviceRange, false));
        tables.ranges("Spans of the whole trace, and sums (in no share)", &of(Role::Wrapper, false));
    }
    tables.ranges("Start/end ranges", &summary.ops.iter().filter(|row| row.is_async).collect::<Vec<_>>());
    if !stacks_lead {
        stacks::add_to(&mut tables.page, summary);
    }
    tables.marks_and_counters();
    tables.steps(&summary.steps);
    if tables.page.is_empty() {
        tables.explain_nothing();
    }
    tables.page.finish(&[], &summary.health)
}

/// Names, with the category where it tells rows apart or where `room` columns are enough for it on every row.
fn qualified<'a>(rows: impl Iterator<Item = (&'a String, &'a String)> + Clone, room: usize) -> Vec<String> {
    let mut first_category = HashMap::new();
    let ambiguous: HashSet<_> = (rows.clone())
        .filter(|&(name, category)| *first_category.entry(name).or_insert(category) != category)
        .map(|(name, _)| name)
        .collect();
    let all_fit = rows.clone().all(|(name, category)| name.len() + category.len() + 3 <= room);
    let title = |(name, category): (&String, &String)| {
        if (all_fit || ambiguous.contains(name)) && !category.is_empty() {
            format!("{name} [{category}]")
        } else {
            name.clone()
        }
    };
    rows.map(title).collect()
}

/// Categories are shown only where they differ.
fn titles<'a>(rows: impl Iterator<Item = (&'a String, &'a String)> + Clone, width: usize) -> Vec<Column> {
    const WIDTH_OF_FIGURES: usize = 48;
    let (names, categories): (Vec<_>, Vec<_>) =
        rows.clone().map(|(name, category)| (name.clone(), category.clone())).unzip();
    match categories.windows(2).any(|pair| pair[0] != pair[1]) {
        true if width >= WIDE => vec![Column::text("name", names), Column::text("category", categories)],
        true => vec![Column::text("name", qualified(rows, width.saturating_sub(WIDTH_OF_FIGURES)))],
        false => vec![Column::text("name", names)],
    }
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

    fn ranges(&mut self, title: &str, rows: &[&Row]) {
        let Some(&&Row { role, is_async, .. }) = rows.first() else { return };
        let (summary, options, width, role) = (self.summary, self.options, self.page.width, role.section());
        let is_major = matches!(role, Role::Host | Role::Device);
        self.section(title, rows, if is_major { DEFAULT_ROWS } else { DEFAULT_MINOR_ROWS }, |rows| {
            let figures = || rows.iter().map(|row| &row.figures);
            let mut columns = titles(rows.iter().map(|row| (&row.name, &row.category)), width);
            columns.extend(group_column(rows, summary.health.processes.len() > 1));
            let crowded = width < WIDE && columns.len() > 1 && options.by != By::Step;
            columns.push(Column::figures("count", figures().map(|row| count(row.count))));
            columns.push(times("total", figures(), |row| row.inclusive_s));
            let own = |row: &Figures| row.self_s.unwrap_or(0.0);
            if role == Role::Host && !is_async {
                columns.push(times("self", figures(), own));
            }
            if is_major && !is_async {
                let base = if role == Role::Host { summary.host_s } else { summary.device_s };
                columns.push(Column::figures(
                    "%",
                    rows.iter()
                        .map(|row| share(row.work_s.or(row.host_s).unwrap_or(own(&row.figures)), base)),
                ));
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
            let sorted_by = Some(options.sort).filter(|sort| !spread.contains(sort));
            for sort in spread.iter().copied().chain(sorted_by) {
                columns
                    .extend(extra_header(sort).map(|header| times(header, figures(), |row| sort.key(row))));
            }
            columns
        });
    }

    fn tree(&mut self, title: &str, rows: &[&TreeRow]) {
        // A parent outweighs its children, so the heaviest rows still form a tree.
        let weight = |row: &TreeRow| row.figures.total_s + row.so_far_s;
        let mut order: Vec<usize> = (0..rows.len()).collect();
        let mut path: Vec<f64> = Vec::new();
        let capped: Vec<f64> = (rows.iter())
            .map(|row| {
                path.truncate(row.depth);
                path.push(path.last().map_or(weight(row), |parent| weight(row).min(*parent)));
                path[row.depth]
            })
            .collect();
        order.sort_by(|&a, &b| capped[b].total_cmp(&capped[a]));
        let shown = rows.len().min(self.page.rows(DEFAULT_TREE_ROWS));
        order[..shown].sort_unstable();
        let ordered: Vec<&TreeRow> = order.into_iter().map(|index| rows[index]).collect();
        let (host_s, device_s) = (self.summary.host_s, self.summary.device_s);
        let has_device = rows.iter().any(|row| row.figures.device_s > 0.0);
        self.section(title, &ordered, DEFAULT_TREE_ROWS, |rows| {
            let figures = || rows.iter().map(|row| &row.figures);
            let names = qualified(rows.iter().map(|row| (&row.name, &row.category)), 0);
            let name = |(name, row): (String, &&TreeRow)| {
                (name + if row.open_ranges > 0 { " (open)" } else { "" }, row.depth.min(12) * 2)
            };
            let own_share = |row: &&TreeRow| match row.figures.self_s {
                Some(own) if row.role.section() == Role::Host && row.figures.count > 0 => share(own, host_s),
                _ if row.role == Role::Device => share(row.figures.total_s, device_s),
                _ => "-".into(),
            };
            vec![
                Column::indented("name", names.into_iter().zip(rows).map(name)),
                Column::figures("count", figures().map(|row| count(row.count))),
                times("total", figures(), |row| row.total_s),
                times("self", figures(), |row| row.self_s.unwrap_or(0.0)),
                Column::figures("%", rows.iter().map(own_share)),
                times("p50", figures(), |row| row.p50_s),
                if has_device {
                    times("device", figures(), |row| row.device_s)
                } else {
                    times("p99", figures(), |row| row.p99_s)
                },
            ]
        });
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
            columns.push(Column::figures("min", rows.iter().map(|row| number(row.min))));
            columns.push(Column::figures("max", rows.iter().map(|row| number(row.max))));
            columns.push(Column::figures("last", rows.iter().map(|row| number(row.last))));
            columns
        });
    }

    fn steps(&mut self, steps: &[StepRow]) {
        if self.options.by == By::Step {
            return self.section("Steps", steps, DEFAULT_ROWS, |rows| {
                let numbers = Column::figures("step", rows.iter().map(|row| row.step.to_string()));
                vec![numbers, Column::figures("time", rows.iter().map(|row| duration(row.duration_s)))]
            });
        }
        let mut sorted = steps.to_vec();
        sorted.sort_by(|a, b| a.duration_s.total_cmp(&b.duration_s));
        if let Some(slowest) = sorted.last().filter(|_| !self.page.is_empty()) {
            let (median, longest) =
                (duration(sorted[(sorted.len() - 1) / 2].duration_s), duration(slowest.duration_s));
            let steps = counted(steps.len() as u64, "step");
            self.page
                .paragraph(&format!("{steps}: median {median}, slowest {longest} (step {})", slowest.step));
        }
    }

    fn explain_nothing(&mut self) {
        let health = &self.summary.health;
        let any = |is: fn(&ProcessHealth) -> bool| health.processes.iter().any(is);
        let imported = any(|process| process.clock.is_none() && process.ended == Ending::Unknown);
        let lines: &[&str] = match () {
            () if self.options.filter.is_some() && self.summary.ranges > 0 => &["No name matches --filter."],
            () if self.options.window != Window::default() => {
                &["No range lies between --from and --to, which count from the trace's start."]
            }
            () if imported => &["The trace has no ranges."],
            () if !health.complete => &["No ranges could be read; the notes below say why."],
            () if any(|process| {
                process.signal.is_some() || process.exit_code.is_some_and(|code| code != 0)
            }) =>
            {
                &["No ranges were recorded: the program failed before it finished one."]
            }
            () if any(|process| process.clock.is_some()) => &[
                "No ranges were recorded, although the program reached Tickline.",
                "Check that it was not paused, and that it ran past --delay and had ranges within --duration.",
            ],
            () => &[
                "No ranges were recorded: no process called NVTX, ITT or Tickline.",
                "Mark what to time: `with nvtx.annotate(\"load\")` in Python (pip install nvtx), `nvtx3::scoped_range` in C++ or `tickline::range!` in Rust.",
                "If it has ranges, check that they are switched on: no NVTX_DISABLE, and no `disable` feature.",
                "sudo, ssh and containers drop TICKLINE_OUTPUT and NVTX_INJECTION64_PATH; run `tickline record` inside them.",
                "`tickline doctor` checks this machine, and `tickline demo` shows a run that works.",
            ],
        };
        self.page.list(lines[0], &lines[1..]);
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

fn group_column(rows: &[&Row], several_processes: bool) -> Option<Column> {
    let cells = rows.iter().map(|row| match &row.group {
        Group::Thread { process, thread, .. } if several_processes => format!("{process}, {thread}"),
        Group::Thread { thread, .. } => thread.clone(),
        Group::Shape { shape: Some(shape) } => shape.clone(),
        Group::Step { step: Some(step) } => step.to_string(),
        _ => "-".into(),
    });
    match rows.first()?.group {
        Group::None => None,
        Group::Shape { .. } => Some(Column::text("shape", cells)),
        Group::Thread { .. } => Some(Column::text("thread", cells)),
        Group::Step { .. } => Some(Column::figures("step", cells)),
    }
}
