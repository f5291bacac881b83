//! Reduces traces in other processes, such as a cluster's workers.
//!
//! A task names one file or recorded process and what to keep of it, and [`run`] turns it into a reply. Both are bytes, so
//! anything that can call a function somewhere can be the [`Workers`]. They must see the same files.

mod wire;

use serde::{Deserialize, Serialize};
use tickline_analysis::{Analysis, Command, Commands, narrow, overview};
use tickline_import::{Elsewhere, Reduced, Selection, TraceLocator};
use tickline_trace::model::Error;

/// A queue of tasks whose replies are taken in the same order.
pub trait Workers: Send + Sync {
    /// How many tasks may be waiting, running or waiting to be taken.
    fn most_in_flight(&self) -> usize;

    /// Has [`run`] called with `task`. A failure ends the analysis, and the implementation keeps its cause.
    fn submit(&self, task: Vec<u8>) -> Option<()>;

    /// Waits for the reply to the oldest task. A failure is as in [`Self::submit`].
    fn take_reply(&self) -> Option<Vec<u8>>;
}

#[derive(Serialize, Deserialize)]
struct Task {
    analysis: String,
    /// They have the type that the analysis's name stands for.
    options: Vec<u8>,
    locator: TraceLocator,
    selection: Selection,
}

/// An [`Error`] on its way back.
#[derive(Serialize, Deserialize)]
struct Failure {
    message: String,
    os_code: Option<i32>,
    is_fatal: bool,
}

/// One analysis's side of the workers.
pub(crate) struct Tasks<'a, A> {
    pub analysis: &'a A,
    pub workers: &'a dyn Workers,
}

impl<A: Analysis> Elsewhere<A::Partial> for Tasks<'_, A> {
    fn most_in_flight(&self) -> usize {
        self.workers.most_in_flight()
    }

    fn submit(&self, locator: TraceLocator, selection: Selection) -> Result<(), Error> {
        let task =
            Task { analysis: A::NAME.into(), options: wire::encode(self.analysis), locator, selection };
        self.workers.submit(wire::encode(&task)).ok_or(Error::Cancelled)
    }

    fn take(&self) -> Result<Reduced<A::Partial>, Error> {
        wire::decode::<Result<_, Failure>>(&self.workers.take_reply().ok_or(Error::Cancelled)?)?
            .map_err(|Failure { message, os_code, is_fatal }| Error::Remote { message, os_code, is_fatal })
    }
}

type Reduce = fn(Task) -> Result<Vec<u8>, Error>;

impl Commands for Known {
    fn add<C: Command>(&mut self) {
        self.0.push((C::NAME, reduce::<C>));
    }
}

/// The analyses that a task may name.
struct Known(Vec<(&'static str, Reduce)>);

fn reduce<A: Analysis>(Task { options, locator, selection, .. }: Task) -> Result<Vec<u8>, Error> {
    let analysis: A = wire::decode(&options)?;
    let reduced = Reduced::of(&locator.open(analysis.needs())?, &selection, |trace| analysis.of(trace))?;
    Ok(wire::encode(&Ok::<_, Failure>(reduced)))
}

/// Does a task, and gives the reply, which may be that it failed.
pub fn run(task: &[u8]) -> Vec<u8> {
    let mut known = Known(vec![
        (overview::Options::NAME, reduce::<overview::Options>),
        (narrow::Options::NAME, reduce::<narrow::Options>),
    ]);
    tickline_analysis::list(&mut known);
    let reply = wire::decode(task).and_then(|task: Task| {
        let found = known.0.iter().find(|(name, _)| *name == task.analysis);
        found.ok_or_else(|| Error::Garbled("it names no analysis".into()))?.1(task)
    });
    reply.unwrap_or_else(|error| {
        let failure =
            Failure { message: error.to_string(), os_code: error.os_code(), is_fatal: error.is_fatal() };
        wire::encode(&Err::<(), _>(failure))
    })
}
