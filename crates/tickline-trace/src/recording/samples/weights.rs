//! Sharpens the time that a sample stands for with the exact edges of its thread's ranges.
//!
//! A long stretch between two edges cannot be missed, so if it holds just one thing, its samples can share exactly its
//! length. Any other sample stands for a whole interval: a share of the length would favour the lines in some parts of the
//! stretch, and a short stretch's sample stands for those that were missed too. What that leaves over or under is spread
//! on later samples of that kind.

use std::ops::Range;

use foldhash::HashSet;

use crate::model::Ns;
use crate::model::samples::{Sample, StackId, State};

/// A stretch is long from this many periods, or this many intervals while samples come late.
const LONG_PERIODS: Ns = 2;
/// Each sample that stands for an interval takes one part in so many of what is owed.
const INSTALMENTS: Ns = 16;
/// Beyond this many periods, all samples do.
const MOST_OWED_PERIODS: Ns = 10;

type Doing = (StackId, State);

fn doing(sample: &Sample) -> Doing {
    (sample.stack, sample.state)
}

struct Stretch {
    time: Range<Ns>,
    is_long: bool,
    first: Doing,
    /// Its samples share its length.
    is_exact: bool,
}

pub struct Scales {
    period_ns: Ns,
    /// That of the last sample.
    stretch: Option<Stretch>,
    /// What has been seen beside something else in a long stretch. It may not be alone even where it seems to be.
    mixed: HashSet<Doing>,
    /// The time that has passed, less that which samples were given.
    owed: Ns,
}

impl Scales {
    pub fn new(period_ns: Ns) -> Self {
        Self { period_ns, stretch: None, mixed: HashSet::default(), owed: 0 }
    }

    fn begin(&self, sample: &Sample, time: Range<Ns>, next: Option<&Sample>) -> Stretch {
        let is_late = sample.doubt_ns > self.period_ns * 3 / 2;
        let step = if is_late { sample.doubt_ns } else { self.period_ns };
        let is_long = time.end.saturating_sub(time.start) >= LONG_PERIODS.saturating_mul(step)
            && time.start <= sample.end;
        let (first, second) = (doing(sample), next.filter(|next| next.end < time.end).map(doing));
        let is_exact = is_long && second.is_none_or(|second| second == first) && !self.mixed.contains(&first);
        Stretch { time, is_long, first, is_exact }
    }

    /// `edges` are the thread's events around `sample`, and `next` is its next sample.
    pub fn weigh(&mut self, sample: &Sample, edges: Range<Ns>, next: Option<&Sample>) -> Ns {
        let interval = sample.end - sample.start;
        let mut stretch = match self.stretch.take() {
            Some(same) if same.time.end == edges.end && same.time.start >= edges.start => same,
            earlier => {
                // An event that is no edge of a range has ended the last stretch, but does not show as this one's start.
                let ended = earlier.map_or(Ns::MIN, |earlier| earlier.time.end.min(sample.end));
                self.begin(sample, edges.start.max(ended)..edges.end, next)
            }
        };
        if stretch.is_long && doing(sample) != stretch.first {
            stretch.is_exact = false;
            self.mixed.extend([stretch.first, doing(sample)]);
        }
        let Range { start, end } = stretch.time;
        let weight =
            if stretch.is_exact && self.owed.abs() <= MOST_OWED_PERIODS.saturating_mul(sample.doubt_ns) {
                let is_last = next.is_some_and(|next| next.start == sample.end && next.end >= end);
                (if is_last { end } else { sample.end }) - start.max(sample.start)
            } else {
                interval + (self.owed / INSTALMENTS).clamp(-interval / 2, interval / 2)
            };
        self.owed += interval - weight;
        self.stretch = Some(stretch);
        weight
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::ThreadId;

    const MS: Ns = 1_000_000;

    /// What each line of a loop is given in `rounds` rounds, over what it takes. Each stretch has its lines' milliseconds.
    fn ratios(stretches: &[&[Ns]], rounds: usize, random: &mut fastrand::Rng) -> Vec<f64> {
        let ends = |lengths: Vec<Ns>| {
            let ends = lengths.iter().cycle().take(rounds * lengths.len()).scan(0, |end, ms| {
                *end += ms * MS;
                Some(*end)
            });
            Vec::from_iter([0].into_iter().chain(ends))
        };
        let lines = stretches.concat();
        let (line_ends, edges) =
            (ends(lines.clone()), ends(stretches.iter().map(|lines| lines.iter().sum()).collect()));
        let place = |ends: &[Ns], time: Ns| ends.partition_point(|&end| end <= time) - 1;
        let mut after = |start: Ns| {
            let ns = random.i64(7_500_000..12_500_000);
            let (end, doubt_ns) = (start + ns, ns.max(10 * MS));
            let stack = StackId((place(&line_ends, end) % lines.len()) as u32);
            Sample { thread: ThreadId(0), start, end, ns, state: State::Running, stack, doubt_ns }
        };
        let (mut scales, mut given, mut sample) = (Scales::new(10 * MS), vec![0; lines.len()], after(0));
        while sample.end < edges[edges.len() - 1] {
            let (next, index) = (after(sample.end), place(&edges, sample.end));
            given[sample.stack.0 as usize] +=
                scales.weigh(&sample, edges[index]..edges[index + 1], Some(&next));
            sample = next;
        }
        given.iter().zip(lines).map(|(&given, ms)| given as f64 / (ms * MS * rounds as Ns) as f64).collect()
    }

    #[test]
    fn a_line_that_fills_a_long_stretch_gets_its_exact_time() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..50 {
            let found = ratios(&[&[30], &[7], &[3], &[5]], 30, &mut random);
            assert!((found[0] - 1.0).abs() < 1e-9, "{found:?}");
        }
    }

    #[test]
    fn no_line_is_favoured_by_its_stretch_or_by_its_place_in_that() {
        let mut random = fastrand::Rng::with_seed(1);
        let loops: [&[&[Ns]]; 9] = [
            &[&[30], &[7], &[3], &[5]],
            &[&[50], &[1]],
            &[&[22], &[15], &[40], &[2]],
            &[&[4], &[9]],
            &[&[10, 30], &[20]],
            &[&[3, 22], &[7]],
            &[&[22, 3], &[7]],
            &[&[11, 3, 11], &[35]],
            &[&[7, 7, 7], &[1, 60, 1]],
        ];
        for stretches in loops {
            let found = ratios(stretches, 20_000, &mut random);
            assert!(found.iter().all(|ratio| (ratio - 1.0).abs() < 0.06), "{stretches:?}: {found:?}");
        }
    }
}
