//! The user's cache, and the peaks that `doctor` has left in it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::{env, fs};

use tickline_analysis::roofline::{Peak, Peaks};

pub fn folder() -> Option<PathBuf> {
    let cache = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|cache| cache.is_absolute());
    Some(cache.or_else(|| Some(env::home_dir()?.join(".cache")))?.join("tickline"))
}

/// It has the peaks of CPUs by host, since a cluster's hosts share a home.
pub fn peaks_file() -> Option<PathBuf> {
    Some(folder()?.join("peaks.json"))
}

pub fn measured_peaks() -> BTreeMap<String, Peak> {
    peaks_file().and_then(|file| serde_json::from_slice(&fs::read(file).ok()?).ok()).unwrap_or_default()
}

/// Those, and the user's own in the form of `--peak`.
pub fn peaks(given: &[String]) -> Result<Peaks, String> {
    let mut peaks = Peaks { measured: measured_peaks(), ..Peaks::default() };
    given.iter().try_for_each(|text| peaks.given.add(text)).map(|()| peaks)
}
