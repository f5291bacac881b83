//! What is kept of a file as it is read: a small record for each event, by kind, in the file's order.

use std::collections::{BTreeMap, TryReserveError};

use super::batch::{Batch, FlowPart, Item, Kind, Remark};
use super::locale::Evidence;
use super::spellings::Spelling;
use super::spool::Spool;
use super::value;
use crate::Error;
use crate::gpu::Class;
use crate::health::Health;
use crate::model::{NameId, Needs, Ns, Numbered, ThreadId, number_of};
use crate::sink::Point;
use crate::wording::quoted;

/// A value beside the events that is longer than this, such as an embedded system trace, is not kept.
const MAX_MEMBER_BYTES: usize = 4 << 20;
/// Once those values add up to this, only short ones are kept, such as a base time.
const MAX_MEMBERS_BYTES: usize = 8 << 20;
const SHORT_MEMBER_BYTES: usize = 1 << 10;

/// A scoped range.
#[derive(Clone, Copy)]
pub struct Span {
    pub start: Ns,
    /// [`Self::OPEN`] if it never ends.
    pub end: Ns,
    correlation: u64,
    pub name: NameId,
    /// The number of its event, which settles ties and finds its shape and arguments.
    pub event: u32,
}

impl Span {
    pub const OPEN: Ns = Ns::MAX;
    const NO_CORRELATION: u64 = u64::MAX;

    pub fn correlation(&self) -> Option<u64> {
        (self.correlation != Self::NO_CORRELATION).then_some(self.correlation)
    }

    /// Ends a range that a `B` event began.
    pub fn close(&mut self, end: &Self) {
        self.end = end.start;
        self.correlation = self.correlation().unwrap_or(end.correlation);
    }
}

/// One thread's ranges.
#[derive(Default)]
pub struct Lane {
    pub spans: Vec<Span>,
    /// Its `B` events, which are open spans, and its `E` events, which are spans of no length.
    pub edges: Vec<Span>,
    /// The first `device` argument on it.
    pub device: Option<i32>,
}

#[derive(Clone, Copy)]
pub struct AsyncEdge {
    pub at: Point,
    pub id: u64,
    pub event: u32,
    pub is_begin: bool,
}

#[derive(Clone, Copy)]
pub struct FlowEdge {
    pub at: Point,
    pub id: u64,
    pub event: u32,
    pub part: FlowPart,
}

#[derive(Default)]
pub struct Store {
    pub needs: Needs,
    pub health: Health,
    /// By name and category, with the class that arguments give its work.
    pub names: Numbered<(String, String), Option<Class>>,
    /// By pid and tid.
    pub lanes: Numbered<(String, String), Lane>,
    /// The names of processes and threads, by pid and tid.
    pub labels: BTreeMap<(String, Option<String>), String>,
    pub async_edges: Vec<AsyncEdge>,
    pub flow_edges: Vec<FlowEdge>,
    /// With the numbers of their events.
    pub marks: Vec<(Point, u32)>,
    pub counters: Vec<(Point, f64, u32)>,
    /// The step numbers that events have as arguments, by event.
    pub step_numbers: BTreeMap<u32, u32>,
    pub shapes: Numbered<String>,
    /// By event, if shapes are needed.
    pub shape_of: Vec<Option<u32>>,
    pub spool: Option<Spool>,
    /// What is beside the events, as JSON. It is decoded once the file has proved to be a trace.
    pub members: Numbered<String, Vec<u8>>,
    pub member_bytes: usize,
    pub damage: Damage,
    pub locale: Evidence,
    /// It has Chromium's sign of a full buffer.
    pub has_overflowed: bool,
    /// What could be read of the text ends before the JSON does.
    pub ends_early: bool,
    pub events: u32,
    pub text_bytes: u64,
}

/// The text among the events that was no JSON.
#[derive(Default)]
pub struct Damage {
    pub places: u64,
    pub bytes: u64,
    pub first_at: Option<u64>,
}

/// The events are most of what a file needs, so a lack of memory mostly shows here.
#[inline(always)]
fn push<T>(list: &mut Vec<T>, item: T) -> Result<(), TryReserveError> {
    if list.len() == list.capacity() {
        list.try_reserve(1)?;
    }
    list.push(item);
    Ok(())
}

impl Store {
    pub fn new(needs: Needs) -> Result<Self, Error> {
        Ok(Self { needs, spool: needs.args.then(Spool::new).transpose()?, ..Self::default() })
    }

    pub fn has_room_for(&self, batch: &Batch) -> bool {
        batch.items.len() <= (u32::MAX - self.events) as usize
    }

    /// Whether anything among the events was none.
    pub fn has_strays(&self) -> bool {
        self.health.dropped > 0 || self.damage.places > 0
    }

    pub fn add_member(&mut self, key: String, json: &[u8]) {
        let length = key.len() + json.len();
        if json.len() > MAX_MEMBER_BYTES {
            let (key, limit) = (quoted(&key), MAX_MEMBER_BYTES >> 20);
            self.health.note(format!("{key} is no event and longer than {limit} MiB, so it was left out"));
        } else if length > SHORT_MEMBER_BYTES && self.member_bytes + length > MAX_MEMBERS_BYTES {
            let limit = MAX_MEMBERS_BYTES >> 20;
            self.health
                .note_counted(1, &format!("long values beside the events were left out past {limit} MiB"));
        } else {
            self.member_bytes += length;
            self.members.insert(key, json.into());
        }
    }

    /// `offset` is where the batch's text starts.
    pub fn add_batch(&mut self, batch: &mut Batch, offset: u64) -> Result<(), Error> {
        if let Some(spool) = &mut self.spool {
            spool.append(&batch.args, batch.items.iter().map(|item| item.args.end))?;
        }
        for item in &batch.items {
            let name = batch.names.stored(item.name, |spelling| self.add_name(spelling));
            let thread = batch.threads.stored(item.thread, |Spelling(pid, tid)| {
                number_of(&mut self.lanes, (value::text(pid), value::text(tid)), Lane::default)
            });
            if self.needs.shapes {
                let add = |shape: &Spelling| number_of(&mut self.shapes, value::shape(&shape.0), || ());
                let shape = item.shape.map(|shape| batch.shapes.stored(shape, add));
                push(&mut self.shape_of, shape)?;
            }
            self.add_item(item, Point { name: NameId(name), thread: ThreadId(thread), time: item.time })?;
        }
        self.locale.add(batch.evidence);
        self.labels.extend(batch.labels.drain(..).map(|label| ((label.pid, label.tid), label.name)));
        batch.remarks.iter().for_each(|(&remark, &count)| self.add_remark(remark, count));
        for damage in &batch.damage {
            self.damage.places += 1;
            self.damage.bytes += damage.len() as u64;
            self.damage.first_at.get_or_insert(offset + damage.start as u64);
        }
        Ok(())
    }

    fn add_name(&mut self, Spelling(name, category): &Spelling) -> u32 {
        if str::from_utf8(name).and(str::from_utf8(category)).is_err() {
            self.health.note("bytes in names that are no UTF-8 were replaced with U+FFFD");
        }
        number_of(&mut self.names, (value::text(name), value::text(category)), || None)
    }

    #[inline]
    fn add_item(&mut self, item: &Item, at: Point) -> Result<(), TryReserveError> {
        let (event, id) = (self.events, item.id.unwrap_or(Span::NO_CORRELATION));
        self.events += 1;
        if let Some(step) = item.step {
            self.step_numbers.insert(event, step);
        }
        if let Some(class) = item.class {
            self.names[at.name.0 as usize].get_or_insert(class);
        }
        let span = |end| Span { start: at.time, end, correlation: id, name: at.name, event };
        let lane = &mut self.lanes[at.thread.0 as usize];
        lane.device = lane.device.or(item.device);
        match item.kind {
            Kind::Complete { end } => push(&mut lane.spans, span(end)),
            Kind::Begin => push(&mut lane.edges, span(Span::OPEN)),
            Kind::End => push(&mut lane.edges, span(at.time)),
            Kind::AsyncBegin | Kind::AsyncEnd => push(
                &mut self.async_edges,
                AsyncEdge { at, id, event, is_begin: item.kind == Kind::AsyncBegin },
            ),
            Kind::Instant => push(&mut self.marks, (at, event)),
            Kind::Counter { value } => push(&mut self.counters, (at, value, event)),
            Kind::Flow(part) => push(&mut self.flow_edges, FlowEdge { at, id, event, part }),
        }
    }

    fn add_remark(&mut self, remark: Remark, count: u64) {
        let dropped = match remark {
            Remark::Repaired => {
                let text = "events that were no valid JSON (an unescaped string, a locale's number, NaN, a missing value) were repaired";
                return self.health.note_counted(count, text);
            }
            Remark::OtherPhase(phase) => {
                let text = format!("events of phase `{}` are not read", char::from(phase));
                return self.health.note_counted(count, &text);
            }
            Remark::BufferOverflowed => return self.has_overflowed = true,
            Remark::NoCounterValue => {
                return self
                    .health
                    .note_counted(count, "counter values that are no finite number were left out");
            }
            Remark::NoEvent => "entries with no valid `ph` were dropped",
            Remark::NoTime => "events whose `ts` is missing, no number or out of range were dropped",
            Remark::NoDuration => {
                "complete events whose `dur` is missing, negative or out of range were dropped"
            }
        };
        self.health.dropped += count;
        self.health.lose_counted(count, dropped);
    }
}
