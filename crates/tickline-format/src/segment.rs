//! Segments: a 12-byte header (`TICKLINE`, then the format version) and blocks.

use std::io::{self, Read, Seek, SeekFrom};

use crate::block::{self, FRAME_BYTES};
use crate::entry::{self, Entry, Process};

const MAGIC: [u8; 8] = *b"TICKLINE";
const HEADER_BYTES: u64 = 12;
/// Far above any real head. It keeps a damaged length from costing a large read.
const MAX_HEAD_BYTES: u32 = 4 << 20;

/// The bytes that begin a segment.
pub fn header() -> Vec<u8> {
    [&MAGIC[..], &crate::VERSION.to_le_bytes()].concat()
}

/// The process that a segment's first block describes.
pub fn writer_of(segment: impl Read + Seek) -> Option<Process> {
    let (mut reader, mut body) = (Reader::new(segment).ok()?, Vec::new());
    let Found::Block(block) = reader.scan().ok()?? else { return None };
    reader.read_body(&block, &mut body).ok()?.then_some(())?;
    if let Entry::Process(process) = entry::decode(&body).ok()?.next()?? { Some(*process) } else { None }
}

/// A block whose head is intact. Its body has not been read.
#[derive(Clone, Debug)]
pub struct Block {
    /// Where it starts in the segment.
    pub offset: u64,
    /// One of [`block::kind`], or `None` for a block version that this build does not know.
    pub kind: Option<u8>,
    /// Counts the stream's blocks from zero.
    pub sequence: u32,
    /// The head's bytes.
    pub head: Vec<u8>,
    body_bytes: u32,
    body_checksum: u32,
}

impl Block {
    fn body_offset(&self) -> u64 {
        self.offset + (FRAME_BYTES + self.head.len()) as u64
    }

    /// The offset of the block that follows it.
    pub fn end(&self) -> u64 {
        self.body_offset() + u64::from(self.body_bytes)
    }
}

/// What comes next in a segment.
#[derive(Debug)]
pub enum Found {
    /// A block.
    Block(Block),
    /// Bytes that are no block, followed by one that is.
    Damage,
    /// Bytes that are no whole block, up to the end of the file.
    TornTail,
    /// The segment is of this later format version. Nothing follows.
    TooNew(u32),
}

/// Reads a segment's blocks, finding its way past damage.
#[derive(Clone)]
pub struct Reader<R> {
    source: R,
    length: u64,
    offset: Option<u64>,
}

impl<R: Read + Seek> Reader<R> {
    /// Bytes appended to `source` from now on are not read.
    pub fn new(mut source: R) -> io::Result<Self> {
        let length = source.seek(SeekFrom::End(0))?;
        Ok(Self { source, length, offset: Some(0) })
    }

    /// Has the next scan begin at `offset`, where a block that was found earlier ends.
    pub fn resume_at(&mut self, offset: u64) {
        self.offset = Some(offset.min(self.length));
    }

    /// The next thing in the segment, or `None` at its end.
    pub fn scan(&mut self) -> io::Result<Option<Found>> {
        let Some(mut offset) = self.offset.take() else { return Ok(None) };
        if offset == 0 {
            match self.version()? {
                // The header has no checksum, but the first block repeats the version under one.
                Some(version) if version > crate::VERSION && !self.begins_in_known_format()? => {
                    return Ok(Some(Found::TooNew(version)));
                }
                Some(1..=crate::VERSION) => offset = HEADER_BYTES,
                _ => return self.skip_damage(0).map(Some),
            }
        }
        if offset == self.length {
            return Ok(None);
        }
        let Some(block) = self.block_at(offset)? else { return self.skip_damage(offset).map(Some) };
        self.offset = Some(block.end());
        Ok(Some(Found::Block(block)))
    }

    /// The block at `offset`, if a whole one with an intact head is there.
    pub fn block_at(&mut self, offset: u64) -> io::Result<Option<Block>> {
        let mut frame = [0; FRAME_BYTES];
        if !self.read_at(offset, &mut frame)? || frame[..4] != block::MAGIC {
            return Ok(None);
        }
        let [sequence, head_bytes, body_bytes, body_checksum, head_checksum] =
            std::array::from_fn(|field| u32::from_le_bytes(frame.as_chunks().0[2 + field]));
        if head_bytes > MAX_HEAD_BYTES {
            return Ok(None);
        }
        let mut head = vec![0; head_bytes as usize];
        let intact = self.read_at(offset + FRAME_BYTES as u64, &mut head)?
            && block::head_checksum(&frame, &head) == head_checksum;
        let kind = (frame[5] == block::VERSION).then_some(frame[4]);
        let block = Block { offset, kind, sequence, head, body_bytes, body_checksum };
        Ok((intact && block.end() <= self.length).then_some(block))
    }

    /// Replaces `body` with the block's body, and says whether that is intact.
    pub fn read_body(&mut self, block: &Block, body: &mut Vec<u8>) -> io::Result<bool> {
        body.resize(block.body_bytes as usize, 0);
        Ok(self.read_at(block.body_offset(), body)? && crc32fast::hash(body) == block.body_checksum)
    }

    fn begins_in_known_format(&mut self) -> io::Result<bool> {
        let mut format = [0; 2];
        Ok(self.block_at(HEADER_BYTES)?.is_some()
            && self.read_at(HEADER_BYTES + 6, &mut format)?
            && u32::from(u16::from_le_bytes(format)) < crate::VERSION)
    }

    fn version(&mut self) -> io::Result<Option<u32>> {
        let mut header = [0; HEADER_BYTES as usize];
        let ours = self.read_at(0, &mut header)? && header[..8] == MAGIC;
        Ok(ours.then(|| u32::from_le_bytes(header.as_chunks().0[2])))
    }

    fn skip_damage(&mut self, damaged: u64) -> io::Result<Found> {
        const WINDOW: u64 = 64 << 10;
        let mut window = Vec::new();
        for start in (damaged + 1..self.length).step_by(WINDOW as usize) {
            // Windows overlap, so that none cuts the magic in two.
            window.resize((WINDOW + 3).min(self.length - start) as usize, 0);
            self.read_at(start, &mut window)?;
            for (offset, bytes) in (start..).zip(window.windows(4)) {
                if bytes == block::MAGIC && self.block_at(offset)?.is_some() {
                    self.offset = Some(offset);
                    return Ok(Found::Damage);
                }
            }
        }
        Ok(Found::TornTail)
    }

    fn read_at(&mut self, offset: u64, bytes: &mut [u8]) -> io::Result<bool> {
        if offset + bytes.len() as u64 > self.length {
            return Ok(false);
        }
        self.source.seek(SeekFrom::Start(offset))?;
        self.source.read_exact(bytes).map(|()| true)
    }
}
