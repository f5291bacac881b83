//! Blocks: the checksummed units of a segment.
//!
//! ```text
//! 0      4      5         6            8          12         16         20         24         28
//! | TLBK | kind | version | format - 1 | sequence | head len | body len | body CRC | head CRC | head | body |
//! ```
//!
//! The head's CRC also covers the 24 bytes before it, so a reader can index a segment from heads alone.

use prost::Message;

use crate::entry::Anchor;

pub(crate) const MAGIC: [u8; 4] = *b"TLBK";
pub(crate) const FRAME_BYTES: usize = 28;
pub(crate) const VERSION: u8 = 1;

/// The most words in one block of events.
pub const MAX_WORDS: usize = 65_536;

/// The kinds of block.
pub mod kind {
    /// No head; the body is entries.
    pub const ENTRIES: u8 = 1;
    /// The head is an [`EventsHead`](super::EventsHead); the body is byte planes.
    pub const EVENTS: u8 = 2;
    /// No head; the body is a sampler's [`Definitions`](crate::samples::Definitions).
    pub const DEFINITIONS: u8 = 3;
    /// The head is a [`SamplesHead`](crate::samples::SamplesHead); the body is one thread's samples.
    pub const SAMPLES: u8 = 4;
}

/// Places a run of one lane's words.
#[derive(Clone, PartialEq, Message)]
pub struct EventsHead {
    /// Numbers the thread within the stream. Unlike a thread id, it is never reused.
    #[prost(uint64, tag = "1")]
    pub lane: u64,
    /// The operating system's id of the thread.
    #[prost(uint32, tag = "2")]
    pub tid: u32,
    /// The position of the first word.
    #[prost(uint64, tag = "3")]
    pub position: u64,
    /// How many words there are.
    #[prost(uint32, tag = "4")]
    pub words: u32,
    /// The tick from which the first record counts.
    #[prost(uint64, tag = "5")]
    pub base_tick: u64,
    /// The tick of the last record.
    #[prost(uint64, tag = "6")]
    pub last_tick: u64,
    /// A moment at or near `base_tick`.
    #[prost(message, required, tag = "7")]
    pub anchor: Anchor,
    /// Ranges open before the first word, outermost first, for a reader that missed the earlier blocks.
    #[prost(message, repeated, tag = "8")]
    pub open: Vec<OpenRange>,
    /// How many ranges the words [finish](crate::record::ranges_finished).
    #[prost(uint64, tag = "9")]
    pub ranges: u64,
}

/// A scoped range that has begun and not ended.
#[derive(Clone, Copy, PartialEq, Message)]
pub struct OpenRange {
    /// The position of its begin.
    #[prost(uint64, tag = "1")]
    pub position: u64,
    /// Its site.
    #[prost(uint32, tag = "2")]
    pub site: u32,
    /// When it began.
    #[prost(uint64, tag = "3")]
    pub tick: u64,
}

impl EventsHead {
    /// The head as a block holds it.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.encode_to_vec()
    }

    /// The head in `bytes`, if they hold a valid one.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        Self::decode(bytes).ok().filter(|head| head.words as usize <= MAX_WORDS)
    }
}

/// Appends a whole block to `out`.
pub fn append(out: &mut Vec<u8>, kind: u8, sequence: u32, head: &[u8], body: &[u8]) {
    let start = out.len();
    out.extend(MAGIC);
    out.extend([kind, VERSION]);
    out.extend((crate::VERSION as u16 - 1).to_le_bytes());
    for field in [sequence, head.len() as u32, body.len() as u32, crc32fast::hash(body)] {
        out.extend(field.to_le_bytes());
    }
    out.extend(head_checksum(&out[start..], head).to_le_bytes());
    out.extend(head);
    out.extend(body);
}

pub(crate) fn head_checksum(frame: &[u8], head: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&frame[..FRAME_BYTES - 4]);
    hasher.update(head);
    hasher.finalize()
}
