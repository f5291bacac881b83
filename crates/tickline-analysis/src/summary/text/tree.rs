//! The table of ranges by path.

use tickline_trace::model::Role;

use super::names::qualified;
use super::sampled::least_shown_s;
use super::{DEFAULT_ROWS, DEFAULT_TREE_ROWS, Tables, counts, sums, times};
use crate::summary::{Figures, Sort, TreeRow};
use crate::text::table::Column;
use crate::text::units::{duration, estimate, share};

/// What makes a path worth showing. By default that is its total, with the time of what is still open.
pub(super) fn rank(row: &TreeRow, sort: Sort) -> impl Ord + Copy + use<> {
    let so_far = Figures { inclusive_s: row.figures.total_s + row.so_far_s, ..row.figures };
    let sort = if matches!(sort, Sort::Own | Sort::Name) { Sort::Total } else { sort };
    sort.rank(row.role, &so_far)
}

impl Tables<'_> {
    pub(super) fn tree(&mut self, title: &str, rows: &[&TreeRow]) {
        // A parent ranks as high as anything under it, so the first rows still form a tree.
        let mut ranks: Vec<_> = rows.iter().map(|row| rank(row, self.options.sort)).collect();
        let mut below: Vec<usize> = Vec::new();
        for index in (0..rows.len()).rev() {
            while let Some(child) = below.pop_if(|child| rows[*child].depth > rows[index].depth) {
                ranks[index] = ranks[index].max(ranks[child]);
            }
            below.push(index);
        }
        let mut order: Vec<usize> = (0..rows.len()).collect();
        order.sort_by_key(|&index| std::cmp::Reverse(ranks[index]));
        let shown = rows.len().min(self.page.rows(DEFAULT_TREE_ROWS));
        order[..shown].sort_unstable();
        let ordered: Vec<&TreeRow> = order.into_iter().map(|index| rows[index]).collect();
        let (host_s, device_s) = (self.summary.host_base_s(), self.summary.device_s);
        let has_device = rows.iter().any(|row| row.figures.device_s > 0.0);
        let calls = ordered[..shown].iter().flat_map(|row| &row.sampled);
        let least_s = least_shown_s(calls, self.page.rows(DEFAULT_ROWS), host_s);
        self.section(title, &ordered, DEFAULT_TREE_ROWS, |rows| {
            let figures = || rows.iter().map(|row| &row.figures);
            let names =
                without_parents(qualified(rows.iter().map(|row| (&row.name, &row.category)), 0), rows);
            let name = |(name, row): (String, &&TreeRow)| {
                (name + if row.open_ranges > 0 { " (open)" } else { "" }, row.depth.min(12) * 2)
            };
            let own_share = |row: &&TreeRow| match row.figures.self_s {
                Some(own) if row.role.section() == Role::Host && (row.figures.count > 0 || own > 0.0) => {
                    share(own, host_s)
                }
                _ if row.role == Role::Device => share(row.figures.total_s, device_s),
                _ => "-".into(),
            };
            let mut columns = vec![
                Column::indented("name", names.into_iter().zip(rows).map(name)),
                counts(figures()),
                sums("total", figures(), |row| row.total_s),
                sums("self", figures(), |row| row.self_s.unwrap_or(0.0)),
                Column::figures("%", rows.iter().map(own_share)),
                times("p50", figures(), |row| row.p50_s),
                if has_device {
                    sums("device", figures(), |row| row.device_s)
                } else {
                    times("p99", figures(), |row| row.p99_s)
                },
            ];
            add_sampled(&mut columns, rows, least_s, host_s);
            columns
        });
    }
}

/// Puts under each of `rows` the calls that its self time divides into, with an error in the place of a count.
fn add_sampled(columns: &mut [Column], rows: &[&TreeRow], least_s: f64, host_s: f64) {
    for (index, row) in rows.iter().enumerate().rev() {
        for call in row.sampled.iter().rev().filter(|call| call.total_s >= least_s) {
            let own = if call.self_s > 0.0 { estimate(call.self_s) } else { "-".into() };
            let own_share = if call.self_s > 0.0 && row.open_ranges == 0 {
                format!("~{}", share(call.self_s, host_s))
            } else {
                "-".into()
            };
            let cells = [
                format!("~ {}", call.name),
                format!("±{}", duration(call.error_s)),
                estimate(call.total_s),
                own,
                own_share,
            ];
            let indents = [(row.depth + 1 + call.depth).min(12) * 2].into_iter().chain(std::iter::repeat(0));
            let cells = cells.into_iter().chain(std::iter::repeat(String::new())).zip(indents);
            columns.iter_mut().zip(cells).for_each(|(column, cell)| column.insert(index + 1, cell));
        }
    }
}

/// A module's name is its path, so under `Model.layers` it is enough to show `.0` of `Model.layers.0`.
fn without_parents(names: Vec<String>, rows: &[&TreeRow]) -> Vec<String> {
    let mut path: Vec<&str> = Vec::new();
    let shortened = names.into_iter().zip(rows).map(|(name, row)| {
        path.truncate(row.depth);
        let rest =
            path.last().and_then(|parent| name.strip_prefix(parent)).filter(|rest| rest.starts_with('.'));
        path.push(&row.name);
        rest.unwrap_or(&name).to_owned()
    });
    shortened.collect()
}
