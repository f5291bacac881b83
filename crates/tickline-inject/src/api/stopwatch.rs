//! The stopwatch.

use tickline::Stopwatch;
use tickline::timer::Error;

use super::status::{self, tickline_status};

/// Measures the host's time, leaving out pauses. A call in the wrong state gives `TICKLINE_WRONG_STATE` and
/// changes nothing. A null one is disabled: every call succeeds, and every time is zero.
pub struct tickline_stopwatch(Stopwatch);

#[inline(always)]
fn with<T>(
    watch: Option<&mut tickline_stopwatch>,
    result: Option<&mut T>,
    call: impl FnOnce(&mut Stopwatch) -> Result<T, Error>,
) -> tickline_status {
    let mut disabled = Stopwatch::enabled(false);
    status::give(result, || Ok(call(watch.map_or(&mut disabled, |watch| &mut watch.0))?))
}

/// Makes a stopwatch that stands at zero.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_stopwatch_create(watch: Option<&mut *mut tickline_stopwatch>) -> tickline_status {
    status::create(watch, || Ok(tickline_stopwatch(Stopwatch::new())))
}

/// Frees a stopwatch.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_stopwatch_destroy(watch: Option<Box<tickline_stopwatch>>) {
    drop(watch);
}

/// Starts from zero. It must not be running or paused.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_stopwatch_start(watch: Option<&mut tickline_stopwatch>) -> tickline_status {
    with(watch, None, Stopwatch::start)
}

/// Leaves out the time until `tickline_stopwatch_resume`.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_stopwatch_pause(watch: Option<&mut tickline_stopwatch>) -> tickline_status {
    with(watch, None, Stopwatch::pause)
}

/// Ends a pause.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_stopwatch_resume(watch: Option<&mut tickline_stopwatch>) -> tickline_status {
    with(watch, None, Stopwatch::resume)
}

/// Stops, also during a pause. `elapsed_s` may be null.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_stopwatch_stop(
    watch: Option<&mut tickline_stopwatch>,
    elapsed_s: Option<&mut f64>,
) -> tickline_status {
    with(watch, elapsed_s, Stopwatch::stop)
}

/// Gives the seconds since the last lap, or since the start, and begins the next lap. `lap_s` may be null.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_stopwatch_lap(
    watch: Option<&mut tickline_stopwatch>,
    lap_s: Option<&mut f64>,
) -> tickline_status {
    with(watch, lap_s, Stopwatch::lap)
}

/// The seconds so far, in any state.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_stopwatch_elapsed_s(watch: Option<&tickline_stopwatch>) -> f64 {
    watch.map_or(0.0, |watch| watch.0.elapsed_s())
}

/// Whether it has been started, and neither paused nor stopped.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_stopwatch_is_running(watch: Option<&tickline_stopwatch>) -> bool {
    watch.is_some_and(|watch| watch.0.is_running())
}
