//! Everything that is particular to a system. Each gives the same modules.
//!
//! `unix` serves Linux and macOS. `portable` serves macOS and Windows, with as little as possible left to either.

pub mod locals;
#[cfg(not(target_os = "linux"))]
mod portable;
#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(target_os = "macos", path = "macos/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod system;
#[cfg(unix)]
mod unix;

use std::ffi::CString;
use std::fs::Metadata;
use std::path::Path;
use std::time::UNIX_EPOCH;

pub use system::*;
pub use tickline_format::path_of;

/// `NAME:SECRET`: the abstract name of the launcher's socket, and what a datagram must begin with.
pub(crate) const WARNINGS_VARIABLE: &str = "TICKLINE_WARNINGS";

/// Maps with a random seed would use a thread-local, which [the drain must not](apart).
pub(crate) type HashMap<K, V> = std::collections::HashMap<K, V, foldhash::fast::FixedState>;
pub(crate) type HashSet<T> = std::collections::HashSet<T, foldhash::fast::FixedState>;

/// What is called back when a thread ends, the process forks, or the process exits.
pub trait Callbacks {
    fn thread_ended();
    extern "C" fn before_fork();
    extern "C" fn after_fork_in_parent();
    extern "C" fn after_fork_in_child();
    fn unloading();
}

/// A path as the C interface takes it, which on Windows is UTF-8.
pub fn c_path(path: &Path) -> CString {
    CString::new(path.as_os_str().as_encoded_bytes()).unwrap_or_default()
}

pub(crate) const USUAL_BLOCK_BYTES: u64 = 4096;

/// The least that a file in `folder` takes. Where pages are large, so are the blocks of some file systems.
#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
pub(crate) fn block_bytes(folder: &Path) -> u64 {
    #[cfg(target_os = "linux")]
    if let page @ 8192.. = rustix::param::page_size() as u64 {
        let mut places = folder.ancestors().chain([Path::new(".")]);
        let found = places.find_map(|place| rustix::fs::statvfs(place).ok());
        // A network's file system gives the size of its transfers.
        return found.map_or(page, |found| found.f_frsize.clamp(USUAL_BLOCK_BYTES, page));
    }
    USUAL_BLOCK_BYTES
}

/// The Unix time of a file's last change.
pub(crate) fn modified_ns(file: &Metadata) -> u64 {
    let since = file.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    since.map_or(0, |since| since.as_nanos().try_into().unwrap_or(u64::MAX))
}
