//! The subcommands, and what they share.

pub mod analyses;
pub mod compare;
pub mod demo;
pub mod destination;
mod devices;
pub mod diff;
pub mod doctor;
pub mod export;
mod heat;
mod reading;
pub mod record;
pub mod report;
pub mod sdk;
mod solver;
pub mod summary;
pub mod values;

/// An error that exits with status 2.
fn wrong_usage(message: &str) -> anyhow::Error {
    clap::Error::raw(clap::error::ErrorKind::ValueValidation, format!("{message}\n")).into()
}
