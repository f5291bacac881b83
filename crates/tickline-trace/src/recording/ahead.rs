//! Reads and decompresses the next blocks on another core, while this one replays.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tickline_format::block::EventsHead;
use tickline_format::planes::Decoder;
use tickline_format::segment::Reader;

use super::pinned_segment::Kept;

/// Two, so that the other core has work while this one takes a block over.
pub const DEPTH: usize = 2;

/// A block's stream, segment and offset.
pub type Place = (u64, u32, u64);

#[derive(Default)]
struct Job {
    /// The segment and the offset, until a thread takes the job.
    due: Option<(Reader<Kept>, u64)>,
    words: Vec<u64>,
    is_done: bool,
}

/// A job that no core has begun in time is taken back, so nothing waits for a busy pool.
#[derive(Default)]
pub struct Ahead {
    jobs: [(Option<Place>, Arc<Mutex<Job>>); DEPTH],
    /// With its buffer for a body.
    decoder: Arc<Mutex<(Decoder, Vec<u8>)>>,
}

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Job {
    /// Whatever is wrong with the block is found again by whoever then reads it in turn.
    fn run(&mut self, (decoder, body): &mut (Decoder, Vec<u8>)) -> Option<()> {
        let (mut reader, offset) = self.due.take()?;
        let block = reader.block_at(offset).ok()??;
        reader.read_body(&block, body).ok()?.then_some(())?;
        decoder.decode(body, EventsHead::from_bytes(&block.head)?.words as usize, &mut self.words).ok()?;
        self.is_done = true;
        Some(())
    }
}

impl Ahead {
    pub fn has_room_for(&self, place: Place) -> bool {
        let has = |place| self.jobs.iter().any(|job| job.0 == place);
        has(None) && !has(Some(place))
    }

    pub fn start(&mut self, place: Place, segment: Reader<Kept>) {
        let Some((slot, job)) = self.jobs.iter_mut().find(|job| job.0.is_none()) else { return };
        (*slot, lock(job).due) = (Some(place), Some((segment, place.2)));
        // If no core is free, these wait, and must not keep the buffers meanwhile.
        let (job, decoder) = (Arc::downgrade(job), Arc::downgrade(&self.decoder));
        rayon::spawn(move || {
            if let Some((job, decoder)) = job.upgrade().zip(decoder.upgrade()) {
                let mut decoder = lock(&decoder);
                lock(&job).run(&mut decoder);
            }
        });
    }

    /// Swaps the block's words into `words`, or says that they are yet to be read.
    pub fn take(&mut self, place: Place, words: &mut Vec<u64>) -> bool {
        let Some((slot, job)) = self.jobs.iter_mut().find(|job| job.0 == Some(place)) else { return false };
        let mut job = lock(job);
        (*slot, job.due) = (None, None);
        if job.is_done {
            std::mem::swap(&mut job.words, words);
        }
        std::mem::take(&mut job.is_done)
    }
}
