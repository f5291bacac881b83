//! Hands the traces to workers, a bounded number at a time, and merges their replies in order.

use std::collections::VecDeque;

use serde::de::DeserializeOwned;

use super::{Input, Inputs, Reduced, Tally};
use crate::health::Health;
use crate::model::Needs;
use crate::remote::{self, Job, Share, Task, Workers, wire};
use crate::{Error, Trace, cancel};

impl Input {
    /// None if only this process can read it.
    fn share(&self) -> Option<Share> {
        match self {
            Self::Json(source) => source.share().map(Share::File),
            Self::Recorded(process) => process.share().map(Share::Process),
        }
    }
}

impl Inputs {
    /// Has `workers` reduce the traces for the summary, `gpu` and `ranks`.
    pub fn with_workers(self, workers: impl Workers + 'static) -> Self {
        Self { workers: Some(Box::new(workers)), ..self }
    }

    /// As [`Self::reduce`], on the workers if there are any. `job` tells them to do what `analyse` does.
    pub(crate) fn reduce_anywhere<R: Default + Send + DeserializeOwned>(
        &self,
        job: Job,
        needs: Needs,
        analyse: impl Fn(&Trace) -> Result<(R, Health), Error> + Sync + Send,
        merge: impl Fn(&mut R, R) + Sync + Send,
    ) -> Result<(R, Health), Error> {
        let Some(workers) = &self.workers else { return self.reduce(needs, analyse, merge) };
        self.without_repeats(|| {
            let (mut waiting, mut tally) = (self.selections().into_iter(), Tally::default());
            // Those that no worker has keep their selection, and are reduced here in their turn.
            let mut in_flight = VecDeque::new();
            loop {
                for (index, selection) in
                    waiting.by_ref().take(workers.most_in_flight().max(1) - in_flight.len())
                {
                    let Some(share) = self.inputs[index].share() else {
                        in_flight.push_back((index, Some(selection)));
                        continue;
                    };
                    in_flight.push_back((index, None));
                    workers
                        .submit(wire::encode(&Task { job, needs, share, selection }))
                        .ok_or(Error::Cancelled)?;
                }
                cancel::check()?;
                let Some((index, selection)) = in_flight.pop_front() else { return Ok(tally) };
                let reduced = match selection {
                    Some(selection) => {
                        self.load(index, needs).and_then(|traces| Reduced::of(&traces, &selection, &analyse))
                    }
                    None => remote::read_reply(&workers.take_reply().ok_or(Error::Cancelled)?),
                };
                tally.add(Tally::of(index, reduced, &merge)?, &merge);
            }
        })
    }
}
