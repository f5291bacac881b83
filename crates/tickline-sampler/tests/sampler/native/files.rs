//! Binaries that are stripped, deleted or replaced.

use std::fs;
use std::process::Command;

use tickline_format::samples::Origin;

use super::blocked::waiting;
use super::recording::{Recorded, Rights, record};
use super::{OPTIMIZED, compiled, copied, line_of, run, threads};

#[test]
fn a_debug_link_gives_the_lines_unless_it_is_of_another_build() {
    let folder = tempfile::tempdir().unwrap();
    let program = copied(&compiled("threads.cpp", OPTIMIZED), &folder, "solver");
    let objcopy = |arguments: &[&str]| run(Command::new("objcopy").args(arguments).current_dir(&folder));
    objcopy(&["--only-keep-debug", "--compress-debug-sections", "solver", "solver.debug"]);
    objcopy(&["--strip-all", "--add-gnu-debuglink=solver.debug", "solver"]);
    let recorded = waiting(&program);
    let own = recorded.of("lock").next_back().unwrap().of_origin(Origin::User);
    assert_eq!(own.last(), Some(&("ns::Locker::run", line_of("threads.cpp", "lock"))));

    copied(&compiled("threads.cpp", "-O0 -g -pthread"), &folder, "solver.debug");
    let is_waiting =
        |so_far: &Recorded| so_far.of("lock").any(|seen| seen.has("pthread_mutex_lock") && !seen.is_active());
    let recorded = record(&mut threads(&program, &["lock"]), Rights::Contained, is_waiting).unwrap();
    assert_eq!(recorded.of("lock").next_back().unwrap().of_origin(Origin::User), [("solver", 0)]);
}

#[test]
fn a_deleted_library_and_one_that_takes_its_place_each_keep_their_names() {
    for rights in [Rights::Given, Rights::Unprivileged] {
        let folder = tempfile::tempdir().unwrap();
        let [first, later] = ["first", "later"].map(|name| {
            copied(&compiled("library.c", &format!("-O0 -g -shared -fPIC -DNAME={name}")), &folder, name)
        });
        let mut command = Command::new(compiled("loader.c", "-O1 -ldl"));
        command.arg(&first).arg("first").arg(&later).arg("later");
        let is_enough = |so_far: &Recorded| {
            if so_far.with("first").len() > 10 {
                fs::write(&first, "another file").unwrap();
            }
            so_far.with("later").len() > 10
        };
        let Some(recorded) = record(&mut command, rights, is_enough) else { return };
        for name in ["first", "later"] {
            recorded.with(name).iter().for_each(|seen| assert_eq!(seen.own_names(), ["main", name]));
        }
        assert!(recorded.with("first").last().unwrap().at_us < recorded.with("later")[0].at_us);
    }
}
