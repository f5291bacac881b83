//! The sink behind a summary: gathers one trace's statistics by row.

use std::collections::BTreeMap;
use std::ops::{Add, Sub};

use tickline_trace::Trace;
use tickline_trace::model::cost::Cost;
use tickline_trace::model::health::Health;
use tickline_trace::model::life::Activities;
use tickline_trace::model::samples::Sample;
use tickline_trace::model::sink::{
    Around, AsyncRange, Begin, DeviceWork, LOCATION_KEY, Location, Open, Point, RowSet, Sink, Sums,
};
use tickline_trace::model::{
    Args, Interner, NameId, Needs, Ns, Role, Step, ThreadId, intern, seconds, split_operator, step_at,
};

use super::partial::{CounterStats, Group, Partial, RowKey, RowStats};
use super::paths::Paths;
use super::sampled;
use super::stats::{ByTitle, Stats};
use super::threads::Threads;
use super::{By, Gathered, Options, StillOpen};
use crate::common::analysis::Analysis;
use crate::common::primitives::Primitives;
use crate::common::unions::Unions;
use crate::roofline::{self, Tally, Totals};

const NONE: u32 = u32::MAX;

/// By row, the time of some of its ranges.
pub type Parts = Interner<RowKey, i128>;

#[derive(Clone, Copy)]
pub struct Frame {
    pub(super) row: u32,
    /// The row of this range and of each around it, so that most leaves need not look for their own.
    rows_open: RowSet,
    /// What the thread had launched when the range began.
    launched_ns: Ns,
}

/// Time, and the device time that a thread has launched.
#[derive(Clone, Copy, Default)]
struct Clocks(Ns, Ns);

impl Add for Clocks {
    type Output = Self;

    fn add(self, more: Self) -> Self {
        Self(self.0 + more.0, self.1 + more.1)
    }
}

impl Sub for Clocks {
    type Output = Self;

    fn sub(self, less: Self) -> Self {
        Self(self.0 - less.0, self.1 - less.1)
    }
}

#[inline(always)]
fn rows_open(outer: &[Open<Frame>]) -> RowSet {
    outer.last().map_or(RowSet::default(), |parent| parent.frame.rows_open)
}

pub struct Collector<'a> {
    trace: &'a Trace,
    options: &'a Options,
    steps: Vec<Step>,
    /// Each name's row name, category and role. Names of one type share theirs.
    titles: Interner<(&'a str, &'a str), NameId>,
    title_of: Vec<u32>,
    /// The title alone is the row.
    by_title: bool,
    /// The title alone is the row, and there is no tree.
    only_titles: bool,
    /// By title and group, unless the title alone is the row.
    grouped_rows: Interner<(u32, u32)>,
    stats: Vec<Stats>,
    unions: Unions<Clocks>,
    /// By thread, the last serial that is in `unions`. A range stays out until a row may recur inside it.
    united: Vec<u64>,
    async_stats: Interner<(u32, u32), Stats>,
    shapes: Interner<String>,
    device_ns: i128,
    /// Some names need [`Self::set_apart`].
    has_exceptions: bool,
    /// By thread, the self time of the ranges that are not the host's, if it has any.
    not_of_host: Vec<Option<Ns>>,
    primitives: Option<Primitives>,
    work: roofline::Collector<'a>,
    pub has_costs: bool,
    paths: Option<Paths<'a>>,
    samples: Option<sampled::Collector<'a>>,
    marks: BTreeMap<NameId, u64>,
    counters: BTreeMap<NameId, CounterStats>,
    open: Vec<StillOpen>,
    /// By thread and serial, what a size limit has cut off a range.
    cut_off: BTreeMap<(ThreadId, u64), Ns>,
}

impl<'a> Collector<'a> {
    pub fn new(trace: &'a Trace, options: &'a Options) -> Self {
        let mut titles = Interner::default();
        let title = |(id, name): (u32, &'a tickline_trace::model::Name)| {
            let typed = options.by == By::Type && name.is_structured();
            let text = if typed { split_operator(&name.name).1 } else { &name.name };
            intern(&mut titles, (text, name.category.as_str()), || NameId(id))
        };
        let title_of = (0..).zip(&trace.catalog.names).map(title).collect();
        let by_line = options.by == By::Line && !trace.catalog.locations.is_empty();
        let by_title = matches!(options.by, By::Name | By::Type | By::Line) && !by_line;
        let rows = if by_title { titles.len() } else { 0 };
        let primitives = Primitives::new(&trace.catalog);
        let is_all_host = trace.catalog.names.iter().all(|name| name.role.section() == Role::Host);
        Self {
            trace,
            options,
            steps: trace.steps_in(options.window),
            titles,
            title_of,
            by_title,
            only_titles: rows > 0 && !options.tree && primitives.is_none(),
            grouped_rows: Interner::default(),
            stats: vec![Stats::default(); rows],
            unions: Unions::default(),
            united: vec![0; trace.catalog.threads.len()],
            async_stats: Interner::default(),
            shapes: Interner::default(),
            device_ns: 0,
            has_exceptions: primitives.is_some() || !is_all_host,
            not_of_host: vec![None; trace.catalog.threads.len()],
            primitives,
            work: roofline::Collector::new(trace, trace.span(options.window)),
            has_costs: false,
            paths: options.tree.then(|| Paths::new(&trace.catalog)),
            samples: sampled::Collector::new(trace),
            marks: BTreeMap::new(),
            counters: BTreeMap::new(),
            open: Vec::new(),
            cut_off: BTreeMap::new(),
        }
    }

    fn group_of(&mut self, thread: ThreadId, start: Ns, shape: Option<&str>, location: Location) -> u32 {
        match self.options.by {
            By::Name | By::Type => NONE,
            By::Line => location.map_or(NONE, |location| location.get() - 1),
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
        let group = self.group_of(begin.thread, begin.start, begin.shape, begin.location);
        intern(&mut self.grouped_rows, (title, group), || self.stats.push(Stats::default()))
    }

    /// Puts a range in `unions`, after those around it that are not there yet.
    #[inline(never)]
    fn unite(&mut self, row: u32, begin: Begin<'_>, outer: &[Open<Frame>]) {
        let united = std::mem::replace(&mut self.united[begin.thread.0 as usize], begin.serial);
        let first_new = outer.iter().rposition(|range| range.serial <= united).map_or(0, |place| place + 1);
        for Open { frame, serial, start, .. } in outer[first_new..].iter().filter(|range| range.is_open()) {
            self.unions.begin(begin.thread, frame.row, *serial, Clocks(*start, frame.launched_ns));
        }
        self.unions.begin(begin.thread, row, begin.serial, Clocks(begin.start, begin.launched_ns));
    }

    #[inline(always)]
    fn is_united(&self, thread: ThreadId, range: &Open<Frame>) -> bool {
        range.serial <= self.united[thread.0 as usize]
    }

    /// Notes the self time of a range if it is not simply the host's, in its own row.
    #[inline(never)]
    fn set_apart(&mut self, thread: ThreadId, range: &Open<Frame>, end: Ns, outer: &[Open<Frame>]) {
        self.work.end(thread, range, end, range.frame.row);
        if self.trace.catalog[range.name].role.section() != Role::Host {
            *self.not_of_host[thread.0 as usize].get_or_insert(0) += range.self_ns;
        }
        if let Some(primitives) = &mut self.primitives {
            primitives.end(thread, range, outer, |range| range.frame.row);
        }
    }

    /// What a size limit has cut off an open range. It counts unless the user has cut the range too.
    fn shed_ns(&self, shed_ns: Ns) -> Ns {
        if self.options.window.from.is_none() { shed_ns } else { 0 }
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
        let step = self.steps.get(group as usize).filter(|_| self.options.by == By::Step);
        let location =
            self.trace.catalog.locations.get(group as usize).filter(|_| self.options.by == By::Line);
        let group = match self.options.by {
            By::Name | By::Type | By::Line => Group::None,
            By::Thread => {
                let thread = &self.trace.catalog[ThreadId(group)];
                Group::Thread {
                    process: self.trace.label.clone(),
                    pid: thread.pid.clone(),
                    thread: thread.label(),
                }
            }
            By::Step => Group::Step { step: step.map(|step| step.number) },
            By::Shape => {
                Group::Shape { shape: self.shapes.get_index(group as usize).map(|(shape, _)| shape.clone()) }
            }
        };
        let example = &self.trace.catalog[example];
        if example.role == Role::Device {
            // Device work never nests, even where it overlaps.
            (stats.inner, stats.repeated) = (0, 0);
        }
        let epoch = step.map(|step| step.epoch);
        let key = RowKey {
            name: name.into(),
            category: category.into(),
            is_async,
            group,
            epoch,
            location: location.cloned(),
        };
        let location = if self.options.by == By::Line { location } else { example.location.as_ref() };
        (key, RowStats { role: example.role, location: location.cloned(), stats })
    }

    fn title_and_group(&self, row: u32) -> (u32, u32) {
        self.grouped_rows.get_index(row as usize).map_or((row, NONE), |(key, _)| *key)
    }

    fn parts_by_row(&self, times: &Interner<u32, i128>) -> Parts {
        let mut parts = Parts::default();
        for (&row, time) in times {
            *parts.entry(self.row(self.title_and_group(row), false, Stats::default()).0).or_default() += time;
        }
        parts
    }

    pub fn take_work(&mut self) -> (Totals, Interner<RowKey, Tally>) {
        let work = std::mem::replace(&mut self.work, roofline::Collector::new(self.trace, 0..0));
        let (totals, rows) = work.finish(&self.options.peaks);
        let named = |(row, tally)| (self.row(self.title_and_group(row), false, Stats::default()).0, tally);
        (totals, rows.into_iter().map(named).collect())
    }

    pub fn finish(mut self, activities: &Activities, health: &mut Health) -> Gathered {
        let (mut partial, (work, work_by_row)) = (Partial::default(), self.take_work());
        let (threads, thread_rows) =
            Threads::of(self.trace, activities, &self.not_of_host, self.samples.as_ref());
        let moves = self
            .primitives
            .take()
            .map(|primitives| primitives.finish(|row| self.stats[row as usize].count > 0));
        let [to_operators, from_primitives] =
            moves.unwrap_or_default().map(|times| self.parts_by_row(&times));
        for (row, stats) in
            std::mem::take(&mut self.stats).into_iter().enumerate().filter(|(_, stats)| stats.count > 0)
        {
            partial.add_row(self.row(self.title_and_group(row as u32), false, stats));
        }
        for (key, stats) in std::mem::take(&mut self.async_stats) {
            partial.add_row(self.row(key, true, stats));
        }
        let catalog = &self.trace.catalog;
        let named = |name: NameId| (catalog[name].name.clone(), catalog[name].category.clone());
        let (nodes, numbers) = self.paths.map(|paths| paths.finish(health)).unwrap_or_default();
        partial.nodes = nodes;
        let finish =
            |samples: sampled::Collector| samples.finish(self.trace, &thread_rows, threads.len(), &numbers);
        let sampled = self.samples.map(finish).unwrap_or_default();
        partial.marks = self.marks.into_iter().map(|(name, count)| (named(name), count)).collect();
        partial.counters = self.counters.into_iter().map(|(name, stats)| (named(name), stats)).collect();
        partial.first_steps.extend(self.trace.life().and(self.steps.first()).map(Step::id));
        self.steps.iter().for_each(|step| partial.add_step(step.id(), step.end - step.start));
        partial.open = self.open;
        Gathered {
            partial,
            device_ns: self.device_ns,
            to_operators,
            from_primitives,
            threads,
            sampled,
            work,
            work_by_row,
        }
    }
}

impl Sink for Collector<'_> {
    type Frame = Frame;

    fn needs(&self) -> Needs {
        self.options.needs()
    }

    fn needs_locations(&self) -> bool {
        self.options.by == By::Line && !self.by_title
    }

    #[inline(always)]
    fn begin(&mut self, begin: Begin<'_>, outer: &[Open<Frame>]) -> Frame {
        let title = self.title_of[begin.name.0 as usize];
        let row = if self.by_title { title } else { self.grouped_row(title, begin) };
        let rows_open = rows_open(outer);
        if rows_open.may_hold(row) {
            self.unite(row, begin, outer);
        }
        if let Some(paths) = &mut self.paths {
            paths.begin(begin, outer);
        }
        Frame { row, rows_open: rows_open.with(row), launched_ns: begin.launched_ns }
    }

    #[inline(always)]
    fn end(&mut self, thread: ThreadId, range: Open<Frame>, end: Ns, around: Around<'_, Frame>) {
        let (row, duration) = (range.frame.row, end - range.start);
        let now = Clocks(end, around.launched_ns);
        let Clocks(time, launched) = if self.is_united(thread, &range) {
            self.unions.end(thread, row, range.serial, now)
        } else {
            now - Clocks(range.start, range.frame.launched_ns)
        };
        let stats = &mut self.stats[row as usize];
        stats.add(duration, range.self_ns);
        if time != duration {
            stats.repeated += i128::from(duration - time);
        }
        if range.device_ns != 0 {
            let repeated = (range.launched_inside(around.launched_ns) - launched).max(0);
            stats.device += i128::from(range.device_ns - repeated);
            stats.own_device += i128::from(range.self_device_ns);
        }
        if self.has_exceptions {
            self.set_apart(thread, &range, end, around.outer);
        }
        if let Some(paths) = &mut self.paths {
            paths.end(thread, &range, end, &around);
        }
    }

    fn forget(&mut self, thread: ThreadId, range: Open<Frame>, around: Around<'_, Frame>) {
        if self.is_united(thread, &range) {
            self.unions.forget(thread, range.frame.row, range.serial);
        }
        if self.has_exceptions {
            self.set_apart(thread, &range, range.start, around.outer);
        }
        if let Some(paths) = &mut self.paths {
            paths.forget(thread, &range, &around);
        }
    }

    #[inline(always)]
    fn try_leaf(&mut self, begin: Begin<'_>, end: Ns, outer: &[Open<Frame>]) -> bool {
        let row = self.title_of[begin.name.0 as usize];
        let is_plain = self.only_titles && !rows_open(outer).may_hold(row);
        if is_plain {
            self.stats[row as usize].add(end - begin.start, end - begin.start);
        }
        is_plain
    }

    #[inline(always)]
    fn try_lone_work(&mut self, begin: Begin<'_>, end: Ns) -> bool {
        let is_plain = self.try_leaf(begin, end, &[]);
        if is_plain {
            *self.not_of_host[begin.thread.0 as usize].get_or_insert(0) += end - begin.start;
        }
        is_plain
    }

    #[inline(always)]
    fn sums(&mut self, outer: &[Open<Frame>]) -> Option<(impl Sums, RowSet)> {
        self.only_titles
            .then(|| (ByTitle { title_of: &self.title_of, stats: &mut self.stats }, rows_open(outer)))
    }

    fn cost(&mut self, thread: ThreadId, range: &Open<Frame>, cost: Cost) {
        (self.has_exceptions, self.has_costs) = (true, true);
        self.work.begin(thread, range, cost);
    }

    fn cut_off(&mut self, thread: ThreadId, serial: u64, shed_ns: Ns) {
        self.cut_off.insert((thread, serial), shed_ns);
    }

    fn unfinished(&mut self, thread: ThreadId, range: Open<Frame>, end: Ns, outer: &[Open<Frame>]) {
        if let Some(paths) = &mut self.paths {
            paths.unfinished(thread, &range, end);
        }
        let shed_ns = self.cut_off.get(&(thread, range.serial)).copied().unwrap_or(0);
        let so_far = (end - range.start).saturating_add(self.shed_ns(shed_ns));
        self.still_open(range.name, thread, so_far, Some(outer.len()));
    }

    fn async_range(&mut self, range: AsyncRange) {
        if !range.finished {
            let so_far = (range.end - range.start).saturating_add(self.shed_ns(range.shed_ns));
            return self.still_open(range.name, range.thread, so_far, None);
        }
        let number = range.args.as_ref().and_then(|args| args.get(LOCATION_KEY)?.as_u64());
        let location = number.and_then(|number| (number as u32).try_into().ok());
        let key =
            (self.title_of[range.name.0 as usize], self.group_of(range.thread, range.start, None, location));
        let stats = self.async_stats.entry(key).or_default();
        stats.add(range.end - range.start, 0);
        stats.device += i128::from(range.device_ns);
    }

    fn device_work(&mut self, work: DeviceWork) {
        self.device_ns += i128::from(work.end - work.start);
        self.work.device_work(&work);
    }

    fn sample(&mut self, sample: Sample, outer: &[Open<Frame>]) {
        let Some(samples) = &mut self.samples else { return };
        samples.add(&sample);
        if let Some(paths) = &mut self.paths {
            samples.hang(&sample, paths.innermost(sample.thread, outer));
        }
    }

    fn mark(&mut self, at: Point, _: Option<Box<Args>>) {
        *self.marks.entry(at.name).or_default() += 1;
    }

    fn counter(&mut self, at: Point, value: f64) {
        let sample = CounterStats { count: 1, min: value, max: value, last: value, last_at: at.time };
        self.counters.entry(at.name).and_modify(|stats| stats.merge(sample)).or_insert(sample);
    }
}
