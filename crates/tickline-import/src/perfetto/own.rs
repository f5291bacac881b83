//! What our export says beyond Perfetto's fields, so that it reads back to the same figures. Viewers pass over it.

use std::ops::Range;

use serde::{Deserialize, Serialize, Serializer};
use serde_json::json;
use tickline_trace::Trace;
use tickline_trace::model::attempts::Seat;
use tickline_trace::model::health::Health;
use tickline_trace::model::identity::Identity;
use tickline_trace::model::life::{Life, Sampling};
use tickline_trace::model::{Args, Class, Name, Ns, Role, Thread, Window};
use tickline_trace::table::{Checksum, TIME_LIMIT};

use super::messages::TracePacket;
use super::own_samples::Batch;
use crate::dialect::npu;

/// The id of a flow has this if nothing else ties its work to a launch.
pub(super) const LAUNCH_FLOW: u64 = 1 << 62;

/// Each is the JSON of one packet, and comes before the events that it is about.
#[derive(Serialize, Deserialize)]
pub enum Remark {
    /// A trace begins. It has all packets up to its end.
    Begin(Box<Opening>),
    /// `number` is its place in its trace.
    Thread {
        number: u32,
        row: Box<Row>,
    },
    Track {
        uuid: u64,
        thread: Option<u32>,
        holds: Holds,
    },
    /// A name that has more to it than its text. These are the iids of that and of its category.
    Name {
        iids: (u64, Option<u64>),
        traits: Traits,
    },
    Samples(Box<Batch>),
    End(Box<Ending>),
    /// The file ends. This is the health of the inputs apart from their traces.
    Close(#[serde(serialize_with = "with_counts")] Box<Health>),
}

#[derive(Serialize, Deserialize)]
pub struct Ending {
    pub(super) checksum: Checksum,
    #[serde(serialize_with = "with_counts")]
    pub(super) health: Health,
    life: Option<Lifetime>,
    sampling: Option<Sampling>,
}

/// The notes keep their counts apart, to be summed.
fn with_counts<S: Serializer>(health: &Health, serializer: S) -> Result<S::Ok, S::Error> {
    let mut json = json!(health);
    json["notes"] = json!(health.notes.counted());
    json.serialize(serializer)
}

#[derive(Serialize, Deserialize)]
pub struct Opening {
    pub(super) label: String,
    pub(super) rank: Option<u32>,
    pub(super) seat: Option<Seat>,
    pub(super) source: Option<Identity>,
    pub(super) metadata: Args,
    origin: Ns,
    /// What was added to all times.
    shift: Ns,
    pub(super) has_ranges_for_steps: bool,
}

/// The [`Life`] of a recorded process, without its threads and samples.
#[derive(Serialize, Deserialize)]
struct Lifetime {
    watched: Vec<Range<Ns>>,
    run: Vec<Range<Ns>>,
    /// Those of the process, of its command and of its events.
    ends: [Ns; 3],
}

#[derive(Serialize, Deserialize)]
pub struct Row {
    pub(super) thread: Thread,
    life: Option<Range<Ns>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Holds {
    Scoped,
    Unscoped,
    Samples,
    Steps,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct Traits(Role, Option<Class>, Option<u32>, Option<String>);

impl Remark {
    pub fn put(&self, out: &mut Vec<u8>) {
        super::put(TracePacket { tickline: Some(json!(self).to_string()), ..Default::default() }, out);
    }

    pub fn begin(trace: &Trace, window: Window, shift: Ns) -> Self {
        let span = trace.span(window);
        Self::Begin(Box::new(Opening {
            label: trace.label.clone(),
            rank: trace.rank,
            seat: trace.seat,
            source: trace.identity().map(|source| source.exported(span.clone())),
            metadata: (trace.metadata.iter().filter(|(key, _)| *key == "distributedInfo"))
                .map(|(key, value)| (key.clone(), value.clone()))
                .collect(),
            origin: trace.origin.max(span.start),
            shift,
            has_ranges_for_steps: trace.has_ranges_for_steps(),
        }))
    }

    /// `health` and `window` are those of the trace's replay.
    pub fn end(
        trace: &Trace,
        checksum: Checksum,
        has_samples: bool,
        health: &Health,
        window: &Range<Ns>,
    ) -> Self {
        let sampling = trace.sampling().filter(|_| has_samples).map(|sampling| sampling.within(window));
        let life = trace.life_and_last_event().map(|(life, last)| Lifetime {
            watched: life.watched.within(window.clone()).collect(),
            run: life.run.within(window.clone()).collect(),
            ends: [life.end, life.run_end, last].map(|end| end.min(window.end)),
        });
        Self::End(Box::new(Ending { checksum, health: health.clone(), life, sampling }))
    }
}

/// The file may say anything.
fn possible(time: Ns) -> Ns {
    time.clamp(1 - TIME_LIMIT, TIME_LIMIT - 1)
}

impl Opening {
    pub(super) fn origin(&self) -> Ns {
        possible(self.origin)
    }

    pub(super) fn shift(&self) -> Ns {
        possible(self.shift)
    }
}

impl Ending {
    /// `numbers` are those of the threads that the file has.
    pub(super) fn sampling<'a>(&self, numbers: impl Iterator<Item = &'a u32>) -> Option<Sampling> {
        let of_source = self.sampling.as_ref()?;
        let threads = numbers.map(|&number| of_source.threads.get(number as usize)?.clone()).collect();
        let period_ns = of_source.period_ns.clamp(1, Ns::from(u32::MAX) * 16);
        Some(Sampling { threads, period_ns, end: possible(of_source.end), ..*of_source })
    }

    /// With the time of the last event.
    pub(super) fn life<'a>(&self, rows: impl Iterator<Item = &'a Row>) -> Option<(Life, Ns)> {
        let Lifetime { watched, run, ends } = self.life.as_ref()?;
        let [end, run_end, last] = ends.map(possible);
        let [watched, run] = [watched, run].map(|spans| spans.iter().cloned().collect());
        let threads = rows.filter_map(|row| Some((row.thread.tid.clone(), row.life.clone()?))).collect();
        Some((Life { watched, run, end, run_end, threads, sampling: None }, last))
    }
}

impl Row {
    /// By thread.
    pub fn all(trace: &Trace) -> Vec<Self> {
        let life = |thread: &Thread| trace.life()?.threads.get(&thread.tid).cloned();
        trace
            .catalog
            .threads
            .iter()
            .map(|thread| Self { thread: thread.clone(), life: life(thread) })
            .collect()
    }
}

impl Traits {
    /// None if there is nothing to say.
    pub fn of(name: &Name) -> Option<Self> {
        let traits = Self(name.role, name.stated_class, name.color, name.location.clone());
        (traits != Self::default()).then_some(traits)
    }

    pub(super) fn restore(self, name: &mut Name) {
        Self(name.role, name.stated_class, name.color, name.location) = self;
    }
}

/// The id to write for the flow with this number and name.
pub fn flow_id(number: u64, name: &Name) -> u64 {
    if name.category == npu::FLOW { number | LAUNCH_FLOW } else { number }
}
