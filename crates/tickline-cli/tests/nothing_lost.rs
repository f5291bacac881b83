//! What the user asked for stays in the recording, and a recording that lacks a part says so.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use serde_json::Value;

use crate::common::*;

fn with_program() -> Option<Scratch> {
    with_programs(&[("p", "overstays.cpp", "-pthread")])
}

fn record(scratch: &Scratch, options: &[&str], script: &str) -> Command {
    scratch
        .tickline(&[&["record", "-q", "--force", "-o", "run"], options, &["--", "sh", "-c", script]].concat())
}

fn summary_of(scratch: &Scratch, options: &[&str], script: &str) -> Value {
    succeed(&mut record(scratch, options, script));
    scratch.json(&["summary", "run"])
}

fn segments(scratch: &Scratch) -> Vec<PathBuf> {
    let files = fs::read_dir(scratch.path("run")).unwrap().map(|file| file.unwrap().path());
    files.filter(|path| path.extension().is_some_and(|extension| extension == "seg")).collect()
}

fn segment_bytes(scratch: &Scratch) -> u64 {
    segments(scratch).iter().map(|path| path.metadata().unwrap().len()).sum()
}

fn start_waiting(command: &mut Command) -> Child {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    child
}

#[test]
fn what_comes_after_the_wanted_steps_or_time_does_not_push_them_out_of_a_size_limit() {
    let Some(scratch) = with_program() else { return };
    let cases = [
        (["--steps", "10:20"], "./p many-steps"),
        (["--steps", "10:20"], "./p repeated-steps"),
        (["--steps", "10:20"], "./p few-steps; ./p children"),
        (["--steps", "10:20"], "./p few-steps; ./p worker"),
        (["--duration", "2s"], "./p few-ranges; sleep 2; ./p children; ./p many-steps"),
    ];
    for (option, script) in cases {
        let summary = summary_of(&scratch, &[&option[..], &["--max-size", "1MB"]].concat(), script);
        assert_eq!([&summary["ranges"], &op(&summary, "wanted")["count"]], [10, 10], "{script}");
        assert_eq!(summary["health"]["complete"], true, "{script}: {}", summary["health"]["notes"]);
    }
}

#[test]
fn steps_that_are_wanted_after_workers_gave_way_make_the_recording_incomplete() {
    let Some(scratch) = with_program() else { return };
    let script = "./p few-steps; ./p worker; ./p few-steps";
    let summary = summary_of(&scratch, &["--steps", "10:20", "--max-size", "1MB"], script);
    assert_eq!(op(&summary, "wanted")["count"], 20);
    assert!(summary["health"]["complete"] == false && has_note(&summary, "steps were wanted again"));
}

#[test]
fn a_process_that_runs_on_after_the_duration_adds_no_byte_to_a_size_limit() {
    let Some(scratch) = with_program() else { return };
    let options = ["--duration", "1s", "--max-size", "1MB"];
    let waiting = start_waiting(&mut record(&scratch, &options, "./p until-input-ends"));
    let is_still = |_| {
        let before = segment_bytes(&scratch);
        std::thread::sleep(Duration::from_millis(2100));
        segment_bytes(&scratch) == before
    };
    assert!((0..5).any(is_still));
    waiting.wait_with_output().unwrap();
    assert_eq!(scratch.json(&["summary", "run"])["ranges"], 10);
}

#[test]
fn force_refuses_a_recording_that_is_being_written_by_a_program_or_its_launcher() {
    let Some(scratch) = with_program() else { return };
    let library = scratch.text(&["record", "-q", "-o", "empty", "printenv", "TICKLINE_LIBRARY"]);
    let mut alone = scratch.command("./p");
    alone.arg("until-input-ends").env("NVTX_INJECTION64_PATH", library.trim()).env("TICKLINE_OUTPUT", "run");
    for mut first in [alone, record(&scratch, &[], "./p few-ranges; echo ready; cat")] {
        let waiting = start_waiting(&mut first);
        let (status, message) = scratch.failure(&["record", "--force", "-o", "run", "true"]);
        assert!(
            status == 1 && message.contains(&format!("being written by process {}", waiting.id())),
            "{message}"
        );
        waiting.wait_with_output().unwrap();
        assert_eq!(scratch.json(&["summary", "run"])["ranges"], 10);
    }
    let mut killed = start_waiting(&mut record(&scratch, &[], "exec ./p until-input-ends"));
    let pid = scratch.json(&["summary", "run"])["health"]["processes"][0]["pid"].to_string();
    succeed(Command::new("sh").args(["-c", "kill -s KILL $0", &pid]));
    killed.wait().unwrap();
    assert_eq!(summary_of(&scratch, &[], "./p few-steps")["ranges"], 30);
}

#[test]
fn a_recording_that_lacks_any_one_stream_is_incomplete() {
    let Some(scratch) = with_program() else { return };
    for limit in [&[][..], &["--max-size", "1MB"]] {
        assert_eq!(summary_of(&scratch, limit, "./p few-ranges; ./p few-steps")["health"]["complete"], true);
        assert_eq!(segments(&scratch).len(), 4);
        for segment in segments(&scratch) {
            fs::rename(&segment, scratch.path("aside")).unwrap();
            let summary = scratch.json(&["summary", "run"]);
            assert!(
                summary["health"]["complete"] == false && has_note(&summary, "missing from the folder: 1")
            );
            fs::rename(scratch.path("aside"), segment).unwrap();
        }
        fs::remove_file(scratch.path("run/STREAMS")).unwrap();
        assert_eq!(scratch.json(&["summary", "run"])["health"]["complete"], false);
    }
}

#[test]
fn a_process_that_cannot_write_to_the_folder_makes_the_recording_incomplete() {
    let Some(scratch) = with_program() else { return };
    let summary = summary_of(&scratch, &[], "./p few-ranges; exec 0<&-; ulimit -n 3; ./p few-ranges");
    assert!(
        summary["health"]["complete"] == false && has_note(&summary, "not recording"),
        "{}",
        summary["health"]
    );
}

#[test]
fn names_take_the_disk_about_once_however_many_segments_they_would_fill() {
    let Some(scratch) = with_program() else { return };
    succeed(record(&scratch, &[], "./p long-names").env("TICKLINE_SEGMENT_SIZE", "200kB"));
    assert_eq!(scratch.json(&["summary", "run", "--top", "1"])["ranges"], 2000);
    assert!(segment_bytes(&scratch) < 9_000_000);
}
