//! Our own recordings as a source: a folder of streams becomes a trace for each process.

mod ahead;
mod args;
mod device;
mod entries;
mod events;
mod fast_path;
mod files;
mod lane;
mod locator;
mod nests;
pub(crate) mod outline;
mod pairing;
mod pinned_segment;
mod process;
mod replay;
mod samples;
mod shed;
mod steps;
mod stream;
mod tail;
mod timebase;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use events::Events;
use files::{Files, WriterStatus, list};
pub use locator::{Parts, ProcessLocator};
pub use process::read;
use rayon::prelude::*;
use stream::WriterLog;
pub use tail::{Look, Tail};
use tickline_format::entry::Process;
use tickline_format::layout::{MARKER, ROSTER, StreamFile};
use tickline_format::ledger::{Gone, Ledger};
use timebase::Timebase;

use crate::model::Error;
use crate::model::health::Health;

/// Indexing and replay both count these, and their counts add up only under the same words.
const SKIPPED_BLOCKS: &str = "blocks that are damaged or missing were skipped";
const UNKNOWN_NAMES: &str = "events whose names are lost are listed as (unknown)";
const UNKNOWN_RECORDS: &str = "records from a later Tickline were skipped";

/// The argument that says how much of a range's start a size limit has cut off.
const SHED_KEY: &str = "shed_s";

/// Says whether a process still has the file of this name mapped, and at which monotonic nanosecond that was
/// seen. It gives `None` if it cannot tell.
pub type Liveness = fn(&Process, &str) -> Option<(bool, u64)>;

/// Whether `path` is a recording, or holds streams copied out of one.
pub fn is_recording(path: &Path) -> bool {
    path.join(MARKER).is_file() || list(path).is_ok_and(|streams| !streams.is_empty())
}

/// The mapped files that dead writers on this host left behind, with where in `folder` each belongs.
pub fn abandoned_rings(folder: &Path, liveness: Liveness) -> Result<Vec<(PathBuf, PathBuf)>, Error> {
    let abandoned = |(id, segments): (u64, Vec<u32>)| {
        let (process, name) = (files::writer_of(folder, id, &segments)?, StreamFile::Ring.name(id));
        let ring = process.ring_elsewhere(&name).unwrap_or_else(|| folder.join(&name));
        (ring.is_file() && WriterStatus::of(&process, &name, liveness).alive == Some(false))
            .then(|| (ring, folder.join(name)))
    };
    Ok(list(folder)?.into_iter().filter_map(abandoned).collect())
}

/// The processes of the recording in `folder`, by rank and then by age. What concerns none goes to `health`.
pub fn open(folder: &Path, liveness: Liveness, health: &mut Health) -> Result<Vec<Parts>, Error> {
    // Before the listing, since a stream is enrolled after it has a file.
    let enrolled = files::enrolled(folder, health);
    let (ledger, listed) = (shed::ledger(folder, health), list(folder)?);
    let missing = enrolled.iter().filter(|id| !listed.contains_key(id)).count() as u64;
    let look = |writer: &Process, ring: &str| WriterStatus::of(writer, ring, liveness);
    // All are opened before any is read, since a running recording sheds on meanwhile.
    let open = |(id, segments)| Files::open(folder, id, segments, ledger.is_some(), look);
    let mut files = readable(listed.into_par_iter().map(open).collect(), health)?;
    let ledger =
        ledger.map(|ledger| shed::settle(folder, &mut files, ledger)).transpose()?.unwrap_or_default();
    let streams = readable(files.into_par_iter().map(WriterLog::index).collect(), health)?;
    // Once a size limit has deleted whole streams, it alone counts them.
    if ledger.gone == Gone::default() {
        health.lose_counted("streams_missing", missing, "streams whose files are missing from the folder");
        let has_enrolled =
            |stream: &WriterLog| stream.process.enrolls && stream.end.is_some_and(|end| !end.failed);
        if streams.iter().any(has_enrolled) && !folder.join(ROSTER).exists() {
            health.lose("streams_missing", format!("streams may be missing, as the file {ROSTER} is"));
        }
    }
    Ok(processes(folder, streams, &ledger, health))
}

fn processes(folder: &Path, mut streams: Vec<WriterLog>, ledger: &Ledger, health: &mut Health) -> Vec<Parts> {
    for stream in streams.extract_if(.., |stream| stream.syncs.is_empty()) {
        health.merge(stream.health);
    }
    streams.sort_by_key(|stream| (stream.syncs[0].wall_ns, stream.files.id));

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
    let timed: Vec<_> = timed.collect();
    let (origin, shed_until) = shed::bounds(ledger, &timed, health);
    process::group(folder, timed, origin, shed_until, health)
}

fn readable<T>(mut streams: Vec<Result<T, Error>>, health: &mut Health) -> Result<Vec<T>, Error> {
    // Unlike damage, this has a remedy.
    streams
        .extract_if(.., |stream| matches!(stream, Err(Error::FormatTooNew { .. })))
        .try_for_each(|new| new.map(drop))?;
    crate::model::error::keep_readable(streams, health)
}
