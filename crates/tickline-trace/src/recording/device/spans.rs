//! Reads one run of a device lane, and puts its spans on the trace's axis.

use serde_json::json;
use tickline_format::device::{self, Detail, Length, Span};
use tickline_format::record::{self, Record};

use crate::model::sink::AWAITED_KEY;
use crate::model::{Args, Error, Ns};
use crate::recording::events::TimedStream;
use crate::recording::lane::{LaneClock, Loader};

/// A time this far before the recording, or after its own record was written, is of another clock.
const SLACK_NS: Ns = 1_000_000_000;

/// A run of a device lane.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub stream: usize,
    pub lane: u64,
    pub run: usize,
    /// Where the runs before it end. The ring repeats words that a block has too.
    pub position: u64,
}

pub enum Found<'a> {
    Span {
        span: Span,
        start: Ns,
        end: Ns,
        details: &'a [u64],
    },
    /// A span whose times cannot be right.
    Outside,
    /// Any other record, if its kind is known.
    Other(Option<device::Record<'a>>),
}

/// Shows `visit` the run's records and gives the position after them, or `None` past the lane's last run.
pub fn read(
    source: &TimedStream,
    place: Place,
    loader: &mut Loader,
    mut visit: impl FnMut(Found<'_>),
) -> Result<Option<u64>, Error> {
    let (stream, timebase) = (&source.stream, &*source.timebase);
    let lane = &stream.device_lanes[&place.lane];
    let Some(run) = loader.locate(stream, lane, place.run)? else { return Ok(None) };
    let Some(words) = loader.load(stream, lane, &run)? else { return Ok(Some(place.position)) };
    let began = timebase.of_monotonic(stream.syncs[0].monotonic_ns);
    let mut written = LaneClock::default();
    written.set(timebase, run.anchor, run.base_tick);
    let (mut clock, mut at) = (written, 0);
    while at < words.len() {
        let (record, length) = record::decode(&words[at..], 0);
        let (whole, is_new) =
            (&words[at..at + length], run.position.saturating_add(at as u64) >= place.position);
        at += length;
        written.tick = written.tick.wrapping_add(record::delta_of(whole[0]));
        match (record, device::decode(whole)) {
            (Record::Time(anchor), _) => {
                written.set(timebase, anchor, anchor.tick);
                clock = written;
            }
            _ if !is_new => {}
            (_, Some(device::Record::Span { span, details })) => {
                let start = clock.time_of(timebase, span.start);
                let end = match span.length {
                    Length::Ticks(ticks) => clock.time_of(timebase, span.start.saturating_add(ticks)),
                    Length::Ns(ns) => start.saturating_add_unsigned(ns),
                };
                // The timebase has no times before the machine's start, and gives that for all of them.
                let is_inside = start > timebase.of_monotonic(0).max(began - SLACK_NS)
                    && start.max(end) < written.time_of(timebase, written.tick) + SLACK_NS;
                if is_inside {
                    visit(Found::Span { span, start, end: end.max(start), details });
                } else {
                    clock = written;
                    visit(Found::Outside);
                }
            }
            (_, other) => visit(Found::Other(other)),
        }
    }
    let end = run.position.saturating_add(words.len() as u64).max(place.position);
    loader.spare.push(words);
    Ok(Some(end))
}

/// Adds `details` to `args`, under Kineto's keys where it has any.
pub fn describe(details: &[u64], args: &mut Args) {
    const KEYS: [(Detail, &str, bool); 8] = [
        (Detail::Grid, "grid", true),
        (Detail::Block, "block", true),
        (Detail::GlobalSize, "global size", true),
        (Detail::LocalSize, "local size", true),
        (Detail::Bytes, "bytes", false),
        (Detail::SharedMemory, "shared memory", false),
        (Detail::Registers, "registers per thread", false),
        (Detail::Graph, "graph id", false),
    ];
    let awaited =
        Vec::from_iter((0..device::MAX_AWAITED).map_while(|place| Detail::Awaited.find(place, details)));
    args.extend((!awaited.is_empty()).then(|| (AWAITED_KEY.into(), awaited.into())));
    for (detail, key, has_dimensions) in KEYS {
        if let Some(first) = detail.find(0, details) {
            let along = |axis| detail.find(axis, details).unwrap_or(1);
            args.insert(
                key.into(),
                if has_dimensions { json!([first, along(1), along(2)]) } else { first.into() },
            );
        }
    }
}
