//! Runs a piece of code until its time is known, and says where in it the time went.
//!
//! ```
//! # use std::time::Duration;
//! let data = vec![1.0_f64; 1000];
//! let result = tickline::Bench::new().bytes(8000).time_limit(Duration::from_millis(100)).run(|| {
//!     let _sum = tickline::range!("sum");
//!     std::hint::black_box(&data).iter().sum::<f64>()
//! })?;
//! println!("{result}");
//! println!("{} s, of which {:?} in `sum`", result.median_s, result.range("sum").map(|sum| sum.inclusive_s));
//! # Ok::<(), tickline::timer::Error>(())
//! ```

pub(crate) mod body;
mod breakdown;
mod iteration_log;
mod measurement;
mod ranks;
mod run;
mod sampler;
mod table;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use body::Body;
pub use iteration_log::IterationLog;
pub use measurement::{BenchSample, Measurement, PathTime, RangeTime, StoppedBy};
use ranks::Ranks;
use tickline_core::{COLLECTOR, Collector};

use crate::clock::ScriptedClock;
use crate::timer::{Backend, Error, Host, Slowest, Timer};

/// Benchmarks `body` on the host's clock, with the default settings of [`Bench`].
pub fn bench<R>(body: impl FnMut() -> R) -> Result<Measurement, Error> {
    Bench::new().run(body)
}

/// A benchmark's settings and [`Backend`]. It can run any number of bodies.
#[derive(Clone, Debug)]
#[must_use]
pub struct Bench<B = Host> {
    backend: B,
    settings: Settings,
}

#[derive(Clone, Debug)]
struct Settings {
    name: String,
    warmup: Option<u64>,
    repetitions: Option<u64>,
    min_repetitions: u64,
    max_repetitions: u64,
    min_time_s: f64,
    noise_pct: f64,
    time_limit_s: f64,
    batch: Option<u64>,
    flush_cache: bool,
    hold: bool,
    bytes: Option<u64>,
    flops: Option<f64>,
    breakdown: bool,
    synchronize_ranges: bool,
    clock: Option<ScriptedClock>,
    reduction: Option<ranks::Shared>,
}

impl Bench {
    /// A benchmark on the host's clock.
    pub fn new() -> Self {
        Self::with_backend(Host::new())
    }
}

impl Default for Bench {
    fn default() -> Self {
        Self::new()
    }
}

impl<B: Backend> Bench<B> {
    /// A benchmark that `backend` times, such as [`DeviceEvents`](crate::timer::DeviceEvents).
    pub fn with_backend(backend: B) -> Self {
        let settings = Settings {
            name: String::new(),
            warmup: None,
            repetitions: None,
            min_repetitions: 10,
            max_repetitions: u64::MAX,
            min_time_s: 0.2,
            noise_pct: 1.0,
            time_limit_s: 10.0,
            batch: None,
            flush_cache: false,
            hold: false,
            bytes: None,
            flops: None,
            breakdown: true,
            synchronize_ranges: false,
            clock: None,
            reduction: None,
        };
        Self { backend, settings }
    }

    fn with(mut self, change: impl FnOnce(&mut Settings)) -> Self {
        change(&mut self.settings);
        self
    }

    /// What the result is called.
    pub fn name(self, name: impl Into<String>) -> Self {
        self.with(|settings| settings.name = name.into())
    }

    /// Warms up with this many repetitions, instead of until the time has settled.
    pub fn warmup(self, repetitions: u64) -> Self {
        self.with(|settings| settings.warmup = Some(repetitions))
    }

    /// Times exactly this many repetitions, whatever the other limits say.
    pub fn repetitions(self, repetitions: u64) -> Self {
        self.with(|settings| settings.repetitions = Some(repetitions))
    }

    /// Times at least this many, unless a limit comes first. The default is 10.
    pub fn min_repetitions(self, repetitions: u64) -> Self {
        self.with(|settings| settings.min_repetitions = repetitions)
    }

    /// Times at most this many.
    pub fn max_repetitions(self, repetitions: u64) -> Self {
        self.with(|settings| settings.max_repetitions = repetitions)
    }

    /// Goes on until the samples add up to this, unless a limit comes first. The default is 0.2 s.
    pub fn min_time(self, time: Duration) -> Self {
        self.with(|settings| settings.min_time_s = time.as_secs_f64())
    }

    /// Goes on until [`Measurement::noise_pct`] is at most this, unless a limit comes first. The default is
    /// 1, and infinity sets no target.
    pub fn noise_pct(self, percent: f64) -> Self {
        self.with(|settings| settings.noise_pct = percent)
    }

    /// Takes no further sample after this much wall time. Warm-up may use half of it. The default is 10 s.
    pub fn time_limit(self, time: Duration) -> Self {
        self.with(|settings| settings.time_limit_s = time.as_secs_f64())
    }

    /// Puts this many repetitions in each sample, instead of as few as the clock needs.
    pub fn batch(self, repetitions: u64) -> Self {
        self.with(|settings| settings.batch = Some(repetitions))
    }

    /// [Flushes the cache](Backend::flush_cache) before each repetition, untimed.
    pub fn flush_cache(self, flush: bool) -> Self {
        self.with(|settings| settings.flush_cache = flush)
    }

    /// [Holds the stream](Backend::hold) until a sample's work is queued, so that the host's delay in
    /// launching stays out. If the body waits for the device, the benchmark goes on without and says so.
    pub fn hold(self, hold: bool) -> Self {
        self.with(|settings| settings.hold = hold)
    }

    /// The bytes that one repetition moves, for [`Measurement::bytes_per_s`].
    pub fn bytes(self, bytes: u64) -> Self {
        self.with(|settings| settings.bytes = Some(bytes))
    }

    /// The floating-point operations in one repetition, for [`Measurement::flops_per_s`].
    pub fn flops(self, flops: f64) -> Self {
        self.with(|settings| settings.flops = Some(flops))
    }

    /// Whether to add up the body's ranges, which is the default. Where that could slow a sample by more
    /// than 0.1%, it is done in further repetitions that are not timed.
    pub fn breakdown(self, breakdown: bool) -> Self {
        self.with(|settings| settings.breakdown = breakdown)
    }

    /// In the breakdown, [waits for the device](Backend::synchronize) wherever a range of the calling thread
    /// begins or ends, so that a range includes the work that it launched. The back end must have a device.
    pub fn synchronize_ranges(self, synchronize: bool) -> Self {
        self.with(|settings| settings.synchronize_ranges = synchronize)
    }

    /// Makes each sample the slowest rank's, and has all ranks repeat the body equally often. They must all run
    /// the benchmark with the same settings.
    ///
    /// `slowest` is as for [`Timer::reduce_with`]. It is called a few times after each sample, also with counts.
    pub fn reduce_with(self, slowest: impl FnMut(f64) -> Result<(f64, u32), Error> + Send + 'static) -> Self {
        self.with(|settings| settings.reduction = Some(ranks::Shared(Arc::new(Mutex::new(slowest)))))
    }

    /// Takes the wall time of warm-up and of the time limit from `clock`, for tests.
    pub fn clock(self, clock: ScriptedClock) -> Self {
        self.with(|settings| settings.clock = Some(clock))
    }

    /// Benchmarks `body`. The compiler takes what it returns as used.
    pub fn run<R>(&mut self, mut body: impl FnMut() -> R) -> Result<Measurement, Error> {
        self.try_run(|| Ok::<_, std::convert::Infallible>(body()))
    }

    /// As [`Self::run`], but the body's first error ends the benchmark, as [`Error::Other`].
    pub fn try_run<R, E>(&mut self, mut body: impl FnMut() -> Result<R, E>) -> Result<Measurement, Error>
    where
        E: Into<Box<dyn std::error::Error + Send + Sync>>,
    {
        self.run_body(&mut body::Plain(|| body().map_err(Error::other)), &COLLECTOR)
    }

    /// As [`Self::run`], with a fresh input for each repetition. Neither `setup` nor dropping the body's
    /// result is timed, and every repetition is a sample of its own.
    pub fn run_with_setup<I, R>(
        &mut self,
        setup: impl FnMut() -> I,
        body: impl FnMut(I) -> R,
    ) -> Result<Measurement, Error> {
        self.run_body(&mut body::WithSetup::new(setup, body), &COLLECTOR)
    }

    #[doc(hidden)]
    pub fn run_body(
        &mut self,
        body: &mut dyn Body,
        collector: &'static Collector,
    ) -> Result<Measurement, Error> {
        let mut reduce = self.settings.reduction.as_ref().map(|shared| |own| shared.reduce(own));
        let ranks = Ranks(reduce.as_mut().map(|reduce| reduce as &mut Slowest<'_>));
        self.settings.run(&mut self.backend, ranks, body, collector)
    }

    #[doc(hidden)]
    pub fn run_on(&self, timer: &mut Timer<impl Backend>, body: &mut dyn Body) -> Result<Measurement, Error> {
        let (backend, reduction) = timer.backend_and_reduction();
        self.settings.run(backend, Ranks(reduction), body, &COLLECTOR)
    }
}

impl Settings {
    fn run<'a>(
        &'a self,
        backend: &'a mut dyn Backend,
        ranks: Ranks<'a>,
        body: &'a mut dyn Body,
        collector: &'static Collector,
    ) -> Result<Measurement, Error> {
        self.check(body.has_setup())?;
        run::measure(self, sampler::Sampler::new(self, backend, ranks, body, collector)?)
    }

    fn check(&self, has_setup: bool) -> Result<(), Error> {
        let reason = if self.repetitions == Some(0) || self.max_repetitions == 0 {
            "a benchmark needs at least one repetition"
        } else if self.batch == Some(0) {
            "a batch needs at least one repetition"
        } else if self.batch > Some(1) && (has_setup || self.flush_cache) {
            "set-up and cache flushes come before each repetition, so they allow no batch of more than one"
        } else if self.noise_pct < 0.0 || self.noise_pct.is_nan() {
            "noise_pct must be zero or more"
        } else {
            return self.flops.map_or(Ok(()), Error::unless_flops);
        };
        Err(Error::InvalidSetting { reason })
    }
}

/// One object, with the version of its layout.
#[cfg(feature = "json")]
fn to_json(fields: &impl serde::Serialize) -> String {
    #[derive(serde::Serialize)]
    struct Versioned<T> {
        schema: u32,
        #[serde(flatten)]
        fields: T,
    }
    serde_json::to_string(&Versioned { schema: 1, fields }).expect("every key is text")
}
