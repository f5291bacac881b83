//! `record`, `demo` and `doctor`, and Rust programs under them.

use std::io::Write;
use std::process::{Output, Stdio};
use std::{env, fs};

use serde_json::json;

use crate::common::*;

/// Runs the calling test again under `tickline record`, where this call runs `program` and exits.
fn record_this(scratch: &Scratch, variables: &[(&str, &str)], program: impl FnOnce()) -> Output {
    if env::var_os("TICKLINE_OUTPUT").is_some() {
        program();
        std::process::exit(0);
    }
    let test = std::thread::current().name().unwrap().to_owned();
    let mut command = scratch.tickline(&["record", "-o", "run", "--"]);
    command.arg(env::current_exe().unwrap()).args(["--exact", &test, "--nocapture"]);
    succeed(command.envs(variables.iter().copied()).env("TMPDIR", scratch.path("")))
}

#[test]
fn a_rust_program_starts_by_itself_and_its_own_recording_joins_in() {
    let scratch = Scratch::new();
    let output = record_this(&scratch, &[("RANK_ID", "3")], || {
        tickline::range!("before").end();
        let recording = tickline::Recording::start("own.tickline").unwrap();
        tickline::range!("during").end();
        recording.finish().unwrap();
        std::mem::forget(tickline::range!("leaked"));
        tickline::range!("after").end();
    });
    let summary = scratch.json(&["summary", "run"]);
    assert_eq!(
        [&summary["ranges"], &summary["health"]["open_ranges"], &summary["health"]["processes"][0]["rank"]],
        [3, 1, 3]
    );
    assert!(
        has_note(&summary, "own.tickline, joined this one") && stderr(&output).contains("joined this one")
    );
    assert!(!scratch.path("own.tickline").exists());
    let process = &summary["health"]["processes"][0];
    assert_eq!(process["command"][1], "--exact");
    assert_eq!(process["host"], fs::read_to_string("/proc/sys/kernel/hostname").unwrap().trim());
}

#[test]
fn each_segment_reads_alone() {
    let scratch = Scratch::new();
    record_this(&scratch, &[("TICKLINE_SEGMENT_SIZE", "1")], || {
        let recording = tickline::Recording::start("joins").unwrap();
        tickline::set_thread_name("named early");
        let (_outer, _request) = (tickline::range!("outer"), tickline::AsyncRange::new("request"));
        for _ in 0..10 {
            // A segment is several times as large as what it repeats.
            (0..20_000).for_each(|_| tickline::range!("inner").end());
            recording.flush().unwrap();
        }
    });
    assert_eq!(op(&scratch.json(&["summary", "run"]), "inner")["count"], 200_000);
    let names = fs::read_dir(scratch.path("run"))
        .unwrap()
        .map(|file| file.unwrap().file_name().into_string().unwrap());
    let last = names.filter(|name| name.ends_with(".seg")).max_by_key(|name| name[16..].to_owned()).unwrap();
    fs::create_dir(scratch.path("alone")).unwrap();
    fs::copy(scratch.path("run").join(&last), scratch.path("alone").join(&last)).unwrap();
    let (whole, alone) =
        (scratch.json(&["summary", "run"]), scratch.json(&["summary", "alone", "--by", "thread"]));
    for name in ["outer", "request"] {
        let [whole_s, alone_s] =
            [&whole, &alone].map(|summary| op(summary, name)["total_s"].as_f64().unwrap());
        assert!((alone_s / whole_s - 1.0).abs() < 0.05, "{name}: {alone_s} for {whole_s}");
        assert!(op(&alone, name)["thread"].as_str().unwrap().starts_with("named early"));
    }
    assert_eq!(
        [&alone["health"]["complete"], &alone["health"]["unmatched_ends"]],
        [&json!(false), &json!(0)]
    );
}

/// Stands in for a library that was compiled with NVTX's headers, as far as `nvtxRangePushA` and `nvtxRangePop`.
#[allow(unsafe_code)]
fn nvtx_range(name: &std::ffi::CStr, body: impl FnOnce()) {
    use std::sync::atomic::AtomicUsize;
    use std::sync::atomic::Ordering::Relaxed;
    static SLOTS: [AtomicUsize; 16] = [const { AtomicUsize::new(0) }; 16];
    extern "C" fn module_table(module: i32, table: &mut *const *mut usize, count: &mut u32) -> i32 {
        (*table, *count) = (SLOTS.iter().map(AtomicUsize::as_ptr).collect::<Vec<_>>().leak().as_ptr(), 16);
        (module == 1).into()
    }
    extern "C" fn export_table(_: u32) -> *const usize {
        vec![16, module_table as *const () as usize].leak().as_ptr()
    }
    // SAFETY: the library is the one that `record` names, and the signatures are NVTX's.
    unsafe {
        let library = libloading::Library::new(env::var("NVTX_INJECTION64_PATH").unwrap()).unwrap();
        library
            .get::<extern "C" fn(extern "C" fn(u32) -> *const usize) -> i32>("InitializeInjectionNvtx2")
            .unwrap()(export_table);
        std::mem::transmute::<usize, extern "C" fn(*const std::ffi::c_char) -> i32>(SLOTS[9].load(Relaxed))(
            name.as_ptr(),
        );
        body();
        std::mem::transmute::<usize, extern "C" fn() -> i32>(SLOTS[11].load(Relaxed))();
    }
}

#[test]
fn two_recorders_in_one_process_make_one_tree_and_share_a_pause() {
    let scratch = Scratch::new();
    record_this(&scratch, &[], || {
        let _outer = tickline::range!("rust outer");
        (0..2000).for_each(|_| nvtx_range(c"nvtx", || tickline::range!("rust inner").end()));
        tickline::pause();
        nvtx_range(c"paused", || {});
        tickline::resume();
    });
    let summary = scratch.json(&["summary", "run", "--tree"]);
    let tree: Vec<_> = summary["tree"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| json!([row["name"], row["depth"], row["count"]]))
        .collect();
    assert_eq!(tree, [json!(["rust outer", 0, 1]), json!(["nvtx", 1, 2000]), json!(["rust inner", 2, 2000])]);
    assert_eq!(
        (summary["health"]["processes"].as_array().unwrap().len(), &summary["health"]["unmatched_ends"]),
        (1, &json!(0))
    );
}

#[test]
fn standard_input_output_and_the_exit_status_pass_through() {
    let scratch = Scratch::new();
    let mut command = scratch.tickline(&["record", "--quiet", "--", "sh", "-c", "cat; exit 42"]);
    let mut launcher =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    launcher.stdin.take().unwrap().write_all(b"typed\n").unwrap();
    let output = launcher.wait_with_output().unwrap();
    assert_eq!(
        (output.status.code(), &output.stdout[..], &output.stderr[..]),
        (Some(42), &b"typed\n"[..], &b""[..])
    );
}

#[test]
fn the_program_inherits_the_signal_state_that_it_would_have_had() {
    let scratch = Scratch::new();
    let state = |launcher: &[&str]| {
        let mut command = scratch.command("sh");
        command
            .args(["-c", "trap '' HUP PIPE; exec \"$@\" grep -E 'Sig(Blk|Ign)' /proc/self/status", "sh"])
            .args(launcher);
        String::from_utf8(succeed(&mut command).stdout).unwrap()
    };
    assert_eq!(state(&[env!("CARGO_BIN_EXE_tickline"), "record", "--"]), state(&[]));
}

#[test]
fn an_empty_recording_says_why_that_may_be_and_what_to_do() {
    let said = stderr(&succeed(&mut Scratch::new().tickline(&["record", "true"])));
    assert!(
        ["No ranges were recorded", "nvtx.annotate", "tickline doctor", "health: complete"]
            .iter()
            .all(|part| said.contains(part)),
        "{said}"
    );
}

#[test]
fn a_program_that_fails_before_any_range_is_reported_as_failed() {
    let (status, said) = Scratch::new().failure(&["record", "sh", "-c", "exit 3"]);
    assert!(
        status == 3 && said.contains("the program failed") && said.contains("exited with status 3"),
        "{said}"
    );
}

#[test]
fn an_existing_folder_is_refused_before_the_program_runs() {
    let scratch = Scratch::new();
    scratch.text(&["record", "-o", "run", "true"]);
    fs::create_dir(scratch.path("mine")).unwrap();
    fs::write(scratch.path("mine/thesis.tex"), "years of work").unwrap();
    let cases: [(&[&str], &str); 3] = [
        (&["-o", "run"], "use --append, --force"),
        (&["-o", "mine", "--force"], "is not a recording"),
        (&["-o", "mine/thesis.tex/below"], "cannot write to"),
    ];
    for (options, cause) in cases {
        let (status, said) = scratch.failure(&[&["record"], options, &["--", "touch", "ran"]].concat());
        assert!(status == 1 && said.contains(cause) && !scratch.path("ran").exists(), "{said}");
    }
    assert!(scratch.path("mine/thesis.tex").exists());
    scratch.text(&["record", "-o", "run", "--append", "true"]);
    assert_eq!(scratch.failure(&["record", "-o", "run", "--force", "./mistyped"]).0, 1);
    assert_eq!(fs::read_dir(scratch.path("run")).unwrap().count(), 6);
    scratch.text(&["record", "-o", "run", "--force", "true"]);
    assert_eq!(fs::read_dir(scratch.path("run")).unwrap().count(), 4);
}

#[test]
fn failures_and_wrong_usage_have_their_own_statuses_and_name_the_cause() {
    let scratch = Scratch::new();
    let cases: [(&[&str], i32, &str); 7] = [
        (&["record", "--", "./absent"], 1, "cannot run ./absent"),
        (&["summary", "absent"], 1, "absent"),
        (&["record"], 2, "CMD"),
        (&["record", "--delay", "5", "true"], 2, "like 1.5s"),
        (&["record", "--buffer-size", "big", "true"], 2, "like 8MB"),
        (&["summary", ".", "--filter", "("], 2, "unclosed group"),
        (&["summary", ".", "--from", "2s", "--to", "1s"], 2, "--to must be later"),
    ];
    for (arguments, expected, cause) in cases {
        let (status, said) = scratch.failure(arguments);
        assert!(status == expected && said.contains(cause), "{arguments:?}: {status} {said}");
    }
    assert!(!scratch.path("run-1.tickline").exists());
}

#[test]
fn the_demo_records_a_solver_whose_figures_add_up() {
    let scratch = Scratch::new();
    let said = stderr(&succeed(&mut scratch.tickline(&["demo"])));
    assert!(said.contains("\nmultiply ") && said.lines().all(|line| line.chars().count() <= 80), "{said}");
    let summary = scratch.json(&["summary", "run-1.tickline"]);
    let steps = summary["steps"].as_array().unwrap().len();
    assert_eq!([&op(&summary, "iteration")["count"], &summary["counters"][0]["count"]], [4 * steps, steps]);
    let is_outermost =
        |row: &&serde_json::Value| ["heat", "set up", "solve"].iter().any(|name| row["name"] == *name);
    let outermost = summary["ops"].as_array().unwrap().iter().filter(is_outermost);
    let outermost_s: f64 = outermost.map(|row| row["total_s"].as_f64().unwrap()).sum();
    assert!((outermost_s - summary["host_s"].as_f64().unwrap()).abs() < 1e-9);

    let filtered = scratch.json(&[
        "summary",
        "run-1.tickline",
        "--filter",
        "^(dot|wait|solve)$",
        "--sort",
        "count",
        "--top",
        "2",
    ]);
    assert_eq!(
        filtered["ops"].as_array().unwrap().iter().map(|row| &row["name"]).collect::<Vec<_>>(),
        ["wait", "dot"]
    );
    assert!(scratch.text(&["summary", "run-1.tickline", "--tree"]).contains("\n    multiply "));
}

#[test]
fn kernels_that_overlap_on_one_queue_do_not_nest_in_the_tree() {
    let scratch = Scratch::new();
    let kernel = |ts: u32, dur: u32| json!({"ph": "X", "cat": "kernel", "name": "k", "ts": ts, "dur": dur});
    std::fs::write(scratch.path("trace.json"), json!([kernel(1, 10), kernel(2, 3)]).to_string()).unwrap();
    let tree = &scratch.json(&["summary", "trace.json", "--tree"])["tree"];
    assert_eq!(
        [&tree[0]["count"], &tree[0]["self_s"], &tree[1]],
        [&json!(2), &tree[0]["total_s"], &json!(null)]
    );
}

#[test]
fn the_tree_shows_host_and_device_apart() {
    let scratch = Scratch::new();
    let event = |name, category, pid| json!({"ph": "X", "name": name, "cat": category, "pid": pid, "tid": 1, "ts": 1, "dur": 5});
    let trace = json!([
        event("gemm", "kernel", 0),
        event("aten::mm", "cpu_op", 9),
        event("PyTorch Profiler (0)", "Trace", 8)
    ]);
    fs::write(scratch.path("trace.json"), trace.to_string()).unwrap();
    let text = scratch.text(&["summary", "trace.json", "--tree"]);
    let first_words: Vec<_> =
        text.lines().filter_map(|line| line.split_whitespace().next()).take(9).collect();
    assert_eq!(
        first_words,
        ["Host", "name", "aten::mm", "Device", "name", "gemm", "Spans", "name", "PyTorch"]
    );
}

#[test]
fn doctor_reports_the_clock_and_a_hook_that_loads_even_with_no_usable_cache() {
    let scratch = Scratch::new();
    let mut doctor = scratch.tickline(&["doctor"]);
    let output = succeed(doctor.env("TICKLINE_CLOCK", "monotonic").env("XDG_CACHE_HOME", "/dev/null/cache"));
    let report = String::from_utf8(output.stdout).unwrap();
    let parts = [
        "monotonic: TICKLINE_CLOCK asks for it",
        "resolution",
        "s a range",
        "/libtickline.so\n",
        "CUDA kernels",
    ];
    assert!(parts.iter().all(|part| report.contains(part)), "{report}");
    assert!(scratch.text(&["completions", "bash"]).contains("--on-full"));
}
