//! Hands the traces to workers, a bounded number at a time, and merges their replies in order.

use std::collections::VecDeque;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tickline_trace::Trace;
use tickline_trace::model::health::Health;
use tickline_trace::model::{Error, Needs, cancel};
use tickline_trace::recording::ProcessLocator;

use super::{Input, Inputs, Reduced, Selection, Tally, recorded};
use crate::formats;
use crate::source::{CHUNK_BYTES, FileLocator, Reading};

/// Where another process finds a trace.
#[derive(Serialize, Deserialize)]
pub enum TraceLocator {
    File(FileLocator),
    Process(ProcessLocator),
}

impl TraceLocator {
    pub fn open(self, needs: Needs) -> Result<Vec<Arc<Trace>>, Error> {
        match self {
            Self::File(file) => {
                formats::load(&file.into(), needs, &Reading { chunk_bytes: CHUNK_BYTES, advance: &|_| {} })
            }
            Self::Process(process) => Ok(vec![recorded::read(process.open()?)?]),
        }
    }
}

/// Other processes that reduce traces, and whose results are taken in the same order.
pub trait Elsewhere<R> {
    fn most_in_flight(&self) -> usize;

    fn submit(&self, locator: TraceLocator, selection: Selection) -> Result<(), Error>;

    fn take(&self) -> Result<Reduced<R>, Error>;
}

impl Input {
    /// None if only this process can read it.
    fn locator(&self) -> Option<TraceLocator> {
        match self {
            Self::File(source) => source.locator().map(TraceLocator::File),
            Self::Recorded(process) => process.locator().map(TraceLocator::Process),
        }
    }
}

impl Inputs {
    /// As [`Self::reduce`], where `workers` do what `analyse` does.
    pub fn reduce_on<R: Default + Send>(
        &self,
        workers: &impl Elsewhere<R>,
        needs: Needs,
        analyse: impl Fn(&Trace) -> Result<(R, Health), Error> + Sync + Send,
        merge: impl Fn(&mut R, R) + Sync + Send,
    ) -> Result<(R, Health), Error> {
        self.without_repeats(needs, || {
            let (mut waiting, mut tally) = (self.selections(needs).into_iter(), Tally::default());
            // Those that no worker has keep their selection, and are reduced here in their turn.
            let mut in_flight = VecDeque::new();
            loop {
                for (index, selection) in
                    waiting.by_ref().take(workers.most_in_flight().max(1) - in_flight.len())
                {
                    let Some(locator) = self.inputs[index].locator() else {
                        in_flight.push_back((index, Some(selection)));
                        continue;
                    };
                    in_flight.push_back((index, None));
                    workers.submit(locator, selection)?;
                }
                cancel::check()?;
                let Some((index, selection)) = in_flight.pop_front() else { return Ok(tally) };
                let reduced = match selection {
                    Some(selection) => {
                        self.load(index, needs).and_then(|traces| Reduced::of(&traces, &selection, &analyse))
                    }
                    None => workers.take(),
                };
                tally.add(Tally::of(index, reduced, &merge)?, &merge);
            }
        })
    }
}
