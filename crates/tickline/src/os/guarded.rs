//! A file whose descriptor the program may close and reuse behind our back, as daemons do.

use std::fs::{File, OpenOptions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// Whether the cause is that the program has used up its descriptors or has just closed ours. Both may pass.
pub fn is_for_want_of_descriptor(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE | libc::EBADF))
}

pub struct GuardedFile {
    /// Only `drop` takes it.
    file: Option<File>,
    identity: (u64, u64),
}

impl GuardedFile {
    pub fn open(options: &OpenOptions, path: &Path) -> io::Result<Self> {
        let file = options.open(path)?;
        // A copy is never one of the three standard descriptors, which the program may have left closed.
        let file = if file.as_raw_fd() > libc::STDERR_FILENO { file } else { file.try_clone()? };
        let facts = file.metadata()?;
        Ok(Self { file: Some(file), identity: (facts.dev(), facts.ino()) })
    }

    /// The file, if the descriptor is still ours.
    pub fn get(&self) -> Option<&File> {
        let is_ours = |file: &&File| file.metadata().is_ok_and(|now| (now.dev(), now.ino()) == self.identity);
        self.file.as_ref().filter(is_ours)
    }

    /// As [`Self::get`], for a file that is needed.
    pub fn require(&self) -> io::Result<&File> {
        self.get().ok_or_else(|| io::Error::from_raw_os_error(libc::EBADF))
    }
}

impl Drop for GuardedFile {
    fn drop(&mut self) {
        if self.get().is_none() {
            std::mem::forget(self.file.take());
        }
    }
}
