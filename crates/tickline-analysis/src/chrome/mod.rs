//! Chrome Trace Event JSON as a source.
//!
//! The bytes of a [`Source`] are cut into `chunks`, which all cores parse into batches of compact items.
//! The `document` takes them in the file's order, checks each cut and fills the `store`. Once the file has
//! ended, `assemble` sorts and pairs what is stored into a trace, and `replay` plays that to sinks.

mod assemble;
mod batch;
mod chunks;
mod cursor;
mod dialect;
mod digits;
mod document;
mod event;
mod flows;
mod gzip;
mod inputs;
mod joints;
mod npu;
mod pairing;
mod repair;
mod replay;
mod source;
mod spellings;
mod spool;
mod steps;
mod store;
mod time;
mod value;

pub(crate) use replay::Events;
pub(crate) use source::{FileShare, Source};

use crate::model::Needs;
use crate::{Error, Trace};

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
) -> Result<Trace, Error> {
    Ok(assemble::trace(source.path(), chunks::read_all(source, needs, chunk_bytes, advance)?))
}
