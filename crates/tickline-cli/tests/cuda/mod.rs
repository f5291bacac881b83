//! CUDA tracing against a fake driver and CUPTI, which are built on NVIDIA's headers and step through their
//! records with NVIDIA's library. That checks our side of the contract, and shows nothing about hardware.

mod graphs;
mod saved;
mod torch_profiler;

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::common::devices::*;
use crate::common::*;

const KERNEL: &str = "void at::native::vectorized_elementwise_kernel<4, float>(int, float*)";
const LIBRARY: &str = env!("TICKLINE_BUILT_LIBRARY");

struct Fake {
    scratch: Scratch,
    folder: PathBuf,
}

impl Fake {
    fn of_cuda(major: &str) -> Option<Self> {
        python()?;
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("tracing-{major}"));
        let build =
            Path::new(env!("CARGO_MANIFEST_DIR")).join("../tickline-device/tests/fakes/tracing/build");
        succeed(Command::new(build).arg(&folder).arg(major));
        Some(Self { scratch: Scratch::new(), folder })
    }

    fn new() -> Option<Self> {
        Self::of_cuda("13")
    }

    /// The app under `tickline record`, with CUPTI on the loader's path.
    fn record(&self, options: &[&str], words: &str) -> Command {
        let mut command =
            self.scratch.tickline(&[&["record", "-q", "--force", "-o", "run"], options].concat());
        command.arg(self.folder.join("app")).args(words.split(' ')).env("LD_LIBRARY_PATH", &self.folder);
        command
    }

    /// The app alone, which starts recordings of its own.
    fn app(&self, words: &str) -> Command {
        let mut command = self.scratch.command(self.folder.join("app"));
        command.args(words.split(' ')).env("LD_LIBRARY_PATH", &self.folder).env("LIBRARY", LIBRARY);
        command
    }

    fn summary_with(&self, fault: &str, words: &str) -> Value {
        succeed(self.record(&[], words).env("FAKE_CUPTI", fault));
        self.summary()
    }

    fn summary(&self) -> Value {
        self.scratch.json(&["summary", "run"])
    }
}

fn count(summary: &Value, name: &str) -> u64 {
    let rows = summary["ops"].as_array().unwrap().iter().filter(|row| row["name"] == name);
    rows.map(|row| row["count"].as_u64().unwrap()).sum()
}

fn assert_is_clean(summary: &Value) {
    let health = &summary["health"];
    // A slow machine samples less often.
    let has_no_note = health["codes"].as_array().unwrap().iter().all(|code| code == "sample_rate_lowered");
    assert!(health["complete"] == true && has_no_note, "{health}");
}

#[test]
fn one_build_reads_every_field_of_cuda_12_and_13() {
    for major in ["12", "13"] {
        let Some(fake) = Fake::of_cuda(major) else { return };
        let report = succeed(&mut fake.record(&[], "init kernel=3 thread copy peer fill graph report"));
        let report: Value = serde_json::from_slice(&report.stdout).unwrap();
        assert_eq!(report["queries"] == 0, major == "13");
        let (summary, launches) = (fake.summary(), launches(&fake.scratch, "run"));
        assert_is_clean(&summary);
        let pairs: Vec<_> =
            launches[2..7].iter().map(|launch| [&launch.call.name, &launch.work.name]).collect();
        let expected = [
            ["cudaLaunchKernel", KERNEL],
            ["cuMemcpyHtoDAsync_v2", "Memcpy HtoD (Pinned -> Device)"],
            ["cudaMemcpyPeerAsync", "Memcpy PtoP (Device -> Device)"],
            ["cudaMemsetAsync", "Memset (Managed)"],
            ["cudaGraphLaunch", "node"],
        ];
        assert_eq!(pairs, expected);
        assert_eq!(
            launches[0].work.args,
            json!({"device": 1, "stream": 7, "correlation": 2, "grid": [11, 12, 13], "block": [21, 22, 23],
                   "shared memory": 1024, "registers per thread": 40})
        );
        assert_eq!(
            [3, 4, 5].map(|index| launches[index].work.args["bytes"].clone()),
            [1_u64 << 33, 1 << 33, 512]
        );
        assert_eq!(launches[6].work.args["graph id"], 9);
        assert!(launches.iter().all(|launch| (4900..5100).contains(&(launch.work.end - launch.work.start))));
        let counts = ["node", "Instrumentation", "cudaGetDevice", "cuDeviceGetCount"]
            .map(|name| count(&summary, name));
        assert_eq!(counts, [24, 1, 0, 0]);
        for (range, work) in
            [("kernel", KERNEL), ("copy", expected[1][1]), ("fill", expected[3][1]), ("graph", "node")]
        {
            assert_eq!(op(&summary, range)["self_device_s"], op(&summary, work)["total_s"], "{range}");
        }
        assert_eq!(fake.scratch.json(&["gpu", "run"])["devices"][0]["name"], "Fake GPU 1");
    }
}

#[test]
fn late_unordered_buffers_and_ids_that_wrap_lose_nothing() {
    let Some(fake) = Fake::new() else { return };
    for fault in ["late", "wrap"] {
        let summary = fake.summary_with(fault, "init kernel=12000 fork thread kernel=12000");
        assert_is_clean(&summary);
        assert_eq!(
            (count(&summary, KERNEL), &op(&summary, "kernel")["device_s"]),
            (24_000, &op(&summary, KERNEL)["total_s"])
        );
    }
}

#[test]
fn what_cupti_gets_wrong_is_counted() {
    let Some(fake) = Fake::new() else { return };
    let faults = [
        ("drop", 90, false, "CUDA records that CUPTI dropped: 10"),
        ("untimed", 90, false, "with no time, as of unfinished work or when device memory ran short: 10"),
        ("off-clock", 90, false, "with a time outside the recording were left out: 10"),
        ("incomplete", 100, false, "ended in an incomplete record"),
        ("takeover", 0, false, "another tool took CUPTI over"),
        ("drift", 100, true, "before their launch were moved to it"),
    ];
    for (fault, kernels, complete, note) in faults {
        let summary = fake.summary_with(fault, "init kernel=100");
        assert!(
            has_note(&summary, note) && summary["health"]["complete"] == complete,
            "{fault}: {}",
            summary["health"]
        );
        assert!(
            count(&summary, KERNEL) == kernels || (fault == "takeover" && count(&summary, KERNEL) < 10),
            "{fault}"
        );
    }
    assert!(launches(&fake.scratch, "run").iter().all(|launch| launch.call.start <= launch.work.start));
    assert!(fake.summary()["health"]["clock_error_s"].as_f64().unwrap() > 0.029);
}

#[test]
fn overheads_details_are_freed_and_cupti_is_called_with_no_lock_that_its_callbacks_take() {
    let Some(fake) = Fake::new() else { return };
    for fault in ["details", "contended"] {
        let summary = fake.summary_with(fault, "init kernel=1000 fill=3");
        assert_is_clean(&summary);
        assert_eq!([count(&summary, KERNEL), count(&summary, "Instrumentation")], [1000, 3]);
    }
}

#[test]
fn without_cupti_the_host_is_still_recorded_and_the_reason_is_given() {
    let Some(fake) = Fake::new() else { return };
    let cases = [
        ("FAKE_CUPTI", "taken", "another tool holds CUPTI"),
        ("FAKE_CUPTI", "forbidden", "cuptiActivityEnable failed with CUPTI_ERROR_INSUFFICIENT_PRIVILEGES"),
        ("TICKLINE_CUPTI", "./absent.so", "CUPTI was not found (./absent.so"),
        ("CUDA_INJECTION64_PATH", "./other.so", "CUDA_INJECTION64_PATH names another tool"),
    ];
    for (variable, value, reason) in cases {
        let said = stderr(&succeed(fake.record(&[], "init kernel").env(variable, value)));
        let summary = fake.summary();
        assert!(said.contains(reason) && has_note(&summary, reason), "{said}");
        assert_eq!([count(&summary, "kernel"), count(&summary, KERNEL)], [1, 0]);
    }
    let report = succeed(&mut fake.record(&["--no-gpu"], "init kernel report")).stdout;
    assert!(report.is_empty() && has_note(&fake.summary(), "--no-gpu"));
}

#[test]
fn cupti_is_found_in_a_wheel() {
    let Some(fake) = Fake::of_cuda("12") else { return };
    let wheel = fake.scratch.path("env/lib/python3.12/site-packages/nvidia/cuda_cupti/lib");
    std::fs::create_dir_all(&wheel).unwrap();
    for file in ["libcupti.so.12", "real.so"] {
        std::os::unix::fs::symlink(fake.folder.join(file), wheel.join(file)).unwrap();
    }
    succeed(
        fake.record(&[], "init kernel")
            .env_remove("LD_LIBRARY_PATH")
            .env("VIRTUAL_ENV", fake.scratch.path("env")),
    );
    assert_eq!(count(&fake.summary(), KERNEL), 1);
}

#[test]
fn flushes_keep_work_through_a_kill_and_a_reset() {
    let Some(fake) = Fake::new() else { return };
    let summary = kill_once_it_has(&fake.scratch, fake.record(&[], "init graph hang"), "node");
    assert!(count(&summary, "node") == 24 && has_note(&summary, "newest device work is not stored"));
    assert_eq!(count(&fake.summary_with("", "init kernel=5 reset kernel"), KERNEL), 6);
}

#[test]
fn a_device_that_is_reset_at_once_keeps_its_name() {
    let Some(fake) = Fake::new() else { return };
    succeed(&mut fake.record(&[], "init kernel reset"));
    assert_eq!(fake.scratch.json(&["gpu", "run"])["devices"][0]["name"], "Fake GPU 1");
}

#[test]
fn flushes_on_our_own_thread_are_not_the_programs_overhead() {
    let Some(fake) = Fake::new() else { return };
    // The fake says that each takes 1,000 seconds.
    let summary = fake.summary_with("slow-flush", "init kernel nap");
    assert!(summary["health"]["overhead_s"].as_f64().unwrap() < 900.0, "{}", summary["health"]);
}

#[test]
fn work_that_was_launched_in_a_pause_and_runs_after_it_is_left_out() {
    let Some(fake) = Fake::new() else { return };
    let words = "init start kernel=2 pause kernel=30 nap resume kernel=5 finish";
    succeed(fake.app(words).env("FAKE_CUPTI", "backlog"));
    let summary = fake.scratch.json(&["summary", "captures"]);
    assert_is_clean(&summary);
    assert_eq!(count(&summary, KERNEL), 7);
}

#[test]
fn fifty_captures_in_one_process_are_whole_and_leave_nothing_behind() {
    let Some(fake) = Fake::new() else { return };
    // The first begins before CUDA does.
    let words =
        format!("start init kernel=50 finish {}alone report", "kernel start kernel=50 finish ".repeat(49));
    let report: Value = serde_json::from_slice(&succeed(&mut fake.app(&words)).stdout).unwrap();
    assert_eq!([&report["kinds"], &report["subscribed"]], [0, 0]);
    let summary = fake.scratch.json(&["summary", "captures"]);
    assert_is_clean(&summary);
    assert_eq!([count(&summary, KERNEL), count(&summary, "cudaLaunchKernel")], [2500; 2]);
}

#[test]
fn a_capture_after_one_that_could_not_start_keeps_its_kernels_on_our_clock() {
    let Some(fake) = Fake::new() else { return };
    succeed(fake.app("init start finish start kernel=5 finish").env("FAKE_CUPTI", "busy-once"));
    assert!(has_note(&fake.scratch.json(&["summary", "captures/0"]), "cuptiActivityEnable failed"));
    let summary = fake.scratch.json(&["summary", "captures/1"]);
    assert_is_clean(&summary);
    assert_eq!(count(&summary, KERNEL), 5);
}

#[test]
fn launches_in_a_pause_or_before_the_delay_are_left_out() {
    let Some(fake) = Fake::new() else { return };
    succeed(
        &mut fake
            .app("init start kernel=2 pause kernel=30 nap kernel=40 resume kernel=5 pause kernel finish"),
    );
    let summary = fake.scratch.json(&["summary", "captures"]);
    assert_eq!([count(&summary, KERNEL), count(&summary, "cudaLaunchKernel")], [7; 2]);

    succeed(&mut fake.record(&["--delay", "1h"], "init kernel=20000"));
    let bytes: u64 = std::fs::read_dir(fake.scratch.path("run"))
        .unwrap()
        .map(|file| file.unwrap().metadata().unwrap().len())
        .sum();
    assert!(count(&fake.summary(), KERNEL) == 0 && bytes < 20_000, "{bytes}");
}

/// It loads the fakes into this process, where CUPTI is then found as one that the program has loaded.
#[test]
#[allow(unsafe_code)]
fn a_rust_recording_loads_the_library_for_its_hooks() {
    let Some(fake) = Fake::new() else { return };
    let missing = tickline::Recording::builder().hooks("./absent.so").start(fake.scratch.path("run"));
    assert!(missing.unwrap_err().to_string().starts_with("cannot record through ./absent.so: "));

    // SAFETY: they are our own fakes, with these functions, and they stay loaded.
    let (init, act) = unsafe {
        let cupti =
            Box::leak(Box::new(libloading::Library::new(fake.folder.join("libcupti.so.13")).unwrap()));
        (
            cupti.get::<extern "C" fn(u32)>("cuInit").unwrap(),
            cupti.get::<extern "C" fn(u8)>("fake_do").unwrap(),
        )
    };
    const LAUNCH_KERNEL: u8 = 2;
    init(0);
    let recording = tickline::Recording::builder().hooks(LIBRARY).start(fake.scratch.path("run")).unwrap();
    let solve = tickline::range!("solve");
    act(LAUNCH_KERNEL);
    solve.end();
    recording.finish().unwrap();
    let summary = fake.summary();
    assert_eq!(op(&summary, "solve")["device_s"], op(&summary, KERNEL)["total_s"]);
}

#[test]
fn doctor_tries_cupti() {
    let Some(fake) = Fake::new() else { return };
    for (fault, verdict) in
        [("", "works on 2 x Fake GPU 0, with CUDA 13.0 and CUPTI 130001"), ("taken", "no: another tool")]
    {
        let output = succeed(
            fake.scratch.tickline(&["doctor"]).env("LD_LIBRARY_PATH", &fake.folder).env("FAKE_CUPTI", fault),
        );
        assert!(String::from_utf8(output.stdout).unwrap().contains(&format!("CUDA kernels {verdict}")));
    }
}

/// With no device, the real driver still loads us, and the real CUPTI refuses.
#[test]
fn the_real_driver_calls_the_entry_point() {
    let Some(python) = python() else { return };
    let driver = PathBuf::from(std::env::var_os("TICKLINE_TEST_LIBCUDA").expect("scripts/tools.sh sets it"));
    let scratch = Scratch::new();
    let script = "import ctypes, sys; print(ctypes.CDLL(sys.argv[1]).cuInit(0))";
    let mut record = scratch.tickline(&["record", "-q", "-o", "run"]);
    record.arg(&python).args(["-c", script]).arg(driver).env("CUDA_VISIBLE_DEVICES", "");
    succeed(record.env("VIRTUAL_ENV", python.ancestors().nth(2).unwrap()));
    let summary = scratch.json(&["summary", "run"]);
    let has_gpu = Path::new("/dev/nvidiactl").exists();
    assert!(has_gpu || has_note(&summary, "CUDA's work was not recorded: cupti"), "{}", summary["health"]);
}
