//! The analyses. Each has a folder, with what it keeps of a trace, its result and that result's text.

#![forbid(unsafe_code)]
#![allow(missing_docs, reason = "the crate is internal")]

pub mod calls;
pub mod change;
pub mod common;
pub mod critical;
pub mod devices;
pub mod glance;
pub mod gpu;
pub mod hangs;
pub mod memory;
pub mod narrow;
pub mod overview;
pub mod ranks;
pub mod report;
pub mod roofline;
pub mod stacks;
pub mod steps;
pub mod summary;
pub mod text;

pub use common::analysis::{Analysis, Command, Commands};

/// The analyses that are a subcommand and a Python function with nothing but their own options.
pub fn list(commands: &mut impl Commands) {
    commands.add::<steps::Options>();
    commands.add::<memory::Options>();
    commands.add::<devices::Options>();
    commands.add::<critical::Options>();
    commands.add::<ranks::Options>();
    commands.add::<stacks::Options>();
}
