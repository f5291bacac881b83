use std::ops::{Deref, RangeInclusive};

use crate::model::health::Health;
use crate::model::identity::Identity;
use crate::model::life::{Activities, Life, Sampling};
use crate::model::outline::{EventDigest, Outline};
use crate::model::sink::Sink;
use crate::model::spans::Spans;
use crate::model::{Error, Header, Ns, Step, Window};
use crate::recording::{Events, outline};
use crate::table::Table;
use crate::timeline::Timeline;

/// One process of a recording, or one file from another tool. It can be replayed any number of times.
pub struct Trace {
    header: Header,
    store: Store,
}

enum Store {
    Recording(Box<Events>),
    Table(Box<Table>),
}

impl Deref for Trace {
    type Target = Header;

    fn deref(&self) -> &Header {
        &self.header
    }
}

impl Trace {
    pub fn of_recording(header: Header, events: Events) -> Self {
        Self { header, store: Store::Recording(events.into()) }
    }

    pub fn of_table(header: Header, table: Table) -> Self {
        Self { header, store: Store::Table(table.into()) }
    }

    fn recording(&self) -> Option<&Events> {
        if let Store::Recording(events) = &self.store { Some(events) } else { None }
    }

    fn table(&self) -> Option<&Table> {
        if let Store::Table(table) = &self.store { Some(table) } else { None }
    }

    /// Tells `sink` of every event in `window`.
    pub fn replay(&self, window: Window, sink: &mut impl Sink) -> Result<Health, Error> {
        Ok(self.replay_threads(window, sink)?.0)
    }

    /// As [`Self::replay`], and also gives what each thread's ranges cover.
    pub fn replay_threads(
        &self,
        window: Window,
        sink: &mut impl Sink,
    ) -> Result<(Health, Activities), Error> {
        let always = Spans::of(Ns::MIN..Ns::MAX);
        let watched = self.life().map_or(&always, |life| &life.watched);
        let mut timeline = Timeline::new(sink, self.span(window), self.health.clone(), watched);
        match &self.store {
            Store::Recording(events) => events.replay(&self.header, &mut timeline)?,
            Store::Table(table) => table.replay(&self.catalog, &mut timeline)?,
        }
        Ok(timeline.finish())
    }

    /// What it says of its process's life, if it is recorded or is our Perfetto export of a recording.
    pub fn life(&self) -> Option<&Life> {
        Some(self.life_and_last_event()?.0)
    }

    pub fn life_and_last_event(&self) -> Option<(&Life, Ns)> {
        match &self.store {
            Store::Recording(events) => Some((&events.life, events.end)),
            Store::Table(table) => table.life.as_ref().map(|(life, last)| (life, *last)),
        }
    }

    /// None if it has no samples.
    pub fn sampling(&self) -> Option<&Sampling> {
        match &self.store {
            Store::Recording(events) => events.life.sampling.as_ref(),
            Store::Table(table) => table.sampling.as_ref(),
        }
    }

    pub fn has_only_samples(&self) -> bool {
        self.sampling().is_some_and(|sampling| sampling.is_alone)
    }

    /// The last time that it tells of.
    pub fn end(&self) -> Ns {
        match &self.store {
            Store::Recording(events) => events.life.end,
            Store::Table(table) => self.life().map_or(table.end, |life| life.end),
        }
    }

    /// Whether nothing but the end of its recording has ended `step`.
    pub fn ends_in(&self, step: &Step) -> bool {
        self.life_and_last_event().is_some_and(|(_, last)| step.end >= last)
    }

    /// The name of its host's monotonic clock, and the time at which that was zero, if it is recorded.
    pub fn clock(&self) -> Option<(String, Ns)> {
        self.recording()?.clock()
    }

    /// Whether its steps also come as ranges in a replay.
    pub fn has_ranges_for_steps(&self) -> bool {
        self.table().is_some_and(|table| !table.step_spans.is_empty())
    }

    /// None for a trace with no events.
    pub fn identity(&self) -> Option<Identity> {
        match &self.store {
            Store::Recording(events) => events.identity(!self.health.intact),
            Store::Table(table) => table.identity(self),
        }
    }

    /// None for a trace with no ranges. A recording's takes a replay.
    pub fn outline(&self) -> Result<Option<Outline>, Error> {
        match self.table() {
            Some(table) => Ok(table.outline(self)),
            None => outline::outline(self, |sink| self.replay(Window::default(), sink)),
        }
    }

    /// All events of an imported trace, or the ranges of a recording that start at the `wanted` times. They are sorted.
    pub fn digests(&self, wanted: RangeInclusive<Ns>) -> Result<Vec<EventDigest>, Error> {
        match self.table() {
            Some(table) => Ok(table.digests(&self.catalog)),
            None => outline::digests(&self.catalog, wanted, |sink| self.replay(Window::default(), sink)),
        }
    }
}
