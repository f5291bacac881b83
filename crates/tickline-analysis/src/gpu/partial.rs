//! The device figures of some traces, keyed by text so that they merge with those of others.

use std::collections::BTreeMap;
use std::ops::{AddAssign, Range};

use serde::{Deserialize, Serialize};
use tickline_trace::Trace;
use tickline_trace::model::health::Health;
use tickline_trace::model::sink::DeviceWork;
use tickline_trace::model::spans::Spans;
use tickline_trace::model::{
    Catalog, Class, Error, Facts, Interner, NameId, Ns, Role, Total, Window, seconds, symbols as kernel,
};

use super::blame::{Blame, Lost};
use super::launches::{Delays, Queue};
use super::transfers::Transfers;
use super::usage::{Idle, Times, Usage, length, span_of};
use super::work::{Gathered, Layout, cut};
use super::{
    Activity, Device, DeviceRange, Durations, Gap, Gpu, HostRange, Kernel, LaunchCall, Operator, Stream,
    findings,
};
use crate::common::SCHEMA;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Runs {
    count: u64,
    total: Total,
    longest: Total,
}

impl Runs {
    fn of(work: &DeviceWork) -> Self {
        let duration = length(&(work.start..work.end));
        Self { count: 1, total: duration, longest: duration }
    }

    fn durations(self) -> Durations {
        let (count, total_s) = (self.count, seconds(self.total));
        Durations { count, total_s, mean_s: total_s / count as f64, max_s: seconds(self.longest) }
    }
}

impl AddAssign for Runs {
    fn add_assign(&mut self, more: Self) {
        self.count += more.count;
        self.total += more.total;
        self.longest = self.longest.max(more.longest);
    }
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Calls {
    count: u64,
    delays: Delays,
}

impl AddAssign for Calls {
    fn add_assign(&mut self, more: Self) {
        self.count += more.count;
        self.delays += more.delays;
    }
}

/// What is kept of some traces.
#[derive(Default, Serialize, Deserialize)]
pub struct Partial {
    times: Times,
    idle: Idle,
    devices: Vec<Device>,
    /// By kernel and operator. Runs whose launch is not in the trace have no operator.
    kernels: BTreeMap<(String, Class), BTreeMap<Option<String>, Runs>>,
    ranges: BTreeMap<String, Runs>,
    calls: BTreeMap<String, Calls>,
    lost: BTreeMap<String, Lost>,
    /// Of the kernels, the calls and the steps above.
    facts: BTreeMap<String, Facts>,
    transfers: Transfers,
}

fn add_all<K: Ord, V: Default + AddAssign>(sums: &mut BTreeMap<K, V>, more: BTreeMap<K, V>) {
    more.into_iter().for_each(|(key, value)| *sums.entry(key).or_default() += value);
}

fn activity(usage: &Usage<'_>, delays: Delays) -> Activity {
    Activity {
        count: usage.count,
        time: usage.times().breakdown(),
        idle: usage.idle().causes(),
        launch: delays.queueing(),
    }
}

impl Partial {
    /// Analyses the part of `trace` that lies in `window`.
    pub fn of(trace: &Trace, window: Window) -> Result<(Self, Health), Error> {
        // Delays and queues depend on work outside the window, so the cut is made here.
        let mut gathered = Gathered::new(trace);
        let mut health = trace.replay(Window::default(), &mut gathered)?;
        let stand_ins = gathered.stand_ins();
        let Gathered { mut work, ranges, unwatched, sizes, .. } = gathered;
        work.extend(stand_ins);
        // Of work that starts together, the first to be queued explains the gap before it.
        work.sort_by_key(|work| (work.start, work.launch.map_or(Ns::MAX, |launch| launch.end)));

        let (mut partial, catalog, axis) = (Self::default(), &trace.catalog, trace.span(window));
        partial.transfers = Transfers::of(&sizes, &work, &axis);
        let layout = Layout::of(&work, catalog);
        let unwatched = unwatched.between(&work);
        let delays = partial.add_launches(&work, &axis, &layout, catalog);
        work.retain_mut(|work| cut(work, &axis).map(|inside| *work = inside).is_some());
        partial.add_kernels(&work, catalog);
        partial.add_ranges(ranges.iter().filter_map(|range| cut(range, &axis)), catalog);
        let waits = partial.add_devices(&work, &layout, &delays, &unwatched, trace);

        if partial.idle.host > 0 || window != Window::default() {
            let mut blame = Blame::new(catalog, &waits);
            health = trace.replay(window, &mut blame)?;
            for (name, lost) in catalog.names.iter().zip(blame.lost).filter(|(_, lost)| lost.total > 0) {
                *partial.lost.entry(name.name.clone()).or_default() += lost;
                partial.facts.extend(name.facts.is_step.then(|| (name.name.clone(), name.facts)));
            }
        }
        health.note_counted(
            "device_ranges_as_work",
            partial.devices.iter().filter(|device| device.basis == Role::DeviceRange).count() as u64,
            "devices with no recorded kernels were taken to be busy throughout their device ranges",
        );
        if unwatched.length_in(&span_of(&work)) > 0 {
            health.note(
                "unrecorded_time_left_out",
                "the span leaves out the time in which device work was not being recorded",
            );
        }
        Ok((partial, health))
    }

    /// Measures the work that starts in `window`, and gives each stream's delays.
    fn add_launches(
        &mut self,
        work: &[DeviceWork],
        window: &Range<Ns>,
        layout: &Layout,
        catalog: &Catalog,
    ) -> Vec<Delays> {
        let queues = Queue::of_streams(work, layout);
        let mut by_stream = vec![Delays::default(); queues.len()];
        let (mut by_call, mut seen) = (Interner::<NameId, Calls>::default(), foldhash::HashSet::default());
        for work in work.iter().filter(|work| window.contains(&work.start)) {
            let Some(launch) = &work.launch else { continue };
            let stream = layout.place(work).1;
            let delays = queues[stream].measure(launch, work.start);
            by_stream[stream] += delays;
            *by_call.entry(launch.name).or_default() +=
                Calls { count: seen.insert(launch.id).into(), delays };
        }
        for (name, calls) in by_call {
            *self.calls.entry(catalog[name].name.clone()).or_default() += calls;
            self.facts.insert(catalog[name].name.clone(), catalog[name].facts);
        }
        by_stream
    }

    fn add_kernels(&mut self, work: &[DeviceWork], catalog: &Catalog) {
        let mut by_id = Interner::<(NameId, Option<NameId>), Runs>::default();
        for work in work.iter().filter(|work| !catalog[work.name].brackets_work()) {
            let operator = work.launch.map(|launch| launch.operator.unwrap_or(launch.name));
            *by_id.entry((work.name, operator)).or_default() += Runs::of(work);
        }
        let text = |name: NameId| catalog[name].name.clone();
        for ((kernel, operator), runs) in by_id {
            let facts = catalog[kernel].facts;
            let kernel = (text(kernel), facts.class);
            self.facts.insert(kernel.0.clone(), facts);
            *self.kernels.entry(kernel).or_default().entry(operator.map(text)).or_default() += runs;
        }
    }

    fn add_ranges(&mut self, ranges: impl Iterator<Item = DeviceWork>, catalog: &Catalog) {
        let mut by_id = Interner::<NameId, Runs>::default();
        ranges.for_each(|range| *by_id.entry(range.name).or_default() += Runs::of(&range));
        self.ranges = by_id.into_iter().map(|(name, runs)| (catalog[name].name.clone(), runs)).collect();
    }

    /// Gives, for each thread, the times at which a device waited for it.
    fn add_devices(
        &mut self,
        work: &[DeviceWork],
        layout: &Layout,
        delays: &[Delays],
        unwatched: &Spans,
        trace: &Trace,
    ) -> Vec<Vec<Range<Ns>>> {
        let mut whole = Usage::new(span_of(work), unwatched);
        let mut devices = vec![whole.clone(); layout.devices.len()];
        let mut streams = vec![whole.clone(); layout.streams.len()];
        let mut waits = vec![Vec::new(); trace.catalog.threads.len()];
        for work in work {
            let class = trace.catalog[work.name].facts.class;
            let (device, stream) = layout.place(work);
            whole.add(work, class, |_, _| {});
            streams[stream].add(work, class, |_, _| {});
            devices[device].add(work, class, |thread, wait| waits[thread.0 as usize].push(wait));
        }
        self.times = whole.times();

        let mut members = vec![(Vec::new(), Delays::default()); devices.len()];
        for (((device, name), usage), &delays) in layout.streams.keys().zip(&streams).zip(delays) {
            let (streams, all_delays) = &mut members[*device];
            streams.extend(
                (usage.count > 0).then(|| Stream { stream: name.clone(), activity: activity(usage, delays) }),
            );
            *all_delays += delays;
        }
        // A device whose work all lies outside the window was idle in it, unless all devices were.
        let listed = layout.devices.iter().zip(&devices).zip(members).filter(|_| !work.is_empty());
        for (((&device, (name, basis)), usage), (mut streams, delays)) in listed {
            streams.sort_by(|a, b| a.activity.time.idle_s.total_cmp(&b.activity.time.idle_s));
            self.idle += usage.idle();
            self.devices.push(Device {
                process: trace.label.clone(),
                rank: trace.rank,
                device,
                name: name.clone(),
                basis: *basis,
                activity: activity(usage, delays),
                longest_gap: usage.longest_gap.as_ref().map(|(gap, next)| Gap {
                    start_s: seconds(length(&(trace.origin..gap.start))),
                    duration_s: seconds(length(gap)),
                    before: kernel::short_name(&trace.catalog[*next].name),
                }),
                streams,
            });
        }
        self.devices.sort_by_key(|device| device.device);
        waits
    }

    /// Adds the traces of `other`, which come after these.
    pub fn merge(&mut self, other: Self) {
        self.times += other.times;
        self.idle += other.idle;
        self.devices.extend(other.devices);
        for (kernel, operators) in other.kernels {
            add_all(self.kernels.entry(kernel).or_default(), operators);
        }
        add_all(&mut self.ranges, other.ranges);
        add_all(&mut self.calls, other.calls);
        add_all(&mut self.lost, other.lost);
        self.facts.extend(other.facts);
        self.transfers.merge(other.transfers);
    }

    pub fn has_collectives(&self) -> bool {
        self.transfers.has_collectives()
    }

    /// As [`Transfers::add_match`].
    pub fn add_match(&mut self, trace: u32, call: (u32, Ns), wait: Total, group_size: Option<u32>) {
        self.transfers.add_match(trace, call, wait, group_size);
    }

    pub fn finish(mut self, health: Health) -> Gpu {
        let device_time: Total =
            self.kernels.values().flat_map(BTreeMap::values).map(|runs| runs.total).sum();
        let mut kernels: Vec<Kernel> = self.kernels.into_iter().map(kernel_row).collect();
        kernels.sort_by(|a, b| b.durations.total_s.total_cmp(&a.durations.total_s));

        let mut device_ranges: Vec<DeviceRange> = self
            .ranges
            .into_iter()
            .map(|(name, runs)| DeviceRange { name, durations: runs.durations() })
            .collect();
        device_ranges.sort_by(|a, b| b.durations.total_s.total_cmp(&a.durations.total_s));

        let call = |(name, calls): (String, Calls)| LaunchCall {
            kind: self.facts[&name].interface,
            name,
            call_count: calls.count,
            queueing: calls.delays.queueing(),
        };
        let mut launches: Vec<LaunchCall> = self.calls.into_iter().map(call).collect();
        launches.sort_by_key(|call| std::cmp::Reverse(call.queueing.count));

        let outside = self.idle.host - self.lost.values().map(|lost| lost.own).sum::<Total>();
        let mut host_ranges: Vec<HostRange> = (self.lost.into_iter().map(|(name, lost)| (Some(name), lost)))
            .chain((outside > 0).then_some((None, Lost { own: outside, total: outside })))
            .map(|(name, lost)| HostRange {
                name,
                self_s: seconds(lost.own),
                inclusive_s: seconds(lost.total),
            })
            .collect();
        host_ranges.sort_by(|a, b| b.self_s.total_cmp(&a.self_s));

        self.devices.sort_by_key(|device| device.rank);
        let (collectives, copies) = self.transfers.rows();
        let mut gpu = Gpu {
            schema: SCHEMA,
            time: self.times.breakdown(),
            device_s: seconds(device_time),
            device_idle: self.idle.causes(),
            devices: self.devices,
            kernels,
            collectives,
            copies,
            device_ranges,
            launches,
            host_ranges,
            findings: Vec::new(),
            health,
        };
        gpu.findings = findings::of(&gpu, &self.facts);
        gpu
    }
}

fn kernel_row(((name, class), by_operator): ((String, Class), BTreeMap<Option<String>, Runs>)) -> Kernel {
    let mut all = Runs::default();
    by_operator.values().for_each(|&runs| all += runs);
    let without_launch_count = by_operator.get(&None).map_or(0, |runs| runs.count);
    let operator = |(name, runs): (Option<String>, Runs)| {
        Some(Operator { name: name?, count: runs.count, total_s: seconds(runs.total) })
    };
    let mut operators: Vec<Operator> = by_operator.into_iter().filter_map(operator).collect();
    operators.sort_by(|a, b| b.total_s.total_cmp(&a.total_s));
    Kernel {
        short_name: kernel::short_name(&name),
        class,
        name,
        durations: all.durations(),
        without_launch_count,
        operators,
    }
}
