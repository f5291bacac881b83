//! The records of device lanes: spans that are known only afterwards, and remarks about them.
//!
//! A span says itself where and when it was, so the order of the records means nothing.

use super::{OPERAND_LIMIT, head, kind, kind_of};

/// The thread id of a device lane. No thread has it.
pub const LANE_TID: u32 = 0;
/// The most details that a writer gives one span.
pub const MAX_DETAILS: usize = 10;
/// How many codes [`Detail::Awaited`] takes.
pub const MAX_AWAITED: usize = 4;

const IN_NS: u64 = 1 << 63;
const DETAIL_BITS: u32 = 56;

/// What a span is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SpanKind {
    /// A host thread's call into a runtime or driver.
    Call = 0,
    /// The tracing library's own time on a host thread.
    Overhead = 1,
    /// A range on a device's stream.
    Range = 2,
    /// A kernel, copy or fill.
    Work = 3,
}

/// How long a span lasted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Length {
    /// On the recording's clock.
    Ticks(u64),
    /// On the device's own clock, which is kept as it is.
    Ns(u64),
}

/// A number that describes a span. Those that have three dimensions take three successive codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "docs/internals/format.md lists them")]
pub enum Detail {
    Grid = 0,
    Block = 3,
    GlobalSize = 6,
    LocalSize = 9,
    Bytes = 12,
    SharedMemory = 13,
    Registers = 14,
    Graph = 15,
    Awaited = 16,
}

impl Detail {
    /// The word for `value` in dimension `axis`, which is 0 for a plain number.
    #[inline]
    pub fn word(self, axis: usize, value: u64) -> u64 {
        (self as u64 + axis as u64) << DETAIL_BITS | value.min((1 << DETAIL_BITS) - 1)
    }

    /// The value in dimension `axis`, if one of `words` has it.
    pub fn find(self, axis: usize, words: &[u64]) -> Option<u64> {
        let first = self.word(axis, 0);
        words.iter().map(|word| word ^ first).find(|value| value >> DETAIL_BITS == 0)
    }
}

/// A span, without its details.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    /// What it is.
    pub kind: SpanKind,
    /// Its name.
    pub site: u32,
    /// The thread id for a span on the host, and otherwise the site of its stream.
    pub place: u32,
    /// The tick at which it began.
    pub start: u64,
    /// How long it lasted.
    pub length: Length,
    /// Ties work to the call that launched it, or is zero. A stream never uses one for two launches.
    pub correlation: u64,
}

impl Span {
    /// The record's first word and the payload before its `details` words.
    #[inline]
    pub fn to_words(self, details: usize) -> (u64, [u64; 4]) {
        let what = u64::from(self.site) | (self.kind as u64) << 24 | u64::from(self.place) << 32;
        let length = match self.length {
            Length::Ticks(ticks) => ticks.min(IN_NS - 1),
            Length::Ns(ns) => ns | IN_NS,
        };
        (head(kind::SPAN, 4 + details as u64), [what, self.start, length, self.correlation])
    }
}

/// What the amount in a remark is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Remark {
    /// A count, or zero, of something that cost no data.
    Note = 0,
    /// A count of records that were lost.
    Loss = 1,
    /// The nanoseconds by which a device's times may be off.
    ClockError = 2,
}

impl Remark {
    /// The length of its record.
    pub const WORDS: usize = 4;

    /// The record's first word and its payload. The name of `site` is the text.
    pub fn to_words(self, site: u32, amount: u64) -> (u64, [u64; 3]) {
        (head(kind::REMARK, 3), [self as u64, site.into(), amount])
    }
}

/// A decoded record of a device lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the variants mirror `kind`")]
pub enum Record<'a> {
    Span { span: Span, details: &'a [u64] },
    Remark { remark: Remark, site: u32, amount: u64 },
}

/// Decodes the one whole record in `words`, if it is of a kind that this build knows.
#[inline]
pub fn decode(words: &[u64]) -> Option<Record<'_>> {
    match (kind_of(*words.first()?), &words[1..]) {
        (kind::SPAN, &[what, start, length, correlation, ref details @ ..]) => {
            let kinds = [SpanKind::Call, SpanKind::Overhead, SpanKind::Range, SpanKind::Work];
            let kind = *kinds.get(usize::from((what >> 24) as u8))?;
            let length = if length < IN_NS { Length::Ticks(length) } else { Length::Ns(length - IN_NS) };
            let (site, place) = ((what % OPERAND_LIMIT) as u32, (what >> 32) as u32);
            Some(Record::Span { span: Span { kind, site, place, start, length, correlation }, details })
        }
        (kind::REMARK, &[remark, site, amount, ..]) => {
            let remark = *[Remark::Note, Remark::Loss, Remark::ClockError].get(remark as usize)?;
            Some(Record::Remark { remark, site: site as u32, amount })
        }
        _ => None,
    }
}
