//! The chunks, and how they pass between the threads that fill them and the drain.
//!
//! A thread claims a free chunk, appends to it and seals it. The drain reads any claimed chunk up to its
//! published length, and frees sealed ones once their words are written. Nothing here locks or waits.
//! `tests/handover.rs` checks this file under loom, which is why the atomics come from the parent module.

use tickline_format::ring::{Place, chunk};

use super::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use super::atomic::{AtomicU64, fence};

/// Where the chunks' words are.
pub trait Memory {
    fn chunk(&self, index: usize) -> &[AtomicU64];
}

pub struct Pool<M> {
    memory: M,
    /// A bit for each chunk.
    free: Box<[AtomicU64]>,
    chunks: AtomicU64,
    tickets: AtomicU64,
}

/// A claimed chunk, as the drain found it.
#[derive(Clone, Copy, Debug)]
pub struct Claimed {
    pub index: usize,
    pub place: Place,
    /// The position after its last published word.
    pub end: u64,
    pub sealed: bool,
    /// Its thread has ended.
    pub last: bool,
}

impl<M: Memory> Pool<M> {
    /// A pool with no chunks yet.
    pub fn new(memory: M, most_chunks: usize) -> Self {
        let free = (0..most_chunks.div_ceil(64)).map(|_| AtomicU64::new(0)).collect();
        Self { memory, free, chunks: AtomicU64::new(0), tickets: AtomicU64::new(1) }
    }

    pub fn memory(&self) -> &M {
        &self.memory
    }

    pub fn chunks(&self) -> usize {
        self.chunks.load(Acquire) as usize
    }

    /// Takes the memory's next `count` chunks, which are zeroed, into use.
    pub fn add(&self, count: usize) {
        let first = self.chunks.fetch_add(count as u64, AcqRel) as usize;
        (first..first + count).for_each(|index| self.free(index));
    }

    /// Claims the lowest free chunk, which is the likeliest to be in a cache.
    pub fn claim(&self, place: Place) -> Option<usize> {
        let index =
            self.free.iter().take(self.chunks().div_ceil(64)).enumerate().find_map(|(group, bits)| {
                let before =
                    bits.fetch_update(Acquire, Relaxed, |bits| bits.checked_sub(1).map(|less| bits & less));
                before.ok().map(|bits| group * 64 + bits.trailing_zeros() as usize)
            })?;
        let words = self.memory.chunk(index);
        // A reader that sees any store from here on must also see that the chunk's old use is over.
        fence(Release);
        words[chunk::USED].store(place.first_used(), Relaxed);
        words[chunk::PLACE..]
            .iter()
            .zip(place.to_words())
            .for_each(|(word, value)| word.store(value, Relaxed));
        words[chunk::STATE].store(self.tickets.fetch_add(1, Relaxed) << 2, Release);
        Some(index)
    }

    /// How many words the chunk's thread has stored. Only that thread may ask.
    pub fn used(&self, index: usize) -> usize {
        chunk::count_of(self.memory.chunk(index)[chunk::USED].load(Relaxed)) as usize
    }

    /// Appends whole records, which readers see all at once. The caller has checked that they fit.
    pub fn append(&self, index: usize, records: &[&[u64]]) {
        let words = self.memory.chunk(index);
        let mut used = words[chunk::USED].load(Relaxed);
        for &value in records.iter().copied().flatten() {
            words[chunk::RECORDS + chunk::count_of(used) as usize].store(value, Relaxed);
            used = chunk::used_with(used, value);
        }
        words[chunk::USED].store(used, Release);
    }

    /// Gives the chunk up. `last` says that its lane ends with it.
    pub fn seal(&self, index: usize, last: bool) {
        let state = &self.memory.chunk(index)[chunk::STATE];
        state.store(state.load(Relaxed) | chunk::SEALED | if last { chunk::LAST } else { 0 }, Release);
    }

    /// The claimed chunks, by lane and position. Only the drain may call this and `read`.
    ///
    /// A lane whose thread moves on meanwhile can show a gap or end early, and the next survey has the rest.
    pub fn survey(&self) -> Vec<Claimed> {
        let claimed = |index: usize| {
            let words = self.memory.chunk(index);
            let state =
                Some(words[chunk::STATE].load(Acquire)).filter(|state| ![0, chunk::FREE].contains(state))?;
            let place = Place::from_words(std::array::from_fn(|at| words[chunk::PLACE + at].load(Relaxed)));
            let end = place.position + chunk::count_of(words[chunk::USED].load(Acquire));
            Some(Claimed {
                index,
                place,
                end,
                sealed: state & chunk::SEALED != 0,
                last: state & chunk::LAST != 0,
            })
        };
        let is_taken = |index: &usize| self.free[index / 64].load(Relaxed) & 1 << (index % 64) == 0;
        let mut found: Vec<_> = (0..self.chunks()).filter(is_taken).filter_map(claimed).collect();
        found.sort_unstable_by_key(|chunk| (chunk.place.lane, chunk.place.position, chunk.end));
        // An unsealed chunk comes up again, so its lane must not be written past its end meanwhile.
        found.dedup_by(|later, earlier| later.place.lane == earlier.place.lane && !earlier.sealed);
        found
    }

    /// The chunk's words from `position` on. They stay as they are until it is freed.
    pub fn read(&self, claimed: &Claimed, position: u64) -> &[AtomicU64] {
        let at = |position: u64| chunk::RECORDS + (position - claimed.place.position) as usize;
        &self.memory.chunk(claimed.index)[at(position)..at(claimed.end)]
    }

    /// Frees a new chunk, or a sealed one whose words are in a segment.
    pub fn free(&self, index: usize) {
        self.memory.chunk(index)[chunk::STATE].store(chunk::FREE, Release);
        self.free[index / 64].fetch_or(1 << (index % 64), Release);
    }
}
