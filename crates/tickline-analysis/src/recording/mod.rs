//! Our own recordings as a source: a folder of streams becomes a trace for each process.

mod args;
mod device;
mod lane;
mod pairing;
mod plain;
mod process;
mod recorded;
mod replay;
mod share;
mod steps;
mod stream;
mod timebase;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;
use tickline_format::entry::Process;
use tickline_format::layout::{MARKER, StreamFile};

pub(crate) use recorded::Recorded;
pub(crate) use replay::Events;
pub(crate) use share::ProcessShare;
use stream::Stream;
use timebase::Timebase;

use crate::Error;
use crate::health::Health;

/// Indexing and replay both count these, and their counts add up only under the same words.
const SKIPPED_BLOCKS: &str = "blocks that are damaged or missing were skipped";
const UNKNOWN_NAMES: &str = "events whose names are lost are listed as (unknown)";
const UNKNOWN_RECORDS: &str = "records from a later Tickline were skipped";

/// Says whether a process still has the file of this name mapped, or `None` if it cannot tell.
pub type Liveness = fn(&Process, &str) -> Option<bool>;

/// The streams in `folder`, with the numbers of their segments in order.
fn list(folder: &Path) -> Result<BTreeMap<u64, Vec<u32>>, Error> {
    let mut streams = BTreeMap::<u64, Vec<u32>>::new();
    for file in fs::read_dir(folder).map_err(Error::read(folder))? {
        let name = file.map_err(Error::read(folder))?.file_name();
        if let Some((stream, file)) = name.to_str().and_then(StreamFile::parse) {
            let segments = streams.entry(stream).or_default();
            if let StreamFile::Segment(number) = file {
                segments.insert(segments.partition_point(|&other| other < number), number);
            }
        }
    }
    Ok(streams)
}

/// Whether `path` is a recording, or holds streams copied out of one.
pub fn is_recording(path: &Path) -> bool {
    path.join(MARKER).is_file() || list(path).is_ok_and(|streams| !streams.is_empty())
}

/// The mapped files that dead writers on this host left behind, with where in `folder` each belongs.
pub fn abandoned_rings(folder: &Path, liveness: Liveness) -> Result<Vec<(PathBuf, PathBuf)>, Error> {
    let abandoned = |(id, segments): (u64, Vec<u32>)| {
        let (process, name) = (stream::writer_of(folder, id, &segments)?, StreamFile::Ring.name(id));
        let ring = stream::ring_elsewhere(&process, &name).unwrap_or_else(|| folder.join(&name));
        (ring.is_file() && liveness(&process, &name) == Some(false)).then(|| (ring, folder.join(name)))
    };
    Ok(list(folder)?.into_iter().filter_map(abandoned).collect())
}

/// The processes of the recording in `folder`, by rank and then by age. What concerns none goes to `health`.
pub(crate) fn open(folder: &Path, liveness: Liveness, health: &mut Health) -> Result<Vec<Recorded>, Error> {
    let streams =
        list(folder)?.into_par_iter().map(|(id, segments)| Stream::open(folder, id, segments, liveness));
    let mut streams: Vec<_> = streams.collect();
    // Unlike damage, this has a remedy.
    streams
        .extract_if(.., |stream| matches!(stream, Err(Error::FormatTooNew { .. })))
        .try_for_each(|new| new.map(drop))?;
    let mut streams = crate::input::those_read(streams, health)?;
    for stream in streams.extract_if(.., |stream| stream.syncs.is_empty()) {
        health.merge(stream.health);
    }
    streams.sort_by_key(|stream| (stream.syncs[0].wall_ns, stream.id));

    // Streams of one boot share a monotonic clock, and those that read the same clock share its ticks.
    let (mut unix_offsets, mut syncs) = (BTreeMap::new(), BTreeMap::<_, Vec<_>>::new());
    for stream in &streams {
        let first = stream.syncs[0];
        unix_offsets.entry(stream.boot()).or_insert(first.wall_ns.wrapping_sub(first.monotonic_ns as i64));
        syncs.entry((stream.boot(), stream.process.clock)).or_default().extend(&stream.syncs);
    }
    let timebases: BTreeMap<_, _> = (syncs.into_iter())
        .map(|(clock, syncs)| {
            let timebase = Timebase::new(syncs, unix_offsets[&clock.0]);
            (clock, Arc::new(timebase))
        })
        .collect();
    timebases.values().for_each(|timebase| timebase.describe_breaks(health));
    let timed = streams.into_iter().map(|mut stream| {
        let timebase = timebases[&(stream.boot(), stream.process.clock)].clone();
        stream.syncs.drain(1..stream.syncs.len().max(2) - 1);
        (stream, timebase)
    });
    Ok(process::group(folder, timed.collect(), health))
}
