//! What a launcher needs to give running threads native stacks where perf's events are refused.

use std::env;
use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use crate::native::PERIOD_VARIABLE;
pub use crate::native::{LIBRARY, LIBRARY_NAME};
use crate::os::perf;

const PRELOAD: &str = "LD_PRELOAD";

/// Perf's events do the same without touching the program.
pub fn is_needed() -> bool {
    !LIBRARY.is_empty() && perf::idle_event().is_none()
}

/// What to add to a program's environment, for [`LIBRARY`] at this path. None if the loader would split the path.
pub fn variables(library: &Path, period: Duration) -> Option<[(&'static str, OsString); 2]> {
    let mut preloaded = env::var_os(PRELOAD).unwrap_or_default();
    preloaded.push(if preloaded.is_empty() { "" } else { ":" });
    preloaded.push(library);
    // The kernel rounds it up to a tick, and there should be a new copy for each sample.
    let period_ns = (period / 2).as_nanos().to_string();
    (!library.to_string_lossy().contains([' ', ':']))
        .then(|| [(PRELOAD, preloaded), (PERIOD_VARIABLE, period_ns.into())])
}
