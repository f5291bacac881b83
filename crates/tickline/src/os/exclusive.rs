//! A file that one process at a time has open, and that a kill lets go of.

#![allow(unsafe_code)]

use std::fs::{File, OpenOptions, TryLockError};
use std::io;
use std::os::fd::AsRawFd;
use std::path::Path;
use std::sync::atomic::{AtomicI32, Ordering};

use super::guarded::GuardedFile;

const FREE: i32 = -1;
const OPENING: i32 = -2;

/// The descriptor of this process's one [`Exclusive`].
static HELD: AtomicI32 = AtomicI32::new(FREE);

pub struct Exclusive {
    file: GuardedFile,
    _place: Place,
}

/// The right to use `HELD`.
struct Place;

impl Exclusive {
    /// Opens and locks the file, unless another thread or process has it. It never waits.
    pub fn try_open(path: &Path, create: bool) -> io::Result<Option<Self>> {
        if HELD.compare_exchange(FREE, OPENING, Ordering::Acquire, Ordering::Relaxed).is_err() {
            return Ok(None);
        }
        let place = Place;
        let file = GuardedFile::open(OpenOptions::new().read(true).write(true).create(create), path)?;
        let opened = Self { file, _place: place };
        let file = opened.file()?;
        HELD.store(file.as_raw_fd(), Ordering::SeqCst);
        match file.try_lock() {
            Ok(()) => Ok(Some(opened)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    pub fn file(&self) -> io::Result<&File> {
        self.file.require()
    }
}

impl Drop for Exclusive {
    fn drop(&mut self) {
        // Closing is not enough while a child that was just started has a copy of the descriptor.
        let _ = self.file().and_then(File::unlock);
        HELD.store(OPENING, Ordering::SeqCst);
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        HELD.store(FREE, Ordering::Release);
    }
}

/// Closes a forked child's copy of the descriptor, which would keep the lock if the parent were killed.
pub fn disown() {
    if let descriptor @ 0.. = HELD.swap(FREE, Ordering::Relaxed) {
        // SAFETY: its owner is a thread of the parent, which this process does not have.
        unsafe { libc::close(descriptor) };
    }
}
