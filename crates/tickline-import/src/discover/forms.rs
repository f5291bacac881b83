//! Finds the traces that are a poorer form of another: the same run in a format that says less.
//!
//! A tool's formats differ in details, so unlike a copy such a trace need not be wholly in the other.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashMap;
use tickline_trace::model::identity::differ;
use tickline_trace::model::outline::{Outline, SAMPLE};

use super::repeats::Candidate;

/// By the place of each among `candidates`, that of the trace to read in its stead.
pub fn superseded(candidates: &[(usize, Candidate)]) -> BTreeMap<usize, usize> {
    let mut found = BTreeMap::new();
    if candidates.windows(2).all(|pair| pair[0].1.richness == pair[1].1.richness) {
        return found;
    }
    let files = (candidates.iter().enumerate()).filter_map(|(place, (_, file))| {
        let is_original = |outline: &&Outline| !outline.is_recorded && !file.identity.is_derived;
        Some((place, file, file.outline.as_ref().filter(is_original)?))
    });
    let mut files: Vec<_> = files.collect();
    files.sort_by_key(|(_, file, _)| (file.identity.is_damaged, Reverse(file.richness)));
    // By a range that it has drawn, the first of those that are read.
    let mut drawn_by = HashMap::<u64, usize>::default();
    for (index, &(place, file, outline)) in files.iter().enumerate() {
        let mut shared = BTreeMap::<usize, usize>::new();
        (outline.sample.iter().filter_map(|range| drawn_by.get(range)))
            .for_each(|&other| *shared.entry(other).or_default() += 1);
        let holds_it = |&(other, count): &(usize, usize)| {
            let (_, better, its) = files[other];
            // A sample has the least digests, so it speaks for all up to its last.
            let known = its.sample.get(SAMPLE - 1).copied().unwrap_or(u64::MAX);
            better.richness != file.richness
                && !differ(&better.identity.rank, &file.identity.rank)
                && 4 * count >= 3 * outline.sample.partition_point(|&range| range <= known)
        };
        match shared.into_iter().find(holds_it) {
            Some((other, _)) => _ = found.insert(place, files[other].0),
            None => outline.sample.iter().for_each(|&range| _ = drawn_by.entry(range).or_insert(index)),
        }
    }
    found
}
