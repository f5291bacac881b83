//! Gathers one trace's call tree.

use tickline_trace::model::health::Health;
use tickline_trace::model::sink::{Around, Begin, Open};
use tickline_trace::model::{Catalog, Interner, NameId, Ns, Role, ThreadId, intern};

use super::partial::{Node, Nodes, add_nodes};
use crate::common::call_stacks::{CallStacks, SIDE_BY_SIDE};

#[derive(Clone, Copy, PartialEq)]
struct Path {
    node: u32,
    /// The node that the ranges inside it go under. Device work is nobody's parent.
    caller: Option<u32>,
}

struct Tree<'a> {
    catalog: &'a Catalog,
    /// By parent and name.
    nodes: Interner<(Option<u32>, NameId), Node>,
}

impl Tree<'_> {
    fn child(&mut self) -> impl FnMut(Option<Path>, NameId) -> Path {
        move |parent, name| {
            let caller = parent.and_then(|parent| parent.caller);
            let node = intern(&mut self.nodes, (caller, name), Node::default);
            Path { node, caller: if self.catalog[name].role == Role::Device { caller } else { Some(node) } }
        }
    }
}

pub struct Paths<'a> {
    tree: Tree<'a>,
    stacks: CallStacks<Path>,
}

impl<'a> Paths<'a> {
    pub fn new(catalog: &'a Catalog) -> Self {
        let tree = Tree { catalog, nodes: Interner::default() };
        Self { tree, stacks: CallStacks::new(catalog.threads.len()) }
    }

    #[inline(never)]
    pub fn begin<Frame>(&mut self, begin: Begin<'_>, outer: &[Open<Frame>]) {
        self.stacks.begin(begin, outer, self.tree.child());
    }

    #[inline(never)]
    pub fn end<Frame>(&mut self, thread: ThreadId, range: &Open<Frame>, end: Ns, around: &Around<'_, Frame>) {
        let parts = self.stacks.end(thread, range, end, around, self.tree.child());
        for part in parts {
            let stats = &mut self.tree.nodes[part.node.node as usize].stats;
            if part.is_call {
                stats.add_call(end - range.start);
            }
            stats.total += i128::from(part.duration);
            stats.inner += i128::from(part.duration) - i128::from(part.self_ns);
            stats.device += i128::from(part.device_ns);
            stats.own_device += i128::from(part.self_device_ns);
        }
    }

    pub fn forget<Frame>(&mut self, thread: ThreadId, range: &Open<Frame>, around: &Around<'_, Frame>) {
        self.stacks.forget(thread, range, around, self.tree.child());
    }

    pub fn unfinished<Frame>(&mut self, thread: ThreadId, range: &Open<Frame>, end: Ns) {
        for part in self.stacks.unfinished(thread, range, end) {
            let node = &mut self.tree.nodes[part.node.node as usize];
            node.open_ns = node.open_ns.saturating_add(part.duration);
            node.open += u64::from(part.is_call);
        }
    }

    /// The path of the innermost of `outer`.
    pub fn innermost<Frame>(&mut self, thread: ThreadId, outer: &[Open<Frame>]) -> Option<u32> {
        self.stacks.innermost(thread, outer).map(|path| path.node)
    }

    /// Also gives the final number of each path.
    pub fn finish(self, health: &mut Health) -> (Nodes, Vec<u32>) {
        let catalog = self.tree.catalog;
        health.note_counted("ranges_side_by_side", self.stacks.side_by_side, SIDE_BY_SIDE);
        let named = |((parent, id), mut node): ((Option<u32>, NameId), Node)| {
            let (name, role) = (&catalog[id], catalog[id].role);
            if role == Role::Device {
                // Device work never nests, even where it overlaps.
                node.stats.inner = 0;
            }
            ((parent, (name.name.clone(), name.category.clone()), role), node)
        };
        let mut nodes = Nodes::default();
        let numbers = add_nodes(&mut nodes, self.tree.nodes.into_iter().map(named));
        (nodes, numbers)
    }
}
