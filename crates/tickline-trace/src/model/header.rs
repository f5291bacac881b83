use std::ops::Range;

use super::attempts::Seat;
use super::dialect::Dialect;
use super::health::Health;
use super::job::Job;
use super::{Args, Catalog, Ns, Step, Window, span_of_steps};

/// What is known of a trace without replaying it.
#[derive(Default)]
pub struct Header {
    /// What to call it: its rank, its process or its file.
    pub label: String,
    /// The recording that it is in, if `health` lists no process for it.
    pub path: Option<String>,
    pub rank: Option<u32>,
    /// What shows the attempt of its job that it is of.
    pub seat: Option<Seat>,
    /// Of two forms of one run, that in the format with more of this is read.
    pub richness: u8,
    pub job: Job,
    pub dialect: Dialect,
    /// When the recording or file that it is from starts.
    pub origin: Ns,
    pub catalog: Catalog,
    /// In order.
    pub steps: Vec<Step>,
    /// What a file has beside its events. Only exporters read it.
    pub metadata: Args,
    /// What was found when it was opened. A replay adds to this.
    pub health: Health,
}

impl Header {
    /// The recording or file that it is in.
    pub fn path(&self) -> &String {
        let listed = self.health.processes.first().map(|process| &process.path);
        listed.or(self.path.as_ref()).unwrap_or(&self.label)
    }

    pub fn host(&self) -> Option<&str> {
        self.health.processes.first()?.host.as_deref()
    }

    /// The times of `window` on its axis.
    pub fn span(&self, window: Window) -> Range<Ns> {
        let of_steps = window.steps.and_then(|wanted| span_of_steps(&self.steps, wanted));
        of_steps.unwrap_or_else(|| window.on_axis(self.origin))
    }

    /// The steps that reach into `window`, cut to it.
    pub fn steps_in(&self, window: Window) -> Vec<Step> {
        let span = self.span(window);
        let inside = self.steps.iter().filter(|step| step.start < span.end && step.end > span.start);
        inside
            .map(|step| Step { start: step.start.max(span.start), end: step.end.min(span.end), ..*step })
            .collect()
    }
}
