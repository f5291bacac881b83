//! Python's frames and native ones in one stack.

use std::process::Command;
use std::{env, fs};

use tickline_format::samples::{Origin, State};

use super::recording::{Recorded, Rights, record};
use super::{compiled, line_of, source};

/// `calls.py` on each interpreter that `scripts/tools.sh` installs.
fn programs(way: &str) -> Vec<Command> {
    let Some(folder) = env::var_os("TICKLINE_TEST_INTERPRETERS") else {
        assert!(env::var_os("CI").is_none(), "TICKLINE_TEST_INTERPRETERS is not set; run scripts/test");
        return Vec::new();
    };
    let library = compiled("library.c", "-O0 -g -shared -fPIC -DNAME=first");
    let mut paths: Vec<_> =
        fs::read_dir(folder).unwrap().map(|prefix| prefix.unwrap().path().join("bin/python")).collect();
    paths.sort();
    let command = |python| {
        let mut command = Command::new(python);
        command.arg(source("calls.py")).arg(&library).arg(way);
        command
    };
    paths.into_iter().filter(|python| python.exists()).map(command).collect()
}

#[test]
fn native_frames_stand_between_the_python_frames_that_they_came_between() {
    for mut program in programs("nest") {
        let recorded =
            record(&mut program, Rights::Contained, |so_far| !so_far.with("pause").is_empty()).unwrap();
        let seen = recorded.with("pause")[0];
        let expected = [
            ("nest", line_of("calls.py", "nest")),
            ("call_back", line_of("library.c", "call back")),
            ("inner", line_of("calls.py", "rest")),
            ("rest", line_of("library.c", "rest")),
        ];
        assert_eq!(seen.of_origin(Origin::User)[1..], expected, "{program:?} {:?}", seen.names());
        assert_eq!((seen.names()[0], seen.of_origin(Origin::Gap)), ("<module>", vec![]));
        assert!(!seen.names().iter().any(|name| name.starts_with("_PyEval")), "{:?}", seen.names());
    }
}

#[test]
fn short_calls_on_different_lines_are_not_mixed_up() {
    let (mut joined, mut impossible) = (0, 0);
    for mut program in programs("alternate") {
        let is_enough = |so_far: &Recorded| so_far.with("first").len().min(so_far.with("other").len()) > 60;
        let Some(recorded) = record(&mut program, Rights::Unprivileged, is_enough) else { return };
        for name in ["first", "other"] {
            let line = ("alternate", line_of("calls.py", name));
            joined += recorded.with(name).len();
            impossible +=
                recorded.with(name).iter().filter(|seen| seen.of_origin(Origin::User)[1] != line).count();
        }
    }
    assert!(impossible * 200 <= joined, "{impossible} of {joined}");
}

#[test]
fn of_the_interpreters_own_work_only_garbage_collection_is_shown() {
    for mut program in programs("collect") {
        let is_collecting = |so_far: &Recorded| {
            so_far.samples.iter().any(|seen| seen.names() == ["<module>", "collect", "(garbage collection)"])
        };
        let Some(recorded) = record(&mut program, Rights::Unprivileged, is_collecting) else { return };
        assert!(
            recorded.samples.iter().all(|seen| !seen.has("_PyEval_EvalFrameDefault") || !seen.has("collect"))
        );
    }
}

#[test]
fn plain_python_has_its_waits_for_the_gil_and_no_note_where_events_are_refused() {
    let Some(mut program) = programs("contend").into_iter().next() else { return };
    let is_enough = |so_far: &Recorded| {
        let count = |state| so_far.with("spin").iter().filter(|seen| seen.state == state).count();
        count(State::Gil) > 20 && count(State::Running) > 40
    };
    let recorded = record(&mut program, Rights::Contained, is_enough).unwrap();
    assert_eq!(recorded.codes(), [""; 0]);
}
