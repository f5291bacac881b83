//! Appends blocks to a stream's segments, within the folder's size limit if it has one.

use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use tickline_format::entry::{self, Entry};
use tickline_format::layout::{ROSTER, StreamFile};
use tickline_format::{block, roster, segment};

use crate::os::clocks::wall_ns;
use crate::os::guarded::{self, GuardedFile, OFlags, is_for_want_of_descriptor};
use crate::os::warnings;
use crate::size_limit;
use crate::size_limit::{Limit, Turn, Use};

/// How long a stream waits for others to close segments that can be shed. Each looks once a second.
const LONGEST_WAIT_FOR_ROOM: Duration = Duration::from_secs(30);
const RETRY_PAUSE: Duration = Duration::from_millis(10);
/// A wait for a descriptor is worth a warning before threads give up on the drain, which they do after a second.
const QUIET_ATTEMPTS: u64 = 50;

/// A stream's segments. Blocks gather in memory until [`Self::commit`].
pub struct Output {
    folder: PathBuf,
    stream: u64,
    segment: u32,
    file: Option<GuardedFile>,
    segment_bytes: u64,
    /// What the segment began with, which does not count towards its size.
    preamble_bytes: u64,
    /// The size of a segment that the folder's limit asks for.
    limited_segment_bytes: u64,
    blocks: u32,
    pending: Vec<u8>,
    limit: Option<Limit>,
    /// Kept from making the ring until the first commit.
    turn: Option<Turn>,
    /// Only the drain may wait without end, for its turns and for descriptors.
    is_drains: bool,
    has_warned_of_waiting: bool,
}

impl Output {
    /// Names a new stream in `folder`. No file is made yet.
    pub fn new(folder: &Path) -> io::Result<Self> {
        let stream = crate::os::random()?;
        Ok(Self {
            folder: folder.into(),
            stream,
            segment: 0,
            file: None,
            segment_bytes: 0,
            preamble_bytes: 0,
            limited_segment_bytes: u64::MAX,
            blocks: 0,
            pending: segment::header(),
            limit: Limit::of(folder, Some(stream))?,
            turn: None,
            is_drains: false,
            has_warned_of_waiting: false,
        })
    }

    /// The stream's random name.
    pub fn stream(&self) -> u64 {
        self.stream
    }

    /// The folder's limit, and a turn that lasts until the first commit. So no survey finds half a stream.
    pub(super) fn first_turn(&mut self) -> io::Result<Option<(&Limit, &mut Turn)>> {
        let Some(limit) = &self.limit else { return Ok(None) };
        Ok(Some((limit, self.turn.insert(limit.turn(size_limit::PATIENCE)?))))
    }

    /// Adds the stream, which has a file by now, to the folder's roster. If that fails, only the check is lost.
    pub fn enroll(&self) {
        // Readers then go by the ledger, and the roster would outgrow the limit.
        if self.limit.as_ref().is_none_or(|limit| limit.has_shed_streams().is_ok_and(|has| !has)) {
            let _ = guarded::append(&self.folder.join(ROSTER), roster::line(self.stream).as_bytes());
        }
    }

    /// Closes the file, since the drain has descriptors of its own.
    pub(super) fn hand_to_drain(&mut self) {
        (self.file, self.is_drains) = (None, true);
    }

    /// Opens the file ahead of the next commit, which tries again if this fails.
    pub(super) fn open_again(&mut self) {
        self.file = self.limit.is_none().then(|| self.open(OFlags::empty()).ok()).flatten();
    }

    fn path(&self) -> PathBuf {
        StreamFile::Segment(self.segment).path(&self.folder, self.stream)
    }

    fn open(&self, flags: OFlags) -> io::Result<GuardedFile> {
        GuardedFile::open(&self.path(), OFlags::WRONLY | flags)
    }

    pub(super) fn limit(&self) -> Option<&Limit> {
        self.limit.as_ref()
    }

    pub(super) fn has_pending(&self) -> bool {
        !self.pending.is_empty()
    }

    /// Shows that the writer still runs, without adding a byte.
    pub(super) fn touch(&self) {
        let _ = self.open(OFlags::empty()).and_then(|file| file.set_modified(wall_ns()));
    }

    pub(super) fn preamble_bytes(&self) -> u64 {
        self.preamble_bytes
    }

    /// Marks what has been committed so far as what the segment began with.
    pub fn end_preamble(&mut self) {
        self.preamble_bytes = self.segment_bytes;
    }

    /// Under a size limit, says whether a stream that has no ring is being written. It has a segment by now.
    pub fn mark_running(&self, is_running: bool) -> io::Result<()> {
        let path = StreamFile::Away.path(&self.folder, self.stream);
        match (&self.limit, is_running) {
            (None, _) => Ok(()),
            (Some(_), true) => guarded::write(&path, OFlags::empty(), &[]),
            (Some(_), false) => std::fs::remove_file(path),
        }
    }

    /// Whether a writer that has no steps is to stop, so as not to push wanted steps out of the size limit.
    pub fn has_to_give_way(&self) -> io::Result<bool> {
        self.limit.as_ref().map_or(Ok(false), |limit| limit.give_way(size_limit::PATIENCE))
    }

    /// How many open ranges of each kind the start of a segment may repeat.
    pub(super) fn most_open_ranges(&self) -> usize {
        self.limit.as_ref().map_or(usize::MAX, Limit::most_open_ranges)
    }

    /// Adds a block of entries.
    pub fn add_entries(&mut self, entries: impl IntoIterator<Item = Entry>) {
        let mut body = Vec::new();
        entry::encode(entries, &mut body);
        self.add_block(block::kind::ENTRIES, &[], &body);
    }

    pub fn add_block(&mut self, kind: u8, head: &[u8], body: &[u8]) {
        block::append(&mut self.pending, kind, self.blocks, head, body);
        self.blocks += 1;
    }

    /// Writes what has been added, and gives the number of blocks in the stream.
    pub fn commit(&mut self) -> io::Result<u32> {
        let mut attempts = 0_u64;
        loop {
            let error = match self.try_to_commit() {
                Err(error) if self.is_drains && is_for_want_of_descriptor(&error) => error,
                outcome => return outcome,
            };
            attempts += 1;
            if attempts == QUIET_ATTEMPTS && !std::mem::replace(&mut self.has_warned_of_waiting, true) {
                let folder = self.folder.display();
                warnings::warn(&format!("recording waits until it can write to {folder} again: {error}"));
            }
            std::thread::sleep(RETRY_PAUSE);
        }
    }

    fn try_to_commit(&mut self) -> io::Result<u32> {
        if self.pending.is_empty() {
            return Ok(self.blocks);
        }
        let (turn, is_new) = (self.make_room()?, self.segment_bytes == 0);
        let flags = if is_new { OFlags::CREATE } else { OFlags::empty() };
        match turn {
            // The segment before it can be shed as soon as it has its name.
            Some(turn) if is_new => turn.put(&self.path(), &self.pending)?,
            // Not kept open, or a forked child would keep it on the disk after it is shed.
            Some(turn) => turn.write(&self.open(flags)?, &self.pending, self.segment_bytes)?,
            None => {
                let file = self.file.take().map_or_else(|| self.open(flags), Ok)?;
                file.write_at(&self.pending, self.segment_bytes)?;
                self.file = Some(file);
            }
        }
        self.segment_bytes += self.pending.len() as u64;
        self.pending.clear();
        Ok(self.blocks)
    }

    /// A turn in which the pending bytes may be written, if the folder has a limit.
    fn make_room(&mut self) -> io::Result<Option<Turn>> {
        let Some(limit) = &self.limit else { return Ok(None) };
        let bytes =
            limit.on_disk(self.segment_bytes + self.pending.len() as u64) - limit.on_disk(self.segment_bytes);
        let purpose = match (self.segment, self.segment_bytes) {
            (0, 0) => Use::Stream,
            (_, 0) => Use::Closing,
            _ => Use::Blocks,
        };
        let (start, patience) =
            (Instant::now(), if self.is_drains { Duration::MAX } else { size_limit::PATIENCE });
        loop {
            let mut turn = self.turn.take().map_or_else(|| limit.turn(patience), Ok)?;
            if turn.take(bytes, purpose)? {
                self.limited_segment_bytes = turn.segment_bytes();
                return Ok(Some(turn));
            } else if purpose == Use::Stream {
                return Err(turn.refuse());
            } else if start.elapsed() > patience.min(LONGEST_WAIT_FOR_ROOM) {
                return Err(turn.no_room());
            }
            drop(turn);
            std::thread::sleep(RETRY_PAUSE);
        }
    }

    /// Whether the segment, with what is pending, has reached `most_bytes` or what the limit allows.
    pub fn is_full(&self, most_bytes: u64) -> bool {
        // A long preamble is repeated less often.
        let limited = self.limited_segment_bytes;
        let most_bytes = most_bytes.min(self.preamble_bytes.clamp(limited, limited.saturating_mul(4)));
        self.segment_bytes + self.pending.len() as u64 - self.preamble_bytes >= most_bytes.max(1)
    }

    /// Moves on to the next segment. Everything added has been committed.
    pub fn next_segment(&mut self) {
        self.file = None;
        (self.segment_bytes, self.preamble_bytes) = (0, 0);
        (self.segment, self.pending) = (self.segment + 1, segment::header());
    }
}
