//! One thread's open ranges. Any of them is found and taken out in constant time, on average.
//!
//! A range that ends under others stays in its place, marked as ended, until half of the stack is such.

use std::ops::Range;

use foldhash::HashMap;
use tickline_format::MAX_DEPTH;

use crate::model::life::Activity;
use crate::model::sink::{Around, Open};
use crate::model::spans::Spans;
use crate::model::{NameId, Ns, ThreadId};

/// So many of the innermost ranges are searched without an index.
const NEAR: usize = 8;

pub struct Stack<Frame> {
    pub thread: ThreadId,
    /// The last one is open.
    pub ranges: Vec<Open<Frame>>,
    ended: usize,
    /// By key, where ranges are or once were.
    places: HashMap<u64, usize>,
    pub begun: u64,
    pub now: Ns,
    /// Begins that were passed over, whose ends are therefore no surprise.
    pub skipped: u64,
    pub launched_ns: Ns,
    /// The serials of operators that launched something, in order. Some may have ended.
    operators: Vec<u64>,
    pub activity: Activity,
    /// From `now` up to this time, all is in the window and was being recorded.
    pub plain_until: Ns,
}

impl<Frame> Stack<Frame> {
    pub fn new(thread: ThreadId) -> Self {
        Self {
            thread,
            ranges: Vec::new(),
            ended: 0,
            places: HashMap::default(),
            begun: 0,
            now: Ns::MIN,
            skipped: 0,
            launched_ns: 0,
            operators: Vec::new(),
            activity: Activity::default(),
            plain_until: Ns::MIN,
        }
    }

    #[inline(always)]
    pub fn thread(&self) -> ThreadId {
        self.thread
    }

    #[inline(always)]
    pub fn depth(&self) -> usize {
        self.ranges.len().wrapping_sub(self.ended)
    }

    pub fn skip(&mut self) {
        self.skipped += 1;
        self.activity.has_ranges = true;
    }

    pub fn find(&mut self, key: u64) -> Option<&mut Open<Frame>> {
        self.place_of(key).map(|place| &mut self.ranges[place])
    }

    /// The innermost range, if it has this key.
    pub fn innermost(&mut self, key: u64) -> Option<&mut Open<Frame>> {
        self.ranges.last_mut().filter(|range| range.key == key)
    }

    /// Forgets the ranges that `is_lost` picks by key, and gives their number.
    pub fn abandon(&mut self, is_lost: impl Fn(u64) -> bool) -> usize {
        self.compact();
        self.ranges.extract_if(.., |range| is_lost(range.key)).count()
    }

    pub fn compact(&mut self) {
        self.ranges.retain(Open::is_open);
        self.ended = 0;
        self.places = HashMap::default();
        self.operators
            .retain(|serial| self.ranges.binary_search_by_key(serial, |range| range.serial).is_ok());
    }

    pub fn place_of(&mut self, key: u64) -> Option<usize> {
        let is_it = |range: &Open<Frame>| range.key == key && range.is_open();
        let far = self.ranges.len().saturating_sub(NEAR);
        let near = self.ranges[far..].iter().rposition(is_it);
        if near.is_some() || far == 0 {
            return near.map(|place| far + place);
        }
        if self.places.len() > 2 * self.ranges.len() {
            self.places = HashMap::default();
        }
        // All below a range that is in the index are in it too.
        for (place, range) in self.ranges[..far].iter().enumerate().rev() {
            if self.places.insert(range.key, place) == Some(place) {
                break;
            }
        }
        self.places.get(&key).copied().filter(|&place| self.ranges.get(place).is_some_and(is_it))
    }

    /// Takes the innermost range, if it has this key.
    #[inline(always)]
    pub fn pop(&mut self, key: u64) -> Option<Open<Frame>> {
        let range = self.ranges.pop_if(|innermost| innermost.key == key)?;
        if self.ended > 0 {
            let run = self.ranges.last().map_or(0, |last| last.ended_run as usize);
            self.ranges.truncate(self.ranges.len() - run);
            self.ended -= run;
        }
        Some(range)
    }

    /// Takes the range at `place`, which is not the innermost.
    pub fn take(&mut self, mut place: usize) -> (Open<Frame>, Around<'_, Frame>)
    where
        Frame: Copy,
    {
        if self.ended > self.depth() {
            place = self.ranges[..place].iter().filter(|range| range.is_open()).count();
            self.compact();
        }
        let range = Open { args: self.ranges[place].args.take(), ..self.ranges[place] };
        let first = place - place.checked_sub(1).map_or(0, |below| self.ranges[below].ended_run as usize);
        let last = place + self.ranges[place + 1].ended_run as usize;
        for ended in [first, place, last] {
            self.ranges[ended].ended_run = (last + 1 - first) as u32;
        }
        self.ended += 1;
        let (below, crossing) = self.ranges.split_at_mut(last + 1);
        (range, Around { outer: &mut below[..first], crossing, launched_ns: self.launched_ns })
    }

    /// The innermost range, which is a call, launches work. `claims` says for which other names that counts.
    pub fn launch(
        &mut self,
        device_ns: Ns,
        claims: impl Fn(NameId) -> bool,
        is_operator: impl Fn(NameId) -> bool,
    ) {
        // This lets go of the operators that have ended.
        self.innermost_operator();
        let first_new = self.ranges.iter().rposition(|range| range.saw_launch).map_or(0, |seen| seen + 1);
        for range in &mut self.ranges[first_new..] {
            range.saw_launch = true;
            range.launched_before = if claims(range.name) { self.launched_ns } else { Ns::MAX };
            self.operators.extend(is_operator(range.name).then_some(range.serial));
        }
        self.launched_ns = self.launched_ns.saturating_add(device_ns);
    }

    /// The innermost operator around the last launch.
    pub fn innermost_operator(&mut self) -> Option<&mut Open<Frame>> {
        loop {
            match self.ranges.binary_search_by_key(self.operators.last()?, |range| range.serial) {
                Ok(place) if self.ranges[place].is_open() => return Some(&mut self.ranges[place]),
                _ => self.operators.pop(),
            };
        }
    }

    #[inline(always)]
    pub fn clamp(&self, time: Ns, window: &Range<Ns>) -> Ns {
        time.max(window.start).min(window.end).max(self.now)
    }

    /// Moves on to `time`, as far as the window allows.
    #[inline(always)]
    pub fn advance(&mut self, time: Ns, window: &Range<Ns>, watched: &Spans) {
        if self.now <= time && time < self.plain_until {
            self.pass_until(time);
        } else {
            self.advance_with_care(time, window, watched);
        }
    }

    /// Gives plain time to the innermost range, or else counts it as a gap between ranges.
    #[inline(always)]
    pub fn pass_until(&mut self, time: Ns) {
        self.pass_beside(time, 0);
    }

    /// Whether a range with nothing inside it would come in order, and lie in plain time.
    #[inline(always)]
    pub(super) fn has_room_for_leaf(&self, start: Ns, end: Ns) -> bool {
        self.now <= start && start <= end && end < self.plain_until && self.ranges.len() < MAX_DEPTH
    }

    #[inline(always)]
    pub(super) fn pass_leaf(&mut self, start: Ns, end: Ns) {
        self.pass_until(start);
        self.now = end;
    }

    /// As [`Self::pass_until`], but for the time of whole ranges on the way.
    #[inline(always)]
    pub fn pass_beside(&mut self, time: Ns, ranges_ns: Ns) {
        let passed = time - std::mem::replace(&mut self.now, time) - ranges_ns;
        match self.ranges.last_mut() {
            Some(innermost) => innermost.self_ns += passed,
            None => self.activity.between_ns += passed,
        }
    }

    #[cold]
    fn advance_with_care(&mut self, time: Ns, window: &Range<Ns>, watched: &Spans) {
        let (now, activity) = (self.clamp(time, window), &mut self.activity);
        let passed = std::mem::replace(&mut self.now, now)..now;
        match (self.ranges.last_mut(), &activity.span) {
            (Some(innermost), _) => innermost.self_ns += passed.end - passed.start,
            (None, Some(_)) => {
                let between_ns = watched.length_in(&passed);
                activity.between_ns += between_ns;
                activity.unwatched_ns += passed.end - passed.start - between_ns;
            }
            (None, None) => {
                (activity.has_ranges, activity.first_begin, activity.span) =
                    (true, Some(time), Some(now..now));
            }
        }
        self.plain_until = watched.around(now).map_or(Ns::MIN, |span| span.end.min(window.end));
    }
}
