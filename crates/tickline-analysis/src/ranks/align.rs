//! Pairs the calls of two ranks, whose tracing need not have started or stopped at the same call.
//!
//! A collective ends on all ranks at about the same moment. The time from one end to the next is
//! therefore the same on all of them, whatever their clocks say.

use std::iter::repeat_n;

use super::collectives::Call;
use crate::model::Total;

/// How many calls decide where the shorter list begins in the longer.
const CALLS_COMPARED: usize = 16;
/// Fewer calls in common may fit a shift by chance. Below the second, the usual pairing must also disagree.
pub const FEWEST_IN_COMMON: usize = 3;
const ENOUGH_IN_COMMON: usize = 9;
/// How many times better a shift must fit, since steps of even length fit many.
const CLEARLY_BETTER: Total = 8;
/// Some traces have whole microseconds, so no fit counts as better than this.
const RESOLUTION_NS: Total = 1_000;
/// How far apart ranks may see an end, beyond the transfer, and how many nanoseconds a clock takes to drift one.
const JITTER_NS: Total = 50_000;
const DRIFT_PERIOD: Total = 1_000;

/// The partners of one rank's calls among another's.
pub struct Pairing<'a> {
    pub partners: Vec<Option<&'a Call>>,
    /// Each rank has calls at one end that the other lacks.
    pub is_shifted: bool,
    /// Some pairs ended too far apart to be one collective.
    pub is_doubtful: bool,
    /// The calls may all be of one process group.
    pub fits_one_group: bool,
}

type Pair<'a> = (&'a Call, &'a Call);

fn end(call: &Call) -> Total {
    call.time.end.into()
}

/// Pairs the first calls, and then each of `fewer` with the call that ends nearest to it, and how near.
fn walk<'a>(fewer: &[Call], mut left: &'a [Call]) -> impl Iterator<Item = Option<(&'a Call, Total)>> {
    let mut clock_offset = end(&left[0]) - end(&fewer[0]);
    fewer.iter().map(move |call| {
        let distance = move |other: &Call| (end(other) - clock_offset - end(call)).abs();
        while matches!(left, [this, next, ..] if distance(next) < distance(this)) {
            left = &left[1..];
        }
        // Two calls that never ran at the same time are not one collective.
        let nearest =
            left.first().filter(|other| distance(other) <= other.duration().max(call.duration()))?;
        (left, clock_offset) = (&left[1..], end(nearest) - end(call));
        Some((nearest, distance(nearest)))
    })
}

/// The call of `more` that is the first of `fewer`. It is the first unless another fits clearly better.
fn first_partner(fewer: &[Call], more: &[Call]) -> usize {
    let sample = &fewer[..fewer.len().min(CALLS_COMPARED)];
    let misfit = |shift: usize| {
        let candidates = &more[shift..more.len().min(shift + 4 * CALLS_COMPARED)];
        let (unpaired, distance) = walk(sample, candidates).fold((0, 0), |(unpaired, sum), pair| {
            pair.map_or((unpaired + 1, sum), |(_, distance)| (unpaired, sum + distance))
        });
        (unpaired, if shift == 0 { distance } else { 2 * distance })
    };
    (0..=more.len() - fewer.len()).min_by_key(|&shift| misfit(shift)).unwrap_or(0)
}

/// How much two ranks differ on the time from the end of one pair to that of the next.
fn spacing_error(first: Pair, next: Pair) -> Total {
    ((end(next.0) - end(first.0)) - (end(next.1) - end(first.1))).abs()
}

/// For each pair but the first, whether it ends too long or too soon after the one before.
fn misfits<'a>(pairs: impl Iterator<Item = Pair<'a>> + Clone) -> impl Iterator<Item = bool> {
    let transfer = |pair: Pair| pair.0.duration().min(pair.1.duration());
    pairs.clone().zip(pairs.skip(1)).map(move |(first, next)| {
        let drift = (end(next.0) - end(first.0)).abs() / DRIFT_PERIOD;
        spacing_error(first, next) > transfer(first).max(transfer(next)) + JITTER_NS + drift
    })
}

fn disagree<'a>(pairs: impl Iterator<Item = Pair<'a>> + Clone) -> bool {
    misfits(pairs).any(|is_misfit| is_misfit)
}

/// Whether one offset between the clocks has the two ranks inside each pair at the same time.
fn can_overlap<'a>(mut pairs: impl Iterator<Item = Pair<'a>>) -> bool {
    let mut possible: Option<(Total, Total, Total)> = None;
    pairs.all(|(ours, theirs)| {
        let mut least = Total::from(theirs.time.start) - end(ours) - JITTER_NS;
        let mut most = end(theirs) - Total::from(ours.time.start) + JITTER_NS;
        if let Some((earlier_least, earlier_most, then)) = possible {
            let drift = (end(ours) - then).abs() / DRIFT_PERIOD;
            (least, most) = (least.max(earlier_least - drift), most.min(earlier_most + drift));
        }
        possible = Some((least, most, end(ours)));
        least <= most
    })
}

/// The median error of pairing the first calls in order, so that one late end decides nothing.
fn typical_error(ours: &[Call], theirs: &[Call]) -> Total {
    let pairs = ours.iter().zip(theirs).take(CALLS_COMPARED);
    let mut errors: Vec<Total> =
        pairs.clone().zip(pairs.skip(1)).map(|(first, next)| spacing_error(first, next)).collect();
    errors.sort_unstable();
    errors.get(errors.len() / 2).map_or(0, |&error| error).max(RESOLUTION_NS)
}

/// How many calls of each to skip, if `fewer` clearly begins before `more` or ends after it.
fn overhang(fewer: &[Call], more: &[Call]) -> Option<(usize, usize)> {
    let error = |&(ours, theirs): &(usize, usize)| typical_error(&fewer[ours..], &more[theirs..]);
    let spare = more.len() - fewer.len();
    let inside = (0..=spare).map(|skip| (0, skip)).min_by_key(error)?;
    let longest = fewer.len().saturating_sub(FEWEST_IN_COMMON).min(fewer.len() / 2);
    let shifted = (1..=longest).flat_map(|by| [(by, 0), (0, spare + by)]).min_by_key(error)?;
    let in_common = (fewer.len() - shifted.0).min(more.len() - shifted.1);
    let has_evidence = in_common >= ENOUGH_IN_COMMON || disagree(fewer.iter().zip(&more[inside.1..]));
    (has_evidence && CLEARLY_BETTER * error(&shifted) <= error(&inside)).then_some(shifted)
}

/// For each of `fewer`, which is not empty, the call of `more` that is the same collective.
pub fn pair<'a>(fewer: &[Call], more: &'a [Call]) -> Pairing<'a> {
    let from = |(ours, theirs): (usize, usize)| {
        let found = walk(&fewer[ours..], &more[theirs..]).map(|pair| Some(pair?.0));
        repeat_n(None, ours).chain(found).collect()
    };
    let shift = overhang(fewer, more);
    let partners: Vec<_> = match shift {
        Some(skipped) => from(skipped),
        None if fewer.len() == more.len() => more.iter().map(Some).collect(),
        None => from((0, first_partner(fewer, more))),
    };
    let pairs = fewer.iter().zip(&partners).filter_map(|(call, &other)| Some((call, other?)));
    let misfits = misfits(pairs.clone()).filter(|&is_misfit| is_misfit).count();
    let most_agree = 2 * (pairs.clone().count() - misfits) >= fewer.len();
    let fits_one_group = most_agree && can_overlap(pairs);
    Pairing { partners, is_shifted: shift.is_some(), is_doubtful: misfits > 0, fits_one_group }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn calls(ends: &[i64]) -> Vec<Call> {
        ends.iter()
            .map(|&end| Call { time: end - 5..end, offset: 0, in_window: true, may_be_pairwise: false })
            .collect()
    }

    fn partner_ends(fewer: &[i64], more: &[i64]) -> Vec<Option<i64>> {
        pair(&calls(fewer), &calls(more)).partners.into_iter().map(|call| Some(call?.time.end)).collect()
    }

    #[test]
    fn calls_may_be_missing_at_the_start_in_the_middle_or_at_the_end() {
        let more = [9_100, 9_200, 9_350, 9_420, 9_600];
        assert_eq!(partner_ends(&[200, 351, 420, 600], &more), [9_200, 9_350, 9_420, 9_600].map(Some));
        assert_eq!(partner_ends(&[100, 200, 420, 601], &more), [9_100, 9_200, 9_420, 9_600].map(Some));
        assert_eq!(partner_ends(&[100, 201, 350], &more), [9_100, 9_200, 9_350].map(Some));
    }

    #[test]
    fn a_call_that_the_other_rank_lacks_has_no_partner() {
        let found = partner_ends(&[100, 200, 260, 300], &[1_100, 1_200, 1_300, 1_400, 1_500]);
        assert_eq!(found, [Some(1_100), Some(1_200), None, Some(1_300)]);
    }
}
