//! The events that a table keeps on a shelf rather than in memory.

use std::sync::Arc;

use foldhash::HashMap;

use super::shelf::Merge;
use super::{Shelf, Span};
use crate::model::sink::Point;
use crate::model::{Error, NameId, Ns, ThreadId};

/// Each thread has a list of each.
#[derive(Clone, Copy)]
enum List {
    Ranges,
    Marks,
    Counters,
}

impl List {
    fn of(self, thread: ThreadId) -> usize {
        3 * thread.0 as usize + self as usize
    }
}

/// With the new names of the ranges, for the threads that were given some.
#[derive(Default)]
pub struct Shelved(pub(super) Shelf, pub(super) HashMap<ThreadId, Arc<[NameId]>>);

impl Shelved {
    /// [`Meaning::steps`](super::Meaning::steps) and all else that takes the lanes do not see this range.
    #[inline]
    pub fn add_range(&mut self, thread: ThreadId, span: Span) -> Result<(), Error> {
        self.0.push(List::Ranges.of(thread), span)
    }

    /// A thread's marks are all here, or none is.
    pub fn add_mark(&mut self, at: Point, event: u32) -> Result<(), Error> {
        self.0.push(List::Marks.of(at.thread), Span::new(at, at.time, None, event))
    }

    pub fn add_counter(&mut self, at: Point, value: f64, event: u32) -> Result<(), Error> {
        self.0.push(List::Counters.of(at.thread), Span::new(at, at.time, Some(value.to_bits()), event))
    }

    /// All ranges of a thread in order, with those that its `lane` holds.
    #[inline]
    pub fn ranges<'a>(&'a self, thread: ThreadId, lane: &'a [Span]) -> Ranges<'a> {
        let (names, shelved) =
            (self.1.get(&thread).map(|names| &names[..]), self.0.read(List::Ranges.of(thread)));
        Ranges { held: lane, shelved, names }
    }

    pub(super) fn marks(&self, thread: ThreadId) -> impl Iterator<Item = (Point, u32)> {
        self.points(List::Marks, thread).map(|(at, span)| (at, span.event))
    }

    pub(super) fn counters(&self, thread: ThreadId) -> impl Iterator<Item = (Point, f64)> {
        self.points(List::Counters, thread).map(|(at, span)| (at, f64::from_bits(span.correlation)))
    }

    fn points(&self, list: List, thread: ThreadId) -> impl Iterator<Item = (Point, Span)> {
        self.0
            .read(list.of(thread))
            .map(move |span| (Point { name: span.name, thread, time: span.start }, span))
    }
}

/// It is written out, since a span that adapters pass through memory costs as much again as unpacking it.
pub struct Ranges<'a> {
    held: &'a [Span],
    shelved: Merge<'a>,
    names: Option<&'a [NameId]>,
}

impl Ranges<'_> {
    /// Whether one is left, and starts at `time` or later.
    #[inline(always)]
    pub fn go_on_from(&self, time: Ns) -> bool {
        let starts = [self.held.first().map(|held| held.start), self.shelved.peek().map(|next| next.start)];
        starts != [None; 2] && starts.iter().all(|start| start.is_none_or(|start| time <= start))
    }
}

impl Iterator for Ranges<'_> {
    type Item = Span;

    #[inline(always)]
    fn next(&mut self) -> Option<Span> {
        if let [held, later @ ..] = self.held
            && self.shelved.peek().is_none_or(|next| held.order() <= next.order())
        {
            self.held = later;
            return Some(*held);
        }
        let span = self.shelved.next()?;
        Some(Span { name: self.names.map_or(span.name, |names| names[span.name.0 as usize]), ..span })
    }
}
