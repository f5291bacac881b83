//! The ring: the mapped file in which threads store their words until the drain has written them.
//!
//! It is a row of 8 KiB slots of little-endian words. Slot 0 is the header and the others are chunks.

use std::io::{self, Read, Seek, SeekFrom};

use crate::entry::{Anchor, Tallies, Tally};

/// The words in a slot.
pub const SLOT_WORDS: usize = 1024;
/// The bytes in a slot.
pub const SLOT_BYTES: usize = SLOT_WORDS * 8;
/// The lane of a stream's metadata. Threads get the lanes from 1 up.
pub const META_LANE: u64 = 0;
/// The first word of the file.
pub const MAGIC: u64 = u64::from_le_bytes(*b"TICKRING");
const PACKED_MAGIC: u64 = u64::from_le_bytes(*b"TICKPACK");
const HEADER_WORDS: usize = header::TALLIES + Tally::COUNT;

/// Indexes of the header's words.
pub mod header {
    /// [`MAGIC`](super::MAGIC).
    pub const MAGIC: usize = 0;
    /// The format version.
    pub const VERSION: usize = 1;
    /// How many chunks the file has.
    pub const CHUNKS: usize = 2;
    /// How many blocks the drain has written in full.
    pub const BLOCKS: usize = 3;
    /// The `errno` that stopped the drain, or zero.
    pub const FAILURE: usize = 4;
    /// The first tally.
    pub const TALLIES: usize = 8;
}

/// Indexes of a chunk's words.
pub mod chunk {
    /// Zero while free. Otherwise a ticket that no other use of a chunk has, shifted left by two, with the
    /// flags below.
    pub const STATE: usize = 0;
    /// How many words of records are complete.
    pub const USED: usize = 1;
    /// The first of the words of a [`Place`](super::Place).
    pub const PLACE: usize = 2;
    /// The first word of records.
    pub const RECORDS: usize = 8;

    /// Flag: the thread will store no more here.
    pub const SEALED: u64 = 1;
    /// Flag: the thread has ended.
    pub const LAST: u64 = 2;
}

/// Where a chunk's words belong.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Place {
    /// The lane.
    pub lane: u64,
    /// The operating system's id of the thread.
    pub tid: u32,
    /// The position of the first word.
    pub position: u64,
    /// The tick from which the first record counts.
    pub base_tick: u64,
    /// When the thread took the chunk.
    pub anchor: Anchor,
}

impl Place {
    /// The words as a chunk holds them.
    pub fn to_words(self) -> [u64; 6] {
        let Self { lane, tid, position, base_tick, anchor } = self;
        [lane, tid.into(), position, base_tick, anchor.tick, anchor.monotonic_ns]
    }

    /// The inverse of [`Self::to_words`].
    pub fn from_words([lane, tid, position, base_tick, tick, monotonic_ns]: [u64; 6]) -> Self {
        Self { lane, tid: tid as u32, position, base_tick, anchor: Anchor { tick, monotonic_ns } }
    }
}

/// A consistent copy of a chunk.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ChunkCopy {
    /// Where the words belong.
    pub place: Place,
    /// The complete records.
    pub words: Vec<u64>,
}

/// Copies a chunk that another process may be filling or reusing, through `read(first word, words)`.
///
/// `None` means that it is free or was reused meanwhile; its words are then in a segment.
pub fn copy_chunk<E>(
    mut read: impl FnMut(usize, &mut [u64]) -> Result<(), E>,
) -> Result<Option<ChunkCopy>, E> {
    let (mut before, mut used, mut place, mut after) = ([0], [0], [0; 6], [0]);
    read(chunk::STATE, &mut before)?;
    if before == [0] {
        return Ok(None);
    }
    read(chunk::USED, &mut used)?;
    let mut words = vec![0; used[0].min((SLOT_WORDS - chunk::RECORDS) as u64) as usize];
    read(chunk::PLACE, &mut place)?;
    read(chunk::RECORDS, &mut words)?;
    read(chunk::STATE, &mut after)?;
    Ok((before[0] >> 2 == after[0] >> 2).then(|| ChunkCopy { place: Place::from_words(place), words }))
}

/// A copy of a ring.
#[derive(Debug, Default)]
pub struct Snapshot {
    /// The format version, or zero if the file is no ring. Nothing else is read from a later version.
    pub version: u64,
    /// How many blocks the drain had written in full.
    pub blocks: u64,
    /// The `errno` that stopped the drain, or zero.
    pub failure: i32,
    /// The tallies.
    pub tallies: Tallies,
    /// The chunks in use, in no order.
    pub chunks: Vec<ChunkCopy>,
    /// Whether the file has every chunk that its header announces.
    pub whole: bool,
}

/// Copies the ring in `file`. The writer may still be running.
pub fn snapshot(file: &mut (impl Read + Seek)) -> io::Result<Snapshot> {
    let mut snapshot = Snapshot::default();
    match copy_into(&mut snapshot, file) {
        Err(error) if error.kind() != io::ErrorKind::UnexpectedEof => Err(error),
        _ => Ok(snapshot),
    }
}

fn copy_into(snapshot: &mut Snapshot, file: &mut (impl Read + Seek)) -> io::Result<()> {
    let mut bytes = Vec::new();
    let mut read = |first: usize, words: &mut [u64]| {
        bytes.resize(words.len(), [0; 8]);
        file.seek(SeekFrom::Start(first as u64 * 8))?;
        file.read_exact(bytes.as_flattened_mut())?;
        words.iter_mut().zip(&bytes).for_each(|(word, bytes)| *word = u64::from_le_bytes(*bytes));
        io::Result::Ok(())
    };
    let mut words = [0; HEADER_WORDS];
    read(0, &mut words)?;
    let is_packed = words[header::MAGIC] == PACKED_MAGIC;
    snapshot.version = if is_packed || words[header::MAGIC] == MAGIC { words[header::VERSION] } else { 0 };
    if !(1..=u64::from(crate::VERSION)).contains(&snapshot.version) {
        return Ok(());
    }
    snapshot.blocks = words[header::BLOCKS];
    snapshot.failure = words[header::FAILURE] as i32;
    snapshot.tallies.counts = words[header::TALLIES..].to_vec();
    let mut start = if is_packed { HEADER_WORDS } else { SLOT_WORDS };
    for _ in 0..words[header::CHUNKS] {
        let copy = copy_chunk(|first, words| read(start + first, words))?;
        start += match &copy {
            Some(copy) if is_packed => chunk::RECORDS + copy.words.len(),
            None if is_packed => return Ok(()),
            _ => SLOT_WORDS,
        };
        snapshot.chunks.extend(copy);
    }
    read(start - 1, &mut [0])?;
    snapshot.whole = true;
    Ok(())
}

impl Snapshot {
    /// The ring of a writer that is gone, without its free chunks and unused words. Only a whole one packs.
    pub fn pack(&self) -> Option<Vec<u8>> {
        let mut words = vec![0; header::TALLIES];
        (words[header::MAGIC], words[header::VERSION]) = (PACKED_MAGIC, self.whole.then_some(self.version)?);
        (words[header::CHUNKS], words[header::BLOCKS]) = (self.chunks.len() as u64, self.blocks);
        words[header::FAILURE] = self.failure as u64;
        words.extend(&self.tallies.counts);
        for ChunkCopy { place, words: records } in &self.chunks {
            words.extend([chunk::SEALED, records.len() as u64]);
            words.extend(place.to_words().iter().chain(records));
        }
        words.extend(words.len().is_multiple_of(SLOT_WORDS).then_some(0));
        Some(words.into_iter().flat_map(u64::to_le_bytes).collect())
    }
}

/// Whether a ring's file of this length is packed, which shows without reading it that its writer is gone.
pub fn is_packed(file_bytes: u64) -> bool {
    !file_bytes.is_multiple_of(SLOT_BYTES as u64)
}
