//! Perfetto's own format: track events on one packet sequence, with interned names.

use std::ops::Range;

use serde_json::Value;
use tickline_import::perfetto::messages::{
    ChromeEventBundle, ChromeMetadata, CounterDescriptor, DebugAnnotation, InternedData, InternedString,
    ProcessDescriptor, Scalar, ThreadDescriptor, TracePacket, TrackDescriptor, TrackEvent,
};
use tickline_import::perfetto::own::{self, Holds, Remark, Row, Traits};
use tickline_import::perfetto::{SOURCES_KEY, messages, own_samples, put, put_opening};
use tickline_trace::Trace;
use tickline_trace::model::health::Health;
use tickline_trace::model::identity::Identity;
use tickline_trace::model::samples::Sample;
use tickline_trace::model::{Interner, Name, Needs, Ns, Step, Window};
use tickline_trace::table::Checksum;

use super::tracks::{Process, Purpose, Track, TrackInfo};
use super::{Encoder, Event, SampledSlice, Slice, Survey};

/// Further keys are written out each time, so that keys made from data cannot fill the memory.
const MAX_INTERNED_KEYS: usize = 1 << 16;

#[derive(Default)]
pub struct Perfetto {
    /// Added to all times, since the format has no negative ones.
    shift: Ns,
    sources: Vec<Identity>,
    names: Interned,
    categories: Interned,
    keys: Interned,
    /// By name id, the iids of the name and of its category, if it has one.
    iids: Vec<Option<(u64, Option<u64>)>>,
    /// By name id, for counters.
    categories_of: Vec<String>,
    /// The threads that the file does not have yet.
    rows: Vec<Option<Row>>,
    checksum: Checksum,
    samples: own_samples::Writer,
}

#[derive(Default)]
struct Interned {
    known: Interner<String>,
    /// Those that the file does not have yet.
    new: Vec<InternedString>,
}

impl Interned {
    fn iid(&mut self, text: &str) -> u64 {
        let index = self.known.get_index_of(text).unwrap_or_else(|| {
            let (index, _) = self.known.insert_full(text.into(), ());
            self.new.push(InternedString { iid: index as u64 + 1, name: Some(text.into()) });
            index
        });
        index as u64 + 1
    }
}

fn put_header(sources: &[Identity], out: &mut Vec<u8>) {
    put_opening(out);
    if !sources.is_empty() {
        put_metadata(SOURCES_KEY, serde_json::json!(sources).to_string(), out);
    }
}

/// The viewer lists these with the trace's metadata.
fn put_metadata(key: &str, string_value: String, out: &mut Vec<u8>) {
    let metadata =
        vec![ChromeMetadata { name: format!("tickline.{key}"), string_value: string_value.into() }];
    put(
        TracePacket {
            chrome_events: Some(ChromeEventBundle { metadata, ..Default::default() }),
            ..Default::default()
        },
        out,
    );
}

fn put_track(descriptor: TrackDescriptor, out: &mut Vec<u8>) {
    put(TracePacket { track_descriptor: Some(descriptor), ..Default::default() }, out);
}

fn bare(kind: i32, track: Track) -> TrackEvent {
    TrackEvent { r#type: kind, track_uuid: track.uuid, ..Default::default() }
}

impl Perfetto {
    pub fn new(survey: &Survey) -> Self {
        Self {
            shift: survey.origin.min(0).saturating_neg(),
            sources: survey.sources.clone(),
            ..Self::default()
        }
    }

    fn put_thread(&mut self, number: u32, out: &mut Vec<u8>) {
        if let Some(row) = self.rows[number as usize].take() {
            Remark::Thread { number, row: row.into() }.put(out);
        }
    }

    fn put_event(&self, time: Ns, event: TrackEvent, out: &mut Vec<u8>) {
        let uses_iids = event.name_iid != 0;
        let packet = TracePacket {
            timestamp: Some(time.saturating_add(self.shift).max(0) as u64),
            sequence_flags: if uses_iids { messages::SEQ_NEEDS_INCREMENTAL_STATE } else { 0 },
            track_event: Some(event),
            ..Default::default()
        };
        put(packet, out);
    }

    /// The strings that the result is the first to use go to `out`.
    fn described(&mut self, kind: i32, event: Event<'_>, out: &mut Vec<u8>) -> TrackEvent {
        let mut traits = None;
        let (name_iid, category) = *self.iids[event.name_id.0 as usize].get_or_insert_with(|| {
            let category = &event.name.category;
            traits = Traits::of(event.name);
            (self.names.iid(&event.name.name), (!category.is_empty()).then(|| self.categories.iid(category)))
        });
        let debug_annotations =
            event.args.into_iter().flatten().map(|(key, value)| self.entry(key, value)).collect();
        self.put_new_strings(out);
        traits.into_iter().for_each(|traits| Remark::Name { iids: (name_iid, category), traits }.put(out));
        TrackEvent {
            name_iid,
            category_iids: category.into_iter().collect(),
            debug_annotations,
            ..bare(kind, event.track)
        }
    }

    fn put_new_strings(&mut self, out: &mut Vec<u8>) {
        let new = [&mut self.categories, &mut self.names, &mut self.keys]
            .map(|interned| std::mem::take(&mut interned.new));
        if new.iter().any(|strings| !strings.is_empty()) {
            let [event_categories, event_names, debug_annotation_names] = new;
            let interned_data = Some(InternedData {
                event_categories,
                event_names,
                debug_annotation_names,
                ..Default::default()
            });
            put(
                TracePacket {
                    interned_data,
                    sequence_flags: messages::SEQ_NEEDS_INCREMENTAL_STATE,
                    ..Default::default()
                },
                out,
            );
        }
    }

    fn entry(&mut self, key: &str, value: &Value) -> DebugAnnotation {
        if self.keys.known.len() < MAX_INTERNED_KEYS || self.keys.known.contains_key(key) {
            DebugAnnotation { name_iid: self.keys.iid(key), ..self.annotation(value) }
        } else {
            DebugAnnotation { name: Some(key.into()), ..self.annotation(value) }
        }
    }

    fn annotation(&mut self, value: &Value) -> DebugAnnotation {
        let mut annotation = DebugAnnotation::default();
        match value {
            Value::Array(items) if !items.is_empty() => {
                annotation.array_values = items.iter().map(|item| self.annotation(item)).collect();
            }
            Value::Object(members) if !members.is_empty() => {
                annotation.dict_entries = members.iter().map(|(key, value)| self.entry(key, value)).collect();
            }
            Value::Bool(flag) => annotation.value = Some(Scalar::Bool(*flag)),
            Value::Number(number) => {
                let integer = number.as_i64().map(Scalar::Int).or_else(|| number.as_u64().map(Scalar::Uint));
                annotation.value = integer.or_else(|| number.as_f64().map(Scalar::Double));
            }
            Value::String(text) => annotation.value = Some(Scalar::Text(text.as_bytes().into())),
            // The format has no null and no empty list.
            _ => {
                (annotation.value, annotation.is_json) = (Some(Scalar::Text(value.to_string().into())), true)
            }
        }
        annotation
    }
}

impl Encoder for Perfetto {
    /// Id 0 is the kernel's idle task.
    const LOWEST_ID: i32 = 1;
    const ARROW_END_BYTES: usize = 0;
    const KEEPS_ORDER_OF_TIES: bool = true;
    const NEEDS: Needs = crate::EVERYTHING;

    fn header(&mut self, out: &mut Vec<u8>) {
        put_header(&self.sources, out);
    }

    fn enter(&mut self, trace: &Trace, window: Window, out: &mut Vec<u8>) {
        self.iids = vec![None; trace.catalog.names.len()];
        self.categories_of = trace.catalog.names.iter().map(|name| name.category.clone()).collect();
        self.rows = Row::all(trace).into_iter().map(Some).collect();
        Remark::begin(trace, window, self.shift).put(out);
    }

    fn leave(&mut self, trace: &Trace, health: &Health, window: &Range<Ns>, out: &mut Vec<u8>) {
        let mut samples = std::mem::take(&mut self.samples);
        samples.flush(out);
        Remark::end(trace, std::mem::take(&mut self.checksum), samples.has_any, health, window).put(out);
    }

    fn process(&mut self, process: &Process, out: &mut Vec<u8>) {
        let parts = [&process.name].into_iter().chain(&process.labels).filter(|part| !part.is_empty());
        let process_name = parts.map(String::as_str).collect::<Vec<_>>().join(", ").into();
        let descriptor = Some(ProcessDescriptor { pid: process.pid, process_name, ..Default::default() });
        put_track(TrackDescriptor { uuid: process.uuid, process: descriptor, ..Default::default() }, out);
    }

    fn track(&mut self, TrackInfo { track, parent, name, thread }: &TrackInfo, out: &mut Vec<u8>) {
        let (thread, name) = (thread.map(|thread| thread.0), name.as_bytes().to_vec());
        thread.into_iter().for_each(|number| self.put_thread(number, out));
        let holds = match track.lane {
            Purpose::Main | Purpose::Overlap(_) | Purpose::Counter(_) => Holds::Scoped,
            Purpose::Async(_) => Holds::Unscoped,
            Purpose::States | Purpose::Calls => Holds::Samples,
            Purpose::Steps => Holds::Steps,
        };
        Remark::Track { uuid: track.uuid, thread, holds }.put(out);
        let mut descriptor = TrackDescriptor { uuid: track.uuid, ..Default::default() };
        if track.lane == Purpose::Main {
            descriptor.thread = Some(ThreadDescriptor {
                pid: track.pid,
                tid: track.tid.into(),
                thread_name: name,
                ..Default::default()
            });
        } else {
            // The viewer shows siblings of one name as one row.
            (descriptor.parent_uuid, descriptor.name) = (*parent, name);
        }
        if let Purpose::Counter(name) = track.lane {
            let category = Some(self.categories_of[name.0 as usize].clone()).filter(|text| !text.is_empty());
            descriptor.counter =
                Some(CounterDescriptor { categories: Vec::from_iter(category), ..Default::default() });
        }
        put_track(descriptor, out);
    }

    fn slice(&mut self, Slice { begin, end, arrows }: Slice<'_>, at_start: &mut Vec<u8>, out: &mut Vec<u8>) {
        // A terminating id would lose the arrow to a kernel whose clock puts it before its launch.
        let event =
            TrackEvent { flow_ids: arrows.into(), ..self.described(messages::TYPE_SLICE_BEGIN, begin, out) };
        self.put_event(begin.time, event, at_start);
        if let Some(end) = end {
            if !matches!(begin.track.lane, Purpose::Async(_)) {
                self.checksum.add(begin.time, end);
            }
            let place = if end == begin.time { at_start } else { out };
            self.put_event(end, bare(messages::TYPE_SLICE_END, begin.track), place);
        }
    }

    fn sampled(&mut self, slice: SampledSlice<'_>, at_start: &mut Vec<u8>, out: &mut Vec<u8>) {
        let SampledSlice { name, track, start, end, error_ns } = slice;
        let category =
            if track.lane == Purpose::States { "tickline.sampled_state" } else { "tickline.sampled_call" };
        let event = TrackEvent {
            name_iid: self.names.iid(name),
            category_iids: vec![self.categories.iid(category)],
            debug_annotations: vec![self.entry("error_ns", &error_ns.into())],
            ..bare(messages::TYPE_SLICE_BEGIN, track)
        };
        self.put_new_strings(out);
        self.put_event(start, event, at_start);
        self.put_event(end, bare(messages::TYPE_SLICE_END, track), out);
    }

    fn keep(&mut self, trace: &Trace, sample: &Sample, out: &mut Vec<u8>) {
        self.put_thread(sample.thread.0, out);
        self.samples.add(sample, &trace.catalog.stacks, out);
    }

    fn step(&mut self, step: Step, track: Track, out: &mut Vec<u8>) {
        let name = Some(format!("step {}", step.id()));
        self.put_event(step.start, TrackEvent { name, ..bare(messages::TYPE_SLICE_BEGIN, track) }, out);
        self.put_event(step.end, bare(messages::TYPE_SLICE_END, track), out);
    }

    fn mark(&mut self, mark: Event<'_>, out: &mut Vec<u8>) {
        let event = self.described(messages::TYPE_INSTANT, mark, out);
        self.put_event(mark.time, event, out);
    }

    fn counter(&mut self, sample: Event<'_>, value: f64, out: &mut Vec<u8>) {
        let event =
            TrackEvent { double_counter_value: Some(value), ..bare(messages::TYPE_COUNTER, sample.track) };
        self.put_event(sample.time, event, out);
    }

    fn arrow_id(number: u64, name: &Name) -> u64 {
        own::flow_id(number, name)
    }

    /// The slices carry their arrows' ids.
    fn arrow(&mut self, _: u64, _: Event<'_>, _: Event<'_>, _: &mut Vec<u8>) {}

    fn report(&self, health: &mut Health) {
        if self.shift > 0 {
            health.note(
                "times_shifted",
                format!("Perfetto has no negative times, so {} ns were added to all", self.shift),
            );
        }
    }

    fn footer(&mut self, caveats: Vec<(&str, String)>, of_inputs: Health, out: &mut Vec<u8>) {
        caveats.into_iter().for_each(|(key, text)| put_metadata(key, text, out));
        // Its other notes are about files that a reader of this one does not have.
        Remark::Close(Box::new(Some(of_inputs).filter(|health| !health.complete).unwrap_or_default()))
            .put(out);
    }
}
