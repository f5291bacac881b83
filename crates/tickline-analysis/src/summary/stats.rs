//! The figures of one row.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tickline_trace::model::sink::Sums;
use tickline_trace::model::{NameId, Ns, seconds};

use super::sketch::Sketch;

/// Sums are wide because a damaged file can hold any time.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stats {
    pub count: u64,
    pub total: i128,
    /// The part of `total` that lies inside another range of the same row.
    pub repeated: i128,
    /// The part of `total` that is no self time. Most ranges add nothing to it.
    pub inner: i128,
    pub device: i128,
    pub own_device: i128,
    min: Ns,
    max: Ns,
    pub sketch: Sketch,
}

impl Default for Stats {
    fn default() -> Self {
        let sketch = Sketch::default();
        Self {
            count: 0,
            total: 0,
            repeated: 0,
            inner: 0,
            device: 0,
            own_device: 0,
            min: Ns::MAX,
            max: 0,
            sketch,
        }
    }
}

/// A row's statistics, as results give them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct Figures {
    pub count: u64,
    pub total_s: f64,
    /// The same, with time under another range of the row counted once.
    pub inclusive_s: f64,
    /// The time during which one was its thread's innermost range. Start/end ranges have none.
    pub self_s: Option<f64>,
    /// The device work launched inside them, at any depth.
    pub device_s: f64,
    /// The device work that they launched themselves.
    pub self_device_s: f64,
    pub mean_s: f64,
    pub min_s: f64,
    /// The median, by nearest rank and within 1%.
    pub p50_s: f64,
    /// The 90th percentile, likewise.
    pub p90_s: f64,
    /// The 99th percentile, likewise.
    pub p99_s: f64,
    pub max_s: f64,
}

impl Stats {
    #[inline(always)]
    pub fn add(&mut self, duration: Ns, own: Ns) {
        self.total += i128::from(duration);
        self.inner += i128::from(duration) - i128::from(own);
        self.add_call(duration);
    }

    /// Counts a range, but adds to no sum.
    #[inline(always)]
    pub fn add_call(&mut self, duration: Ns) {
        self.count += 1;
        if duration < self.min || duration > self.max {
            std::hint::cold_path();
            (self.min, self.max) = (self.min.min(duration), self.max.max(duration));
        }
        self.sketch.add(duration);
    }

    pub fn own(&self) -> i128 {
        self.total - self.inner
    }

    pub fn merge(&mut self, other: &Self) {
        self.count += other.count;
        self.total += other.total;
        self.repeated += other.repeated;
        self.inner += other.inner;
        self.device += other.device;
        self.own_device += other.own_device;
        self.min = self.min.min(other.min);
        self.max = self.max.max(other.max);
        self.sketch.merge(&other.sketch);
    }

    pub fn figures(&self, is_async: bool) -> Figures {
        let sum = |ns: i128| ns as f64 / 1e9;
        let min = self.min.min(self.max);
        let percentile = |percent: u64| {
            seconds(
                self.sketch.ranked((self.count * percent).div_ceil(100)).unwrap_or(0).clamp(min, self.max),
            )
        };
        Figures {
            count: self.count,
            total_s: sum(self.total),
            inclusive_s: sum(self.total - self.repeated),
            self_s: (!is_async).then(|| sum(self.own())),
            device_s: sum(self.device),
            self_device_s: sum(self.own_device),
            mean_s: sum(self.total) / self.count.max(1) as f64,
            min_s: seconds(min),
            p50_s: percentile(50),
            p90_s: percentile(90),
            p99_s: percentile(99),
            max_s: seconds(self.max),
        }
    }
}

/// The rows of a table that has one for each title.
pub struct ByTitle<'a> {
    pub title_of: &'a [u32],
    pub stats: &'a mut [Stats],
}

impl Sums for ByTitle<'_> {
    #[inline(always)]
    fn row_of(&self, name: NameId) -> u32 {
        self.title_of[name.0 as usize]
    }

    #[inline(always)]
    fn add(&mut self, row: u32, duration: Ns, self_ns: Ns) {
        self.stats[row as usize].add(duration, self_ns);
    }
}
