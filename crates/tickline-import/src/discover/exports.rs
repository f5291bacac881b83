//! Our own Perfetto exports in a subfolder that is not searched, which are a loss only if their sources are not read.

use std::path::PathBuf;

use foldhash::HashMap;
use tickline_trace::model::Error;
use tickline_trace::model::health::Health;
use tickline_trace::model::identity::Identity;

use crate::source::Source;

pub struct Export {
    path: PathBuf,
    sources: Vec<Identity>,
}

impl Export {
    /// None if the file is no such export.
    pub fn of(file: &Source) -> Option<Self> {
        let sources = crate::perfetto::read_sources(file.text(&|_| {}).ok()?)?;
        Some(Self { path: file.path().into(), sources })
    }

    fn as_error(&self) -> Error {
        let why = "is in a subfolder that was not searched, and was exported from a trace that is not among the inputs";
        Error::Skipped { path: self.path.clone(), why: why.into() }
    }
}

/// Tells of each of `exports` whether `traces` hold its events.
pub fn report<'a>(exports: &[Export], traces: impl Iterator<Item = &'a Identity>, health: &mut Health) {
    let mut by_key = HashMap::<u64, Vec<&Identity>>::default();
    for trace in traces.filter(|_| !exports.is_empty()) {
        trace.pieces.iter().chain([&trace.key]).for_each(|&key| by_key.entry(key).or_default().push(trace));
    }
    let is_read = |source: &Identity| {
        let mut alike = by_key.get(&source.key).into_iter().flatten();
        alike.any(|trace| trace.agrees_with(source) && trace.covers(source))
    };
    for export in exports {
        if export.sources.iter().all(is_read) {
            health.note(
                "export_skipped",
                format!("{} was skipped as an export of what was read", export.path.display()),
            );
        } else {
            tickline_trace::model::error::report_unread(&export.as_error(), health);
        }
    }
}
