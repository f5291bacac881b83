//! The page's figures, against the other commands and against traces whose answers are known.

use std::collections::BTreeMap;
use std::fs;

use serde_json::{Value, json};

use super::{name_of, operator};
use crate::common::samples::{gpu_trace, list, ns, range, tangle, with};
use crate::common::{Scratch, corpus};

fn findings<'a>(report: &'a Value, section: &str) -> Vec<&'a Value> {
    let of_section = list(&report["findings"]).iter().filter(|finding| finding["section"] == section);
    of_section.map(|finding| &finding["text"]).collect()
}

fn sum<'a>(times: impl Iterator<Item = &'a Value>) -> i64 {
    times.map(ns).sum()
}

/// Checks the report of `inputs` against their summary, and gives it.
fn checked_report(scratch: &Scratch, inputs: &[&str]) -> Value {
    let (report, summary) = (scratch.report(inputs), scratch.summary(inputs));
    let key = |name: &Value, row: &Value| json!([name["name"], name["category"], row["async"]]).to_string();
    let rows: BTreeMap<_, _> = list(&summary["ops"]).iter().map(|row| (key(row, row), row)).collect();
    assert_eq!(list(&report["ops"]).len(), rows.len().min(2000), "{inputs:?}");
    for ours in list(&report["ops"]) {
        let name = &report["names"][ours["name"].as_u64().unwrap() as usize];
        if name["name"].as_str().unwrap().ends_with('…') {
            continue;
        }
        let (theirs, count) = (rows[&key(name, ours)], ours["count"].as_u64().unwrap());
        for figure in ["count", "inclusive_s", "self_s", "device_s", "p50_s"] {
            assert_eq!(ours[figure], theirs[figure], "{inputs:?}: {figure} of {name}");
        }
        assert_eq!(list(&ours["histogram"]["counts"]).iter().filter_map(Value::as_u64).sum::<u64>(), count);
        assert_eq!(
            (&ours["slowest"][0][1], list(&ours["slowest"]).len() as u64),
            (&theirs["max_s"], count.min(5))
        );
    }
    for (at, cause) in list(&summary["findings"]).iter().enumerate() {
        for key in ["kind", "text", "location", "gain_s"] {
            assert_eq!(report["findings"][at][key], cause[key], "{inputs:?}");
        }
    }
    if !report["gpu"].is_null() {
        let gpu = scratch.json(&[&["gpu"], inputs].concat());
        assert_eq!(report["gpu"]["collectives"], gpu["collectives"], "{inputs:?}");
    }
    assert_eq!(ns(&report["flame"][0][3]), ns(&summary["host_s"]), "{inputs:?}");
    if !list(&summary["health"]["codes"]).contains(&json!("no_launch")) {
        assert_eq!(ns(&report["flame"][0][5]), ns(&summary["device_s"]), "{inputs:?}");
    }
    // The timeline also has device work, and the ranges that are still open.
    assert!(
        sum(list(&report["timeline"]["lanes"]).iter().map(|lane| &lane["busy_s"])) >= ns(&summary["host_s"]),
        "{inputs:?}"
    );
    report
}

#[test]
fn tangled_traces_agree_with_their_summary_in_any_window() {
    let scratch = Scratch::new();
    (0..3).for_each(|seed| scratch.write_trace(&format!("{seed}.json"), tangle(seed)));
    for inputs in [&["0.json"][..], &["."], &[".", "--from", "50us", "--to", "120us"]] {
        checked_report(&scratch, inputs);
    }
}

#[test]
fn a_recording_gives_each_thread_the_self_time_that_the_summary_does() {
    let scratch = Scratch::new();
    crate::common::succeed(&mut scratch.tickline(&["demo", "-o", "demo"]));
    let report = checked_report(&scratch, &["demo"]);
    let on_host = list(&report["timeline"]["lanes"]).iter().filter(|lane| lane["is_device"] == false);
    assert_eq!(sum(on_host.map(|lane| &lane["busy_s"])), ns(&report["host_s"]));
    assert_eq!(report["counters"][0]["name"], "residual");
    assert_eq!(report["steps"]["count"], report["counters"][0]["count"]);
    assert!(report["ranks"].is_null());
}

#[test]
fn the_timeline_and_the_flame_graph_put_time_where_it_was_spent() {
    let scratch = Scratch::new();
    // In cells of 1,024 ns.
    let at = |name, start: f64, cells: f64| range(name, start * 1.024, cells * 1.024);
    let events = [at("outer", 0.0, 1000.0), at("inner", 10.25, 1.75), at("inner", 3000.0, 0.5)];
    scratch.write_trace("trace.json", events);
    let report = scratch.report(&["trace.json"]);
    let [outer, inner] = ["outer", "inner"].map(|name| &operator(&report, name)["name"]);
    let lane = &report["timeline"]["lanes"][0];
    assert_eq!(ns(&report["timeline"]["cell_s"]), 1024);
    assert_eq!(
        json!([list(&lane["cells"])[9..13], list(&lane["cells"])[999..]]),
        json!([
            [
                [9, 100, outer, 100],
                [10, 100, inner, 75, outer, 25],
                [11, 100, inner, 100],
                [12, 100, outer, 100]
            ],
            [[999, 100, outer, 100], [3000, 50, inner, 100]]
        ])
    );
    assert_eq!(lane["outlines"], json!([[outer, 0, 0.0, 0.001024]]));
    let frames =
        list(&report["flame"]).iter().map(|frame| json!([frame[0], frame[1], ns(&frame[3]), ns(&frame[4])]));
    assert_eq!(
        frames.collect::<Value>(),
        json!([
            [null, null, 1_024_512, 0],
            [0, outer, 1_024_000, 1_022_208],
            [1, inner, 1792, 1792],
            [0, inner, 512, 512]
        ])
    );
    assert_eq!(
        operator(&report, "inner")["slowest"][1],
        json!([0.003072, 512e-9, "trace.json", "thread 11", "10"])
    );
}

#[test]
fn the_flame_graph_has_each_kernel_under_its_launch() {
    let scratch = Scratch::new();
    scratch.write_trace("trace.json", gpu_trace(0));
    let report = checked_report(&scratch, &["trace.json"]);
    let (mut paths, mut work) = (vec![String::new()], Vec::new());
    for frame in &list(&report["flame"])[1..] {
        let path = format!("{}/{}", paths[frame[0].as_u64().unwrap() as usize], name_of(&report, &frame[1]));
        work.extend((ns(&frame[6]) > 0).then(|| format!("{path} {} {}", ns(&frame[3]), ns(&frame[6]))));
        paths.push(path);
    }
    assert_eq!(
        work,
        ["first 0 3776", "second 0 2000"]
            .map(|end| format!("/ProfilerStep*/aten::mm/cudaLaunchKernel/{end}"))
    );
}

#[test]
fn a_job_has_the_findings_of_gpu_and_ranks_and_its_steps_share_a_frame() {
    let scratch = Scratch::new();
    for rank in 0..3 {
        let mut trace = gpu_trace(rank);
        let step = with(range("ProfilerStep#5", 10.0, 10.0), json!({"cat": "user_annotation"}));
        trace["traceEvents"]
            .as_array_mut()
            .unwrap()
            .extend([step, range("load", 11.0, f64::from(rank * rank))]);
        scratch.write_trace(&format!("{}.json", 9 - rank), trace);
    }
    let report = checked_report(&scratch, &["."]);
    for command in ["gpu", "ranks"] {
        assert_eq!(json!(findings(&report, command)), scratch.json(&[command, "."])["findings"]);
    }
    assert_eq!(report["ranks"]["heat"][0]["name"], "load");
    assert_eq!(report["ranks"]["heat"][0]["cells"], json!([[0.0, 0], [1e-6, 1], [4e-6, 2]]));
    let steps = &report["flame"][1];
    assert_eq!(
        (name_of(&report, &steps[1]), &steps[2], ns(&steps[5])),
        ("ProfilerStep*", &json!(6), 3 * 5776)
    );
}

#[test]
fn an_outlier_the_usual_step_and_an_open_range_are_remarks() {
    let scratch = Scratch::new();
    let step = |number: u32, dur| {
        let ts = f64::from(number) * 10.0;
        [
            with(range(&format!("ProfilerStep#{number}"), ts, dur), json!({"cat": "user_annotation"})),
            range("solve", ts, dur - 1.0),
        ]
    };
    let mut events: Vec<Value> =
        (0..6).flat_map(|number| step(number, if number == 5 { 101.0 } else { 6.0 })).collect();
    events.push(json!({"ph": "B", "name": "stuck", "pid": 10, "tid": 12, "ts": 51}));
    scratch.write_trace("trace.json", events);
    let report = scratch.report(&["trace.json"]);
    assert_eq!(
        ["health", "operators", "steps"].map(|section| findings(&report, section)).concat(),
        [
            "`stuck` was still open at the end, after 100us, and is in no statistic.",
            "Of the host's 151us, the most self time is in `solve` (83%).",
            "20.0us (13%) is outside any range.",
            "One of the 6 calls of `solve` took 100us, which is 80% of their total; the median is 5.00us.",
            "A mean steady step takes 21.8us, and is bound by the host. The median is 6.00us.",
        ]
    );
}

#[test]
fn a_long_first_step_is_set_apart_and_hides_no_slow_one() {
    let (scratch, durations) = (Scratch::new(), [900.0, 10.0, 10.0, 10.0, 10.0, 30.0, 10.0]);
    let step = |(number, dur)| range(&format!("ProfilerStep#{number}"), f64::from(number) * 1e3, dur);
    scratch.write_trace("trace.json", (0..).zip(durations).map(step).collect::<Value>());
    let (usual, steps) =
        (&scratch.report(&["trace.json"])["usual_step"], scratch.json(&["steps", "trace.json"]));
    assert_eq!([&usual["warmup_count"], &usual["slow"][0]["step"]], [&json!(1), &json!(5)]);
    for key in ["warmup_s", "median_s", "mean_s", "phases", "bounds", "slow"] {
        assert_eq!(usual[key], steps[key], "{key}");
    }
}

#[test]
fn each_of_many_callers_keeps_its_own_leaves() {
    let scratch = Scratch::new();
    let recording = tickline::Recording::start(scratch.path("run")).unwrap();
    // There are more callers than rows of sums, so some share one.
    for caller in (0..2).flat_map(|_| 0..1500) {
        let _caller = tickline::Range::new(&caller.to_string());
        (0..=caller % 7).for_each(|_| tickline::Range::new("leaf").end());
    }
    recording.finish().unwrap();
    let report = checked_report(&scratch, &["run"]);
    let leaves = list(&report["flame"])[1..].iter().filter(|frame| name_of(&report, &frame[1]) == "leaf");
    let check = |frame: &Value| {
        let caller = name_of(&report, &report["flame"][frame[0].as_u64().unwrap() as usize][1]);
        assert_eq!(frame[2], 2 * (caller.parse::<u64>().unwrap() % 7 + 1), "{caller}");
    };
    assert_eq!(leaves.map(check).count(), 1500);
}

#[test]
fn every_real_trace_agrees_with_the_other_commands() {
    let Some(corpus) = corpus() else { return };
    let scratch = Scratch::new();
    let paths = fs::read_dir(corpus.join("traces")).unwrap().map(|entry| entry.unwrap().path());
    let paths: Vec<String> = paths.map(|path| path.display().to_string()).collect();
    for path in paths.iter().filter(|path| !path.ends_with(".md") && !path.ends_with(".expected.json")) {
        let report = checked_report(&scratch, &[path]);
        let tells_idleness = list(&report["findings"]).iter().any(|finding| finding["kind"] == "idle_device");
        let gpu = scratch.json(&["gpu", path]);
        assert_eq!(
            json!(findings(&report, "gpu")),
            json!(list(&gpu["findings"])[usize::from(tells_idleness)..]),
            "{path}"
        );
    }
}
