//! torch.profiler's `[memory]` events.

use serde_json::{Value, json};
use tickline_analysis::memory::Options;
use tickline_trace::model::Window;

use crate::support::{File, range, with};

/// Gives each event the allocator's total, which begins at 1,000 bytes.
#[derive(Default)]
struct Allocator {
    events: Vec<Value>,
    bytes: i64,
}

impl Allocator {
    fn report(&mut self, name: &str, ts: u64, address: u64, bytes: i64) {
        self.bytes += if name == "[memory]" { bytes } else { 0 };
        let args = json!({"Addr": address, "Bytes": bytes, "Device Type": 1, "Device Id": 3, "Total Allocated": 1000 + self.bytes});
        self.events.push(with(range(name, "cpu_instant_event", ts, 0), json!({"ph": "i", "args": args})));
    }

    fn allocate(&mut self, operator: &str, ts: u64, address: u64, bytes: i64) {
        self.events.extend([range(operator, "cpu_op", ts, 5), range("aten::empty", "cpu_op", ts + 1, 2)]);
        self.report("[memory]", ts + 2, address, bytes);
    }
}

fn holders(rows: &Value) -> Vec<(&str, u64)> {
    rows.as_array()
        .unwrap()
        .iter()
        .map(|row| (row["name"].as_str().unwrap(), row["bytes"].as_u64().unwrap()))
        .collect()
}

/// Each step needs 500 bytes for a while, and keeps `kept`.
fn twelve_steps(kept: i64) -> Allocator {
    let mut allocator = Allocator::default();
    for (step, start) in (0..12).map(|step| (step, 100 * step)) {
        allocator.events.push(range(&format!("ProfilerStep#{step}"), "user_annotation", start, 100));
        allocator.allocate("aten::linear", start + 10, 1, 500);
        allocator.allocate("aten::clone", start + 20, 10 + step, kept);
        allocator.report("[memory]", start + 50, 1, -500);
    }
    allocator
}

#[test]
fn the_peak_has_its_holders_and_growth_its_cause() {
    let file = File::of_events(&twelve_steps(100).events);
    let found = file.analysed(&Options::default());
    let device = &found["devices"][0];
    assert_eq!(
        [&device["device"], &device["peak_bytes"], &device["peak_step"]],
        [&json!("cuda:3"), &json!(2700), &json!(11)]
    );
    assert_eq!(
        holders(&device["at_peak"]),
        [("aten::clone", 1200), ("(allocated earlier)", 1000), ("aten::linear", 500)]
    );
    assert_eq!(
        (device["growth"]["bytes_per_step"].as_f64(), holders(&device["growth"]["holders"])),
        (Some(100.0), vec![("aten::clone", 800)])
    );
    assert_eq!(found["findings"][0]["kind"], "memory_growth");
    assert_eq!(
        device["curve"].as_array().unwrap().iter().filter_map(|point| point["bytes"].as_u64()).max(),
        Some(2700)
    );

    let window = Window { from: Some(360_000), to: Some(400_000), steps: None };
    let between = &file.analysed(&Options { window })["devices"][0];
    assert_eq!(holders(&between["at_peak"]), [("(allocated earlier)", 1000), ("aten::clone", 400)]);
    let steady = File::of_events(&twelve_steps(0).events).analysed(&Options::default());
    assert!(steady["devices"][0]["growth"].is_null() && steady["findings"] == json!([]));
}

#[test]
fn a_failed_allocation_shows_what_was_alive_then() {
    let mut allocator = twelve_steps(100);
    allocator.events.push(range("aten::cat", "cpu_op", 1300, 10));
    allocator.report("[OutOfMemory]", 1305, 0, 900);
    allocator.report("[memory]", 1400, 10, -100);
    let found = File::of_events(&allocator.events).analysed(&Options::default());
    let failure = &found["devices"][0]["failure"];
    assert_eq!([&failure["name"], &found["findings"][0]["kind"]], ["aten::cat", "out_of_memory"]);
    assert_eq!(holders(&failure["holders"]), [("aten::clone", 1200), ("(allocated earlier)", 1000)]);
}
