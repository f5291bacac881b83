//! The events of an imported trace, in memory or [`Shelved`].
//!
//! An importer fills a [`Builder`] in any order. That becomes a [`Draft`], whose names and rows the importer gives
//! their roles, and then a [`Table`].

mod args_file;
mod builder;
mod details;
mod digest;
mod draft;
mod flows;
mod launches;
mod outline;
mod pairing;
mod provenance;
mod replay;
mod samples;
mod shelf;
mod shelved;
mod steps;

pub use args_file::ArgsFile;
pub use builder::{AsyncEdge, Builder, FlowEdge, FlowPart, Span, Track, push};
pub use details::Details;
pub use digest::Lineage;
pub use draft::{Draft, Meaning, TIME_LIMIT, is_possible};
pub use flows::Flows;
pub use launches::{Call, StatedLaunches};
pub use provenance::{Checksum, Provenance};
pub use replay::Table;
pub use samples::Samples;
pub use shelf::Shelf;
pub use shelved::Shelved;
pub use steps::{StepSpan, step_spans};
