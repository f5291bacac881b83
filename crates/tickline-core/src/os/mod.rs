//! Everything that is particular to Linux.

pub mod apart;
mod arena;
pub(crate) mod clocks;
pub mod cores;
pub(crate) mod exclusive;
pub(crate) mod guarded;
pub mod lifecycle;
pub(crate) mod locals;
pub mod mapping;
pub mod memory;
pub(crate) mod process;
pub mod signal_mask;
pub mod thread;
pub mod warnings;

use std::ffi::CString;
use std::fs::Metadata;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// Maps with a random seed would use a thread-local, which [the drain must not](apart).
pub(crate) type HashMap<K, V> = std::collections::HashMap<K, V, foldhash::fast::FixedState>;
pub(crate) type HashSet<T> = std::collections::HashSet<T, foldhash::fast::FixedState>;

pub(crate) fn random() -> io::Result<u64> {
    let mut bytes = [0; 8];
    rustix::io::retry_on_intr(|| rustix::rand::getrandom(&mut bytes, rustix::rand::GetRandomFlags::empty()))?;
    Ok(u64::from_ne_bytes(bytes))
}

/// The system's code for `error`, or the nearest one.
pub(crate) fn error_code(error: &io::Error) -> i32 {
    let is_over_limit = error.kind() == io::ErrorKind::QuotaExceeded;
    error.raw_os_error().unwrap_or(if is_over_limit { libc::EDQUOT } else { libc::EIO })
}

pub(crate) fn c_path(path: &Path) -> CString {
    CString::new(path.as_os_str().as_bytes()).unwrap_or_default()
}

/// The Unix time of a file's last change.
pub(crate) fn modified_ns(file: &Metadata) -> u64 {
    (file.mtime() as u64).saturating_mul(1_000_000_000).saturating_add(file.mtime_nsec() as u64)
}

/// Waits for the sole lock on `file`, which lasts until it is closed.
pub(crate) fn lock(file: impl std::os::fd::AsFd) -> rustix::io::Result<()> {
    rustix::fs::flock(file, rustix::fs::FlockOperation::LockExclusive)
}

/// The kernel's `current` or `available` clock sources.
pub(crate) fn clock_sources(which: &str) -> Option<String> {
    let path = format!("/sys/devices/system/clocksource/clocksource0/{which}_clocksource");
    let read = || guarded::read(path.as_ref());
    String::from_utf8(apart::run(read).unwrap_or_else(|_| read()).ok()?).ok()
}
