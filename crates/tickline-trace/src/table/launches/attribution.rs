//! The device time and the operator of each launch, during one replay.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::ops::Range;

use super::{Call, Lanes, Launches, Stream, Work};
use crate::model::sink::{DeviceWork, Launch, Sink};
use crate::model::{NameId, Ns, ThreadId};
use crate::timeline::{Claims, Stack, cut};

/// The starts of a process's launches in order, each with the device time of all up to it.
type RunningTotals = Vec<(Ns, Ns)>;

pub struct Attribution<'a> {
    launches: &'a Launches,
    lanes: Lanes<'a>,
    window: Range<Ns>,
    claims: Claims,
    /// By launch, the time of its work in the window.
    device_ns: Vec<Ns>,
    /// By launch.
    operators: Vec<Option<NameId>>,
    /// By launch, the device time of all before it, and then that of all.
    device_ns_before: OnceCell<Vec<Ns>>,
    /// By pid.
    totals: OnceCell<BTreeMap<&'a str, RunningTotals>>,
}

impl<'a> Attribution<'a> {
    /// Without `has_launches`, it only reports the work.
    pub fn new(launches: &'a Launches, lanes: Lanes<'a>, window: Range<Ns>, has_launches: bool) -> Self {
        let (claims, (device_ns, operators, device_ns_before, totals)) =
            (Claims::new(lanes.catalog), Default::default());
        let mut attribution =
            Self { launches, lanes, window, claims, device_ns, operators, device_ns_before, totals };
        if has_launches && !launches.calls.is_empty() {
            let mut device_ns = vec![0; launches.calls.len()];
            for stream in &launches.streams {
                attribution.each_work(stream, |work, launch| {
                    launch.into_iter().for_each(|launch| device_ns[launch] += work.end - work.start);
                });
            }
            (attribution.operators, attribution.device_ns) = (vec![None; device_ns.len()], device_ns);
        }
        attribution
    }

    /// Visits the part of each piece of work that lies in the window.
    #[inline(always)]
    fn each_work(&self, stream: &Stream, mut visit: impl FnMut(Work, Option<usize>)) {
        self.launches.each_work(self.lanes, stream, self.window.end, |work, launch| {
            if let Some(Range { start, end }) = cut(work.start..work.end, &self.window) {
                visit(Work { start, end, ..work }, launch);
            }
        });
    }

    /// The call of launch `id` has just begun on `stack`.
    pub fn launch<S: Sink>(&mut self, sink: &mut S, stack: &mut Stack<S::Frame>, id: usize) {
        let (device_ns, key) = (self.device_ns[id], self.launches.calls[id].key);
        self.operators[id] = self.claims.credit(stack, key, device_ns);
        sink.launch(stack.thread(), id as u64, device_ns, &stack.ranges);
    }

    /// The device time that `thread` launched in `span`, which is what a start/end range has.
    pub fn launched_by(&self, thread: ThreadId, span: Range<Ns>) -> Ns {
        if self.device_ns.is_empty() {
            return 0;
        }
        let sums = self.device_ns_before.get_or_init(|| {
            let mut sums = [&[0], &self.device_ns[..]].concat();
            (1..sums.len()).for_each(|id| sums[id] += sums[id - 1]);
            sums
        });
        let before = |time| {
            sums[self.launches.calls.partition_point(|call| (call.thread, call.start) < (thread, time))]
        };
        before(span.end) - before(span.start)
    }

    /// The device time that all threads of `thread`'s process launched in `span`, which is what a step has.
    pub fn launched_in(&self, thread: ThreadId, span: Range<Ns>) -> Ns {
        let totals = self.totals.get_or_init(|| self.running_totals());
        let Some(totals) = totals.get(self.lanes.catalog[thread].pid.as_str()) else { return 0 };
        let before = |time| {
            totals[..totals.partition_point(|&(start, _)| start < time)].last().map_or(0, |last| last.1)
        };
        before(span.end) - before(span.start)
    }

    fn running_totals(&self) -> BTreeMap<&'a str, RunningTotals> {
        let mut processes = BTreeMap::<_, RunningTotals>::new();
        for (call, &device_ns) in self.launches.calls.iter().zip(&self.device_ns) {
            processes
                .entry(self.lanes.catalog[call.thread].pid.as_str())
                .or_default()
                .push((call.start, device_ns));
        }
        for totals in processes.values_mut() {
            totals.sort();
            (1..totals.len()).for_each(|index| totals[index].1 += totals[index - 1].1);
        }
        processes
    }

    /// Tells `sink` of the work in the window. Its launches must have been replayed.
    pub fn report(&self, sink: &mut impl Sink) {
        for stream in &self.launches.streams {
            if sink.ignores_thread(stream.thread) {
                continue;
            }
            self.each_work(stream, |Work { correlation, name, thread, start, end }, id| {
                let launch = id.map(|id| {
                    let Call { name, thread, start, end, .. } = self.launches.calls[id];
                    let operator = self.operators.get(id).copied().flatten();
                    Launch { id: id as u64, name, thread, start, end, location: None, operator }
                });
                let correlation = correlation.unwrap_or(0);
                sink.device_work(DeviceWork { name, thread, start, end, correlation, launch });
            });
        }
    }
}
