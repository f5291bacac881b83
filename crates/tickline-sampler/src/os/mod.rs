//! What Linux tells of other processes, and asks of this one.

pub mod calls;
pub mod maps;
pub mod memory;
pub mod proc;
pub mod python;
pub(crate) mod resources;
