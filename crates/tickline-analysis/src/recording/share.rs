//! One process of a recording, as a worker opens it.
//!
//! The start, the clock and how the process ended depend on the other streams, so they travel with it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tickline_format::entry::ChildExit;
use tickline_format::layout::StreamFile;

use super::process::Timed;
use super::recorded::Parts;
use super::steps::Spans;
use super::stream::Stream;
use super::timebase::Timebase;
use crate::model::Ns;
use crate::remote::wire;
use crate::{Error, Trace};

#[derive(Serialize, Deserialize)]
pub struct ProcessShare {
    /// The folder as the user named it.
    shown: OsString,
    absolute: OsString,
    origin: Ns,
    fate: Fate,
    streams: Vec<StreamShare>,
}

/// What other streams tell of a process's end, and of the steps that it follows.
#[derive(Clone, Serialize, Deserialize)]
pub struct Fate {
    pub replaced_at: Option<Ns>,
    /// At most one.
    #[serde(with = "wire::entries")]
    pub exit: Vec<ChildExit>,
    pub wanted: Option<Spans>,
}

#[derive(Serialize, Deserialize)]
struct StreamShare {
    id: u64,
    segments: Vec<u32>,
    alive: Option<bool>,
    timebase: Timebase,
}

impl ProcessShare {
    /// None if its newest events may be in storage that only this machine has.
    pub fn of(Parts { folder, origin, streams, fate }: &Parts) -> Option<Self> {
        let share = |(stream, timebase): &Timed| {
            let is_in_folder = stream.end.is_some()
                || stream.process.ring_path.is_empty()
                || stream.folder.join(StreamFile::Ring.name(stream.id)).exists();
            is_in_folder.then(|| StreamShare {
                id: stream.id,
                segments: stream.segments.clone(),
                alive: stream.alive,
                timebase: Timebase::clone(timebase),
            })
        };
        Some(Self {
            shown: folder.into(),
            absolute: std::path::absolute(folder).ok()?.into(),
            origin: *origin,
            fate: fate.clone(),
            streams: streams.iter().map(share).collect::<Option<_>>()?,
        })
    }

    pub fn open(self) -> Result<Trace, Error> {
        let (shown, folder) = (Path::new(&self.shown), PathBuf::from(self.absolute));
        let open = |StreamShare { id, segments, alive, timebase }| {
            let stream = Stream::open(&folder, id, segments, |_, _| alive)?;
            if stream.syncs.is_empty() {
                return Err(Error::read(shown)(std::io::Error::other("it changed while it was being read")));
            }
            Ok((stream, Arc::new(timebase)))
        };
        let streams = self.streams.into_iter().map(open).collect::<Result<_, _>>()?;
        super::process::trace(shown, self.origin, streams, self.fate)
    }
}
