//! What comes of analysing one input, and of all so far.

use std::sync::Arc;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tickline_trace::Trace;
use tickline_trace::model::Error;
use tickline_trace::model::health::Health;

use super::repeats::{Candidate, Selection};

/// What came of the traces of one input.
#[derive(Serialize, Deserialize)]
pub struct Reduced<R> {
    pub results: Vec<(R, Health)>,
    pub candidates: Vec<Candidate>,
}

impl Selection {
    pub fn of<'a>(&self, traces: &'a [Arc<Trace>]) -> Vec<&'a Trace> {
        let is_needed =
            |trace: &Trace| self.needs_samples || !trace.has_only_samples() || !trace.health.complete;
        let is_read = |(place, trace): &(usize, &Arc<Trace>)| {
            self.left_out.binary_search(place).is_err() && is_needed(trace)
        };
        traces.iter().enumerate().filter(is_read).map(|(_, trace)| &**trace).collect()
    }
}

impl<R: Send> Reduced<R> {
    pub fn of(
        traces: &[Arc<Trace>],
        selection: &Selection,
        analyse: impl Fn(&Trace) -> Result<(R, Health), Error> + Sync + Send,
    ) -> Result<Self, Error> {
        let candidate = |(place, trace): (usize, &Arc<Trace>)| {
            let path = trace.path();
            let name = if traces.len() > 1 { format!("{} in {path}", trace.label) } else { path.clone() };
            let (part, identity) = ((place, traces.len()), trace.identity()?);
            let outline = if selection.has_files { trace.outline() } else { Ok(None) };
            Some(outline.map(|outline| Candidate { part, name, identity, outline, richness: trace.richness }))
        };
        let identified = if selection.identify { traces } else { &[] };
        Ok(Self {
            results: selection.of(traces).into_par_iter().map(analyse).collect::<Result<_, _>>()?,
            candidates: identified.iter().enumerate().filter_map(candidate).collect::<Result<_, _>>()?,
        })
    }
}

/// What came of some inputs.
#[derive(Default)]
pub struct Tally<R> {
    pub result: R,
    pub health: Health,
    /// How many traces went into the result.
    pub traces: usize,
    pub failures: Vec<Error>,
    /// With the numbers of their inputs.
    pub candidates: Vec<(usize, Candidate)>,
}

impl<R: Default> Tally<R> {
    pub fn of(
        input: usize,
        outcome: Result<Reduced<R>, Error>,
        merge: impl Fn(&mut R, R),
    ) -> Result<Self, Error> {
        let Reduced { results, candidates } = match outcome {
            Ok(reduced) => reduced,
            Err(error) if error.is_fatal() => return Err(error),
            Err(error) => return Ok(Self { failures: vec![error], ..Self::default() }),
        };
        let mut each =
            results.into_iter().map(|(result, health)| Self { result, health, traces: 1, ..Self::default() });
        let mut all = each.next().unwrap_or_default();
        each.for_each(|more| all.add(more, &merge));
        all.candidates.extend(candidates.into_iter().map(|candidate| (input, candidate)));
        Ok(all)
    }

    pub fn add(&mut self, more: Self, merge: impl Fn(&mut R, R)) {
        merge(&mut self.result, more.result);
        self.health.merge(more.health);
        self.traces += more.traces;
        self.failures.extend(more.failures);
        self.candidates.extend(more.candidates);
    }
}
