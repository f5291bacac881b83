//! Measures the folder, packs the rings of dead writers, and sheds the oldest files.
//!
//! A kill between any two steps loses no count. A segment that has a successor is just deleted, since the
//! successor counts what came before it. A stream's last files go only after the ledger has counted them.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use tickline_format::entry::Process;
use tickline_format::layout::{self, PENDING_PREFIX, StreamFile};
use tickline_format::ledger::MOST_DOOMED;
use tickline_format::{ring, segment};

use super::shed_counts::ShedCounts;
use super::{Turn, Use};
use crate::os::clocks::wall_ns;
use crate::os::guarded::{self, GuardedFile};
use crate::os::process;

/// A drain writes each second. One that cannot be seen from here counts as dead after this long a silence.
const LONGEST_SILENCE_NS: u64 = 300_000_000_000;
/// The stamp of a file that is to go last.
const NEWEST: u64 = u64::MAX;

#[derive(Clone, Copy)]
struct Facts {
    length: u64,
    on_disk: u64,
    stamp_ns: u64,
}

/// One stream's files.
#[derive(Default)]
struct Files {
    segments: BTreeMap<u32, Facts>,
    ring: Option<Facts>,
    is_away: bool,
    is_running: bool,
}

impl Files {
    fn ring_bytes(&self) -> u64 {
        self.ring.map_or(0, |ring| ring.on_disk)
    }

    /// What goes only with the stream itself.
    fn last_bytes(&self) -> u64 {
        self.ring_bytes() + self.segments.values().next_back().map_or(0, |last| last.on_disk)
    }

    fn may_be_running(&self) -> bool {
        self.ring.map_or(self.is_away, |ring| !ring::is_packed(ring.length))
    }
}

impl Turn {
    /// Makes the ledger's figures true, and frees room for `wanted` bytes and some more if it can.
    pub(super) fn survey(&mut self, wanted: u64) -> io::Result<()> {
        let mut streams = self.measure()?;
        self.bury(&mut streams)?;
        let mut unpacked = Vec::new();
        for (&id, files) in streams.iter_mut().filter(|(_, files)| files.may_be_running()) {
            unpacked.extend(self.look_after(id, files)?.map(|ring| (id, ring)));
        }
        let target = self.room().saturating_sub(wanted + 2 * self.part());
        for (id, ring) in unpacked {
            if !self.pack(id, &ring, &mut streams)? {
                self.shed(
                    &mut streams,
                    target.saturating_sub(fs::metadata(&ring).map_or(0, |ring| ring.len())),
                )?;
                self.pack(id, &ring, &mut streams)?;
            }
        }
        self.shed(&mut streams, target)?;

        let running = || streams.values().filter(|files| files.is_running);
        let held = |files: &Files| files.last_bytes().max(files.ring_bytes() + self.limit.least_held_bytes());
        self.ledger.held_bytes = running().map(held).sum();
        // Together, the segments being written are a small part of what can be shed.
        let share = self.room().saturating_sub(self.ledger.held_bytes) / 16 / running().count().max(2) as u64;
        (self.ledger.segment_bytes, self.ledger.unsurveyed_bytes) =
            (share.max(self.limit.block_bytes / 2), 0);
        self.save()
    }

    fn path(&self, stream: u64, file: StreamFile) -> PathBuf {
        file.path(&self.limit.folder, stream)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        // What was seen before this check was seen in our turn.
        self.check()?;
        fs::remove_file(path)
            .or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
    }

    fn measure(&mut self) -> io::Result<BTreeMap<u64, Files>> {
        let mut streams = BTreeMap::<u64, Files>::new();
        let mut used = self.limit.on_disk(fs::metadata(&self.limit.folder)?.len());
        let names = guarded::list(&self.limit.folder)?;
        for name in names.iter().filter_map(|name| name.to_str()).filter(|name| layout::is_ours(name)) {
            if name.starts_with(PENDING_PREFIX) {
                self.remove(&self.limit.folder.join(name))?;
                continue;
            }
            // A writer that ends deletes its ring out of turn.
            let Ok(found) = fs::symlink_metadata(self.limit.folder.join(name)) else { continue };
            let stamp_ns = crate::os::modified_ns(&found);
            let facts = Facts { length: found.len(), on_disk: self.limit.on_disk(found.len()), stamp_ns };
            used += facts.on_disk;
            match StreamFile::parse(name).map(|(id, role)| (streams.entry(id).or_default(), role)) {
                Some((files, StreamFile::Segment(number))) => drop(files.segments.insert(number, facts)),
                Some((files, StreamFile::Ring)) => files.ring = Some(facts),
                Some((files, StreamFile::Away)) => files.is_away = true,
                None => {}
            }
        }
        self.ledger.used_bytes = used;
        // A stream gets its ring and its first segment in one turn, so these were killed while they began.
        let own = self.limit.stream;
        for (id, files) in streams.extract_if(.., |&id, files| files.segments.is_empty() && own != Some(id)) {
            self.delete(id, &files)?;
        }
        Ok(streams)
    }

    fn writer_of(&self, id: u64, files: &Files) -> Option<Process> {
        let last = StreamFile::Segment(*files.segments.keys().next_back()?);
        segment::writer_of(GuardedFile::for_reading(&self.path(id, last)).ok()?)
    }

    /// Finds out whether the stream's writer still runs. Gives its ring if it surely does not.
    fn look_after(&self, id: u64, files: &mut Files) -> io::Result<Option<PathBuf>> {
        let name = StreamFile::Ring.name(id);
        let writer = (self.limit.stream != Some(id)).then(|| self.writer_of(id, files)).flatten();
        let is_alive = writer.as_ref().and_then(|writer| process::still_maps(writer, &name));
        let written_ns = files.segments.values().next_back().map_or(0, |last| last.stamp_ns);
        let is_heard = wall_ns().saturating_sub(written_ns) < LONGEST_SILENCE_NS;
        files.is_running = self.limit.stream == Some(id) || is_alive.unwrap_or(is_heard);
        let Some(writer) = writer.filter(|_| is_alive == Some(false)) else { return Ok(None) };
        // Its last events may be newer than any file says.
        files.ring.iter_mut().for_each(|ring| ring.stamp_ns = NEWEST);
        let elsewhere = writer.ring_elsewhere(&name).filter(|_| files.ring.is_none());
        if elsewhere.as_ref().is_some_and(|ring| !ring.exists()) {
            return self.remove(&self.path(id, StreamFile::Away)).map(|()| None);
        }
        Ok(elsewhere.or_else(|| Some(self.path(id, StreamFile::Ring))))
    }

    /// Puts the packed form of a dead writer's `ring` in the folder. `false` means that there is no room.
    fn pack(&mut self, id: u64, ring: &Path, streams: &mut BTreeMap<u64, Files>) -> io::Result<bool> {
        let packed = GuardedFile::for_reading(ring).and_then(|mut file| ring::snapshot(&mut file)).ok();
        let (Some(files), Some(packed)) = (streams.get_mut(&id), packed.and_then(|copy| copy.pack())) else {
            return Ok(true);
        };
        let (length, path) = (packed.len() as u64, self.path(id, StreamFile::Ring));
        let on_disk = self.limit.on_disk(length);
        if !self.take_free(on_disk, Use::Closing)? {
            return Ok(false);
        }
        self.put(&path, &packed)?;
        self.ledger.used_bytes -= files.ring_bytes();
        files.ring = Some(Facts { length, on_disk, stamp_ns: self.ledger.stamp_ns });
        if ring != path {
            self.remove(ring)?;
            self.remove(&self.path(id, StreamFile::Away))?;
        }
        Ok(true)
    }

    /// Deletes the oldest files until the folder takes `target` bytes, or only what is running is left.
    fn shed(&mut self, streams: &mut BTreeMap<u64, Files>, target: u64) -> io::Result<()> {
        if self.ledger.used_bytes <= target {
            return Ok(());
        }
        let mut oldest = Vec::new();
        for (&id, files) in streams.iter() {
            let mut stamp_ns = 0;
            for (index, (&number, segment)) in files.segments.iter().enumerate() {
                let is_last = index + 1 == files.segments.len();
                let ring = files.ring.filter(|_| is_last).map_or(0, |ring| ring.stamp_ns);
                stamp_ns = stamp_ns.max(segment.stamp_ns).max(ring);
                oldest.extend((!(is_last && files.is_running)).then_some((stamp_ns, id, number)));
            }
        }
        oldest.sort_unstable();
        let mut doomed_bytes = 0;
        for (_, id, number) in oldest {
            if self.ledger.used_bytes - doomed_bytes <= target {
                break;
            }
            let files = streams.get_mut(&id).expect("a stream goes with its last segment");
            let path = self.path(id, StreamFile::Segment(number));
            if files.segments.len() > 1 {
                self.remove(&path)?;
                self.ledger.used_bytes -= files.segments.remove(&number).map_or(0, |file| file.on_disk);
            } else if let Some(gone) = ShedCounts::of(&self.limit.folder, id, number)?.if_over() {
                self.ledger.gone.add(gone);
                self.ledger.doomed.push(id);
                doomed_bytes += files.last_bytes();
            }
            if self.ledger.doomed.len() == MOST_DOOMED {
                self.bury(streams)?;
                doomed_bytes = 0;
            }
        }
        self.bury(streams)
    }

    /// Deletes the doomed streams, once the ledger counts them.
    fn bury(&mut self, streams: &mut BTreeMap<u64, Files>) -> io::Result<()> {
        if !self.ledger.doomed.is_empty() {
            self.save()?;
        }
        for id in std::mem::take(&mut self.ledger.doomed) {
            streams.remove(&id).map_or(Ok(()), |files| self.delete(id, &files))?;
        }
        Ok(())
    }

    fn delete(&mut self, id: u64, files: &Files) -> io::Result<()> {
        if files.is_away {
            let unannounced = || {
                let ring_path = guarded::read(&self.path(id, StreamFile::Away)).ok()?;
                Some(Process { ring_path, ..Process::default() })
            };
            let writer = self.writer_of(id, files).or_else(unannounced);
            let elsewhere = writer.and_then(|writer| writer.ring_elsewhere(&StreamFile::Ring.name(id)));
            self.check()?;
            // It may be on another host, or another user's.
            let _ = elsewhere.map(fs::remove_file);
        }
        let segments = files.segments.keys().map(|&number| StreamFile::Segment(number));
        let others = [files.ring.map(|_| StreamFile::Ring), files.is_away.then_some(StreamFile::Away)];
        others
            .into_iter()
            .flatten()
            .chain(segments)
            .try_for_each(|file| self.remove(&self.path(id, file)))?;
        let segment_bytes: u64 = files.segments.values().map(|segment| segment.on_disk).sum();
        self.ledger.used_bytes -= files.ring_bytes() + segment_bytes;
        Ok(())
    }
}
