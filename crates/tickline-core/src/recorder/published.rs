//! The drain's view of what threads have stored, which it reads in place.

#![allow(unsafe_code)]

use tickline_format::block::MAX_WORDS;

use super::pool::{Claimed, Memory, Pool};

/// The first of one lane's chunks that make a block from a position on, up to any gap.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub chunks: &'a [Claimed],
    position: u64,
}

impl<'a> Run<'a> {
    pub fn of(chunks: &'a [Claimed], position: u64) -> Option<Self> {
        let mut next = position;
        let follows = |chunk: &&Claimed| {
            chunk.place.position <= std::mem::replace(&mut next, chunk.end)
                && chunk.end - position <= MAX_WORDS as u64
        };
        let count = chunks.iter().take_while(follows).count();
        (count > 0).then(|| Self { chunks: &chunks[..count], position })
    }

    pub fn words(self) -> usize {
        self.chunks.last().map_or(0, |last| last.end - self.position) as usize
    }

    /// Gives `work` the words of each chunk, which are whole records.
    pub fn read(self, pool: &Pool<impl Memory>, mut work: impl FnMut(&[u64])) {
        let mut position = self.position;
        for chunk in self.chunks {
            let words = pool.read(chunk, std::mem::replace(&mut position, chunk.end));
            // SAFETY: the survey acquired these words, and nothing changes them until the drain, which is here,
            // frees their chunk.
            work(unsafe { std::slice::from_raw_parts(words.as_ptr().cast(), words.len()) });
        }
    }

    /// The chunks that can be freed once their words are written.
    pub fn spent(self) -> impl Iterator<Item = usize> {
        self.chunks.iter().filter(|chunk| chunk.sealed).map(|chunk| chunk.index)
    }
}
