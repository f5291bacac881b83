//! Files whose descriptors the program may close and reuse behind our back, as daemons do.
//!
//! A descriptor table of the drain's own would hide them, but libraries that intercept I/O go by number, and
//! would take its files for the program's.

#![allow(unsafe_code)]

use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Metadata, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom};
use std::mem::{ManuallyDrop, MaybeUninit};
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;
use std::sync::atomic::{AtomicU8, Ordering};

use rustix::fs::RawDir;

/// A file's device and inode.
pub type Identity = [u64; 2];

pub fn identity_of(facts: io::Result<Metadata>) -> Option<Identity> {
    facts.ok().map(|facts| [facts.dev(), facts.ino()])
}

fn lost() -> io::Error {
    io::Error::from_raw_os_error(libc::EBADF)
}

/// Where our next descriptor is to be. A program that has closed them all gets the lowest numbers for its own
/// files, and past 63 the kernel would have to enlarge the table. Our own threads get different ones.
fn number_out_of_the_way() -> RawFd {
    static OPENED: AtomicU8 = AtomicU8::new(0);
    40 + RawFd::from(OPENED.fetch_add(1, Ordering::Relaxed) % 16)
}

/// Whether the cause is that the program has used up its descriptors or has just closed ours. Both may pass.
pub fn is_for_want_of_descriptor(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE | libc::EBADF))
}

/// Checks that its descriptor is still its own around each use, and before it closes it.
///
/// It reads and writes at positions of its own, so a use that ends in `EBADF` can be repeated.
pub struct GuardedFile {
    /// In a debug build, a `File` aborts the process if it finds itself closed.
    file: ManuallyDrop<File>,
    identity: Identity,
    read_position: u64,
}

impl GuardedFile {
    pub fn open(options: &OpenOptions, path: &Path) -> io::Result<Self> {
        let before = identity_of(fs::metadata(path));
        let file = ManuallyDrop::new(options.open(path)?);
        // The descriptor may be the program's already.
        let is_at_path = |&found: &_| Some(found) == before || Some(found) == identity_of(fs::metadata(path));
        let identity = identity_of(file.metadata()).filter(is_at_path).ok_or_else(lost)?;
        let opened = Self { file, identity, read_position: 0 }.moved_up_to(number_out_of_the_way())?;
        // The program may have left a standard descriptor closed, and still write to it.
        let opened = opened.moved_up_to(libc::STDERR_FILENO + 1)?;
        let none_free = io::Error::from_raw_os_error(libc::EMFILE);
        (opened.descriptor() > libc::STDERR_FILENO).then_some(opened).ok_or(none_free)
    }

    /// Gives the file a number of at least `lowest`, if one is free.
    fn moved_up_to(self, lowest: RawFd) -> io::Result<Self> {
        if self.descriptor() >= lowest {
            return Ok(self);
        }
        // SAFETY: the call takes no pointer.
        let copy @ 0.. = (unsafe { libc::fcntl(self.descriptor(), libc::F_DUPFD_CLOEXEC, lowest) }) else {
            return Ok(self);
        };
        // SAFETY: the copy is new, so nothing else owns it.
        let mut moved = unsafe { Self::inherited(copy, self.identity) };
        // A copy of the program's file has to be closed too.
        moved.identity = identity_of(moved.file.metadata()).ok_or_else(lost)?;
        (moved.identity == self.identity).then_some(moved).ok_or_else(lost)
    }

    pub fn for_reading(path: &Path) -> io::Result<Self> {
        Self::open(OpenOptions::new().read(true), path)
    }

    /// # Safety
    /// If `descriptor` is open on the file of this `identity`, nothing else may own it.
    pub unsafe fn inherited(descriptor: RawFd, identity: Identity) -> Self {
        // SAFETY: it is used and closed only while it is open on that file.
        Self { file: ManuallyDrop::new(unsafe { File::from_raw_fd(descriptor) }), identity, read_position: 0 }
    }

    pub fn descriptor(&self) -> RawFd {
        self.file.as_raw_fd()
    }

    pub fn identity(&self) -> Identity {
        self.identity
    }

    /// Fails unless the descriptor is still ours.
    pub fn check(&self) -> io::Result<()> {
        (identity_of(self.file.metadata()) == Some(self.identity)).then_some(()).ok_or_else(lost)
    }

    /// The outcome of `work`, if the descriptor was ours both before and after it.
    pub fn with<R>(&self, work: impl FnOnce(&File) -> io::Result<R>) -> io::Result<R> {
        self.check()?;
        let outcome = work(&self.file);
        self.check().and(outcome)
    }

    pub fn write_at(&self, bytes: &[u8], position: u64) -> io::Result<()> {
        self.with(|file| file.write_all_at(bytes, position))
    }
}

impl Read for GuardedFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.with(|file| file.read_at(buffer, self.read_position))?;
        self.read_position += length as u64;
        Ok(length)
    }
}

impl Seek for GuardedFile {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let (base, offset) = match to {
            SeekFrom::Start(position) => (position, 0),
            SeekFrom::Current(offset) => (self.read_position, offset),
            SeekFrom::End(offset) => (self.with(File::metadata)?.len(), offset),
        };
        self.read_position = base.checked_add_signed(offset).ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.read_position)
    }
}

impl Drop for GuardedFile {
    fn drop(&mut self) {
        if self.check().is_ok() {
            // SAFETY: the descriptor is ours, and `self.file` is neither used nor dropped after this.
            unsafe { libc::close(self.descriptor()) };
        }
    }
}

/// As [`std::fs::read`].
pub fn read(path: &Path) -> io::Result<Vec<u8>> {
    // Room enough that most files take one read.
    let mut bytes = Vec::with_capacity(4096);
    GuardedFile::for_reading(path)?.read_to_end(&mut bytes).map(|_| bytes)
}

/// The names in `folder`. [`std::fs::read_dir`] panics if its descriptor has been closed.
pub fn list(folder: &Path) -> io::Result<Vec<OsString>> {
    let (folder, mut buffer) = (GuardedFile::for_reading(folder)?, vec![MaybeUninit::uninit(); 16 << 10]);
    let (mut entries, mut names) = (RawDir::new(&*folder.file, &mut buffer), Vec::new());
    loop {
        if entries.is_buffer_empty() {
            folder.check()?;
        }
        let entry = match entries.next() {
            Some(Ok(entry)) => entry,
            end => return folder.check().and_then(|()| Ok(end.transpose().map(|_| names)?)),
        };
        match entry.file_name().to_bytes() {
            b"." | b".." => {}
            name => names.push(OsStr::from_bytes(name).into()),
        }
    }
}
