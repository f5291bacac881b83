//! Operators' work beside their device's peaks, and the bandwidth of collectives and copies.

use serde_json::{Value, json};
use tickline_analysis::devices;
use tickline_analysis::roofline::Peaks;
use tickline_analysis::summary::{By, Options};
use tickline_trace::model::Window;

use crate::support::{File, folder_of, open, range, with};

const H100: &str = "NVIDIA H100 80GB HBM3";

fn launched(id: u64, kernel: &str, [start, length]: [u64; 2], args: Value) -> [Value; 2] {
    let args = with(args, json!({"correlation": id}));
    [
        with(range("cudaLaunchKernel", "cuda_runtime", 10 * id + 1, 1), json!({"args": {"correlation": id}})),
        with(range(kernel, "kernel", start, length), json!({"pid": 0, "tid": 7, "args": args})),
    ]
}

/// Each is an operator, the sizes of its two inputs, their type, and its kernel with that one's length.
fn operators(model: &str, calls: &[(&str, [u64; 2], &str, &str, u64)]) -> File {
    let mut events = vec![range("ProfilerStep#0", "user_annotation", 0, 100_000)];
    for (&(name, sizes, kind, kernel, length), id) in calls.iter().zip(1..) {
        let args = json!({"Input Dims": [sizes, [sizes[1], sizes[0]]], "Input type": [kind, kind]});
        events.push(with(range(name, "cpu_op", 10 * id, 5), json!({"args": args})));
        events.extend(launched(id, kernel, [10_000 * id, length], json!({})));
    }
    File::of(json!({"deviceProperties": [{"id": 0, "name": model}], "traceEvents": events}).to_string())
}

fn row(summary: &Value, name: &str, keys: &[&str]) -> Vec<Value> {
    let row = summary["ops"].as_array().unwrap().iter().find(|row| row["name"] == name).unwrap();
    keys.iter()
        .map(|&key| row[key].as_f64().map_or(row[key].clone(), |number| json!(number.round())))
        .collect()
}

const PRODUCT: (&str, [u64; 2], &str, &str, u64) = ("aten::mm", [10_000; 2], "c10::BFloat16", "gemm", 4000);

#[test]
fn each_operator_is_measured_against_the_peak_that_bounds_it() {
    let calls = [
        PRODUCT,
        ("aten::add", [10_000; 2], "float", "add", 1000),
        ("aten::mul", [10, 10], "float", "mul", 2),
        ("aten::bmm", [10, 1_000_000], "float", "gemv", 100),
        ("aten::sort", [10, 10], "float", "sort", 4898),
    ];
    let summary = json!(operators(H100, &calls).summary());
    let keys = ["flop", "flop_per_s", "peak_pct", "bound_by"];
    assert_eq!(row(&summary, "aten::mm", &keys), [json!(2e12), json!(5e14), json!(51.0), json!("compute")]);
    assert_eq!(
        row(&summary, "aten::add", &["flop", "bytes_per_s", "peak_pct", "bound_by"]),
        [json!(null), json!(1.2e12), json!(36.0), json!("memory")]
    );
    assert_eq!(
        [row(&summary, "aten::mul", &["bound_by"]), row(&summary, "aten::bmm", &["bound_by"])],
        [["launch"], ["memory"]]
    );
    assert_eq!(row(&summary, "aten::sort", &keys), [Value::Null, Value::Null, Value::Null, Value::Null]);
    let pct = |value: &Value| (100.0 * value.as_f64().unwrap()).round();
    assert_eq!(
        [pct(&summary["work"]["counted_pct"]), pct(&summary["steps"][0]["utilization_pct"])],
        [5102.0, 202.0]
    );
}

#[test]
fn no_share_is_given_of_a_peak_that_is_not_known() {
    let mut peaks = Peaks::default();
    peaks.given.add("bfloat16=1P").unwrap();
    for model in ["NVIDIA H100 80GB HBM3 MIG 1g.10gb", ""] {
        let file = operators(model, &[PRODUCT]);
        let summary = json!(file.summary());
        assert_eq!(
            row(&summary, "aten::mm", &["flop", "peak_pct", "bound_by"]),
            [json!(2e12), Value::Null, Value::Null]
        );
        assert_eq!(summary["steps"][0]["utilization_pct"], Value::Null);
        let given = json!(file.summary_with(Options { peaks: peaks.clone(), ..Options::default() }));
        assert_eq!(row(&given, "aten::mm", &["peak_pct"]), [50.0]);
    }
    assert!(
        ["bf16=1T", "bytes=0", "bytes=-1", "bytes=inf", "989T"]
            .iter()
            .all(|text| peaks.given.add(text).is_err())
    );
}

#[test]
fn a_float32_product_in_the_matrix_units_has_their_peak() {
    let share = |kernel| {
        row(
            &json!(operators(H100, &[("aten::mm", [5000; 2], "float", kernel, 5000)]).summary()),
            "aten::mm",
            &["peak_pct"],
        )
    };
    assert_eq!(["sgemm", "sm90_xmma_gemm_f32f32_tf32f32"].map(share), [[75.0], [10.0]]);
}

#[test]
fn an_operator_on_a_device_that_was_not_recorded_has_flop_but_no_rate() {
    let args = json!({"shape": "[[8, 8], [8, 8]]", "inputs": "[device Float, device Float]"});
    let summary =
        json!(File::of_events(&[with(range("aten::mm", "cpu_op", 0, 5), json!({"args": args}))]).summary());
    assert_eq!(
        row(&summary, "aten::mm", &["flop", "flop_per_s", "bound_by"]),
        [json!(1024.0), Value::Null, Value::Null]
    );
}

#[test]
fn a_window_that_ends_before_the_kernels_run_keeps_the_rate() {
    let window = Window { to: Some(15_000), ..Window::default() };
    let summary = operators(H100, &[PRODUCT, PRODUCT]).summary_with(Options {
        window,
        by: By::Shape,
        ..Options::default()
    });
    assert_eq!(row(&json!(summary), "aten::mm", &["flop", "flop_per_s"]), [2e12, 5e14]);
}

#[test]
fn bandwidths_are_those_of_nccl_tests_and_leave_out_the_wait_for_a_late_rank() {
    let calls = [("allreduce", [1000, 1000]), ("_allgather_base", [250, 1000]), ("broadcast", [1000, 1000])];
    let rank = |rank: u64| {
        let late = if rank == 0 { 30 } else { 0 };
        let call = |(&(name, [taken, given]), id): (&(&str, [u64; 2]), u64)| {
            let args = json!({"Collective name": name, "In msg nelems": taken, "Out msg nelems": given, "dtype": "Float", "Group size": 4});
            launched(id, &format!("ncclDevKernel_{name}"), [1000 * id + late, 40 - late], args)
        };
        let mut events = Vec::from_iter(calls.iter().zip(1..).flat_map(call));
        events.push(with(
            range("Memcpy HtoD", "gpu_memcpy", 5000, 4),
            json!({"pid": 0, "tid": 7, "args": {"bytes": 8000}}),
        ));
        json!({"distributedInfo": {"rank": rank, "world_size": 4, "pg_config": []}, "traceEvents": events})
            .to_string()
    };
    let files = [0, 1, 2, 3].map(|number| (format!("{number}.json"), rank(number)));
    let folder = folder_of(&files.each_ref().map(|(name, text)| (name.as_str(), text.as_bytes())));
    let gpu = tickline_query::run(&open(folder.path()).unwrap(), &devices::Options::default()).unwrap();
    let found = gpu.collectives.iter().map(|row| {
        let [algorithm, bus] =
            [row.algorithm_bytes_per_s, row.bus_bytes_per_s].map(|rate| (rate.unwrap() / 1e6).round());
        (row.name.as_str(), row.bytes.unwrap(), row.wait_s.unwrap(), algorithm, bus)
    });
    let expected = [("_allgather_base", 300.0), ("allreduce", 600.0), ("broadcast", 400.0)];
    assert_eq!(Vec::from_iter(found), expected.map(|(name, bus)| (name, 16_000, 90e-6, 400.0, bus)));
    assert_eq!((gpu.copies[0].bytes, gpu.copies[0].bytes_per_s.map(f64::round)), (32_000, Some(2e9)));
    assert_eq!(
        File::of(rank(1)).analysed(&devices::Options::default())["collectives"][0]["wait_s"],
        Value::Null
    );
}

#[test]
fn under_vmap_the_work_is_that_of_the_calls_inside_but_an_operators_own_parts_do_not_count() {
    let call = |name, [start, length]: [u64; 2], shapes: Value| {
        let types = vec!["float"; shapes.as_array().unwrap().len()];
        with(
            range(name, "cpu_op", start, length),
            json!({"args": {"Input Dims": shapes, "Input type": types}}),
        )
    };
    let summary = json!(
        File::of_events(&[
            call("aten::mm", [0, 50], json!([[2, 3], [3, 5]])),
            call("aten::mm", [1, 40], json!([[2, 3], [3, 5]])),
            call("aten::bmm", [2, 30], json!([[2, 2, 3], [2, 3, 5]])),
            call("aten::addmm_", [3, 10], json!([[2, 5], [2, 3], [3, 5]])),
            call("aten::addmm_", [15, 10], json!([[2, 5], [2, 3], [3, 5]])),
            call("aten::relu", [100, 50], json!([[10]])),
            call("aten::relu", [101, 40], json!([[7, 10]])),
            call("aten::max", [200, 10], json!([[10], [10]])),
        ])
        .summary()
    );
    assert_eq!([row(&summary, "aten::mm", &["flop"]), vec![summary["work"]["flop"].clone()]], [[120.0]; 2]);
    assert_eq!(["aten::relu", "aten::max"].map(|name| row(&summary, name, &["bytes"])), [[560.0], [120.0]]);
}
