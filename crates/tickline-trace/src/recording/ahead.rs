//! Decompresses the next blocks on another core, while this one replays.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tickline_format::planes::Decoder;

/// Two, so that the other core need not sleep and be woken between blocks.
pub const DEPTH: usize = 2;

/// A block's stream, segment and offset.
pub type Place = (u64, u32, u64);

#[derive(Default)]
struct Job {
    body: Vec<u8>,
    words: Vec<u64>,
    /// How many words are still to be decompressed, if they are.
    due: Option<usize>,
    is_whole: bool,
}

/// Either thread may do a job, so neither waits for one that has not begun.
#[derive(Default)]
pub struct Ahead {
    jobs: [(Option<Place>, Arc<Mutex<Job>>); DEPTH],
    decoder: Arc<Mutex<Decoder>>,
}

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Job {
    fn run(&mut self, decoder: &mut Decoder) {
        if let Some(count) = self.due.take() {
            self.is_whole = decoder.decode(&self.body, count, &mut self.words).is_ok();
        }
    }
}

impl Ahead {
    pub fn has_room_for(&self, place: Place) -> bool {
        let has = |place| self.jobs.iter().any(|job| job.0 == place);
        has(None) && !has(Some(place))
    }

    /// Takes the `body` of a block of `count` words, and leaves another buffer there.
    pub fn start(&mut self, place: Place, body: &mut Vec<u8>, count: usize) {
        let Some((slot, job)) = self.jobs.iter_mut().find(|job| job.0.is_none()) else { return };
        *slot = Some(place);
        let mut filled = lock(job);
        std::mem::swap(&mut filled.body, body);
        filled.due = Some(count);
        drop(filled);
        // If no core is free, these wait, and must not keep the buffers meanwhile.
        let (job, decoder) = (Arc::downgrade(job), Arc::downgrade(&self.decoder));
        rayon::spawn(move || {
            if let Some((job, decoder)) = job.upgrade().zip(decoder.upgrade()) {
                let mut decoder = lock(&decoder);
                lock(&job).run(&mut decoder);
            }
        });
    }

    /// Swaps the block's words into `words`, if it was started, and says whether they are whole.
    pub fn finish(&mut self, place: Place, decoder: &mut Decoder, words: &mut Vec<u64>) -> Option<bool> {
        let (slot, job) = self.jobs.iter_mut().find(|job| job.0 == Some(place))?;
        *slot = None;
        let mut job = lock(job);
        job.run(decoder);
        std::mem::swap(&mut job.words, words);
        Some(job.is_whole)
    }
}
