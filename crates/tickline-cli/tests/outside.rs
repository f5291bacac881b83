//! The wall time, and the time outside any range.

#[allow(dead_code, reason = "the export's tests use the rest")]
use std::time::Duration;
use std::{env, thread};

use serde_json::{Value, json};
use tickline::clock::ScriptedClock;
use tickline::{Recording, RecordingBuilder, Schedule};

use crate::common::samples::{list, ns, range, with};
use crate::common::{Scratch, succeed};

/// Each thread's `main` and `in_shares`, and its wall and outside microseconds.
fn threads(summary: &Value) -> Value {
    let row = |row: &Value| {
        json!([row["main"], row["in_shares"], ns(&row["wall_s"]) / 1000, ns(&row["outside_s"]) / 1000])
    };
    list(&summary["threads"]).iter().map(row).collect()
}

/// The share in the row of `text` that starts with `name`.
fn share<'a>(text: &'a str, name: &str) -> &'a str {
    let row = text.lines().find_map(|line| line.strip_prefix(name)).unwrap_or_else(|| panic!("{text}"));
    row.split_whitespace().nth(3).unwrap()
}

fn on(pid: u32, tid: u32, event: Value) -> Value {
    with(event, json!({"pid": pid, "tid": tid}))
}

/// A main thread with 20 us each of loading and computing in 100, beside a pool's thread and a worker.
fn job() -> Vec<Value> {
    vec![
        on(1, 1, range("load", 0.0, 20.0)),
        on(1, 1, range("compute", 80.0, 20.0)),
        on(1, 2, range("pool", 10.0, 5.0)),
        on(1, 2, range("pool", 90.0, 5.0)),
        on(3, 3, range("decode", 5.0, 5.0)),
        on(3, 3, range("decode", 85.0, 10.0)),
    ]
}

#[test]
fn shares_count_the_main_threads_unmarked_time_and_no_helpers() {
    let scratch = Scratch::new();
    scratch.write_trace("trace.json", job());
    let summary = scratch.summary(&["trace.json"]);
    assert_eq!(["wall_s", "host_s", "outside_s"].map(|key| ns(&summary[key]) / 1000), [100, 65, 60]);
    assert_eq!(
        threads(&summary),
        json!([[true, true, 100, 60], [false, false, 85, 75], [true, false, 90, 75]])
    );
    assert_eq!(summary["threads"][0].get("running_s"), Some(&Value::Null));

    for options in [&[][..], &["--tree"]] {
        let text = scratch.text(&[&["summary", "trace.json"], options].concat());
        assert_eq!(["(outside any range)", "load"].map(|name| share(&text, name)), ["48.0", "16.0"]);
        assert!(text.contains("wall time 100us"), "{text}");
    }
    let page = scratch.text(&["report", "trace.json", "-o", "-"]);
    assert!(page.contains(r#"["(outside any range)",0.00006,48.0]"#) && page.contains(r#""share_pct":16.0"#));
}

#[test]
fn a_window_cuts_the_wall_time_and_the_gaps() {
    let scratch = Scratch::new();
    scratch.write_trace("trace.json", job());
    let summary = scratch.summary(&["trace.json", "--from", "15us", "--to", "50us"]);
    assert_eq!(ns(&summary["wall_s"]), 35_000);
    assert_eq!(
        threads(&summary),
        json!([[true, true, 35, 30], [false, false, 35, 35], [true, false, 35, 35]])
    );
    let beyond = scratch.summary(&["trace.json", "--from", "1s"]);
    assert_eq!(["wall_s", "outside_s"].map(|key| ns(&beyond[key])), [0, 0]);
}

#[test]
fn each_rank_counts_and_the_wall_time_is_the_longest_whatever_their_clocks_say() {
    let scratch = Scratch::new();
    for rank in 0..3 {
        let start = f64::from(rank) * 1e6;
        let events = [range("a", start, 10.0), range("b", start + 20.0 + f64::from(rank), 10.0)];
        scratch.write_trace(
            &format!("{rank}.json"),
            json!({"distributedInfo": {"rank": rank}, "traceEvents": events}),
        );
    }
    let summary = scratch.summary(&["."]);
    assert_eq!(["wall_s", "outside_s"].map(|key| ns(&summary[key]) / 1000), [32, 33]);
    let text = scratch.text(&["summary", ".", "--by", "thread"]);
    assert_eq!(text.matches("(outside any range)").count(), 3, "{text}");
}

#[test]
fn a_range_that_is_still_open_is_neither_outside_nor_missing_from_the_shares() {
    let scratch = Scratch::new();
    let wrapper = with(range("PyTorch Profiler (0)", 0.0, 100.0), json!({"cat": "Trace", "pid": "Spans"}));
    let open = json!({"ph": "B", "name": "stuck", "pid": 10, "tid": 11, "ts": 10});
    scratch.write_trace("trace.json", [wrapper, open, range("inner", 20.0, 30.0)]);
    assert_eq!(threads(&scratch.summary(&["trace.json"])), json!([[true, true, 100, 10]]));
    let text = scratch.text(&["summary", "trace.json"]);
    let shares = ["(in ranges still open)", "inner", "(outside any range)"].map(|name| share(&text, name));
    assert_eq!(shares, ["60.0", "30.0", "10.0"]);
}

#[test]
fn time_that_was_not_recorded_is_not_outside() {
    // A process has one recorder, so these take turns.
    let outside_ms = |builder: RecordingBuilder, pauses: bool| {
        let (scratch, clock) = (Scratch::new(), ScriptedClock::new(2e9));
        let pass_ms = |milliseconds| clock.advance(Duration::from_millis(milliseconds));
        let recording = builder.clock(clock.clone()).start(scratch.path("run")).unwrap();
        for step in 0..10 {
            tickline::step(step);
            pass_ms(1);
            let work = tickline::range!("work");
            pass_ms(2);
            work.end();
            if pauses {
                tickline::pause();
                pass_ms(50);
                tickline::resume();
            }
            pass_ms(3);
        }
        recording.finish().unwrap();
        let summary = scratch.summary(&["run"]);
        let main = &summary["threads"][0];
        assert_eq!(main["main"], true);
        [&summary["wall_s"], &summary["host_s"], &main["wall_s"]].map(|time| (ns(time) + 500_000) / 1_000_000)
    };
    assert_eq!(outside_ms(Recording::builder(), false), [60, 20, 60]);
    assert_eq!(outside_ms(Recording::builder(), true), [60, 20, 60]);
    assert_eq!(outside_ms(Recording::builder().schedule(Schedule::new(2, 1).repeat(2)), false), [12, 4, 12]);
}

#[test]
fn lives_run_from_the_launch_to_the_exit_and_not_from_range_to_range() {
    let nap = || thread::sleep(Duration::from_millis(100));
    if env::var_os("TICKLINE_OUTPUT").is_some() {
        let worker = thread::Builder::new().name("napper".into()).spawn(move || {
            nap();
            tickline::range!("work").end();
            nap();
        });
        worker.unwrap().join().unwrap();
        nap();
        std::process::exit(0);
    }
    let (scratch, test) = (Scratch::new(), thread::current().name().unwrap().to_owned());
    let script = r#"sleep 0.1; "$0" --exact "$1"; sleep 0.1"#;
    let mut record = scratch.tickline(&["record", "-o", "run", "--", "sh", "-c", script]);
    succeed(record.arg(env::current_exe().unwrap()).arg(test));
    let summary = scratch.summary(&["run"]);
    // Samples tell of further threads.
    let threads = list(&summary["threads"]);
    let (main, worker) = (&threads[0], threads.iter().find(|thread| thread["name"] == "napper").unwrap());
    assert_eq!(json!([main["main"], worker["name"], worker["in_shares"]]), json!([true, "napper", true]));
    // Sleeps last at least as long as asked, and the kernel's start times are up to 10 ms early.
    let [wall_ms, main_ms, worker_ms] = [&summary, main, worker].map(|row| ns(&row["wall_s"]) / 1_000_000);
    assert!(worker_ms >= 199 && main_ms >= worker_ms + 85 && wall_ms >= main_ms + 185, "{summary}");

    succeed(&mut scratch.tickline(&["record", "-o", "idle", "--", "sleep", "0.1"]));
    assert!(ns(&scratch.summary(&["idle"])["wall_s"]) >= 100_000_000);
}

#[test]
fn each_trace_of_a_merged_file_has_its_own_life() {
    let scratch = Scratch::new();
    let of_rank = |rank: u32| {
        let (start, pid) = (f64::from(rank) * 1e6, json!({"pid": format!("[TP0{rank}] 10")}));
        [range("a", start, 10.0), range("b", start + 20.0, 10.0)].map(|event| with(event, pid.clone()))
    };
    scratch.write_trace("merged.json", Value::from_iter((0..2).flat_map(of_rank)));
    let summary = scratch.summary(&["merged.json"]);
    assert_eq!(["wall_s", "outside_s"].map(|key| ns(&summary[key]) / 1000), [30, 20]);
}

#[test]
fn time_that_was_shed_is_not_outside() {
    let shed = concat!(env!("CARGO_MANIFEST_DIR"), "/../tickline-query/tests/fixtures/v1-shed.tickline");
    let summary = Scratch::new().summary(&[shed]);
    let window = &summary["health"]["shed"];
    let left_ns = ns(&window["to_s"]) - ns(&window["from_s"]);
    assert_eq!([&summary, &summary["threads"][0]].map(|row| ns(&row["wall_s"])), [left_ns; 2], "{summary}");
}
