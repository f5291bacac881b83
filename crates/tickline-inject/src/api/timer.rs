//! The timer and its back ends.

use std::ffi::{c_int, c_void};
use std::time::Duration;

use tickline::timer::{Backend, DeviceEvents, Error, Host, Synchronized, Timer};

use super::status::tickline_status::*;
use super::status::{self, Failure, required, tickline_status};
use super::stream::tickline_stream;

/// The rank of a sample that was not reduced over ranks.
pub const TICKLINE_NO_RANK: i64 = -1;

/// A function of the program's. Like the two below, it gives zero if it worked, and must not throw.
pub type tickline_action_function = Option<unsafe extern "C" fn(data: *mut c_void) -> c_int>;

/// Ends an interval, waits for the work in it, and stores its seconds.
pub type tickline_toc_function = Option<unsafe extern "C" fn(data: *mut c_void, time_s: *mut f64) -> c_int>;

/// Replaces this rank's `time_s` by the maximum over all ranks, and stores whose that is.
pub type tickline_reduce_function =
    Option<unsafe extern "C" fn(data: *mut c_void, time_s: *mut f64, rank: *mut u32) -> c_int>;

type AnyTimer = Timer<Box<dyn Backend>>;

/// Times intervals from tic to toc, and keeps them. One thread at a time may use it.
///
/// Every figure but the total is for one repetition. An interval of many repetitions is one sample.
pub struct tickline_timer(pub(super) AnyTimer);

impl tickline_timer {
    fn new(backend: impl Backend + 'static) -> Self {
        Self(Timer::with_backend(Box::new(backend)))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let status = match error {
            Error::Device(error) => return error.into(),
            Error::WrongState { .. } => TICKLINE_WRONG_STATE,
            Error::NoSamples => TICKLINE_NO_SAMPLES,
            Error::InvalidTime { .. } | Error::Other(_) => TICKLINE_CALLBACK_FAILED,
            _ => TICKLINE_INVALID_ARGUMENT,
        };
        Self::new(status, error)
    }
}

pub(super) fn returned(what: &str, code: c_int) -> Result<(), Error> {
    if code == 0 { Ok(()) } else { Err(Error::other(format!("the program's {what} function gave {code}"))) }
}

/// # Safety
/// The function and its data are the program's own pair.
pub(super) unsafe fn synchronized(
    synchronize: tickline_action_function,
    data: *mut c_void,
) -> Result<impl Backend, Failure> {
    let synchronize = required(synchronize, "the synchronize function")?;
    // SAFETY: the caller's promise.
    Ok(Synchronized::new(move || returned("synchronize", unsafe { synchronize(data) })))
}

struct Custom {
    tic: unsafe extern "C" fn(*mut c_void) -> c_int,
    toc: unsafe extern "C" fn(*mut c_void, *mut f64) -> c_int,
    data: *mut c_void,
}

impl Backend for Custom {
    fn tic(&mut self) -> Result<(), Error> {
        // SAFETY: the function and its data are the program's own pair.
        returned("tic", unsafe { (self.tic)(self.data) })
    }

    fn toc(&mut self) -> Result<f64, Error> {
        let mut time_s = f64::NAN;
        // SAFETY: as above, and the output is a live local.
        returned("toc", unsafe { (self.toc)(self.data, &mut time_s) }).map(|()| time_s)
    }
}

/// Makes a timer on the host's clock.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_timer_create(timer: Option<&mut *mut tickline_timer>) -> tickline_status {
    status::create(timer, || Ok(tickline_timer::new(Host::new())))
}

/// Makes a timer on the host's clock that calls `synchronize` with `data` before it reads the clock at either end.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickline_timer_create_synchronized(
    synchronize: tickline_action_function,
    data: *mut c_void,
    timer: Option<&mut *mut tickline_timer>,
) -> tickline_status {
    // SAFETY: the header's contract.
    status::create(timer, || Ok(tickline_timer::new(unsafe { synchronized(synchronize, data) }?)))
}

/// Makes a timer on the device's clock, which a pair of events on `stream` reads.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_timer_create_device_events(
    stream: Option<&tickline_stream>,
    timer: Option<&mut *mut tickline_timer>,
) -> tickline_status {
    status::create(timer, || Ok(tickline_timer::new(DeviceEvents::new(&required(stream, "the stream")?.0)?)))
}

/// Makes a timer that measures with the program's own functions, which get `data`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickline_timer_create_custom(
    tic: tickline_action_function,
    toc: tickline_toc_function,
    data: *mut c_void,
    timer: Option<&mut *mut tickline_timer>,
) -> tickline_status {
    status::create(timer, || {
        let (tic, toc) = (required(tic, "the tic function")?, required(toc, "the toc function")?);
        Ok(tickline_timer::new(Custom { tic, toc, data }))
    })
}

/// Frees a timer.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_timer_destroy(timer: Option<Box<tickline_timer>>) {
    status::destroy(timer);
}

/// Has each toc keep what `slowest` makes of its time. With MPI that is `MPI_Allreduce` with `MPI_MAXLOC`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickline_timer_reduce_with(
    timer: Option<&mut tickline_timer>,
    slowest: tickline_reduce_function,
    data: *mut c_void,
) -> tickline_status {
    with(timer, None, |timer| {
        let (slowest, data) = (required(slowest, "the reduction")?, data as usize);
        *timer =
            std::mem::replace(timer, tickline_timer::new(Host::new()).0).reduce_with(move |mut time_s| {
                let mut rank = 0;
                // SAFETY: the function and its data are the program's own pair, and the outputs are live locals.
                returned("reduction", unsafe { slowest(data as *mut c_void, &mut time_s, &mut rank) })?;
                Ok((time_s, rank))
            });
        Ok(())
    })
}

fn with<T>(
    timer: Option<&mut tickline_timer>,
    result: Option<&mut T>,
    call: impl FnOnce(&mut AnyTimer) -> Result<T, Failure>,
) -> tickline_status {
    status::give(result, || call(&mut required(timer, "the timer")?.0))
}

fn statistic(
    timer: Option<&tickline_timer>,
    time_s: Option<&mut f64>,
    figure: fn(&AnyTimer) -> Result<f64, Error>,
) -> tickline_status {
    status::give(time_s, || Ok(figure(&required(timer, "the timer")?.0)?))
}

/// Begins an interval.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_timer_tic(timer: Option<&mut tickline_timer>) -> tickline_status {
    with(timer, None, |timer| Ok(timer.tic()?))
}

/// Ends an interval in which the work ran `repetitions` times, waits for that work and keeps the sample.
/// `time_s` may be null, and gets the time of one repetition.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_timer_toc(
    timer: Option<&mut tickline_timer>,
    repetitions: u64,
    time_s: Option<&mut f64>,
) -> tickline_status {
    with(timer, time_s, |timer| Ok(timer.toc_n(repetitions)?))
}

/// Evicts the device's caches, or the processor's for the host's clock. Call it before the hold and the tic.
/// `flushed` may be null, and gets whether this kind of timer can.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_timer_flush_cache(
    timer: Option<&mut tickline_timer>,
    flushed: Option<&mut bool>,
) -> tickline_status {
    with(timer, flushed, |timer| Ok(timer.flush_cache()?))
}

/// Keeps the stream from starting later work until the toc, so that the host's delay in launching stays out.
/// Call it before the tic. `held` may be null, and gets whether this kind of timer can.
///
/// Work that waits for the device meanwhile would wait for ever, so the hold ends by itself after `limit_s`.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_timer_hold(
    timer: Option<&mut tickline_timer>,
    limit_s: f64,
    held: Option<&mut bool>,
) -> tickline_status {
    let invalid = |_| Failure::new(TICKLINE_INVALID_ARGUMENT, format!("the limit cannot be {limit_s} s"));
    with(timer, held, |timer| Ok(timer.hold(Duration::try_from_secs_f64(limit_s).map_err(invalid)?)?))
}

/// Whether the latest hold ended before its toc, so that the interval may include the host's delay.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_timer_hold_expired(timer: Option<&tickline_timer>) -> bool {
    timer.is_some_and(|timer| timer.0.hold_expired())
}

/// Forgets the interval that is open, if one is, and ends a hold, as after work that failed.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_timer_cancel(timer: Option<&mut tickline_timer>) {
    if let Some(timer) = timer {
        timer.0.cancel();
    }
}

/// Forgets the samples, and the interval if one is open.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_timer_clear(timer: Option<&mut tickline_timer>) {
    if let Some(timer) = timer {
        timer.0.clear();
    }
}

/// The repetitions in all samples.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_timer_count(timer: Option<&tickline_timer>) -> u64 {
    timer.map_or(0, |timer| timer.0.count())
}

/// The sum of all intervals.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_timer_total_s(timer: Option<&tickline_timer>) -> f64 {
    timer.map_or(0.0, |timer| timer.0.total_s())
}

/// The time in the newest sample. Like the four below, it gives `TICKLINE_NO_SAMPLES` if there is none.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_timer_latest_s(
    timer: Option<&tickline_timer>,
    time_s: Option<&mut f64>,
) -> tickline_status {
    statistic(timer, time_s, Timer::latest_s)
}

/// The total over the count.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_timer_mean_s(
    timer: Option<&tickline_timer>,
    time_s: Option<&mut f64>,
) -> tickline_status {
    statistic(timer, time_s, Timer::mean_s)
}

/// The time in the middle sample, or the mean of the middle two.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_timer_median_s(
    timer: Option<&tickline_timer>,
    time_s: Option<&mut f64>,
) -> tickline_status {
    statistic(timer, time_s, Timer::median_s)
}

/// The time in the fastest sample.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_timer_min_s(
    timer: Option<&tickline_timer>,
    time_s: Option<&mut f64>,
) -> tickline_status {
    statistic(timer, time_s, Timer::min_s)
}

/// The time in the slowest sample.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_timer_max_s(
    timer: Option<&tickline_timer>,
    time_s: Option<&mut f64>,
) -> tickline_status {
    statistic(timer, time_s, Timer::max_s)
}

/// How many samples there are.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_timer_sample_count(timer: Option<&tickline_timer>) -> usize {
    timer.map_or(0, |timer| timer.0.samples().len())
}

/// One interval from tic to toc.
#[repr(C)]
pub struct tickline_sample {
    /// Set it to `sizeof(tickline_sample)`, which lets later releases add fields.
    pub size: usize,
    /// The whole interval.
    pub total_s: f64,
    /// How many repetitions it covers.
    pub repetitions: u64,
    /// Whose time it is, or `TICKLINE_NO_RANK`.
    pub rank: i64,
}

/// Sample `index`, counting from the oldest.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_timer_sample(
    timer: Option<&tickline_timer>,
    index: usize,
    sample: Option<&mut tickline_sample>,
) -> tickline_status {
    status::guard(|| {
        let found = status::element(required(timer, "the timer")?.0.samples(), index, "sample")?;
        let sample = status::sized(sample, |sample| sample.size)?;
        (sample.total_s, sample.repetitions) = (found.total_s, found.repetitions);
        sample.rank = found.rank.map_or(TICKLINE_NO_RANK, i64::from);
        Ok(())
    })
}
