//! Runs the tools that we did not write.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::common::samples::{Totals, list, totals};
use crate::common::{Scratch, python, succeed};

pub struct Tools<'a> {
    scratch: &'a Scratch,
    python: PathBuf,
    engine: String,
}

fn script(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/peers").join(name)
}

fn json_lines<const N: usize>(command: &mut Command) -> [Value; N] {
    let text = String::from_utf8(succeed(command).stdout).unwrap();
    let lines = text.lines().filter(|line| line.starts_with(['[', '{']));
    lines.map(|line| serde_json::from_str(line).unwrap()).collect::<Vec<Value>>().try_into().unwrap()
}

/// Rows of a name, a category, a count and a sum.
fn totals_in(rows: &Value) -> Totals {
    let text = |cell: &Value| cell.as_str().unwrap().to_owned();
    let entry =
        |row: &Value| ((text(&row[0]), text(&row[1])), (row[2].as_i64().unwrap(), row[3].as_i64().unwrap()));
    list(rows).iter().map(entry).collect()
}

fn assert_same(theirs: &Totals, ours: &Totals, what: &str) {
    let differing = theirs
        .keys()
        .chain(ours.keys().filter(|key| !theirs.contains_key(key)))
        .filter(|key| theirs.get(key) != ours.get(key));
    let shown: Vec<_> = differing.take(8).map(|key| (key, theirs.get(key), ours.get(key))).collect();
    assert!(shown.is_empty(), "{what}: (name, theirs, ours) {shown:?}");
}

impl<'a> Tools<'a> {
    pub fn find(scratch: &'a Scratch) -> Option<Self> {
        let python = python()?;
        let engine = succeed(scratch.command(&python).arg(script("perfetto_engine.py"))).stdout;
        Some(Self { scratch, python, engine: String::from_utf8(engine).unwrap().trim().into() })
    }

    pub fn perfetto<const N: usize>(&self, file: &str, queries: [&str; N]) -> [Value; N] {
        let mut node = self.scratch.command("node");
        // Optimising the engine takes longer than these traces do.
        node.args(["--liftoff-only", "--no-wasm-dynamic-tiering"]);
        json_lines(node.arg(script("perfetto_query.js")).args([&self.engine, file]).args(queries))
    }

    pub fn duckdb<const N: usize>(&self, queries: [&str; N]) -> [Value; N] {
        json_lines(self.scratch.command(&self.python).arg(script("duckdb_query.py")).args(queries))
    }

    pub fn hta<const N: usize>(&self, folders: [&str; N]) -> [Value; N] {
        json_lines(self.scratch.command(&self.python).arg(script("hta_breakdown.py")).args(folders))
    }

    /// Exports `inputs` to files named after their formats, and compares what Perfetto and DuckDB find in
    /// them with our summary.
    pub fn assert_agreement(&self, inputs: &[&str]) {
        let summary = self.scratch.summary(inputs);
        for format in ["perfetto", "chrome"] {
            self.scratch.export(inputs, format, format);
            self.assert_perfetto_agrees(format, &summary, &format!("{inputs:?} as {format}"));
        }
        let again = self.scratch.summary(&["chrome"]);
        let what = format!("{inputs:?} read back");
        assert_same(
            &totals(list(&again["ops"]), "total_s"),
            &totals(list(&summary["ops"]), "total_s"),
            &what,
        );
        assert_eq!(again["health"]["open_ranges"], summary["health"]["open_ranges"], "{what}");

        self.scratch.export(inputs, "parquet", "ranges.parquet");
        let sum = |column| {
            format!(
                "select name, category, count(*), coalesce(sum({column}), 0)
                 from 'ranges.parquet' where finished and role != 'sample' group by all"
            )
        };
        let open = "select count(*) from 'ranges.parquet' where not finished";
        let [total, own, device, open] =
            self.duckdb([&sum("duration_ns"), &sum("self_ns"), &sum("self_device_ns"), open]);
        for (rows, figure) in [(total, "total_s"), (own, "self_s"), (device, "self_device_s")] {
            assert_same(
                &totals_in(&rows),
                &totals(list(&summary["ops"]), figure),
                &format!("{inputs:?}, {figure}"),
            );
        }
        assert_eq!(open[0][0], summary["health"]["open_ranges"], "{inputs:?}");
    }

    pub fn assert_perfetto_agrees(&self, file: &str, summary: &Value, what: &str) {
        let [errors, slices, open, samples] = self.perfetto(
            file,
            [
                "select name, value from stats where severity != 'info' and value > 0",
                "select ifnull(slice.name, ''), ifnull(category, ''), count(*), sum(dur)
                 from slice join track on track.id = track_id
                 where dur >= 0 and category is not 'step' and ifnull(category, '') not glob 'tickline.sampled_*'
                 and not (track.name is 'Steps' and slice.name glob 'step *')
                 group by 1, 2",
                "select count(*) from slice where dur < 0",
                "select count(*) from counter",
            ],
        );
        assert_eq!(errors, json!([]), "{what}");
        let ours = totals(list(&summary["ops"]).iter().chain(list(&summary["marks"])), "total_s");
        assert_same(&totals_in(&slices), &ours, what);
        assert_eq!(open[0][0], summary["health"]["open_ranges"], "{what}");
        let our_samples: u64 =
            list(&summary["counters"]).iter().map(|row| row["count"].as_u64().unwrap()).sum();
        assert_eq!(samples[0][0], our_samples, "{what}");
    }
}
