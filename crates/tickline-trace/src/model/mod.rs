//! What every source says of its events, and what every analysis reads.

pub mod attempts;
pub mod cancel;
mod catalog;
pub mod cost;
pub mod dialect;
pub mod error;
mod facts;
mod header;
pub mod health;
pub mod identity;
pub mod job;
pub mod life;
pub mod outline;
pub mod samples;
pub mod sink;
pub mod spans;
mod steps;
pub mod symbols;
pub mod wording;

use std::hash::Hash;
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use catalog::*;
pub use error::Error;
pub use facts::*;
pub use header::Header;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
pub use steps::*;

/// Nanoseconds on a trace's own axis, which is Unix time where the source says how to get there.
pub type Ns = i64;

/// A sum of nanoseconds. Over many streams or traces it may pass what a time can hold.
pub type Total = i128;

/// Nanoseconds as the seconds that results are given in.
pub fn seconds(ns: impl Into<Total>) -> f64 {
    ns.into() as f64 / 1e9
}

/// An event's arguments, in their order.
pub type Args = serde_json::Map<String, serde_json::Value>;

/// A map that numbers its keys in the order in which they came.
pub type Interner<K, V = ()> = IndexMap<K, V, foldhash::fast::RandomState>;

/// The number of `key`, which is added with `value()` if it is new.
pub fn intern<K: Hash + Eq, V>(map: &mut Interner<K, V>, key: K, value: impl FnOnce() -> V) -> u32 {
    let entry = map.entry(key);
    let number = entry.index() as u32;
    entry.or_insert_with(value);
    number
}

/// A span of time, counted from a trace's start. Ranges that reach out of it are cut to it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Window {
    /// The start, if it has one.
    pub from: Option<Ns>,
    /// The end, if it has one.
    pub to: Option<Ns>,
    /// The first and the last step. In a trace that has marked them, they take the place of those times.
    pub steps: Option<[u64; 2]>,
}

impl Window {
    /// The same span on the axis of a trace that starts at `origin`.
    pub fn on_axis(self, origin: Ns) -> std::ops::Range<Ns> {
        let at = |offset: Ns| origin.saturating_add(offset);
        self.from.map_or(Ns::MIN, at)..self.to.map_or(Ns::MAX, at)
    }
}

/// What a source has to keep for a sink, beyond names and times.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Needs {
    pub shapes: bool,
    /// All arguments, and the flows between events.
    pub args: bool,
    /// At least the arguments of allocations, compilations and collectives on the host, and the ranges around each allocation.
    pub details: bool,
    /// Samples, and the processes that have nothing else.
    pub samples: bool,
    /// The work of the operators that have a formula.
    pub costs: bool,
    /// At least the arguments of a device's copies and collectives, and those that say what waits for what.
    pub device_details: bool,
}

impl Needs {
    pub const NONE: Self = Self {
        shapes: false,
        args: false,
        details: false,
        samples: false,
        costs: false,
        device_details: false,
    };

    /// Whether a table that was read for these has all that `other` asks for.
    pub fn covers(self, other: Self) -> bool {
        let parts =
            |of: Self| [of.args, of.shapes, of.costs, of.details || of.args, of.device_details || of.args];
        parts(self).into_iter().zip(parts(other)).all(|(has, wants)| has || !wants)
    }

    /// Whether some ranges come with their arguments.
    #[inline]
    pub fn keeps_args(self) -> bool {
        self.args || self.details || self.device_details
    }

    /// Whether an event's arguments have to be decoded.
    #[inline]
    pub fn any_args(self) -> bool {
        self.shapes || self.args || self.details
    }
}

/// A panic on another core is passed on by rayon, so a poisoned lock is no further fault.
pub fn locked<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}
