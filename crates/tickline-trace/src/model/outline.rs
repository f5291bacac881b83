//! What tells whether two traces that are not the same may share events.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::identity::{differ, of_texts};
use super::{Catalog, Header, Kind, NameId, Ns, Role, ThreadId};

/// How many ranges each of an outline's two samples has.
pub const SAMPLE: usize = 1024;
const SCATTER: u64 = 0x9e37_79b9_7f4a_7c15;

fn mix(digest: u64, word: u64) -> u64 {
    let fold = |word: u64| {
        let product = u128::from(word) * u128::from(SCATTER);
        product as u64 ^ (product >> 64) as u64
    };
    fold(fold(digest).wrapping_add(word))
}

/// An event without its thread.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct EventDigest {
    /// Of all that a shift in time leaves as it is. Its lowest byte depends on the length alone.
    pub digest: u64,
    /// As its source writes it, without any base time.
    pub start: Ns,
}

impl EventDigest {
    const IS_RANGE: u64 = 0x100;

    /// `name` is one of [`name_digests`]. A range that never ends has no length.
    pub fn of_range(name: u64, start: Ns, length: Option<u64>) -> Self {
        let length = length.unwrap_or(u64::MAX);
        let of_length = length.wrapping_mul(SCATTER) >> 56;
        Self { digest: (mix(name, length) & !0x1ff) | Self::IS_RANGE | of_length, start }
    }

    /// Of a mark or a counter's sample.
    pub fn of_point(name: u64, start: Ns, value: u64) -> Self {
        Self { digest: mix(name, value) & !0x1ff, start }
    }

    pub fn is_range(&self) -> bool {
        self.digest & Self::IS_RANGE != 0
    }

    /// At least this many different lengths are among the ranges of `events`.
    pub fn lengths_among(events: &[Self]) -> usize {
        let mut is_seen = [false; 256];
        let ranges = events.iter().filter(|event| event.is_range());
        ranges.for_each(|event| is_seen[usize::from(event.digest as u8)] = true);
        is_seen.into_iter().filter(|&is_seen| is_seen).count()
    }
}

/// By name.
pub fn name_digests(catalog: &Catalog) -> Vec<u64> {
    catalog.names.iter().map(|name| of_texts(&name.name, &name.category)).collect()
}

/// It is small, however large its trace is.
#[derive(Serialize, Deserialize)]
pub struct Outline {
    /// Digests of the times of some of its ranges.
    pub sample: Vec<u64>,
    /// Some of its ranges, each digested with those of its name that came before it. A shifted copy has the same.
    pub sequences: Vec<EventDigest>,
    /// A digest of which thread has which ranges.
    pub ranges: u64,
    pub count: u64,
    /// From the first start to the last, without the base time.
    pub starts: RangeInclusive<Ns>,
    /// What was added to its times, or zero.
    pub base: Ns,
    /// How many processes of a host wrote it.
    pub processes: usize,
    /// These two are what it says of its origin. A merge loses them.
    pub pids: BTreeSet<String>,
    pub host: Option<String>,
    /// Those of its devices' rows, which look like a host's in a copy that has lost their names.
    pub device_pids: BTreeSet<String>,
    pub is_recorded: bool,
    /// It lacks events, and not because the file is cut off.
    pub has_losses: bool,
}

impl Outline {
    /// Whether the two say that they are from different places.
    pub fn contradicts(&self, other: &Self) -> bool {
        let is_stranger = |one: &Self, to: &Self| {
            !one.pids.is_empty() && one.pids.is_disjoint(&to.pids) && one.pids.is_disjoint(&to.device_pids)
        };
        differ(&self.host, &other.host) || (is_stranger(self, other) && is_stranger(other, self))
    }

    /// If so, its header speaks for just one of its members, and its pids may be new.
    pub fn may_be_merged_from(&self, other: &Self) -> bool {
        (1..self.processes).contains(&other.processes)
    }

    /// Whether its times are a clock's own, and do not count from about its start.
    pub fn is_dated(&self) -> bool {
        const LONG_AGO: Ns = 1000 * 1_000_000_000;
        *self.starts.start() >= LONG_AGO
    }
}

/// Keeps the least digests, so that traces draw the same ranges.
struct Draw {
    drawn: Vec<EventDigest>,
    limit: u64,
}

impl Draw {
    const EMPTY: Self = Self { drawn: Vec::new(), limit: u64::MAX };

    fn offer(&mut self, digest: u64, start: Ns) {
        if digest <= self.limit {
            self.drawn.push(EventDigest { digest, start });
            if self.drawn.len() == 2 * SAMPLE {
                self.settle();
            }
        }
    }

    fn settle(&mut self) {
        self.drawn.sort_unstable();
        self.drawn.dedup_by_key(|range| range.digest);
        self.drawn.truncate(SAMPLE);
        self.limit = self.drawn.get(SAMPLE - 1).map_or(u64::MAX, |last| last.digest);
    }

    fn finish(mut self) -> Vec<EventDigest> {
        self.settle();
        self.drawn.shrink_to_fit();
        self.drawn
    }
}

/// Makes an outline from ranges, which come in each thread's order.
pub struct Outliner<'a> {
    trace: &'a Header,
    names: Vec<u64>,
    sample: Draw,
    sequences: Draw,
    /// The digests of the two latest ranges.
    latest: HashMap<(ThreadId, NameId), [u64; 2]>,
    by_thread: Vec<u64>,
    count: u64,
    starts: (Ns, Ns),
    profiles: usize,
}

impl<'a> Outliner<'a> {
    pub fn new(trace: &'a Header) -> Self {
        Self {
            trace,
            names: name_digests(&trace.catalog),
            sample: Draw::EMPTY,
            sequences: Draw::EMPTY,
            latest: HashMap::default(),
            by_thread: vec![0; trace.catalog.threads.len()],
            count: 0,
            starts: (Ns::MAX, Ns::MIN),
            profiles: 0,
        }
    }

    pub fn add(&mut self, thread: ThreadId, name: NameId, start: Ns, length: Option<u64>) {
        let EventDigest { digest, .. } = EventDigest::of_range(self.names[name.0 as usize], start, length);
        let placed = mix(digest, start.cast_unsigned());
        // Another form of the trace may have other names, and an instant in place of a range of no length.
        if length != Some(0) {
            self.sample.offer(mix(length.unwrap_or(u64::MAX), start.cast_unsigned()), start);
        }
        let latest = self.latest.entry((thread, name)).or_default();
        self.sequences.offer(mix(latest[0] ^ latest[1].rotate_left(32), digest), start);
        *latest = [digest, latest[0]];
        let sum = &mut self.by_thread[thread.0 as usize];
        *sum = sum.wrapping_add(placed);
        self.count += 1;
        self.starts = (self.starts.0.min(start), self.starts.1.max(start));
        self.profiles += usize::from(self.trace.catalog[name].facts.kind == Kind::Profile);
    }

    /// That of a whole imported file with no base time. None if there were no ranges.
    pub fn finish(self) -> Option<Outline> {
        let catalog = &self.trace.catalog;
        let own = self.latest.keys().filter(|&&(_, name)| catalog[name].role != Role::Wrapper);
        let threads = own.map(|&(thread, _)| &catalog[thread]);
        let pids: BTreeSet<&String> = threads
            .filter(|thread| thread.stream.is_none() && !thread.is_profilers)
            .map(|thread| &thread.pid)
            .collect();
        (self.count > 0).then(|| Outline {
            sample: self.sample.finish().iter().map(|range| range.digest).collect(),
            sequences: self.sequences.finish(),
            ranges: (catalog.threads.iter().zip(self.by_thread))
                .map(|(thread, sum)| (of_texts(&thread.pid, &thread.tid) | 1).wrapping_mul(sum))
                .fold(0, u64::wrapping_add),
            count: self.count,
            starts: self.starts.0..=self.starts.1,
            base: 0,
            processes: pids.len().max(self.profiles),
            pids: pids.into_iter().cloned().collect(),
            host: self.trace.host().map(String::from),
            device_pids: (catalog.threads.iter().filter(|thread| thread.stream.is_some()))
                .map(|thread| thread.pid.clone())
                .collect(),
            is_recorded: false,
            has_losses: !self.trace.health.complete,
        })
    }
}
