//! Samples the process's resident memory from the drain, once a front end has asked for it.

use std::sync::atomic::{AtomicBool, Ordering};

use tickline_format::entry::{Entry, Resident};

use super::gate;
use crate::os;

const PERIOD_NS: u64 = 100_000_000;

static WANTED: AtomicBool = AtomicBool::new(false);

/// Has this process's recordings sample its resident memory.
pub fn sample_resident_memory() {
    WANTED.store(true, Ordering::Relaxed);
}

#[derive(Default)]
pub struct Sampler {
    due_ns: u64,
    bytes: u64,
}

impl Sampler {
    pub fn due_ns(&self) -> u64 {
        if WANTED.load(Ordering::Relaxed) { self.due_ns } else { u64::MAX }
    }

    /// A sample, if one is due or this is the `last` chance, and the value has changed.
    pub fn sample(&mut self, monotonic_ns: u64, last: bool) -> Option<Entry> {
        if !WANTED.load(Ordering::Relaxed) || (monotonic_ns < self.due_ns && !last) {
            return None;
        }
        self.due_ns = monotonic_ns + PERIOD_NS;
        let bytes = (last || gate::open().is_some()).then(os::process::resident_bytes)??;
        (std::mem::replace(&mut self.bytes, bytes) != bytes)
            .then_some(Entry::Resident(Resident { monotonic_ns, bytes }))
    }
}
