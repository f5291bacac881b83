//! Which host range gets the time of which device work.

use serde_json::{Value, json};
use tickline_analysis::devices;
use tickline_analysis::summary::{Options, Summary};
use tickline_trace::model::Role;
use tickline_trace::model::{Class, DeviceStream, Window};

use crate::support::{File, Log, figures, has_note, range, us, with};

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
    let (file, window) = (File::of_events(&events), Window { from: Some(150_000), to: None, steps: None });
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
        range("fusion", "", 70, 2),
        with(range("conv", "", 200, 700), json!({"pid": 1, "tid": 2})),
        with(range("cuLaunchKernel", "", 10, 5), json!({"args": {"correlation_id": "4"}})),
    ]);
    let (log, summary) = (file.log(), file.summary());
    let stream = log.catalog[log.work[0].thread].stream.clone().unwrap();
    assert_eq!((log.work.len(), stream.device, stream.stream.as_str()), (1, 3, "16"));
    assert_eq!((device(&summary, "jit_step"), us(summary.device_s)), ((30, 30), 30));
    let rows = summary.ops.iter().filter(|row| ["fusion", "conv"].contains(&row.name.as_str()));
    let rows =
        Vec::from_iter(rows.map(|row| (&*row.name, &*row.category, row.role, us(row.figures.total_s))));
    let expected = [
        ("conv", "", Role::Host, 8),
        ("fusion", "host", Role::Host, 2),
        ("fusion", "", Role::Device, 30),
        ("conv", "derived", Role::DeviceRange, 700),
        ("fusion", "derived", Role::DeviceRange, 30),
    ];
    assert_eq!((rows, us(summary.host_s)), (expected.into(), 60));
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

/// Ten launches in `aten::mm`, whose kernels take 100 us every 200 us.
fn steady() -> Vec<Value> {
    let step = |id| {
        [range("aten::mm", "cpu_op", id * 200, 10), launch(id, id * 200), kernel(id, id * 200 + 20, 100)]
    };
    (1..=10).flat_map(step).collect()
}

#[test]
fn a_kernel_that_outlasts_what_waited_for_it_is_in_no_figure() {
    let wait = |id, ts| correlated(range("cudaDeviceSynchronize", "cuda_runtime", ts, 30), id);
    // Later launches of its stream, one of them, a wait for the device, or nothing but its length shows it.
    for (start, length, more) in
        [(330, 900, None), (1930, 5000, None), (2130, 2_000_000, Some(wait(12, 2140))), (2130, 1 << 40, None)]
    {
        let mut events = steady();
        events.extend([range("aten::add", "cpu_op", start - 10, 8), launch(11, start - 9)]);
        events.push(with(kernel(11, start, length), json!({"name": "add"})));
        events.push(on_device(range("forward", "gpu_user_annotation", 220, start + length - 220)));
        events.extend(more);
        let file = File::of_events(&events);
        let (summary, gpu) =
            (file.summary(), tickline_query::run(&file.inputs(), &devices::Options::default()).unwrap());
        assert_eq!((us(summary.device_s), device(&summary, "aten::add")), (1000, (0, 0)), "{length}");
        assert_eq!((us(gpu.time.span_s), gpu.kernels.len(), gpu.device_ranges.len()), (1900, 1, 0));
        assert!(!gpu.health.complete && gpu.health.dropped == 2 && has_note(&gpu.health, "such as `add`"));
    }
}

#[test]
fn work_that_may_overlap_or_outlast_the_trace_is_believed() {
    let other_stream = with(kernel(11, 0, 2_000_000), json!({"tid": 8}));
    let graph =
        vec![kernel(11, 3000, 50_000), kernel(11, 3010, 10), kernel(11, 3030, 10), kernel(11, 3050, 10)];
    let early_start = vec![kernel(11, 3000, 500), kernel(12, 3400, 50), kernel(13, 3460, 100)];
    let out_of_order = vec![
        kernel(11, 210, 5000),
        on_device(json!({"ph": "M", "name": "process_name", "args": {"name": "OpenCL device 0"}})),
    ];
    for more in [vec![other_stream], graph, early_start, out_of_order, vec![kernel(11, 3000, 2_000_000)]] {
        let events = [steady(), more].concat();
        let summary = File::of_events(&events).summary();
        assert_eq!(
            (summary.ranges, summary.health.complete),
            (events.iter().filter(|event| event["ph"] == "X").count() as u64, true)
        );
    }
}

/// The device time in microseconds and `complete`, with `more` after the steady launches.
fn verdict(more: &[Value]) -> (i64, bool) {
    let summary = File::of_events(&[&steady(), more].concat()).summary();
    (us(summary.device_s), summary.health.complete)
}

#[test]
fn a_wait_counts_against_the_earlier_launches_of_its_own_stream_or_device() {
    let case = |call, id, (pid, tid): (i32, i32)| {
        let record = with(range("Sync", "cuda_sync", 2110, 90), json!({"pid": pid, "tid": tid}));
        verdict(&[
            // It is still queued as the wait begins.
            kernel(12, 2130, 500_000),
            with(kernel(11, 2100, 10), json!({"pid": 1})),
            correlated(range(call, "cuda_runtime", 2110, 90), id),
            correlated(record, id),
        ])
    };
    assert_eq!(case("cudaStreamSynchronize", 13, (0, 7)), (1010, false));
    assert_eq!(case("cudaDeviceSynchronize", 13, (0, -1)), (1010, false));
    for (call, id, row) in [
        ("cudaStreamSynchronize", 13, (0, 8)),
        ("cudaStreamSynchronize", 0, (0, 7)),
        ("cudaDeviceSynchronize", 13, (1, -1)),
        ("cudaStreamQuery", 13, (0, 7)),
        ("cudaStreamWaitEvent", 13, (0, 7)),
    ] {
        assert_eq!(case(call, id, row), (501_010, true), "{call} {id} {row:?}");
    }
}

#[test]
fn work_cannot_take_far_longer_than_its_profile() {
    let profile = || with(range("PyTorch Profiler (0)", "Trace", 0, 4000), json!({"pid": "Spans"}));
    let graph = |length| vec![profile(), kernel(11, 3000, length), kernel(11, 3010, 10)];
    assert_eq!(verdict(&graph(2_000_000)), (1010, false));
    assert_eq!(verdict(&graph(900_000)), (901_010, true));
    let seen = [graph(2_000_000), vec![range("aten::item", "cpu_op", 3000, 2_000_000)]].concat();
    assert_eq!(verdict(&seen), (2_001_010, true));
}

fn classes(events: &[Value]) -> Vec<Class> {
    let gpu = tickline_query::run(&File::of_events(events).inputs(), &devices::Options::default()).unwrap();
    gpu.kernels.iter().map(|kernel| kernel.class).collect()
}

#[test]
fn work_is_classed_by_what_the_trace_says_before_its_name() {
    use Class::{Communication, Compute, Memory, Other};
    // The longest is listed first.
    let work = |index: u64, name, category| on_device(range(name, category, 100 * index, 50 - index));
    let by_category = [
        work(0, "dmatmul", "kernel"),
        work(1, "MemcpyLikeSyncBatchNorm", "kernel"),
        work(2, "ncclDevKernel_AllReduce", "kernel"),
        work(3, "CopyHostToDevice", "gpu_memcpy"),
        work(4, "dmatmul", "gpu_memset"),
    ];
    assert_eq!(classes(&by_category), [Compute, Compute, Communication, Memory, Memory]);

    let label = |kind, name| on_device(json!({"ph": "M", "name": kind, "args": {"name": name}}));
    let described = |index, name, args| with(work(index, name, ""), json!({"args": args}));
    let by_arguments = [
        label("process_name", "/device:GPU:0"),
        label("thread_name", "Stream #7"),
        described(0, "SyncBatchNorm", json!({"kernel_details": "grid:1,1,1"})),
        described(1, "upload", json!({"memcpy_details": "size:8"})),
        described(2, "MemsetV2", json!({"Task Type": "AI_CORE"})),
        described(3, "wait", json!({"Task Type": "EVENT_WAIT"})),
        described(4, "dmatmul", json!({"Task Type": "Other"})),
        described(5, "dma_in", json!({})),
    ];
    assert_eq!(classes(&by_arguments), [Compute, Memory, Compute, Other, Compute, Memory]);
}

#[test]
fn a_start_end_range_has_what_its_thread_launched_meanwhile() {
    let edge = |phase, ts| json!({"ph": phase, "name": "request", "id": 1, "pid": 1, "tid": 1, "ts": ts});
    let on = |tid, event| with(event, json!({"pid": 1, "tid": tid}));
    let mut events = vec![edge("b", 10), edge("e", 30)];
    for (id, (tid, ts)) in (1..).zip([(1, 0), (1, 10), (2, 15), (1, 20), (1, 30)]) {
        events.extend([on(tid, launch(id, ts)), kernel(id, 100 * id, 1 << id)]);
    }
    assert_eq!(device(&File::of_events(&events).summary(), "request"), (4 + 16, 0));
}

#[test]
fn work_that_ends_long_before_its_launch_is_pointed_out() {
    let events = [kernel(1, 0, 10), kernel(2, 4000, 10), launch(1, 4000), launch(2, 4020)];
    assert!(has_note(&File::of_events(&events).summary().health, "their clock or their id is wrong: 1"));
}
