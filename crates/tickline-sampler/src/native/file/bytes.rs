//! A part of a file whose pages are read when they are first wanted, in the form that gimli parses.

use std::borrow::Cow;
use std::fmt;
use std::sync::{Arc, OnceLock};

use gimli::{Error, LittleEndian, Reader, ReaderOffsetId, Result};

use crate::os::maps::OpenFile;

const PAGE: usize = 4096;
/// A sparse file may claim any size.
const MOST_BYTES: u64 = 4 << 30;

pub enum Contents {
    File(OpenFile),
    Copy(Vec<u8>),
}

impl Contents {
    pub fn size(&self) -> u64 {
        match self {
            Self::File(file) => file.size(),
            Self::Copy(bytes) => bytes.len() as u64,
        }
    }

    /// Up to `length` bytes, which the caller bounds.
    pub fn read(&self, offset: u64, length: u64) -> Option<Vec<u8>> {
        let length = length.min(self.size().checked_sub(offset)?) as usize;
        match self {
            Self::File(file) => {
                let mut bytes = vec![0; length];
                file.read(offset, &mut bytes).then_some(bytes)
            }
            Self::Copy(bytes) => Some(bytes[offset as usize..][..length].to_vec()),
        }
    }
}

struct Pages {
    contents: Arc<Contents>,
    offset: u64,
    /// One that cannot be read is empty.
    pages: Box<[OnceLock<Box<[u8]>>]>,
}

#[derive(Clone)]
pub struct Bytes {
    pages: Arc<Pages>,
    start: usize,
    end: usize,
}

impl Bytes {
    /// It ends with the contents, if they are shorter.
    pub fn new(contents: &Arc<Contents>, offset: u64, length: u64) -> Self {
        let end = length.min(contents.size().saturating_sub(offset)).min(MOST_BYTES) as usize;
        let count = if matches!(**contents, Contents::File(_)) { end.div_ceil(PAGE) } else { 0 };
        let pages = (0..count).map(|_| OnceLock::new()).collect();
        Self { pages: Arc::new(Pages { contents: contents.clone(), offset, pages }), start: 0, end }
    }

    pub fn of(bytes: Vec<u8>) -> Self {
        Self::new(&Arc::new(Contents::Copy(bytes)), 0, u64::MAX)
    }

    pub fn part(&self, offset: usize, length: usize) -> Option<Self> {
        let mut rest = self.clone();
        rest.skip(offset).and_then(|()| rest.split(length)).ok()
    }

    /// At least one byte from `at` on.
    #[inline]
    fn run(&self, at: usize) -> Result<&[u8]> {
        if at >= self.end {
            return Err(self.eof());
        }
        let Pages { contents, offset, pages } = &*self.pages;
        let run = match pages.get(at / PAGE) {
            Some(page) => {
                let read =
                    || contents.read(offset + (at - at % PAGE) as u64, PAGE as u64).unwrap_or_default();
                page.get_or_init(|| read().into()).get(at % PAGE..)
            }
            None => match &**contents {
                Contents::Copy(bytes) => bytes.get(*offset as usize + at..),
                Contents::File(_) => None,
            },
        };
        run.filter(|run| !run.is_empty()).map(|run| &run[..run.len().min(self.end - at)]).ok_or(Error::Io)
    }

    fn eof(&self) -> Error {
        Error::UnexpectedEof(self.offset_id())
    }
}

impl fmt::Debug for Bytes {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "bytes {}..{}", self.start, self.end)
    }
}

impl Reader for Bytes {
    type Endian = LittleEndian;
    type Offset = usize;

    fn endian(&self) -> LittleEndian {
        LittleEndian
    }

    fn len(&self) -> usize {
        self.end - self.start
    }

    fn empty(&mut self) {
        self.start = self.end;
    }

    fn truncate(&mut self, length: usize) -> Result<()> {
        if length > self.len() {
            return Err(self.eof());
        }
        self.end = self.start + length;
        Ok(())
    }

    fn offset_from(&self, base: &Self) -> usize {
        self.start.saturating_sub(base.start)
    }

    fn offset_id(&self) -> ReaderOffsetId {
        ReaderOffsetId(self.start as u64)
    }

    /// This serves only the text of errors, which nobody is shown.
    fn lookup_offset_id(&self, _: ReaderOffsetId) -> Option<usize> {
        None
    }

    fn find(&self, byte: u8) -> Result<usize> {
        let mut passed = 0;
        loop {
            let run = self.run(self.start + passed)?;
            match run.iter().position(|&each| each == byte) {
                Some(index) => return Ok(passed + index),
                None => passed += run.len(),
            }
        }
    }

    fn skip(&mut self, length: usize) -> Result<()> {
        if length > self.len() {
            return Err(self.eof());
        }
        self.start += length;
        Ok(())
    }

    fn split(&mut self, length: usize) -> Result<Self> {
        let start = self.start;
        self.skip(length)?;
        Ok(Self { pages: self.pages.clone(), start, end: self.start })
    }

    fn to_slice(&self) -> Result<Cow<'_, [u8]>> {
        let mut bytes = vec![0; self.len()];
        self.clone().read_slice(&mut bytes).map(|()| bytes.into())
    }

    fn to_string(&self) -> Result<Cow<'_, str>> {
        String::from_utf8(self.to_slice()?.into()).map(Cow::Owned).map_err(|_| Error::BadUtf8)
    }

    fn to_string_lossy(&self) -> Result<Cow<'_, str>> {
        Ok(String::from_utf8_lossy(&self.to_slice()?).into_owned().into())
    }

    fn read_slice(&mut self, mut buffer: &mut [u8]) -> Result<()> {
        while !buffer.is_empty() {
            let run = self.run(self.start)?;
            let (filled, rest) = buffer.split_at_mut(run.len().min(buffer.len()));
            filled.copy_from_slice(&run[..filled.len()]);
            (self.start, buffer) = (self.start + filled.len(), rest);
        }
        Ok(())
    }

    #[inline]
    fn read_u8(&mut self) -> Result<u8> {
        let byte = self.run(self.start)?[0];
        self.start += 1;
        Ok(byte)
    }
}
