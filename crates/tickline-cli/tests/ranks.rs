//! `tickline ranks` on jobs with planted answers, on a recording, and on a real job of eight ranks.

use std::fs;
use std::time::Duration;

use serde_json::{Value, json};
use unicode_width::UnicodeWidthStr;

use crate::common::{Scratch, corpus, has_note, op};

const ALL_REDUCE: &str = "ncclDevKernel_AllReduce_Sum_f32_RING_LL(ncclDevComm*)";
const SEND_RECV: &str = "ncclDevKernel_SendRecv(ncclDevComm*)";

fn range(name: &str, start: i64, end: i64) -> Value {
    json!({"ph": "X", "cat": "user_annotation", "name": name, "pid": 100, "tid": 100, "ts": start, "dur": end - start})
}

fn with(mut event: Value, changes: Value) -> Value {
    event.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    event
}

fn kernel(name: &str, start: i64, end: i64) -> Value {
    with(
        range(name, start, end),
        json!({"cat": "kernel", "pid": 0, "tid": 7, "args": {"device": 0, "stream": 7}}),
    )
}

/// A kernel with its launch, made inside the range `request`.
fn requested(request: &str, name: &str, start: i64, end: i64) -> Vec<Value> {
    let mut kernel = kernel(name, start, end);
    kernel["args"]["correlation"] = start.into();
    let launch = json!({"cat": "cuda_runtime", "args": {"correlation": start}});
    vec![
        range(request, start - 5, start),
        with(range("cudaLaunchKernel", start - 4, start - 1), launch),
        kernel,
    ]
}

/// Writes a file for each rank. Their clocks are hours apart.
fn job_with(info: Value, ranks: Vec<Vec<Value>>) -> Scratch {
    let scratch = Scratch::new();
    fs::create_dir(scratch.path("job")).unwrap();
    for (rank, mut events) in ranks.into_iter().enumerate() {
        let skew = [7, 1, 9, 3][rank % 4] * 3_600_000_000;
        events.iter_mut().for_each(|event| event["ts"] = (event["ts"].as_i64().unwrap() + skew).into());
        let trace =
            json!({"distributedInfo": with(info.clone(), json!({"rank": rank})), "traceEvents": events});
        fs::write(scratch.path(format!("job/{rank}.json")), trace.to_string()).unwrap();
    }
    scratch
}

fn job(ranks: Vec<Vec<Value>>) -> Scratch {
    job_with(json!({"world_size": ranks.len()}), ranks)
}

fn compare(ranks: Vec<Vec<Value>>) -> Value {
    job(ranks).json(&["ranks", "job"])
}

fn micros(time: &Value) -> i64 {
    (time.as_f64().unwrap() * 1e6).round() as i64
}

/// One time of each rank, in whole microseconds.
fn each(result: &Value, key: &str) -> Vec<i64> {
    result["ranks"].as_array().unwrap().iter().map(|rank| micros(&rank[key])).collect()
}

/// Steps of uneven length. In each, a rank computes for `compute` and then reduces until 500.
fn training(compute: i64) -> Vec<Vec<Value>> {
    let step = |(number, start): (usize, i64)| {
        vec![
            range(&format!("ProfilerStep#{number}"), start, start + 600),
            kernel("gemm", start, start + compute),
            kernel(ALL_REDUCE, start + compute, start + 500),
        ]
    };
    [1000, 1700, 3500, 4600].into_iter().enumerate().map(step).collect()
}

#[test]
fn a_planted_straggler_is_named_although_the_clocks_disagree() {
    let result = compare([100, 150, 400, 100].map(|compute| training(compute).concat()).into());
    assert_eq!((&result["schema"], &result["straggler_rank"]), (&json!(1), &json!(2)));
    assert_eq!(each(&result, "wait_s"), [1200, 1000, 0, 1200]);
    assert_eq!(each(&result, "caused_wait_s"), [0, 0, 3400, 0]);
    assert_eq!(each(&result, "compute_s"), [400, 600, 1600, 400]);
    assert_eq!(each(&result, "communication_s"), [1600, 1400, 400, 1600]);
    assert_eq!((each(&result, "idle_s"), each(&result, "mean_step_s")), (vec![2100; 4], vec![600; 4]));

    let gemm = op(&result, "gemm");
    assert_eq!(["min_self_s", "mean_self_s", "max_self_s"].map(|key| micros(&gemm[key])), [400, 750, 1600]);
    assert_eq!((&gemm["slowest_rank"], &result["arrivals"][0]["last_rank"]), (&json!(2), &json!(2)));
    assert_eq!(micros(&result["arrivals"][1]["start_s"]), 700 + 400);
    assert!(result["findings"][1].as_str().unwrap().contains("`gemm` (+1.13ms)"), "{}", result["findings"]);
}

#[test]
fn an_uneven_range_leads_the_operators_and_the_ranges_around_it_do_not() {
    let rank = |end: i64| vec![range("forward", 0, end + 50), range("copy", 10, end)];
    let result = compare(vec![rank(100), rank(900)]);
    assert_eq!(result["ops"][0]["name"], "copy");
    assert_eq!(["min_self_s", "max_self_s"].map(|key| micros(&op(&result, "forward")[key])), [60, 60]);
}

#[test]
fn the_time_of_onednn_stays_with_the_operator_that_called_it() {
    let rank = |end: i64| {
        let primitive = with(range("convolution", 10, end), json!({"cat": "dnnl::primitive::execute"}));
        let in_pool = with(primitive.clone(), json!({"tid": 101}));
        vec![with(range("aten::conv2d", 0, end + 50), json!({"cat": "cpu_op"})), primitive, in_pool]
    };
    let result = compare(vec![rank(100), rank(900)]);
    assert_eq!(result["ops"].as_array().unwrap().len(), 1, "{result}");
    assert_eq!(["min_self_s", "max_self_s"].map(|key| micros(&op(&result, "aten::conv2d")[key])), [150, 950]);
}

#[test]
fn a_straggler_of_one_call_does_not_hide_who_is_late_at_the_others() {
    let rank =
        |durations: [i64; 3]| reductions(&[0, 1, 2].map(|call| (1000 * (call as i64 + 1), durations[call])));
    let result = compare(vec![rank([10, 50, 50]), rank([900, 10, 10])]);
    let findings = result["findings"].to_string();
    assert_eq!(result["straggler_rank"], 0);
    assert!(findings.contains("The other 80.0us of waiting is for rank 1 (100%)."), "{findings}");
    assert!(findings.contains("began before the straggler's trace did"), "{findings}");
}

#[test]
fn without_evidence_nobody_is_the_straggler() {
    let alone = compare(vec![training(100).concat()]);
    let no_collectives = compare(vec![vec![kernel("gemm", 10, 20)], vec![kernel("gemm", 10, 900)]]);
    let noise = compare(vec![training(100).concat(), training(102).concat()]);
    let two_equally_late = compare([100, 400, 400].map(|compute| training(compute).concat()).into());
    for result in [alone, no_collectives, noise, two_equally_late] {
        assert!(result["straggler_rank"].is_null(), "{result}");
    }
}

#[test]
fn a_rank_that_lacks_some_calls_is_matched_with_the_right_ones() {
    for missing in 0..4 {
        let (mut early, mut late) = (training(100), training(400));
        // Had the calls been paired wrongly, this one's duration would show in a wait.
        early[missing][2] = with(early[missing][2].clone(), json!({"dur": 420}));
        late.remove(missing);
        let result = compare(vec![early.concat(), late.concat()]);
        assert_eq!(each(&result, "wait_s"), [900, 0], "without call {missing}");
        assert!(has_note(&result, "as a rank lacks them or they reach out of the window: 1"), "{result}");
    }
}

/// Each call's end and duration.
fn reductions(calls: &[(i64, i64)]) -> Vec<Value> {
    calls.iter().map(|&(end, duration)| range("gloo:all_reduce", end - duration, end)).collect()
}

#[test]
fn a_rank_traced_some_calls_later_is_matched_with_the_right_ones() {
    let calls = [
        (1000, 100),
        (2500, 500),
        (3100, 50),
        (5000, 900),
        (5600, 20),
        (9000, 700),
        (9950, 300),
        (12_300, 80),
    ];
    for (first, second, common) in
        [(0..5, 1..6, 4), (1..6, 0..5, 4), (0..6, 2..8, 4), (0..5, 1..8, 4), (0..7, 3..8, 4)]
    {
        let result = compare(vec![reductions(&calls[first]), reductions(&calls[second])]);
        assert_eq!(
            (each(&result, "wait_s"), &result["collectives"][0]["count"]),
            (vec![0, 0], &json!(common))
        );
        assert!(result["straggler_rank"].is_null() && has_note(&result, "at different calls"), "{result}");
        assert!(!has_note(&result, "disagree"), "{result}");
    }
}

#[test]
fn even_steps_and_one_late_end_are_no_shift() {
    let calls = |duration, late| -> Vec<_> {
        (1..30).map(|step| (1000 * step + if step == 2 { late } else { step % 3 }, duration)).collect()
    };
    let result = compare(vec![reductions(&calls(300, 0)), reductions(&calls(200, 150))]);
    assert_eq!(each(&result, "wait_s"), [2900, 0]);
    assert!(!has_note(&result, "spacing"), "{result}");
}

#[test]
fn ends_whose_spacing_fits_no_shift_are_noted() {
    let ranks = [[1000, 2000, 3500, 4000], [1000, 5000, 5200, 9000]];
    let result = compare(ranks.map(|ends| reductions(&ends.map(|end| (end, 50)))).into());
    assert!(
        has_note(&result, "disagree on the spacing") && !has_note(&result, "different calls"),
        "{result}"
    );
}

#[test]
fn a_window_leaves_out_the_calls_that_it_would_cut() {
    let scratch = job(vec![training(100).concat(), training(400).concat()]);
    let result = scratch.json(&["ranks", "job", "--from", "200us", "--to", "1300us"]);
    assert_eq!((each(&result, "wait_s"), each(&result, "compute_s")), (vec![300, 0], vec![100, 600]));
    assert_eq!(result["arrivals"][0]["index"], 1);
}

#[test]
fn a_kernel_belongs_to_the_group_of_the_call_that_launched_it() {
    let rank = |(group, start): (&str, i64)| {
        let mut events = requested("nccl:all_reduce", ALL_REDUCE, start, 500);
        events[0]["args"] = json!({"Process Group Name": group});
        events
    };
    let result = compare([("1", 100), ("1", 300), ("2", 350), ("2", 400)].map(rank).into());
    assert_eq!(each(&result, "wait_s"), [200, 0, 50, 0]);
}

#[test]
fn all_to_all_is_matched_and_sends_are_not() {
    let rank = |start| {
        [
            requested("nccl:all_to_all", SEND_RECV, start, 500),
            requested("nccl:send 0->1", SEND_RECV, 600, 2000 - start),
        ]
    };
    let result = compare([100, 300, 150].map(|start| rank(start).concat()).into());
    assert_eq!(each(&result, "wait_s"), [200, 0, 150]);
    assert!(has_note(&result, "sends and receives were not matched, as they involve only two ranks: 3"));

    let stage =
        |calls: i64| (0..calls).map(|at| kernel(SEND_RECV, 100 * at + 1, 100 * at + 20 * calls)).collect();
    let pipeline = compare(vec![stage(1), stage(2), stage(1)]);
    assert!(pipeline["straggler_rank"].is_null() && has_note(&pipeline, "point-to-point: 4"), "{pipeline}");
}

#[test]
fn process_groups_are_matched_apart() {
    let rank = |(members, start, end): (&str, i64, i64)| {
        let mut kernel = kernel(ALL_REDUCE, start, end);
        kernel["args"] =
            with(kernel["args"].take(), json!({"Process Group Ranks": members, "Group size": 2}));
        vec![kernel]
    };
    let ranks = [("[0, 1]", 10, 50), ("[0, 1]", 20, 50), ("[2, 3]", 10, 900), ("[2, 3]", 300, 900)];
    let info = json!({"world_size": 4, "pg_config": [{"pg_size": 4}, {"pg_size": 2}]});
    let result = job_with(info, ranks.map(rank).into()).json(&["ranks", "job"]);
    assert_eq!((each(&result, "wait_s"), &result["straggler_rank"]), (vec![10, 0, 290, 0], &json!(3)));
    assert_eq!(result["collectives"][0]["group"], "[2, 3]");
}

/// Two pairs that never talk. The first has long calls and is even; rank 3 keeps rank 2 waiting for 50 in each.
fn two_pairs() -> Vec<Vec<Value>> {
    let rank = |(period, duration): (i64, i64)| {
        reductions(&Vec::from_iter((1..=10).map(|call| (call * period + call % 3, duration))))
    };
    [(9000, 8000), (9000, 8000), (400, 60), (400, 10)].map(rank).into()
}

#[test]
fn gloo_collectives_are_matched_in_the_groups_that_they_name() {
    let mut ranks = two_pairs();
    for (rank, events) in ranks.iter_mut().enumerate() {
        let (name, members) = [("1", "[0, 1]"), ("2", "[2, 3]")][rank / 2];
        let args = json!({"Process Group Name": name, "Process Group Ranks": members, "Group size": 2});
        events.iter_mut().for_each(|event| event["args"] = args.clone());
        events.push(range(["matmul", "matmul", "load", "load"][rank], 100_000, 101_000));
    }
    let result = compare(ranks);
    assert_eq!((each(&result, "wait_s"), &result["straggler_rank"]), (vec![0, 0, 500, 0], &json!(3)));
    assert_eq!(result["collectives"][0]["group"], "2 [2, 3]");
    // Rank 2 loads for as long, and the other pair does not matter.
    assert!(!result["findings"].to_string().contains("load") && !has_note(&result, "group"), "{result}");
}

#[test]
fn two_groups_of_all_ranks_are_matched_apart() {
    let call = |name: &str, end: i64, duration: i64| {
        let args = json!({"Process Group Name": name, "Group size": 2});
        with(kernel(ALL_REDUCE, end - duration, end), json!({"args": args}))
    };
    let ranks =
        vec![vec![call("0", 500, 400), call("1", 900, 700)], vec![call("1", 900, 800), call("0", 500, 300)]];
    let info = json!({"world_size": 2, "pg_config": [{"pg_size": 2}, {"pg_size": 2}]});
    assert_eq!(each(&job_with(info, ranks).json(&["ranks", "job"]), "wait_s"), [100, 100]);
}

#[test]
fn collectives_that_name_no_group_are_matched_only_where_their_timing_fits_one() {
    let unknown = compare(two_pairs());
    assert_eq!((each(&unknown, "wait_s"), &unknown["straggler_rank"]), (vec![0; 4], &Value::Null));
    assert!(has_note(&unknown, "their timing shows none: 40"), "{unknown}");

    let listed = |groups: Value, ranks| {
        let config = groups.as_array().unwrap().iter().map(|ranks| json!({"pg_size": 2, "ranks": ranks}));
        job_with(json!({"world_size": 4, "pg_config": Vec::from_iter(config)}), ranks).json(&["ranks", "job"])
    };
    let result = listed(json!([[0, 1], [2, 3], [0, 2], [1, 3]]), two_pairs());
    assert_eq!((each(&result, "wait_s"), &result["straggler_rank"]), (vec![0, 0, 500, 0], &json!(3)));
    assert_eq!(result["collectives"][0]["group"], "[2, 3]");
    assert!(result["findings"].to_string().contains("name no process group"), "{result}");

    let one_call_each = two_pairs().into_iter().map(|events| events[..1].to_vec()).collect();
    assert_eq!(each(&listed(json!([[0, 1], [2, 3]]), one_call_each), "wait_s"), [0; 4]);
}

#[test]
fn pairs_whose_steps_are_nearly_as_long_drift_apart_and_are_not_one_group() {
    let rank = |period: i64| reductions(&Vec::from_iter((1..=30).map(|call| (call * period, period / 2))));
    let result = compare([1000, 1000, 1100, 1100].map(rank).into());
    assert!(result["collectives"] == json!([]) && has_note(&result, "timing shows none"), "{result}");
}

#[test]
fn start_up_is_not_in_the_mean_step() {
    let rank = |(first, durations): (usize, &[i64])| {
        let step = |(index, duration): (usize, &i64)| {
            let start = 10_000 * index as i64;
            range(&format!("ProfilerStep#{}", first + index), start, start + duration)
        };
        durations.iter().enumerate().map(step).collect()
    };
    let ranks: [(usize, &[i64]); 5] = [
        (0, &[150, 100, 100]),
        (0, &[9000, 5000, 90, 110, 100, 100]),
        (1, &[9000, 100]),
        (7, &[120, 80, 100, 900]),
        (0, &[700]),
    ];
    let result = compare(ranks.map(rank).into());
    assert_eq!(each(&result, "mean_step_s"), [100, 100, 100, 300, 700]);
    assert!(result["ranks"][1]["step_count"] == 6 && has_note(&result, "no rank's mean step: 4"), "{result}");
}

#[test]
fn steps_whose_numbers_restart_all_count() {
    let steps = (0..6).map(|at| range(&format!("ProfilerStep#{}", at % 3), 200 * at + 1, 200 * at + 101));
    let result = compare(vec![steps.collect()]);
    assert_eq!((&result["ranks"][0]["step_count"], each(&result, "mean_step_s")), (&json!(6), vec![100]));
}

#[test]
fn rccl_kernels_are_collectives() {
    let rank = |start| vec![kernel("void rcclGenericKernel<2, false>(ncclDevComm*)", start, 500)];
    let result = compare(vec![rank(400), rank(100)]);
    assert_eq!((each(&result, "communication_s"), &result["straggler_rank"]), (vec![100, 400], &json!(0)));
}

#[test]
fn gloo_ranges_are_the_collectives_of_a_job_without_devices() {
    let rank = |ready: i64| {
        let reduce = with(range("gloo:all_reduce", ready - 20, 500), json!({"tid": 101}));
        vec![range("backward", 0, ready), reduce, range("optimizer", 550, 600)]
    };
    let result = compare(vec![rank(100), rank(400)]);
    assert_eq!((&result["straggler_rank"], &result["ranks"][0]["basis"]), (&json!(1), &json!("host")));
    assert_eq!((each(&result, "wait_s"), each(&result, "communication_s")), (vec![300, 0], vec![420, 120]));
    assert_eq!((each(&result, "compute_s"), each(&result, "idle_s")), (vec![130, 430], vec![50, 50]));
}

#[test]
fn files_without_ranks_are_numbered_in_order() {
    let scratch = Scratch::new();
    for (file, compute) in [("z.json", 400), ("a.json", 100)] {
        fs::write(scratch.path(file), json!(training(compute).concat()).to_string()).unwrap();
    }
    let result = scratch.json(&["ranks", "z.json", "a.json"]);
    assert_eq!((&result["straggler_rank"], &result["ranks"][0]["paths"]), (&json!(0), &json!(["z.json"])));
    assert!(has_note(&result, "numbered in the order given"));
}

#[test]
fn a_copy_of_a_rank_is_left_out_and_a_second_trace_of_it_is_added() {
    let scratch = job(vec![training(100).concat(), training(400).concat()]);
    fs::copy(scratch.path("job/0.json"), scratch.path("copy.json")).unwrap();
    let result = scratch.json(&["ranks", "job", "copy.json"]);
    assert_eq!(each(&result, "compute_s"), [400, 1600]);
    assert!(has_note(&result, "copy.json is a duplicate"), "{result}");

    let later = json!({"distributedInfo": {"rank": 0}, "traceEvents": [kernel("gemm", 10, 60)]});
    fs::write(scratch.path("later.json"), later.to_string()).unwrap();
    let result = scratch.json(&["ranks", "job", "later.json"]);
    assert_eq!(each(&result, "compute_s"), [450, 1600]);
    assert!(has_note(&result, "duplicate traces, whose figures were added up: 1"), "{result}");
}

#[test]
fn ranks_without_a_trace_are_counted() {
    let scratch = job_with(json!({"world_size": 8}), vec![training(100).concat(), training(400).concat()]);
    assert!(has_note(&scratch.json(&["ranks", "job"]), "no trace here, so a wait for them goes unseen: 6"));
}

/// The text of `ranks`, which must suit a terminal.
fn text_for_a_terminal(scratch: &Scratch, path: &str) -> String {
    let text = scratch.text(&["ranks", path]);
    assert!(text.lines().all(|line| line.width() <= 80 && !line.contains(char::is_control)), "{text}");
    assert!(text.contains("\nhealth: "), "{text}");
    text
}

#[test]
fn a_large_job_shows_its_straggler_first_and_names_stay_text() {
    let rank = |rank| {
        let ready = if rank == 77 { 400 } else { 100 };
        vec![range(&"\x1b[2J".repeat(50), 0, ready), range("gloo:barrier\x07", ready, 500)]
    };
    let scratch = job((0..100).map(rank).collect());
    let text = text_for_a_terminal(&scratch, "job");
    assert!(
        text.lines().any(|line| line.starts_with("  77 ")) && text.contains("Rank 77 is the straggler"),
        "{text}"
    );
    let top = scratch.json(&["ranks", "job", "--top", "1"]);
    assert_eq!(["ranks", "ops"].map(|key| top[key].as_array().unwrap().len()), [100, 1]);
}

/// The recorded program is this test itself, told by a variable how to spend its time.
#[test]
fn recorded_ranks_are_compared_and_their_helpers_are_not_ranks() {
    if let Ok(plan) = std::env::var("RANGES_TO_RECORD") {
        for (name, milliseconds) in plan.split(' ').filter_map(|range| range.split_once('=')) {
            // Rank 1 sets out only when rank 0 is in the collective.
            while name == "forward" && milliseconds != "1" && !fs::exists("0").unwrap() {
                std::thread::sleep(Duration::from_millis(1));
            }
            let _range = tickline::Range::new(name);
            if name.starts_with("gloo:") {
                fs::write(std::env::var("RANK").unwrap(), "").unwrap();
                while !["0", "1"].iter().all(|rank| fs::exists(rank).unwrap()) {
                    std::thread::sleep(Duration::from_millis(1));
                }
            }
            std::thread::sleep(Duration::from_millis(milliseconds.parse().unwrap()));
        }
        return;
    }
    let (scratch, this) = (Scratch::new(), std::env::current_exe().unwrap());
    let processes = [
        (None, "launch=1"),
        (Some("0"), "forward=1 gloo:all_reduce=1"),
        (Some("1"), "forward=400 gloo:all_reduce=1"),
        (Some("1"), "load=1"),
    ];
    let start = |(rank, plan): (Option<&str>, &str)| {
        let mut command = scratch.tickline(&["record", "-q", "--append", "-o", "job", "--"]);
        command.arg(&this).arg("recorded_ranks_are_compared").env("RANGES_TO_RECORD", plan);
        command.envs(rank.map(|rank| ("RANK", rank))).spawn().unwrap()
    };
    assert!(processes.map(start).iter_mut().all(|launcher| launcher.wait().unwrap().success()));
    let result = scratch.json(&["ranks", "job"]);
    let waits = each(&result, "wait_s");
    assert_eq!((&result["straggler_rank"], waits.len(), waits[1]), (&json!(1), 2, 0), "{result}");
    assert_eq!(
        json!([op(&result, "forward")["slowest_rank"], op(&result, "load")["slowest_rank"]]),
        json!([1, 1])
    );
    assert!(has_note(&result, "no rank were left out: 1") && !has_note(&result, "duplicate"), "{result}");
}

#[test]
fn the_guide_shows_what_its_commands_print() {
    let Some(corpus) = corpus() else { return };
    let scratch = Scratch::new();
    fs::create_dir(scratch.path("dlrm")).unwrap();
    for file in (0..8).map(|rank| format!("rank{rank}.json.gz")) {
        fs::copy(corpus.join("traces/kineto_dlrm_8rank").join(&file), scratch.path("dlrm").join(&file))
            .unwrap();
    }
    let guide =
        fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/guides/straggler.md")).unwrap();
    let examples: Vec<_> = guide
        .split("\n$ tickline ")
        .skip(1)
        .filter_map(|rest| rest.split("```").next()?.split_once('\n'))
        .collect();
    assert!(!examples.is_empty());
    for (command, shown) in examples {
        let words = shlex::split(command).unwrap();
        let text = scratch.text(&Vec::from_iter(words.iter().map(String::as_str)));
        assert!(shown.split("…\n").all(|part| text.contains(part.trim_end())), "{command}\n{text}");
    }
}

#[test]
fn a_real_job_of_eight_ranks_matches_an_independent_calculation() {
    let Some(corpus) = corpus() else { return };
    let (scratch, folder) = (Scratch::new(), corpus.join("traces/kineto_dlrm_8rank"));
    let result = scratch.json(&["ranks", folder.to_str().unwrap()]);
    assert_eq!(
        (each(&result, "wait_s"), &result["straggler_rank"]),
        (vec![5581, 11119, 3275, 9557, 6370, 6034, 3341, 1529], &json!(7))
    );
    assert!(!has_note(&result, "spacing"), "{result}");
    for (rank, ours) in result["ranks"].as_array().unwrap().iter().enumerate() {
        let expected = fs::read(folder.join(format!("rank{rank}.expected.json"))).unwrap();
        let expected: Value = serde_json::from_slice(&expected).unwrap();
        for key in ["span_s", "compute_s", "idle_s"] {
            assert_eq!(micros(&ours[key]), micros(&expected["gpu"][key]), "{key} of rank {rank}");
        }
    }
    assert!(text_for_a_terminal(&scratch, folder.to_str().unwrap()).contains("is the straggler"));
}
