//! Reduces traces in other processes, such as a cluster's workers.
//!
//! A task names one file or recorded process and what to keep of it, and [`run`] turns it into a reply. Both are bytes, so
//! anything that can call a function somewhere can be the [`Workers`]. They must see the same files.

pub(crate) mod wire;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::chrome::{self, FileShare};
use crate::input::{Reduced, Selection};
use crate::model::{Needs, Window};
use crate::recording::ProcessShare;
use crate::{Error, gpu, ranks, summary};

/// A queue of tasks whose replies are taken in the same order.
pub trait Workers: Send + Sync {
    /// How many tasks may be waiting, running or waiting to be taken.
    fn most_in_flight(&self) -> usize;

    /// Has [`run`] called with `task`. A failure ends the analysis, and the implementation keeps its cause.
    fn submit(&self, task: Vec<u8>) -> Option<()>;

    /// Waits for the reply to the oldest task. A failure is as in [`Self::submit`].
    fn take_reply(&self) -> Option<Vec<u8>>;
}

/// What to keep of a trace.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Job {
    Summary { by: summary::By, tree: bool, window: Window },
    Gpu { window: Window },
    Ranks { window: Window },
}

/// Where a worker finds a trace.
#[derive(Serialize, Deserialize)]
pub(crate) enum Share {
    File(FileShare),
    Process(ProcessShare),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Task {
    pub job: Job,
    pub needs: Needs,
    pub share: Share,
    pub selection: Selection,
}

/// An [`Error`] on its way back.
#[derive(Serialize, Deserialize)]
struct Failure {
    message: String,
    os_code: Option<i32>,
    ends_all: bool,
}

/// Does a task, and gives the reply, which may be that it failed.
pub fn run(task: &[u8]) -> Vec<u8> {
    let reduce = || {
        let Task { job, needs, share, selection } = wire::decode(task)?;
        let traces = match share {
            Share::File(file) => chrome::load(&file.into(), needs, chrome::CHUNK_BYTES, &|_| {})?,
            Share::Process(process) => vec![process.open()?.into()],
        };
        Ok(match job {
            Job::Summary { by, tree, window } => {
                let options = summary::Options { by, tree, window, ..Default::default() };
                reply(Reduced::of(&traces, &selection, |trace| summary::Gathered::of(trace, &options)))
            }
            Job::Gpu { window } => {
                reply(Reduced::of(&traces, &selection, |trace| gpu::Partial::of(trace, window)))
            }
            Job::Ranks { window } => {
                reply(Reduced::of(&traces, &selection, |trace| ranks::Partial::of(trace, window, needs)))
            }
        })
    };
    reduce().unwrap_or_else(|error| reply::<()>(Err(error)))
}

fn reply<R: Serialize>(result: Result<Reduced<R>, Error>) -> Vec<u8> {
    wire::encode(&result.map_err(|error| Failure {
        message: error.to_string(),
        os_code: error.os_code(),
        ends_all: error.ends_all(),
    }))
}

pub(crate) fn read_reply<R: DeserializeOwned>(reply: &[u8]) -> Result<Reduced<R>, Error> {
    wire::decode::<Result<_, Failure>>(reply)?
        .map_err(|Failure { message, os_code, ends_all }| Error::Retold { message, os_code, ends_all })
}
