//! Where perf's events are refused, a preloaded handler can copy a running thread's stack.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use tickline_format::samples::Origin;
use tickline_sampler::signal;

use super::recording::{Recorded, Rights, record};
use super::{OPTIMIZED, compiled, run, threads};

pub fn preload(command: &mut Command) -> &mut Command {
    let library = Path::new(env!("OUT_DIR")).join(signal::LIBRARY_NAME);
    command.envs(signal::variables(&library, Duration::from_millis(1)).unwrap())
}

#[test]
fn running_threads_have_whole_stacks_and_a_note_says_how() {
    let mut command = threads(&compiled("threads.cpp", OPTIMIZED), &["lock", "compute"]);
    let recorded =
        record(preload(&mut command), Rights::Contained, |so_far| so_far.with("ns::relax").len() > 30)
            .unwrap();
    for seen in recorded.with("ns::relax") {
        assert_eq!(seen.own_names(), ["begin", "compute", "ns::Solver::step", "ns::relax"]);
        assert!(seen.of_origin(Origin::Gap).is_empty() && !seen.has("run_thread"), "{:?}", seen.names());
    }
    assert_eq!(recorded.codes(), ["sampled_by_signal"]);
}

#[test]
fn a_forked_child_is_sampled_too() {
    let mut command = Command::new("sh");
    // The child ends with its parent.
    command.args(["-c", "(echo; while [ -e /proc/$$ ]; do :; done); :"]);
    let is_enough = |so_far: &Recorded| {
        so_far.with("__libc_start_main").iter().filter(|seen| seen.is_active()).count() > 30
    };
    let recorded = record(preload(&mut command), Rights::Contained, is_enough).unwrap();
    assert_eq!(recorded.codes(), ["sampled_by_signal"]);
}

#[test]
fn a_program_notices_nothing() {
    run(preload(&mut Command::new(compiled("unaware.c", "-O1 -pthread"))));
}

#[test]
fn a_program_that_ignores_the_signal_keeps_it_and_the_lack_is_noted() {
    let mut command = Command::new("sh");
    command.args(["-c", "trap '' URG; echo; while :; do :; done"]);
    let recorded =
        record(preload(&mut command), Rights::Contained, |so_far| !so_far.notes.is_empty()).unwrap();
    assert_eq!(recorded.codes(), ["perf_refused"]);
}
