//! Gathers one trace's call tree.
//!
//! XLA gives one name to ranges of several roles, and a path must have one role for its share to have a base.

use super::partial::{Node, Nodes, add_nodes};
use crate::model::{Catalog, NameId, Numbered, Role, ThreadId, number_of};
use crate::roles::Roles;
use crate::sink::Begin;

#[derive(Default)]
pub struct Paths {
    /// By parent, name and, on a device, row.
    pub nodes: Numbered<(Option<u32>, NameId, Option<ThreadId>), Node>,
    /// They are known only at the end.
    pub roles: Roles,
}

impl Paths {
    /// The number of the node of a range under `parent`.
    pub fn enter(&mut self, catalog: &Catalog, parent: Option<u32>, begin: Begin<'_>) -> u32 {
        let row = catalog[begin.thread].stream.is_some().then_some(begin.thread);
        number_of(&mut self.nodes, (parent, begin.name, row), Node::default)
    }

    pub fn finish(self, catalog: &Catalog) -> Nodes {
        let named = |((parent, id, row), mut node): ((Option<u32>, NameId, Option<ThreadId>), Node)| {
            let (name, role) = (&catalog[id], self.roles.of(catalog, id, row));
            if role == Role::Device {
                // Device work never nests, even where it overlaps.
                node.stats.own = node.stats.total;
            }
            ((parent, (name.name.clone(), name.category.clone()), role), node)
        };
        let mut nodes = Nodes::default();
        add_nodes(&mut nodes, self.nodes.into_iter().map(named));
        nodes
    }
}
