//! A process of a recording, which becomes a trace when it is first read.
//!
//! That step goes through all of its device work, so it is left to the core or the worker that reads it.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::process::{self, Timed};
use super::share::{Fate, ProcessShare};
use crate::model::Ns;
use crate::{Error, Trace};

/// A process's indexed streams, and what the rest of the recording says of it.
pub struct Parts {
    pub folder: PathBuf,
    pub origin: Ns,
    pub streams: Vec<Timed>,
    pub fate: Fate,
}

enum State {
    Unread(Parts),
    Read(Arc<Trace>),
    Failed(String),
}

pub struct Recorded(Mutex<State>);

impl Recorded {
    pub fn new(parts: Parts) -> Self {
        Self(Mutex::new(State::Unread(parts)))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn trace(&self) -> Result<Arc<Trace>, Error> {
        let mut state = self.state();
        let trace = match std::mem::replace(&mut *state, State::Failed("an internal error".into())) {
            State::Unread(Parts { folder, origin, streams, fate }) => {
                process::trace(&folder, origin, streams, fate).map(Arc::new)
            }
            State::Read(trace) => Ok(trace),
            State::Failed(message) => Err(Error::Retold { message, os_code: None, ends_all: false }),
        };
        *state = trace
            .as_ref()
            .map_or_else(|error| State::Failed(error.to_string()), |trace| State::Read(trace.clone()));
        trace
    }

    /// None if it is better read here.
    pub fn share(&self) -> Option<ProcessShare> {
        if let State::Unread(parts) = &*self.state() { ProcessShare::of(parts) } else { None }
    }
}
