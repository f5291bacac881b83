//! Events other than ranges, and the switches that programs have.

use std::ffi::c_char;

use tickline_core::Site;

use super::args::{self, tickline_arg};
use super::ranges::tickline_site;
use crate::c_names;

/// Whether a range begun now would be kept.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_is_recording() -> bool {
    tickline::is_recording()
}

/// Records an instant, with `count` arguments.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickline_mark(site: tickline_site, args: *const tickline_arg, count: usize) {
    if let Some(listener) = tickline_core::listener() {
        // SAFETY: the header's contract.
        unsafe { args::with(args, count, |args| listener.mark(Site::from_bits(site), None, args)) };
    }
}

/// Records the value that a counter has from now on.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_counter(site: tickline_site, value: f64) {
    if tickline_core::listener().is_some() {
        tickline_core::count_at(Site::from_bits(site), value);
    }
}

/// Begins step `number` for the whole process. It lasts until the next step.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_step(number: u64) {
    tickline::step(number);
}

/// Ends the current step and begins the next. Step 0 begins with the recording.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_next_step() {
    tickline::next_step();
}

/// Stops keeping new events, in the whole process. Ranges that have begun are still kept to their end.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_pause() {
    tickline::pause();
}

/// Undoes `tickline_pause`.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_resume() {
    tickline::resume();
}

/// Names this thread in recordings.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickline_set_thread_name(name: *const c_char) {
    // SAFETY: the name is null or terminated.
    tickline::set_thread_name(&String::from_utf8_lossy(unsafe { c_names::bytes(name) }));
}

/// Whether a range begun now would go anywhere: to a recording, a benchmark or another tool.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_is_listening() -> bool {
    // The second look is after the first has had a chance to find that nothing records.
    #[cold]
    #[inline(never)]
    extern "C" fn decide() -> bool {
        tickline::is_recording() || tickline_core::listener().is_some()
    }
    tickline_core::listener().is_some_and(|listener| listener.is_decided() || decide())
}

/// Adds a sentence to the recording's health, which a loss makes incomplete.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickline_private_note(code: *const c_char, text: *const c_char, is_loss: bool) {
    // SAFETY: the texts are null or terminated.
    let [code, text] = [code, text].map(|text| String::from_utf8_lossy(unsafe { c_names::bytes(text) }));
    if is_loss { tickline_core::lose(&code, &text) } else { tickline_core::note(&code, &text) }
}

/// Has this process's recordings sample its resident memory.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_private_sample_resident_memory() {
    tickline_core::sample_resident_memory();
}
