//! Keeps a recording's folder within a size, by shedding its oldest files.
//!
//! The writers do it themselves, so it holds whoever is killed. Each takes a [`Turn`], which is a lock on the
//! folder's ledger, enters the bytes that it will add, and only then adds them. Now and then one of them
//! [surveys](survey) the folder, sheds, and corrects the ledger.

mod shed_counts;
mod survey;
mod wanted;

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use bytesize::ByteSize;
pub use shed_counts::ShedCounts;
use tickline_format::layout::{LEDGER, PENDING_PREFIX};
use tickline_format::ledger::{self, Gone, Ledger};
pub use wanted::Stepping;

use crate::os::clocks::wall_ns;
use crate::os::exclusive::Exclusive;
use crate::os::guarded::{self, GuardedFile, OFlags, is_for_want_of_descriptor};
use crate::os::{USUAL_BLOCK_BYTES, block_bytes};

/// The smallest limit. Below it, a few processes' rings leave too little for events.
pub const SMALLEST_MAX_SIZE: u64 = 1_000_000;
/// How long a thread of the program, or a launcher, waits for a writer that keeps its turn, as a stopped one does.
pub const PATIENCE: Duration = Duration::from_secs(4);

/// Refuses a limit that is too small for the blocks of the file system on which `folder` is, or would be.
pub fn check_blocks(folder: &Path, max_bytes: u64) -> io::Result<()> {
    let block_bytes = block_bytes(folder);
    let least = SMALLEST_MAX_SIZE * (block_bytes / USUAL_BLOCK_BYTES);
    if max_bytes >= least {
        return Ok(());
    }
    let (block, least) = (block_bytes >> 10, ByteSize(least).display().si());
    let why = format!("each file there takes at least {block} KiB, so a size limit must be {least} or more");
    Err(io::Error::new(ErrorKind::InvalidInput, why))
}

fn ledger_of(folder: &Path) -> io::Result<Option<Ledger>> {
    Ledger::read_by(folder, guarded::read)
}

/// What the files may take. The rest is for the file system's own blocks, and for what `du` counts twice.
fn room_in(ledger: &Ledger) -> u64 {
    ledger.max_bytes - ledger.max_bytes / 16
}

/// What bytes are wanted for. Whatever a running process holds on to gets only a share of the limit, so
/// that there is always something to shed.
#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    /// A ring's growth for the sake of speed.
    Buffer,
    /// A new ring.
    Ring,
    /// A ring's growth for one more thread.
    Thread,
    /// A stream's first segment.
    Stream,
    /// More blocks in a segment.
    Blocks,
    /// The start of a later segment, or a packed ring. Either makes something sheddable.
    Closing,
}

impl Use {
    /// Up to how many eighths of the room may be held for this to be held as well.
    fn held_eighths(self) -> Option<u64> {
        match self {
            Self::Buffer => Some(2),
            Self::Ring => Some(4),
            Self::Thread => Some(5),
            Self::Stream => Some(6),
            Self::Blocks | Self::Closing => None,
        }
    }
}

/// One writer's handle on the limit of a folder.
#[derive(Clone)]
pub struct Limit {
    folder: PathBuf,
    /// The writer's own stream, which is known to be running.
    stream: Option<u64>,
    /// As it was when the writer began.
    max_bytes: u64,
    block_bytes: u64,
}

impl Limit {
    /// Gives the recording in `folder` this limit, and sheds what is over it.
    pub fn impose(folder: &Path, max_bytes: u64) -> io::Result<()> {
        let limit = Self { folder: folder.into(), stream: None, max_bytes, block_bytes: block_bytes(folder) };
        let mut turn = limit.wait_for_turn(PATIENCE, true)?;
        turn.ledger.max_bytes = max_bytes;
        turn.save()?;
        turn.survey(0)
    }

    /// The limit of the recording in `folder`, if it has one.
    pub fn of(folder: &Path, stream: Option<u64>) -> io::Result<Option<Self>> {
        Ok(ledger_of(folder)?.map(|ledger| Self {
            folder: folder.into(),
            stream,
            max_bytes: ledger.max_bytes,
            block_bytes: block_bytes(folder),
        }))
    }

    /// What a file of this length takes on disk.
    pub fn on_disk(&self, bytes: u64) -> u64 {
        bytes.next_multiple_of(self.block_bytes)
    }

    /// The least that a running stream's segment is taken to need.
    fn least_held_bytes(&self) -> u64 {
        2 * self.block_bytes
    }

    /// Whether a stream has been shed whole.
    pub fn has_shed_streams(&self) -> io::Result<bool> {
        Ok(ledger_of(&self.folder)?.is_some_and(|ledger| ledger.gone != Gone::default()))
    }

    /// The most that one ring's buffer may take, which also bounds a single write.
    pub fn most_buffer_bytes(&self) -> u64 {
        self.max_bytes / 8
    }

    /// The most that a process's names may take, since each of its segments repeats them.
    pub fn most_name_bytes(&self) -> u64 {
        self.max_bytes / 16
    }

    /// The most scoped ranges, and as many start/end ranges, that a process may carry into its next segment.
    pub fn most_open_ranges(&self) -> usize {
        usize::try_from(self.max_bytes / 1000).unwrap_or(usize::MAX)
    }

    /// The turn, once no other writer has it.
    pub fn turn(&self, patience: Duration) -> io::Result<Turn> {
        self.wait_for_turn(patience, false)
    }

    fn wait_for_turn(&self, patience: Duration, create: bool) -> io::Result<Turn> {
        let (start, path) = (Instant::now(), self.folder.join(LEDGER));
        let (mut seen, mut seen_since) = (None, start);
        let lock = loop {
            let locked = Exclusive::try_open(&path, create).map_err(|error| {
                if is_for_want_of_descriptor(&error) {
                    return error;
                }
                io::Error::new(
                    error.kind(),
                    format!("a size limit needs a lock on its file {LEDGER}: {error}"),
                )
            });
            if let Some(lock) = locked? {
                break lock;
            }
            // Patience runs only while no other writer gets on either.
            if seen_since.elapsed() >= patience / 4 && !patience.is_zero() {
                let stamp = ledger_of(&self.folder)?.map(|ledger| ledger.stamp_ns);
                if std::mem::replace(&mut seen, stamp) != stamp {
                    seen_since = Instant::now();
                }
            }
            if seen_since.elapsed() >= patience {
                let why = format!("another process keeps its file {LEDGER} locked; is one stopped?");
                return Err(io::Error::new(ErrorKind::TimedOut, why));
            }
            std::thread::sleep(
                (start.elapsed() / 8).clamp(Duration::from_micros(50), Duration::from_millis(20)),
            );
        };
        let mut page = [0; USUAL_BLOCK_BYTES as usize];
        let ledger = match lock.file().read_at(&mut page, 0)? {
            0 if create => Ledger::default(),
            length => Ledger::from_bytes(&page[..length]).ok_or_else(ledger::damaged)?,
        };
        Ok(Turn { limit: self.clone(), lock, ledger })
    }
}

/// The sole right to add to the folder or delete from it.
pub struct Turn {
    limit: Limit,
    lock: Exclusive,
    ledger: Ledger,
}

impl Turn {
    fn room(&self) -> u64 {
        room_in(&self.ledger)
    }

    /// The room is surveyed, shed and kept free in parts of this size.
    fn part(&self) -> u64 {
        self.room() / 16
    }

    fn allows(&self, bytes: u64, purpose: Use) -> bool {
        let kept_free = if purpose == Use::Closing { 0 } else { self.part() / 2 };
        let held = self.ledger.held_bytes + bytes;
        self.ledger.used_bytes + bytes + kept_free <= self.room()
            && purpose.held_eighths().is_none_or(|eighths| held <= self.room() / 8 * eighths)
    }

    /// Enters `bytes` in the ledger if there is room for them as things are, and says whether there is.
    pub fn take_free(&mut self, bytes: u64, purpose: Use) -> io::Result<bool> {
        let bytes = if purpose == Use::Stream { bytes.max(self.limit.least_held_bytes()) } else { bytes };
        let allowed = self.allows(bytes, purpose);
        if allowed {
            self.ledger.used_bytes += bytes;
            self.ledger.unsurveyed_bytes += bytes;
            self.ledger.held_bytes += if purpose.held_eighths().is_some() { bytes } else { 0 };
            self.next_stamp();
            self.save()?;
        }
        Ok(allowed)
    }

    /// As [`Self::take_free`], shedding if need be.
    pub fn take(&mut self, bytes: u64, purpose: Use) -> io::Result<bool> {
        // Drains survey early, so that a process that starts seldom has to.
        let is_due = self.ledger.unsurveyed_bytes >= self.part() * if purpose == Use::Stream { 2 } else { 1 };
        if !is_due && self.take_free(bytes, purpose)? {
            return Ok(true);
        }
        self.survey(bytes)?;
        self.take_free(bytes, purpose)
    }

    /// Brings the next survey nearer by a ring outside the folder, which only a survey clears away.
    /// So dead rings there add up to about the limit at most.
    pub fn note_ring_elsewhere(&mut self, bytes: u64) {
        self.ledger.unsurveyed_bytes += bytes / 8;
    }

    /// Counts a process that found no room to start, and gives the error for it.
    pub fn refuse(&mut self) -> io::Error {
        self.ledger.refused += 1;
        self.save().err().unwrap_or_else(|| self.no_room())
    }

    /// The error for a folder in which nothing more can be shed.
    pub fn no_room(&self) -> io::Error {
        let size = ByteSize(self.ledger.max_bytes).display().si();
        let why = format!("running processes need all of its size limit of {size}; give a larger --max-size");
        io::Error::new(ErrorKind::QuotaExceeded, why)
    }

    /// The size at which a stream is to begin a new segment.
    pub fn segment_bytes(&self) -> u64 {
        self.ledger.segment_bytes
    }

    fn next_stamp(&mut self) {
        self.ledger.stamp_ns = wall_ns().max(self.ledger.stamp_ns.saturating_add(1));
    }

    /// Writes bytes that have been taken, and marks `file` as the newest. Files are shed in the order of these marks.
    pub fn write(&self, file: &GuardedFile, bytes: &[u8], position: u64) -> io::Result<()> {
        file.write_at(bytes, position)?;
        // Where this is not allowed, the file system's own time is nearly as good.
        let _ = file.set_modified(self.ledger.stamp_ns);
        Ok(())
    }

    /// Writes a file whose bytes have been taken. It has its name only once it is whole.
    pub fn put(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        // No two writers share this name, even if one has lost its turn.
        let pending = self.limit.folder.join(format!("{PENDING_PREFIX}{}", self.ledger.stamp_ns));
        let file = GuardedFile::open(&pending, OFlags::WRONLY | OFlags::CREATE | OFlags::TRUNC)?;
        self.write(&file, bytes, 0)?;
        self.check()?;
        fs::rename(pending, path).or_else(|error| self.check().and(Err(error)))
    }

    /// Fails if the program has closed the lock, after which another writer may have had a turn.
    fn check(&self) -> io::Result<()> {
        self.lock.file().check()
    }

    fn save(&self) -> io::Result<()> {
        self.lock.file().write_at(&self.ledger.to_bytes(), 0)
    }
}

/// Packs the rings that dead writers have left, if `folder` has a size limit, and says whether it has.
pub fn tidy(folder: &Path) -> io::Result<bool> {
    let Some(limit) = Limit::of(folder, None)? else { return Ok(false) };
    limit.turn(PATIENCE)?.survey(0).map(|()| true)
}
