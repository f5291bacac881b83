//! What each piece of work waited for: its launch, its stream, and work on other streams.
//!
//! A collective that runs on the host is such work too.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use foldhash::HashMap;
use tickline_trace::model::dialect::Awaited;
use tickline_trace::model::sink::DeviceWork;
use tickline_trace::model::{Class, Ns, Peers, ThreadId, seconds};

use super::assumptions::AssumptionKind as Assume;
use super::build::{Attendance, Builder, name_of};
use super::clock_errors::{self, DOUBT_NS};
use super::collectives;
use super::graph::{Gap, NodeId, Part};
use super::survey::{LONG_NS, Survey};
use crate::roofline::SHORT_CALL_S;

/// Work that starts this long after all that it is known to need has waited for something else.
const LATE_NS: Ns = 20_000;
/// How much of the work that ended before is looked through for that.
const MOST_TRIED: usize = 64;

pub struct Streams {
    /// In the order of their starts.
    pub work: Vec<DeviceWork>,
    /// By work, its start and its end.
    pub nodes: Vec<[NodeId; 2]>,
    /// The devices' work, in the order of its ends.
    pub by_end: Vec<usize>,
    /// By row, the work that has an id, in the order of those.
    by_row: HashMap<ThreadId, Vec<usize>>,
    by_id: HashMap<u64, usize>,
    /// By device and name.
    rows: HashMap<(String, String), ThreadId>,
    pub collectives: HashMap<(u32, Ns), Attendance>,
    /// The ends that no later work on their stream follows.
    pub last_nodes: Vec<NodeId>,
    pub short_kernels: u64,
}

/// Something that some work could not start before.
struct Cause {
    work: usize,
    node: NodeId,
    /// What to call the time in between.
    name: u32,
    is_launch: bool,
    /// It was the last to be ready.
    is_tight: bool,
}

#[derive(Default)]
struct Queue {
    /// By end.
    running: BinaryHeap<Reverse<(Ns, usize)>>,
    last_done: Option<usize>,
}

impl Streams {
    pub fn build(survey: &mut Survey<'_>, builder: &mut Builder) -> Self {
        let (catalog, mut work) = (&survey.trace.catalog, std::mem::take(&mut survey.work));
        // What is stated of work is found by its true start.
        let mut stated = HashMap::<u64, Vec<u64>>::default();
        for work in &work {
            if let Some(Awaited::Work(ids)) = survey.stated.get(&(work.thread, work.start)) {
                stated.insert(work.correlation, ids.clone());
            }
        }
        let collectives = collectives::launched(survey, builder.main);
        let true_starts = clock_errors::correct(&mut work, collectives, survey, builder);
        let mut by_end =
            Vec::from_iter((0..work.len()).filter(|&at| catalog[work[at].thread].stream.is_some()));
        by_end.sort_by_key(|&at| work[at].end);
        let mut by_row = HashMap::<ThreadId, Vec<usize>>::default();
        for &at in by_end.iter().filter(|&&at| work[at].correlation != 0) {
            by_row.entry(work[at].thread).or_default().push(at);
        }
        by_row.values_mut().for_each(|row| row.sort_by_key(|&at| work[at].correlation));
        let place = |&row: &ThreadId| {
            Some(((catalog[row].pid.clone(), catalog[row].stream.as_ref()?.stream.clone()), row))
        };
        let mut streams = Self {
            nodes: Vec::with_capacity(work.len()),
            by_id: by_end.iter().map(|&at| (work[at].correlation, at)).collect(),
            rows: by_row.keys().filter_map(place).collect(),
            work,
            by_end,
            by_row,
            collectives: HashMap::default(),
            last_nodes: Vec::new(),
            short_kernels: 0,
        };
        streams.link(survey, &stated, &true_starts, builder);
        streams
    }

    pub fn with_id(&self, id: u64) -> Option<usize> {
        self.by_id.get(&id).copied()
    }

    /// The work that an event stood for, which was recorded on a stream of the device that `row` is of.
    pub fn before_event(
        &self,
        survey: &Survey<'_>,
        row: ThreadId,
        stream: &str,
        recorded_by: u64,
    ) -> Option<usize> {
        let row = &self.by_row[self.rows.get(&(survey.trace.catalog[row].pid.clone(), stream.into()))?];
        row[..row.partition_point(|&at| self.work[at].correlation < recorded_by)].last().copied()
    }

    /// By work, what it is stated to wait for. An empty list means that it waits for an event that is not named.
    fn event_waits(&self, survey: &Survey<'_>) -> HashMap<usize, Vec<usize>> {
        let (mut waits, mut are_stated) = (HashMap::<usize, Vec<usize>>::default(), false);
        for (&(row, _), awaited) in &survey.stated {
            let Awaited::Event { stream, recorded_by, from_call: Some(call) } = awaited else { continue };
            are_stated = true;
            let own = self.by_row.get(&row).map_or(&[][..], Vec::as_slice);
            let next = own.get(own.partition_point(|&at| self.work[at].correlation < *call));
            if let Some((&next, awaited)) = next.zip(self.before_event(survey, row, stream, *recorded_by)) {
                waits.entry(next).or_default().push(awaited);
            }
        }
        if !are_stated && !survey.stream_waits.is_empty() {
            let mut launches =
                Vec::from_iter(self.by_end.iter().filter_map(|&at| Some((self.work[at].launch?.start, at))));
            launches.sort_unstable();
            let next = |&time: &Ns| launches.get(launches.partition_point(|&(start, _)| start < time));
            waits.extend(survey.stream_waits.iter().filter_map(next).map(|&(_, at)| (at, Vec::new())));
        }
        waits
    }

    /// The last work on another stream that was launched before the one `at` this place, and had ended by its start.
    fn last_elsewhere(&self, at: usize) -> Option<usize> {
        let DeviceWork { thread, start, launch, .. } = self.work[at];
        let ended = &self.by_end[..self.by_end.partition_point(|&other| self.work[other].end <= start)];
        let is_earlier =
            |other: &DeviceWork| other.launch.zip(launch).is_none_or(|(other, own)| other.start <= own.start);
        let fits =
            |&other: &usize| other < at && self.work[other].thread != thread && is_earlier(&self.work[other]);
        ended.iter().rev().take(MOST_TRIED).copied().find(fits)
    }

    /// The work of its stream that the one `at` this place follows. Its start is put after those.
    fn follow(&mut self, at: usize, queue: &mut Queue) -> Vec<usize> {
        let (DeviceWork { start, end, .. }, mut done) = (self.work[at], Vec::new());
        while let Some(&Reverse((ended, earlier))) = queue.running.peek()
            && ended <= start.saturating_add(DOUBT_NS).min(end)
        {
            queue.running.pop();
            self.work[at].start = start.max(ended);
            done.push(earlier);
        }
        queue.running.push(Reverse((end, at)));
        // Work that runs side by side follows the same.
        done.extend(queue.last_done.filter(|&last| done.is_empty() && self.work[last].end <= start));
        queue.last_done = done.last().copied().or(queue.last_done);
        done
    }

    fn is_short_kernel(&self, survey: &Survey<'_>, at: usize) -> bool {
        let (work, catalog) = (&self.work[at], &survey.trace.catalog);
        catalog[work.thread].stream.is_some()
            && catalog[work.name].facts.class == Class::Compute
            && seconds(work.end - work.start) < SHORT_CALL_S
    }

    fn link(
        &mut self,
        survey: &Survey<'_>,
        stated: &HashMap<u64, Vec<u64>>,
        true_starts: &[Ns],
        builder: &mut Builder,
    ) {
        let (mut queues, mut causes) = (HashMap::<ThreadId, Queue>::default(), Vec::<Cause>::new());
        let mut event_waits = self.event_waits(survey);
        for (at, &true_start) in true_starts.iter().enumerate() {
            let mut before = self.follow(at, queues.entry(self.work[at].thread).or_default());
            // It may have had no room to move behind its launch.
            let called =
                self.work[at].launch.map(|launch| launch.start).filter(|&called| called <= self.work[at].end);
            self.work[at].start = self.work[at].start.max(called.unwrap_or(Ns::MIN));
            let (work, is_short) = (self.work[at], self.is_short_kernel(survey, at));
            self.add_nodes(survey, at, true_start, builder);

            let (events, first) = (event_waits.remove(&at), causes.len());
            let named =
                stated.get(&work.correlation).into_iter().flatten().filter_map(|&id| self.with_id(id));
            let has_ended = |&other: &usize| other < at && self.work[other].end <= work.start;
            before.extend(named.chain(events.iter().flatten().copied()).filter(has_ended));
            let launch =
                work.launch.filter(|launch| (builder.span.start..=work.start).contains(&launch.start));
            let cause = |node, name, is_launch| Cause { work: at, node, name, is_launch, is_tight: false };
            causes.push(match launch {
                Some(launch) if launch.end <= work.start => {
                    cause(builder.point(launch.thread, launch.end), Gap::Launch as u32, true)
                }
                Some(launch) => cause(builder.point(launch.thread, launch.start), name_of(launch.name), true),
                None => cause(builder.first, Gap::Unknown as u32, true),
            });
            builder.short_launches.extend(launch.filter(|_| is_short).map(|_| causes[first].node));
            builder.assumed.add(Assume::UnknownLaunch, work.launch.is_none().into());

            let ready = before
                .iter()
                .map(|&other| self.work[other].end)
                .fold(builder.graph.time(causes[first].node), Ns::max);
            let (is_unnamed, is_late) =
                (events.is_some_and(|events| events.is_empty()), work.start - ready > LATE_NS);
            let other = (is_unnamed || is_late).then(|| self.last_elsewhere(at)).flatten();
            if let Some(other) = other.filter(|&other| is_unnamed || self.work[other].end > ready) {
                builder.assumed.add(if is_unnamed { Assume::StreamWait } else { Assume::LateStart }, 1);
                before.push(other);
            }
            before.sort_unstable();
            for other in before {
                let is_unknown = launch.is_none() && work.start - self.work[other].end > LATE_NS;
                causes.push(cause(
                    self.nodes[other][1],
                    if is_unknown { Gap::Unknown } else { Gap::BetweenWork } as u32,
                    false,
                ));
            }
            let tightest = causes[first..].iter_mut().max_by_key(|cause| builder.graph.time(cause.node));
            tightest.into_iter().for_each(|cause| cause.is_tight = true);
        }
        self.last_nodes.extend(
            queues.values().flat_map(|queue| &queue.running).map(|&Reverse((_, at))| self.nodes[at][1]),
        );
        self.last_nodes.sort_unstable();

        let lag =
            |cause: &Cause, builder: &Builder| self.work[cause.work].start - builder.graph.time(cause.node);
        // Where something else was later, a cause is given the lag that is usual for its kind.
        let usual = [false, true].map(|is_launch| {
            let known = causes.iter().filter(|cause| cause.is_tight && cause.is_launch == is_launch);
            let mut lags = Vec::from_iter(
                known.filter(|cause| cause.name != Gap::Unknown as u32).map(|cause| lag(cause, builder)),
            );
            lags.sort_unstable();
            lags.get(lags.len() / 4).copied().unwrap_or(0)
        });
        for cause in &causes {
            let (lag, usual) = (lag(cause, builder), usual[usize::from(cause.is_launch)]);
            // A lag far beyond that is a wait for something that the trace lacks.
            let is_in_call = cause.name >= Gap::NAMES.len() as u32;
            let is_whole = cause.is_tight && (is_in_call || lag <= LONG_NS.max(usual.saturating_mul(10)));
            let own = Part { name: cause.name, ns: if is_whole { lag } else { lag.min(usual) } };
            let rest =
                (cause.is_tight && !is_whole).then_some(Part { name: Gap::Unknown as u32, ns: lag - own.ns });
            builder
                .graph
                .link(cause.node, self.nodes[cause.work][0], [own].into_iter().chain(rest))
                .is_for_short_kernel = self.is_short_kernel(survey, cause.work);
        }
    }

    fn add_nodes(&mut self, survey: &Survey<'_>, at: usize, true_start: Ns, builder: &mut Builder) {
        let (work, is_short, graph) = (self.work[at], self.is_short_kernel(survey, at), &mut builder.graph);
        let [start, end] = [work.start, work.end].map(|time| graph.node(work.thread.0, time));
        let mut met = start;
        let facts = &survey.trace.catalog[work.name].facts;
        if let Some(collective) = facts.collective {
            met = graph.node(work.thread.0, work.start);
            graph.link(start, met, []);
            let (transfer, may_be_pairwise) =
                (graph.parts.len() as u32, collective.peers != Peers::WholeGroup);
            let attendance = Attendance { start, met, end, transfer, may_be_pairwise, sends: facts.sends };
            self.collectives
                .insert((work.thread.0, true_start.saturating_sub(survey.trace.origin)), attendance);
        }
        graph.span(met, end, name_of(work.name)).is_for_short_kernel = is_short;
        self.short_kernels += u64::from(is_short);
        self.nodes.push([start, end]);
    }
}
