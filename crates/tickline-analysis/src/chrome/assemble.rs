//! Makes a trace of what was stored, once the file has ended and all its names and keys are known.

use std::cmp::Reverse;
use std::path::Path;

use rayon::prelude::*;

use super::dialect::{self, Row};
use super::flows::Flows;
use super::pairing::Pairing;
use super::replay::Events;
use super::store::{Damage, Lane, Span, Store};
use super::{npu, steps, time, value};
use crate::health::{Health, ProcessHealth};
use crate::model::{Args, Catalog, Name, Ns, Role, Thread, ThreadId};
use crate::timeline::{Call, Launches, Work};
use crate::trace::{Body, Trace};

pub fn trace(path: &Path, mut store: Store) -> Trace {
    let metadata = metadata(&mut store);
    let (mut catalog, mut lanes) = catalog(&mut store);
    let mut pairing = Pairing { ends: store.needs.args.then(Default::default), ..Pairing::default() };
    lanes.iter_mut().for_each(|lane| pairing.scoped(lane));
    let rows = dialect::classify(&mut catalog, &lanes, &metadata);
    let mut lanes: Vec<Vec<Span>> = lanes.into_iter().map(|lane| lane.spans).collect();
    drop_untimed_work(&mut lanes, &rows, &catalog, &mut store.health);
    let (origin, end) = place_on_axis(&mut lanes, &mut store, dialect::base_time(&metadata));
    lanes
        .par_iter_mut()
        .for_each(|spans| spans.sort_by_key(|span| (span.start, Reverse(span.end), span.event)));
    store.marks.sort_by_key(|(at, _)| at.time);
    store.counters.sort_by_key(|(at, _)| at.time);

    let mut health = store.health;
    let async_spans = pairing.asynchronous(store.async_edges, &catalog);
    let mut flows = Flows::join(store.flow_edges, &lanes);
    let (launches, step_spans) = rayon::join(
        || launches(&lanes, &rows, &flows, &catalog, &mut health),
        || steps::find(&catalog, &lanes, &store.step_numbers),
    );
    if store.needs.args {
        flows.add_launches(&launches, &mut catalog);
    }
    let rank = dialect::rank(&metadata, path);
    health.unmatched_ends += pairing.unmatched_ends;
    health.processes.push(process(path, rank, &catalog, &lanes, &metadata));
    report_damage(path, &store.damage, &mut health);
    for caveat in dialect::export_caveats(&metadata) {
        health.lose(format!("{} was exported with a loss: {caveat}", path.display()));
    }
    if store.events == 0 {
        health.note(format!("{} holds no events", path.display()));
    }
    let file_name = || path.file_name().unwrap_or(path.as_os_str()).display().to_string();
    Trace {
        label: rank.map_or_else(file_name, |rank| format!("rank {rank}")),
        rank,
        origin,
        catalog,
        steps: steps::merged(&step_spans),
        metadata,
        health,
        body: Body::Imported(Box::new(Events {
            lanes,
            async_spans,
            marks: store.marks,
            counters: store.counters,
            flows,
            launches,
            step_spans,
            end,
            shapes: store.shapes,
            shape_of: store.shape_of,
            spool: store.spool,
            ends: pairing.ends.unwrap_or_default(),
        })),
    }
}

fn metadata(store: &mut Store) -> Args {
    let mut metadata = Args::new();
    for (key, json) in std::mem::take(&mut store.members) {
        match value::decode(&json) {
            Some(value) => drop(metadata.insert(key, value)),
            None => store.health.note(format!("`{key}` is no valid JSON, so it was left out")),
        }
    }
    metadata
}

fn catalog(store: &mut Store) -> (Catalog, Vec<Lane>) {
    let names = std::mem::take(&mut store.names).into_keys();
    let names = names.map(|(name, category)| Name { name, category, ..Name::default() }).collect();
    let label = |pid: &String, tid: Option<&String>| {
        store.labels.get(&(pid.clone(), tid.cloned())).cloned().unwrap_or_default()
    };
    let thread = |((pid, tid), lane)| {
        (
            Thread { process_name: label(&pid, None), name: label(&pid, Some(&tid)), pid, tid, stream: None },
            lane,
        )
    };
    let (threads, lanes) = std::mem::take(&mut store.lanes).into_iter().map(thread).unzip();
    (Catalog { names, threads }, lanes)
}

fn role(span: &Span, row: Row, catalog: &Catalog) -> Role {
    row.role(catalog[span.name].role, span.correlation().is_some())
}

/// CUPTI gives zero for both times of work that it could not time.
fn drop_untimed_work(lanes: &mut [Vec<Span>], rows: &[Row], catalog: &Catalog, health: &mut Health) {
    for ((spans, &row), _) in
        lanes.iter_mut().zip(rows).zip(&catalog.threads).filter(|(_, thread)| thread.stream.is_some())
    {
        let before = spans.len();
        spans.retain(|span| (span.start, span.end) != (0, 0) || role(span, row, catalog) != Role::Device);
        let text = "device records with no time (start and duration both zero) were left out";
        health.note_counted((before - spans.len()) as u64, text);
    }
}

/// Adds `base` to all times, and gives the first and the last.
fn place_on_axis(lanes: &mut [Vec<Span>], store: &mut Store, base: Option<Ns>) -> (Ns, Ns) {
    // Flows are not always stored, so they must not move the start that windows count from.
    let (first, last) = map_times(lanes, store, |time| time);
    if first > last {
        return (0, 0);
    }
    let Some(base) = base.filter(|&base| base > 0) else { return (first, last) };
    let latest = store.flow_edges.iter().map(|edge| edge.at.time).fold(last, Ns::max);
    if first >= base || latest.max(0).saturating_add(base) >= time::LIMIT {
        store.health.note("a file's base time was not added, since it does not fit its times");
        return (first, last);
    }
    store.flow_edges.iter_mut().for_each(|edge| edge.at.time += base);
    map_times(lanes, store, |time| time + base)
}

/// Replaces each time, and gives the first and the last of the new ones.
fn map_times(lanes: &mut [Vec<Span>], store: &mut Store, map: impl Fn(Ns) -> Ns + Sync) -> (Ns, Ns) {
    const NO_TIMES: (Ns, Ns) = (Ns::MAX, Ns::MIN);
    const SPANS_PER_TASK: usize = 1 << 14;
    let join = |(first, last): (Ns, Ns), (earlier, later): (Ns, Ns)| (first.min(earlier), last.max(later));
    let add = |so_far, time: &mut Ns| {
        *time = map(*time);
        join(so_far, (*time, *time))
    };
    let add_span = |so_far, span: &mut Span| {
        let so_far = add(so_far, &mut span.start);
        if span.end == Span::OPEN { so_far } else { add(so_far, &mut span.end) }
    };
    let of_spans = (lanes.par_iter_mut().flat_map(|spans| spans.par_chunks_mut(SPANS_PER_TASK)))
        .map(|spans| spans.iter_mut().fold(NO_TIMES, add_span))
        .reduce(|| NO_TIMES, join);
    (store.async_edges.iter_mut().map(|edge| &mut edge.at.time))
        .chain(store.marks.iter_mut().map(|(at, _)| &mut at.time))
        .chain(store.counters.iter_mut().map(|(at, _)| &mut at.time))
        .fold(of_spans, add)
}

fn launches(
    lanes: &[Vec<Span>],
    rows: &[Row],
    flows: &Flows,
    catalog: &Catalog,
    health: &mut Health,
) -> Launches {
    let (mut calls, mut work, mut lookalikes) = (Vec::new(), Vec::new(), 0);
    for ((thread, spans), &row) in (0..).map(ThreadId).zip(lanes).zip(rows) {
        for (key, span) in (0..).zip(spans).filter(|(_, span)| span.end != Span::OPEN) {
            let (name, start, end) = (span.name, span.start, span.end);
            match (role(span, row, catalog), span.correlation()) {
                (Role::Device, correlation) => {
                    work.push(Work { correlation, name, thread, start, end });
                    continue;
                }
                (Role::Runtime, Some(correlation)) => {
                    calls.push(Call { correlation, key, name, thread, start, end })
                }
                _ => {}
            }
            lookalikes += u64::from(catalog[name].role == Role::Device);
        }
    }
    let text = "ranges that are no device work have the name of some, and count in its row but not in the device total";
    health.note_counted(lookalikes, text);
    calls.extend(npu::correlate(&mut work, flows, lanes, catalog));
    Launches::new(calls, work, catalog, health)
}

fn process(
    path: &Path,
    rank: Option<u32>,
    catalog: &Catalog,
    lanes: &[Vec<Span>],
    metadata: &Args,
) -> ProcessHealth {
    let on_host = catalog.threads.iter().zip(lanes).filter(|(thread, _)| thread.stream.is_none());
    ProcessHealth {
        pid: on_host.max_by_key(|(_, spans)| spans.len()).and_then(|(thread, _)| thread.pid.parse().ok()),
        host: metadata.get("host_name").and_then(|host| host.as_str()).map(String::from),
        rank,
        path: path.display().to_string(),
        ..ProcessHealth::default()
    }
}

fn report_damage(path: &Path, &Damage { places, bytes, first_at }: &Damage, health: &mut Health) {
    if let Some(first_at) = first_at {
        health.dropped += places;
        let text = format!(
            "{} has {bytes} bytes that are no JSON, the first at byte {first_at}; places skipped",
            path.display()
        );
        health.lose_counted(places, &text);
    }
}
