//! Replays a recorded process.
//!
//! Threads take turns by time, a run at a time, so that a start/end range seldom waits long for its other
//! half. A thread that two recorders saw has its lanes merged record by record. No thread gets ahead of the
//! next span of a device lane, which may be a call of its own.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::sync::Arc;

use tickline_format::entry::Tally;
use tickline_format::record::{self, Record};

use super::args::decode_args;
use super::device::{Devices, Feed};
use super::lane::{LaneClock, Loader, Run};
use super::pairing::{self, Pairing};
use super::plain::{self, Stretch};
use super::steps::Spans;
use super::stream::{LaneIndex, Stream};
use super::timebase::Timebase;
use crate::model::{Args, Catalog, NameId, Needs, Ns, ThreadId};
use crate::sink::{AsyncRange, Point, Sink};
use crate::timeline::{Stack, Timeline};
use crate::{Error, cancel, seconds};

/// A range's key is its position, with its lane's index among the thread's lanes above that.
const POSITION_BITS: u32 = 48;

/// The ring has no checksums, so damage to it shows only as something that a recorder never writes.
const RING_DAMAGE: &str = "the newest events are damaged, and their times may be wrong";

pub struct TimedStream {
    pub stream: Stream,
    pub timebase: Arc<Timebase>,
    /// By site.
    pub names: Vec<NameId>,
    pub last_sync: Ns,
}

impl TimedStream {
    #[inline(always)]
    pub fn name(&self, site: u32) -> NameId {
        self.names.get(site as usize).copied().unwrap_or(Events::UNKNOWN_NAME)
    }
}

pub struct Events {
    pub streams: Vec<TimedStream>,
    /// For each thread, the streams and lanes that recorded it.
    pub lanes: Vec<Vec<(usize, u64)>>,
    pub devices: Devices,
    /// What begins at these times is left out.
    pub unwanted: Spans,
    /// The counter of resident memory, if that was sampled.
    pub resident: Option<NameId>,
    /// The latest time at which the process is known to have been there.
    pub end: Ns,
    /// When it is known to have been gone.
    pub gone_at: Option<Ns>,
}

struct Cursor<'a> {
    stream_index: usize,
    source: &'a TimedStream,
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

struct Replay<'a, 'b, S> {
    events: &'a Events,
    timeline: &'a mut Timeline<'b, S>,
    needs: Needs,
    loader: Loader,
    pairing: Pairing,
    /// By stream, the records that read the clock on their own.
    clock_reads: Vec<u64>,
    latest: Ns,
    /// The unmatched ends that the recorder counted. It stores none.
    surplus_pops: u64,
    backward_reads: u64,
    unknown_records: u64,
    unknown_names: u64,
    cut_by_gaps: u64,
}

impl Events {
    pub const UNKNOWN_NAME: NameId = NameId(0);

    pub(crate) fn replay<S: Sink>(
        &self,
        catalog: &Catalog,
        timeline: &mut Timeline<'_, S>,
    ) -> Result<(), Error> {
        let mut feed = Feed::new(self, catalog, timeline.sink.needs().args);
        let mut replay = Replay {
            events: self,
            needs: timeline.sink.needs(),
            surplus_pops: timeline.health.unmatched_ends,
            timeline,
            loader: Loader::default(),
            pairing: Pairing::default(),
            clock_reads: vec![0; self.streams.len()],
            latest: self.end,
            backward_reads: 0,
            unknown_records: 0,
            unknown_names: 0,
            cut_by_gaps: 0,
        };
        replay.seed_earlier_starts();
        replay.play_resident_memory();
        let mut threads: Vec<_> = (0..self.lanes.len()).map(|thread| self.open_thread(thread)).collect();
        let mut turns: BinaryHeap<_> = (0..threads.len()).map(|thread| Reverse((Ns::MIN, thread))).collect();
        loop {
            cancel::check()?;
            let next_span = feed.peek()?;
            let limit = next_span.map_or(Ns::MAX, |(_, time)| time);
            while let Some(mut turn) = turns.peek_mut().filter(|turn| turn.0.0 <= limit) {
                cancel::check()?;
                let (stack, cursors) = &mut threads[turn.0.1];
                match replay.take_turn(stack, cursors, limit)? {
                    Some(next_time) => turn.0.0 = next_time,
                    None => drop(PeekMut::pop(turn)),
                }
            }
            let Some((thread, _)) = next_span else { break };
            feed.play(replay.timeline, &mut threads[thread.0 as usize].0);
        }
        for (stack, _) in &mut threads {
            replay.timeline.leave_open(stack, replay.latest, |_| true);
        }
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

impl<S: Sink> Replay<'_, '_, S> {
    fn play_resident_memory(&mut self) {
        let Some(name) = self.events.resident.filter(|_| !self.events.lanes.is_empty()) else { return };
        for source in &self.events.streams {
            for sample in &source.stream.resident {
                let time = source.timebase.of_monotonic(sample.monotonic_ns);
                self.timeline.counter(Point { name, thread: ThreadId(0), time }, sample.bytes as f64);
            }
        }
    }

    fn seed_earlier_starts(&mut self) {
        for (index, source) in self.events.streams.iter().enumerate() {
            for started in &source.stream.started_earlier {
                let is_its = |lanes: &Vec<(usize, u64)>| {
                    lanes.iter().any(|&(stream, lane)| {
                        stream == index && source.stream.lanes[&lane].tid == started.tid
                    })
                };
                let thread = self.events.lanes.iter().position(is_its).unwrap_or(0);
                if thread < self.events.lanes.len() {
                    let (name, time) =
                        (self.name(source, started.site), source.timebase.of_anchor(started.at));
                    self.start(
                        (index, started.id),
                        Point { name, thread: ThreadId(thread as u32), time },
                        None,
                    );
                }
            }
        }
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
            if cursor.source.stream.alive != Some(false) && self.timeline.health.complete {
                return Ok(false);
            }
            self.timeline.health.lose("events are missing before those in the mapped file");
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
            self.timeline.health.lose(RING_DAMAGE);
        }
        if run.position > cursor.position {
            self.bridge_gap(stack, cursor, &run);
        }
        // The ring repeats words that a block has too.
        cursor.at = (cursor.position - run.position).min(words.len() as u64) as usize;
        if cursor.at == 0 {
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
            self.timeline.begin(stack, key_base.wrapping_add(open.position), name, time, None);
        }
        cursor.position = run.position;
    }

    #[inline(always)]
    fn name(&mut self, source: &TimedStream, site: u32) -> NameId {
        let name = source.name(site);
        self.unknown_names += u64::from(name == Events::UNKNOWN_NAME);
        name
    }

    /// Replays the cursor's words up to the first record after `until`.
    fn play(&mut self, stack: &mut Stack<S::Frame>, cursor: &mut Cursor<'_>, until: Ns) {
        let (source, mut clock) = (cursor.source, cursor.clock);
        let is_plain = self.needs == Needs::default() && self.events.unwanted.is_empty();
        while let words @ [first, ..] = &cursor.words[cursor.at..] {
            let tick = clock.tick.wrapping_add(record::delta_of(*first));
            let (time, first_key) =
                (clock.time_of(&source.timebase, tick), cursor.key_base.wrapping_add(cursor.position));
            cursor.next_time = time;
            if time > until {
                break;
            }
            let clock_reads = &mut self.clock_reads[cursor.stream_index];
            let stretch = Stretch { words, first_key, names: &source.names, piece: clock.piece, until };
            let length = match is_plain
                .then(|| plain::play(&stretch, &mut clock.tick, clock_reads, self.timeline, stack))
            {
                Some(length @ 1..) => length,
                _ => {
                    *clock_reads += u64::from(std::mem::replace(&mut clock.tick, tick) != tick);
                    self.play_one(stack, cursor, &mut clock, words, first_key, time)
                }
            };
            (cursor.at, cursor.position) =
                (cursor.at + length, cursor.position.saturating_add(length as u64));
        }
        self.latest = self.latest.max(clock.time_of(&source.timebase, clock.tick));
        cursor.clock = clock;
        if cursor.at == cursor.words.len() {
            cursor.next_time = clock.time_of(&source.timebase, clock.tick);
        }
    }

    /// Replays the record at the front of `words`, and gives the number of words that it took.
    fn play_one(
        &mut self,
        stack: &mut Stack<S::Frame>,
        cursor: &Cursor<'_>,
        clock: &mut LaneClock,
        words: &[u64],
        key: u64,
        time: Ns,
    ) -> usize {
        let (source, position) = (cursor.source, key.wrapping_sub(cursor.key_base));
        let (record, mut length) = record::decode(words, position);
        let mut args = None;
        if matches!(record, Record::Begin { .. } | Record::Mark { .. } | Record::Start { .. })
            && length < words.len()
            && let (Record::Args { owner, args: encoded }, more) =
                record::decode(&words[length..], position.wrapping_add(length as u64))
            && owner == position
        {
            args = (self.needs != Needs::default()).then(|| Box::new(decode_args(encoded).collect::<Args>()));
            length += more;
        }
        let (thread, unwanted) = (stack.thread(), self.events.unwanted.contains(time));
        let mut point = |site| Point { name: self.name(source, site), thread, time };
        match record {
            Record::Begin { .. } if unwanted => stack.skip(),
            Record::Mark { .. } | Record::Counter { .. } if unwanted => {}
            Record::Begin { site } => {
                let name = point(site).name;
                let shape = args.as_ref().and_then(|args| args.get("shape")?.as_str());
                self.timeline.begin(stack, key, name, time, shape);
                if let Some(range) = args.is_some().then(|| stack.find(key)).flatten() {
                    range.args = args;
                }
            }
            Record::End { begin } => self.timeline.end(stack, cursor.key_base.wrapping_add(begin), time),
            Record::Mark { site } => {
                let at = point(site);
                self.timeline.mark(at, args);
            }
            Record::Counter { site, value } => {
                let at = point(site);
                self.timeline.counter(at, value);
            }
            Record::Start { site, id } => {
                let at = point(site);
                self.start((cursor.stream_index, id), at, args);
            }
            Record::Finish { id } => {
                let range = self.pairing.finish((cursor.stream_index, id), time);
                self.report(range);
            }
            Record::Args { owner, args } => {
                if let Some(range) =
                    self.needs.args.then(|| stack.find(cursor.key_base.wrapping_add(owner))).flatten()
                {
                    range.args.get_or_insert_default().extend(decode_args(args));
                }
            }
            Record::Time(anchor) => {
                let before = *clock;
                clock.set(&source.timebase, anchor, anchor.tick);
                self.backward_reads += u64::from(clock.era == before.era && clock.tick < before.tick);
            }
            Record::Entries { .. } | Record::Unknown => self.unknown_records += 1,
        }
        length
    }

    fn start(&mut self, id: pairing::Id, at: Point, args: Option<Box<Args>>) {
        let range = self.pairing.start(id, at, args);
        self.report(range);
    }

    fn report(&mut self, range: Option<AsyncRange>) {
        if let Some(range) = range.filter(|range| !self.events.unwanted.contains(range.start)) {
            self.timeline.async_range(range);
        }
    }

    fn finish(mut self) {
        const SLACK_NS: Ns = 10_000_000;
        let (events, health) = (self.events, &mut self.timeline.health);
        let outlived = events.gone_at.is_some_and(|gone_at| self.latest > gone_at.max(events.end) + SLACK_NS);
        if health.complete
            && self.loader.damaged_blocks == 0
            && (outlived || health.unmatched_ends > self.surplus_pops)
        {
            health.lose(RING_DAMAGE);
        }
        let (open, mut unmatched) = std::mem::take(&mut self.pairing).leftovers();
        open.into_iter().for_each(|range| self.report(Some(AsyncRange { end: self.latest, ..range })));
        // In a running process, the start may only be newer than the copy of its thread's chunk.
        unmatched.retain(|&stream| self.events.streams[stream].stream.alive != Some(true));
        self.timeline.health.unmatched_ends += unmatched.len() as u64;
        let health = &mut self.timeline.health;
        health.lose_counted(self.loader.damaged_blocks, super::SKIPPED_BLOCKS);
        health.lose_counted(self.cut_by_gaps, "ranges whose ends are in a damaged part were left out");
        health.lose_counted(self.unknown_names, super::UNKNOWN_NAMES);
        health.note_counted(self.unknown_records, super::UNKNOWN_RECORDS);
        health.note_counted(self.backward_reads, "backward clock reads were clamped");
        let streams = self.events.streams.iter();
        let error_ns =
            streams.clone().map(|source| source.timebase.error_ns(self.latest)).fold(0.0, f64::max);
        health.clock_error_s = Some(health.clock_error_s.unwrap_or(0.0) + error_ns / 1e9);
        let overhead_s = |(source, clock_reads): (&TimedStream, &u64)| {
            let hot_path_s = *clock_reads as f64 * source.stream.process.range_cost_ns / 2.0 / 1e9;
            hot_path_s + seconds(source.stream.tallies.get(Tally::SlowPathNs) as Ns)
        };
        health.overhead_s = Some(streams.zip(&self.clock_reads).map(overhead_s).sum());
    }
}
