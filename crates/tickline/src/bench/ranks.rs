//! Keeps the ranks of a job in step. Each decision of a benchmark rests on figures that all ranks share.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use super::BenchSample;
use crate::timer::{Error, Slowest};

/// A reduction that the copies of a benchmark share.
#[derive(Clone)]
pub struct Shared(pub Arc<Mutex<Slowest<'static>>>);

impl Shared {
    pub fn reduce(&self, own: f64) -> Result<(f64, u32), Error> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)(own)
    }
}

impl fmt::Debug for Shared {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Reduction")
    }
}

/// Without a reduction, this process is the only one.
pub struct Ranks<'a>(pub Option<&'a mut Slowest<'a>>);

impl Ranks<'_> {
    /// The longest time, and whose it is.
    pub fn slowest(&mut self, own_s: f64) -> Result<(f64, Option<u32>), Error> {
        let Some(reduce) = &mut self.0 else { return Ok((own_s, None)) };
        let (time_s, rank) = reduce(own_s)?;
        Ok((Error::unless_duration(time_s)?, Some(rank)))
    }

    pub fn max(&mut self, own: f64) -> Result<f64, Error> {
        Ok(self.slowest(own)?.0)
    }

    pub fn any(&mut self, own: bool) -> Result<bool, Error> {
        Ok(self.max(own.into())? > 0.0)
    }
}

pub fn note(samples: &[BenchSample]) -> Option<String> {
    let mut counts = BTreeMap::<u32, usize>::new();
    samples.iter().filter_map(|sample| sample.rank).for_each(|rank| *counts.entry(rank).or_default() += 1);
    let (rank, count) = counts.into_iter().rev().max_by_key(|&(_, count)| count)?;
    Some(format!(
        "a sample is the slowest rank's, which was rank {rank} in {count} of {}; any ranges are this rank's own",
        samples.len()
    ))
}
