//! How the writers of traces say, or let it show, that they lost events.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;
use tickline_trace::model::Args;

use super::store::Store;

/// The metadata event of Chromium's own buffer, from before it used Perfetto's.
pub const CHROMIUM_OVERFLOW: &[u8] = b"trace_buffer_overflowed";

/// XLA and ONNX Runtime stop at this many ranges by default. Those who raise it choose a multiple.
const CAP: usize = 1_000_000;

/// How the names of Perfetto's statistics end if they count lost data.
const PERFETTO_LOSSES: [&str; 8] = [
    "chunks_overwritten",
    "chunks_discarded",
    "packet_loss",
    "patches_failed",
    "abi_violations",
    "incremental_sequences_dropped",
    "final_flush_failed",
    "overrun_delta",
];

/// Each loss, as the rest of a sentence that starts with the file's name.
pub fn losses(path: &Path, store: &Store, metadata: &Args) -> Vec<String> {
    let of_export = ["left_out", "incomplete"]
        .into_iter()
        .filter_map(|key| metadata.get("tickline")?.get(key)?.as_str())
        .map(|caveat| format!("was exported with a loss: {caveat}"));
    let of_others = [
        store.has_overflowed.then(|| "lacks events, since Chromium's trace buffer was full".into()),
        kineto(metadata),
        perfetto(metadata),
        viztracer(metadata),
        xla(store, metadata),
        onnx_runtime(store),
        mindspore(path, store),
    ];
    of_export.chain(of_others.into_iter().flatten()).collect()
}

/// Kineto puts its log beside the events, a list for each level.
fn kineto(metadata: &Args) -> Option<String> {
    static LOSS: LazyLock<Regex> = LazyLock::new(|| {
        let signs = [
            r"Exceeded max GPU buffer count",
            r"(CollectTrace|Warmup) (terminated|stopped) by [A-Za-z]+( profiler)?",
            r"[A-Z]+ stopped early\? = (1|true)",
            r"Dropped [0-9]+ activity records",
            r"CUPTI initialization failed",
        ];
        Regex::new(&signs.join("|")).expect("the pattern is valid")
    });
    let log = ["ERROR", "WARNING", "INFO"].into_iter().filter_map(|level| metadata.get(level)?.as_array());
    let sign = log.flatten().find_map(|line| LOSS.find(line.as_str()?))?.as_str();
    Some(format!("lacks device work, since Kineto's log in it says `{sign}`"))
}

/// Chromium's JSON is Perfetto's export, with the statistics of its buffers.
fn perfetto(metadata: &Args) -> Option<String> {
    fn loss<'a>(key: &'a str, value: &Value) -> Option<&'a str> {
        let is_positive = |count: &Value| count.as_f64().is_some_and(|count| count > 0.0);
        let has_count = is_positive(value) || value.as_array().is_some_and(|all| all.iter().any(is_positive));
        (has_count && PERFETTO_LOSSES.iter().any(|ending| key.ends_with(ending))).then_some(key)
    }
    let sections = ["trace_processor_stats", "perfetto_trace_stats"].into_iter();
    let mut tables = sections.filter_map(|key| metadata.get("metadata")?.get(key)).flat_map(|stats| {
        let buffers = ["traced_buf", "buffer_stats"].into_iter().filter_map(|key| stats.get(key)?.as_array());
        buffers.flatten().chain([stats]).filter_map(Value::as_object)
    });
    let key = tables.find_map(|table| table.iter().find_map(|(key, value)| loss(key, value)))?;
    Some(format!("lacks events, since Perfetto's buffers lost some (`{key}`)"))
}

fn viztracer(metadata: &Args) -> Option<String> {
    let has_overflowed = metadata.get("viztracer_metadata")?.get("overflow")?.as_bool()?;
    has_overflowed
        .then(|| "lacks its oldest events, since VizTracer's buffer was full; raise --tracer_entries".into())
}

fn has_name(store: &Store, name: &str, category: &str) -> bool {
    store.table.names.contains_key(&(name.to_owned(), category.to_owned()))
}

fn is_capped(count: usize) -> bool {
    count > 0 && count.is_multiple_of(CAP)
}

/// XLA keeps the earliest ranges, and says nothing.
fn xla(store: &Store, metadata: &Args) -> Option<String> {
    if has_name(store, crate::dialect::XLA_DROPPED, "") {
        return Some("lacks device work, since the TPU's trace buffers were dropped".into());
    }
    // JAX's copy for Perfetto has no metadata.
    let is_xla = metadata.get("metadata").is_some_and(|own| own.get("highres-ticks").is_some())
        || store.table.labels.values().any(|label| label.contains("/host:") || label.contains("/device:"));
    let count = store.table.lanes.values().map(|lane| lane.spans.len()).sum();
    (is_xla && is_capped(count)).then(|| {
        format!(
            "has exactly {count} ranges, so XLA's cap has probably cut off the later ones; \
             raise TF_PROFILER_TRACE_VIEWER_MAX_EVENTS"
        )
    })
}

/// Its newer releases add an event, and older ones just stop. The device's events do not count to the cap.
fn onnx_runtime(store: &Store) -> Option<String> {
    if has_name(store, "profile_truncated", "Session") {
        return Some("lacks its later events, since ONNX Runtime reached its limit of events".into());
    }
    let counts: Vec<bool> =
        store.table.names.keys().map(|(_, category)| category == "Session" || category == "Node").collect();
    let spans = store.table.lanes.values().flat_map(|lane| &lane.spans);
    let count = counts.contains(&true).then(|| spans.filter(|span| counts[span.name.0 as usize]).count())?;
    is_capped(count).then(|| {
        format!("has exactly {count} events of the host, so ONNX Runtime's cap has probably cut off the later ones")
    })
}

/// MindSpore closes its timeline once the file's size has passed a limit, which it sees a buffer late.
fn mindspore(path: &Path, store: &Store) -> Option<String> {
    const LIMITS_MIB: [u64; 2] = [20, 500];
    let is_just_past = |limit: &u64| (limit << 20..(limit << 20) + (32 << 10)).contains(&store.text_bytes);
    let limit = LIMITS_MIB.into_iter().find(is_just_past)?;
    (path.file_name()?.to_string_lossy().contains("timeline_display")).then(|| {
        format!("is just over {limit} MiB, so MindSpore's size limit has probably cut off its later events")
    })
}
