//! The critical path, and what it predicts, against programs whose times are worked out here.

use serde_json::{Value, json};
use tickline_analysis::critical::{AssumptionKind, Critical, Options};
use tickline_analysis::overview;
use tickline_import::Inputs;

use crate::support::{File, folder_of, open, range, us, with};

fn critical(inputs: &Inputs, scales: &[&str]) -> Critical {
    let scale = scales.iter().map(|scale| scale.parse().unwrap()).collect();
    tickline_query::run(inputs, &Options { scale, ..Options::default() }).unwrap()
}

fn rows(critical: &Critical) -> Vec<(&str, i64)> {
    critical.ops.iter().map(|row| (row.name.as_str(), us(row.critical_s))).collect()
}

fn predicted(file: &File, scale: &str) -> i64 {
    us(critical(&file.inputs(), &[scale]).predicted_s)
}

#[derive(Clone, Copy)]
enum Action {
    Host(&'static str, u64),
    Launch(&'static str, usize, u64),
    /// The first stream waits for all that is queued on the second.
    Order(usize, usize),
    WaitFor(usize),
    WaitForAll,
}
use Action::*;

const STREAMS: usize = 3;

/// The trace of a program, and its length. Calls take no time, and the part called `scaled` takes `factor` times as long.
fn simulate(program: &[Action], (scaled, factor): (&str, f64), states_waits: bool) -> (Vec<Value>, i64) {
    let (mut now, mut ready, mut events) = (0, [0; STREAMS], Vec::new());
    let length = |name, length: u64| if name == scaled { (length as f64 * factor) as u64 } else { length };
    for (&action, id) in program.iter().zip((2..).step_by(2)) {
        let call = |name, start, end| {
            with(range(name, "cuda_runtime", start, end - start), json!({"args": {"correlation": id}}))
        };
        let on = |stream: usize, event, args| {
            with(event, json!({"pid": 0, "tid": stream, "args": with(args, json!({"correlation": id}))}))
        };
        let start = now;
        match action {
            Host(name, time) => {
                now += length(name, time);
                events.push(range(name, "cpu_op", start, now - start));
            }
            Launch(name, stream, time) => {
                let begins = now.max(ready[stream]);
                ready[stream] = begins + length(name, time);
                events.push(call("cudaLaunchKernel", now, now));
                events.push(on(stream, range(name, "kernel", begins, ready[stream] - begins), json!({})));
            }
            Order(waiter, other) => {
                ready[waiter] = ready[waiter].max(ready[other]);
                events.push(call("cudaStreamWaitEvent", now, now));
                let args = json!({"wait_on_stream": other, "wait_on_cuda_event_record_corr_id": id - 1});
                events.extend(
                    states_waits.then(|| on(waiter, range("Stream Wait Event", "cuda_sync", now, 0), args)),
                );
            }
            WaitFor(stream) => {
                now = now.max(ready[stream]);
                events.push(call("cudaStreamSynchronize", start, now));
                events.extend(
                    states_waits.then(|| {
                        on(stream, range("Stream Sync", "cuda_sync", start, now - start), json!({}))
                    }),
                );
            }
            WaitForAll => {
                now = ready.into_iter().fold(now, u64::max);
                events.push(call("cudaDeviceSynchronize", start, now));
            }
        }
    }
    (events, ready.into_iter().fold(now, u64::max) as i64)
}

fn trace_of(program: &[Action]) -> File {
    File::of_events(&simulate(program, ("", 1.0), false).0)
}

#[test]
fn hidden_work_gets_no_time_and_another_chain_may_take_over() {
    let file = trace_of(&[
        Host("prepare", 100),
        Launch("long", 0, 1000),
        Launch("short", 1, 800),
        Host("log", 300),
        WaitForAll,
        Host("save", 50),
    ]);
    assert_eq!(rows(&critical(&file.inputs(), &[])), [("long", 1000), ("prepare", 100), ("save", 50)]);
    let scales = ["long=0.5", "short=0.5", "log=0", "log=5", "prepare|save=0"];
    assert_eq!(scales.map(|scale| predicted(&file, scale)), [950, 1150, 1150, 1650, 1000]);
    assert_eq!(critical(&file.inputs(), &["nothing=2"]).health.codes, ["scale_unmatched"]);
}

#[test]
fn with_stated_waits_a_prediction_is_what_the_changed_program_takes() {
    let mut random = fastrand::Rng::with_seed(20);
    for _ in 0..60 {
        let mut program = Vec::new();
        for _ in 0..random.usize(1..40) {
            let (name, time) = (["a", "b", "c"][random.usize(..3)], 40 * random.u64(1..50));
            let (stream, other) = (random.usize(..STREAMS), random.usize(..STREAMS));
            program.push(Host(["x", "y"][random.usize(..2)], 40 * random.u64(1..10)));
            match random.u8(..10) {
                0 => program.push(WaitForAll),
                1 => program.push(WaitFor(stream)),
                2 | 3 if stream != other => {
                    program.extend([Order(stream, other), Launch(name, stream, time)])
                }
                _ => program.push(Launch(name, stream, time)),
            }
        }
        let (events, length) = simulate(&program, ("", 1.0), true);
        let file = File::of_events(&events);
        let real = critical(&file.inputs(), &[]);
        assert_eq!(
            [real.span_s, real.predicted_s, real.ops.iter().map(|row| row.critical_s).sum()].map(us),
            [length; 3]
        );
        for (name, factor) in [("a", 0.5), ("b", 3.0), ("x", 0.25), ("y", 4.0)] {
            let expected = simulate(&program, (name, factor), true).1;
            assert_eq!(
                predicted(&file, &format!("^{name}$={factor}")),
                expected,
                "{name} in {}",
                json!(events)
            );
        }
    }
}

#[test]
fn a_wait_for_an_unnamed_event_is_assumed_and_said_to_be() {
    let program = [
        Host("x", 10),
        Launch("first", 0, 500),
        Host("x", 10),
        Order(1, 0),
        Launch("second", 1, 500),
        WaitForAll,
    ];
    let file = trace_of(&program);
    let kinds = Vec::from_iter(critical(&file.inputs(), &[]).assumptions.iter().map(|each| each.kind));
    assert_eq!((kinds[0], predicted(&file, "first=0.5")), (AssumptionKind::StreamWait, 760));
}

#[test]
fn a_host_that_a_full_queue_holds_up_speeds_up_with_the_kernels() {
    let mut events = Vec::new();
    for launch in 0..2000_u64 {
        let returns = |launch: u64| (launch + 1).max(launch.saturating_sub(500) * 100 + 1);
        let start = launch.checked_sub(1).map_or(0, returns);
        let args = json!({"args": {"correlation": launch + 1}});
        events.push(with(
            range("cudaLaunchKernel", "cuda_runtime", start, returns(launch) - start),
            args.clone(),
        ));
        events.push(with(
            with(range("gemm", "kernel", 1 + launch * 100, 100), args),
            json!({"pid": 0, "tid": 7}),
        ));
    }
    assert_eq!(predicted(&File::of_events(&events), "gemm=0.5"), 100_001);
}

#[test]
fn the_path_goes_through_autograds_thread_and_through_joined_workers() {
    let on = |tid: u64, event| with(event, json!({"tid": tid}));
    let file = File::of_events(&[
        on(100, range("step", "", 0, 30_000)),
        on(100, range("aten::mm", "cpu_op", 0, 1000)),
        on(2, range("autograd::engine::evaluate_function: MmBackward0", "cpu_op", 1100, 4000)),
        on(100, range("aten::add_", "cpu_op", 9000, 1000)),
        on(3, range("slow worker", "", 10_050, 19_900)),
        on(4, range("quick worker", "", 10_060, 15_000)),
    ]);
    assert_eq!(rows(&critical(&file.inputs(), &[]))[0], ("slow worker", 19_900));
    let scales = ["Backward=0.5", "aten::mm=0", "quick=0.5", "slow=0.5"];
    assert_eq!(scales.map(|scale| predicted(&file, scale)), [28_000, 29_000, 30_000, 25_110]);
}

#[test]
fn ranks_wait_for_the_last_whatever_their_clocks_say() {
    for skew in [0, 5_000_000] {
        let rank = |rank: u64, name, length: u64| {
            let step = |step: u64| {
                let start = rank * skew + step * 1100;
                [range(name, "", start, length), range("MPI_Allreduce", "mpi", start + length, 1100 - length)]
            };
            let events = Vec::from_iter((0..10).flat_map(step));
            json!({"distributedInfo": {"rank": rank, "world_size": 2}, "traceEvents": events}).to_string()
        };
        let folder = folder_of(&[
            ("a.json", rank(0, "quick", 700).as_bytes()),
            ("b.json", rank(1, "slow", 1000).as_bytes()),
        ]);
        let inputs = open(folder.path()).unwrap();
        assert_eq!(rows(&critical(&inputs, &[])), [("slow", 10_000), ("MPI_Allreduce", 1000)]);
        let predictions =
            ["slow=0.5", "quick=0.5", "MPI=0"].map(|scale| us(critical(&inputs, &[scale]).predicted_s));
        assert_eq!(predictions, [8000, 11_000, 10_000]);
    }
}

#[test]
fn fusing_gains_only_what_the_long_kernels_do_not_hide() {
    let step = [
        &[Launch("gemm", 0, 6000)][..],
        &[Host("aten::add", 25), Launch("add", 0, 2)].repeat(400),
        &[WaitForAll],
    ]
    .concat();
    let mut events = simulate(&step.repeat(6), ("", 1.0), false).0;
    events.extend(
        (0..6).map(|step| range(&format!("ProfilerStep#{step}"), "user_annotation", step * 10_002, 10_002)),
    );
    let file = File::of_events(&events);
    let text = "Fusing the 400 kernels that take under 10.0us would save at most 4.00ms of a 10.0ms step.";
    let summary = tickline_query::run(&file.inputs(), &overview::Options::default()).unwrap();
    for findings in [critical(&file.inputs(), &[]).findings, summary.findings] {
        let found =
            findings.iter().find(|finding| finding.text == text).unwrap_or_else(|| panic!("{findings:?}"));
        assert_eq!(found.gain_s.map(us), Some(6 * 4002));
    }
}
