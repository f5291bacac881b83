//! Replays a recorded process.
//!
//! Threads take turns by time, a run at a time, so that a start/end range seldom waits long for its other
//! half. A thread that two recorders saw has its lanes merged record by record. No thread gets ahead of the
//! next span of a device lane, which may be a call of its own.

mod ends;
mod play;

use std::cmp::Reverse;
use std::collections::binary_heap::PeekMut;
use std::collections::{BTreeMap, BinaryHeap};

use super::device::Feed;
use super::events::{Events, TimedStream};
use super::lane::{LaneClock, Loader, Run};
use super::nests::Nests;
use super::pairing::Pairing;
use super::samples::SampleCursor;
use super::stream::LaneIndex;
use crate::model::cost::KnownCosts;
use crate::model::sink::{AsyncRange, Point, Sink};
use crate::model::spans::Spans;
use crate::model::{Error, Header, Needs, Ns, ThreadId, cancel};
use crate::timeline::{Stack, Timeline};

/// A range's key is its position, with its lane's index among the thread's lanes above that.
const POSITION_BITS: u32 = 48;

/// In format 1 the ring has no checksums, so damage shows only as something that a recorder never writes.
const RING_DAMAGE: &str = "the newest events are damaged, and their times may be wrong";

struct Cursor<'a> {
    stream_index: usize,
    source: &'a TimedStream,
    lane_id: u64,
    lane: &'a LaneIndex,
    key_base: u64,
    next_run: usize,
    located: Option<Run>,
    words: Vec<u64>,
    /// The index in `words` of the next record, and that record's position.
    at: usize,
    position: u64,
    clock: LaneClock,
    /// No later than the next record.
    next_time: Ns,
}

impl Cursor<'_> {
    /// When another thread ended the range that begins at `position`, if one did.
    fn ended_elsewhere(&self, position: u64) -> Option<Ns> {
        let &at = self.source.stream.ended_elsewhere.get(&(self.lane_id, position))?;
        Some(self.source.timebase.of_anchor(at))
    }

    /// How many words come before the next such range.
    fn words_before_ended_elsewhere(&self) -> usize {
        let later = (self.lane_id, self.position)..=(self.lane_id, u64::MAX);
        let next = self.source.stream.ended_elsewhere.range(later).next();
        next.map_or(usize::MAX, |(&(_, position), _)| (position - self.position) as usize)
    }
}

struct Replay<'a, 'b, S> {
    events: &'a Events,
    timeline: &'a mut Timeline<'b, S>,
    needs: Needs,
    needs_locations: bool,
    header: &'a Header,
    costs: KnownCosts,
    loader: Loader,
    nests: Nests,
    pairing: Pairing,
    /// The ranges that another thread will end, by that time. Their device time is known only then.
    ending_elsewhere: BTreeMap<Ns, Vec<AsyncRange>>,
    /// By thread, the device time that it has launched so far.
    launched_ns: Vec<Ns>,
    /// By stream, the records that read the clock on their own.
    clock_reads: Vec<u64>,
    latest: Ns,
    /// The unmatched ends that the recorder counted. It stores none.
    surplus_pops: u64,
    backward_reads: u64,
    unknown_records: u64,
    unknown_names: u64,
    cut_by_gaps: u64,
    /// Ranges that are stored, but end before the window that a size limit has left.
    shed_ranges: u64,
}

impl Events {
    pub fn replay<S: Sink>(&self, header: &Header, timeline: &mut Timeline<'_, S>) -> Result<(), Error> {
        let mut feed = Feed::new(self, &header.catalog, timeline.window.clone(), timeline.sink);
        let mut replay = Replay {
            events: self,
            needs: timeline.sink.needs(),
            needs_locations: timeline.sink.needs_locations(),
            header,
            costs: KnownCosts::default(),
            surplus_pops: timeline.health.unmatched_ends,
            timeline,
            loader: Loader::default(),
            nests: Nests::default(),
            pairing: Pairing::default(),
            ending_elsewhere: BTreeMap::new(),
            launched_ns: vec![0; self.lanes.len()],
            clock_reads: vec![0; self.streams.len()],
            latest: self.end,
            backward_reads: 0,
            unknown_records: 0,
            unknown_names: 0,
            cut_by_gaps: 0,
            shed_ranges: 0,
        };
        replay.begin();
        let mut threads: Vec<_> = (0..self.lanes.len()).map(|thread| self.open_thread(thread)).collect();
        let unwatched: Spans = replay.timeline.watched.gaps().collect();
        let mut samples: Vec<_> =
            (0..threads.len()).map(|thread| replay.open_samples(thread, &unwatched)).collect();
        let mut turns: BinaryHeap<_> = (0..threads.len()).map(|thread| Reverse((Ns::MIN, thread))).collect();
        loop {
            cancel::check()?;
            let next_span = feed.peek()?;
            let limit = next_span.map_or(Ns::MAX, |(_, time)| time);
            while let Some(mut turn) = turns.peek_mut().filter(|turn| turn.0.0 <= limit) {
                cancel::check()?;
                replay.timeline.sink.passed(turn.0.0);
                let (stack, cursors) = &mut threads[turn.0.1];
                let next = match &mut samples[turn.0.1] {
                    Some(samples) => replay.take_sampled_turn(stack, cursors, samples, limit)?,
                    None => replay.take_turn(stack, cursors, limit)?,
                };
                match next {
                    Some(next_time) => turn.0.0 = next_time,
                    None => drop(PeekMut::pop(turn)),
                }
            }
            replay.report_ended_elsewhere(limit);
            let Some((thread, _)) = next_span else { break };
            let stack = &mut threads[thread.0 as usize].0;
            feed.play(replay.timeline, stack);
            replay.launched_ns[thread.0 as usize] = stack.launched_ns;
        }
        for (stack, _) in &mut threads {
            // A process that was gone before the window has nothing open in it.
            stack.abandon(|_| self.is_shed(replay.latest));
            replay.timeline.leave_open(stack, replay.latest, |_| true);
        }
        replay.shed_ranges += feed.shed_spans;
        replay.finish();
        feed.finish(timeline);
        Ok(())
    }

    fn open_thread<Frame>(&self, thread: usize) -> (Stack<Frame>, Vec<Cursor<'_>>) {
        let cursor = |(index, &(stream_index, lane)): (usize, &(usize, u64))| {
            let source: &TimedStream = &self.streams[stream_index];
            Cursor {
                stream_index,
                source,
                lane_id: lane,
                lane: &source.stream.lanes[&lane],
                key_base: (index as u64) << POSITION_BITS,
                next_run: 0,
                located: None,
                words: Vec::new(),
                at: 0,
                position: 0,
                clock: LaneClock::default(),
                next_time: Ns::MIN,
            }
        };
        (Stack::new(ThreadId(thread as u32)), self.lanes[thread].iter().enumerate().map(cursor).collect())
    }
}

impl<'a, S: Sink> Replay<'a, '_, S> {
    fn open_samples<'s>(&self, thread: usize, unwatched: &'s Spans) -> Option<SampleCursor<'s>>
    where
        'a: 's,
    {
        let samples = self.events.samples.as_ref().filter(|_| self.needs.samples)?;
        let (stored, window) = (samples.threads.get(thread)?.as_ref()?, self.timeline.window.clone());
        Some(SampleCursor::new(&samples.source.sampler, stored, ThreadId(thread as u32), window, unwatched))
    }

    /// As [`Self::take_turn`], but it stops at the thread's next sample, or else plays that.
    fn take_sampled_turn(
        &mut self,
        stack: &mut Stack<S::Frame>,
        cursors: &mut Vec<Cursor<'_>>,
        samples: &mut SampleCursor<'_>,
        limit: Ns,
    ) -> Result<Option<Ns>, Error> {
        while let Some(due) = samples.next_time(&mut self.loader)? {
            let next = self.take_turn(stack, cursors, limit.min(due))?;
            if due > limit || next.is_some_and(|next| next <= due) {
                return Ok(Some(next.map_or(due, |next| next.min(due))));
            }
            if let Some(sample) =
                samples.take(stack.now..next.unwrap_or(Ns::MAX).min(limit), &mut self.loader)?
            {
                self.timeline.sink.sample(sample, &stack.ranges);
            }
        }
        self.take_turn(stack, cursors, limit)
    }

    /// Moves the thread's earliest lane on, no further than `limit`, and gives the time of the thread's next turn.
    fn take_turn(
        &mut self,
        stack: &mut Stack<S::Frame>,
        cursors: &mut Vec<Cursor<'_>>,
        limit: Ns,
    ) -> Result<Option<Ns>, Error> {
        loop {
            cursors.sort_by_key(|cursor| cursor.next_time);
            let until = cursors.get(1).map_or(Ns::MAX, |other| other.next_time);
            let Some(cursor) = cursors.first_mut() else { return Ok(None) };
            if cursor.next_time > limit {
                return Ok(Some(cursor.next_time));
            }
            if let Some(run) = cursor.located.take() {
                self.enter(stack, cursor, run)?;
            }
            self.play(stack, cursor, until.min(limit));
            if cursor.at < cursor.words.len() {
                continue;
            }
            self.loader
                .spare
                .extend(Some(std::mem::take(&mut cursor.words)).filter(|words| words.capacity() > 0));
            cursor.at = 0;
            if !self.locate_next(cursor)? {
                let Cursor { source, key_base, .. } = cursors.remove(0);
                // What a finished recording left open is no parent of what a later one records.
                if source.stream.end.is_some_and(|end| !end.exited) && !cursors.is_empty() {
                    let is_its = |key| key >> POSITION_BITS == key_base >> POSITION_BITS;
                    let later = cursors.iter().all(|other| other.next_time >= source.last_sync);
                    if later {
                        self.timeline.leave_open(stack, source.last_sync, is_its);
                    }
                }
            }
            return Ok(cursors.iter().map(|cursor| cursor.next_time).min());
        }
    }

    fn locate_next(&mut self, cursor: &mut Cursor<'_>) -> Result<bool, Error> {
        let Some(run) = self.loader.locate(&cursor.source.stream, cursor.lane, cursor.next_run)? else {
            return Ok(false);
        };
        cursor.next_run += 1;
        if run.position > cursor.position && run.is_from_ring() {
            // A running thread moved on while its chunks were copied. The rest is newer than the copy.
            if cursor.source.stream.alive() != Some(false) && self.timeline.health.intact {
                return Ok(false);
            }
            self.timeline.health.lose("events_missing", "events are missing before those in the mapped file");
        }
        if run.position > cursor.position || cursor.next_run == 1 {
            cursor.clock.set(&cursor.source.timebase, run.anchor, run.base_tick);
            cursor.next_time = cursor.clock.time_of(&cursor.source.timebase, run.base_tick);
        }
        cursor.located = Some(run);
        Ok(true)
    }

    fn enter(&mut self, stack: &mut Stack<S::Frame>, cursor: &mut Cursor<'_>, run: Run) -> Result<(), Error> {
        let Some(words) = self.loader.load(&cursor.source.stream, cursor.lane, &run)? else { return Ok(()) };
        if run.position == cursor.position && run.position > 0 && run.base_tick != cursor.clock.tick {
            self.timeline.health.lose("damaged_ring", RING_DAMAGE);
        }
        if run.position > cursor.position {
            self.bridge_gap(stack, cursor, &run);
        }
        // The ring repeats words that a block has too.
        cursor.at = (cursor.position - run.position).min(words.len() as u64) as usize;
        // A chunk that was copied while still empty may lie behind, and must not set the clock back.
        if cursor.position == run.position {
            cursor.clock.set(&cursor.source.timebase, run.anchor, run.base_tick);
        }
        cursor.words = words;
        Ok(())
    }

    /// Keeps or takes on the ranges that the run after a gap names as open. The others ended in the gap.
    fn bridge_gap(&mut self, stack: &mut Stack<S::Frame>, cursor: &mut Cursor<'_>, run: &Run) {
        let key_base = cursor.key_base;
        let is_listed = |key: u64| {
            run.open.binary_search_by_key(&key.wrapping_sub(key_base), |open| open.position).is_ok()
        };
        let is_lost = |key: u64| key >> POSITION_BITS == key_base >> POSITION_BITS && !is_listed(key);
        self.cut_by_gaps += stack.abandon(is_lost) as u64;
        for open in run.open.iter().filter(|open| open.position >= cursor.position) {
            let (name, time) = (
                self.name(cursor.source, open.site),
                cursor.clock.time_of(&cursor.source.timebase, open.tick),
            );
            let location = self.location(cursor.source, open.site);
            if let Some(end) = cursor.ended_elsewhere(open.position) {
                let at = Point { name, thread: stack.thread(), time };
                self.begin_ending_elsewhere(at, end, play::located(None, location));
                continue;
            }
            let key = key_base.wrapping_add(open.position);
            self.timeline.begin_at(stack, key, (name, location), self.events.start_of(time), None);
            self.describe(stack, key, time, None);
        }
        cursor.position = run.position;
    }
}
