//! `--max-size`.

use std::fs;

use serde_json::json;

use super::tools::Tools;
use crate::common::samples::{FORMATS, dense_trace, list, range, tangle};
use crate::common::{Scratch, op, succeed};

fn dense() -> Scratch {
    let scratch = Scratch::new();
    scratch.write_trace("in.json", dense_trace());
    scratch
}

/// The sentence about what was left out.
fn export_within(scratch: &Scratch, limit: u64, format: &str, out: &str) -> String {
    let said = scratch.export(&["in.json", "--max-size", &limit.to_string()], format, out);
    let line = said.lines().find(|line| line.contains("left out")).unwrap_or_else(|| panic!("{said}"));
    line.trim_start_matches("tickline: ").into()
}

#[test]
fn every_format_fits_and_uses_most_of_its_room() {
    let scratch = dense();
    for (format, out) in FORMATS.map(|format| (format, "out")).into_iter().chain([("folded", "out.gz")]) {
        let size = || scratch.path(out).metadata().unwrap().len();
        scratch.export(&["in.json"], format, out);
        let whole = size();
        assert!(
            !scratch.export(&["in.json", "--max-size", &whole.to_string()], format, out).contains("left out")
        );
        for limit in [whole - 1, whole / 8] {
            export_within(&scratch, limit, format, out);
            assert!((limit * 7 / 10..=limit).contains(&size()), "{format}: {} of {limit}", size());
        }
    }
}

#[test]
fn a_compressed_timeline_fits_when_unpacked() {
    let scratch = dense();
    for format in ["perfetto", "chrome"] {
        scratch.export(&["in.json"], format, "out.gz");
        let limit = scratch.path("out.gz").metadata().unwrap().len();
        export_within(&scratch, limit, format, "out.gz");
        let unpacked = succeed(scratch.command("gzip").args(["-dc", "out.gz"])).stdout.len() as u64;
        assert!((limit * 7 / 10..=limit).contains(&unpacked), "{format}: {unpacked} of {limit}");
        assert!(scratch.path("out.gz").metadata().unwrap().len() <= limit);
    }
}

#[test]
fn the_long_ranges_and_the_whole_span_stay_and_the_file_counts_the_rest() {
    let scratch = dense();
    let sentence = export_within(&scratch, 40_000, "chrome", "out.json");
    let (trace, summary) = (scratch.read_json("out.json"), scratch.summary(&["out.json"]));
    assert_eq!(trace["tickline"]["left_out"], sentence);
    assert_eq!(op(&summary, "epoch")["count"], 20);
    let dropped = 10_020 - summary["ranges"].as_u64().unwrap();
    assert!(sentence.contains(&format!("{dropped} of 10020 ranges (none longer than 3µs)")), "{sentence}");
    let samples = list(&trace["traceEvents"]).iter().filter(|event| event["ph"] == "C");
    let times: Vec<f64> = samples.map(|sample| sample["ts"].as_f64().unwrap()).chain([100_000.0]).collect();
    assert!(times[0] == 0.0 && times.windows(2).all(|pair| pair[1] - pair[0] < 2000.0), "{times:?}");
}

#[test]
fn folded_stacks_keep_their_total() {
    let scratch = dense();
    export_within(&scratch, 1000, "folded", "out");
    let text = fs::read_to_string(scratch.path("out")).unwrap();
    let total: u64 = text.lines().map(|line| line.rsplit_once(' ').unwrap().1.parse::<u64>().unwrap()).sum();
    assert!(total == 100_000_000 && text.contains("epoch;(left out) "), "{text}");
}

#[test]
fn a_size_too_small_for_anything_is_an_error_and_no_file() {
    let scratch = dense();
    for format in FORMATS {
        let (status, said) =
            scratch.failure(&["export", "in.json", "--format", format, "-o", "out", "--max-size", "20"]);
        assert!(status == 1 && said.contains("20 bytes are too few"), "{format}: {said}");
        assert!(!scratch.path("out").exists());
    }
}

#[test]
fn other_tools_load_a_thinned_file_and_find_what_it_lacks() {
    let scratch = Scratch::new();
    let Some(tools) = Tools::find(&scratch) else { return };
    scratch.write_trace("in.json", tangle(3));
    let sentence = export_within(&scratch, 40_000, "perfetto", "out");
    let [errors, stated, longest] = tools.perfetto(
        "out",
        [
            "select name from stats where severity != 'info' and value > 0",
            "select str_value from metadata where name glob '*tickline.left_out'",
            "select count(*) from slice where dur = 40000",
        ],
    );
    assert_eq!((errors, stated), (json!([]), json!([[sentence]])));
    let summary = scratch.summary(&["in.json"]);
    assert_eq!(longest[0][0], list(&summary["ops"]).iter().filter(|row| row["total_s"] == 40e-6).count());

    export_within(&scratch, 60_000, "chrome", "out.json");
    tools.assert_perfetto_agrees("out.json", &scratch.summary(&["out.json"]), "thinned JSON");

    let sentence = export_within(&scratch, 10_000, "parquet", "out.parquet");
    let stated = "select decode(key), decode(value) from parquet_kv_metadata('out.parquet')";
    assert_eq!(tools.duckdb([stated]), [json!([["tickline.left_out", sentence]])]);
}

#[test]
fn deep_stacks_fill_most_of_a_limit_and_keep_their_sum() {
    let (scratch, mut random) = (Scratch::new(), fastrand::Rng::with_seed(1));
    // As in sampled stacks, callers have no time of their own.
    let stack = |index: u32| {
        let (start, length) = (f64::from(index) * 100.0, f64::from(random.u32(50..100)));
        let mut name =
            |depth| format!("function{depth}_{}", if depth % 8 == 7 { random.u32(..4) } else { 0 });
        Vec::from_iter((0..40).map(|depth| range(&name(depth), start, length)))
    };
    scratch.write_trace("trace.json", Vec::from_iter((0..400).flat_map(stack)));
    let written = |limit: &str| {
        scratch.export(&["trace.json", "--max-size", limit], "folded", "out");
        let text = fs::read_to_string(scratch.path("out")).unwrap();
        (
            text.len(),
            text.lines().map(|line| line.rsplit_once(' ').unwrap().1.parse::<u64>().unwrap()).sum::<u64>(),
        )
    };
    let ((bytes, sum), (_, whole_sum)) = (written("20kB"), written("1GB"));
    assert!((15_000..=20_000).contains(&bytes) && sum == whole_sum, "{bytes}");
}
