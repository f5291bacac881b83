//! The report's sink: hands each event to the flame graph, the timeline, the slowest calls and the counters.

use super::counters::Samples;
use super::flame::{Flame, Place};
use super::leaves::Leaves;
use super::operators::Contest;
use super::painter::Painter;
use super::partial::{Names, Partial};
use crate::Trace;
use crate::model::{Name, NameId, Ns, Role, ThreadId, number_of};
use crate::sink::{Around, AsyncRange, Begin, Open, Point, Sink};

/// How many levels of outer ranges the timeline draws above a thread.
const OUTER_LEVELS: usize = 3;

/// What is needed of a name for each of its ranges.
#[derive(Clone, Copy)]
struct Known {
    role: Role,
    also_annotates: bool,
    /// Its name in the flame graph.
    frame: u32,
    /// The parent under which it last began, and its own place there.
    last_path: Option<(Place, Place)>,
}

#[inline(always)]
fn innermost_place(open: &[Open<Place>]) -> Place {
    open.last().map_or(Place::ROOT, |range| range.frame)
}

pub struct Collector<'a> {
    trace: &'a Trace,
    /// Those of the catalog come first, with their own numbers.
    names: Names,
    /// By name.
    known: Vec<Known>,
    /// By thread, the time up to which its lane is painted.
    painted: Vec<Ns>,
    flame: Flame,
    leaves: Leaves,
    painter: Painter,
    contest: Contest,
    samples: Samples<'a>,
}

impl<'a> Collector<'a> {
    pub fn new(trace: &'a Trace) -> Self {
        let catalog = &trace.catalog;
        let key = |name: &Name| ((name.name.clone(), name.category.clone()), name.role);
        let mut names: Names = catalog.names.iter().map(key).collect();
        let known = |(id, name): (u32, &Name)| {
            // A name for each step would split the flame graph into as many copies.
            let frame = match name.name.starts_with("ProfilerStep#") {
                true => number_of(&mut names, ("ProfilerStep*".into(), name.category.clone()), || name.role),
                false => id,
            };
            Known { role: name.role, also_annotates: name.also_annotates, frame, last_path: None }
        };
        Self {
            trace,
            known: (0..).zip(&catalog.names).map(known).collect(),
            leaves: Leaves::new(names.len()),
            names,
            painted: vec![Ns::MIN; catalog.threads.len()],
            flame: Flame::default(),
            painter: Painter::new(trace),
            contest: Contest::new(catalog.names.len()),
            samples: Samples::new(trace),
        }
    }

    pub fn finish(mut self) -> Partial {
        self.leaves.finish(&mut self.flame);
        Partial {
            traces: 1,
            names: self.names,
            flame: self.flame,
            grid: self.painter.finish(),
            slowest: self.contest.finish(self.trace),
            counters: self.samples.finish(),
        }
    }

    /// Whether a lane is busy during a range of this name.
    #[inline(always)]
    fn is_work(&self, name: NameId) -> bool {
        !matches!(self.known[name.0 as usize].role, Role::Wrapper | Role::DeviceRange)
    }

    #[inline(always)]
    fn innermost_work(&self, open: &[Open<Place>]) -> Option<NameId> {
        open.iter().rev().map(|range| range.name).find(|&name| self.is_work(name))
    }

    /// Gives the thread's time up to `now` to `running`.
    #[inline(always)]
    fn paint(&mut self, thread: ThreadId, running: Option<NameId>, now: Ns) {
        let since = std::mem::replace(&mut self.painted[thread.0 as usize], now);
        if let Some(name) = running {
            self.painter.paint(thread, name, since..now);
        }
    }

    #[inline(always)]
    fn close(&mut self, thread: ThreadId, range: &Open<Place>, end: Ns, around: [&[Open<Place>]; 2]) {
        let [outer, crossing] = around;
        let running = (self.innermost_work(crossing))
            .or(self.is_work(range.name).then_some(range.name))
            .or_else(|| self.innermost_work(outer));
        self.paint(thread, running, end);
        if outer.len() < OUTER_LEVELS && self.painter.is_visible(end - range.start) {
            let is_outer = match self.known[range.name.0 as usize].role {
                Role::Host | Role::Runtime => range.self_ns < end - range.start,
                Role::DeviceRange => true,
                Role::Device | Role::Wrapper => false,
            };
            if is_outer {
                self.painter.outline(thread, range.name, outer.len(), range.start..end);
            }
        }
    }

    #[inline(always)]
    fn place(&mut self, name: NameId, outer: &[Open<Place>]) -> Place {
        let parent = innermost_place(outer);
        let known = &mut self.known[name.0 as usize];
        match known.last_path {
            Some((last_parent, place)) if last_parent == parent => place,
            _ if known.role.section() != Role::Host => parent,
            _ => known.last_path.insert((parent, self.flame.child(parent, known.frame))).1,
        }
    }

    #[inline(always)]
    fn is_on_host(&self, name: NameId, thread: ThreadId) -> bool {
        let Known { role, also_annotates, .. } = self.known[name.0 as usize];
        matches!(role, Role::Host | Role::Runtime)
            && !(also_annotates && self.trace.catalog.is_annotation(name, thread))
    }
}

impl Sink for Collector<'_> {
    type Frame = Place;

    #[inline(always)]
    fn begin(&mut self, begin: Begin<'_>, outer: &[Open<Place>]) -> Place {
        self.paint(begin.thread, self.innermost_work(outer), begin.start);
        self.place(begin.name, outer)
    }

    #[inline(always)]
    fn end(&mut self, thread: ThreadId, range: Open<Place>, end: Ns, around: Around<'_, Place>) {
        self.close(thread, &range, end, [around.outer, around.crossing]);
        if self.is_on_host(range.name, thread) {
            self.flame.add(range.frame, range.self_ns, range.self_device_ns);
        }
        self.contest.enter(range.name, false, thread, range.start..end);
    }

    #[inline(always)]
    fn try_leaf(&mut self, begin: Begin<'_>, end: Ns, outer: &[Open<Place>]) -> bool {
        let Begin { name, thread, start, .. } = begin;
        let is_work = self.is_work(name);
        if is_work {
            self.paint(thread, self.innermost_work(outer), start);
            self.paint(thread, Some(name), end);
            if self.is_on_host(name, thread) {
                let frame = self.known[name.0 as usize].frame;
                self.leaves.add(&mut self.flame, innermost_place(outer), frame, end - start);
            }
            self.contest.enter(name, false, thread, start..end);
        }
        is_work
    }

    fn unfinished(&mut self, thread: ThreadId, range: Open<Place>, end: Ns, outer: &[Open<Place>]) {
        self.close(thread, &range, end, [outer, &[]]);
    }

    fn async_range(&mut self, range: AsyncRange) {
        if range.finished {
            self.contest.enter(range.name, true, range.thread, range.start..range.end);
        }
    }

    fn counter(&mut self, at: Point, value: f64) {
        self.samples.add(at, value);
    }
}
