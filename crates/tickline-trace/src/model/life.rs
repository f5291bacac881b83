//! When a process and its threads were there, and how much of that time their ranges cover.

use std::ops::Range;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::spans::Spans;
use super::{NameId, Ns};

/// What a recording says of a process apart from its ranges. A span with no known end runs to the maximum.
pub struct Life {
    /// When it was there and being recorded.
    pub watched: Spans,
    /// The same, but for as long as the command ran that it is a part of.
    pub run: Spans,
    /// The latest time at which it is known to have been there.
    pub end: Ns,
    /// The latest time at which that command is.
    pub run_end: Ns,
    /// By id, when its other threads began and ended. Where a start is not known, it is the maximum.
    pub threads: HashMap<String, Range<Ns>>,
    pub sampling: Option<Sampling>,
}

/// What is known of a process that was sampled.
#[derive(Serialize, Deserialize)]
pub struct Sampling {
    /// The time that was asked for between two samples.
    pub period_ns: Ns,
    /// By thread, when it was seen. One that was there to the last has no end.
    pub threads: Vec<Option<Range<Ns>>>,
    /// When it was last seen, and whether it has gone since.
    pub end: Ns,
    pub has_ended: bool,
    /// The process has recorded nothing itself.
    pub is_alone: bool,
    /// It has started another.
    pub is_parent: bool,
}

impl Sampling {
    pub fn within(&self, window: &Range<Ns>) -> Self {
        let cut = |seen: &Option<Range<Ns>>| {
            let Range { start, end } = seen.clone()?;
            Some(start.max(window.start)..end.min(window.end)).filter(|seen| seen.start <= seen.end)
        };
        let has_ended = self.has_ended && self.end <= window.end;
        Self {
            threads: self.threads.iter().map(cut).collect(),
            end: self.end.min(window.end),
            has_ended,
            ..*self
        }
    }
}

/// What a replay has seen of one thread's scoped ranges, in the window.
#[derive(Clone, Default)]
pub struct Activity {
    /// It has some, if only outside the window.
    pub has_ranges: bool,
    /// When the first began, in the window or before it.
    pub first_begin: Option<Ns>,
    /// The name of the first after the window, if the source stops short of that.
    pub next: Option<NameId>,
    /// From its first range to its last.
    pub span: Option<Range<Ns>>,
    /// The time between them while it was being recorded.
    pub between_ns: Ns,
    /// The rest of the time between them.
    pub unwatched_ns: Ns,
    /// The self time of those that never ended.
    pub open_ns: Ns,
}

impl Activity {
    pub fn in_ranges_ns(&self) -> Ns {
        self.span.as_ref().map_or(0, |span| span.end - span.start - self.between_ns - self.unwatched_ns)
    }

    /// The time in no range of a thread that lived for `life`.
    pub fn outside_ns(&self, life: &Range<Ns>, watched: &Spans) -> Ns {
        let Some(span) = &self.span else { return watched.length_in(life) };
        let edges = [life.start..span.start.min(life.end), span.end.max(life.start)..life.end];
        edges.iter().fold(self.between_ns, |sum, edge| sum.saturating_add(watched.length_in(edge)))
    }
}

/// What a replay has seen of all threads.
pub struct Activities {
    /// By thread.
    pub threads: Vec<Activity>,
    /// The window, less what a size limit has shed.
    pub window: Range<Ns>,
    /// From the first event to the last. The traces of a merged file share their origin, but not this.
    pub extent: Range<Ns>,
}
