//! The names and threads that events refer to.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::samples::Stacks;
use super::{Class, Facts, Kind};

/// An index in [`Catalog::names`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NameId(pub u32);

/// An index in [`Catalog::threads`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ThreadId(pub u32);

/// What kind of thing the ranges of a name are.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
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
    #[inline]
    pub fn section(self) -> Self {
        if self == Self::Runtime { Self::Host } else { self }
    }
}

/// A name and category. No two in a catalog have both the same.
#[derive(Clone, Debug, Default)]
pub struct Name {
    pub name: String,
    /// The category or domain, or nothing.
    pub category: String,
    pub role: Role,
    /// ARGB, if the program chose one.
    pub color: Option<u32>,
    /// `file:line` of its first use, if known.
    pub location: Option<String>,
    /// The class that its events' arguments give its work.
    pub stated_class: Option<Class>,
    pub facts: Facts,
}

impl Name {
    /// Whether it is from the operator profiler.
    pub fn is_operator(&self) -> bool {
        self.facts.kind == Kind::ScopedOperator
    }

    /// Whether the program put it around device work, with our device ranges or PyTorch's `record_function`.
    pub fn brackets_work(&self) -> bool {
        self.facts.kind == Kind::Bracket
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
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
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
    /// It is a row on which the profiler shows its own work, and of no process.
    pub is_profilers: bool,
}

/// A queue of work on a device.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeviceStream {
    /// The device's number on its host.
    pub device: i64,
    /// The device's model, or nothing.
    pub device_name: String,
    /// The stream's number, or its name if it has no number.
    pub stream: String,
}

impl Thread {
    /// What to call it among the threads and streams of its trace.
    pub fn title(&self) -> String {
        match &self.stream {
            Some(queue) => format!("device {}, stream {}", queue.device, queue.stream),
            None if self.name.is_empty() => format!("thread {}", self.tid),
            None if self.name.contains(&self.tid) => self.name.clone(),
            None => format!("{} ({})", self.name, self.tid),
        }
    }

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
    /// Each `file:line` that ranges are at, by [`Location`](super::sink::Location).
    pub locations: Vec<String>,
    /// What samples refer to.
    pub stacks: Arc<Stacks>,
}

impl std::ops::Index<NameId> for Catalog {
    type Output = Name;

    #[inline]
    fn index(&self, id: NameId) -> &Name {
        &self.names[id.0 as usize]
    }
}

impl std::ops::Index<ThreadId> for Catalog {
    type Output = Thread;

    #[inline]
    fn index(&self, id: ThreadId) -> &Thread {
        &self.threads[id.0 as usize]
    }
}
