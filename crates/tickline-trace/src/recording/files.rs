//! Finds a stream's files and copies its ring, while the writer may be adding files and shedding others.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use tickline_format::entry::Process;
use tickline_format::layout::{ROSTER, StreamFile};
use tickline_format::ring::{self, META_LANE, Snapshot};
use tickline_format::{roster, segment};

use super::Liveness;
use super::pinned_segment::Kept;
use crate::model::Error;
use crate::model::health::Health;

/// How often a stream is looked for again, when all of it was shed while it was being opened.
const ATTEMPTS: usize = 100;

/// The streams in `folder`, with the numbers of their segments in order.
pub fn list(folder: &Path) -> Result<BTreeMap<u64, Vec<u32>>, Error> {
    let mut streams = BTreeMap::<u64, Vec<u32>>::new();
    for file in fs::read_dir(folder).map_err(Error::read(folder))? {
        match file.map_err(Error::read(folder))?.file_name().to_str().and_then(StreamFile::parse) {
            Some((stream, StreamFile::Segment(number))) => streams.entry(stream).or_default().push(number),
            Some((stream, StreamFile::Ring)) => _ = streams.entry(stream).or_default(),
            Some((_, StreamFile::Away)) | None => {}
        }
    }
    streams.values_mut().for_each(|segments| segments.sort_unstable());
    Ok(streams)
}

/// The streams that have begun in `folder`, as far as its roster says.
pub fn enrolled(folder: &Path, health: &mut Health) -> BTreeSet<u64> {
    let roster = fs::read(folder.join(ROSTER)).unwrap_or_else(|error| {
        if error.kind() != ErrorKind::NotFound {
            health.lose(
                "streams_missing",
                format!("streams may be missing, as the file {ROSTER} cannot be read: {error}"),
            );
        }
        Vec::new()
    });
    roster::streams(&roster).collect()
}

/// The process that wrote the stream, from the first of `segments` that says.
pub fn writer_of(folder: &Path, stream: u64, segments: &[u32]) -> Option<Process> {
    let open = |&number| File::open(StreamFile::Segment(number).path(folder, stream)).ok();
    segments.iter().filter_map(open).find_map(segment::writer_of)
}

/// What was seen of a stream's writer just before its ring was copied.
#[derive(Clone, Copy, Default, serde::Serialize, serde::Deserialize)]
pub struct WriterStatus {
    /// Whether it still ran, if that can be told.
    pub alive: Option<bool>,
    /// The monotonic time, if it did.
    pub alive_at_ns: Option<u64>,
}

impl WriterStatus {
    pub fn of(writer: &Process, ring: &str, liveness: Liveness) -> Self {
        let found = liveness(writer, ring);
        Self {
            alive: found.map(|(alive, _)| alive),
            alive_at_ns: found.and_then(|(alive, at)| alive.then_some(at)),
        }
    }
}

/// One stream's segments and ring at one moment.
#[derive(Clone, Default)]
pub struct Files {
    pub folder: PathBuf,
    pub id: u64,
    /// Whether the recording has a size limit, so that earlier segments may have been shed.
    pub is_limited: bool,
    pub writer: Process,
    pub seen: WriterStatus,
    /// By number. Under a size limit they are kept from being shed, as far as they can be.
    pub segments: BTreeMap<u32, Option<Kept>>,
    pub ring: Option<Snapshot>,
}

impl Files {
    /// `listed` are the numbers of the segments that the folder had a moment ago.
    pub fn open(
        folder: &Path,
        id: u64,
        mut listed: Vec<u32>,
        is_limited: bool,
        look: impl Fn(&Process, &str) -> WriterStatus,
    ) -> Result<Self, Error> {
        for _ in 0..ATTEMPTS {
            let mut files = Self { folder: folder.into(), id, is_limited, ..Self::default() };
            if let Some(writer) = writer_of(folder, id, &listed) {
                (files.seen, files.writer) = (look(&writer, &StreamFile::Ring.name(id)), writer);
            }
            // The ring is copied first: what leaves it meanwhile is then in a block.
            files.ring = files.copy_ring()?;
            let (newest, present) = (listed.last().copied(), files.with_unlisted(&listed));
            if !is_limited {
                files.segments = present.into_iter().map(|number| (number, None)).collect();
                return Ok(files);
            }
            files.keep(present)?;
            // Segments are shed in order. While this one is there, so is all that left the ring after it.
            if newest
                .is_some_and(|number| files.segments.contains_key(&number) && files.path(number).exists())
            {
                return Ok(files);
            }
            listed = list(folder)?.remove(&id).unwrap_or_default();
            if listed.is_empty() {
                return Ok(Self { segments: BTreeMap::new(), ring: None, ..files });
            }
        }
        Err(Error::read(folder)(io::Error::other("its files are shed faster than they can be opened")))
    }

    pub fn path(&self, segment: u32) -> PathBuf {
        StreamFile::Segment(segment).path(&self.folder, self.id)
    }

    pub fn reader(&self, segment: u32) -> io::Result<segment::Reader<Kept>> {
        let kept = self.segments.get(&segment).cloned().flatten();
        segment::Reader::new(kept.map_or_else(|| Kept::open(&self.path(segment)), Ok)?)
    }

    /// A listing may miss any of the segments that are made while it runs, not just the last ones.
    fn with_unlisted(&self, listed: &[u32]) -> BTreeSet<u32> {
        let mut found = BTreeSet::from_iter(listed.iter().copied());
        let mut add_run = |numbers: &mut dyn Iterator<Item = u32>| {
            for number in numbers {
                if found.contains(&number) || !self.path(number).exists() {
                    break;
                }
                found.insert(number);
            }
        };
        add_run(&mut (0..listed.first().copied().unwrap_or(0)).rev());
        for next in listed.iter().map(|number| number.saturating_add(1)).chain([0]) {
            add_run(&mut (next..u32::MAX));
        }
        found
    }

    fn keep(&mut self, numbers: BTreeSet<u32>) -> Result<(), Error> {
        for number in numbers {
            let path = self.path(number);
            match Kept::if_affordable(&path) {
                // Those before it have been shed too by now, and would leave a gap.
                Err(error) if error.kind() == ErrorKind::NotFound => self.segments.clear(),
                kept => drop(self.segments.insert(number, kept.map_err(Error::read(&path))?)),
            }
        }
        Ok(())
    }

    fn copy_ring(&self) -> Result<Option<Snapshot>, Error> {
        let name = StreamFile::Ring.name(self.id);
        // A dead writer's ring may move into the folder meanwhile.
        let elsewhere = self.writer.ring_elsewhere(&name).map(|path| [path, self.folder.join(&name)]);
        for path in [self.folder.join(&name)].into_iter().chain(elsewhere.into_iter().flatten()) {
            let mut file = match File::open(&path) {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                opened => opened.map_err(Error::read(&path))?,
            };
            let mut snapshot = ring::snapshot(&mut file).map_err(Error::read(&path))?;
            // Beside a segment that this build can read, a later version is damage.
            if snapshot.version > tickline_format::VERSION.into() && self.writer == Process::default() {
                return Err(Error::FormatTooNew { path, found: snapshot.version });
            }
            if self.seen.alive != Some(false) {
                // Only a second copy is sure to hold the names that the first one's events use.
                let later = ring::snapshot(&mut file).map_err(Error::read(&path))?.chunks;
                snapshot.chunks.extend(later.into_iter().filter(|chunk| chunk.place.lane == META_LANE));
            }
            return Ok(Some(snapshot));
        }
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn segments_that_the_listing_missed_are_found() {
        let folder = tempfile::tempdir().unwrap();
        for number in 2..9 {
            fs::write(StreamFile::Segment(number).path(folder.path(), 1), segment::header()).unwrap();
        }
        for is_limited in [false, true] {
            let files = Files::open(folder.path(), 1, vec![3, 6], is_limited, |_, _| WriterStatus::default());
            assert!(files.unwrap().segments.into_keys().eq(2..9));
        }
    }
}
