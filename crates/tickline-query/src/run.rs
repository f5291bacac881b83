//! Runs an analysis over all inputs.

use tickline_analysis::report::{Material, NEEDS, Partials};
use tickline_analysis::roofline::Peaks;
use tickline_analysis::{Analysis, narrow, ranks, summary};
use tickline_import::Inputs;
use tickline_trace::model::health::Health;
use tickline_trace::model::{Error, Window};

use crate::workers::{Tasks, Workers};

/// Analyses all of `inputs` together, on this machine's cores.
pub fn run<A: Analysis>(inputs: &Inputs, analysis: &A) -> Result<A::Output, Error> {
    let (all, health) = gather(inputs, analysis, None)?;
    analysis.finish(all, health)
}

/// The half of [`run`] that reads, on `workers` if there are any.
pub fn gather<A: Analysis>(
    inputs: &Inputs,
    analysis: &A,
    workers: Option<&dyn Workers>,
) -> Result<(A::Partial, Health), Error> {
    let first = one_pass(inputs, analysis, workers)?;
    let Some(second) = analysis.second_pass(&first.0).filter(|_| inputs.count() > 1) else {
        return Ok(first);
    };
    drop(first);
    one_pass(inputs, &second, workers)
}

/// The window for the part of `inputs` that was asked for.
pub fn window(
    inputs: &Inputs,
    wanted: &narrow::Options,
    workers: Option<&dyn Workers>,
) -> Result<Window, Error> {
    let found =
        || one_pass(inputs, wanted, workers).and_then(|(extent, health)| wanted.finish(extent, health));
    wanted.at_once().map_or_else(found, Ok)
}

fn one_pass<A: Analysis>(
    inputs: &Inputs,
    analysis: &A,
    workers: Option<&dyn Workers>,
) -> Result<(A::Partial, Health), Error> {
    let (needs, of_trace) = (analysis.needs(), |trace: &_| analysis.of(trace));
    match workers {
        Some(workers) => inputs.reduce_on(&Tasks { analysis, workers }, needs, of_trace, A::merge),
        None => inputs.reduce(needs, of_trace, A::merge),
    }
}

/// All that a report shows of the part of `inputs` that lies in `window`.
pub fn report(inputs: &Inputs, window: Window, peaks: Peaks) -> Result<Material, Error> {
    let options = summary::Options { window, peaks, ..Default::default() };
    let of_trace = |trace: &_| Partials::of(trace, &options, inputs.count());
    let (mut all, health) = inputs.reduce(NEEDS, of_trace, Partials::merge)?;
    if let Some(second) = (ranks::Options { window, ..Default::default() }).second_pass(&all.ranks.0) {
        all.ranks = one_pass(inputs, &second, None)?;
    }
    all.finish(window, inputs.count(), health)
}
