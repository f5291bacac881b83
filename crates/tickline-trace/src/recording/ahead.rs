//! Decompresses blocks, and the next one on another core while this one replays.
//!
//! That takes no more memory, since a block's planes are free again as soon as they have been turned into words.

use std::io;
use std::sync::{Arc, Mutex};

use tickline_format::block::EventsHead;
use tickline_format::planes::Decoder;
use tickline_format::segment::{Block, Reader};

use super::pinned_segment::Kept;
use crate::model::locked;

/// A block's stream, segment and offset.
pub type Place = (u64, u32, u64);

#[derive(Default)]
struct Planes {
    decoder: Decoder,
    body: Vec<u8>,
    /// The block that the decoder has, and its number of words.
    holds: Option<(Place, usize)>,
    /// The block to read ahead, until a core takes that on.
    due: Option<(Place, Reader<Kept>)>,
}

impl Planes {
    /// Says whether the block is whole.
    fn fill(
        &mut self,
        wanted: (Place, usize),
        segment: &mut Reader<Kept>,
        block: &Block,
    ) -> io::Result<bool> {
        if self.holds != Some(wanted) {
            self.holds = None;
            let is_whole = segment.read_body(block, &mut self.body)?
                && self.decoder.decompress(&self.body, wanted.1).is_ok();
            self.holds = is_whole.then_some(wanted);
        }
        Ok(self.holds.is_some())
    }

    /// Whatever is wrong with the block is found again by whoever then asks for its words.
    fn fill_with_due(&mut self) -> Option<bool> {
        let (place, mut segment) = self.due.take()?;
        let block = segment.block_at(place.2).ok()??;
        self.fill((place, EventsHead::from_bytes(&block.head)?.words as usize), &mut segment, &block).ok()
    }
}

#[derive(Default)]
pub struct Ahead(Arc<Mutex<Planes>>);

impl Ahead {
    pub fn start(&self, place: Place, segment: Reader<Kept>) {
        locked(&self.0).due = Some((place, segment));
        // If no core is free, this waits, and must not keep the buffers meanwhile.
        let planes = Arc::downgrade(&self.0);
        rayon::spawn(move || _ = planes.upgrade().and_then(|planes| locked(&planes).fill_with_due()));
    }

    /// Replaces `words` with those of the `wanted` block, which has that many, and says whether it is whole.
    pub fn words(
        &self,
        wanted: (Place, usize),
        segment: &mut Reader<Kept>,
        block: &Block,
        words: &mut Vec<u64>,
    ) -> io::Result<bool> {
        let mut planes = locked(&self.0);
        // What no core has begun in time is taken back, so nothing waits for a busy pool.
        planes.due = None;
        let is_whole = planes.fill(wanted, segment, block)?;
        if is_whole {
            planes.decoder.words(words);
        }
        Ok(is_whole)
    }
}
