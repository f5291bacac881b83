//! Samples that are made up, so that every figure is known exactly.

use std::fs;
use std::path::Path;

use tempfile::TempDir;
use tickline::range;
use tickline_analysis::stacks;
use tickline_analysis::summary::{Options, PartKind, Summary};
use tickline_format::block::{self, kind};
use tickline_format::entry::{self, End, Entry, Process, SyncPoint};
use tickline_format::layout::{MARKER, StreamFile};
use tickline_format::samples::{
    Definitions, Function, Language, Origin, Sample, SampledProcess, SampledThread, SamplesHead, State,
};
use tickline_format::segment;
use tickline_trace::model::Window;

use crate::support::*;

/// The stacks of [`definitions`].
const IMPORTING: u32 = 2;
const SOLVING: u32 = 4;
const SAVING: u32 = 6;

fn definitions(process: Process, tids: &[u32], began_us: u64) -> Definitions {
    let function = |name: &str, file: &str, language: Language, origin: Origin| Function {
        name: name.into(),
        file: file.into(),
        language: language.into(),
        origin: origin.into(),
    };
    let thread = |(number, &tid)| SampledThread { number, process: 1, tid, began_us, ..Default::default() };
    Definitions {
        functions: vec![
            function("<module>", "/app/train.py", Language::Python, Origin::User),
            function("_find_and_load", "<frozen importlib._bootstrap>", Language::Python, Origin::Import),
            function("solve", "/app/train.py", Language::Python, Origin::User),
            function("write", "/lib/libc.so.6", Language::Native, Origin::Library),
        ],
        stacks: [[1, 0, 1], [1, 1, 0], [3, 0, 7], [1, 2, 4], [5, 0, 8], [1, 3, 0]].concat(),
        processes: vec![SampledProcess { number: 1, process, began_us, is_root: true }],
        threads: (2..).zip(tids).map(thread).collect(),
        ..Definitions::default()
    }
}

/// A sample each 10 ms, for each of these stretches of so many milliseconds.
fn samples(mut at_us: u64, stretches: &[(u64, State, u32)]) -> Vec<Sample> {
    let each = stretches.iter().flat_map(|&(ms, state, stack)| (0..ms / 10).map(move |_| (state, stack)));
    let sample = |(state, stack)| {
        at_us += 10_000;
        Sample { at_us, state, stack }
    };
    each.map(sample).collect()
}

fn write_stream(
    folder: &Path,
    start: SyncPoint,
    defined: &Definitions,
    threads: &[(SamplesHead, Vec<Sample>)],
) {
    let boot = defined.processes.first().map(|first| first.process.boot.clone()).unwrap_or_default();
    let sampler = Process { launcher: true, sample_period_ns: Some(10_000_000), boot, ..Process::default() };
    let entries = |entries: Vec<Entry>| {
        let mut body = Vec::new();
        entry::encode(entries, &mut body);
        (kind::ENTRIES, Vec::new(), body)
    };
    let mut blocks = vec![entries(vec![Entry::Process(sampler.into()), Entry::Sync(start)])];
    blocks.push((kind::DEFINITIONS, Vec::new(), defined.to_bytes().unwrap()));
    blocks.extend(
        threads.iter().map(|(head, samples)| (kind::SAMPLES, head.to_bytes(), head.encode_body(samples))),
    );
    blocks.push(entries(vec![Entry::End(End { exited: true, failed: false })]));
    let mut bytes = segment::header();
    (0..)
        .zip(blocks)
        .for_each(|(sequence, (kind, head, body))| block::append(&mut bytes, kind, sequence, &head, &body));
    fs::write(StreamFile::Segment(0).path(folder, 1), bytes).unwrap();
}

const START: SyncPoint = SyncPoint {
    tick: 0,
    monotonic_ns: 5_000_000_000,
    boottime_ns: 5_000_000_000,
    wall_ns: 1 << 60,
    bracket_ticks: 0,
};

fn unmarked_process() -> Process {
    Process {
        pid: 40,
        command: vec!["python3".into(), "train.py".into()],
        boot: "a boot".into(),
        ..Process::default()
    }
}

/// A second of a program with no ranges. Its second thread waits throughout.
pub fn write() -> TempDir {
    let (folder, from_us) = (TempDir::new().unwrap(), START.monotonic_ns / 1000);
    let defined =
        Definitions { until_us: from_us + 1_000_000, ..definitions(unmarked_process(), &[40, 41], from_us) };
    let main = [
        (200, State::Running, IMPORTING),
        (400, State::Running, SOLVING),
        (100, State::Runnable, SOLVING),
        (300, State::Io, SAVING),
    ];
    let threads = [(2, samples(from_us, &main)), (3, samples(from_us, &[(10, State::Lock, SOLVING)]))];
    write_stream(
        folder.path(),
        START,
        &defined,
        &threads.map(|(thread, samples)| (SamplesHead { thread, from_us }, samples)),
    );
    fs::write(folder.path().join(MARKER), "").unwrap();
    folder
}

fn ms(seconds: f64) -> f64 {
    (seconds * 1e6).round() / 1e3
}

/// Each line's number, and its wall, main and running milliseconds.
fn lines(summary: &Summary) -> Vec<(u32, [f64; 3])> {
    let lines = summary.sampled.lines.iter();
    lines.map(|line| (line.line.unwrap(), [line.wall_s, line.main_s, line.running_s].map(ms))).collect()
}

pub fn check(folder: &Path) {
    let summary = summarize(folder);
    assert!(summary.health.complete && summary.wall_s == Some(1.0), "{summary:#?}");
    assert_eq!(lines(&summary), [(4, [1500.0, 500.0, 400.0]), (8, [300.0, 300.0, 0.0]), (1, [200.0; 3])]);
    let parts =
        summary.sampled.wall_parts.iter().map(|part| (part.kind, part.calls.as_deref(), ms(part.wall_s)));
    let expected = [
        (PartKind::StartUp, Some("train.py:1 <module>"), 200.0),
        (PartKind::Line, None, 500.0),
        (PartKind::Line, Some("write"), 300.0),
    ];
    assert_eq!(Vec::from_iter(parts), expected);
    let [main, waiter] = [0, 1].map(|thread| summary.threads[thread].states);
    assert_eq!(
        [main.running_s, main.runnable_s, main.io_s, main.sleep_s, waiter.lock_s],
        [0.6, 0.1, 0.3, 0.0, 1.0].map(Some)
    );
    let module = summary.sampled.functions.iter().find(|function| function.name == "<module>").unwrap();
    assert_eq!([module.self_s, module.total_s], [0.0, 2.0]);

    let window = Window { from: Some(150_000_000), to: Some(605_000_000), steps: None };
    let cut = summarize_with(folder, Options { window, ..Options::default() });
    assert_eq!(lines(&cut), [(4, [860.0, 405.0, 400.0]), (1, [50.0; 3])]);
    for (window, innermost) in [(Window::default(), "write"), (window, "solve")] {
        let stacks = tickline_query::run(&open(folder).unwrap(), &stacks::Options { window }).unwrap();
        assert!(stacks.threads.iter().map(|thread| &thread.frames[0].function).eq([innermost, "solve"]));
    }
}

#[test]
fn samples_hang_under_the_ranges_that_were_open_and_skip_a_pause() {
    let mut start = START;
    let folder = scripted(|script| {
        start.monotonic_ns = tickline_core::clock::scripted_ns(&script.clock);
        script.pass_ms(25);
        let outer = range!("outer");
        script.pass_ms(20);
        let inner = range!("inner");
        script.pass_ms(33);
        drop((inner, outer));
        script.pass_ms(2);
        tickline::pause();
        script.pass_ms(100);
        tickline::resume();
        script.pass_ms(20);
    });
    let (recorded, from_us) = (
        segment::writer_of(fs::File::open(&files(&folder, "seg")[0]).unwrap()).unwrap(),
        start.monotonic_ns / 1000,
    );
    let defined = definitions(recorded, &[tickline_core::thread_id()], from_us);
    let stretches =
        [(20, State::Running, IMPORTING), (30, State::Running, SOLVING), (150, State::Io, SAVING)];
    let threads = [(SamplesHead { thread: 2, from_us }, samples(from_us, &stretches))];
    let before = summarize(&folder);
    write_stream(folder.path(), SyncPoint { wall_ns: i64::MAX, ..start }, &defined, &threads);

    let summary = summarize_with(&folder, Options { tree: true, ..Options::default() });
    assert!(["outer", "inner"].iter().all(|name| figures(&summary, name) == figures(&before, name)));
    let own = |row: usize| {
        let calls = summary.tree.as_ref().unwrap()[row].sampled.iter().filter(|call| call.self_s > 0.0);
        Vec::from_iter(calls.map(|call| (&call.name[..], ms(call.self_s).round())))
    };
    // The inner range lasts from 45 to 78 ms, and its samples are at 50, 60 and 70 ms.
    assert_eq!([own(0), own(1)], [vec![("solve", 20.0)], vec![("(I/O)", 22.0), ("solve", 11.0)]]);
    let sampled_ms: f64 = summary.sampled.lines.iter().map(|line| ms(line.wall_s)).sum();
    assert!((sampled_ms - 100.0).abs() <= 10.0, "{sampled_ms} of the 100 ms that were not paused");
}

#[test]
fn no_numbers_in_a_samplers_stream_make_the_reader_fail() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..300 {
        let mut wild = |usual: u64| match random.u8(0..12) {
            0 => *random.choice(&[0, 1, 2, 7, u32::MAX.into(), 1 << 52, u64::MAX]).unwrap(),
            _ => usual,
        };
        let (folder, from_us) = (TempDir::new().unwrap(), START.monotonic_ns / 1000);
        let mut defined = definitions(unmarked_process(), &[40, wild(41) as u32], wild(from_us));
        defined.stacks.iter_mut().for_each(|number| *number = wild((*number).into()) as u32);
        (defined.earlier_functions, defined.earlier_stacks, defined.until_us) =
            (wild(0) as u32, wild(0) as u32, wild(from_us));
        defined
            .threads
            .iter_mut()
            .for_each(|thread| thread.ended_us = Some(wild(3)).filter(|&ended| ended != 3));
        let threads = [2, 3, 2].map(|thread| {
            let mut samples = samples(from_us, &[(20, State::Running, SOLVING), (20, State::Io, SAVING)]);
            samples.iter_mut().for_each(|sample| {
                (sample.at_us, sample.stack) = (wild(sample.at_us), wild(sample.stack.into()) as u32)
            });
            (SamplesHead { thread, from_us: wild(from_us) }, samples)
        });
        write_stream(folder.path(), START, &defined, &threads);
        let options = Options { tree: true, ..Options::default() };
        let summary = summarize_with(&folder, options.clone());
        assert!(summary.sampled.lines.iter().all(|line| line.wall_s > 0.0 && line.error_s.is_finite()));
        assert!(tickline_analysis::summary::text::render(&summary, &options, None, 80).contains("health"));
        assert!(
            tickline_query::run(&open(&folder).unwrap(), &stacks::Options::default()).unwrap().threads.len()
                <= 2
        );
        tickline_query::report(&open(&folder).unwrap(), Window::default(), Default::default()).unwrap();
    }
}
