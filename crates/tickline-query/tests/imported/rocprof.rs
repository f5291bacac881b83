//! One run of rocprofv3 in each of its forms.

use serde_json::{Value, json};
use tickline_analysis::devices;
use tickline_analysis::summary::{Options, Summary};
use tickline_import::Inputs;

use crate::databases::database;
use crate::nsys::assert_rows;
use crate::support::{File, figures, folder_of, gzip, has_note, open, range, summary_of};

const CALLS: &str = r#""Domain","Function","Process_Id","Thread_Id","Correlation_Id","Start_Timestamp","End_Timestamp"
"HIP_RUNTIME_API","hipLaunchKernel",9,10,2,1100,1200
"HIP_RUNTIME_API","hipMemcpy",9,10,3,1300,1900
"#;
const MARKERS: &str = r#""Domain","Function","Process_Id","Thread_Id","Correlation_Id","Start_Timestamp","End_Timestamp"
"MARKER_CORE_RANGE_API","solve",9,10,1,1000,2000
"MARKER_CORE_RANGE_API","done",9,10,4,2100,2100
"#;
const KERNELS: &str = r#""Kind","Agent_Id","Queue_Id","Stream_Id","Thread_Id","Kernel_Name","Correlation_Id","Start_Timestamp","End_Timestamp","Grid_Size_X"
"KERNEL_DISPATCH","Agent 2",1,3,10,"add(float*, int)",2,1250,1650,64
"#;
const COPIES: &str = r#""Kind","Direction","Stream_Id","Source_Agent_Id","Destination_Agent_Id","Correlation_Id","Start_Timestamp","End_Timestamp"
"MEMORY_COPY","MEMORY_COPY_DEVICE_TO_HOST",3,"Agent 2","Agent 0",3,1700,1750
"#;
const AGENTS: &str =
    "Node_Id,Logical_Node_Id,Agent_Type,Product_Name\n0,0,CPU,EPYC\n1,1,GPU,MI250\n2,2,GPU,MI300\n";

fn csv_files() -> Vec<(&'static str, &'static [u8])> {
    let files = [
        ("9_agent_info.csv", AGENTS),
        ("9_hip_api_trace.csv", CALLS),
        ("9_kernel_stats.csv", "Name,Calls\n"),
        ("9_kernel_trace.csv", KERNELS),
        ("9_marker_api_trace.csv", MARKERS),
        ("9_memory_copy_trace.csv", COPIES),
    ];
    files.map(|(name, text)| (name, text.as_bytes())).into()
}

fn process() -> Value {
    let record = |kind, operation, id, [start, end]: [i64; 2]| {
        json!({
            "kind": kind, "operation": operation, "thread_id": 10, "correlation_id": {"internal": id, "external": 0},
            "start_timestamp": start, "end_timestamp": end, "stream_id": {"handle": 3},
            "src_agent_id": {"handle": 72}, "dst_agent_id": {"handle": 70}, "bytes": 16,
            "dispatch_info": {"agent_id": {"handle": 72}, "queue_id": {"handle": 1}, "kernel_id": 5},
        })
    };
    let agent = |handle, kind, model| json!({"id": {"handle": handle}, "type": kind, "product_name": model});
    json!({
        "metadata": {"pid": 9},
        "agents": [agent(70, 1, "EPYC"), agent(71, 2, "MI250"), agent(72, 2, "MI300")],
        "strings": {
            "buffer_records": [
                {"kind": "HIP_RUNTIME_API", "operations": ["hipMemcpy", "hipLaunchKernel"]},
                {"kind": "MARKER_CORE_RANGE_API", "operations": ["roctxMarkA", "roctxThreadRangeA", "roctxProcessRangeA"]},
                {"kind": "MEMORY_COPY", "operations": ["MEMORY_COPY_DEVICE_TO_HOST"]},
            ],
            "marker_api": [{"key": 1, "value": "solve"}, {"key": 4, "value": "done"}],
        },
        "kernel_symbols": [{"kernel_id": 5, "kernel_name": "_Z3addPfi.kd", "formatted_kernel_name": "add(float*, int)"}],
        "buffer_records": {
            "kernel_dispatch": [record(9, 2, 2, [1250, 1650])],
            "hip_api": [record(0, 1, 2, [1100, 1200]), record(0, 0, 3, [1300, 1900])],
            "marker_api": [record(1, 1, 1, [1000, 2000]), record(1, 0, 4, [2100, 2100])],
            "memory_copy": [record(2, 0, 3, [1700, 1750])],
            "scratch_memory": [{}, {}],
        },
    })
}

fn json_of(process: Value) -> String {
    json!({ "rocprofiler-sdk-tool": [process] }).to_string()
}

/// The tables that schemas 3 and 4 share. Those of one process end in `_a`.
const SHARED_TABLES: &str = r#"
    CREATE TABLE rocpd_string_a AS SELECT column1 id, column2 string FROM (VALUES (1, 'hipLaunchKernel'), (2, 'hipMemcpy'),
        (3, 'roctxThreadRangeA'), (4, 'MEMORY_COPY_DEVICE_TO_HOST'), (5, 'HIP_RUNTIME_API_EXT'), (6, 'MARKER_CORE_RANGE_API'));
    CREATE TABLE rocpd_info_process_a AS SELECT 9 id, 9 pid;
    CREATE TABLE rocpd_info_agent_a AS SELECT 2 id, 'GPU' type, 1 type_index, 'MI300' product_name UNION SELECT 0, 'CPU', 1, 'EPYC';
    CREATE TABLE rocpd_info_kernel_symbol_a AS SELECT 5 id, '_Z3addPfi.kd' kernel_name, 'add(float*, int)' display_name;
    CREATE TABLE rocpd_event_a (id INTEGER PRIMARY KEY, category_id, stack_id, correlation_id, extdata);
    INSERT INTO rocpd_event_a VALUES (1, 5, 2, 0, '{}'), (2, 5, 3, 0, '{}'), (3, 6, 1, 0, '{"message": "solve"}'),
        (4, 6, 4, 0, '{"message": "done"}'), (5, NULL, 2, 0, '{}'), (6, NULL, 3, 0, '{}');
    CREATE TABLE rocpd_track_a AS SELECT 1 id, 9 pid, 10 tid, NULL agent_id, NULL stream_id UNION SELECT 2, 9, 10, 2, 3;
    CREATE VIEW rocpd_region AS SELECT * FROM rocpd_region_a;
"#;

fn rocpd_3() -> Vec<u8> {
    database(&format!(
        "{SHARED_TABLES}
         CREATE TABLE rocpd_region_a (pid, tid, start, end, name_id, event_id);
         INSERT INTO rocpd_region_a VALUES (9, 10, 1100, 1200, 1, 1), (9, 10, 1300, 1900, 2, 2), (9, 10, 1000, 2000, 3, 3);
         CREATE TABLE rocpd_sample_a AS SELECT 1 track_id, 2100 timestamp, 4 event_id;
         CREATE TABLE rocpd_kernel_dispatch_a AS
             SELECT 9 pid, 2 agent_id, 1 queue_id, 3 stream_id, 5 kernel_id, 1250 start, 1650 end, 5 event_id;
         CREATE TABLE rocpd_memory_copy_a AS
             SELECT 9 pid, 3 stream_id, 1700 start, 1750 end, 4 name_id, 2 src_agent_id, 0 dst_agent_id, 16 size, 6 event_id;"
    ))
}

fn rocpd_4() -> Vec<u8> {
    database(&format!(
        "{SHARED_TABLES}
         CREATE TABLE rocpd_info_category_a AS SELECT id, string name FROM rocpd_string_a WHERE id > 4;
         DELETE FROM rocpd_string_a WHERE id > 4;
         CREATE TABLE rocpd_timestamp_a (id INTEGER PRIMARY KEY, value);
         INSERT INTO rocpd_timestamp_a (value) VALUES (1100), (1200), (1300), (1900), (1000), (2000), (2100), (1250), (1650), (1700), (1750);
         CREATE TABLE rocpd_region_a (track_id, start_id, end_id, name_id, event_id);
         INSERT INTO rocpd_region_a VALUES (1, 1, 2, 1, 1), (1, 3, 4, 2, 2), (1, 5, 6, 3, 3);
         CREATE TABLE rocpd_sample_a AS SELECT 1 track_id, 7 timestamp_id, 4 event_id;
         CREATE TABLE rocpd_kernel_dispatch_a AS SELECT 2 track_id, 5 kernel_id, 8 start_id, 9 end_id, 5 event_id;
         CREATE TABLE rocpd_memory_copy_a AS
             SELECT 2 track_id, 10 start_id, 11 end_id, 4 name_id, 2 src_agent_id, 0 dst_agent_id, 16 size, 6 event_id;"
    ))
}

#[track_caller]
fn assert_is_the_run(inputs: &Inputs) -> Summary {
    let summary = tickline_query::run(inputs, &Options::default()).unwrap();
    assert_rows(
        &summary,
        &[
            ("/solve", 1, 1000),
            ("cuda_runtime/hipLaunchKernel", 1, 100),
            ("cuda_runtime/hipMemcpy", 1, 600),
            ("gpu_memcpy/Memcpy DtoH (Device -> Host)", 1, 50),
            ("kernel/add(float*, int)", 1, 400),
        ],
    );
    assert!(summary.health.complete, "{:?}", summary.health);
    assert_eq!(["solve", "hipMemcpy"].map(|name| figures(&summary, name).device_s), [450e-9, 50e-9]);
    assert_eq!(
        (&json!(summary)["marks"][0]["name"], summary.health.processes[0].pid),
        (&json!("done"), Some(9))
    );
    let devices = json!(tickline_query::run(inputs, &devices::Options::default()).unwrap())["devices"].take();
    let found = [&devices[0]["device"], &devices[0]["name"], &devices[0]["streams"][0]["count"], &devices[1]];
    assert_eq!(json!(found), json!([1, "MI300", 2, null]));
    summary
}

#[test]
fn json_and_both_schemas_of_rocpd_give_the_same_run() {
    let summary = assert_is_the_run(&File::of(json_of(process())).inputs());
    assert!(has_note(&summary.health, "`scratch_memory` are not read: 2"));
    for bytes in [rocpd_3(), rocpd_4()] {
        assert_eq!(assert_is_the_run(&File::of(bytes).inputs()).health.codes, [""; 0]);
    }
}

#[test]
fn json_may_have_its_keys_sorted_and_be_indented() {
    let mut json = json!({ "rocprofiler-sdk-tool": [process()] });
    json.sort_all_objects();
    assert_is_the_run(&File::of(gzip(format!("\u{feff}{json:#}").as_bytes())).inputs());
}

#[test]
fn the_csv_files_of_a_run_are_joined_whichever_are_given() {
    let folder = folder_of(&csv_files());
    let all = Vec::from_iter(csv_files().iter().map(|(name, _)| folder.path().join(name)));
    for paths in [&[folder.path().into()][..], &all].into_iter().chain(all.chunks(1)) {
        assert_eq!(
            assert_is_the_run(&Inputs::open(paths, |_, _| None).unwrap()).health.codes,
            ["files_joined"]
        );
    }
}

#[test]
fn a_run_that_is_there_in_all_its_forms_counts_once_and_another_run_counts_too() {
    let (json, database, mut files) = (json_of(process()), rocpd_3(), csv_files());
    let timeline = json!([range("add", "kernel_dispatch", 1, 2)]).to_string();
    files.extend([
        ("9_results.json", json.as_bytes()),
        ("9_results.db", &database),
        ("9_results.pftrace", timeline.as_bytes()),
    ]);
    assert_is_the_run(&open(folder_of(&files).path()).unwrap());
    let other = KERNELS.replace("1250,1650", "5000,5007");
    files.push(("19_kernel_trace.csv", other.as_bytes()));
    assert_eq!(figures(&summary_of(&folder_of(&files)), "add(float*, int)").total_s, 407e-9);
}

#[test]
fn long_files_are_read_across_their_chunks_and_a_cut_one_up_to_the_cut() {
    const COUNT: usize = 30_000;
    let mut process = process();
    let kernel = process["buffer_records"]["kernel_dispatch"][0].take();
    process["buffer_records"] = json!({ "kernel_dispatch": vec![kernel; COUNT] });
    let (header, row) = KERNELS.split_once('\n').unwrap();
    for text in [json_of(process), format!("{header}\n{}", row.repeat(COUNT))] {
        let count = |summary: Summary| {
            (figures(&summary, "add(float*, int)").count as usize, summary.health.complete)
        };
        assert_eq!(count(File::of(&text).summary()), (COUNT, true));
        assert_eq!(count(File::of(&text[..text.len() - 12]).summary()), (COUNT - 1, false));
    }
    assert!(File::of(&json_of(self::process())[..99]).error().contains("at byte 99"));
}

#[test]
fn csv_may_have_been_saved_by_a_spreadsheet_unless_that_has_rounded_its_times() {
    let saved = format!(
        "\u{feff}My run\r\n\r\n{};;\r\n",
        CALLS.replace('"', "").replace(',', ";").replace('\n', ";\r\n")
    );
    let summary = File::of(saved).summary();
    assert_rows(&summary, &[("cuda_runtime/hipLaunchKernel", 1, 100), ("cuda_runtime/hipMemcpy", 1, 600)]);
    assert!(summary.health.complete);
    let error = File::of(KERNELS.replace("1250,1650", "3.42E+14,3.42E+14")).error();
    assert!(error.contains("`3.42E+14` as a Start_Timestamp"), "{error}");
    assert!(File::of(KERNELS.replace("_Name", "_Id")).error().contains("without the column Kernel_Name"));
    assert!(File::of(KERNELS.replace("Start_", "")).error().contains("without the column Start_Timestamp"));
    let summed =
        File::of(format!("{}Total,,1,3,10,,2,1250,1650,64", KERNELS.replace("add", " add"))).summary();
    assert_rows(&summed, &[("kernel/add(float*, int)", 1, 400)]);
    assert_eq!(summed.health.dropped, 1);
}

#[test]
fn a_message_with_quotes_and_commas_is_one_name() {
    let summary = File::of(MARKERS.replace("solve", r#"load "a", 2"#)).summary();
    assert_eq!((summary.ops.len(), summary.ops[0].figures.total_s, summary.health.complete), (1, 1e-6, true));
}

#[test]
fn a_file_of_a_run_that_cannot_be_read_is_a_loss() {
    let folder = folder_of(&[("kernel_trace.csv", KERNELS.as_bytes()), ("hip_api_trace.csv", b"")]);
    let summary =
        tickline_query::run(&open(&folder.path().join("kernel_trace.csv")).unwrap(), &Options::default())
            .unwrap();
    assert!(
        summary.ranges == 1 && !summary.health.complete && has_note(&summary.health, "hip_api_trace.csv")
    );
}

#[test]
fn the_processes_in_the_files_of_rocpd_convert_stay_apart() {
    let twice = |table: &str| {
        let (header, rows) = table.split_once('\n').unwrap();
        let of = |guid| String::from_iter(rows.lines().map(|row| format!("{guid},{row}\n")));
        format!("Guid,{header}\n{}{}", of("a-1"), of("b-2").replace(",9,10,", ",19,20,"))
    };
    let regions = twice(&format!("{CALLS}{}", MARKERS.split_once('\n').unwrap().1));
    let (kernels, copies) = (twice(KERNELS), twice(COPIES));
    let files = [
        ("out_kernel_trace.csv", kernels),
        ("out_memory_copy_trace.csv", copies),
        ("out_regions_trace.csv", regions),
    ];
    let summary = summary_of(&folder_of(&files.each_ref().map(|(name, text)| (*name, text.as_bytes()))));
    let pids = Vec::from_iter(summary.health.processes.iter().map(|process| process.pid));
    assert_eq!((pids, figures(&summary, "solve").device_s), (vec![Some(9), Some(19)], 900e-9));
}

#[test]
fn a_run_counts_once_although_one_form_has_renamed_its_kernels() {
    let (json, kernels) = (json_of(process()), KERNELS.replace("add(float*, int)", "solve"));
    let summary = summary_of(&folder_of(&[("a.json", json.as_bytes()), ("b.csv", kernels.as_bytes())]));
    assert_eq!((summary.device_s, summary.health.processes.len()), (450e-9, 1));
}

#[test]
fn renamed_files_of_one_run_are_read_apart_with_a_note() {
    let summary =
        summary_of(&folder_of(&[("calls.csv", CALLS.as_bytes()), ("kernels.CSV", KERNELS.as_bytes())]));
    assert!(has_note(&summary.health, "read as separate runs"));
}
