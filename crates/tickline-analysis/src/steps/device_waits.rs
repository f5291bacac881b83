//! Gathers the host's waits for a device by the place that caused them.

use std::ops::Range;

use foldhash::HashMap;
use tickline_trace::model::samples::{Sample, StackId};
use tickline_trace::model::sink::Location;
use tickline_trace::model::spans::Spans;
use tickline_trace::model::{self, Catalog, Interner, NameId, Ns, ThreadId, intern, seconds};

use super::DeviceWait;
use crate::common::sampled::Whereabouts;

/// A copy belongs to a wait that begins within this time of its end.
const AT_ONCE_NS: Ns = 50_000;

/// What is known of the code that a range is in.
#[derive(Clone, Copy, Default)]
pub struct Caller {
    /// The outermost operator, and when it began.
    pub operator: Option<(NameId, Ns)>,
    pub location: Location,
    /// The innermost call of a function of the user's.
    pub function: Option<NameId>,
}

pub struct Gatherer<'a> {
    catalog: &'a Catalog,
    /// By thread.
    last_samples: HashMap<ThreadId, (Ns, StackId)>,
    last_copies: HashMap<ThreadId, Range<Ns>>,
    places: Interner<(NameId, Option<String>)>,
    waits: Vec<(u32, Range<Ns>)>,
}

impl<'a> Gatherer<'a> {
    pub fn new(catalog: &'a Catalog) -> Self {
        let (last_samples, last_copies, places, waits) = Default::default();
        Self { catalog, last_samples, last_copies, places, waits }
    }

    pub fn sample(&mut self, sample: &Sample) {
        self.last_samples.insert(sample.thread, (sample.end, sample.stack));
    }

    pub fn add(&mut self, thread: ThreadId, call: NameId, mut time: Range<Ns>, caller: Caller) {
        if self.catalog[call].facts.wait == Some(model::DeviceWait::BeforeAnother) {
            self.last_copies.insert(thread, time);
            return;
        }
        let (name, since) = caller.operator.unwrap_or((call, time.start));
        let copy = self.last_copies.remove(&thread);
        time.start = copy
            .filter(|copy| copy.start >= since && time.start - copy.end < AT_ONCE_NS)
            .map_or(time.start, |copy| copy.start);
        let exact =
            caller.location.and_then(|place| self.catalog.locations.get(place.get() as usize - 1).cloned());
        let sampled = || {
            let &(_, stack) = self.last_samples.get(&thread).filter(|&&(at, _)| at >= since)?;
            let frame = Whereabouts::of(&self.catalog.stacks, stack).line.filter(|frame| frame.line > 0)?;
            Some(format!("{}:{}", self.catalog.stacks[frame.function].file, frame.line))
        };
        let location = exact.or_else(sampled).or_else(|| Some(self.catalog[caller.function?].name.clone()));
        self.waits.push((intern(&mut self.places, (name, location), || ()), time));
    }

    /// Only the waits that end in `span` count. `busy` is when any device worked.
    pub fn finish(self, span: &Range<Ns>, busy: &Spans) -> Vec<DeviceWait> {
        let place = |(name, location): (NameId, _)| DeviceWait {
            name: self.catalog[name].name.clone(),
            location,
            ..DeviceWait::default()
        };
        let mut rows: Vec<_> = self.places.into_keys().map(place).collect();
        let mut counted_until = Ns::MIN;
        for (place, time) in self.waits.into_iter().filter(|(_, time)| span.contains(&time.end)) {
            let next_work = busy.within(time.end..Ns::MAX).next().map_or(time.end, |work| work.start);
            // Of several waits before the same work, only the first has drained the device.
            let idle_ns = if std::mem::replace(&mut counted_until, next_work) == next_work {
                0
            } else {
                next_work - time.end
            };
            let row = &mut rows[place as usize];
            row.count += 1;
            row.wait_s += seconds(time.end - time.start);
            row.idle_s += seconds(idle_ns.min(time.end - time.start));
        }
        rows.retain(|row| row.count > 0);
        rows
    }
}
