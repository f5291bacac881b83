//! What `record` does around the program that it runs.

mod descendants;
pub mod hooks;
pub mod library;
pub mod log;
pub mod runs;
pub mod salvage;
pub mod signals;
mod warnings;
