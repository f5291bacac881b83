//! The chain of work that sets the length of a run, and what the run would take with other durations.
//!
//! A graph has a node only where one thread or stream depends on another, and sums by name in between. So it grows with
//! launches and waits, and not with ranges.

mod assumptions;
mod build;
mod clock_errors;
mod collectives;
mod fill;
mod findings;
mod graph;
mod join;
mod meetings;
mod report;
mod scale;
mod streams;
mod survey;
mod syncs;
mod text;
mod threads;

pub use assumptions::{Assumption, AssumptionKind};
use build::Process;
use join::Whole;
use meetings::Meeting;
pub use report::*;
pub use scale::Scale;
use serde::{Deserialize, Serialize};
use tickline_trace::Trace;
use tickline_trace::model::health::Health;
use tickline_trace::model::wording::quoted;
use tickline_trace::model::{Error, Needs, Window, seconds};

use crate::common::SCHEMA;
use crate::common::analysis::{Analysis, Command};
use crate::common::finding::Finding;
use crate::ranks;

#[derive(Clone, Default, Serialize, Deserialize, clap::Args)]
#[serde(default)]
pub struct Options {
    /// Predict the span if the kernels and self times whose names match took this many times as long, such as gemm=0.5
    #[arg(long, value_name = "REGEX=FACTOR")]
    pub scale: Vec<Scale>,
    #[arg(skip)]
    pub window: Window,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Partial {
    processes: Vec<Process>,
    /// Of the processes that have collectives, in their order.
    job: ranks::Partial,
}

impl Partial {
    fn whole(self, health: &mut Health) -> Option<Whole> {
        let in_job =
            Vec::from_iter(self.processes.iter().enumerate().filter(|(_, its)| !its.collectives.is_empty()));
        let attendance = |call: &ranks::Call| {
            let (place, process) = in_job[call.trace as usize];
            Some((place, *process.collectives.get(&(call.row, call.offset))?))
        };
        let meetings = self.job.meetings(health);
        let meetings: Vec<Meeting> =
            meetings.iter().filter_map(|calls| calls.iter().map(attendance).collect()).collect();
        (!self.processes.is_empty()).then(|| Whole::of(self.processes, &meetings))
    }
}

/// What fusing one trace's short kernels would gain in `window`, if that is notable.
pub(crate) fn fusing(trace: &Trace, window: Window) -> Result<Option<Finding>, Error> {
    Ok(Process::of(trace, window)?.0.and_then(|process| Whole::of(vec![process], &[]).fusing()))
}

impl Analysis for Options {
    const NAME: &str = "critical";
    type Partial = Partial;
    type Output = Critical;

    fn needs(&self) -> Needs {
        ranks::MEETING_NEEDS
    }

    fn of(&self, trace: &Trace) -> Result<(Partial, Health), Error> {
        let (own, job) =
            rayon::join(|| Process::of(trace, self.window), || ranks::Partial::of_collectives(trace));
        let (process, health) = own?;
        let job = job?.filter(|_| process.as_ref().is_some_and(|process| !process.collectives.is_empty()));
        Ok((Partial { processes: Vec::from_iter(process), job: job.unwrap_or_default() }, health))
    }

    fn merge(all: &mut Partial, later: Partial) {
        all.processes.extend(later.processes);
        all.job.merge(later.job);
    }

    fn finish(&self, all: Partial, mut health: Health) -> Result<Critical, Error> {
        let Some(whole) = all.whole(&mut health) else {
            return Ok(Critical { schema: SCHEMA, health, ..Critical::default() });
        };
        for scale in self.scale.iter().filter(|scale| !whole.names.values().any(|name| scale.matches(name))) {
            health.note(
                "scale_unmatched",
                format!("no name matches {}, so it changes nothing", quoted(scale.names.as_str())),
            );
        }
        let factor =
            |name| self.scale.iter().find(|scale| scale.matches(name)).map_or(1.0, |scale| scale.factor);
        let factors = Vec::from_iter(whole.names.values().map(factor));
        let scaled = whole.schedule.replay(|_, name| factors[name as usize]);
        let ops = whole.ops(&scaled, &factors);
        Ok(Critical {
            schema: SCHEMA,
            span_s: seconds(whole.span_ns),
            predicted_s: scaled.length_ns / 1e9,
            findings: if self.scale.is_empty() { whole.findings(&ops) } else { Vec::new() },
            ops,
            lanes: whole.lanes(),
            has_branches: whole.has_branches,
            process_count: whole.process_count,
            assumptions: whole.assumed.list(),
            health,
        })
    }
}

impl Command for Options {
    const ABOUT: &str =
        "Find the chain of work that sets the run's length, and predict what a change would gain";

    fn window(&mut self) -> &mut Window {
        &mut self.window
    }

    fn keep_top(critical: &mut Critical, top: Option<usize>) {
        critical.ops.truncate(top.unwrap_or(usize::MAX));
        critical.lanes.truncate(top.unwrap_or(usize::MAX));
    }

    fn text(&self, critical: &Critical, top: Option<usize>, width: usize) -> String {
        text::render(critical, !self.scale.is_empty(), top, width)
    }
}
