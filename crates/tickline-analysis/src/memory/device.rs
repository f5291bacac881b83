//! Follows one device's memory through time.

use std::ops::Range;

use tickline_trace::Trace;
use tickline_trace::model::dialect::{Allocation, MemoryDevice};
use tickline_trace::model::health::{Ending, ProcessHealth};
use tickline_trace::model::{Ns, Step, seconds, step_at};

use super::curve::Curve;
use super::pool::{Held, Moment, Owner, Pool};
use super::{DeviceMemory, Failure, Growth, Holder, StepMemory};

/// Growth is measured after this share of the steps, when caches and the optimizer's state are there.
const SETTLING_PART: usize = 4;
const SIGKILL: i32 = 9;
const FEWEST_FOR_GROWTH: usize = 6;

pub struct Device<'a> {
    trace: &'a Trace,
    window: Range<Ns>,
    steps: &'a [Step],
    pub pool: Pool,
    /// From the window's start on.
    curve: Option<Curve>,
    peak: (u64, Ns),
    step_peak_bytes: u64,
    ended_steps: Vec<StepMemory>,
    reserved_bytes: Option<u64>,
    allocation_count: u64,
    failure: Option<Failure>,
}

impl<'a> Device<'a> {
    pub fn new(trace: &'a Trace, window: Range<Ns>, steps: &'a [Step]) -> Self {
        let (pool, curve, peak, step_peak_bytes, ended_steps) = Default::default();
        Self {
            trace,
            window,
            steps,
            pool,
            curve,
            peak,
            step_peak_bytes,
            ended_steps,
            reserved_bytes: None,
            allocation_count: 0,
            failure: None,
        }
    }

    /// Deals with all that comes before an event at `time`.
    fn reach(&mut self, time: Ns) {
        if self.curve.is_none() && time >= self.window.start {
            let start = if self.pool.bytes() > 0 { self.window.start } else { time };
            self.curve = Some(Curve::new(start, self.pool.bytes()));
            self.observe(start);
        }
        while let Some(step) = self.steps.get(self.ended_steps.len()).filter(|step| step.end <= time) {
            let end_bytes = self.pool.bytes();
            let peak_bytes = std::mem::replace(&mut self.step_peak_bytes, end_bytes);
            self.pool.choose(if self.ended_steps.len() == self.steps.len() / SETTLING_PART {
                Moment::GrowthStart
            } else {
                Moment::GrowthEnd
            });
            self.ended_steps.push(StepMemory { step: step.number, peak_bytes, end_bytes });
        }
    }

    fn observe(&mut self, time: Ns) {
        let (Some(curve), bytes) = (&mut self.curve, self.pool.bytes()) else { return };
        curve.set(time, bytes);
        let is_in_step = self.steps.get(self.ended_steps.len()).is_some_and(|step| step.start <= time);
        self.step_peak_bytes = if is_in_step { self.step_peak_bytes.max(bytes) } else { bytes };
        if bytes > self.peak.0 {
            self.peak = (bytes, time);
            self.pool.choose(Moment::Peak);
        }
    }

    pub fn add(&mut self, time: Ns, allocation: &Allocation, owner: Owner, has_failed: bool) {
        self.reach(time);
        if has_failed {
            self.pool.set_total(allocation.allocated);
        } else {
            self.pool.apply(allocation, owner);
        }
        self.observe(time);
        if self.curve.is_none() {
            return;
        }
        self.reserved_bytes = self.reserved_bytes.max(allocation.reserved);
        self.allocation_count += u64::from(allocation.bytes.is_some() && !has_failed);
        if has_failed {
            let Holder { name, location, .. } = self.holder(Some(owner), Held::default());
            let (time_s, requested_bytes) = (self.since_start_s(time), allocation.bytes.unwrap_or(0));
            self.failure = Some(Failure {
                name,
                location,
                time_s,
                survived: self.trace.health.processes.iter().any(|process| process.exit_code == Some(0)),
                requested_bytes,
                allocated_bytes: self.pool.bytes(),
                holders: Vec::new(),
            });
            self.pool.choose(Moment::Failure);
        }
    }

    fn since_start_s(&self, time: Ns) -> f64 {
        seconds(time.saturating_sub(self.trace.origin))
    }

    fn holder(&self, owner: Option<Owner>, Held { bytes, count }: Held) -> Holder {
        let catalog = &self.trace.catalog;
        let Some(Owner { range, location, function, .. }) = owner else {
            return Holder { name: "(allocated earlier)".into(), location: None, bytes, count: None };
        };
        let line = location.and_then(|place| catalog.locations.get(place.get() as usize - 1));
        let name = range.map_or("(no operator)", |name| &catalog[name].name).into();
        Holder {
            name,
            location: line.or(function.map(|name| &catalog[name].name)).cloned(),
            bytes,
            count: Some(count),
        }
    }

    fn holders(&self, held: impl Iterator<Item = (Option<Owner>, Held)>) -> Vec<Holder> {
        let mut held = Vec::from_iter(held.filter(|(_, held)| held.bytes > 0));
        held.sort_unstable_by_key(|&(owner, held)| (std::cmp::Reverse(held.bytes), owner));
        held.into_iter().map(|(owner, held)| self.holder(owner, held)).collect()
    }

    /// The least use of each third must be above that of the third before, which batches of varying size do not do.
    fn growth(&self) -> Option<Growth> {
        let settled = Some(&self.ended_steps[self.steps.len() / SETTLING_PART..])
            .filter(|steps| steps.len() >= FEWEST_FOR_GROWTH)?;
        let third = |index: usize| {
            settled[index * settled.len() / 3..(index + 1) * settled.len() / 3]
                .iter()
                .map(|step| step.end_bytes)
        };
        let [early, middle, late] = [0, 1, 2].map(|index| third(index).min());
        let gained_bytes = settled[settled.len() - 1].end_bytes.checked_sub(settled[0].end_bytes)?;
        let gain = |((owner, start), (_, end)): ((_, Held), (_, Held))| {
            (
                owner,
                Held {
                    bytes: end.bytes.saturating_sub(start.bytes),
                    count: end.count.saturating_sub(start.count),
                },
            )
        };
        (early < middle && middle < late && late > third(0).max()).then(|| Growth {
            bytes_per_step: gained_bytes as f64 / (settled.len() - 1) as f64,
            step_count: settled.len() as u64 - 1,
            holders: self
                .holders(self.pool.at(Moment::GrowthStart).zip(self.pool.at(Moment::GrowthEnd)).map(gain)),
        })
    }

    /// None if it held nothing in the window.
    pub fn finish(mut self, device: MemoryDevice, all_steps: &[Step]) -> Option<DeviceMemory> {
        let end = self.trace.end().min(self.window.end);
        self.reach(end.max(self.steps.last().map_or(end, |last| last.end)));
        let failure = self
            .failure
            .take()
            .map(|failure| Failure { holders: self.holders(self.pool.at(Moment::Failure)), ..failure });
        // A forked worker ends without a word too, so that alone counts only with much memory.
        let is_killed = |process: &ProcessHealth| {
            process.signal == Some(SIGKILL)
                || (process.ended == Ending::Abrupt && self.pool.bytes() >= 1 << 30)
        };
        let curve = self.curve.take().filter(|_| self.peak.0 > 0 || failure.is_some())?;
        Some(DeviceMemory {
            device: device.to_string(),
            rank: self.trace.rank,
            process: self.trace.label.clone(),
            peak_bytes: self.peak.0,
            peak_s: self.since_start_s(self.peak.1.max(self.trace.origin)),
            peak_step: step_at(all_steps, self.peak.1).map(|index| all_steps[index].number),
            reserved_bytes: self.reserved_bytes,
            end_bytes: self.pool.bytes(),
            killed: end == self.trace.end() && self.trace.health.processes.iter().any(is_killed),
            allocation_count: self.allocation_count,
            at_peak: if self.peak.0 > 0 { self.holders(self.pool.at(Moment::Peak)) } else { Vec::new() },
            curve: curve.points(self.trace.origin, end),
            growth: self.growth(),
            steps: self.ended_steps,
            failure,
        })
    }
}
