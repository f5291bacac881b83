use std::fs;
use std::path::PathBuf;

use super::{Running, assert_near, eventually, number, record, rows, sum_where, with_python};
use crate::common::Scratch;

fn files(scratch: &Scratch) -> Vec<(u64, PathBuf)> {
    let entries = fs::read_dir(scratch.path("run")).unwrap().flatten();
    entries.filter_map(|entry| Some((entry.metadata().ok()?.len(), entry.path()))).collect()
}

#[test]
fn a_size_limit_sheds_old_samples_and_keeps_the_stack_of_a_thread_that_never_moves() {
    let Some(scratch) = with_python() else { return };
    // Each new function has a long name that does not compress.
    let script = "import os, threading, time
def never_moves(): threading.Event().wait()
threading.Thread(target=never_moves).start()
print(flush=True)
while True:
    names = ['f' + os.urandom(100).hex() for _ in range(30)]
    exec(''.join(f'def {a}(): {b}()\\n' for a, b in zip(names, names[1:])), space := {names[-1]: lambda: time.sleep(0.002)})
    space[names[0]]()";
    let words =
        ["record", "-o", "run", "--max-size", "1MB", "--sample-rate", "1000", "--", "./python", "-c", script];
    let (running, _) = Running::start(&mut scratch.tickline(&words));
    eventually(&scratch, &["stacks", "run"], |stacks| {
        assert!(files(&scratch).iter().map(|(bytes, _)| bytes).sum::<u64>() <= 1_000_000);
        !stacks["health"]["shed"].is_null()
    });
    drop(running);
    let summary = scratch.json(&["summary", "run"]);
    let (health, shed) = (&summary["health"], &summary["health"]["shed"]);
    assert!(health["intact"] == true && health["complete"] == false, "{health}");
    let kept_s = number(shed, "to_s") - number(shed, "from_s");
    assert_near(
        sum_where(rows(&summary, "lines"), ("function", "never_moves"), "wall_s"),
        kept_s,
        "the wait",
    );
}

#[test]
fn samples_that_are_cut_off_or_damaged_make_the_recording_incomplete() {
    let scratch = Scratch::new();
    record(&scratch, &["--", "sh", "-c", "sleep 0.1; sleep 0.1; sleep 0.1"]);
    let (_, path) = files(&scratch).into_iter().max().unwrap();
    let whole = fs::read(&path).unwrap();
    let mut random = fastrand::Rng::with_seed(1);
    for round in 0..24 {
        let (mut bytes, at) = (whole.clone(), random.usize(12..whole.len()));
        if round % 2 == 0 {
            bytes.truncate(at)
        } else {
            bytes[at] ^= 0x10
        }
        fs::write(&path, bytes).unwrap();
        assert_eq!(
            scratch.json(&["summary", "run"])["health"]["complete"],
            false,
            "byte {at} in round {round}"
        );
    }
}

#[test]
fn runs_that_are_read_together_add_up() {
    let scratch = Scratch::new();
    record(&scratch, &["--", "sleep", "0.3"]);
    fs::rename(scratch.path("run"), scratch.path("first")).unwrap();
    record(&scratch, &["--", "sleep", "0.5"]);
    let summary = scratch.json(&["summary", "first", "run"]);
    assert_near(sum_where(rows(&summary, "wall_parts"), ("name", "sleep"), "wall_s"), 0.8, "both sleeps");
}

#[test]
fn a_copy_of_a_sampled_recording_counts_once() {
    let scratch = Scratch::new();
    record(&scratch, &["--", "sleep", "0.2"]);
    crate::common::succeed(scratch.command("cp").args(["-r", "run", "copy"]));
    assert_eq!(
        scratch.json(&["summary", "run", "copy"])["threads"],
        scratch.json(&["summary", "run"])["threads"]
    );
}
