//! Sharpens the time that a sample stands for with the exact edges of its thread's ranges.
//!
//! A long stretch between two edges cannot be missed, so its samples can share exactly its length. A short one is hit
//! only now and then, so its sample stands for a whole interval, for all those that were missed too. What that leaves
//! over or under is spread on the short stretches' later samples.

use std::ops::Range;

use crate::model::Ns;
use crate::model::samples::Sample;

/// A stretch is long from this many periods, or this many intervals while samples come late.
const LONG_PERIODS: Ns = 2;
/// Each sample of a short stretch takes one part in so many of what is owed.
const INSTALMENTS: Ns = 16;
/// Beyond this many periods, those of long stretches do too.
const MOST_OWED_PERIODS: Ns = 10;

pub struct Scales {
    period_ns: Ns,
    /// That of the last sample, and whether it is long.
    stretch: Option<(Range<Ns>, bool)>,
    /// The time that has passed, less that which samples were given.
    owed: Ns,
}

impl Scales {
    pub fn new(period_ns: Ns) -> Self {
        Self { period_ns, stretch: None, owed: 0 }
    }

    /// `edges` are the thread's events around `sample`, and `next` is its next sample.
    pub fn weigh(&mut self, sample: &Sample, edges: Range<Ns>, next: Option<&Sample>) -> Ns {
        let interval = sample.end - sample.start;
        let (stretch, is_long) = match self.stretch.take() {
            Some((same, is_long)) if same.end == edges.end && same.start >= edges.start => (same, is_long),
            earlier => {
                // An event that is no edge of a range has ended the last stretch, but does not show as this one's start.
                let start =
                    edges.start.max(earlier.map_or(Ns::MIN, |(earlier, _)| earlier.end.min(sample.end)));
                let is_late = sample.doubt_ns > self.period_ns * 3 / 2;
                let step = if is_late { sample.doubt_ns } else { self.period_ns };
                let is_long = edges.end.saturating_sub(start) >= LONG_PERIODS.saturating_mul(step);
                (start..edges.end, is_long && start <= sample.end)
            }
        };
        let weight = if is_long && self.owed.abs() <= MOST_OWED_PERIODS.saturating_mul(sample.doubt_ns) {
            let is_last = next.is_some_and(|next| next.start == sample.end && next.end >= stretch.end);
            (if is_last { stretch.end } else { sample.end }) - stretch.start.max(sample.start)
        } else {
            interval + (self.owed / INSTALMENTS).clamp(-interval / 2, interval / 2)
        };
        self.owed += interval - weight;
        self.stretch = Some((stretch, is_long));
        weight
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::ThreadId;
    use crate::model::samples::{StackId, State};

    const MS: Ns = 1_000_000;

    /// What each of the stretches of a loop is given in `rounds` rounds, over what it takes.
    fn ratios(stretches: &[Ns], rounds: usize, random: &mut fastrand::Rng) -> Vec<f64> {
        let ends = stretches.iter().cycle().take(rounds * stretches.len()).scan(0, |end, length| {
            *end += length;
            Some(*end)
        });
        let edges: Vec<Ns> = [0].into_iter().chain(ends).collect();
        let (thread, state, stack) = (ThreadId(0), State::Running, StackId::default());
        let mut after = |start: Ns| {
            let ns = random.i64(7_500_000..12_500_000);
            Sample { thread, start, end: start + ns, ns, state, stack, doubt_ns: ns.max(10 * MS) }
        };
        let (mut scales, mut given, mut sample) = (Scales::new(10 * MS), vec![0; stretches.len()], after(0));
        while sample.end < edges[edges.len() - 1] {
            let (next, index) = (after(sample.end), edges.partition_point(|&edge| edge <= sample.end) - 1);
            given[index % stretches.len()] +=
                scales.weigh(&sample, edges[index]..edges[index + 1], Some(&next));
            sample = next;
        }
        given
            .iter()
            .zip(stretches)
            .map(|(&given, &length)| given as f64 / (length * rounds as Ns) as f64)
            .collect()
    }

    #[test]
    fn long_stretches_get_their_exact_time_and_short_ones_no_bias() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..50 {
            let found = ratios(&[30 * MS, 7 * MS, 3 * MS, 5 * MS], 30, &mut random);
            assert!((found[0] - 1.0).abs() < 1e-9, "{found:?}");
        }
        for stretches in [&[30, 7, 3, 5][..], &[50, 1], &[22, 15, 40, 2], &[4, 9]] {
            let found = ratios(&Vec::from_iter(stretches.iter().map(|ms| ms * MS)), 20_000, &mut random);
            assert!(found.iter().all(|ratio| (ratio - 1.0).abs() < 0.06), "{stretches:?}: {found:?}");
        }
    }
}
