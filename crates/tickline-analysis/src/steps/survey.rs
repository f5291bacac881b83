//! The first replay: which thread runs the loop, and what the others and the devices did meanwhile.

use std::cmp::Reverse;
use std::ops::Range;

use tickline_trace::Trace;
use tickline_trace::model::samples::Sample;
use tickline_trace::model::sink::{Around, AsyncRange, Begin, DeviceWork, Open, Sink};
use tickline_trace::model::spans::Spans;
use tickline_trace::model::{Class, CollectivePart, Facts, Kind, NameId, Needs, Ns, Phase, Stage, ThreadId};

use super::compiler;
use super::device_waits::{self, Caller};

/// Nodes of a backward pass that are this close are kept as one span.
const NODES_APART_NS: Ns = 100_000;

#[derive(Clone, Default)]
struct OfThread {
    /// The time of its ranges that stand for steps or their own phases, and of its operators outside backward passes.
    claims: (Ns, Ns),
    backward: Vec<Range<Ns>>,
    compiling: Vec<Range<Ns>>,
}

#[derive(Clone, Copy, Default)]
pub struct Frame {
    caller: Caller,
    /// That of the outermost range around it that has one.
    phase: Option<Phase>,
    /// For how long its thread had compiled before it.
    compiling_ns: Ns,
}

/// What went on beside the loop's thread.
pub struct Beside {
    pub backward: Spans,
    pub compiling: Spans,
    pub collectives: Spans,
    pub garbage: Spans,
    /// When a device worked, and when it did nothing but communicate.
    pub busy: Spans,
    pub communicating: Spans,
}

pub struct Survey<'a> {
    trace: &'a Trace,
    needs: Needs,
    has_waits: bool,
    /// By name, whether its ranges only show that their thread works.
    are_plain: Vec<bool>,
    threads: Vec<OfThread>,
    collectives: Vec<Range<Ns>>,
    garbage: Vec<Range<Ns>>,
    /// A device's other work, and its communication.
    work: [Vec<Range<Ns>>; 2],
    pub compiler: compiler::Gatherer<'a>,
    pub waits: device_waits::Gatherer<'a>,
}

impl<'a> Survey<'a> {
    pub fn new(trace: &'a Trace) -> Self {
        let facts = || trace.catalog.names.iter().map(|name| name.facts);
        let has_waits = facts().any(|facts| facts.wait.is_some());
        let is_plain = |facts: Facts| {
            let is_ordinary =
                matches!(facts.kind, Kind::Other | Kind::Operator) && !facts.is_step && facts.wait.is_none();
            is_ordinary
                && facts.compiled.is_none()
                && facts.collective.is_none()
                && !matches!(facts.stage, Stage::Is(_))
        };
        let details = facts().any(|facts| facts.kind == Kind::Compilation);
        Self {
            trace,
            needs: Needs { details, samples: has_waits, ..Needs::default() },
            has_waits,
            are_plain: facts().map(is_plain).collect(),
            threads: vec![OfThread::default(); trace.catalog.threads.len()],
            collectives: Vec::new(),
            garbage: Vec::new(),
            work: Default::default(),
            compiler: compiler::Gatherer::new(trace),
            waits: device_waits::Gatherer::new(&trace.catalog),
        }
    }

    /// The thread that runs the loop.
    pub fn leader(&self) -> Option<ThreadId> {
        let on_host = (0..)
            .map(ThreadId)
            .zip(&self.trace.catalog.threads)
            .filter(|(_, thread)| thread.stream.is_none());
        on_host
            .max_by_key(|&(id, thread)| {
                (self.threads[id.0 as usize].claims, thread.tid == thread.pid, Reverse(id))
            })
            .map(|(id, _)| id)
    }

    pub fn beside(&mut self, leader: Option<ThreadId>) -> Beside {
        let others = || {
            (0..).map(ThreadId).zip(&self.threads).filter(|&(id, _)| Some(id) != leader).map(|(_, its)| its)
        };
        let [computing, communicating] = std::mem::take(&mut self.work).map(Spans::from_iter);
        Beside {
            backward: others().flat_map(|its| its.backward.iter().cloned()).collect(),
            compiling: others().flat_map(|its| its.compiling.iter().cloned()).collect(),
            collectives: self.collectives.drain(..).collect(),
            garbage: self.garbage.drain(..).collect(),
            busy: computing.iter().chain(communicating.iter()).collect(),
            communicating: communicating.without(&computing),
        }
    }

    #[inline]
    fn add_plain(&mut self, thread: ThreadId, self_ns: Ns, outer: &[Open<Frame>]) {
        if matches!(outer.last().and_then(|parent| parent.frame.phase), None | Some(Phase::Forward)) {
            let claim = &mut self.threads[thread.0 as usize].claims.1;
            *claim = claim.saturating_add(self_ns);
        }
    }

    fn add_collective(&mut self, name: NameId, time: Range<Ns>) {
        let collective = self.trace.catalog[name].facts.collective;
        self.collectives
            .extend(collective.is_some_and(|its| its.part == CollectivePart::OnHost).then_some(time));
    }

    fn close(
        &mut self,
        thread: ThreadId,
        range: &Open<Frame>,
        end: Ns,
        outer: &[Open<Frame>],
        finished: bool,
    ) {
        let (facts, time) = (self.trace.catalog[range.name].facts, range.start..end);
        if self.trace.catalog[thread].stream.is_some() {
            return;
        }
        let (its, around) =
            (&mut self.threads[thread.0 as usize], outer.last().and_then(|parent| parent.frame.phase));
        match (around, facts.stage) {
            _ if facts.is_step => its.claims.0 = its.claims.0.saturating_add(end - range.start),
            (None, Stage::Is(Phase::Optimizer | Phase::Data)) => {
                its.claims.0 = its.claims.0.saturating_add(end - range.start)
            }
            (None, Stage::Is(Phase::Backward)) => match its.backward.last_mut() {
                Some(last) if range.start.saturating_sub(last.end) < NODES_APART_NS => last.end = end,
                _ => its.backward.push(time.clone()),
            },
            _ => self.add_plain(thread, range.self_ns, outer),
        }
        if matches!(facts.kind, Kind::Compilation | Kind::CompilerPhase | Kind::GraphBreak) {
            self.threads[thread.0 as usize].compiling.push(time.clone());
            self.compiler.end(thread, range, time.clone(), finished);
        } else if facts.compiled.is_some() && finished {
            let compiling_ns = self.compiler.compiling_ns(thread) - range.frame.compiling_ns;
            self.compiler.add_call(range.name, end - range.start - compiling_ns);
        } else if facts.wait.is_some() {
            self.waits.add(thread, range.name, time.clone(), range.frame.caller);
        }
        self.garbage.extend((facts.kind == Kind::GarbageCollection).then(|| time.clone()));
        self.add_collective(range.name, time);
    }
}

impl Sink for Survey<'_> {
    type Frame = Frame;

    fn needs(&self) -> Needs {
        self.needs
    }

    fn ignores_launches(&self) -> bool {
        true
    }

    fn needs_locations(&self) -> bool {
        self.has_waits
    }

    #[inline]
    fn begin(&mut self, begin: Begin<'_>, outer: &[Open<Frame>]) -> Frame {
        // A wait inside it would have to know its caller.
        if self.are_plain[begin.name.0 as usize] && !self.has_waits {
            return Frame { phase: outer.last().and_then(|parent| parent.frame.phase), ..Frame::default() };
        }
        let (facts, mut frame) = (
            self.trace.catalog[begin.name].facts,
            outer.last().map(|parent| parent.frame).unwrap_or_default(),
        );
        match facts.stage {
            Stage::Is(phase) => frame.phase = frame.phase.or(Some(phase)),
            Stage::Computes | Stage::Reads if facts.compiled.is_none() => {
                frame.caller.operator.get_or_insert((begin.name, begin.start));
                frame.caller.location = begin.location.or(frame.caller.location);
            }
            _ => {}
        }
        match facts.kind {
            Kind::UsersCall => frame.caller.function = Some(begin.name),
            Kind::Compilation | Kind::CompilerPhase => {
                self.compiler.begin(begin.thread, begin.serial, facts.kind == Kind::Compilation)
            }
            _ if facts.compiled.is_some() => frame.compiling_ns = self.compiler.compiling_ns(begin.thread),
            _ => {}
        }
        frame
    }

    fn try_leaf(&mut self, begin: Begin<'_>, end: Ns, outer: &[Open<Frame>]) -> bool {
        let is_plain = self.are_plain[begin.name.0 as usize];
        if is_plain {
            self.add_plain(begin.thread, end - begin.start, outer);
        }
        is_plain
    }

    fn try_lone_work(&mut self, _: Begin<'_>, _: Ns) -> bool {
        true
    }

    #[inline]
    fn end(&mut self, thread: ThreadId, range: Open<Frame>, end: Ns, around: Around<'_, Frame>) {
        match self.are_plain[range.name.0 as usize] {
            true => self.add_plain(thread, range.self_ns, around.outer),
            false => self.close(thread, &range, end, around.outer, true),
        }
    }

    fn unfinished(&mut self, thread: ThreadId, range: Open<Frame>, end: Ns, outer: &[Open<Frame>]) {
        self.close(thread, &range, end, outer, false);
    }

    fn async_range(&mut self, range: AsyncRange) {
        self.add_collective(range.name, range.start..range.end);
    }

    fn device_work(&mut self, work: DeviceWork) {
        let facts = self.trace.catalog[work.name].facts;
        self.work[usize::from(facts.class == Class::Communication)].push(work.start..work.end);
        if facts.compiled.is_some() {
            self.compiler.add_call(work.name, work.end - work.start);
        }
    }

    fn sample(&mut self, sample: Sample, _: &[Open<Frame>]) {
        self.waits.sample(&sample);
    }
}
