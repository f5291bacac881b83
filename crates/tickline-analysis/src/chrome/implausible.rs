//! Leaves out the device records whose times cannot be true.

use super::dialect::Row;
use super::store::Span;
use crate::gpu::overlong::{self, LeftOut, Run};
use crate::health::Health;
use crate::model::{Catalog, Ns, Numbered, Role, Thread};

/// The calls that return only once their device has finished all its work.
const DEVICE_WAITS: [&str; 3] = ["cudaDeviceSynchronize", "hipDeviceSynchronize", "cuCtxSynchronize"];
/// How far the clocks of a host and its device may disagree.
const CLOCK_DOUBT_NS: Ns = 100_000_000;
/// Kineto makes an annotation a little longer than the work in it.
const ANNOTATION_MARGIN_NS: Ns = 1000;

/// `lanes` are in order of time.
pub fn leave_out(lanes: &mut [Vec<Span>], rows: &[Row], catalog: &Catalog, health: &mut Health) {
    if catalog.threads.iter().all(|thread| thread.stream.is_none()) {
        return;
    }
    let waits = device_waits(lanes, catalog);
    // ONNX Runtime's rows do not tell streams apart.
    let has_streams = catalog.names.iter().all(|name| name.category != "Session");
    let (mut left_out, mut false_ends) = (LeftOut::default(), Numbered::<&str, Vec<Ns>>::default());
    for (spans, row, thread) in device_lanes(lanes, rows, catalog) {
        let is_work = |span: &Span| row.role_of(span, catalog) == Role::Device && span.end != Span::OPEN;
        // CUPTI gives zero for both times of work that it could not time.
        let untimed = spans.extract_if(.., |span| (span.start, span.end) == (0, 0) && is_work(span)).count();
        let text = "device records with no time (start and duration both zero) were left out";
        health.note_counted(untimed as u64, text);
        let is_ordered = has_streams && keeps_order(spans, row, thread);
        let run = |span: &Span| Run { start: span.start, end: span.end, launch: span.correlation() };
        let runs: Vec<Run> = spans.iter().filter(|span| is_ordered && is_work(span)).map(run).collect();
        let (mut found, mut places) = (overlong::on_stream(&runs).into_iter().peekable(), 0..);
        let is_overlong = |span: &mut Span| {
            is_work(span)
                && (places.next().is_some_and(|place| found.next_if_eq(&place).is_some())
                    || run(span).is_too_long_for_any()
                    || outlasts_wait(span, &waits))
        };
        for span in spans.extract_if(.., is_overlong) {
            left_out.add(&catalog[span.name].name, span.end - span.start);
            false_ends.entry(&thread.pid).or_default().push(span.end);
        }
    }
    left_out.report(health);

    // A profiler takes the end of a device's annotation from that of its last work.
    false_ends.values_mut().for_each(|ends| ends.sort_unstable());
    for (spans, row, thread) in device_lanes(lanes, rows, catalog) {
        let Some(ends) = false_ends.get(thread.pid.as_str()) else { continue };
        let has_false_end = |span: &mut Span| {
            let nearest = ends[..ends.partition_point(|&end| end <= span.end)].last();
            row.role_of(span, catalog) == Role::DeviceRange
                && nearest.is_some_and(|&end| span.start < end && span.end <= end + ANNOTATION_MARGIN_NS)
        };
        let count = spans.extract_if(.., has_false_end).count() as u64;
        health.dropped += count;
        health.lose_counted(count, "device ranges that end with an implausible device record were left out");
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

/// The waits for the whole device in order. They name neither device nor context, so there must be just one.
fn device_waits(lanes: &[Vec<Span>], catalog: &Catalog) -> Vec<Span> {
    let is_wait: Vec<bool> = catalog.names.iter().map(|name| DEVICE_WAITS.contains(&&*name.name)).collect();
    let (mut waits, mut devices, mut callers) = (Vec::new(), Numbered::default(), Numbered::default());
    for (spans, thread) in lanes.iter().zip(&catalog.threads) {
        match &thread.stream {
            Some(stream) => devices.extend([((&thread.pid, stream.device), ())]),
            None if spans.iter().any(|span| catalog[span.name].role == Role::Runtime) => {
                callers.insert(&thread.pid, ());
                waits.extend(
                    spans.iter().filter(|span| is_wait[span.name.0 as usize] && span.end != Span::OPEN),
                );
            }
            None => {}
        }
    }
    waits.retain(|_| devices.len() == 1 && callers.len() == 1);
    waits.sort_by_key(|wait: &Span| wait.start);
    waits
}

/// Whether `work` ran on long after a wait had returned that was made after its launch.
fn outlasts_wait(work: &Span, waits: &[Span]) -> bool {
    let next_wait = || waits.get(waits.partition_point(|wait| wait.start < work.start));
    work.end - work.start > CLOCK_DOUBT_NS
        && next_wait().is_some_and(|wait| {
            // Ids give the order of calls, whatever the device's clock says.
            let is_launched_later =
                work.correlation().zip(wait.correlation()).is_some_and(|(id, of_wait)| id > of_wait);
            work.end - wait.end > CLOCK_DOUBT_NS && !is_launched_later
        })
}
