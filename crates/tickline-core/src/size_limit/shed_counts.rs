//! Counts what a stream held, from its last segment and its ring, before they are deleted.

use std::io;
use std::path::Path;

use tickline_format::block::{self, EventsHead};
use tickline_format::entry::{self, End, Entry, Process, SyncPoint};
use tickline_format::layout::StreamFile;
use tickline_format::ledger::{Gone, Moment};
use tickline_format::record::{self, Record};
use tickline_format::ring::{self, META_LANE, Snapshot};
use tickline_format::samples::Definitions;
use tickline_format::segment::{self, Found};

use crate::os::guarded::{GuardedFile, is_for_want_of_descriptor};
use crate::os::{HashMap, process};

#[derive(Default)]
pub struct ShedCounts {
    writer: Process,
    ring_name: String,
    /// The first and the last.
    syncs: Option<[SyncPoint; 2]>,
    end: Option<End>,
    /// By lane, where its words in the segments end.
    positions: HashMap<u64, u64>,
    last_tick: Option<u64>,
    sampled_until_us: Option<u64>,
    is_damaged: bool,
    gone: Gone,
}

/// What was read, or `None` if the file is at fault and another attempt would do no better.
fn unless_damaged<T>(read: io::Result<T>) -> io::Result<Option<T>> {
    match read {
        Err(error) if is_for_want_of_descriptor(&error) => Err(error),
        read => Ok(read.ok()),
    }
}

impl ShedCounts {
    pub fn of(folder: &Path, stream: u64, last_segment: u32) -> io::Result<Self> {
        let mut counts = Self { ring_name: StreamFile::Ring.name(stream), ..Self::default() };
        let segment = GuardedFile::for_reading(&StreamFile::Segment(last_segment).path(folder, stream));
        counts.is_damaged |= unless_damaged(segment.and_then(|file| counts.read_segment(file)))?.is_none();
        if counts.end.is_none() && !counts.writer.launcher {
            let elsewhere = counts.writer.ring_elsewhere(&counts.ring_name);
            let copy = |path: &Path| ring::snapshot(&mut GuardedFile::for_reading(path)?);
            let mut places = [folder.join(&counts.ring_name)].into_iter().chain(elsewhere);
            let found = places.find_map(|path| unless_damaged(copy(&path)).transpose());
            counts.read_ring(found.transpose()?.unwrap_or_default());
        }
        Ok(counts)
    }

    fn read_segment(&mut self, file: GuardedFile) -> io::Result<()> {
        let (mut reader, mut body) = (segment::Reader::new(file)?, Vec::new());
        while let Some(found) = reader.scan()? {
            match found {
                Found::Block(block) if block.kind == Some(block::kind::EVENTS) => {
                    let head = EventsHead::from_bytes(&block.head).ok_or(io::ErrorKind::InvalidData)?;
                    self.positions.insert(head.lane, head.position.saturating_add(head.words.into()));
                    self.count(head.ranges, head.last_tick);
                }
                Found::Block(block) if block.kind == Some(block::kind::ENTRIES) => {
                    if reader.read_body(&block, &mut body)? {
                        entry::decode(&body)?.flatten().for_each(|item| self.read_entry(item));
                    } else {
                        self.is_damaged = true;
                    }
                }
                Found::Block(block) if block.kind == Some(block::kind::DEFINITIONS) => {
                    let intact = reader.read_body(&block, &mut body)?;
                    let defined = intact.then(|| Definitions::from_bytes(&body)).flatten();
                    self.sampled_until_us =
                        self.sampled_until_us.max(defined.map(|defined| defined.until_us));
                }
                // The ring still has the words of a write that a kill cut short.
                Found::Block(_) | Found::TornTail => {}
                Found::Damage | Found::TooNew(_) => self.is_damaged = true,
            }
        }
        Ok(())
    }

    fn read_entry(&mut self, item: Entry) {
        match item {
            Entry::Process(process) => self.writer = *process,
            Entry::Sync(sync) => self.syncs.get_or_insert([sync; 2])[1] = sync,
            Entry::Earlier(earlier) => {
                self.count(earlier.ranges, self.syncs.map_or(0, |[_, last]| last.tick))
            }
            Entry::EndedElsewhere(end) => self.count(1, end.at.tick),
            Entry::Tallies(tallies) => self.gone.tallies = tallies,
            Entry::End(end) => self.end = Some(end),
            _ => {}
        }
    }

    fn read_ring(&mut self, ring: Snapshot) {
        if !ring.whole {
            self.is_damaged = true;
            return;
        }
        self.gone.tallies = ring.tallies;
        for chunk in ring.chunks.iter().filter(|chunk| chunk.place.lane != META_LANE) {
            let written = self.positions.get(&chunk.place.lane).copied().unwrap_or(0);
            let (mut at, mut tick) = (0, chunk.place.base_tick);
            while at < chunk.words.len() {
                let (record, length) = record::decode(&chunk.words[at..], 0);
                tick = match record {
                    Record::Time(anchor) => anchor.tick,
                    _ => tick.wrapping_add(record::delta_of(chunk.words[at])),
                };
                if chunk.place.position.saturating_add(at as u64) >= written {
                    self.count(record::ranges_finished(&chunk.words[at..at + length]), tick);
                }
                at += length;
            }
        }
    }

    fn count(&mut self, ranges: u64, tick: u64) {
        self.gone.ranges = self.gone.ranges.saturating_add(ranges);
        self.last_tick = self.last_tick.max(Some(tick));
    }

    pub fn has_ended(&self) -> bool {
        self.end.is_some()
    }

    /// What the ledger is to count, unless the stream may yet go on.
    pub fn if_over(self) -> Option<Gone> {
        // A launcher is silent while its program runs.
        let is_there = || process::still_maps(&self.writer, &self.ring_name).unwrap_or(self.writer.launcher);
        let goes_on = self.end.is_none() && is_there();
        let boot: String = self.writer.boot.chars().take(64).collect();
        let moment = |sync: SyncPoint, later_ns: i64| Moment {
            boot: boot.clone(),
            monotonic_ns: sync.monotonic_ns.saturating_add_signed(later_ns),
            wall_ns: sync.wall_ns.saturating_add(later_ns),
        };
        let last = self.syncs.zip(self.last_tick).map(|([first, last], tick)| {
            let later_ns = tick.wrapping_sub(last.tick) as i64 as f64 * first.rate_to(&last).unwrap_or(0.0);
            // A counter that jumped must not hide the rest of the recording. A drain syncs each second.
            moment(last, later_ns.min(2e9) as i64)
        });
        let last_sample = self.syncs.zip(self.sampled_until_us).map(|([_, last], until_us)| {
            moment(last, until_us.saturating_mul(1000).saturating_sub(last.monotonic_ns) as i64)
        });
        (!goes_on).then(|| Gone {
            streams: (!self.writer.launcher).into(),
            damaged: (self.is_damaged || self.end.is_some_and(|end| end.failed)).into(),
            first: self.syncs.map(|[first, _]| moment(first, 0)),
            last: last.or(last_sample),
            ..self.gone
        })
    }
}
