//! Walks the fields of a file as it passes, into and out of its messages.

use std::io::{self, Read};
use std::path::Path;

use tickline_trace::model::{Error, cancel};

use super::{Fields, Malformed};

/// A key and a varint.
const MAX_HEAD_BYTES: usize = 20;
/// The most that a message may take if it is decoded as a whole.
const MAX_MESSAGE_BYTES: u64 = 256 << 20;

/// A field up to its bytes.
#[derive(Clone, Copy)]
pub enum Head {
    Number(u64),
    Length(u64),
}

/// Why the reading does not go on.
pub enum Stop {
    Cut,
    Malformed,
    TooLong,
    Unreadable(io::Error),
    /// It is no fault of the file.
    Failed(Error),
}

impl From<Malformed> for Stop {
    fn from(_: Malformed) -> Self {
        Self::Malformed
    }
}

impl From<prost::DecodeError> for Stop {
    fn from(_: prost::DecodeError) -> Self {
        Self::Malformed
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl Stop {
    /// What is wrong with the file at `offset`, unless that is not the file.
    pub fn explained(self, path: &Path, offset: u64) -> Result<Error, Error> {
        let why = match self {
            Self::Cut => "it is cut off".into(),
            Self::Malformed => "its protobuf is damaged".into(),
            Self::TooLong => format!("a message passes the limit of {} MiB", MAX_MESSAGE_BYTES >> 20),
            Self::Unreadable(cause) => cause.to_string(),
            Self::Failed(error) => return Err(error),
        };
        Ok(Error::Unreadable { path: path.into(), offset, why })
    }
}

pub struct Stream<'a> {
    bytes: Box<dyn Read + Send + 'a>,
    chunk_bytes: usize,
    buffer: Vec<u8>,
    /// The place in the buffer, and that of the buffer in the file.
    at: usize,
    passed: u64,
    has_ended: bool,
    failure: Option<io::Error>,
}

impl<'a> Stream<'a> {
    /// The end of the outermost message.
    pub const END: u64 = u64::MAX;

    pub fn new(bytes: Box<dyn Read + Send + 'a>, chunk_bytes: usize) -> Self {
        Self { bytes, chunk_bytes, buffer: Vec::new(), at: 0, passed: 0, has_ended: false, failure: None }
    }

    #[inline(always)]
    pub fn offset(&self) -> u64 {
        self.passed + self.at as u64
    }

    /// The next field of the message that ends at `end`. Its bytes are left to be taken, skipped or walked.
    #[inline(always)]
    pub fn head(&mut self, end: u64) -> Result<Option<(u32, Head)>, Stop> {
        if self.offset() >= end {
            return Ok(None);
        }
        let is_whole = self.has(MAX_HEAD_BYTES)?;
        let mut rest = Fields(&self.buffer[self.at..]);
        if rest.0.is_empty() && end == Self::END && self.failure.is_none() {
            return Ok(None);
        }
        let Ok((field, head)) = rest.head() else {
            return Err(if is_whole { Stop::Malformed } else { self.cut() });
        };
        let (at, length) =
            (self.buffer.len() - rest.0.len(), if let Head::Length(length) = head { length } else { 0 });
        if (self.passed + at as u64).checked_add(length).is_none_or(|last| last > end) {
            return Err(Stop::Malformed);
        }
        self.at = at;
        Ok(Some((field, head)))
    }

    #[inline(always)]
    pub fn take(&mut self, length: u64) -> Result<&[u8], Stop> {
        if length > MAX_MESSAGE_BYTES {
            return Err(Stop::TooLong);
        } else if !self.has(length as usize)? {
            return Err(self.cut());
        }
        self.at += length as usize;
        Ok(&self.buffer[self.at - length as usize..self.at])
    }

    #[inline(always)]
    pub fn skip(&mut self, length: u64) -> Result<(), Stop> {
        self.skip_to(self.offset() + length)
    }

    /// It never goes back.
    #[inline(always)]
    pub fn skip_to(&mut self, offset: u64) -> Result<(), Stop> {
        while offset > self.passed + self.buffer.len() as u64 {
            self.at = self.buffer.len();
            if !self.has(1)? {
                return Err(self.cut());
            }
        }
        self.at = self.at.max(offset.saturating_sub(self.passed) as usize);
        Ok(())
    }

    fn cut(&mut self) -> Stop {
        self.failure.take().map_or(Stop::Cut, Stop::Unreadable)
    }

    /// Whether so many more bytes are in the buffer, once it has been filled.
    #[inline(always)]
    fn has(&mut self, length: usize) -> Result<bool, Error> {
        if self.buffer.len() - self.at < length && !self.has_ended {
            self.fill(length)?;
        }
        Ok(self.buffer.len() - self.at >= length)
    }

    #[cold]
    fn fill(&mut self, length: usize) -> Result<(), Error> {
        cancel::check()?;
        self.passed = self.offset();
        self.buffer.drain(..std::mem::take(&mut self.at));
        // The buffer grows with what there is, and not with what a damaged length says.
        let wanted = (length - self.buffer.len()).max(self.chunk_bytes);
        let read = (&mut self.bytes).take(wanted as u64).read_to_end(&mut self.buffer);
        self.has_ended = !matches!(read, Ok(read) if read == wanted);
        self.failure = read.err();
        Ok(())
    }
}
