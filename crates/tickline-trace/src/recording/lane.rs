//! Reads one lane's words, run by run: first its blocks, then what the ring adds to them.

use tickline_format::block::{EventsHead, MAX_WORDS, OpenRange};
use tickline_format::entry::Anchor;
use tickline_format::samples::{Sample, SamplesHead};
use tickline_format::segment;

use super::ahead::{Ahead, Place};
use super::pinned_segment::Kept;
use super::stream::{LaneIndex, WriterLog};
use super::timebase::{Piece, Timebase};
use crate::model::{Error, Ns};

/// A lane's clock as it is read.
#[derive(Clone, Copy, Default)]
pub struct LaneClock {
    pub tick: u64,
    pub era: usize,
    pub piece: Piece,
}

impl LaneClock {
    pub fn set(&mut self, timebase: &Timebase, anchor: Anchor, tick: u64) {
        *self = Self { tick, era: timebase.era_of(anchor), piece: Piece::default() };
    }

    #[inline(always)]
    pub fn time_of(&mut self, timebase: &Timebase, tick: u64) -> Ns {
        self.piece.time(tick).unwrap_or_else(|| {
            self.era = timebase.era_after(self.era, tick);
            self.piece = timebase.piece(self.era, tick);
            self.piece.time(tick).unwrap_or_default()
        })
    }
}

/// What all lanes of a trace share for reading blocks.
#[derive(Default)]
pub struct Loader {
    ahead: Ahead,
    /// The next block of the lane that was read last.
    next_in_lane: Option<Place>,
    /// The segments read last, by stream and number.
    segments: Vec<((u64, u32), segment::Reader<Kept>)>,
    /// Buffers of lanes that are between runs, so that memory does not grow with the threads.
    pub spare: Vec<Vec<u64>>,
    pub damaged_blocks: u64,
}

/// Words that follow on from each other.
pub struct Run {
    pub position: u64,
    pub base_tick: u64,
    pub anchor: Anchor,
    /// The ranges open before it, as far as it says.
    pub open: Vec<OpenRange>,
    source: Source,
}

enum Source {
    Block { index: usize, segment: u32, block: segment::Block, words: usize },
    Chunk(usize),
}

impl Run {
    pub fn is_from_ring(&self) -> bool {
        matches!(self.source, Source::Chunk(_))
    }
}

impl Loader {
    fn with_segment<R>(
        &mut self,
        stream: &WriterLog,
        number: u32,
        read: impl FnOnce(&mut segment::Reader<Kept>, &Ahead) -> std::io::Result<R>,
    ) -> Result<R, Error> {
        const KEPT_OPEN: usize = 4;
        let unreadable = |cause| Error::Read { path: stream.files.path(number), cause };
        match self.segments.iter().position(|(key, _)| *key == (stream.files.id, number)) {
            Some(index) => self.segments[..=index].rotate_right(1),
            None => {
                let reader = stream.files.reader(number).map_err(unreadable)?;
                self.segments.truncate(KEPT_OPEN - 1);
                self.segments.insert(0, ((stream.files.id, number), reader));
            }
        }
        read(&mut self.segments[0].1, &self.ahead).map_err(unreadable)
    }

    /// The lane's run with this index, without its words.
    pub fn locate(
        &mut self,
        stream: &WriterLog,
        lane: &LaneIndex,
        index: usize,
    ) -> Result<Option<Run>, Error> {
        let Some(&(segment, offset)) = lane.blocks.get(index) else {
            let index = index - lane.blocks.len();
            return Ok(lane.chunks.get(index).map(|chunk| Run {
                position: chunk.place.position,
                base_tick: chunk.place.base_tick,
                anchor: chunk.place.anchor,
                open: Vec::new(),
                source: Source::Chunk(index),
            }));
        };
        let (block, head) = self.with_segment(stream, segment, |reader, _| {
            let found = reader
                .block_at(offset)?
                .and_then(|block| Some((EventsHead::from_bytes(&block.head)?, block)));
            let (head, block) =
                found.ok_or_else(|| std::io::Error::other("it changed while it was being read"))?;
            Ok((block, head))
        })?;
        let EventsHead { position, base_tick, anchor, open, words, .. } = head;
        let source = Source::Block { index, segment, block, words: words as usize };
        Ok(Some(Run { position, base_tick, anchor, open, source }))
    }

    /// The block of samples at `offset`, unless it is damaged.
    pub fn samples(
        &mut self,
        stream: &WriterLog,
        segment: u32,
        offset: u64,
    ) -> Result<Option<(SamplesHead, Vec<Sample>)>, Error> {
        let found = self.with_segment(stream, segment, |reader, _| {
            let Some(block) = reader.block_at(offset)? else { return Ok(None) };
            let body = &mut Vec::new();
            let head =
                reader.read_body(&block, body)?.then(|| SamplesHead::from_bytes(&block.head)).flatten();
            Ok(head.and_then(|head| Some((head, head.decode_body(body)?))))
        })?;
        self.damaged_blocks += u64::from(found.is_none());
        Ok(found)
    }

    /// The run's words, unless they are damaged.
    pub fn load(
        &mut self,
        stream: &WriterLog,
        lane: &LaneIndex,
        run: &Run,
    ) -> Result<Option<Vec<u64>>, Error> {
        let mut out = self.spare.pop().unwrap_or_default();
        match &run.source {
            Source::Chunk(index) => out.clone_from(&lane.chunks[*index].words),
            Source::Block { words: 0, .. } => out.clear(),
            &Source::Block { index, segment, ref block, words } => {
                let place = |&(segment, offset): &(u32, u64)| (stream.files.id, segment, offset);
                let (own, next) = (place(&lane.blocks[index]), lane.blocks.get(index + 1).map(place));
                let read = |reader: &mut _, ahead: &Ahead| ahead.words((own, words), reader, block, &mut out);
                if !self.with_segment(stream, segment, read)? {
                    self.damaged_blocks += 1;
                    return Ok(None);
                }
                // Where lanes take turns, the next block is not known. Small ones are not worth another core's while.
                let stays_in_lane = std::mem::replace(&mut self.next_in_lane, next) == Some(own);
                if let Some(next) = next.filter(|_| stays_in_lane && words >= MAX_WORDS / 2) {
                    // A segment that cannot be opened is reported when its turn comes.
                    let _ = self.with_segment(stream, next.1, |reader, ahead| {
                        ahead.start(next, reader.clone());
                        Ok(())
                    });
                }
            }
        }
        Ok(Some(out))
    }
}
