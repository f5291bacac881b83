//! Perfetto's protobuf, as its SDK and scripts write it, and as we do.

use std::io::Write;
use std::path::Path;

use serde_json::{Value, json};
use tickline_analysis::summary::{By, Options};
use tickline_analysis::{Analysis, devices, memory, ranks, steps};
use tickline_export::{Format, Output};
use tickline_trace::model::Window;

use crate::support::{File, figures, folder_of, gzip, has_note, open, range, summary_of, with};
use crate::wire::{Message, message};

const BEGIN: i64 = 1;
const END: i64 = 2;
const INSTANT: i64 = 3;
const COUNTER: i64 = 4;
const CLEARED: i64 = 1;
const NEEDS_STATE: i64 = 2;

fn trace(packets: impl IntoIterator<Item = Message>) -> Message {
    message().with_all(1, packets)
}

fn packet(sequence: i64) -> Message {
    message().number(10, sequence)
}

fn event(kind: i64, track: i64, name: &str) -> Message {
    message().number(9, kind).number(11, track).with(23, name)
}

fn at(time: i64, event: Message) -> Message {
    packet(1).number(8, time).with(11, event)
}

fn slice(track: i64, name: &str, start: i64, end: i64) -> [Message; 2] {
    [at(start, event(BEGIN, track, name)), at(end, event(END, track, ""))]
}

fn track(uuid: i64, descriptor: Message) -> Message {
    packet(1).with(60, descriptor.number(1, uuid))
}

fn thread(uuid: i64, pid: i64, tid: i64) -> Message {
    track(uuid, message().with(4, message().number(1, pid).number(2, tid).with(5, b"work\xc3")))
}

fn interned(field: u32, iid: i64, text: &str) -> Message {
    message().with(field, message().number(1, iid).with(2, text))
}

fn clock(id: i64, time: i64) -> Message {
    message().number(1, id).number(2, time)
}

fn snapshot(sequence: i64, clocks: impl IntoIterator<Item = Message>) -> Message {
    packet(sequence).with(6, message().with_all(1, clocks))
}

fn ranges(file: &File) -> Value {
    file.log().ranges.iter().map(|range| json!([range.name, range.start, range.end])).collect()
}

#[test]
fn slices_nest_in_any_order_and_tracks_may_be_described_after_them() {
    let named = |uuid, name: &str| track(uuid, message().with(2, name).number(5, 9));
    let tracks =
        [thread(1, 10, 11), named(2, "queue"), named(3, "request"), named(4, "request"), named(5, "")];
    let process = track(9, message().with(3, message().number(1, 10).with(2, "./app").with(2, "-v")));
    let slices = [
        slice(1, "inner", 20, 30),
        slice(1, "outer", 10, 50),
        slice(2, "queued", 0, 7),
        slice(3, "fetch", 0, 9),
        slice(4, "fetch", 5, 12),
        slice(5, "fetch", 6, 7),
    ];
    let rest =
        [at(60, event(END, 1, "")), at(70, event(BEGIN, 1, "open")), at(25, event(INSTANT, 1, "seen"))];
    let file = File::of(trace(slices.into_iter().flatten().chain(rest).chain(tracks).chain([process])));
    let (summary, log) = (file.summary(), file.log());
    assert_eq!(figures(&summary, "outer").self_s, Some(30e-9));
    assert_eq!((log.ranges.len(), log.async_ranges.len(), log.marks.len()), (3, 3, 1));
    let health = &summary.health;
    assert_eq!((health.complete, health.open_ranges, health.unmatched_ends), (true, 1, 1));
    assert_eq!(health.processes[0].command, ["./app", "-v"]);
    let rows = log.catalog.threads.iter().map(|row| json!([row.pid, row.process_name, row.name]));
    assert_eq!(
        json!(Vec::from_iter(rows.take(2))),
        json!([["10", "./app", "work\u{fffd}"], ["10", "./app", "queue"]])
    );
}

#[test]
fn each_sequence_has_its_own_strings_defaults_and_clocks() {
    let start = |sequence, name: &str, boot: i64| {
        let defaults = message().number(58, 64).with(11, message().number(11, sequence));
        let own = clock(64, 5).number(3, 1).number(4, 1000);
        [
            snapshot(sequence, [clock(3, boot - 100), own]).number(13, CLEARED).with(59, defaults),
            packet(sequence).with(12, interned(2, 1, name)).with(12, interned(1, 1, "cat")),
        ]
    };
    let later = |sequence, delta, kind| {
        let event = message().number(9, kind).number(10, 1).number(3, 1).with(22, "more");
        packet(sequence).number(8, delta).number(13, NEEDS_STATE).with(11, event)
    };
    let machine = [snapshot(1, [clock(6, 100), clock(3, 0), clock(1, 1_000_100)])];
    let events = [later(2, 1, BEGIN), later(3, 2, BEGIN), later(2, 3, END), later(3, 1, END)];
    let again = start(2, "c", 50_000).into_iter().chain([later(2, 0, BEGIN), later(2, 1, END)]);
    let packets = Vec::from_iter(
        [start(2, "a", 10_000), start(3, "b", 20_000)].concat().into_iter().chain(events).chain(again),
    );
    let expected =
        json!([["a", 1_011_000, 1_014_000], ["b", 1_022_000, 1_023_000], ["c", 1_050_000, 1_051_000]]);
    // A snapshot may also come after the events that need it.
    for file in [[&machine, &packets[..]], [&packets, &machine]].map(|parts| File::of(trace(parts.concat())))
    {
        assert_eq!(ranges(&file), expected);
        assert_eq!(file.summary().ops[0].category, "cat,more");
    }
}

#[test]
fn a_time_goes_through_the_latest_snapshot_of_each_clock_on_its_way() {
    let on = |clock, packets: [Message; 2]| packets.map(|packet| packet.number(58, clock));
    let snapshots = [
        snapshot(1, [clock(6, 1000), clock(3, 0)]),
        snapshot(1, [clock(6, 5000), clock(3, 100)]),
        snapshot(1, [clock(200, 0).number(4, 10), clock(3, 50)]),
    ];
    let slices = [on(200, slice(1, "custom", 1, 6)), on(201, slice(2, "unknown", 1, 2))];
    let file = File::of(trace(snapshots.into_iter().chain(slices.concat())));
    assert_eq!(ranges(&file), json!([["custom", 1060, 5010]]));
    assert_eq!((file.summary().health.complete, file.summary().health.dropped), (false, 2));
}

#[test]
fn counters_add_up_their_differences_until_the_state_is_cleared() {
    let counter = |uuid, name: &str, kind: Message| track(uuid, message().with(2, name).with(8, kind));
    let sample = |time, value| at(time, event(COUNTER, 1, "").number(30, value));
    let with_extra =
        event(INSTANT, 9, "tick").number(31, 1).number(12, 1).number(45, 2).fixed(46, 0.5f64.to_bits());
    let packets = [
        counter(1, "bytes", message().number(5, 1).number(4, 1024)),
        counter(2, "load", message()),
        sample(1, 2),
        sample(2, 3),
        at(3, with_extra),
        sample(4, 1).number(13, CLEARED),
    ];
    let counters = &File::of(trace(packets)).analysed(&Options::default())["counters"];
    let figures = |row: &Value| json!([row["name"], row["count"], row["max"], row["last"]]);
    assert_eq!(
        [0, 1].map(|row| figures(&counters[row])),
        [json!(["bytes", 4, 6144.0, 1024.0]), json!(["load", 1, 0.5, 0.5])]
    );
}

#[test]
fn annotations_are_arguments_and_a_flow_ends_where_it_says() {
    let named = |name: &str| message().with(10, name);
    let annotations = [
        message().number(1, 1).number(17, 1),
        named("list")
            .with(12, message().number(4, -1))
            .with(12, message().with(11, named("on").number(2, 1))),
        named("json").with(9, "{\"a\": 1}"),
        named("old").with(8, message().number(1, 1).with(2, "key").with(3, message().number(5, 2))),
    ];
    let strings = packet(1).with(12, interned(3, 1, "who")).with(12, interned(29, 1, "me"));
    let first =
        event(BEGIN, 1, "first").with_all(4, annotations).with(33, message().with(2, "a.cc").number(4, 7));
    let mut packets =
        vec![strings, at(0, first), at(5, event(END, 1, "").with(4, named("late").number(3, 9)))];
    for (time, field) in [(10, 47), (20, 47), (30, 48), (40, 47), (50, 48)] {
        packets.extend([at(time, event(BEGIN, 1, "step").fixed(field, 7)), at(time + 1, event(END, 1, ""))]);
    }
    let log = File::of(trace(packets)).log();
    let expected = json!({"who": "me", "list": [-1, {"on": true}], "json": {"a": 1}, "old": {"key": 2}});
    assert_eq!(log.ranges[0].args, with(expected, json!({"source": "a.cc:7", "late": 9})));
    assert_eq!(
        Vec::from_iter(log.flows.iter().map(|flow| (flow.from.time, flow.to.time))),
        [(10, 20), (20, 30), (40, 50)]
    );
}

#[test]
fn old_events_have_their_phases_threads_and_times_in_microseconds() {
    let old = |phase: u8, name: &str, delta, more: Message| {
        packet(1).with(11, message().number(1, delta).with(23, name).with(6, more.number(2, phase.into())))
    };
    let packets = [
        packet(1).number(41, 1).with(44, message().number(1, 10).number(2, 11).number(6, 100)),
        old(b'B', "outer", 1, message()),
        old(b'X', "whole", 1, message().number(3, 2)),
        old(b'X', "elsewhere", 0, message().number(3, 2).number(19, 12)),
        old(b'b', "request", 1, message().number(6, 5)),
        old(b'E', "", 3, message()),
        old(b'e', "request", 4, message().number(6, 5).number(19, 12)),
        old(b'N', "object", 0, message()),
    ];
    let summary = File::of(trace(packets)).summary();
    assert_eq!((figures(&summary, "outer").self_s, figures(&summary, "request").total_s), (Some(3e-6), 7e-6));
    assert!(summary.ranges == 3 && summary.health.complete && has_note(&summary.health, "phase `N`"));
}

#[test]
fn every_report_of_a_loss_counts_but_that_of_a_sequences_first_packet() {
    let health = |more: Vec<Message>| {
        let first = packet(1).number(42, 1).number(13, CLEARED);
        File::of(trace([first].into_iter().chain(slice(1, "a", 1, 2)).chain(more))).summary().health
    };
    let stats = |buffer: Message| packet(1).with(35, message().with(1, buffer));
    let whole = health(vec![stats(message().number(1, 9)), packet(1).with(1, ""), packet(2).with(33, "")]);
    assert!(whole.complete && whole.codes == ["events_not_read"] && has_note(&whole, "ftrace"));
    let overwritten = health(vec![stats(message().number(3, 1)), stats(message().number(3, 4))]);
    assert!(!overwritten.complete && has_note(&overwritten, "`chunks_overwritten`: 4"));
    let [begin, end] = slice(1, "b", 3, 4).map(|packet| packet.number(13, NEEDS_STATE));
    let broken = health(vec![begin.number(42, 1), end]);
    assert!(broken.dropped == 2 && has_note(&broken, "lost packets; places: 1"));
    assert!(has_note(&health(vec![at(3, message().number(9, INSTANT).number(10, 77))]), "(unknown)"));
    assert!(has_note(&health(vec![Message(vec![0x5a, 0x7f])]), "damaged were dropped: 1"));
}

#[test]
fn packed_packets_are_read_and_machines_stay_apart() {
    let packets = |name, machine| trace(slice(1, name, 1, 3).map(|packet| packet.number(98, machine)));
    let mut zlib = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    zlib.write_all(&packets("a", 0).0).unwrap();
    let packed = [
        message().with(50, zlib.finish().unwrap()),
        message().with(133, crate::support::zstd(&packets("b", 5).0)),
    ];
    let summary = File::of(gzip(&trace(packed).0)).summary();
    assert_eq!([figures(&summary, "a").self_s, figures(&summary, "b").self_s], [Some(2e-9); 2]);
    assert_eq!(summary.health.processes.len(), 2);
}

#[test]
fn json_after_an_empty_line_is_no_packet() {
    for padding in 0..200 {
        let event = range(&"P".repeat(padding), "", 1, 2);
        assert_eq!(File::of(format!("\n[{event},{event}]")).summary().ranges, 2);
    }
}

fn export(source: &Path, max_size: Option<u64>) -> File {
    let file = File::of("");
    let mut output = Output::create(&file.path).unwrap();
    let options = tickline_export::Options { format: Format::Perfetto, window: Window::default(), max_size };
    tickline_export::export(&open(source).unwrap(), &options, &mut output).unwrap();
    output.commit().unwrap();
    file
}

/// The places at which two results differ. An export has a path and notes of its own.
fn differences(place: String, one: &Value, other: &Value) -> Vec<String> {
    match (one, other) {
        (Value::Object(members), Value::Object(_)) => (members.iter())
            .filter(|(key, _)| !["path", "paths", "notes", "codes"].contains(&key.as_str()))
            .flat_map(|(key, value)| differences(format!("{place}.{key}"), value, &other[key]))
            .collect(),
        (Value::Array(items), Value::Array(others)) if items.len() == others.len() => (0..items.len())
            .flat_map(|index| differences(format!("{place}[{index}]"), &items[index], &others[index]))
            .collect(),
        _ if one == other => Vec::new(),
        _ => vec![format!("{place} is {:.300}, not {:.300}", other.to_string(), one.to_string())],
    }
}

/// How the analyses of `source` differ from those of its export.
pub fn read_back(source: &Path) -> Vec<String> {
    fn compare<A: Analysis>(analysis: &A, paths: [&Path; 2]) -> Vec<String> {
        let [one, other] = paths.map(|path| json!(tickline_query::run(&open(path).unwrap(), analysis).ok()));
        differences(format!("{} of {}", A::NAME, paths[0].display()), &one, &other)
    }
    let exported = export(source, None);
    let paths = [source, &exported.path];
    let by = |by| compare(&Options { by, tree: by == By::Name, ..Options::default() }, paths);
    let others = [
        compare(&devices::Options::default(), paths),
        compare(&steps::Options::default(), paths),
        compare(&tickline_analysis::critical::Options::default(), paths),
        compare(&ranks::Options::default(), paths),
        compare(&memory::Options::default(), paths),
        compare(&tickline_analysis::stacks::Options::default(), paths),
    ];
    [By::Name, By::Thread, By::Shape, By::Step].map(by).into_iter().chain(others).flatten().collect()
}

fn rank(rank: u64) -> Vec<u8> {
    let call = with(range("cudaLaunchKernel", "cuda_runtime", 12, 2), json!({"args": {"correlation": 1}}));
    let kernel = range("ncclKernel_AllReduce", "kernel", 11, 20 + rank);
    let events = [
        range("ProfilerStep#3", "user_annotation", 0, 100),
        with(range("aten::mm", "cpu_op", 10, 10), json!({"args": {"Input Dims": [[2, 3], []]}})),
        range("crosses", "", 15, 10),
        call,
        with(kernel, json!({"pid": 0, "tid": 7, "args": {"correlation": 1, "device": rank}})),
        json!({"ph": "C", "cat": "c", "name": "loss", "pid": 100, "ts": -5, "args": {"value": 2}}),
        json!({"ph": "b", "name": "request", "pid": 100, "tid": 1, "ts": 1, "id": 1}),
        json!({"ph": "X", "name": "lost"}),
    ];
    json!({"distributedInfo": {"rank": rank, "world_size": 2}, "traceEvents": events}).to_string().into()
}

#[test]
fn our_export_reads_back_to_the_figures_of_its_source() {
    let job = folder_of(&[("a.json", &rank(0)), ("b.json", &rank(1))]);
    let recordings = [
        "v1-finished",
        "v2-finished",
        "v2-killed",
        "v2-samples",
        "v2-shed",
        "v2-devices-finished",
        "v2-devices-killed",
    ];
    let paths = recordings.map(|name| format!("tests/fixtures/{name}.tickline").into());
    let mut differences =
        Vec::from_iter(paths.iter().chain([&job.path().to_path_buf()]).flat_map(|path| read_back(path)));
    // An export starts where the shedding has left off.
    differences.retain(|text| !(text.contains("v2-shed") && text.contains("so_far_s")));
    assert!(differences.is_empty(), "{differences:#?}");
    assert_eq!(export(job.path(), None).summary().health.dropped, summary_of(&job).health.dropped);
}

#[test]
fn an_export_that_is_cut_anywhere_or_thinned_is_not_complete() {
    let events = Vec::from_iter((0..300).map(|index| range("op", "", 1000 * index, index)));
    let source = File::of_events(&events);
    let whole = std::fs::read(&export(&source.path, None).path).unwrap();
    for length in whole.len() / 2..whole.len() / 2 + 60 {
        let summary = File::of(&whole[..length]).summary();
        assert!(!summary.health.complete && (100..200).contains(&summary.ranges), "{length}");
    }
    let thinned = export(&source.path, Some(whole.len() as u64 / 2)).summary();
    assert!(!thinned.health.complete && has_note(&thinned.health, "exported with a loss"));
}
