//! Moves the device work that its clock has put before its launch, or after a wait for it.
//!
//! A device is off in when it worked, and not in how long. So work keeps its length as far as there is room for it, and
//! never passes other work.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use foldhash::HashMap;
use tickline_trace::model::dialect::Awaited;
use tickline_trace::model::sink::DeviceWork;
use tickline_trace::model::{DeviceWait, Ns};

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

/// `work` is in the order of its `starts`, and stays within `span`.
pub fn correct(work: &mut [DeviceWork], starts: &[Ns], survey: &Survey<'_>, span: &Range<Ns>) {
    let (calls, mut running, mut last_end) = (Calls::of(survey), BinaryHeap::new(), span.start);
    for (at, work) in work.iter_mut().enumerate() {
        let DeviceWork { thread, start, end, launch, .. } = *work;
        if survey.trace.catalog[thread].stream.is_none() {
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
