//! What each kind of event becomes, and how a summary groups it.

use serde_json::{Value, json};
use tickline_analysis::summary::{By, Group, Options};
use tickline_trace::model::{Role, Window};

use crate::support::{File, Logged, figures, has_note, range, us, with};

fn event(phase: &str, name: &str, ts: u64, members: Value) -> Value {
    with(json!({"ph": phase, "name": name, "cat": "c", "pid": 100, "tid": 1, "ts": ts}), members)
}

fn spans(ranges: &[Logged]) -> Vec<(&str, i64, i64)> {
    ranges.iter().map(|range| (range.name.as_str(), range.start / 1000, range.end / 1000)).collect()
}

fn groups(file: &File, by: By) -> Vec<(String, Group, u64)> {
    let rows = file.summary_with(Options { by, ..Options::default() }).ops;
    let mut groups: Vec<_> = rows.into_iter().map(|row| (row.name, row.group, row.figures.count)).collect();
    groups.sort();
    groups
}

#[test]
fn a_short_kernel_keeps_its_nanoseconds_on_any_base() {
    for (ts, base, start) in [
        ("100.7", "", 100_700),
        ("100.7", r#","baseTimeNanoseconds":1711964646000000001"#, 1_711_964_646_000_100_701),
        ("100.7", r#","beginningOfTime":1736075080262243"#, 1_736_075_080_262_343_700),
        ("1704161511420100.7", "", 1_704_161_511_420_100_700),
        (r#""1704161511420100.701""#, "", 1_704_161_511_420_100_701),
    ] {
        let file =
            File::of(format!(r#"{{"traceEvents":[{{"ph":"X","cat":"kernel","ts":{ts},"dur":0.2}}]{base}}}"#));
        let kernel = file.log().work[0];
        assert_eq!((kernel.start, kernel.end - kernel.start), (start, 200));
    }
}

#[test]
fn ranges_that_touch_below_a_nanosecond_do_not_overlap() {
    let file = File::of(r#"[{"ph":"X","ts":0.0006,"dur":1.0006},{"ph":"X","ts":1.0012,"dur":1}]"#);
    let ranges = file.log().ranges;
    assert_eq!((ranges[0].end, ranges[1].start), (1001, 1001));
}

#[test]
fn of_two_identical_intervals_the_earlier_in_the_file_is_the_parent() {
    let in_quotes = json!({"tid": "1"});
    let events = [
        event("B", "outer", 0, json!({})),
        with(range("inner", "", 0, 9), in_quotes),
        event("E", "", 9, json!({})),
    ];
    let summary = File::of_events(&events).summary();
    assert_eq!(["outer", "inner"].map(|name| figures(&summary, name).self_s.map(us)), [Some(0), Some(9)]);
}

#[test]
fn begins_and_ends_pair_in_time_order_and_merge_their_arguments() {
    let log = File::of_events(&[
        event("E", "", 30, json!({"args": {"out": 2}})),
        event("B", "late", 40, json!({})),
        event("B", "first", 10, json!({"args": {"in": 1}})),
        event("E", "stray", 5, json!({})),
    ])
    .log();
    assert_eq!(
        (spans(&log.ranges), &log.ranges[0].args),
        (vec![("first", 10, 30)], &json!({"in": 1, "out": 2}))
    );
    assert_eq!((log.health.open_ranges, log.health.unmatched_ends), (1, 1));
}

#[test]
fn async_events_pair_by_id_and_name_across_threads() {
    let log = File::of_events(&[
        event("b", "a", 1, json!({"id": 1})),
        event("b", "a", 2, json!({"id": 2})),
        event("b", "b", 3, json!({"id": 1})),
        event("e", "a", 4, json!({"id": 1, "tid": 2})),
        event("n", "midway", 5, json!({"id": 1})),
        event("e", "b", 6, json!({"id": 1})),
        event("e", "a", 7, json!({"id": "2"})),
        event("S", "legacy", 8, json!({"id": "0x1"})),
        event("F", "legacy", 9, json!({"id": "0x1", "pid": 200})),
        event("b", "local", 10, json!({"id2": {"local": 5}})),
        event("e", "local", 11, json!({"id2": {"local": 5}, "pid": 200})),
    ])
    .log();
    assert_eq!(
        spans(&log.async_ranges),
        [("a", 1, 4), ("a", 2, 7), ("b", 3, 6), ("legacy", 8, 9), ("local", 10, 11)]
    );
    assert_eq!((spans(&log.marks), log.ranges.len()), (vec![("midway", 5, 5)], 0));
    assert_eq!((log.health.open_ranges, log.health.unmatched_ends), (1, 1));
}

#[test]
fn a_counter_has_a_series_for_each_argument() {
    let summary = File::of_events(&[
        event("C", "memory", 2, json!({"args": {"used": 5, "free": "1.5"}})),
        event("C", "memory", 1, json!({"args": {"used": 7, "unit": "MB"}})),
        event("C", "queue", 1, json!({"args": {"value": 3}})),
    ])
    .summary();
    let mut series: Vec<_> =
        summary.counters.iter().map(|row| (row.name.as_str(), row.max, row.last)).collect();
    series.sort_by_key(|series| series.0);
    assert_eq!(series, [("memory free", 1.5, 1.5), ("memory used", 7.0, 5.0), ("queue", 3.0, 3.0)]);
    assert!(crate::support::has_note(&summary.health, "no finite number were left out: 1"));
}

#[test]
fn flows_run_through_their_steps_to_the_range_they_bind_to() {
    let log = File::of_events(&[
        event("f", "hop", 30, json!({"id": 1, "tid": 3})),
        event("s", "hop", 10, json!({"id": 1})),
        event("t", "hop", 20, json!({"id": 1, "tid": 2})),
        event("f", "alone", 20, json!({"id": 2, "bp": "e"})),
        with(range("next", "", 35, 1), json!({"tid": 3, "bind_id": "0x9", "flow_out": true})),
        with(range("last", "", 50, 1), json!({"bind_id": "0x9", "flow_in": true})),
    ])
    .log();
    let arrows: Vec<_> = log.flows.iter().map(|flow| (flow.from.time / 1000, flow.to.time / 1000)).collect();
    assert_eq!(arrows, [(10, 20), (20, 35), (35, 50)]);
    assert!(crate::support::has_note(&log.health, "launch nothing, were left out: 1"));
}

#[test]
fn a_window_counts_from_the_first_event_and_cuts_ranges() {
    let file = File::of_events(&[
        event("M", "thread_name", 0, json!({"args": {"name": "main"}})),
        range("before", "", 1000, 10),
        range("across", "", 1010, 80),
        range("inside", "", 1030, 5),
        range("after", "", 1050, 5),
    ]);
    let window = Window { from: Some(20_000), to: Some(50_000), steps: None };
    let summary = file.summary_with(Options { window, ..Options::default() });
    let across = figures(&summary, "across");
    assert_eq!((summary.ranges, us(across.total_s), across.self_s.map(us)), (2, 30, Some(25)));
    assert_eq!(summary.health.unmatched_ends, 0);
}

#[test]
fn wrappers_come_last_and_are_in_no_share() {
    let events = [
        with(range("PyTorch Profiler (0)", "Trace", 0, 100), json!({"pid": "Spans"})),
        with(range("Total Frontend", "", 0, 50), json!({"tid": 2})),
        range("Frontend", "", 0, 10),
    ];
    let summary =
        File::of(json!({"traceEvents": events, "beginningOfTime": 1_000_000}).to_string()).summary();
    assert!(summary.ops.iter().map(|row| row.role).eq([Role::Host, Role::Wrapper, Role::Wrapper]));
    assert_eq!(us(summary.host_s), 10);
}

#[test]
fn shapes_have_one_spelling_whatever_the_key_and_layout() {
    let shaped = |ts, args: Value| with(range("mm", "cpu_op", ts, 1), json!({ "args": args }));
    let events = [
        shaped(0, json!({"Input Dims": [[2, 3], []]})),
        shaped(1, json!({"Input dims": [[2, 3], []]})),
        shaped(2, json!({"shape": "[[2, 3], []]"})),
        shaped(3, json!({})),
    ];
    let row =
        |shape: Option<&str>, count| ("mm".into(), Group::Shape { shape: shape.map(Into::into) }, count);
    let file = File::of(format!("{:#}", json!(events)));
    assert_eq!(groups(&file, By::Shape), [row(None, 1), row(Some("[[2, 3], []]"), 3)]);
}

#[test]
fn rows_can_be_by_type_thread_or_step() {
    let file = File::of_events(&[
        event("M", "thread_name", 0, json!({"tid": 2, "args": {"name": "loader"}})),
        range("ProfilerStep#7", "user_annotation", 0, 10),
        with(range("train", "", 10, 10), json!({"args": {"step_num": "8"}})),
        with(range("ProfilerStep#7", "gpu_user_annotation", 5, 30), json!({"pid": 0})),
        range("Default/Mul-op1", "", 1, 1),
        with(range("Default/Mul-op1", "", 11, 1), json!({"tid": 2})),
        range("Default/Mul-op2", "", 25, 1),
    ]);
    assert_eq!(groups(&file, By::Type)[0], ("Mul".into(), Group::None, 3));
    let of_mul = |by| groups(&file, by).into_iter().take(3).map(|(_, group, _)| group).collect::<Vec<_>>();
    assert_eq!(of_mul(By::Step), [Some(7), Some(8), None].map(|step| Group::Step { step }));
    let thread =
        |name: &str| Group::Thread { process: "trace.json".into(), pid: "100".into(), thread: name.into() };
    assert_eq!(of_mul(By::Thread), ["1", "loader 2", "1"].map(thread));
}

#[test]
fn signatures_and_python_frames_are_their_own_type() {
    let names = ["<built-in method x-y>", "Default/net/Conv2D-op12", "my-lib/file.py(12): f"];
    let file = File::of_events(&names.map(|name| range(name, "python_function", 0, 1)));
    let types: Vec<_> = groups(&file, By::Type).into_iter().map(|(name, ..)| name).collect();
    assert_eq!(types, [names[0], "Conv2D", names[2]]);
}

#[test]
fn shapes_are_gathered_from_the_inputs_of_mindspore_and_onnx_runtime() {
    let shaped = |ts, args: Value| with(range("mm", "", ts, 1), json!({ "args": args }));
    let [first, second, third] = ["2,3", "", "4"].map(|shape| json!({"format": "NCHW", "shape": shape}));
    let file = File::of_events(&[
        shaped(0, json!({"input_0": first, "input_10": third, "input_2": second, "output_0": third})),
        shaped(1, json!({"input_type_shape": [{"float": [2, 3]}, {"int64": []}, {"float": [4]}]})),
    ]);
    let shape = Some("[[2, 3], [], [4]]".into());
    assert_eq!(groups(&file, By::Shape), [("mm".into(), Group::Shape { shape }, 2)]);
    assert!(!has_note(&file.summary_with(Options { by: By::Shape, ..Options::default() }).health, "shapes"));
}

#[test]
fn a_file_without_shapes_says_so_when_they_are_needed() {
    for (category, is_kineto) in [("cpu_op", true), ("", false)] {
        let file = File::of_events(&[range("mm", category, 0, 1)]);
        let health = file.summary_with(Options { by: By::Shape, ..Options::default() }).health;
        assert!(health.complete && has_note(&health, "no input shapes"));
        assert_eq!(has_note(&health, "record_shapes=True"), is_kineto);
        assert!(!has_note(&file.summary().health, "shapes"));
    }
}
