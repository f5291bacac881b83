//! The files of one run. They are in one folder, and their names differ only in the kind of their records.

use std::path::{Path, PathBuf};

use crate::source::Source;

/// The kinds of records that are read. Calls come first, since only they say which process a thread is of.
const TRACES: [&str; 9] = [
    "regions",
    "hip_api",
    "hsa_api",
    "marker_api",
    "rccl_api",
    "rocdecode_api",
    "rocjpeg_api",
    "kernel",
    "memory_copy",
];
const UNREAD_TRACES: [&str; 5] =
    ["memory_allocation", "scratch_memory", "graph_launch", "hip_event", "counter_collection"];
const UNREAD: [&str; 3] = ["counter_collection", "pc_sampling_host_trap", "pc_sampling_stochastic"];
const ENDINGS: [&str; 3] = [".csv", ".csv.gz", ".csv.zst"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Holds {
    Agents,
    Events,
    Unread,
    /// Sums of the events.
    Statistics,
}

/// In the order in which they are read.
fn kinds() -> impl Iterator<Item = (String, Holds)> {
    let statistics = TRACES.into_iter().chain(UNREAD_TRACES).chain(["domain"]);
    [("agent_info".into(), Holds::Agents)]
        .into_iter()
        .chain(TRACES.map(|kind| (format!("{kind}_trace"), Holds::Events)))
        .chain(UNREAD_TRACES.map(|kind| (format!("{kind}_trace"), Holds::Unread)))
        .chain(UNREAD.map(|kind| (kind.into(), Holds::Unread)))
        .chain(statistics.map(|kind| (format!("{kind}_stats"), Holds::Statistics)))
}

pub struct Run {
    /// What precedes the kind in each name. Unless the user chose it, it is the pid and `_`.
    pub prefix: String,
    pub files: Vec<(PathBuf, Holds)>,
    /// What the file holds that it was found by.
    pub own: Holds,
}

impl Run {
    /// None if it has no such name, or is a pipe.
    pub fn of(source: &Source) -> Option<Self> {
        let path = source.absolute_path()?;
        let name = path.file_name()?.to_str()?;
        let stem = ENDINGS.iter().find_map(|ending| name.strip_suffix(ending))?;
        let (prefix, own) = kinds().find_map(|(kind, holds)| Some((stem.strip_suffix(&kind)?, holds)))?;
        let file = |(kind, holds): (String, Holds)| match stem[prefix.len()..] == kind {
            true => Some((path.into(), holds)),
            false => {
                let mut paths =
                    ENDINGS.iter().map(|ending| path.with_file_name(format!("{prefix}{kind}{ending}")));
                Some((paths.find(|path| path.is_file())?, holds))
            }
        };
        Some(Self { prefix: prefix.into(), files: kinds().filter_map(file).collect(), own })
    }

    pub fn holding(&self, wanted: Holds) -> impl Iterator<Item = &Path> {
        self.files.iter().filter(move |(_, holds)| *holds == wanted).map(|(path, _)| path.as_path())
    }
}
