//! The parts of a thread's stack that have been copied.

use crate::os::memory::ProcessMemory;

const PIECE_BYTES: usize = 16 << 10;
const MOST_PIECES: usize = 64;

#[derive(Default)]
pub struct StackCopy<'m> {
    /// By address. Where two overlap, the earlier counts.
    pieces: Vec<(u64, Vec<u8>)>,
    /// Where more can be read, while the thread stands still.
    source: Option<&'m ProcessMemory>,
    /// The last address that was wanted in vain.
    pub missed: Option<u64>,
}

impl PartialEq for StackCopy<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.pieces == other.pieces
    }
}

impl<'m> StackCopy<'m> {
    pub fn of_blocked(memory: &'m ProcessMemory, stack_pointer: u64) -> Self {
        let mut copy = Self { source: Some(memory), ..Self::default() };
        copy.word(stack_pointer);
        copy
    }

    pub fn add(&mut self, address: u64, bytes: Vec<u8>) {
        self.pieces.push((address, bytes));
    }

    /// Adds the pieces of `other`, but for its first `skipped`.
    pub fn extend(&mut self, other: &StackCopy, skipped: usize) {
        self.pieces.extend(other.pieces.iter().skip(skipped).cloned());
    }

    pub fn count(&self) -> usize {
        self.pieces.len()
    }

    pub fn get(&self, address: u64, length: u64) -> Option<&[u8]> {
        self.pieces.iter().find_map(|(start, bytes)| {
            bytes.get(address.checked_sub(*start)? as usize..)?.get(..length as usize)
        })
    }

    pub fn copied_word(&self, address: u64) -> Option<u64> {
        Some(u64::from_le_bytes(*self.get(address, 8)?.first_chunk()?))
    }

    pub fn word(&mut self, address: u64) -> Option<u64> {
        let word = self.copied_word(address).or_else(|| {
            let memory = self.source.filter(|_| self.pieces.len() < MOST_PIECES)?;
            // A frame's saved registers lie just below what is wanted first.
            let start = if self.pieces.is_empty() { address } else { address.saturating_sub(64) };
            self.add(start, memory.read_some(start, PIECE_BYTES));
            self.copied_word(address)
        });
        self.missed = if word.is_none() { Some(address) } else { self.missed };
        word
    }
}
