//! What samples add to a recording. True times come from sleeps, or from the program's own clock.

mod account;
mod changes;
mod stacks;
mod storage;

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::common::{Scratch, python, stderr, succeed};

const STATES: [&str; 7] = ["running_s", "runnable_s", "sleep_s", "io_s", "lock_s", "gil_s", "other_wait_s"];

fn rows<'a>(result: &'a Value, key: &str) -> &'a [Value] {
    result[key].as_array().unwrap_or_else(|| panic!("no {key} in {result}"))
}

fn number(row: &Value, key: &str) -> f64 {
    row[key].as_f64().unwrap_or_else(|| panic!("no {key} in {row}"))
}

/// The sum of `figure` over the rows whose `key` is `value`.
fn sum_where(rows: &[Value], (key, value): (&str, &str), figure: &str) -> f64 {
    rows.iter().filter(|row| row[key] == value).map(|row| number(row, figure)).sum()
}

/// A loaded machine delays both the program and the sampler.
fn assert_near(found: f64, expected: f64, what: &str) {
    assert!((found - expected).abs() <= 0.1 + 0.2 * expected, "{what} is {found}, not {expected}");
}

/// A scratch folder with `python` in it.
fn with_python() -> Option<Scratch> {
    let (python, scratch) = (python()?, Scratch::new());
    std::fs::write(scratch.path("python"), format!("#!/bin/sh\nexec '{}' \"$@\"\n", python.display()))
        .unwrap();
    succeed(scratch.command("chmod").args(["+x", "python"]));
    Some(scratch)
}

/// Records into `run`, and gives the program's output and the table.
fn record(scratch: &Scratch, words: &[&str]) -> (String, String) {
    let output = succeed(&mut scratch.tickline(&[&["record", "--force", "-o", "run"], words].concat()));
    (String::from_utf8_lossy(&output.stdout).into(), stderr(&output))
}

/// A process group of the test's own, which is killed when this is dropped.
struct Running(Child);

impl Running {
    /// Waits for the first line of its output, and gives that too.
    fn start(command: &mut Command) -> (Self, String) {
        use std::os::unix::process::CommandExt;
        let mut child =
            command.process_group(0).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        (Self(child), line.trim().into())
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = Command::new("kill")
            .args(["-KILL", "--", &format!("-{}", self.0.id())])
            .stderr(Stdio::null())
            .status();
        let _ = self.0.wait();
    }
}

/// The first result of `tickline` that `is_ready` accepts.
fn eventually(scratch: &Scratch, words: &[&str], is_ready: impl Fn(&Value) -> bool) -> Value {
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        let result = scratch.json(words);
        if is_ready(&result) {
            return result;
        }
        assert!(Instant::now() < deadline, "{words:?} still gives {result}");
        std::thread::sleep(Duration::from_millis(50));
    }
}
