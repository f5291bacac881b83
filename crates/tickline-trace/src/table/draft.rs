//! Sorts and pairs what an importer has found, and ties device work to its launches.

use std::sync::Arc;

use rayon::prelude::*;

use super::launches::{Lanes, Launches, StatedLaunches};
use super::pairing::Pairing;
use super::{Builder, Details, Flows, Lineage, Shelved, Span, StepSpan, Table, steps};
use crate::model::health::Health;
use crate::model::{Catalog, Header, Name, NameId, Needs, Ns, Thread, ThreadId};

/// Times stay below this in size, so that the difference of any two fits an [`Ns`].
pub const TIME_LIMIT: Ns = 1 << 62;

#[inline]
pub fn is_possible(time: &Ns) -> bool {
    time.unsigned_abs() < TIME_LIMIT as u64
}

/// What only a format can tell of its ranges.
pub trait Meaning: Sync {
    fn steps(&self, catalog: &Catalog, lanes: &[Vec<Span>]) -> Vec<StepSpan>;

    fn launches(&self, _: &Flows, _: &[Vec<Span>], _: &Catalog) -> StatedLaunches {
        StatedLaunches::default()
    }
}

pub struct Draft {
    pub catalog: Catalog,
    /// By thread, and then by start, a parent before its children.
    pub lanes: Vec<Vec<Span>>,
    pub shelved: Shelved,
    /// By thread, the device that its events name.
    pub devices: Vec<Option<i32>>,
    pub health: Health,
    needs: Needs,
    pairing: Pairing,
    /// The events that are no scoped ranges.
    rest: Builder,
}

impl Draft {
    pub fn new(mut rest: Builder, needs: Needs) -> Self {
        let name =
            |((name, category), stated_class)| Name { name, category, stated_class, ..Name::default() };
        let names = std::mem::take(&mut rest.names).into_iter().map(name).collect();
        let label = |pid: &String, tid: Option<&String>| {
            rest.labels.get(&(pid.clone(), tid.cloned())).cloned().unwrap_or_default()
        };
        let mut pairing =
            Pairing { ends: needs.args.then(|| std::mem::take(&mut rest.ends)), ..Pairing::default() };
        let (mut threads, mut lanes, mut devices) = (Vec::new(), Vec::new(), Vec::new());
        for ((pid, tid), mut lane) in std::mem::take(&mut rest.lanes) {
            pairing.scoped(&mut lane);
            let (process_name, name) = (label(&pid, None), label(&pid, Some(&tid)));
            threads.push(Thread { pid, tid, process_name, name, ..Thread::default() });
            lanes.push(lane.spans);
            devices.push(lane.device);
        }
        lanes.par_iter_mut().for_each(|spans| spans.sort_by_key(Span::order));
        let mut shelved = std::mem::take(&mut rest.shelved);
        shelved.0.seal();
        let health = std::mem::take(&mut rest.health);
        Self {
            catalog: Catalog { names, threads, ..Catalog::default() },
            lanes,
            shelved,
            devices,
            health,
            needs,
            pairing,
            rest,
        }
    }

    /// Gives a thread's ranges the names that `names` has in the places of their own.
    pub fn rename(&mut self, thread: ThreadId, names: &Arc<[NameId]>) {
        self.lanes[thread.0 as usize].iter_mut().for_each(|span| span.name = names[span.name.0 as usize]);
        self.shelved.1.insert(thread, names.clone());
    }

    /// `lineage` has the Unix time that the times count from, or zero. The header is left to be labelled.
    pub fn finish(self, meaning: &impl Meaning, details: Arc<Details>, lineage: Lineage) -> (Header, Table) {
        let Self { mut catalog, mut lanes, mut shelved, mut health, needs, mut pairing, mut rest, .. } = self;
        let (base, origin, end) =
            place_on_axis(&mut lanes, &mut rest, shelved.0.extent, lineage.base, &mut health);
        shelved.0.shift = base;
        let Builder { async_edges, flow_edges, mut marks, mut counters, mut samples, .. } = rest;
        samples.sort();
        let sampling = samples.sampling(catalog.threads.len(), catalog.names.is_empty());
        catalog.stacks = samples.stacks.clone();
        marks.sort_by_key(|(at, _)| at.time);
        counters.sort_by_key(|(at, ..)| at.time);
        let async_spans = pairing.asynchronous(async_edges, &catalog);
        let mut flows = Flows::join(flow_edges, &lanes);
        let ranges = Lanes { held: &lanes, shelved: &shelved, catalog: &catalog };
        let (launches, step_spans) = rayon::join(
            || Launches::find(ranges, meaning.launches(&flows, &lanes, &catalog), &mut health),
            || meaning.steps(&catalog, &lanes),
        );
        if needs.args {
            flows.add_launches(launches.starts(ranges), &mut catalog);
        }
        health.unmatched_ends += pairing.unmatched_ends;
        let header =
            Header { origin, catalog, steps: steps::merged(&step_spans), health, ..Header::default() };
        let (lineage, ends) = (Lineage { base, ..lineage }, pairing.ends.unwrap_or_default());
        (
            header,
            Table {
                lanes,
                shelved,
                async_spans,
                marks,
                counters,
                samples,
                sampling,
                life: None,
                flows,
                launches,
                step_spans,
                end,
                details,
                lineage,
                ends,
            },
        )
    }
}

/// Adds `base` to all times if it fits them. Gives what was added, and the first time and the last.
fn place_on_axis(
    lanes: &mut [Vec<Span>],
    rest: &mut Builder,
    shelved: (Ns, Ns),
    base: Ns,
    health: &mut Health,
) -> (Ns, Ns, Ns) {
    // Flows are not always read, so they must not move the start that windows count from.
    let (first, last) = map_times(lanes, rest, |time| time);
    let (first, last) = (first.min(shelved.0), last.max(shelved.1));
    if first > last {
        return (0, 0, 0);
    }
    if base <= 0 {
        return (0, first, last);
    }
    let latest = rest.flow_edges.iter().map(|edge| edge.at.time).fold(last, Ns::max);
    if first >= base || latest.max(0).saturating_add(base) >= TIME_LIMIT {
        health.note("base_time_ignored", "a file's base time was not added, since it does not fit its times");
        return (0, first, last);
    }
    rest.flow_edges.iter_mut().for_each(|edge| edge.at.time += base);
    map_times(lanes, rest, |time| time + base);
    (base, first + base, last + base)
}

/// Replaces each time, and gives the first and the last of the new ones.
fn map_times(lanes: &mut [Vec<Span>], rest: &mut Builder, map: impl Fn(Ns) -> Ns + Sync) -> (Ns, Ns) {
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
    (rest.async_edges.iter_mut().map(|edge| &mut edge.at.time))
        .chain(rest.marks.iter_mut().map(|(at, _)| &mut at.time))
        .chain(rest.counters.iter_mut().map(|(at, ..)| &mut at.time))
        .chain(rest.samples.all.iter_mut().flat_map(|sample| [&mut sample.start, &mut sample.end]))
        .fold(of_spans, add)
}
