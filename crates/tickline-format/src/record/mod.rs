//! Records: what a thread stores, as 64-bit words.
//!
//! ```text
//!  63    56 55             32 31                             0
//! |  kind  |     operand     | ticks since the previous record |
//! ```
//!
//! From kind 0x80 up the operand counts payload words, so a reader can skip a kind that it does not
//! know. A record's position is the number of words before it in its lane.

mod args;
pub mod device;

use args::unpack;
pub use args::{Args, Value, arg_length, pack, write_arg};
use device::Remark;
use wide::u64x2;

use crate::entry::Anchor;

/// The first value that does not fit in an operand.
pub const OPERAND_LIMIT: u64 = 1 << 24;
/// The first tick difference that does not fit in a word. Longer gaps need a [`kind::TIME`] record.
pub const DELTA_LIMIT: u64 = 1 << 32;

/// What an allocation's address and size are called as arguments.
pub const ALLOCATION_KEYS: [&str; 2] = ["Addr", "Bytes"];

/// The kinds of record.
pub mod kind {
    /// Closes the range begun `operand` words earlier.
    pub const END: u8 = 0x00;
    /// Begins a scoped range at site `operand`.
    pub const BEGIN: u8 = 0x01;
    /// An instant at site `operand`.
    pub const MARK: u8 = 0x02;
    /// Sets the lane's clock. Payload: tick, monotonic nanoseconds.
    pub const TIME: u8 = 0x80;
    /// As [`END`], for a distant begin. Payload: the begin's position.
    pub const END_FAR: u8 = 0x81;
    /// Starts a start/end range. Payload: site, id.
    pub const START: u8 = 0x82;
    /// Ends a start/end range. Payload: id.
    pub const FINISH: u8 = 0x83;
    /// A counter's value. Payload: site, `f64` bits.
    pub const COUNTER: u8 = 0x84;
    /// Arguments. Payload: the distance back to the record that they describe, then the arguments.
    pub const ARGS: u8 = 0x85;
    /// Metadata, on lane 0 only. Payload: a byte count, then that many bytes of entries.
    pub const ENTRIES: u8 = 0x86;
    /// On device lanes only. Payload: a [`Span`](crate::device::Span) and its details.
    pub const SPAN: u8 = 0x87;
    /// On device lanes only. Payload: a [`Remark`](crate::device::Remark), the site of its text, an amount.
    pub const REMARK: u8 = 0x88;
    /// A mark for an allocation. Payload: site, address and, unless it is a release, bytes.
    pub const ALLOCATION: u8 = 0x89;
}

/// A record's first word, without its ticks.
#[inline(always)]
pub const fn head(kind: u8, operand: u64) -> u64 {
    (kind as u64) << 56 | operand << 32
}

/// The kind in a record's first word.
#[inline(always)]
pub const fn kind_of(word: u64) -> u8 {
    (word >> 56) as u8
}

/// The operand in a record's first word.
#[inline(always)]
pub const fn operand_of(word: u64) -> u64 {
    (word >> 32) & (OPERAND_LIMIT - 1)
}

/// The ticks since the previous record.
#[inline(always)]
pub const fn delta_of(word: u64) -> u64 {
    word & (DELTA_LIMIT - 1)
}

/// Whether these successive words are a begin and its end.
#[inline(always)]
pub const fn is_leaf(first: u64, second: u64) -> bool {
    kind_of(first) == kind::BEGIN && second >> 32 == head(kind::END, 1) >> 32
}

/// How many words [`ticks_of_leaves`] takes.
pub const LEAF_WORDS: usize = 16;

/// The ticks that these words take, if each two are a begin and its end.
#[inline(always)]
pub fn ticks_of_leaves(words: &[u64; LEAF_WORDS]) -> Option<u64> {
    // This spares most nested ranges the rest.
    is_leaf(words[0], words[1]).then_some(())?;
    let mask = u64x2::from([head(u8::MAX, 0), !0 << 32]);
    let leaf = u64x2::from([head(kind::BEGIN, 0), head(kind::END, 1)]);
    let (mut misfits, mut ticks) = (u64x2::ZERO, u64x2::ZERO);
    for pair in words.as_chunks::<2>().0.iter().map(|&pair| u64x2::from(pair)) {
        (misfits, ticks) = (misfits | (pair ^ leaf), ticks + (pair & u64x2::splat(DELTA_LIMIT - 1)));
    }
    let ([first, second], [before, inside]) = ((misfits & mask).to_array(), ticks.to_array());
    (first | second == 0).then_some(before + inside)
}

/// A decoded record.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs, reason = "the variants mirror `kind`")]
pub enum Record<'a> {
    Begin {
        site: u32,
    },
    End {
        begin: u64,
    },
    Mark {
        site: u32,
    },
    /// Its arguments are the `numbers`, with [`ALLOCATION_KEYS`].
    Allocation {
        site: u32,
        numbers: &'a [u64],
    },
    Time(Anchor),
    Start {
        site: u32,
        id: u64,
    },
    Finish {
        id: u64,
    },
    Counter {
        site: u32,
        value: f64,
    },
    Args {
        owner: u64,
        args: Args<'a>,
    },
    Entries {
        bytes: usize,
        words: &'a [u64],
    },
    /// A kind from a later version, or a record cut short.
    Unknown,
}

/// Decodes the record at the front of `words`, which is at `position`, and gives its length in words.
///
/// # Panics
/// If `words` is empty.
#[inline(always)]
pub fn decode(words: &[u64], position: u64) -> (Record<'_>, usize) {
    let operand = operand_of(words[0]);
    match kind_of(words[0]) {
        kind::BEGIN => (Record::Begin { site: operand as u32 }, 1),
        kind::END => (Record::End { begin: position.wrapping_sub(operand) }, 1),
        _ => decode_rare(words, position),
    }
}

#[inline(always)]
fn decode_rare(words: &[u64], position: u64) -> (Record<'_>, usize) {
    let (kind, operand) = (kind_of(words[0]), operand_of(words[0]));
    let length = if kind < 0x80 { 1 } else { 1 + operand as usize };
    let Some(payload) = words.get(1..length) else { return (Record::Unknown, words.len()) };
    let record = match (kind, payload) {
        (kind::MARK, _) => Record::Mark { site: operand as u32 },
        (kind::ALLOCATION, [site, numbers @ ..]) => Record::Allocation { site: *site as u32, numbers },
        (kind::TIME, &[tick, monotonic_ns, ..]) => Record::Time(Anchor { tick, monotonic_ns }),
        (kind::END_FAR, &[begin, ..]) => Record::End { begin },
        (kind::START, &[site, id, ..]) => Record::Start { site: site as u32, id },
        (kind::FINISH, &[id, ..]) => Record::Finish { id },
        (kind::COUNTER, &[site, bits, ..]) => {
            Record::Counter { site: site as u32, value: f64::from_bits(bits) }
        }
        (kind::ARGS, [distance, args @ ..]) => {
            Record::Args { owner: position.wrapping_sub(*distance), args: Args(args) }
        }
        (kind::ENTRIES, [bytes, words @ ..]) => Record::Entries { bytes: *bytes as usize, words },
        _ => Record::Unknown,
    };
    (record, length)
}

/// The records in `words`, for a reader that needs neither times nor positions.
pub fn all(mut words: &[u64]) -> impl Iterator<Item = Record<'_>> {
    std::iter::from_fn(move || {
        let (record, length) = (!words.is_empty()).then(|| decode(words, 0))?;
        words = &words[length..];
        Some(record)
    })
}

/// How many ranges the one whole record in `words` finishes, or says were lost on a device.
pub fn ranges_finished(words: &[u64]) -> u64 {
    match (kind_of(words[0]), device::decode(words)) {
        (kind::END | kind::END_FAR | kind::FINISH | kind::SPAN, _) => 1,
        (_, Some(device::Record::Remark { remark: Remark::Loss, amount, .. })) => amount,
        _ => 0,
    }
}

/// The encoded entries in words of a ring's lane 0.
pub fn entries(words: &[u64]) -> impl Iterator<Item = Vec<u8>> {
    all(words).filter_map(|record| match record {
        Record::Entries { bytes, words } => Some(unpack(words, bytes)),
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_of_unknown_kind_is_skipped_whole() {
        assert_eq!(decode(&[head(0xf0, 2), 7, 8, head(kind::BEGIN, 1)], 0), (Record::Unknown, 3));
        assert_eq!(decode(&[head(0x70, 2), 7], 0), (Record::Unknown, 1));
    }

    #[test]
    fn a_record_cut_short_takes_the_remaining_words() {
        assert_eq!(decode(&[head(kind::START, 2), 7], 0), (Record::Unknown, 2));
    }

    #[test]
    fn leaves_are_summed_only_if_every_word_is_part_of_one() {
        let word =
            |at: usize| head([kind::BEGIN, kind::END][at % 2], [at as u64, 1][at % 2]) | (DELTA_LIMIT - 1);
        let leaves: [u64; LEAF_WORDS] = std::array::from_fn(word);
        assert_eq!(ticks_of_leaves(&leaves), Some(16 * (DELTA_LIMIT - 1)));
        for at in 0..LEAF_WORDS {
            for other in [head(kind::MARK, 1), head(kind::END, 3), word(at + 1)] {
                let mut words = leaves;
                words[at] = other;
                assert_eq!(ticks_of_leaves(&words), None);
            }
        }
    }
}
