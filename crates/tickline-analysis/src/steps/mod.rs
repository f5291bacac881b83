//! What a step is made of, what bounds it, and why some were slow.
//!
//! A trace is replayed for all that its threads and devices did beside the loop (`survey`), and then along the loop's own
//! thread (`walk`). What is kept meanwhile grows with its steps and kernels, and afterwards only with its names.

mod causes;
mod compiler;
mod device_waits;
mod findings;
mod ledger;
mod merge;
mod process;
mod report;
mod survey;
mod text;
mod walk;

pub(crate) use findings::{LEAST_GAIN_S, PART};
pub use process::Process;
pub use report::*;
use serde::{Deserialize, Serialize};
use tickline_trace::Trace;
use tickline_trace::model::health::Health;
use tickline_trace::model::{Error, Needs, Window};

use crate::common::analysis::{Analysis, Command};

#[derive(Clone, Copy, Default, Serialize, Deserialize, clap::Args)]
#[serde(default)]
pub struct Options {
    #[arg(skip)]
    pub window: Window,
}

impl Analysis for Options {
    const NAME: &str = "steps";
    type Partial = Vec<Process>;
    type Output = Steps;

    fn needs(&self) -> Needs {
        Needs { details: true, ..Needs::default() }
    }

    fn of(&self, trace: &Trace) -> Result<(Vec<Process>, Health), Error> {
        Process::of(trace, self.window).map(|(process, health)| (vec![process], health))
    }

    fn merge(all: &mut Vec<Process>, later: Vec<Process>) {
        all.extend(later);
    }

    fn finish(&self, all: Vec<Process>, health: Health) -> Result<Steps, Error> {
        let (mut steps, leaders) = merge::steps(all, health);
        steps.findings = findings::of(&steps, &leaders);
        Ok(steps)
    }
}

impl Command for Options {
    const ABOUT: &str =
        "Show what a step is made of, what bounds it, why some were slow and what was compiled";

    fn window(&mut self) -> &mut Window {
        &mut self.window
    }

    fn keep_top(steps: &mut Steps, top: Option<usize>) {
        let top = top.unwrap_or(usize::MAX);
        steps.slow.truncate(top);
        steps.lines.truncate(top);
        steps.device_waits.truncate(top);
        steps.compiler.compilations.truncate(top);
        steps.compiler.graph_breaks.truncate(top);
        steps.compiler.compiled.truncate(top);
    }

    fn text(&self, steps: &Steps, top: Option<usize>, width: usize) -> String {
        text::render(steps, top, width)
    }
}
