use std::fmt;

use super::{Error, LaunchMode};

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

    fn from_fn(figure: impl Fn(usize) -> f64) -> Self {
        Self { enqueue_s: figure(0), queue_s: figure(1), device_s: figure(2), wait_s: figure(3) }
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
}

impl LaunchReport {
    /// The mean of each time. The first launch pays for loading and compiling, so it is left out unless it is
    /// the only one.
    pub fn mean(&self) -> Result<Launch, Error> {
        self.mean_of(|_, time_s| time_s)
    }

    /// The standard deviation of each time, over the launches in the mean and dividing by their number.
    pub fn stddev(&self) -> Result<Launch, Error> {
        let mean = self.mean()?.figures();
        let variance = self.mean_of(|index, time_s| (time_s - mean[index]).powi(2))?.figures();
        Ok(Launch::from_fn(|index| variance[index].sqrt()))
    }

    /// What MIOpen's drivers print in this mode, for scripts that parse it. With no launches it is empty.
    ///
    /// Its "wall-clock time" is only the enqueue time, except in [`LaunchMode::WallClock`].
    pub fn miopen_lines(&self) -> String {
        let Ok(mean) = self.mean() else { return String::new() };
        let wall_clock = self.mode == LaunchMode::WallClock;
        let line = |(index, launch): (usize, &Launch)| {
            let (host_ms, gpu_ms) = (launch.enqueue_s * 1e3, launch.device_s * 1e3);
            format!("launch#{index}, host_time= {host_ms:.6} ms, gpu_time= {gpu_ms:.6} ms\n")
        };
        let lines: String = self.launches.iter().enumerate().filter(|_| !wall_clock).map(line).collect();
        let gpu_ms = mean.device_s * 1e3;
        let host_ms = (mean.enqueue_s + if wall_clock { mean.wait_s } else { 0.0 }) * 1e3;
        format!("{lines}GPU Kernel Time Elapsed: {gpu_ms:.6} ms\nWall-clock Time Elapsed: {host_ms:.6} ms\n")
    }

    fn mean_of(&self, term: impl Fn(usize, f64) -> f64) -> Result<Launch, Error> {
        let settled = match self.launches.as_slice() {
            [] => return Err(Error::NoSamples),
            only @ [_] => only,
            [_, rest @ ..] => rest,
        };
        let sum = |index| settled.iter().map(|launch| term(index, launch.figures()[index])).sum::<f64>();
        Ok(Launch::from_fn(|index| sum(index) / settled.len() as f64))
    }
}

impl fmt::Display for LaunchReport {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Ok(mean), Ok(stddev)) = (self.mean(), self.stddev()) else {
            return write!(formatter, "no launches were timed");
        };
        let mut rows = vec![("first".to_owned(), self.launches[0])];
        if self.launches.len() > 1 {
            rows.extend([(format!("mean of {}", self.launches.len() - 1), mean), ("std dev".into(), stddev)]);
        }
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
        Ok(())
    }
}
