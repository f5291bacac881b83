//! `record --max-size`, on a program whose threads and processes come and go. scripts/soak has the long runs.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

use crate::common::*;

const MB: u64 = 1_000_000;
const ENDLESS: &str = "1000000000";

/// A scratch folder with `./churn` in it.
fn with_churn() -> Option<Scratch> {
    let scratch = with_programs(&[("churn", "churn.cpp", "-pthread")])?;
    std::fs::write(scratch.path("counts"), [0; 16]).unwrap();
    Some(scratch)
}

/// `work` is the rounds, the pause in microseconds, and optionally the threads and children of a round.
fn record(scratch: &Scratch, options: &[&str], work: &[&str]) -> Command {
    let mut command = scratch
        .tickline(&[&["record", "-q", "-o", "run"], options, &["--", "./churn", "counts"], work].concat());
    command.stdout(Stdio::piped()).process_group(0);
    command
}

/// The fewest and the most ranges that have finished.
fn finished(scratch: &Scratch) -> [u64; 2] {
    let bytes = std::fs::read(scratch.path("counts")).unwrap();
    [1, 0].map(|index| u64::from_le_bytes(bytes.as_chunks().0[index]))
}

/// What `du` would say.
fn size(scratch: &Scratch) -> u64 {
    let files =
        std::fs::read_dir(scratch.path("run")).into_iter().flatten().flatten().map(|file| file.path());
    let facts = files.chain([scratch.path("run")]).filter_map(|path| path.metadata().ok());
    facts.map(|facts| facts.len().max(facts.blocks() * 512)).sum()
}

/// Checks the folder's size again and again until `is_over`.
fn watch(scratch: &Scratch, mut is_over: impl FnMut() -> bool) {
    while {
        let (was_over, size) = (is_over(), size(scratch));
        assert!(size <= MB, "the folder takes {size} bytes");
        !was_over
    } {
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// Waits for the launcher and for every process that has its standard output.
fn watch_to_the_end(scratch: &Scratch, launchers: impl IntoIterator<Item = Child>) {
    let ends = launchers.into_iter().map(|child| std::thread::spawn(|| child.wait_with_output().unwrap()));
    let ends: Vec<_> = ends.collect();
    watch(scratch, || ends.iter().all(|end| end.is_finished()));
}

/// The summary, which must account for every finished range.
fn read(scratch: &Scratch) -> Value {
    let ([fewest, _], summary, [_, most]) =
        (finished(scratch), scratch.json(&["summary", "run"]), finished(scratch));
    let kept: u64 = summary["ops"].as_array().unwrap().iter().map(|row| row["count"].as_u64().unwrap()).sum();
    let health = &summary["health"];
    let counted = kept + health["dropped"].as_u64().unwrap();
    assert!((fewest..=most).contains(&counted), "{counted} of {fewest} to {most}: {health}");
    assert_eq!(health["unmatched_ends"], 0);
    summary
}

fn read_intact(scratch: &Scratch) -> Value {
    let summary = read(scratch);
    assert_eq!(summary["health"]["intact"], true, "{}", summary["health"]["notes"]);
    summary
}

fn kill(target: &str) {
    succeed(Command::new("sh").args(["-c", "kill -s KILL -- $0", target]));
}

/// Ends a run that has no end of its own, also when its test fails.
struct Group(u32);

impl Drop for Group {
    fn drop(&mut self) {
        let _ = Command::new("sh").args(["-c", "kill -s KILL -- -$0", &self.0.to_string()]).output();
    }
}

fn open_names(summary: &Value) -> Vec<&str> {
    summary["open"].as_array().unwrap().iter().map(|range| range["name"].as_str().unwrap()).collect()
}

#[test]
fn the_newest_events_are_kept_and_the_rest_are_counted() {
    let Some(scratch) = with_churn() else { return };
    watch_to_the_end(&scratch, record(&scratch, &["--max-size", "1MB"], &["300", "0"]).spawn());
    let summary = read_intact(&scratch);
    let (health, shed) = (&summary["health"], &summary["health"]["shed"]);
    assert_eq!([&health["complete"], &health["dropped"]], [&json!(false), &shed["ranges"]]);
    assert!(size(&scratch) > MB / 2 && shed["processes"].as_u64().unwrap() > 200, "{shed}");
    assert!(summary["ranges"].as_u64().unwrap() > 50_000 && !summary.to_string().contains("\"early\""));
    assert_eq!(["last", "main", "session"].map(|name| op(&summary, name)["count"].clone()), [7, 1, 1]);
    let window_s = shed["to_s"].as_f64().unwrap() - shed["from_s"].as_f64().unwrap();
    assert!(op(&summary, "main")["total_s"].as_f64().unwrap() <= window_s);

    let table = scratch.text(&["summary", "run"]);
    assert!(table.contains("health: intact, the last ") && !table.contains("dropped"), "{table}");
    scratch.text(&["report", "run", "-o", "report.html"]);
    scratch.text(&["export", "run", "--format", "chrome", "-o", "trace.json"]);
    assert_eq!(scratch.json(&["summary", "trace.json"])["ranges"], summary["ranges"]);
}

#[test]
fn a_kill_of_the_program_the_launcher_or_the_group_loses_no_count() {
    let mut random = fastrand::Rng::with_seed(8);
    for round in 0..6 {
        let Some(scratch) = with_churn() else { return };
        let mut command = record(&scratch, &["--max-size", "1MB"], &[ENDLESS, "0"]);
        std::fs::create_dir(scratch.path("local")).unwrap();
        // As on a network file system.
        command.envs((round >= 3).then_some(("TICKLINE_BUFFER_DIR", "local")));
        let mut launcher = command.spawn().unwrap();
        let (group, mut program) = (Group(launcher.id()), String::new());
        BufReader::new(launcher.stdout.as_mut().unwrap()).read_line(&mut program).unwrap();
        if round % 3 == 1 {
            watch(&scratch, || finished(&scratch)[0] > 1000);
            launcher.kill().unwrap();
        }
        let ranges = random.u64(600_000..900_000);
        watch(&scratch, || finished(&scratch)[0] > ranges);
        assert!(open_names(&read_intact(&scratch)).contains(&"idle"));
        if round % 3 == 0 {
            kill(program.trim())
        } else {
            drop(group)
        }
        watch_to_the_end(&scratch, [launcher]);

        let summary = read_intact(&scratch);
        assert!(["main", "session"].iter().all(|name| open_names(&summary).contains(name)));
        assert!(summary["health"]["shed"]["ranges"].as_u64().unwrap() > 100_000);
        // A killed drain shares no pipe with the program, so it may still hold its ring for a moment.
        let is_cleared = |_| {
            succeed(&mut scratch.tickline(&["record", "-q", "--append", "-o", "run", "sleep", "0.05"]));
            std::fs::read_dir(scratch.path("local")).unwrap().count() == 0
        };
        assert!((0..10).any(is_cleared), "round {round}");
        read_intact(&scratch);
    }
}

#[test]
fn ranks_share_the_limit_and_a_later_run_inherits_it() {
    let Some(scratch) = with_churn() else { return };
    let rank = |rank: u32| {
        let mut command = record(&scratch, &["--max-size", "1MB"], &["30", "0"]);
        command.env("PMI_SIZE", "4").env("PMI_RANK", rank.to_string()).spawn().unwrap()
    };
    watch_to_the_end(&scratch, (0..4).map(rank));
    let before = read_intact(&scratch)["health"]["shed"].clone();
    watch_to_the_end(&scratch, record(&scratch, &["--append"], &["150", "0"]).spawn());
    let summary = read_intact(&scratch);
    assert!(summary["health"]["shed"]["from_s"].as_f64() > before["to_s"].as_f64());
    assert_eq!(op(&summary, "last")["count"], 7);
}

#[test]
fn a_limit_given_later_sheds_what_was_recorded_without_one() {
    let Some(scratch) = with_churn() else { return };
    succeed(&mut record(&scratch, &[], &["150", "0"]));
    assert!(size(&scratch) > 2 * MB && read(&scratch)["health"]["shed"].is_null());
    succeed(record(&scratch, &["--append"], &["1", "0"]).env("TICKLINE_MAX_SIZE", "1MB"));
    assert!(size(&scratch) <= MB);
    assert_eq!(op(&read_intact(&scratch), "last")["count"], 7);
}

#[test]
fn many_processes_at_once_keep_their_rings_outside_the_folder() {
    let Some(scratch) = with_churn() else { return };
    watch_to_the_end(&scratch, record(&scratch, &["--max-size", "1MB"], &["6", "0", "1", "50"]).spawn());
    read_intact(&scratch);
}

#[test]
fn threads_that_find_no_room_are_dropped_and_counted() {
    let Some(scratch) = with_churn() else { return };
    watch_to_the_end(&scratch, record(&scratch, &["--max-size", "1MB"], &["2", "0", "150", "0"]).spawn());
    let summary = scratch.json(&["summary", "run"]);
    assert!(op(&summary, "last")["count"] == 7 && op(&summary, "in task")["count"].as_u64() > Some(10_000));
    let kept: u64 = summary["ops"].as_array().unwrap().iter().map(|row| row["count"].as_u64().unwrap()).sum();
    assert_eq!(kept + summary["health"]["dropped"].as_u64().unwrap(), finished(&scratch)[0]);
}

#[test]
fn recording_goes_on_after_the_program_has_run_out_of_descriptors() {
    let Some(python) = python() else { return };
    // With one free, the ledger can be opened but no file beside it.
    let runs = ["0", "1"].map(|free| {
        let scratch = Scratch::new();
        let mut command = scratch.tickline(&["record", "-q", "-o", "run", "--max-size", "2MB", "--"]);
        (command.arg(&python).arg(program("descriptors.py")).arg(free).spawn().unwrap(), scratch)
    });
    for (mut launcher, scratch) in runs {
        assert!(launcher.wait().unwrap().success());
        let summary = scratch.json(&["summary", "run"]);
        assert_eq!(op(&summary, "after")["count"], 24);
        assert!(!has_note(&summary, "recording stopped"), "{}", summary["health"]);
    }
}

#[test]
fn a_program_with_no_standard_input_and_few_descriptors_is_recorded() {
    let Some(scratch) = with_churn() else { return };
    // The program's own file takes the first free number, and leaves the second to us.
    let script = "ulimit -n 32; exec ./churn counts 20 0 <&- 2>&-";
    let mut command = scratch.tickline(&["record", "-q", "-o", "run", "--max-size", "1MB", "--"]);
    watch_to_the_end(&scratch, command.args(["sh", "-c", script]).stdout(Stdio::piped()).spawn());
    assert_eq!(op(&read_intact(&scratch), "last")["count"], 7);
}

#[test]
fn a_program_that_keeps_closing_our_descriptors_loses_nothing() {
    for limit in [&["--max-size", "1MB"][..], &[]] {
        let Some(scratch) = with_programs(&[("closes", "closes.cpp", "-pthread")]) else { return };
        let mut command = scratch.tickline(&[&["record", "-q", "-o", "run"], limit, &["--"]].concat());
        let output = command.arg("./closes").output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
        let summary = scratch.json(&["summary", "run"]);
        let (kept, health) = (op(&summary, "work")["count"].as_u64().unwrap(), &summary["health"]);
        assert_eq!(health["intact"], true, "{health}");
        assert_eq!(kept + health["dropped"].as_u64().unwrap(), 2_000_000);
    }
}

#[test]
fn ranges_that_never_end_do_not_crowd_out_the_newest_events() {
    let Some(python) = python() else { return };
    let scratch = Scratch::new();
    let mut command = scratch.tickline(&["record", "-q", "-o", "run", "--max-size", "1MB", "--"]);
    watch_to_the_end(&scratch, command.arg(python).arg(program("leaks.py")).spawn());
    let summary = scratch.json(&["summary", "run"]);
    let kept: u64 = summary["ops"].as_array().unwrap().iter().map(|row| row["count"].as_u64().unwrap()).sum();
    let health = &summary["health"];
    assert_eq!(kept + health["dropped"].as_u64().unwrap(), 100_001, "{health}");
    assert!(health["intact"] == true && has_note(&summary, "so many ranges were open"), "{health}");
    assert!(op(&summary, "session")["count"] == 1 && open_names(&summary).contains(&"main"));
}

#[test]
fn a_shedder_that_is_killed_midway_counts_nothing_twice() {
    use tickline_format::ledger::Ledger;
    let Some(scratch) = with_churn() else { return };
    succeed(&mut record(&scratch, &["--max-size", "8MB"], &["100", "0"]));
    let whole: Vec<_> =
        std::fs::read_dir(scratch.path("run")).unwrap().map(|file| file.unwrap().path()).collect();
    let whole: Vec<_> = whole.into_iter().map(|path| (std::fs::read(&path).unwrap(), path)).collect();
    succeed(&mut scratch.tickline(&["record", "-q", "--append", "--max-size", "1MB", "-o", "run", "true"]));
    let shed = read_intact(&scratch);

    // The streams that went whole come back, and the ledger is as it was before they were deleted.
    let stream_of = |path: &PathBuf| u64::from_str_radix(path.file_name()?.to_str()?.get(..16)?, 16).ok();
    let left: Vec<_> =
        whole.iter().filter(|(_, path)| path.exists()).map(|(_, path)| stream_of(path)).collect();
    let mut ledger = Ledger::of(&scratch.path("run")).unwrap().unwrap();
    for (bytes, path) in whole.iter().filter(|(_, path)| !left.contains(&stream_of(path))) {
        std::fs::write(path, bytes).unwrap();
        ledger.doomed.extend(stream_of(path));
    }
    assert!(ledger.doomed.len() > 10);
    std::fs::write(scratch.path("run/LEDGER"), ledger.to_bytes()).unwrap();
    assert_eq!(read_intact(&scratch)["ops"], shed["ops"]);
    succeed(&mut scratch.tickline(&["record", "-q", "--append", "-o", "run", "true"]));
    assert!(size(&scratch) <= MB);
    read_intact(&scratch);

    std::fs::write(scratch.path("run/LEDGER"), "scribbled over").unwrap();
    let damaged = scratch.json(&["summary", "run"]);
    assert!(damaged["health"]["intact"] == false && has_note(&damaged, "LEDGER is damaged"));
}

#[test]
fn a_ring_outside_the_folder_is_cleared_away_even_if_its_stream_never_began() {
    let scratch = Scratch::new();
    let append = ["record", "-q", "--append", "--max-size", "1MB", "-o", "run", "true"];
    succeed(&mut scratch.tickline(&append));
    let (ring, stand_in) = (scratch.path("00000000000000aa.ring"), scratch.path("run/00000000000000aa.away"));
    std::fs::write(&ring, [0; 8192]).unwrap();
    std::fs::write(&stand_in, ring.to_str().unwrap()).unwrap();
    succeed(&mut scratch.tickline(&append));
    assert!(!ring.exists() && !stand_in.exists());
}

#[test]
fn a_size_that_cannot_work_is_refused_before_anything_is_made() {
    let scratch = Scratch::new();
    let (status, message) = scratch.failure(&["record", "-o", "run", "--max-size", "100kB", "true"]);
    assert!(status == 2 && message.contains("give 1MB or more"), "{message}");
    let output =
        scratch.tickline(&["record", "-o", "run", "true"]).env("TICKLINE_MAX_SIZE", "lots").output().unwrap();
    assert!(output.status.code() == Some(2) && stderr(&output).contains("TICKLINE_MAX_SIZE: write a size"));
    assert!(!scratch.path("run").exists());
}

#[test]
fn a_program_that_hangs_shows_its_stacks_first_with_the_time_until_now() {
    let Some(scratch) = with_churn() else { return };
    let launcher = record(&scratch, &[], &["1", "3000000000"]).spawn().unwrap();
    let group = Group(launcher.id());
    watch(&scratch, || finished(&scratch)[0] > 6400);
    // A stopped process writes nothing, so only the reader's own clock can move its time on.
    succeed(Command::new("sh").args(["-c", "kill -s STOP -- -$0", &launcher.id().to_string()]));
    let so_far = || scratch.json(&["summary", "run"])["open"][0]["so_far_s"].as_f64().unwrap();
    let first = so_far();
    std::thread::sleep(Duration::from_millis(100));
    assert!(so_far() >= first + 0.1);
    let table = scratch.text(&["summary", "run"]);
    assert!(table.starts_with("Still open now") && table.contains("session (start/end)"), "{table}");
    drop(group);
    launcher.wait_with_output().unwrap();
}

#[test]
fn a_limit_holds_where_a_file_takes_a_whole_page() {
    let Some(scratch) = with_churn() else { return };
    let memory = tempfile::tempdir_in("/dev/shm").unwrap();
    let run = memory.path().join("run");
    let record = |megabytes: u64, rounds| {
        let mut command = scratch.tickline(&["record", "-q", &format!("--max-size={megabytes}MB"), "-o"]);
        command.arg(&run).args(["--", "./churn", "counts", rounds, "0"]).output().unwrap()
    };
    let least = memory.path().metadata().unwrap().blksize() / 4096;
    if least > 1 {
        assert!(stderr(&record(1, "1")).contains(&format!("must be {least}.0 MB or more")));
        assert!(!run.exists());
    }
    assert!(record(least, "200").status.success());
    std::os::unix::fs::symlink(&run, scratch.path("run")).unwrap();
    assert!(size(&scratch) <= least * MB && !read_intact(&scratch)["health"]["shed"].is_null());
}
