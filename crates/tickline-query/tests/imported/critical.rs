//! The critical path, and what it predicts, against programs whose times are worked out here.

use serde_json::{Value, json};
use tickline_analysis::critical::{AssumptionKind, Critical, Options};
use tickline_analysis::overview;
use tickline_import::Inputs;
use tickline_trace::model::Window;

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

#[test]
fn a_kernel_that_waits_for_what_the_trace_lacks_is_no_reason_to_fuse() {
    let mut events = simulate(&[Host("aten::add", 25), Launch("add", 0, 2)].repeat(40), ("", 1.0), false).0;
    events.last_mut().unwrap()["ts"] = json!(400_000);
    let critical = critical(&File::of_events(&events).inputs(), &[]);
    assert_eq!((rows(&critical)[0], critical.findings.len()), (("(unknown cause)", 399_000), 0));
}

#[test]
fn a_wait_that_its_list_does_not_explain_is_for_what_ended_during_it() {
    let program = [Launch("old", 0, 10), Host("x", 20), Launch("new", 0, 1000), WaitForAll, Host("y", 500)];
    let mut events = simulate(&program, ("", 1.0), false).0;
    events.iter_mut().find(|event| event["name"] == "cudaDeviceSynchronize").unwrap()["args"]["waits for"] =
        json!([2]);
    assert_eq!(predicted(&File::of_events(&events), "new=0.5"), 1020);
}

#[test]
fn work_keeps_its_length_if_its_clock_puts_it_after_its_wait_or_before_its_launch() {
    let call =
        |name, start, length, args| with(range(name, "cuda_runtime", start, length), json!({"args": args}));
    // It really ran from 110 to 150.
    let named = json!({"waits for": [1]});
    for (start, wait) in [(110, json!({})), (115, json!({})), (95, json!({})), (160, named)] {
        let kernel = json!({"pid": 0, "tid": 7, "args": {"correlation": 1}});
        let file = File::of_events(&[
            range("prepare", "cpu_op", 0, 100),
            call("cudaLaunchKernel", 100, 5, json!({"correlation": 1})),
            call("cudaDeviceSynchronize", 105, 47, wait),
            range("save", "cpu_op", 152, 848),
            with(range("gemm", "kernel", start, 40), kernel),
        ]);
        assert_eq!(["gemm=1", "gemm=101"].map(|scale| predicted(&file, scale)), [1000, 5000], "{start}");
    }
}

#[test]
fn a_device_whose_clock_is_off_is_moved_whole_and_one_that_drifts_is_pointed_out() {
    let file = |offsets: [i64; 4]| {
        let mut events = vec![range("prepare", "cpu_op", 0, 100), range("save", "cpu_op", 125, 875)];
        events.push(range("cudaDeviceSynchronize", "cuda_runtime", 104, 21));
        for (id, offset) in (0..).zip(offsets) {
            let args = json!({"args": {"correlation": id + 1}});
            let kernel = range("gemm", "kernel", (104 + 5 * id as i64 + offset) as u64, 5);
            events.push(with(with(kernel, args.clone()), json!({"pid": 0, "tid": 7})));
            events.push(with(range("cudaLaunchKernel", "cuda_runtime", 100 + id, 1), args));
        }
        File::of_events(&events)
    };
    for offset in [0, 9, -8, 15, 100, -50] {
        assert_eq!(predicted(&file([offset; 4]), "gemm=101"), 3000, "{offset}");
    }
    let drifting = critical(&file([0, 0, 0, 50]).inputs(), &[]);
    assert!(assumed(&drifting).contains(&AssumptionKind::DeviceClock));
}

fn assumed(critical: &Critical) -> Vec<AssumptionKind> {
    critical.assumptions.iter().map(|each| each.kind).collect()
}

#[test]
fn a_range_without_children_waits_for_a_worker_that_it_set_going_but_not_for_one_that_ticks() {
    let on = |tid: u64, event| with(event, json!({"tid": tid}));
    let main = [on(100, range("parallel", "", 0, 100_000)), on(100, range("then", "", 100_000, 1000))];
    let beside = |others: Vec<Value>| File::of_events(&[&main[..], &others].concat());
    assert_eq!(predicted(&beside(vec![on(2, range("work", "", 1000, 98_800))]), "work=0.5"), 51_600);
    assert_eq!(predicted(&beside(vec![on(2, range("work", "", 1000, 95_000))]), "work=0.5"), 101_000);
    let ticks = beside((0..10).map(|tick| on(2, range("tick", "", 9000 + tick * 10_000, 500))).collect());
    assert_eq!(rows(&critical(&ticks.inputs(), &[])), [("parallel", 100_000), ("then", 1000)]);
}

#[test]
fn a_background_thread_does_not_cap_the_gain() {
    let on = |tid: u64, event| with(event, json!({"tid": tid}));
    let mut events = Vec::from_iter((0..33).map(|turn| on(2, range("poll", "", turn * 3000, 3000))));
    events.push(on(2, with(range("poll", "", 99_000, 0), json!({"ph": "B"}))));
    events.push(on(100, range("work", "", 0, 100_000)));
    let inputs = File::of_events(&events);
    let halved = critical(&inputs.inputs(), &["work=0.5"]);
    assert_eq!((us(halved.predicted_s), assumed(&halved)), (50_000, vec![AssumptionKind::BackgroundThread]));
}

/// A job of two ranks, each of which does ten steps of 10 ms.
fn job(step: impl Fn(u64, u64) -> Vec<Value>) -> tempfile::TempDir {
    let rank = |rank| {
        let events = Vec::from_iter((0..10).flat_map(|number| step(rank, number * 10_000)));
        json!({"distributedInfo": {"rank": rank, "world_size": 2}, "traceEvents": events}).to_string()
    };
    folder_of(&[("a.json", rank(0).as_bytes()), ("b.json", rank(1).as_bytes())])
}

#[test]
fn a_receive_waits_for_the_send_that_ends_with_it() {
    let folder = job(|rank, start| match rank {
        0 => vec![range("MPI_Recv", "mpi", start, 9000), range("consume", "", start + 9000, 1000)],
        _ => vec![
            range("produce", "", start, 8900),
            range("MPI_Send", "mpi", start + 8900, 50),
            range("produce", "", start + 8950, 1050),
        ],
    });
    let halved = critical(&open(folder.path()).unwrap(), &["produce=0.5"]);
    assert_eq!((us(halved.predicted_s), assumed(&halved)[0]), (50_775, AssumptionKind::SideBySide));
    assert!(assumed(&halved).contains(&AssumptionKind::PairedByTiming));
}

#[test]
fn a_collective_whose_worker_is_late_to_close_it_is_still_waited_for_even_at_a_windows_end() {
    let folder = job(|rank, start| {
        let (name, length) = [("quick", 2000), ("slow", 8000)][rank as usize];
        vec![
            range(name, "", start, length),
            with(
                range("gloo:all_reduce", "user_annotation", start + length, 10_100 - length),
                json!({"tid": 2}),
            ),
            range("update", "", start + 9950, 50),
        ]
    });
    let window = Window { to: Some(50_050_000), ..Window::default() };
    let options = Options { scale: vec!["slow=0.5".parse().unwrap()], window };
    let halved = tickline_query::run(&open(folder.path()).unwrap(), &options).unwrap();
    assert!((us(halved.predicted_s) - 30_050).abs() < 200, "{halved:?}");
}

#[test]
fn the_main_thread_may_wait_before_its_first_range() {
    let on = |tid: u64, event| with(event, json!({"tid": tid}));
    let file =
        File::of_events(&[on(2, range("produce", "", 0, 5000)), on(100, range("consume", "", 5010, 1000))]);
    assert_eq!(predicted(&file, "produce=0.5"), 3510);
}

#[test]
fn a_send_is_never_paired_with_a_send() {
    let rank = |rank: u64| {
        let events = match rank {
            0 | 1 => [range("produce", "", 0, 9000), range("MPI_Send", "mpi", 9000, 50 + rank)],
            _ => [range("MPI_Recv", "mpi", 0, 9100 + rank), range("consume", "", 9100 + rank, 1000 - rank)],
        };
        json!({"distributedInfo": {"rank": rank, "world_size": 4}, "traceEvents": events}).to_string()
    };
    let traces = [0, 1, 2, 3].map(|number| (format!("{number}.json"), rank(number)));
    let folder = folder_of(&traces.each_ref().map(|(name, text)| (name.as_str(), text.as_bytes())));
    assert_eq!(us(critical(&open(folder.path()).unwrap(), &["produce=0.5"]).predicted_s), 5600);
}

#[test]
fn a_new_thread_does_not_wait_for_the_one_before_it() {
    let step = |step: u64| {
        let on = |tid: u64, event| with(event, json!({"tid": tid}));
        [
            on(100, range("work", "", step * 100_000, 100_000)),
            on(2 + step, range("log", "", step * 100_000 + 50, 95_000)),
        ]
    };
    assert_eq!(predicted(&File::of_events(&Vec::from_iter((0..4).flat_map(step))), "work=0.5"), 245_050);
}
