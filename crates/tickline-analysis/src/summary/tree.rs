//! Lists the call tree, each parent before its children and by default the longest first. Nothing here recurses.

use std::cmp::Reverse;

use schemars::JsonSchema;
use serde::Serialize;
use tickline_trace::model::{Role, seconds};

use super::partial::Nodes;
use super::sampled::{SampledRow, Trees};
use super::{Figures, Options, Sort};

/// The ranges with one path of names.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct TreeRow {
    /// The last name on the path.
    pub name: String,
    pub category: String,
    pub role: Role,
    /// How many names come before it. Its parent is the nearest earlier row with one fewer.
    pub depth: usize,
    /// The figures of the ranges that ended. One that outlasts its parent is counted where it spent longest.
    #[serde(flatten)]
    pub figures: Figures,
    pub open_ranges: u64,
    pub so_far_s: f64,
    /// The functions and waits that its self time divides into, if it has samples.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sampled: Vec<SampledRow>,
}

pub fn rows(nodes: &Nodes, samples: &Trees, options: &Options) -> Vec<TreeRow> {
    let weight = |index: usize| nodes[index].stats.total + i128::from(nodes[index].open_ns);
    let key = |index: usize| nodes.get_index(index).expect("the index is in range").0;
    let is_ranked = !matches!(options.sort, Sort::Own | Sort::Name);
    let rank = |index: usize| {
        Reverse(is_ranked.then(|| options.sort.rank(key(index).2, &nodes[index].stats.figures(false))))
    };
    let is_used = |index: usize| nodes[index].stats.count + nodes[index].open > 0 || weight(index) > 0;
    let mut heaviest: Vec<usize> =
        (0..nodes.len()).filter(|&index| is_used(index) && options.admits(&key(index).1.0)).collect();
    heaviest.sort_by_cached_key(|&index| (key(index).2 == Role::Wrapper, rank(index), -weight(index), index));
    heaviest.truncate(options.top.unwrap_or(usize::MAX));

    // A row is shown with its whole path.
    let (mut shown, mut children) = (vec![false; nodes.len()], vec![Vec::new(); nodes.len() + 1]);
    let root = nodes.len();
    for mut index in heaviest {
        while index != root && !std::mem::replace(&mut shown[index], true) {
            let parent = key(index).0.map_or(root, |parent| parent as usize);
            children[parent].push(index);
            index = parent;
        }
    }
    let mut rows = Vec::new();
    let mut pending = vec![(root, 0)];
    while let Some((index, level)) = pending.pop() {
        children[index].sort_by_cached_key(|&child| {
            let weight = if options.sort == Sort::Name { 0 } else { weight(child) };
            (key(child).2.section(), rank(child), -weight, &key(child).1)
        });
        pending.extend(children[index].iter().rev().map(|&child| (child, level + 1)));
        if index != root {
            let ((name, category), node) = (key(index).1.clone(), &nodes[index]);
            let (figures, so_far_s) = (node.stats.figures(false), seconds(node.open_ns));
            rows.push(TreeRow {
                name,
                category,
                role: key(index).2,
                depth: level - 1,
                figures,
                open_ranges: node.open,
                so_far_s,
                sampled: samples.under_range(index, (node.open == 0).then_some(node.stats.own())),
            });
        }
    }
    rows
}
