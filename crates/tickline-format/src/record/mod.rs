//! Records: what a thread stores, as 64-bit words.
//!
//! ```text
//!  63    56 55             32 31                             0
//! |  kind  |     operand     | ticks since the previous record |
//! ```
//!
//! From kind 0x80 up the operand counts payload words, so a reader can skip a kind that it does not
//! know. A record's position is the number of words before it in its lane.

pub mod device;

use device::Remark;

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

/// `bytes` as little-endian words, the last one padded with zeros.
pub fn pack(bytes: &[u8]) -> impl ExactSizeIterator<Item = u64> {
    bytes.chunks(8).map(|chunk| {
        let mut word = [0; 8];
        word[..chunk.len()].copy_from_slice(chunk);
        u64::from_le_bytes(word)
    })
}

/// The first `length` bytes of packed `words`.
fn unpack(words: &[u64], length: usize) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).take(length).collect()
}

/// An argument's value. Text is bytes because C callers may pass anything.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs, reason = "the variants are their types")]
pub enum Value<Text> {
    Int(i64),
    Uint(u64),
    Float(f64),
    Bool(bool),
    Text(Text),
}

/// The words of one argument: type (bits 0 to 7), key bytes (8 to 31) and value bytes (32 to 63), then the
/// packed key, then the packed value.
pub fn arg_words<'a>(key: &'a [u8], value: Value<&'a [u8]>) -> impl Iterator<Item = u64> + 'a {
    let (code, number, text): (u64, _, &[u8]) = match value {
        Value::Int(number) => (0, Some(number as u64), &[]),
        Value::Uint(number) => (1, Some(number), &[]),
        Value::Float(number) => (2, Some(number.to_bits()), &[]),
        Value::Bool(flag) => (3, Some(u64::from(flag)), &[]),
        Value::Text(text) => (4, None, text),
    };
    let value_bytes = if number.is_some() { 8 } else { text.len() as u64 };
    let head = code | (key.len() as u64) << 8 | value_bytes << 32;
    [head].into_iter().chain(pack(key)).chain(number).chain(pack(text))
}

/// The arguments in a [`Record::Args`], as keys and values. Values of unknown types are passed over.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Args<'a>(&'a [u64]);

impl Iterator for Args<'_> {
    type Item = (Vec<u8>, Value<Vec<u8>>);

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let (&head, rest) = self.0.split_first()?;
            let (key_bytes, value_bytes) = ((head as u32 >> 8) as usize, (head >> 32) as usize);
            let (key, rest) = rest.split_at_checked(key_bytes.div_ceil(8))?;
            let (value, rest) = rest.split_at_checked(value_bytes.div_ceil(8))?;
            self.0 = rest;
            let value = match (head as u8, value) {
                (0, &[number]) => Value::Int(number as i64),
                (1, &[number]) => Value::Uint(number),
                (2, &[number]) => Value::Float(f64::from_bits(number)),
                (3, &[number]) => Value::Bool(number != 0),
                (4, text) => Value::Text(unpack(text, value_bytes)),
                _ => continue,
            };
            return Some((unpack(key, key_bytes), value));
        }
    }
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
    fn arguments_of_every_type_come_back_unchanged() {
        let written = [
            (&b"int"[..], Value::Int(-3)),
            (b"a longer key", Value::Uint(u64::MAX)),
            (b"", Value::Float(0.25)),
            (b"flag", Value::Bool(true)),
            (b"text", Value::Text(&b"nine byte"[..])),
        ];
        let words: Vec<u64> = written.iter().flat_map(|&(key, value)| arg_words(key, value)).collect();
        let read: Vec<_> = Args(&words).collect();
        assert_eq!(
            read,
            [
                (b"int".to_vec(), Value::Int(-3)),
                (b"a longer key".to_vec(), Value::Uint(u64::MAX)),
                (vec![], Value::Float(0.25)),
                (b"flag".to_vec(), Value::Bool(true)),
                (b"text".to_vec(), Value::Text(b"nine byte".to_vec())),
            ]
        );
    }
}
