//! Which host range gets the time of which device work.

mod chrome_support;

use chrome_support::{File, Log, figures, has_note, range, us, with};
use serde_json::{Value, json};
use tickline_analysis::model::{DeviceStream, Window};
use tickline_analysis::summary::{Options, Summary};

fn correlated(event: Value, id: u64) -> Value {
    with(event, json!({"args": {"correlation": id}}))
}

fn launch(id: u64, ts: u64) -> Value {
    correlated(range("cudaLaunchKernel", "cuda_runtime", ts, 5), id)
}

fn on_device(event: Value) -> Value {
    with(event, json!({"pid": 0, "tid": 7}))
}

fn kernel(id: u64, ts: u64, dur: u64) -> Value {
    on_device(correlated(range("gemm", "kernel", ts, dur), id))
}

/// The device time and the self device time of a row, in microseconds.
fn device(summary: &Summary, name: &str) -> (i64, i64) {
    (us(figures(summary, name).device_s), us(figures(summary, name).self_device_s))
}

#[test]
fn a_graph_of_24_kernels_shows_24_with_or_without_its_launch() {
    let mut events: Vec<_> = (0..24).map(|index| kernel(1, 100 + index * 10, 10)).collect();
    let summary = File::of_events(&events).summary();
    assert_eq!((figures(&summary, "gemm").count, us(summary.device_s)), (24, 240));
    assert!(summary.health.complete && has_note(&summary.health, "belong to no host range: 24"));

    events.push(correlated(range("cudaGraphLaunch", "cuda_runtime", 0, 5), 1));
    let summary = File::of_events(&events).summary();
    assert_eq!((device(&summary, "cudaGraphLaunch"), summary.health.notes.iter().count()), ((240, 240), 0));
}

#[test]
fn one_kernel_under_three_annotations_counts_once() {
    let mut events = vec![launch(1, 10), kernel(1, 100, 1000)];
    for (depth, name) in (0..).zip(["outer", "middle", "inner"]) {
        events.push(range(name, "user_annotation", depth, 50 - 2 * depth));
        events.push(on_device(range(name, "gpu_user_annotation", 100, 1000)));
    }
    events.push(on_device(correlated(range("Stream Sync", "cuda_sync", 90, 2000), 1)));
    let summary = File::of_events(&events).summary();
    assert_eq!(us(summary.device_s), 1000);
    let names = ["outer", "middle", "inner", "cudaLaunchKernel"];
    assert_eq!(names.map(|name| device(&summary, name)), [(1000, 0), (1000, 0), (1000, 1000), (1000, 0)]);
}

#[test]
fn overhead_records_and_driver_calls_with_the_same_id_change_no_total() {
    let summary = File::of_events(&[
        range("aten::mm", "cpu_op", 0, 50),
        correlated(range("Activity Buffer Request", "overhead", 5, 30), 1),
        launch(1, 10),
        correlated(range("cuLaunchKernel", "cuda_driver", 11, 3), 1),
        correlated(range("Command Buffer Full", "overhead", 12, 1), 1),
        kernel(1, 100, 40),
    ])
    .summary();
    let names =
        ["aten::mm", "cudaLaunchKernel", "cuLaunchKernel", "Activity Buffer Request", "Command Buffer Full"];
    assert_eq!(names.map(|name| device(&summary, name)), [(40, 40), (40, 0), (0, 0), (0, 0), (0, 0)]);
    assert_eq!(
        (us(summary.ops.iter().map(|row| row.figures.self_device_s).sum()), us(summary.device_s)),
        (40, 40)
    );
}

#[test]
fn an_id_that_comes_again_belongs_to_the_latest_launch() {
    let summary = File::of_events(&[
        range("first", "cpu_op", 0, 20),
        range("second", "cpu_op", 1000, 20),
        launch(1, 10),
        launch(1, 1010),
        kernel(1, 1100, 7),
        kernel(1, 900, 3),
    ])
    .summary();
    assert_eq!([device(&summary, "first"), device(&summary, "second")], [(3, 3), (7, 7)]);
    assert!(has_note(&summary.health, "matched by time: 2"));
}

#[test]
fn a_step_claims_the_launches_of_all_threads_of_its_process() {
    let summary = File::of_events(&[
        range("ProfilerStep#1", "user_annotation", 0, 100),
        range("forward", "user_annotation", 0, 90),
        launch(1, 10),
        with(launch(2, 50), json!({"tid": 2})),
        with(launch(3, 100), json!({"tid": 2})),
        with(launch(4, 60), json!({"pid": 200})),
        kernel(1, 200, 1),
        kernel(2, 300, 10),
        kernel(3, 400, 100),
        kernel(4, 600, 1000),
    ])
    .summary();
    assert_eq!([device(&summary, "ProfilerStep#1"), device(&summary, "forward")], [(11, 0), (1, 1)]);
}

#[test]
fn work_is_cut_to_the_window_and_still_knows_its_operator() {
    let events =
        [range("train", "", 0, 500), range("aten::mm", "cpu_op", 5, 20), launch(1, 10), kernel(1, 100, 100)];
    let (file, window) = (File::of_events(&events), Window { from: Some(150_000), to: None });
    let log = Log::of(&file.inputs(), window);
    let (work, launch) = (log.work[0], log.work[0].launch.unwrap());
    assert_eq!((work.start, work.end, launch.start), (150_000, 200_000, 10_000));
    assert_eq!(log.catalog[launch.operator.unwrap()].name, "aten::mm");
    assert_eq!(device(&file.summary_with(Options { window, ..Options::default() }), "train"), (50, 0));
}

#[test]
fn each_launch_has_one_flow_to_its_work() {
    let flow =
        |phase: &str, event: Value| with(event, json!({"ph": phase, "cat": "async", "id": 1, "bp": "e"}));
    let (first, work) = (launch(1, 10), kernel(1, 100, 1));
    let events =
        [flow("s", first.clone()), flow("f", work.clone()), first, work, launch(2, 20), kernel(2, 200, 1)];
    let log = File::of_events(&events).log();
    let arrows = log
        .flows
        .iter()
        .map(|flow| (log.catalog[flow.to.name].category.as_str(), flow.from.time, flow.to.time));
    assert_eq!(arrows.collect::<Vec<_>>(), [("async", 10_000, 100_000), ("ac2g", 20_000, 200_000)]);
}

#[test]
fn a_device_record_with_no_time_shows_only_in_health() {
    let summary = File::of_events(&[kernel(1, 0, 0), kernel(2, 50, 0)]).summary();
    assert!(summary.ranges == 1 && has_note(&summary.health, "both zero) were left out: 1"));
}

#[test]
fn ids_may_have_become_floats() {
    let floats = json!({"pid": 100.0, "tid": 1.0, "args": {"correlation": 1.0}});
    let events = [range("aten::mm", "cpu_op", 0, 50), with(launch(0, 10), floats), kernel(1, 100, 40)];
    assert_eq!(device(&File::of_events(&events).summary(), "aten::mm"), (40, 40));
}

#[test]
fn the_2021_dialect_has_devices_and_streams_too() {
    let work = with(correlated(range("gemm", "Kernel", 9, 4), 1), json!({"pid": 1, "tid": "stream 7"}));
    let events = [work, correlated(range("cudaLaunchKernel", "Runtime", 1, 2), 1)];
    let log = File::of(
        json!({"computeProperties": [{"id": 1, "name": "V100"}], "traceEvents": events}).to_string(),
    )
    .log();
    let stream = DeviceStream { device: 1, device_name: "V100".into(), stream: "7".into() };
    assert_eq!(
        (&log.catalog[log.work[0].thread].stream, log.work[0].launch.is_some()),
        (&Some(stream), true)
    );
}

#[test]
fn in_an_xla_trace_only_stream_rows_are_work_and_no_device_row_is_host_time() {
    let label = |kind: &str, tid: u64, name: &str| json!({"ph": "M", "name": kind, "pid": 1, "tid": tid, "args": {"name": name}});
    let on_row = |tid: u64| {
        with(range("fusion", "", 100, 30), json!({"pid": 1, "tid": tid, "args": {"correlation_id": "4"}}))
    };
    let file = File::of_events(&[
        label("process_name", 0, "/device:GPU:3"),
        label("thread_name", 1, "Stream #16(Kernel)"),
        label("thread_name", 2, "XLA Ops"),
        on_row(1),
        on_row(2),
        range("jit_step", "", 0, 50),
        range("conv", "", 60, 8),
        with(range("conv", "", 200, 700), json!({"pid": 1, "tid": 2})),
        with(range("cuLaunchKernel", "", 10, 5), json!({"args": {"correlation_id": "4"}})),
    ]);
    let (log, summary) = (file.log(), file.summary());
    let stream = log.catalog[log.work[0].thread].stream.clone().unwrap();
    assert_eq!((log.work.len(), stream.device, stream.stream.as_str()), (1, 3, "16"));
    assert_eq!((device(&summary, "jit_step"), us(summary.device_s)), ((30, 30), 30));
    let row = summary.ops.iter().find(|row| row.name == "fusion").unwrap();
    assert_eq!((us(row.figures.total_s), row.work_s.map(us)), (60, Some(30)));
    let row = summary.ops.iter().find(|row| row.name == "conv").unwrap();
    assert_eq!((us(row.figures.total_s), row.host_s.map(us), us(summary.host_s)), (708, Some(8), 58));
}

#[test]
fn ascend_work_belongs_to_the_operator_that_its_flow_starts_at() {
    let mut events = vec![
        on_device(json!({"ph": "M", "name": "process_name", "args": {"name": "Ascend Hardware"}})),
        on_device(json!({"ph": "M", "name": "thread_name", "args": {"name": "Stream 7"}})),
        range("aten::add", "cpu_op", 0, 50),
        range("aclnnAdd", "cpu_op", 10, 20),
        with(range("Node@launch", "", 40, 5), json!({"pid": 200})),
    ];
    let mut flow = |(category, name), id, (pid, from), to| {
        let end =
            |phase, ts| json!({"ph": phase, "cat": category, "name": name, "id": id, "bp": "e", "ts": ts});
        events.extend([with(end("s", from), json!({"pid": pid, "tid": 1})), on_device(end("f", to))]);
    };
    for (id, from, to) in [(1, 10, 100), (2, 10, 200), (3, 35, 300)] {
        flow(("async_npu", "torch_to_npu"), id, (100, from), to);
    }
    [100, 400].into_iter().for_each(|to| flow(("HostToDevice", "HostToDevice"), to, (200, 40), to));
    events.extend(
        [(100, 1), (200, 2), (300, 4), (400, 8)].map(|(ts, dur)| on_device(range("Add", "", ts, dur))),
    );
    let file = File::of_events(&events);
    let summary = file.summary();
    let names = ["aten::add", "aclnnAdd", "Node@launch"];
    assert_eq!(names.map(|name| device(&summary, name)), [(7, 4), (3, 3), (0, 0)]);
    assert!(us(summary.device_s) == 15 && has_note(&summary.health, "belong to no host range: 1"));
}
