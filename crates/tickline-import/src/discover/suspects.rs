//! Finds, by their outlines alone, the pairs of traces that may share events. Only those are read again.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use foldhash::{HashMap, HashSet};
use tickline_trace::model::Ns;
use tickline_trace::model::identity::differ;
use tickline_trace::model::outline::{EventDigest, Outline, SAMPLE};

use super::matching::Shift;
use super::repeats::Candidate;

/// A range that more traces than this have is commonplace, and casts no suspicion.
const MOST_HOLDERS: usize = 32;
/// A part that is this many times smaller than its whole has 16 ranges in the whole's sample, and may have none.
const TOO_SMALL_TO_DRAW: u64 = SAMPLE as u64 / 16;

/// The inputs that have to be read again, each with the times that matter if it is recorded.
pub type Wanted = BTreeMap<usize, RangeInclusive<Ns>>;

#[derive(Clone, Copy)]
pub struct Suspect<'a> {
    pub input: usize,
    pub candidate: &'a Candidate,
    pub outline: &'a Outline,
}

impl Suspect<'_> {
    pub fn rank(&self) -> Option<u32> {
        self.candidate.identity.rank
    }

    pub fn contradicts(&self, other: &Self) -> bool {
        differ(&self.rank(), &other.rank()) || self.outline.contradicts(other.outline)
    }

    fn may_share_with(&self, other: &Self) -> bool {
        self.input != other.input
            && !(self.outline.is_recorded && other.outline.is_recorded)
            && (self.outline.may_be_merged_from(other.outline)
                || other.outline.may_be_merged_from(self.outline)
                || !self.contradicts(other))
    }

    /// A copy that was not shifted has the times of `whole` as they are written, or with the base times added.
    pub fn exact_shifts_to(&self, whole: &Self) -> [Shift; 2] {
        [0, self.outline.base - whole.outline.base].map(Shift::exact)
    }

    /// The times of `whole` that `shift` puts its ranges at, if there are any.
    fn times_in(&self, whole: &Self, shift: Shift) -> Option<RangeInclusive<Ns>> {
        let (own, theirs) = (&self.outline.starts, &whole.outline.starts);
        let (first, last) = (shift.earliest(*own.start()), shift.latest(*own.end()));
        (first <= *theirs.end() && last >= *theirs.start()).then_some(first..=last)
    }

    /// Whether it may be from `whole` although their samples do not meet.
    fn may_hide_in(&self, whole: &Self) -> bool {
        let (own, theirs) = (self.outline, whole.outline);
        let is_possible = match theirs.is_recorded {
            true => !own.is_dated() || self.times_in(whole, self.exact_shifts_to(whole)[1]).is_some(),
            false => own.count * TOO_SMALL_TO_DRAW <= theirs.count,
        };
        is_possible && self.may_share_with(whole)
    }
}

pub struct Suspects<'a> {
    /// By their places among the candidates.
    pub all: BTreeMap<usize, Suspect<'a>>,
    /// For each trace the smaller or imported ones that it may share events with, and any shift that samples show.
    pub parts: BTreeMap<usize, BTreeMap<usize, Option<Shift>>>,
}

impl<'a> Suspects<'a> {
    /// `candidates` come with their places and inputs. Of whole traces, the larger have earlier places.
    pub fn among(candidates: impl Iterator<Item = (usize, &'a (usize, Candidate))>) -> Self {
        let suspect = |(place, (input, candidate)): (usize, &'a (usize, Candidate))| {
            Some((place, Suspect { input: *input, candidate, outline: candidate.outline.as_ref()? }))
        };
        let mut found = Self { all: candidates.filter_map(suspect).collect(), parts: BTreeMap::new() };
        if found.are_all_different_ranks() {
            return found;
        }
        let mut pairs: HashMap<(usize, usize), Option<Shift>> =
            found.hidden().map(|pair| (pair, None)).collect();
        let sample = |outline: &Outline| {
            outline.sample.iter().map(|&digest| EventDigest { digest, start: 0 }).collect()
        };
        pairs.extend(found.meetings(sample).into_keys().map(|pair| (pair, None)));
        for (pair, offsets) in found.meetings(|outline| outline.sequences.clone()) {
            // Other runs of a program have some of the same lengths, but at times that have nothing in common.
            let enough = (offsets.len() / 4).max(2);
            let agreed = Shift::commonest(offsets).filter(|&(_, votes)| votes >= enough);
            pairs.extend(agreed.map(|(shift, _)| (pair, Some(shift))));
        }
        for ((whole, part), shift) in pairs {
            found.parts.entry(whole).or_default().insert(part, shift);
        }
        found
    }

    /// As in the folder of one job, where none can be merged from others either.
    fn are_all_different_ranks(&self) -> bool {
        let ranks: HashSet<u32> = self.all.values().filter_map(Suspect::rank).collect();
        let processes: HashSet<usize> = self.all.values().map(|of| of.outline.processes).collect();
        ranks.len() == self.all.len() && processes.len() <= 1
    }

    /// The wholes and parts that have drawn the same ranges, with the offsets from the part's to the whole's.
    fn meetings(&self, drawn_by: impl Fn(&Outline) -> Vec<EventDigest>) -> HashMap<(usize, usize), Vec<Ns>> {
        let mut drawn: Vec<(EventDigest, usize)> = (self.all.iter())
            .flat_map(|(&place, suspect)| {
                drawn_by(suspect.outline).into_iter().map(move |range| (range, place))
            })
            .collect();
        drawn.sort_unstable_by_key(|&(range, place)| (range.digest, place));
        let mut pairs = HashMap::<_, Option<Vec<Ns>>>::default();
        let is_recorded: Vec<bool> = (0..=self.all.keys().last().copied().unwrap_or(0))
            .map(|place| self.all.get(&place).is_some_and(|suspect| suspect.outline.is_recorded))
            .collect();
        for holders in drawn.chunk_by(|a, b| a.0.digest == b.0.digest).filter(|all| all.len() <= MOST_HOLDERS)
        {
            for (index, &first) in holders.iter().enumerate() {
                for &second in &holders[index + 1..] {
                    let ((in_whole, whole), (in_part, part)) =
                        if is_recorded[second.1] { (second, first) } else { (first, second) };
                    let if_possible = || self.all[&whole].may_share_with(&self.all[&part]).then(Vec::new);
                    if let Some(offsets) = pairs.entry((whole, part)).or_insert_with(if_possible) {
                        offsets.push(in_whole.start.saturating_sub(in_part.start));
                    }
                }
            }
        }
        pairs.into_iter().filter_map(|(pair, offsets)| Some((pair, offsets?))).collect()
    }

    fn hidden(&self) -> impl Iterator<Item = (usize, usize)> {
        let mut wholes = Vec::from_iter(
            self.all
                .iter()
                .filter(|(_, suspect)| suspect.outline.is_recorded || suspect.outline.count > SAMPLE as u64),
        );
        let size = |of: &Suspect<'_>| if of.outline.is_recorded { u64::MAX } else { of.outline.count };
        wholes.sort_by_key(|(_, whole)| std::cmp::Reverse(size(whole)));
        self.all.iter().filter(|(_, part)| !part.outline.is_recorded).flat_map(move |(&place, part)| {
            let larger =
                wholes.iter().take_while(|(_, whole)| size(whole) >= part.outline.count * TOO_SMALL_TO_DRAW);
            let possible = larger.filter(|(_, whole)| part.may_hide_in(whole));
            // One export may hold any number of recorded processes.
            let most = MOST_HOLDERS + part.outline.processes;
            Vec::from_iter(possible.take(most).map(|&(&whole, _)| (whole, place)))
        })
    }

    pub fn wanted(&self) -> Wanted {
        let mut wanted = Wanted::new();
        let mut add = |input, times: RangeInclusive<Ns>| {
            let known = wanted.entry(input).or_insert(times.clone());
            *known = *known.start().min(times.start())..=*known.end().max(times.end());
        };
        for (whole, parts) in &self.parts {
            let whole = &self.all[whole];
            for (part, &shift) in parts {
                let part = &self.all[part];
                add(part.input, Ns::MIN..=Ns::MAX);
                let is_placed =
                    shift.is_some() || part.times_in(whole, part.exact_shifts_to(whole)[1]).is_some();
                if whole.outline.is_recorded && is_placed {
                    let shifts = part.exact_shifts_to(whole).into_iter().chain(shift);
                    shifts
                        .filter_map(|shift| part.times_in(whole, shift))
                        .for_each(|times| add(whole.input, times));
                } else {
                    add(whole.input, Ns::MIN..=Ns::MAX);
                }
            }
        }
        wanted
    }
}
