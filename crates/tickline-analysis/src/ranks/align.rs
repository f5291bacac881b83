//! Pairs the calls of two ranks that made different numbers of them.
//!
//! A collective ends on all ranks at about the same moment. The time from one end to the next is
//! therefore the same on all of them, whatever their clocks say.

use super::collectives::Call;
use crate::gpu::Total;

/// How many calls decide where the shorter list begins in the longer.
const CALLS_COMPARED: usize = 16;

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

/// For each of `fewer`, which is not empty, the call of `more` that is the same collective.
pub fn partners<'a>(fewer: &[Call], more: &'a [Call]) -> Vec<Option<&'a Call>> {
    if fewer.len() == more.len() {
        return more.iter().map(Some).collect();
    }
    walk(fewer, &more[first_partner(fewer, more)..]).map(|pair| Some(pair?.0)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn calls(ends: &[i64]) -> Vec<Call> {
        ends.iter().map(|&end| Call { time: end - 5..end, in_window: true, may_be_pairwise: false }).collect()
    }

    fn partner_ends(fewer: &[i64], more: &[i64]) -> Vec<Option<i64>> {
        partners(&calls(fewer), &calls(more)).into_iter().map(|call| Some(call?.time.end)).collect()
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
