//! Chrome Trace Event JSON as a source.
//!
//! The bytes of a [`Source`] are cut into `chunks`, which all cores parse into batches of compact items.
//! The `document` takes them in the file's order, checks each cut and fills the `store`. Once the file has
//! ended, `assemble` sorts and pairs what is stored into a trace, or several if the file was `merged`.

mod assemble;
mod batch;
mod chunks;
mod cursor;
mod declared;
mod document;
mod event;
mod interner;
mod key_predictor;
mod locale;
mod merged;
mod repair;
mod store;
mod time;
mod value;

use std::io::Read;

use locale::Grouping;
use store::Store;
use tickline_trace::model::{Error, Header, Needs};
use tickline_trace::table::Table;

use crate::source::{Reading, Source};

/// The most text that one event, or one value beside the events, may take.
const MAX_EVENT_BYTES: usize = 64 << 20;

/// How deep one value may nest. This is the parser's own limit.
const MAX_NESTING: usize = 200;

pub fn check(source: &Source) -> Result<(), Error> {
    chunks::read_start(source)
}

pub fn load(source: &Source, needs: Needs, reading: &Reading<'_>) -> Result<Vec<(Header, Table)>, Error> {
    let Reading { chunk_bytes, advance } = *reading;
    let mut store = chunks::read_all(source, needs, Grouping::None, chunk_bytes, advance)?;
    if let Some(grouping) = store.locale.second_reading(has_false_fractions(source, &store)?) {
        drop(store);
        store = chunks::read_all(source, needs, grouping, chunk_bytes, &|_| {})?;
    }
    Ok(assemble::traces(source.path(), store))
}

/// Whether ONNX Runtime, which has only whole microseconds, wrote a file whose times seem to have fractions.
fn has_false_fractions(source: &Source, store: &Store) -> Result<bool, Error> {
    const START: &[u8] = br#"{"cat" : ""#;
    let mut spans = store.table.lanes.values().flat_map(|lane| &lane.spans);
    if !store.table.names.keys().any(|(_, category)| category == "Session")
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
