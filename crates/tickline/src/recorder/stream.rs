//! What a stream's threads and its drain share: the ring, its growth and its tallies.

use std::io;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};

use tickline_format::entry::{Tallies, Tally};
use tickline_format::ring::{self, Place, SLOT_BYTES, header};

use super::handshake::Handshake;
use super::limit::{Limit, Use};
use super::output::Output;
use super::pool::{Memory, Pool};
use super::ring_file::RingFile;
use super::thread::NEXT_ASYNC_ID;
use super::{Config, OnFull};
use crate::clock::Clock;
use crate::os::clocks::monotonic_ns;
use crate::os::guarded::is_for_want_of_descriptor;
use crate::os::mapping::MappedSlots;
use crate::os::shield::{self, Shield};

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
    pub ring: RingFile,
    /// Once the process's names take this much, further ones are `(other)`.
    pub most_name_bytes: u64,
    buffer_chunks: usize,
    largest_step: usize,
    /// Held while growing. It turns false for good when the file cannot grow.
    can_grow: Mutex<bool>,
    /// Set while only the drain can get the ring more of the size limit.
    awaits_room: AtomicBool,
    /// Set while not even the drain can, although a thread has no chunk.
    is_cramped: AtomicBool,
    was_cramped: AtomicBool,
    next_lane: AtomicU64,
    live_lanes: AtomicUsize,
    seated_lanes: AtomicUsize,
    seals: AtomicUsize,
}

impl Stream {
    pub fn create(config: &Config, output: &mut Output, epoch: u32, clock: Clock) -> io::Result<Self> {
        let (id, limited) = (output.stream(), output.first_turn()?);
        let limit = limited.as_ref().map(|(limit, _)| *limit);
        let buffer_bytes = config.buffer_bytes.min(limit.map_or(u64::MAX, Limit::most_buffer_bytes));
        let buffer_chunks = (buffer_bytes as usize / SLOT_BYTES).clamp(FEWEST_CHUNKS, MOST_BUFFER_CHUNKS);
        let most_chunks = buffer_chunks + MOST_THREADS;
        let first_chunks = if limit.is_some() { FEWEST_CHUNKS / 2 } else { FEWEST_CHUNKS };
        let ring = RingFile::place(config, id, 1 + first_chunks, limited)?;
        let slots = MappedSlots::create(ring.path.clone(), 1 + first_chunks, 1 + most_chunks);
        let stream = Self {
            epoch,
            clock,
            on_full: config.on_full,
            first_async_id: NEXT_ASYNC_ID.load(Ordering::Relaxed),
            pool: Pool::new(slots.inspect_err(|_| ring.remove())?, most_chunks),
            handshake: Handshake::default(),
            most_name_bytes: limit.map_or(u64::MAX, Limit::most_name_bytes),
            buffer_chunks,
            largest_step: if ring.is_limited() { (buffer_chunks / 4).min(32) } else { 32 },
            ring,
            can_grow: Mutex::new(true),
            awaits_room: AtomicBool::new(false),
            is_cramped: AtomicBool::new(false),
            was_cramped: AtomicBool::new(false),
            next_lane: AtomicU64::new(ring::META_LANE),
            live_lanes: AtomicUsize::new(0),
            seated_lanes: AtomicUsize::new(0),
            seals: AtomicUsize::new(0),
        };
        stream.add_chunks(first_chunks);
        stream.header(header::VERSION).store(tickline_format::VERSION.into(), Ordering::Relaxed);
        stream.header(header::MAGIC).store(ring::MAGIC, Ordering::Release);
        Ok(stream)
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

    /// Lets a lane hold a chunk from now on, if that leaves one spare. Without that, no lane could change chunks.
    pub fn seat_lane(&self) -> bool {
        let fits = |seated: usize| {
            (!self.ring.is_limited() || seated + 1 < self.pool.chunks()).then_some(seated + 1)
        };
        let seat = || self.seated_lanes.fetch_update(Ordering::Relaxed, Ordering::Relaxed, fits).ok();
        let answer = || match self.grow_until(seat) {
            Some(_) => Some(true),
            None => self.is_cramped.load(Ordering::Relaxed).then_some(false),
        };
        answer().or_else(|| self.handshake.retry(answer)).unwrap_or(false)
    }

    pub fn close_lane(&self, was_seated: bool) {
        self.seated_lanes.fetch_sub(was_seated.into(), Ordering::Relaxed);
        self.live_lanes.fetch_sub(1, Ordering::Relaxed);
    }

    pub fn has_live_threads(&self) -> bool {
        self.live_lanes.load(Ordering::Relaxed) > 1
    }

    /// Claims a free chunk, a new one or, if `wait`, one that the drain frees.
    pub fn claim(&self, place: Place, wait: bool) -> Option<usize> {
        let attempt = || self.grow_until(|| self.pool.claim(place));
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

    /// How many chunks the ring should gain next, and what for.
    fn next_growth(&self) -> Option<(usize, Use)> {
        let (chunks, lanes) = (self.pool.chunks(), self.live_lanes.load(Ordering::Relaxed).min(MOST_THREADS));
        let step = (self.buffer_chunks + lanes).saturating_sub(chunks).min(chunks).min(self.largest_step);
        (step > 0).then_some((step, if chunks <= lanes { Use::Thread } else { Use::Buffer }))
    }

    /// Grows the ring, unless `is_found` says that another thread just has. Says whether the file can grow.
    fn grow(&self, step: usize, is_found: impl FnOnce() -> bool) -> io::Result<bool> {
        let Ok(mut can_grow) = self.can_grow.lock() else { return Ok(false) };
        if !is_found() && *can_grow && self.next_growth().is_some_and(|(wanted, _)| wanted >= step) {
            let _shield = Shield::raise();
            match self.pool.memory().grow(step) {
                Ok(()) => self.add_chunks(step),
                Err(error) if is_for_want_of_descriptor(&error) => return Err(error),
                Err(_) => *can_grow = false,
            }
        }
        Ok(*can_grow)
    }

    /// Grows the ring until `attempt` succeeds. What would have to wait for the size limit is left to the drain.
    fn grow_until<R>(&self, attempt: impl Fn() -> Option<R>) -> Option<R> {
        let mut found = attempt();
        while found.is_none() && !self.awaits_room.load(Ordering::Relaxed) {
            let (step, purpose) = self.next_growth()?;
            let _shield = self.ring.is_limited().then(Shield::raise);
            let is_found = || {
                found = attempt();
                found.is_some()
            };
            match self.ring.grow(step, purpose, false, || self.grow(step, is_found)) {
                Ok(Some(true)) => found = found.or_else(&attempt),
                Ok(None) | Err(_) if self.ring.is_limited() => {
                    self.awaits_room.store(true, Ordering::Relaxed)
                }
                _ => break,
            }
        }
        found
    }

    /// The drain's part in growth: it may wait for its turn and shed.
    pub fn make_room(&self) {
        if !self.awaits_room.load(Ordering::Relaxed) {
            return;
        }
        let growth = self.next_growth();
        let grow = |(step, purpose)| self.ring.grow(step, purpose, true, || self.grow(step, || false));
        let grew = match growth.map_or(Ok(Some(true)), grow) {
            // That says nothing of the room, and the next round tries again.
            Err(error) if is_for_want_of_descriptor(&error) => return,
            outcome => matches!(outcome, Ok(Some(true))),
        };
        self.awaits_room.store(!grew, Ordering::Relaxed);
        let is_cramped = !grew && growth.is_some_and(|(_, purpose)| purpose == Use::Thread);
        if is_cramped && !self.was_cramped.swap(true, Ordering::Relaxed) {
            shield::warn("the size limit has no room for more threads, whose events are dropped and counted");
        }
        if self.is_cramped.swap(is_cramped, Ordering::Relaxed) != is_cramped || grew {
            self.handshake.report_freed_chunks();
        }
    }

    fn add_chunks(&self, count: usize) {
        self.header(header::CHUNKS).fetch_add(count as u64, Ordering::Release);
        self.pool.add(count);
    }
}
