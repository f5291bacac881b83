//! What tells whether two traces hold the same events.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::model::Ns;
use crate::recording::Events;
use crate::trace::{Body, Trace};

/// Which events a trace holds. It is the same for a copy in any form, and an export carries its source's.
#[derive(Clone, Serialize, Deserialize)]
pub struct Identity {
    /// The random id of a recorded stream, or a digest of names and times.
    pub key: u64,
    /// The keys that pieces of it would have.
    pub pieces: Vec<u64>,
    /// These three tell traces with the same key apart, where both have them.
    pub rank: Option<u32>,
    /// A digest of which thread has which events.
    pub threads: Option<u64>,
    /// A digest of the host and the base time.
    pub setting: Option<u64>,
    /// The times that it holds. A whole trace has all times.
    pub span: Range<Ns>,
    /// It is larger for the copy that holds more.
    pub size: u64,
    /// Short ranges were left out to fit a size.
    pub is_thinned: bool,
    pub is_damaged: bool,
    /// It is an export, or from a merged file.
    pub is_derived: bool,
}

impl Identity {
    pub const ALL_TIMES: Range<Ns> = Ns::MIN..Ns::MAX;

    /// None for a trace with no events.
    pub fn of(trace: &Trace) -> Option<Self> {
        match &trace.body {
            Body::Imported(events) => events.identity(trace),
            Body::Recorded(events) => Self::of_recorded(events, !trace.health.intact),
        }
    }

    /// A copy may have been made while the program ran, or before a size limit shed the start.
    fn of_recorded(events: &Events, is_damaged: bool) -> Option<Self> {
        let streams = || events.streams.iter().map(|source| &source.stream);
        let first_segment = streams().filter_map(|stream| stream.files.segments.keys().next()).max();
        let start = events.shed_until.unwrap_or(Ns::MIN + first_segment.map_or(0, |&first| Ns::from(first)));
        let ends = events
            .streams
            .iter()
            .map(|source| source.stream.end.as_ref().map_or(source.last_sync, |_| Ns::MAX));
        let lanes = streams().flat_map(|stream| stream.lanes.values().chain(stream.device_lanes.values()));
        // A later copy has more blocks, or as many and more words in its ring.
        let sizes = lanes.map(|lane| {
            (lane.blocks.len() << 24) + lane.chunks.iter().map(|chunk| chunk.words.len()).sum::<usize>()
        });
        Some(Self {
            key: streams().next()?.files.id,
            pieces: streams().skip(1).map(|stream| stream.files.id).collect(),
            rank: None,
            threads: None,
            setting: None,
            span: start..ends.max()?,
            size: sizes.sum::<usize>() as u64,
            is_thinned: false,
            is_damaged,
            is_derived: false,
        })
    }

    /// The identity of an export of the times in `window`.
    pub fn exported(self, window: Range<Ns>) -> Self {
        let span = self.span.start.max(window.start)..self.span.end.min(window.end);
        Self { pieces: Vec::new(), span, is_derived: true, ..self }
    }

    /// Whether nothing tells two traces with the same key apart.
    pub fn agrees_with(&self, other: &Self) -> bool {
        let details = |of: &Self| [of.rank.map(u64::from), of.threads, of.setting];
        details(self)
            .into_iter()
            .zip(details(other))
            .all(|(own, theirs)| own.zip(theirs).is_none_or(|(a, b)| a == b))
    }

    pub fn covers(&self, other: &Self) -> bool {
        self.span.start <= other.span.start
            && other.span.end <= self.span.end
            && (!self.is_thinned || other.is_thinned)
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.span.start < other.span.end && other.span.start < self.span.end
    }
}
