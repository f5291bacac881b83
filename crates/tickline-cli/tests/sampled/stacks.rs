use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;

use serde_json::Value;

use super::{Running, assert_near, eventually, number, rows, sum_where, with_python};
use crate::common::{Scratch, stderr, succeed};

/// Rank 1 hangs in another place than the others.
const HANGS: &str = "import nvtx, os, threading, time
def barrier(): threading.Event().wait()
def stuck(): time.sleep(600)
print(os.getpid(), flush=True)
with nvtx.annotate('step'):
    stuck() if os.environ.get('RANK') == '1' else barrier()";

fn with_script() -> Option<Scratch> {
    with_python().inspect(|scratch| fs::write(scratch.path("hangs.py"), HANGS).unwrap())
}

/// The threads that are in `function`.
fn inside<'a>(stacks: &'a Value, function: &str) -> Vec<&'a Value> {
    let is_in = |thread: &&Value| rows(thread, "frames").iter().any(|frame| frame["function"] == function);
    rows(stacks, "threads").iter().filter(is_in).collect()
}

#[test]
fn a_hung_job_shows_each_place_once_while_it_runs_and_after_a_kill() {
    let Some(scratch) = with_script() else { return };
    let job = "for rank in 0 1 2 3; do RANK=$rank ./python hangs.py & done; wait";
    let (running, _) = Running::start(&mut scratch.tickline(&["record", "-o", "run", "--", "sh", "-c", job]));
    let has_settled = |stacks: &Value| {
        let waits = |function, state| {
            inside(stacks, function).iter().filter(|thread| thread["state"] == state).count()
        };
        (waits("stuck", "sleep"), waits("barrier", "lock")) == (1, 3)
    };
    let live = eventually(&scratch, &["stacks", "run"], has_settled);
    drop(running);
    let killed = scratch.json(&["stacks", "run"]);
    assert!(has_settled(&killed) && killed["health"]["complete"] == true, "{killed}");

    let stuck = inside(&live, "stuck")[0];
    assert!(stuck["rank"] == 1 && stuck["main"] == true && stuck["ranges"][0]["name"] == "step", "{stuck}");
    let own = rows(stuck, "frames").iter().filter(|frame| frame["user"] == true);
    assert!(
        own.map(|frame| (frame["function"].as_str().unwrap(), number(frame, "line")))
            .eq([("stuck", 3.0), ("<module>", 6.0)])
    );
    let text = scratch.text(&["stacks", "run"]);
    assert!(
        text.find("rank 1, main thread").unwrap() < text.find("ranks 0, 2-3, 3 main threads").unwrap(),
        "{text}"
    );
    assert_eq!(text.matches("> barrier").count(), 1, "{text}");
}

#[test]
fn a_program_that_was_killed_shows_where_it_was() {
    let Some(scratch) = with_script() else { return };
    let (mut running, pid) =
        Running::start(&mut scratch.tickline(&["record", "-o", "run", "--", "./python", "hangs.py"]));
    eventually(&scratch, &["stacks", "run"], |stacks| inside(stacks, "barrier").len() == 1);
    let attached = scratch.json(&["stacks", "--pid", &pid]);
    assert_eq!(inside(&attached, "barrier")[0]["ranges"][0]["name"], "step", "{attached}");
    succeed(scratch.command("kill").args(["-KILL", &pid]));
    running.0.wait().unwrap();
    assert_eq!(inside(&scratch.json(&["stacks", "run"]), "barrier")[0]["ended"], true);
}

#[test]
fn attaching_leaves_the_process_as_it_was() {
    let Some(scratch) = with_script() else { return };
    let (mut running, pid) = Running::start(scratch.command("./python").arg("hangs.py").env("RANK", "1"));
    let is_asleep = |stacks: &Value| inside(stacks, "stuck").iter().any(|thread| thread["state"] == "sleep");
    assert_eq!(inside(&eventually(&scratch, &["stacks", "--pid", &pid], is_asleep), "stuck")[0]["rank"], 1);
    let turns = || fs::read_to_string(format!("/proc/{pid}/schedstat")).unwrap();
    let before = turns();
    let table = stderr(&succeed(&mut scratch.tickline(&[
        "record",
        "-o",
        "run",
        "--pid",
        &pid,
        "--duration",
        "500ms",
    ])));
    assert!(table.contains("hangs.py:3 stuck"), "{table}");
    let summary = scratch.json(&["summary", "run"]);
    assert_near(sum_where(rows(&summary, "lines"), ("function", "stuck"), "wall_s"), 0.5, "the sleep");
    assert_eq!(summary["health"]["complete"], true);
    // It was not even woken.
    assert!(turns() == before && running.0.try_wait().unwrap().is_none());

    let mut endless =
        scratch.tickline(&["record", "-o", "endless", "--quiet", "--pid", &pid]).spawn().unwrap();
    while !scratch.path("endless/STREAMS").exists() {
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    succeed(scratch.command("kill").args(["-INT", &endless.id().to_string()]));
    assert!(endless.wait().unwrap().success() && running.0.try_wait().unwrap().is_none());
    assert_eq!(scratch.json(&["summary", "endless"])["health"]["complete"], true);
}

#[test]
fn a_process_that_cannot_be_attached_to_is_refused_with_the_cause() {
    let scratch = Scratch::new();
    let (status, message) = scratch.failure(&["record", "--pid", "4194305"]);
    assert!(status == 1 && message.contains("there is no process 4194305"), "{message}");
    assert!(!scratch.path("run-1.tickline").exists());

    // Only root can become another user.
    if fs::metadata(scratch.path(".")).unwrap().uid() == 0 {
        let (_running, pid) = Running::start(scratch.command("sh").args(["-c", "echo $$; exec sleep 600"]));
        fs::set_permissions(scratch.path("."), fs::Permissions::from_mode(0o755)).unwrap();
        succeed(scratch.command("cp").args([env!("CARGO_BIN_EXE_tickline"), "tickline"]));
        let output =
            scratch.command("./tickline").args(["stacks", "--pid", &pid]).uid(65534).output().unwrap();
        assert!(
            output.status.code() == Some(1) && stderr(&output).contains("CAP_SYS_PTRACE"),
            "{}",
            stderr(&output)
        );
    }
}
