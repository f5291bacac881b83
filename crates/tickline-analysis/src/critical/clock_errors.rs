//! Moves the device work that its clock has put before its launch, or after a wait for it.
//!
//! A device is off in when it worked, and not in how long. So work keeps its length as far as there is room for it, and
//! never passes other work. Where one offset explains all of it, all work moves together.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use foldhash::HashMap;
use tickline_trace::model::dialect::Awaited;
use tickline_trace::model::sink::DeviceWork;
use tickline_trace::model::{Catalog, DeviceWait, Ns};

use super::assumptions::AssumptionKind;
use super::build::Builder;
use super::survey::{Call, Survey};

/// How far a device's times may be off, and by how much a kernel may begin before the last has ended.
pub const DOUBT_NS: Ns = 10_000;

struct Calls<'a> {
    /// The ends of all, in order.
    ends: Vec<Ns>,
    /// Those that always wait, by end.
    waits: Vec<&'a Call>,
    /// By the id of some work, the first wait that names it.
    naming: HashMap<u64, &'a Call>,
}

impl<'a> Calls<'a> {
    fn of(survey: &'a Survey<'_>) -> Self {
        let (mut waits, mut naming) = (Vec::from_iter(&survey.calls), HashMap::default());
        waits.sort_by_key(|call| call.time.end);
        let ends = waits.iter().map(|call| call.time.end).collect();
        waits.retain(|call| survey.trace.catalog[call.name].facts.wait == Some(DeviceWait::Always));
        for &wait in waits.iter().rev() {
            if let Some(Awaited::Work(ids)) = &wait.awaited {
                naming.extend(ids.iter().map(|&id| (id, wait)));
            }
        }
        Self { ends, waits, naming }
    }

    /// The end of a wait for `work`, if that came before its own.
    fn outlasted_by(&self, work: &DeviceWork) -> Option<Ns> {
        let last = self.waits[..self.waits.partition_point(|wait| wait.time.end < work.end)].last();
        let near = last.filter(|wait| work.end - wait.time.end <= DOUBT_NS);
        let called = work.launch?.start;
        let mut waits = self.naming.get(&work.correlation).into_iter().chain(near).map(|wait| &wait.time);
        waits.find(|wait| called <= wait.start && wait.end < work.end).map(|wait| wait.end)
    }
}

/// By how much each piece of work ends after the first wait for its whole device that followed its launch.
fn overruns(work: &[DeviceWork], calls: &Calls<'_>, catalog: &Catalog) -> Vec<Ns> {
    let mut drains = Vec::from_iter(calls.waits.iter().filter(|wait| catalog[wait.name].facts.drains_device));
    drains.sort_by_key(|wait| wait.time.start);
    let overrun = |work: &DeviceWork| {
        let launch = work.launch?;
        let wait = drains.get(drains.partition_point(|wait| wait.time.start < launch.end))?;
        (catalog[wait.thread].pid == catalog[launch.thread].pid).then(|| work.end - wait.time.end)
    };
    work.iter().filter_map(overrun).collect()
}

/// The least offset that puts all work after its launch and before the end of its wait, or else zero.
fn offset(work: &[DeviceWork], calls: &Calls<'_>, catalog: &Catalog, builder: &mut Builder) -> Ns {
    // A wait names no device.
    let mut devices = catalog.threads.iter().filter_map(|row| Some((&row.pid, row.stream.as_ref()?.device)));
    if devices.next().is_none_or(|first| devices.any(|other| other != first)) {
        return 0;
    }
    let overruns = overruns(work, calls, catalog);
    let late = overruns.iter().copied().max().unwrap_or(Ns::MIN + 1);
    let early = work.iter().filter_map(|work| Some(work.launch?.start - work.start)).max().unwrap_or(0);
    if early > -late {
        builder
            .assumed
            .add(AssumptionKind::DeviceClock, overruns.iter().filter(|&&overrun| overrun > DOUBT_NS).count());
        return 0;
    }
    let passes_wait = |work: &DeviceWork| {
        let next = calls.waits.get(calls.waits.partition_point(|wait| wait.time.end < work.end));
        next.map_or(builder.span.end, |wait| wait.time.end) - work.end < early
    };
    if early > 0 && !work.iter().any(passes_wait) { early } else { -late.max(0) }
}

/// Puts `work` in order, together with the `collectives` on the host, and gives the starts that the trace states.
pub fn correct(
    work: &mut Vec<DeviceWork>,
    collectives: Vec<DeviceWork>,
    survey: &Survey<'_>,
    builder: &mut Builder,
) -> Vec<Ns> {
    let (calls, catalog) = (Calls::of(survey), &survey.trace.catalog);
    let (offset, span) = (offset(work, &calls, catalog, builder), &builder.span);
    let offset_of = |work: &DeviceWork| if catalog[work.thread].stream.is_some() { offset } else { 0 };
    work.extend(collectives);
    work.sort_by_key(|work| (work.start + offset_of(work), work.end));
    let stated_starts = work.iter().map(|work| work.start).collect();
    for work in work.iter_mut() {
        let offset = offset_of(work);
        if offset != 0 {
            [work.start, work.end] = [work.start, work.end].map(|time| (time + offset).max(span.start));
        }
    }
    move_each(work, &calls, catalog, span);
    stated_starts
}

/// `work` is in the order of its starts, and stays within `span`.
fn move_each(work: &mut [DeviceWork], calls: &Calls<'_>, catalog: &Catalog, span: &Range<Ns>) {
    let starts = Vec::from_iter(work.iter().map(|work| work.start));
    let (mut running, mut last_end) = (BinaryHeap::new(), span.start);
    for (at, work) in work.iter_mut().enumerate() {
        let DeviceWork { thread, start, end, launch, .. } = *work;
        if catalog[thread].stream.is_none() {
            continue;
        }
        while let Some(&Reverse((stated, moved))) = running.peek()
            && stated <= start.saturating_add(DOUBT_NS)
        {
            running.pop();
            last_end = last_end.max(moved);
        }
        let called = launch.map_or(start, |launch| launch.start);
        let room = (start - called.max(last_end)).max(0);
        if let Some(freed) = calls.outlasted_by(work).filter(|freed| end - freed - room <= DOUBT_NS) {
            (work.start, work.end) = ((start - room.min(end - freed)).min(freed), freed);
        } else if start < called && called <= end {
            let first = |times: &[Ns], from| times.get(times.partition_point(|&time| time < from)).copied();
            let next = [first(&starts[at + 1..], end - DOUBT_NS), first(&calls.ends, end)];
            let room = next.into_iter().flatten().fold(span.end, Ns::min) - end;
            let error = room.clamp(0, called - start);
            (work.start, work.end) = (start + error, end + error);
        }
        running.push(Reverse((end, work.end)));
    }
}
