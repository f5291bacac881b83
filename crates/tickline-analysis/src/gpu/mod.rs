//! What the devices did, and why they were idle.
//!
//! A trace is replayed twice: for its device work, and then for the host ranges that ran while a
//! device waited. What is kept of it afterwards grows with its names and streams, not with its events.

mod blame;
pub(crate) mod coverage;
mod findings;
mod launches;
mod partial;
mod report;
mod text;
mod transfers;
pub(crate) mod unwatched;
pub(crate) mod usage;
mod work;

pub(crate) use partial::Partial;
pub use report::*;
pub(crate) use text::render;
pub use transfers::{CollectiveRate, CopyRate};
