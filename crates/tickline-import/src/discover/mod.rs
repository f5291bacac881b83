//! Finds the traces behind the paths that a user gave.
//!
//! A file is read only when its turn comes and is let go afterwards, so that memory holds just the
//! files in flight. A lone file is kept for the next pass.
//!
//! Whether a trace repeats another shows only once both have been read. So the first pass takes them all for
//! different, and is done again without the repeats if there were any.

mod exports;
mod folder;
mod foreign;
mod forms;
mod matching;
mod overlaps;
mod recorded;
mod repeats;
mod runs;
mod spread;
mod suspects;
mod tally;

use std::collections::{BTreeMap, HashSet};
use std::io::ErrorKind;
use std::ops::{Range, RangeInclusive};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use exports::Export;
use folder::Entry;
use rayon::prelude::*;
use recorded::Recorded;
pub use repeats::Selection;
use repeats::{Candidate, Repeats};
pub use spread::{Elsewhere, TraceLocator};
use suspects::Wanted;
pub use tally::Reduced;
use tally::Tally;
use tickline_trace::Trace;
use tickline_trace::model::error::{keep_readable, report_failures};
use tickline_trace::model::health::Health;
use tickline_trace::model::outline::EventDigest;
use tickline_trace::model::{Error, Needs, locked};
use tickline_trace::recording::{self, Liveness, Parts};

use crate::formats;
use crate::source::{CHUNK_BYTES, Reading, Source};

/// Hears how far the reading of files has come, in each pass over them.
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
    File(Source),
}

impl Input {
    fn has_only_samples(&self) -> bool {
        matches!(self, Self::Recorded(process) if process.has_only_samples)
    }
}

/// The traces of the only file, and what it was read for.
type Kept = (Needs, Vec<Arc<Trace>>);

/// The traces to analyse.
pub struct Inputs {
    inputs: Vec<Input>,
    health: Health,
    /// The inputs of each recording, and what concerns none of them.
    recordings: Vec<(Range<usize>, Health)>,
    exports: Vec<Export>,
    repeats: OnceLock<Repeats>,
    count: AtomicUsize,
    kept: Mutex<Option<Kept>>,
    progress: Option<Box<dyn Progress>>,
    chunk_bytes: usize,
}

impl Inputs {
    /// Opens each of `paths`: a recording, a trace, a folder of them, or `-` for standard input.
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
        let (mut health, mut exports) = (Health::default(), Vec::new());
        let entries = paths.iter().map(|path| entries(path, &mut exports, &mut health)).collect();
        let mut entries: Vec<Entry> = keep_readable(entries, &mut health)?.into_iter().flatten().collect();
        runs::keep_one_of_each(&mut entries, &mut health);
        drop_repeated_paths(&mut entries, &mut health);
        let is_alone = entries.len() == 1 && exports.is_empty();
        let repeats = if is_alone { Repeats::default().into() } else { OnceLock::new() };
        let open = |entry| match entry {
            Entry::File(source) => Ok((vec![Input::File(source)], None)),
            Entry::Recording(folder) => {
                let mut health = Health::default();
                let processes = recording::open(&folder, liveness, &mut health)?;
                Ok((processes.into_iter().map(Recorded::new).map(Input::Recorded).collect(), Some(health)))
            }
        };
        let (mut inputs, mut recordings) = (Vec::new(), Vec::new());
        for (more, health) in keep_readable(entries.into_iter().map(open).collect(), &mut health)? {
            recordings.extend(health.map(|health| (inputs.len()..inputs.len() + more.len(), health)));
            inputs.extend(more);
        }
        Ok(Self { health, recordings, exports, repeats, ..Self::of(inputs) })
    }

    /// The processes of one recording, which has been opened already.
    pub fn of_recording(processes: Vec<Parts>, health: Health) -> Self {
        Self { health, ..Self::of(processes.into_iter().map(Recorded::new).map(Input::Recorded).collect()) }
    }

    fn of(inputs: Vec<Input>) -> Self {
        Self {
            count: inputs.iter().filter(|input| !input.has_only_samples()).count().into(),
            inputs,
            health: Health::default(),
            recordings: Vec::new(),
            exports: Vec::new(),
            repeats: Repeats::default().into(),
            kept: Mutex::default(),
            progress: None,
            chunk_bytes: CHUNK_BYTES,
        }
    }

    /// Reports the reading of files to `progress`.
    pub fn with_progress(self, progress: impl Progress + 'static) -> Self {
        Self { progress: Some(Box::new(progress)), ..self }
    }

    /// Cuts JSON into chunks of about this size, which changes no result.
    pub fn with_chunk_bytes(self, bytes: usize) -> Self {
        Self { chunk_bytes: bytes.max(1), ..self }
    }

    /// How many traces there are, apart from processes that have only samples. Merged files and repeats show in
    /// it only as they are read.
    pub fn count(&self) -> usize {
        self.count.load(Ordering::Relaxed)
    }

    /// As [`Self::count`], with those processes.
    pub fn count_with_samples(&self) -> usize {
        self.count() + self.sampled_count(Needs { samples: true, ..Needs::default() })
    }

    fn sampled_count(&self, needs: Needs) -> usize {
        self.selections(needs).iter().filter(|(index, _)| self.inputs[*index].has_only_samples()).count()
    }

    /// The files, repeats included.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.sources().map(Source::path)
    }

    /// Visits the traces one after another, in order, and gives their merged health.
    pub fn visit<E: From<Error>>(
        &self,
        needs: Needs,
        mut visit: impl FnMut(&Trace) -> Result<Health, E>,
    ) -> Result<Health, E> {
        // A visit cannot be taken back, so the repeats are found ahead.
        if self.repeats.get().is_none() {
            let needs = if self.sources().nth(1).is_none() { needs } else { Needs::default() };
            let needs = Needs { samples: true, ..needs };
            let tally = self.reduce_once(needs, |_| Ok(((), Health::default())), |(), ()| {})?;
            self.find_repeats(tally.candidates)?;
        }
        let _pass = self.begin_pass(needs);
        let mut tally = Tally::<()>::default();
        for (index, selection) in self.selections(needs) {
            let outcome = match self.load(index, needs) {
                Ok(traces) => {
                    let results = selection.of(&traces).into_iter().map(|trace| Ok(((), visit(trace)?)));
                    Ok(Reduced { results: results.collect::<Result<_, E>>()?, candidates: Vec::new() })
                }
                Err(error) => Err(error),
            };
            tally.add(Tally::of(index, outcome, |(), ()| {})?, |(), ()| {});
        }
        Ok(self.finish(needs, tally)?.1)
    }

    /// Analyses the traces on all cores, and merges the results in the traces' order.
    pub fn reduce<R: Default + Send>(
        &self,
        needs: Needs,
        analyse: impl Fn(&Trace) -> Result<(R, Health), Error> + Sync + Send,
        merge: impl Fn(&mut R, R) + Sync + Send,
    ) -> Result<(R, Health), Error> {
        self.without_repeats(needs, || self.reduce_once(needs, &analyse, &merge))
    }

    fn reduce_once<R: Default + Send>(
        &self,
        needs: Needs,
        analyse: impl Fn(&Trace) -> Result<(R, Health), Error> + Sync + Send,
        merge: impl Fn(&mut R, R) + Sync + Send,
    ) -> Result<Tally<R>, Error> {
        let _pass = self.begin_pass(needs);
        let tally = |(index, selection)| {
            let reduced =
                self.load(index, needs).and_then(|traces| Reduced::of(&traces, &selection, &analyse));
            Tally::of(index, reduced, &merge)
        };
        self.selections(needs).into_par_iter().map(tally).try_reduce(Tally::default, |mut all, more| {
            all.add(more, &merge);
            Ok(all)
        })
    }

    /// The result of `pass`, which is made again if it was the first and has found repeats.
    fn without_repeats<R>(
        &self,
        needs: Needs,
        pass: impl Fn() -> Result<Tally<R>, Error>,
    ) -> Result<(R, Health), Error> {
        let (is_first, mut tally) = (self.repeats.get().is_none(), pass()?);
        let repeats = self.find_repeats(std::mem::take(&mut tally.candidates))?;
        if is_first && !repeats.is_empty() {
            self.count.store(self.selections(Needs::default()).len(), Ordering::Relaxed);
            drop(tally);
            tally = pass()?;
        }
        self.finish(needs, tally)
    }

    fn find_repeats(&self, candidates: Vec<(usize, Candidate)>) -> Result<&Repeats, Error> {
        if let Some(known) = self.repeats.get() {
            return Ok(known);
        }
        let mut of_exports = Health::default();
        exports::report(&self.exports, candidates.iter().map(|(_, one)| &one.identity), &mut of_exports);
        let mut repeats = Repeats::among(candidates, |inputs| self.digests(inputs))?;
        repeats.health.merge(of_exports);
        Ok(self.repeats.get_or_init(|| repeats))
    }

    /// Those of the events of each trace of `inputs`.
    fn digests(&self, inputs: Wanted) -> Result<BTreeMap<usize, Vec<Vec<EventDigest>>>, Error> {
        let _pass = if inputs.is_empty() { None } else { self.begin_pass(Needs::default()) };
        let of_input = |(index, times): (usize, RangeInclusive<_>)| {
            let traces = self.load(index, Needs::default())?;
            Ok((index, traces.iter().map(|trace| trace.digests(times.clone())).collect::<Result<_, _>>()?))
        };
        inputs.into_par_iter().map(of_input).collect()
    }

    /// The inputs that are to be read, by number.
    fn selections(&self, needs: Needs) -> Vec<(usize, Selection)> {
        let has_files = self.sources().next().is_some();
        let selection = |index| match self.repeats.get() {
            Some(repeats) => repeats.selection(index),
            None => Some(Selection { identify: true, has_files, ..Selection::default() }),
        };
        let is_needed = |&index: &usize| needs.samples || !self.inputs[index].has_only_samples();
        (0..self.inputs.len())
            .filter(is_needed)
            .filter_map(|index| {
                Some((index, Selection { needs_samples: needs.samples, ..selection(index)? }))
            })
            .collect()
    }

    fn sources(&self) -> impl Iterator<Item = &Source> {
        self.inputs
            .iter()
            .filter_map(|input| if let Input::File(source) = input { Some(source) } else { None })
    }

    /// The kept trace, which is let go first if it lacks what `needs` asks for.
    fn kept_for(&self, needs: Needs) -> MutexGuard<'_, Option<Kept>> {
        let mut kept = locked(&self.kept);
        kept.take_if(|(has, _)| !has.covers(needs));
        kept
    }

    fn begin_pass(&self, needs: Needs) -> Option<Pass<'_>> {
        let has_to_read = self.sources().next().is_some() && self.kept_for(needs).is_none();
        let progress = self.progress.as_deref().filter(|_| has_to_read)?;
        progress.begin(self.sources().map(Source::length).sum());
        Some(Pass(progress))
    }

    fn load(&self, index: usize, needs: Needs) -> Result<Vec<Arc<Trace>>, Error> {
        let source = match &self.inputs[index] {
            Input::Recorded(process) => return Ok(vec![process.trace()?]),
            Input::File(source) => source,
        };
        if let Some((_, traces)) = &*self.kept_for(needs) {
            return Ok(traces.clone());
        }
        let advance = |bytes| self.progress.iter().for_each(|progress| progress.advance(bytes));
        let traces =
            formats::load(source, needs, &Reading { chunk_bytes: self.chunk_bytes, advance: &advance })?;
        self.count.fetch_max(traces.len(), Ordering::Relaxed);
        if self.sources().nth(1).is_none() {
            *self.kept_for(needs) = Some((needs, traces.clone()));
        }
        Ok(traces)
    }

    fn finish<R>(&self, needs: Needs, tally: Tally<R>) -> Result<(R, Health), Error> {
        let mut health = self.health.clone();
        let repeats = self.repeats.get().expect("a pass has been made");
        for (inputs, of_recording) in &self.recordings {
            if inputs.is_empty() || inputs.clone().any(|index| repeats.selection(index).is_some()) {
                health.merge(of_recording.clone());
            }
        }
        health.merge(repeats.health.clone());
        health.merge(tally.health);
        let tried = tally.traces + tally.failures.len();
        self.count.store(tried.saturating_sub(self.sampled_count(needs)), Ordering::Relaxed);
        report_failures(tally.failures, tried, &mut health)?;
        Ok((tally.result, health))
    }
}

struct Pass<'a>(&'a dyn Progress);

impl Drop for Pass<'_> {
    fn drop(&mut self) {
        self.0.end();
    }
}

fn entries(path: &Path, exports: &mut Vec<Export>, health: &mut Health) -> Result<Vec<Entry>, Error> {
    if path == "-" || !path.is_dir() {
        let source = Source::open(path)?;
        formats::check(&source)?;
        Ok(vec![Entry::File(source)])
    } else if recording::is_recording(path) {
        Ok(vec![Entry::Recording(path.into())])
    } else {
        folder::entries(path, exports, health)
    }
}

/// A pattern, a link or a folder may lead to a trace that is there already.
fn drop_repeated_paths(entries: &mut Vec<Entry>, health: &mut Health) {
    let (before, mut seen) = (entries.len(), HashSet::new());
    entries.retain(|entry| entry.real_path().is_none_or(|path| seen.insert(path)));
    health.note_counted(
        "duplicate_trace",
        (before - entries.len()) as u64,
        "traces that were given again were read only once",
    );
}
