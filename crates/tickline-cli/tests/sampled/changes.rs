use std::fs;

use serde_json::Value;

use super::{assert_near, number, record, rows, with_python};

const SCRIPT: &str = "import sys, time
def load(): time.sleep(float(sys.argv[1]))
def save(): time.sleep(0.1)
load()
save()";

fn function<'a>(changes: &'a Value, name: &str) -> &'a Value {
    rows(changes, "functions")
        .iter()
        .find(|row| row["name"] == name)
        .unwrap_or_else(|| panic!("no {name} in {changes}"))
}

#[test]
fn compare_and_diff_find_the_slower_function_of_a_program_with_no_ranges() {
    let Some(scratch) = with_python() else { return };
    fs::write(scratch.path("app.py"), SCRIPT).unwrap();
    let words = ["compare", "--runs", "6", "--warmup", "0", "--fail-above", "20", "--json"];
    let output =
        scratch.tickline(&words).args(["./python app.py 0.1", "./python app.py 0.5"]).output().unwrap();
    let changes: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!(output.status.code() == Some(3) && function(&changes, "load")["regression"] == true, "{changes}");
    let save = function(&changes, "save");
    assert!(
        save["regression"] == false && number(save, "high_pct") - number(save, "low_pct") > 5.0,
        "{save}"
    );

    record(&scratch, &["--", "./python", "app.py", "0.1"]);
    fs::rename(scratch.path("run"), scratch.path("base")).unwrap();
    record(&scratch, &["--", "./python", "app.py", "0.6"]);
    let changes = scratch.json(&["diff", "base", "run"]);
    let load = function(&changes, "load");
    assert!(
        load["verdict"] == "slower" && load["location"].as_str().unwrap().ends_with("app.py:2"),
        "{load}"
    );
    assert_near(number(load, "new_s") - number(load, "base_s"), 0.5, "the difference");
    assert!(scratch.text(&["diff", "base", "run"]).contains("load (app.py:2)"));
}

#[test]
fn functions_of_one_name_stay_apart_by_file_across_folders_but_follow_a_renamed_script() {
    let Some(scratch) = with_python() else { return };
    for (side, [load_s, save_s]) in [("base", [0.1, 0.6]), ("new", [0.6, 0.1])] {
        for (package, time_s) in [("load", load_s), ("save", save_s)] {
            fs::create_dir_all(scratch.path(format!("{side}/{package}"))).unwrap();
            let source = format!("import time\ndef run(): time.sleep({time_s})");
            fs::write(scratch.path(format!("{side}/{package}/__init__.py")), source).unwrap();
        }
        let script = format!("{side}/{side}.py");
        let source = "import load, save, time\ndef rest(): time.sleep(0.2)\nload.run(); save.run(); rest()";
        fs::write(scratch.path(&script), source).unwrap();
        record(&scratch, &["--", "./python", &script]);
        fs::rename(scratch.path("run"), scratch.path(format!("{side}.tickline"))).unwrap();
    }
    let changes = scratch.json(&["diff", "base.tickline", "new.tickline"]);
    for (place, base_s, new_s) in
        [("load/__init__.py:2", 0.1, 0.6), ("save/__init__.py:2", 0.6, 0.1), ("new.py:2", 0.2, 0.2)]
    {
        let is_there = |row: &&Value| row["location"].as_str().is_some_and(|found| found.ends_with(place));
        let row = rows(&changes, "functions").iter().find(is_there).unwrap_or_else(|| panic!("{changes}"));
        assert_near(number(row, "base_s"), base_s, place);
        assert_near(number(row, "new_s"), new_s, place);
    }
}
