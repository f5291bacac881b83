//! The bytes and bandwidth of collectives and copies.

use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::HashMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tickline_trace::Trace;
use tickline_trace::model::dialect::{BusLoad, Message};
use tickline_trace::model::sink::DeviceWork;
use tickline_trace::model::{
    Args, Class, CollectivePart, Interner, NameId, Ns, Role, ThreadId, Total, intern, seconds,
};

/// The calls of one collective, with one type and size of group. Bandwidths are as nccl-tests defines them.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct CollectiveRate {
    pub name: String,
    pub dtype: Option<String>,
    pub group_size: Option<u32>,
    pub count: u64,
    pub bytes: Option<u64>,
    pub total_s: f64,
    /// The part of that in which a rank waited for a later one, if the other ranks' traces tell.
    pub wait_s: Option<f64>,
    /// Over the time without that.
    pub algorithm_bytes_per_s: Option<f64>,
    pub bus_bytes_per_s: Option<f64>,
}

/// The copies of one name whose size the trace gives.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct CopyRate {
    pub name: String,
    pub count: u64,
    pub bytes: u64,
    pub total_s: f64,
    pub bytes_per_s: Option<f64>,
}

/// What a replay has seen of their arguments.
pub struct Sizes<'a> {
    trace: &'a Trace,
    /// By stream and start.
    kernels: HashMap<(ThreadId, Ns), Message>,
    /// By thread and start, the calls that queued collectives, each with its end.
    requests: BTreeMap<(ThreadId, Ns), (Ns, Message)>,
    copies: Vec<(NameId, Range<Ns>, u64)>,
}

impl<'a> Sizes<'a> {
    pub fn new(trace: &'a Trace) -> Self {
        Self { trace, kernels: HashMap::default(), requests: BTreeMap::new(), copies: Vec::new() }
    }

    #[inline]
    pub fn add(&mut self, name: NameId, thread: ThreadId, time: Range<Ns>, args: Option<&Args>) {
        let (trace, facts) = (self.trace, &self.trace.catalog[name].facts);
        let message = || (trace.dialect.message)(&trace.catalog[name], args, &trace.job);
        match facts.collective.map(|collective| collective.part) {
            Some(CollectivePart::Kernel) => _ = self.kernels.insert((thread, time.start), message()),
            Some(CollectivePart::Request) => {
                _ = self.requests.insert((thread, time.start), (time.end, message()))
            }
            None if facts.class == Class::Memory
                && !facts.is_fill
                && trace.catalog[name].role == Role::Device =>
            {
                self.copies.extend(args.and_then(trace.dialect.copied_bytes).map(|bytes| (name, time, bytes)))
            }
            _ => {}
        }
    }

    /// A kernel's own arguments are the best, and its name the poorest.
    fn message(&self, work: &DeviceWork) -> Option<&Message> {
        let own = self.kernels.get(&(work.thread, work.start))?;
        let request = work.launch.filter(|_| own.bytes.is_none()).and_then(|launch| {
            let (_, (end, message)) =
                self.requests.range((launch.thread, Ns::MIN)..=(launch.thread, launch.start)).last()?;
            (launch.start <= *end).then_some(message)
        });
        request.or(Some(own))
    }
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Sums {
    count: u64,
    bytes: u64,
    total: Total,
    wait: Option<Total>,
    /// How many calls were matched on all ranks of the job, and how many ranks those are.
    of_whole_job: (u64, u32),
}

impl Sums {
    fn add(&mut self, more: Self) {
        self.count += more.count;
        self.bytes = self.bytes.saturating_add(more.bytes);
        self.total += more.total;
    }

    fn per_s(&self, bytes: f64) -> Option<f64> {
        Some(self.total - self.wait.unwrap_or(0)).filter(|&time| time > 0).map(|time| bytes / seconds(time))
    }
}

/// The name, the type, the size of the group, and whether the bytes are known.
type Key = (String, Option<String>, Option<u32>, bool, Option<BusLoad>);

#[derive(Default, Serialize, Deserialize)]
pub struct Transfers {
    collectives: Interner<Key, Sums>,
    /// For each trace that has collectives, the place of each among those, by its row and its start in the trace.
    calls: Vec<HashMap<(u32, Ns), u32>>,
    copies: Interner<String, Sums>,
}

impl Transfers {
    /// What starts in `window` counts whole.
    pub fn of(sizes: &Sizes<'_>, work: &[DeviceWork], window: &Range<Ns>) -> Self {
        let (mut all, mut calls) = (Self::default(), HashMap::default());
        for work in work.iter().filter(|work| window.contains(&work.start)) {
            let Some(Message { name, dtype, group_size, bytes, bus_load }) = sizes.message(work) else {
                continue;
            };
            let key = (name.clone(), dtype.clone(), *group_size, bytes.is_some(), *bus_load);
            let row = intern(&mut all.collectives, key, Sums::default);
            all.collectives[row as usize].add(Sums {
                count: 1,
                bytes: bytes.unwrap_or(0),
                total: (work.end - work.start).into(),
                ..Sums::default()
            });
            calls.insert((work.thread.0, work.start.saturating_sub(sizes.trace.origin)), row);
        }
        all.calls.extend((!calls.is_empty()).then_some(calls));
        let mut copies = Interner::<NameId, Sums>::default();
        for (name, time, bytes) in sizes.copies.iter().filter(|(_, time, _)| window.contains(&time.start)) {
            let total = (time.end - time.start).into();
            copies.entry(*name).or_default().add(Sums { count: 1, bytes: *bytes, total, ..Sums::default() });
        }
        copies
            .into_iter()
            .for_each(|(name, sums)| all.add_copies(sizes.trace.catalog[name].name.clone(), sums));
        all
    }

    fn add_copies(&mut self, name: String, sums: Sums) {
        self.copies.entry(name).or_default().add(sums);
    }

    pub fn has_collectives(&self) -> bool {
        !self.calls.is_empty()
    }

    pub fn merge(&mut self, mut other: Self) {
        let add = |(key, sums)| {
            let row = intern(&mut self.collectives, key, Sums::default);
            self.collectives[row as usize].add(sums);
            row
        };
        let rows = Vec::from_iter(other.collectives.into_iter().map(add));
        other.calls.iter_mut().flat_map(HashMap::values_mut).for_each(|row| *row = rows[*row as usize]);
        self.calls.extend(other.calls);
        other.copies.into_iter().for_each(|(name, sums)| self.add_copies(name, sums));
    }

    /// `trace` counts those that have collectives.
    pub fn add_match(&mut self, trace: u32, call: (u32, Ns), wait: Total, group_size: Option<u32>) {
        if let Some(&row) = self.calls.get(trace as usize).and_then(|calls| calls.get(&call)) {
            let sums = &mut self.collectives[row as usize];
            *sums.wait.get_or_insert(0) += wait;
            sums.of_whole_job = group_size.map_or(sums.of_whole_job, |size| (sums.of_whole_job.0 + 1, size));
        }
    }

    /// Each is longest first.
    pub fn rows(mut self) -> (Vec<CollectiveRate>, Vec<CopyRate>) {
        self.collectives.sort_by(|a, of_a, b, of_b| (of_b.total, a).cmp(&(of_a.total, b)));
        self.copies.sort_by(|a, of_a, b, of_b| (of_b.total, a).cmp(&(of_a.total, b)));
        let collective = |((name, dtype, group_size, has_bytes, bus_load), sums): (Key, Sums)| {
            let bytes = has_bytes.then_some(sums.bytes);
            let group_size =
                group_size.or((sums.of_whole_job.0 == sums.count).then_some(sums.of_whole_job.1));
            let bus_bytes = bytes.and_then(|bytes| Some(bytes as f64 * bus_load?.factor(group_size)?));
            CollectiveRate {
                name,
                dtype,
                group_size,
                count: sums.count,
                bytes,
                total_s: seconds(sums.total),
                wait_s: sums.wait.map(seconds),
                algorithm_bytes_per_s: bytes.and_then(|bytes| sums.per_s(bytes as f64)),
                bus_bytes_per_s: bus_bytes.and_then(|bytes| sums.per_s(bytes)),
            }
        };
        let copy = |(name, sums @ Sums { count, bytes, total, .. })| CopyRate {
            name,
            count,
            bytes,
            total_s: seconds(total),
            bytes_per_s: sums.per_s(bytes as f64),
        };
        (self.collectives.into_iter().map(collective).collect(), self.copies.into_iter().map(copy).collect())
    }
}
