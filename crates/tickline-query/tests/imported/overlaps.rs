//! Files that share some of their events, and runs that only look as if they did.

use serde_json::{Value, json};
use tickline_analysis::summary::{Options, Summary};

use crate::support::{folder_of, has_note, range, summary_of, with};

/// Ranges whose times are as uneven as measured ones.
fn run(seed: u64, pid: impl Into<Value>, count: u64) -> Vec<Value> {
    let (mut rng, pid) = (fastrand::Rng::with_seed(seed), json!({"pid": pid.into()}));
    let event = |index: u64| {
        let name = ["a", "b", "c"][index as usize % 3];
        with(range(name, "cpu_op", 1000 * index + rng.u64(..100), rng.u64(1..900)), pid.clone())
    };
    (0..count).map(event).collect()
}

fn file(events: &[Value]) -> Value {
    json!({ "traceEvents": events })
}

fn of_rank(rank: u32, events: &[Value]) -> Value {
    let header = json!({"distributedInfo": {"rank": rank}, "host_name": format!("node{rank}")});
    with(file(events), header)
}

fn read(files: &[&Value]) -> Summary {
    let texts: Vec<_> =
        (0..).zip(files).map(|(index, file)| (format!("{index}.json"), file.to_string())).collect();
    summary_of(&folder_of(&Vec::from_iter(texts.iter().map(|(name, text)| (&**name, text.as_bytes())))))
}

/// The number of ranges, `complete`, and the number of traces that were read.
fn outcome(files: &[&Value]) -> (u64, bool, usize) {
    let summary = read(files);
    (summary.ranges, summary.health.complete, summary.health.processes.len())
}

/// As a script does it, in floats.
fn shifted(events: &[Value], by_us: f64) -> Vec<Value> {
    let shift = |event: &Value| with(event.clone(), json!({"ts": event["ts"].as_f64().unwrap() + by_us}));
    events.iter().map(shift).collect()
}

fn counter(value: u64) -> Vec<Value> {
    vec![json!({"ph": "C", "name": "queue", "pid": 0, "ts": 5, "args": {"value": value}})]
}

#[test]
fn a_merged_file_without_launches_counts_once_beside_its_parts() {
    let (first, second) = (of_rank(0, &run(0, 10, 100)), of_rank(1, &run(1, 11, 100)));
    for merged in [
        file(&[run(0, 10, 100), run(1, 11, 100)].concat()),
        file(&[run(0, 10, 100), run(1, 10, 100)].concat()),
        of_rank(0, &[run(0, "rank0 10", 100), run(1, "rank1 11", 100)].concat()),
    ] {
        assert_eq!(outcome(&[&merged, &first]), (200, true, 1));
        assert!(has_note(&read(&[&merged, &first]).health, "1.json is a duplicate of"));
    }
    for merged in [
        file(&[run(0, 10, 100), run(1, 11, 100)].concat()),
        of_rank(0, &[run(0, "rank0 10", 100), run(1, "rank1 11", 100)].concat()),
    ] {
        assert_eq!(outcome(&[&merged, &second]), (200, true, 1));
        assert_eq!(outcome(&[&merged, &first, &second]), (200, true, 2));
        // A third rank that looks like the first is not in it.
        assert_eq!(outcome(&[&merged, &first, &second, &of_rank(2, &run(0, 10, 100))]), (300, true, 3));
    }
}

#[test]
fn a_copy_with_more_or_fewer_events_counts_once() {
    let events = run(0, 10, 6000);
    let whole = with(of_rank(0, &events), json!({"baseTimeNanoseconds": 1_000_000_000}));
    let filtered = Vec::from_iter(events.iter().filter(|event| event["name"] == "b").cloned());
    for copy in [[events.clone(), counter(1)].concat(), filtered, events[3000..3050].to_vec()] {
        assert_eq!(outcome(&[&file(&copy), &whole]), (6000, true, 1));
    }
    let tiny = &events[..2];
    assert_eq!(outcome(&[&file(tiny), &file(&[tiny, &counter(1)].concat())]), (2, true, 1));
}

#[test]
fn files_that_share_events_and_each_have_their_own_are_not_complete() {
    let events = run(0, 10, 300);
    let summary = read(&[&file(&events[..200]), &file(&events[100..])]);
    assert!(summary.ranges == 400 && !summary.health.complete && has_note(&summary.health, "count twice"));
    assert_eq!(outcome(&[&file(&events[..200]), &file(&events[100..]), &file(&events)]), (300, true, 1));
}

#[test]
fn a_loss_is_not_left_out_with_the_file_that_tells_of_it() {
    let events = run(0, 10, 100);
    let lossy = with(file(&events), json!({"viztracer_metadata": {"overflow": true}}));
    assert_eq!(outcome(&[&lossy, &file(&[events, counter(1)].concat())]), (100, false, 1));

    let (first, second) = (run(0, 10, 100), run(1, 11, 100));
    let merged = with(lossy, file(&[&first[..], &second].concat()));
    assert_eq!(outcome(&[&merged, &of_rank(0, &first), &of_rank(1, &second)]), (200, true, 2));
}

#[test]
fn other_ranks_processes_and_runs_are_read_whatever_they_share() {
    let (long, short) = (run(0, 10, 200), run(0, 10, 100));
    for (first, second) in [
        (of_rank(0, &long), of_rank(1, &short)),
        (file(&long), file(&run(0, 11, 100))),
        (of_rank(0, &long), of_rank(1, &shifted(&short, 5e6))),
        (file(&long), file(&shifted(&run(1, 10, 100), 5e6))),
        (file(&long), file(&[&long[..5], &run(1, 10, 100)[5..]].concat())),
    ] {
        let summary = read(&[&first, &second]);
        assert_eq!((summary.ranges, summary.health.notes.iter().count()), (300, 0));
    }
    let with_counter = |value| file(&[&long[..2], &counter(value)].concat());
    assert_eq!(outcome(&[&with_counter(1), &with_counter(2)]), (4, true, 2));
}

#[test]
fn a_copy_with_shifted_times_counts_once() {
    let uneven = |(index, event)| shifted(&[event], f64::from(index % 1000) / 1000.0).remove(0);
    let events = Vec::from_iter((0..).zip(run(0, 10, 3000)).map(uneven));
    let based = |events, base: u64| with(file(events), json!({"baseTimeNanoseconds": base}));
    let filtered = Vec::from_iter(events.iter().filter(|event| event["name"] == "b").cloned());
    for copy in [
        file(&shifted(&events, 12_345.678)),
        file(&shifted(&events, 1.7e15)),
        file(&shifted(&filtered, -50.0)),
        file(&shifted(&events[2000..2030], -2e6)),
        file(&shifted(&events[2000..2030], 1.7e15)),
        based(&events, 2_000_000_000),
    ] {
        assert_eq!(outcome(&[&based(&events, 1_000_000_000), &copy]), (3000, true, 1));
    }
    // Each rank was moved by its own amount before they were joined.
    let (first, second) = (run(0, 10, 100), run(1, 11, 100));
    let merged = file(&[shifted(&first, 7.5), shifted(&second, -300.25)].concat());
    assert_eq!(outcome(&[&merged, &of_rank(0, &first), &of_rank(1, &second)]), (200, true, 2));
}

#[test]
fn a_few_events_of_a_large_trace_count_once_or_are_in_doubt() {
    let from_zero = run(0, 10, 20_000);
    let dated = shifted(&from_zero, 4e12);
    let (whole_from_zero, whole_dated) = (file(&from_zero), file(&dated));
    for count in [1, 3] {
        assert_eq!(outcome(&[&whole_dated, &file(&dated[7000..][..count])]), (20_000, true, 1));
    }
    assert_eq!(outcome(&[&whole_from_zero, &file(&from_zero[7000..7025])]), (20_000, true, 1));
    let doubtful = read(&[&whole_from_zero, &file(&from_zero[7000..7003])]);
    assert!(doubtful.ranges == 20_003 && !doubtful.health.complete);
    assert!(has_note(&doubtful.health, "may count twice"));
    assert_eq!(outcome(&[&whole_from_zero, &file(&run(1, 10, 25))]), (20_025, true, 2));

    // Without its name, a device's row is taken for another process.
    let label = |kind, name| json!({"ph": "M", "name": kind, "pid": 5, "tid": 1, "args": {"name": name}});
    let (work, labels) =
        (run(1, 5, 50), [label("process_name", "/device:GPU:0"), label("thread_name", "Stream #1")]);
    let with_device = file(&[&from_zero[..50], &work, &labels].concat());
    assert_eq!(outcome(&[&with_device, &file(&work)]), (100, true, 1));
}

#[test]
fn a_recording_counts_once_beside_an_export_that_does_not_name_it() {
    let [recording, other, export] = ["v1-finished.tickline", "v1-shed.tickline", "v1-finished.json"]
        .map(|name| std::path::Path::new("tests/fixtures").join(name));
    let summary = |paths: &[&std::path::PathBuf]| {
        let inputs =
            tickline_import::Inputs::open(&Vec::from_iter(paths.iter().copied().cloned()), |_, _| None);
        tickline_query::run(&inputs.unwrap(), &Options::default()).unwrap()
    };
    let (alone, both) = (summary(&[&recording]), summary(&[&export, &recording]));
    assert_eq!(json!([both.ops, both.health.processes]), json!([alone.ops, alone.health.processes]));
    assert!(both.health.complete && has_note(&both.health, "v1-finished.json is a duplicate"));
    assert_eq!(summary(&[&export, &other]).ranges, summary(&[&export]).ranges + summary(&[&other]).ranges);
}

#[test]
fn a_crop_that_counts_from_zero_counts_once_beside_its_recording() {
    let mut random = fastrand::Rng::with_seed(1);
    let (clock, folder) = (tickline::clock::ScriptedClock::new(1e9), tempfile::tempdir().unwrap());
    let recording =
        tickline::Recording::builder().clock(clock.clone()).start(folder.path().join("run")).unwrap();
    let (mut crop, mut start_us) = (Vec::new(), 0);
    for index in 0..20_000 {
        let (length_us, _work) = (random.u64(1..900), tickline::range!("work"));
        clock.advance(std::time::Duration::from_micros(length_us));
        if (9000..9040).contains(&index) {
            crop.push(with(range("work", "", start_us, length_us), json!({"pid": std::process::id()})));
            start_us += length_us;
        }
    }
    recording.finish().unwrap();
    std::fs::write(folder.path().join("crop.json"), file(&crop).to_string()).unwrap();
    let summary = summary_of(&folder);
    assert!(summary.ranges == 20_000 && summary.health.complete, "{:?}", summary.health);
}

#[test]
fn a_short_window_with_the_same_base_time_is_no_chance() {
    let events = run(1, 7, 300);
    let dated =
        |events: &[Value]| with(file(events), json!({"baseTimeNanoseconds": 1_700_000_000_000_000_000_u64}));
    assert_eq!(outcome(&[&dated(&events), &dated(&events[100..105])]), (300, true, 1));
}

#[test]
fn a_window_whose_ranges_are_cut_at_its_edges_counts_once_beside_the_whole() {
    let around =
        |start, end| vec![with(range("all", "cpu_op", start, end - start), json!({"pid": 10, "tid": 2}))];
    let ranges = run(0, 10, 300);
    let whole = file(&[around(0, 300_000), ranges.clone()].concat());
    let cut_short = with(ranges[200].clone(), json!({"dur": 0.5}));
    let window = file(&[around(100_000, 200_200), ranges[100..200].to_vec(), vec![cut_short]].concat());
    assert_eq!(outcome(&[&whole, &window]), (301, true, 1));
    let with_its_own = file(&[&ranges[100..200], &run(1, 10, 300)[200..201]].concat());
    assert_eq!(outcome(&[&whole, &with_its_own]), (402, false, 2));
}
