//! Reads real programs, which each test starts itself.

mod python;
