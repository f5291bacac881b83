//! Chrome Trace Event JSON as Kineto writes it, an event to a line.

use serde::Serialize;
use serde_json::{Value, json};
use tickline_trace::Trace;
use tickline_trace::model::health::Health;
use tickline_trace::model::{Args, Needs, Ns, Step, Window};
use tickline_trace::table::{Checksum, Provenance};

use super::tracks::{Process, Purpose, Track, TrackInfo};
use super::{Encoder, Event, Slice, Survey};

const SECOND: Ns = 1_000_000_000;
/// Viewers read times as `f64`, which has every nanosecond up to here. Later ones count from a base.
const LATEST_PLAIN_TIME: Ns = 1_000_000 * SECOND;
/// A source's members that are ours to write, or that refer to its own times and ids.
const NOT_CARRIED_OVER: [&str; 8] = [
    "schemaVersion",
    "baseTimeNanoseconds",
    "beginningOfTime",
    "displayTimeUnit",
    "systemTraceEvents",
    "samples",
    "stackFrames",
    "tickline",
];

pub struct Chrome<'a> {
    survey: &'a Survey,
    base: Ns,
    has_events: bool,
    last_async_id: u64,
    unwritable_samples: u64,
    traces: Vec<Provenance>,
}

/// An event as it is written.
struct Object<'a>(&'a mut Vec<u8>);

impl Object<'_> {
    fn key(&mut self, key: &str) {
        for part in [",\"", key, "\":"] {
            self.0.extend_from_slice(part.as_bytes());
        }
    }

    fn member(mut self, key: &str, value: &(impl Serialize + ?Sized)) -> Self {
        self.key(key);
        put(self.0, value);
        self
    }

    /// Microseconds with three decimals, from integers alone.
    fn time(mut self, key: &str, ns: Ns) -> Self {
        self.key(key);
        self.0.extend((ns < 0).then_some(b'-'));
        let (whole, fraction) = (ns.unsigned_abs() / 1000, ns.unsigned_abs() % 1000);
        put(self.0, &whole);
        self.0.push(b'.');
        self.0.extend([100, 10, 1].map(|place| b'0' + (fraction / place % 10) as u8));
        self
    }

    fn close_with(self, args: Option<&Args>) {
        match args {
            Some(args) => self.member("args", args).close(),
            None => self.close(),
        }
    }

    fn close(self) {
        self.0.push(b'}');
    }
}

fn put(out: &mut Vec<u8>, value: &(impl Serialize + ?Sized)) {
    serde_json::to_writer(out, value).expect("JSON values have text keys, and memory takes any bytes");
}

impl<'a> Chrome<'a> {
    pub fn new(survey: &'a Survey) -> Self {
        let is_plain = (0..LATEST_PLAIN_TIME).contains(&survey.origin);
        let base = if is_plain { 0 } else { survey.origin - survey.origin.rem_euclid(SECOND) };
        Self { survey, base, has_events: false, last_async_id: 0, unwritable_samples: 0, traces: Vec::new() }
    }

    fn trace(&mut self) -> &mut Provenance {
        self.traces.last_mut().expect("a trace is entered before its events")
    }

    /// The first event declares a process, so it is never one that is put off.
    fn object<'out>(&mut self, phase: u8, out: &'out mut Vec<u8>) -> Object<'out> {
        out.extend(std::mem::replace(&mut self.has_events, true).then_some(b','));
        out.extend_from_slice(b"\n{\"ph\":\"");
        out.extend([phase, b'"']);
        Object(out)
    }

    fn event<'out>(&mut self, phase: u8, event: Event<'_>, out: &'out mut Vec<u8>) -> Object<'out> {
        let named =
            self.object(phase, out).member("cat", &event.name.category).member("name", &event.name.name);
        self.placed(named, event.track, event.time)
    }

    fn placed<'out>(&self, object: Object<'out>, track: Track, time: Ns) -> Object<'out> {
        object.member("pid", &track.pid).member("tid", &track.tid).time("ts", time.saturating_sub(self.base))
    }

    fn label(&mut self, kind: &str, (pid, tid): (i32, i32), args: &Value, out: &mut Vec<u8>) {
        let object = self.object(b'M', out).member("name", kind).member("pid", &pid).member("tid", &tid);
        object.member("args", args).close();
    }
}

impl Encoder for Chrome<'_> {
    /// Kineto's devices and streams count from 0.
    const LOWEST_ID: i32 = 0;
    const ARROW_END_BYTES: usize = 96;
    const KEEPS_ORDER_OF_TIES: bool = false;
    /// Whoever reads the file would count samples as ranges.
    const NEEDS: Needs = crate::ALL_BUT_SAMPLES;

    fn header(&mut self, out: &mut Vec<u8>) {
        let mut header = Args::from_iter([("schemaVersion".into(), 1.into())]);
        header.extend(
            self.survey.metadata.clone().into_iter().filter(|(key, _)| !NOT_CARRIED_OVER.contains(&&**key)),
        );
        header.insert("displayTimeUnit".into(), "ms".into());
        header.insert("baseTimeNanoseconds".into(), self.base.into());
        // HolisticTraceAnalysis finds the rank by a pattern that wants a space after the colon.
        let text = format!("{:#}", Value::Object(header));
        out.extend_from_slice(text.strip_suffix("\n}").expect("the object has members").as_bytes());
        out.extend_from_slice(b",\n  \"traceEvents\": [");
    }

    fn enter(&mut self, trace: &Trace, window: Window, _: &mut Vec<u8>) {
        self.traces.push(Provenance {
            label: trace.label.clone(),
            rank: trace.rank,
            seat: trace.seat,
            pids: Vec::new(),
            checksum: Checksum::default(),
            source: trace.identity().map(|source| source.exported(trace.span(window))),
        });
    }

    fn process(&mut self, process: &Process, out: &mut Vec<u8>) {
        self.trace().pids.push(process.pid);
        // Perfetto counts an empty name as an error.
        let name = if process.name.is_empty() { &format!("pid {}", process.pid) } else { &process.name };
        self.label("process_name", (process.pid, 0), &json!({ "name": name }), out);
        if !process.labels.is_empty() {
            self.label(
                "process_labels",
                (process.pid, 0),
                &json!({ "labels": process.labels.join(", ") }),
                out,
            );
        }
    }

    fn track(&mut self, TrackInfo { track, name, .. }: &TrackInfo, out: &mut Vec<u8>) {
        if matches!(track.lane, Purpose::Main | Purpose::Overlap(_)) && !name.is_empty() {
            self.label("thread_name", (track.pid, track.tid), &json!({ "name": name }), out);
        }
    }

    fn slice(&mut self, Slice { begin, end, .. }: Slice<'_>, at_start: &mut Vec<u8>, _: &mut Vec<u8>) {
        if matches!(begin.track.lane, Purpose::Async(_)) {
            self.last_async_id += 1;
            let id = self.last_async_id;
            self.event(b'b', begin, at_start).member("id", &id).close_with(begin.args);
            if let Some(time) = end {
                self.event(b'e', Event { time, ..begin }, at_start).member("id", &id).close();
            }
        } else if let Some(end) = end {
            self.trace().checksum.add(begin.time, end);
            self.event(b'X', begin, at_start).time("dur", end - begin.time).close_with(begin.args);
        } else {
            self.event(b'B', begin, at_start).close_with(begin.args);
        }
    }

    /// An instant, since a range would count in the totals of whoever reads the file.
    fn step(&mut self, step: Step, track: Track, out: &mut Vec<u8>) {
        let named = self.object(b'i', out).member("cat", "step").member("name", "step").member("s", "p");
        let args = json!({ "step": step.number, "epoch": step.epoch, "duration_ns": step.end - step.start });
        self.placed(named, track, step.start).member("args", &args).close();
    }

    fn mark(&mut self, mark: Event<'_>, out: &mut Vec<u8>) {
        self.event(b'i', mark, out).member("s", "t").close_with(mark.args);
    }

    fn counter(&mut self, sample: Event<'_>, value: f64, out: &mut Vec<u8>) {
        if value.is_finite() {
            self.event(b'C', sample, out).member("args", &json!({ "value": value })).close();
        } else {
            self.unwritable_samples += 1;
        }
    }

    fn arrow(&mut self, id: u64, from: Event<'_>, to: Event<'_>, out: &mut Vec<u8>) {
        self.event(b's', from, out).member("id", &id).close();
        self.event(b'f', to, out).member("id", &id).member("bp", "e").close();
    }

    fn report(&self, health: &mut Health) {
        health.note_counted(
            "counter_not_finite",
            self.unwritable_samples,
            "counter samples that JSON has no number for were left out",
        );
        if self.survey.traces_with_devices > 1 {
            health.note(
                "correlation_ids_repeat",
                "correlation ids repeat across the traces in this file; \
                 for a tool that matches launches by them, export each trace alone",
            );
        }
    }

    fn footer(&mut self, caveats: Vec<(&str, String)>, _: Health, out: &mut Vec<u8>) {
        out.extend_from_slice(b"\n  ]");
        let mut ours = Args::from_iter(caveats.into_iter().map(|(key, text)| (key.into(), text.into())));
        self.traces.retain(|trace| !trace.pids.is_empty());
        ours.extend((!self.traces.is_empty()).then(|| (Provenance::KEY.into(), json!(self.traces))));
        if !ours.is_empty() {
            out.extend_from_slice(b",\n  \"tickline\": ");
            put(out, &ours);
        }
        out.extend_from_slice(b"\n}\n");
    }
}
