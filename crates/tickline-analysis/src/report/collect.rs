//! The report's sink: hands each event to the flame graph, the timeline, the slowest calls and the counters.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;

use foldhash::HashMap;
use tickline_trace::Trace;
use tickline_trace::model::samples::Sample;
use tickline_trace::model::sink::{Around, AsyncRange, Begin, DeviceWork, Open, Point, Sink, outwards};
use tickline_trace::model::{Name, NameId, Needs, Ns, Role, ThreadId, intern};

use super::counters::Samples;
use super::flame::{Flame, Place};
use super::leaves::Leaves;
use super::operators::Contest;
use super::painter::Painter;
use super::partial::{Names, Partial};
use super::strips;
use crate::calls;
use crate::common::call_stacks::CallStacks;

/// How many levels of outer ranges the timeline draws above a thread.
const OUTER_LEVELS: usize = 3;

/// What is needed of a name for each of its ranges.
#[derive(Clone, Copy)]
struct Known {
    role: Role,
    /// Its name in the flame graph.
    frame: u32,
    /// The parent under which it last began, and its own place there.
    last_path: Option<(Place, Place)>,
}

impl Known {
    /// Whether a lane is busy during its ranges.
    #[inline(always)]
    fn is_work(&self) -> bool {
        !matches!(self.role, Role::Wrapper | Role::DeviceRange)
    }

    #[inline(always)]
    fn place_under(&mut self, parent: Option<Place>, flame: &mut Flame) -> Place {
        let parent = parent.unwrap_or(Place::ROOT);
        match self.last_path {
            Some((last_parent, place)) if last_parent == parent => place,
            _ if self.role.section() != Role::Host => parent,
            _ => self.last_path.insert((parent, flame.child(parent, self.frame))).1,
        }
    }
}

#[derive(Clone)]
struct Track {
    /// The time up to which it is painted.
    painted: Ns,
    /// By serial, the open ranges that are work. Until the thread has some other range, its stack will do.
    work: Option<BTreeMap<u64, NameId>>,
}

pub struct Collector<'a> {
    trace: &'a Trace,
    /// Those of the catalog come first, with their own numbers.
    names: Names,
    /// By name.
    known: Vec<Known>,
    /// By thread.
    lanes: Vec<Track>,
    stacks: CallStacks<Place>,
    flame: Flame,
    /// By id, where each launch was made, and how much of its work is still to be told.
    launches: HashMap<u64, (Place, Ns)>,
    leaves: Leaves,
    painter: Painter,
    contest: Contest,
    counters: Samples<'a>,
    calls: calls::Collector<'a>,
    strips: Option<strips::Collector<'a>>,
}

impl<'a> Collector<'a> {
    pub fn new(trace: &'a Trace) -> Self {
        let catalog = &trace.catalog;
        let key = |name: &Name| ((name.name.clone(), name.category.clone()), name.role);
        let mut names: Names = catalog.names.iter().map(key).collect();
        let known = |(id, name): (u32, &Name)| {
            // A name for each step would split the flame graph into as many copies.
            let frame = match name.facts.is_step {
                true => intern(
                    &mut names,
                    (
                        format!("{}*", name.name.trim_end_matches(|sign: char| !sign.is_alphabetic())),
                        name.category.clone(),
                    ),
                    || name.role,
                ),
                false => id,
            };
            Known { role: name.role, frame, last_path: None }
        };
        Self {
            trace,
            known: (0..).zip(&catalog.names).map(known).collect(),
            leaves: Leaves::new(names.len()),
            names,
            lanes: vec![Track { painted: Ns::MIN, work: None }; catalog.threads.len()],
            stacks: CallStacks::new(catalog.threads.len()),
            flame: Flame::default(),
            launches: HashMap::default(),
            painter: Painter::new(trace, catalog.names.len(), 1),
            contest: Contest::new(catalog.names.len()),
            counters: Samples::new(trace),
            calls: calls::Collector::new(trace),
            strips: strips::Collector::new(trace),
        }
    }

    pub fn finish(mut self) -> Partial {
        self.leaves.finish(&mut self.flame);
        self.flame.side_by_side = self.stacks.side_by_side;
        let mut grid = self.painter.finish();
        grid.trim();
        Partial {
            traces: 1,
            only_sampled: self.trace.has_only_samples().into(),
            names: self.names,
            flame: self.flame,
            calls: self.calls.finish(),
            grid,
            strips: self.strips.map(strips::Collector::finish).unwrap_or_default(),
            slowest: self.contest.finish(self.trace),
            counters: self.counters.finish(),
        }
    }

    /// Gives the thread's time up to `now` to its innermost work. `innermost` is its innermost range.
    #[inline(always)]
    fn paint(&mut self, thread: ThreadId, innermost: Option<&Open<()>>, now: Ns) {
        let lane = &mut self.lanes[thread.0 as usize];
        let since = std::mem::replace(&mut lane.painted, now);
        let running = match (&lane.work, innermost) {
            (Some(work), Some(range)) => work.range(..=range.serial).next_back().map(|(_, &name)| name),
            _ => innermost.map(|range| range.name),
        };
        if let Some(name) = running {
            self.painter.paint(thread, name, since..now);
        }
    }

    #[inline(always)]
    fn leave_lane(&mut self, thread: ThreadId, range: &Open<()>) {
        if let Some(work) = &mut self.lanes[thread.0 as usize].work {
            work.remove(&range.serial);
        }
    }

    #[inline(always)]
    fn close(&mut self, thread: ThreadId, range: &Open<()>, end: Ns, [outer, crossing]: [&[Open<()>]; 2]) {
        self.paint(thread, crossing.last().or(Some(range)), end);
        self.leave_lane(thread, range);
        if self.painter.is_visible(end - range.start)
            && let level @ ..OUTER_LEVELS = outwards(outer).take(OUTER_LEVELS).count()
        {
            let is_outer = match self.known[range.name.0 as usize].role {
                Role::Host | Role::Runtime => range.self_ns < end - range.start,
                Role::DeviceRange => true,
                Role::Device | Role::Wrapper => false,
            };
            if is_outer {
                self.painter.outline(thread, range.name, level, range.start..end);
            }
        }
    }

    #[inline(always)]
    fn is_on_host(&self, name: NameId) -> bool {
        self.known[name.0 as usize].role.section() == Role::Host
    }
}

impl Sink for Collector<'_> {
    type Frame = ();

    fn needs(&self) -> Needs {
        Needs { samples: true, ..Needs::NONE }
    }

    #[inline(always)]
    fn begin(&mut self, begin: Begin<'_>, outer: &[Open<()>]) {
        self.paint(begin.thread, outer.last(), begin.start);
        match (&mut self.lanes[begin.thread.0 as usize].work, self.known[begin.name.0 as usize].is_work()) {
            (Some(work), true) => drop(work.insert(begin.serial, begin.name)),
            (work @ None, false) => {
                *work = Some(outwards(outer).map(|range| (range.serial, range.name)).collect())
            }
            _ => {}
        }
        let child = |parent, name: NameId| self.known[name.0 as usize].place_under(parent, &mut self.flame);
        self.stacks.begin(begin, outer, child);
    }

    #[inline(always)]
    fn end(&mut self, thread: ThreadId, range: Open<()>, end: Ns, around: Around<'_, ()>) {
        self.close(thread, &range, end, [around.outer, around.crossing]);
        let child = |parent, name: NameId| self.known[name.0 as usize].place_under(parent, &mut self.flame);
        let parts = self.stacks.end(thread, &range, end, &around, child);
        if self.is_on_host(range.name) {
            parts.for_each(|part| self.flame.add(part));
        }
        self.contest.enter(range.name, false, thread, range.start..end);
    }

    fn forget(&mut self, thread: ThreadId, range: Open<()>, around: Around<'_, ()>) {
        self.leave_lane(thread, &range);
        let child = |parent, name: NameId| self.known[name.0 as usize].place_under(parent, &mut self.flame);
        self.stacks.forget(thread, &range, &around, child);
    }

    #[inline(always)]
    fn try_leaf(&mut self, begin: Begin<'_>, end: Ns, outer: &[Open<()>]) -> bool {
        let Begin { name, thread, start, .. } = begin;
        let is_work = self.known[name.0 as usize].is_work();
        if is_work {
            self.paint(thread, outer.last(), start);
            self.lanes[thread.0 as usize].painted = end;
            self.painter.paint(thread, name, start..end);
            if self.is_on_host(name) {
                let parent = self.stacks.innermost(thread, outer).unwrap_or(Place::ROOT);
                self.leaves.add(&mut self.flame, parent, self.known[name.0 as usize].frame, end - start);
            }
            self.contest.enter(name, false, thread, start..end);
        }
        is_work
    }

    fn unfinished(&mut self, thread: ThreadId, range: Open<()>, end: Ns, outer: &[Open<()>]) {
        self.close(thread, &range, end, [outer, &[]]);
        self.stacks.unfinished(thread, &range, end);
        self.calls.unfinished(thread, range.serial);
    }

    fn launch(&mut self, thread: ThreadId, id: u64, device_ns: Ns, open: &[Open<()>]) {
        if device_ns > 0 {
            self.launches.insert(id, (self.stacks.innermost(thread, open).unwrap_or(Place::ROOT), device_ns));
        }
    }

    fn device_work(&mut self, DeviceWork { name, start, end, launch, .. }: DeviceWork) {
        let Some(Entry::Occupied(mut launch)) = launch.map(|launch| self.launches.entry(launch.id)) else {
            return;
        };
        let (place, rest_ns) = launch.get_mut();
        self.flame.add_work(*place, self.known[name.0 as usize].frame, end - start);
        *rest_ns -= end - start;
        if *rest_ns <= 0 {
            launch.remove();
        }
    }

    fn sample(&mut self, sample: Sample, outer: &[Open<()>]) {
        let range =
            self.stacks.innermost(sample.thread, outer).filter(|&place| place.node() != Place::ROOT.node());
        self.calls.sample(&sample, outer, range.map(Place::node));
        self.strips.iter_mut().for_each(|strips| strips.sample(&sample));
    }

    fn async_range(&mut self, range: AsyncRange) {
        if range.finished {
            self.contest.enter(range.name, true, range.thread, range.start..range.end);
        }
    }

    fn counter(&mut self, at: Point, value: f64) {
        self.counters.add(at, value);
    }
}
