//! What is in the text formats.

use std::fs;

use serde_json::{Value, json};

use crate::common::samples::{gpu_trace, list, ns, range, tangle, totals, with, xla_trace};
use crate::common::{Scratch, op};

const AWKWARD_NAMES: [&str; 8] =
    ["say \"hi\"", "C:\\dir\\", "two\nlines\r", "a,b;c", "\u{1b}[2J", "計算 12", "", "# note"];

fn write_named(scratch: &Scratch, names: &[&str]) {
    let ranges = (0..).zip(names).map(|(index, name)| range(name, f64::from(index), 1.0));
    scratch.write_trace("names.json", ranges.collect::<Vec<_>>());
}

fn with_phase<'a>(trace: &'a Value, phase: &'a str) -> impl Iterator<Item = &'a Value> {
    list(&trace["traceEvents"]).iter().filter(move |event| event["ph"] == phase)
}

fn csv_rows(scratch: &Scratch, input: &str) -> Vec<csv::StringRecord> {
    scratch.export(&[input], "csv", "out.csv");
    let table = csv::ReaderBuilder::new().has_headers(false).from_path(scratch.path("out.csv")).unwrap();
    table.into_records().map(Result::unwrap).collect()
}

fn folded(scratch: &Scratch, inputs: &[&str]) -> String {
    scratch.text(&[&["export"], inputs, &["--format", "folded", "-o", "-"]].concat())
}

#[test]
fn chrome_json_is_in_kinetos_dialect_with_exact_times() {
    let scratch = Scratch::new();
    scratch.write_trace("gpu.json", gpu_trace(3));
    scratch.export(&["gpu.json"], "chrome", "out.json");
    let (trace, text) =
        (scratch.read_json("out.json"), fs::read_to_string(scratch.path("out.json")).unwrap());
    for key in ["schemaVersion", "deviceProperties", "distributedInfo", "baseTimeNanoseconds"] {
        assert_eq!(trace[key], gpu_trace(3)[key], "{key}");
    }
    assert!(text.contains(r#""name":"first","pid":0,"tid":7,"ts":3.000,"dur":3.776,"#), "{text}");
    let place = |event: &Value| json!([event["pid"], event["tid"], event["ts"]]);
    let kernels: Vec<_> =
        with_phase(&trace, "X").filter(|event| event["cat"] == "kernel").map(place).collect();
    assert_ne!(kernels[0][1], kernels[1][1]);
    assert_eq!(
        with_phase(&trace, "f").filter(|event| event["cat"] == "ac2g").map(place).collect::<Vec<_>>(),
        kernels
    );
    assert_eq!(ns(&op(&scratch.summary(&["out.json"]), "aten::mm")["device_s"]), 5776);
}

#[test]
fn every_lane_nests_strictly_and_reads_back_with_the_same_totals() {
    let scratch = Scratch::new();
    for seed in 0..5 {
        scratch.write_trace("in.json", tangle(seed));
        scratch.export(&["in.json"], "chrome", "out.json");
        let trace = scratch.read_json("out.json");
        let span = |event: &Value| {
            let start = event["ts"].as_f64().unwrap();
            let lane = (event["pid"].as_i64(), event["tid"].as_i64());
            (lane, start, start + event["dur"].as_f64().unwrap_or(f64::INFINITY))
        };
        let spans: Vec<_> = with_phase(&trace, "X").chain(with_phase(&trace, "B")).map(span).collect();
        for (lane, start, end) in &spans {
            let crossing = spans
                .iter()
                .find(|other| other.0 == *lane && *start < other.1 && other.1 < *end && *end < other.2);
            assert_eq!(crossing, None, "{start}..{end}");
        }
        let totals_of = |file| totals(list(&scratch.summary(&[file])["ops"]), "total_s");
        assert_eq!(totals_of("out.json"), totals_of("in.json"));
    }
}

#[test]
fn of_identical_intervals_the_parent_stays_the_parent() {
    let scratch = Scratch::new();
    scratch.write_trace("in.json", ["a", "b", "c"].map(|name| range(name, 1.0, 2.0)));
    scratch.export(&["in.json"], "chrome", "out.json.gz");
    assert_eq!(fs::read(scratch.path("out.json.gz")).unwrap()[..2], [0x1f, 0x8b]);
    assert_eq!(folded(&scratch, &["out.json.gz"]), "a;b;c 2000\n");
}

#[test]
fn several_ranks_keep_their_processes_apart_and_only_what_they_share_in_the_header() {
    let scratch = Scratch::new();
    scratch.write_trace("0.json", gpu_trace(0));
    scratch.write_trace(
        "1.json",
        with(gpu_trace(1), json!({"baseTimeNanoseconds": 1_711_964_640_000_000_000_i64})),
    );
    let said = scratch.export(&["0.json", "1.json"], "chrome", "out.json");
    assert!(said.contains("correlation ids repeat"), "{said}");
    let trace = scratch.read_json("out.json");
    assert!(trace["distributedInfo"].is_null() && trace["deviceProperties"].is_array());
    let process =
        |pid: &Value| &with_phase(&trace, "M").find(|label| label["pid"] == *pid).unwrap()["args"]["name"];
    let operators = with_phase(&trace, "X").filter(|event| event["name"] == "aten::mm");
    let found: Value = operators.map(|event| json!([process(&event["pid"]), event["ts"]])).collect();
    assert_eq!(found, json!([["python (rank 0)", 6_000_001.0], ["python (rank 1)", 1.0]]));
}

#[test]
fn awkward_names_come_back_unchanged_from_json_and_csv() {
    let scratch = Scratch::new();
    write_named(&scratch, &[&AWKWARD_NAMES[..], &["stray ~"]].concat());
    let stray = |byte| if byte == b'~' { 0xff } else { byte };
    let bytes: Vec<u8> = fs::read(scratch.path("names.json")).unwrap().into_iter().map(stray).collect();
    fs::write(scratch.path("names.json"), bytes).unwrap();
    let mut expected = [&AWKWARD_NAMES[..], &["stray \u{fffd}"]].concat();

    scratch.export(&["names.json"], "chrome", "out.json");
    let trace = scratch.read_json("out.json");
    assert_eq!(
        with_phase(&trace, "X").map(|event| event["name"].as_str().unwrap()).collect::<Vec<_>>(),
        expected
    );
    expected.sort_unstable();
    assert_eq!(csv_rows(&scratch, "names.json")[1..].iter().map(|row| &row[0]).collect::<Vec<_>>(), expected);
}

#[test]
fn no_csv_cell_is_a_formula() {
    let scratch = Scratch::new();
    let formulas = ["\t1", "\r1", " =1", "+1", "-1", "=1+1", "@SUM(A1)"];
    let ranges = formulas.map(|text| with(range(text, 0.0, 0.0), json!({"cat": text})));
    scratch.write_trace("in.json", ranges);
    let cells: Vec<_> = csv_rows(&scratch, "in.json")[1..]
        .iter()
        .map(|row| [0, 1].map(|cell| row[cell].to_owned()))
        .collect();
    assert_eq!(cells, formulas.map(|text| [format!("'{text}"), format!("'{text}")]));
}

#[test]
fn csv_has_the_summarys_rows_under_the_same_keys() {
    let scratch = Scratch::new();
    scratch.write_trace("gpu.json", gpu_trace(0));
    let (rows, summary) = (csv_rows(&scratch, "gpu.json"), scratch.summary(&["gpu.json"]));
    assert_eq!(rows.len(), 1 + list(&summary["ops"]).len());
    for (row, ours) in rows[1..].iter().zip(list(&summary["ops"])) {
        assert_eq!(row.len(), ours.as_object().unwrap().keys().filter(|key| *key != "location").count());
        for (key, cell) in rows[0].iter().zip(row) {
            match &ours[key] {
                Value::String(text) => assert_eq!(cell, text),
                Value::Null => assert_eq!(cell, "", "{key}"),
                figure if key.ends_with("_s") => assert_eq!(ns(&cell.parse().unwrap()), ns(figure), "{key}"),
                other => assert_eq!(cell, other.to_string(), "{key}"),
            }
        }
    }
}

#[test]
fn folded_stacks_sum_self_time_over_inputs_with_device_work_apart() {
    let scratch = Scratch::new();
    scratch.write_trace("0.json", gpu_trace(0));
    scratch.write_trace("1.json", gpu_trace(1));
    let expected = "\
ProfilerStep#4 16000
ProfilerStep#4;aten::mm 2000
ProfilerStep#4;aten::mm;cudaLaunchKernel 2000
[device];first 7552
[device];second 4000
";
    assert_eq!(folded(&scratch, &["0.json", "1.json"]), expected);
    assert_eq!(folded(&scratch, &["0.json", "--from", "8us", "--to", "9us"]), "ProfilerStep#4 1000\n");
}

#[test]
fn what_xla_repeats_on_a_devices_rows_is_neither_host_time_nor_work() {
    let scratch = Scratch::new();
    scratch.write_trace("xla.json", xla_trace());
    let expected = "\
[device];fusion 30000
[device_range];conv 660000
[device_range];conv;fusion 40000
conv 10000
";
    assert_eq!(folded(&scratch, &["xla.json"]), expected);
    scratch.export(&["xla.json"], "mindspore", "out");
    let types = fs::read_to_string(scratch.path("out/cpu_op_type_info_0.csv")).unwrap();
    assert_eq!(Vec::from_iter(types.lines().skip(1)), ["conv,1,1,0.01,0.01,1"]);
}

#[test]
fn names_cannot_break_a_folded_line() {
    let scratch = Scratch::new();
    write_named(&scratch, &AWKWARD_NAMES);
    let frames = ["(unnamed)", "C:\\dir\\", "[2J", "_# note", "a,b:c", "say \"hi\"", "two lines", "計算_12"];
    assert_eq!(folded(&scratch, &["names.json"]), frames.map(|frame| format!("{frame} 1000\n")).concat());
}
