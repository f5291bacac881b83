//! Sampled time by function, over all threads.

use foldhash::HashMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tickline_trace::model::samples::{Function, FunctionId, Language, StackId, Stacks, State};
use tickline_trace::model::{Interner, Total, seconds};

use crate::common::sampled::Estimate;
use crate::summary::Options;

/// A function's sampled time, summed over threads.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "Function")]
pub struct FunctionRow {
    pub name: String,
    /// Its source file or, where that is not known, its binary.
    pub file: Option<String>,
    pub language: Language,
    /// The time during which it was innermost, waits included.
    pub self_s: f64,
    /// The time during which it was anywhere on a stack.
    pub total_s: f64,
    /// The part of `self_s` that was on a core.
    pub running_s: f64,
    pub self_error_s: f64,
    pub total_error_s: f64,
    #[serde(skip)]
    pub running_error_s: f64,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Times {
    own: Estimate,
    total: Estimate,
    running: Estimate,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Functions {
    times: Interner<(String, String, Language), Times>,
    /// The time of all samples.
    pub whole: Total,
}

impl Functions {
    fn add(&mut self, key: (String, String, Language), more: Times) {
        let times = self.times.entry(key).or_default();
        times.own += more.own;
        times.total += more.total;
        times.running += more.running;
    }
}

pub fn of(stacks: &Stacks, leaves: impl Iterator<Item = (StackId, State, Estimate)>) -> Functions {
    // Each with the last leaf that counted for its total, so that recursion counts once.
    let (mut by_id, mut all) =
        (HashMap::<FunctionId, (Times, Option<usize>)>::default(), Functions::default());
    for (leaf, (stack, state, time)) in leaves.enumerate() {
        all.whole += time.ns;
        for (depth, frame) in stacks.outwards(stack).enumerate() {
            let (times, counted) = by_id.entry(frame.function).or_default();
            if counted.replace(leaf) != Some(leaf) {
                times.total += time;
            }
            if depth == 0 {
                times.own += time;
                times.running += if state == State::Running { time } else { Estimate::default() };
            }
        }
    }
    for (id, (times, _)) in by_id {
        let Function { name, file, language, .. } = stacks[id].clone();
        all.add((name, file, language), times);
    }
    all
}

pub fn merge(all: &mut Functions, more: Functions) {
    all.whole += more.whole;
    more.times.into_iter().for_each(|(key, times)| all.add(key, times));
}

pub fn rows(all: &Functions, options: &Options) -> Vec<FunctionRow> {
    let mut listed: Vec<_> = all.times.iter().filter(|((name, ..), _)| options.admits(name)).collect();
    listed.sort_by_key(|&(key, times)| (-times.running.ns, -times.total.ns, key));
    let row = |((name, file, language), times): (&(String, String, Language), &Times)| FunctionRow {
        name: name.clone(),
        file: (!file.is_empty()).then(|| file.clone()),
        language: *language,
        self_s: times.own.seconds(),
        total_s: times.total.seconds(),
        running_s: seconds(times.running.ns),
        self_error_s: times.own.error_s(all.whole),
        total_error_s: times.total.error_s(all.whole),
        running_error_s: times.running.error_s(all.whole),
    };
    listed.into_iter().take(options.top.unwrap_or(usize::MAX)).map(row).collect()
}
