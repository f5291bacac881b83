//! What `record` does around the program that it runs.

pub mod attach;
mod descendants;
pub mod library;
pub mod log;
pub mod runs;
pub mod salvage;
pub mod sampling;
pub mod signals;
pub mod terminals;
mod warnings;
