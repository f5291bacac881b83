//! What a benchmark gives. The fields are also the keys of its JSON.

/// The result of a benchmark. Every time is for one repetition.
///
/// It prints as a table with the breakdown by name, or by path with `{:#}`.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "json", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Measurement {
    /// As it was given, or empty.
    pub name: String,
    /// The [name](crate::timer::Backend::name) of what measured it.
    pub backend: String,
    /// The middle sample, or the mean of the middle two.
    pub median_s: f64,
    /// The lower end of the median's 95% confidence interval, which takes six samples.
    pub median_low_s: Option<f64>,
    /// Its upper end.
    pub median_high_s: Option<f64>,
    /// Half its width, as a share of the median.
    pub noise_pct: Option<f64>,
    /// All measured time over all repetitions.
    pub mean_s: f64,
    /// The samples' standard deviation, which takes two.
    pub stddev_s: Option<f64>,
    /// The fastest sample.
    pub min_s: f64,
    /// The lower quartile.
    pub p25_s: f64,
    /// The upper quartile.
    pub p75_s: f64,
    /// The slowest sample.
    pub max_s: f64,
    /// The [bytes](super::Bench::bytes) over the median.
    pub bytes_per_s: Option<f64>,
    /// The [operations](super::Bench::flops) over the median.
    pub flops_per_s: Option<f64>,
    /// The repetitions that were left out.
    pub warmup: u64,
    /// The repetitions in the samples.
    pub repetitions: u64,
    /// The most repetitions in one sample. Above one, the spread is that of the batches' means.
    pub batch: u64,
    /// Why there are no more samples.
    pub stopped_by: StoppedBy,
    /// Whether the stream was in fact held.
    pub hold: bool,
    /// Whether the cache was in fact flushed.
    pub flush_cache: bool,
    /// Whatever bears on how far the figures can be trusted.
    pub notes: Vec<String>,
    /// The repetitions that the breakdown is the mean of.
    pub breakdown_repetitions: u64,
    /// The body's ranges on all threads, by falling inclusive time.
    pub ranges: Vec<RangeTime>,
    /// Its scoped ranges by where they nest. Each is followed by its children, by falling inclusive time.
    pub paths: Vec<PathTime>,
    /// Every sample, oldest first.
    pub samples: Vec<BenchSample>,
}

impl Measurement {
    /// The range called `name`, or the longest if several domains have one.
    pub fn range(&self, name: &str) -> Option<&RangeTime> {
        self.ranges.iter().find(|range| range.name == name)
    }

    /// One object with `"schema": 1` and every field.
    #[cfg(feature = "json")]
    pub fn to_json(&self) -> String {
        super::to_json(self)
    }
}

/// One timed interval.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "json", derive(serde::Serialize))]
#[non_exhaustive]
pub struct BenchSample {
    /// The interval over its repetitions.
    pub time_s: f64,
    /// How many it had.
    pub repetitions: u64,
    /// Whether the device, or that of any rank, was [throttled](crate::timer::Backend::is_throttled) right after it.
    pub throttled: bool,
    /// Whose time it is, if the benchmark [reduces over ranks](super::Bench::reduce_with).
    pub rank: Option<u32>,
}

/// What ended a benchmark.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "json", derive(serde::Serialize), serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum StoppedBy {
    /// The fixed count.
    Repetitions,
    /// The minimums and the noise target were met.
    NoiseTarget,
    /// The most repetitions that were allowed.
    MaxRepetitions,
    /// There are 100,000 samples.
    MaxSamples,
    /// The time limit.
    TimeLimit,
}

/// All ranges of one name, as a mean for one repetition.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "json", derive(serde::Serialize))]
#[non_exhaustive]
pub struct RangeTime {
    /// The name, or a macro's template.
    pub name: String,
    /// The domain's name.
    pub category: String,
    /// How many there are.
    pub count: f64,
    /// Their time with the ranges inside them. Time under a range of the same name counts once.
    pub inclusive_s: f64,
    /// Their time without the ranges inside them. Start/end ranges, which do not nest, have none.
    pub self_s: Option<f64>,
}

/// All ranges at one place in the nesting, as a mean for one repetition.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "json", derive(serde::Serialize))]
#[non_exhaustive]
pub struct PathTime {
    /// The names from the outermost range down to this one.
    pub path: Vec<String>,
    /// How many there are.
    pub count: f64,
    /// Their time with the ranges inside them.
    pub inclusive_s: f64,
    /// Their time without.
    pub self_s: f64,
}
