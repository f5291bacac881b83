//! The summary, led by the findings of the other analyses.

mod fusing;
mod sleeps;

use fusing::Fusing;
use serde::{Deserialize, Serialize};
use tickline_trace::Trace;
use tickline_trace::model::health::Health;
use tickline_trace::model::{Error, Needs, Stage, Window};

use crate::common::analysis::Analysis;
use crate::common::finding::{self, FindingKind};
use crate::hangs::{self, Standing, Stuck};
use crate::memory::{self, Memory};
use crate::steps::{self, Steps};
use crate::summary::{self, By, Summary};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Options(pub summary::Options);

/// What the other analyses keep of some traces.
#[derive(Default, Serialize, Deserialize)]
pub struct Evidence {
    steps: (Vec<steps::Process>, Health),
    memory: (memory::Partial, Health),
    standings: Vec<Standing>,
    /// That of the trace that would gain least, since the others would wait for it.
    fusing: Option<Fusing>,
}

/// What they make of it.
pub struct Diagnosis {
    pub steps: Steps,
    pub memory: Memory,
    pub stuck: Option<Stuck>,
}

impl Evidence {
    /// A trace is replayed only for the analyses that its names hold something for.
    pub fn of(trace: &Trace, window: Window) -> Result<Self, Error> {
        let may_loop = !trace.steps.is_empty()
            || trace.catalog.names.iter().any(|name| name.facts.stage != Stage::Unknown);
        let (steps, fusing) = rayon::join(
            || may_loop.then(|| steps::Options { window }.of(trace)).transpose(),
            || Fusing::of(trace, window),
        );
        let (steps, fusing) = (steps?, fusing?);
        let memory =
            memory::has_allocations(trace).then(|| memory::Options { window }.of(trace)).transpose()?;
        let standings = Vec::from_iter(Standing::of(trace, window)?);
        Ok(Self { steps: steps.unwrap_or_default(), memory: memory.unwrap_or_default(), standings, fusing })
    }

    /// Also with the resident memory of a process whose allocations were not recorded.
    pub fn with_resident_memory(trace: &Trace, window: Window) -> Result<Self, Error> {
        let evidence = Self::of(trace, window)?;
        match memory::has_allocations(trace) {
            true => Ok(evidence),
            false => Ok(Self { memory: memory::Options { window }.of(trace)?, ..evidence }),
        }
    }

    pub fn merge(&mut self, later: Self) {
        steps::Options::merge(&mut self.steps.0, later.steps.0);
        self.steps.1.merge(later.steps.1);
        memory::Options::merge(&mut self.memory.0, later.memory.0);
        self.memory.1.merge(later.memory.1);
        self.standings.extend(later.standings);
        self.fusing =
            self.fusing.take().into_iter().chain(later.fusing).min_by(|a, b| a.gain_s.total_cmp(&b.gain_s));
    }

    /// Gives `summary` the findings, and the notes of the analyses that they come from.
    pub fn diagnose(self, summary: &mut Summary) -> Result<Diagnosis, Error> {
        let steps = steps::Options::default().finish(self.steps.0, self.steps.1)?;
        let memory = memory::Options::default().finish(self.memory.0, self.memory.1)?;
        for (findings, health) in [(&steps.findings, &steps.health), (&memory.findings, &memory.health)] {
            if !findings.is_empty() {
                summary.health.add_missing(health);
            }
        }
        let stuck = hangs::stuck(&self.standings, None, &mut summary.health);
        let sleeps =
            if steps.steady_count == 0 && stuck.is_none() { sleeps::of(summary) } else { Vec::new() };
        summary.findings = [&steps.findings[..], &memory.findings, &sleeps].concat();
        summary.findings.extend(self.fusing.and_then(|fusing| fusing.finding(&steps)));
        if let Some(stuck) = &stuck {
            // What was slow before matters little, and may point at another rank.
            summary.findings.retain(|finding| finding.kind == FindingKind::OutOfMemory);
            summary.findings.push(hangs::text::finding(stuck));
        }
        finding::order(&mut summary.findings);
        Ok(Diagnosis { steps, memory, stuck })
    }
}

impl Options {
    fn is_default_table(&self) -> bool {
        self.0.by == By::Name && !self.0.tree && self.0.filter.is_none()
    }
}

impl Analysis for Options {
    const NAME: &str = "overview";
    type Partial = (summary::Gathered, Evidence);
    type Output = Summary;

    fn needs(&self) -> Needs {
        Needs { details: self.is_default_table(), ..self.0.needs() }
    }

    fn of(&self, trace: &Trace) -> Result<(Self::Partial, Health), Error> {
        let evidence = || self.is_default_table().then(|| Evidence::of(trace, self.0.window)).transpose();
        let (summary, evidence) = rayon::join(|| self.0.of(trace), evidence);
        let (gathered, health) = summary?;
        Ok(((gathered, evidence?.unwrap_or_default()), health))
    }

    fn merge(all: &mut Self::Partial, later: Self::Partial) {
        all.0.merge(later.0);
        all.1.merge(later.1);
    }

    fn finish(&self, (gathered, evidence): Self::Partial, health: Health) -> Result<Summary, Error> {
        let mut summary = self.0.finish(gathered, health)?;
        if self.is_default_table() {
            evidence.diagnose(&mut summary)?;
        }
        Ok(summary)
    }
}
