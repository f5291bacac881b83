//! Sorts the entries of a folder into traces, recordings and the rest.

use std::cmp::Ordering;
use std::fs;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use crate::chrome::{self, Source};
use crate::health::Health;
use crate::{Error, recording};

/// How many skipped entries a note names.
const NAMED: usize = 3;

pub enum Entry {
    Recording(PathBuf),
    Json(Source),
}

/// The traces and recordings in `folder`, in natural order. There is at least one.
pub fn entries(folder: &Path, health: &mut Health) -> Result<Vec<Entry>, Error> {
    let listing = fs::read_dir(folder).and_then(|listing| listing.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = listing.map_err(Error::read(folder))?;
    paths.sort_by(|a, b| natural_order(a, b));
    let examined: Vec<_> = paths.par_iter().map(|path| examine(path)).collect();
    let (mut entries, mut skipped, mut failures) = (Vec::new(), Vec::new(), Vec::new());
    for (path, examined) in paths.iter().zip(examined) {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        match examined {
            Ok(Some(entry)) => entries.push(entry),
            Ok(None) | Err(Error::NotATrace { .. }) => skipped.push(name),
            // A rank that crashed before its first event leaves nothing but its name to tell by.
            Err(error) if name.ends_with(".json") || name.ends_with(".json.gz") => failures.push(error),
            Err(_) => skipped.push(name),
        }
    }
    if entries.is_empty() {
        let why = "it is a folder with no recording and no Chrome JSON trace directly in it".into();
        return Err(failures.into_iter().next().unwrap_or(Error::NotATrace { path: folder.into(), why }));
    }
    failures.iter().for_each(|error| super::report_unread(error, health));
    if !skipped.is_empty() {
        let more = skipped.len().saturating_sub(NAMED);
        let names = skipped[..skipped.len() - more].join(", ");
        let more = if more > 0 { format!(" and {more} more") } else { String::new() };
        health.note(format!("skipped what is no trace in {}: {names}{more}", folder.display()));
    }
    Ok(entries)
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
