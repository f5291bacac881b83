//! What events refer to: names, threads and steps. Every source fills these in before it replays.

use std::hash::Hash;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

/// Nanoseconds on a trace's own axis, which is Unix time where the source says how to get there.
pub type Ns = i64;

/// A sum of nanoseconds. Over many streams or traces it may pass what a time can hold.
pub type Total = i128;

/// An event's arguments, in their order.
pub type Args = serde_json::Map<String, serde_json::Value>;

/// A map that numbers its keys in the order in which they came.
pub type Numbered<K, V = ()> = IndexMap<K, V, foldhash::fast::RandomState>;

/// The number of `key`, which is added with `value()` if it is new.
pub fn number_of<K: Hash + Eq, V>(map: &mut Numbered<K, V>, key: K, value: impl FnOnce() -> V) -> u32 {
    let entry = map.entry(key);
    let number = entry.index() as u32;
    entry.or_insert_with(value);
    number
}

/// An index in [`Catalog::names`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NameId(pub u32);

/// An index in [`Catalog::threads`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ThreadId(pub u32);

/// What kind of thing the ranges of a name are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Time on a host thread.
    #[default]
    Host,
    /// A host call into a device's runtime or driver.
    Runtime,
    /// A kernel, copy or fill.
    Device,
    /// A range on a device's row that is no work: a program's own, a profiler's annotation or a wait.
    DeviceRange,
    /// A range that spans the whole recording or sums other ranges, and so is no time of its own.
    Wrapper,
}

impl Role {
    /// The role that stands for all that are listed together with this one.
    pub fn section(self) -> Self {
        if self == Self::Runtime { Self::Host } else { self }
    }
}

/// A name and category. No two in a catalog have both the same.
#[derive(Clone, Debug, Default)]
pub struct Name {
    /// The name.
    pub name: String,
    /// The category or domain, or nothing.
    pub category: String,
    /// What its ranges are.
    pub role: Role,
    /// It is a host's name, and some ranges on a device's row have it too.
    pub also_annotates: bool,
    /// ARGB, if the program chose one.
    pub color: Option<u32>,
    /// `file:line` of its first use, if known.
    pub location: Option<String>,
}

impl Name {
    /// Whether it is from the operator profiler.
    pub fn is_operator(&self) -> bool {
        self.category == "operator"
    }

    /// Whether the program put it around device work, with our device ranges or PyTorch's `record_function`.
    pub fn brackets_work(&self) -> bool {
        self.category == "gpu_user_annotation"
    }

    /// Whether [`split_operator`] applies. In a C++ signature or a Python frame, no sign separates anything.
    pub fn is_structured(&self) -> bool {
        self.is_operator() || !self.name.contains(['(', '<'])
    }
}

/// An operator's name and type by MindSpore's rule: what follows the last `/`, and that up to its last `-`.
pub fn split_operator(full_name: &str) -> (&str, &str) {
    let name = full_name.rsplit('/').next().unwrap_or(full_name);
    (name, name.rsplit_once('-').map_or(name, |(kind, _)| kind))
}

/// A row of the timeline: a host thread or a device's stream.
#[derive(Clone, Debug, Default)]
pub struct Thread {
    /// The process id as the source gives it, which need not be a number.
    pub pid: String,
    /// The thread id, likewise.
    pub tid: String,
    /// The process's name, or nothing.
    pub process_name: String,
    /// The thread's name, or nothing.
    pub name: String,
    /// The device and stream that it is, unless it is a host thread.
    pub stream: Option<DeviceStream>,
}

/// A queue of work on a device.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DeviceStream {
    /// The device's number on its host.
    pub device: i64,
    /// The device's model, or nothing.
    pub device_name: String,
    /// The stream's number, or its name if it has no number.
    pub stream: String,
}

impl Thread {
    /// The name and id, for people.
    pub fn label(&self) -> String {
        if self.name.contains(&self.tid) {
            self.name.clone()
        } else {
            format!("{} {}", self.name, self.tid).trim_start().to_owned()
        }
    }
}

/// A trace's names and threads.
#[derive(Clone, Debug, Default)]
pub struct Catalog {
    /// By [`NameId`].
    pub names: Vec<Name>,
    /// By [`ThreadId`].
    pub threads: Vec<Thread>,
}

impl Catalog {
    /// Whether a range that has a host's name is a device's annotation, and so no time of the host.
    pub fn is_annotation(&self, name: NameId, thread: ThreadId) -> bool {
        self[name].also_annotates && self[thread].stream.is_some()
    }
}

impl std::ops::Index<NameId> for Catalog {
    type Output = Name;

    fn index(&self, id: NameId) -> &Name {
        &self.names[id.0 as usize]
    }
}

impl std::ops::Index<ThreadId> for Catalog {
    type Output = Thread;

    fn index(&self, id: ThreadId) -> &Thread {
        &self.threads[id.0 as usize]
    }
}

/// An iteration of the whole process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step {
    /// How often the numbers had started again before it.
    pub epoch: u32,
    /// The number that the program gave it.
    pub number: u64,
    /// When it began.
    pub start: Ns,
    /// When it ended.
    pub end: Ns,
}

/// What tells a step from the others of its process, and lines it up with those of other ranks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[allow(missing_docs, reason = "they are the fields of `Step`")]
pub struct StepId {
    pub epoch: u32,
    pub number: u64,
}

impl Step {
    /// Its epoch and number.
    pub fn id(&self) -> StepId {
        StepId { epoch: self.epoch, number: self.number }
    }
}

/// The number, and the epoch unless that is the first.
impl std::fmt::Display for StepId {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.epoch {
            0 => write!(out, "{}", self.number),
            epoch => write!(out, "{} of epoch {epoch}", self.number),
        }
    }
}

/// Gives epochs to the steps of one process, which are in order of their starts, each with its thread.
///
/// A number that does not rise begins an epoch, unless it is that of a thread that lags behind, as in a pipeline.
pub fn number_epochs<'a>(steps: impl IntoIterator<Item = (ThreadId, &'a mut Step)>) {
    let (mut epoch, mut highest, mut busy_until) = (0, None, Ns::MIN);
    let mut latest = Numbered::<ThreadId, StepId>::default();
    for (thread, step) in steps {
        let goes_on = latest.get(&thread).is_some_and(|own| own.epoch == epoch && own.number < step.number);
        if Some(step.number) <= highest && step.start >= busy_until && !goes_on {
            (epoch, highest) = (epoch + 1, None);
        }
        (highest, busy_until) = (highest.max(Some(step.number)), busy_until.max(step.end));
        step.epoch = epoch;
        latest.insert(thread, step.id());
    }
}

/// The index of the step that `time` lies in. `steps` are in order.
pub fn step_at(steps: &[Step], time: Ns) -> Option<usize> {
    let index = steps.partition_point(|step| step.start <= time).checked_sub(1)?;
    (time <= steps[index].end).then_some(index)
}

/// A span of time, counted from a trace's start. Ranges that reach out of it are cut to it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Window {
    /// The start, if it has one.
    pub from: Option<Ns>,
    /// The end, if it has one.
    pub to: Option<Ns>,
}

impl Window {
    /// The same span on the axis of a trace that starts at `origin`.
    pub fn on_axis(self, origin: Ns) -> std::ops::Range<Ns> {
        let at = |offset: Ns| origin.saturating_add(offset);
        self.from.map_or(Ns::MIN, at)..self.to.map_or(Ns::MAX, at)
    }
}

/// What a source has to keep for a sink, beyond names and times.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Needs {
    /// The input shapes of operators.
    pub shapes: bool,
    /// All arguments, and the flows between events.
    pub args: bool,
}
