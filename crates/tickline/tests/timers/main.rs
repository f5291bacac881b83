//! The stopwatch, the timers and the loop: on a scripted clock, on fake CUDA and HIP libraries, and on a real OpenCL device.

#![allow(unsafe_code)]

mod bench;
mod bench_on_gpus;
mod events;
mod fake;
mod host;
mod iteration_log;
mod launches;
mod opencl;

/// Whether the two agree as far as the `f32` milliseconds of CUDA and HIP can.
#[track_caller]
fn assert_close(actual_s: f64, expected_s: f64) {
    assert!((actual_s - expected_s).abs() < 2e-9, "{actual_s} is not {expected_s}");
}

/// With `CI` set, what a test needs must be there.
fn skip<T>(why: &str) -> Option<T> {
    assert!(std::env::var_os("CI").is_none(), "{why}; run scripts/test");
    eprintln!("skipped: {why}");
    None
}
