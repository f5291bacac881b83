use std::fmt;
use std::time::Duration;

use super::{Backend, Error, Host};
use crate::statistics::Sorted;

/// One interval from `tic` to `toc`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Sample {
    /// The whole interval.
    pub total_s: f64,
    /// How many repetitions it covers.
    pub repetitions: u64,
    /// Whose time it is, if the timer [reduces over ranks](Timer::reduce_with).
    pub rank: Option<u32>,
}

impl Sample {
    /// The time of one repetition.
    pub fn time_s(&self) -> f64 {
        self.total_s / self.repetitions as f64
    }
}

/// Gives the maximum of a figure over all ranks, and whose it is.
pub(crate) type Slowest<'a> = dyn FnMut(f64) -> Result<(f64, u32), Error> + Send + 'a;

type Reduction = Box<dyn FnMut(f64) -> Result<(f64, u32), Error> + Send + Sync>;

/// Times intervals with a [`Backend`] and keeps them.
///
/// Every figure but [`total_s`](Self::total_s) is for one repetition. An interval of many repetitions is one
/// sample, so the median, minimum and maximum of such samples are those of the batches' means.
pub struct Timer<B = Host> {
    backend: B,
    reduction: Option<Reduction>,
    samples: Vec<Sample>,
    running: bool,
}

impl Timer {
    /// A timer on the host's clock.
    pub fn new() -> Self {
        Self::with_backend(Host::new())
    }
}

impl Default for Timer {
    fn default() -> Self {
        Self::new()
    }
}

impl<B: Backend> Timer<B> {
    /// A timer that measures with `backend`.
    pub fn with_backend(backend: B) -> Self {
        Self { backend, reduction: None, samples: Vec::new(), running: false }
    }

    /// Has each `toc` pass this rank's seconds to `slowest`, and keep what that gives: the maximum over all
    /// ranks, and whose it is. With MPI this is `MPI_Allreduce` with `MPI_MAXLOC`.
    #[must_use]
    pub fn reduce_with(
        self,
        slowest: impl FnMut(f64) -> Result<(f64, u32), Error> + Send + Sync + 'static,
    ) -> Self {
        Self { reduction: Some(Box::new(slowest)), ..self }
    }

    /// Begins an interval.
    #[inline]
    pub fn tic(&mut self) -> Result<(), Error> {
        if self.running {
            return Err(Error::SECOND_TIC);
        }
        self.backend.tic()?;
        self.running = true;
        Ok(())
    }

    /// Ends the interval, waits for the work in it, keeps it and gives its seconds.
    #[inline]
    pub fn toc(&mut self) -> Result<f64, Error> {
        self.toc_n(1)
    }

    /// As [`Self::toc`], for an interval in which the work ran `repetitions` times. Gives the time of one.
    ///
    /// If the back end or the reduction fails, the interval is over and is not kept.
    #[inline]
    pub fn toc_n(&mut self, repetitions: u64) -> Result<f64, Error> {
        if repetitions == 0 {
            return Err(Error::NoRepetitions);
        }
        if !std::mem::take(&mut self.running) {
            return Err(Error::TOC_BEFORE_TIC);
        }
        let own_s = self.backend.toc()?;
        let slowest = self.reduction.as_mut().map(|slowest| slowest(own_s)).transpose()?;
        let total_s = Error::unless_duration(slowest.map_or(own_s, |(time_s, _)| time_s))?;
        let sample = Sample { total_s, repetitions, rank: slowest.map(|(_, rank)| rank) };
        self.samples.push(sample);
        Ok(sample.time_s())
    }

    /// [Evicts the caches](Backend::flush_cache), before `hold` and `tic`. Gives `false` if the back end cannot.
    pub fn flush_cache(&mut self) -> Result<bool, Error> {
        self.backend.flush_cache()
    }

    /// [Holds the stream](Backend::hold) from before `tic` until `toc`, or at most for `limit`, so that the
    /// host's delay in launching stays out. Gives `false` if the back end cannot.
    pub fn hold(&mut self, limit: Duration) -> Result<bool, Error> {
        self.backend.hold(limit)
    }

    /// Whether the latest hold ended before its `toc`, so that the interval may include the host's delay.
    pub fn hold_expired(&self) -> bool {
        self.backend.hold_expired()
    }

    /// Forgets the interval that is open, if one is, and ends a hold, as after work that failed.
    pub fn cancel(&mut self) {
        self.backend.cancel();
        self.running = false;
    }

    /// Forgets the samples, and the interval if one is open.
    pub fn clear(&mut self) {
        self.samples.clear();
        self.cancel();
    }

    /// The back end.
    pub fn backend_mut(&mut self) -> &mut B {
        &mut self.backend
    }

    pub(crate) fn backend_and_reduction(&mut self) -> (&mut B, Option<&mut Slowest<'_>>) {
        (&mut self.backend, self.reduction.as_mut().map(|slowest| slowest as &mut Slowest<'_>))
    }

    /// Every sample, oldest first.
    pub fn samples(&self) -> &[Sample] {
        &self.samples
    }

    /// The repetitions in all samples.
    pub fn count(&self) -> u64 {
        self.samples.iter().fold(0, |count, sample| count.saturating_add(sample.repetitions))
    }

    /// The sum of all intervals.
    pub fn total_s(&self) -> f64 {
        self.samples.iter().fold(0.0, |total_s, sample| total_s + sample.total_s)
    }

    /// The time in the newest sample.
    pub fn latest_s(&self) -> Result<f64, Error> {
        self.times_s().next_back().ok_or(Error::NoSamples)
    }

    /// The total over the count.
    pub fn mean_s(&self) -> Result<f64, Error> {
        self.latest_s().map(|_| self.total_s() / self.count() as f64)
    }

    /// The time in the middle sample, or the mean of the middle two.
    pub fn median_s(&self) -> Result<f64, Error> {
        self.latest_s().map(|_| Sorted::of(self.times_s()).quantile(0.5))
    }

    /// The time in the fastest sample.
    pub fn min_s(&self) -> Result<f64, Error> {
        self.times_s().reduce(f64::min).ok_or(Error::NoSamples)
    }

    /// The time in the slowest sample.
    pub fn max_s(&self) -> Result<f64, Error> {
        self.times_s().reduce(f64::max).ok_or(Error::NoSamples)
    }

    fn times_s(&self) -> impl DoubleEndedIterator<Item = f64> {
        self.samples.iter().map(Sample::time_s)
    }
}

impl<B: Backend> fmt::Debug for Timer<B> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("Timer");
        fields.field("backend", &self.backend.name()).field("samples", &self.samples).finish_non_exhaustive()
    }
}
