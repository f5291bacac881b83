//! Entries: everything in a stream that is not a thread's event.
//!
//! They are Protocol Buffers messages, so a later version can add fields and kinds. Field numbers are
//! part of the format and are never reused.

#![allow(missing_docs, reason = "the fields whose names do not say enough are explained")]

use std::path::PathBuf;

use prost::{Enumeration, Message, Oneof};

use crate::color::stable_hash;

/// A list of entries. Two encoded lists, joined, decode as one.
#[derive(Clone, PartialEq, Message)]
struct List {
    #[prost(message, repeated, tag = "1")]
    items: Vec<Item>,
}

#[derive(Clone, PartialEq, Message)]
struct Item {
    #[prost(oneof = "Entry", tags = "1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 15, 16, 20, 21")]
    entry: Option<Entry>,
}

/// A sentence for the recording's health.
#[derive(Clone, PartialEq, Message)]
pub struct Note {
    /// A stable word for it.
    #[prost(string, tag = "1")]
    pub code: String,
    #[prost(string, tag = "2")]
    pub text: String,
    /// It tells of something that the recording lacks.
    #[prost(bool, tag = "3")]
    pub is_loss: bool,
}

impl Entry {
    pub fn note(code: &str, text: impl Into<String>) -> Self {
        Self::Note(Note { code: code.into(), text: text.into(), is_loss: false })
    }

    pub fn lose(code: &str, text: impl Into<String>) -> Self {
        Self::Note(Note { code: code.into(), text: text.into(), is_loss: true })
    }
}

#[derive(Clone, PartialEq, Oneof)]
pub enum Entry {
    #[prost(message, boxed, tag = "1")]
    Process(Box<Process>),
    #[prost(message, tag = "2")]
    Site(Site),
    #[prost(message, tag = "3")]
    Sync(SyncPoint),
    #[prost(message, tag = "4")]
    ThreadName(ThreadName),
    #[prost(message, tag = "5")]
    Step(Step),
    #[prost(message, tag = "6")]
    Pause(Pause),
    #[prost(message, tag = "7")]
    Tallies(Tallies),
    /// A note of format 1.
    #[prost(string, tag = "8")]
    Text(String),
    #[prost(message, tag = "9")]
    End(End),
    #[prost(message, tag = "10")]
    ChildExit(ChildExit),
    /// A start/end range that was open when the segment began.
    #[prost(message, tag = "11")]
    Started(Started),
    #[prost(message, tag = "12")]
    Earlier(Earlier),
    #[prost(message, tag = "13")]
    EndedElsewhere(EndedElsewhere),
    #[prost(message, tag = "16")]
    Note(Note),
    #[prost(message, tag = "15")]
    ThreadLife(ThreadLife),
    #[prost(message, tag = "20")]
    Resident(Resident),
    /// The rank that the program's own communication library gave it. It wins over [`Process::rank`].
    #[prost(uint32, tag = "21")]
    Rank(u32),
}

/// Appends the encoded entries to `out`.
pub fn encode(entries: impl IntoIterator<Item = Entry>, out: &mut Vec<u8>) {
    for entry in entries {
        prost::encoding::message::encode(1, &Item { entry: Some(entry) }, out);
    }
}

/// Decodes entries, giving `None` for each one of a kind that this build does not know.
pub fn decode(bytes: &[u8]) -> Result<impl Iterator<Item = Option<Entry>> + use<>, prost::DecodeError> {
    Ok(List::decode(bytes)?.items.into_iter().map(|item| item.entry))
}

/// Who wrote the stream, and with which clock.
#[derive(Clone, PartialEq, Message)]
pub struct Process {
    #[prost(string, tag = "1")]
    pub host: String,
    #[prost(uint32, tag = "2")]
    pub pid: u32,
    #[prost(string, repeated, tag = "3")]
    pub command: Vec<String>,
    #[prost(uint32, optional, tag = "4")]
    pub rank: Option<u32>,
    /// Names the boot and its time namespace. Streams that agree on it share a monotonic clock.
    #[prost(string, tag = "5")]
    pub boot: String,
    #[prost(uint64, tag = "6")]
    pub pid_namespace: u64,
    /// When the kernel says that the process started, in its own units. It tells reused pids apart.
    #[prost(uint64, tag = "7")]
    pub start_time: u64,
    /// Differs for each program that the process executes.
    #[prost(uint64, tag = "8")]
    pub image: u64,
    #[prost(enumeration = "ClockSource", tag = "9")]
    pub clock: i32,
    #[prost(string, tag = "10")]
    pub clock_reason: String,
    /// What one range costs its thread, measured at the start.
    #[prost(double, tag = "11")]
    pub range_cost_ns: f64,
    /// Where the mapped file is, if not in the recording's folder.
    #[prost(bytes, tag = "12")]
    pub ring_path: Vec<u8>,
    /// Set by `tickline record` on its own stream, which has no events.
    #[prost(bool, tag = "13")]
    pub launcher: bool,
    /// Only some steps are wanted. The reader leaves out what was stored outside them.
    #[prost(bool, tag = "14")]
    pub scheduled: bool,
    /// Events from before this are not wanted. Only device lanes have any.
    #[prost(uint64, optional, tag = "15")]
    pub from_monotonic_ns: Option<u64>,
    /// Nor are those from this on.
    #[prost(uint64, optional, tag = "16")]
    pub until_monotonic_ns: Option<u64>,
    /// The writer adds its stream to the [roster](crate::roster), so the folder should have one.
    #[prost(bool, tag = "17")]
    pub enrolls: bool,
    /// The pids of its parent and of some further ancestors, nearest first.
    #[prost(uint32, repeated, tag = "18")]
    pub ancestors: Vec<u32>,
    #[prost(message, optional, tag = "19")]
    pub worker: Option<Worker>,
    /// Set on the stream in which a launcher stores [samples](crate::samples): the time asked for between two.
    #[prost(uint64, optional, tag = "20")]
    pub sample_period_ns: Option<u64>,
}

/// The process that a job's launcher started for a rank. Its descendants have the same.
#[derive(Clone, Copy, PartialEq, Eq, Message)]
pub struct Worker {
    /// The same on all ranks that were started together. A restart need not change it.
    #[prost(fixed64, tag = "1")]
    pub launch: u64,
    /// Differs for each rank that the launcher started, and for each restart.
    #[prost(fixed64, tag = "2")]
    pub id: u64,
}

impl Process {
    /// A number that no other process has, on any host.
    pub fn id(&self) -> u64 {
        let Self { boot, pid_namespace, pid, start_time, .. } = self;
        stable_hash(format!("{boot} {pid_namespace} {pid} {start_time}").as_bytes())
    }

    /// Where it put the ring called `name`, if not in the recording.
    pub fn ring_elsewhere(&self, name: &str) -> Option<PathBuf> {
        crate::os::path_of(&self.ring_path).filter(|path| path.file_name().is_some_and(|found| found == name))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Enumeration)]
#[repr(i32)]
pub enum ClockSource {
    Monotonic = 0,
    Counter = 1,
    Scripted = 2,
}

/// The name that events refer to by number.
#[derive(Clone, PartialEq, Message)]
pub struct Site {
    #[prost(uint32, tag = "1")]
    pub id: u32,
    #[prost(bytes, tag = "2")]
    pub name: Vec<u8>,
    #[prost(string, tag = "3")]
    pub domain: String,
    #[prost(string, tag = "4")]
    pub file: String,
    #[prost(uint32, tag = "5")]
    pub line: u32,
    /// ARGB, if the program chose one.
    #[prost(fixed32, optional, tag = "6")]
    pub color: Option<u32>,
    /// Set if the site stands for a device's stream instead of a name.
    #[prost(message, optional, tag = "7")]
    pub stream: Option<DeviceStream>,
}

/// A stream or queue, as the interface `api` numbers it and its device.
#[derive(Clone, PartialEq, Message)]
pub struct DeviceStream {
    #[prost(string, tag = "1")]
    pub api: String,
    #[prost(uint32, tag = "2")]
    pub device: u32,
    #[prost(string, tag = "3")]
    pub device_name: String,
    #[prost(uint64, tag = "4")]
    pub stream: u64,
    #[prost(string, tag = "5")]
    pub stream_name: String,
}

/// The site of every event whose own name could not be kept. It is never defined in a stream.
pub const OTHER_SITE: u32 = 0;

/// One moment on every clock.
#[derive(Clone, Copy, PartialEq, Eq, Message)]
pub struct SyncPoint {
    /// Midway between the two tick reads around the monotonic read.
    #[prost(uint64, tag = "1")]
    pub tick: u64,
    #[prost(uint64, tag = "2")]
    pub monotonic_ns: u64,
    /// The monotonic clock plus time spent suspended.
    #[prost(uint64, tag = "3")]
    pub boottime_ns: u64,
    #[prost(int64, tag = "4")]
    pub wall_ns: i64,
    /// The ticks between those two reads.
    #[prost(uint64, tag = "5")]
    pub bracket_ticks: u64,
}

impl SyncPoint {
    pub fn anchor(&self) -> Anchor {
        Anchor { tick: self.tick, monotonic_ns: self.monotonic_ns }
    }

    /// Whether the machine was suspended between this point and `later`.
    pub fn suspended_before(&self, later: &Self) -> bool {
        const NOISE_NS: u64 = 1_000_000;
        let asleep = |point: &Self| point.boottime_ns.saturating_sub(point.monotonic_ns);
        asleep(later).saturating_sub(asleep(self)) > NOISE_NS
    }

    /// Nanoseconds per tick from this point to `later`, if both clocks advanced.
    pub fn rate_to(&self, later: &Self) -> Option<f64> {
        (later.tick > self.tick && later.monotonic_ns > self.monotonic_ns)
            .then(|| (later.monotonic_ns - self.monotonic_ns) as f64 / (later.tick - self.tick) as f64)
    }
}

/// A tick, with a rough monotonic time that says on which side of a counter jump it was read.
#[derive(Clone, Copy, PartialEq, Eq, Message)]
pub struct Anchor {
    #[prost(uint64, tag = "1")]
    pub tick: u64,
    #[prost(uint64, tag = "2")]
    pub monotonic_ns: u64,
}

#[derive(Clone, PartialEq, Message)]
pub struct ThreadName {
    #[prost(uint32, tag = "1")]
    pub tid: u32,
    #[prost(bytes, tag = "2")]
    pub name: Vec<u8>,
    /// The program gave this name, so it wins over the one that the operating system has.
    #[prost(bool, tag = "3")]
    pub chosen: bool,
}

/// When a thread began or ended.
#[derive(Clone, Copy, PartialEq, Message)]
pub struct ThreadLife {
    #[prost(uint32, tag = "1")]
    pub tid: u32,
    /// Up to 10 ms early, as the kernel tells it.
    #[prost(uint64, optional, tag = "2")]
    pub began_monotonic_ns: Option<u64>,
    #[prost(uint64, optional, tag = "3")]
    pub ended_monotonic_ns: Option<u64>,
}

/// The start of a step, for the whole process.
#[derive(Clone, Copy, PartialEq, Message)]
pub struct Step {
    #[prost(message, required, tag = "1")]
    pub at: Anchor,
    #[prost(uint64, tag = "2")]
    pub number: u64,
    /// The schedule does not want it.
    #[prost(bool, tag = "3")]
    pub skipped: bool,
    /// All that is known is that the step before it ended. It may be just the program's last lines.
    #[prost(bool, tag = "4")]
    pub presumed: bool,
    /// How often numbers started again since the last stored step, beyond what the two numbers show.
    #[prost(uint32, tag = "5")]
    pub hidden_restarts: u32,
}

/// A sample of the process's resident memory.
#[derive(Clone, Copy, PartialEq, Message)]
pub struct Resident {
    #[prost(uint64, tag = "1")]
    pub monotonic_ns: u64,
    #[prost(uint64, tag = "2")]
    pub bytes: u64,
}

/// The program paused or resumed recording, for the whole process.
#[derive(Clone, Copy, PartialEq, Message)]
pub struct Pause {
    #[prost(message, required, tag = "1")]
    pub at: Anchor,
    #[prost(bool, tag = "2")]
    pub paused: bool,
}

/// What a recorder counts. The numbers are indexes in [`Tallies`] and in the mapped file's header.
#[derive(Clone, Copy, Debug)]
pub enum Tally {
    /// Ranges, marks, counter values and steps that were not stored.
    Dropped = 0,
    /// Pops with nothing to pop.
    UnmatchedEnds = 1,
    /// Events stored under [`OTHER_SITE`].
    OtherNames = 2,
    /// Names and arguments that were cut to their limits or left out.
    Cut = 3,
    /// Time that the program's threads spent on anything but the fast path, waits included.
    SlowPathNs = 4,
    /// Time that they waited for a free chunk.
    WaitNs = 5,
    /// Events whose name was a null pointer.
    NullNames = 6,
    /// Forked children that could not start a stream of their own.
    UnrecordedChildren = 7,
}

impl Tally {
    pub const COUNT: usize = 8;
}

/// The tallies since the stream began. Each replaces the one before.
#[derive(Clone, PartialEq, Message)]
pub struct Tallies {
    #[prost(uint64, repeated, tag = "1")]
    pub counts: Vec<u64>,
}

impl Tallies {
    pub fn get(&self, tally: Tally) -> u64 {
        self.counts.get(tally as usize).copied().unwrap_or(0)
    }
}

/// The last entry of a stream that was written out in full.
#[derive(Clone, Copy, PartialEq, Message)]
pub struct End {
    /// The process was exiting, as opposed to finishing its recording.
    #[prost(bool, tag = "1")]
    pub exited: bool,
    /// The recorder could not start, for the reason in a note.
    #[prost(bool, tag = "2")]
    pub failed: bool,
}

/// How the process that a launcher started came to its end.
#[derive(Clone, Copy, PartialEq, Message)]
pub struct ChildExit {
    #[prost(uint32, tag = "1")]
    pub pid: u32,
    #[prost(int32, optional, tag = "2")]
    pub code: Option<i32>,
    #[prost(int32, optional, tag = "3")]
    pub signal: Option<i32>,
    #[prost(uint64, tag = "4")]
    pub monotonic_ns: u64,
}

#[derive(Clone, Copy, PartialEq, Message)]
pub struct Started {
    #[prost(uint64, tag = "1")]
    pub id: u64,
    #[prost(uint32, tag = "2")]
    pub site: u32,
    #[prost(message, required, tag = "3")]
    pub at: Anchor,
    #[prost(uint32, tag = "4")]
    pub tid: u32,
}

/// A scoped range that another thread ended. Its own lane has no end for it.
#[derive(Clone, Copy, PartialEq, Message)]
pub struct EndedElsewhere {
    #[prost(uint64, tag = "1")]
    pub lane: u64,
    /// Of its begin.
    #[prost(uint64, tag = "2")]
    pub position: u64,
    #[prost(message, required, tag = "3")]
    pub at: Anchor,
}

/// What the stream's segments before this one hold, so that deleting them loses no count.
#[derive(Clone, PartialEq, Message)]
pub struct Earlier {
    /// How many ranges they [finish](crate::record::ranges_finished).
    #[prost(uint64, tag = "1")]
    pub ranges: u64,
    /// None of their events is later.
    #[prost(uint64, tag = "2")]
    pub monotonic_ns: u64,
    /// The ids of start/end ranges whose ends they hold, but not their starts.
    #[prost(uint64, repeated, tag = "3")]
    pub finished: Vec<u64>,
    /// Their device lanes' notes and clock errors, summed up, as whole records.
    #[prost(uint64, repeated, tag = "4")]
    pub remarks: Vec<u64>,
}
