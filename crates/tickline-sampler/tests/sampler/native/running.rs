//! A running thread is unwound from the copy that a perf event makes.

use std::process::Command;

use tickline_format::samples::{Origin, State};

use super::recording::{Recorded, Rights, Seen, record};
use super::signalled::preload;
use super::{OPTIMIZED, compiled, line_of, threads};

fn recorded(
    names: &[&str],
    rights: Rights,
    is_enough: impl Fn(&Recorded) -> bool + Send,
) -> Option<Recorded> {
    record(&mut threads(&compiled("threads.cpp", OPTIMIZED), names), rights, is_enough)
}

fn is_whole(seen: &Seen) -> bool {
    seen.of_origin(Origin::Gap).is_empty()
}

#[test]
fn a_hot_loop_has_its_inlined_function_and_its_lines() {
    for rights in [Rights::Given, Rights::Unprivileged] {
        let Some(recorded) = recorded(&["compute"], rights, |so_far| so_far.with("ns::relax").len() > 20)
        else {
            return;
        };
        let lines = [("compute", "compute"), ("ns::Solver::step", "step"), ("ns::relax", "relax")];
        for seen in recorded.with("ns::relax") {
            assert_eq!(
                seen.of_origin(Origin::User)[1..],
                lines.map(|(name, at)| (name, line_of("threads.cpp", at)))
            );
            assert!(seen.has("start_thread") || seen.frames[0].0.file.contains("libc"), "{:?}", seen.names());
        }
        assert_eq!(recorded.codes(), [""; 0]);
    }
}

#[test]
fn stacks_are_whole_from_the_vdso_and_beyond_what_the_kernel_copies() {
    let is_enough = |so_far: &Recorded| {
        let is_in_vdso =
            |seen: &Seen| seen.frames.last().is_some_and(|(function, _)| function.file == "[vdso]");
        let deep =
            ["begin", "go_deep", "descend", "descend", "descend", "compute", "ns::Solver::step", "ns::relax"];
        so_far
            .of("time")
            .any(|seen| is_in_vdso(seen) && is_whole(seen) && seen.own_names() == ["begin", "ask_time"])
            && so_far.of("deep").any(|seen| is_whole(seen) && seen.own_names() == deep)
    };
    let Some(recorded) = recorded(&["time", "deep"], Rights::Unprivileged, is_enough) else { return };
    let cut = recorded.of("deep").find(|seen| seen.has("compute") && !seen.has("begin")).unwrap();
    assert_eq!(cut.names()[0], "(unknown callers)");
}

#[test]
fn a_system_calls_time_goes_to_the_line_that_made_it_and_not_to_what_follows() {
    for rights in [Rights::Given, Rights::Unprivileged] {
        let Some(recorded) = recorded(&["kernel"], rights, |so_far| so_far.with("call_kernel").len() > 200)
        else {
            return;
        };
        let calling = ("call_kernel", line_of("threads.cpp", "fill"));
        let all = recorded.with("call_kernel");
        let right = all.iter().filter(|seen| seen.of_origin(Origin::User).contains(&calling)).count();
        assert!(right * 2 > all.len(), "{right} of {} with {rights:?}", all.len());
    }
}

#[test]
fn threads_that_wait_for_a_core_have_their_stacks() {
    let crowd = vec!["compute"; 6 * std::thread::available_parallelism().unwrap().get().min(4)];
    let is_enough = |so_far: &Recorded| crowd.len() * 100 < so_far.with("begin").len();
    let Some(recorded) = recorded(&crowd, Rights::Unprivileged, is_enough) else { return };
    let ready_us = recorded.with("begin").iter().map(|seen| seen.at_us).min().unwrap();
    let bare = recorded
        .of("compute")
        .filter(|seen| seen.at_us > ready_us)
        .filter(|seen| seen.frames.is_empty())
        .count();
    assert!(bare * 10 < recorded.of("compute").count(), "{bare}");
}

#[test]
fn no_wait_is_interrupted() {
    // The program aborts if one is.
    let is_enough =
        |so_far: &Recorded| so_far.with("wait_briefly").iter().filter(|seen| seen.is_active()).count() > 100;
    let Some(recorded) = recorded(&["brief"], Rights::Unprivileged, is_enough) else { return };
    assert!(recorded.of("brief").all(|seen| seen.state != State::Sleep || !seen.has("ns::relax")));
}

#[test]
fn refused_events_are_noted_once_with_what_would_grant_them() {
    let is_enough = |so_far: &Recorded| so_far.of("compute").count() > 100;
    let recorded = recorded(&["compute", "compute"], Rights::Contained, is_enough).unwrap();
    assert_eq!(recorded.codes(), ["perf_refused"]);
    assert!(["PERFMON", "perf_event_paranoid=2"].iter().any(|way| recorded.notes[0].text.contains(way)));
    assert!(recorded.of("compute").all(|seen| !seen.is_active() || seen.frames.is_empty()));
}

#[test]
fn rust_functions_have_no_hashes_and_the_standard_library_is_not_the_users() {
    for (flags, order) in [
        ("-O -g", "grid::grid::Grid<T>::order"),
        ("-O -Csymbol-mangling-version=v0", "<grid::grid::Grid<u32>>::order"),
    ] {
        let is_enough =
            |so_far: &Recorded| so_far.with(order).iter().filter(|seen| seen.has("main")).count() > 20;
        let Some(recorded) =
            record(&mut Command::new(compiled("grid.rs", flags)), Rights::Unprivileged, is_enough)
        else {
            return;
        };
        for seen in
            recorded.with(order).into_iter().filter(|seen| seen.names().concat().contains("quicksort"))
        {
            let line = if flags.contains("-g") { line_of("grid.rs", "order") } else { 0 };
            assert_eq!(seen.of_origin(Origin::User).last(), Some(&(order, line)), "{:?}", seen.names());
        }
    }
}

#[test]
fn a_samples_time_is_the_moment_of_its_stack() {
    for rights in [Rights::Unprivileged, Rights::Contained] {
        let (log, mut command) =
            (tempfile::NamedTempFile::new().unwrap(), Command::new(compiled("phases.c", "-O1")));
        let command = if rights == Rights::Contained { preload(&mut command) } else { &mut command };
        let is_enough = |so_far: &Recorded| so_far.with("even").len() + so_far.with("odd").len() > 100;
        let Some(recorded) = record(command.arg(log.path()), rights, is_enough) else { continue };
        let bytes = std::fs::read(log.path()).unwrap();
        let calls_us: Vec<_> =
            bytes.as_chunks().0.iter().copied().map(u64::from_ne_bytes).take_while(|&at| at > 0).collect();
        let called =
            |seen: &Seen| ["odd", "even"][calls_us.partition_point(|&at_us| at_us <= seen.at_us) % 2];
        let named = [recorded.with("even"), recorded.with("odd")].concat();
        let right = named.iter().filter(|seen| seen.has(called(seen))).count();
        assert!(right * 4 > named.len() * 3, "{right} of {} with {rights:?}", named.len());
    }
}
