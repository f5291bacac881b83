//! Finds the traces behind the paths that a user gave, and reads those of other tools.
//!
//! Each format is a folder that fills a table, and a line in `formats.rs`.

#![forbid(unsafe_code)]
#![allow(missing_docs, reason = "the crate is internal")]

mod chrome;
mod databases;
mod dialect;
mod digits;
mod discover;
mod formats;
mod gather;
mod intake;
mod nsys;
pub mod perfetto;
mod protobuf;
mod rocprof;
mod source;
mod sqlite;
mod xplane;

pub use discover::{Elsewhere, Inputs, Progress, Reduced, Selection, TraceLocator};
