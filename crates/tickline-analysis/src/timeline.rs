//! Between a source and a sink: nesting, self time and the window, worked out once for every source.

mod attribution;
mod launches;

use std::ops::Range;

use tickline_format::MAX_DEPTH;

pub use attribution::{Attribution, Claims, cut};
pub use launches::{Call, Launches, NO_LAUNCH, Work, launch_flow_name};

use crate::health::Health;
use crate::model::{Args, NameId, Ns, ThreadId};
use crate::sink::{Around, AsyncRange, Begin, Flow, Open, Point, Sink};

/// One thread's open ranges.
pub struct Stack<Frame> {
    thread: ThreadId,
    open: Vec<Open<Frame>>,
    now: Ns,
    /// Begins that were passed over, whose ends are therefore no surprise.
    skipped: u64,
}

impl<Frame> Stack<Frame> {
    pub fn new(thread: ThreadId) -> Self {
        Self { thread, open: Vec::new(), now: Ns::MIN, skipped: 0 }
    }

    pub fn thread(&self) -> ThreadId {
        self.thread
    }

    pub fn skip(&mut self) {
        self.skipped += 1;
    }

    pub fn find(&mut self, key: u64) -> Option<&mut Open<Frame>> {
        self.open.iter_mut().rev().find(|range| range.key == key)
    }

    /// The innermost range, if it has this key.
    pub fn innermost(&mut self, key: u64) -> Option<&mut Open<Frame>> {
        self.open.last_mut().filter(|range| range.key == key)
    }

    /// Forgets the ranges that `is_lost` picks by key, and gives their number.
    pub fn abandon(&mut self, is_lost: impl Fn(u64) -> bool) -> usize {
        self.open.extract_if(.., |range| is_lost(range.key)).count()
    }

    #[inline(always)]
    fn clamp(&self, time: Ns, window: &Range<Ns>) -> Ns {
        time.max(window.start).min(window.end).max(self.now)
    }

    #[inline(always)]
    fn advance(&mut self, time: Ns, window: &Range<Ns>) -> Ns {
        let now = self.clamp(time, window);
        if let Some(innermost) = self.open.last_mut() {
            innermost.self_ns += now - self.now;
        }
        self.now = now;
        now
    }
}

pub struct Timeline<'a, S> {
    pub sink: &'a mut S,
    pub window: Range<Ns>,
    pub health: Health,
    too_deep: u64,
}

impl<'a, S: Sink> Timeline<'a, S> {
    pub fn new(sink: &'a mut S, window: Range<Ns>, health: Health) -> Self {
        Self { sink, window, health, too_deep: 0 }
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
        if time >= self.window.end || stack.open.len() >= MAX_DEPTH {
            self.too_deep += u64::from(time < self.window.end);
            return stack.skip();
        }
        let start = stack.advance(time, &self.window);
        let frame = self.sink.begin(Begin { name, thread: stack.thread, start, shape }, &stack.open);
        let early = time < self.window.start;
        stack.open.push(Open {
            name,
            start,
            self_ns: 0,
            device_ns: 0,
            self_device_ns: 0,
            args: None,
            frame,
            key,
            early,
        });
    }

    #[inline(always)]
    pub fn end(&mut self, stack: &mut Stack<S::Frame>, key: u64, time: Ns) {
        let Some(mut range) = stack.open.pop_if(|innermost| innermost.key == key) else {
            return self.end_out_of_order(stack, key, time);
        };
        let end = stack.clamp(time, &self.window);
        range.self_ns += end - std::mem::replace(&mut stack.now, end);
        if !(range.early && time <= self.window.start) {
            self.sink.end(stack.thread, range, end, Around { outer: &mut stack.open, crossing: &mut [] });
        }
    }

    /// A quicker begin and end for a range with nothing inside it. If it says no, nothing was done.
    #[inline(always)]
    pub fn leaf(&mut self, stack: &mut Stack<S::Frame>, name: NameId, start: Ns, end: Ns) -> bool {
        let in_order = stack.now.max(self.window.start) <= start && start <= end && end < self.window.end;
        let begin = Begin { name, thread: stack.thread, start, shape: None };
        let done = in_order && stack.open.len() < MAX_DEPTH && self.sink.try_leaf(begin, end, &stack.open);
        if done {
            if let Some(parent) = stack.open.last_mut() {
                parent.self_ns += start - stack.now;
            }
            stack.now = end;
        }
        done
    }

    #[cold]
    fn end_out_of_order(&mut self, stack: &mut Stack<S::Frame>, key: u64, time: Ns) {
        stack.advance(time, &self.window);
        // Past the depth limit, searching a full stack for each skipped range would take quadratic time.
        let was_too_deep =
            stack.open.len() >= MAX_DEPTH && stack.open.last().is_some_and(|last| key > last.key);
        let found = (!was_too_deep).then(|| stack.open.iter().rposition(|range| range.key == key));
        match found.flatten() {
            Some(index) => {
                let range = stack.open.remove(index);
                if !(range.early && time <= self.window.start) {
                    let (outer, crossing) = stack.open.split_at_mut(index);
                    self.sink.end(stack.thread, range, stack.now, Around { outer, crossing });
                }
            }
            None if stack.skipped > 0 => stack.skipped -= 1,
            None => self.health.unmatched_ends += 1,
        }
    }

    /// Reports the ranges that `is_over` picks by key as still open at `time`.
    pub fn leave_open(&mut self, stack: &mut Stack<S::Frame>, time: Ns, is_over: impl Fn(u64) -> bool) {
        let end = stack.advance(time, &self.window);
        while let Some(index) = stack.open.iter().rposition(|range| is_over(range.key)) {
            let range = stack.open.remove(index);
            self.health.open_ranges += 1;
            self.sink.unfinished(stack.thread, range, end, &stack.open[..index]);
        }
    }

    pub fn async_range(&mut self, mut range: AsyncRange) {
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

    pub fn mark(&mut self, at: Point, args: Option<Box<Args>>) {
        if self.window.contains(&at.time) {
            self.sink.mark(at, args);
        }
    }

    pub fn counter(&mut self, at: Point, value: f64) {
        if self.window.contains(&at.time) {
            self.sink.counter(at, value);
        }
    }

    pub fn finish(mut self) -> Health {
        self.health.dropped += self.too_deep;
        self.health
            .lose_counted(self.too_deep, &format!("ranges nested deeper than {MAX_DEPTH} were dropped"));
        self.health
    }
}
