//! Sampled time by the innermost line of the user's own code.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tickline_trace::model::samples::State;
use tickline_trace::model::{Interner, Total, seconds};

use super::account::{Leaders, Part};
use crate::common::sampled::{Estimate, file_name};
use crate::summary::Options;

/// A line of the user's own code, with all that it called outside that code.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "Line")]
pub struct LineRow {
    /// The source file or, where a binary has no debug information, that binary.
    pub file: String,
    pub line: Option<u32>,
    pub function: String,
    /// Summed over all threads.
    pub wall_s: f64,
    /// The part of it that was on a core.
    pub running_s: f64,
    /// The error of `wall_s`.
    pub error_s: f64,
    /// The part that is on the threads by which `wall_parts` tells the wall time.
    pub main_s: f64,
    /// The part in which it imported modules.
    pub import_s: f64,
    /// The state in which it spent most.
    pub state: State,
    /// The function that it spent most of its time calling, if it did.
    pub calls: Option<String>,
    pub thread_count: u64,
    /// What the other threads did there.
    #[serde(skip)]
    pub elsewhere: Elsewhere,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Elsewhere {
    pub threads: u64,
    pub running_s: f64,
    /// The longest that one thread waited, and mostly for what.
    pub wait: Option<(f64, State)>,
}

/// `train.py:12 step`, or what is known of that.
pub fn place_of(file: &str, line: Option<u32>, function: &str) -> String {
    let name = file_name(file);
    match line {
        Some(line) => format!("{name}:{line} {function}"),
        None if function == name => name.into(),
        None => format!("{function} in {name}"),
    }
}

#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Line {
    pub file: String,
    pub line: Option<u32>,
    pub function: String,
}

/// Time at one place. `Callee` names what was called from there.
#[derive(Clone, Serialize, Deserialize)]
pub struct Spent<Callee: Ord = String> {
    pub time: Estimate,
    pub states: [Total; 7],
    pub callees: BTreeMap<Callee, Total>,
}

impl<Callee: Ord> Default for Spent<Callee> {
    fn default() -> Self {
        Self { time: Estimate::default(), states: [0; 7], callees: BTreeMap::new() }
    }
}

impl<Callee: Ord + Clone> Spent<Callee> {
    pub fn add(&mut self, more: &Self) {
        self.time += more.time;
        self.states.iter_mut().zip(more.states).for_each(|(ours, theirs)| *ours += theirs);
        more.callees
            .iter()
            .for_each(|(callee, time)| *self.callees.entry(callee.clone()).or_default() += time);
    }

    pub fn running(&self) -> Total {
        self.states[State::Running as usize]
    }

    fn longest(&self, states: impl Iterator<Item = State>) -> State {
        states.min_by_key(|&state| Reverse(self.states[state as usize])).unwrap_or(State::Running)
    }

    /// A busy machine must not make a wait look like the main thing, so running and runnable count together.
    pub fn main_state(&self) -> State {
        let active = self.running() + self.states[State::Runnable as usize];
        let may_be_main = |state: &State| state.is_active() || self.states[*state as usize] > active;
        self.longest(State::ALL.into_iter().filter(may_be_main))
    }

    /// The time blocked, and mostly in which state.
    pub fn wait(&self) -> Option<(Total, State)> {
        let waits = || State::ALL.into_iter().filter(|state| !state.is_active());
        let time: Total = waits().map(|state| self.states[state as usize]).sum();
        (time > 0).then(|| (time, self.longest(waits())))
    }

    /// The callee with the most time, unless that is little.
    pub fn main_callee(&self) -> Option<Callee> {
        let (callee, &time) = self.callees.iter().max_by_key(|(_, time)| **time)?;
        (3 * time >= self.time.ns).then(|| callee.clone())
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct LineSum {
    pub spent: Spent,
    pub import: Total,
    pub threads: u64,
    /// Of the threads that are not their process's first.
    pub longest_wait: Option<(Total, State)>,
    /// All sampled time of the threads that were there.
    pub whole: Total,
}

pub type Lines = Interner<Line, LineSum>;

pub fn merge(all: &mut Lines, more: impl IntoIterator<Item = (Line, LineSum)>) {
    for (line, theirs) in more {
        let ours = all.entry(line).or_default();
        ours.spent.add(&theirs.spent);
        ours.import += theirs.import;
        ours.threads += theirs.threads;
        ours.whole += theirs.whole;
        ours.longest_wait = ours.longest_wait.max(theirs.longest_wait);
    }
}

/// By program, what threads did in no line of the user's, and how many of them ran.
pub type Lineless = Interner<String, (Spent, u64)>;

/// Adds the `parts` of one thread.
pub fn add_lineless(all: &mut Lineless, parts: &[(Part, Spent)]) {
    let ran = parts.iter().filter(|(_, spent)| spent.running() > 0);
    let programs = ran
        .filter_map(|(part, spent)| if let Part::Program(name) = part { Some((name, spent)) } else { None });
    for (index, (name, spent)) in programs.enumerate() {
        let (sum, threads) = all.entry(name.clone()).or_default();
        sum.add(spent);
        *threads += u64::from(index == 0);
    }
}

/// Each program with what its threads that do not lead did in no line of the user's.
pub fn lineless_rows(mut all: Lineless, leaders: &Leaders<'_>) -> Vec<(String, Elsewhere)> {
    leaders.others.iter().for_each(|main| add_lineless(&mut all, &main.parts));
    let row = |(name, (spent, threads)): (String, (Spent, u64))| {
        (name, Elsewhere { threads, running_s: seconds(spent.running()), wait: None })
    };
    all.into_iter().map(row).collect()
}

/// What processes' first threads did at a line.
#[derive(Clone, Copy, Default)]
struct OnMains {
    leading: Total,
    leading_running: Total,
    leading_threads: u64,
    others_wait: Option<(Total, State)>,
}

fn on_mains<'a>(leaders: &Leaders<'a>) -> HashMap<&'a Line, OnMains> {
    let mut all = HashMap::<_, OnMains>::default();
    for main in &leaders.leading {
        let mut seen = foldhash::HashSet::default();
        for (line, spent) in main.parts.iter().filter_map(|(part, spent)| Some((part.line()?, spent))) {
            let sums = all.entry(line).or_default();
            sums.leading += spent.time.ns;
            sums.leading_running += spent.running();
            sums.leading_threads += u64::from(seen.insert(line));
        }
    }
    for (part, spent) in leaders.others.iter().flat_map(|main| &main.parts) {
        if let Part::Line(line) = part {
            let sums = all.entry(line).or_default();
            sums.others_wait = sums.others_wait.max(spent.wait());
        }
    }
    all
}

pub fn rows(lines: &Lines, leaders: &Leaders<'_>, options: &Options) -> Vec<LineRow> {
    let on_mains = on_mains(leaders);
    let is_wanted =
        |(line, _): &(&Line, &LineSum)| options.admits(&line.function) || options.admits(&line.file);
    let with_mains = |(line, sum)| (line, sum, on_mains.get(line).copied().unwrap_or_default());
    let mut listed: Vec<(&Line, &LineSum, OnMains)> =
        lines.iter().filter(is_wanted).map(with_mains).collect();
    // A pool's idle threads would come first by their sum.
    listed.sort_by_key(|&(line, sum, mains)| {
        (-(mains.leading + sum.spent.running() - mains.leading_running), -sum.spent.time.ns, line)
    });
    let row = |(line, sum, mains): (&Line, &LineSum, OnMains)| LineRow {
        file: line.file.clone(),
        line: line.line,
        function: line.function.clone(),
        wall_s: sum.spent.time.seconds(),
        running_s: seconds(sum.spent.running()),
        error_s: sum.spent.time.error_s(sum.whole),
        main_s: seconds(mains.leading),
        import_s: seconds(sum.import),
        state: sum.spent.main_state(),
        calls: if 2 * sum.import > sum.spent.time.ns {
            Some("(imports)".into())
        } else {
            sum.spent.main_callee()
        },
        thread_count: sum.threads,
        elsewhere: Elsewhere {
            threads: sum.threads.saturating_sub(mains.leading_threads),
            running_s: seconds(sum.spent.running() - mains.leading_running),
            wait: sum.longest_wait.max(mains.others_wait).map(|(time, state)| (seconds(time), state)),
        },
    };
    listed.into_iter().take(options.top.unwrap_or(usize::MAX)).map(row).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_is_the_main_state_only_if_it_outlasts_running_and_runnable_together() {
        let main = |states| Spent::<String> { states, ..Spent::default() }.main_state();
        assert_eq!(main([31, 30, 39, 0, 0, 0, 0]), State::Running);
        assert_eq!(main([20, 20, 15, 45, 0, 0, 0]), State::Io);
    }
}
