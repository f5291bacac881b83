//! The flame graph's frames that are no ranges: the threads' other time, and the sampled calls that divide all of it.

use std::cmp::Reverse;

use schemars::JsonSchema;
use serde::Serialize;
use tickline_trace::model::{Interner, Total, seconds};

use super::contents::{Name, SizeBudget};
use super::flame::Flame;
use crate::calls::{Call, Division, Root, SampledCalls};
use crate::summary::Summary;

const MOST_FRAMES: usize = 12_000;

/// The parent's place among the ranges' frames and then these, the name, the total and self seconds, and the
/// total's error unless it is exact.
#[derive(Serialize, JsonSchema)]
pub struct SampledFrame(u32, u32, f64, f64, Option<f64>);

#[derive(Clone, Copy)]
enum Parent {
    /// A place among the ranges' frames.
    Range(usize),
    Node(usize),
}

struct Node<'a> {
    parent: Parent,
    name: Result<&'a Call, Root>,
    total: Total,
    own: Total,
    error_s: Option<f64>,
}

fn graft<'a>(nodes: &mut Vec<Node<'a>>, root: Parent, Division { whole, branches }: Division<'a>) {
    let first = nodes.len();
    nodes.extend(branches.into_iter().map(|branch| Node {
        parent: branch.parent.map_or(root, |parent| Parent::Node(first + parent)),
        name: Ok(branch.call),
        total: branch.total.ns,
        own: branch.own,
        error_s: Some(branch.total.error_s(whole.ns)),
    }));
}

/// `ranges` has the paths of `flame` that are shown, in their order.
pub fn frames(
    calls: &SampledCalls,
    flame: &Flame,
    ranges: &Interner<usize>,
    summary: &Summary,
    budget: &mut SizeBudget,
) -> Vec<SampledFrame> {
    let mut nodes = Vec::new();
    if summary.host_s > 0.0 || !calls.is_empty() {
        for (root, exact, division) in calls.unranged(summary) {
            let total = exact.unwrap_or(division.whole.ns);
            // A main thread's life is known, but not how much of all threads' lives was active.
            let error_s = (root == Root::Others).then(|| division.whole.error_s(Total::MAX));
            let (parent, own) = (Parent::Range(0), total - division.whole.ns);
            nodes.push(Node { parent, name: Err(root), total, own, error_s });
            let root = Parent::Node(nodes.len() - 1);
            graft(&mut nodes, root, division);
        }
    }
    for range in calls.ranges() {
        if let Some(place) = ranges.get_index_of(&(range as usize)) {
            graft(&mut nodes, Parent::Range(place), calls.under_range(range, flame.self_ns(range)));
        }
    }
    // No child is wider than its parent, and the sort is stable, so parents stay ahead.
    let mut widest = Vec::from_iter(0..nodes.len());
    widest.sort_by_key(|&index| (nodes[index].name.is_ok(), Reverse(nodes[index].total)));
    let roots = widest.partition_point(|&index| nodes[index].name.is_err());
    let kept = budget.first(&widest[roots..], MOST_FRAMES, "sampled frames in the flame graph", "widest");
    let shown: Interner<usize> = widest[..roots].iter().chain(&kept).map(|&index| (index, ())).collect();
    let frame = |&index: &usize| {
        let Node { parent, name, total, own, error_s } = nodes[index];
        let parent = match parent {
            Parent::Range(place) => place,
            // The root is there even if no range is.
            Parent::Node(node) => ranges.len().max(1) + shown.get_index_of(&node).expect("it is no narrower"),
        };
        let name = budget.other_name(name.map_or_else(|root| Name::unranged(root.name()), Name::sampled));
        // An error needs no more than microseconds, and would take most of a frame's bytes.
        let error_s = error_s.map(|error_s| (error_s * 1e6).ceil() / 1e6);
        SampledFrame(parent as u32, name, seconds(total), seconds(own), error_s)
    };
    shown.keys().map(frame).collect()
}
