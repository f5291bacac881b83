//! A small record for each event, by kind, in the order in which an importer found them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, TryReserveError};

use super::{Samples, Shelved};
use crate::model::health::Health;
use crate::model::sink::Point;
use crate::model::{Class, Interner, NameId, Ns};

/// A scoped range.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Span {
    pub start: Ns,
    /// [`Self::OPEN`] if it never ends.
    pub end: Ns,
    pub(super) correlation: u64,
    pub name: NameId,
    /// The number of its event, which settles ties and finds its shape and arguments.
    pub event: u32,
}

impl Span {
    pub const OPEN: Ns = Ns::MAX;
    const NO_CORRELATION: u64 = u64::MAX;

    #[inline(always)]
    pub fn new(at: Point, end: Ns, correlation: Option<u64>, event: u32) -> Self {
        Self {
            start: at.time,
            end,
            correlation: correlation.unwrap_or(Self::NO_CORRELATION),
            name: at.name,
            event,
        }
    }

    #[inline]
    pub fn correlation(&self) -> Option<u64> {
        (self.correlation != Self::NO_CORRELATION).then_some(self.correlation)
    }

    /// What a lane is sorted by.
    #[inline(always)]
    pub fn order(&self) -> (Ns, Reverse<Ns>, u32) {
        (self.start, Reverse(self.end), self.event)
    }

    /// Ends a range that began with an event of its own.
    pub fn close(&mut self, end: &Self) {
        self.end = end.start;
        self.correlation = self.correlation().unwrap_or(end.correlation);
    }
}

/// One thread's ranges.
#[derive(Default)]
pub struct Track {
    pub spans: Vec<Span>,
    /// Its begins, which are open spans, and its ends, which are spans of no length.
    pub edges: Vec<Span>,
    /// The first device that one of its events names.
    pub device: Option<i32>,
}

#[derive(Clone, Copy)]
pub struct AsyncEdge {
    pub at: Point,
    pub id: u64,
    pub event: u32,
    pub is_begin: bool,
}

#[derive(Clone, Copy)]
pub struct FlowEdge {
    pub at: Point,
    pub id: u64,
    pub event: u32,
    pub part: FlowPart,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FlowPart {
    Start,
    Step,
    Finish,
    /// It ends at the next range that begins on its thread.
    FinishAtNext,
}

impl FlowPart {
    /// Of the phase `s`, `t` or `f`, which Chrome's JSON and Perfetto share.
    pub fn of_phase(phase: u8, binds_enclosing: bool) -> Self {
        match phase {
            b's' => Self::Start,
            b't' => Self::Step,
            _ if binds_enclosing => Self::Finish,
            _ => Self::FinishAtNext,
        }
    }
}

#[derive(Default)]
pub struct Builder {
    pub health: Health,
    /// By name and category, with the class that arguments give its work.
    pub names: Interner<(String, String), Option<Class>>,
    /// By pid and tid.
    pub lanes: Interner<(String, String), Track>,
    /// The names of processes and threads, by pid and tid.
    pub labels: BTreeMap<(String, Option<String>), String>,
    pub async_edges: Vec<AsyncEdge>,
    pub flow_edges: Vec<FlowEdge>,
    /// With the numbers of their events.
    pub marks: Vec<(Point, u32)>,
    pub counters: Vec<(Point, f64, u32)>,
    pub shelved: Shelved,
    pub samples: Samples,
    /// For each range that the importer has paired itself, the event that ended it, if that has arguments.
    pub ends: Interner<u32, u32>,
}

/// The events are most of what a file needs, so a lack of memory mostly shows here.
#[inline(always)]
pub fn push<T>(list: &mut Vec<T>, item: T) -> Result<(), TryReserveError> {
    if list.len() == list.capacity() {
        list.try_reserve(1)?;
    }
    list.push(item);
    Ok(())
}
