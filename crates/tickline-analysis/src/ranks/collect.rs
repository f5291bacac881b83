//! The sink behind `ranks`: gathers one trace's totals by name, its device work and its collectives.

use std::ops::{AddAssign, Range};

use serde::{Deserialize, Serialize};
use tickline_trace::Trace;
use tickline_trace::model::job::Group;
use tickline_trace::model::sink::{Around, AsyncRange, Begin, DeviceWork, Open, Point, Sink};
use tickline_trace::model::{Args, CollectivePart, Interner, NameId, Needs, Ns, Role, ThreadId, Total};

use crate::common::primitives::Primitives;
use crate::gpu::unwatched::Unwatched;
use crate::gpu::usage::length;

/// The ranges of one name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sums {
    pub count: u64,
    pub total: Total,
    pub own: Total,
}

impl AddAssign for Sums {
    fn add_assign(&mut self, more: Self) {
        self.count += more.count;
        self.total += more.total;
        self.own += more.own;
    }
}

pub struct HostCollective {
    pub name: NameId,
    pub thread: ThreadId,
    pub time: Range<Ns>,
    pub finished: bool,
}

pub struct Collector<'a> {
    pub trace: &'a Trace,
    needs: Needs,
    /// By name.
    pub parts: Vec<Option<CollectivePart>>,
    /// By name.
    pub scoped: Vec<Sums>,
    pub unscoped: Interner<NameId, Sums>,
    primitives: Option<Primitives>,
    pub work: Vec<DeviceWork>,
    pub unwatched: Unwatched<'a>,
    pub host_collectives: Vec<HostCollective>,
    /// By thread, the ranges that say what the kernels launched in them are for.
    pub requests: Vec<Vec<(Range<Ns>, NameId)>>,
    /// The process groups of collectives and their numbers in those, by thread or stream and start.
    pub groups: Interner<(ThreadId, Ns), (Group, Option<u64>)>,
    /// By thread, the self time of its host ranges other than collectives.
    pub busy: Vec<Total>,
    /// From the first host range to the last.
    pub host_span: Option<Range<Ns>>,
}

impl<'a> Collector<'a> {
    pub fn new(trace: &'a Trace, needs: Needs) -> Self {
        let catalog = &trace.catalog;
        let parts: Vec<_> = catalog.names.iter().map(|name| Some(name.facts.collective?.part)).collect();
        // A recording has its arguments at hand, so it need not be read again for them.
        let args = needs.args || parts.contains(&Some(CollectivePart::OnHost));
        let needs = Needs { args, details: parts.contains(&Some(CollectivePart::Request)), ..needs };
        Self {
            trace,
            needs,
            parts,
            scoped: vec![Sums::default(); catalog.names.len()],
            unscoped: Interner::default(),
            primitives: Primitives::new(catalog),
            work: Vec::new(),
            unwatched: Unwatched::new(trace),
            host_collectives: Vec::new(),
            requests: vec![Vec::new(); catalog.threads.len()],
            groups: Interner::default(),
            busy: vec![0; catalog.threads.len()],
            host_span: None,
        }
    }

    /// Gives oneDNN's time to the operators that it worked for, as the summary does.
    pub fn fold_primitives(&mut self) {
        let Some(primitives) = self.primitives.take() else { return };
        let [gained, lost] = primitives.finish(|name| self.scoped[name as usize].count > 0);
        gained.into_iter().for_each(|(name, time)| self.scoped[name as usize].own += time);
        for (name, time) in lost {
            let sums = &mut self.scoped[name as usize];
            *sums = if time < sums.own { Sums { own: sums.own - time, ..*sums } } else { Sums::default() };
        }
    }

    fn keep_group(&mut self, name: NameId, place: (ThreadId, Ns), args: Option<&Args>) {
        if let Some(args) = args.filter(|_| self.parts[name.0 as usize].is_some()) {
            let membership = (self.trace.dialect.membership)(args, &self.trace.job);
            self.groups.insert(place, (membership.group, membership.number));
        }
    }

    fn host_range(&mut self, name: NameId, thread: ThreadId, time: Range<Ns>, own: Ns, finished: bool) {
        if self.trace.catalog[name].role.section() != Role::Host {
            return;
        }
        let span = self.host_span.get_or_insert(time.clone());
        *span = span.start.min(time.start)..span.end.max(time.end);
        match self.parts[name.0 as usize] {
            Some(CollectivePart::OnHost) => {
                return self.host_collectives.push(HostCollective { name, thread, time, finished });
            }
            Some(CollectivePart::Request) => self.requests[thread.0 as usize].push((time, name)),
            Some(CollectivePart::Kernel) | None => {}
        }
        self.busy[thread.0 as usize] += Total::from(own);
    }
}

impl Sink for Collector<'_> {
    type Frame = ();

    fn needs(&self) -> Needs {
        self.needs
    }

    fn begin(&mut self, _: Begin<'_>, _: &[Open<()>]) {}

    fn end(&mut self, thread: ThreadId, range: Open<()>, end: Ns, around: Around<'_, ()>) {
        if let Some(primitives) = &mut self.primitives {
            primitives.end(thread, &range, around.outer, |range| range.name.0);
        }
        let time = range.start..end;
        self.scoped[range.name.0 as usize] +=
            Sums { count: 1, total: length(&time), own: range.self_ns.into() };
        self.host_range(range.name, thread, time, range.self_ns, true);
        self.keep_group(range.name, (thread, range.start), range.args.as_deref());
    }

    fn try_leaf(&mut self, begin: Begin<'_>, end: Ns, _: &[Open<()>]) -> bool {
        if self.primitives.as_ref().is_some_and(|primitives| primitives.has(begin.name)) {
            return false;
        }
        let time = begin.start..end;
        self.scoped[begin.name.0 as usize] += Sums { count: 1, total: length(&time), own: length(&time) };
        self.host_range(begin.name, begin.thread, time, end - begin.start, true);
        true
    }

    fn unfinished(&mut self, thread: ThreadId, range: Open<()>, end: Ns, _: &[Open<()>]) {
        self.host_range(range.name, thread, range.start..end, range.self_ns, false);
    }

    fn async_range(&mut self, range: AsyncRange) {
        self.unwatched.add_range(&range);
        let time = range.start..range.end;
        if range.finished {
            *self.unscoped.entry(range.name).or_default() += Sums { count: 1, total: length(&time), own: 0 };
        }
        self.host_range(range.name, range.thread, time, 0, range.finished);
        self.keep_group(range.name, (range.thread, range.start), range.args.as_deref());
    }

    fn mark(&mut self, at: Point, _: Option<Box<Args>>) {
        self.unwatched.add_mark(at);
    }

    fn device_work(&mut self, work: DeviceWork) {
        self.work.push(work);
    }
}
