//! The launch timer.

use std::ffi::{CString, c_char};

use tickline::timer::{Launch, LaunchMode, LaunchReport, LaunchTimer};

use super::status::tickline_status::TICKLINE_INVALID_ARGUMENT;
use super::status::{self, Failure, required, tickline_status};
use super::stream::tickline_stream;

/// Nothing is timed, and every call succeeds. The modes have the numbers of MIOpen's `--wall`.
pub const TICKLINE_LAUNCH_OFF: u32 = 0;
/// Waits after each launch. Host time is the call and the wait.
pub const TICKLINE_LAUNCH_WALL_CLOCK: u32 = 1;
/// Waits after each launch. Host time is the call alone.
pub const TICKLINE_LAUNCH_WAIT_EACH: u32 = 2;
/// Waits once, at the end. Host time is the call alone.
pub const TICKLINE_LAUNCH_WAIT_ONCE: u32 = 3;

/// Times each launch on the host and on the device. One thread at a time may use it.
pub struct tickline_launch_timer(LaunchTimer);

/// What a launch timer measured.
pub struct tickline_launch_report {
    pub(super) report: LaunchReport,
    table: CString,
    pub(super) miopen_lines: CString,
    pub(super) miopen_conv_lines: CString,
}

/// The times of one launch, or a statistic of them.
#[repr(C)]
pub struct tickline_launch {
    /// Set it to `sizeof(tickline_launch)`, which lets later releases add fields.
    pub size: usize,
    /// The host's time from tic to toc: the call that queues the work.
    pub enqueue_s: f64,
    /// From tic until the device got to the launch, past earlier work.
    pub queue_s: f64,
    /// The device's time between the two events, including any for which it stood idle.
    pub device_s: f64,
    /// How long toc waited for the device.
    pub wait_s: f64,
}

/// Makes a launch timer, and the events for `planned` launches. More launches than that are timed all the same.
/// `mode` is one of `TICKLINE_LAUNCH_*`, and `stream` may be null if that is off.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_launch_timer_create(
    stream: Option<&tickline_stream>,
    mode: u32,
    planned: usize,
    timer: Option<&mut *mut tickline_launch_timer>,
) -> tickline_status {
    status::create(timer, || {
        let mode = match mode {
            TICKLINE_LAUNCH_OFF => return Ok(tickline_launch_timer(LaunchTimer::off())),
            TICKLINE_LAUNCH_WALL_CLOCK => LaunchMode::WallClock,
            TICKLINE_LAUNCH_WAIT_EACH => LaunchMode::WaitEach,
            TICKLINE_LAUNCH_WAIT_ONCE => LaunchMode::WaitOnce,
            other => {
                return Err(Failure::new(TICKLINE_INVALID_ARGUMENT, format!("the mode cannot be {other}")));
            }
        };
        Ok(tickline_launch_timer(LaunchTimer::new(&required(stream, "the stream")?.0, mode, planned)?))
    })
}

/// Frees a launch timer.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_launch_timer_destroy(timer: Option<Box<tickline_launch_timer>>) {
    status::destroy(timer);
}

/// States the floating-point operations of one launch and the bytes that it moves, for the report's rates. Zero states none.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_launch_timer_set_work(
    timer: Option<&mut tickline_launch_timer>,
    flops: f64,
    bytes: u64,
) -> tickline_status {
    let (flops, bytes) = ((flops != 0.0).then_some(flops), (bytes != 0).then_some(bytes));
    status::guard(|| Ok(required(timer, "the timer")?.0.set_work(flops, bytes)?))
}

/// Comes just before the launch.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_launch_timer_tic(timer: Option<&mut tickline_launch_timer>) -> tickline_status {
    status::guard(|| Ok(required(timer, "the timer")?.0.tic()?))
}

/// Comes just after the launch, and waits for it if the mode says so.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_launch_timer_toc(timer: Option<&mut tickline_launch_timer>) -> tickline_status {
    status::guard(|| Ok(required(timer, "the timer")?.0.toc()?))
}

/// Forgets the tic that has had no toc, if there is one, as after a launch that failed.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_launch_timer_cancel(timer: Option<&mut tickline_launch_timer>) {
    if let Some(timer) = timer {
        timer.0.cancel();
    }
}

/// Waits for the launches that have not been waited for, and reports all of them. The timer starts afresh.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_launch_timer_finish(
    timer: Option<&mut tickline_launch_timer>,
    report: Option<&mut *mut tickline_launch_report>,
) -> tickline_status {
    status::create(report, || {
        let report = required(timer, "the timer")?.0.finish()?;
        let (table, miopen_lines) = (status::text(&report), status::text(report.miopen_lines()));
        Ok(tickline_launch_report { report, table, miopen_lines, miopen_conv_lines: CString::default() })
    })
}

/// Frees a report, and its texts with it.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_launch_report_destroy(report: Option<Box<tickline_launch_report>>) {
    drop(report);
}

/// How many launches there were.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_launch_report_count(report: Option<&tickline_launch_report>) -> usize {
    report.map_or(0, |report| report.report.launches.len())
}

fn give(
    report: Option<&tickline_launch_report>,
    launch: Option<&mut tickline_launch>,
    pick: impl FnOnce(&LaunchReport) -> Result<Launch, Failure>,
) -> tickline_status {
    status::guard(|| {
        let Launch { enqueue_s, queue_s, device_s, wait_s, .. } =
            pick(&required(report, "the report")?.report)?;
        let launch = status::sized(launch, |launch| launch.size)?;
        *launch = tickline_launch { size: launch.size, enqueue_s, queue_s, device_s, wait_s };
        Ok(())
    })
}

/// Launch `index`, counting from zero.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_launch_report_launch(
    report: Option<&tickline_launch_report>,
    index: usize,
    launch: Option<&mut tickline_launch>,
) -> tickline_status {
    give(report, launch, |report| status::element(&report.launches, index, "launch").copied())
}

/// The mean of each time, without the first launch unless that is the only one.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_launch_report_mean(
    report: Option<&tickline_launch_report>,
    mean: Option<&mut tickline_launch>,
) -> tickline_status {
    give(report, mean, |report| Ok(report.mean()?))
}

/// The standard deviation of each time, over the launches in the mean. It takes two of those.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_launch_report_stddev(
    report: Option<&tickline_launch_report>,
    stddev: Option<&mut tickline_launch>,
) -> tickline_status {
    give(report, stddev, |report| Ok(report.stddev()?))
}

/// How long the one wait of `TICKLINE_LAUNCH_WAIT_ONCE` took.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_launch_report_final_wait_s(report: Option<&tickline_launch_report>) -> f64 {
    report.map_or(0.0, |report| report.report.final_wait_s)
}

/// The stated operations over the mean time on the device, or NaN.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_launch_report_flops_per_s(report: Option<&tickline_launch_report>) -> f64 {
    report.and_then(|report| report.report.flops_per_s()).unwrap_or(f64::NAN)
}

/// The stated bytes over the same, or NaN.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_launch_report_bytes_per_s(report: Option<&tickline_launch_report>) -> f64 {
    report.and_then(|report| report.report.bytes_per_s()).unwrap_or(f64::NAN)
}

/// The report as a table, with no newline at its end.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_launch_report_table(report: Option<&tickline_launch_report>) -> *const c_char {
    report.map_or(c"", |report| &report.table).as_ptr()
}
