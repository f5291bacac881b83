//! Step numbers that start again, in every command and export.

#[allow(dead_code, reason = "the export's tests use the rest")]
use std::env;

use serde_json::{Value, json};

use crate::common::samples::{list, ns, range, with};
use crate::common::{Scratch, succeed};

fn ids(rows: &Value) -> Vec<(u64, u64)> {
    let id = |row: &Value| Some((row["epoch"].as_u64()?, row["step"].as_u64()?));
    list(rows).iter().filter_map(id).collect()
}

fn epochs_of_five(epochs: u64) -> Vec<(u64, u64)> {
    (0..epochs).flat_map(|epoch| (0..5).map(move |step| (epoch, step))).collect()
}

/// Three epochs of five steps of 10 us. Rank 1 takes 30 us over step 2 of epoch 1.
fn write_ranks(scratch: &Scratch) {
    for rank in 0..2 {
        let step = |index: u32| {
            let (ts, dur) = (f64::from(index) * 50.0, if (rank, index) == (1, 7) { 30.0 } else { 10.0 });
            with(range("train", ts, dur), json!({"args": {"step_num": index % 5}}))
        };
        let trace =
            json!({"distributedInfo": {"rank": rank}, "traceEvents": Value::from_iter((0..15).map(step))});
        scratch.write_trace(&format!("{rank}.json"), trace);
    }
}

#[test]
fn the_epochs_of_ranks_line_up() {
    let scratch = Scratch::new();
    write_ranks(&scratch);
    let summary = scratch.summary(&[".", "--by", "step", "--sort", "name"]);
    assert_eq!([ids(&summary["steps"]), ids(&summary["ops"])], [epochs_of_five(3), epochs_of_five(3)]);
    assert_eq!([2, 7].map(|index| ns(&summary["steps"][index]["duration_s"])), [10_000, 30_000]);
    assert_eq!(ids(&scratch.summary(&[".", "--from", "490us"])["steps"]), epochs_of_five(3)[10..]);

    let ranks = scratch.json(&["ranks", "."]);
    assert_eq!([0, 1].map(|rank| &ranks["ranks"][rank]["step_count"]), [15; 2]);

    let text = scratch.text(&["summary", "."]);
    assert!(text.contains("15 steps: median 10.0us, slowest 30.0us (step 2 of epoch 1)"), "{text}");
    let text = scratch.text(&["summary", ".", "--by", "step"]);
    assert!(text.contains("\nepoch  step    time\n") && text.contains("\n    1     2  30.0us\n"), "{text}");
    let page = scratch.text(&["report", ".", "-o", "-"]);
    assert!(page.contains(r#""slow":[{"step":2,"epoch":1,"#));
}

#[test]
fn a_pipeline_whose_threads_lag_behind_each_other_has_one_epoch() {
    let scratch = Scratch::new();
    let step = |(tid, number): (u32, u32)| {
        let event = range("stage", f64::from(number * 10 + tid * 15), 10.0);
        with(event, json!({"tid": tid, "args": {"step_num": number}}))
    };
    let steps = (0..2).flat_map(|tid| (0..5).map(move |number| (tid, number)));
    scratch.write_trace("trace.json", Value::from_iter(steps.map(step)));
    assert_eq!(ids(&scratch.summary(&["trace.json"])["steps"]), epochs_of_five(1));
}

#[test]
fn runs_of_one_rank_follow_each_other_and_ranks_share_their_steps() {
    if env::var_os("TICKLINE_OUTPUT").is_some() {
        for (_, step) in epochs_of_five(3) {
            tickline::step(step);
            tickline::range!("work").end();
        }
        std::process::exit(0);
    }
    let (scratch, test) = (Scratch::new(), std::thread::current().name().unwrap().to_owned());
    let script = r#"for rank in 0 1 0 1; do RANK=$rank "$0" --exact "$1"; done"#;
    let mut record = scratch.tickline(&["record", "-o", "run", "--", "sh", "-c", script]);
    succeed(record.arg(env::current_exe().unwrap()).arg(test));
    assert_eq!(ids(&scratch.summary(&["run"])["steps"]), epochs_of_five(6));

    scratch.export(&["run"], "chrome", "out.json");
    let exported = scratch.read_json("out.json");
    let steps = list(&exported["traceEvents"]).iter().filter(|event| event["name"] == "step");
    let mut exported = ids(&steps.map(|step| step["args"].clone()).collect());
    exported.sort_unstable();
    assert_eq!(exported, Vec::from_iter(epochs_of_five(6).into_iter().flat_map(|id| [id; 2])));
}
