//! `tickline summary` on traces made to have known answers.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::common::{Scratch, has_note};

fn text_of(events: Value, options: &[&str]) -> String {
    let scratch = Scratch::new();
    fs::write(scratch.path("trace.json"), events.to_string()).unwrap();
    scratch.text(&[&["summary", "trace.json"], options].concat())
}

#[test]
fn a_matrix_products_shapes_fit_in_eighty_columns() {
    let call = |name, category, ts, dims: Value| json!({"ph": "X", "name": name, "cat": category, "ts": ts, "dur": 5, "args": {"Input Dims": dims}});
    let events = json!([
        call("aten::addmm", "cpu_op", 0, json!([[3072], [1, 768], [768, 3072], [], []])),
        call("scaled", "user_annotation", 10, json!([[], [4]])),
        call("list", "cpu_op", 20, json!([[[1], [2]]])),
    ]);
    let text = text_of(events, &["--by", "shape"]);
    for shown in ["  3072, 1x768, 768x3072  ", " -, 4 ", " [[[1], [2]]] "] {
        assert!(text.contains(shown), "{text}");
    }
}

#[test]
fn pytorchs_threads_keep_their_ids_in_eighty_columns() {
    let on_thread = |tid: u32, name: &str| {
        [
            json!({"ph": "M", "name": "thread_name", "tid": tid, "args": {"name": name}}),
            json!({"ph": "X", "name": "Optimizer.step#Adagrad.step", "tid": tid, "ts": 0, "dur": 5}),
        ]
    };
    let events = [on_thread(2869224, "thread 2869224 (pt_autograd_0)"), on_thread(7, "thread pool (io)")];
    let text = text_of(json!(events.concat()), &["--by", "thread"]);
    for shown in ["\nOptimizer.step#Adagrad.step  2869224  ", "  thread pool (io) 7  "] {
        assert!(text.contains(shown), "{text}");
    }
}

#[test]
fn short_names_keep_their_depth_in_a_tree_and_in_a_stack() {
    let names = ["run", "dot", "wait", "io"];
    let ended = names.map(|name| json!({"ph": "X", "name": name, "ts": 0, "dur": 5}));
    let open = names.map(|name| json!({"ph": "B", "name": name, "ts": 0}));
    for text in [text_of(json!(ended), &["--tree"]), text_of(json!(open), &[])] {
        let starts: Vec<_> =
            text.lines().skip(2).zip(names).filter_map(|(line, name)| line.find(name)).collect();
        assert_eq!(Vec::from_iter(starts.iter().map(|start| start - starts[0])), [0, 2, 4, 6], "{text}");
    }
}

#[test]
fn a_module_does_not_repeat_its_parents_path_in_a_tree() {
    let nested = ["Model", "Model.layers", "Model.layers.0", "Model.layers.01"];
    let events = nested.map(|name| json!({"ph": "X", "name": name, "ts": 0, "dur": 5}));
    let text = text_of(json!(events), &["--tree"]);
    let names = text.lines().skip(2).take(4).map(|line| line.split_whitespace().next().unwrap());
    assert_eq!(Vec::from_iter(names), ["Model", ".layers", ".0", "Model.layers.01"]);
}

#[test]
fn a_counter_of_bytes_shows_as_a_size() {
    let sample = |name, ts, value| json!({"ph": "C", "name": name, "ts": ts, "args": {"value": value}});
    let events =
        json!([sample("heap_bytes", 0, -5), sample("heap_bytes", 1, 245_829_632), sample("rows", 0, 2000)]);
    let text = text_of(events, &[]);
    assert!(text.contains(" -5  245.8 MB") && text.contains(" 2000\n"), "{text}");
}

#[test]
fn a_trace_that_is_reached_twice_counts_once() {
    let scratch = Scratch::new();
    fs::create_dir(scratch.path("traces")).unwrap();
    for (name, dur) in [("traces/a.json", 5), ("traces/b.json", 6)] {
        let trace = json!([{"ph": "X", "name": "load", "ts": 0, "dur": dur}]);
        fs::write(scratch.path(name), trace.to_string()).unwrap();
    }
    symlink("traces/a.json", scratch.path("latest")).unwrap();
    let summary = scratch.json(&["summary", "traces/a.json", "./traces/a.json", "traces", "latest"]);
    assert!(summary["ranges"] == 2 && has_note(&summary, "read only once: 3"), "{summary}");

    let recording =
        concat!(env!("CARGO_MANIFEST_DIR"), "/../tickline-query/tests/fixtures/v1-finished.tickline");
    let twice = scratch.json(&["summary", recording, &format!("{recording}/")]);
    assert_eq!(twice["ops"], scratch.json(&["summary", recording])["ops"]);
}

#[test]
fn a_tree_keeps_apart_the_roles_that_xla_gives_to_one_name() {
    let named = |kind, pid, tid, name| json!({"ph": "M", "name": kind, "pid": pid, "tid": tid, "args": {"name": name}});
    let range =
        |pid, tid, name, dur| json!({"ph": "X", "name": name, "pid": pid, "tid": tid, "ts": 0, "dur": dur});
    let trace = json!([
        named("process_name", 1, 0, "/device:GPU:0"),
        named("thread_name", 1, 1, "Stream #1"),
        named("thread_name", 1, 2, "XLA Ops"),
        range(9, 1, "conv", 10),
        range(1, 1, "fusion", 30),
        range(1, 2, "conv", 700),
        range(1, 2, "fusion", 40),
    ]);
    let scratch = Scratch::new();
    fs::write(scratch.path("trace.json"), trace.to_string()).unwrap();
    let text = scratch.text(&["summary", "--tree", "trace.json"]);
    let plain = text.replace("fusion [derived]", "derived");
    let rows = plain.lines().map(|line| Vec::from_iter(line.split_whitespace()));
    let shares: Vec<_> =
        (rows.filter(|row| row.get(1) == Some(&"1"))).map(|row| [row[0], row[2], row[4]]).collect();
    let expected = [
        ["conv", "10.0us", "1.4"],
        ["fusion", "30.0us", "100.0"],
        ["conv", "700us", "-"],
        ["derived", "40.0us", "-"],
    ];
    assert_eq!(shares, expected, "{text}");
}

/// The first cells of the rows of the table whose title starts with `title`.
fn names_in<'a>(text: &'a str, title: &str) -> Vec<&'a str> {
    let table = text.split("\n\n").find(|table| table.starts_with(title)).unwrap_or_else(|| panic!("{text}"));
    table.lines().skip(2).map(|line| line.trim_start().split("  ").next().unwrap()).collect()
}

#[test]
fn every_key_orders_every_section() {
    // Three calls of `a` take 9 us, and the one of `b` takes 20. Each call launches as long a kernel.
    let mut events = Vec::new();
    for (id, (name, ts, dur)) in (1..).zip([("a", 0, 2), ("a", 2, 3), ("a", 5, 4), ("b", 9, 20)]) {
        let event = |category: &str, pid: u32, tid: u32| json!({"ph": "X", "name": name, "cat": category, "pid": pid, "tid": tid, "ts": ts, "dur": dur, "args": {"correlation": id}});
        events.extend([
            event("cuda_runtime", 1, 1),
            event("kernel", 0, 1),
            event("gpu_user_annotation", 0, 2),
        ]);
        let edge = |phase, ts| json!({"ph": phase, "name": name, "cat": "request", "id": id, "pid": 1, "tid": 1, "ts": ts});
        events.extend([edge("b", ts), edge("e", ts + dur)]);
    }
    let by_time = ["self", "total", "device", "self-device", "mean", "min", "p50", "p90", "p99", "max"];
    let orders = by_time
        .map(|key| (key, ["b", "a"]))
        .into_iter()
        .chain(["count", "name"].map(|key| (key, ["a", "b"])));
    for (key, expected) in orders {
        let text = text_of(json!(events), &["--sort", key]);
        for title in ["Host ranges", "Device work", "Device ranges", "Start/end ranges"] {
            assert_eq!(names_in(&text, title), expected, "{title} by {key}");
        }
        let tree = text_of(json!(events), &["--sort", key, "--tree"]);
        assert_eq!(names_in(&tree, "Host ranges"), expected, "the tree by {key}");
    }
}

/// An operator around two primitives, one of which a thread of oneDNN's pool repeats.
fn onednn_trace(caller_category: &str) -> Value {
    let event = |name, category: &str, tid, ts, dur| json!({"ph": "X", "name": name, "cat": category, "pid": 1, "tid": tid, "ts": ts, "dur": dur});
    json!([
        event("aten::convolution_backward", caller_category, 1, 0, 23),
        event("convolution", "dnnl::primitive::create", 1, 1, 1),
        event("convolution", "dnnl::primitive::execute", 1, 2, 18),
        event("convolution", "dnnl::primitive::execute", 2, 2, 17),
        event("aten::relu", caller_category, 1, 23, 10),
        event("matmul", "dnnl::primitive::execute", 1, 33, 7),
    ])
}

#[test]
fn pytorchs_operators_keep_the_time_of_their_primitives_in_the_table() {
    let scratch = Scratch::new();
    fs::write(scratch.path("trace.json"), onednn_trace("cpu_op").to_string()).unwrap();
    let text = scratch.text(&["summary", "trace.json"]);
    let names: Vec<_> = names_in(&text, "Host").iter().map(|name| name.split(' ').next().unwrap()).collect();
    assert_eq!(names, ["aten::convolution_backward", "aten::relu", "matmul"]);
    assert!(text.contains("23.0us  23.0us  57.5"), "{text}");
    assert!(scratch.text(&["summary", "trace.json", "--tree"]).contains("\n  convolution ["));
    assert!(scratch.text(&["report", "trace.json", "-o", "-"]).contains(r#""share_pct":57.5"#));

    let summary = scratch.json(&["summary", "trace.json"]);
    let operator = crate::common::op(&summary, "aten::convolution_backward");
    let times = [
        &operator["self_s"],
        &operator["primitives_s"],
        &crate::common::op(&summary, "convolution")["self_s"],
    ];
    assert_eq!(times, [4e-6, 19e-6, 35e-6]);
    let changes = scratch.json(&["diff", "trace.json", "trace.json"]);
    assert_eq!(crate::common::op(&changes, "aten::convolution_backward")["base_s"], 23e-6);
}

#[test]
fn primitives_keep_their_rows_without_pytorch() {
    let text = text_of(onednn_trace("solver"), &[]);
    assert!(names_in(&text, "Host")[0].starts_with("convolution") && text.contains(" 35.0us "), "{text}");
}
