//! The operator profiler.

use std::ffi::c_char;

use tickline::OperatorProfiler;

use super::ranges::{tickline_async_range, tickline_range};
use super::recording::{self, tickline_recording_options};
use super::status::{self, tickline_status};
use crate::c_names;

/// Times a framework's operators by their full names. Any number of threads may share it.
/// A null one records nothing.
pub struct tickline_operator_profiler(OperatorProfiler);

/// Starts a recording as `tickline_recording_start` does, with operators switched on.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickline_operator_profiler_start(
    folder: *const c_char,
    options: *const tickline_recording_options,
    profiler: Option<&mut *mut tickline_operator_profiler>,
) -> tickline_status {
    status::create(profiler, || {
        // SAFETY: the header's contract.
        Ok(tickline_operator_profiler(unsafe { recording::start(folder, options) }?.into()))
    })
}

/// Switches operators on or off. Those that have begun are kept, and other ranges are not affected.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_operator_profiler_set_enabled(
    profiler: Option<&tickline_operator_profiler>,
    enabled: bool,
) {
    profiler.inspect(|profiler| profiler.0.set_enabled(enabled));
}

/// Begins step `number`, with operators on or off.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_operator_profiler_step(
    profiler: Option<&tickline_operator_profiler>,
    number: u64,
    enabled: bool,
) {
    profiler.inspect(|profiler| profiler.0.step(number, enabled));
}

/// Begins an operator. End it with `tickline_end`, on the same thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickline_operator_profiler_begin(
    profiler: Option<&tickline_operator_profiler>,
    full_name: *const c_char,
    worker: u64,
) -> tickline_range {
    // SAFETY: the name is null or terminated.
    profiler.map_or(0, |profiler| profiler.0.open(unsafe { c_names::bytes(full_name) }, worker).to_bits())
}

/// Begins an operator. End it with `tickline_async_end`, on any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickline_operator_profiler_begin_async(
    profiler: Option<&tickline_operator_profiler>,
    full_name: *const c_char,
    worker: u64,
) -> tickline_async_range {
    // SAFETY: the name is null or terminated.
    profiler.map_or(0, |profiler| profiler.0.open_async(unsafe { c_names::bytes(full_name) }, worker))
}

/// Finishes the recording and frees the profiler, which no thread may be using.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_operator_profiler_stop(
    profiler: Option<Box<tickline_operator_profiler>>,
) -> tickline_status {
    status::guard(|| Ok(profiler.map_or(Ok(()), |profiler| profiler.0.stop())?))
}
