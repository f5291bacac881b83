//! Nsight Systems' SQLite export.

use serde_json::{Value, json};
use tickline_analysis::summary::{By, Options, Summary};
use tickline_analysis::{change, devices, ranks};
use tickline_trace::model::Window;

use crate::databases::database;
use crate::support::{File, figures, folder_of, has_note, range, summary_of, us, with};

/// The columns that are read, as schema 3.24 has them.
pub const SCHEMA: &str = "
    CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value TEXT);
    CREATE TABLE NVTX_EVENTS (start, end, eventType, globalTid, text, textId, domainId, category, int64Value);
    CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME (start, end, eventClass, globalTid, correlationId, nameId);
    CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (start, end, globalPid, deviceId, streamId, correlationId, demangledName);
";

/// The global ids of two processes and of their first threads.
const P1: i64 = 1 << 48 | 11 << 24;
const P2: i64 = 1 << 48 | 12 << 24;
const T1: i64 = P1 | 11;
const T2: i64 = P2 | 12;

pub fn export(sql: &str) -> Vec<u8> {
    database(&format!("{SCHEMA} {sql}"))
}

fn rows(summary: &Summary) -> Vec<(String, u64, i64)> {
    let row = |row: &tickline_analysis::summary::Row| {
        (
            format!("{}/{}", row.category, row.name),
            row.figures.count,
            (row.figures.total_s * 1e9).round() as i64,
        )
    };
    let mut rows = Vec::from_iter(summary.ops.iter().map(row));
    rows.sort();
    rows
}

#[track_caller]
pub fn assert_rows(summary: &Summary, expected: &[(&str, u64, i64)]) {
    assert_eq!(
        rows(summary),
        Vec::from_iter(expected.iter().map(|&(name, count, ns)| (name.into(), count, ns)))
    );
}

/// Two processes that use the same correlation id, each under its own range.
fn two_processes() -> Vec<u8> {
    export(&format!(
        "INSERT INTO StringIds VALUES (1, 'cudaLaunchKernel_v7000'), (2, 'void fill<(int)4, char *>(T2)'), (3, 'main');
         INSERT INTO NVTX_EVENTS (start, end, eventType, globalTid, text) VALUES
             (1000, 9000, 59, {T1}, 'aten::fill_, seq = 3, op_id = 70, sizes = [[2, 3], []]'),
             (1000, 9000, 59, {T2}, 'Optimizer.step#SGD.step, op_id = 71');
         INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES (2000, 3000, 0, {T1}, 5, 1), (2500, 3500, 0, {T2}, 5, 1);
         INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL VALUES (4000, 14000, {P1}, 0, 7, 5, 2), (4000, 34000, {P2}, 0, 7, 5, 2);
         CREATE TABLE TARGET_INFO_GPU AS SELECT 0 id, 'A100' name UNION SELECT 1, 'H100';
         CREATE TABLE TARGET_INFO_CUDA_DEVICE AS SELECT 12 pid, 0 cudaId, 1 gpuId;
         CREATE TABLE ThreadNames AS SELECT 3 nameId, 20 priority, {T1} globalTid;"
    ))
}

#[test]
fn each_process_has_its_own_launches_and_devices() {
    let file = File::of(two_processes());
    let summary = file.summary();
    assert!(summary.health.complete && summary.health.codes.is_empty(), "{:?}", summary.health);
    let device_us =
        ["aten::fill_", "Optimizer.step#SGD.step"].map(|name| us(figures(&summary, name).device_s));
    assert_eq!(device_us, [10, 30]);
    assert_eq!(Vec::from_iter(summary.threads.iter().map(|thread| &thread.name)), ["main", "12"]);
    let gpu = file.analysed(&devices::Options::default());
    let devices = [0, 1].map(|place| ["process", "name"].map(|key| gpu["devices"][place][key].clone()));
    assert_eq!(json!(devices), json!([["pid 11", "A100"], ["pid 12", "H100"]]));
    assert_eq!(
        json!([gpu["launches"][0]["name"], gpu["launches"][0]["kind"]]),
        json!(["cudaLaunchKernel", "runtime"])
    );
}

#[test]
fn pytorchs_suffix_becomes_arguments_and_a_shape() {
    let file = File::of(export(&format!(
        "CREATE TABLE TARGET_INFO_SESSION_START_TIME AS SELECT 1700000000000000000 utcEpochNs;
         INSERT INTO NVTX_EVENTS (start, end, eventType, globalTid, text) VALUES
             (1000, 9000, 59, {T1}, 'aten::fill_, seq = 3, op_id = 70, sizes = [[2, 3], []]');"
    )));
    let by_shape = json!(file.summary_with(Options { by: By::Shape, ..Options::default() }));
    let fill = by_shape["ops"].as_array().unwrap().iter().find(|row| row["name"] == "aten::fill_").unwrap();
    assert_eq!([&fill["category"], &fill["shape"]], ["cpu_op", "[[2, 3], []]"]);
    let fill = file.log().ranges.into_iter().find(|range| range.name == "aten::fill_").unwrap();
    assert_eq!(fill.args, json!({"seq": 3, "op_id": 70, "shape": "[[2, 3], []]"}));
    assert_eq!(fill.start, 1_700_000_000_000_001_000);
}

#[test]
fn a_kineto_trace_of_the_same_program_has_the_same_rows_in_a_diff() {
    let on_device = json!({"pid": 0, "tid": 7, "args": {"correlation": 1}});
    let kineto = File::of_events(&[
        range("aten::fill_", "cpu_op", 0, 8),
        range("Optimizer.step#SGD.step", "user_annotation", 10, 8),
        with(range("cudaLaunchKernel", "cuda_runtime", 1, 2), json!({"args": {"correlation": 1}})),
        with(range("void fill<4, char*>(char*)", "kernel", 4, 20), on_device),
    ]);
    let changes = change::diff(&kineto.summary(), &File::of(two_processes()).summary());
    let counts =
        Vec::from_iter(changes.ops.iter().map(|row| (row.base_count, row.new_count, us(row.new_total_s))));
    assert_eq!((counts.len(), counts[0]), (4, (1, 2, 40)));
    assert!(counts.iter().all(|&(base, new, _)| base > 0 && new > 0));
}

#[test]
fn copies_fills_graphs_and_waits_have_kinetos_names() {
    let on = format!("{P1} globalPid, 0 deviceId");
    let file = File::of(export(&format!(
        "INSERT INTO StringIds VALUES (1, 'cudaGraphLaunch_v10000'), (2, 'cuMemcpyHtoD_v2'), (3, 'CUPTI: Buffer flush');
         INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES (1, 2, 0, {T1}, 9, 1), (3, 4, 1, {T1}, 10, 2), (0, 0, 10, {T1}, 0, 3);
         CREATE TABLE PROFILER_OVERHEAD AS SELECT 5 start, 7 end, {T1} globalTid, 3 nameId;
         CREATE TABLE CUPTI_ACTIVITY_KIND_MEMCPY AS
             SELECT 10 start, 20 end, {on}, 7 streamId, 10 correlationId, 1 copyKind, 0 srcKind, 2 dstKind, 64 bytes;
         CREATE TABLE CUPTI_ACTIVITY_KIND_MEMSET AS SELECT 20 start, 23 end, {on}, 7 streamId, 2 memKind;
         CREATE TABLE CUPTI_ACTIVITY_KIND_GRAPH_TRACE AS SELECT 30 start, 80 end, {on}, 7 streamId, 9 correlationId, 2 graphId;
         CREATE TABLE CUPTI_ACTIVITY_KIND_SYNCHRONIZATION AS SELECT 81 start, 85 end, {on}, 4294967295 streamId, 4294967295 eventId;
         INSERT INTO CUPTI_ACTIVITY_KIND_SYNCHRONIZATION VALUES (90, 91, {P1}, 0, 7, 3);"
    )));
    let summary = file.summary();
    assert_rows(
        &summary,
        &[
            ("cuda_driver/cuMemcpyHtoD_v2", 1, 1),
            ("cuda_runtime/cudaGraphLaunch", 1, 1),
            ("cuda_sync/Context Sync", 1, 4),
            ("cuda_sync/Stream Wait Event", 1, 1),
            ("gpu_graph/CUDA graph 2", 1, 50),
            ("gpu_memcpy/Memcpy HtoD (Pageable -> Device)", 1, 10),
            ("gpu_memset/Memset (Device)", 1, 3),
            ("overhead/Buffer flush", 1, 2),
        ],
    );
    assert_eq!([summary.device_s, figures(&summary, "cudaGraphLaunch").device_s], [63e-9, 50e-9]);
    let copy = file.log().ranges.into_iter().find(|range| range.name.starts_with("Memcpy")).unwrap();
    assert_eq!(copy.args, json!({"bytes": 64, "device": 0, "stream": 7, "correlation": 10}));
}

#[test]
fn a_wait_is_on_the_device_of_its_streams_work_whichever_it_names() {
    let log = File::of(export(&format!(
        "INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL VALUES (1, 2, {P1}, 1, 15, 1, 1);
         CREATE TABLE CUPTI_ACTIVITY_KIND_SYNCHRONIZATION AS
             SELECT 3 start, 4 end, {P1} globalPid, 0 deviceId, column1 streamId FROM (VALUES (15), (22));"
    )))
    .log();
    assert_eq!(Vec::from_iter(log.catalog.threads.iter().map(|row| &row.pid)), ["CUDA device 1"; 2]);
}

#[test]
fn time_on_a_core_without_samples_has_the_stack_of_the_call_around_it() {
    let summary = File::of(export(&format!(
        "INSERT INTO StringIds VALUES (1, 'ioctl'), (2, 'main');
         CREATE TABLE COMPOSITE_EVENTS AS SELECT 1 id, column1 start, {T1} globalTid FROM (VALUES (10), (20), (30), (140));
         CREATE TABLE SAMPLING_CALLCHAINS AS SELECT 1 id, 0 stackDepth, 2 symbol;
         CREATE TABLE SCHED_EVENTS AS SELECT 0 start, 1 isSchedIn, {T1} globalTid;
         CREATE TABLE OSRT_API AS SELECT 50 start, 120 end, {T1} globalTid, 1 nameId, 1 callchainId;
         CREATE TABLE OSRT_CALLCHAINS AS SELECT 1 id, 0 stackDepth, 1 symbol;"
    )))
    .summary();
    let running =
        summary.sampled.functions.iter().map(|function| (function.name.as_str(), function.running_s));
    assert_eq!(Vec::from_iter(running), [("ioctl", 70e-9), ("main", 40e-9), ("(not sampled)", 30e-9)]);
}

#[test]
fn nvtx_has_domains_registered_strings_marks_and_ranges_that_never_end() {
    let (started, stopped) = (5_000_000, 5_001_000);
    let file = File::of(export(&format!(
        "INSERT INTO StringIds VALUES (1, 'read');
         CREATE TABLE ANALYSIS_DETAILS AS SELECT {started} startTime, {stopped} stopTime;
         INSERT INTO NVTX_EVENTS VALUES
             (10, 30, 59, {T1}, NULL, 1, 1, 3, -7), (10, 15, 59, {T2}, NULL, 1, 1, NULL, NULL),
             (1, NULL, 75, {T1}, 'io', NULL, 1, NULL, NULL), (1, NULL, 75, {T2}, 'kernel', NULL, 1, NULL, NULL),
             (2, NULL, 39, {T1}, 'loader', NULL, 0, NULL, NULL);
         INSERT INTO NVTX_EVENTS (start, end, eventType, globalTid, text) VALUES
             (5, 50, 60, {T1}, 'crossing'), (20, NULL, 34, {T1}, 'tick'), (100, 200, 59, {T1}, 'ProfilerStep#4, op_id = 1'),
             (60, NULL, 59, {T2}, 'no end'), (70, {stopped}, 60, {T1}, 'not stopped'),
             ({started} + 300, {started} + 400, 59, {T1}, 'not popped');"
    )));
    let summary = file.summary();
    let expected = [("/crossing", 1, 45), ("io/read", 1, 20), ("kernel (NVTX)/read", 1, 5)];
    assert_rows(&summary, &[&expected[..], &[("user_annotation/ProfilerStep#4", 1, 100)]].concat());
    let json = json!(summary);
    assert_eq!(json!([json["marks"][0]["name"], json["steps"][0]["step"]]), json!(["tick", 4]));
    assert_eq!(
        (summary.health.open_ranges, summary.wall_s, &summary.threads[0].name[..]),
        (3, Some(295e-9), "loader")
    );
    assert_eq!(file.log().ranges[0].args, json!({"category": 3, "payload": -7}));
}

#[test]
fn mpi_gives_ranks_and_shows_the_one_that_the_others_wait_for() {
    let calls: String = (0..6)
        .map(|step| {
            let (start, end) = (step * 1_000_000, step * 1_000_000 + 900_000);
            format!(
                "INSERT INTO NVTX_EVENTS (start, end, eventType, globalTid, text) VALUES ({start}, {end} - 1000, 59, {T1}, 'solve');
                 INSERT INTO MPI_COLLECTIVES_EVENTS VALUES ({end} - 1000, {end}, {T1}, 1, 77, 8), ({start}, {end}, {T2}, 1, 88, 8);
                 INSERT INTO MPI_START_WAIT_EVENTS VALUES ({end}, {end} + 5, {T1}, 2), ({end}, {end} + 5, {T1}, 2);"
            )
        })
        .collect();
    let file = File::of(export(&format!(
        "INSERT INTO StringIds VALUES (1, 'MPI_Allreduce'), (2, 'MPI_Waitall');
         CREATE TABLE MPI_RANKS AS SELECT {T1} globalTid, 1 rank UNION SELECT {T2}, 0;
         CREATE TABLE MPI_COMMUNICATORS AS SELECT 1 rank, 77 commHandle, 2 size UNION SELECT 0, 88, 2;
         CREATE TABLE MPI_COLLECTIVES_EVENTS (start, end, globalTid, textId, commHandle, size);
         CREATE TABLE MPI_START_WAIT_EVENTS (start, end, globalTid, textId); {calls}"
    )));
    assert_eq!(figures(&file.summary(), "MPI_Waitall").count, 6);
    let ranks = file.analysed(&ranks::Options::default());
    let of = |rank: usize, key| ranks["ranks"][rank][key].as_f64().unwrap();
    assert_eq!((us(of(0, "wait_s")), of(1, "wait_s"), of(1, "last_count")), (6 * 899, 0.0, 6.0));
}

#[test]
fn a_launchers_rank_holds_only_for_a_file_with_one_process_at_work() {
    let setting = "CREATE TABLE META_DATA_CAPTURE AS SELECT 'PROCESS_0:ENVIRONMENT_VARIABLE' name, 'SLURM_PROCID=\"3\"' value;";
    for (processes, expected) in [(&[P1][..], &[Some(3)][..]), (&[P1, P2], &[None; 2])] {
        let kernel =
            |pid| format!("INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL VALUES (1, 2, {pid}, 0, 7, 1, 1);");
        let summary =
            File::of(export(&format!("{setting} {}", String::from_iter(processes.iter().map(kernel)))))
                .summary();
        assert_eq!(Vec::from_iter(summary.health.processes.iter().map(|process| process.rank)), expected);
    }
}

#[test]
fn samples_and_waits_add_up_to_the_threads_time_under_their_callers() {
    // The thread runs for 20 ms, in `inner` at each ms, with callers at each fourth. Then it sleeps for 10 ms.
    let file = File::of(export(&format!(
        "INSERT INTO StringIds VALUES (1, 'inner'), (2, 'main'), (3, '/home/a/app'), (4, 'usleep'), (5, '/usr/lib/libc.so.6'),
             (6, '_start'), (7, '[Broken backtraces]');
         CREATE TABLE COMPOSITE_EVENTS AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20)
             SELECT i id, i * 1000000 start, {T1} globalTid, 1 cpuCycles FROM n;
         CREATE TABLE SAMPLING_CALLCHAINS AS SELECT id, column1 stackDepth, column2 symbol, 3 module
             FROM COMPOSITE_EVENTS, (VALUES (0, 1), (1, 2), (2, 6), (3, 7)) WHERE column1 = 0 OR id % 4 = 0 ORDER BY 1, 2;
         CREATE TABLE SCHED_EVENTS AS SELECT column1 start, column2 isSchedIn, {T1} globalTid
             FROM (VALUES (0, 1), (20000000, 0), (30000000, 1));
         CREATE TABLE OSRT_API AS SELECT 20000000 start, 30000000 end, 27 eventClass, {T1} globalTid, 4 nameId, 1 callchainId;
         CREATE TABLE OSRT_CALLCHAINS AS SELECT 1 id, 0 stackDepth, 4 symbol, 5 module UNION SELECT 1, 1, 2, 3;"
    )));
    let functions = |summary: &Summary| -> Value {
        let each = summary.sampled.functions.iter();
        each.map(|function| json!([function.name, us(function.self_s), us(function.total_s)])).collect()
    };
    let summary = file.summary();
    let expected = json!([
        ["inner", 20_000, 20_000],
        ["main", 0, 30_000],
        ["_start", 0, 20_000],
        ["usleep", 10_000, 10_000]
    ]);
    assert_eq!(functions(&summary), expected);
    let states = summary.threads[0].states;
    assert_eq!(
        [states.running_s, states.sleep_s, summary.sampled.sample_rate_hz],
        [0.02, 0.01, 1000.0].map(Some)
    );
    assert!(has_note(&summary.health, "in the same function: 15"));
    let window = Window { from: Some(19_500_000), to: Some(24_000_000), steps: None };
    let part = functions(&file.summary_with(Options { window, ..Options::default() }));
    assert_eq!([&part[0], &part[1]], [&json!(["inner", 500, 500]), &json!(["main", 0, 4500])]);
}

#[test]
fn losses_and_tables_that_are_not_read_show_in_the_health() {
    let health = |severity, text| {
        let sql = format!(
            "CREATE TABLE DIAGNOSTIC_EVENT AS SELECT {severity} severity, '{text}' text;
             CREATE TABLE GPU_METRICS AS VALUES (1), (2); CREATE TABLE ENUM_CUDA_MEM_KIND AS VALUES (1);"
        );
        File::of(export(&sql)).summary().health
    };
    let quiet = health(2, "No NVTX events collected. Does the process use NVTX?");
    assert!(quiet.complete && has_note(&quiet, "GPU_METRICS are not read: 2") && !has_note(&quiet, "ENUM"));
    let unsampled = health(3, "Unable to configure the collection of CPU IP/backtrace samples.");
    assert!(unsampled.complete && has_note(&unsampled, "Unable to configure"));
    for (severity, text) in
        [(2, "CUPTI dropped 5 records."), (2, "Some events (9) were lost."), (3, "Injection failed.")]
    {
        let health = health(severity, text);
        assert!(!health.complete && has_note(&health, text), "{text}");
    }
}

#[test]
fn records_with_impossible_times_are_dropped_and_counted() {
    let summary = File::of(export(&format!(
        "INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL (start, end, globalPid) VALUES
             (1, 3, {P1}), (0, 0, {P1}), (9, 8, {P1}), ('soon', 8, {P1}), (1, 1e15 + 0, {P1}), (1, 1 << 60, {P1})"
    )))
    .summary();
    assert_rows(&summary, &[("kernel/(unnamed)", 1, 2)]);
    assert_eq!((summary.health.dropped, summary.health.complete), (5, false));
}

#[test]
fn a_report_that_cannot_be_exported_is_an_error_unless_its_export_is_beside_it() {
    let report = b"NVIDIA Tegra Profiler Report 1.";
    assert!(File::of(report).error().contains("nsys"));
    let summary = summary_of(&folder_of(&[("run.nsys-rep", report), ("run.sqlite", &two_processes())]));
    assert_eq!(figures(&summary, "cudaLaunchKernel").count, 2);
}
