use std::fmt;

use super::{Error, LaunchMode};
use crate::statistics::Sorted;
use crate::units::throughput;

/// The times of one launch, or a statistic of them.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Launch {
    /// The host's time from `tic` to `toc`: the call that queues the work.
    pub enqueue_s: f64,
    /// From `tic` until the device got to the launch, past earlier work. It includes the time that the host
    /// took to notice the end of its wait.
    pub queue_s: f64,
    /// The device's time between the two events, including any for which it stood idle.
    pub device_s: f64,
    /// How long `toc` waited for the device. It is zero in [`LaunchMode::WaitOnce`].
    pub wait_s: f64,
}

impl Launch {
    fn figures(self) -> [f64; 4] {
        [self.enqueue_s, self.queue_s, self.device_s, self.wait_s]
    }
}

/// What a [`LaunchTimer`](super::LaunchTimer) measured. It displays as a table.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct LaunchReport {
    /// The timer's mode.
    pub mode: LaunchMode,
    /// Every launch, in order.
    pub launches: Vec<Launch>,
    /// How long the one wait of [`LaunchMode::WaitOnce`] took.
    pub final_wait_s: f64,
    /// The floating-point operations of one launch, if they were stated.
    pub flops: Option<f64>,
    /// The bytes that it moves, likewise.
    pub bytes: Option<u64>,
}

impl LaunchReport {
    /// The mean of each time. The first launch pays for loading and compiling, so it is left out unless it is
    /// the only one.
    pub fn mean(&self) -> Result<Launch, Error> {
        self.statistic(|times_s| Some(times_s.iter().sum::<f64>() / times_s.len() as f64))
    }

    /// The standard deviation of each time, over the launches in the mean. It takes two of those.
    pub fn stddev(&self) -> Result<Launch, Error> {
        self.statistic(|times_s| Sorted::of(times_s).stddev())
    }

    /// The [operations](super::LaunchTimer::set_work) over the mean time on the device.
    pub fn flops_per_s(&self) -> Option<f64> {
        self.per_s(self.flops?)
    }

    /// The [bytes](super::LaunchTimer::set_work) over the same.
    pub fn bytes_per_s(&self) -> Option<f64> {
        self.per_s(self.bytes? as f64)
    }

    pub(super) fn per_s(&self, amount: f64) -> Option<f64> {
        self.mean().ok().filter(|mean| mean.device_s > 0.0).map(|mean| amount / mean.device_s)
    }

    fn statistic(&self, of: impl Fn(Vec<f64>) -> Option<f64>) -> Result<Launch, Error> {
        let settled = match self.launches.as_slice() {
            [] => return Err(Error::NoSamples),
            only @ [_] => only,
            [_, rest @ ..] => rest,
        };
        let figure = |index: usize| {
            of(settled.iter().map(|launch| launch.figures()[index]).collect()).ok_or(Error::NoSamples)
        };
        Ok(Launch { enqueue_s: figure(0)?, queue_s: figure(1)?, device_s: figure(2)?, wait_s: figure(3)? })
    }
}

impl fmt::Display for LaunchReport {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Ok(mean) = self.mean() else {
            return write!(formatter, "no launches were timed");
        };
        let mut rows = vec![("first".to_owned(), self.launches[0])];
        if self.launches.len() > 1 {
            rows.push((format!("mean of {}", self.launches.len() - 1), mean));
        }
        rows.extend(self.stddev().map(|stddev| ("std dev".into(), stddev)));
        write!(formatter, "{:14}", "launch")?;
        for title in ["enqueue_ms", "queue_ms", "device_ms", "wait_ms"] {
            write!(formatter, " {title:>11}")?;
        }
        for (title, launch) in rows {
            write!(formatter, "\n{title:14}")?;
            launch.figures().iter().try_for_each(|time_s| write!(formatter, " {:11.4}", time_s * 1e3))?;
        }
        if self.mode == LaunchMode::WaitOnce {
            write!(formatter, "\n{:14} {:47.4}", "at the end", self.final_wait_s * 1e3)?;
        }
        let rates = throughput(self.bytes_per_s(), self.flops_per_s());
        if rates.is_empty() { Ok(()) } else { write!(formatter, "\n{:14} {rates}", "throughput") }
    }
}
