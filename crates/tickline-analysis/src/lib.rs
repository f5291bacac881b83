//! The analyses. Each has a folder, with what it keeps of a trace, its result and that result's text.

#![forbid(unsafe_code)]
#![allow(missing_docs, reason = "the crate is internal")]

pub mod calls;
pub mod change;
pub mod common;
pub mod gpu;
pub mod ranks;
pub mod report;
pub mod stacks;
pub mod summary;
pub mod text;

pub use common::analysis::{Analysis, Command, Commands};

/// The analyses that are a subcommand and a Python function with nothing but their own options.
pub fn list(commands: &mut impl Commands) {
    commands.add::<gpu::Options>();
    commands.add::<ranks::Options>();
    commands.add::<stacks::Options>();
}
