//! What the traces of one file share. It is found by the number of an event.

use super::ArgsFile;
use crate::model::cost::Cost;
use crate::model::{Interner, intern};

#[derive(Default)]
pub struct Details {
    pub shapes: Interner<String>,
    pub shape_of: Vec<Option<u32>>,
    pub args: Option<ArgsFile>,
    costs: Interner<Cost>,
    /// The events that have one, in order, each with its place.
    cost_of: Vec<(u32, u32)>,
}

impl Details {
    pub fn new(args: Option<ArgsFile>) -> Self {
        Self { args, ..Self::default() }
    }

    /// `event` comes after all that have one so far.
    pub fn add_cost(&mut self, event: u32, cost: Cost) {
        self.cost_of.push((event, intern(&mut self.costs, cost, || ())));
    }

    pub(super) fn has_costs(&self) -> bool {
        !self.cost_of.is_empty()
    }

    pub(super) fn cost(&self, event: u32) -> Option<Cost> {
        let place = self.cost_of.binary_search_by_key(&event, |&(event, _)| event).ok()?;
        Some(self.costs.keys()[self.cost_of[place].1 as usize])
    }
}
