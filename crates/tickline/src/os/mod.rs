//! Everything that is particular to Linux.

pub mod clocks;
pub mod cores;
pub mod exclusive;
pub mod guarded;
pub mod library;
pub mod lifecycle;
pub mod locals;
pub mod mapping;
pub mod process;
pub mod shield;
pub mod thread;
