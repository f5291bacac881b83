//! Turns a lane's records into the timeline's events.

use tickline_format::record::{self, Record};

use super::{Cursor, Replay};
use crate::model::sink::{AsyncRange, LOCATION_KEY, Location, Point, Sink};
use crate::model::{Args, NameId, Ns, seconds};
use crate::recording::args::decode_args;
use crate::recording::events::{Events, TimedStream};
use crate::recording::fast_path::{self, Stretch};
use crate::recording::lane::LaneClock;
use crate::recording::{SHED_KEY, pairing};
use crate::timeline::Stack;

/// The arguments of a start/end range at `location`.
pub(super) fn located(mut args: Option<Box<Args>>, location: Location) -> Option<Box<Args>> {
    if let Some(location) = location {
        args.get_or_insert_default().insert(LOCATION_KEY.into(), location.get().into());
    }
    args
}

impl<S: Sink> Replay<'_, '_, S> {
    #[inline(always)]
    pub(super) fn name(&mut self, source: &TimedStream, site: u32) -> NameId {
        let name = source.name(site);
        self.unknown_names += u64::from(name == Events::UNKNOWN_NAME);
        name
    }

    pub(super) fn location(&self, source: &TimedStream, site: u32) -> Location {
        self.needs_locations.then(|| source.location(site))?
    }

    /// Replays the cursor's words up to the first record after `until`.
    pub(super) fn play(&mut self, stack: &mut Stack<S::Frame>, cursor: &mut Cursor<'_>, until: Ns) {
        let (source, mut clock) = (cursor.source, cursor.clock);
        let is_plain = !self.needs.any_args() && !self.needs_locations && self.events.unwanted.is_empty();
        while let words @ [first, ..] = &cursor.words[cursor.at..] {
            let tick = clock.tick.wrapping_add(record::delta_of(*first));
            let (time, first_key) =
                (clock.time_of(&source.timebase, tick), cursor.key_base.wrapping_add(cursor.position));
            cursor.next_time = time;
            if time > until {
                break;
            }
            let clock_reads = &mut self.clock_reads[cursor.stream_index];
            let plain_words = &words[..words.len().min(cursor.words_before_ended_elsewhere())];
            let stretch = Stretch {
                words: plain_words,
                first_key,
                stream: cursor.stream_index,
                names: &source.names,
                piece: clock.piece,
                until,
            };
            let length = match (is_plain && !self.events.is_shed(time)).then(|| {
                fast_path::play(&stretch, &mut clock.tick, clock_reads, &mut self.nests, self.timeline, stack)
            }) {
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
        // Most of what lies before the window needs only to be counted.
        if let &[begin, end, ..] = words
            && self.events.is_shed(time)
            && record::is_leaf(begin, end)
            && let end_tick = clock.tick.wrapping_add(record::delta_of(end))
            && self.events.is_shed(clock.time_of(&source.timebase, end_tick))
        {
            (clock.tick, self.shed_ranges) = (end_tick, self.shed_ranges + 1);
            return 2;
        }
        let (mut args, mut described) = (None, None);
        if matches!(record, Record::Begin { .. } | Record::Mark { .. } | Record::Start { .. })
            && length < words.len()
            && let (Record::Args { owner, args: encoded }, more) =
                record::decode(&words[length..], position.wrapping_add(length as u64))
            && owner == position
        {
            args = self.needs.any_args().then(|| Box::new(decode_args(encoded).collect::<Args>()));
            described = Some((&words[length..length + more], encoded));
            length += more;
        }
        let (thread, unwanted) = (stack.thread(), self.events.unwanted.contains(time));
        let mut point = |site| Point { name: self.name(source, site), thread, time };
        match record {
            Record::Begin { site } if let Some(end) = cursor.ended_elsewhere(position) => {
                let at = point(site);
                self.begin_ending_elsewhere(at, end, located(args, self.location(source, site)));
            }
            Record::Begin { .. } if unwanted => stack.skip(),
            Record::Mark { .. } | Record::Allocation { .. } | Record::Counter { .. } if unwanted => {}
            Record::Begin { site } => {
                let name = (point(site).name, self.location(source, site));
                let shape = args.as_ref().and_then(|args| args.get("shape")?.as_str());
                self.timeline.begin_at(stack, key, name, self.events.start_of(time), shape);
                self.describe(stack, key, time, args);
                described.into_iter().for_each(|described| self.add_cost(stack, key, described));
            }
            Record::End { begin } => {
                self.shed_ranges += u64::from(self.events.is_shed(time));
                self.timeline.end(stack, cursor.key_base.wrapping_add(begin), time);
            }
            Record::Mark { site } => {
                let at = point(site);
                self.timeline.mark(at, args, &stack.ranges);
            }
            Record::Allocation { site, numbers } => {
                let at = point(site);
                let args = record::ALLOCATION_KEYS.into_iter().zip(numbers);
                let args = args.map(|(key, &number)| (key.into(), number.into()));
                self.timeline.mark(
                    at,
                    self.needs.any_args().then(|| Box::new(args.collect())),
                    &stack.ranges,
                );
            }
            Record::Counter { site, value } => {
                let at = point(site);
                self.timeline.counter(at, value);
            }
            Record::Start { site, id } => {
                let at = point(site);
                self.start((cursor.stream_index, id), at, located(args, self.location(source, site)));
            }
            Record::Finish { id } => {
                self.shed_ranges += u64::from(self.events.is_shed(time));
                let range = self.pairing.finish((cursor.stream_index, id), time);
                self.report(range);
            }
            Record::Args { owner, args } => {
                self.add_cost(stack, cursor.key_base.wrapping_add(owner), (&words[..length], args));
                if let Some(range) = (self.needs.args || self.needs.details)
                    .then(|| stack.find(cursor.key_base.wrapping_add(owner)))
                    .flatten()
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

    #[inline]
    fn add_cost(&mut self, stack: &mut Stack<S::Frame>, key: u64, (words, args): (&[u64], record::Args<'_>)) {
        let Some(name) = stack.innermost(key).map(|range| range.name).filter(|_| self.needs.costs) else {
            return;
        };
        let (operator, work_out) = (&self.header.catalog[name], self.header.dialect.cost);
        if operator.facts.formula.is_some() {
            // The first word has the time.
            let cost =
                self.costs.of((name, &words[1..]), || work_out(&operator.name, &decode_args(args).collect()));
            self.timeline.cost(stack, key, cost);
        }
    }

    /// How much a size limit has cut off a range that begins at `time`, and its arguments, which tell of that too.
    fn with_shed_time(&self, time: Ns, mut args: Option<Box<Args>>) -> (Ns, Option<Box<Args>>) {
        let Some(until) = self.events.shed_until.filter(|&until| time < until) else { return (0, args) };
        args.get_or_insert_default().insert(SHED_KEY.into(), seconds(until - time).into());
        (until - time, args)
    }

    /// Gives the range that has just begun at `time` its arguments.
    pub(super) fn describe(
        &mut self,
        stack: &mut Stack<S::Frame>,
        key: u64,
        time: Ns,
        args: Option<Box<Args>>,
    ) {
        let thread = stack.thread;
        if let ((shed_ns, args @ Some(_)), Some(range)) =
            (self.with_shed_time(time, args), stack.innermost(key))
        {
            range.args = args;
            if shed_ns > 0 {
                self.timeline.sink.cut_off(thread, range.serial, shed_ns);
            }
        }
    }

    /// Until [`Self::report`], its `device_ns` is what its thread had launched before it.
    fn unfinished(&self, Point { name, thread, time }: Point, args: Option<Box<Args>>) -> AsyncRange {
        let (start, (shed_ns, args)) = (self.events.start_of(time), self.with_shed_time(time, args));
        let device_ns = self.launched_ns[thread.0 as usize];
        AsyncRange { name, thread, start, end: start, finished: false, device_ns, shed_ns, args }
    }

    pub(super) fn start(&mut self, id: pairing::Id, at: Point, args: Option<Box<Args>>) {
        let range = self.pairing.start(id, self.unfinished(at, args));
        self.report(range);
    }

    /// Like a start/end range, it is nobody's parent.
    pub(super) fn begin_ending_elsewhere(&mut self, at: Point, end: Ns, args: Option<Box<Args>>) {
        self.shed_ranges += u64::from(self.events.is_shed(end));
        self.latest = self.latest.max(end);
        let range = AsyncRange { end, finished: true, ..self.unfinished(at, args) };
        self.ending_elsewhere.entry(end).or_default().push(range);
    }

    pub(super) fn report_ended_elsewhere(&mut self, until: Ns) {
        while let Some(ranges) = self.ending_elsewhere.first_entry().filter(|first| *first.key() <= until) {
            ranges.remove().into_iter().for_each(|range| self.report(Some(range)));
        }
    }

    pub(super) fn report(&mut self, range: Option<AsyncRange>) {
        if let Some(range) = range.filter(|range| !self.events.unwanted.contains(range.start)) {
            let device_ns = self.launched_ns[range.thread.0 as usize] - range.device_ns;
            self.timeline.async_range(AsyncRange { device_ns, ..range });
        }
    }
}
