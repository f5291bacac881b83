//! Launches and device work, written late and in no order.

use std::path::Path;

use serde_json::json;
use tickline::{Domain, range};
use tickline_analysis::devices;
use tickline_analysis::gpu;
use tickline_analysis::summary::{By, Options, Summary};
use tickline_core::Site;
use tickline_core::device::{self, Detail, Length, Span, Track, Writer};
use tickline_trace::model::Window;

use crate::support::*;

/// The tick of a scripted recording, this many microseconds in.
fn at(microseconds: u64) -> u64 {
    (1 << 50) + 2000 * microseconds
}

fn call_on(tid: u32, name: &str, id: u64, start_us: u64, end_us: u64) -> Span {
    let name = Site::of(Domain::new("cuda_runtime"), name.as_bytes());
    Span::call(name, tid, at(start_us), at(end_us)).correlated(id)
}

fn launch(id: u64, start_us: u64) -> Span {
    call_on(tickline_core::thread_id(), "cudaLaunchKernel", id, start_us, start_us + 10)
}

fn kernel(track: Track, name: &str, id: u64, start_us: u64, length_us: u64) -> Span {
    let name = Site::of(device::KERNEL, name.as_bytes());
    Span::work(name, track, at(start_us), Length::Ns(1000 * length_us)).correlated(id)
}

fn stream(number: u64) -> Track {
    Track::new("CUDA", 0, "Test GPU", number, "")
}

fn write(spans: &[Span]) {
    Writer::current().unwrap().write(spans);
}

/// Device and self device microseconds.
fn device_us(summary: &Summary, name: &str) -> [u64; 2] {
    let figures = figures(summary, name);
    [figures.device_s, figures.self_device_s].map(|seconds| (seconds * 1e6).round() as u64)
}

fn gpu_of(folder: impl AsRef<Path>) -> gpu::Gpu {
    tickline_query::run(&open(folder).unwrap(), &devices::Options::default()).unwrap()
}

pub fn program(script: &Script) {
    let (compute, copies) = (stream(7), Track::new("CUDA", 0, "Test GPU", 8, "copies"));
    let step = range!("step");
    for name in ["matmul", "upload"] {
        let _operator = tickline::Range::new(name);
        script.pass_ms(1);
    }
    step.end();
    script.pass_ms(8);
    let matmul = kernel(compute, "_Z4gemmIfEvPT_", 1, 1500, 3000);
    write(&[matmul.with(Detail::Grid, &[64, 2, 1]).with(Detail::Block, &[128, 1, 1])]);
    script.recording.flush().unwrap();
    let copy = Span::work(Site::of(device::COPY, b"Memcpy HtoD"), copies, at(1200), Length::Ticks(1_000_000));
    write(&[
        copy.correlated(2).with(Detail::Bytes, &[4096]),
        call_on(tickline_core::thread_id(), "cudaMemcpyAsync", 2, 1100, 1150),
        call_on(tickline_core::thread_id(), "cuLaunchKernel", 1, 102, 108),
        launch(1, 100),
        Span::range(Site::of(device::RANGE, b"forward"), compute, at(1400), Length::Ns(3_200_000)),
    ]);
    let writer = Writer::current().unwrap();
    writer.lose("dropped", 3, "records that the driver dropped");
    writer.clock_error("kernels", 20_000);
    writer.note("remarked", "a note");
}

pub fn check(folder: &Path) {
    let summary = summarize(folder);
    let names = ["step", "matmul", "upload", "cudaLaunchKernel", "cuLaunchKernel"];
    assert_eq!(
        names.map(|name| device_us(&summary, name)),
        [[3500, 0], [3000; 2], [500; 2], [3000, 0], [0; 2]]
    );
    assert_eq!(row(&summary, "matmul"), (1, 1.0, 1.0, 0.99));
    assert_eq!(row(&summary, "forward").1, 3.2);
    let health = &summary.health;
    assert_eq!((health.complete, health.dropped, health.unmatched_ends), (false, 3, 0));
    assert!(has_note(health, "records that the driver dropped: 3") && has_note(health, "a note"));
    assert!(health.clock_error_s.unwrap() >= 20e-6);

    let gpu = gpu_of(folder);
    assert_eq!(
        (gpu.device_s, gpu.devices[0].name.as_str(), gpu.devices[0].streams.len()),
        (0.0035, "Test GPU", 2)
    );
    assert_eq!(
        [&gpu.kernels[0].name, &gpu.kernels[0].operators[0].name],
        ["void gemm<float>(float*)", "matmul"]
    );
    let events = events(folder).0;
    let matmul = events.iter().find(|event| event.name.contains("gemm")).unwrap();
    assert_eq!((matmul.start, matmul.end), (1_500_000, 4_500_000));
    assert_eq!(
        matmul.args,
        json!({"device": 0, "stream": 7, "correlation": 1, "grid": [64, 2, 1], "block": [128, 1, 1]})
    );
}

#[test]
fn shuffled_launches_of_several_threads_each_find_their_range() {
    const LAUNCHES: u64 = 30_000;
    let folder = scripted(|script| {
        let (tracks, mut spans) = ([stream(1), stream(2)], Vec::new());
        for id in 1..=LAUNCHES {
            let _range = tickline::Range::new(["even", "odd"][id as usize % 2]);
            let (tid, start) =
                (if id % 3 == 0 { u32::MAX } else { tickline_core::thread_id() }, 1000 * (id - 1));
            spans.push(call_on(tid, "cudaLaunchKernel", id, start, start + 1000));
            spans.push(kernel(tracks[id as usize % 2], "k", id, start + 50_000, 1 + id % 2));
            script.pass_ms(1);
        }
        script.pass_ms(100);
        fastrand::Rng::with_seed(1).shuffle(&mut spans);
        std::thread::scope(|scope| spans.chunks(25_000).for_each(|part| drop(scope.spawn(|| write(part)))));
    });
    let summary = summarize(&folder);
    assert_eq!([device_us(&summary, "even"), device_us(&summary, "odd")], [[10_000; 2], [20_000; 2]]);
    assert_eq!(["k", "cudaLaunchKernel"].map(|name| figures(&summary, name).count), [LAUNCHES; 2]);
    assert!(summary.health.complete && summary.health.notes.iter().count() == 0, "{:?}", summary.health);
}

#[test]
fn a_graph_shares_one_launch_and_work_without_one_is_kept() {
    let folder = scripted(|script| {
        let (track, replay) = (stream(1), range!("replay"));
        script.pass_ms(1);
        replay.end();
        write(&[call_on(tickline_core::thread_id(), "cudaGraphLaunch", 5, 10, 20)]);
        for (id, name) in [(5, "node"), (6, "stray")] {
            write(&(0..24).map(|node| kernel(track, name, id, 100 * id + node, 1)).collect::<Vec<_>>());
        }
    });
    let (summary, gpu) = (summarize(&folder), gpu_of(&folder));
    assert_eq!((device_us(&summary, "replay"), figures(&summary, "stray").count), ([24; 2], 24));
    assert_eq!((gpu.launches[0].call_count, gpu.launches[0].queueing.count), (1, 24));
    assert!(has_note(&summary.health, "belong to no host range: 24"));
}

#[test]
fn replays_of_a_large_graph_find_their_ranges_however_far_the_host_is_ahead() {
    const NODES: u64 = 1000;
    const REPLAYS: u64 = 80;
    for delay_us in [20, 50_000] {
        let folder = scripted(|script| {
            let track = stream(1);
            for id in 1..=REPLAYS {
                let _range = tickline::Range::new(if id % 4 == 0 { "fourth" } else { "other" });
                script.pass_ms(1);
            }
            script.pass_ms(100);
            for id in (1..=REPLAYS).rev() {
                let start = 1000 * (id - 1);
                write(&[call_on(tickline_core::thread_id(), "cudaGraphLaunch", id, start + 1, start + 10)]);
                let node = |node| kernel(track, "node", id, start + delay_us + node, 1);
                write(&(0..NODES).map(node).collect::<Vec<_>>());
            }
        });
        let (summary, gpu) = (summarize(&folder), gpu_of(&folder));
        assert_eq!([device_us(&summary, "fourth"), device_us(&summary, "other")], [[20_000; 2], [60_000; 2]]);
        assert_eq!((gpu.launches[0].call_count, gpu.launches[0].queueing.count), (REPLAYS, REPLAYS * NODES));
        assert!(summary.health.complete && summary.health.notes.iter().count() == 0, "{:?}", summary.health);
    }
}

#[test]
fn branches_of_a_graph_whose_launch_is_not_known_may_overlap() {
    let folder = scripted(|script| {
        script.pass_ms(10);
        let node = |(start_us, length_us)| kernel(stream(1), "node", 0, start_us, length_us);
        write(&[(10, 5000), (20, 10), (40, 10)].map(|times| node(times).with(Detail::Graph, &[9])));
    });
    assert_eq!(figures(&summarize(&folder), "node").count, 3);
}

#[test]
fn work_is_kept_exactly_when_its_launch_was() {
    let folder = scripted(|script| {
        let track = stream(1);
        script.pass_ms(1);
        tickline::pause();
        script.pass_ms(1);
        write(&[launch(1, 500), kernel(track, "runs in the pause", 1, 1500, 1)]);
        write(&[launch(2, 1500), kernel(track, "launched in the pause", 2, 2500, 1)]);
        tickline::resume();
        script.pass_ms(1);
    });
    let gpu = gpu_of(&folder);
    assert_eq!(gpu.kernels.iter().map(|kernel| &kernel.name).collect::<Vec<_>>(), ["runs in the pause"]);
    assert_eq!(figures(&summarize(&folder), "cudaLaunchKernel").count, 1);
}

#[test]
fn times_of_another_clock_are_counted_and_early_work_is_moved_to_its_launch() {
    let folder = scripted(|script| {
        let track = stream(1);
        script.pass_ms(10);
        let zero = Span::work(Site::of(device::KERNEL, b"zero"), track, 0, Length::Ticks(0));
        write(&[
            zero,
            kernel(track, "future", 1, 100_000_000_000, 1),
            kernel(track, "endless", 2, 0, 1 << 40),
        ]);
        write(&[launch(3, 5000), kernel(track, "early", 3, 4700, 40)]);
    });
    let (events, health) = events(&folder);
    let early = events.iter().find(|event| event.name == "early").unwrap();
    assert_eq!((events.len(), early.start, early.end), (2, 5_000_000, 5_040_000));
    assert_eq!((health.complete, health.dropped, health.clock_error_s), (false, 3, Some(300e-6)));
    assert!(has_note(&health, "before their launch were moved to it: 1"));
}

#[test]
fn a_window_cuts_work_and_what_its_ranges_get() {
    let window = Window { from: None, to: Some(2_000_000), steps: None };
    let summary = summarize_with(scripted(program), Options { window, ..Options::default() });
    assert_eq!([device_us(&summary, "matmul"), device_us(&summary, "upload")], [[500; 2]; 2]);
}

#[test]
fn the_same_number_in_two_interfaces_is_two_devices() {
    let folder = scripted(|script| {
        script.pass_ms(1);
        write(&[
            kernel(stream(1), "a", 0, 1, 1),
            kernel(Track::new("OpenCL", 0, "CPU", 1, ""), "b", 0, 1, 1),
        ]);
    });
    let devices = gpu_of(&folder).devices;
    assert_eq!(
        Vec::from_iter(devices.iter().map(|device| (device.device, &*device.name))),
        [(0, "Test GPU"), (1, "CPU")]
    );
}

#[test]
fn the_writer_of_an_earlier_recording_writes_nothing_to_a_later_one() {
    let mut earlier = None;
    scripted(|_| earlier = Writer::current().map(|writer| (writer, stream(1))));
    let (writer, track) = earlier.unwrap();
    let folder = scripted(|_| {
        writer.write(&[kernel(track, "stale", 0, 0, 1)]);
        write(&[kernel(track, "fresh", 0, 0, 1)]);
    });
    let gpu = gpu_of(&folder);
    assert_eq!((gpu.kernels.len(), &*gpu.kernels[0].name, &*gpu.devices[0].name), (1, "fresh", "Test GPU"));
}

#[test]
fn a_kernel_that_outlasts_later_launches_of_its_stream_is_in_no_figure() {
    let folder = scripted(|script| {
        let (track, name) = (stream(7), |id| if id == 2 { "add" } else { "gemm" });
        script.pass_ms(100);
        for id in 1..=5 {
            let length_us = if id == 2 { 90_000 } else { 100 };
            write(&[launch(id, 200 * id), kernel(track, name(id), id, 200 * id + 20, length_us)]);
        }
    });
    let gpu = gpu_of(&folder);
    assert_eq!((gpu.device_s, gpu.health.complete, gpu.health.dropped), (0.0004, false, 1));
    assert!(has_note(&gpu.health, "such as `add`") && summarize(&folder).device_s == 0.0004);
}

#[test]
fn by_line_work_and_calls_are_at_the_line_of_the_range_that_launched_them() {
    let folder = scripted(|script| {
        let listener = tickline_core::listener().unwrap();
        for line in [3, 8, 3] {
            let operator = listener.range(Site::at(Domain::DEFAULT, b"mm", "/a.py", line), None, &[]);
            let library = tickline::Range::new("blas");
            script.pass_ms(1);
            drop(library);
            tickline_core::end(operator);
        }
        script.pass_ms(8);
        for id in 0..4 {
            write(&[
                launch(id + 1, 1000 * id + 100),
                kernel(stream(7), "gemm", id + 1, 5000 + 1000 * id, 1 << id),
            ]);
        }
    });
    let summary = summarize_with(&folder, Options { by: By::Line, ..Options::default() });
    let rows = |name: &str, figure: fn(&tickline_analysis::summary::Figures) -> f64| {
        let rows = summary.ops.iter().filter(|row| row.name == name);
        let mut rows: Vec<_> =
            rows.map(|row| (row.location.as_deref(), (figure(&row.figures) * 1e6).round() as u64)).collect();
        rows.sort_unstable();
        rows
    };
    let by_line = [(None, 8), (Some("/a.py:3"), 5), (Some("/a.py:8"), 2)];
    assert_eq!(rows("gemm", |row| row.total_s), by_line);
    assert_eq!(rows("cudaLaunchKernel", |row| row.device_s), by_line);
    assert_eq!(rows("mm", |row| row.device_s), by_line[1..]);
    assert_eq!(row(&summarize(&folder), "mm").0, 3);
}

#[test]
fn a_start_end_range_has_what_its_thread_launched_meanwhile_wherever_it_ends() {
    let folder = scripted(|script| {
        script.pass_ms(1);
        let [here, elsewhere] = ["here", "elsewhere"].map(tickline::AsyncRange::new);
        script.pass_ms(1);
        here.end();
        script.pass_ms(1);
        std::thread::scope(|scope| drop(scope.spawn(|| elsewhere.end())));
        script.pass_ms(10);
        write(&[call_on(u32::MAX, "cudaLaunchKernel", 9, 1600, 1610), kernel(stream(1), "k", 9, 9000, 100)]);
        for id in 1..=4 {
            write(&[launch(id, 1000 * id - 500), kernel(stream(1), "k", id, 1000 * id, 1 << id)]);
        }
    });
    let summary = summarize(&folder);
    assert_eq!(["here", "elsewhere"].map(|name| device_us(&summary, name)), [[4, 0], [4 + 8, 0]]);
}
