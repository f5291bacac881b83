//! Real traces against figures that other tools worked out.
//!
//! `TICKLINE_CORPUS` names the folder that holds `traces/`, `formats/`, `flops/` and `torch/`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;
use tickline_analysis::summary::{Options, Summary};
use tickline_analysis::{critical, devices};
use tickline_import::Inputs;
use tickline_trace::model::Role;

fn corpus() -> Option<PathBuf> {
    let folder = std::env::var_os("TICKLINE_CORPUS").map(PathBuf::from);
    if folder.is_none() {
        println!("skipped: TICKLINE_CORPUS is not set");
    }
    folder
}

fn summary_of(path: &Path) -> Summary {
    tickline_query::run(&Inputs::open(&[path.into()], |_, _| None).unwrap(), &Options::default()).unwrap()
}

fn json(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

/// Each trace under `folder`, with its reference figures.
fn traces_in(folder: &Path) -> Vec<(PathBuf, Value)> {
    let mut traces = Vec::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            traces.extend(traces_in(&path));
        } else if let Some(stem) = path.to_str().unwrap().strip_suffix(".expected.json") {
            let trace = [".json", ".json.gz"].map(|ending| PathBuf::from(format!("{stem}{ending}")));
            traces.push((trace.into_iter().find(|path| path.exists()).unwrap(), json(&path)));
        }
    }
    traces
}

fn differences(summary: &Summary, expected: &Value) -> Vec<String> {
    let mut differences = Vec::new();
    let mut compare = |what: String, found: f64, expected: &Value, tolerance: f64| {
        if expected.as_f64().is_some_and(|expected| (found - expected).abs() > tolerance) {
            differences.push(format!("{what} is {found}, not {expected}"));
        }
    };
    compare("ranges".into(), summary.ranges as f64, &expected["ranges"], 0.0);
    for op in expected["ops"].as_array().unwrap() {
        let mut rows = summary.ops.iter().filter(|row| !row.is_async);
        let row = rows.find(|row| op["name"] == row.name && op["category"] == row.category).unwrap();
        let (figures, tolerance) = (row.figures, row.figures.count as f64 * 1e-9);
        compare(format!("count of {}", row.name), figures.count as f64, &op["count"], 0.0);
        compare(format!("total of {}", row.name), figures.total_s, &op["total_s"], tolerance);
        let own = op.get("self_s").unwrap_or(&op["self_s_by_tie_order"][0]);
        compare(format!("self time of {}", row.name), figures.self_s.unwrap(), own, tolerance);
    }
    differences
}

#[test]
fn every_trace_matches_its_reference_figures() {
    let Some(corpus) = corpus() else { return };
    let traces = traces_in(&corpus.join("traces"));
    assert!(traces.len() >= 25, "the corpus has only {} traces", traces.len());
    let mut wrong = Vec::new();
    for (path, expected) in traces {
        let summary = summary_of(&path);
        wrong.extend(
            differences(&summary, &expected).iter().map(|text| format!("{}: {text}", path.display())),
        );
        assert_ne!(summary.ops[0].role, Role::Wrapper, "{}", path.display());
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn self_times_match_the_table_of_torch_profiler() {
    let Some(corpus) = corpus() else { return };
    let summary = summary_of(&corpus.join("torch/distilgpt2_trace.json.gz"));
    let table = json(&corpus.join("torch/distilgpt2_key_averages.json"));
    assert!(table.as_array().unwrap().len() > 50);
    for op in table.as_array().unwrap() {
        let row = summary.ops.iter().find(|row| op["name"] == row.name).unwrap();
        let (found, expected) = (row.figures.self_s.unwrap() * 1e6, op["self_cpu_us"].as_f64().unwrap());
        assert!((found - expected).abs() < 0.001, "{}: {found} us, not {expected}", row.name);
    }
}

#[test]
fn a_folder_of_ranks_is_read_in_order_without_its_reference_files() {
    let Some(corpus) = corpus() else { return };
    let folder = corpus.join("traces/kineto_dlrm_8rank");
    let summary = summary_of(&folder);
    let expected: u64 =
        traces_in(&folder).iter().map(|(_, figures)| figures["ranges"].as_u64().unwrap()).sum();
    assert_eq!(summary.ranges, expected);
    assert!(summary.health.processes.iter().map(|process| process.rank.unwrap()).eq(0..8));
    assert!(summary.health.complete);
    assert!(summary.health.notes.iter().any(|note| note.contains("rank0.expected.json")));
}

#[test]
fn memory_peaks_are_those_of_the_allocator() {
    let Some(corpus) = corpus() else { return };
    for (name, bytes) in
        [("h100_bert_small", 101_305_344), ("h100_vit", 231_332_864), ("mi300_qwen", 2_219_047_936)]
    {
        let inputs = Inputs::open(&[corpus.join(format!("flops/{name}.json.gz"))], |_, _| None).unwrap();
        let memory = tickline_query::run(&inputs, &tickline_analysis::memory::Options::default()).unwrap();
        let device = &memory.devices[0];
        assert_eq!([device.peak_bytes, device.at_peak.iter().map(|holder| holder.bytes).sum()], [bytes; 2]);
    }
}

#[test]
fn the_vendors_files_have_exactly_their_kernels() {
    let Some(corpus) = corpus() else { return };
    let files = [
        "nsys_h100_2gpu.sqlite.gz",
        "nsys_attention_2gpu.sqlite.gz",
        "nsys_cloverleaf.sqlite.gz",
        "rocprofv3_results.json.gz",
        "rocprofv3_decode_kernel_trace.csv",
    ];
    for name in files {
        let (folder, stem) = (corpus.join("formats"), name.split('.').next().unwrap());
        let (summary, expected) =
            (summary_of(&folder.join(name)), json(&folder.join(format!("{stem}.expected.json"))));
        let kernels = summary.ops.iter().filter(|row| row.category == "kernel").map(|row| row.figures);
        let (count, ns) = kernels
            .fold((0, 0), |(count, ns), of| (count + of.count, ns + (of.total_s * 1e9).round() as u64));
        assert_eq!([&expected["count"], &expected["total_ns"]], [count, ns], "{name}");
        assert!(summary.health.complete, "{name}");
    }
}

#[test]
fn the_protobuf_files_have_exactly_their_work_and_slices() {
    let Some(corpus) = corpus() else { return };
    for (stem, ending, role) in [("jax_conv", "xplane.pb", Role::Device), ("tokio", "pftrace", Role::Host)] {
        let path = |ending| corpus.join(format!("formats/{stem}.{ending}"));
        let (summary, expected) = (summary_of(&path(ending)), json(&path("expected.json")));
        let rows = summary.ops.iter().filter(|row| row.role == role).map(|row| row.figures);
        let (count, ns) =
            rows.fold((0, 0), |(count, ns), of| (count + of.count, ns + (of.total_s * 1e9).round() as u64));
        assert_eq!([&expected["count"], &expected["total_ns"]], [count, ns], "{stem}");
        assert!(summary.health.complete, "{stem}");
    }
}

#[test]
fn an_xplane_has_every_row_of_the_json_that_xprof_made_of_it_and_is_read_in_its_place() {
    let Some(corpus) = corpus() else { return };
    let paths =
        ["traces/jax_mi300_xprof.json.gz", "formats/jax_conv.xplane.pb"].map(|name| corpus.join(name));
    let both = tickline_query::run(&Inputs::open(&paths, |_, _| None).unwrap(), &Options::default()).unwrap();
    // The JSON has one row for a name that the host and a derived row share.
    let by_name = |summary: &Summary| {
        let mut sums = std::collections::BTreeMap::<String, [u64; 2]>::new();
        for row in &summary.ops {
            let [count, total_ns] = sums.entry(row.name.clone()).or_default();
            (*count, *total_ns) =
                (*count + row.figures.count, *total_ns + (row.figures.total_s * 1e9).round() as u64);
        }
        sums
    };
    assert_eq!(by_name(&both), by_name(&summary_of(&paths[0])));
    assert!(both.health.complete && both.health.processes[0].path.ends_with(".pb"));
}

#[test]
fn every_trace_reads_back_from_our_perfetto_export() {
    let Some(corpus) = corpus() else { return };
    let traces = traces_in(&corpus.join("traces")).into_iter().map(|(path, _)| path);
    let others =
        ["jax_conv.xplane.pb", "tokio.pftrace", "nsys_h100_2gpu.sqlite.gz", "nsys_cloverleaf.sqlite.gz"]
            .map(|name| corpus.join("formats").join(name));
    let alone = traces.filter(|path| path.parent().is_some_and(|folder| folder.ends_with("traces")));
    let paths = alone.chain(others).chain([corpus.join("traces/kineto_dlrm_8rank")]);
    let differences = Vec::from_iter(paths.flat_map(|path| crate::perfetto::read_back(&path)));
    assert!(differences.is_empty(), "{differences:#?}");
}

#[test]
fn flop_are_those_of_tracelens() {
    let Some(corpus) = corpus() else { return };
    for name in ["h100_bert_small", "h100_vit", "mi300_qwen"] {
        let summary = summary_of(&corpus.join(format!("flops/{name}.json.gz")));
        let counted = summary.ops.iter().filter_map(|row| Some((row.name.clone(), row.rates.flop?)));
        let reference = json(&corpus.join(format!("flops/{name}.flops.json")));
        let expected = reference
            .as_object()
            .unwrap()
            .iter()
            .map(|(name, row)| (name.clone(), row["flop"].as_f64().unwrap()));
        assert_eq!(BTreeMap::from_iter(counted), expected.collect(), "{name}");
    }
}

#[test]
fn collectives_have_their_bytes() {
    let Some(corpus) = corpus() else { return };
    let inputs = Inputs::open(&[corpus.join("traces/kineto_a100_ddp_ns.json.gz")], |_, _| None).unwrap();
    let row = tickline_query::run(&inputs, &devices::Options::default()).unwrap().collectives.remove(0);
    assert_eq!(
        (row.count, row.group_size, row.bytes, row.total_s),
        (15, Some(2), Some(306_684_384), 0.046_762_159)
    );
}

#[test]
fn a_replay_of_each_trace_takes_as_long_as_it_did() {
    let Some(corpus) = corpus() else { return };
    let traces = traces_in(&corpus.join("traces")).into_iter().map(|(path, _)| path);
    for path in traces.chain([corpus.join("traces/kineto_dlrm_8rank")]) {
        let inputs = Inputs::open(std::slice::from_ref(&path), |_, _| None).unwrap();
        let critical = tickline_query::run(&inputs, &critical::Options::default()).unwrap();
        let times = [critical.predicted_s, critical.ops.iter().map(|row| row.critical_s).sum()];
        assert!(times.iter().all(|time_s| (time_s - critical.span_s).abs() < 1e-8), "{path:?}: {times:?}");
    }
}

#[test]
fn a_collective_that_all_ranks_share_has_a_bus_bandwidth() {
    let Some(corpus) = corpus() else { return };
    let inputs = Inputs::open(&[corpus.join("traces/kineto_dlrm_8rank")], |_, _| None).unwrap();
    let gpu = tickline_query::run(&inputs, &devices::Options::default()).unwrap();
    let row = gpu.collectives.iter().find(|row| row.name == "allreduce").unwrap();
    let factor = row.bus_bytes_per_s.unwrap() / row.algorithm_bytes_per_s.unwrap();
    assert_eq!((row.group_size, (factor * 1000.0).round()), (Some(8), 1750.0));
}
