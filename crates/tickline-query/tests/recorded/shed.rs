//! A recording that a size limit has shed, on a scripted clock. It is also one of the format's fixtures.

use std::fs::{self, File};
use std::path::Path;

use serde_json::json;
use tempfile::TempDir;
use tickline::clock::ScriptedClock;
use tickline::{AsyncRange, Domain, Error, IfExists, Recording, mark, range};
use tickline_analysis::summary::Options;
use tickline_core::Site;
use tickline_core::device::{self, Length, Span, Track, Writer};
use tickline_trace::model::Window;
use tickline_trace::model::health::Shed;

use crate::support::*;

const LIMIT: u64 = 8_000_000;

/// About 2 kB that do not compress, and are no range.
fn fill() {
    let noise: String = std::iter::repeat_with(fastrand::alphanumeric).take(3000).collect();
    mark!("filler"; noise = noise.as_str());
}

fn work(script: &Script, ranges: usize) {
    for _ in 0..ranges {
        let _work = range!("work");
        script.pass_ms(1);
    }
}

/// A launch, or its kernel of 1 ms, this many milliseconds into the recording.
fn on_device(is_kernel: bool, id: u64, start_ms: u64) -> Span {
    let (track, start) = (Track::new("CUDA", 0, "Test GPU", 7, ""), (1 << 50) + 2_000_000 * start_ms);
    let span = match is_kernel {
        true => Span::work(Site::of(device::KERNEL, b"kernel"), track, start, Length::Ns(1_000_000)),
        false => Span::call(Site::of(Domain::new("cuda_runtime"), b"launch"), 1, start, start + 2000),
    };
    span.correlated(id)
}

/// One stream is shed whole, and the next loses its first 10 ms and is killed 10 ms later.
pub fn write() -> TempDir {
    let (_turn, folder, clock) = (turn(), TempDir::new().unwrap(), ScriptedClock::new(2e9));
    let builder = || Recording::builder().clock(clock.clone()).if_exists(IfExists::Append);
    let recording = builder().start(&folder).unwrap();
    work(&Script { clock: clock.clone(), recording: &recording }, 100);
    (0..5000).for_each(|_| fill());
    recording.finish().unwrap();

    let recording = builder().max_size(LIMIT).start(&folder).unwrap();
    let (script, writer) =
        (Script { clock: clock.clone(), recording: &recording }, Writer::current().unwrap());
    let (_waits, outer, request) = (range!("waits"), range!("outer"), AsyncRange::new("request"));
    tickline::step(1);
    work(&script, 10);
    writer.write(&[on_device(false, 1, 101), on_device(true, 1, 102), on_device(false, 2, 109)]);
    writer.note("early", "an early note");
    writer.clock_error("kernels", 20_000);
    while files(&folder, "seg").len() < 2 {
        fill();
        (0..2).for_each(|_| recording.flush().unwrap());
    }
    fs::remove_file(&files(&folder, "seg")[0]).unwrap();

    work(&script, 2);
    tickline::step(2);
    script.recording.flush().unwrap();
    work(&script, 8);
    writer.write(&[on_device(true, 2, 111), on_device(false, 3, 113), on_device(true, 3, 114)]);
    drop((outer, request));
    let killed = copy_of(&folder);
    let ring = &files(&killed, "ring")[0];
    fs::write(ring, tickline_format::ring::snapshot(&mut File::open(ring).unwrap()).unwrap().pack().unwrap())
        .unwrap();
    killed
}

pub fn check(folder: &Path) {
    let summary = summarize(folder);
    let health = &summary.health;
    assert_eq!(health.shed, Some(Shed { ranges: 113, processes: 1, from_s: 0.11, to_s: 0.12 }));
    assert_eq!(
        (health.complete, health.intact, health.dropped, health.unmatched_ends),
        (false, true, 113, 0)
    );
    assert_eq!(
        ["work", "outer", "request"].map(|name| row(&summary, name)),
        [(10, 10.0, 10.0, 10.0), (1, 10.0, 10.0, 0.0), (1, 10.0, 10.0, -1.0)]
    );
    assert_eq!((row(&summary, "kernel").0, figures(&summary, "launch").device_s), (2, 0.001));
    assert!(has_note(health, "an early note") && health.clock_error_s.unwrap() >= 20e-6);
    assert_eq!((summary.steps.len(), summary.steps[0].step, summary.open[0].name.as_str()), (1, 2, "waits"));
    assert_eq!(summary.open[0].so_far_s, 0.02);
    let outer = events(folder).0.into_iter().find(|event| event.name == "outer").unwrap();
    assert_eq!((outer.start, outer.args), (110_000_000, json!({"shed_s": 0.01})));

    for (from_ms, to_ms, ranges) in [(0, 105, 0), (0, 112, 4), (115, 200, 6)] {
        let window = Window { from: Some(from_ms * 1_000_000), to: Some(to_ms * 1_000_000), steps: None };
        let narrowed = summarize_with(folder, Options { window, ..Options::default() });
        assert_eq!((narrowed.ranges, narrowed.health.dropped), (ranges, 113), "{from_ms} to {to_ms}");
    }
}

#[test]
fn a_reader_keeps_what_it_has_opened_while_that_is_shed() {
    let folder = copy_of(crate::fixture::folder(1, "shed"));
    let (inputs, whole) = (open(&folder).unwrap(), summarize(&folder));
    files(&folder, "seg").into_iter().for_each(|file| fs::remove_file(file).unwrap());
    assert_eq!(tickline_query::run(&inputs, &Options::default()).unwrap().ranges, whole.ranges);
}

#[test]
fn a_limit_that_cannot_work_replaces_nothing() {
    let folder = copy_of(crate::fixture::folder(1, "finished"));
    let refused = {
        let _turn = turn();
        Recording::builder().if_exists(IfExists::Replace).max_size(999_999).start(&folder)
    };
    assert!(matches!(refused, Err(Error::MaxSizeTooSmall { bytes: 999_999, .. })));
    assert_eq!(summarize(&folder).ranges, 7);
}
