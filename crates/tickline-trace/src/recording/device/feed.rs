//! Plays the spans of device lanes in order of time, and credits work to the ranges around its call.

use std::cmp::{Ordering, Reverse};
use std::collections::{BTreeMap, BinaryHeap};
use std::ops::Range;

use tickline_format::device::{Detail, SpanKind};

use super::{Batch, Devices, spans};
use crate::model::sink::{DeviceWork, Flow, Launch, Location, Point, Sink, outwards};
use crate::model::{Args, Catalog, Error, Interner, NameId, Ns, ThreadId, seconds};
use crate::recording::events::Events;
use crate::recording::lane::Loader;
use crate::timeline::overlong::{self, LeftOut, Run};
use crate::timeline::{Claims, NO_LAUNCH, Stack, Timeline, cut};

/// Above the keys of all lanes of a thread.
const FIRST_KEY: u64 = 0xffff << 48;
/// A call's location is looked for in this many ranges around it.
const MOST_UNLOCATED: usize = 32;

struct Item {
    kind: SpanKind,
    name: NameId,
    location: Location,
    thread: ThreadId,
    start: Ns,
    end: Ns,
    correlation: u64,
    args: Option<Box<Args>>,
    /// The graph that it is a node of, or zero.
    graph: u32,
    /// The work that a call launched. It is let go when the call begins.
    launched: Vec<Item>,
    /// In place of that, the backlog that the work is in, and the work's time inside the window.
    queued: Option<(BacklogKey, Ns)>,
    launch: Option<Launch>,
}

/// When a backlog's first work starts, and a number of its own.
type BacklogKey = (Ns, u64);

/// A batch whose work all starts after its calls. A host may be millions of a graph's nodes ahead of its device,
/// so that work is read again when its time comes.
struct Backlog<'a> {
    batch: &'a Batch,
    /// By correlation id.
    launches: Interner<u64, Launch>,
}

/// The begin of an item, or the end of one that has begun.
struct Edge {
    /// Ends come before begins, and both so that ranges nest.
    order: (Ns, bool, Reverse<Ns>, SpanKind, u64),
    thread: ThreadId,
    key: u64,
    begins: Option<Box<Item>>,
}

impl Ord for Edge {
    fn cmp(&self, other: &Self) -> Ordering {
        other.order.cmp(&self.order)
    }
}

impl PartialOrd for Edge {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Edge {
    fn eq(&self, other: &Self) -> bool {
        self.order == other.order
    }
}

impl Eq for Edge {}

pub struct Feed<'a> {
    events: &'a Events,
    devices: &'a Devices,
    catalog: &'a Catalog,
    claims: Claims,
    window: Range<Ns>,
    wants_args: bool,
    wants_details: bool,
    wants_locations: bool,
    loader: Loader,
    batches: &'a [Batch],
    backlogs: BTreeMap<BacklogKey, Backlog<'a>>,
    edges: BinaryHeap<Edge>,
    next_key: u64,
    launches: u64,
    without_launch: u64,
    overlong: LeftOut,
    /// Spans that end before the window that a size limit has left.
    pub shed_spans: u64,
    /// How much work seemed to start before its call, and by how much at most.
    early: (u64, Ns),
}

impl<'a> Feed<'a> {
    pub fn new(events: &'a Events, catalog: &'a Catalog, window: Range<Ns>, sink: &impl Sink) -> Self {
        Self {
            events,
            devices: &events.devices,
            catalog,
            claims: Claims::new(catalog),
            window,
            wants_args: sink.needs().args,
            wants_details: sink.needs().device_details,
            wants_locations: sink.needs_locations(),
            loader: Loader::default(),
            batches: &events.devices.batches,
            backlogs: BTreeMap::new(),
            edges: BinaryHeap::new(),
            next_key: FIRST_KEY,
            launches: 0,
            without_launch: 0,
            overlong: LeftOut::default(),
            shed_spans: 0,
            early: (0, 0),
        }
    }

    /// The row of the next edge, and the time up to which the threads' own records come before it.
    pub fn peek(&mut self) -> Result<Option<(ThreadId, Ns)>, Error> {
        loop {
            let next = self.edges.peek().map_or(Ns::MAX, |edge| edge.order.0);
            let backlog_start = self.backlogs.first_key_value().map_or(Ns::MAX, |(key, _)| key.0);
            if let [batch, rest @ ..] = self.batches
                && batch.earliest <= next.min(backlog_start)
            {
                self.batches = rest;
                self.take_up(batch)?;
            } else if let Some(backlog) = self.backlogs.first_entry().filter(|_| backlog_start <= next) {
                let backlog = backlog.remove();
                self.catch_up(&backlog)?;
            } else {
                break;
            }
        }
        Ok(self.edges.peek().map(|edge| (edge.thread, edge.order.0 - Ns::from(edge.begins.is_none()))))
    }

    fn take_up(&mut self, batch: &'a Batch) -> Result<(), Error> {
        let mut items = self.read(batch)?;
        for Item { name, start, end, .. } in self.take_overlong(&mut items) {
            self.overlong.add(&self.catalog[name].name, end - start);
        }
        let backlog = self.put_off(batch, &items);
        // A driver call has the id of the runtime call that it is made in, and that one gets the work.
        items.sort_by_key(|item| (item.correlation, item.kind, item.start, Reverse(item.end)));
        let mut items = items.into_iter().peekable();
        while let Some(mut first) = items.next() {
            let is_unwanted = first.kind != SpanKind::Range && self.devices.unwanted.contains(first.start);
            let (id, is_call) = (first.correlation, first.kind == SpanKind::Call);
            while let Some(next) = items.next_if(|next| is_call && id != 0 && next.correlation == id) {
                match next.kind {
                    _ if is_unwanted => {}
                    SpanKind::Work => match backlog {
                        Some(key) => first.queued.get_or_insert((key, 0)).1 += self.time_in_window(&next),
                        None => first.launched.push(next),
                    },
                    _ => self.schedule(next),
                }
            }
            if !is_unwanted {
                self.without_launch +=
                    u64::from(first.kind == SpanKind::Work && !self.events.is_shed(first.end));
                self.schedule(first);
            }
        }
        Ok(())
    }

    /// Makes `batch`, whose spans are `items`, a backlog if it can be one. A flow needs both its ends at the call.
    fn put_off(&mut self, batch: &'a Batch, items: &[Item]) -> Option<BacklogKey> {
        let starts = |kind| {
            items.iter().filter(move |item| item.kind == kind && item.correlation != 0).map(|item| item.start)
        };
        let (last_call, first_work) = (starts(SpanKind::Call).max()?, starts(SpanKind::Work).min()?);
        (last_call < first_work && !self.wants_args).then(|| {
            self.next_key += 1;
            let key = (first_work, self.next_key);
            self.backlogs.insert(key, Backlog { batch, launches: Interner::default() });
            key
        })
    }

    fn catch_up(&mut self, backlog: &Backlog<'_>) -> Result<(), Error> {
        let mut items = self.read(backlog.batch)?;
        self.take_overlong(&mut items);
        items.sort_by_key(|item| (item.correlation, item.start, Reverse(item.end)));
        for work in items.into_iter().filter(|item| item.kind == SpanKind::Work) {
            if let Some(&launch) = backlog.launches.get(&work.correlation) {
                self.schedule(Item { launch: Some(launch), ..work });
            }
        }
        Ok(())
    }

    fn time_in_window(&self, work: &Item) -> Ns {
        cut(work.start..work.end, &self.window).map_or(0, |time| time.end - time.start)
    }

    fn take_overlong(&self, items: &mut Vec<Item>) -> Vec<Item> {
        let mut streams = Interner::<ThreadId, Vec<usize>>::default();
        for (index, item) in items.iter().enumerate().filter(|(_, item)| item.kind == SpanKind::Work) {
            streams.entry(item.thread).or_default().push(index);
        }
        let mut found = Vec::new();
        for (_, mut work) in streams.into_iter().filter(|(row, _)| self.devices.rows.keeps_order(*row)) {
            work.sort_by_key(|&index| items[index].start);
            let run = |&index: &usize| {
                let Item { start, end, correlation, graph, .. } = items[index];
                // A graph's branches overlap by right, also where their launch is not known.
                Run { start, end, launch: [correlation, graph.into()].into_iter().find(|&id| id != 0) }
            };
            let runs: Vec<Run> = work.iter().map(run).collect();
            found.extend(overlong::on_stream(&runs).into_iter().map(|place| work[place]));
        }
        found.sort_unstable();
        found.into_iter().rev().map(|index| items.swap_remove(index)).collect()
    }

    fn read(&mut self, batch: &Batch) -> Result<Vec<Item>, Error> {
        let mut items = Vec::new();
        batch.read(self.events, &mut self.loader, |place, span, [start, end], details| {
            let correlation = span.correlation;
            let has = |detail: Detail| detail.find(0, details).is_some();
            let wants_args =
                self.wants_args || (self.wants_details && (has(Detail::Bytes) || has(Detail::Awaited)));
            items.extend(self.devices.rows.of(place.stream, &span, start).map(|thread| Item {
                kind: span.kind,
                name: self.events.streams[place.stream].name(span.site),
                location:
                    self.events.streams[place.stream].location(span.site).filter(|_| self.wants_locations),
                thread,
                start,
                end,
                correlation,
                args: wants_args.then(|| args(self.catalog, thread, correlation, details)).flatten(),
                graph: Detail::Graph.find(0, details).unwrap_or(0) as u32,
                launched: Vec::new(),
                queued: None,
                launch: None,
            }));
        })?;
        Ok(items)
    }

    fn schedule(&mut self, item: Item) {
        self.next_key += 1;
        let order = (item.start, true, Reverse(item.end), item.kind, self.next_key);
        self.edges.push(Edge {
            order,
            thread: item.thread,
            key: self.next_key,
            begins: Some(Box::new(item)),
        });
    }

    /// Plays the edge that `peek` told of. `stack` is that of its row.
    pub fn play<S: Sink>(&mut self, timeline: &mut Timeline<'_, S>, stack: &mut Stack<S::Frame>) {
        let Some(Edge { order: (time, ..), thread, key, begins }) = self.edges.pop() else { return };
        let Some(mut item) = begins else {
            self.shed_spans += u64::from(self.events.is_shed(time));
            return timeline.end(stack, key, time);
        };
        item.location = match item.kind {
            SpanKind::Work => item.launch.and_then(|launch| launch.location),
            SpanKind::Call if self.wants_locations => {
                outwards(&stack.ranges).take(MOST_UNLOCATED).find_map(|range| range.location)
            }
            _ => item.location,
        };
        timeline.begin_at(stack, key, (item.name, item.location), self.events.start_of(time), None);
        if let Some(range) = stack.innermost(key) {
            range.args = item.args.take();
        }
        self.next_key += 1;
        let order = (item.end, false, Reverse(time), SpanKind::Call, !self.next_key);
        self.edges.push(Edge { order, thread, key, begins: None });
        match (item.kind, cut(item.start..item.end, &timeline.window)) {
            (SpanKind::Call, _) if item.queued.is_some() || !item.launched.is_empty() => {
                self.launch(*item, key, timeline, stack)
            }
            (SpanKind::Work, Some(Range { start, end })) => timeline.sink.device_work(DeviceWork {
                name: item.name,
                thread,
                start,
                end,
                correlation: item.correlation,
                launch: item.launch,
            }),
            _ => {}
        }
    }

    fn launch<S: Sink>(
        &mut self,
        call: Item,
        key: u64,
        timeline: &mut Timeline<'_, S>,
        stack: &mut Stack<S::Frame>,
    ) {
        let Item { name, thread, start, end, correlation, mut launched, queued, location, .. } = call;
        // A device's clock that has drifted shows work before its cause. All of a graph moves together.
        let shift = launched.first().map_or(0, |first| (start - first.start).max(0));
        if shift > 0 {
            self.early = (self.early.0 + launched.len() as u64, self.early.1.max(shift));
            launched
                .iter_mut()
                .for_each(|work| (work.start, work.end) = (work.start + shift, work.end + shift));
        }
        let launched_ns = launched.iter().map(|work| self.time_in_window(work)).sum();
        let device_ns = queued.map_or(launched_ns, |(_, time)| time);
        let operator = self.claims.credit(stack, key, device_ns);
        timeline.sink.launch(thread, self.launches, device_ns, &stack.ranges);
        let launch = Launch { id: self.launches, name, thread, start, end, operator, location };
        self.launches += 1;
        if let Some(backlog) = queued.and_then(|(key, _)| self.backlogs.get_mut(&key)) {
            backlog.launches.insert(correlation, launch);
        }
        for work in launched {
            if let Some(name) = self.devices.flow_name.filter(|_| self.wants_args) {
                let to = Point { name, thread: work.thread, time: work.start };
                timeline.flow(Flow { from: Point { name, thread, time: start }, to });
            }
            self.schedule(Item { launch: Some(launch), ..work });
        }
    }

    /// Adds to the health that the replay of the threads has filled in.
    pub fn finish<S>(self, timeline: &mut Timeline<'_, S>) {
        let health = &mut timeline.health;
        self.overlong.report(health);
        health.note_counted("no_launch", self.without_launch, NO_LAUNCH);
        health.note_counted(
            "work_before_launch",
            self.early.0,
            "device records that seemed to start before their launch were moved to it",
        );
        health.clock_error_s = health.clock_error_s.map(|error_s| error_s.max(seconds(self.early.1)));
    }
}

fn args(catalog: &Catalog, thread: ThreadId, correlation: u64, details: &[u64]) -> Option<Box<Args>> {
    let mut args = Args::new();
    if let Some(stream) = &catalog[thread].stream {
        args.insert("device".into(), stream.device.into());
        args.extend(stream.stream.parse::<u64>().ok().map(|number| ("stream".into(), number.into())));
    }
    args.extend((correlation != 0).then(|| ("correlation".into(), correlation.into())));
    spans::describe(details, &mut args);
    (!args.is_empty()).then(|| Box::new(args))
}
