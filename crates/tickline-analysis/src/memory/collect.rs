//! The sink behind `memory`: gives each allocation its owner, and puts those of all threads in order.

use std::collections::BTreeMap;
use std::ops::Range;

use tickline_trace::Trace;
use tickline_trace::model::dialect::{Allocation, MemoryDevice};
use tickline_trace::model::health::Health;
use tickline_trace::model::sink::{Around, Begin, Open, Point, Sink};
use tickline_trace::model::{Args, Error, Interner, Kind, Needs, Ns, Stage, Step, ThreadId, Window};

use super::device::Device;
use super::pool::Owner;
use super::{Partial, ProcessMemory, has_allocations};
use crate::common::loops::Loop;

struct Collector<'a> {
    trace: &'a Trace,
    has_allocations: bool,
    window: Range<Ns>,
    steps: &'a [Step],
    /// By time and arrival, the events that another thread's may yet come before. Each says whether it failed.
    waiting: BTreeMap<(Ns, u64), (Allocation, Owner, bool)>,
    arrivals: u64,
    /// Up to when the recording has had no gap.
    watched_until: Ns,
    gaps: u64,
    devices: Interner<MemoryDevice, Device<'a>>,
    /// The highest and the last.
    resident: Option<[f64; 2]>,
}

pub fn of(trace: &Trace, window: Window) -> Result<(Partial, Health), Error> {
    let (has_allocations, span) = (has_allocations(trace), trace.span(window));
    let found = if has_allocations { Loop::of(trace)? } else { None };
    let steps = found.as_ref().map(|found| found.whole_steps(trace, window)).unwrap_or_default();
    let (waiting, devices) = Default::default();
    let mut collector = Collector {
        trace,
        has_allocations,
        window: span.clone(),
        steps: &steps,
        waiting,
        arrivals: 0,
        watched_until: Ns::MIN,
        gaps: 0,
        devices,
        resident: None,
    };
    // What is alive in the window may have been allocated at any time before.
    let to = Some(span.end).filter(|&end| end < Ns::MAX).map(|end| end.saturating_sub(trace.origin));
    let mut health = trace.replay(Window { to, ..Window::default() }, &mut collector)?;
    collector.passed(Ns::MAX);
    // A schedule or a delay shows as a late start of all that was watched.
    let began_late = trace
        .life()
        .is_some_and(|life| !life.run.contains(trace.origin.saturating_add(1_000_000_000).min(life.end)));
    if has_allocations && (collector.gaps > 1 || began_late || health.shed.is_some()) {
        health.note(
            "allocations_unseen",
            "tensors from before a time that was not recorded have no owner, and on the host no size",
        );
    }
    let all_steps = found.as_ref().map_or(&[][..], |found| &found.steps);
    let devices =
        collector.devices.into_iter().filter_map(|(name, device)| device.finish(name, all_steps)).collect();
    let process = |[peak, last]: [f64; 2]| ProcessMemory {
        process: trace.label.clone(),
        rank: trace.rank,
        peak_resident_bytes: peak as u64,
        resident_bytes: last as u64,
    };
    Ok((Partial { devices, processes: Vec::from_iter(collector.resident.map(process)) }, health))
}

impl Sink for Collector<'_> {
    type Frame = Owner;

    fn needs(&self) -> Needs {
        Needs { details: self.has_allocations, ..Needs::default() }
    }

    fn needs_locations(&self) -> bool {
        self.has_allocations
    }

    fn begin(&mut self, begin: Begin<'_>, outer: &[Open<Owner>]) -> Owner {
        let (facts, mut owner) = (
            self.trace.catalog[begin.name].facts,
            outer.last().map(|parent| parent.frame).unwrap_or_default(),
        );
        let is_operator = matches!(facts.stage, Stage::Computes | Stage::Reads);
        if facts.kind == Kind::UsersCall {
            owner.function = Some(begin.name);
        } else if !owner.is_operator && (is_operator || facts.stage != Stage::Unknown) {
            (owner.range, owner.is_operator) = (Some(begin.name), is_operator && facts.compiled.is_none());
        }
        Owner { location: begin.location.or(owner.location), ..owner }
    }

    fn end(&mut self, _: ThreadId, _: Open<Owner>, _: Ns, _: Around<'_, Owner>) {}

    fn try_leaf(&mut self, _: Begin<'_>, _: Ns, _: &[Open<Owner>]) -> bool {
        true
    }

    fn mark_inside(&mut self, at: Point, args: Option<Box<Args>>, outer: &[Open<Owner>]) {
        let kind = self.trace.catalog[at.name].facts.kind;
        if matches!(kind, Kind::Allocation | Kind::FailedAllocation)
            && let Some(allocation) = args.and_then(|args| (self.trace.dialect.allocation)(&args))
        {
            let owner = outer.last().map(|range| range.frame).unwrap_or_default();
            self.arrivals += 1;
            self.waiting
                .insert((at.time, self.arrivals), (allocation, owner, kind == Kind::FailedAllocation));
        }
    }

    fn passed(&mut self, time: Ns) {
        while let Some(first) = self.waiting.first_entry().filter(|first| first.key().0 < time) {
            let ((time, _), (allocation, owner, has_failed)) = first.remove_entry();
            if time >= self.watched_until {
                let watched = self.trace.life().and_then(|life| life.watched.within(time..Ns::MAX).next());
                (self.watched_until, self.gaps) = (watched.map_or(Ns::MAX, |span| span.end), self.gaps + 1);
                self.devices.values_mut().for_each(|device| device.pool.forget_tensors());
            }
            let new = || Device::new(self.trace, self.window.clone(), self.steps);
            self.devices.entry(allocation.device).or_insert_with(new).add(
                time,
                &allocation,
                owner,
                has_failed,
            );
        }
    }

    fn counter(&mut self, at: Point, value: f64) {
        if self.trace.catalog[at.name].facts.kind == Kind::ResidentMemory {
            let earlier = self.resident.filter(|_| at.time > self.window.start);
            self.resident = Some([earlier.map_or(value, |[peak, _]| peak.max(value)), value]);
        }
    }
}
