//! Gathers one trace's samples.

use foldhash::HashMap;
use tickline_trace::Trace;
use tickline_trace::model::samples::{FunctionId, Language, Sample, StackId, Stacks, State};
use tickline_trace::model::{Interner, Ns, ThreadId, Total};

use super::account::{Main, Part};
use super::lines::{self, Line, LineSum, Spent};
use super::tree::{Owner, Trees};
use super::{Gathered, functions};
use crate::common::sampled::{Estimate, Leaves, Whereabouts, callee_name};

const LIFE_DOUBT_PERIODS: Total = 4;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Place {
    Line {
        function: FunctionId,
        line: u32,
        is_import: bool,
    },
    /// In no line of the user's: importing, before the thread's first such line, between two, or after its last.
    Import,
    Before,
    Between,
    After,
}

#[derive(Default)]
struct Tally {
    states: [Estimate; 7],
    places: Interner<Place, Spent<FunctionId>>,
    last: Option<(State, Place)>,
    span: Option<[Ns; 2]>,
    has_lines: bool,
    has_python_lines: bool,
}

pub struct Collector<'a> {
    stacks: &'a Stacks,
    whereabouts: HashMap<StackId, Whereabouts>,
    /// By thread.
    tallies: Vec<Tally>,
    all: Leaves<()>,
    /// By path of ranges, or else by thread.
    under_ranges: Leaves<Result<u32, ThreadId>>,
}

impl<'a> Collector<'a> {
    /// None if the trace has no samples.
    pub fn new(trace: &'a Trace) -> Option<Self> {
        let threads = &trace.sampling()?.threads;
        Some(Self {
            stacks: &trace.catalog.stacks,
            whereabouts: HashMap::default(),
            tallies: threads.iter().map(|_| Tally::default()).collect(),
            all: Leaves::default(),
            under_ranges: Leaves::default(),
        })
    }

    pub fn add(&mut self, sample: &Sample) {
        self.all.add((), sample);
        let Whereabouts { line, callee, is_import, .. } = *self
            .whereabouts
            .entry(sample.stack)
            .or_insert_with(|| Whereabouts::of(self.stacks, sample.stack));
        let tally = &mut self.tallies[sample.thread.0 as usize];
        let place = match line {
            Some(frame) => {
                tally.has_lines = true;
                tally.has_python_lines |= self.stacks[frame.function].language == Language::Python;
                if tally.last.is_some_and(|(_, last)| !matches!(last, Place::Line { .. }))
                    && let Some(since_last) = tally.places.swap_remove(&Place::After)
                {
                    tally.places.entry(Place::Between).or_default().add(&since_last);
                }
                Place::Line { function: frame.function, line: frame.line, is_import }
            }
            None if is_import => Place::Import,
            None if tally.has_lines => Place::After,
            None => Place::Before,
        };
        let (last_state, last_place) = tally.last.replace((sample.state, place)).unzip();
        tally.span.get_or_insert([sample.start; 2])[1] = sample.end;
        tally.states[sample.state as usize] += Estimate::of(sample, last_state == Some(sample.state));
        let (spent, time) =
            (tally.places.entry(place).or_default(), Estimate::of(sample, last_place == Some(place)));
        spent.time += time;
        spent.states[sample.state as usize] += time.ns;
        callee.into_iter().for_each(|callee| *spent.callees.entry(callee).or_default() += time.ns);
    }

    /// `range` is the path of the ranges that were open.
    pub fn hang(&mut self, sample: &Sample, range: Option<u32>) {
        self.under_ranges.add(range.ok_or(sample.thread), sample);
    }

    pub fn states_of(&self, thread: ThreadId) -> Option<[Estimate; 7]> {
        self.tallies.get(thread.0 as usize).filter(|tally| tally.last.is_some()).map(|tally| tally.states)
    }

    fn line(&self, function: FunctionId, line: u32) -> Line {
        let function = &self.stacks[function];
        Line {
            file: function.file.clone(),
            line: (line > 0).then_some(line),
            function: function.name.clone(),
        }
    }

    fn parts(&self, tally: &Tally, program: &str) -> Vec<(Part, Spent)> {
        let part = |(&place, spent): (&Place, &Spent<FunctionId>)| {
            let part = match place {
                Place::Line { function, line, is_import: true } => {
                    Part::StartUp(Some(self.line(function, line)))
                }
                Place::Line { function, line, .. } => Part::Line(self.line(function, line)),
                Place::Import => Part::StartUp(None),
                // A native program's running threads may have no stacks at all.
                Place::Before if tally.has_python_lines => Part::StartUp(None),
                Place::After if tally.has_python_lines => Part::Exit,
                Place::Before | Place::Between | Place::After => Part::Program(program.into()),
            };
            let mut named = Spent { time: spent.time, states: spent.states, ..Spent::default() };
            for (&callee, time) in &spent.callees {
                *named.callees.entry(callee_name(&self.stacks[callee]).into()).or_default() += time;
            }
            (part, named)
        };
        tally.places.iter().map(part).collect()
    }

    /// `rows` has each thread's row, if it has one, and `nodes` the final numbers of the paths of ranges.
    pub fn finish(self, trace: &Trace, rows: &[Option<usize>], row_count: usize, nodes: &[u32]) -> Gathered {
        let sampling = trace.sampling().expect("it has samples");
        let mut all = Gathered { period_ns: Some(sampling.period_ns), ..Gathered::default() };
        // A short thread's life is itself sampled, so the whole that it is a part of is not known.
        let (life_doubt, mut doubt) = (LIFE_DOUBT_PERIODS * Total::from(sampling.period_ns), 0);
        for ((tally, thread), row) in self.tallies.iter().zip(&trace.catalog.threads).zip(rows) {
            let Some(([start, end], row)) = tally.span.zip(*row) else { continue };
            let (parts, is_main) = (self.parts(tally, &thread.process_name), thread.tid == thread.pid);
            let whole = tally.states.iter().map(|state| state.ns).sum::<Total>() + life_doubt;
            doubt += life_doubt;
            lines::merge(&mut all.lines, lines_in(&parts, whole, is_main));
            lines::add_lineless(&mut all.lineless, if is_main { &[] } else { &parts });
            all.mains.extend(is_main.then(|| Main {
                row,
                rows: 0..row_count,
                member: (trace.path().clone(), trace.rank),
                program: thread.process_name.clone(),
                life: start..end,
                has_lines: self.tallies.iter().any(|tally| tally.has_lines),
                is_parent: sampling.is_parent,
                parts,
                states: tally.states,
            }));
        }
        all.functions =
            functions::of(self.stacks, self.all.iter().map(|((), stack, state, time)| (stack, state, time)));
        all.functions.whole += doubt;
        let owned = self.under_ranges.iter().filter_map(|(owner, stack, state, time)| {
            let owner = match owner {
                Ok(node) => Owner::Range(nodes[node as usize]),
                Err(thread) => Owner::Thread((*rows.get(thread.0 as usize)?)?),
            };
            Some((owner, stack, state, time))
        });
        all.trees = Trees::of(self.stacks, owned);
        all
    }
}

/// The lines of one thread, whose samples stand for `whole`.
fn lines_in(parts: &[(Part, Spent)], whole: Total, is_main: bool) -> lines::Lines {
    let mut lines = lines::Lines::default();
    for (part, spent) in parts {
        let Some(line) = part.line() else { continue };
        let sum = lines.entry(line.clone()).or_insert(LineSum { threads: 1, whole, ..LineSum::default() });
        sum.spent.add(spent);
        sum.import += if matches!(part, Part::StartUp(_)) { spent.time.ns } else { 0 };
        sum.longest_wait = sum.spent.wait().filter(|_| !is_main);
    }
    lines
}
