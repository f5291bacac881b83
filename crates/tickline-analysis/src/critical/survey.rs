//! The first replay: all that may wait for something, or be waited for.

use std::ops::Range;

use foldhash::HashMap;
use tickline_trace::Trace;
use tickline_trace::model::dialect::Awaited;
use tickline_trace::model::sink::{Around, AsyncRange, Begin, DeviceWork, Launch, Open, Sink};
use tickline_trace::model::{
    CollectivePart, Kind, Name, NameId, Needs, Ns, Phase, Role, Stage, ThreadId, Total,
};

/// A thread that does nothing new for less than this has not waited for another.
pub const LONG_NS: Ns = 100_000;
/// A thread goes on this soon after what it waited for, which allows for a turn at a busy core or at the GIL.
pub const WAKING_NS: Ns = 6_000_000;
/// A shorter call has not waited for its device, unless that is what it is for.
const SLOW_CALL_NS: Ns = 20_000;

/// Whether what ended at `end` may be what ended `wait`.
pub fn ends_with(wait: &Range<Ns>, end: Ns) -> bool {
    (wait.end - end).abs() <= WAKING_NS.min((wait.end - wait.start) / 10)
}

/// A call of a device's runtime.
pub struct Call {
    pub name: NameId,
    pub thread: ThreadId,
    pub time: Range<Ns>,
    pub awaited: Option<Awaited>,
}

/// How likely it is that a thread waits while it does nothing new.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Quiet {
    /// It is in no range, or in one whose name says so.
    Idle,
    BetweenChildren,
    InLeaf,
}

#[derive(Clone, Default)]
pub struct Thread {
    /// It does work of its own, unlike a pool's helper or one that only polls.
    pub counts: bool,
    pub runs_backward_pass: bool,
    /// The program ended while it was in a range.
    pub is_cut_off: bool,
    pub busy: Total,
    /// How many calls of a device's runtime it is in.
    runtime_depth: u32,
    /// From its first event to its last.
    pub life: Option<Range<Ns>>,
    pub stretches: Vec<(Range<Ns>, Quiet)>,
    /// When it finished something that another may have waited for.
    pub ends: Vec<Ns>,
}

pub struct Survey<'a> {
    pub trace: &'a Trace,
    pub span: Option<Range<Ns>>,
    pub threads: Vec<Thread>,
    pub work: Vec<DeviceWork>,
    /// Those that run on the host, each with whether it is a scoped range.
    pub collectives: Vec<(DeviceWork, bool)>,
    /// The calls that start such collectives.
    pub requests: Vec<Launch>,
    pub calls: Vec<Call>,
    /// When a stream was told to wait for another.
    pub stream_waits: Vec<Ns>,
    /// What the devices' rows state of waits, by row and start.
    pub stated: HashMap<(ThreadId, Ns), Awaited>,
    has_company: bool,
}

fn is_collective(name: &Name) -> bool {
    name.facts.collective.is_some_and(|collective| collective.part == CollectivePart::OnHost)
}

impl<'a> Survey<'a> {
    pub fn new(trace: &'a Trace) -> Self {
        let (work, collectives, requests, calls, stream_waits, stated) = Default::default();
        let threads = vec![Thread::default(); trace.catalog.threads.len()];
        let has_company = trace.catalog.threads.iter().filter(|thread| thread.stream.is_none()).count() > 1
            || trace.catalog.names.iter().any(is_collective);
        Self {
            trace,
            span: None,
            threads,
            work,
            collectives,
            requests,
            calls,
            stream_waits,
            stated,
            has_company,
        }
    }

    fn cover(&mut self, time: Range<Ns>) {
        let span = self.span.get_or_insert(time.clone());
        *span = span.start.min(time.start)..span.end.max(time.end);
    }

    /// Something begins or ends on `thread`, whose innermost range has been `inside`, with whether that is a leaf.
    #[inline]
    fn pass(&mut self, thread: ThreadId, time: Ns, inside: Option<(NameId, bool)>) {
        let own = &mut self.threads[thread.0 as usize];
        let since = std::mem::replace(&mut own.life.get_or_insert(time..time).end, time);
        own.busy += Total::from(inside.map_or(0, |_| time - since));
        if time - since < LONG_NS || !self.has_company || own.runtime_depth > 0 {
            return;
        }
        let quiet = inside.map_or(Some(Quiet::Idle), |(name, is_leaf)| {
            let name = &self.trace.catalog[name];
            match name.facts.stage {
                _ if is_collective(name) => None,
                _ if name.facts.may_wait => Some(Quiet::Idle),
                Stage::Computes | Stage::Reads => None,
                _ => Some(if is_leaf { Quiet::InLeaf } else { Quiet::BetweenChildren }),
            }
        });
        own.stretches.extend(quiet.map(|quiet| (since..time, quiet)));
        own.ends.extend((quiet == Some(Quiet::Idle)).then_some(since));
    }

    fn is_on_host(&self, name: NameId, thread: ThreadId) -> bool {
        self.trace.catalog[name].role.section() == Role::Host && !self.trace.catalog[thread].is_profilers
    }

    fn add_collective(
        &mut self,
        name: NameId,
        thread: ThreadId,
        Range { start, end }: Range<Ns>,
        is_scoped: bool,
    ) {
        if is_collective(&self.trace.catalog[name]) {
            self.collectives
                .push((DeviceWork { name, thread, start, end, correlation: 0, launch: None }, is_scoped));
        }
    }
}

impl Sink for Survey<'_> {
    type Frame = ();

    fn needs(&self) -> Needs {
        Needs { device_details: true, ..Needs::NONE }
    }

    #[inline]
    fn begin(&mut self, begin: Begin<'_>, outer: &[Open<()>]) {
        if self.is_on_host(begin.name, begin.thread) {
            self.pass(begin.thread, begin.start, outer.last().map(|range| (range.name, false)));
            self.threads[begin.thread.0 as usize].runtime_depth +=
                u32::from(self.trace.catalog[begin.name].role == Role::Runtime);
        }
    }

    fn forget(&mut self, thread: ThreadId, range: Open<()>, _: Around<'_, ()>) {
        let own = &mut self.threads[thread.0 as usize];
        own.runtime_depth =
            own.runtime_depth.saturating_sub((self.trace.catalog[range.name].role == Role::Runtime).into());
    }

    fn end(&mut self, thread: ThreadId, range: Open<()>, end: Ns, around: Around<'_, ()>) {
        let (trace, id, start) = (self.trace, range.name, range.start);
        let name = &trace.catalog[id];
        let awaited = || (trace.dialect.awaited)(name, range.args.as_deref());
        self.cover(start..end);
        if !self.is_on_host(id, thread) {
            return self.stated.extend(awaited().map(|awaited| ((thread, start), awaited)));
        }
        let innermost = around.crossing.last().map_or(id, |later| later.name);
        self.pass(thread, end, Some((innermost, range.self_ns == end - start)));
        let own = &mut self.threads[thread.0 as usize];
        if name.role == Role::Runtime {
            own.runtime_depth = own.runtime_depth.saturating_sub(1);
            if own.runtime_depth == 0 && (name.facts.wait.is_some() || end - start >= SLOW_CALL_NS) {
                self.calls.push(Call { name: id, thread, time: start..end, awaited: awaited() });
            }
            return self.stream_waits.extend(name.facts.orders_streams.then_some(end));
        }
        let only_helps = matches!(
            name.facts.kind,
            Kind::PythonCall | Kind::UsersCall | Kind::PrimitiveRun | Kind::SystemCall | Kind::Overhead
        );
        own.counts |= !only_helps && !is_collective(name);
        own.runs_backward_pass |= name.facts.stage == Stage::Is(Phase::Backward);
        own.ends.extend((self.has_company && end - start >= LONG_NS).then_some(end));
        if name.facts.stage == Stage::Is(Phase::Communication) && name.facts.collective.is_none() {
            self.requests.push(Launch {
                id: 0,
                name: id,
                thread,
                start,
                end,
                operator: None,
                location: None,
            });
        }
        self.add_collective(id, thread, start..end, true);
    }

    fn unfinished(&mut self, thread: ThreadId, range: Open<()>, end: Ns, _: &[Open<()>]) {
        // Only a first thread that is still in a range has kept the program going.
        let row = &self.trace.catalog[thread];
        self.threads[thread.0 as usize].is_cut_off = true;
        if row.tid == row.pid && self.is_on_host(range.name, thread) {
            self.cover(range.start..end);
            self.pass(thread, end, Some((range.name, false)));
            self.threads[thread.0 as usize].counts = true;
        }
    }

    fn async_range(&mut self, range: AsyncRange) {
        self.cover(range.start..if range.finished { range.end } else { range.start });
        if range.finished {
            self.add_collective(range.name, range.thread, range.start..range.end, false);
        }
    }

    fn device_work(&mut self, work: DeviceWork) {
        self.cover(work.start..work.end);
        work.launch.into_iter().for_each(|launch| self.threads[launch.thread.0 as usize].counts = true);
        self.work.push(work);
    }
}
