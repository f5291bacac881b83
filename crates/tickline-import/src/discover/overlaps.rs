//! Compares suspects event by event: a merged file and its parts, a copy with more or fewer events or with shifted
//! times, and a recording and an export that does not say what it was made from.

use std::collections::{BTreeMap, BTreeSet};

use tickline_trace::model::outline::EventDigest;

use super::matching::Shift;
use super::suspects::{Suspect, Suspects};

/// Made-up and very regular runs can agree by chance. Measured ranges of this many lengths cannot.
const TELLING_LENGTHS: usize = 16;
/// Long runs that both count from zero have some ranges in common, but not one in this many.
const TELLING_SHARE: usize = 10;

/// By input, those of each of its traces.
type Digests = BTreeMap<usize, Vec<Vec<EventDigest>>>;

/// What was found. Traces are known by their places among the candidates.
#[derive(Default)]
pub struct Overlaps {
    /// Those that are not to be read, each with those that hold its events.
    pub held_by: BTreeMap<usize, Vec<usize>>,
    /// Pairs that are both read, although they share events.
    pub partial: Vec<(usize, usize)>,
    /// Pairs that are both read, although the second has all events of the first.
    pub doubtful: Vec<(usize, usize)>,
}

/// What a part has in common with a whole.
struct Match {
    shift: Shift,
    shared: Vec<EventDigest>,
    lengths: usize,
    /// No chance explains it.
    is_telling: bool,
}

impl Match {
    fn of(part: &Suspect<'_>, whole: &Suspect<'_>, drawn: Option<Shift>, digests: &Digests) -> Self {
        let (events, others) = (events_of(part, digests), events_of(whole, digests));
        let [as_written, on_axis] = part.exact_shifts_to(whole);
        let shifted = std::iter::once_with(|| drawn.or_else(|| Shift::between(events, others))).flatten();
        let (mut shift, mut shared) = (on_axis, on_axis.shared(events, others));
        let mut more = Some(as_written).filter(|&other| other != on_axis).into_iter().chain(shifted);
        while shared.len() < events.len()
            && let Some(other) = more.next()
        {
            let found = other.shared(events, others);
            if found.len() > shared.len() {
                (shift, shared) = (other, found);
            }
        }
        let lengths = EventDigest::lengths_among(&shared);
        if lengths >= TELLING_LENGTHS && is_cut_from(events, &shared, others, shift) {
            shared = events.to_vec();
        }
        // One process was at the same point at the same moment of a clock that runs on.
        let is_dated = whole.outline.is_dated() || (shift == on_axis && whole.outline.base != 0);
        let is_same_moment = shift.is_exact() && is_dated && !whole.contradicts(part);
        Self {
            shift,
            shared,
            lengths,
            is_telling: lengths >= TELLING_LENGTHS || (lengths > 0 && is_same_moment),
        }
    }

    /// Whether it is enough of a part with so many `events` to speak of. A shift was chosen to match, so it proves less.
    fn is_large(&self, events: usize) -> bool {
        self.is_telling && self.shared.len() * if self.shift.is_exact() { TELLING_SHARE } else { 2 } >= events
    }
}

/// Whether all `events` that are not `shared` are ranges of `others` that a window has cut short.
fn is_cut_from(events: &[EventDigest], shared: &[EventDigest], others: &[EventDigest], shift: Shift) -> bool {
    let first = events.iter().map(|event| event.start).min();
    let by_start = |event: &EventDigest| EventDigest { digest: 0, ..*event };
    let sorted = |mut events: Vec<EventDigest>| {
        events.sort_unstable();
        events
    };
    let rest = Shift::exact(0).unshared(events, shared);
    // Those that were cut at the window's end still start where they did.
    let later = sorted(rest.iter().filter(|event| Some(event.start) != first).map(by_start).collect());
    rest.len() <= shared.len()
        && (later.is_empty()
            || shift.unshared(&later, &sorted(others.iter().map(by_start).collect())).is_empty())
}

fn events_of<'a>(suspect: &Suspect<'_>, digests: &'a Digests) -> &'a [EventDigest] {
    let events = digests.get(&suspect.input).and_then(|traces| traces.get(suspect.candidate.part.0));
    events.map_or(&[], Vec::as_slice)
}

/// Whether `whole` differs from `part` in nothing but more marks or counters.
fn adds_points(whole: &Suspect<'_>, part: &Suspect<'_>) -> bool {
    let (own, theirs) = (&whole.candidate.identity, &part.candidate.identity);
    whole.outline.ranges == part.outline.ranges && own.setting == theirs.setting && own.size > theirs.size
}

impl Overlaps {
    pub fn among(suspects: &Suspects<'_>, digests: &Digests) -> Self {
        let mut found = Self::default();
        found.find_exports(suspects, digests);
        // The smallest go first, so that a merged file meets parts that are no copies of each other.
        for &place in suspects.parts.keys().rev() {
            if !suspects.all[&place].outline.is_recorded && !found.held_by.contains_key(&place) {
                found.find_parts(place, suspects, digests);
            }
        }
        let Self { held_by, partial, doubtful } = &mut found;
        for pairs in [partial, doubtful] {
            pairs.retain(|(a, b)| !held_by.contains_key(a) && !held_by.contains_key(b));
        }
        found
    }

    /// A recording has more than any export of it, so it is always read. Only ranges are compared.
    fn find_exports(&mut self, Suspects { all, parts }: &Suspects<'_>, digests: &Digests) {
        // By file: the ranges that no recording has, and the recordings that have the others.
        let mut files = BTreeMap::<usize, (Vec<EventDigest>, Vec<(usize, Match)>)>::new();
        for (&process, suspected) in parts.iter().filter(|(place, _)| all[place].outline.is_recorded) {
            for (&file, &drawn) in suspected {
                let found = Match::of(&all[&file], &all[&process], drawn, digests);
                if found.is_telling || found.lengths > 1 {
                    let ranges =
                        || events_of(&all[&file], digests).iter().copied().filter(EventDigest::is_range);
                    let (rest, sources) =
                        files.entry(file).or_insert_with(|| (ranges().collect(), Vec::new()));
                    *rest = Shift::exact(0).unshared(rest, &found.shared);
                    sources.push((process, found));
                }
            }
        }
        for (file, (rest, sources)) in files {
            let is_telling = sources.iter().any(|(_, found)| found.is_telling);
            if rest.is_empty() && is_telling {
                self.held_by.insert(file, sources.iter().map(|&(process, _)| process).collect());
            } else if rest.is_empty() {
                self.doubtful.push((file, sources[0].0));
            } else {
                let ranges =
                    |process: &usize| all[process].outline.count.min(all[&file].outline.count) as usize;
                let large = sources.iter().filter(|(process, found)| found.is_large(ranges(process)));
                self.partial.extend(large.map(|&(process, _)| (file, process)));
            }
        }
    }

    fn find_parts(&mut self, place: usize, suspects: &Suspects<'_>, digests: &Digests) {
        let (all, mut parts, mut copies) = (&suspects.all, Vec::<usize>::new(), Vec::new());
        let whole = &all[&place];
        let mut rest = events_of(whole, digests).to_vec();
        for (&other, &drawn) in
            suspects.parts[&place].iter().filter(|(other, _)| !self.held_by.contains_key(other))
        {
            let part = &all[&other];
            let (events, found) = (events_of(part, digests), Match::of(part, whole, drawn, digests));
            if found.shared.is_empty() || found.shared.len() < events.len() {
                self.partial.extend(found.is_large(events.len()).then_some((other, place)));
            } else if !found.is_telling && !adds_points(whole, part) {
                self.doubtful
                    .extend((found.lengths > 1 && !whole.contradicts(part)).then_some((other, place)));
            } else if found.shift.unshared(events, &rest).is_empty() {
                rest = found.shift.back().unshared(&rest, events);
                parts.push(other);
            } else if !parts.iter().any(|known| all[known].contradicts(part)) {
                // Otherwise it is another rank that looks like one of the parts.
                copies.push(other);
            }
        }
        // Ranks say more apart than as one trace.
        let ranks: BTreeSet<u32> = parts.iter().filter_map(|part| all[part].rank()).collect();
        if rest.is_empty() && parts.len() > 1 && ranks.len() == parts.len() {
            self.held_by.insert(place, parts);
        } else {
            self.held_by.extend(parts.into_iter().chain(copies).map(|part| (part, vec![place])));
        }
    }
}
