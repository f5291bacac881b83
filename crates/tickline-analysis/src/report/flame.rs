//! The self time of each path of host ranges, and the device work that was launched there. Nothing here recurses.

use schemars::JsonSchema;
use serde::Serialize;
use tickline_trace::model::{Interner, Ns, Total, seconds};

use super::contents::SizeBudget;
use crate::common::call_stacks::{Part, SIDE_BY_SIDE};

/// Past this many paths, a new one's time goes to the longest part of it that is known.
const MOST_PATHS: usize = 1 << 18;
const MOST_FRAMES: usize = 12_000;

/// Where a range's time goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Place {
    node: u32,
    /// The node is the range's own, not that of one around it.
    is_own: bool,
}

impl Place {
    pub const ROOT: Self = Self { node: 0, is_own: true };

    /// The node that has its self time.
    pub fn node(self) -> u32 {
        self.node
    }

    #[inline(always)]
    pub fn own_node(self) -> Option<u32> {
        self.is_own.then_some(self.node)
    }
}

#[derive(Clone, Copy, Default)]
struct Node {
    count: u64,
    own: Total,
    own_device: Total,
}

pub struct Flame {
    /// By parent and name. The root is first, and a parent comes before its children.
    nodes: Interner<(u32, u32), Node>,
    is_full: bool,
    pub side_by_side: u64,
}

impl Default for Flame {
    fn default() -> Self {
        Self {
            nodes: [((0, u32::MAX), Node::default())].into_iter().collect(),
            is_full: false,
            side_by_side: 0,
        }
    }
}

/// The parent's place among the frames, the name, the count, the total and self seconds, and the same two
/// of device work.
#[derive(Serialize, JsonSchema)]
pub struct Frame(Option<u32>, Option<u32>, u64, f64, f64, f64, f64);

impl Flame {
    #[inline(never)]
    pub fn child(&mut self, parent: Place, name: u32) -> Place {
        let has_room = self.nodes.len() < MOST_PATHS;
        let node = match self.nodes.entry((parent.node, name)) {
            indexmap::map::Entry::Occupied(known) if parent.is_own => known.index(),
            indexmap::map::Entry::Vacant(new) if has_room => new.insert_entry(Node::default()).index(),
            _ => {
                self.is_full = true;
                return Place { is_own: false, ..parent };
            }
        };
        Place { node: node as u32, is_own: true }
    }

    #[inline(always)]
    pub fn add(&mut self, Part { node, self_ns, is_call, .. }: Part<Place>) {
        self.add_node(node, Node { count: is_call.into(), own: self_ns.into(), own_device: 0 });
    }

    pub fn add_work(&mut self, launch: Place, name: u32, time: Ns) {
        let place = self.child(launch, name);
        self.add_node(place, Node { count: 1, own: 0, own_device: time.into() });
    }

    /// Counts a range that has no room for a path as its caller's self time.
    pub fn add_to_caller(&mut self, place: Place, time: Ns) {
        self.nodes[place.node as usize].own += Total::from(time);
    }

    pub fn add_leaves(&mut self, parent: u32, name: u32, count: u64, time: Ns) {
        let place = self.child(Place { node: parent, is_own: true }, name);
        self.add_node(place, Node { count, own: time.into(), own_device: 0 });
    }

    #[inline(always)]
    fn add_node(&mut self, place: Place, more: Node) {
        let node = &mut self.nodes[place.node as usize];
        node.count += if place.is_own { more.count } else { 0 };
        node.own += more.own;
        node.own_device += more.own_device;
    }

    pub fn self_ns(&self, node: u32) -> Total {
        self.nodes[node as usize].own
    }

    /// Gives the new place of each path of `other`.
    pub fn merge(&mut self, other: Self, renumbered: &[u32]) -> Vec<Place> {
        self.is_full |= other.is_full;
        self.side_by_side += other.side_by_side;
        let mut places = Vec::new();
        for ((parent, name), node) in other.nodes {
            let child = |&parent| self.child(parent, renumbered[name as usize]);
            let place = places.get(parent as usize).map_or(Place::ROOT, child);
            self.add_node(place, node);
            places.push(place);
        }
        places
    }

    /// The widest paths, the root first and each parent before its children, and their nodes.
    pub fn frames(&self, budget: &mut SizeBudget) -> (Vec<Frame>, Interner<usize>) {
        let keys = self.nodes.keys();
        let mut totals: Vec<Node> = self.nodes.values().copied().collect();
        for index in (1..totals.len()).rev() {
            let (child, parent) = (totals[index], keys[index].0 as usize);
            totals[parent].own += child.own;
            totals[parent].own_device += child.own_device;
        }
        let share = |part: Total, whole: Total| part as f64 / whole.max(1) as f64;
        let width = |index: usize| {
            share(totals[index].own, totals[0].own).max(share(totals[index].own_device, totals[0].own_device))
        };
        // No child is wider than its parent, and the sort is stable, so parents stay ahead.
        let mut widest: Vec<usize> = (0..totals.len()).filter(|&index| width(index) > 0.0).collect();
        widest.sort_by(|&a, &b| width(b).total_cmp(&width(a)));
        let Some(paths) = widest.get(1..) else { return Default::default() };
        let paths = budget.first(paths, MOST_FRAMES, "paths in the flame graph", "widest");
        if self.is_full {
            budget.coarsened.push(format!(
                "The flame graph tells {MOST_PATHS} paths apart, and counts later ones as their callers' self time."
            ));
        }
        if self.side_by_side > 0 {
            budget.coarsened.push(format!("In the flame graph, {} {SIDE_BY_SIDE}.", self.side_by_side));
        }
        let shown: Interner<usize> = [0].into_iter().chain(paths).map(|index| (index, ())).collect();
        let frame = |&index: &usize| {
            let ((parent, name), node, total) = (keys[index], self.nodes[index], totals[index]);
            Frame(
                shown.get_index_of(&(parent as usize)).filter(|_| index > 0).map(|place| place as u32),
                (index > 0).then(|| budget.name(name)),
                node.count,
                seconds(total.own),
                seconds(node.own),
                seconds(total.own_device),
                seconds(node.own_device),
            )
        };
        (shown.keys().map(frame).collect(), shown)
    }
}
