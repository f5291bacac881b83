//! Leaves out the device records whose times cannot be true.

use tickline_trace::model::health::Health;
use tickline_trace::model::{Catalog, Interner, Ns, Role, Thread};
use tickline_trace::table::Span;
use tickline_trace::timeline::overlong::{self, LeftOut, Run};

use super::rows::{Row, is_profile};
use super::waits::Waits;

/// Kineto makes an annotation a little longer than the work in it.
const ANNOTATION_MARGIN_NS: Ns = 1000;
/// Work may take twice as long as its profile, and this much more.
const PROFILE_MARGIN_NS: Ns = 1_000_000_000;

/// `lanes` are in order of time.
pub fn leave_out(lanes: &mut [Vec<Span>], rows: &[Row], catalog: &Catalog, health: &mut Health) {
    if catalog.threads.iter().all(|thread| thread.stream.is_none()) {
        return;
    }
    let (waits, longest) = (Waits::find(lanes, catalog), longest_in_profile(lanes, catalog));
    // ONNX Runtime's rows do not tell streams apart.
    let has_streams = catalog.names.iter().all(|name| name.category != "Session");
    let (mut left_out, mut false_ends) = (LeftOut::default(), Interner::<&str, Vec<Ns>>::default());
    for (spans, row, thread) in device_lanes(lanes, rows, catalog) {
        let is_work = |span: &Span| catalog[span.name].role == Role::Device && span.end != Span::OPEN;
        // CUPTI gives zero for both times of work that it could not time.
        let untimed = spans.extract_if(.., |span| (span.start, span.end) == (0, 0) && is_work(span)).count();
        let text = "device records with no time (start and duration both zero) were left out";
        health.note_counted("untimed_device_work", untimed as u64, text);
        let is_ordered = has_streams && keeps_order(spans, row, thread);
        let run = |span: &Span| Run { start: span.start, end: span.end, launch: span.correlation() };
        let runs: Vec<Run> = spans.iter().filter(|span| is_ordered && is_work(span)).map(run).collect();
        let (mut found, mut places) = (overlong::on_stream(&runs).into_iter().peekable(), 0..);
        let is_overlong = |span: &mut Span| {
            is_work(span)
                && (places.next().is_some_and(|place| found.next_if_eq(&place).is_some())
                    || run(span).is_too_long_for_any()
                    || longest.is_some_and(|longest| span.end - span.start > longest)
                    || waits.is_outlasted_by(span, thread))
        };
        for span in spans.extract_if(.., is_overlong) {
            left_out.add(&catalog[span.name].name, span.end - span.start);
            false_ends.entry(&thread.pid).or_default().push(span.end);
        }
    }
    left_out.report(health);

    // A profiler takes the end of a device's annotation from that of its last work.
    false_ends.values_mut().for_each(|ends| ends.sort_unstable());
    for (spans, _, thread) in device_lanes(lanes, rows, catalog) {
        let Some(ends) = false_ends.get(thread.pid.as_str()) else { continue };
        let has_false_end = |span: &mut Span| {
            let nearest = ends[..ends.partition_point(|&end| end <= span.end)].last();
            catalog[span.name].role == Role::DeviceRange
                && nearest.is_some_and(|&end| span.start < end && span.end <= end + ANNOTATION_MARGIN_NS)
        };
        let count = spans.extract_if(.., has_false_end).count() as u64;
        health.dropped += count;
        health.lose_counted(
            "implausible_device_ranges",
            count,
            "device ranges that end with an implausible device record were left out",
        );
    }
}

/// An OpenCL queue may be out of order. A TPU's and Ascend's rows, which have no launches' ids, may have a
/// loop or a graph around its parts.
fn keeps_order(spans: &[Span], row: Row, thread: &Thread) -> bool {
    !thread.process_name.starts_with("OpenCL")
        && (row == Row::Plain || spans.iter().any(|span| span.correlation().is_some()))
}

fn device_lanes<'lanes, 'catalog>(
    lanes: &'lanes mut [Vec<Span>],
    rows: &[Row],
    catalog: &'catalog Catalog,
) -> impl Iterator<Item = (&'lanes mut Vec<Span>, Row, &'catalog Thread)> {
    let all =
        lanes.iter_mut().zip(rows).zip(&catalog.threads).map(|((spans, &row), thread)| (spans, row, thread));
    all.filter(|(_, _, thread)| thread.stream.is_some())
}

/// The most that work can take, if the profiler says how long it ran. It only has work that had ended by then.
fn longest_in_profile(lanes: &[Vec<Span>], catalog: &Catalog) -> Option<Ns> {
    catalog.names.iter().find(|name| is_profile(name))?;
    let (mut first, mut last, mut has_ended) = (Ns::MAX, Ns::MIN, false);
    // A host that was seen for longer than that widens it.
    for (spans, _) in lanes.iter().zip(&catalog.threads).filter(|(_, thread)| thread.stream.is_none()) {
        for span in spans.iter().filter(|span| span.end != Span::OPEN) {
            (first, last) = (first.min(span.start), last.max(span.end));
            has_ended = has_ended || is_profile(&catalog[span.name]);
        }
    }
    has_ended.then(|| last.saturating_sub(first).saturating_mul(2).saturating_add(PROFILE_MARGIN_NS))
}
