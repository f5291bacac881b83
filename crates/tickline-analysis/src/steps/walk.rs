//! The second replay: follows the loop's thread, and tells the phase of each moment.
//!
//! Ranges give exact edges. The time between two of them is told by its samples or, if it is short, by its neighbours.

use std::ops::Range;

use foldhash::HashMap;
use tickline_trace::Trace;
use tickline_trace::model::samples::{Sample, StackId, State};
use tickline_trace::model::sink::{Around, Begin, Open, Sink};
use tickline_trace::model::{NameId, Needs, Ns, Phase, Stage, ThreadId};

use super::causes::Contents;
use super::ledger::{Account, Ledger};
use super::survey::Beside;
use crate::common::sampled::Whereabouts;

/// Python takes less than this to get from one operator to the next.
const SHORT_NS: Ns = 1_000_000;
const MOST_HELD_SAMPLES: usize = 64;

pub struct Walk<'a> {
    trace: &'a Trace,
    thread: ThreadId,
    /// By name.
    stages: Vec<Stage>,
    beside: &'a Beside,
    ledger: Ledger<'a>,
    contents: Contents<'a>,
    /// Nothing tells of a wait in a program that has neither samples nor phases.
    may_wait_unseen: bool,
    stage: Stage,
    since: Ns,
    /// The stage before the present one, and the range that ended it.
    before: (Stage, Option<NameId>),
    /// The samples since, while the stage is unknown.
    held: Vec<(Sample, Stage)>,
    /// What the last sample between two such ranges showed.
    between: HashMap<[Option<NameId>; 2], (Stage, State)>,
    stacks: HashMap<StackId, (Stage, Whereabouts)>,
}

/// The stage of a range that says `own`, inside one that has `outer`.
#[inline]
fn nested(outer: Stage, own: Stage) -> Stage {
    use Phase::{Backward, Communication, Compile, Forward, Optimizer};
    match (outer, own) {
        (Stage::Is(Compile), _) | (_, Stage::Unknown) => outer,
        (Stage::Unknown, _) | (_, Stage::Is(Compile | Communication)) => own,
        (Stage::Computes | Stage::Reads | Stage::Is(Forward), Stage::Is(_) | Stage::Beside(_)) => own,
        (Stage::Is(Optimizer), Stage::Is(Backward | Forward)) => own,
        _ => outer,
    }
}

impl<'a> Walk<'a> {
    pub fn new(trace: &'a Trace, thread: ThreadId, beside: &'a Beside, contents: Contents<'a>) -> Self {
        let stages = || trace.catalog.names.iter().map(|name| name.facts.stage);
        let trains = stages().any(|stage| stage == Stage::Is(Phase::Backward));
        Self {
            trace,
            thread,
            stages: stages().collect(),
            beside,
            ledger: Ledger::new(contents.steps, &beside.busy, trains),
            contents,
            may_wait_unseen: stages().any(|stage| stage != Stage::Unknown),
            stage: Stage::Unknown,
            since: Ns::MIN,
            before: (Stage::Unknown, None),
            held: Vec::new(),
            between: HashMap::default(),
            stacks: HashMap::default(),
        }
    }

    pub fn finish(mut self) -> (Vec<Account>, Contents<'a>) {
        self.close(Ns::MAX, Stage::Unknown, None);
        (self.ledger.finish(), self.contents)
    }

    /// The thread comes to `next` at an edge of the range called `name`.
    #[inline]
    fn switch(&mut self, time: Ns, next: Stage, name: NameId) {
        if next != self.stage {
            self.close(time, next, Some(name));
            self.before = (std::mem::replace(&mut self.stage, next), Some(name));
        }
    }

    fn close(&mut self, until: Ns, next: Stage, name: Option<NameId>) {
        let (time, neighbours) = (self.since..until.max(self.since), [self.before.1, name]);
        if self.stage != Stage::Unknown {
            self.ledger.add(time.clone(), self.stage, false);
        } else if time.end.saturating_sub(time.start) < SHORT_NS {
            let stage = if self.before.0 == Stage::Is(Phase::Data) { next } else { self.before.0 };
            self.held.drain(..).for_each(|(sample, _)| {
                self.contents.sample(&sample, self.stacks[&sample.stack].1, stage, &self.beside.busy)
            });
            self.add_unsampled(time.clone(), stage, None);
        } else if let Some(&(last, stage)) = self.held.last() {
            self.between.insert(neighbours, (stage, last.state));
            self.book_held();
            self.add_between(self.since..time.end, stage, Some(last.state));
        } else {
            let is_forward = |stage| matches!(stage, Stage::Computes | Stage::Is(Phase::Forward));
            let (stage, state) = match self.between.get(&neighbours) {
                Some(&(stage, state)) => (stage, Some(state)),
                None if self.before.0 == next || (is_forward(self.before.0) && is_forward(next)) => {
                    (next, None)
                }
                None => (Stage::Unknown, None),
            };
            self.add_unsampled(time.clone(), stage, Some(state));
        }
        self.since = time.end;
    }

    fn book_held(&mut self) {
        for (sample, stage) in std::mem::take(&mut self.held) {
            let time = self.since..sample.end.max(self.since);
            self.since = time.end;
            let stage = self.add_between(time, stage, Some(sample.state));
            self.contents.sample(&sample, self.stacks[&sample.stack].1, stage, &self.beside.busy);
        }
    }

    /// With a device, the thread only waits while another one runs the backward pass. `state` is none if it is short.
    fn add_unsampled(&mut self, time: Range<Ns>, stage: Stage, state: Option<Option<State>>) {
        let backward = self.beside.backward.within(time.clone()).reduce(|first, last| first.start..last.end);
        let Range { start, end } = backward.unwrap_or(time.end..time.end);
        let state = state.unwrap_or(Some(State::Running));
        self.add_between(time.start..start, stage, state);
        self.add_between(start..end, Stage::Is(Phase::Backward), Some(State::Running));
        self.add_between(end..time.end, stage, state);
    }

    /// Books a time in no range, and gives the stage of its end. The thread may have waited for another's work.
    fn add_between(&mut self, time: Range<Ns>, stage: Stage, state: Option<State>) -> Stage {
        let is_blocked = state.is_none_or(|state| !state.is_active() && state != State::Sleep);
        let is_waiting = state.map_or(self.may_wait_unseen, |state| !state.is_active());
        let is_of = |phase| stage == Stage::Is(phase);
        let (others, phase) = match self.beside.compiling.within(time.clone()).next() {
            Some(_) if is_blocked || is_of(Phase::Backward) => (&self.beside.compiling, Phase::Compile),
            _ if is_blocked && !is_of(Phase::Data) => (&self.beside.collectives, Phase::Communication),
            _ => {
                self.ledger.add(time, stage, is_waiting);
                return stage;
            }
        };
        let mut at = time.start;
        for part in others.within(time.clone()) {
            self.ledger.add(at..part.start, stage, is_waiting);
            at = part.end;
            self.ledger.add(part, Stage::Is(phase), false);
        }
        self.ledger.add(at..time.end, stage, is_waiting);
        if at == time.end && !time.is_empty() { Stage::Is(phase) } else { stage }
    }

    fn look_into(&mut self, stack: StackId) -> (Stage, Whereabouts) {
        let (stacks, phase) = (&self.trace.catalog.stacks, self.trace.dialect.phase);
        *self.stacks.entry(stack).or_insert_with(|| {
            let phases: Vec<_> =
                stacks.outwards(stack).filter_map(|frame| phase(&stacks[frame.function])).collect();
            let stage =
                phases.into_iter().rev().fold(Stage::Unknown, |outer, own| nested(outer, Stage::Is(own)));
            // Its frames are on the stack for a scheduler's step and for clearing the gradients too.
            let stage =
                if stage == Stage::Is(Phase::Optimizer) { Stage::Beside(Phase::Optimizer) } else { stage };
            let whereabouts = Whereabouts::of(stacks, stack);
            (
                if whereabouts.is_import && stage != Stage::Is(Phase::Compile) {
                    Stage::Unknown
                } else {
                    stage
                },
                whereabouts,
            )
        })
    }
}

impl Sink for Walk<'_> {
    type Frame = Stage;

    fn needs(&self) -> Needs {
        Needs { samples: true, ..Needs::default() }
    }

    fn ignores_launches(&self) -> bool {
        true
    }

    fn ignores_thread(&self, thread: ThreadId) -> bool {
        thread != self.thread
    }

    fn begin(&mut self, begin: Begin<'_>, outer: &[Open<Stage>]) -> Stage {
        let around = outer.last().map_or(Stage::Unknown, |parent| parent.frame);
        let stage = nested(around, self.stages[begin.name.0 as usize]);
        if begin.thread == self.thread {
            self.switch(begin.start, stage, begin.name);
        }
        stage
    }

    fn end(&mut self, thread: ThreadId, range: Open<Stage>, end: Ns, around: Around<'_, Stage>) {
        if thread == self.thread {
            let left = around.crossing.last().or(around.outer.last());
            self.switch(end, left.map_or(Stage::Unknown, |left| left.frame), range.name);
            self.contents.range(range.name, range.start..end, range.self_ns);
        }
    }

    /// Most ranges are inside an operator, and change nothing.
    fn try_leaf(&mut self, begin: Begin<'_>, end: Ns, _: &[Open<Stage>]) -> bool {
        if begin.thread != self.thread {
            return true;
        }
        let stays = nested(self.stage, self.stages[begin.name.0 as usize]) == self.stage;
        if stays {
            self.contents.range(begin.name, begin.start..end, end - begin.start);
        }
        stays
    }

    fn forget(&mut self, thread: ThreadId, range: Open<Stage>, around: Around<'_, Stage>) {
        let start = range.start;
        self.end(thread, range, start, around);
    }

    fn sample(&mut self, sample: Sample, _: &[Open<Stage>]) {
        if sample.thread != self.thread {
            return;
        }
        let (stage, whereabouts) = self.look_into(sample.stack);
        if self.stage != Stage::Unknown {
            if stage == Stage::Is(Phase::Forward) {
                self.ledger.saw_forward();
            }
            let stage = match self.stage {
                Stage::Computes => Stage::Is(self.ledger.likely_phase()),
                Stage::Is(Phase::Optimizer) if stage == Stage::Is(Phase::Forward) => stage,
                known => known,
            };
            return self.contents.sample(&sample, whereabouts, stage, &self.beside.busy);
        }
        if self.held.len() == MOST_HELD_SAMPLES {
            self.book_held();
        }
        self.held.push((sample, stage));
    }
}
