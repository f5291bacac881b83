//! The times by which a host had seen a device or a stream finish its work.

use foldhash::{HashMap, HashSet};
use tickline_trace::model::{Catalog, Ns, Role, Thread};
use tickline_trace::table::Span;

/// How the calls start that return only once their device has finished all its work.
const DEVICE_WAITS: [&str; 3] = ["cudaDeviceSynchronize", "hipDeviceSynchronize", "cuCtxSynchronize"];
/// The same for one stream.
const STREAM_WAITS: [&str; 3] = ["cudaStreamSynchronize", "hipStreamSynchronize", "cuStreamSynchronize"];
/// How far the clocks of a host and its device may disagree.
const CLOCK_DOUBT_NS: Ns = 100_000_000;
/// How many waits after its start are tried for a piece of work. The first may be earlier calls of other threads.
const TRIED: usize = 16;

pub fn is_for_device(name: &str) -> bool {
    DEVICE_WAITS.iter().any(|start| name.starts_with(start))
}

/// The calls that waited, in the order of their ends. They are by a device's pid, and a stream's tid if they were for one.
#[derive(Default)]
pub struct Waits<'a>(HashMap<(&'a str, Option<&'a str>), Vec<Span>>);

impl<'a> Waits<'a> {
    pub fn find(lanes: &[Vec<Span>], catalog: &'a Catalog) -> Self {
        let named = |starts: [&str; 3]| -> Vec<bool> {
            catalog.names.iter().map(|name| starts.iter().any(|start| name.name.starts_with(start))).collect()
        };
        let (is_for_device, is_for_stream) = (named(DEVICE_WAITS), named(STREAM_WAITS));
        let (mut calls, mut devices, mut callers) =
            (Vec::<Span>::new(), HashSet::default(), HashSet::default());
        for (spans, thread) in lanes.iter().zip(&catalog.threads) {
            match &thread.stream {
                Some(stream) => devices.extend([(thread.pid.as_str(), stream.device)]),
                None if spans.iter().any(|span| catalog[span.name].role == Role::Runtime) => {
                    callers.insert(&thread.pid);
                    let is_wait = |name: usize| is_for_device[name] || is_for_stream[name];
                    calls.extend(
                        spans.iter().filter(|span| is_wait(span.name.0 as usize) && span.end != Span::OPEN),
                    );
                }
                None => {}
            }
        }
        let mut waits = Self::default();
        // A process waits for its own work alone.
        if callers.len() != 1 {
            return waits;
        }
        // A call names no device, so it takes a trace with just one, or Kineto's record on the row that it waited for.
        // That record alone will not do, since a query that does not wait may have one too.
        if let [(pid, _)] = Vec::from_iter(devices)[..] {
            let for_device = calls.iter().filter(|call| is_for_device[call.name.0 as usize]);
            waits.0.insert((pid, None), for_device.copied().collect());
        }
        let by_id: HashMap<u64, &Span> =
            calls.iter().filter_map(|call| Some((call.correlation()?, call))).collect();
        for (spans, thread) in
            lanes.iter().zip(&catalog.threads).filter(|(_, thread)| thread.stream.is_some())
        {
            let records = spans.iter().filter(|span| catalog[span.name].category == "cuda_sync");
            for &call in records.filter_map(|record| by_id.get(&record.correlation()?)) {
                let stream = is_for_stream[call.name.0 as usize].then_some(thread.tid.as_str());
                waits.0.entry((thread.pid.as_str(), stream)).or_default().push(*call);
            }
        }
        waits.0.values_mut().for_each(|calls| calls.sort_by_key(|call| call.end));
        waits
    }

    /// Whether `work` on `row` ran on long after a wait for it had returned.
    pub fn is_outlasted_by(&self, work: &Span, row: &'a Thread) -> bool {
        // Ids give the order of calls, whatever the device's clock says.
        let is_for_it = |wait: &Span| match work.correlation().zip(wait.correlation()) {
            Some((id, of_wait)) => id <= of_wait,
            None => work.start <= wait.start,
        };
        let outlasts_any = |waits: &Vec<Span>| {
            let later = waits[waits.partition_point(|wait| wait.end < work.start)..].iter().take(TRIED);
            later.take_while(|wait| work.end - wait.end > CLOCK_DOUBT_NS).any(is_for_it)
        };
        let keys = [None, Some(row.tid.as_str())].map(|stream| (row.pid.as_str(), stream));
        work.end - work.start > CLOCK_DOUBT_NS
            && keys.iter().filter_map(|key| self.0.get(key)).any(outlasts_any)
    }
}
