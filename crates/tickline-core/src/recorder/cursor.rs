//! The hot path: a test, a clock read and a store into the thread's chunk.
//!
//! Anything unusual (no room, a long gap, a backward read, another stream, another clock) is left to the
//! slow path in [`thread`](super::thread).

#![allow(unsafe_code)]

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering};

use tickline_format::record::{DELTA_LIMIT, OPERAND_LIMIT, head, kind};
use tickline_format::ring::{SLOT_WORDS, chunk};

use super::lane::Lane;
use super::names::Site;
use crate::clock::{Clock, counter};
use crate::os::clocks::monotonic_ns;
use crate::os::locals::{self, Slot};

/// Names a scoped range's begin on its own thread: the position in the lane, plus a base that differs for
/// each lane that the thread has had.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Token(pub(super) u64);

impl Token {
    /// The range was not recorded, so its end does nothing.
    pub const NONE: Self = Self(0);

    /// As a number for a C caller to keep.
    #[inline(always)]
    pub fn to_bits(self) -> u64 {
        self.0
    }

    /// Undoes [`Self::to_bits`]. Any other number closes the wrong range at worst.
    #[inline(always)]
    pub fn from_bits(bits: u64) -> Self {
        Self(bits)
    }
}

/// As far ahead as stays inside the chunk, since the next one may be another thread's.
#[cfg(target_arch = "x86_64")]
const PREFETCH_WORDS: usize = SLOT_WORDS - chunk::RECORDS - Lane::ROOM;

/// Invariant: `chunk` is null, or points to a live header with more than `Lane::ROOM` words of records behind it.
pub struct Cursor {
    chunk: Cell<*const AtomicU64>,
    first_token: Cell<u64>,
    last_tick: Cell<u64>,
    epoch: Cell<u32>,
}

thread_local! {
    static CURSOR: Cursor = const { Cursor::parked() };
}

#[inline(always)]
fn with_cursor<R>(work: impl FnOnce(&Cursor) -> R) -> R {
    // SAFETY: the slot and the key are used only here, and a parked cursor is all zeros.
    unsafe { locals::with(Slot::Cursor, &CURSOR, work) }
}

impl Cursor {
    const fn parked() -> Self {
        Self {
            chunk: Cell::new(std::ptr::null()),
            first_token: Cell::new(0),
            last_tick: Cell::new(0),
            epoch: Cell::new(0),
        }
    }

    /// Stores the words that `words` makes from the next token and then those `behind`, and gives that token.
    #[inline(always)]
    fn store<const N: usize>(
        &self,
        words: impl FnOnce(u64) -> Option<[u64; N]>,
        behind: &[u64],
    ) -> Option<u64> {
        let header = Some(self.chunk.get()).filter(|header| !header.is_null())?;
        // SAFETY: by the invariant, a header is there.
        let published = unsafe { &*header.add(chunk::USED) };
        let mut state = published.load(Ordering::Relaxed);
        let used = chunk::count_of(state) as usize;
        if used + N.saturating_sub(2) + behind.len() >= Lane::ROOM - usize::from(!behind.is_empty()) {
            return None;
        }
        // SAFETY: the last of the words is at most `Lane::ROOM` into the records, which the invariant covers.
        let room = unsafe { std::slice::from_raw_parts(header.add(chunk::RECORDS + used), N + behind.len()) };
        prefetch_ahead_of(header, used);
        let token = self.first_token.get().wrapping_add(used as u64);
        let mut words = words(token)?;
        for (offset, (slot, &word)) in room[N..].iter().zip(behind).enumerate() {
            prefetch_ahead_of(header, used + offset);
            slot.store(word, Ordering::Relaxed);
            state = chunk::used_with(state, word);
        }
        let tick = counter::read();
        let delta = tick.wrapping_sub(self.last_tick.get());
        if delta >= DELTA_LIMIT {
            return None;
        }
        self.last_tick.set(tick);
        words[0] |= delta;
        for (slot, word) in room.iter().zip(words) {
            slot.store(word, Ordering::Relaxed);
        }
        published.store(words.into_iter().fold(state, chunk::used_with), Ordering::Release);
        Some(token)
    }

    #[inline(always)]
    fn open(&self, epoch: u32, kind: u8, site: Site, args: &[u64]) -> Option<Token> {
        let word = |_| (epoch == self.epoch.get()).then_some([head(kind, site.0.into())]);
        self.store(word, args).map(Token)
    }

    #[inline(always)]
    fn end(&self, begin: Token) -> bool {
        self.store(|token| end_word(token, begin).map(|end| [end]), &[]).is_some()
    }
}

/// The drain's core had the chunk's cache lines last. Left to the stores, fetching each one fills the store
/// queue and stalls the program, most of all where the two cores share no cache.
#[inline(always)]
fn prefetch_ahead_of(_header: *const AtomicU64, _record: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: it is only a hint, and cannot fault.
    unsafe {
        std::arch::asm!(
            "prefetchw [{header} + 8 * {record} + {ahead}]",
            header = in(reg) _header,
            record = in(reg) _record,
            ahead = const 8 * (chunk::RECORDS + PREFETCH_WORDS),
            options(nostack, preserves_flags, readonly),
        );
    }
}

/// A token from another lane is always too far away.
#[inline(always)]
fn end_word(token: u64, begin: Token) -> Option<u64> {
    let distance = token.wrapping_sub(begin.0);
    (distance < OPERAND_LIMIT).then_some(head(kind::END, distance))
}

/// Stores a begin or a mark. `args` is a whole record or nothing.
#[inline(always)]
pub fn open(epoch: u32, kind: u8, site: Site, args: &[u64]) -> Option<Token> {
    with_cursor(|cursor| cursor.open(epoch, kind, site, args))
}

/// Stores a record with the words that follow it, or says that it could not.
#[inline(always)]
pub fn store<const N: usize>(epoch: u32, words: [u64; N]) -> bool {
    with_cursor(|cursor| cursor.store(|_| (epoch == cursor.epoch.get()).then_some(words), &[]).is_some())
}

#[inline(always)]
pub fn end(begin: Token) -> bool {
    with_cursor(|cursor| cursor.end(begin))
}

/// Stores an end and a begin on one clock read.
#[inline(always)]
pub fn next(epoch: u32, begin: Token, site: Site) -> Option<Token> {
    with_cursor(|cursor| {
        let words = |token| {
            let end = end_word(token, begin).filter(|_| epoch == cursor.epoch.get())?;
            Some([end, head(kind::BEGIN, site.0.into())])
        };
        cursor.store(words, &[]).map(|token| Token(token + 1))
    })
}

/// Shuts this thread's hot path, and gives the tick of its last record if it was open.
pub(super) fn park() -> Option<u64> {
    with_cursor(|cursor| {
        let was_open = !cursor.chunk.replace(std::ptr::null()).is_null();
        was_open.then(|| cursor.last_tick.get())
    })
}

/// Opens this thread's hot path onto the chunk of `lane`, whose position zero has the token `token_base`.
///
/// Dropping a `Lane` parks the cursor of the thread that drops it, and a thread's lane never leaves it. So
/// the lane's hold on the mapping outlasts the pointer kept here.
pub(super) fn resume(lane: &Lane, token_base: u64) {
    let Some((chunk, position)) = lane.chunk() else { return };
    assert!(chunk::RECORDS + Lane::ROOM < chunk.len());
    with_cursor(|cursor| {
        cursor.first_token.set(token_base + position);
        cursor.last_tick.set(lane.last_tick);
        cursor.epoch.set(lane.stream().epoch);
        cursor.chunk.set(chunk.as_ptr());
    });
}

/// What one range costs, in nanoseconds. Off the hot path only the two clock reads are counted.
pub(super) fn measure_range_cost_ns(clock: &Clock) -> f64 {
    const RANGES: u32 = 128;
    let scratch: Vec<AtomicU64> = (0..SLOT_WORDS).map(|_| AtomicU64::new(0)).collect();
    let cursor = Cursor::parked();
    cursor.chunk.set(scratch.as_ptr());
    let cursor = std::hint::black_box(&cursor);
    let batch = |_| {
        scratch[chunk::USED].store(0, Ordering::Relaxed);
        cursor.last_tick.set(counter::read());
        let start = monotonic_ns();
        for _ in 0..RANGES {
            match clock {
                Clock::Counter => {
                    _ = cursor.open(0, kind::BEGIN, Site(1), &[]).map(|begin| cursor.end(begin))
                }
                Clock::Monotonic => _ = (clock.ticks(), clock.ticks()),
                Clock::Scripted(_) => return 0,
            }
        }
        monotonic_ns() - start
    };
    (0..4).map(batch).min().unwrap_or(0) as f64 / f64::from(RANGES)
}
