use std::fs;
use std::os::unix::process::CommandExt;

use serde_json::Value;

use super::{STATES, assert_near, number, record, rows, sum_where, with_python};
use crate::common::{Scratch, op, program, succeed};

fn assert_states_add_up(summary: &Value) {
    for thread in rows(summary, "threads") {
        let sum: f64 = STATES.iter().map(|state| number(thread, state)).sum();
        assert!((sum - number(thread, "wall_s")).abs() < 1e-6, "{thread}");
    }
}

#[test]
fn an_unmarked_script_is_accounted_for_by_line_and_by_state() {
    let Some(scratch) = with_python() else { return };
    let (output, table) = record(&scratch, &["--", "./python", program("unmarked.py").to_str().unwrap()]);
    let (truth, summary): (Value, _) =
        (serde_json::from_str(&output).unwrap(), scratch.json(&["summary", "run"]));
    assert_eq!(summary["health"]["complete"], true);
    assert_states_add_up(&summary);

    let main = rows(&summary, "threads").iter().filter(|thread| thread["main"] == true);
    let main = main.max_by(|a, b| number(a, "wall_s").total_cmp(&number(b, "wall_s"))).unwrap();
    for (function, state) in
        [("nap", "sleep_s"), ("wait_for_lock", "lock_s"), ("read_pipe", "io_s"), ("compute", "")]
    {
        let line_s = sum_where(rows(&summary, "lines"), ("function", function), "wall_s");
        assert_near(line_s, number(&truth, function), function);
        assert_near(sum_where(rows(&summary, "functions"), ("name", function), "total_s"), line_s, function);
        // Starting the threads adds to the lock's time.
        assert!(state.is_empty() || number(main, state) > 0.7 * line_s, "{state} of {main}");
    }
    let nap = rows(&summary, "lines").iter().find(|line| line["function"] == "nap").unwrap();
    let source = fs::read_to_string(nap["file"].as_str().unwrap()).unwrap();
    assert_eq!(source.lines().nth(number(nap, "line") as usize - 1), Some("    time.sleep(0.5)"));
    assert!(number(nap, "error_s") > 0.0 && number(nap, "running_s") < 0.1, "{nap}");

    let parts: f64 = rows(&summary, "wall_parts").iter().map(|part| number(part, "wall_s")).sum();
    assert!((parts / number(&summary, "wall_s") - 1.0).abs() < 0.03, "{summary}");
    // The twenty idle threads have most of all time, but none of the wall time.
    assert_ne!(rows(&summary, "lines")[0]["function"], "idle");
    let place = |text: &str| table.find(text).unwrap_or_else(|| panic!("no {text:?} in {table}"));
    let order =
        ["Where the wall time", "(imports and start-up)", " nap ", "By state", "Other threads", " idle "];
    assert!(order.map(place).is_sorted(), "{table}");
}

#[test]
fn an_unmarked_static_program_shows_its_hot_function_and_its_lock_wait_once_it_is_gone() {
    let scratch = Scratch::new();
    succeed(
        scratch
            .command("c++")
            .args(["-O2", "-g", "-static", "-pthread", "-o", "app"])
            .arg(program("unmarked.cpp")),
    );
    record(&scratch, &["--", "./app"]);
    fs::remove_file(scratch.path("app")).unwrap();
    let (summary, table) = (scratch.json(&["summary", "run"]), scratch.text(&["summary", "run"]));
    assert_states_add_up(&summary);
    let waiter = rows(&summary, "lines").iter().find(|line| line["function"] == "wait_for_table").unwrap();
    assert!(waiter["state"] == "lock" && number(waiter, "wall_s") > 0.3, "{waiter}");
    assert!(table.contains("unmarked.cpp:25 wait_for_table"), "{table}");
    // Where perf's events are refused, running threads have no stacks.
    let is_refused =
        rows(&summary["health"], "codes").iter().any(|code| code.as_str().unwrap().contains("perf"));
    assert!(is_refused || rows(&summary, "functions")[0]["name"] == "hot_function", "{summary}");
}

#[test]
fn time_on_a_core_without_stacks_is_not_left_out_of_the_functions_total() {
    let scratch = Scratch::new();
    let source = "#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>
int main(int, char** words) {
  sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_perf_event_open, 0, 1),
      BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | EPERM), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
  sock_fprog filter = {4, rules};
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
  return execvp(words[1], words + 1);
}";
    fs::write(scratch.path("refuse.cpp"), source).unwrap();
    succeed(scratch.command("c++").args(["refuse.cpp", "-o", "refuse"]));
    let script = "import time\nwhile time.process_time() < 0.2: pass";
    let job = "timeout 1.5 sha256sum /dev/zero; python3 -c \"$0\"";
    let record = [env!("CARGO_BIN_EXE_tickline"), "record", "-o", "run", "--", "sh", "-c", job, script];
    succeed(scratch.command("./refuse").args(record));
    let table = scratch.text(&["summary", "run", "--by", "line", "--top", "1000"]);
    let listed = table.split("Functions on a core").nth(1).unwrap().lines().skip(2);
    let shown: f64 = listed.map_while(|row| row.rsplit(' ').next()?.parse::<f64>().ok()).sum();
    assert!((1.0..80.0).contains(&shown), "{table}");
}

#[test]
fn samples_divide_the_exact_self_time_of_ranges_and_the_gaps_between_them() {
    let Some(scratch) = with_python() else { return };
    let script = "import nvtx, time
def inside(): time.sleep(0.3)
def between(): time.sleep(0.2)
with nvtx.annotate('outer'):
    with nvtx.annotate('inner'): inside()
between()";
    record(&scratch, &["--", "./python", "-c", script]);
    let summary = scratch.json(&["summary", "run", "--tree"]);
    let inner = rows(&summary, "tree").iter().find(|row| row["name"] == "inner").unwrap();
    let own = |calls: &[Value]| calls.iter().map(|call| number(call, "self_s")).sum::<f64>();
    assert!((own(rows(inner, "sampled")) - number(op(&summary, "inner"), "self_s")).abs() < 1e-8, "{inner}");
    assert_near(sum_where(rows(inner, "sampled"), ("name", "(sleep)"), "total_s"), 0.3, "the sleep inside");

    let outside = rows(&summary, "outside_tree");
    assert!((own(outside) - number(&summary, "outside_s")).abs() < 1e-8, "{summary}");
    assert_near(sum_where(outside, ("name", "between"), "total_s"), 0.2, "the gap");
    assert!(sum_where(outside, ("name", "inside"), "total_s") < 0.05, "{summary}");
    assert!(scratch.text(&["summary", "run", "--tree"]).contains("~ inside"));
}

#[test]
fn the_tree_has_the_waits_of_a_working_thread_but_not_of_an_idle_one() {
    let Some(scratch) = with_python() else { return };
    let script = "import threading, time
def idles(): time.sleep(0.6)
def rests(): time.sleep(0.3)
def works():
    while time.thread_time() < 0.5: pass
    rests()
for target in [idles, works]: threading.Thread(target=target).start()";
    record(&scratch, &["--", "./python", "-c", script]);
    let summary = scratch.json(&["summary", "run", "--tree"]);
    let time_in = |name| sum_where(rows(&summary, "other_threads_tree"), ("name", name), "total_s");
    assert_near(time_in("rests"), 0.3, "the working thread's wait");
    assert!(time_in("idles") < 0.2, "{summary}");
}

#[test]
fn what_follows_the_last_line_is_the_exit_and_a_wait_for_threads_is_named() {
    let Some(scratch) = with_python() else { return };
    let script = "import threading, time
while time.thread_time() < 0.3: pass
threading.Thread(target=time.sleep, args=[0.5]).start()";
    record(&scratch, &["--", "./python", "-c", script]);
    let summary = scratch.json(&["summary", "run", "--tree"]);
    let exit = rows(&summary, "wall_parts").iter().find(|part| part["kind"] == "exit").unwrap();
    assert_eq!(exit["calls"], "(waiting for threads)");
    for name in ["(exit)", "(waiting for threads)"] {
        assert_near(sum_where(rows(&summary, "other_threads_tree"), ("name", name), "total_s"), 0.5, name);
    }
    assert!(scratch.text(&["summary", "run", "--filter", "nowhere"]).contains("No name matches --filter"));
}

#[test]
fn every_process_of_the_command_is_sampled_even_one_whose_parent_has_gone() {
    let scratch = Scratch::new();
    succeed(
        scratch.command("sh").args(["-c", "for name in orphan child last; do ln -s /bin/sleep $name; done"]),
    );
    let (_, table) = record(&scratch, &["--", "sh", "-c", "(./orphan 0.4 &); ./child 0.6; exec ./last 0.3"]);
    let summary = scratch.json(&["summary", "run"]);
    assert_states_add_up(&summary);
    for (name, time_s) in [("orphan", 0.4), ("child", 0.6), ("last", 0.3)] {
        assert_near(sum_where(rows(&summary, "threads"), ("program", name), "sleep_s"), time_s, name);
    }
    assert_near(
        sum_where(rows(&summary, "threads"), ("program", "sh"), "other_wait_s"),
        0.6,
        "the shell's wait",
    );
    // The shell only waits, so its children lead in turn.
    for (name, time_s) in [("child", 0.6), ("last", 0.3)] {
        assert_near(sum_where(rows(&summary, "wall_parts"), ("name", name), "wall_s"), time_s, &table);
    }
    assert_eq!(rows(&summary["health"], "processes").len(), 0);
}

#[test]
fn a_pipeline_is_told_by_the_program_that_works_and_a_stopped_one_is_not_asleep() {
    let scratch = Scratch::new();
    record(&scratch, &["--", "sh", "-c", "sleep 0.6 | timeout 0.5 sha256sum /dev/zero; true"]);
    let summary = scratch.json(&["summary", "run"]);
    assert_near(
        sum_where(rows(&summary, "wall_parts"), ("name", "sha256sum"), "wall_s"),
        0.5,
        "the checksum",
    );

    record(
        &scratch,
        &["--", "sh", "-c", "sleep 1.2 & sleep 0.2; kill -STOP $!; sleep 0.5; kill -CONT $!; wait"],
    );
    let summary = scratch.json(&["summary", "run"]);
    assert_near(sum_where(rows(&summary, "threads"), ("program", "sleep"), "other_wait_s"), 0.5, "the stop");
    assert_near(sum_where(rows(&summary, "threads"), ("program", "sleep"), "sleep_s"), 1.4, "the sleeps");
}

#[test]
fn the_long_waits_of_a_pool_lose_no_time_to_what_follows_them() {
    let Some(scratch) = with_python() else { return };
    let script = "import threading, time
times = []
def brief(): time.sleep(0.02)
def work(offset):
    for _ in range(3):
        time.sleep(0.55 + offset)
        start = time.perf_counter(); brief(); times.append(time.perf_counter() - start)
threads = [threading.Thread(target=work, args=[index / 300]) for index in range(60)]
for each in [threading.Thread.start, threading.Thread.join]: list(map(each, threads))
print(sum(times))";
    let (truth, _) = record(&scratch, &["--", "./python", "-c", script]);
    let found = sum_where(rows(&scratch.json(&["summary", "run"]), "lines"), ("function", "brief"), "wall_s");
    // Each of the 180 is hit about half of the time, which gives a deviation of 0.27 s. The stride's own test is finer.
    assert!((found - truth.trim().parse::<f64>().unwrap()).abs() < 1.3, "{found} is not {truth}");
}

#[test]
fn what_cannot_be_sampled_is_named() {
    let scratch = Scratch::new();
    // Only root can make a namespace or become another user.
    if !scratch.command("unshare").args(["--pid", "--fork", "true"]).output().unwrap().status.success() {
        return;
    }
    let this = env!("CARGO_BIN_EXE_tickline");
    succeed(
        scratch.command("unshare").args(["--pid", "--fork", this, "record", "-o", "run", "sleep", "0.1"]),
    );
    let summary = scratch.json(&["summary", "run"]);
    assert!(
        summary["health"]["codes"][0] == "not_sampled" && rows(&summary, "threads").is_empty(),
        "{summary}"
    );

    let prepare = r#"cp "$0" tickline; cp /bin/sleep secret; chmod 711 secret; chmod 777 ."#;
    succeed(scratch.command("sh").args(["-c", prepare, this]));
    let mut other_user = scratch.command("./tickline");
    other_user.uid(65534).env("XDG_CACHE_HOME", scratch.path("cache"));
    succeed(other_user.args(["record", "-o", "denied", "sh", "-c", "sleep 0.1; exec ./secret 0.5"]));
    let summary = scratch.json(&["summary", "denied"]);
    assert!(rows(&summary["health"], "codes").contains(&"stacks_denied".into()), "{summary}");
    assert_near(
        sum_where(rows(&summary, "threads"), ("program", "secret"), "other_wait_s"),
        0.5,
        "its sleep",
    );
}

#[test]
fn a_command_whose_process_group_is_outside_its_container_is_sampled() {
    let scratch = Scratch::new();
    let inside = |words: &[&str]| {
        scratch.command("unshare").args(["--pid", "--fork", "--mount-proc"]).args(words).output().unwrap()
    };
    // Only root can make a namespace.
    if inside(&["true"]).status.success() {
        let job = r#"(sleep 0.3; env -i sleep 0.3 &) & "$0" record -o run sleep 1"#;
        inside(&["sh", "-c", job, env!("CARGO_BIN_EXE_tickline")]);
        assert_eq!(scratch.json(&["summary", "run"])["health"]["complete"], true);
    }
}

#[test]
fn windows_cut_samples_as_they_cut_ranges() {
    let scratch = Scratch::new();
    let slept = |summary: &Value| sum_where(rows(summary, "threads"), ("program", "sleep"), "sleep_s");
    record(&scratch, &["--", "sleep", "1"]);
    assert_near(
        slept(&scratch.json(&["summary", "run", "--from", "300ms", "--to", "700ms"])),
        0.4,
        "the window",
    );
    record(&scratch, &["--delay", "300ms", "--duration", "400ms", "--", "sleep", "1"]);
    let summary = scratch.json(&["summary", "run"]);
    assert!(
        (number(&summary, "wall_s") - 0.4).abs() < 1e-3 && summary["health"]["complete"] == true,
        "{summary}"
    );
    assert_near(slept(&summary), 0.4, "the duration");
}

#[test]
fn a_rate_of_zero_takes_no_samples_and_a_wrong_one_is_refused() {
    let scratch = Scratch::new();
    record(&scratch, &["--sample-rate", "0", "--", "sleep", "0.1"]);
    let summary = scratch.json(&["summary", "run"]);
    assert!(summary["sample_rate_hz"].is_null() && rows(&summary, "threads").is_empty(), "{summary}");
    record(&scratch, &["--sample-rate", "250Hz", "--", "sleep", "0.1"]);
    assert_eq!(scratch.json(&["summary", "run"])["sample_rate_hz"], 250.0);
    for rate in ["--sample-rate=-1", "--sample-rate=nan", "--sample-rate=1e9"] {
        let (status, message) = scratch.failure(&["record", rate, "--", "true"]);
        assert!(status == 2 && message.contains("from 0.1 to 10000"), "{message}");
    }
}
