//! What a stream's threads and its drain share: the ring, its growth and its tallies.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use tickline_format::entry::{Tallies, Tally};
use tickline_format::layout::StreamFile;
use tickline_format::ring::{self, Place, SLOT_BYTES, header};

use super::handshake::Handshake;
use super::pool::{Memory, Pool};
use super::thread::NEXT_ASYNC_ID;
use super::{Config, OnFull};
use crate::clock::Clock;
use crate::os::clocks::monotonic_ns;
use crate::os::mapping::{self, MappedSlots};
use crate::os::shield::Shield;

/// The ring starts at this size, so that a short-lived process costs little.
const FEWEST_CHUNKS: usize = 8;
const MOST_BUFFER_CHUNKS: usize = (1 << 30) / SLOT_BYTES;
/// Up to this many live threads get a chunk each on top of the buffer.
const MOST_THREADS: usize = 16_384;

impl Memory for MappedSlots {
    fn chunk(&self, index: usize) -> &[AtomicU64] {
        self.slot(index + 1)
    }
}

pub struct Stream {
    pub epoch: u32,
    pub clock: Clock,
    pub on_full: OnFull,
    /// Start/end ranges with lower ids began before this stream.
    pub first_async_id: u64,
    pub pool: Pool<MappedSlots>,
    pub handshake: Handshake,
    buffer_chunks: usize,
    /// Held while growing. It turns false for good when the file cannot grow.
    can_grow: Mutex<bool>,
    next_lane: AtomicU64,
    live_lanes: AtomicUsize,
    seals: AtomicUsize,
}

impl Stream {
    pub fn create(config: &Config, id: u64, epoch: u32, clock: Clock) -> io::Result<Self> {
        let buffer_chunks =
            (config.buffer_bytes as usize / SLOT_BYTES).clamp(FEWEST_CHUNKS, MOST_BUFFER_CHUNKS);
        let most_chunks = buffer_chunks + MOST_THREADS;
        let path = ring_folder(config).join(StreamFile::Ring.name(id));
        let stream = Self {
            epoch,
            clock,
            on_full: config.on_full,
            first_async_id: NEXT_ASYNC_ID.load(Ordering::Relaxed),
            pool: Pool::new(MappedSlots::create(path, 1 + FEWEST_CHUNKS, 1 + most_chunks)?, most_chunks),
            handshake: Handshake::default(),
            buffer_chunks,
            can_grow: Mutex::new(true),
            next_lane: AtomicU64::new(ring::META_LANE),
            live_lanes: AtomicUsize::new(0),
            seals: AtomicUsize::new(0),
        };
        stream.add_chunks(FEWEST_CHUNKS);
        stream.header(header::VERSION).store(tickline_format::VERSION.into(), Ordering::Relaxed);
        stream.header(header::MAGIC).store(ring::MAGIC, Ordering::Release);
        Ok(stream)
    }

    pub fn ring_path(&self) -> &Path {
        self.pool.memory().path()
    }

    pub fn header(&self, word: usize) -> &AtomicU64 {
        &self.pool.memory().slot(0)[word]
    }

    pub fn add(&self, tally: Tally, amount: i64) {
        self.header(header::TALLIES + tally as usize).fetch_add(amount as u64, Ordering::Relaxed);
    }

    /// Counts the time since `start_ns` as overhead.
    pub fn charge(&self, tally: Tally, start_ns: u64) {
        if !matches!(self.clock, Clock::Scripted(_)) {
            self.add(tally, (monotonic_ns() - start_ns) as i64);
        }
    }

    pub fn tallies(&self) -> Tallies {
        let count = |tally| self.header(header::TALLIES + tally).load(Ordering::Relaxed);
        Tallies { counts: (0..Tally::COUNT).map(count).collect() }
    }

    /// The first lane opened is the one for metadata.
    pub fn open_lane(&self) -> u64 {
        self.live_lanes.fetch_add(1, Ordering::Relaxed);
        self.next_lane.fetch_add(1, Ordering::Relaxed)
    }

    pub fn close_lane(&self) {
        self.live_lanes.fetch_sub(1, Ordering::Relaxed);
    }

    pub fn has_live_threads(&self) -> bool {
        self.live_lanes.load(Ordering::Relaxed) > 1
    }

    /// Claims a free chunk, a new one or, if `wait`, one that the drain frees.
    pub fn claim(&self, place: Place, wait: bool) -> Option<usize> {
        let attempt = || self.pool.claim(place).or_else(|| self.grow_and_claim(place));
        attempt().or_else(|| {
            self.handshake.call_drain();
            let start = (wait && !self.handshake.is_stalled()).then(monotonic_ns)?;
            let claimed = self.handshake.retry(attempt);
            self.charge(Tally::WaitNs, start);
            claimed
        })
    }

    pub fn seal(&self, chunk: usize, last: bool) {
        self.pool.seal(chunk, last);
        // Enough to fill a block, yet early enough that most of the buffer is still free.
        let batch = (self.buffer_chunks / 4).min(64);
        if (self.seals.fetch_add(1, Ordering::Relaxed) + 1).is_multiple_of(batch) {
            self.handshake.call_drain();
        }
    }

    fn chunks_wanted(&self) -> usize {
        let limit = self.buffer_chunks + self.live_lanes.load(Ordering::Relaxed).min(MOST_THREADS);
        limit.saturating_sub(self.pool.chunks())
    }

    fn grow_and_claim(&self, place: Place) -> Option<usize> {
        let mut can_grow = (self.chunks_wanted() > 0).then(|| self.can_grow.lock().ok())??;
        loop {
            let claimed = self.pool.claim(place);
            let step = self.chunks_wanted().min(self.pool.chunks()).min(32);
            if claimed.is_some() || step == 0 || !*can_grow {
                return claimed;
            }
            let _shield = Shield::raise();
            match self.pool.memory().grow(step) {
                Ok(()) => self.add_chunks(step),
                Err(_) => *can_grow = false,
            }
        }
    }

    fn add_chunks(&self, count: usize) {
        self.header(header::CHUNKS).fetch_add(count as u64, Ordering::Release);
        self.pool.add(count);
    }
}

fn ring_folder(config: &Config) -> PathBuf {
    config.buffer_folder.clone().unwrap_or_else(|| {
        let candidates = [config.folder.clone(), "/dev/shm".into(), std::env::temp_dir()];
        candidates.into_iter().find(|folder| mapping::is_safe_in(folder)).unwrap_or_else(std::env::temp_dir)
    })
}
