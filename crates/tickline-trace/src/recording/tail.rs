//! Follows a recording as it is written. Each look reads only the new blocks, and forgets what has grown old.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use tickline_format::entry::{Process, SyncPoint, ThreadLife};
use tickline_format::ledger::Ledger;

use super::files::{Files, WriterStatus, list};
use super::stream::{Scan, WriterLog};
use super::{Liveness, Parts, processes, shed};
use crate::model::health::Health;
use crate::model::{Error, Ns};

/// So many steps are kept however long they take, unless that is longer than this.
const FEWEST_STEPS: usize = 3;
const LONGEST_NS: Ns = 600_000_000_000;
const SILENCE_NS: Ns = 30_000_000_000;
/// A thread's last blocks show the range that it hangs in.
const FEWEST_BLOCKS: usize = 2;

struct Followed {
    stream: WriterLog,
    scan: Scan,
}

pub struct Tail {
    folder: PathBuf,
    liveness: Liveness,
    followed: BTreeMap<u64, Followed>,
    /// The streams whose writers ended long ago.
    gone: BTreeSet<u64>,
}

/// The recent part of a recording.
pub struct Look {
    pub processes: Vec<Parts>,
    /// The time from which they have all events, counted from their start.
    pub from: Ns,
    pub is_running: bool,
    pub health: Health,
}

/// What turns the monotonic times of a stream into Unix times.
fn unix_offset(sync: &SyncPoint) -> Ns {
    sync.wall_ns.wrapping_sub(sync.monotonic_ns as Ns)
}

impl Followed {
    fn unix(&self, monotonic_ns: u64) -> Option<Ns> {
        Some(unix_offset(self.stream.syncs.first()?).wrapping_add(monotonic_ns as Ns))
    }

    fn last_seen(&self) -> Option<Ns> {
        let written_ns = self.scan.written.as_ref()?.last()?.0;
        self.unix(written_ns.max(self.stream.files.seen.alive_at_ns.unwrap_or(0)))
    }

    /// Where nothing tells, as of another host or a damaged file, it counts as running for a while after it last wrote.
    fn is_running(&self) -> bool {
        let now = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_nanos() as Ns);
        let is_recent = || self.last_seen().is_some_and(|seen| now.saturating_sub(seen) < SILENCE_NS);
        let alive = self.stream.alive().filter(|_| !self.has_no_ring());
        self.stream.end.is_none() && alive.unwrap_or_else(is_recent)
    }

    fn has_no_ring(&self) -> bool {
        self.stream.process.launcher || self.stream.process.sample_period_ns.is_some()
    }

    /// From when a size limit has left all of it, if it has shed any.
    fn whole_from(&self) -> Option<Ns> {
        let first = *self.stream.files.segments.keys().next().filter(|&&first| first > 0)?;
        self.unix(self.scan.written.as_ref()?.iter().find(|(_, (segment, _))| *segment >= first)?.0)
    }

    fn forget_before(&mut self, unix_ns: Ns) -> Option<()> {
        let time_ns = unix_ns.wrapping_sub(self.unix(0)?).try_into().ok()?;
        let (stream, written) = (&mut self.stream, self.scan.written.as_mut()?);
        // The last of each that is too old still holds at that time.
        fn keep_from<T>(items: &mut Vec<T>, first: usize, is_old: impl Fn(&T) -> bool) {
            let old = items.iter().position(|item| !is_old(item)).unwrap_or(items.len());
            items.drain(first.min(old)..old.saturating_sub(1).max(first.min(old)));
        }
        keep_from(written, 0, |&(written_ns, _)| written_ns < time_ns);
        let place = written.first().filter(|&&(written_ns, _)| written_ns < time_ns)?.1;
        keep_from(&mut stream.syncs, 1, |sync| sync.monotonic_ns < time_ns);
        keep_from(&mut stream.steps, 0, |step| step.at.monotonic_ns < time_ns);
        keep_from(&mut stream.pauses, 0, |pause| pause.at.monotonic_ns < time_ns);
        keep_from(&mut stream.resident, 0, |sample| sample.monotonic_ns < time_ns);
        stream.ended_elsewhere.retain(|_, at| at.monotonic_ns >= time_ns);
        for lane in stream.lanes.values_mut().chain(stream.device_lanes.values_mut()) {
            let old = lane
                .blocks
                .partition_point(|&block| block < place)
                .min(lane.blocks.len().saturating_sub(FEWEST_BLOCKS));
            lane.blocks.drain(..old);
        }
        let is_over = |life: &mut ThreadLife| life.ended_monotonic_ns.is_some_and(|ended| ended < time_ns);
        let ended = BTreeSet::from_iter(stream.thread_lives.extract_if(.., is_over).map(|life| life.tid));
        stream.lanes.retain(|_, lane| !ended.contains(&lane.tid) || lane.blocks.last() >= Some(&place));
        stream.thread_lives.retain(|life| !ended.contains(&life.tid));
        stream.thread_names.retain(|name| !ended.contains(&name.tid));
        stream.samples.forget_before(place, time_ns / 1000);
        Some(())
    }

    /// Lets go of the blocks that a size limit has shed.
    fn forget_shed(&mut self) {
        let (stream, is_there) =
            (&mut self.stream, |files: &Files, segment: &u32| files.segments.contains_key(segment));
        let lanes =
            stream.lanes.values_mut().chain(stream.device_lanes.values_mut()).map(|lane| &mut lane.blocks);
        for blocks in lanes.chain(stream.samples.blocks.values_mut()) {
            blocks.retain(|(segment, _)| is_there(&stream.files, segment));
        }
    }
}

impl Tail {
    pub fn new(folder: &Path, liveness: Liveness) -> Self {
        Self { folder: folder.into(), liveness, followed: BTreeMap::new(), gone: BTreeSet::new() }
    }

    /// The last `keep_ns` of the recording, or its last few steps if those are longer.
    pub fn look(&mut self, keep_ns: Ns) -> Result<Look, Error> {
        let mut health = Health::default();
        let (is_limited, listed) = (shed::ledger(&self.folder, &mut health).is_some(), list(&self.folder)?);
        self.followed.retain(|id, _| listed.contains_key(id));
        let mut rings = BTreeMap::new();
        for (id, segments) in listed.into_iter().filter(|(id, _)| !self.gone.contains(id)) {
            let look = |writer: &Process, ring: &str| WriterStatus::of(writer, ring, self.liveness);
            let files = Files::open(&self.folder, id, segments, is_limited, look)?;
            let new = || Followed { stream: WriterLog::default(), scan: Scan::following() };
            let its = self.followed.entry(id).or_insert_with(new);
            rings.insert(id, its.stream.scan(files, &mut its.scan)?);
            its.forget_shed();
        }
        let all = || self.followed.values();
        let newest = all().filter_map(Followed::last_seen).max().unwrap_or(0);
        let step_start = |its: &Followed| {
            let steps = &its.stream.steps;
            its.unix(steps.get(steps.len().saturating_sub(FEWEST_STEPS + 1))?.at.monotonic_ns)
                .map(|start| start - 1_000_000)
        };
        let is_running = all().any(Followed::is_running);
        let steps_start = all().filter(|its| its.is_running() || !is_running).filter_map(step_start).min();
        let from = steps_start
            .unwrap_or(Ns::MAX)
            .max(newest.saturating_sub(LONGEST_NS))
            .min(newest.saturating_sub(keep_ns));
        let from = all().filter_map(Followed::whole_from).fold(from, Ns::max);
        let is_gone = |its: &Followed| {
            !its.has_no_ring() && !its.is_running() && its.last_seen().is_some_and(|seen| seen < from)
        };
        self.gone.extend(self.followed.extract_if(.., |_, its| is_gone(its)).map(|(id, _)| id));
        let streams = self.followed.iter_mut().map(|(id, its)| {
            its.forget_before(from);
            its.stream.clone().finish(its.scan.clone(), rings.remove(id).flatten())
        });
        let processes = processes(&self.folder, streams.collect(), &Ledger::default(), &mut health);
        let since_start =
            |first: &Parts| from.max(first.ending.shed_until.unwrap_or(from)).saturating_sub(first.origin);
        let from = processes.first().map_or(0, since_start).max(0);
        Ok(Look { processes, from, is_running, health })
    }
}
