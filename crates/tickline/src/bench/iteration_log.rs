use std::collections::BTreeMap;

use crate::Stopwatch;
use crate::clock::ScriptedClock;
use crate::timer::{Backend, Error, Host};

/// A solver's progress: a time and named values for each iteration. The times leave out what it takes to
/// compute the values. While a recording runs, each value is also a [counter](crate::counter) in it.
///
/// ```
/// # let true_residual = || 0.5;
/// let mut log = tickline::IterationLog::new();
/// for _ in 0..3 {
///     // One iteration of the solver.
///     log.record(|| [("residual", true_residual())])?;
/// }
/// assert_eq!(log.values("residual"), Some(&[Some(0.5); 3][..]));
/// # Ok::<(), tickline::timer::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct IterationLog<B = Host> {
    backend: B,
    watch: Stopwatch,
    times_s: Vec<f64>,
    values: BTreeMap<String, Vec<Option<f64>>>,
}

impl IterationLog {
    /// A log whose time begins now.
    pub fn new() -> Self {
        Self::with_backend(Host::new())
    }
}

impl Default for IterationLog {
    fn default() -> Self {
        Self::new()
    }
}

impl<B: Backend> IterationLog<B> {
    /// A log that [waits for the device](Backend::synchronize) of `backend` before it takes a time, and again
    /// after computing the values. The times are the host's.
    pub fn with_backend(backend: B) -> Self {
        Self { backend, watch: Stopwatch::started(), times_s: Vec::new(), values: BTreeMap::new() }
    }

    /// Takes time from `clock`, beginning now, for tests.
    #[must_use]
    pub fn clock(self, clock: ScriptedClock) -> Self {
        Self { watch: Stopwatch::started_on(Some(clock)), ..self }
    }

    /// Ends an iteration: takes the time, and then calls `compute` for the values, off the clock.
    pub fn record<N: AsRef<str>, V>(&mut self, compute: impl FnOnce() -> V) -> Result<(), Error>
    where
        V: IntoIterator<Item = (N, f64)>,
    {
        self.record_with(|| Ok(compute().into_iter().collect()), crate::counter)
    }

    /// As [`Self::record`], with the recorder that `counter` leads to. An error adds no iteration.
    #[doc(hidden)]
    pub fn record_with<N: AsRef<str>>(
        &mut self,
        compute: impl FnOnce() -> Result<Vec<(N, f64)>, Error>,
        counter: impl Fn(&str, f64),
    ) -> Result<(), Error> {
        self.backend.synchronize()?;
        // It is paused already if the last `compute` panicked.
        let _ = self.watch.pause();
        let outcome = compute().and_then(|values| {
            self.backend.synchronize()?;
            self.add(&values);
            values.iter().for_each(|(name, value)| counter(name.as_ref(), *value));
            Ok(())
        });
        self.watch.resume().and(outcome)
    }

    fn add(&mut self, values: &[(impl AsRef<str>, f64)]) {
        let iteration = self.times_s.len();
        self.times_s.push(self.watch.elapsed_s());
        self.values.values_mut().for_each(|column| column.push(None));
        for (name, value) in values {
            let column = self.values.entry(name.as_ref().into()).or_insert_with(|| vec![None; iteration + 1]);
            column[iteration] = Some(*value);
        }
    }

    /// When each iteration ended, in seconds since the log was made.
    pub fn times_s(&self) -> &[f64] {
        &self.times_s
    }

    /// The names of the values, in alphabetical order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.values.keys().map(String::as_str)
    }

    /// The value called `name` in each iteration, if any had one.
    pub fn values(&self, name: &str) -> Option<&[Option<f64>]> {
        self.values.get(name).map(Vec::as_slice)
    }

    /// `{"schema": 1, "times_s": [...], "values": {"residual": [...]}}`. A missing value is `null`, and one
    /// that JSON has no number for is `"NaN"`, `"inf"` or `"-inf"`.
    #[cfg(feature = "json")]
    pub fn to_json(&self) -> String {
        use serde_json::{Value, json};
        let cell = |value: &Option<f64>| match value {
            Some(value) if !value.is_finite() => json!(value.to_string()),
            other => json!(other),
        };
        let columns =
            self.values.iter().map(|(name, column)| (name, Value::from_iter(column.iter().map(cell))));
        super::to_json(&json!({ "times_s": self.times_s, "values": Value::from_iter(columns) }))
    }
}
