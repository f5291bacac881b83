//! What only the report keeps of some traces, in a form that merges with what it keeps of others.

use tickline_trace::Trace;
use tickline_trace::model::{Error, Interner, Role, Window, intern};

use super::collect::Collector;
use super::counters::Counters;
use super::flame::Flame;
use super::grid::Grid;
use super::operators::Slowest;
use super::strips::Strips;
use crate::calls::SampledCalls;

/// By name and category. The parts of a [`Partial`] refer to a name by its number here.
pub type Names = Interner<(String, String), Role>;

#[derive(Default)]
pub struct Partial {
    pub traces: u64,
    /// How many of them are processes that have only samples.
    pub only_sampled: u64,
    pub names: Names,
    pub flame: Flame,
    pub calls: SampledCalls,
    pub grid: Grid,
    pub strips: Strips,
    pub slowest: Slowest,
    pub counters: Counters,
}

impl Partial {
    pub fn of(trace: &Trace, window: Window) -> Result<Self, Error> {
        let mut collector = Collector::new(trace);
        trace.replay(window, &mut collector)?;
        Ok(collector.finish())
    }

    /// Adds the traces of `other`, which come after these.
    pub fn merge(&mut self, other: Self) {
        if self.traces == 0 {
            return *self = other;
        }
        let renumbered: Vec<u32> =
            other.names.into_iter().map(|(key, role)| intern(&mut self.names, key, || role)).collect();
        self.traces += other.traces;
        self.only_sampled += other.only_sampled;
        let places = self.flame.merge(other.flame, &renumbered);
        self.calls.merge(other.calls, |range| places[range as usize].node());
        self.strips.merge(other.strips);
        self.grid.merge(other.grid, &renumbered);
        self.slowest.merge(other.slowest, &renumbered);
        self.counters.merge(other.counters);
    }
}
