//! Finds the traces behind the paths that a user gave.
//!
//! A JSON file is read only when its turn comes and is let go afterwards, so that memory holds just the
//! files in flight. A lone file is kept for the next pass.

mod folder;
mod spread;

use std::collections::HashSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rayon::prelude::*;

use crate::chrome::{self, Source};
use crate::health::Health;
use crate::model::Needs;
use crate::recording::{self, Liveness, Recorded};
use crate::remote::Workers;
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
    Recorded(Recorded),
    Json(Source),
}

/// The traces to analyse.
pub struct Inputs {
    inputs: Vec<Input>,
    health: Health,
    /// The trace of the only JSON file, and what it was read for.
    kept: Mutex<Option<(Needs, Arc<Trace>)>>,
    progress: Option<Box<dyn Progress>>,
    workers: Option<Box<dyn Workers>>,
    chunk_bytes: usize,
}

impl Inputs {
    /// Opens each of `paths`: a recording, a JSON trace, a folder of them, or `-` for standard input.
    /// `liveness` says whether a recording's writers still run.
    pub fn open(paths: &[PathBuf], liveness: Liveness) -> Result<Self, Error> {
        // A wrong name is the user's to mend, unlike a file that a crash has left unreadable.
        for path in paths.iter().filter(|path| *path != Path::new("-")) {
            if let Some(cause) =
                path.metadata().err().filter(|cause| cause.kind() != ErrorKind::PermissionDenied)
            {
                return Err(Error::read(path)(cause));
            }
        }
        let mut health = Health::default();
        let entries = paths.iter().map(|path| entries(path, &mut health)).collect();
        let mut entries: Vec<Entry> = those_read(entries, &mut health)?.into_iter().flatten().collect();
        drop_repeats(&mut entries, &mut health);
        let open = |entry| match entry {
            Entry::Json(source) => Ok(vec![Input::Json(source)]),
            Entry::Recording(folder) => recording::open(&folder, liveness, &mut health)
                .map(|processes| processes.into_iter().map(Input::Recorded).collect()),
        };
        let opened = entries.into_iter().map(open).collect();
        Ok(Self {
            inputs: those_read(opened, &mut health)?.into_iter().flatten().collect(),
            health,
            kept: Mutex::default(),
            progress: None,
            workers: None,
            chunk_bytes: chrome::CHUNK_BYTES,
        })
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
        let mut tally = Tally::<()>::default();
        for input in &self.inputs {
            let health = match self.load(input, needs) {
                Ok(trace) => Ok(visit(&trace)?),
                Err(error) => Err(error),
            };
            tally.add(Tally::of(health.map(|health| ((), health)))?, |(), ()| {});
        }
        Ok(self.finish(tally)?.1)
    }

    /// Analyses the traces on all cores, and merges the results in the traces' order.
    pub fn reduce<R: Default + Send>(
        &self,
        needs: Needs,
        analyse: impl Fn(&Trace) -> Result<(R, Health), Error> + Sync + Send,
        merge: impl Fn(&mut R, R) + Sync + Send,
    ) -> Result<(R, Health), Error> {
        let _pass = self.begin_pass(needs);
        let analyse = |input| Tally::of(self.load(input, needs).and_then(|trace| analyse(&trace)));
        self.finish(self.inputs.par_iter().map(analyse).try_reduce(Tally::default, |mut all, more| {
            all.add(more, &merge);
            Ok(all)
        })?)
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
            Input::Recorded(process) => return process.trace(),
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

    fn finish<R>(&self, tally: Tally<R>) -> Result<(R, Health), Error> {
        let mut health = self.health.clone();
        health.merge(tally.health);
        report_failures(tally.failures, self.inputs.len(), &mut health)?;
        Ok((tally.result, health))
    }
}

/// What came of some traces.
#[derive(Default)]
struct Tally<R> {
    result: R,
    health: Health,
    failures: Vec<Error>,
}

impl<R: Default> Tally<R> {
    fn of(outcome: Result<(R, Health), Error>) -> Result<Self, Error> {
        match outcome {
            Ok((result, health)) => Ok(Self { result, health, failures: Vec::new() }),
            Err(error) if error.ends_all() => Err(error),
            Err(error) => Ok(Self { failures: vec![error], ..Self::default() }),
        }
    }

    fn add(&mut self, more: Self, merge: impl Fn(&mut R, R)) {
        merge(&mut self.result, more.result);
        self.health.merge(more.health);
        self.failures.extend(more.failures);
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

/// A pattern, a link or a folder may lead to a trace that is there already.
fn drop_repeats(entries: &mut Vec<Entry>, health: &mut Health) {
    let (before, mut seen) = (entries.len(), HashSet::new());
    entries.retain(|entry| {
        let path = match entry {
            Entry::Recording(folder) => Some(folder.as_path()),
            Entry::Json(source) => source.length().map(|_| source.path()),
        };
        path.and_then(|path| path.canonicalize().ok()).is_none_or(|path| seen.insert(path))
    });
    health.note_counted((before - entries.len()) as u64, "traces that were given again were read only once");
}

/// What cannot be read is a loss beside others, and an error alone.
fn report_failures(mut failures: Vec<Error>, tried: usize, health: &mut Health) -> Result<(), Error> {
    let all_failed = tried > 0 && failures.len() == tried;
    if let Some(index) = failures.iter().position(Error::ends_all).or(all_failed.then_some(0)) {
        return Err(failures.swap_remove(index));
    }
    failures.iter().for_each(|error| report_unread(error, health));
    Ok(())
}

/// The successes among `outcomes`. The failures are treated as in [`report_failures`].
pub(crate) fn those_read<T>(outcomes: Vec<Result<T, Error>>, health: &mut Health) -> Result<Vec<T>, Error> {
    let (tried, mut failures) = (outcomes.len(), Vec::new());
    let read =
        outcomes.into_iter().filter_map(|one| one.map_err(|error| failures.push(error)).ok()).collect();
    report_failures(failures, tried, health).map(|()| read)
}

fn report_unread(error: &Error, health: &mut Health) {
    health.lose(format!("a trace was left out: {error}"));
}
