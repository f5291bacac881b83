//! What fusing short kernels would gain, by the critical path of one usual step.

use serde::{Deserialize, Serialize};
use tickline_trace::Trace;
use tickline_trace::model::{Error, Role, Window};

use crate::common::finding::{Finding, FindingKind};
use crate::critical;
use crate::steps::{LEAST_GAIN_S, PART, Steps};

/// The step is one of so many at the start, since a replay ends with its window.
const EARLY_STEPS: usize = 16;

#[derive(Serialize, Deserialize)]
pub struct Fusing {
    text: String,
    /// In that step.
    pub gain_s: f64,
}

impl Fusing {
    pub fn of(trace: &Trace, window: Window) -> Result<Option<Self>, Error> {
        let (span, has_work) =
            (trace.span(window), trace.catalog.names.iter().any(|name| name.role == Role::Device));
        let whole =
            trace.steps.iter().filter(|step| has_work && span.start <= step.start && step.end <= span.end);
        let mut steps = Vec::from_iter(whole.take(EARLY_STEPS));
        steps.sort_by_key(|step| step.end - step.start);
        let Some(usual) = steps.get(steps.len().saturating_sub(1) / 2) else { return Ok(None) };
        let [from, to] = [usual.start, usual.end].map(|time| Some(time.saturating_sub(trace.origin)));
        let found = critical::fusing(trace, Window { from, to, steps: None })?;
        Ok(found.and_then(|Finding { text, gain_s, .. }| Some(Self { text, gain_s: gain_s? })))
    }

    pub fn finding(self, steps: &Steps) -> Option<Finding> {
        let gain_s =
            Some(self.gain_s * steps.steady_count as f64).filter(|&gain_s| gain_s >= LEAST_GAIN_S)?;
        let finding =
            Finding { gain_s: Some(gain_s), ..Finding::new(FindingKind::SmallKernels, self.text, None) };
        (self.gain_s >= PART * steps.median_s?).then_some(finding)
    }
}
