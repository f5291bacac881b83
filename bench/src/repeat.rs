//! The benchmark loop on a spin of known length, and what a range costs while the tap is on.

use std::time::Duration;

use serde_json::{Value, json};
use tickline::Bench;

use crate::measure::{against_floor, counter};
use crate::ranges;

/// The loop's median for a 10 us spin, with a range around it and without.
pub fn spin() -> Value {
    let (first, start) = (counter(), std::time::Instant::now());
    std::thread::sleep(Duration::from_millis(200));
    let ticks = ((counter() - first) as f64 * 10e-6 / start.elapsed().as_secs_f64()) as u64;
    let spin = || {
        let start = counter();
        while counter() - start < ticks {}
    };
    let bare = tickline::bench(spin).expect("the host's clock does not fail");
    let in_a_range = || {
        let _spin = tickline::range!("spin");
        spin();
    };
    let marked = tickline::bench(in_a_range).expect("the host's clock does not fail");
    json!({ "bare_s": bare.median_s, "marked_s": marked.median_s, "range_s": marked.ranges[0].inclusive_s })
}

/// The cost in the last call of a body, which is the one that the breakdown is taken from.
pub fn in_a_breakdown(count: u64) -> Value {
    let mut cost = Value::Null;
    let body = || cost = against_floor(10, count, ranges);
    Bench::new().warmup(0).repetitions(1).run(body).expect("the host's clock does not fail");
    cost
}
