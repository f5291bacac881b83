//! The sampled calls that divide a range's self time, and a thread's time outside ranges.
//!
//! A path has the user's functions, what the innermost of them called, the function that was running, and the
//! wait. Whole stacks are for the flame graph.

use foldhash::HashMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tickline_trace::model::samples::{Function, FunctionId, Origin, StackId, Stacks, State};
use tickline_trace::model::{Interner, Total, intern, seconds};

use crate::common::sampled::{Estimate, Whereabouts, callee_name, fit, nanoseconds};

/// Of more of the user's functions, the middle ones are left out.
const MOST_CALLERS: usize = 24;

/// A function or a wait on a sampled path.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "SampledCall")]
pub struct SampledRow {
    pub name: String,
    /// A function's file.
    pub file: Option<String>,
    /// A wait's state.
    pub state: Option<State>,
    /// Its caller is the nearest earlier row with one fewer.
    pub depth: usize,
    pub total_s: f64,
    pub self_s: f64,
    /// The error of `total_s`.
    pub error_s: f64,
    #[serde(skip)]
    is_users: bool,
}

#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
enum Step {
    Call { name: String, file: String, is_users: bool },
    Wait(State),
}

/// What a sample hangs under.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Owner {
    /// The number of a path of ranges.
    Range(u32),
    /// A thread's row.
    Thread(usize),
}

/// A path's number, and its time while it was innermost.
type Leaf = (u32, Estimate);

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Trees {
    /// By parent, which comes first.
    paths: Interner<(Option<u32>, Step)>,
    leaves: Interner<Owner, Interner<u32, Estimate>>,
}

fn steps_of(stacks: &Stacks, stack: StackId, state: State) -> Vec<Step> {
    let word = |name: &str| Step::Call { name: name.into(), file: String::new(), is_users: false };
    let Whereabouts { line, callee, is_import, is_exit } = Whereabouts::of(stacks, stack);
    let functions = stacks.outwards(stack).map(|frame| frame.function);
    let mut path: Vec<_> =
        functions.clone().filter(|&function| stacks[function].origin == Origin::User).collect();
    path.reverse();
    if !is_import {
        let innermost = functions.clone().find(|&function| stacks[function].origin != Origin::Gap);
        // A wait says more than the function that makes its system call.
        let is_telling = state.is_active() || line.is_none() && !is_exit;
        path.extend(callee.into_iter().chain(innermost.filter(|_| is_telling)));
    }
    path.dedup();
    let call = |&function: &FunctionId| {
        let function @ Function { file, origin, .. } = &stacks[function];
        Step::Call {
            name: callee_name(function).into(),
            file: file.clone(),
            is_users: *origin == Origin::User,
        }
    };
    let mut steps: Vec<Step> =
        is_exit.then(|| word("(exit)")).into_iter().chain(path.iter().map(call)).collect();
    if steps.len() > MOST_CALLERS {
        steps.splice(MOST_CALLERS / 2..steps.len() - MOST_CALLERS / 2, [word("(more calls)")]);
    }
    steps.extend(is_import.then(|| word("(imports)")));
    steps.extend((state != State::Running || steps.is_empty()).then_some(Step::Wait(state)));
    steps
}

impl Trees {
    pub(super) fn of(
        stacks: &Stacks,
        leaves: impl Iterator<Item = (Owner, StackId, State, Estimate)>,
    ) -> Self {
        let (mut trees, mut known) = (Self::default(), HashMap::default());
        for (owner, stack, state, time) in leaves {
            let child = |parent, step| Some(intern(&mut trees.paths, (parent, step), || ()));
            let path = *known
                .entry((stack, state))
                .or_insert_with(|| steps_of(stacks, stack, state).into_iter().fold(None, child));
            *trees.leaves.entry(owner).or_default().entry(path.expect("a path has a step")).or_default() +=
                time;
        }
        trees
    }

    pub(super) fn merge(&mut self, other: Self, rows_before: usize, nodes: &[u32]) {
        let mut renumbered = Vec::new();
        for (parent, step) in other.paths.into_keys() {
            renumbered.push(intern(
                &mut self.paths,
                (parent.map(|parent| renumbered[parent as usize]), step),
                || (),
            ));
        }
        for (owner, leaves) in other.leaves {
            let ours = self.leaves.entry(match owner {
                Owner::Range(node) => Owner::Range(nodes[node as usize]),
                Owner::Thread(row) => Owner::Thread(rows_before + row),
            });
            let ours = ours.or_default();
            leaves
                .into_iter()
                .for_each(|(path, time)| *ours.entry(renumbered[path as usize]).or_default() += time);
        }
    }

    fn path(&self, path: u32) -> &(Option<u32>, Step) {
        self.paths.get_index(path as usize).expect("paths are never removed").0
    }

    fn leaves_of(&self, owner: Owner, exact: Option<Total>) -> Vec<Leaf> {
        let mut leaves: Vec<Leaf> =
            self.leaves.get(&owner).into_iter().flatten().map(|(&path, &time)| (path, time)).collect();
        exact.into_iter().for_each(|exact| fit(leaves.iter_mut().map(|(_, time)| time), exact));
        leaves
    }

    /// What divides the self time of a path of ranges. That is None while one of them is open.
    pub fn under_range(&self, node: usize, self_ns: Option<Total>) -> Vec<SampledRow> {
        let mut rows = self.rows(self.leaves_of(Owner::Range(node as u32), self_ns));
        // The user's functions that all samples share lie around the range, but for the innermost.
        let is_alone = |depth| rows.iter().filter(|row| row.depth == depth).count() == 1;
        let is_around = |&depth: &usize| {
            is_alone(depth) && is_alone(depth + 1) && rows[depth].self_s == 0.0 && rows[depth + 1].is_users
        };
        let around = (0..).take_while(is_around).count();
        rows.drain(..around);
        rows.iter_mut().for_each(|row| row.depth -= around);
        rows
    }

    /// What divides the time outside ranges of some threads. Each comes with that time, and with whether its waits count.
    pub fn outside(&self, threads: impl Iterator<Item = (usize, f64, bool)>) -> Vec<SampledRow> {
        let is_active =
            |&(path, _): &Leaf| !matches!(self.path(path).1, Step::Wait(state) if !state.is_active());
        let leaves = threads.flat_map(|(row, outside_s, with_waits)| {
            let leaves = self.leaves_of(Owner::Thread(row), Some(nanoseconds(outside_s)));
            leaves.into_iter().filter(move |leaf| with_waits || is_active(leaf))
        });
        self.rows(leaves.collect())
    }

    fn rows(&self, leaves: Vec<Leaf>) -> Vec<SampledRow> {
        let (mut times, mut children) =
            (HashMap::<u32, (Estimate, Total)>::default(), HashMap::<_, Vec<u32>>::default());
        for &(leaf, time) in leaves.iter().filter(|(_, time)| time.ns > 0) {
            for path in std::iter::successors(Some(leaf), |&path| self.path(path).0) {
                let (total, own) = times.entry(path).or_insert_with(|| {
                    children.entry(self.path(path).0).or_default().push(path);
                    Default::default()
                });
                *total += time;
                *own += if path == leaf { time.ns } else { 0 };
            }
        }
        let whole = leaves.iter().map(|(_, time)| time.ns).sum();
        let mut lightest_first = |parent, depth| {
            let mut paths = children.remove(&parent).unwrap_or_default();
            paths.sort_by_key(|&path| (times[&path].0.ns, std::cmp::Reverse(&self.path(path).1)));
            paths.into_iter().map(move |path| (path, depth))
        };
        let (mut rows, mut pending) = (Vec::new(), Vec::from_iter(lightest_first(None, 0)));
        while let Some((path, depth)) = pending.pop() {
            pending.extend(lightest_first(Some(path), depth + 1));
            let (name, file, state) = match &self.path(path).1 {
                Step::Call { name, file, .. } => {
                    (name.clone(), (!file.is_empty()).then(|| file.clone()), None)
                }
                Step::Wait(state) => (format!("({})", state.label()), None, Some(*state)),
            };
            let (total, own) = times[&path];
            rows.push(SampledRow {
                name,
                file,
                state,
                depth,
                total_s: total.seconds(),
                self_s: seconds(own),
                error_s: total.error_s(whole),
                is_users: matches!(self.path(path).1, Step::Call { is_users: true, .. }),
            });
        }
        rows
    }
}
