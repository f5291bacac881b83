//! Perfetto's trace processor, DuckDB and HolisticTraceAnalysis read our exports.

use std::fs;

use serde_json::json;

use super::tools::Tools;
use crate::common::samples::{gpu_trace, range, tangle, xla_trace};
use crate::common::{Scratch, corpus};

#[test]
fn ties_overlaps_and_odd_ids_lose_nothing_across_files_and_in_a_window() {
    let scratch = Scratch::new();
    let Some(tools) = Tools::find(&scratch) else { return };
    scratch.write_trace("a.json", tangle(1));
    scratch.write_trace("b.json", tangle(2));
    tools.assert_agreement(&["a.json", "b.json"]);
    tools.assert_agreement(&["a.json", "--from", "60us", "--to", "120us"]);
}

#[test]
fn perfetto_sees_overlapping_kernels_with_their_arrows_threads_and_arguments() {
    let scratch = Scratch::new();
    let Some(tools) = Tools::find(&scratch) else { return };
    scratch.write_trace("gpu.json", gpu_trace(0));
    for format in ["perfetto", "chrome"] {
        scratch.export(&["gpu.json"], format, format);
        let [kernels, arrows, operator, arguments] = tools.perfetto(
            format,
            [
                "select name, dur, depth from slice where category = 'kernel' order by ts",
                "select launch.name, kernel.name, kernel.ts - launch.ts from flow
                 join slice launch on launch.id = slice_out
                 join slice kernel on kernel.id = slice_in order by 2",
                "select process.name, pid, thread.name, tid, depth from slice
                 join thread_track on track_id = thread_track.id
                 join thread using (utid) join process using (upid) where slice.name = 'aten::mm'",
                "select display_value from slice join args using (arg_set_id) where name = 'aten::mm'
                 and (key glob '*alpha' or key glob '*fused'
                 or key glob '*Dims[[]0][[]1]' or key glob '*plan.name') order by key",
            ],
        );
        assert_eq!(kernels, json!([["first", 3776, 0], ["second", 2000, 0]]), "{format}");
        assert_eq!(
            arrows,
            json!([["cudaLaunchKernel", "first", 2000], ["cudaLaunchKernel", "second", 3000]]),
            "{format}"
        );
        assert_eq!(operator, json!([["python", 10, "main", 11, 1]]), "{format}");
        assert_eq!(arguments, json!([["3"], ["0.5"], ["true"], ["é\""]]), "{format}");
    }
}

#[test]
fn perfetto_keeps_ranges_that_nest_very_deeply() {
    let scratch = Scratch::new();
    let Some(tools) = Tools::find(&scratch) else { return };
    let nested = (0..1200).map(|depth| range("recurse", f64::from(depth / 2), f64::from(5000 - 2 * depth)));
    scratch.write_trace("deep.json", nested.collect::<Vec<_>>());
    tools.assert_agreement(&["deep.json"]);
}

#[test]
fn a_parquet_row_has_all_that_is_known_of_its_range() {
    let scratch = Scratch::new();
    let Some(tools) = Tools::find(&scratch) else { return };
    scratch.write_trace("gpu.json", gpu_trace(3));
    scratch.export(&["gpu.json"], "parquet", "gpu.parquet");
    let [rows] = tools.duckdb([
        "select * replace (args ->> '$.plan.name' as args) from 'gpu.parquet' where name = 'aten::mm'",
    ]);
    let start = 1_711_964_646_000_001_000_i64;
    let row = json!([
        "aten::mm", "cpu_op", "host", "rank 3", 3, "10", "11", "main", start, 2000, 1000, 5776, 5776, 1, 4,
        false, true, "é\"", 0, null, null, null, null, null, null, null, null, null
    ]);
    assert_eq!(rows, json!([row]));
}

#[test]
fn a_parquet_row_has_its_own_role_where_xla_gives_a_name_several() {
    let scratch = Scratch::new();
    let Some(tools) = Tools::find(&scratch) else { return };
    scratch.write_trace("xla.json", xla_trace());
    scratch.export(&["xla.json"], "parquet", "xla.parquet");
    let [rows] = tools.duckdb(["select name, role, depth from 'xla.parquet' order by duration_ns"]);
    let expected = json!([
        ["conv", "host", 0],
        ["fusion", "device", 0],
        ["fusion", "device_range", 1],
        ["conv", "device_range", 0]
    ]);
    assert_eq!(rows, expected);
}

#[test]
fn holistic_trace_analysis_finds_the_same_in_our_export_as_in_the_original() {
    let scratch = Scratch::new();
    let Some(tools) = Tools::find(&scratch) else { return };
    for folder in ["made", "original", "exported"] {
        fs::create_dir(scratch.path(folder)).unwrap();
    }
    scratch.write_trace("gpu.json", gpu_trace(3));
    scratch.export(&["gpu.json"], "chrome", "made/trace.json.gz");
    let made = if let Some(corpus) = corpus() {
        let real = corpus.join("traces/kineto_dlrm_8rank/rank5.json.gz");
        std::os::unix::fs::symlink(real, scratch.path("original/trace.json.gz")).unwrap();
        scratch.export(&["original"], "chrome", "exported/trace.json.gz");
        let [made, original, exported] = tools.hta(["made", "original", "exported"]);
        assert_eq!(exported, original);
        made
    } else {
        let [made] = tools.hta(["made"]);
        made
    };
    assert_eq!(made, json!({"rank": 3, "idle_us": 0.0, "compute_us": 4.0, "launches": 2}));
}

/// One of each dialect. `TICKLINE_EXPORT_TRACES` names others, separated by spaces.
#[test]
fn perfetto_and_duckdb_agree_with_us_on_real_traces() {
    const TRACES: &str = "kineto_mi300_sglang_graph.json.gz kineto_a100_alexnet_sync.json.gz \
        kineto_legacy_2021.json ascend_pytorch_trace_view.json.gz clang19_time_trace.json \
        chrome_unclosed_slices.json.gz";
    let scratch = Scratch::new();
    let (Some(tools), Some(corpus)) = (Tools::find(&scratch), corpus()) else { return };
    for name in std::env::var("TICKLINE_EXPORT_TRACES").as_deref().unwrap_or(TRACES).split_whitespace() {
        tools.assert_agreement(&[corpus.join("traces").join(name).to_str().unwrap()]);
    }
}
