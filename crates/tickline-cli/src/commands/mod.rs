//! The subcommands, and what they share.

pub(crate) mod analyses;
pub mod compare;
pub(crate) mod demo;
mod destination;
mod devices;
pub(crate) mod diff;
pub(crate) mod doctor;
pub mod export;
mod heat;
mod reading;
pub(crate) mod record;
pub(crate) mod report;
pub(crate) mod sdk;
mod solver;
pub(crate) mod summary;
pub mod values;

/// An error that exits with status 2.
fn wrong_usage(message: &str) -> anyhow::Error {
    clap::Error::raw(clap::error::ErrorKind::ValueValidation, format!("{message}\n")).into()
}
