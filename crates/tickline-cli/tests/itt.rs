//! Programs that know only ITT, with Intel's own library, under `tickline record`.

use serde_json::{Value, json};

use crate::common::*;

fn record(program: &str) -> Option<Scratch> {
    let (python, scratch) = (python()?, Scratch::new());
    let program = format!("{}/tests/programs/{program}", env!("CARGO_MANIFEST_DIR"));
    succeed(scratch.tickline(&["record", "-q", "-o", "run", "--"]).arg(python).arg(program));
    Some(scratch)
}

/// `category:name figure` for each row, sorted.
fn listed(rows: &Value, figure: &str) -> Vec<String> {
    let text = |row: &Value| {
        let kind = if row["async"] == true { " async" } else { "" };
        format!(
            "{}:{} {}{kind}",
            row["category"].as_str().unwrap(),
            row["name"].as_str().unwrap(),
            row[figure]
        )
    };
    let mut rows: Vec<String> = rows.as_array().unwrap().iter().map(text).collect();
    rows.sort();
    rows
}

#[test]
fn a_python_program_is_recorded_in_its_threads_and_forks_except_while_it_pauses() {
    let Some(scratch) = record("itt_app.py") else { return };
    let summary = scratch.json(&["summary", "run", "--tree"]);
    assert_eq!(
        listed(&summary["ops"], "count"),
        [":event 1 async", "net:request 2 async", "solver:inner 3", "solver:work 3"]
    );
    assert_eq!(listed(&summary["tree"], "depth"), ["solver:inner 1", "solver:work 0"]);
    let health = &summary["health"];
    assert_eq!(
        json!([health["complete"], health["open_ranges"], health["unmatched_ends"]]),
        json!([true, 0, 0])
    );
    assert!(scratch.text(&["summary", "run", "--by", "thread"]).contains("helper"));
}

#[test]
fn every_kind_of_call_is_recorded_with_handles_made_before_and_after_loading() {
    let Some(scratch) = record("itt_calls.py") else { return };
    let summary = scratch.json(&["summary", "run"]);
    let ranges = [
        ":tick 1 async",
        "early:early task 1",
        "early:task 1",
        "late:(null) 1",
        "late:frame 6 async",
        "late:function at 0x1234 1",
        "late:overlapped 4 async",
        "late:region 2 async",
        "late:task 2",
    ];
    assert_eq!(listed(&summary["ops"], "count"), ranges);
    assert_eq!(listed(&summary["marks"], "count"), [":tick 2", "late:marker 1"]);
    let mut counters = listed(&summary["counters"], "last");
    counters.retain(|counter| !counter.contains("resident"));
    assert_eq!(counters, [":short -3.0", "early:early counter 4.0", "late:items 10.0", "late:loss 0.25"]);
    let health = &summary["health"];
    assert_eq!(
        json!([health["complete"], health["open_ranges"], health["unmatched_ends"]]),
        json!([true, 0, 2])
    );
    assert!(has_note(&summary, "bring their own time"));
}

#[test]
fn ranges_reach_a_collector_through_intels_library() {
    let Some(_) = python() else { return };
    let (scratch, intels) = (Scratch::new(), std::env::var_os("ITT_SOURCE").unwrap());
    scratch.text(&["sdk", "--prefix", "sdk"]);
    let build = r#"cc -c -I"$0/include" "$0/src/ittnotify/ittnotify_static.c"
        c++ -std=c++17 -I"$0/include" -Isdk/include "$1" ittnotify_static.o -Lsdk/lib -ltickline -Wl,-rpath,sdk/lib"#;
    succeed(scratch.command("sh").args(["-ec", build]).arg(intels).arg(program("vtune.cpp")));
    assert!(succeed(&mut scratch.command(scratch.path("a.out"))).stderr.is_empty());
    scratch.text(&["record", "-q", "-o", "run", "--", "./a.out"]);
    assert_eq!(
        listed(&scratch.json(&["summary", "run"])["ops"], "count"),
        [":step %d 3", "io:read 6", "tickline:step 0 1", "tickline:step 1 1", "tickline:step 2 1"]
    );
}
