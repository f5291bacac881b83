//! A process of a recording, which becomes a trace when it is first read.

use std::sync::{Arc, Mutex, MutexGuard};

use tickline_trace::Trace;
use tickline_trace::model::{Error, locked};
use tickline_trace::recording::{self, Parts, ProcessLocator};

use crate::dialect;

enum State {
    Unread(Parts),
    Read(Arc<Trace>),
    Failed(String),
}

pub struct Recorded {
    state: Mutex<State>,
    pub has_only_samples: bool,
}

impl Recorded {
    pub fn new(parts: Parts) -> Self {
        Self { has_only_samples: parts.streams.is_empty(), state: Mutex::new(State::Unread(parts)) }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        locked(&self.state)
    }

    pub fn trace(&self) -> Result<Arc<Trace>, Error> {
        let mut state = self.state();
        let trace = match std::mem::replace(&mut *state, State::Failed("an internal error".into())) {
            State::Unread(parts) => read(parts),
            State::Read(trace) => Ok(trace),
            State::Failed(message) => Err(Error::Remote { message, os_code: None, is_fatal: false }),
        };
        *state = trace
            .as_ref()
            .map_or_else(|error| State::Failed(error.to_string()), |trace| State::Read(trace.clone()));
        trace
    }

    /// None if it is better read here.
    pub fn locator(&self) -> Option<ProcessLocator> {
        if let State::Unread(parts) = &*self.state() { ProcessLocator::of(parts) } else { None }
    }
}

pub fn read(parts: Parts) -> Result<Arc<Trace>, Error> {
    let (mut header, events) = recording::read(parts)?;
    header.metadata = dialect::metadata::properties(&header.catalog);
    dialect::interpret(&mut header);
    Ok(Arc::new(Trace::of_recording(header, events)))
}
