//! Decides which traces are left out because others hold their events.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};
use tickline_trace::model::Error;
use tickline_trace::model::health::Health;
use tickline_trace::model::identity::Identity;
use tickline_trace::model::outline::{EventDigest, Outline};

use super::forms;
use super::overlaps::Overlaps;
use super::suspects::{Suspects, Wanted};

/// One trace of an input. A merged file has several.
#[derive(Serialize, Deserialize)]
pub struct Candidate {
    /// Its place in its input, and how many that has.
    pub part: (usize, usize),
    /// What a note calls it.
    pub name: String,
    pub identity: Identity,
    pub outline: Option<Outline>,
    pub richness: u8,
}

/// What to do with the traces of one input.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Selection {
    /// Their identities are wanted.
    pub identify: bool,
    /// There are imported files. Without any, identities tell all, and no outline is wanted.
    pub has_files: bool,
    /// The places of those that are repeats, in order.
    pub left_out: Vec<usize>,
    /// Those that have only samples are wanted too.
    pub needs_samples: bool,
}

#[derive(Default)]
pub struct Repeats {
    /// By input, the places of its repeats and the number of its traces.
    left_out: HashMap<usize, (Vec<usize>, usize)>,
    pub health: Health,
}

/// Of traces with the same events, the least in this order is read.
fn preference(of: &Identity) -> impl Ord + use<> {
    let width = of.span.end.abs_diff(of.span.start);
    (of.is_thinned, Reverse(width), Reverse(of.size), of.is_damaged, of.rank.is_none(), of.is_derived)
}

impl Repeats {
    /// Each candidate comes with the number of its input, in order. `digests` reads the events of some inputs.
    pub fn among(
        mut candidates: Vec<(usize, Candidate)>,
        digests: impl FnOnce(Wanted) -> Result<BTreeMap<usize, Vec<Vec<EventDigest>>>, Error>,
    ) -> Result<Self, Error> {
        candidates.sort_by_key(|(_, candidate)| preference(&candidate.identity));
        let mut repeats = Self::default();
        // The indices of the candidates that are read, by key and rank.
        let mut read = BTreeMap::<(u64, Option<u32>), Vec<usize>>::new();
        // A trace stands for at most one trace of each other input.
        let mut matched = HashSet::default();
        let forms = forms::superseded(&candidates);
        let mut held_by: BTreeMap<_, _> = forms.iter().map(|(&poorer, &read)| (poorer, vec![read])).collect();
        for (index, (input, Candidate { name, identity, .. })) in candidates.iter().enumerate() {
            if forms.contains_key(&index) {
                continue;
            }
            let &Identity { key, rank, .. } = identity;
            let ranks = (key, Some(rank.unwrap_or(0)))..=(key, Some(rank.unwrap_or(u32::MAX)));
            let with_key = read.range(ranks).map(|(_, list)| list).chain(read.get(&(key, None)));
            let mut alike = with_key.flatten().map(|&other| (other, &candidates[other])).filter(
                |(_, (other_input, other))| other_input != input && other.identity.agrees_with(identity),
            );
            let stands_for_it = |&(other, (_, candidate)): &(usize, &(usize, Candidate))| {
                candidate.identity.covers(identity) && matched.insert((other, *input))
            };
            if let Some((original, _)) = alike.clone().find(stands_for_it) {
                held_by.insert(index, vec![original]);
                continue;
            }
            let in_part = |other: &Identity| other.overlaps(identity) && !other.covers(identity);
            if let Some((_, (_, other))) = alike.find(|(_, (_, other))| in_part(&other.identity)) {
                repeats.health.lose(
                    "events_count_twice",
                    format!(
                        "{name} and {} are overlapping parts of one run, so some events may count twice",
                        other.name
                    ),
                );
            }
            for &key in identity.pieces.iter().chain([&key]) {
                read.entry((key, rank)).or_default().push(index);
            }
        }
        let suspects =
            Suspects::among(candidates.iter().enumerate().filter(|(index, _)| !held_by.contains_key(index)));
        let overlaps = Overlaps::among(&suspects, &digests(suspects.wanted())?);
        repeats.report(&overlaps, &candidates);
        held_by.extend(overlaps.held_by);
        repeats.leave_out(held_by, &candidates);
        Ok(repeats)
    }

    fn report(&mut self, overlaps: &Overlaps, candidates: &[(usize, Candidate)]) {
        let name = |index: usize| &candidates[index].1.name;
        for &(one, other) in &overlaps.partial {
            let (one, other) = (name(one), name(other));
            self.health.lose(
                "events_count_twice",
                format!("{one} and {other} share some of their events, which count twice"),
            );
        }
        for &(part, whole) in &overlaps.doubtful {
            let (part, whole) = (name(part), name(whole));
            self.health.lose(
                "events_count_twice",
                format!(
                    "{whole} has all the events of {part}, but they are too few or too regular to be sure \
                     of a copy, so both were read and they may count twice"
                ),
            );
        }
        // A script that copies events seldom copies the writer's word of a loss.
        let has_losses =
            |&index: &usize| candidates[index].1.outline.as_ref().is_some_and(|of| of.has_losses);
        let is_recorded =
            |index: usize| candidates[index].1.outline.as_ref().is_some_and(|of| of.is_recorded);
        for (repeat, holders) in &overlaps.held_by {
            // What a merge lacks says nothing of the parts that are read in its place.
            if let [holder] = holders[..]
                && has_losses(repeat)
                && !has_losses(&holder)
                && !is_recorded(holder)
            {
                self.health.lose(
                    "duplicate_incomplete",
                    format!("{} lacks events, so {} may too", name(*repeat), name(holder)),
                );
            }
        }
    }

    /// `held_by` has the indices of the repeats, each with those of the candidates that hold its events.
    fn leave_out(&mut self, held_by: BTreeMap<usize, Vec<usize>>, candidates: &[(usize, Candidate)]) {
        let mut notes = BTreeMap::new();
        for (repeat, holders) in held_by {
            let (input, Candidate { part, name, .. }) = &candidates[repeat];
            let first = &candidates[holders[0]].1.name;
            let more =
                if holders.len() > 1 { format!(" and {} more", holders.len() - 1) } else { String::new() };
            let note = format!("{name} is a duplicate of {first}{more}, so those events count once");
            notes.insert((*input, part.0), note);
            self.left_out.entry(*input).or_insert((Vec::new(), part.1)).0.push(part.0);
        }
        notes.into_values().for_each(|note| self.health.note("duplicate_trace", note));
        self.left_out.values_mut().for_each(|(places, _)| places.sort_unstable());
    }

    pub fn is_empty(&self) -> bool {
        self.left_out.is_empty()
    }

    /// None if the input holds nothing but repeats.
    pub fn selection(&self, input: usize) -> Option<Selection> {
        let Some((places, count)) = self.left_out.get(&input) else { return Some(Selection::default()) };
        (places.len() < *count).then(|| Selection { left_out: places.clone(), ..Selection::default() })
    }
}
