//! Turns a run of events into compact items. Each core has a batch, which it fills again for every chunk.

use std::hash::BuildHasher;
use std::ops::Range;

use jiter::{Jiter, JiterError, JiterErrorType, JsonErrorType};
use tickline_trace::model::cost::{Cost, KnownCosts};
use tickline_trace::model::{Class, Interner, Needs, Ns};
use tickline_trace::table::FlowPart;

use super::cursor::{Cursor, Raw};
use super::event::{Fields, Reader};
use super::interner::Spellings;
use super::locale::{Evidence, Grouping};
use super::repair::{Failure, Repaired, repair};
use super::time::Exact;
use super::{MAX_EVENT_BYTES, chunks, declared, value};
use crate::dialect::details::has_details;
use crate::dialect::transfers::has_device_details;
use crate::dialect::{costs, inputs, npu};
use crate::digits;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Complete { end: Ns },
    Begin,
    End,
    AsyncBegin,
    AsyncEnd,
    Instant,
    Counter { value: f64 },
    Flow(FlowPart),
}

/// An event. Its name, thread and shape are numbers of its batch's [`Spellings`].
pub struct Item {
    pub kind: Kind,
    pub time: Ns,
    pub name: u32,
    pub thread: u32,
    pub shape: Option<u32>,
    /// A range's correlation id, or a hash of what pairs an async or flow event.
    pub id: Option<u64>,
    pub device: Option<i32>,
    pub step: Option<u32>,
    pub class: Option<Class>,
    /// Where its arguments are in [`Batch::args`].
    pub args: Range<u32>,
}

/// What a metadata event calls a process, or one of its threads.
pub struct Label {
    pub pid: String,
    pub tid: Option<String>,
    pub name: String,
}

/// Something about an event that the health has to tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Remark {
    Repaired,
    NoEvent,
    NoTime,
    NoDuration,
    NoCounterValue,
    OtherPhase(u8),
    BufferOverflowed,
}

/// Why a batch ends where it does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// At the end of the text, or at an event that the text holds only the start of.
    NeedsMore,
    /// At the bracket that closes the events.
    Closed,
    TooDeep,
    TooLong,
}

#[derive(Default)]
pub struct Batch {
    needs: Needs,
    grouping: Grouping,
    pub evidence: Evidence,
    reader: Reader,
    pub items: Vec<Item>,
    pub args: Vec<u8>,
    /// Each with the place of its item.
    pub costs: Vec<(u32, Cost)>,
    known_costs: KnownCosts,
    pub labels: Vec<Label>,
    pub remarks: Interner<Remark, u64>,
    /// Where text that is no JSON was passed over.
    pub damage: Vec<Range<usize>>,
    /// Some object had a phase, as only trace events do.
    pub has_event: bool,
    pub names: Spellings,
    pub threads: Spellings,
    pub shapes: Spellings,
}

pub fn is_too_deep(error: &JiterError) -> bool {
    error.error_type == JiterErrorType::JsonError(JsonErrorType::RecursionLimitExceeded)
}

pub fn is_cut_off(error: &JiterError) -> bool {
    use JsonErrorType::{
        EofWhileParsingList, EofWhileParsingObject, EofWhileParsingString, EofWhileParsingValue,
    };
    matches!(
        error.error_type,
        JiterErrorType::JsonError(
            EofWhileParsingList | EofWhileParsingObject | EofWhileParsingString | EofWhileParsingValue
        )
    )
}

/// The length of the white space and commas that `text` starts with.
pub fn gap(text: &[u8]) -> usize {
    text.iter().position(|byte| !byte.is_ascii_whitespace() && *byte != b',').unwrap_or(text.len())
}

fn or_zero(id: Raw<'_>) -> Raw<'_> {
    if id.is_empty() { b"0" } else { id }
}

impl Batch {
    pub fn new(needs: Needs, grouping: Grouping) -> Self {
        Self { needs, grouping, ..Self::default() }
    }

    /// Parses `text`, which starts between two events, and says how far that went and why no further.
    pub fn fill(&mut self, text: &[u8], is_last: bool) -> (usize, Stop) {
        self.clear();
        let mut at = 0;
        loop {
            at += gap(&text[at..]);
            let rest = &text[at..];
            let length = match rest.first() {
                None => Err(Stop::NeedsMore),
                Some(b']') => Err(Stop::Closed),
                // A point between groups makes valid JSON of another value.
                Some(_) if self.grouping == Grouping::Point => self.recover(rest, at, is_last),
                Some(_) => self.add_value(rest).map_or_else(|| self.recover(rest, at, is_last), Ok),
            };
            match length {
                Ok(length) if length > MAX_EVENT_BYTES => return (at, Stop::TooLong),
                Ok(length) => at += length,
                Err(stop) => return (at, stop),
            }
        }
    }

    fn clear(&mut self) {
        self.items.clear();
        self.args.clear();
        self.costs.clear();
        self.labels.clear();
        self.remarks.clear();
        self.damage.clear();
        (self.has_event, self.evidence) = Default::default();
        self.reader.trim();
        [&mut self.names, &mut self.threads, &mut self.shapes].into_iter().for_each(Spellings::trim);
    }

    /// Adds the event that `text` starts with and gives its length, if it is a valid JSON object.
    fn add_value(&mut self, text: &[u8]) -> Option<usize> {
        let mut cursor = Cursor { text, at: 0 };
        if let Some(fields) = self.reader.read(&mut cursor)?
            && let Err(remark) = self.add_event(&fields)
        {
            self.remark(remark);
        }
        Some(cursor.at)
    }

    /// Repairs the event that `text` starts with, or else passes over it. Gives its length.
    #[cold]
    fn recover(&mut self, text: &[u8], at: usize, is_last: bool) -> Result<usize, Stop> {
        let mut jiter = Jiter::new(text);
        let error = jiter.next_skip().err();
        let is_cut_off = error.as_ref().is_some_and(is_cut_off);
        if error.as_ref().is_some_and(is_too_deep) {
            return Err(Stop::TooDeep);
        } else if is_cut_off && !is_last {
            return Err(Stop::NeedsMore);
        }
        // A repair would take a valid string for a member's, and look past its end for a key.
        let is_stray = error.is_none() && text[0] != b'{';
        let stray =
            || Repaired { json: Vec::new(), length: jiter.current_index(), evidence: Evidence::default() };
        match if is_stray { Ok(stray()) } else { repair(text, is_last, self.grouping) } {
            Err(Failure::Incomplete) if !is_last || is_cut_off => return Err(Stop::NeedsMore),
            Ok(Repaired { json, length, evidence }) if text[0] == b'{' => {
                if self.add_value(&json).is_some() {
                    self.evidence.add(evidence);
                    self.remark(Remark::Repaired);
                } else {
                    self.damage.push(at..at + length);
                }
                return Ok(length);
            }
            Ok(Repaired { length, .. }) => match text[length..].trim_ascii_start().first() {
                None if !is_last => return Err(Stop::NeedsMore),
                Some(b',' | b']') => {
                    self.remark(Remark::NoEvent);
                    return Ok(length);
                }
                _ => {}
            },
            Err(_) => {}
        }
        let last = || is_last.then(|| chunks::end_of_events(text)).flatten();
        let length = chunks::next_likely_event(text).or_else(last).ok_or(Stop::NeedsMore)?;
        self.damage.push(at..at + length);
        Ok(length)
    }

    fn remark(&mut self, remark: Remark) {
        *self.remarks.entry(remark).or_default() += 1;
    }

    #[inline(always)]
    fn add_event(&mut self, event: &Fields<'_>) -> Result<(), Remark> {
        let &[phase] = event.phase else { return Err(Remark::NoEvent) };
        self.has_event = true;
        let time = || Exact::parse(event.ts).ok_or(Remark::NoTime);
        let correlation = || digits::parse(event.correlation).or_else(|| value::number(event.correlation));
        let (kind, id) = match phase {
            b'X' => {
                let start = time()?;
                let duration = Exact::parse(event.dur).filter(|duration| !duration.is_negative());
                let end =
                    duration.and_then(|duration| start.rounded_after(duration)).ok_or(Remark::NoDuration)?;
                self.push(event, Kind::Complete { end }, start, correlation());
                self.add_bound_flow(event, start);
                return Ok(());
            }
            b'B' => {
                self.add_bound_flow(event, time()?);
                (Kind::Begin, correlation())
            }
            b'E' => (Kind::End, correlation()),
            b'b' | b'S' => (Kind::AsyncBegin, Some(pairing_id(event, event.id))),
            b'e' | b'F' => (Kind::AsyncEnd, Some(pairing_id(event, event.id))),
            b'i' | b'I' | b'R' | b'n' | b'T' | b'p' => (Kind::Instant, None),
            b's' | b't' | b'f' if !self.needs.args && event.category != npu::FLOW.as_bytes() => return Ok(()),
            b's' | b't' | b'f' => (
                Kind::Flow(FlowPart::of_phase(phase, event.binds_enclosing)),
                Some(pairing_id(event, event.id)),
            ),
            b'C' => return self.add_counter(event, time()?),
            b'M' if event.name == declared::CHROMIUM_OVERFLOW => return Err(Remark::BufferOverflowed),
            b'M' => {
                self.add_label(event);
                return Ok(());
            }
            other if other.is_ascii_graphic() => return Err(Remark::OtherPhase(other)),
            _ => return Err(Remark::NoEvent),
        };
        self.push(event, kind, time()?, id);
        Ok(())
    }

    #[inline]
    fn push(&mut self, event: &Fields<'_>, kind: Kind, time: Exact, id: Option<u64>) {
        let args_start = self.args.len() as u32;
        let is_moved_or_awaited = || {
            event.awaits
                || event.class == Some(Class::Memory)
                || has_device_details(event.name, event.category)
        };
        if self.needs.args
            || (self.needs.details && has_details(event.name, event.category))
            || (self.needs.device_details && is_moved_or_awaited())
        {
            self.args.extend_from_slice(event.args);
        }
        if self.needs.costs && (event.describes_inputs || event.states_work || !event.shape.is_empty()) {
            let cost = self.cost(event);
            self.costs.extend(cost.map(|cost| (self.items.len() as u32, cost)));
        }
        let shape = if self.needs.shapes { self.shape(event) } else { None };
        self.items.push(Item {
            kind,
            time: time.rounded(),
            name: self.names.number(event.name, event.category),
            thread: self.threads.number_of_recurring(or_zero(event.pid), or_zero(event.tid)),
            shape,
            id,
            device: value::number(event.device),
            step: value::number(event.step),
            class: event.class,
            args: args_start..self.args.len() as u32,
        });
    }

    #[inline(never)]
    fn cost(&mut self, event: &Fields<'_>) -> Option<Cost> {
        if event.describes_inputs || event.states_work {
            return costs::of_args("", &value::members(event.args));
        }
        costs::of_texts(&mut self.known_costs, event.name, [event.shape, event.inputs[0], event.inputs[1]])
    }

    fn shape(&mut self, event: &Fields<'_>) -> Option<u32> {
        if !event.shape.is_empty() {
            return Some(self.shapes.number(event.shape, &[]));
        }
        let shape = event.describes_inputs.then(|| inputs::shapes(&value::members(event.args)))??;
        Some(self.shapes.number(shape.as_bytes(), &[]))
    }

    /// A range can itself be an end of a flow.
    #[inline]
    fn add_bound_flow(&mut self, event: &Fields<'_>, time: Exact) {
        let part = match (event.flow_in, event.flow_out) {
            (false, false) => return,
            (false, true) => FlowPart::Start,
            (true, true) => FlowPart::Step,
            (true, false) => FlowPart::Finish,
        };
        if self.needs.args {
            let flow = Fields { name: b"flow", pid: event.pid, tid: event.tid, ..Fields::default() };
            self.push(&flow, Kind::Flow(part), time, Some(pairing_id(&flow, event.bind_id)));
        }
    }

    fn add_counter(&mut self, event: &Fields<'_>, time: Exact) -> Result<(), Remark> {
        let series = value::members(event.args);
        for (key, sample) in &series {
            let number = sample.as_f64().or_else(|| sample.as_str()?.replace(',', ".").parse().ok());
            let Some(value) = number.filter(|number| number.is_finite()) else {
                self.remark(Remark::NoCounterValue);
                continue;
            };
            let key = serde_json::Value::from(key.as_str()).to_string();
            let key = &key.as_bytes()[1..key.len() - 1];
            let is_only_series = series.len() == 1 && (key == b"value" || key == event.name);
            let parts = [event.name, event.id, if is_only_series { &[] } else { key }];
            let name = parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(&b' ');
            let sample = Fields { name: &name, args: &[], shape: &[], ..*event };
            self.push(&sample, Kind::Counter { value }, time, None);
        }
        if series.is_empty() { Err(Remark::NoCounterValue) } else { Ok(()) }
    }

    fn add_label(&mut self, event: &Fields<'_>) {
        let tid = match event.name {
            b"process_name" => None,
            b"thread_name" => Some(value::text(or_zero(event.tid))),
            _ => return,
        };
        if let Some(name) = value::members(event.args).get("name").and_then(|name| name.as_str()) {
            self.labels.push(Label { pid: value::text(or_zero(event.pid)), tid, name: name.trim().into() });
        }
    }
}

/// Ids are any text, so a hash stands for one, together with what it is unique within.
fn pairing_id(event: &Fields<'_>, id: Raw<'_>) -> u64 {
    let process = if event.id_is_local { event.pid } else { &[] };
    foldhash::quality::FixedState::default().hash_one((event.category, event.scope, process, id))
}
