//! Plays an imported trace to a timeline, a thread at a time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use super::args_file::{ArgsFile, Reader};
use super::launches::{Attribution, Lanes, Launches};
use super::pairing::AsyncSpan;
use super::{Details, Flows, Lineage, Samples, Shelved, Span, StepSpan};
use crate::model::life::{Life, Sampling};
use crate::model::samples::Sample;
use crate::model::sink::{AsyncRange, Point, Sink};
use crate::model::{Args, Catalog, Error, Interner, Kind, Ns, Role, ThreadId, cancel};
use crate::timeline::{Stack, Timeline};

pub struct Table {
    /// By thread, and then by start, a parent before its children. A span's place among all of its thread is its key.
    pub(super) lanes: Vec<Vec<Span>>,
    pub(super) shelved: Shelved,
    pub(super) async_spans: Vec<AsyncSpan>,
    pub(super) marks: Vec<(Point, u32)>,
    pub(super) counters: Vec<(Point, f64, u32)>,
    pub(super) samples: Samples,
    pub sampling: Option<Sampling>,
    /// What our export has kept of a recorded process, with the time of its last event.
    pub life: Option<(Life, Ns)>,
    pub(super) flows: Flows,
    pub(super) launches: Launches,
    pub step_spans: Vec<StepSpan>,
    /// The last time in the trace.
    pub end: Ns,
    pub(super) details: Arc<Details>,
    pub(super) lineage: Lineage,
    /// For each event that began a range, the one that ended it.
    pub(super) ends: Interner<u32, u32>,
}

/// The end of a range. They are ordered as they are played: of those at one time, the innermost first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct End {
    time: Ns,
    key: Reverse<u64>,
    /// The device time that the range has as a step.
    of_step: Option<Ns>,
}

/// The ends to come on one thread.
#[derive(Default)]
struct Ends {
    /// The next one last. Nearly all ranges nest, and need no heap.
    nested: Vec<End>,
    crossing: BinaryHeap<Reverse<End>>,
}

impl Ends {
    #[inline(always)]
    fn push(&mut self, end: End) {
        match self.nested.last() {
            Some(next) if next.time < end.time => self.crossing.push(Reverse(end)),
            _ => self.nested.push(end),
        }
    }

    #[inline(always)]
    fn pop_until(&mut self, time: Ns) -> Option<End> {
        match self.crossing.peek() {
            Some(Reverse(end)) if end.time <= time && self.nested.last().is_none_or(|next| end < next) => {
                self.crossing.pop().map(|Reverse(end)| end)
            }
            _ => self.nested.pop_if(|end| end.time <= time),
        }
    }
}

struct Player<'a, 'sink, S> {
    events: &'a Table,
    catalog: &'a Catalog,
    timeline: &'a mut Timeline<'sink, S>,
    attribution: Attribution<'a>,
    wants_shapes: bool,
    wants_costs: bool,
    reader: Option<Reader<'a>>,
    /// For a sink that needs details, the marks that are yet to come, by thread and time from the back.
    marks_inside: Option<Vec<(Point, u32)>>,
    /// Those of the thread at hand that are yet to come.
    samples: &'a [Sample],
}

impl Table {
    fn threads(&self) -> impl Iterator<Item = ThreadId> + use<> {
        (0..self.lanes.len() as u32).map(ThreadId)
    }

    /// The scoped ranges, a thread at a time.
    pub(super) fn ranges(&self) -> impl Iterator<Item = (ThreadId, Span)> {
        let of = |(thread, lane): (_, _)| self.shelved.ranges(thread, lane).map(move |span| (thread, span));
        self.threads().zip(self.lanes.iter().map(Vec::as_slice)).flat_map(of)
    }

    pub(super) fn marks(&self) -> impl Iterator<Item = (Point, u32)> {
        self.marks.iter().copied().chain(self.threads().flat_map(|thread| self.shelved.marks(thread)))
    }

    pub(super) fn counters(&self) -> impl Iterator<Item = (Point, f64)> {
        let held = self.counters.iter().map(|&(at, value, _)| (at, value));
        held.chain(self.threads().flat_map(|thread| self.shelved.counters(thread)))
    }

    pub fn replay<S: Sink>(&self, catalog: &Catalog, timeline: &mut Timeline<'_, S>) -> Result<(), Error> {
        let needs = timeline.sink.needs();
        if needs.args {
            self.flows.arrows.iter().for_each(|&flow| timeline.flow(flow));
            timeline.health.note_counted("loose_flows", self.flows.loose, "arrows with only one end in the file, as Kineto writes for calls that launch nothing, were left out");
        }
        if needs.shapes && self.details.shapes.keys().all(|shape| shape == "[]") {
            timeline.health.note_counted("no_shapes", 1, no_shapes_note(catalog));
        }
        let lanes = Lanes { held: &self.lanes, shelved: &self.shelved, catalog };
        let has_launches = !timeline.sink.ignores_launches();
        let mut player = Player {
            events: self,
            catalog,
            attribution: Attribution::new(&self.launches, lanes, timeline.window.clone(), has_launches),
            timeline,
            wants_shapes: needs.shapes,
            wants_costs: needs.costs,
            samples: &[],
            reader: self.details.args.as_ref().filter(|_| needs.keeps_args()).map(ArgsFile::reader),
            marks_inside: needs.details.then(|| {
                let mut marks = Vec::from_iter(self.marks());
                marks.sort_unstable_by_key(|&(at, event)| Reverse((at.thread, at.time, event)));
                marks
            }),
        };
        for (thread, spans) in (0..).map(ThreadId).zip(&self.lanes) {
            player.samples = if needs.samples { self.samples.of(thread) } else { &[] };
            player.play_lane(thread, spans)?;
        }
        player.play_points()?;
        player.attribution.report(player.timeline.sink);
        let text = "events with over a million values as arguments have them as one text, `json`";
        player.timeline.health.note_counted(
            "arguments_as_text",
            player.reader.map_or(0, |reader| reader.kept_as_text),
            text,
        );
        self.shelved.0.check()
    }
}

impl<'a, S: Sink> Player<'a, '_, S> {
    fn play_lane(&mut self, thread: ThreadId, spans: &[Span]) -> Result<(), Error> {
        if self.timeline.sink.ignores_thread(thread) {
            return Ok(());
        }
        let events = self.events;
        let mut stack = Stack::new(thread);
        let has_launches = !self.timeline.sink.ignores_launches();
        let mut launches = events.launches.on(thread).take_while(|_| has_launches).peekable();
        let first_step = events.step_spans.partition_point(|step| step.thread < thread);
        let steps = events.step_spans[first_step..].iter().take_while(|step| step.thread == thread);
        let mut steps = steps.peekable();
        let mut ends = Ends::default();
        let mut too_late = None;
        let mut ranges = events.shelved.ranges(thread, spans);
        // A sink takes only a plain range in one go.
        let is_plain = self.reader.is_none() && self.marks_inside.is_none() && !self.wants_shapes;
        let is_stream = self.catalog[thread].stream.is_some();
        for key in 0.. {
            let Some(span) = ranges.next() else { break };
            if span.start >= self.timeline.window.end {
                too_late = Some(span.name);
                break;
            }
            cancel::check_at(key)?;
            let launch = launches.next_if(|(_, call)| call.key == key);
            let step = steps.next_if(|step| spans[step.index] == span);
            if self.timeline.sink.ignores_name(span.name) {
                continue;
            }
            while let Some(end) = ends.pop_until(span.start) {
                self.end(&mut stack, end)?;
            }
            self.play_inside(&stack, span.start.saturating_sub(1))?;
            let cost = events.details.cost(span.event).filter(|_| self.wants_costs);
            let role = self.catalog[span.name].role;
            let role = if has_launches { role } else { role.section() };
            let is_leaf = (is_plain && cost.is_none() && launch.is_none() && step.is_none())
                && role == if is_stream { Role::Device } else { Role::Host }
                && self.samples.first().is_none_or(|next| span.end < next.end.min(self.timeline.window.end))
                && ends.crossing.is_empty()
                && ends.nested.last().is_none_or(|outer| span.end <= outer.time)
                && ranges.go_on_from(span.end);
            let is_done = match is_stream {
                true => is_leaf && self.timeline.lone_work(&mut stack, span.name, span.start, span.end),
                false => is_leaf && self.timeline.leaf(&mut stack, span.name, span.start, span.end),
            };
            if is_done {
                continue;
            }
            self.timeline.begin(&mut stack, key, span.name, span.start, self.shape(&span));
            if self.reader.is_some()
                && span.end >= self.timeline.window.start
                && let Some(range) = stack.innermost(key)
            {
                range.args = self.args(span.event)?;
            }
            if cost.is_some() {
                self.timeline.cost(&mut stack, key, cost.copied());
            }
            if let Some((launch, _)) = launch {
                self.attribution.launch(self.timeline.sink, &mut stack, launch);
            }
            let of_step = step.map(|_| self.attribution.launched_in(thread, span.start..span.end));
            ends.push(End { time: span.end, key: Reverse(key), of_step });
        }
        while let Some(end) = ends.pop_until(Span::OPEN - 1) {
            self.end(&mut stack, end)?;
        }
        self.play_inside(&stack, Ns::MAX)?;
        if let Some(next) = too_late {
            self.timeline.skip_to_end(&mut stack, next);
        }
        self.timeline.leave_open(&mut stack, events.end, |_| true);
        Ok(())
    }

    /// Plays the samples and marks that are told with the ranges around them.
    #[inline(always)]
    fn play_inside(&mut self, stack: &Stack<S::Frame>, until: Ns) -> Result<(), Error> {
        while let [sample, later @ ..] = self.samples
            && sample.end.min(self.timeline.window.end) <= until
        {
            self.timeline.sample(*sample, &stack.ranges);
            self.samples = later;
        }
        let is_due = |(at, _): &mut (Point, u32)| at.thread == stack.thread() && at.time <= until;
        while let Some((at, event)) = self.marks_inside.as_mut().and_then(|marks| marks.pop_if(is_due)) {
            let args = self.args(event)?;
            self.timeline.mark(at, args, &stack.ranges);
        }
        Ok(())
    }

    #[inline(always)]
    fn end(
        &mut self,
        stack: &mut Stack<S::Frame>,
        End { time, key: Reverse(key), of_step }: End,
    ) -> Result<(), Error> {
        self.play_inside(stack, time)?;
        if let Some(device_ns) = of_step
            && let Some(step) = stack.find(key)
        {
            step.device_ns = step.device_ns.max(device_ns);
        }
        self.timeline.end(stack, key, time);
        Ok(())
    }

    fn play_points(&mut self) -> Result<(), Error> {
        let events = self.events;
        for &AsyncSpan { start: Point { name, thread, time: start }, end, event } in &events.async_spans {
            let (args, finished) = (self.args(event)?, end.is_some());
            let end = end.unwrap_or(events.end);
            let device_ns = self.attribution.launched_by(thread, start..end);
            self.timeline.async_range(AsyncRange {
                name,
                thread,
                start,
                end,
                finished,
                device_ns,
                shed_ns: 0,
                args,
            });
        }
        for (at, event) in self.marks_inside.is_none().then(|| events.marks()).into_iter().flatten() {
            let args = self.args(event)?;
            self.timeline.mark(at, args, &[]);
        }
        events.counters().for_each(|(at, value)| self.timeline.counter(at, value));
        Ok(())
    }

    fn args(&mut self, event: u32) -> Result<Option<Box<Args>>, Error> {
        let Some(reader) = &mut self.reader else { return Ok(None) };
        cancel::check()?;
        let mut args = reader.args(event)?;
        if let Some(&end) = self.events.ends.get(&event) {
            args.extend(reader.args(end)?);
        }
        Ok((!args.is_empty()).then(|| Box::new(args)))
    }

    fn shape(&self, span: &Span) -> Option<&'a str> {
        let shape =
            (*self.events.details.shape_of.get(span.event as usize).filter(|_| self.wants_shapes)?)?;
        self.events.details.shapes.get_index(shape as usize).map(|(shape, ())| shape.as_str())
    }
}

/// The note that counts the traces without shapes, with the remedy where one is known.
fn no_shapes_note(catalog: &Catalog) -> &'static str {
    if catalog.names.iter().any(|name| name.facts.kind == Kind::Operator) {
        "traces that hold no input shapes (PyTorch writes them with record_shapes=True)"
    } else {
        "traces that hold no input shapes"
    }
}
