//! Samples in the exports and the report, against the summary of the same recording.

use std::collections::BTreeMap;
use std::fs;

use serde_json::{Value, json};

use super::tools::Tools;
use crate::common::samples::{list, ns};
use crate::common::{Scratch, program, python};

const REST: &str = "rest;</script><img src=x>";

/// With the recording `run` of `views.py`, and its summary.
fn recorded(argument: &str) -> Option<(Scratch, Value)> {
    let (python, scratch) = (python()?, Scratch::new());
    let mut record = scratch.tickline(&["record", "-q", "-o", "run", "--sample-rate", "250", "--"]);
    let status = record.arg(python).arg(program("views.py")).arg(argument).status().unwrap();
    assert_eq!(status.success(), argument != "killed");
    let summary = scratch.summary(&["run", "--tree"]);
    Some((scratch, summary))
}

/// By its names, the time during which a stack was the whole of it.
type Stacks = BTreeMap<Vec<String>, i64>;

fn folded(scratch: &Scratch) -> Stacks {
    scratch.export(&["run"], "folded", "folded");
    let stack = |line: &str| {
        let (names, time) = line.rsplit_once(' ').unwrap();
        (names.split(';').map(|name| name.trim_start_matches("_~").into()).collect(), time.parse().unwrap())
    };
    fs::read_to_string(scratch.path("folded")).unwrap().lines().map(stack).collect()
}

/// With the names that folded stacks have.
fn flame(report: &Value) -> Stacks {
    let (mut paths, mut own) = (vec![Vec::new()], vec![0]);
    let ranges = list(&report["flame"]).iter().skip(1).map(|frame| (frame, ns(&frame[4])));
    for (frame, self_ns) in
        ranges.chain(list(&report["sampled_flame"]).iter().map(|frame| (frame, ns(&frame[3]))))
    {
        let [parent, name] = [0, 1].map(|index| frame[index].as_u64().unwrap() as usize);
        let (name, is_sampled) =
            (&report["names"][name]["name"], report["names"][name]["sampled"].is_string());
        let text = name.as_str().unwrap().replace(';', ":");
        let text = if is_sampled { format!("~{text}") } else { text.trim_start_matches('~').into() };
        if is_sampled {
            assert!(frame[4].is_f64(), "{text} has no error");
            // A range's self time is what its calls divide.
            own[parent] -= if parent < list(&report["flame"]).len() { ns(&frame[2]) } else { 0 };
        }
        paths.push([&paths[parent][..], &[text]].concat());
        own.push(self_ns);
    }
    let mut stacks = Stacks::new();
    paths
        .into_iter()
        .zip(own)
        .filter(|&(_, own)| own > 0)
        .for_each(|(path, own)| *stacks.entry(path).or_default() += own);
    stacks
}

fn time_under(stacks: &Stacks, start: &[&str], name: &str) -> i64 {
    let is_it = |path: &[String]| {
        path.iter().take(start.len()).eq(start) && path.iter().any(|each| each.contains(name))
    };
    stacks.iter().filter(|(path, _)| is_it(path)).map(|(_, time)| time).sum()
}

fn sampled_time(rows: &Value, name: &str) -> i64 {
    list(rows).iter().filter(|row| row["name"] == name).map(|row| ns(&row["total_s"])).sum()
}

/// Views share out an exact time in different orders, so they round differently.
#[track_caller]
fn assert_near(ours: i64, theirs: i64) {
    assert!(theirs > 0 && (ours - theirs).abs() < 1000, "{ours} is not {theirs}");
}

#[test]
fn sampled_calls_divide_exact_times_alike_in_the_tree_the_flame_graph_and_folded_stacks() {
    let Some((scratch, summary)) = recorded("killed") else { return };
    let report = scratch.report(&["run"]);
    let path = |name: &str| list(&summary["tree"]).iter().find(|row| row["name"] == name).unwrap();
    for stacks in [folded(&scratch), flame(&report)] {
        assert_eq!(time_under(&stacks, &["outer"], ""), ns(&path("~outer")["total_s"]));
        assert_eq!(time_under(&stacks, &["outer", "inner"], ""), ns(&path("inner")["total_s"]));
        assert_eq!(time_under(&stacks, &["(outside any range)"], ""), ns(&summary["outside_s"]));
        assert_eq!(time_under(&stacks, &["(in ranges still open)"], ""), ns(&summary["open_s"]));
        assert!(time_under(&stacks, &["(in ranges still open)"], "~(sleep)") > 0);
        assert_near(
            time_under(&stacks, &["outer", "inner"], "~(sleep)"),
            sampled_time(&path("inner")["sampled"], "(sleep)"),
        );
        assert_near(
            time_under(&stacks, &["(outside any range)"], "~rest:"),
            sampled_time(&summary["outside_tree"], REST),
        );
        assert_eq!(time_under(&stacks, &["(other threads)"], "~(lock)"), 0);
    }
    let groups = list(&report["stacks"]);
    assert_eq!(groups[0]["first"]["ranges"][0]["name"], "stuck");
    assert!(groups.iter().any(|group| group["count"].as_u64() > Some(10)), "{groups:?}");
}

#[test]
fn a_program_with_no_ranges_gets_a_report_and_stacks_that_its_pool_does_not_drown() {
    let Some((scratch, summary)) = recorded("plain") else { return };
    let report = scratch.report(&["run"]);
    let main = list(&summary["threads"]).iter().rfind(|thread| thread["main"] == true).unwrap();
    for stacks in [folded(&scratch), flame(&report)] {
        assert_eq!(time_under(&stacks, &["(main thread)"], ""), ns(&main["wall_s"]));
        assert_near(time_under(&stacks, &[], "~rest:"), sampled_time(&summary["other_threads_tree"], REST));
        assert_eq!(time_under(&stacks, &["(other threads)"], "~(lock)"), 0);
    }
    let samples = &report["samples"];
    assert_eq!(json!([samples["wall_parts"], samples["threads"][0]]), json!([summary["wall_parts"], main]));
    assert_eq!(json!([report["timeline"], report["stacks"]]), json!([null, []]));
    let lanes = list(&report["sampled_timeline"]["states"]["lanes"]);
    assert!(!lanes.is_empty() && lanes.len() < list(&summary["threads"]).len());
}

#[test]
fn perfetto_and_duckdb_find_the_samples_apart_from_the_ranges() {
    let Some((scratch, summary)) = recorded("marked") else { return };
    let Some(tools) = Tools::find(&scratch) else { return };
    tools.assert_agreement(&["run"]);
    let line = list(&summary["lines"]).iter().find(|line| line["function"] == REST).unwrap();
    let name = format!("~{REST} (views.py:{})", line["line"]);
    let of_line = format!(
        "select sum(dur), min(extract_arg(arg_set_id, 'debug.error_ns')) > 0 from slice where name = '{name}'"
    );
    let callers = format!(
        "select distinct substr(caller.name, 1, 9) from slice join ancestor_slice(slice.id) caller
         where slice.name = '{name}' and caller.name glob '*views.py*'"
    );
    let queries = [
        &of_line,
        &callers,
        "select sum(dur) from slice where category = 'tickline.sampled_state'",
        "select count(*) from slice where category glob 'tickline.sampled_*' and name not glob '~*'",
    ];
    let [of_line, callers, states, unmarked] = tools.perfetto("perfetto", queries);
    assert_eq!([&of_line[0][1], &callers, &unmarked], [&json!(1), &json!([["~<module>"]]), &json!([[0]])]);
    // A slice runs from sample to sample, whereas sums also use the edges of ranges.
    let is_near =
        |found: &serde_json::Value, time_ns: f64| (found[0][0].as_f64().unwrap() - time_ns).abs() < 1e8;
    assert!(is_near(&of_line, ns(&line["wall_s"]) as f64), "{of_line} {line}");

    let [in_table, sums, all] = tools.duckdb([
        &format!("select sum(sampled_ns) from 'ranges.parquet' where user_line = {} and user_function = '{REST}'", line["line"]),
        "select sum(self_ns), sum(duration_ns) filter (depth = 0), count(*) filter (in_range = 'inner' and state = 'sleep') > 0
         from 'ranges.parquet'",
        "select sum(sampled_ns) from 'ranges.parquet'",
    ]);
    assert_eq!(in_table, json!([[ns(&line["wall_s"])]]));
    assert!(is_near(&all, states[0][0].as_f64().unwrap()), "{all} {states}");
    assert_eq!(sums, json!([[ns(&summary["host_s"]), ns(&summary["host_s"]), true]]));

    // What is only there for reading back goes first.
    let limit = fs::metadata(scratch.path("perfetto")).unwrap().len() - 1;
    let said = scratch.export(&["run", "--max-size", &format!("{limit}B")], "perfetto", "perfetto");
    assert!(said.contains("samples for reading back"), "{said}");
    for (format, whole) in [("perfetto", "perfetto"), ("parquet", "ranges.parquet")] {
        let limit = fs::metadata(scratch.path(whole)).unwrap().len() * 4 / 5;
        let said = scratch.export(&["run", "--max-size", &format!("{limit}B")], format, format);
        assert!(
            said.contains("sampled stretches") && fs::metadata(scratch.path(format)).unwrap().len() <= limit,
            "{said}"
        );
    }
    let broken = "select name from stats where severity != 'info' and value > 0 union all select name from slice where dur < 0";
    let kept = format!("select count(*) > 0 from slice where name = '{name}'");
    assert_eq!(tools.perfetto("perfetto", [broken, &kept]), [json!([]), json!([[1]])]);
}
