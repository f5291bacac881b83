//! What Linux tells of other processes, and asks of this one.

pub mod calls;
pub mod maps;
pub mod memory;
pub(crate) mod perf;
pub mod proc;
pub mod python;
pub(crate) mod resources;
