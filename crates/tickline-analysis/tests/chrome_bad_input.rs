//! Files as people really have them, and files that are no traces.

mod chrome_support;

use std::fs;
use std::io::Write;
use std::os::fd::AsRawFd;

use chrome_support::{File, Log, figures, gzip, has_note, open, range, with};
use serde_json::{Value, json};
use tickline_analysis::model::Window;
use tickline_analysis::summary::{Options, Summary, summarize};

fn trace(events: u64) -> Value {
    json!({"traceEvents": (0..events).map(|index| range("op", "", index * 10, 5)).collect::<Vec<_>>()})
}

/// A file of three events, the second of which has `members` as they are.
fn around(members: &[u8]) -> File {
    let (first, last) = (range("first", "", 0, 1), range("last", "", 20, 1));
    let (before, after) = (format!(r#"[{first},{{"ph":"X","ts":10,"dur":1,"#), format!("}},\n{last}]"));
    File::of([before.as_bytes(), members, after.as_bytes()].concat())
}

#[test]
fn the_way_a_file_is_saved_changes_nothing() {
    let (line, pretty) = (trace(50).to_string(), format!("{:#}", trace(50)));
    let (start, rest) = pretty.as_bytes().split_at(1000);
    let expected = File::of(&line).log().ranges;
    assert_eq!(expected.len(), 50);
    for bytes in [
        pretty.replace('\n', "\r\n").into_bytes(),
        format!("\u{feff}\n {line}\n\n").into_bytes(),
        gzip(format!("\u{feff}{pretty}").as_bytes()),
        [gzip(start), gzip(rest)].concat(),
        line.replace("}]", "},]").into_bytes(),
    ] {
        let log = File::of(bytes).log();
        assert_eq!((&log.ranges, log.health.complete), (&expected, true));
    }
}

#[test]
fn truncated_gzip_gives_its_intact_part() {
    let bytes = gzip(trace(20_000).to_string().as_bytes());
    let summary = File::of(&bytes[..bytes.len() / 2]).summary();
    assert!((9_000..11_000).contains(&summary.ranges), "{}", summary.ranges);
    assert!(!summary.health.complete && has_note(&summary.health, "gzip data is cut off"));
}

#[test]
fn valid_names_come_back_unchanged() {
    let names = ["say \"hi\", \\n", "C:\\dir\\", "two\nlines\u{1b}[31m", "𝄞 é"];
    let events: Vec<_> = (0..).zip(names).map(|(ts, name)| range(name, "", ts, 1)).collect();
    let log = File::of_events(&events).log();
    assert!(log.ranges.iter().map(|range| &range.name).eq(names));
    assert_eq!(log.health.notes.iter().count(), 0);
}

#[test]
fn a_name_that_its_writer_did_not_escape_is_repaired_with_a_note() {
    let cases: [(&[u8], &str); 8] = [
        (br#"say "hi" twice"#, "say \"hi\" twice"),
        (br#"f("a", "b")"#, "f(\"a\", \"b\")"),
        (br#"ends in ""#, "ends in \""),
        (br"C:\Users\x.py", r"C:\Users\x.py"),
        (br"C:\Users\", r"C:\Users\"),
        (b"tab\tand\nline\x1b", "tab\tand\nline\u{1b}"),
        (br"half \ud83d pair", "half \u{fffd} pair"),
        (b"caf\xe9", "caf\u{fffd}"),
    ];
    for (written, name) in cases {
        for after in [&br#"", "tid": 2"#[..], b"\""] {
            let log = around(&[br#""name":""#, written, after].concat()).log();
            assert_eq!(
                log.ranges.iter().map(|range| &range.name).collect::<Vec<_>>(),
                ["first", name, "last"]
            );
            assert_eq!((log.health.complete, log.health.notes.iter().count()), (true, 1), "{name}");
        }
    }
}

#[test]
fn numbers_that_json_lacks_are_kept_as_text() {
    let log = around(br#""args":{"a":NaN,"b":[-Infinity, inf],"c":1e999,"d":0.1}"#).log();
    assert_eq!(log.ranges[1].args, json!({"a": "NaN", "b": ["-Infinity", "inf"], "c": "1e999", "d": 0.1}));
}

#[test]
fn a_windows_path_beside_the_events_costs_none_of_them() {
    let text =
        format!(r#"{{"traceName": "C:\Users\me\x.json", "traceEvents": [{}]}}"#, range("op", "", 0, 1));
    let summary = File::of(text).summary();
    assert_eq!((summary.ranges, summary.health.complete), (1, true));
}

#[test]
fn an_event_past_repair_costs_only_itself() {
    for members in
        [&br#""name":?"#[..], b"\0\0\0\0", br#""args":{"a":[1,2"#, br#""name":"a"]"#, br#""name":"a"#]
    {
        let summary = around(members).summary();
        assert_eq!((figures(&summary, "first").count, figures(&summary, "last").count), (1, 1));
        assert_eq!((summary.ranges, summary.health.dropped, summary.health.complete), (2, 1, false));
        assert!(has_note(&summary.health, "the first at byte 69"), "{:?}", summary.health.notes);
    }
}

#[test]
fn events_that_cannot_be_placed_are_counted() {
    let summary = File::of(
        r#"[{"ph":"X","ts":1,"dur":2}, {"ph":"X","ts":1,"dur":-1}, {"ph":"X","ts":1}, {"ph":"B"}, 7, {},
            {"ph":"X","ts":1e300,"dur":1}, {"ph":"X","ts":4e15,"dur":4e15}, {"ts":1}, {"ph":"P"}, {"ph":"P"}]"#,
    )
    .summary();
    assert_eq!((summary.ranges, summary.health.dropped, summary.health.complete), (1, 7, false));
    assert!(has_note(&summary.health, "phase `P` are not read: 2"));
}

#[test]
fn the_most_extreme_times_overflow_nothing() {
    let kernel = r#"{"ph":"X","cat":"kernel","ts":-4.6e15,"dur":4.6e15,"args":{"correlation":1}}"#;
    let call = r#"{"ph":"X","cat":"cuda_runtime","tid":1,"ts":0,"dur":1,"args":{"correlation":1}}"#;
    let edges = r#"{"ph":"B","name":"all","tid":1,"ts":-4.6e15},{"ph":"E","tid":1,"ts":4.6e15}"#;
    let text = format!(
        r#"{{"baseTimeNanoseconds":4e18,"traceEvents":[{kernel},{kernel},{kernel},{call},{edges}]}}"#
    );
    let summary = File::of(text).summary();
    assert_eq!(figures(&summary, "all").total_s, 9.2e9);
    assert!(has_note(&summary.health, "not attributed") && has_note(&summary.health, "base time"));
}

#[test]
fn a_second_document_is_not_lost_silently() {
    let summary = File::of(format!("{0}\n{0}", trace(2))).summary();
    assert!(!summary.health.complete && has_note(&summary.health, "goes on after its JSON"));
}

#[test]
fn a_huge_value_after_the_events_costs_none_of_them() {
    let text =
        format!(r#"{{"traceEvents":[{}],"source":"{}"}}"#, range("op", "", 0, 1), "x".repeat(65 << 20));
    let summary = File::of(text).summary();
    assert!(summary.ranges == 1 && has_note(&summary.health, "limit of 64 MiB"));
}

#[test]
fn what_is_no_trace_gets_an_error_with_file_place_and_cause() {
    let deep = format!(r#"[{},{{"args":{{"a":{}"#, range("first", "", 0, 1), "[".repeat(100_000));
    let long = format!(r#"{{"traceEvents":[{{"name":"{}"}}]}}"#, "x".repeat(65 << 20));
    for (text, message) in [
        ("", "is not a trace: it is empty"),
        (" \n", "is not a trace: it is empty"),
        ("\nname,ts\n", "byte 1 is 'n'"),
        (r#"{"ranges": 3}"#, "ends at byte 12 has no `traceEvents` array"),
        (r#"{"traceEvents": 3}"#, "has no `traceEvents` array"),
        (r#"[{"name": "a"}, 2]"#, "up to byte 17, its array holds no event"),
        (r#"{"deviceProperties": [{"id""#, "at byte 27: it ends before its first event"),
        (&deep, "at byte 69: a value there nests deeper than 200 levels"),
        (&long, "at byte 16: an event there is longer than 64 MiB"),
    ] {
        let error = File::of(text).error();
        assert!(error.contains("trace.json") && error.contains(message), "{error}");
    }
}

#[test]
fn a_folder_gives_its_traces_in_natural_order_and_names_the_rest() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| fs::write(folder.path().join(name), text).unwrap();
    write("notes.txt", "ran on Tuesday");
    write("config.json", r#"{"batch": 8}"#);
    assert!(open(folder.path()).err().unwrap().to_string().contains("no Chrome JSON trace"));

    ["rank10.json", "rank2.json", "a.json"].iter().for_each(|name| write(name, &trace(3).to_string()));
    let mut labels = Vec::new();
    let health = open(folder.path()).unwrap().visit(Default::default(), |trace| {
        labels.push(trace.label.clone());
        Ok::<_, tickline_analysis::Error>(Default::default())
    });
    assert_eq!(labels, ["a.json", "rank 2", "rank 10"]);
    assert!(health.is_ok_and(|health| health.complete && has_note(&health, "config.json, notes.txt")));

    write("rank3.json", "");
    write("rank4.json", &format!(r#"{{"traceEvents":[{},{{"a":{}"#, trace(999), "[".repeat(300)));
    let summary = summarize(&open(folder.path()).unwrap(), &Options::default()).unwrap();
    assert_eq!((summary.ranges, summary.health.complete), (9, false));
    assert!(has_note(&summary.health, "rank3.json") && has_note(&summary.health, "rank4.json"));
}

#[test]
fn a_pipe_can_be_read_in_several_passes() {
    let (reader, mut writer) = std::io::pipe().unwrap();
    let feeder = std::thread::spawn(move || writer.write_all(trace(5_000).to_string().as_bytes()));
    let inputs = open(format!("/dev/fd/{}", reader.as_raw_fd()).as_ref()).unwrap();
    assert_eq!(summarize(&inputs, &Options::default()).unwrap().ranges, 5_000);
    assert_eq!(Log::of(&inputs, Window::default()).ranges.len(), 5_000);
    feeder.join().unwrap().unwrap();
}

#[test]
fn a_lone_file_is_parsed_once_for_the_same_needs() {
    let file = File::of(trace(3).to_string());
    let inputs = file.inputs();
    let first = Log::of(&inputs, Window::default());
    fs::remove_file(&file.path).unwrap();
    assert_eq!((Log::of(&inputs, Window::default()).ranges, 3), (first.ranges.clone(), first.ranges.len()));
}

#[test]
fn a_key_without_a_value_gets_null_and_a_note() {
    let log = around(br#""args":{"a": ,"b":"x","c":{"d":},"e": }"#).log();
    assert_eq!(log.ranges[1].args, json!({"a": null, "b": "x", "c": {"d": null}, "e": null}));
    assert!(log.health.complete && has_note(&log.health, "a missing value) were repaired: 1"));

    let events = trace(2)["traceEvents"].to_string();
    let text = format!(r#"{{"a": ,"distributedInfo":{{"desc": ,"rank":3}},"traceEvents":{events},"b": }}"#);
    let Summary { ranges, health, .. } = File::of(text).summary();
    assert_eq!((ranges, health.complete, health.processes[0].rank), (2, true, Some(3)));
}

#[test]
fn zeros_after_gzip_are_padding_unless_more_follows() {
    let whole = gzip(trace(3).to_string().as_bytes());
    for (after, complete) in [(vec![0], true), (vec![0; 100_000], true), (vec![0, 0, 1], false)] {
        let summary = File::of([&whole[..], &after].concat()).summary();
        assert_eq!((summary.ranges, summary.health.complete), (3, complete));
    }
}

#[test]
fn an_empty_array_is_an_empty_trace() {
    for text in ["[]", " [\n]\n", r#"{"traceEvents":[]}"#] {
        let summary = File::of(text).summary();
        assert!(
            summary.ranges == 0 && summary.health.complete && has_note(&summary.health, "holds no events")
        );
    }
}

#[test]
fn the_error_for_what_is_no_json_tells_of_the_pipe() {
    assert!(File::of(b"\xfd7zXZ\0").error().contains("converted and piped in with `-`"));
}

#[test]
fn what_an_export_of_ours_lacks_is_a_loss() {
    for key in ["left_out", "incomplete"] {
        let summary = File::of(with(trace(1), json!({"tickline": {key: "9 ranges"}})).to_string()).summary();
        assert!(!summary.health.complete && has_note(&summary.health, "exported with a loss: 9 ranges"));
    }
}

fn folder_of(files: &[(&str, &[u8])]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, bytes) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
    folder
}

fn summary_of(folder: &tempfile::TempDir) -> Summary {
    summarize(&open(folder.path()).unwrap(), &Options::default()).unwrap()
}

#[test]
fn in_a_folder_a_json_file_that_is_no_json_is_a_loss_and_other_json_is_not() {
    let good = trace(3).to_string();
    let cases: [(&str, &[u8], bool); 10] = [
        ("b.json", &[0; 4096], false),
        ("b.json.gz", &[0; 4096], false),
        ("b.json.gz", &gzip(b"Killed"), false),
        ("b.json", b"{\"schemaVersion\": 1,\0\0\0\0", false),
        ("b.json", b"[\0\0\0\0", false),
        ("b.json", br#"["a", "b"]"#, true),
        ("b.json", br#"[1, [2], {"a": 3}]"#, true),
        ("b.json", b"null\n", true),
        ("b.bin", &[0; 4096], true),
        ("._a.json", b"\0\x05\x16\x07", true),
    ];
    for (name, bytes, complete) in cases {
        let summary = summary_of(&folder_of(&[("a.json", good.as_bytes()), (name, bytes)]));
        assert_eq!((summary.ranges, summary.health.complete), (3, complete), "{}", bytes.escape_ascii());
        assert!(has_note(&summary.health, name));
    }
}

#[test]
fn a_trace_beside_its_gzip_copy_counts_once() {
    let text = trace(3).to_string().into_bytes();
    let packed = gzip(&text);
    let summary =
        summary_of(&folder_of(&[("t.json", &text), ("t.json.gz", &packed), ("u.json.gz", &packed)]));
    assert_eq!((summary.ranges, summary.health.complete), (6, true));
    assert!(has_note(&summary.health, "as a copy") && has_note(&summary.health, ": t.json.gz"));
}

#[test]
fn subfolders_are_searched_only_without_a_trace_above_them_and_not_through_links() {
    let text = trace(3).to_string().into_bytes();
    let folder = folder_of(&[
        ("run/plugins/profile/date/t.json", &text),
        ("other/t.json", &text),
        ("other/old/t.json", &text),
        ("1/2/3/4/5/6/t.json", &text),
    ]);
    std::os::unix::fs::symlink(folder.path().join("run"), folder.path().join("latest")).unwrap();
    let summary = summary_of(&folder);
    assert_eq!((summary.ranges, summary.health.complete), (6, true));
    assert!(has_note(&summary.health, ": other, run/plugins/profile/date"));
    assert!(has_note(&summary.health, ": 1/2/3/4/5/6, latest, other/old"));
}
