//! Picks a trace's collectives out of its kernels and ranges, and puts each one's calls in order.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use tickline_trace::model::health::Health;
use tickline_trace::model::job::Group;
use tickline_trace::model::sink::Launch;
use tickline_trace::model::symbols::short_name;
use tickline_trace::model::{CollectivePart, Interner, NameId, Ns, Peers, ThreadId, Total};

use super::collect::Collector;
use crate::gpu::usage::length;

/// The calls that are matched with each other across ranks.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SeriesKey {
    pub name: String,
    pub group: Group,
    pub is_on_host: bool,
}

/// One rank's part in one collective.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Call {
    /// On its host's monotonic clock, or else on its own trace's.
    pub time: Range<Ns>,
    /// The same on all ranks.
    pub number: Option<u64>,
    /// Its start, counted from that of its trace.
    pub offset: Ns,
    /// All of it lies in the window.
    pub in_window: bool,
    /// It is a send/receive kernel, and nothing says whether of an all-to-all or between two ranks.
    pub may_be_pairwise: bool,
    /// Its thread or stream, and the place of its trace among those that were merged.
    pub row: u32,
    pub trace: u32,
}

impl Call {
    pub fn duration(&self) -> Total {
        length(&self.time)
    }
}

/// The request that `launch` was made in: its thread and start, and who takes part.
fn request_of(collector: &Collector, launch: &Launch) -> Option<((ThreadId, Ns), Peers)> {
    let requests = &collector.requests[launch.thread.0 as usize];
    let (time, name) = requests[..requests.partition_point(|(time, _)| time.start <= launch.start)].last()?;
    let peers = collector.trace.catalog[*name].facts.collective?.peers;
    (launch.start <= time.end).then_some(((launch.thread, time.start), peers))
}

/// The collectives that `collector` saw in a whole trace.
pub fn of(
    collector: &mut Collector,
    window: &Range<Ns>,
    health: &mut Health,
) -> BTreeMap<SeriesKey, Vec<Call>> {
    collector.requests.iter_mut().for_each(|requests| requests.sort_by_key(|(time, _)| time.start));
    let (collector, catalog, origin) = (&*collector, &collector.trace.catalog, collector.trace.origin);
    let booted = collector.trace.clock().map_or(0, |(_, booted)| booted);
    let call = |thread: ThreadId, time: Range<Ns>, may_be_pairwise| Call {
        row: thread.0,
        trace: 0,
        number: collector.groups.get(&(thread, time.start)).and_then(|&(_, number)| number),
        in_window: window.start <= time.start && time.end <= window.end,
        offset: time.start.saturating_sub(origin),
        time: time.start.saturating_sub(booted)..time.end.saturating_sub(booted),
        may_be_pairwise,
    };
    // Each call comes with the time at which it was launched.
    let mut by_id = Interner::<(NameId, &Group), Vec<(Option<Ns>, Call)>>::default();
    let mut pairwise = 0;
    let named = |place| Some(&collector.groups.get(&place)?.0).filter(|&group| *group != Group::Unnamed);
    for work in &collector.work {
        let Some(kernel) = catalog[work.name].facts.collective else { continue };
        let (requested_at, peers) = work.launch.and_then(|launch| request_of(collector, &launch)).unzip();
        let peers = peers.filter(|&peers| peers != Peers::Unknown).unwrap_or(kernel.peers);
        let call = call(work.thread, work.start..work.end, peers == Peers::Unknown);
        if peers == Peers::Two {
            pairwise += u64::from(call.in_window);
            continue;
        }
        let group = named((work.thread, work.start)).or_else(|| named(requested_at?));
        let series = by_id.entry((work.name, group.unwrap_or(&Group::Unnamed))).or_default();
        series.push((work.launch.map(|launch| launch.start), call));
    }
    for range in collector.host_collectives.iter().filter(|range| range.finished) {
        let call = call(range.thread, range.time.clone(), false);
        if catalog[range.name].facts.collective.is_some_and(|collective| collective.peers == Peers::Two) {
            pairwise += u64::from(call.in_window);
        } else {
            let group = named((range.thread, range.time.start)).unwrap_or(&Group::Unnamed);
            by_id.entry((range.name, group)).or_default().push((None, call));
        }
    }
    health.note_counted(
        "pairwise_calls_unmatched",
        pairwise,
        "sends and receives were not matched, as they involve only two ranks",
    );

    let mut by_name = BTreeMap::<SeriesKey, Vec<_>>::new();
    for ((name, group), calls) in by_id {
        let is_on_host = collector.parts[name.0 as usize] == Some(CollectivePart::OnHost);
        let key = SeriesKey { name: short_name(&catalog[name].name), group: group.clone(), is_on_host };
        by_name.entry(key).or_default().extend(calls);
    }
    by_name.into_iter().map(|(key, calls)| (key, in_order(calls))).collect()
}

/// All ranks launch in one order, but kernels on different streams need not start in it.
fn in_order(mut calls: Vec<(Option<Ns>, Call)>) -> Vec<Call> {
    let all_launched = calls.iter().all(|(launched, _)| launched.is_some());
    calls.sort_by_key(|(launched, call)| (launched.filter(|_| all_launched), call.time.start));
    calls.into_iter().map(|(_, call)| call).collect()
}
