//! The processes and tracks of a file, each declared when it is first used.
//!
//! Viewers want small numbers as ids, and merge what shares one. A source's ids may be text, negative, huge
//! or the same in several files, so those get a substitute, and the original goes into the name.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use tickline_trace::Trace;
use tickline_trace::model::{NameId, Ns, Thread, ThreadId};

use super::Encoder;

/// Far above the ids that Linux gives out.
const FIRST_SUBSTITUTE: i32 = 1_000_000_000;

/// What a track is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Purpose {
    /// A thread's scoped ranges and marks.
    Main,
    /// Those of its scoped ranges that do not nest there.
    Overlap(u32),
    /// The start/end ranges that it started.
    Async(u32),
    /// Its sampled states, and its sampled calls.
    States,
    Calls,
    Counter(NameId),
    Steps,
}

#[derive(Clone, Copy)]
pub struct Track {
    pub uuid: u64,
    pub pid: i32,
    pub tid: i32,
    pub lane: Purpose,
}

pub struct TrackInfo {
    pub track: Track,
    /// The uuid of its thread or process.
    pub parent: u64,
    pub name: String,
    /// The thread that it is of, or one of its process.
    pub thread: Option<ThreadId>,
}

pub struct Process {
    pub uuid: u64,
    pub pid: i32,
    pub name: String,
    /// Its device, and its id in the source if that was replaced.
    pub labels: Vec<String>,
}

/// The ids that a file has used.
pub struct Ids {
    lowest: i32,
    has_several_traces: bool,
    /// Each pid, and each tid with its pid.
    taken: HashSet<(Option<i32>, i32)>,
    last_substitute: i32,
    last_uuid: u64,
}

impl Ids {
    pub fn new(lowest: i32, has_several_traces: bool) -> Self {
        Self {
            lowest,
            has_several_traces,
            taken: HashSet::default(),
            last_substitute: FIRST_SUBSTITUTE,
            last_uuid: 0,
        }
    }

    pub fn uuid(&mut self) -> u64 {
        self.last_uuid += 1;
        self.last_uuid
    }

    /// `wanted` if the viewer can tell it apart, and otherwise a substitute.
    fn claim(&mut self, pid: Option<i32>, wanted: Option<i32>) -> i32 {
        // Perfetto reads a tid of 0 as the process's main thread.
        let key = |id: i32| (pid, pid.filter(|_| id == 0).unwrap_or(id));
        let mut id = wanted.filter(|&id| id >= self.lowest);
        loop {
            match id {
                Some(id) if self.taken.insert(key(id)) => return id,
                _ => self.last_substitute += 1,
            }
            id = Some(self.last_substitute);
        }
    }
}

/// Lanes that hold one range at a time, by when each comes free.
#[derive(Default)]
pub struct SpareLanes(BTreeSet<(Ns, u32)>);

impl SpareLanes {
    /// Takes the lane that came free last before `start`, which leaves the others for longer ranges.
    pub fn book(&mut self, start: Ns, end: Option<Ns>) -> u32 {
        let free = self.0.range(..=(start, u32::MAX)).next_back().copied();
        let lane = free.map_or(self.0.len() as u32, |(_, lane)| lane);
        free.map(|free| self.0.remove(&free));
        self.0.insert((end.unwrap_or(Ns::MAX), lane));
        lane
    }
}

/// One trace's tracks.
pub struct Tracks<'a> {
    trace: &'a Trace,
    pub ids: &'a mut Ids,
    /// The uuid and pid by the source's pid.
    processes: HashMap<&'a str, (u64, i32)>,
    of_threads: HashMap<(ThreadId, Purpose), Track>,
    of_processes: HashMap<(i32, Purpose), Track>,
}

impl<'a> Tracks<'a> {
    pub fn new(trace: &'a Trace, ids: &'a mut Ids) -> Self {
        let (processes, of_threads, of_processes) = Default::default();
        Self { trace, ids, processes, of_threads, of_processes }
    }

    /// A track of `thread`.
    pub fn of_thread(
        &mut self,
        id: ThreadId,
        lane: Purpose,
        encoder: &mut impl Encoder,
        out: &mut Vec<u8>,
    ) -> Track {
        if let Some(&track) = self.of_threads.get(&(id, lane)) {
            return track;
        }
        let thread = &self.trace.catalog[id];
        let (process, pid) = self.process(Some(thread), encoder, out);
        let (parent, tid, name) = if lane == Purpose::Main {
            let stream = || thread.stream.as_ref()?.stream.parse().ok();
            let tid = self.ids.claim(Some(pid), thread.tid.parse().ok().or_else(stream));
            (process, tid, if tid.to_string() == thread.tid { thread.name.clone() } else { thread.label() })
        } else {
            let main = self.of_thread(id, Purpose::Main, encoder, out);
            match lane {
                Purpose::Overlap(_) => {
                    (main.uuid, self.ids.claim(Some(pid), None), format!("{} (overlapping)", thread.label()))
                }
                Purpose::States => (main.uuid, main.tid, format!("{} (sampled states)", thread.label())),
                Purpose::Calls => (main.uuid, main.tid, format!("{} (sampled calls)", thread.label())),
                _ => (main.uuid, main.tid, format!("{} (start/end)", thread.label())),
            }
        };
        let track = Track { uuid: self.ids.uuid(), pid, tid, lane };
        encoder.track(&TrackInfo { track, parent, name, thread: Some(id) }, out);
        self.of_threads.insert((id, lane), track);
        track
    }

    /// A track of the process that `thread` is in.
    pub fn of_process(
        &mut self,
        thread: Option<ThreadId>,
        lane: Purpose,
        encoder: &mut impl Encoder,
        out: &mut Vec<u8>,
    ) -> Track {
        let (parent, pid) = self.process(thread.map(|id| &self.trace.catalog[id]), encoder, out);
        *self.of_processes.entry((pid, lane)).or_insert_with(|| {
            let name =
                if let Purpose::Counter(name) = lane { &self.trace.catalog[name].name } else { "Steps" };
            let track = Track { uuid: self.ids.uuid(), pid, tid: pid, lane };
            encoder.track(&TrackInfo { track, parent, name: name.into(), thread }, out);
            track
        })
    }

    fn process(
        &mut self,
        thread: Option<&'a Thread>,
        encoder: &mut impl Encoder,
        out: &mut Vec<u8>,
    ) -> (u64, i32) {
        let (source_pid, name) = thread.map_or(("", ""), |thread| (&thread.pid, &thread.process_name));
        *self.processes.entry(source_pid).or_insert_with(|| {
            let (uuid, pid) = (self.ids.uuid(), self.ids.claim(None, source_pid.parse().ok()));
            let is_replaced = pid.to_string() != source_pid;
            let name = if name.is_empty() && is_replaced { source_pid } else { name };
            let device = thread
                .and_then(|thread| thread.stream.as_ref())
                .map(|stream| format!("device {}", stream.device));
            let original = (is_replaced && name != source_pid).then(|| format!("pid {source_pid}"));
            let name = if self.ids.has_several_traces {
                format!("{name} ({})", self.trace.label).trim_start().into()
            } else {
                name.into()
            };
            encoder.process(
                &Process { uuid, pid, name, labels: device.into_iter().chain(original).collect() },
                out,
            );
            (uuid, pid)
        })
    }
}
