//! A report as one HTML file that holds its data, its scripts and its styles.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;
use tickline_analysis::report::{Material, Report};
use tickline_analysis::text::fitting::printable;
use tickline_analysis::text::health;

const MOST_BYTES: usize = 5_000_000;
/// By then every list has two entries.
const MOST_HALVINGS: u32 = 16;
const MOST_NOTES: usize = 64;
const LONGEST_TEXT: usize = 1000;

macro_rules! embedded {
    ($($path:literal),+) => { concat!($(include_str!($path)),+) };
}

const STYLES: &str = embedded!(
    "vendor/uPlot.min.css",
    "page/page.css",
    "page/table.css",
    "page/sections.css",
    "page/timeline.css"
);
const SCRIPTS: &str = embedded!(
    "page/dom.js",
    "page/units.js",
    "page/canvas.js",
    "page/distinct.js",
    "page/names.js",
    "page/table.js",
    "page/parts.js",
    "page/lead.js",
    "page/sampled.js",
    "page/stacks.js",
    "page/operators.js",
    "page/flame.js",
    "page/flame-search.js",
    "page/lane.js",
    "page/lane-list.js",
    "page/following.js",
    "page/drags.js",
    "page/window.js",
    "page/timeline.js",
    "page/charts.js",
    "page/steps.js",
    "page/compiler.js",
    "page/memory.js",
    "page/roofline.js",
    "page/critical.js",
    "page/gpu.js",
    "page/ranks.js",
    "page/main.js"
);

/// What a report is of.
pub struct Subject {
    pub title: String,
    /// The inputs as words of a shell command, if they can be read again.
    pub inputs: Option<String>,
}

/// What the scripts get. `page/data.d.ts` is generated from it.
#[derive(Serialize, JsonSchema)]
pub struct Page<'a> {
    title: &'a str,
    version: &'a str,
    /// The inputs, quoted for a shell, unless they cannot be read again.
    inputs: Option<&'a str>,
    complete: bool,
    intact: bool,
    health_figures: Vec<String>,
    health_notes: Vec<String>,
    report: &'a Report,
}

/// The most detailed page that fits, and what it had to coarsen.
pub fn render(material: &Material, subject: &Subject) -> (String, Vec<String>) {
    let mut halvings = 0;
    loop {
        let report = material.report(halvings);
        let page = page(material, &report, subject);
        if page.len() <= MOST_BYTES || halvings == MOST_HALVINGS {
            return (page, report.coarsened);
        }
        halvings += 1;
    }
}

fn page(material: &Material, report: &Report, subject: &Subject) -> String {
    let health = material.health();
    let data = Page {
        title: &subject.title,
        version: env!("CARGO_PKG_VERSION"),
        // It is filled in below, so that it is not cut.
        inputs: None,
        complete: health.complete,
        intact: health.intact,
        health_figures: health::figures(health),
        health_notes: health::notes(health, MOST_NOTES),
        report,
    };
    let mut data = serde_json::to_value(data).expect("all its keys are text");
    make_readable(&mut data);
    data["inputs"] = subject.inputs.clone().into();
    format!(
        include_str!("page/page.html"),
        styles = STYLES,
        // Nothing without a `<` can end the element that it is in.
        data = data.to_string().replace('<', "\\u003c"),
        chart_licence = include_str!("vendor/uPlot-LICENSE"),
        chart_library = include_str!("vendor/uPlot.iife.min.js"),
        scripts = SCRIPTS,
    )
}

/// Cuts long texts, and spells out the characters that would hide or reorder text, as in a terminal.
fn make_readable(value: &mut Value) {
    match value {
        Value::String(text) => {
            if let Some((end, _)) = text.char_indices().nth(LONGEST_TEXT) {
                text.replace_range(end.., "…");
            }
            *text = printable(text);
        }
        Value::Array(items) => items.iter_mut().for_each(make_readable),
        Value::Object(members) => members.values_mut().for_each(make_readable),
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}
