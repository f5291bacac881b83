//! The names of the files in a recording folder.

use std::path::{Path, PathBuf};

/// The file that marks a folder as a recording.
pub const MARKER: &str = "TICKLINE";

/// The prefix of the files by which the members of one job know each other. No reader needs them.
pub const CLAIM_PREFIX: &str = "claim-";

/// The [roster](crate::roster) of the recording's streams.
pub const ROSTER: &str = "STREAMS";

/// The [ledger](crate::ledger) of a recording that has a size limit.
pub const LEDGER: &str = "LEDGER";

/// The prefix of a file of such a recording until it is whole and gets its name.
pub const PENDING_PREFIX: &str = "pending-";

/// Whether a file of this name belongs to the recording that it is in.
pub fn is_ours(name: &str) -> bool {
    [MARKER, ROSTER, LEDGER].contains(&name)
        || [CLAIM_PREFIX, PENDING_PREFIX].iter().any(|prefix| name.starts_with(prefix))
        || StreamFile::parse(name).is_some()
}

/// A file that belongs to a stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum StreamFile {
    /// A segment, by number.
    Segment(u32),
    /// The mapped file of chunks.
    Ring,
    /// Under a size limit, it marks a stream that may be running and has no ring in the folder.
    Away,
}

impl StreamFile {
    /// The path of this file of `stream`.
    pub fn path(self, folder: &Path, stream: u64) -> PathBuf {
        folder.join(self.name(stream))
    }

    /// The name of this file of `stream`.
    pub fn name(self, stream: u64) -> String {
        match self {
            Self::Segment(number) => format!("{stream:016x}.{number:06}.seg"),
            Self::Ring => format!("{stream:016x}.ring"),
            Self::Away => format!("{stream:016x}.away"),
        }
    }

    /// The stream and the role of the file called `name`, if it is one of ours.
    pub fn parse(name: &str) -> Option<(u64, Self)> {
        let (stream, rest) = name.split_once('.')?;
        let stream = u64::from_str_radix(stream, 16).ok()?;
        let file = match rest {
            "ring" => Self::Ring,
            "away" => Self::Away,
            _ => Self::Segment(rest.strip_suffix(".seg")?.parse().ok()?),
        };
        (file.name(stream) == name).then_some((stream, file))
    }
}
