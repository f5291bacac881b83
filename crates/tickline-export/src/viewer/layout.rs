//! The sink behind both viewer formats: gives each range a track on which it nests strictly.
//!
//! A range is written when it ends, since only then are its length, its arguments and its overlaps known.
//! Viewers sort by time and keep the file's order on a tie, so that order matters only where a child starts
//! together with its parent. Such a begin is held until the parent's has been written.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;

use foldhash::HashMap;
use tickline_trace::Trace;
use tickline_trace::model::health::Health;
use tickline_trace::model::samples::Sample;
use tickline_trace::model::sink::{Around, AsyncRange, Begin, Flow, Open, Point, Sink};
use tickline_trace::model::{Args, NameId, Needs, Ns, Role, ThreadId, Window};

use super::arrows::Arrows;
use super::sampled::{Outlet, SampledLanes};
use super::tracks::{Ids, Purpose, SpareLanes, Track, Tracks};
use super::{Encoder, Event, Slice};
use crate::size_filter::{Item, SizeFilter, spacing};
use crate::{ExportError, Out};

/// Perfetto drops what is nested deeper than 512, without counting it. A mark takes a level too.
const MAX_VIEWER_DEPTH: usize = 500;

#[derive(Clone, Copy)]
struct Frame {
    /// The earliest end of a range on the main lane that this one began in. It has to end by then to nest.
    nests_until: Ns,
}

/// What the ranges that are still open mean for one that is written.
struct Others {
    /// One that has the same start.
    tied: Option<NameId>,
    /// The start of the first that began inside it.
    crossed_from: Option<Ns>,
}

/// Begins of one moment that wait for a parent's.
#[derive(Default)]
struct Held {
    /// Innermost first.
    begins: Vec<Vec<u8>>,
    /// One of their ranges has an end.
    has_ended: bool,
}

impl Held {
    fn release(self, out: &mut Vec<u8>) {
        self.begins.iter().rev().for_each(|begin| out.extend_from_slice(begin));
    }
}

#[derive(Default)]
struct ThreadState {
    overlaps: SpareLanes,
    async_lanes: SpareLanes,
    /// The start of the latest range that was left open on the main lane. It would take any outer one's end.
    left_open_at: Option<Ns>,
    last_mark: Option<Ns>,
    /// Times in order and apart. What began in one has its `nests_until` already.
    crossed: Vec<Range<Ns>>,
}

impl ThreadState {
    /// Tells those of `crossing` that began in `inside`, which ends now on the main lane, each only once.
    fn cross(&mut self, crossing: &mut [Open<Frame>], inside: Range<Ns>) {
        let mut tell = |starts: Range<Ns>| {
            let first = crossing.partition_point(|later| later.start < starts.start);
            for later in crossing[first..].iter_mut().take_while(|later| later.start < starts.end) {
                later.frame.nests_until = later.frame.nests_until.min(inside.end);
            }
        };
        let mut until = inside.end;
        while let Some(told) = self.crossed.pop_if(|told| told.end > inside.start) {
            tell(told.end..until);
            until = told.start;
        }
        tell(inside.start..until);
        self.crossed.push(inside.start.min(until)..inside.end);
    }
}

struct Layout<'a, 'out, E> {
    trace: &'a Trace,
    encoder: &'a mut E,
    size_filter: &'a mut SizeFilter,
    tracks: Tracks<'a>,
    arrows: Arrows,
    sampled: SampledLanes,
    threads: Vec<ThreadState>,
    last_samples: HashMap<(ThreadId, NameId), Ns>,
    held: BTreeMap<(ThreadId, Ns), Held>,
    moved: u64,
    at_start: Vec<u8>,
    pending: Vec<u8>,
    out: Out<'out>,
    written: io::Result<()>,
}

pub fn write(
    trace: &Trace,
    window: Window,
    encoder: &mut impl Encoder,
    ids: &mut Ids,
    size_filter: &mut SizeFilter,
    out: Out<'_>,
) -> Result<Health, ExportError> {
    let mut layout = Layout {
        trace,
        encoder,
        size_filter,
        tracks: Tracks::new(trace, ids),
        arrows: Arrows::default(),
        sampled: SampledLanes::default(),
        threads: trace.catalog.threads.iter().map(|_| ThreadState::default()).collect(),
        last_samples: HashMap::default(),
        held: BTreeMap::new(),
        moved: 0,
        at_start: Vec::new(),
        pending: Vec::new(),
        out,
        written: Ok(()),
    };
    let (mut health, activities) = trace.replay_threads(window, &mut layout)?;
    if !trace.has_ranges_for_steps() {
        layout.write_steps(window);
    }
    layout.finish(&mut health, &activities.window)?;
    Ok(health)
}

fn event<'a>(trace: &'a Trace, at: Point, track: Track, args: Option<&'a Args>) -> Event<'a> {
    Event { name_id: at.name, name: &trace.catalog[at.name], track, time: at.time, args }
}

/// What is still open is kept longest: it is often what a reader has come for.
fn length(start: Ns, end: Option<Ns>) -> Ns {
    end.map_or(Ns::MAX, |end| end - start)
}

impl<E: Encoder> Layout<'_, '_, E> {
    fn admits(&mut self, item: Item, length: Ns) -> bool {
        self.written.is_ok() && self.size_filter.admits(item, length)
    }

    fn flush(&mut self) {
        if self.written.is_ok() {
            self.written = self.out.write_all(&self.pending);
        }
        self.pending.clear();
    }

    /// Writes the bytes of an item that the size_filter admitted.
    fn emit(&mut self, length: Ns) {
        self.size_filter.weigh(length, self.pending.len());
        self.flush();
    }

    /// Writes a scoped range, and says whether it went to the main lane.
    fn scoped(&mut self, thread: ThreadId, range: &Open<Frame>, end: Option<Ns>, others: Others) -> bool {
        let (start, length) = (range.start, length(range.start, end));
        let innermost_until = others.crossed_from.or(end).unwrap_or(Ns::MAX);
        let most_arrows = self.most_arrows(range.name, length, others.tied);
        let ends = self.arrows.claim(thread, start, innermost_until, most_arrows);
        let lane = self.admits(Item::Range, length).then(|| self.lane(thread, range, end));
        if let Some(lane) = lane {
            let track = self.tracks.of_thread(thread, lane, self.encoder, &mut self.pending);
            let arrows: Vec<u64> = ends.into_iter().map(|end| self.arrows.tie(end, track)).collect();
            let at = Point { name: range.name, thread, time: start };
            let begin = event(self.trace, at, track, range.args.as_deref());
            self.encoder.slice(Slice { begin, end, arrows: &arrows }, &mut self.at_start, &mut self.pending);
            let bytes = self.at_start.len() + self.pending.len() + arrows.len() * E::ARROW_END_BYTES;
            self.size_filter.weigh(length, bytes);
        }
        let is_on_main = lane == Some(Purpose::Main);
        if is_on_main && others.tied.is_some() {
            let held = self.held.entry((thread, start)).or_default();
            held.begins.push(std::mem::take(&mut self.at_start));
            held.has_ended |= end.is_some();
        }
        self.pending.append(&mut self.at_start);
        if others.tied.is_none()
            && let Some(children) = self.held.remove(&(thread, start))
        {
            children.release(&mut self.pending);
        }
        self.flush();
        is_on_main
    }

    fn lane(&mut self, thread: ThreadId, range: &Open<Frame>, end: Option<Ns>) -> Purpose {
        let (state, start) = (&mut self.threads[thread.0 as usize], range.start);
        let is_read_right = match end {
            Some(_) => state.left_open_at.is_none_or(|left_open| start > left_open),
            None => {
                E::KEEPS_ORDER_OF_TIES || !self.held.get(&(thread, start)).is_some_and(|held| held.has_ended)
            }
        };
        if !is_read_right || end.unwrap_or(Ns::MAX) > range.frame.nests_until {
            self.moved += 1;
            return Purpose::Overlap(state.overlaps.book(start, end));
        }
        if end.is_none() {
            state.left_open_at = state.left_open_at.max(Some(start));
        }
        Purpose::Main
    }

    /// With coarse times, a range can seem to lie in the next of its kind. Each piece of device work then has
    /// one arrow, and another range of no length leaves them to the longer one.
    fn most_arrows(&self, name: NameId, length: Ns, tied: Option<NameId>) -> usize {
        let role = self.trace.catalog[name].role;
        match tied.filter(|&tied| self.trace.catalog[tied].role == role) {
            Some(_) if role == Role::Device => 1,
            Some(_) if length == 0 => 0,
            _ => usize::MAX,
        }
    }

    fn write_steps(&mut self, window: Window) {
        let on_host = self.trace.catalog.threads.iter().position(|thread| thread.stream.is_none());
        let host_thread = on_host.map(|index| ThreadId(index as u32));
        for step in self.trace.steps_in(window) {
            if self.admits(Item::Step, step.end - step.start) {
                let track =
                    self.tracks.of_process(host_thread, Purpose::Steps, self.encoder, &mut self.pending);
                self.encoder.step(step, track, &mut self.pending);
                self.emit(step.end - step.start);
            }
        }
    }

    fn finish(mut self, health: &mut Health, window: &Range<Ns>) -> io::Result<()> {
        // Their parents were lost to damage, or ended as the window began.
        for children in std::mem::take(&mut self.held).into_values() {
            children.release(&mut self.pending);
            self.flush();
        }
        let Self { encoder, tracks, size_filter, pending: out, sampled, .. } = &mut self;
        std::mem::take(sampled).finish(&mut Outlet { encoder: &mut **encoder, tracks, size_filter, out });
        self.flush();
        let arrows = std::mem::take(&mut self.arrows);
        for (id, flow, from, to) in arrows.tied() {
            let (from, to) = (event(self.trace, flow.from, from, None), event(self.trace, flow.to, to, None));
            self.encoder.arrow(id, from, to, &mut self.pending);
            self.flush();
        }
        self.encoder.leave(self.trace, health, window, &mut self.pending);
        self.flush();
        health.note_counted(
            "extra_lanes",
            self.moved,
            "ranges that a viewer could not nest were put on extra lanes",
        );
        health.note_counted("loose_flows", arrows.loose(), "flows with an end in no range were left out");
        self.written
    }
}

impl<E: Encoder> Sink for Layout<'_, '_, E> {
    type Frame = Frame;

    fn needs(&self) -> Needs {
        E::NEEDS
    }

    fn begin(&mut self, begin: Begin<'_>, _: &[Open<Frame>]) -> Frame {
        Frame { nests_until: if begin.depth < MAX_VIEWER_DEPTH { Ns::MAX } else { Ns::MIN } }
    }

    fn end(&mut self, thread: ThreadId, range: Open<Frame>, end: Ns, around: Around<'_, Frame>) {
        let mut neighbours = around.outer.last().into_iter().chain(around.crossing.first());
        let tied = neighbours.find(|other| other.start == range.start).map(|other| other.name);
        // One that begins with this range holds it, and one that begins at its end follows it.
        let later = &around.crossing[around.crossing.partition_point(|later| later.start <= range.start)..];
        let crossed_from = later.iter().find(|later| later.is_open()).map(|later| later.start);
        if self.scoped(thread, &range, Some(end), Others { tied, crossed_from })
            && crossed_from.is_some_and(|start| start < end)
        {
            self.threads[thread.0 as usize].cross(around.crossing, range.start + 1..end);
        }
    }

    fn unfinished(&mut self, thread: ThreadId, range: Open<Frame>, _: Ns, outer: &[Open<Frame>]) {
        let tied = outer.last().filter(|parent| parent.start == range.start).map(|parent| parent.name);
        self.scoped(thread, &range, None, Others { tied, crossed_from: None });
    }

    fn async_range(&mut self, range: AsyncRange) {
        let AsyncRange { name, thread, start, .. } = range;
        let end = range.finished.then_some(range.end);
        if self.admits(Item::Range, length(start, end)) {
            let lane = Purpose::Async(self.threads[thread.0 as usize].async_lanes.book(start, end));
            let track = self.tracks.of_thread(thread, lane, self.encoder, &mut self.pending);
            let begin = event(self.trace, Point { name, thread, time: start }, track, range.args.as_deref());
            self.encoder.slice(Slice { begin, end, arrows: &[] }, &mut self.at_start, &mut self.pending);
            self.pending.append(&mut self.at_start);
            self.emit(length(start, end));
        }
    }

    fn sample(&mut self, sample: Sample, _: &[Open<Frame>]) {
        let Self { trace, encoder, tracks, size_filter, pending: out, sampled, .. } = self;
        sampled.add(trace, &sample, &mut Outlet { encoder: &mut **encoder, tracks, size_filter, out });
        self.flush();
        // Some of them would give wrong figures, so a file that has to be thinned gets none.
        if self.size_filter.is_open() {
            self.size_filter.count_kept(Item::Original);
            self.encoder.keep(self.trace, &sample, &mut self.pending);
            self.emit(0);
        } else {
            self.size_filter.count_dropped(Item::Original, 0);
        }
    }

    fn flow(&mut self, flow: Flow) {
        self.arrows.add(E::arrow_id(self.tracks.ids.uuid(), &self.trace.catalog[flow.from.name]), flow);
    }

    fn mark(&mut self, at: Point, args: Option<Box<Args>>) {
        let length = spacing(self.threads[at.thread.0 as usize].last_mark.replace(at.time), at.time);
        if self.admits(Item::Mark, length) {
            let track = self.tracks.of_thread(at.thread, Purpose::Main, self.encoder, &mut self.pending);
            self.encoder.mark(event(self.trace, at, track, args.as_deref()), &mut self.pending);
            self.emit(length);
        }
    }

    fn counter(&mut self, at: Point, value: f64) {
        let length = spacing(self.last_samples.insert((at.thread, at.name), at.time), at.time);
        if self.admits(Item::Sample, length) {
            let thread = Some(at.thread);
            let track =
                self.tracks.of_process(thread, Purpose::Counter(at.name), self.encoder, &mut self.pending);
            self.encoder.counter(event(self.trace, at, track, None), value, &mut self.pending);
            self.emit(length);
        }
    }
}
