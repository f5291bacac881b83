//! The ledger of a recording with a size limit: what its writers share, and what is left of the streams
//! that were shed whole.
//!
//! The file is a CRC-32, a length and a Protocol Buffers message. It is rewritten in one write within one
//! page, which a kill cannot tear.

use std::io::{self, ErrorKind};
use std::path::Path;

use prost::Message;

use crate::entry::{Tallies, Tally};
use crate::layout::LEDGER;

/// The most streams in [`Ledger::doomed`], so that the ledger fits in a page.
pub const MOST_DOOMED: usize = 256;

/// The whole file. Byte counts other than the limit are upper bounds between two surveys of the folder.
#[derive(Clone, PartialEq, Message)]
pub struct Ledger {
    /// The limit.
    #[prost(uint64, tag = "1")]
    pub max_bytes: u64,
    /// What the folder takes.
    #[prost(uint64, tag = "2")]
    pub used_bytes: u64,
    /// The part of that which running processes need, and so cannot be shed.
    #[prost(uint64, tag = "3")]
    pub held_bytes: u64,
    /// What has been given out since the last survey.
    #[prost(uint64, tag = "4")]
    pub unsurveyed_bytes: u64,
    /// The size at which a stream begins a new segment.
    #[prost(uint64, tag = "5")]
    pub segment_bytes: u64,
    /// The modification time of the file written last. It never goes back, as the wall clock may.
    #[prost(uint64, tag = "6")]
    pub stamp_ns: u64,
    /// The streams that are gone.
    #[prost(message, required, tag = "7")]
    pub gone: Gone,
    /// Streams that `gone` counts, but whose files may still be there. Readers leave them out.
    #[prost(fixed64, repeated, tag = "8")]
    pub doomed: Vec<u64>,
    /// Processes that found no room to start a stream.
    #[prost(uint64, tag = "9")]
    pub refused: u64,
    /// Streams that have steps, and have not passed the last one that is wanted.
    #[prost(uint64, tag = "10")]
    pub awaiting_steps: u64,
    /// Some stream has passed it.
    #[prost(bool, tag = "11")]
    pub has_passed_steps: bool,
    /// A process that has no steps has stopped storing since, so as not to push the wanted ones out.
    #[prost(bool, tag = "12")]
    pub has_given_way: bool,
    /// Steps were wanted again after that.
    #[prost(bool, tag = "13")]
    pub gave_way_too_soon: bool,
}

/// Sums over streams that were shed whole.
#[derive(Clone, PartialEq, Message)]
pub struct Gone {
    /// How many there were, not counting launchers' streams.
    #[prost(uint64, tag = "1")]
    pub streams: u64,
    /// The ranges that ended in them.
    #[prost(uint64, tag = "2")]
    pub ranges: u64,
    /// Their tallies.
    #[prost(message, required, tag = "3")]
    pub tallies: Tallies,
    /// How many of them were damaged, so that `ranges` may be too low.
    #[prost(uint64, tag = "4")]
    pub damaged: u64,
    /// The earliest start.
    #[prost(message, optional, tag = "5")]
    pub first: Option<Moment>,
    /// The latest event.
    #[prost(message, optional, tag = "6")]
    pub last: Option<Moment>,
}

/// A time that can be placed on any host's clock, and exactly on those of its own boot.
#[derive(Clone, PartialEq, Message)]
#[allow(missing_docs, reason = "as in `Process` and `SyncPoint`")]
pub struct Moment {
    #[prost(string, tag = "1")]
    pub boot: String,
    #[prost(uint64, tag = "2")]
    pub monotonic_ns: u64,
    #[prost(int64, tag = "3")]
    pub wall_ns: i64,
}

impl Moment {
    fn is_before(&self, other: &Self) -> bool {
        if self.boot == other.boot {
            self.monotonic_ns < other.monotonic_ns
        } else {
            self.wall_ns < other.wall_ns
        }
    }
}

impl Gone {
    /// Adds more streams.
    pub fn add(&mut self, more: Self) {
        self.streams = self.streams.saturating_add(more.streams);
        self.ranges = self.ranges.saturating_add(more.ranges);
        self.damaged = self.damaged.saturating_add(more.damaged);
        self.tallies.counts.resize(Tally::COUNT, 0);
        for (sum, count) in self.tallies.counts.iter_mut().zip(more.tallies.counts) {
            *sum = sum.saturating_add(count);
        }
        let both = |ours: &mut Option<Moment>, theirs| ours.take().into_iter().chain(theirs);
        self.first = both(&mut self.first, more.first).reduce(|a, b| if b.is_before(&a) { b } else { a });
        self.last = both(&mut self.last, more.last).reduce(|a, b| if a.is_before(&b) { b } else { a });
    }
}

impl Ledger {
    /// The bytes of the file.
    pub fn to_bytes(&self) -> Vec<u8> {
        let body = self.encode_to_vec();
        [&crc32fast::hash(&body).to_le_bytes()[..], &(body.len() as u32).to_le_bytes(), &body].concat()
    }

    /// The ledger at the front of `bytes`, unless it is damaged.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (checksum, rest) = bytes.split_first_chunk()?;
        let (length, rest) = rest.split_first_chunk()?;
        let body = rest.get(..u32::from_le_bytes(*length) as usize)?;
        let intact = !body.is_empty() && crc32fast::hash(body) == u32::from_le_bytes(*checksum);
        intact.then(|| Self::decode(body).ok())?
    }

    /// The ledger of the recording in `folder`, if it has a limit. This takes no lock.
    pub fn of(folder: &Path) -> io::Result<Option<Self>> {
        Self::read_by(folder, |path| std::fs::read(path))
    }

    /// As [`Self::of`], with another way to read a file.
    pub fn read_by(folder: &Path, read: impl Fn(&Path) -> io::Result<Vec<u8>>) -> io::Result<Option<Self>> {
        // A read can overlap a write.
        for _ in 0..100 {
            let bytes = match read(&folder.join(LEDGER)) {
                Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
                read => read?,
            };
            let ledger = Self::from_bytes(&bytes);
            if ledger.is_some() || bytes.is_empty() {
                return Ok(ledger);
            }
        }
        Err(damaged())
    }
}

/// The error for a ledger that does not decode.
pub fn damaged() -> io::Error {
    io::Error::new(ErrorKind::InvalidData, format!("its file {LEDGER} is damaged"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fullest_ledger_fits_in_a_page_and_any_changed_byte_is_noticed() {
        let moment = Some(Moment { boot: "b".repeat(64), monotonic_ns: u64::MAX, wall_ns: -1 });
        let tallies = Tallies { counts: vec![u64::MAX; Tally::COUNT] };
        let gone = Gone { tallies, first: moment.clone(), last: moment, ..Gone::default() };
        let ledger = Ledger { gone, doomed: vec![u64::MAX; MOST_DOOMED], ..Ledger::default() };
        let bytes = ledger.to_bytes();
        assert!(bytes.len() < 4000);
        assert_eq!(Ledger::from_bytes(&[&bytes[..], b"rest of a longer one"].concat()), Some(ledger));
        for at in 0..bytes.len() {
            let mut changed = bytes.clone();
            changed[at] ^= 4;
            assert_eq!(Ledger::from_bytes(&changed), None, "{at}");
        }
    }
}
