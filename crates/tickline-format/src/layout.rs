//! The names of the files in a recording folder.

/// The file that marks a folder as a recording.
pub const MARKER: &str = "TICKLINE";

/// The prefix of the empty files with which the launchers of one job claim their ranks.
pub const CLAIM_PREFIX: &str = "claim-";

/// A file that belongs to a stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum StreamFile {
    /// A segment, by number.
    Segment(u32),
    /// The mapped file of chunks.
    Ring,
}

impl StreamFile {
    /// The name of this file of `stream`.
    pub fn name(self, stream: u64) -> String {
        match self {
            Self::Segment(number) => format!("{stream:016x}.{number:06}.seg"),
            Self::Ring => format!("{stream:016x}.ring"),
        }
    }

    /// The stream and the role of the file called `name`, if it is one of ours.
    pub fn parse(name: &str) -> Option<(u64, Self)> {
        let (stream, rest) = name.split_once('.')?;
        let stream = u64::from_str_radix(stream, 16).ok()?;
        let file = match rest {
            "ring" => Self::Ring,
            _ => Self::Segment(rest.strip_suffix(".seg")?.parse().ok()?),
        };
        (file.name(stream) == name).then_some((stream, file))
    }
}
