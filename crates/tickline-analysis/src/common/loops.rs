//! A trace's steps: those that it marks, or else the rounds of the loop that its ranges repeat in.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::HashMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tickline_trace::Trace;
use tickline_trace::model::sink::{Around, Begin, Open, Sink};
use tickline_trace::model::{
    DeviceWait, Error, Kind, Name, NameId, Ns, Phase, Role, Stage, Step, ThreadId, Window,
};

const FEWEST_ROUNDS: u64 = 4;
/// More or shorter rounds are those of an inner loop.
const MOST_ROUNDS: u64 = 1_000_000;
const SHORTEST_ROUND_NS: Ns = 50_000;
/// A beat is regular if this share of its intervals is within a factor of two of the one before.
const REGULAR_SHARE: f64 = 0.7;

/// A name on a thread.
type Place = (ThreadId, NameId);

/// What tells a program's steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FoundBy {
    /// An optimizer, a profiler or the program itself has marked them.
    Marks,
    /// A range that repeats holds most of its thread's work.
    Range,
    /// Operators repeat with one beat.
    Pattern,
}

pub struct Loop {
    pub found_by: FoundBy,
    /// The thread and the name that repeats, unless the steps are marked.
    pub at: Option<Place>,
    /// Its steps are alike, so one that differs means something. A server's requests need not be.
    pub is_regular: bool,
    /// Other threads repeat the same range, and their rounds are left out.
    pub is_one_of_several: bool,
    /// In order.
    pub steps: Vec<Step>,
}

impl Loop {
    pub fn marked(trace: &Trace) -> Self {
        Self {
            found_by: FoundBy::Marks,
            at: None,
            is_regular: true,
            is_one_of_several: false,
            steps: trace.steps.clone(),
        }
    }

    pub fn of(trace: &Trace) -> Result<Option<Self>, Error> {
        let marked = Self::marked(trace);
        // One step may hold a whole loop, as a profile of one call of `generate` does.
        if marked.steps.len() > 1 {
            return Ok(Some(marked));
        }
        let work = vec![0; trace.catalog.threads.len()];
        let mut beats = Beats { trace, beats: HashMap::default(), work, chosen: None };
        trace.replay(Window::default(), &mut beats)?;
        if let Some(at) = beats.optimizer() {
            let ends = Vec::from_iter(
                [trace.origin].into_iter().chain(beats.calls_of(at)?.iter().map(|call| call.end)),
            );
            return Ok(Some(Self {
                steps: numbered(ends.windows(2).map(|pair| pair[0]..pair[1])),
                ..marked
            }));
        }
        let by_range = beats.repeated_range().map(|at| (FoundBy::Range, at));
        let is_only_a_guess = |&(found_by, _): &_| found_by == FoundBy::Pattern && !marked.steps.is_empty();
        let found = by_range.or_else(|| Some((FoundBy::Pattern, beats.pattern()?)));
        let Some((found_by, at)) =
            found.filter(|found| !is_only_a_guess(found) && !beats.is_one_training_step())
        else {
            return Ok((!marked.steps.is_empty()).then_some(marked));
        };
        let is_regular = beats.beats[&at].is_regular();
        let is_one_of_several = beats.candidates().any(|((thread, name), ..)| name == at.1 && thread != at.0);
        let calls = beats.calls_of(at)?;
        // What lies between the requests of a server is no part of them.
        let steps = match is_regular {
            true => numbered(calls.windows(2).map(|pair| pair[0].start..pair[1].start)),
            false => numbered(calls.into_iter()),
        };
        Ok(Some(Self { found_by, at: Some(at), is_regular, is_one_of_several, steps }))
    }

    /// Those that lie wholly in `window`. One that the trace's end has cut off, or that holds the exit, is left out.
    pub fn whole_steps(&self, trace: &Trace, window: Window) -> Vec<Step> {
        let (span, mut before) = (trace.span(window), Ns::MIN);
        let is_watched = |step: &Step| {
            trace.life().is_none_or(|life| {
                2 * life.watched.length_in(&(step.start..step.end)) >= step.end.saturating_sub(step.start)
            })
        };
        let inside = self.steps.iter().filter(|step| {
            span.start <= step.start
                && step.end <= span.end
                && !(self.found_by == FoundBy::Marks && trace.ends_in(step))
        });
        // Steps of several threads may overlap, and no time may count twice.
        let apart = inside.filter(|step| is_watched(step)).filter_map(|step| {
            let start = step.start.max(before);
            before = before.max(step.end);
            (start < step.end).then_some(Step { start, ..*step })
        });
        apart.collect()
    }
}

fn numbered(times: impl Iterator<Item = Range<Ns>>) -> Vec<Step> {
    (0..).zip(times).map(|(number, Range { start, end })| Step { epoch: 0, number, start, end }).collect()
}

/// How the ranges of one name follow each other on one thread.
#[derive(Default)]
struct Beat {
    count: u64,
    total_ns: Ns,
    first: Ns,
    last: Ns,
    ended: Ns,
    interval_ns: Ns,
    even_intervals: u64,
    is_nested: bool,
}

impl Beat {
    fn add(&mut self, Range { start, end }: Range<Ns>) {
        if self.count == 0 {
            self.first = start;
        } else {
            let interval_ns = start.saturating_sub(self.last);
            self.is_nested |= start < self.ended;
            self.even_intervals +=
                u64::from(interval_ns / 2 <= self.interval_ns && self.interval_ns / 2 <= interval_ns);
            self.interval_ns = interval_ns;
        }
        (self.count, self.last, self.ended) = (self.count + 1, start, end);
        self.total_ns = self.total_ns.saturating_add(end - start);
    }

    fn may_be_steps(&self) -> bool {
        (FEWEST_ROUNDS..=MOST_ROUNDS).contains(&self.count)
            && !self.is_nested
            && self.ended.saturating_sub(self.first) / self.count as Ns >= SHORTEST_ROUND_NS
    }

    /// The first interval has none before it, and the second may follow a warm-up.
    fn is_regular(&self) -> bool {
        self.even_intervals as f64 >= REGULAR_SHARE * self.count.saturating_sub(3) as f64
    }
}

struct Beats<'a> {
    trace: &'a Trace,
    beats: HashMap<Place, Beat>,
    /// By thread, the self time of its ranges that have no more inside them.
    work: Vec<Ns>,
    /// In the second replay, only the times of one name are kept.
    chosen: Option<(Place, Vec<Range<Ns>>)>,
}

impl Beats<'_> {
    #[inline]
    fn add(&mut self, place @ (thread, name): Place, time: Range<Ns>, self_ns: Ns) {
        let catalog = &self.trace.catalog;
        if catalog[name].role.section() != Role::Host || catalog[thread].stream.is_some() {
            return;
        }
        match &mut self.chosen {
            Some((at, calls)) => calls.extend((*at == place).then_some(time)),
            None => {
                let is_work = catalog[name].facts.stage != Stage::Unknown || self_ns == time.end - time.start;
                self.beats.entry(place).or_default().add(time);
                let work = &mut self.work[thread.0 as usize];
                *work = work.saturating_add(if is_work { self_ns } else { 0 });
            }
        }
    }

    fn calls_of(&mut self, at: Place) -> Result<Vec<Range<Ns>>, Error> {
        self.chosen = Some((at, Vec::new()));
        self.trace.replay(Window::default(), self)?;
        Ok(self.chosen.take().map(|(_, calls)| calls).unwrap_or_default())
    }

    /// A profile without a schedule marks no steps, but has its optimizer's.
    fn optimizer(&self) -> Option<Place> {
        let is_optimizer = |name: NameId| self.trace.catalog[name].facts.stage == Stage::Is(Phase::Optimizer);
        let repeated = self
            .beats
            .iter()
            .filter(|&(&(_, name), beat)| is_optimizer(name) && beat.count > 1 && !beat.is_nested);
        repeated.max_by_key(|&(&at, beat)| (beat.count, beat.ended, Reverse(at))).map(|(&at, _)| at)
    }

    fn candidates(&self) -> impl Iterator<Item = (Place, &Beat, Stage)> {
        let possible = self.beats.iter().filter(|(_, beat)| beat.may_be_steps());
        possible.map(|(&at, beat)| (at, beat, self.trace.catalog[at.1].facts.stage))
    }

    /// Its layers repeat, but are no steps.
    fn is_one_training_step(&self) -> bool {
        let names = || self.trace.catalog.names.iter();
        self.trace.steps.len() == 1 && names().any(|name| name.facts.stage == Stage::Is(Phase::Backward))
    }

    /// The outermost of the program's own ranges that hold most of the busiest thread's work.
    fn repeated_range(&self) -> Option<Place> {
        let most_work_ns = self.work.iter().copied().max()?;
        let own = self.candidates().filter(|&((_, name), beat, stage)| {
            let Name { role, facts, .. } = &self.trace.catalog[name];
            let is_programs = *role == Role::Host && facts.kind == Kind::Other;
            is_programs
                && matches!(stage, Stage::Unknown | Stage::Is(Phase::Forward))
                && beat.total_ns >= most_work_ns / 2
        });
        own.max_by_key(|&(at, beat, _)| (beat.total_ns, Reverse(at))).map(|(at, ..)| at)
    }

    /// A profile may be of one pass through a model, whose layers repeat too. A loop takes data or hands results back.
    fn may_be_rounds(&self, thread: ThreadId, rounds: u64) -> bool {
        let closes_round = |(&(its_thread, name), beat): (&Place, &Beat)| {
            let facts = self.trace.catalog[name].facts;
            let is_exchange = matches!(facts.stage, Stage::Reads | Stage::Is(Phase::Data))
                || facts.wait == Some(DeviceWait::Always);
            its_thread == thread && is_exchange && beat.count + 1 >= rounds
        };
        self.trace.life().is_some() || self.beats.iter().any(closes_round)
    }

    /// Most operators that keep a beat are called once in a round. The first of those begins it.
    fn pattern(&self) -> Option<Place> {
        let mut votes = BTreeMap::<(ThreadId, u64), (usize, Ns, NameId, Ns)>::new();
        let is_operator = |stage| !matches!(stage, Stage::Unknown | Stage::Is(Phase::Compile));
        for ((thread, name), beat, _) in
            self.candidates().filter(|&(_, beat, stage)| is_operator(stage) && beat.is_regular())
        {
            let (count, first, earliest, span) =
                votes.entry((thread, beat.count)).or_insert((0, Ns::MAX, name, 0));
            (*count, *span) = (*count + 1, beat.ended.saturating_sub(beat.first).max(*span));
            (*first, *earliest) = (beat.first, name).min((*first, *earliest));
        }
        // Loading a model repeats too, but not for as long.
        let longest = votes.values().map(|&(.., span)| span).max()?;
        let lasting = votes.into_iter().filter(|&((thread, rounds), (.., span))| {
            span >= longest / 2 && self.may_be_rounds(thread, rounds)
        });
        lasting
            .max_by_key(|&((_, rounds), (votes, ..))| (votes, Reverse(rounds)))
            .map(|((thread, _), (_, _, name, _))| (thread, name))
    }
}

impl Sink for Beats<'_> {
    /// Whether it is a part of a compilation, whose operators only pretend to run.
    type Frame = bool;

    fn ignores_launches(&self) -> bool {
        true
    }

    fn ignores_thread(&self, thread: ThreadId) -> bool {
        self.trace.catalog[thread].stream.is_some()
            || self.chosen.as_ref().is_some_and(|(at, _)| at.0 != thread)
    }

    #[inline]
    fn ignores_name(&self, name: NameId) -> bool {
        let is_compiler = || self.trace.catalog[name].facts.stage == Stage::Is(Phase::Compile);
        self.chosen.as_ref().is_some_and(|(at, _)| at.1 != name && !is_compiler())
    }

    fn begin(&mut self, begin: Begin<'_>, outer: &[Open<bool>]) -> bool {
        outer.last().is_some_and(|parent| parent.frame)
            || self.trace.catalog[begin.name].facts.stage == Stage::Is(Phase::Compile)
    }

    #[inline(always)]
    fn try_leaf(&mut self, begin: Begin<'_>, end: Ns, outer: &[Open<bool>]) -> bool {
        if !self.begin(begin, outer) {
            self.add((begin.thread, begin.name), begin.start..end, end - begin.start);
        }
        true
    }

    #[inline(always)]
    fn end(&mut self, thread: ThreadId, range: Open<bool>, end: Ns, _: Around<'_, bool>) {
        if !range.frame {
            self.add((thread, range.name), range.start..end, range.self_ns);
        }
    }
}
