//! The ring's file, mapped as atomic words.

#![allow(unsafe_code)]

use std::ffi::CString;
use std::fs::{self, OpenOptions};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use memmap2::{Advice, MmapOptions, MmapRaw};
use tickline_format::ring::{SLOT_BYTES, SLOT_WORDS};

use super::guarded::{GuardedFile, Identity};

/// Whether a store to a preallocated file in `folder` can neither fail nor wait for a server.
///
/// A copy-on-write file system needs new space for each write-back, and raises SIGBUS when there is none.
pub fn is_safe_in(folder: &Path) -> bool {
    let Ok(path) = CString::new(folder.as_os_str().as_bytes()) else { return false };
    let mut facts = MaybeUninit::<libc::statfs>::uninit();
    // SAFETY: the path is a C string, and `facts` is read only after the call has filled it.
    let kind =
        unsafe { (libc::statfs(path.as_ptr(), facts.as_mut_ptr()) == 0).then(|| facts.assume_init().f_type) };
    matches!(
        kind,
        Some(
            libc::EXT4_SUPER_MAGIC | libc::XFS_SUPER_MAGIC | libc::TMPFS_MAGIC | libc::OVERLAYFS_SUPER_MAGIC
        )
    )
}

/// A file that grows inside a mapping of its greatest size, so that its slots never move.
pub struct MappedSlots {
    map: MmapRaw,
    path: PathBuf,
    identity: Identity,
    slots: AtomicUsize,
}

impl MappedSlots {
    pub fn create(path: PathBuf, slots: usize, most_slots: usize) -> io::Result<Self> {
        let file = GuardedFile::open(OpenOptions::new().read(true).write(true).create_new(true), &path)?;
        let map = file.with(|open| MmapOptions::new().len(most_slots * SLOT_BYTES).map_raw(open));
        let mapped = map.and_then(|map| {
            let mapped =
                Self { map, path: path.clone(), identity: file.identity(), slots: AtomicUsize::new(0) };
            mapped.allocate(&file, slots).map(|()| mapped)
        });
        mapped.inspect_err(|_| drop(fs::remove_file(&path)))
    }

    /// Adds `slots`. One thread at a time may call it.
    pub fn grow(&self, slots: usize) -> io::Result<()> {
        // Opened anew because the program may have closed or reused any descriptor that we kept.
        self.allocate(&GuardedFile::open(OpenOptions::new().read(true).write(true), &self.path)?, slots)
    }

    fn allocate(&self, file: &GuardedFile, slots: usize) -> io::Result<()> {
        let (start, length) = (self.slots.load(Ordering::Relaxed) * SLOT_BYTES, slots * SLOT_BYTES);
        if start + length > self.map.len() {
            return Err(io::ErrorKind::OutOfMemory.into());
        }
        // If another file has taken its name, a store to the new slots would raise SIGBUS.
        if file.identity() != self.identity {
            return Err(io::ErrorKind::NotFound.into());
        }
        let (offset, bytes) = (start as libc::off_t, length as libc::off_t);
        // SAFETY: the call touches none of our memory.
        file.with(|file| match unsafe { libc::posix_fallocate(file.as_raw_fd(), offset, bytes) } {
            0 => Ok(()),
            code => Err(io::Error::from_raw_os_error(code)),
        })?;
        // Takes the page faults now, where they are counted as overhead. Old kernels take them later.
        let _ = self.map.advise_range(Advice::PopulateWrite, start, length);
        self.slots.fetch_add(slots, Ordering::Release);
        Ok(())
    }

    pub fn slot(&self, index: usize) -> &[AtomicU64] {
        assert!(index < self.slots.load(Ordering::Acquire));
        // SAFETY: the slot is allocated in the file, aligned, and mapped for as long as `self` lives. All
        // access is atomic, and any bits are a valid word.
        unsafe { std::slice::from_raw_parts(self.map.as_ptr().add(index * SLOT_BYTES).cast(), SLOT_WORDS) }
    }
}
