//! The benchmark loop.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::time::Duration;

use tickline::Bench;
use tickline::internal::Body;
use tickline::timer::{Error, Timer};

use super::measurement::tickline_measurement;
use super::status::tickline_status::TICKLINE_INVALID_ARGUMENT;
use super::status::{self, Failure, required, tickline_status};
use super::timer::{returned, tickline_action_function, tickline_timer};

/// In a benchmark's settings, zero asks for the default, and this for zero.
pub const TICKLINE_NONE: i32 = -1;

/// Settings for a benchmark. Set `size`; a field left at zero has its default.
#[repr(C)]
pub struct tickline_bench_options {
    /// `sizeof(tickline_bench_options)`, which lets later releases add fields.
    pub size: usize,
    /// What the result is called.
    pub name: *const c_char,
    /// Warms up with this many repetitions or `TICKLINE_NONE`, instead of until the time has settled.
    pub warmup: i64,
    /// Times exactly this many repetitions, whatever the other limits say.
    pub repetitions: i64,
    /// Times at least this many, unless a limit comes first. The default is 10.
    pub min_repetitions: i64,
    /// Times at most this many.
    pub max_repetitions: i64,
    /// Puts this many repetitions in each sample, instead of as few as the clock needs.
    pub batch: i64,
    /// Goes on until the samples add up to this, unless a limit comes first. The default is 0.2.
    pub min_time_s: f64,
    /// Goes on until the result's `noise_pct` is at most this. The default is 1, and infinity sets no target.
    pub noise_pct: f64,
    /// Takes no further sample after this much wall time. The default is 10.
    pub time_limit_s: f64,
    /// The floating-point operations in one repetition, for `flops_per_s`.
    pub flops: f64,
    /// The bytes that one repetition moves, for `bytes_per_s`.
    pub bytes: u64,
    /// Comes before each repetition, untimed, and gets the body's `data`.
    pub setup: tickline_action_function,
    /// Evicts the caches before each repetition, untimed.
    pub flush_cache: bool,
    /// Holds the stream until a sample's work is queued, so that the host's delay in launching stays out.
    pub hold: bool,
    /// Leaves out the breakdown by range.
    pub no_breakdown: bool,
    /// In the breakdown, waits for the device wherever a range of the calling thread begins or ends.
    pub synchronize_ranges: bool,
}

/// Changes one setting, unless that is left at its default.
fn apply<T>(bench: Bench, value: Option<T>, set: impl FnOnce(Bench, T) -> Bench) -> Bench {
    if let Some(value) = value { set(bench, value) } else { bench }
}

fn number(value: f64, name: &str) -> Result<Option<f64>, Failure> {
    match value {
        0.0 => Ok(None),
        0.0.. => Ok(Some(value)),
        _ if value == f64::from(TICKLINE_NONE) => Ok(Some(0.0)),
        _ => Err(Failure::new(TICKLINE_INVALID_ARGUMENT, format!("{name} cannot be {value}"))),
    }
}

impl tickline_bench_options {
    /// # Safety
    /// `name` is null or terminated.
    unsafe fn bench(&self) -> Result<Bench, Failure> {
        status::check_size::<Self>(self.size, "the options")?;
        let count =
            |value: i64, name| number(value as f64, name).map(|given| given.map(|count| count as u64));
        let duration = |time_s| Duration::try_from_secs_f64(time_s).unwrap_or(Duration::MAX);
        // SAFETY: the caller's promise.
        let name = (!self.name.is_null()).then(|| unsafe { CStr::from_ptr(self.name) }.to_string_lossy());
        let mut bench = apply(Bench::new(), name, Bench::name);
        bench = apply(bench, count(self.warmup, "warmup")?, Bench::warmup);
        bench = apply(bench, count(self.repetitions, "repetitions")?, Bench::repetitions);
        bench = apply(bench, count(self.min_repetitions, "min_repetitions")?, Bench::min_repetitions);
        bench = apply(bench, count(self.max_repetitions, "max_repetitions")?, Bench::max_repetitions);
        bench = apply(bench, count(self.batch, "batch")?, Bench::batch);
        bench = apply(bench, number(self.min_time_s, "min_time_s")?.map(duration), Bench::min_time);
        bench = apply(bench, number(self.noise_pct, "noise_pct")?, Bench::noise_pct);
        bench = apply(bench, number(self.time_limit_s, "time_limit_s")?.map(duration), Bench::time_limit);
        bench = apply(bench, Some(self.flops).filter(|&flops| flops != 0.0), Bench::flops);
        bench = apply(bench, Some(self.bytes).filter(|&bytes| bytes != 0), Bench::bytes);
        Ok(bench
            .flush_cache(self.flush_cache)
            .hold(self.hold)
            .breakdown(!self.no_breakdown)
            .synchronize_ranges(self.synchronize_ranges))
    }
}

struct Functions {
    setup: tickline_action_function,
    body: unsafe extern "C" fn(*mut c_void) -> c_int,
    data: *mut c_void,
}

impl Body for Functions {
    fn has_setup(&self) -> bool {
        self.setup.is_some()
    }

    fn prepare(&mut self) -> Result<(), Error> {
        // SAFETY: the function and its data are the program's own pair.
        self.setup.map_or(Ok(()), |setup| returned("setup", unsafe { setup(self.data) }))
    }

    fn repeat(&mut self, repetitions: u64) -> Result<(), Error> {
        // SAFETY: as above.
        let mut codes = (0..repetitions).map(|_| unsafe { (self.body)(self.data) });
        returned("body", codes.find(|&code| code != 0).unwrap_or(0))
    }
}

/// Repeats `body` until its time is known. The first call of it that fails ends the benchmark.
///
/// It measures as `timer` does, or on the host's clock if that is null. The timer gets no samples. It must have
/// no interval open, and the body must not use it. `options` may be null.
///
/// If the timer has a reduction, each sample is the slowest rank's, and all ranks repeat the body equally often.
/// They must all have the same options. The reduction is called a few times after each sample, also with counts.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickline_bench(
    timer: Option<&mut tickline_timer>,
    options: Option<&tickline_bench_options>,
    body: tickline_action_function,
    data: *mut c_void,
    measurement: Option<&mut *mut tickline_measurement>,
) -> tickline_status {
    status::create(measurement, || {
        // SAFETY: the header's contract.
        let bench = options.map(|options| unsafe { options.bench() }).transpose()?.unwrap_or_default();
        let mut body = Functions {
            setup: options.and_then(|options| options.setup),
            body: required(body, "the body")?,
            data,
        };
        let measured = match timer {
            Some(timer) => bench.run_on(&mut timer.0, &mut body),
            None => bench.run_on(&mut Timer::new(), &mut body),
        };
        Ok(tickline_measurement::new(measured?))
    })
}
