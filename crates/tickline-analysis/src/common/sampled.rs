//! Times that are estimated from samples, with their errors.
//!
//! Samples come at nearly even steps, so a stretch of like samples is in doubt only at its edges. One step's
//! variance for each stretch gives the binomial variance where the program changes faster than it is sampled, and
//! much less where it changes slowly.

use std::hash::Hash;
use std::ops::AddAssign;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use tickline_trace::model::samples::{
    Function, FunctionId, Language, Origin, Sample, StackFrame, StackId, Stacks, State,
};
use tickline_trace::model::{Interner, Total, intern, seconds};

/// Errors are this many standard deviations, which hold 95% of the time.
pub const DEVIATIONS: f64 = 1.96;

/// Its sums are integers, so that they are the same however traces are grouped.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Estimate {
    pub ns: Total,
    /// The variance by stretches, and that if each sample were one. Both are in square nanoseconds.
    of_stretches: Total,
    of_samples: Total,
}

impl AddAssign for Estimate {
    fn add_assign(&mut self, more: Self) {
        self.ns += more.ns;
        self.of_stretches = self.of_stretches.saturating_add(more.of_stretches);
        self.of_samples = self.of_samples.saturating_add(more.of_samples);
    }
}

impl std::iter::Sum for Estimate {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        let mut sum = Self::default();
        parts.for_each(|part| sum += part);
        sum
    }
}

impl Estimate {
    /// `goes_on` if the thread's last sample counted for the same thing.
    pub fn of(sample: &Sample, goes_on: bool) -> Self {
        let (ns, doubt) = (Total::from(sample.ns), Total::from(sample.doubt_ns));
        Self { ns, of_stretches: if goes_on { 0 } else { doubt * doubt }, of_samples: ns * doubt }
    }

    pub fn seconds(self) -> f64 {
        seconds(self.ns)
    }

    /// The error in seconds of this part of a `whole` whose length is known.
    pub fn error_s(self, whole: Total) -> f64 {
        let (ns, of_samples) = (self.ns.max(1) as f64, self.of_samples as f64);
        // Even if all samples agree, one more might not have.
        let binomial = of_samples * (1.0 - ns / whole.max(self.ns).max(1) as f64) + (of_samples / ns).powi(2);
        DEVIATIONS * binomial.min(self.of_stretches as f64).sqrt() / 1e9
    }

    /// The same with another length, and its error in proportion.
    pub fn resized(self, ns: Total) -> Self {
        let square = (ns as f64 / self.ns.max(1) as f64).powi(2);
        let scaled = |variance: Total| (variance as f64 * square) as Total;
        Self { ns, of_stretches: scaled(self.of_stretches), of_samples: scaled(self.of_samples) }
    }
}

/// Resizes the `parts` so that they add up to `exact`.
pub fn fit<'a>(parts: impl IntoIterator<Item = &'a mut Estimate>, exact: Total) {
    let parts: Vec<_> = parts.into_iter().collect();
    let (whole, mut sampled, mut given) = (parts.iter().map(|part| part.ns).sum::<Total>().max(1), 0, 0);
    for part in parts {
        sampled += part.ns;
        let due =
            if sampled == whole { exact } else { (sampled as f64 / whole as f64 * exact as f64) as Total };
        *part = part.resized(due - std::mem::replace(&mut given, due));
    }
}

/// One trace's sampled time by stack and state, under whatever a sink hangs it.
pub struct Leaves<Owner> {
    times: Interner<(Owner, StackId, State), Estimate>,
    /// By thread, the leaf of its last sample.
    last: HashMap<u32, u32>,
}

impl<Owner> Default for Leaves<Owner> {
    fn default() -> Self {
        Self { times: Interner::default(), last: HashMap::default() }
    }
}

impl<Owner: Copy + Eq + Hash> Leaves<Owner> {
    pub fn add(&mut self, owner: Owner, sample: &Sample) {
        let leaf = intern(&mut self.times, (owner, sample.stack, sample.state), Estimate::default);
        self.times[leaf as usize] +=
            Estimate::of(sample, self.last.insert(sample.thread.0, leaf) == Some(leaf));
    }

    pub fn iter(&self) -> impl Iterator<Item = (Owner, StackId, State, Estimate)> {
        self.times.iter().map(|(&(owner, stack, state), &time)| (owner, stack, state, time))
    }
}

/// An exact time that a result holds in seconds, as [`fit`] takes it.
pub fn nanoseconds(seconds: f64) -> Total {
    (seconds * 1e9).round() as Total
}

/// A source file without its folders.
pub fn file_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

/// What a stack says of the user's code.
#[derive(Clone, Copy)]
pub struct Whereabouts {
    /// The innermost frame of the user's own.
    pub line: Option<StackFrame>,
    /// The function that this has called or, without it, the innermost one. An import has none.
    pub callee: Option<FunctionId>,
    /// A module is being imported inside it.
    pub is_import: bool,
    /// Python has run the user's last line, and is shutting down.
    pub is_exit: bool,
}

/// Whether it is where Python waits for the threads that still run at the end of a script.
fn awaits_threads(function: &Function) -> bool {
    function.name == "_shutdown" && file_name(&function.file) == "threading.py"
}

/// What tables call a callee.
pub fn callee_name(function: &Function) -> &str {
    if awaits_threads(function) { "(waiting for threads)" } else { &function.name }
}

/// Whether it is a decorator's inner function or a private one, as behind a module's call. What it calls says more.
fn is_wrapper(function: &Function) -> bool {
    let own_name = function.name.rsplit('.').next().unwrap_or_default();
    function.language == Language::Python
        && (function.name.contains("<locals>") || own_name.starts_with('_') && !own_name.ends_with("__"))
}

impl Whereabouts {
    pub fn of(stacks: &Stacks, stack: StackId) -> Self {
        let origin = |frame: &StackFrame| stacks[frame.function].origin;
        let mut own = stacks.outwards(stack).filter(|frame| origin(frame) == Origin::User);
        // An extension without debug information must not take away the line that called it.
        let line = own.clone().find(|frame| frame.line > 0).or_else(|| own.next());
        let inside = stacks.outwards(stack).take_while(|&frame| Some(frame) != line);
        let mut called =
            inside.clone().filter(|frame| matches!(origin(frame), Origin::Library | Origin::User));
        let named = called.clone().filter(|frame| !is_wrapper(&stacks[frame.function]));
        let waiter = called.clone().find(|frame| awaits_threads(&stacks[frame.function]));
        let is_finalizer = |frame: StackFrame| stacks[frame.function].name.starts_with("Py_Finalize");
        let is_exit = line.is_none() && (waiter.is_some() || called.clone().any(is_finalizer));
        let callee = if line.is_some() { named.last().or(called.last()) } else { waiter.or(called.next()) };
        let is_import = inside.clone().any(|frame| origin(&frame) == Origin::Import);
        Self { line, callee: callee.filter(|_| !is_import).map(|frame| frame.function), is_import, is_exit }
    }
}

#[cfg(test)]
mod tests {
    use tickline_trace::model::ThreadId;

    use super::*;

    /// The sampled time of the first of two things that take turns, its error, and its true time.
    fn observe(mean_turn_ms: f64, random: &mut fastrand::Rng) -> [f64; 3] {
        const END: i64 = 5_000_000_000;
        let (mut leaves, mut at, mut turn_ends, mut is_first, mut truth) =
            (Leaves::default(), 0, 0, false, 0);
        while at < END {
            let end = (at + random.i64(7_500_000..12_500_000)).min(END);
            while turn_ends < end {
                is_first = !is_first;
                let length =
                    (-mean_turn_ms * random.f64().ln() * if is_first { 0.6e6 } else { 1.4e6 }) as i64;
                truth += if is_first { length.min(END - turn_ends) } else { 0 };
                turn_ends += length;
            }
            let (thread, state, stack) = (ThreadId(0), State::Running, StackId::default());
            leaves.add(
                is_first,
                &Sample { thread, start: at, end, ns: end - at, state, stack, doubt_ns: end - at },
            );
            at = end;
        }
        let time: Estimate = leaves.iter().filter(|leaf| leaf.0).map(|leaf| leaf.3).sum();
        [time.seconds(), time.error_s(END.into()), seconds(truth)]
    }

    #[test]
    fn errors_hold_whether_the_program_changes_faster_or_slower_than_it_is_sampled() {
        let mut random = fastrand::Rng::with_seed(1);
        for (mean_turn_ms, widest_s) in [(0.5, 0.25), (10.0, 0.25), (500.0, 0.08)] {
            let runs: Vec<_> = (0..200).map(|_| observe(mean_turn_ms, &mut random)).collect();
            let held = runs.iter().filter(|[time, error, truth]| (time - truth).abs() <= *error).count();
            assert!(held >= 184, "{held} of 200 with turns of {mean_turn_ms} ms");
            assert!(runs.iter().all(|[_, error, _]| *error < widest_s));
        }
    }

    #[test]
    fn the_callee_is_the_first_function_that_is_no_wrapper() {
        let callee = |names: &[&str]| {
            let mut stacks = Stacks::default();
            for (depth, name) in (0..).zip(["main"].iter().chain(names)) {
                let (origin, language) =
                    (if depth == 0 { Origin::User } else { Origin::Library }, Language::Python);
                stacks.functions.push(Function {
                    name: name.to_string(),
                    file: "a.py".into(),
                    language,
                    origin,
                });
                stacks.frames.push(StackFrame {
                    callers: StackId(depth),
                    function: FunctionId(depth),
                    line: 1,
                });
            }
            let found = Whereabouts::of(&stacks, StackId(stacks.frames.len() as u32));
            stacks[found.callee.unwrap()].name.clone()
        };
        let module = [
            "Module._wrapped_call_impl",
            "Module._call_impl",
            "check.<locals>.wrapper",
            "Bert.forward",
            "linear",
        ];
        assert_eq!(callee(&module), "Bert.forward");
        assert_eq!(callee(&module[..2]), "Module._wrapped_call_impl");
        assert_eq!(callee(&["_Loader.__next__", "fetch"]), "_Loader.__next__");
    }

    #[test]
    fn fitted_parts_add_up_exactly() {
        let mut parts = [3, 3, 3].map(|ns| Estimate { ns, ..Estimate::default() });
        fit(&mut parts, 100);
        assert_eq!(parts.map(|part| part.ns), [33, 33, 34]);
    }
}
