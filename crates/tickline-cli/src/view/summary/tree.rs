//! The table of ranges by path.

use tickline_analysis::model::Role;
use tickline_analysis::summary::TreeRow;

use super::names::qualified;
use super::{DEFAULT_TREE_ROWS, Tables, times};
use crate::view::table::Column;
use crate::view::units::{count, share};

impl Tables<'_> {
    pub(super) fn tree(&mut self, title: &str, rows: &[&TreeRow]) {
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
            let names =
                without_parents(qualified(rows.iter().map(|row| (&row.name, &row.category)), 0), rows);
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
