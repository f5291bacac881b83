//! What the tests of device work share.

use std::collections::HashMap;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::Value;

use super::{Scratch, succeed};

/// A range in an export, with its times in nanoseconds.
#[derive(Clone, Debug)]
pub struct Slice {
    pub name: String,
    pub category: String,
    pub start: i64,
    pub end: i64,
    pub args: Value,
}

pub struct Launch {
    pub call: Slice,
    pub work: Slice,
}

/// The recording's ranges by start, from an export to Chrome JSON that stays beside it.
pub fn slices(scratch: &Scratch, recording: &str) -> Vec<Slice> {
    let file = scratch.path(format!("{recording}.json"));
    let _ = std::fs::remove_file(&file);
    succeed(scratch.tickline(&["export", recording, "--format", "chrome", "-o"]).arg(&file));
    let trace: Value = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
    let slice = |event: &Value| {
        let ns = |key| (event[key].as_f64().unwrap() * 1e3).round() as i64;
        let [name, category] = ["name", "cat"].map(|key| event[key].as_str().unwrap().to_owned());
        Slice { name, category, start: ns("ts"), end: ns("ts") + ns("dur"), args: event["args"].clone() }
    };
    let mut slices: Vec<_> = trace["traceEvents"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|event| event["ph"] == "X")
        .map(slice)
        .collect();
    slices.sort_by_key(|slice| slice.start);
    slices
}

/// All device work by start, each with the outermost call that has its correlation id.
pub fn launches(scratch: &Scratch, recording: &str) -> Vec<Launch> {
    let is_work = |slice: &Slice| ["kernel", "gpu_memcpy", "gpu_memset"].contains(&&*slice.category);
    let (work, calls): (Vec<_>, Vec<_>) = slices(scratch, recording).into_iter().partition(is_work);
    let id = |slice: &Slice| slice.args["correlation"].as_u64();
    let calls: HashMap<_, _> = calls.iter().rev().map(|call| (id(call), call)).collect();
    work.into_iter().map(|work| Launch { call: calls[&id(&work)].clone(), work }).collect()
}

/// Runs `record`, whose program prints its pid and hangs. Kills that once the recording in `run` has a row
/// called `name`, and gives the summary.
pub fn kill_once_it_has(scratch: &Scratch, mut record: Command, name: &str) -> Value {
    let mut child = record.stdout(Stdio::piped()).spawn().unwrap();
    let pid = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let has_it =
        || scratch.json(&["summary", "run"])["ops"].as_array().unwrap().iter().any(|row| row["name"] == name);
    (0..600).take_while(|_| !has_it()).for_each(|_| std::thread::sleep(Duration::from_millis(100)));
    succeed(Command::new("sh").args(["-c", "kill -s KILL $0", &pid]));
    assert_eq!(super::shell_status(child.wait().unwrap()), 128 + 9);
    scratch.json(&["summary", "run"])
}
