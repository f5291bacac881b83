//! The files of JAX and TensorFlow.

use serde_json::{Value, json};
use tickline_analysis::devices;
use tickline_analysis::summary::{Options, Summary};
use tickline_trace::model::{Interner, Role, intern};

use crate::support::{File, figures, folder_of, gzip, has_note, range, summary_of, us, with, zstd};
use crate::wire::{Message, message};

const START_NS: i64 = 1_700_000_000_000_000_000;

/// A name, a start and a length in microseconds, and stats.
type Event<'a> = (&'a str, i64, i64, Value);

fn plane(name: &str, stats: Value, lines: &[(&str, &[Event<'_>])]) -> Message {
    let (mut kinds, mut keys) = (Interner::<String>::default(), Interner::<String>::default());
    let mut stats_of = |stats: &Value| {
        let mut id = |text: &str| i64::from(intern(&mut keys, text.into(), || ())) + 1;
        let stat = |(key, value): (&String, &Value)| match value {
            Value::String(text) => message().number(1, id(key)).number(7, id(text)),
            number => message().number(1, id(key)).number(4, number.as_i64().unwrap()),
        };
        Vec::from_iter(stats.as_object().unwrap().iter().map(stat))
    };
    let mut plane = message().with(2, name);
    for (id, (name, events)) in (7..).zip(lines) {
        let events = events.iter().map(|(name, start, length, stats)| {
            let kind = intern(&mut kinds, (*name).into(), || ()) + 1;
            let timed = message().number(1, kind.into()).number(2, start * 1_000_000);
            timed.number(3, length * 1_000_000).with_all(4, stats_of(stats))
        });
        plane = plane.with(3, message().number(1, id).with(2, name).number(3, 1000).with_all(4, events));
    }
    let stats = stats_of(&stats);
    let entries = |names: Interner<String>| {
        let entry = |(id, (name, ()))| message().number(1, id).with(2, message().number(1, id).with(2, name));
        (1..).zip(names).map(entry)
    };
    plane.with_all(4, entries(kinds)).with_all(5, entries(keys)).with_all(6, stats)
}

fn compiled_module() -> Message {
    let origin = message().with(2, "jit(step)/layer/dot_general").number(15, 1);
    let computation = message().with(2, message().with(1, "gemm").with(7, origin));
    let frames = (message().with(1, "/home/model.py"))
        .with(3, message().number(1, 1).number(3, 12))
        .with(4, message().number(1, 1));
    let proto = message().with(1, message().with(3, computation).with(17, frames));
    let kind = message().with(2, "jit_step(3)").with(5, message().number(1, 1).with(6, proto));
    message().with(2, "/host:metadata").with(4, message().number(1, 3).with(2, kind))
}

/// Two steps, each of which launches a kernel on two GPUs.
fn training(host: &str, slowness: i64) -> Message {
    let kernel = |id: i64| {
        let stats = json!({"correlation_id": id, "kernel_details": "grid:1", "scope_range_id": id});
        with(stats, json!({"hlo_op": "gemm", "hlo_module": "jit_step", "program_id": 3}))
    };
    let gpu = |number: i64| {
        let copy = ("MemcpyH2D", 250, 5, json!({"memcpy_details": "size:8"}));
        let work =
            [("gemm", 30, 40 * slowness, kernel(1 + number)), ("gemm", 130, 50, kernel(3 + number)), copy];
        plane(
            &format!("/device:GPU:{number}"),
            json!({"gpu_device_name": "H100"}),
            &[("Stream #7(Compute)", &work)],
        )
    };
    let launch = |start, id| ("cuLaunchKernel", start, 2, json!({"correlation_id": id}));
    let step = |number: i64| ("train", 100 * number, 100, json!({"step_num": number, "_r": 1}));
    let main = [step(0), launch(10, 1), launch(20, 2), step(1), launch(110, 3), launch(120, 4)];
    let instant = |name, at| (name, at, 0, json!({}));
    let pool = [
        instant("ThreadpoolListener::StartRegion", 5),
        ("PrefetchProduce", 6, 1, json!({})),
        instant("ThreadpoolListener::StopRegion", 12),
    ];
    let planes = [
        compiled_module(),
        gpu(0),
        gpu(1),
        plane("/host:CPU", json!({"process_id": 42}), &[("python", &main), ("pool", &pool)]),
        plane("Task Environment", json!({"profile_start_time": START_NS}), &[]),
    ];
    message().with_all(1, planes).with(4, host)
}

fn rows(summary: &Summary, role: Role) -> Vec<(&str, u64, i64)> {
    let of_role = summary.ops.iter().filter(|row| row.role == role);
    let mut rows =
        Vec::from_iter(of_role.map(|row| (&*row.name, row.figures.count, us(row.figures.total_s))));
    rows.sort();
    rows
}

#[test]
fn kernels_count_once_under_their_steps_and_again_by_module_operation_and_line() {
    let file = File::of(training("node", 1));
    let summary = file.summary();
    assert_eq!(rows(&summary, Role::Device), [("MemcpyH2D", 2, 10), ("gemm", 4, 180)]);
    assert_eq!(rows(&summary, Role::Host), [("ThreadpoolListener::Region", 1, 7), ("train", 2, 200)]);
    let derived = ["dot_general", "gemm", "jit(step)", "jit_step(3)", "layer"].map(|name| (name, 4, 180));
    assert_eq!(rows(&summary, Role::DeviceRange), [&derived[..], &[("model.py:12", 2, 300)]].concat());
    assert_eq!((us(figures(&summary, "train").device_s), summary.steps.len()), (180, 2));
    let process = &summary.health.processes[0];
    assert_eq!(
        (process.pid, process.host.as_deref(), summary.health.complete),
        (Some(42), Some("node"), true)
    );
    assert!(has_note(&summary.health, "`tf.data`, are not read: 1"));

    let devices = &file.analysed(&devices::Options::default())["devices"];
    assert_eq!(json!([devices[0]["name"], devices[1]["device"]]), json!(["H100", 1]));
    let log = file.log();
    let kernel =
        log.ranges.iter().find(|range| range.args["correlation_id"] == 1 && range.name == "gemm").unwrap();
    assert_eq!(kernel.start, START_NS + 31_000);
    assert_eq!(json!([kernel.args["hlo_op"], kernel.args["hlo_module"]]), json!(["gemm", "jit_step"]));
}

#[test]
fn a_kernel_its_launch_and_its_operation_keep_their_own_times_under_one_name() {
    let stats = json!({"correlation_id": 1, "kernel_details": "grid:1", "hlo_op": "conv::gemm"});
    let host = [("conv", 0, 70, json!({})), ("gemm", 10, 50, json!({"correlation_id": 1}))];
    let planes = [
        plane("/device:GPU:0", json!({}), &[("Stream #7", &[("gemm", 80, 4, stats)])]),
        plane("/host:CPU", json!({}), &[("python", &host)]),
    ];
    let summary = File::of(message().with_all(1, planes)).summary();
    assert_eq!(rows(&summary, Role::Device), [("gemm", 1, 4)]);
    assert_eq!(
        [Role::Host, Role::Runtime].map(|role| rows(&summary, role)),
        [[("conv", 1, 70)], [("gemm", 1, 50)]]
    );
    assert_eq!(rows(&summary, Role::DeviceRange), [("conv", 1, 4), ("gemm", 1, 4)]);
}

#[test]
fn a_tpus_operations_are_its_work_and_its_other_lines_are_not() {
    let ops = [("fusion.1", 10, 30, json!({})), ("fusion.1", 110, 30, json!({}))];
    let steps = [("0", 0, 100, json!({})), ("1", 100, 100, json!({}))];
    let lines: [(_, &[_]); 3] =
        [("Steps", &steps), ("XLA Modules", &[("jit_f", 10, 130, json!({}))]), ("XLA Ops", &ops)];
    let planes =
        [plane("/device:TPU:0", json!({}), &lines), plane("#Chip0 Misc", json!({}), &[("Power", &ops)])];
    let summary = File::of(message().with_all(1, planes)).summary();
    assert_eq!((rows(&summary, Role::Device), summary.steps.len()), (vec![("fusion.1", 2, 60)], 2));
    assert_eq!((rows(&summary, Role::DeviceRange).len(), rows(&summary, Role::Host).len()), (3, 0));
    assert!(has_note(&summary.health, "`#Chip0 Misc` are not read: 2"));
}

#[test]
fn hosts_stay_apart_in_a_folder_and_in_one_file_under_any_name() {
    let (one, other) = (training("a", 1).0, training("b", 2).0);
    let folder = folder_of(&[("a.bin", &gzip(&one)), ("b", &zstd(&other))]);
    for summary in [summary_of(&folder), File::of([one, other].concat()).summary()] {
        let hosts =
            Vec::from_iter(summary.health.processes.iter().map(|process| process.host.as_deref().unwrap()));
        assert_eq!((hosts, us(figures(&summary, "train").device_s)), (vec!["a", "b"], 440));
        assert!(summary.health.complete, "{:?}", summary.health.notes);
    }
}

#[test]
fn the_profilers_errors_and_dropped_events_are_losses_and_other_warnings_are_notes() {
    let health = |field, text: &str| File::of(training("node", 1).with(field, text)).summary().health;
    let dropped = health(
        3,
        "Detected GPU events dropped on node: 7 events dropped because a; 5 events dropped because b.",
    );
    assert_eq!((dropped.complete, dropped.dropped), (false, 12));
    let (failed, warned) = (health(2, "Failed to load libcupti"), health(3, "No step marker"));
    assert!(
        !failed.complete && has_note(&failed, "libcupti") && warned.complete && has_note(&warned, "marker")
    );
}

#[test]
fn a_file_cut_anywhere_gives_its_whole_planes_or_says_why_not() {
    let (whole, mut read) = (training("node", 1).0, 0);
    let ends_of_planes = |length: usize| {
        let mut rest = &whole[..length];
        while let [_, after @ ..] = rest {
            rest = after;
            let length = prost::decode_length_delimiter(&mut rest).unwrap_or(usize::MAX);
            let Some(later) = rest.get(length..) else { return false };
            rest = later;
        }
        true
    };
    for length in (30..whole.len()).step_by(7).filter(|&length| !ends_of_planes(length)) {
        let inputs = File::of(&whole[..length]);
        match tickline_query::run(&inputs.inputs().with_chunk_bytes(length % 50), &Options::default()) {
            Ok(summary) => {
                assert!(!summary.health.complete && has_note(&summary.health, "cut off"), "{length}");
                assert!([2, 4].contains(&rows(&summary, Role::Device)[1].1), "{length}");
                read += 1;
            }
            Err(error) => assert!(error.to_string().contains("cut off"), "{length}: {error}"),
        }
    }
    assert!(read > 50);
}

#[test]
fn a_damaged_event_or_line_costs_no_other() {
    let event = |kind, length| message().number(1, kind).number(2, 1000).number(3, length);
    let line = message().with_all(4, [event(1, 1499), event(9, 1000), event(1, -1), Message(vec![0xff])]);
    let kind = message().number(1, 1).with(2, message().with(2, b"caf\xe9"));
    let plane = message().with(2, "/host:CPU").with(3, [0x22, 0x7f]).with(3, line).with(4, kind);
    let summary = File::of(message().with(1, plane)).summary();
    assert_eq!((summary.ranges, figures(&summary, "caf\u{fffd}").total_s), (1, 1e-9));
    assert_eq!((summary.health.dropped, has_note(&summary.health, "lines that are damaged")), (3, true));
}

#[test]
fn the_json_beside_it_is_read_only_if_it_is_of_another_run_or_this_is_cut_off() {
    let events = Vec::from_iter((0..40).map(|index| ("op", 100 * index, index % 4 * index, json!({}))));
    let planes = [plane("/host:CPU", json!({}), &[("python", &events)]), plane("/host:x", json!({}), &[])];
    let space = message().with_all(1, planes).0;
    // It is capped, and has ranges of no length in place of instants.
    let json = |later: i64| {
        let range =
            |(name, start, length, _): &Event<'_>| range(name, "", (start + later) as u64, *length as u64);
        json!({"traceEvents": Vec::from_iter(events[..36].iter().map(range))}).to_string().into_bytes()
    };
    let read =
        |space: &[u8], json: &[u8]| summary_of(&folder_of(&[("x.xplane.pb", space), ("any.json", json)]));
    let both = read(&space, &json(1));
    assert!(
        both.ranges == 30 && both.health.complete && has_note(&both.health, "any.json is a duplicate of")
    );
    let with_cut = read(&space[..space.len() - 2], &json(1));
    assert!(with_cut.ranges == 36 && has_note(&with_cut.health, "x.xplane.pb is a duplicate of"));
    let other_run = json!({"traceEvents": [range("op", "", 3, 77)]}).to_string();
    assert_eq!(read(&space, other_run.as_bytes()).ranges, 31);
}
