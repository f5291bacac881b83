//! The recorder. An event goes from a thread's [`cursor`] into a chunk of the [`pool`], and from there
//! through the [`drain`] into a segment. `docs/internals/architecture.md` has the whole picture.

mod config;
pub mod control;
pub mod cursor;
mod drain;
pub mod elsewhere;
pub mod gate;
mod growth;
mod handshake;
pub mod lane;
pub mod lifecycle;
pub mod names;
pub mod observers;
mod open_ranges;
pub mod output;
mod pool;
mod preamble;
mod published;
pub mod resident;
mod rest;
mod ring_file;
pub mod stack;
mod start;
mod steps;
mod stream;
pub mod thread;

use std::sync::atomic;

pub use config::{Config, OnFull, describe_process, gpu_is_off, variables};
