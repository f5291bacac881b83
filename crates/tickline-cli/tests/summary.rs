//! `tickline summary` on traces made to have known answers.

mod common;

use std::fs;
use std::os::unix::fs::symlink;

use common::{Scratch, has_note};
use serde_json::json;

#[test]
fn a_trace_that_is_reached_twice_counts_once() {
    let scratch = Scratch::new();
    fs::create_dir(scratch.path("traces")).unwrap();
    let trace = json!([{"ph": "X", "name": "load", "ts": 0, "dur": 5}]).to_string();
    for name in ["traces/a.json", "traces/b.json"] {
        fs::write(scratch.path(name), &trace).unwrap();
    }
    symlink("traces/a.json", scratch.path("latest")).unwrap();
    let summary = scratch.json(&["summary", "traces/a.json", "./traces/a.json", "traces", "latest"]);
    assert!(summary["ranges"] == 2 && has_note(&summary, "read only once: 3"), "{summary}");

    let recording =
        concat!(env!("CARGO_MANIFEST_DIR"), "/../tickline-analysis/tests/fixtures/v1-finished.tickline");
    let twice = scratch.json(&["summary", recording, &format!("{recording}/")]);
    assert_eq!(twice["ops"], scratch.json(&["summary", recording])["ops"]);
}
