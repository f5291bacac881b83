//! What a file lacks, by its own word or by ours, and what it has that is not read.

use std::path::Path;

use tickline_trace::model::Interner;
use tickline_trace::model::health::Health;

use super::messages::{BufferStats, TraceStats};

/// How many kinds of what is not read are told apart.
const MOST_KINDS: usize = 32;

#[derive(Default)]
pub struct Losses {
    pub health: Health,
    /// The places at which a writer says that packets are missing.
    pub gaps: u64,
    /// These three count what was dropped.
    pub damaged: u64,
    pub stateless: u64,
    pub untimed: u64,
    pub unknown_strings: u64,
    /// Our export has begun, and not come to its close.
    pub is_unclosed: bool,
    /// The latest, which counts from the trace's start.
    pub stats: Option<TraceStats>,
    /// By the number of their field.
    unread_packets: Interner<u32, u64>,
}

impl Losses {
    pub fn pass_over(&mut self, field: u32) {
        let is_told_apart =
            self.unread_packets.len() < MOST_KINDS || self.unread_packets.contains_key(&field);
        *self.unread_packets.entry(if is_told_apart { field } else { 0 }).or_default() += 1;
    }

    pub fn into_health(self, path: &Path) -> Health {
        let (mut health, path) = (self.health, path.display());
        health.dropped += self.damaged + self.stateless + self.untimed;
        health.lose_counted("damaged_protobuf", self.damaged, "packets that are damaged were dropped");
        let text = "events that rely on what lost packets had said were dropped";
        health.lose_counted("producer_lost_events", self.stateless, text);
        let text = "events without a time that leads to the trace's clock, or without a value, were dropped";
        health.lose_counted("invalid_events", self.untimed, text);
        let text = "events whose name or category is not in the trace have `(unknown)` for it";
        health.lose_counted("unknown_names", self.unknown_strings, text);
        let text = format!("{path} lacks events, since its writers lost packets; places");
        health.lose_counted("producer_lost_events", self.gaps, &text);
        for (name, count) in self.stats.iter().flat_map(stated) {
            let text = format!("{path} lacks events, since Perfetto's buffers lost some; `{name}`");
            health.lose_counted("producer_lost_events", count, &text);
        }
        for (field, count) in self.unread_packets {
            let kind = match field {
                0 => "further kinds".into(),
                1 => "ftrace events".into(),
                5 => "Chrome's old events".into(),
                7 | 9 => "the system's counters".into(),
                37 | 54 | 66 | 135 => "sampled stacks".into(),
                52 | 53 => "a GPU's counters or render stages".into(),
                field => format!("field {field}"),
            };
            health.note_counted(
                "events_not_read",
                count,
                &format!("Perfetto's packets with {kind} are not read"),
            );
        }
        health
    }
}

/// The counts that mean a loss, under their names in `TraceStats`.
fn stated(stats: &TraceStats) -> [(&'static str, u64); 8] {
    let sum =
        |count: fn(&BufferStats) -> u64| stats.buffer_stats.iter().map(count).fold(0, u64::saturating_add);
    [
        ("chunks_overwritten", sum(|buffer| buffer.chunks_overwritten)),
        ("chunks_discarded", sum(|buffer| buffer.chunks_discarded).saturating_add(stats.chunks_discarded)),
        ("patches_failed", sum(|buffer| buffer.patches_failed)),
        ("abi_violations", sum(|buffer| buffer.abi_violations)),
        ("trace_writer_packet_loss", sum(|buffer| buffer.trace_writer_packet_loss)),
        ("oversized_packets_dropped", sum(|buffer| buffer.oversized_packets_dropped)),
        ("invalid_packets", stats.invalid_packets),
        ("final_flush_failed", (stats.final_flush_outcome == TraceStats::FINAL_FLUSH_FAILED).into()),
    ]
}
