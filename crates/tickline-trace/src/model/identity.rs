//! What tells whether two traces hold the same events.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use twox_hash::XxHash64;

use super::Ns;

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

/// Whether both are known, and are not the same.
pub fn differ<T: PartialEq>(one: &Option<T>, other: &Option<T>) -> bool {
    one.is_some() && other.is_some() && one != other
}

pub fn of_texts(first: &str, second: &str) -> u64 {
    XxHash64::oneshot(XxHash64::oneshot(0, first.as_bytes()), second.as_bytes())
}

impl Identity {
    pub const ALL_TIMES: Range<Ns> = Ns::MIN..Ns::MAX;

    /// The identity of an export of the times in `window`.
    pub fn exported(self, window: Range<Ns>) -> Self {
        let span = self.span.start.max(window.start)..self.span.end.min(window.end);
        Self { pieces: Vec::new(), span, is_derived: true, ..self }
    }

    /// Whether nothing tells two traces with the same key apart.
    pub fn agrees_with(&self, other: &Self) -> bool {
        !(differ(&self.rank, &other.rank)
            || differ(&self.threads, &other.threads)
            || differ(&self.setting, &other.setting))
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
