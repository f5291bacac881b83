//! Keeps a process's last call of each collective, and where it stands.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use tickline_trace::Trace;
use tickline_trace::model::attempts::Seat;
use tickline_trace::model::health::{Ending, ProcessHealth};
use tickline_trace::model::job::{Group, Members};
use tickline_trace::model::sink::{Around, AsyncRange, Begin, Open, Sink};
use tickline_trace::model::{
    Args, CollectivePart, Error, Interner, NameId, Needs, Ns, Peers, ThreadId, Window, seconds,
};

use crate::common::analysis::Analysis;
use crate::stacks::{self, ThreadStack};

/// A process's calls of one name in one group.
#[derive(Serialize, Deserialize)]
pub(super) struct Series {
    pub name: String,
    pub group: Group,
    /// The sender and the receiver within the group, if it is a send or a receive that names them.
    pub partners: Option<[u32; 2]>,
    /// Those who take part, if they are known.
    pub members: Option<Members>,
    pub is_pairwise: bool,
    /// It only queues kernels, so nothing shows whether one has ended.
    pub is_queued: bool,
    /// How many calls have begun, if that is known.
    pub begun: Option<u64>,
    /// The earliest call that is still open, or else the last: its number and its time.
    pub index: u64,
    pub time: Range<Ns>,
    pub is_open: bool,
    /// The longest call that has ended, apart from the first and the last.
    pub longest_s: f64,
}

/// What a process of a job had come to when its trace ended.
#[derive(Serialize, Deserialize)]
pub struct Standing {
    pub(crate) rank: u32,
    pub(crate) seat: Option<Seat>,
    pub(super) process: ProcessHealth,
    pub(super) start: Ns,
    pub(super) end: Ns,
    /// Its calls were being recorded to the last, so one that is not there was never made.
    pub(super) is_watched: bool,
    /// None of its earlier calls is missing either.
    pub(super) is_whole: bool,
    pub(super) series: Vec<Series>,
    pub(super) main: Option<ThreadStack>,
}

struct Call {
    number: Option<u64>,
    time: Range<Ns>,
    args: Option<Box<Args>>,
}

#[derive(Default)]
struct Calls {
    ended: u64,
    open: u64,
    highest_number: Option<u64>,
    last_ended: Option<Call>,
    first_open: Option<Call>,
    longest_ns: Ns,
}

struct Collector<'a> {
    trace: &'a Trace,
    calls: Interner<(NameId, Group), Calls>,
}

impl Standing {
    /// None for a process without a rank, and for a window that ends before the trace.
    pub fn of(trace: &Trace, window: Window) -> Result<Option<Self>, Error> {
        let Some(rank) = trace.rank.filter(|_| trace.span(window).end >= trace.end()) else {
            return Ok(None);
        };
        let mut collector = Collector { trace, calls: Interner::default() };
        if trace
            .catalog
            .names
            .iter()
            .any(|name| name.facts.collective.is_some_and(|its| its.part != CollectivePart::Kernel))
        {
            trace.replay(Window::default(), &mut collector)?;
        }
        let (life, process) = (trace.life(), trace.health.processes.first().cloned().unwrap_or_default());
        let is_watched = life.is_some_and(|life| life.watched.contains(life.end.saturating_sub(1)));
        // A watcher forgets what lies before its window.
        let is_whole = trace.health.complete
            && window.from.is_none_or(|from| from <= 0)
            && life.is_some_and(|life| life.run.contains(trace.origin) && life.run.iter().count() == 1);
        let series: Vec<Series> = collector
            .calls
            .into_iter()
            .filter_map(|((name, group), calls)| {
                let (name, is_open) = (&trace.catalog[name], calls.first_open.is_some());
                let (collective, call) = (name.facts.collective?, calls.first_open.or(calls.last_ended)?);
                let is_pairwise = collective.peers == Peers::Two;
                let partners = is_pairwise.then(|| (trace.dialect.partners)(&name.name)).flatten();
                let all = call.args.and_then(|args| (trace.dialect.members)(&args));
                Some(Series {
                    name: name.name.clone(),
                    group,
                    partners,
                    members: if is_pairwise { all.and_then(|all| all.at(partners?)) } else { all },
                    is_pairwise,
                    is_queued: collective.part == CollectivePart::Request,
                    begun: calls
                        .highest_number
                        .map(|last| last.saturating_add(1))
                        .or(is_whole.then_some(calls.ended + calls.open)),
                    index: call.number.unwrap_or(calls.ended - u64::from(!is_open)),
                    time: call.time,
                    is_open,
                    longest_s: seconds(calls.longest_ns),
                })
            })
            .collect();
        let has_ended_well = matches!(process.ended, Ending::Exited | Ending::Finished)
            && !series.iter().any(|its| its.is_open);
        let seen = if has_ended_well || life.is_none() {
            Vec::new()
        } else {
            stacks::Options::default().of(trace)?.0
        };
        Ok(Some(Self {
            rank,
            seat: trace.seat,
            process,
            start: life.and_then(|life| life.watched.iter().next()).map_or(trace.origin, |first| first.start),
            end: trace.end(),
            is_watched,
            is_whole,
            series,
            main: seen.into_iter().flat_map(|seen| seen.threads).find(|thread| thread.main),
        }))
    }
}

impl Collector<'_> {
    fn add(&mut self, name: NameId, time: Range<Ns>, args: Option<Box<Args>>, is_open: bool) {
        if self.trace.catalog[name].facts.collective.is_none_or(|its| its.part == CollectivePart::Kernel) {
            return;
        }
        let told = args
            .as_ref()
            .map(|args| (self.trace.dialect.membership)(args, &self.trace.job))
            .unwrap_or_default();
        let (calls, call) =
            (self.calls.entry((name, told.group)).or_default(), Call { number: told.number, time, args });
        calls.highest_number = calls.highest_number.max(call.number);
        let place = |call: &Call| (call.number, call.time.start);
        if is_open {
            calls.open += 1;
            calls.first_open = calls.first_open.take().into_iter().chain([call]).min_by_key(place);
            return;
        }
        calls.ended += 1;
        let Some(mut earlier) = calls.last_ended.replace(call) else { return };
        if let Some(last) = calls.last_ended.as_mut().filter(|last| place(last) < place(&earlier)) {
            std::mem::swap(last, &mut earlier);
        }
        if calls.ended > 2 {
            calls.longest_ns = calls.longest_ns.max(earlier.time.end - earlier.time.start);
        }
    }
}

impl Sink for Collector<'_> {
    type Frame = ();

    fn needs(&self) -> Needs {
        Needs { details: true, ..Needs::default() }
    }

    fn begin(&mut self, _: Begin<'_>, _: &[Open<()>]) {}

    fn end(&mut self, thread: ThreadId, range: Open<()>, end: Ns, _: Around<'_, ()>) {
        if self.trace.catalog[thread].stream.is_none() {
            self.add(range.name, range.start..end, range.args, false);
        }
    }

    fn unfinished(&mut self, _: ThreadId, range: Open<()>, end: Ns, _: &[Open<()>]) {
        self.add(range.name, range.start..end, range.args, true);
    }

    fn async_range(&mut self, range: AsyncRange) {
        self.add(range.name, range.start..range.end, range.args, !range.finished);
    }
}
