//! Everything that is particular to Linux.

pub mod apart;
pub mod clocks;
pub mod cores;
pub mod exclusive;
pub mod guarded;
pub mod library;
pub mod lifecycle;
pub mod locals;
pub mod mapping;
pub mod memory;
pub mod process;
pub mod shield;
pub mod thread;
pub mod warnings;
