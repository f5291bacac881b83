//! Lines up the sampled time of the user's functions. Lines would not do, since an edit moves them.

use foldhash::HashSet;
use tickline_trace::model::Interner;

use super::{Change, FunctionChange};
use crate::summary::{PartKind, Summary};

/// A sampled time.
#[derive(Clone, Copy, Default)]
struct Time {
    time_s: f64,
    /// The square of its error.
    doubt: f64,
}

/// One function in each pair of summaries.
pub struct Series<'a> {
    name: &'a str,
    /// The line of the last run that took most of it, and that line's time.
    heaviest: Option<(String, f64)>,
    pairs: Vec<[Time; 2]>,
}

/// What holds up the main thread or uses another's CPU, each with its name, its file and its line.
fn parts(summary: &Summary) -> impl Iterator<Item = ([&str; 2], Option<String>, Time)> {
    let lines = summary.sampled.lines.iter().map(|line| {
        let time_s = (line.main_s + line.elsewhere.running_s - line.import_s).max(0.0);
        let time = Time { time_s, doubt: line.error_s.powi(2) * time_s / line.wall_s.max(f64::MIN_POSITIVE) };
        ([&line.function[..], &line.file], line.line.map(|number| format!("{}:{number}", line.file)), time)
    });
    let members = summary.sampled.members as f64;
    let others = summary.sampled.wall_parts.iter();
    let others =
        others.filter(|part| matches!(part.kind, PartKind::StartUp | PartKind::Program | PartKind::Exit));
    lines.chain(others.map(move |part| {
        let doubt = (part.error_s.unwrap_or(0.0) * members).powi(2);
        ([&part.name[..], ""], None, Time { time_s: part.wall_s * members, doubt })
    }))
}

/// The ends of a path that are whole names, the longest first.
fn endings(path: &str) -> impl Iterator<Item = &str> {
    [path].into_iter().chain(path.match_indices('/').map(|(slash, _)| &path[slash + 1..]))
}

/// Nothing unless all summaries have samples.
pub fn line_up<'a>(pairs: &[[&'a Summary; 2]]) -> Vec<Series<'a>> {
    if pairs.as_flattened().iter().any(|summary| summary.sampled.sample_rate_hz.is_none()) {
        return Vec::new();
    }
    let files = [0, 1].map(|side| {
        let lines = pairs.iter().flat_map(|pair| &pair[side].sampled.lines);
        HashSet::from_iter(lines.flat_map(|line| endings(&line.file)))
    });
    let mut names = Interner::<_, Series>::default();
    for side in 0..2 {
        names
            .values_mut()
            .filter_map(|series| series.heaviest.as_mut())
            .for_each(|(_, time_s)| *time_s = 0.0);
        for (index, pair) in pairs.iter().enumerate() {
            for ([name, file], location, time) in parts(pair[side]).filter(|(.., time)| time.time_s > 0.0) {
                let empty = || Series { name, heaviest: None, pairs: vec![Default::default(); pairs.len()] };
                // The sides may be in different folders. A file that only one has may have been renamed.
                let shared = endings(file).find(|ending| files[1 - side].contains(ending));
                let series = names.entry((name, shared)).or_insert_with(empty);
                series.pairs[index][side].time_s += time.time_s;
                series.pairs[index][side].doubt += time.doubt;
                if series.heaviest.as_ref().is_none_or(|&(_, most_s)| time.time_s > most_s) {
                    series.heaviest = location.map(|location| (location, time.time_s));
                }
            }
        }
    }
    names.into_values().collect()
}

impl Series<'_> {
    pub fn times(&self) -> Vec<[f64; 2]> {
        self.pairs.iter().map(|pair| pair.map(|side| side.time_s)).collect()
    }

    pub fn errors(&self) -> Vec<[f64; 2]> {
        self.pairs.iter().map(|pair| pair.map(|side| side.doubt.sqrt())).collect()
    }

    /// The error that sampling gives the difference of the two sides' means.
    pub fn error_s(&self) -> f64 {
        self.pairs.as_flattened().iter().map(|side| side.doubt).sum::<f64>().sqrt() / self.pairs.len() as f64
    }

    pub fn row(&self, change: Change) -> FunctionChange {
        let location = self.heaviest.as_ref().map(|(location, _)| location.clone());
        FunctionChange { name: self.name.into(), location, change, error_s: self.error_s() }
    }
}
