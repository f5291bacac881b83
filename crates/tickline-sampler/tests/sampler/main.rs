//! Reads real programs, which each test starts itself.

mod native;
mod python;
