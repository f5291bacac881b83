//! `tickline report`: what it puts into the page, and the page in a browser.

#[allow(dead_code, reason = "the export's tests use the rest")]
mod contents;
mod limits;

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::common::samples::{gpu_trace, list};
use crate::common::{Scratch, program, python, succeed};

impl Scratch {
    /// The report that is in the page of `inputs`.
    pub fn report(&self, inputs: &[&str]) -> Value {
        let page = self.text(&[&["report"], inputs, &["-o", "-"]].concat());
        assert!(page.len() <= 5_000_000, "{inputs:?} took {} bytes", page.len());
        let data =
            page.split_once(r#"type="application/json">"#).unwrap().1.split_once("</script>").unwrap().0;
        serde_json::from_str::<Value>(data).unwrap()["report"].take()
    }
}

fn name_of<'a>(report: &'a Value, number: &Value) -> &'a str {
    report["names"][number.as_u64().unwrap() as usize]["name"].as_str().unwrap()
}

fn operator<'a>(report: &'a Value, name: &str) -> &'a Value {
    list(&report["ops"]).iter().find(|row| name_of(report, &row["name"]) == name).unwrap()
}

#[test]
fn the_page_works_in_chromium() {
    drive("chromium");
}

#[test]
fn the_page_works_in_firefox() {
    drive("firefox-esr");
}

fn drive(browser: &str) {
    // What sets up Python also sets up the browser and its driver.
    let Some(python) = python() else { return };
    let scratch = Scratch::new();
    let mut node = Command::new("node");
    node.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/report/main.js"))
        .current_dir(scratch.path(""));
    node.env("TICKLINE", env!("CARGO_BIN_EXE_tickline")).env("BROWSER", which::which(browser).unwrap());
    node.env("PYTHON", python).env("PROGRAM", program("views.py"));
    let output = node.output().unwrap();
    assert!(
        output.status.success(),
        "{}{}",
        String::from_utf8_lossy(&output.stdout),
        crate::common::stderr(&output)
    );
}

#[test]
fn a_report_replaces_no_input_and_a_failure_keeps_the_old_one() {
    let scratch = Scratch::new();
    scratch.write_trace("trace.json", gpu_trace(0));
    let (status, said) = scratch.failure(&["report", ".", "-o", "trace.json"]);
    assert!(status == 2 && said.contains("is one of the inputs"), "{said}");
    let (status, said) = scratch.failure(&["report", "trace.json", "-o", "missing/report.html"]);
    assert!(status == 1 && said.contains("cannot write missing/report.html"), "{said}");

    succeed(&mut scratch.tickline(&["report", "trace.json", "-o", "report.html"]));
    let old = fs::read(scratch.path("report.html")).unwrap();
    fs::write(scratch.path("trace.json"), "no trace").unwrap();
    assert_eq!(scratch.failure(&["report", "trace.json", "-o", "report.html"]).0, 1);
    assert_eq!(fs::read(scratch.path("report.html")).unwrap(), old);
    assert_eq!(fs::read_dir(scratch.path("")).unwrap().count(), 2);
}
