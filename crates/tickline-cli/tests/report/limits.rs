//! Inputs that are large in every direction still give a small page, which says what it coarsened.

use std::thread;

use serde_json::{Value, json};
use tickline::Range;

use super::{name_of, operator};
use crate::common::Scratch;
use crate::common::samples::{list, ns, range, with};

fn assert_says(report: &Value, beginnings: &[&str]) {
    let notes = &report["coarsened"];
    for text in beginnings {
        assert!(list(notes).iter().any(|note| note.as_str().unwrap().starts_with(text)), "{text}: {notes:#}");
    }
}

#[test]
fn many_names_paths_threads_steps_and_counter_values_are_coarsened() {
    let scratch = Scratch::new();
    let recording = tickline::Recording::start(scratch.path("run")).unwrap();
    let names: Vec<String> = (0..30_000).map(|index| format!("operator {index}")).collect();
    for (step, name) in (0..).zip(names.iter().cycle().take(300_000)) {
        tickline::step(step);
        tickline::counter(
            "residual",
            [(123_456, 1e9), (200_000, f64::NAN)].iter().find(|odd| odd.0 == step).map_or(1.0, |odd| odd.1),
        );
        let _outer = Range::new(&names[step as usize / 30_000]);
        Range::new(name).end();
    }
    names[..50].iter().for_each(|name| tickline::counter(name, 0.0));
    for _ in 0..1000 {
        thread::spawn(|| Range::new("worker").end()).join().unwrap();
    }
    recording.finish().unwrap();

    let report = scratch.report(&["run"]);
    assert_says(
        &report,
        &[
            "Of 30001 operators, the 2000 ",
            "The flame graph tells 262144 paths apart",
            "The timeline sums ranges",
            "Neighbouring steps",
            "Neighbouring values",
            "Of 51 counters, the 32 ",
        ],
    );
    assert_eq!((list(&report["timeline"]["lanes"]).len(), list(&report["flame"]).len()), (256, 12_001));
    assert_eq!(ns(&report["flame"][0][3]), ns(&report["host_s"]));
    assert_eq!(operator(&report, "operator 0")["count"], 30_010);
    let residual = list(&report["counters"]).iter().find(|chart| chart["name"] == "residual").unwrap();
    assert!(list(&residual["lines"][0][1]["band"][1]).contains(&json!(1e9)));
    assert!(list(&report["steps"]["line"]["band"][1]).contains(&report["steps"]["slowest"]["duration_s"]));
    let first_remark = list(&report["findings"]).iter().find(|finding| finding["kind"].is_null()).unwrap();
    assert!(first_remark["text"].as_str().unwrap().starts_with("`residual` is first NaN or infinite"));
}

#[test]
fn long_names_cost_rows_rather_than_bytes() {
    let scratch = Scratch::new();
    let event = |index: u32| {
        range(&format!("{index}{}", "<".repeat(1500)), f64::from(index) * 1e4, f64::from(index + 1))
    };
    scratch.write_trace("trace.json", (0..2000).map(event).collect::<Value>());
    let report = scratch.report(&["trace.json"]);
    assert_says(&report, &["Of 2000 operators, the "]);
    assert_eq!(name_of(&report, &report["ops"][0]["name"]), format!("1999{}…", "<".repeat(996)));
}

#[test]
fn many_compilations_and_live_tensors_keep_the_largest() {
    let scratch = Scratch::new();
    let events = (1..=1000).flat_map(|index| {
        let ts = f64::from(index) * 1e4;
        let args = json!({"Addr": index, "Bytes": index, "Device Type": 0, "Device Id": -1});
        [
            with(range(&format!("compile f{index}"), ts, f64::from(index)), json!({"cat": "compile"})),
            with(range(&format!("aten::op{index}"), ts + 2e3, 10.0), json!({"cat": "cpu_op"})),
            with(
                range("[memory]", ts + 2001.0, 0.0),
                json!({"ph": "i", "cat": "cpu_instant_event", "args": args}),
            ),
        ]
    });
    scratch.write_trace("trace.json", events.collect::<Value>());
    let report = scratch.report(&["trace.json"]);
    assert_says(
        &report,
        &["Of 1000 compilations, the 256 longest", "A list of live tensors has its 64 largest"],
    );
    assert_eq!(report["compiler"]["compilations"][0]["function"], "f745");
    let device = &report["memory"][0];
    assert_eq!([&device["peak_bytes"], &device["at_peak"][0]["bytes"]], [500_500, 1000]);
}

#[test]
fn a_thousand_ranks_share_columns_and_the_slow_one_stays_visible() {
    let scratch = Scratch::new();
    for rank in 0..1024 {
        let work = if rank == 700 { 90.0 } else { 10.0 };
        let events = [range("work", 0.0, work), range("gloo:all_reduce", work, 100.0 - work)];
        let trace = json!({"distributedInfo": {"rank": rank}, "traceEvents": events});
        scratch.write_trace(&format!("{rank}.json"), trace);
    }
    let report = scratch.report(&["."]);
    assert_says(
        &report,
        &["A column of the heat map stands for 16 ranks", "Of 1024 ranks", "Of 1024 threads"],
    );
    let job = &report["ranks"];
    assert_eq!(
        (&job["columns"][43], &job["heat"][0]["cells"][43]),
        (&json!([688, 703]), &json!([90e-6, 700]))
    );
    assert!(job["straggler_rank"] == 700 && list(&job["ranks"]).iter().any(|rank| rank["rank"] == 700));
}

#[test]
fn times_of_any_size_and_any_depth_give_a_report() {
    let scratch = Scratch::new();
    let far = [(-4e15, 1.0), (0.0, 4e15), (4e15, 0.0)]
        .map(|(ts, dur)| with(range("far", ts, dur), json!({"tid": ts})));
    let deep = (0..20_000).map(|depth| range("deep", f64::from(depth), f64::from(40_000 - 2 * depth)));
    scratch.write_trace("far.json", far);
    scratch.write_trace("deep.json", deep.collect::<Value>());
    let report = scratch.report(&["."]);
    assert_eq!(ns(&operator(&report, "deep")["inclusive_s"]), 40_000_000);
    assert_eq!(operator(&report, "far")["count"], 3);
}
