//! The tables of sampled figures. Each such figure begins with `~`.

use tickline_trace::model::samples::State;

use super::{DEFAULT_ROWS, Tables};
use crate::common::sampled::file_name;
use crate::summary::{Elsewhere, LineRow, PartKind, Sampled, SampledRow, WallPart, place_of};
use crate::text::fitting::elide;
use crate::text::table::Column;
use crate::text::units::{count, duration, estimate, share};

/// With fewer samples than this on the main thread, the wall time's parts would be mostly noise.
const FEWEST_SAMPLES: f64 = 5.0;
const NARROWEST_CALLEE: usize = 10;
const BUSY_ROWS: usize = 5;
const WAITING_ROWS: usize = 3;
/// The shares of the wall time from which another thread's work and its wait are shown.
const LEAST_BUSY_SHARE: f64 = 0.01;
const LEAST_WAITING_SHARE: f64 = 0.05;

fn place(line: &LineRow) -> (String, Option<String>) {
    (place_of(&line.file, line.line, &line.function), line.calls.clone())
}

fn estimates<T>(header: &str, rows: &[T], figure: impl Fn(&T) -> Option<f64>) -> Column {
    Column::figures(
        header,
        rows.iter().map(|row| figure(row).filter(|&time| time > 0.0).map_or("-".into(), estimate)),
    )
}

fn errors<T>(rows: &[T], error: impl Fn(&T) -> Option<f64>) -> Column {
    Column::figures("±", rows.iter().map(|row| error(row).map_or("-".into(), duration)))
}

fn states<T>(header: &str, rows: &[T], state: impl Fn(&T) -> Option<State>) -> Column {
    Column::figures(header, rows.iter().map(|row| state(row).map_or("-", State::label).into()))
}

/// The places and, if any has one and they leave enough of `room`, their callees.
fn places<T>(rows: &[T], room: usize, of: impl Fn(&T) -> (String, Option<String>)) -> Vec<Column> {
    let (places, callees): (Vec<String>, Vec<_>) = rows.iter().map(of).unzip();
    let left = room.saturating_sub(places.iter().map(|place| place.chars().count()).max().unwrap_or(0));
    let is_shown = left >= NARROWEST_CALLEE && callees.iter().any(Option::is_some);
    let callees = callees.into_iter().map(|callee| elide(&callee.unwrap_or_default(), left));
    [Column::text("place", places)]
        .into_iter()
        .chain(is_shown.then(|| Column::text("mostly in", callees)))
        .collect()
}

impl Tables<'_> {
    /// The lines with which the default table begins.
    pub(super) fn account(&mut self) {
        let Sampled { sample_rate_hz, wall_parts, wall_states, members, .. } = &self.summary.sampled;
        let sampled_s: f64 = wall_states.iter().map(|state| state.wall_s).sum();
        let Some(rate) = sample_rate_hz.filter(|rate| sampled_s * rate >= FEWEST_SAMPLES) else { return };
        let (wall_s, width) = (self.summary.wall_s.unwrap_or(sampled_s), self.page.width);
        let whose =
            if *members > 1 { format!("mean of {members} main threads") } else { "main thread".into() };
        let title =
            format!("Where the wall time of {} went ({whose}; ~ is sampled, at {rate} Hz)", duration(wall_s));
        self.page.table_of_first(usize::MAX, &title, wall_parts, |rows| {
            let mut columns =
                places(rows, width.saturating_sub(36), |row| (row.name.clone(), row.calls.clone()));
            columns.extend([
                states("state", rows, |row| row.state),
                estimates("time", rows, |row| Some(row.wall_s)),
                errors(rows, |row| row.error_s),
                Column::figures("%", rows.iter().map(|row| share(row.wall_s, wall_s))),
            ]);
            columns
        });
        let shares = wall_states.iter().filter(|state| state.wall_s >= 0.005 * wall_s).map(|state| {
            format!(
                "{} {} ({:.0}%)",
                state.state.label(),
                estimate(state.wall_s),
                100.0 * state.wall_s / wall_s
            )
        });
        self.page.paragraph(&format!("By state: {}", Vec::from_iter(shares).join(", ")));
        let lacks_lines = |part: &WallPart| part.kind == PartKind::Line && part.location.is_none();
        if wall_parts.iter().any(|part| lacks_lines(part) && part.wall_s >= wall_s / 4.0) {
            self.page.paragraph("To see the lines of a binary, compile it with -g and do not strip it.");
        }
        self.other_threads(wall_s * *members as f64, wall_s);
        // Operators say more than the functions inside them.
        if self.summary.ops.is_empty() {
            self.functions(BUSY_ROWS);
        }
    }

    /// A wait is that of one thread, since a pool's would add up to many times the run.
    fn other_threads(&mut self, all_wall_s: f64, wall_s: f64) {
        let width = self.page.width;
        let Sampled { lines, lineless, .. } = &self.summary.sampled;
        let of_programs = lineless
            .iter()
            .map(|(name, elsewhere)| ((format!("({name}, no known line of yours)"), None), elsewhere));
        let all = lines.iter().map(|line| (place(line), &line.elsewhere)).chain(of_programs);
        let wait_s = |elsewhere: &Elsewhere| elsewhere.wait.map_or(0.0, |(time, _)| time);
        let (mut busy, mut waiting): (Vec<_>, Vec<_>) =
            all.partition(|(_, elsewhere)| elsewhere.running_s >= LEAST_BUSY_SHARE * all_wall_s);
        busy.sort_by(|a, b| b.1.running_s.total_cmp(&a.1.running_s));
        waiting.extend(busy.drain(busy.len().min(self.page.rows(BUSY_ROWS))..));
        waiting.retain(|(_, elsewhere)| wait_s(elsewhere) >= LEAST_WAITING_SHARE * wall_s);
        waiting.sort_by(|a, b| wait_s(b.1).total_cmp(&wait_s(a.1)));
        busy.extend(waiting.into_iter().take(self.page.rows(WAITING_ROWS)));
        let title = "Other threads and processes (running is a sum, waiting the longest)";
        self.page.table_of_first(usize::MAX, title, &busy, |rows| {
            let mut columns = places(rows, width.saturating_sub(36), |(place, _)| place.clone());
            columns.extend([
                Column::figures("threads", rows.iter().map(|(_, elsewhere)| count(elsewhere.threads))),
                estimates("running", rows, |(_, elsewhere)| Some(elsewhere.running_s)),
                estimates("waiting", rows, |(_, elsewhere)| Some(wait_s(elsewhere))),
                states("in", rows, |(_, elsewhere)| Some(elsewhere.wait?.1)),
            ]);
            columns
        });
    }

    /// Shows no more than `default_rows`, and does not count the rest, which are mostly a sample each.
    pub(super) fn functions(&mut self, default_rows: usize) {
        let all = &self.summary.sampled.functions;
        // Where perf's events are refused, most of the threads' time on a core is in no known function.
        let of_threads: f64 = self.summary.threads.iter().filter_map(|thread| thread.states.running_s).sum();
        let running_s = of_threads.max(all.iter().map(|function| function.running_s).sum());
        let shown = &all
            [..all.partition_point(|function| function.running_s > 0.0).min(self.page.rows(default_rows))];
        let title = format!("Functions on a core (% of {} summed over threads)", estimate(running_s));
        self.page.table_of_first(usize::MAX, &title, shown, |rows| {
            let name = |file: &String| file_name(file).to_owned();
            vec![
                Column::text("function", rows.iter().map(|row| row.name.clone())),
                Column::text("file", rows.iter().map(|row| row.file.as_ref().map(name).unwrap_or_default())),
                estimates("self", rows, |row| Some(row.running_s)),
                errors(rows, |row| Some(row.running_error_s)),
                Column::figures("%", rows.iter().map(|row| share(row.running_s, running_s))),
            ]
        });
    }

    pub(super) fn lines(&mut self) {
        let Sampled { sample_rate_hz, lines, .. } = &self.summary.sampled;
        let Some(rate) = sample_rate_hz else { return };
        let (title, width) =
            (format!("Your lines (summed over threads; ~ is sampled, at {rate} Hz)"), self.page.width);
        self.section(&title, lines, DEFAULT_ROWS, |rows| {
            let has_threads = rows.iter().any(|row| row.elsewhere.threads > 0);
            let mut columns = places(rows, width.saturating_sub(if has_threads { 56 } else { 38 }), place);
            columns.push(states("state", rows, |row| Some(row.state)));
            columns.extend(
                has_threads
                    .then(|| Column::figures("threads", rows.iter().map(|row| count(row.thread_count)))),
            );
            columns.extend([
                estimates("wall", rows, |row| Some(row.wall_s)),
                errors(rows, |row| Some(row.error_s)),
            ]);
            columns.extend(has_threads.then(|| estimates("on main", rows, |row| Some(row.main_s))));
            columns.push(estimates("running", rows, |row| Some(row.running_s)));
            columns
        });
    }

    pub(super) fn thread_states(&mut self) {
        let mut threads: Vec<_> =
            self.summary.threads.iter().filter(|thread| thread.states.running_s.is_some()).collect();
        threads
            .sort_by(|a, b| b.states.running_s.unwrap_or(0.0).total_cmp(&a.states.running_s.unwrap_or(0.0)));
        let has_processes = threads.iter().any(|thread| thread.pid != threads[0].pid);
        self.section("Threads by state (~% of each one's life)", &threads, DEFAULT_ROWS, |rows| {
            let name = |row: &&crate::summary::ThreadRow| match has_processes && !row.main {
                true => format!("{}, {}", row.process, row.label()),
                false => row.label(),
            };
            let mut columns = vec![
                Column::text("thread", rows.iter().map(name)),
                Column::figures("life", rows.iter().map(|row| duration(row.wall_s))),
            ];
            for state in
                State::ALL.into_iter().filter(|&state| rows.iter().any(|row| row.states.time_in(state) > 0.0))
            {
                let header = if state == State::OtherWait { "other" } else { state.label() };
                columns.push(Column::figures(
                    header,
                    rows.iter().map(|row| share(row.states.time_in(state), row.wall_s)),
                ));
            }
            columns.push(Column::figures(
                "±",
                rows.iter().map(|row| share(row.states.states_error_s.unwrap_or(0.0), row.wall_s)),
            ));
            columns
        });
    }

    pub(super) fn sampled_tree(&mut self, title: &str, rows: &[SampledRow]) {
        let whole_s: f64 = rows.iter().map(|row| row.self_s).sum();
        let least_s = least_shown_s(rows.iter(), self.page.rows(DEFAULT_ROWS), whole_s);
        let shown: Vec<_> = rows.iter().filter(|row| row.total_s >= least_s).collect();
        self.page.table_of_first(
            usize::MAX,
            &format!("{title} (% of {})", estimate(whole_s)),
            &shown,
            |rows| {
                vec![
                    Column::indented(
                        "name",
                        rows.iter().map(|row| (row.name.clone(), row.depth.min(12) * 2)),
                    ),
                    estimates("total", rows, |row| Some(row.total_s)),
                    errors(rows, |row| Some(row.error_s)),
                    estimates("self", rows, |row| Some(row.self_s)),
                    Column::figures("%", rows.iter().map(|row| share(row.total_s, whole_s))),
                ]
            },
        );
    }
}

/// The total from which about `most` of `rows` are left, and none that is a trifle of `whole_s`.
pub(super) fn least_shown_s<'a>(
    rows: impl Iterator<Item = &'a SampledRow>,
    most: usize,
    whole_s: f64,
) -> f64 {
    let mut totals: Vec<f64> = rows.map(|row| row.total_s).collect();
    totals.sort_by(|a, b| b.total_cmp(a));
    totals.get(most).map_or(0.0, |first_left_out| first_left_out.next_up()).max(0.002 * whole_s)
}
