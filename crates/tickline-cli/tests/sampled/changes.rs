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
