//! Where the wall time went: at each moment, what the main thread of each rank's leading process was doing.
//!
//! A shell or a launcher only waits for the program, and a loader's worker only serves it, so neither leads.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tickline_trace::model::samples::State;
use tickline_trace::model::spans::Spans;
use tickline_trace::model::{Interner, Ns, Total, seconds};

use super::lines::{Line, Spent, place_of};
use crate::common::sampled::Estimate;
use crate::summary::ThreadRow;

/// So many lines or programs get a part of their own, if they have this share.
const MOST_PLACES: usize = 8;
const LEAST_SHARE: f64 = 0.01;
/// A thread's samples add up to its life only within about this.
const NOISE_PERIODS: Ns = 4;

/// A part of the wall time.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct WallPart {
    pub kind: PartKind,
    /// What tables call it.
    pub name: String,
    /// `file:line`, if it is a line of the user's.
    pub location: Option<String>,
    /// The function in which it spent most, for start-up the line that imported most, or elsewhere the busiest program.
    pub calls: Option<String>,
    /// The state in which it spent most.
    pub state: Option<State>,
    pub wall_s: f64,
    pub error_s: Option<f64>,
}

/// What a [`WallPart`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PartKind {
    /// Python's start and all imports, whenever they happen.
    StartUp,
    /// A line of the user's own code.
    Line,
    /// A program's time in no such line.
    Program,
    /// All the smaller ones of those two kinds.
    Rest,
    /// All that follows the user's last line in Python.
    Exit,
    /// Time in processes that do not lead, or without samples.
    Elsewhere,
}

/// The wall time in one state.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct WallState {
    pub state: State,
    pub wall_s: f64,
    pub error_s: f64,
}

#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Part {
    /// With the line that imports.
    StartUp(Option<Line>),
    Line(Line),
    /// With its name.
    Program(String),
    Exit,
}

impl Part {
    pub fn line(&self) -> Option<&Line> {
        match self {
            Self::StartUp(line) => line.as_ref(),
            Self::Line(line) => Some(line),
            Self::Program(_) | Self::Exit => None,
        }
    }
}

/// A sampled process's first thread.
#[derive(Clone, Serialize, Deserialize)]
pub struct Main {
    /// Its place among the threads' rows, and the places of all of its process's.
    pub row: usize,
    pub rows: Range<usize>,
    /// Its recording, and its rank.
    pub member: (String, Option<u32>),
    pub program: String,
    pub life: Range<Ns>,
    /// Any thread of its process was in the user's code.
    pub has_lines: bool,
    pub is_parent: bool,
    pub parts: Vec<(Part, Spent)>,
    pub states: [Estimate; 7],
}

impl Main {
    pub fn after(self, rows: usize) -> Self {
        Self { row: rows + self.row, rows: rows + self.rows.start..rows + self.rows.end, ..self }
    }

    /// The process with the highest claim leads for as long as it lives.
    fn claim(&self, threads: &[ThreadRow]) -> (u8, u64) {
        let length = self.life.end.abs_diff(self.life.start);
        match threads[self.rows.clone()].iter().any(|thread| thread.in_shares) {
            true => (2, length.saturating_mul(2)),
            false if self.has_lines => (2, length),
            // In a pipeline, the one that works holds up the one that waits.
            false => (u8::from(!self.is_parent || self.is_busy()), length / 8 + self.running() as u64),
        }
    }

    fn is_busy(&self) -> bool {
        4 * self.running() > self.states.iter().map(|state| state.ns).sum()
    }

    fn running(&self) -> Total {
        self.states[State::Running as usize].ns
    }
}

pub struct Leaders<'a> {
    pub leading: Vec<&'a Main>,
    pub others: Vec<&'a Main>,
    pub members: usize,
    period_ns: Ns,
}

impl<'a> Leaders<'a> {
    pub fn among(mains: &'a [Main], threads: &[ThreadRow], period_ns: Ns) -> Self {
        let mut all: Vec<&Main> = mains.iter().collect();
        let jobs: foldhash::HashSet<&String> =
            mains.iter().filter(|main| main.member.1.is_some()).map(|main| &main.member.0).collect();
        let launchers =
            all.extract_if(.., |main| main.member.1.is_none() && jobs.contains(&main.member.0)).collect();
        let mut leaders = Self { leading: Vec::new(), others: launchers, members: 0, period_ns };
        // Like the wall time, this takes the recordings of one rank together.
        all.sort_by_cached_key(|main| (main.member.1, Reverse(main.claim(threads))));
        all.chunk_by(|a, b| a.member.1 == b.member.1).for_each(|rank| leaders.add_in_turns(rank));
        leaders
    }

    fn add_in_turns(&mut self, member: &[&'a Main]) {
        self.members += 1;
        // By start, the ends of the lives that lead.
        let mut taken = BTreeMap::<Ns, Ns>::new();
        for &main in member {
            let Range { start, end } = main.life;
            let earlier = taken.range(..end).rev().take_while(|&(_, &until)| until > start);
            let shared: Ns = earlier.map(|(&from, &until)| until.min(end) - from.max(start)).sum();
            // One program's last sample and the next one's first may be of the same round.
            if shared <= (end.saturating_sub(start) / 2).min(2 * self.period_ns) {
                taken.entry(start).and_modify(|until| *until = end.max(*until)).or_insert(end);
                self.leading.push(main);
            } else {
                self.others.push(main);
            }
        }
    }

    /// The program that ran most while none led, if each ran evenly.
    fn busiest_beside(&self) -> Option<String> {
        let led: Spans = self.leading.iter().map(|main| main.life.clone()).collect();
        let unled = |main: &Main| {
            let length = main.life.end.abs_diff(main.life.start).max(1) as f64;
            ((length - led.length_in(&main.life) as f64) / length * main.running().max(1) as f64).ceil()
                as Total
        };
        self.others
            .iter()
            .filter(|main| unled(main) > 0)
            .max_by_key(|main| unled(main))
            .map(|main| main.program.clone())
    }

    fn whole(&self) -> Total {
        self.leading.iter().flat_map(|main| &main.states).map(|state| state.ns).sum()
    }

    fn mean_s(&self, time: Estimate, whole: Total) -> [f64; 2] {
        [time.seconds(), time.error_s(whole)].map(|sum| sum / self.members.max(1) as f64)
    }

    pub fn states(&self) -> Vec<WallState> {
        let row = |state: State| {
            let time: Estimate = self.leading.iter().map(|main| main.states[state as usize]).sum();
            let [wall_s, error_s] = self.mean_s(time, self.whole());
            (time.ns > 0).then_some(WallState { state, wall_s, error_s })
        };
        let mut rows: Vec<_> = State::ALL.into_iter().filter_map(row).collect();
        rows.sort_by(|a, b| b.wall_s.total_cmp(&a.wall_s));
        rows
    }

    pub fn parts(&self, wall_s: Option<f64>) -> Vec<WallPart> {
        let (mut sums, whole) = (Interner::<Part, Spent>::default(), self.whole());
        for (part, spent) in self.leading.iter().flat_map(|main| &main.parts) {
            match part {
                Part::StartUp(line) => {
                    let importer = line
                        .iter()
                        .map(|line| (place_of(&line.file, line.line, &line.function), spent.time.ns));
                    let by_importer = Spent { callees: importer.collect(), ..spent.clone() };
                    sums.entry(Part::StartUp(None)).or_default().add(&by_importer);
                }
                _ => sums.entry(part.clone()).or_default().add(spent),
            }
        }
        sums.sort_by(|a, of_a, b, of_b| (of_b.time.ns, a).cmp(&(of_a.time.ns, b)));
        let has_lines = sums.keys().any(|part| matches!(part, Part::Line(_)));
        let row = |kind, name: String, location, spent: &Spent| {
            let [wall_s, error_s] = self.mean_s(spent.time, whole);
            let (calls, state) = (spent.main_callee(), Some(spent.main_state()));
            WallPart { kind, name, location, calls, state, wall_s, error_s: Some(error_s) }
        };
        let (mut rows, mut rest, mut places, mut left_out) = (Vec::new(), Spent::default(), 0, 0);
        for (part, spent) in &sums {
            let is_small = places >= MOST_PLACES || (spent.time.ns as f64) < LEAST_SHARE * whole as f64;
            rows.push(match part {
                Part::StartUp(_) => row(PartKind::StartUp, "(imports and start-up)".into(), None, spent),
                Part::Exit => row(PartKind::Exit, "(exit)".into(), None, spent),
                _ if is_small => {
                    rest.add(spent);
                    left_out += 1;
                    continue;
                }
                Part::Line(Line { file, line, function }) => {
                    let location = line.map(|line| format!("{file}:{line}"));
                    row(PartKind::Line, place_of(file, *line, function), location, spent)
                }
                Part::Program(name) if has_lines => {
                    row(PartKind::Program, format!("({name}, no known line of yours)"), None, spent)
                }
                Part::Program(name) => row(PartKind::Program, name.clone(), None, spent),
            });
            places += usize::from(matches!(part, Part::Line(_) | Part::Program(_)));
        }
        if left_out > 0 {
            rest.callees.clear();
            rows.push(row(PartKind::Rest, format!("({left_out} more)"), None, &rest));
        }
        let unexplained_s = wall_s.map_or(0.0, |wall_s| wall_s - seconds(whole) / self.members.max(1) as f64);
        let noise_s = (LEAST_SHARE * wall_s.unwrap_or(0.0)).max(seconds(NOISE_PERIODS * self.period_ns));
        if whole > 0 && unexplained_s > noise_s {
            let (kind, name) = (PartKind::Elsewhere, "(other threads and processes)".into());
            rows.push(WallPart {
                kind,
                name,
                location: None,
                calls: self.busiest_beside(),
                state: None,
                wall_s: unexplained_s,
                error_s: None,
            });
        }
        rows.sort_by_key(|row| if row.kind == PartKind::Program { PartKind::Line } else { row.kind });
        rows
    }
}
