//! The rows of the host's time that is in no range's figures, so that the shares are of all of it.

use tickline_trace::model::Role;

use crate::summary::{By, Figures, Group, OUTSIDE, Options, Row, STILL_OPEN, Sort, Summary, TreeRow};

fn figures(time: f64) -> Figures {
    Figures { total_s: time, inclusive_s: time, self_s: Some(time), ..Figures::default() }
}

fn named(outside_s: f64, open_s: f64, options: &Options) -> impl Iterator<Item = (&'static str, Figures)> {
    let rows = [(OUTSIDE, outside_s), (STILL_OPEN, open_s)].into_iter();
    rows.filter(|&(name, time)| time > 0.0 && options.admits(name)).map(|(name, time)| (name, figures(time)))
}

pub fn rows(summary: &Summary, options: &Options) -> Vec<Row> {
    let in_group = |outside_s, open_s, group: Group| {
        named(outside_s, open_s, options).map(move |(name, figures)| Row {
            name: name.into(),
            group: group.clone(),
            figures,
            ..Row::default()
        })
    };
    if options.by != By::Thread {
        return in_group(summary.outside_s, summary.open_s, Group::None).collect();
    }
    let threads = summary.threads.iter().filter(|thread| thread.in_shares);
    threads
        .flat_map(|thread| {
            let group = Group::Thread {
                process: thread.process.clone(),
                pid: thread.pid.clone(),
                thread: thread.label(),
            };
            in_group(thread.outside_s, thread.open_s, group)
        })
        .collect()
}

pub fn tree_rows(summary: &Summary, options: &Options) -> Vec<TreeRow> {
    let row = |(name, figures): (&str, Figures)| {
        let sampled = if name == OUTSIDE { summary.outside_tree.clone() } else { Vec::new() };
        TreeRow { name: name.into(), figures, sampled, ..TreeRow::default() }
    };
    named(summary.outside_s, summary.open_s, options).map(row).collect()
}

/// `ranges` with `unranged` in their places. They make no table by themselves.
pub fn among_rows<'a>(unranged: &'a [Row], mut ranges: Vec<&'a Row>, sort: Sort) -> Vec<&'a Row> {
    if !ranges.is_empty() {
        ranges.splice(..0, unranged);
        ranges.sort_by_key(|row| std::cmp::Reverse(sort.rank(Role::Host, &row.figures)));
    }
    ranges
}

/// As [`among_rows`], for a tree.
pub fn among_paths<'a>(unranged: &'a [TreeRow], mut paths: Vec<&'a TreeRow>, sort: Sort) -> Vec<&'a TreeRow> {
    let rank = |row: &TreeRow| super::tree::rank(row, sort);
    for row in if paths.is_empty() { &[] } else { unranged } {
        let place = paths.iter().position(|path| path.depth == 0 && rank(path) < rank(row));
        paths.insert(place.unwrap_or(paths.len()), row);
    }
    paths
}
