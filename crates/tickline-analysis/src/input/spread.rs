//! Hands the traces to workers, a bounded number at a time, and merges their replies in order.

use std::collections::VecDeque;

use serde::de::DeserializeOwned;

use super::{Input, Inputs, Tally};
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
        let (mut waiting, mut tally) = (self.inputs.iter(), Tally::default());
        // Those that no worker has are reduced here in their turn.
        let mut in_flight = VecDeque::<Option<&Input>>::new();
        loop {
            for input in waiting.by_ref().take(workers.most_in_flight().max(1) - in_flight.len()) {
                let task = input.share().map(|share| wire::encode(&Task { job, needs, share }));
                in_flight.push_back(task.is_none().then_some(input));
                task.map_or(Some(()), |task| workers.submit(task)).ok_or(Error::Cancelled)?;
            }
            cancel::check()?;
            let result = match in_flight.pop_front() {
                Some(Some(input)) => self.load(input, needs).and_then(|trace| analyse(&trace)),
                Some(None) => remote::read_reply(&workers.take_reply().ok_or(Error::Cancelled)?),
                None => return self.finish(tally),
            };
            tally.add(Tally::of(result)?, &merge);
        }
    }
}
