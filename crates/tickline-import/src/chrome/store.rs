//! What is kept of a file as it is read: its events, and what it says beside them.

use std::collections::{BTreeMap, TryReserveError};

use tickline_trace::model::sink::Point;
use tickline_trace::model::wording::quoted;
use tickline_trace::model::{Error, Interner, NameId, Needs, ThreadId, intern};
use tickline_trace::table::{ArgsFile, AsyncEdge, Builder, Details, FlowEdge, Span, Track, push};

use super::batch::{Batch, Item, Kind, Remark};
use super::interner::Spelling;
use super::locale::Evidence;
use super::value;
use crate::dialect::inputs;

/// A value beside the events that is longer than this, such as an embedded system trace, is not kept.
const MAX_MEMBER_BYTES: usize = 4 << 20;
/// Once those values add up to this, only short ones are kept, such as a base time.
const MAX_MEMBERS_BYTES: usize = 8 << 20;
const SHORT_MEMBER_BYTES: usize = 1 << 10;
/// Most traces have few details, and a summary of those needs no temporary folder.
const HELD_DETAILS_BYTES: usize = 32 << 20;

#[derive(Default)]
pub struct Store {
    pub needs: Needs,
    pub table: Builder,
    /// The step numbers that events have as arguments, by event.
    pub step_numbers: BTreeMap<u32, u32>,
    pub details: Details,
    /// What is beside the events, as JSON. It is decoded once the file has proved to be a trace.
    pub members: Interner<String, Vec<u8>>,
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

impl Store {
    pub fn new(needs: Needs) -> Self {
        let held_bytes = if needs.args { 0 } else { HELD_DETAILS_BYTES };
        let args = needs.keeps_args().then(|| ArgsFile::new(value::decode, held_bytes));
        Self { needs, details: Details::new(args), ..Self::default() }
    }

    pub fn has_room_for(&self, batch: &Batch) -> bool {
        batch.items.len() <= (u32::MAX - self.events) as usize
    }

    /// Whether anything among the events was none.
    pub fn has_strays(&self) -> bool {
        self.table.health.dropped > 0 || self.damage.places > 0
    }

    pub fn add_member(&mut self, key: String, json: &[u8]) {
        let length = key.len() + json.len();
        if json.len() > MAX_MEMBER_BYTES {
            let (key, limit) = (quoted(&key), MAX_MEMBER_BYTES >> 20);
            self.table.health.note(
                "metadata_left_out",
                format!("{key} is no event and longer than {limit} MiB, so it was left out"),
            );
        } else if length > SHORT_MEMBER_BYTES && self.member_bytes + length > MAX_MEMBERS_BYTES {
            let limit = MAX_MEMBERS_BYTES >> 20;
            self.table.health.note_counted(
                "metadata_left_out",
                1,
                &format!("long values beside the events were left out past {limit} MiB"),
            );
        } else {
            self.member_bytes += length;
            self.members.insert(key, json.into());
        }
    }

    /// `offset` is where the batch's text starts.
    pub fn add_batch(&mut self, batch: &mut Batch, offset: u64) -> Result<(), Error> {
        if let Some(args) = &mut self.details.args {
            args.append(&batch.args, batch.items.iter().map(|item| item.args.end))?;
        }
        batch.costs.iter().for_each(|&(place, cost)| self.details.add_cost(self.events + place, cost));
        for item in &batch.items {
            let name = batch.names.stored(item.name, |spelling| self.add_name(spelling));
            let thread = batch.threads.stored(item.thread, |Spelling(pid, tid)| {
                intern(&mut self.table.lanes, (value::text(pid), value::text(tid)), Track::default)
            });
            if self.needs.shapes {
                let add = |shape: &Spelling| {
                    intern(&mut self.details.shapes, inputs::spelled(value::text(&shape.0)), || ())
                };
                let shape = item.shape.map(|shape| batch.shapes.stored(shape, add));
                push(&mut self.details.shape_of, shape)?;
            }
            self.add_item(item, Point { name: NameId(name), thread: ThreadId(thread), time: item.time })?;
        }
        self.locale.add(batch.evidence);
        self.table.labels.extend(batch.labels.drain(..).map(|label| ((label.pid, label.tid), label.name)));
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
            self.table
                .health
                .note("names_repaired", "bytes in names that are no UTF-8 were replaced with U+FFFD");
        }
        intern(&mut self.table.names, (value::text(name), value::text(category)), || None)
    }

    #[inline]
    fn add_item(&mut self, item: &Item, at: Point) -> Result<(), TryReserveError> {
        let (event, id) = (self.events, item.id.unwrap_or(u64::MAX));
        self.events += 1;
        if let Some(step) = item.step {
            self.step_numbers.insert(event, step);
        }
        if let Some(class) = item.class {
            self.table.names[at.name.0 as usize].get_or_insert(class);
        }
        let span = |end| Span::new(at, end, item.id, event);
        let lane = &mut self.table.lanes[at.thread.0 as usize];
        lane.device = lane.device.or(item.device);
        match item.kind {
            Kind::Complete { end } => push(&mut lane.spans, span(end)),
            Kind::Begin => push(&mut lane.edges, span(Span::OPEN)),
            Kind::End => push(&mut lane.edges, span(at.time)),
            Kind::AsyncBegin | Kind::AsyncEnd => push(
                &mut self.table.async_edges,
                AsyncEdge { at, id, event, is_begin: item.kind == Kind::AsyncBegin },
            ),
            Kind::Instant => push(&mut self.table.marks, (at, event)),
            Kind::Counter { value } => push(&mut self.table.counters, (at, value, event)),
            Kind::Flow(part) => push(&mut self.table.flow_edges, FlowEdge { at, id, event, part }),
        }
    }

    fn add_remark(&mut self, remark: Remark, count: u64) {
        let dropped = match remark {
            Remark::Repaired => {
                let text = "events that were no valid JSON (an unescaped string, a locale's number, NaN, a missing value) were repaired";
                return self.table.health.note_counted("json_repaired", count, text);
            }
            Remark::OtherPhase(phase) => {
                let text = format!("events of phase `{}` are not read", char::from(phase));
                return self.table.health.note_counted("phase_not_read", count, &text);
            }
            Remark::BufferOverflowed => return self.has_overflowed = true,
            Remark::NoCounterValue => {
                return self.table.health.note_counted(
                    "counter_not_finite",
                    count,
                    "counter values that are no finite number were left out",
                );
            }
            Remark::NoEvent => "entries with no valid `ph` were dropped",
            Remark::NoTime => "events whose `ts` is missing, no number or out of range were dropped",
            Remark::NoDuration => {
                "complete events whose `dur` is missing, negative or out of range were dropped"
            }
        };
        self.table.health.dropped += count;
        self.table.health.lose_counted("invalid_events", count, dropped);
    }
}
