//! Reads as little of a binary as is needed, and trusts none of it.

mod bytes;
mod elf;

pub use bytes::{Bytes, Contents};
pub use elf::{Elf, Extent, table};
