//! The subcommands, and what they share.

pub(crate) mod analyses;
pub mod compare;
pub(crate) mod demo;
mod devices;
pub(crate) mod diff;
pub(crate) mod doctor;
pub(crate) mod export;
mod heat;
mod peaks;
mod reading;
pub(crate) mod record;
pub(crate) mod report;
pub(crate) mod sdk;
mod solver;
pub(crate) mod stacks;
pub(crate) mod summary;
pub(crate) mod watch;
