//! Runs an analysis over many traces, here or on workers, and renders its result. The command and Python share it.

#![forbid(unsafe_code)]
#![allow(missing_docs, reason = "the crate is internal")]

pub mod cache;
pub mod commands;
pub mod destination;
pub mod export;
pub mod html;
mod os;
mod run;
pub mod terminal;
pub mod values;
pub mod workers;

pub use run::{gather, report, run, window};
