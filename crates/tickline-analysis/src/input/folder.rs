//! Sorts the entries of a folder into traces, recordings and the rest.

use std::cmp::Ordering;
use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use crate::chrome::{self, Source};
use crate::health::Health;
use crate::{Error, cancel, recording};

/// How many entries a note names.
const NAMED: usize = 3;

/// TensorBoard's traces are four folders down, in `RUN/plugins/profile/DATE`.
const MAX_DEPTH: usize = 5;

pub enum Entry {
    Recording(PathBuf),
    Json(Source),
}

/// What a search has met so far.
#[derive(Default)]
struct Found {
    entries: Vec<Entry>,
    /// The folders that hold the entries.
    folders: Vec<PathBuf>,
    skipped: Vec<PathBuf>,
    /// Gzip files beside a trace of the same name.
    twins: Vec<PathBuf>,
    failures: Vec<Error>,
}

/// The traces and recordings in `folder`, or else below it, in natural order. There is at least one.
pub fn entries(folder: &Path, health: &mut Health) -> Result<Vec<Entry>, Error> {
    let mut found = Found::default();
    found.search(folder, MAX_DEPTH)?;
    if found.entries.is_empty() {
        let why = format!(
            "it is a folder with no recording and no Chrome JSON trace in it or up to {MAX_DEPTH} folders down"
        );
        return Err(found
            .failures
            .into_iter()
            .next()
            .unwrap_or(Error::NotATrace { path: folder.into(), why }));
    }
    found.failures.iter().for_each(|error| super::report_unread(error, health));
    found.folders.retain(|holder| holder != folder);
    for (what, paths) in [
        ("read the traces in these subfolders of", &found.folders),
        ("skipped as a copy of the trace without `.gz` in", &found.twins),
        ("skipped what is no trace in", &found.skipped),
    ] {
        if !paths.is_empty() {
            health.note(format!("{what} {}: {}", folder.display(), listed(paths, folder)));
        }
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
        let has_trace = examined.iter().any(|examined| matches!(examined, Ok(Some(_))));
        self.folders.extend(has_trace.then(|| folder.into()));
        // A name comes before the same name with `.gz`.
        let mut traces = HashSet::new();
        for (path, examined) in paths.into_iter().zip(examined) {
            let is_twin =
                path.extension() == Some("gz".as_ref()) && traces.contains(&path.with_extension(""));
            match examined {
                Ok(Some(_)) if is_twin => self.twins.push(path),
                Ok(Some(entry)) => {
                    self.entries.push(entry);
                    traces.insert(path);
                }
                // A link may lead in a circle, or to traces that are found anyway.
                Ok(None) if !has_trace && depth > 0 && path.is_dir() && !path.is_symlink() => {
                    let failure = self.search(&path, depth - 1).err();
                    self.failures.extend(failure);
                }
                Ok(None) | Err(Error::NotATrace { .. }) => self.skipped.push(path),
                // A rank that crashed before its first event leaves nothing but its name to tell by.
                Err(error) if is_named_as_trace(&path) => self.failures.push(error),
                Err(_) => self.skipped.push(path),
            }
        }
        Ok(())
    }
}

fn is_named_as_trace(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    // macOS keeps the attributes of `NAME` in `._NAME`.
    (name.ends_with(".json") || name.ends_with(".json.gz")) && !name.starts_with("._")
}

fn listed(paths: &[PathBuf], folder: &Path) -> String {
    let names =
        paths.iter().take(NAMED).map(|path| path.strip_prefix(folder).unwrap_or(path).to_string_lossy());
    let names = names.collect::<Vec<_>>().join(", ");
    if paths.len() > NAMED { format!("{names} and {} more", paths.len() - NAMED) } else { names }
}

fn examine(path: &Path) -> Result<Option<Entry>, Error> {
    let metadata = path.metadata().map_err(Error::read(path))?;
    if !metadata.is_file() {
        return Ok(recording::is_recording(path).then(|| Entry::Recording(path.into())));
    }
    let source = Source::open(path)?;
    chrome::check(&source)?;
    Ok(Some(Entry::Json(source)))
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
