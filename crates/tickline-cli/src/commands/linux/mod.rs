//! The subcommands that start or follow a program, which only Linux can.

pub mod compare;
pub(crate) mod demo;
pub(super) mod heat;
pub(super) mod live_stacks;
pub(crate) mod record;
mod solver;
