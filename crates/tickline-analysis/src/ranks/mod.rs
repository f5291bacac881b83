//! How the ranks of a job compare, and which one the others wait for.
//!
//! Waits are worked out from durations alone, so the hosts' clocks need not agree.
//! What is kept of a trace is a few numbers for each of its names and for each of its collectives.

mod align;
mod collect;
mod collectives;
mod findings;
mod host;
mod matching;
mod operators;
mod partial;
mod report;
mod roster;
mod steps;
mod text;

pub(crate) use collectives::Call;
pub(crate) use findings::other_attempts;
pub(crate) use partial::{MEETING_NEEDS, Partial};
pub use report::*;
use serde::{Deserialize, Serialize};
use tickline_trace::Trace;
use tickline_trace::model::health::Health;
use tickline_trace::model::{Error, Needs, Window};

use crate::common::analysis::{Analysis, Command};

#[derive(Clone, Copy, Default, Serialize, Deserialize, clap::Args)]
#[serde(default)]
pub struct Options {
    /// Which start of a restarted job, from 0 [default: the last that got going]
    #[arg(long, value_name = "N")]
    pub attempt: Option<u32>,
    /// It counts from each trace's own start.
    #[arg(skip)]
    pub window: Window,
    /// Only a collective's arguments name its process group, and they are too dear to read for every job.
    #[arg(skip)]
    pub reads_arguments: bool,
}

impl Analysis for Options {
    const NAME: &str = "ranks";
    type Partial = Partial;
    type Output = Ranks;

    fn needs(&self) -> Needs {
        Needs { args: self.reads_arguments, details: true, ..Needs::default() }
    }

    fn of(&self, trace: &Trace) -> Result<(Partial, Health), Error> {
        Partial::of(trace, self.window, self.needs())
    }

    fn merge(all: &mut Partial, later: Partial) {
        all.merge(later);
    }

    fn second_pass(&self, all: &Partial) -> Option<Self> {
        all.lacks_arguments().then_some(Self { reads_arguments: true, ..*self })
    }

    fn finish(&self, all: Partial, health: Health) -> Result<Ranks, Error> {
        match all.finish(self.attempt, health) {
            Ranks { attempt, attempt_count, .. } if attempt >= attempt_count => {
                Err(Error::NoSuchAttempt { attempt, last: attempt_count - 1 })
            }
            ranks => Ok(ranks),
        }
    }
}

impl Command for Options {
    const ABOUT: &str = "Compare the ranks of a job, and find the one that the others wait for or that hangs";

    fn window(&mut self) -> &mut Window {
        &mut self.window
    }

    fn keep_top(ranks: &mut Ranks, top: Option<usize>) {
        ranks.keep_top(top);
    }

    fn text(&self, ranks: &Ranks, top: Option<usize>, width: usize) -> String {
        text::render(ranks, top, width)
    }
}

/// Whether `trace` names its rank or has collectives, unlike a process that merely ran beside others.
pub(crate) fn is_of_a_job(trace: &Trace) -> bool {
    trace.rank.is_some() || trace.catalog.names.iter().any(|name| name.facts.collective.is_some())
}
