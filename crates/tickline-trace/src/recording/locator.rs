//! One process of a recording, as a worker opens it.
//!
//! The start, the clock and how the process ended depend on the other streams, so they travel with it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tickline_format::entry::ChildExit;
use tickline_format::layout::StreamFile;

use super::files::{Files, WriterStatus};
use super::process::{Launched, Place, Timed};
use super::samples::{Kin, Sampled, Sampler};
use super::steps::Spans;
use super::stream::WriterLog;
use super::timebase::Timebase;
use crate::model::{Error, Ns};

/// A process's indexed streams, and what the rest of the recording says of it.
pub struct Parts {
    pub folder: PathBuf,
    pub origin: Ns,
    /// Empty if it has only samples.
    pub streams: Vec<Timed>,
    pub samples: Option<Sampled>,
    pub ending: ProcessEnd,
}

#[derive(Serialize, Deserialize)]
pub struct ProcessLocator {
    /// The folder as the user named it.
    shown: OsString,
    absolute: OsString,
    origin: Ns,
    ending: ProcessEnd,
    streams: Vec<StreamLocator>,
    samples: Option<(Box<StreamLocator>, Kin)>,
}

/// What other streams tell of a process's place and end, and of the times that are read.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ProcessEnd {
    pub replaced_at: Option<Ns>,
    /// At most one.
    #[serde(with = "super::entries")]
    pub exit: Vec<ChildExit>,
    pub wanted: Option<Spans>,
    /// Up to when a size limit has shed the recording.
    pub shed_until: Option<Ns>,
    pub first_epoch: u32,
    pub launched: Option<Launched>,
    pub place: Box<Place>,
    /// It has only samples, but stands for the command, of which nothing else tells.
    pub is_command: bool,
}

#[derive(Serialize, Deserialize)]
struct StreamLocator {
    id: u64,
    segments: Vec<u32>,
    seen: WriterStatus,
    timebase: Timebase,
}

impl ProcessLocator {
    /// None if its newest events may be in storage that only this machine has, or its files may be shed meanwhile.
    /// A process that has only samples is not worth indexing its sampler's stream again.
    pub fn of(Parts { folder, origin, streams, samples, ending }: &Parts) -> Option<Self> {
        streams.first()?;
        let share = |stream: &WriterLog, timebase: &Timebase| {
            let is_in_folder = stream.end.is_some()
                || stream.process.ring_path.is_empty()
                || StreamFile::Ring.path(folder, stream.files.id).exists();
            (is_in_folder && !stream.files.is_limited).then(|| StreamLocator {
                id: stream.files.id,
                segments: stream.files.segments.keys().copied().collect(),
                seen: stream.files.seen,
                timebase: timebase.clone(),
            })
        };
        Some(Self {
            shown: folder.into(),
            absolute: std::path::absolute(folder).ok()?.into(),
            origin: *origin,
            ending: ending.clone(),
            streams: streams
                .iter()
                .map(|(stream, timebase)| share(stream, timebase))
                .collect::<Option<_>>()?,
            samples: match samples {
                Some(Sampled { sampler, kin }) => {
                    Some((share(&sampler.stream, &sampler.timebase)?.into(), *kin))
                }
                None => None,
            },
        })
    }

    pub fn open(self) -> Result<Parts, Error> {
        let (shown, folder) = (Path::new(&self.shown), PathBuf::from(self.absolute));
        let open = |StreamLocator { id, segments, seen, timebase }| {
            let stream = WriterLog::index(Files::open(&folder, id, segments, false, |_, _| seen)?)?;
            if stream.syncs.is_empty() {
                return Err(Error::read(shown)(std::io::Error::other("it changed while it was being read")));
            }
            Ok((stream, Arc::new(timebase)))
        };
        let streams = self.streams.into_iter().map(open).collect::<Result<_, _>>()?;
        let sampled =
            |(stream, kin): (Box<_>, _)| Ok::<_, Error>(Sampled::of(Sampler::new(open(*stream)?), kin));
        let samples = self.samples.map(sampled).transpose()?.flatten();
        Ok(Parts { folder: shown.into(), origin: self.origin, streams, samples, ending: self.ending })
    }
}
