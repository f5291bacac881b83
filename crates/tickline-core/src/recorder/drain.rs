//! The drain: the thread that compresses chunks into segments and keeps the clocks in step.
//!
//! It takes no lock that the program's threads hold while they wait for it.

use std::cell::LazyCell;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tickline_format::entry::{self, End, Entry, ThreadLife};
use tickline_format::planes::Encoder;
use tickline_format::ring::{META_LANE, header};
use tickline_format::{block, failure, record};

use super::open_ranges::{Allowance, Carried, WrittenLane};
use super::output::Output;
use super::pool::Claimed;
use super::preamble::Preamble;
use super::published::Run;
use super::resident::Sampler;
use super::rest::Rest;
use super::stream::WriterLog;
use super::{Config, gate};
use crate::clock::Clock;
use crate::os::clocks::monotonic_ns;
use crate::os::{self, HashMap};

const MILLISECOND: u64 = 1_000_000;
const SECOND: u64 = 1000 * MILLISECOND;
/// Chunks are freed in batches of this many, so that waiting threads see steady progress.
const CHUNKS_PER_COMMIT: usize = 64;
/// A segment is at least this many times as large as the names and open ranges that it repeats.
const SEGMENT_PER_REPEATED: u64 = 8;
const TOO_MANY_OPEN: &str = "so many ranges were open that --max-size may have shed some of them uncounted";

pub struct Drain {
    stream: Arc<WriterLog>,
    config: Config,
    output: Output,
    preamble: Preamble,
    lanes: HashMap<u64, WrittenLane>,
    meta_position: u64,
    carried: Carried,
    /// Sealed chunks whose words are all in `output`.
    spent: Vec<usize>,
    encoder: Encoder,
    body: Vec<u8>,
    memory: Sampler,
}

impl Drain {
    /// Writes the start of the stream. The rest is for [`Self::run`].
    pub fn begin(
        stream: Arc<WriterLog>,
        config: Config,
        output: Output,
        preamble: Preamble,
    ) -> io::Result<Box<Self>> {
        let mut drain = Box::new(Self {
            memory: Sampler::new(&config),
            stream,
            config,
            output,
            preamble,
            lanes: HashMap::default(),
            meta_position: 0,
            carried: Carried::default(),
            spent: Vec::new(),
            encoder: Encoder::new()?,
            body: Vec::new(),
        });
        drain.begin_segment(None)?;
        drain.stream.ring.note_announced()?;
        drain.output.enroll();
        drain.output.hand_to_drain();
        Ok(drain)
    }

    pub fn run(mut self: Box<Self>) {
        let result =
            catch_unwind(AssertUnwindSafe(|| self.work())).unwrap_or(Err(io::ErrorKind::Other.into()));
        let stream = &self.stream;
        match result {
            Ok(()) => stream.ring.remove(),
            // The ring stays, with the newest events that fit and the count of those that did not.
            Err(error) => {
                let code = failure::code_of(&error);
                stream.header(header::FAILURE).store(code as u64, Ordering::Relaxed);
                let folder = self.config.folder.display();
                os::warnings::warn(&format!("recording stopped: cannot write to {folder}: {error}"));
            }
        }
        // Before anything is freed, which can block; see `Active::finish_at_exit`.
        stream.handshake.report_drain_gone();
    }

    fn work(&mut self) -> io::Result<()> {
        self.output.open_again();
        self.stream.handshake.report_progress();
        let started = monotonic_ns();
        let (mut next_sync, mut flushed) = (started + MILLISECOND, 0);
        let mut rest = Rest::new();
        loop {
            let (now, window) = (monotonic_ns(), &self.config.window);
            gate::set_flag(self.stream.epoch, gate::OUTSIDE_WINDOW, !window.contains(&now));
            let edges = [window.start, window.end].into_iter().filter(|&edge| edge > now);
            let wake_at = edges.fold(next_sync.min(self.memory.due_ns()), u64::min);
            let orders =
                self.stream.handshake.await_orders(Duration::from_nanos(wake_at.saturating_sub(now)));

            self.stream.make_room();
            let age = monotonic_ns() - started;
            let sync_due = started + age >= next_sync;
            if sync_due {
                next_sync = started + (10 * age).min(age + SECOND);
            }
            let each_second = sync_due && age >= SECOND;
            let end = orders.end.or_else(|| (each_second && self.outlives_program()).then_some(EXITED));
            let everything = each_second || orders.flushes > flushed || end.is_some();
            // An early sync point is no reason to take a core from the program for longer.
            if everything || orders.called {
                self.write_chunks(everything)?;
            }
            let samples = self.memory.sample(started + age, end.is_some());
            if !samples.is_empty() {
                self.output.add_entries(samples);
            }
            rest.follow_steps(&self.stream, &self.config, &self.output, end.is_some())?;
            if sync_due || everything {
                let sync = self.stream.clock.sync_point();
                self.preamble.note_sync(sync);
                let is_asked_for = orders.flushes > flushed || end.is_some();
                if let Some(syncs) = rest.syncs_to_write(sync, is_asked_for, &self.config, &self.output) {
                    let tallies = Entry::Tallies(self.stream.tallies());
                    self.output.add_entries(syncs.chain([tallies]).chain(end.map(Entry::End)));
                }
            }
            self.commit()?;
            if orders.flushes > flushed {
                flushed = orders.flushes;
                self.stream.handshake.report_flushed(flushed);
            }
            if end.is_some() {
                return Ok(());
            }
            self.commit_and_turn_over()?;
        }
    }

    /// A process whose main thread called `pthread_exit` lives until its last thread ends. That must not be us.
    fn outlives_program(&self) -> bool {
        !self.stream.has_live_threads() && os::apart::only_drains_are_left()
    }

    /// `now_ns` is for a segment that follows others.
    fn begin_segment(&mut self, now_ns: Option<u64>) -> io::Result<()> {
        let [mut scoped, mut started] = [self.output.most_open_ranges(); 2].map(Allowance::new);
        let checkpoints: Vec<_> = self.lanes.values().map(|lane| lane.checkpoint(&mut scoped)).collect();
        let carried = now_ns.map(|now| self.carried.entries(now, &mut started)).unwrap_or_default();
        let note = (scoped.was_exceeded || started.was_exceeded)
            .then(|| Entry::note("too_many_open_ranges", TOO_MANY_OPEN));
        self.preamble.write_to(&mut self.output, carried.into_iter().chain(note));
        for index in 0..self.preamble.sites.all().len() {
            // Under a size limit, a segment has to appear whole.
            if index > 0 && self.output.limit().is_none() {
                self.commit()?;
                self.stream.handshake.report_progress();
            }
            self.output.add_block(block::kind::ENTRIES, &[], &self.preamble.sites.all()[index]);
        }
        for checkpoint in checkpoints {
            self.output.add_block(block::kind::EVENTS, &checkpoint.to_bytes(), &[]);
        }
        self.commit().map(|()| self.output.end_preamble())
    }

    fn is_segment_full(&self) -> bool {
        let repeated_bytes = self.preamble.sites.bytes().max(self.output.preamble_bytes());
        self.output.is_full(self.config.segment_bytes.max(SEGMENT_PER_REPEATED * repeated_bytes))
    }

    /// Commits, and begins the next segment if this one is full.
    fn commit_and_turn_over(&mut self) -> io::Result<()> {
        self.commit()?;
        if !self.is_segment_full() {
            return Ok(());
        }
        let now = self.stream.clock.sync_point();
        self.preamble.note_sync(now);
        self.output.next_segment();
        self.close_ended_elsewhere();
        self.begin_segment(Some(now.monotonic_ns))
    }

    /// Writes the sealed chunks, and with `partial` also those that are still being filled.
    fn write_chunks(&mut self, partial: bool) -> io::Result<()> {
        let mut chunks = self.stream.pool.survey();
        chunks.retain(|chunk| chunk.place.lane != META_LANE && (chunk.sealed || partial));
        // Surveyed second and written first, so that it holds every name that those chunks use.
        self.write_metadata()?;
        chunks.chunk_by(|a, b| a.place.lane == b.place.lane).try_for_each(|lane| self.write_lane(lane))?;
        self.close_ended_elsewhere();
        Ok(())
    }

    fn close_ended_elsewhere(&mut self) {
        let in_ring = LazyCell::new(|| self.stream.pool.survey());
        let is_unwritten = |lane| in_ring.binary_search_by_key(&lane, |chunk| chunk.place.lane).is_ok();
        self.carried.close_ended_elsewhere(&mut self.lanes, is_unwritten);
    }

    fn write_metadata(&mut self) -> io::Result<()> {
        let chunks = self.stream.pool.survey();
        let mut chunks = &chunks[..chunks.partition_point(|chunk| chunk.place.lane == META_LANE)];
        while let Some(run) = Run::of(chunks, self.meta_position) {
            chunks = &chunks[run.chunks.len()..];
            self.meta_position += run.words() as u64;
            self.spent.extend(run.spent());
            self.body.clear();
            run.read(&self.stream.pool, |words| self.body.extend(record::entries(words).flatten()));
            if !self.body.is_empty() {
                let new_threads = self.preamble.note_entries(&self.body, &mut self.carried)?;
                if !matches!(self.stream.clock, Clock::Scripted(_)) {
                    entry::encode(new_threads.into_iter().filter_map(birth_of), &mut self.body);
                }
                self.output.add_block(block::kind::ENTRIES, &[], &self.body);
            }
        }
        Ok(())
    }

    fn write_lane(&mut self, mut chunks: &[Claimed]) -> io::Result<()> {
        while let Some(&Claimed { place, .. }) = chunks.first() {
            if self.spent.len() >= CHUNKS_PER_COMMIT || self.is_segment_full() {
                self.commit_and_turn_over()?;
            }
            let position = self.lanes.get(&place.lane).map_or(0, |lane| lane.next.position);
            let Some(run) = Run::of(chunks, position) else { break };
            let taken = run.chunks.len();
            self.spent.extend(run.spent());
            if run.words() > 0 {
                let lane = self.lanes.entry(place.lane).or_insert_with(|| WrittenLane::new(place));
                let mut head = lane.begin_block(place.anchor);
                self.encoder.begin(run.words());
                // The encoder has work to do while the words come from the other core, and leaves them in the cache.
                run.read(&self.stream.pool, |words| {
                    self.encoder.push(words);
                    lane.advance(words, &mut head, &mut self.carried);
                });
                self.body.clear();
                self.encoder.finish(&mut self.body)?;
                self.output.add_block(block::kind::EVENTS, &head.to_bytes(), &self.body);
            }
            if chunks[taken - 1].last {
                self.lanes.remove(&place.lane);
                self.preamble.forget_thread(place.tid);
            }
            chunks = &chunks[taken..];
        }
        Ok(())
    }

    /// A chunk is reused only once its words are in the file.
    fn commit(&mut self) -> io::Result<()> {
        let blocks = self.output.commit()?;
        self.stream.header(header::BLOCKS).store(blocks.into(), Ordering::Release);
        if !self.spent.is_empty() {
            self.spent.drain(..).for_each(|chunk| self.stream.pool.free(chunk));
            self.stream.handshake.report_progress();
        }
        Ok(())
    }
}

fn birth_of(tid: u32) -> Option<Entry> {
    let began_monotonic_ns = Some(os::process::thread_began_ns(tid)?);
    Some(Entry::ThreadLife(ThreadLife { tid, began_monotonic_ns, ended_monotonic_ns: None }))
}

pub const EXITED: End = End { exited: true, failed: false };
