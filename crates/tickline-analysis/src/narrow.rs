//! Turns `--steps` and `--last` into a window, by a pass of its own over the traces.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use tickline_trace::Trace;
use tickline_trace::model::health::Health;
use tickline_trace::model::{Error, Needs, Ns, Window, span_of_steps};

use crate::common::analysis::Analysis;
use crate::common::loops::{FoundBy, Loop};

/// The part of some traces that was asked for.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Options {
    pub window: Window,
    /// The end is left out.
    pub steps: Option<Range<u64>>,
    pub last_ns: Option<Ns>,
}

/// Times count from each trace's start.
#[derive(Default, Serialize, Deserialize)]
pub struct Extent {
    end: Ns,
    loops: Vec<Looped>,
}

#[derive(Serialize, Deserialize)]
struct Looped {
    found_by: FoundBy,
    numbers: [u64; 2],
    /// When the wanted steps ran.
    wanted: Option<Range<Ns>>,
}

impl Options {
    /// The window, if that takes no reading.
    pub fn at_once(&self) -> Option<Window> {
        (self.steps.is_none() && self.last_ns.is_none()).then_some(self.window)
    }

    fn first_and_last(&self) -> Option<[u64; 2]> {
        self.steps.as_ref().map(|steps| [steps.start, steps.end.saturating_sub(1)])
    }
}

impl Analysis for Options {
    const NAME: &str = "narrow";
    type Partial = Extent;
    type Output = Window;

    fn needs(&self) -> Needs {
        Needs { details: true, samples: true, ..Needs::default() }
    }

    fn of(&self, trace: &Trace) -> Result<(Extent, Health), Error> {
        let since_start = |time: Ns| time.saturating_sub(trace.origin);
        let looped = |wanted: [u64; 2]| {
            let marked = span_of_steps(&trace.steps, wanted).map(|_| Loop::marked(trace));
            let found = if marked.is_some() { marked } else { Loop::of(trace)? };
            Ok::<_, Error>(found.and_then(|Loop { found_by, steps, .. }| {
                let numbers = || steps.iter().map(|step| step.number);
                let wanted =
                    span_of_steps(&steps, wanted).map(|span| since_start(span.start)..since_start(span.end));
                Some(Looped { found_by, numbers: [numbers().min()?, numbers().max()?], wanted })
            }))
        };
        let loops = Vec::from_iter(self.first_and_last().map(looped).transpose()?.flatten());
        Ok((Extent { end: since_start(trace.end()), loops }, Health::default()))
    }

    fn merge(all: &mut Extent, later: Extent) {
        all.end = all.end.max(later.end);
        all.loops.extend(later.loops);
    }

    fn finish(&self, Extent { end, mut loops }: Extent, _: Health) -> Result<Window, Error> {
        if let Some(last_ns) = self.last_ns {
            return Ok(Window {
                from: Some(end.saturating_sub(last_ns)).filter(|&from| from > 0),
                ..Window::default()
            });
        }
        // A loader's workers have loops of their own, and follow the process that marks steps.
        let best = loops.iter().map(|its| its.found_by).min();
        loops.retain(|its| Some(its.found_by) == best);
        let spans = loops.iter().filter_map(|its| its.wanted.clone());
        let known = loops.iter().map(|its| its.numbers).reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]);
        let span = spans
            .reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
            .ok_or(Error::NoSuchSteps { known })?;
        Ok(Window {
            from: Some(span.start),
            to: Some(span.end),
            steps: self.first_and_last().filter(|_| best == Some(FoundBy::Marks)),
        })
    }
}
