//! The events that one core has read, with names and places that it has numbered for itself.

use foldhash::HashMap;
use indexmap::Equivalent;
use serde_json::Value;
use tickline_trace::model::cost::{Cost, KnownCosts};
use tickline_trace::model::{Interner, Needs, Ns, intern};
use tickline_trace::table::{TIME_LIMIT, is_possible};
use tickline_trace::timeline::overlong::Run;

use crate::dialect::costs;
use crate::intake::is_same_category;

/// A process. One file may hold those of several hosts or runs, which have the same pids.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Pid {
    pub pid: i64,
    pub host: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lane {
    Thread(i64),
    Stream {
        device: i64,
        stream: i64,
    },
    /// A hardware queue, for work whose stream is not known.
    Queue {
        device: i64,
        queue: i64,
    },
}

pub type Place = (Pid, Lane);

/// A name and category, as its batch has numbered them.
#[derive(Clone, Copy, Default)]
pub struct Label(pub(super) u32);

#[derive(Hash)]
struct Spelling<'a>(&'a [u8], &'a str);

impl Equivalent<(Vec<u8>, String)> for Spelling<'_> {
    #[inline]
    fn equivalent(&self, known: &(Vec<u8>, String)) -> bool {
        self.0 == known.0 && is_same_category(self.1, &known.1)
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Form {
    #[default]
    Scoped,
    /// A start/end range.
    Unscoped,
    Mark,
}

/// What a record says. One that lacks its place or a time is dropped and counted.
#[derive(Clone, Copy, Default)]
pub struct Event {
    pub place: Option<Place>,
    pub start: Option<Ns>,
    /// [`Event::NEVER`] if it is still open. A mark needs none.
    pub end: Option<Ns>,
    pub correlation: Option<i64>,
    pub form: Form,
}

impl Event {
    pub const NEVER: Option<Ns> = Some(Ns::MAX);

    #[inline(always)]
    fn times(&self, lane: Lane) -> Option<[Ns; 2]> {
        let start = self.start.filter(is_possible)?;
        let end = if self.form == Form::Mark { start } else { self.end.filter(|&end| end >= start)? };
        let is_true = match lane {
            Lane::Thread(_) => end < TIME_LIMIT || self.end == Self::NEVER,
            _ => end < TIME_LIMIT && end != 0 && !Run { start, end, launch: None }.is_too_long_for_any(),
        };
        is_true.then_some([start, end])
    }
}

pub(super) struct Item {
    pub start: Ns,
    pub end: Ns,
    pub correlation: Option<std::num::NonZeroU64>,
    pub label: Label,
    pub place: u32,
    pub form: Form,
    /// It has the next of the batch's details.
    pub has_details: bool,
}

#[derive(Default)]
pub struct Batch {
    pub needs: Needs,
    /// Each is a name and a category.
    pub(super) labels: Interner<(Vec<u8>, String)>,
    by_id: HashMap<Option<i64>, Label>,
    pub(super) places: Interner<Place>,
    latest_place: Option<(Place, u32)>,
    pub(super) items: Vec<Item>,
    /// The arguments as JSON, the shape and the cost.
    pub(super) details: Vec<(Vec<u8>, Option<String>, Option<Cost>)>,
    known_costs: KnownCosts,
    pub(super) invalid: u64,
}

impl Batch {
    pub fn new(needs: Needs) -> Self {
        Self { needs, ..Self::default() }
    }

    pub fn count(&self) -> usize {
        self.items.len()
    }

    #[inline]
    pub fn label(&mut self, name: &[u8], category: &str) -> Label {
        let known = self.labels.get_index_of(&Spelling(name, category));
        Label(known.unwrap_or_else(|| self.labels.insert_full((name.into(), category.into()), ()).0) as u32)
    }

    /// The label that `id` stands for in all of this batch. `spell` gives its name, if that is known, and category.
    #[inline]
    pub fn label_of<Name: AsRef<[u8]>>(
        &mut self,
        id: Option<i64>,
        spell: impl FnOnce() -> (Option<Name>, &'static str),
    ) -> Label {
        if let Some(&label) = self.by_id.get(&id) {
            return label;
        }
        let label = match (spell(), id) {
            ((Some(name), category), _) => self.label(name.as_ref(), category),
            ((None, category), Some(id)) => self.label(format!("(unnamed {id})").as_bytes(), category),
            ((None, category), None) => self.label(b"(unnamed)", category),
        };
        self.by_id.insert(id, label);
        label
    }

    /// `args` gives an object, and is called only if they are needed.
    #[inline(always)]
    pub fn add(&mut self, label: Label, event: Event, args: impl FnOnce() -> Value) {
        let is_copy = || self.labels.keys()[label.0 as usize].1 == "gpu_memcpy";
        match self.needs.args || (self.needs.device_details && is_copy()) {
            true => self.add_detailed(label, event, Some(args()), None),
            false => self.add_plain(label, event),
        }
    }

    #[inline(always)]
    fn add_plain(&mut self, label: Label, event: Event) {
        let Some(place) = event.place else { return self.invalid += 1 };
        let Some([start, end]) = event.times(place.1) else { return self.invalid += 1 };
        // Both vendors give zero for no id.
        let correlation = event.correlation.and_then(|id| id.cast_unsigned().try_into().ok());
        let place = match self.latest_place {
            Some((latest, number)) if latest == place => number,
            _ => self.number(place),
        };
        self.items.push(Item { start, end, correlation, label, place, form: event.form, has_details: false });
    }

    #[inline(never)]
    fn number(&mut self, place: Place) -> u32 {
        self.latest_place.insert((place, intern(&mut self.places, place, || ()))).1
    }

    pub fn add_detailed(&mut self, label: Label, event: Event, args: Option<Value>, shape: Option<&[u8]>) {
        let count = self.items.len();
        self.add_plain(label, event);
        let Some((item, (_, lane))) = self.items.get_mut(count).zip(event.place) else { return };
        let cost = shape.filter(|_| self.needs.costs).and_then(|shape| {
            costs::of_texts(&mut self.known_costs, &self.labels.keys()[label.0 as usize].0, [shape, b"", b""])
        });
        let shape = shape.filter(|_| self.needs.shapes);
        item.has_details = args.is_some() || shape.is_some() || cost.is_some();
        if item.has_details {
            let json = args.map(|args| encode(args, lane, item.correlation)).unwrap_or_default();
            self.details.push((json, shape.map(|shape| String::from_utf8_lossy(shape).into()), cost));
        }
    }
}

/// `args` without its nulls, and with what Kineto says of every event on a device.
fn encode(args: Value, lane: Lane, correlation: Option<std::num::NonZeroU64>) -> Vec<u8> {
    let mut args = if let Value::Object(args) = args { args } else { Default::default() };
    args.retain(|_, value| !value.is_null());
    if let Lane::Stream { device, stream } | Lane::Queue { device, queue: stream } = lane {
        args.extend([("device".into(), device.into()), ("stream".into(), stream.into())]);
    }
    args.extend(correlation.map(|id| ("correlation".into(), id.get().into())));
    if args.is_empty() { Vec::new() } else { Value::Object(args).to_string().into_bytes() }
}
