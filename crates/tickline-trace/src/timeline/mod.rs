//! Between a source and a sink: nesting, self time and the window, worked out once for every source.

mod attribution;
pub mod overlong;
mod stack;

use std::ops::Range;

pub use attribution::{Claims, NO_LAUNCH, cut, launch_flow_name};
pub use stack::Stack;
use tickline_format::MAX_DEPTH;

use crate::model::cost::Cost;
use crate::model::health::Health;
use crate::model::life::{Activities, Activity};
use crate::model::samples::Sample;
use crate::model::sink::{Around, AsyncRange, Begin, Flow, Location, Open, Point, Sink};
use crate::model::spans::Spans;
use crate::model::{Args, NameId, Ns, ThreadId};

pub struct Timeline<'a, S> {
    pub sink: &'a mut S,
    pub window: Range<Ns>,
    pub health: Health,
    /// When the source was recording.
    pub watched: &'a Spans,
    /// By thread.
    activities: Vec<Activity>,
    /// From the first event to the last, in the window or not.
    extent: Range<Ns>,
    too_deep: u64,
}

#[inline(always)]
fn begin_on<'a, Frame>(stack: &Stack<Frame>, name: NameId, start: Ns, shape: Option<&'a str>) -> Begin<'a> {
    let (thread, serial, depth, launched_ns) =
        (stack.thread(), stack.begun, stack.depth(), stack.launched_ns);
    Begin { name, thread, start, shape, location: None, serial, depth, launched_ns }
}

#[inline(always)]
fn settle_device_time<Frame>(range: &mut Open<Frame>, launched_ns: Ns) {
    if range.saw_launch {
        // A step has been given the launches of all threads.
        range.device_ns = range.device_ns.max(range.launched_inside(launched_ns));
    }
}

impl<'a, S: Sink> Timeline<'a, S> {
    pub fn new(sink: &'a mut S, window: Range<Ns>, health: Health, watched: &'a Spans) -> Self {
        Self {
            sink,
            window,
            health,
            watched,
            activities: Vec::new(),
            extent: Range { start: Ns::MAX, end: Ns::MIN },
            too_deep: 0,
        }
    }

    /// `key` is how the source will name the range at its end.
    #[inline(always)]
    pub fn begin(
        &mut self,
        stack: &mut Stack<S::Frame>,
        key: u64,
        name: NameId,
        time: Ns,
        shape: Option<&str>,
    ) {
        self.begin_at(stack, key, (name, None), time, shape);
    }

    #[inline(always)]
    pub fn begin_at(
        &mut self,
        stack: &mut Stack<S::Frame>,
        key: u64,
        (name, location): (NameId, Location),
        time: Ns,
        shape: Option<&str>,
    ) {
        if time >= self.window.end || stack.depth() >= MAX_DEPTH {
            self.too_deep += u64::from(time < self.window.end);
            return stack.skip();
        }
        stack.advance(time, &self.window, self.watched);
        stack.begun += 1;
        let start = stack.now;
        let frame = self.sink.begin(Begin { location, ..begin_on(stack, name, start, shape) }, &stack.ranges);
        stack.ranges.push(Open {
            name,
            location,
            start,
            self_ns: 0,
            device_ns: 0,
            self_device_ns: 0,
            args: None,
            frame,
            serial: stack.begun,
            key,
            early: time < self.window.start,
            saw_launch: false,
            launched_before: Ns::MAX,
            ended_run: 0,
        });
    }

    #[inline(always)]
    pub fn end(&mut self, stack: &mut Stack<S::Frame>, key: u64, time: Ns) {
        let Some(mut range) = stack.pop(key) else {
            return self.end_out_of_order(stack, key, time);
        };
        let (thread, end) = (stack.thread(), stack.clamp(time, &self.window));
        range.self_ns += end - std::mem::replace(&mut stack.now, end);
        let around = Around { outer: &mut stack.ranges, crossing: &mut [], launched_ns: stack.launched_ns };
        self.report(thread, range, [time, end], around);
    }

    /// Tells the work of the range with `key`, if that has just begun.
    pub fn cost(&mut self, stack: &mut Stack<S::Frame>, key: u64, cost: Option<Cost>) {
        if let (thread, Some(cost), Some(range)) = (stack.thread(), cost, stack.innermost(key)) {
            self.sink.cost(thread, range, cost);
        }
    }

    /// `time` is when the range ended, and `end` is that in the window.
    #[inline(always)]
    fn report(
        &mut self,
        thread: ThreadId,
        mut range: Open<S::Frame>,
        [time, end]: [Ns; 2],
        around: Around<'_, S::Frame>,
    ) {
        if range.early && time <= self.window.start {
            self.sink.forget(thread, range, around);
        } else {
            settle_device_time(&mut range, around.launched_ns);
            self.sink.end(thread, range, end, around);
        }
    }

    /// A quicker begin and end for a range with nothing inside it. If it says no, nothing was done.
    #[inline(always)]
    pub fn leaf(&mut self, stack: &mut Stack<S::Frame>, name: NameId, start: Ns, end: Ns) -> bool {
        let is_taken = stack.has_room_for_leaf(start, end)
            && self.sink.try_leaf(begin_on(stack, name, start, None), end, &stack.ranges);
        if is_taken {
            stack.pass_leaf(start, end);
        }
        is_taken
    }

    /// The same for device work that has its stream to itself.
    #[inline(always)]
    pub fn lone_work(&mut self, stack: &mut Stack<S::Frame>, name: NameId, start: Ns, end: Ns) -> bool {
        let is_taken = stack.ranges.is_empty()
            && stack.has_room_for_leaf(start, end)
            && self.sink.try_lone_work(begin_on(stack, name, start, None), end);
        if is_taken {
            stack.pass_leaf(start, end);
        }
        is_taken
    }

    #[cold]
    fn end_out_of_order(&mut self, stack: &mut Stack<S::Frame>, key: u64, time: Ns) {
        stack.advance(time, &self.window, self.watched);
        let (thread, end) = (stack.thread(), stack.now);
        match stack.place_of(key) {
            Some(place) => {
                let (range, around) = stack.take(place);
                self.report(thread, range, [time, end], around);
            }
            None if stack.skipped > 0 => stack.skipped -= 1,
            None => self.health.unmatched_ends += 1,
        }
    }

    /// The thread lives on past the window, where its next range is called `next`.
    pub fn skip_to_end(&mut self, stack: &mut Stack<S::Frame>, next: NameId) {
        stack.advance(self.window.end, &self.window, self.watched);
        stack.activity.next = Some(next);
    }

    /// Reports the ranges that `is_over` picks by key as still open at `time`. Each thread ends with this.
    pub fn leave_open(&mut self, stack: &mut Stack<S::Frame>, time: Ns, is_over: impl Fn(u64) -> bool) {
        stack.compact();
        if !stack.ranges.is_empty() {
            stack.advance(time, &self.window, self.watched);
        }
        for place in (0..stack.ranges.len()).rev() {
            if is_over(stack.ranges[place].key) {
                let mut range = stack.ranges.remove(place);
                settle_device_time(&mut range, stack.launched_ns);
                self.health.open_ranges += 1;
                stack.activity.open_ns += range.self_ns;
                self.sink.unfinished(stack.thread(), range, stack.now, &stack.ranges[..place]);
            }
        }
        let thread = stack.thread().0 as usize;
        stack.activity.span = stack.activity.span.take().map(|span| span.start..stack.now);
        self.activities.resize(self.activities.len().max(thread + 1), Activity::default());
        self.activities[thread] = stack.activity.clone();
        self.extent.end = self.extent.end.max(time);
        self.reach_back(stack.activity.first_begin.unwrap_or(Ns::MAX));
    }

    fn reach_back(&mut self, time: Ns) {
        self.extent.start = self.extent.start.min(time);
    }

    pub fn async_range(&mut self, mut range: AsyncRange) {
        self.reach_back(range.start);
        range.end = range.end.max(range.start);
        if range.start < self.window.end
            && (range.end > self.window.start || range.start >= self.window.start)
        {
            (range.start, range.end) = (range.start.max(self.window.start), range.end.min(self.window.end));
            self.health.open_ranges += u64::from(!range.finished);
            self.sink.async_range(range);
        }
    }

    pub fn flow(&mut self, flow: Flow) {
        if self.window.contains(&flow.from.time) && self.window.contains(&flow.to.time) {
            self.sink.flow(flow);
        }
    }

    pub fn mark(&mut self, at: Point, args: Option<Box<Args>>, outer: &[Open<S::Frame>]) {
        self.reach_back(at.time);
        if self.window.contains(&at.time) {
            self.sink.mark_inside(at, args, outer);
        }
    }

    pub fn sample(&mut self, sample: Sample, outer: &[Open<S::Frame>]) {
        self.reach_back(sample.start);
        let Some(Range { start, end }) = cut(sample.start..sample.end, &self.window) else { return };
        let (part, whole) = (end - start, sample.end - sample.start);
        let ns =
            if part == whole { sample.ns } else { (sample.ns as f64 * part as f64 / whole as f64) as Ns };
        self.sink.sample(Sample { start, end, ns, ..sample }, outer);
    }

    pub fn counter(&mut self, at: Point, value: f64) {
        self.reach_back(at.time);
        if self.window.contains(&at.time) {
            self.sink.counter(at, value);
        }
    }

    pub fn finish(mut self) -> (Health, Activities) {
        self.health.dropped += self.too_deep;
        self.health.lose_counted(
            "nested_too_deep",
            self.too_deep,
            &format!("ranges nested deeper than {MAX_DEPTH} were dropped"),
        );
        (self.health, Activities { threads: self.activities, window: self.window, extent: self.extent })
    }
}
