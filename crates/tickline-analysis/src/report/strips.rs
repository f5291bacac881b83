//! The timeline's sampled lanes: for each thread, where in the user's code it was and in which state.

use std::ops::Range;

use foldhash::HashMap;
use schemars::JsonSchema;
use serde::Serialize;
use tickline_trace::Trace;
use tickline_trace::model::samples::{Sample, StackId, Stacks, State};
use tickline_trace::model::{Interner, NameId, Ns, ThreadId, intern};

use super::contents::{Name, SizeBudget};
use super::grid::{Grid, Timeline};
use super::painter::Painter;
use crate::calls::Call;
use crate::common::sampled::Whereabouts;

const MOST_LANES: usize = 64;
const MOST_CELLS: usize = 16_000;
/// A thread gets its lanes once it has been active for this many periods, or has changed this often.
const ACTIVE_PERIODS: Ns = 2;
const MOST_HELD: usize = 256;
/// A main thread's wait counts for this part of as much work, when lanes are chosen.
const WAIT_DIVISOR: Ns = 8;

#[derive(Serialize, JsonSchema)]
pub struct SampledTimeline {
    places: Timeline,
    states: Timeline,
}

#[derive(Default)]
pub struct Strips {
    places: Grid,
    states: Grid,
    /// What the names in `places` stand for.
    calls: Interner<Call>,
    idle_threads: usize,
}

impl Strips {
    pub fn merge(&mut self, other: Self) {
        let calls = Vec::from_iter(other.calls.into_keys().map(|call| intern(&mut self.calls, call, || ())));
        self.places.merge(other.places, &calls);
        self.states.merge(other.states, &State::ALL.map(|state| state as u32));
        self.idle_threads += other.idle_threads;
    }

    pub fn timeline(&self, budget: &mut SizeBudget) -> Option<SampledTimeline> {
        let most = [MOST_LANES, MOST_CELLS].map(|most| budget.limits.of(most));
        let (places, left_out) = self.places.shown(most, |place| {
            budget.other_name(Name::sampled(self.calls.get_index(place as usize).expect("it is known").0))
        })?;
        let (states, _) = self.states.shown(most, |state| {
            budget.other_name(Name::sampled(&Call::of_state(State::ALL[state as usize])))
        })?;
        budget.note_cut(
            places.lane_count(),
            places.lane_count() + left_out,
            "sampled threads",
            "most active",
        );
        if self.idle_threads > 0 {
            let count = self.idle_threads;
            budget
                .coarsened
                .push(format!("Threads that hardly ran have no sampled lanes on the timeline: {count}."));
        }
        Some(SampledTimeline { places, states })
    }
}

struct Stretch {
    place: u32,
    state: State,
    time: Range<Ns>,
}

struct Lane {
    is_main: bool,
    weight: Ns,
    /// Not yet painted, since a pool's idle threads would take the cells that the others need.
    held: Option<Vec<Stretch>>,
}

pub struct Collector<'a> {
    stacks: &'a Stacks,
    period_ns: Ns,
    places: Painter,
    states: Painter,
    calls: Interner<Call>,
    known: HashMap<StackId, u32>,
    /// By thread.
    lanes: Vec<Lane>,
}

fn place_of(stacks: &Stacks, stack: StackId) -> Call {
    let Whereabouts { line, is_import, .. } = Whereabouts::of(stacks, stack);
    match line.or(stacks.innermost(stack)) {
        _ if is_import => Call::word("(imports)"),
        Some(frame) => Call::of_frame(stacks, frame),
        None => Call::word("(no stack)"),
    }
}

impl<'a> Collector<'a> {
    /// None if the trace has no samples.
    pub fn new(trace: &'a Trace) -> Option<Self> {
        let period_ns = trace.sampling()?.period_ns;
        let lanes = trace.catalog.threads.iter().map(|thread| thread.tid == thread.pid);
        Some(Self {
            stacks: &trace.catalog.stacks,
            period_ns,
            places: Painter::new(trace, 0, period_ns),
            states: Painter::new(trace, State::ALL.len(), period_ns),
            calls: Interner::default(),
            known: HashMap::default(),
            lanes: lanes.map(|is_main| Lane { is_main, weight: 0, held: Some(Vec::new()) }).collect(),
        })
    }

    pub fn sample(&mut self, &Sample { thread, start, end, state, stack, .. }: &Sample) {
        let new = || intern(&mut self.calls, place_of(self.stacks, stack), || ());
        let stretch =
            Stretch { place: *self.known.entry(stack).or_insert_with(new), state, time: start..end };
        self.places.make_room_for(self.calls.len());
        let lane = &mut self.lanes[thread.0 as usize];
        let weight = if state.is_active() {
            end - start
        } else {
            (end - start) / WAIT_DIVISOR * Ns::from(lane.is_main)
        };
        lane.weight = lane.weight.saturating_add(weight);
        let Some(held) = &mut lane.held else { return self.paint(thread, stretch) };
        match held
            .last_mut()
            .filter(|last| (last.place, last.state, last.time.end) == (stretch.place, state, start))
        {
            Some(last) => last.time.end = end,
            None => held.push(stretch),
        }
        if lane.is_main || lane.weight >= ACTIVE_PERIODS * self.period_ns || held.len() > MOST_HELD {
            lane.held.take().into_iter().flatten().for_each(|stretch| self.paint(thread, stretch));
        }
    }

    fn paint(&mut self, thread: ThreadId, Stretch { place, state, time }: Stretch) {
        self.places.paint(thread, NameId(place), time.clone());
        self.states.paint(thread, NameId(state as u32), time);
    }

    pub fn finish(self) -> Strips {
        let is_idle = |lane: &&Lane| lane.held.as_ref().is_some_and(|held| !held.is_empty());
        let [places, states] = [self.places, self.states].map(|painter| {
            let mut grid = painter.finish();
            grid.weigh(self.lanes.iter().map(|lane| lane.weight));
            grid.trim();
            grid
        });
        Strips { places, states, calls: self.calls, idle_threads: self.lanes.iter().filter(is_idle).count() }
    }
}
