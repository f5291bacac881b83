//! Finds the traces behind the paths that a user gave.
//!
//! A JSON file is read only when its turn comes and is let go afterwards, so that memory holds just the
//! files in flight. A lone file is kept for the next pass.

mod folder;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rayon::prelude::*;

use crate::chrome::{self, Source};
use crate::health::Health;
use crate::model::Needs;
use crate::recording::{self, Liveness};
use crate::{Error, Trace};
use folder::Entry;

/// Hears how far the reading of JSON files has come, in each pass over them.
pub trait Progress: Send + Sync {
    /// A pass begins. A pipe leaves its number of bytes unknown.
    fn begin(&self, bytes: Option<u64>);

    /// That many more bytes have been read.
    fn advance(&self, bytes: u64);

    /// The pass is over, whether or not it read everything.
    fn end(&self);
}

enum Input {
    Recorded(Arc<Trace>),
    Json(Source),
}

/// The traces to analyse.
pub struct Inputs {
    inputs: Vec<Input>,
    health: Health,
    /// The trace of the only JSON file, and what it was read for.
    kept: Mutex<Option<(Needs, Arc<Trace>)>>,
    progress: Option<Box<dyn Progress>>,
    chunk_bytes: usize,
}

impl Inputs {
    /// Opens each of `paths`: a recording, a JSON trace, a folder of them, or `-` for standard input.
    /// `liveness` says whether a recording's writers still run.
    pub fn open(paths: &[PathBuf], liveness: Liveness) -> Result<Self, Error> {
        let (mut inputs, mut health) = (Vec::new(), Health::default());
        for path in paths {
            for entry in entries(path, &mut health)? {
                match entry {
                    Entry::Json(source) => inputs.push(Input::Json(source)),
                    Entry::Recording(folder) => {
                        let traces = recording::open(&folder, liveness, &mut health)?;
                        inputs.extend(traces.into_iter().map(Arc::new).map(Input::Recorded));
                    }
                }
            }
        }
        Ok(Self { inputs, health, kept: Mutex::default(), progress: None, chunk_bytes: chrome::CHUNK_BYTES })
    }

    /// Reports the reading of JSON files to `progress`.
    pub fn with_progress(self, progress: impl Progress + 'static) -> Self {
        Self { progress: Some(Box::new(progress)), ..self }
    }

    /// Cuts JSON into chunks of about this size, which changes no result.
    pub fn with_chunk_bytes(self, bytes: usize) -> Self {
        Self { chunk_bytes: bytes.max(1), ..self }
    }

    /// How many traces there are.
    pub fn count(&self) -> usize {
        self.inputs.len()
    }

    /// Visits the traces one after another, in order, and gives their merged health.
    pub fn visit<E: From<Error>>(
        &self,
        needs: Needs,
        mut visit: impl FnMut(&Trace) -> Result<Health, E>,
    ) -> Result<Health, E> {
        let _pass = self.begin_pass(needs);
        let (mut health, mut failures) = (self.health.clone(), Vec::new());
        for input in &self.inputs {
            match self.load(input, needs) {
                Ok(trace) => health.merge(visit(&trace)?),
                Err(error) => failures.push(error),
            }
        }
        Ok(self.with_failures(health, failures)?)
    }

    /// Analyses the traces on all cores, and merges the results in the traces' order.
    pub fn reduce<R: Default + Send>(
        &self,
        needs: Needs,
        analyse: impl Fn(&Trace) -> Result<(R, Health), Error> + Sync + Send,
        merge: impl Fn(&mut R, R) + Sync + Send,
    ) -> Result<(R, Health), Error> {
        let _pass = self.begin_pass(needs);
        let analyse = |input| match self.load(input, needs) {
            Ok(trace) => analyse(&trace).map(|(result, health)| (result, health, Vec::new())),
            Err(error) => Ok((R::default(), Health::default(), vec![error])),
        };
        let (result, found, failures) =
            self.inputs.par_iter().map(analyse).try_reduce(Default::default, |mut all, one| {
                merge(&mut all.0, one.0);
                all.1.merge(one.1);
                all.2.extend(one.2);
                Ok(all)
            })?;
        let mut health = self.health.clone();
        health.merge(found);
        Ok((result, self.with_failures(health, failures)?))
    }

    fn sources(&self) -> impl Iterator<Item = &Source> {
        self.inputs
            .iter()
            .filter_map(|input| if let Input::Json(source) = input { Some(source) } else { None })
    }

    /// The kept trace, which is let go first if it lacks what `needs` asks for.
    fn kept_for(&self, needs: Needs) -> MutexGuard<'_, Option<(Needs, Arc<Trace>)>> {
        let mut kept = self.kept.lock().unwrap_or_else(PoisonError::into_inner);
        kept.take_if(|(has, _)| (needs.args && !has.args) || (needs.shapes && !has.shapes));
        kept
    }

    fn begin_pass(&self, needs: Needs) -> Option<Pass<'_>> {
        let has_to_read = self.sources().next().is_some() && self.kept_for(needs).is_none();
        let progress = self.progress.as_deref().filter(|_| has_to_read)?;
        progress.begin(self.sources().map(Source::length).sum());
        Some(Pass(progress))
    }

    fn load(&self, input: &Input, needs: Needs) -> Result<Arc<Trace>, Error> {
        let source = match input {
            Input::Recorded(trace) => return Ok(trace.clone()),
            Input::Json(source) => source,
        };
        if let Some((_, trace)) = &*self.kept_for(needs) {
            return Ok(trace.clone());
        }
        let advance = |bytes| self.progress.iter().for_each(|progress| progress.advance(bytes));
        let trace = Arc::new(chrome::load(source, needs, self.chunk_bytes, &advance)?);
        if self.sources().nth(1).is_none() {
            *self.kept_for(needs) = Some((needs, trace.clone()));
        }
        Ok(trace)
    }

    /// A trace that cannot be read is a loss beside others, and an error alone.
    fn with_failures(&self, mut health: Health, mut failures: Vec<Error>) -> Result<Health, Error> {
        // A full temporary folder is no fault of a trace.
        let no_room = failures.iter().position(|error| matches!(error, Error::Spool(_)));
        let all_failed = !failures.is_empty() && failures.len() == self.inputs.len();
        if let Some(index) = no_room.or(all_failed.then_some(0)) {
            return Err(failures.swap_remove(index));
        }
        failures.iter().for_each(|error| report_unread(error, &mut health));
        Ok(health)
    }
}

struct Pass<'a>(&'a dyn Progress);

impl Drop for Pass<'_> {
    fn drop(&mut self) {
        self.0.end();
    }
}

fn entries(path: &Path, health: &mut Health) -> Result<Vec<Entry>, Error> {
    if path == "-" || !path.is_dir() {
        let source = Source::open(path)?;
        chrome::check(&source)?;
        Ok(vec![Entry::Json(source)])
    } else if recording::is_recording(path) {
        Ok(vec![Entry::Recording(path.into())])
    } else {
        folder::entries(path, health)
    }
}

fn report_unread(error: &Error, health: &mut Health) {
    health.lose(format!("a trace was left out: {error}"));
}
