//! Decides what a file of limited size keeps: whatever takes the most room on a timeline.

use std::fmt;
use std::time::Duration;

use tickline_trace::Trace;
use tickline_trace::model::Ns;
use tickline_trace::model::samples::Sample;

/// Each doubling of a length is split into `1 << FINE_BITS` classes.
const FINE_BITS: u32 = 4;
const CLASSES: usize = 64 << FINE_BITS;

/// What can be left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Item {
    Range,
    Step,
    Mark,
    Sample,
    Row,
    Stack,
    Sampled,
    /// A sample as it is kept for reading back.
    Original,
}

const NOUNS: [&str; 8] = [
    "ranges",
    "steps",
    "marks",
    "counter samples",
    "rows",
    "stacks",
    "sampled stretches",
    "samples for reading back",
];

#[derive(Clone, Copy, Debug, Default)]
struct Tally {
    seen: u64,
    dropped: u64,
    longest_dropped: Ns,
}

/// What a file lacks in order to fit. It displays as a sentence.
#[derive(Clone, Debug, Default)]
pub struct LeftOut([Tally; NOUNS.len()]);

impl LeftOut {
    /// Whether the file has everything.
    pub fn is_empty(&self) -> bool {
        self.0.iter().all(|tally| tally.dropped == 0)
    }

    pub(super) fn saw_nothing(&self) -> bool {
        self.0.iter().all(|tally| tally.seen == 0)
    }

    pub(super) fn is_everything(&self) -> bool {
        self.0.iter().all(|tally| tally.dropped == tally.seen)
    }
}

impl fmt::Display for LeftOut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "to fit the size limit, left out")?;
        let tallies = self.0.iter().enumerate().filter(|(_, tally)| tally.dropped > 0);
        for (place, (item, tally)) in tallies.enumerate() {
            let separator = if place == 0 { "" } else { "," };
            write!(f, "{separator} {} of {} {}", tally.dropped, tally.seen, NOUNS[item])?;
            if ![Item::Mark, Item::Sample, Item::Sampled, Item::Original]
                .map(|item| item as usize)
                .contains(&item)
            {
                write!(f, " (none longer than {:?})", Duration::from_nanos(tally.longest_dropped as u64))?;
            }
        }
        Ok(())
    }
}

/// Lets through all that is longer than one class of lengths, and an evenly spread share of that class.
pub struct SizeFilter {
    class: usize,
    share: f64,
    credit: f64,
    /// By class, about how many bytes went through.
    weights: Vec<u64>,
    pub left_out: LeftOut,
}

fn class_of(length: Ns) -> usize {
    let length = length.max(0) as u64;
    let shift = (length | 1).ilog2().saturating_sub(FINE_BITS);
    ((shift as usize) << FINE_BITS) + (length >> shift) as usize
}

impl SizeFilter {
    /// One that lets everything through.
    pub fn open() -> Self {
        Self { class: 0, share: 1.0, credit: 0.0, weights: vec![0; CLASSES], left_out: LeftOut::default() }
    }

    pub fn is_open(&self) -> bool {
        self.class == 0 && self.share >= 1.0
    }

    pub fn weight(&self) -> u64 {
        self.weights.iter().sum()
    }

    /// One that lets through about `weight` of what this one did.
    pub fn narrowed_to(&self, mut weight: f64) -> Self {
        for (class, &in_class) in self.weights.iter().enumerate().rev() {
            if in_class as f64 > weight {
                return Self { class, share: weight / in_class as f64, ..Self::open() };
            }
            weight -= in_class as f64;
        }
        Self::open()
    }

    pub fn admits(&mut self, item: Item, length: Ns) -> bool {
        let class = class_of(length);
        let mut admitted = class > self.class;
        if class == self.class {
            self.credit += self.share;
            admitted = self.credit >= 1.0;
            self.credit -= f64::from(admitted);
        }
        if admitted {
            self.count_kept(item);
        } else {
            self.count_dropped(item, length);
        }
        admitted
    }

    pub fn count_kept(&mut self, item: Item) {
        self.left_out.0[item as usize].seen += 1;
    }

    pub fn count_dropped(&mut self, item: Item, length: Ns) {
        let tally = &mut self.left_out.0[item as usize];
        (tally.seen, tally.dropped) = (tally.seen + 1, tally.dropped + 1);
        tally.longest_dropped = tally.longest_dropped.max(length);
    }

    /// Books what an admitted item took.
    pub fn weigh(&mut self, length: Ns, bytes: usize) {
        self.weights[class_of(length)] += bytes as u64;
    }
}

/// A length for a moment in a series: the widest grid with a line between it and the moment before.
/// Keeping those above some length keeps the first in each cell of that grid, which thins a series evenly.
pub fn spacing(previous: Option<Ns>, time: Ns) -> Ns {
    previous.map_or(Ns::MAX, |previous| {
        ((previous ^ time) as u64).checked_ilog2().map_or(0, |bit| 1 << bit.min(62))
    })
}

/// A length for a sample. The wait of a thread that is not the first counts for a period at most, so that a pool's
/// idle threads do not take the room.
pub fn worth(trace: &Trace, sample: &Sample) -> Ns {
    let (thread, length) = (&trace.catalog[sample.thread], sample.end - sample.start);
    let is_idle = !sample.state.is_active() && thread.tid != thread.pid;
    let sampling = trace.sampling().filter(|_| is_idle);
    sampling.map_or(length, |sampling| length.min(sampling.period_ns))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kept(lengths: &[Ns], weight: f64) -> Vec<usize> {
        let mut whole = SizeFilter::open();
        lengths.iter().for_each(|&length| whole.weigh(length, 1));
        let mut size_filter = whole.narrowed_to(weight);
        (0..lengths.len()).filter(|&index| size_filter.admits(Item::Range, lengths[index])).collect()
    }

    #[test]
    fn the_longest_are_kept() {
        assert_eq!(kept(&[5, Ns::MAX, 0, 900, 1000, 17], 3.0), [1, 3, 4]);
    }

    #[test]
    fn equal_lengths_are_thinned_evenly() {
        assert_eq!(kept(&[7; 8], 2.0), [3, 7]);
    }

    #[test]
    fn a_dense_series_keeps_its_first_moment_in_each_cell() {
        let times: Vec<Ns> = (1..100).map(|index| index * 10).collect();
        let spacings = times.windows(2).map(|pair| (pair[1], spacing(Some(pair[0]), pair[1])));
        let wide: Vec<Ns> = spacings.filter(|&(_, spacing)| spacing >= 256).map(|(time, _)| time).collect();
        assert_eq!(wide, [260, 520, 770]);
    }
}
