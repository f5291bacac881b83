//! What a file's header has to know about all the traces that follow it.

use serde_json::json;
use tickline_import::Inputs;
use tickline_trace::Trace;
use tickline_trace::model::health::Health;
use tickline_trace::model::identity::Identity;
use tickline_trace::model::{Args, Error, Needs, Ns};

use crate::ALL_BUT_SAMPLES;

#[derive(Default)]
pub struct Survey {
    /// The earliest start.
    pub origin: Ns,
    /// The members that all traces agree on.
    pub metadata: Args,
    pub traces_with_devices: usize,
    pub sources: Vec<Identity>,
}

impl Survey {
    pub fn of(inputs: &Inputs, with_samples: bool) -> Result<Self, Error> {
        // A lone file is kept for the next pass if it was read in full.
        let needs = if inputs.count() == 1 { ALL_BUT_SAMPLES } else { Needs::default() };
        // Most analyses never meet a process that has only samples, and would miss it among the sources.
        let needs = Needs { samples: with_samples && inputs.count() == 0, ..needs };
        let merge = |all: &mut Option<Self>, other: Option<Self>| {
            *all = all.take().into_iter().chain(other).reduce(Self::merged);
        };
        let (survey, _) =
            inputs.reduce(needs, |trace| Ok((Self::of_trace(trace), Health::default())), merge)?;
        Ok(survey.unwrap_or_default())
    }

    /// A trace with no events has no start.
    fn of_trace(trace: &Trace) -> Option<Self> {
        let (mut metadata, threads) = (trace.metadata.clone(), &trace.catalog.threads);
        if let Some(rank) = trace.rank {
            metadata.entry("distributedInfo").or_insert_with(|| json!({ "rank": rank }));
        }
        let traces_with_devices = threads.iter().any(|thread| thread.stream.is_some()).into();
        (!threads.is_empty() || !trace.steps.is_empty()).then_some(Self {
            origin: trace.origin,
            metadata,
            traces_with_devices,
            sources: Vec::from_iter(trace.identity().map(|source| source.exported(Identity::ALL_TIMES))),
        })
    }

    fn merged(mut self, other: Self) -> Self {
        self.metadata.retain(|key, value| other.metadata.get(key) == Some(value));
        self.origin = self.origin.min(other.origin);
        self.traces_with_devices += other.traces_with_devices;
        self.sources.extend(other.sources);
        self
    }
}
