//! Other profilers, each in its cheapest ordinary use: a range with a literal name, nested in another.

use std::time::Duration;

use fastrace::prelude::{LocalSpan, Span, SpanContext};
use serde_json::{Map, Value};
use tracing_subscriber::prelude::*;

use crate::measure::against_floor;

/// How many ranges share a frame or a root span.
const BATCH: u64 = 1000;

struct Discard;

impl fastrace::collector::Reporter for Discard {
    fn report(&mut self, _: Vec<fastrace::collector::SpanRecord>) {}
}

fn puffin_ranges(count: u64) {
    for _ in 0..count / BATCH {
        {
            puffin::profile_scope!("outer");
            for _ in 0..BATCH {
                puffin::profile_scope!("range");
            }
        }
        puffin::GlobalProfiler::lock().new_frame();
    }
}

fn fastrace_ranges(count: u64) {
    for _ in 0..count / BATCH {
        let root = Span::root("outer", SpanContext::random());
        let _parent = root.set_local_parent();
        (0..BATCH).for_each(|_| drop(LocalSpan::enter_with_local_parent("range")));
    }
    fastrace::flush();
}

pub fn in_process() -> Value {
    let mut results = Map::new();
    puffin::set_scopes_on(true);
    results.insert("puffin".into(), against_floor(10, 500_000, puffin_ranges));

    fastrace::set_reporter(Discard, fastrace::collector::Config::default());
    results.insert("fastrace".into(), against_floor(10, 200_000, fastrace_ranges));

    let (layer, writer) = tracing_chrome::ChromeLayerBuilder::new().writer(std::io::sink()).build();
    tracing::subscriber::with_default(tracing_subscriber::registry().with(layer), || {
        let ranges = |count| (0..count).for_each(|_| drop(tracing::info_span!("range").entered()));
        results.insert("tracing-chrome".into(), against_floor(10, 100_000, ranges));
    });
    drop(writer);
    results.into()
}

/// Ten rounds of `count` ranges, once a capture tool has connected.
pub fn tracy(count: u64) -> Value {
    let _client = tracy_client::Client::start();
    while !tracy_client::Client::is_connected() {
        std::thread::sleep(Duration::from_millis(10));
    }
    let result =
        against_floor(10, count, |count| (0..count).for_each(|_| drop(tracy_client::span!("range", 0))));
    // For the rest of its queue to be sent.
    std::thread::sleep(Duration::from_secs(1));
    result
}
