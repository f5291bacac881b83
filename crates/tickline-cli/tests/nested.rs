//! A `record` or `compare` inside a `record` has only its own options, and what the user set by hand.

use std::collections::BTreeMap;

use crate::common::*;

const TICKLINE: &str = env!("CARGO_BIN_EXE_tickline");

const EVERY_OPTION: [&str; 11] = [
    "record",
    "--on-full=drop",
    "--buffer-size=1MB",
    "--max-size=2MB",
    "--delay=1s",
    "--duration=1s",
    "--steps=2:4",
    "--shapes",
    "--modules",
    "--lines",
    "--no-gpu",
];

/// What the program of the last launcher in `words` finds, but for what differs between any two runs.
fn environment(by_hand: &[(&str, &str)], words: &[&[&str]]) -> BTreeMap<String, String> {
    let scratch = Scratch::new();
    let words = words.concat();
    scratch.command(words[0]).args(&words[1..]).envs(by_hand.iter().copied()).output().unwrap();
    let text = std::fs::read_to_string(scratch.path("found")).unwrap();
    let variables = text.lines().filter_map(|line| line.split_once('='));
    (variables.filter(|(name, _)| !["PWD", "TICKLINE_OUTPUT", "TICKLINE_WARNINGS"].contains(name)))
        .map(|(name, value)| (name.into(), value.into()))
        .collect()
}

const RECORD: [&str; 5] = [TICKLINE, "record", "sh", "-c", "env > found"];
const COMPARE: [&str; 4] = [TICKLINE, "compare", "env > found", "false"];

#[test]
fn no_option_of_the_outer_record_reaches_the_inner_program() {
    let outer = [&[TICKLINE][..], &EVERY_OPTION].concat();
    for inner in [&RECORD[..], &COMPARE] {
        let alone = environment(&[], &[inner]);
        assert_eq!(environment(&[], &[&outer, inner]), alone);
        assert_eq!(environment(&[], &[&outer, &[TICKLINE, "record", "--steps=7:"], inner]), alone);
    }
}

#[test]
fn what_the_user_set_before_the_outer_record_or_inside_it_holds() {
    let by_hand = [("TICKLINE_SCHEDULE", "1,5"), ("TICKLINE_GPU", "off"), ("TICKLINE_BUFFER_SIZE", "8MB")];
    let between = ["env", "TICKLINE_ON_FULL=wait"];
    for inner in [&RECORD[..], &COMPARE] {
        let nested = environment(&by_hand, &[&[TICKLINE], &EVERY_OPTION, &between, inner]);
        assert_eq!(nested, environment(&by_hand, &[&between, inner]));
        for (name, value) in by_hand.into_iter().chain([("TICKLINE_ON_FULL", "wait")]) {
            assert_eq!(nested[name], value);
        }
    }
}

#[test]
fn another_copy_of_the_library_is_not_left_among_the_opencl_layers() {
    let layers = &environment(&[("OPENCL_LAYERS", "/outer/libtickline.so:/mine.so")], &[&RECORD]);
    assert_eq!(layers["OPENCL_LAYERS"], format!("{}:/mine.so", layers["TICKLINE_LIBRARY"]));
}
