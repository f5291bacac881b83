//! The sink behind a summary: gathers one trace's statistics by row.

use std::collections::BTreeMap;
use std::ops::Range;

use super::partial::{CounterStats, Group, Partial, RowKey, RowStats};
use super::paths::Paths;
use super::stats::Stats;
use super::{By, Gathered, Options, StillOpen};
use crate::model::{
    Args, NameId, Needs, Ns, Numbered, Role, Step, ThreadId, number_of, split_operator, step_at,
};
use crate::recording::SHED_KEY;
use crate::sink::{Around, AsyncRange, Begin, DeviceWork, Open, Point, Sink};
use crate::{Trace, seconds};

const NONE: u32 = u32::MAX;

/// By row, the time of some of its ranges, since ranges of several roles may have one name.
pub type Parts = Numbered<RowKey, i128>;

pub struct Frame {
    row: u32,
    node: u32,
    /// A bit for the row of this range and of each around it, so that most need not look for their own.
    rows_open: u64,
    /// The time and device time of the ranges of its row that have ended inside it.
    covered: Ns,
    covered_device: Ns,
}

/// Whether one of `outer` may be of the same row. It errs only towards yes.
#[inline(always)]
fn may_recur(row: u32, outer: &[Open<Frame>]) -> bool {
    outer.last().is_some_and(|parent| parent.frame.rows_open & 1 << (row % 64) != 0)
}

pub struct Collector<'a> {
    trace: &'a Trace,
    options: &'a Options,
    steps: Vec<Step>,
    /// Each name's row name, category and role. Names of one type share theirs.
    titles: Numbered<(&'a str, &'a str), NameId>,
    title_of: Vec<u32>,
    /// The title alone is the row, and there is no tree.
    only_titles: bool,
    /// By title and group, unless the title alone is the row.
    grouped_rows: Numbered<(u32, u32)>,
    stats: Vec<Stats>,
    async_stats: Numbered<(u32, u32), Stats>,
    shapes: Numbered<String>,
    /// By title and group.
    work: Numbered<(u32, u32), i128>,
    /// By row, the self time of the device annotations that have a host's name, if the trace has any.
    annotations: Option<Numbered<u32, i128>>,
    paths: Paths,
    marks: BTreeMap<NameId, u64>,
    counters: BTreeMap<NameId, CounterStats>,
    open: Vec<StillOpen>,
}

impl<'a> Collector<'a> {
    pub fn new(trace: &'a Trace, options: &'a Options) -> Self {
        let mut titles = Numbered::default();
        let title = |(id, name): (u32, &'a crate::model::Name)| {
            let typed = options.by == By::Type && name.is_structured();
            let text = if typed { split_operator(&name.name).1 } else { &name.name };
            number_of(&mut titles, (text, name.category.as_str()), || NameId(id))
        };
        let title_of = (0..).zip(&trace.catalog.names).map(title).collect();
        let rows = if matches!(options.by, By::Name | By::Type) { titles.len() } else { 0 };
        let shares_names = trace.catalog.names.iter().any(|name| name.also_annotates);
        Self {
            trace,
            options,
            steps: trace.steps_in(options.window),
            titles,
            title_of,
            only_titles: rows > 0 && !options.tree && !shares_names,
            grouped_rows: Numbered::default(),
            stats: vec![Stats::default(); rows],
            async_stats: Numbered::default(),
            shapes: Numbered::default(),
            work: Numbered::default(),
            annotations: shares_names.then(Numbered::default),
            paths: Paths::default(),
            marks: BTreeMap::new(),
            counters: BTreeMap::new(),
            open: Vec::new(),
        }
    }

    fn group_of(&mut self, thread: ThreadId, start: Ns, shape: Option<&str>) -> u32 {
        match self.options.by {
            By::Name | By::Type => NONE,
            By::Thread => thread.0,
            By::Step => step_at(&self.steps, start).map_or(NONE, |index| index as u32),
            By::Shape => shape.map_or(NONE, |shape| {
                self.shapes.get_index_of(shape).unwrap_or_else(|| self.shapes.insert_full(shape.into(), ()).0)
                    as u32
            }),
        }
    }

    #[inline(never)]
    fn grouped_row(&mut self, title: u32, begin: Begin<'_>) -> u32 {
        let group = self.group_of(begin.thread, begin.start, begin.shape);
        number_of(&mut self.grouped_rows, (title, group), || self.stats.push(Stats::default()))
    }

    #[inline(never)]
    fn node(&mut self, outer: &[Open<Frame>], begin: Begin<'_>) -> u32 {
        let parent = outer.iter().rfind(|range| self.trace.catalog[range.name].role != Role::Device);
        self.paths.enter(&self.trace.catalog, parent.map(|parent| parent.frame.node), begin)
    }

    /// Takes the time that other ranges of the row also cover out of the row's inclusive time.
    #[inline(never)]
    fn count_once(&mut self, frame: Frame, span: Range<Ns>, device_ns: Ns, around: Around<'_, Frame>) {
        let row = frame.row;
        let stats = &mut self.stats[row as usize];
        stats.repeated += i128::from(frame.covered);
        stats.device -= i128::from(frame.covered_device);
        // From the start of a range of its row that outlasts it, that one will report the time.
        let (mut until, mut device) = (span.end, 0);
        for later in around.crossing.iter_mut().rev().filter(|later| later.frame.row == row) {
            stats.repeated += i128::from(std::mem::replace(&mut later.frame.covered, until - later.start));
            stats.device -=
                i128::from(std::mem::replace(&mut later.frame.covered_device, later.device_ns - device));
            (until, device) = (later.start, later.device_ns);
        }
        if let Some(outer) = around.outer.iter_mut().rev().find(|outer| outer.frame.row == row) {
            outer.frame.covered += until - span.start;
            outer.frame.covered_device += device_ns - device;
        }
    }

    /// What a size limit has cut off an open range. It counts unless the user has cut the range too.
    fn shed_ns(&self, args: Option<&Args>) -> Ns {
        let shed_s = args.filter(|_| self.options.window.from.is_none()).and_then(|args| args.get(SHED_KEY));
        (shed_s.and_then(|value| value.as_f64()).unwrap_or(0.0) * 1e9).round() as Ns
    }

    fn still_open(&mut self, name: NameId, thread: ThreadId, so_far: Ns, depth: Option<usize>) {
        let (name, thread) = (&self.trace.catalog[name], &self.trace.catalog[thread]);
        self.open.push(StillOpen {
            name: name.name.clone(),
            category: name.category.clone(),
            is_async: depth.is_none(),
            process: self.trace.label.clone(),
            thread: thread.label(),
            depth,
            so_far_s: seconds(so_far),
        });
    }

    fn row(&self, (title, group): (u32, u32), is_async: bool, mut stats: Stats) -> (RowKey, RowStats) {
        let (&(name, category), &example) =
            self.titles.get_index(title as usize).expect("titles are never removed");
        let group = match self.options.by {
            By::Name | By::Type => Group::None,
            By::Thread => {
                let thread = &self.trace.catalog[ThreadId(group)];
                Group::Thread {
                    process: self.trace.label.clone(),
                    pid: thread.pid.clone(),
                    thread: thread.label(),
                }
            }
            By::Step => Group::Step { step: self.steps.get(group as usize).map(|step| step.number) },
            By::Shape => {
                Group::Shape { shape: self.shapes.get_index(group as usize).map(|(shape, _)| shape.clone()) }
            }
        };
        let example = &self.trace.catalog[example];
        if example.role == Role::Device {
            // Device work never nests, even where it overlaps.
            (stats.own, stats.repeated) = (stats.total, 0);
        }
        let key = RowKey { name: name.into(), category: category.into(), is_async, group };
        (key, RowStats { role: example.role, location: example.location.clone(), stats })
    }

    fn title_and_group(&self, row: u32) -> (u32, u32) {
        self.grouped_rows.get_index(row as usize).map_or((row, NONE), |(key, _)| *key)
    }

    fn parts(&self, times: impl Iterator<Item = ((u32, u32), i128)>) -> Parts {
        let mut parts = Parts::default();
        for (key, time) in times {
            *parts.entry(self.row(key, false, Stats::default()).0).or_default() += time;
        }
        parts
    }

    pub fn finish(mut self) -> Gathered {
        let mut partial = Partial::default();
        for (row, stats) in
            std::mem::take(&mut self.stats).into_iter().enumerate().filter(|(_, stats)| stats.count > 0)
        {
            partial.add_row(self.row(self.title_and_group(row as u32), false, stats));
        }
        for (key, stats) in std::mem::take(&mut self.async_stats) {
            partial.add_row(self.row(key, true, stats));
        }
        let work = self.parts(self.work.iter().map(|(&key, &time)| (key, time)));
        let annotations = self.annotations.iter().flatten();
        let annotations = self.parts(annotations.map(|(&row, &time)| (self.title_and_group(row), time)));
        let catalog = &self.trace.catalog;
        let named = |name: NameId| (catalog[name].name.clone(), catalog[name].category.clone());
        partial.nodes = self.paths.finish(catalog);
        partial.marks = self.marks.into_iter().map(|(name, count)| (named(name), count)).collect();
        partial.counters = self.counters.into_iter().map(|(name, stats)| (named(name), stats)).collect();
        self.steps.iter().for_each(|step| partial.add_step(step.number, step.end - step.start));
        partial.open = self.open;
        Gathered { partial, work, annotations }
    }
}

impl Sink for Collector<'_> {
    type Frame = Frame;

    fn needs(&self) -> Needs {
        self.options.needs()
    }

    #[inline(always)]
    fn begin(&mut self, begin: Begin<'_>, outer: &[Open<Frame>]) -> Frame {
        let title = self.title_of[begin.name.0 as usize];
        let by_title = matches!(self.options.by, By::Name | By::Type);
        let row = if by_title { title } else { self.grouped_row(title, begin) };
        let rows_open = outer.last().map_or(0, |parent| parent.frame.rows_open);
        let node = if self.options.tree { self.node(outer, begin) } else { NONE };
        Frame { row, node, rows_open: rows_open | 1 << (row % 64), covered: 0, covered_device: 0 }
    }

    #[inline(always)]
    fn end(&mut self, thread: ThreadId, range: Open<Frame>, end: Ns, around: Around<'_, Frame>) {
        let add = |stats: &mut Stats| {
            stats.add(end - range.start, range.self_ns);
            if range.device_ns != 0 {
                stats.device += i128::from(range.device_ns);
                stats.own_device += i128::from(range.self_device_ns);
            }
        };
        add(&mut self.stats[range.frame.row as usize]);
        if let Some(annotations) = &mut self.annotations
            && self.trace.catalog.is_annotation(range.name, thread)
        {
            *annotations.entry(range.frame.row).or_default() += i128::from(range.self_ns);
        }
        if range.frame.node != NONE {
            add(&mut self.paths.nodes[range.frame.node as usize].stats);
        }
        if may_recur(range.frame.row, around.outer) || range.frame.covered != 0 || !around.crossing.is_empty()
        {
            self.count_once(range.frame, range.start..end, range.device_ns, around);
        }
    }

    #[inline(always)]
    fn try_leaf(&mut self, begin: Begin<'_>, end: Ns, outer: &[Open<Frame>]) -> bool {
        let row = self.title_of[begin.name.0 as usize];
        let is_plain = self.only_titles && !may_recur(row, outer);
        if is_plain {
            self.stats[row as usize].add(end - begin.start, end - begin.start);
        }
        is_plain
    }

    fn unfinished(&mut self, thread: ThreadId, range: Open<Frame>, end: Ns, outer: &[Open<Frame>]) {
        if range.frame.node != NONE {
            self.paths.nodes[range.frame.node as usize].open_ns += end - range.start;
            self.paths.nodes[range.frame.node as usize].open += 1;
        }
        let so_far = (end - range.start).saturating_add(self.shed_ns(range.args.as_deref()));
        self.still_open(range.name, thread, so_far, Some(outer.len()));
    }

    fn async_range(&mut self, range: AsyncRange) {
        if !range.finished {
            let so_far = (range.end - range.start).saturating_add(self.shed_ns(range.args.as_deref()));
            return self.still_open(range.name, range.thread, so_far, None);
        }
        let key = (self.title_of[range.name.0 as usize], self.group_of(range.thread, range.start, None));
        self.async_stats.entry(key).or_default().add(range.end - range.start, 0);
    }

    fn device_work(&mut self, work: DeviceWork) {
        let key = (self.title_of[work.name.0 as usize], self.group_of(work.thread, work.start, None));
        *self.work.entry(key).or_default() += i128::from(work.end - work.start);
        self.paths.roles.streams.extend(self.options.tree.then_some(work.thread));
    }

    fn mark(&mut self, at: Point, _: Option<Box<Args>>) {
        *self.marks.entry(at.name).or_default() += 1;
    }

    fn counter(&mut self, at: Point, value: f64) {
        let sample = CounterStats { count: 1, min: value, max: value, last: value, last_at: at.time };
        self.counters.entry(at.name).and_modify(|stats| stats.merge(sample)).or_insert(sample);
    }
}
