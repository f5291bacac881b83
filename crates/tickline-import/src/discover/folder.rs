//! Sorts the entries of a folder into traces, recordings and the rest.

use std::cmp::Ordering;
use std::collections::{HashSet, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use tickline_format::layout::MARKER;
use tickline_trace::model::health::Health;
use tickline_trace::model::{Error, cancel};
use tickline_trace::recording;

use super::exports::Export;
use super::foreign;
use crate::formats;
use crate::source::Source;

/// How many entries a note names.
const NAMED: usize = 3;

/// TensorBoard's traces are four folders down, in `RUN/plugins/profile/DATE`.
const MAX_DEPTH: usize = 5;

/// How many entries below a subfolder that is not searched are looked at for a trace.
const MAX_GLANCES: usize = 10_000;

/// An event's phase and time alone take this much.
const SHORTEST_TRACE_BYTES: u64 = 16;

pub enum Entry {
    Recording(PathBuf),
    File(Source),
}

impl Entry {
    /// Where it really is, unless it is a pipe.
    pub fn real_path(&self) -> Option<PathBuf> {
        match self {
            Self::Recording(folder) => folder.canonicalize().ok(),
            Self::File(source) => source.length().and_then(|_| source.path().canonicalize().ok()),
        }
    }
}

enum Examined {
    Trace(Entry),
    /// A trace that cannot be read.
    Failed(Error),
    Folder,
    Other,
}

/// What a search has met so far.
#[derive(Default)]
struct Found {
    entries: Vec<Entry>,
    /// The folders that hold the entries.
    folders: Vec<PathBuf>,
    skipped: Vec<PathBuf>,
    /// The subfolders that were not searched.
    passed: Vec<PathBuf>,
    /// Files in another format that have the events of a trace beside them.
    twins: Vec<PathBuf>,
    exports: Vec<Export>,
    failures: Vec<Error>,
}

/// The traces and recordings in `folder`, or else below it, in natural order. There is at least one.
/// Our Perfetto exports in subfolders that are not searched go to `exports`.
pub fn entries(folder: &Path, exports: &mut Vec<Export>, health: &mut Health) -> Result<Vec<Entry>, Error> {
    let mut found = Found::default();
    found.search(folder, MAX_DEPTH)?;
    if found.entries.is_empty() {
        let why =
            format!("it is a folder with no recording and no trace in it or up to {MAX_DEPTH} folders down");
        return Err(found
            .failures
            .into_iter()
            .next()
            .unwrap_or(Error::NotATrace { path: folder.into(), why }));
    }
    found.look_into_passed()?;
    exports.append(&mut found.exports);
    found.failures.iter().for_each(|error| tickline_trace::model::error::report_unread(error, health));
    found.folders.retain(|holder| holder != folder);
    let sentence = |what: &str, paths: &[PathBuf]| {
        (!paths.is_empty()).then(|| format!("{what} {}: {}", folder.display(), listed(paths, folder)))
    };
    if let Some(text) = sentence("read the traces in these subfolders of", &found.folders) {
        health.note("subfolders_read", text);
    }
    if let Some(text) = sentence("skipped as another form of a trace that was read in", &found.twins) {
        health.note("duplicate_trace", text);
    }
    if let Some(text) = sentence("skipped what is no trace in", &found.skipped) {
        health.note("other_files_skipped", text);
    }
    Ok(found.entries)
}

impl Found {
    /// Goes up to `depth` folders further down, as long as it finds no trace.
    fn search(&mut self, folder: &Path, depth: usize) -> Result<(), Error> {
        let listing =
            fs::read_dir(folder).and_then(|listing| listing.map(|entry| Ok(entry?.path())).collect());
        let mut paths: Vec<PathBuf> = listing.map_err(Error::read(folder))?;
        paths.sort_by(|a, b| natural_order(a, b));
        let examined: Vec<_> = paths.par_iter().map(|path| examine(path)).collect();
        cancel::check()?;
        let is_trace = |(_, examined): &(_, &Examined)| matches!(examined, Examined::Trace(_));
        let traces: HashSet<_> =
            paths.iter().zip(&examined).filter(is_trace).map(|(path, _)| path.clone()).collect();
        self.folders.extend((!traces.is_empty()).then(|| folder.into()));
        for (path, examined) in paths.into_iter().zip(examined) {
            match examined {
                Examined::Trace(entry) => self.entries.push(entry),
                Examined::Failed(_) if foreign::readable_twins(&path).any(|twin| traces.contains(&twin)) => {
                    self.twins.push(path);
                }
                Examined::Failed(error) => self.failures.push(error),
                // A link may lead in a circle, or to traces that are found anyway.
                Examined::Folder if traces.is_empty() && depth > 0 && !path.is_symlink() => {
                    let failure = self.search(&path, depth - 1).err();
                    self.failures.extend(failure);
                }
                Examined::Folder => self.passed.push(path),
                Examined::Other => self.skipped.push(path),
            }
        }
        Ok(())
    }

    /// A subfolder that was not searched is a loss if it has a trace that was not found in another way.
    fn look_into_passed(&mut self) -> Result<(), Error> {
        let mut seen: HashSet<PathBuf> = (self.entries.iter().filter_map(Entry::real_path))
            .chain(self.folders.iter().filter_map(|folder| folder.canonicalize().ok()))
            .collect();
        for folder in std::mem::take(&mut self.passed) {
            match first_trace(&folder, &mut seen, &mut self.exports)? {
                Some(path) => self.failures.push(Error::Skipped {
                    path,
                    why: format!("is in a subfolder that was not searched; give {} too", folder.display()),
                }),
                None => self.skipped.push(folder),
            }
        }
        Ok(())
    }
}

/// A trace below `folder` that has not been `seen`. This may be a data set or a whole Python environment, so
/// only so many entries are looked at, the nearest first, and only likely names are opened.
fn first_trace(
    folder: &Path,
    seen: &mut HashSet<PathBuf>,
    exports: &mut Vec<Export>,
) -> Result<Option<PathBuf>, Error> {
    let (mut waiting, mut allowed) = (VecDeque::from([folder.to_path_buf()]), MAX_GLANCES);
    while let Some(path) = waiting.pop_front() {
        cancel::check()?;
        let is_hidden = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        let is_folder = path.is_dir();
        let is_likely = !is_hidden && (is_folder || foreign::is_named_as_trace(&path));
        if !is_likely || !path.canonicalize().is_ok_and(|real| seen.insert(real)) {
            continue;
        }
        let is_trace = if is_folder { path.join(MARKER).is_file() } else { is_clearly_trace(&path, exports) };
        if is_trace {
            return Ok(Some(path));
        }
        let inside = fs::read_dir(&path).into_iter().flatten().flatten().take(allowed);
        let mut inside: Vec<PathBuf> = inside.map(|entry| entry.path()).collect();
        allowed -= inside.len();
        inside.sort();
        waiting.extend(inside);
    }
    Ok(None)
}

/// Any project has an empty list, or JSON with comments, somewhere. An export is put aside to be judged later.
fn is_clearly_trace(file: &Path, exports: &mut Vec<Export>) -> bool {
    match examine(file) {
        Examined::Trace(Entry::File(source)) => match Export::of(&source) {
            Some(export) => {
                exports.push(export);
                false
            }
            None => source.length() >= Some(SHORTEST_TRACE_BYTES),
        },
        Examined::Failed(_) => foreign::describe(file).is_some(),
        _ => false,
    }
}

fn listed(paths: &[PathBuf], folder: &Path) -> String {
    let names =
        paths.iter().take(NAMED).map(|path| path.strip_prefix(folder).unwrap_or(path).to_string_lossy());
    let names = names.collect::<Vec<_>>().join(", ");
    if paths.len() > NAMED { format!("{names} and {} more", paths.len() - NAMED) } else { names }
}

fn examine(path: &Path) -> Examined {
    let opened = match path.metadata() {
        Ok(metadata) if metadata.is_file() => {
            Source::open(path).and_then(|source| formats::check(&source).map(|()| source))
        }
        Ok(_) if recording::is_recording(path) => return Examined::Trace(Entry::Recording(path.into())),
        Ok(metadata) => return if metadata.is_dir() { Examined::Folder } else { Examined::Other },
        Err(cause) => Err(Error::read(path)(cause)),
    };
    match opened {
        Ok(source) => Examined::Trace(Entry::File(source)),
        Err(error @ Error::Skipped { .. }) => Examined::Failed(error),
        Err(error @ Error::Read { .. }) if foreign::is_named_as_trace(path) => Examined::Failed(error),
        // A rank that crashed before its first event leaves nothing but its name to tell by.
        Err(error) if foreign::is_named_as_json(path) && !matches!(error, Error::NotATrace { .. }) => {
            Examined::Failed(error)
        }
        Err(Error::Read { .. }) => Examined::Other,
        Err(_) => foreign::describe(path)
            .map_or(Examined::Other, |why| Examined::Failed(Error::Skipped { path: path.into(), why })),
    }
}

/// The order in which `rank2` comes before `rank10`.
fn natural_order(a: &Path, b: &Path) -> Ordering {
    fn parts(path: &Path) -> impl Iterator<Item = (usize, &[u8])> {
        let runs =
            path.as_os_str().as_encoded_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
        runs.map(|run| {
            let digits = &run[run.iter().take_while(|&&digit| digit == b'0').count()..];
            if run[0].is_ascii_digit() { (digits.len(), digits) } else { (usize::MAX, run) }
        })
    }
    parts(a).cmp(parts(b)).then_with(|| a.cmp(b))
}
