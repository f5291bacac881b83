//! Chrome Trace Event JSON as a source.
//!
//! The bytes of a [`Source`] are cut into `chunks`, which all cores parse into batches of compact items.
//! The `document` takes them in the file's order, checks each cut and fills the `store`. Once the file has
//! ended, `assemble` sorts and pairs what is stored into a trace, or several if the file was `merged`, and
//! `replay` plays a trace to sinks.

mod assemble;
mod batch;
mod chunks;
mod compression;
mod cursor;
mod declared;
mod dialect;
mod digest;
mod digits;
mod document;
mod event;
mod flows;
mod gzip;
mod implausible;
mod inputs;
mod joints;
mod locale;
mod merged;
mod npu;
mod outline;
mod pairing;
mod provenance;
mod repair;
mod replay;
mod source;
mod spellings;
mod spool;
mod steps;
mod store;
mod time;
mod value;
mod waits;

pub(crate) use provenance::{Checksum, Provenance};
pub(crate) use replay::Events;
pub(crate) use source::{FileShare, Source};

use std::io::Read;
use std::sync::Arc;

use crate::model::Needs;
use crate::{Error, Trace};
use locale::Grouping;
use store::Store;

/// How much text a core takes at a time. It stays in that core's cache from the read to the parse.
pub(crate) const CHUNK_BYTES: usize = 256 << 10;

/// The most text that one event, or one value beside the events, may take.
const MAX_EVENT_BYTES: usize = 64 << 20;

/// How deep one value may nest. This is the parser's own limit.
const MAX_NESTING: usize = 200;

/// Reads just enough of `source` to tell that it is a trace.
pub(crate) fn check(source: &Source) -> Result<(), Error> {
    chunks::read_start(source)
}

/// Reads all of `source`, and tells `advance` of each further number of its bytes that has been read.
pub(crate) fn load(
    source: &Source,
    needs: Needs,
    chunk_bytes: usize,
    advance: &(dyn Fn(u64) + Sync),
) -> Result<Vec<Arc<Trace>>, Error> {
    let mut store = chunks::read_all(source, needs, Grouping::None, chunk_bytes, advance)?;
    if let Some(grouping) = store.locale.second_reading(has_false_fractions(source, &store)?) {
        drop(store);
        store = chunks::read_all(source, needs, grouping, chunk_bytes, &|_| {})?;
    }
    Ok(assemble::traces(source.path(), store).into_iter().map(Arc::new).collect())
}

/// Whether ONNX Runtime, which has only whole microseconds, wrote a file whose times seem to have fractions.
fn has_false_fractions(source: &Source, store: &Store) -> Result<bool, Error> {
    const START: &[u8] = br#"{"cat" : ""#;
    let mut spans = store.lanes.values().flat_map(|lane| &lane.spans);
    if !store.names.keys().any(|(_, category)| category == "Session")
        || spans.all(|span| span.start % 1000 == 0 && span.end % 1000 == 0)
    {
        return Ok(false);
    }
    let mut head = Vec::new();
    source
        .text(&|_| {})?
        .take(2 * START.len() as u64)
        .read_to_end(&mut head)
        .map_err(Error::read(source.path()))?;
    Ok(head.strip_prefix(b"[").is_some_and(|rest| rest.trim_ascii_start().starts_with(START)))
}
