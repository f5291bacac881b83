//! Percentiles of durations in little memory, mergeable across traces.
//!
//! A few values are kept as they are. More go into buckets, 64 to each doubling and only over the span
//! seen, so that a bucket's middle is within 0.8% of everything in it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tickline_trace::model::Ns;

const EXACT_VALUES: usize = 128;
const SUB_BITS: u32 = 6;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Sketch {
    first_bucket: usize,
    counts: Vec<u64>,
    /// In use only while there are no buckets.
    exact: Vec<Ns>,
}

#[inline(always)]
fn bucket_of(value: Ns) -> usize {
    const FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - 1;
    const FIRST: usize =
        (((1 << SUB_BITS) as f64).to_bits() >> (FRACTION_BITS - SUB_BITS)) as usize - (1 << SUB_BITS);
    // A float's first bits are the same number, and AMD's processors are slow to find the highest bit.
    if (0..1 << FRACTION_BITS).contains(&value) {
        let of_float =
            (((value as f64).to_bits() >> (FRACTION_BITS - SUB_BITS)) as usize).wrapping_sub(FIRST);
        return std::hint::select_unpredictable(value < 1 << SUB_BITS, value as usize, of_float);
    }
    std::hint::cold_path();
    bucket_by_shifts(value)
}

#[inline(always)]
fn bucket_by_shifts(value: Ns) -> usize {
    let shift = (value as u64 | 1 << SUB_BITS).ilog2() - SUB_BITS;
    ((shift as usize) << SUB_BITS) + (value as u64 >> shift) as usize
}

fn start_of(bucket: usize) -> u64 {
    let shift = (bucket >> SUB_BITS).saturating_sub(1);
    ((bucket - (shift << SUB_BITS)) as u64) << shift
}

fn middle_of(bucket: usize) -> Ns {
    start_of(bucket).midpoint(start_of(bucket + 1)) as Ns
}

/// Counts of durations, in bars that widen about in proportion to the duration.
#[derive(serde::Serialize, JsonSchema)]
pub struct Histogram {
    /// Where each bar starts, and then where the last one ends.
    edges_ns: Vec<u64>,
    counts: Vec<u64>,
}

impl Sketch {
    #[inline(always)]
    pub fn add(&mut self, value: Ns) {
        match self.counts.get_mut(bucket_of(value).wrapping_sub(self.first_bucket)) {
            Some(count) => *count += 1,
            None => self.add_outside(value),
        }
    }

    #[cold]
    fn add_outside(&mut self, value: Ns) {
        if self.counts.is_empty() && self.exact.len() < EXACT_VALUES {
            self.exact.push(value);
        } else {
            self.add_to_bucket(bucket_of(value), 1);
        }
    }

    fn add_to_bucket(&mut self, bucket: usize, count: u64) {
        if self.counts.is_empty() {
            self.first_bucket = bucket;
        } else if bucket < self.first_bucket {
            self.counts.splice(..0, std::iter::repeat_n(0, self.first_bucket - bucket));
            self.first_bucket = bucket;
        }
        let index = bucket - self.first_bucket;
        self.counts.resize(self.counts.len().max(index + 1), 0);
        self.counts[index] += count;
        std::mem::take(&mut self.exact).into_iter().for_each(|value| self.add(value));
    }

    pub fn merge(&mut self, other: &Self) {
        other.exact.iter().for_each(|&value| self.add(value));
        for (bucket, &count) in (other.first_bucket..).zip(&other.counts).filter(|(_, count)| **count > 0) {
            self.add_to_bucket(bucket, count);
        }
    }

    /// Each bar is a whole number of buckets, so its count is exact.
    pub fn histogram(&self, most_bars: usize) -> Histogram {
        let mut all = self.clone();
        std::mem::take(&mut all.exact).into_iter().for_each(|value| all.add_to_bucket(bucket_of(value), 1));
        let (width, end) = (all.counts.len().div_ceil(most_bars).max(1), all.first_bucket + all.counts.len());
        Histogram {
            edges_ns: (all.first_bucket..end).step_by(width).chain([end]).map(start_of).collect(),
            counts: all.counts.chunks(width).map(|buckets| buckets.iter().sum()).collect(),
        }
    }

    /// The value with this rank, counted from one.
    pub fn ranked(&self, rank: u64) -> Option<Ns> {
        if self.counts.is_empty() {
            let mut values = self.exact.clone();
            values.sort_unstable();
            return values.get(rank.checked_sub(1)? as usize).copied();
        }
        let mut seen = 0;
        let index = self.counts.iter().position(|count| {
            seen += count;
            seen >= rank
        });
        index.map(|index| middle_of(self.first_bucket + index))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_ways_to_a_bucket_agree() {
        let edges = (0..63).flat_map(|bit| [-1, 0, 1].map(|step| (1 << bit) + step));
        for value in edges.chain(0..10_000) {
            assert_eq!(bucket_of(value), bucket_by_shifts(value), "{value}");
        }
    }

    #[test]
    fn every_rank_of_merged_sketches_is_within_one_percent() {
        let mut random = fastrand::Rng::with_seed(7);
        for count in [1, 5, 128, 129, 300, 5000] {
            let mut values: Vec<Ns> =
                (0..count).map(|_| random.i64(0..Ns::MAX) >> random.u32(0..63)).collect();
            let mut halves = [Sketch::default(), Sketch::default()];
            values.iter().for_each(|&value| halves[usize::from(random.u8(..4) == 0)].add(value));
            let [large, mut merged] = halves;
            merged.merge(&large);
            values.sort_unstable();
            for (rank, &exact) in (1..).zip(&values) {
                let found = merged.ranked(rank).unwrap();
                assert!((found - exact).abs() <= exact / 100, "rank {rank} of {count}: {found} for {exact}");
            }
            let Histogram { edges_ns, counts } = merged.histogram(32);
            let below = |edge: u64| values.partition_point(|&value| (value as u64) < edge) as u64;
            assert!(edges_ns.windows(2).map(|bar| below(bar[1]) - below(bar[0])).eq(counts.iter().copied()));
            assert!(counts.len() <= 32 && counts.iter().sum::<u64>() == count);
        }
    }
}
