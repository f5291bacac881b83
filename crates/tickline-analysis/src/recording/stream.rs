//! Indexes one stream: its entries are read, and its events are only located.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use tickline_format::block::{self, EventsHead};
use tickline_format::entry::{
    self, ChildExit, DeviceStream, End, Entry, Pause, Process, Resident, Site, Started, Step, SyncPoint,
    Tallies, ThreadName,
};
use tickline_format::layout::StreamFile;
use tickline_format::record::{self, Record};
use tickline_format::ring::{self, ChunkCopy, META_LANE, Snapshot};
use tickline_format::segment::{self, Found};

use crate::health::Health;
use crate::{Error, cancel};

/// Where a lane's words are, in order: in blocks, then in the ring.
#[derive(Default)]
pub struct LaneIndex {
    pub tid: u32,
    /// Segment and offset.
    pub blocks: Vec<(u32, u64)>,
    pub chunks: Vec<ChunkCopy>,
}

#[derive(Default)]
pub struct Stream {
    pub folder: PathBuf,
    pub id: u64,
    pub segments: Vec<u32>,
    pub process: Process,
    pub sites: BTreeMap<u32, Site>,
    /// The sites that stand for devices' streams.
    pub tracks: BTreeMap<u32, DeviceStream>,
    pub syncs: Vec<SyncPoint>,
    pub thread_names: Vec<ThreadName>,
    pub steps: Vec<Step>,
    pub pauses: Vec<Pause>,
    pub resident: Vec<Resident>,
    pub child_exits: Vec<ChildExit>,
    /// Start/end ranges from before the first segment that is left.
    pub started_earlier: Vec<Started>,
    pub tallies: Tallies,
    pub end: Option<End>,
    pub lanes: BTreeMap<u64, LaneIndex>,
    pub device_lanes: BTreeMap<u64, LaneIndex>,
    /// Whether the writer still runs, if that can be told.
    pub alive: Option<bool>,
    pub health: Health,
}

/// What the scan of the segments showed about their wholeness.
#[derive(Default)]
struct Scan {
    next_sequence: u64,
    missing_blocks: u64,
    damaged_places: u64,
    torn_tail: bool,
    unknown: u64,
}

pub fn segment_path(folder: &Path, stream: u64, number: u32) -> PathBuf {
    folder.join(StreamFile::Segment(number).name(stream))
}

/// The process that the stream's first block describes.
pub fn writer_of(folder: &Path, stream: u64, segments: &[u32]) -> Option<Process> {
    let file = File::open(segment_path(folder, stream, *segments.first()?)).ok()?;
    let (mut reader, mut body) = (segment::Reader::new(file).ok()?, Vec::new());
    let Found::Block(block) = reader.scan().ok()?? else { return None };
    reader.read_body(&block, &mut body).ok()?.then_some(())?;
    match entry::decode(&body).ok()?.next()?? {
        Entry::Process(process) => Some(*process),
        _ => None,
    }
}

/// Where `process` put the ring called `name`, if not in the recording.
pub fn ring_elsewhere(process: &Process, name: &str) -> Option<PathBuf> {
    let path = Path::new(OsStr::from_bytes(&process.ring_path));
    (path.file_name()? == name).then(|| path.into())
}

impl Stream {
    pub fn open(
        folder: &Path,
        id: u64,
        mut segments: Vec<u32>,
        liveness: impl Fn(&Process, &str) -> Option<bool>,
    ) -> Result<Self, Error> {
        let mut stream = Self { folder: folder.into(), id, ..Self::default() };
        let ring_name = StreamFile::Ring.name(id);
        if let Some(process) = writer_of(folder, id, &segments) {
            stream.alive = liveness(&process, &ring_name);
            stream.process = process;
        }
        // The ring is copied first: what leaves it meanwhile is then in a block.
        let ring = stream.copy_ring(&ring_name)?;
        let newer = segments.last().map_or(0, |last| last.saturating_add(1))..u32::MAX;
        segments.extend(newer.take_while(|&number| segment_path(folder, id, number).exists()));
        let mut scan = Scan::default();
        for (index, &number) in segments.iter().enumerate() {
            let earlier = stream.started_earlier.len();
            stream.scan_segment(number, &mut scan)?;
            if index > 0 || number == 0 {
                stream.started_earlier.truncate(earlier);
            }
        }
        let ring = ring.filter(|_| stream.end.is_none());
        stream.judge(&scan, ring.as_ref(), segments.is_empty());
        if let Some(ring) = ring {
            stream.take_ring(ring, &mut scan);
        }
        stream.health.note_counted(scan.unknown, "blocks or entries from a later Tickline were skipped");
        Ok(Self { segments, ..stream })
    }

    /// Streams whose description is lost share a boot with no other.
    pub fn boot(&self) -> String {
        if self.process.boot.len() > 2 { self.process.boot.clone() } else { format!("{:x}", self.id) }
    }

    fn copy_ring(&self, name: &str) -> Result<Option<Snapshot>, Error> {
        for path in [self.folder.join(name)].into_iter().chain(ring_elsewhere(&self.process, name)) {
            let mut file = match File::open(&path) {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                opened => opened.map_err(Error::read(&path))?,
            };
            let mut snapshot = ring::snapshot(&mut file).map_err(Error::read(&path))?;
            if snapshot.version > tickline_format::VERSION.into() {
                return Err(Error::FormatTooNew { path, found: snapshot.version });
            }
            if self.alive != Some(false) {
                // Only a second copy is sure to hold the names that the first one's events use.
                let later = ring::snapshot(&mut file).map_err(Error::read(&path))?.chunks;
                snapshot.chunks.extend(later.into_iter().filter(|chunk| chunk.place.lane == META_LANE));
            }
            return Ok(Some(snapshot));
        }
        Ok(None)
    }

    fn scan_segment(&mut self, number: u32, scan: &mut Scan) -> Result<(), Error> {
        let path = segment_path(&self.folder, self.id, number);
        let unreadable = Error::read(&path);
        let mut reader = File::open(&path).and_then(segment::Reader::new).map_err(&unreadable)?;
        let mut body = Vec::new();
        scan.damaged_places += u64::from(std::mem::take(&mut scan.torn_tail));
        while let Some(found) = reader.scan().map_err(&unreadable)? {
            cancel::check()?;
            let block = match found {
                Found::Block(block) => block,
                Found::TooNew(version) => {
                    return Err(Error::FormatTooNew { path: path.clone(), found: version.into() });
                }
                Found::Damage | Found::TornTail => {
                    scan.torn_tail = matches!(found, Found::TornTail);
                    scan.damaged_places += u64::from(!scan.torn_tail);
                    continue;
                }
            };
            scan.missing_blocks += u64::from(block.sequence).saturating_sub(scan.next_sequence);
            scan.next_sequence = u64::from(block.sequence) + 1;
            let intact = match block.kind {
                Some(block::kind::ENTRIES) => {
                    reader.read_body(&block, &mut body).map_err(&unreadable)?
                        && self.take_entries(&body, scan)
                }
                Some(block::kind::EVENTS) => EventsHead::from_bytes(&block.head)
                    .map(|head| self.lane(head.lane, head.tid).blocks.push((number, block.offset)))
                    .is_some(),
                _ => {
                    scan.unknown += 1;
                    true
                }
            };
            scan.missing_blocks += u64::from(!intact);
        }
        Ok(())
    }

    fn lane(&mut self, lane: u64, tid: u32) -> &mut LaneIndex {
        let lanes =
            if tid == tickline_format::device::LANE_TID { &mut self.device_lanes } else { &mut self.lanes };
        lanes.entry(lane).or_insert_with(|| LaneIndex { tid, ..LaneIndex::default() })
    }

    /// Entries may come twice, from a block and from the ring or from two segments.
    fn take_entries(&mut self, encoded: &[u8], scan: &mut Scan) -> bool {
        let Ok(entries) = entry::decode(encoded) else { return false };
        for item in entries {
            match item {
                Some(Entry::Process(process)) => self.process = *process,
                Some(Entry::Site(Site { id, stream: Some(track), .. })) => {
                    drop(self.tracks.insert(id, track))
                }
                Some(Entry::Site(site)) => drop(self.sites.insert(site.id, site)),
                Some(Entry::Sync(sync)) => self.syncs.push(sync),
                Some(Entry::ThreadName(name)) => self.thread_names.push(name),
                Some(Entry::Step(step)) => self.steps.push(step),
                Some(Entry::Pause(pause)) => self.pauses.push(pause),
                Some(Entry::Resident(sample)) => self.resident.push(sample),
                Some(Entry::Tallies(tallies)) => self.tallies = tallies,
                Some(Entry::Note(note)) => self.health.note(note),
                Some(Entry::End(end)) => self.end = Some(end),
                Some(Entry::ChildExit(exit)) => self.child_exits.push(exit),
                Some(Entry::Started(started)) => self.started_earlier.push(started),
                None => scan.unknown += 1,
            }
        }
        true
    }

    fn take_ring(&mut self, mut ring: Snapshot, scan: &mut Scan) {
        if !ring.tallies.counts.is_empty() {
            self.tallies = ring.tallies;
        }
        ring.chunks.sort_by_key(|chunk| chunk.place.position);
        for chunk in ring.chunks {
            if chunk.place.lane != META_LANE {
                self.lane(chunk.place.lane, chunk.place.tid).chunks.push(chunk);
                continue;
            }
            for record in record::all(&chunk.words) {
                if let Record::Entries { bytes, words } = record
                    && !self.take_entries(&record::unpack(words, bytes), scan)
                {
                    self.health.lose("the mapped file is damaged; some names may be missing");
                }
            }
        }
    }

    /// Notes what is missing. A write that a kill cut short is no loss, since the ring still has its words.
    fn judge(&mut self, scan: &Scan, ring: Option<&Snapshot>, no_segments: bool) {
        let health = &mut self.health;
        let who = format!("stream {:016x}", self.id);
        let never_began =
            |ring: &Snapshot| ring.blocks == 0 && ring.chunks.is_empty() && (ring.whole || no_segments);
        if ring.is_some_and(never_began) {
            return;
        }
        health.lose_counted(scan.missing_blocks, super::SKIPPED_BLOCKS);
        if scan.missing_blocks == 0 {
            health.lose_counted(scan.damaged_places, "damaged places in the files were skipped");
        }
        match (self.end, ring) {
            (Some(end), _) if end.failed => health.complete = false,
            (Some(_), _) => {}
            // A launcher has no ring, and no events to lose.
            (None, None) if self.process.launcher && !scan.torn_tail && scan.next_sequence == 1 => {}
            (None, None) if !self.process.ring_path.is_empty() && self.alive.is_none() => {
                let (path, host) = (String::from_utf8_lossy(&self.process.ring_path), &self.process.host);
                health.lose(format!("{who} has no end; its newest events are in {path} on {host}"));
            }
            (None, Some(ring)) if ring.whole && scan.next_sequence >= ring.blocks => {
                if ring.failure != 0 {
                    let cause = io::Error::from_raw_os_error(ring.failure);
                    health.lose(format!("recording stopped because it could not be written: {cause}"));
                }
            }
            (None, _) => health.lose(format!("{who} is cut short; only its intact part was read")),
        }
    }
}
