//! How CPython keeps its frames and code in memory, and whose code a file is.
//!
//! Nothing here touches memory itself. The sampler gives it copies from another process, which are untrusted,
//! and `libtickline.so` its own.

#![allow(missing_docs, reason = "the crate is internal")]

pub mod code;
pub mod layout;
pub mod lines;
pub mod owners;

/// The address of a field. A damaged pointer may be anything.
#[inline(always)]
pub fn at(object: u64, offset: usize) -> u64 {
    object.wrapping_add(offset as u64)
}

/// The pointer or size at `offset`, or 0 beyond the end.
#[inline(always)]
pub fn word(bytes: &[u8], offset: usize) -> u64 {
    bytes.get(offset..).and_then(<[u8]>::first_chunk).map_or(0, |word| u64::from_ne_bytes(*word))
}

/// The C `int` at `offset`, or 0 beyond the end.
#[inline(always)]
pub fn int(bytes: &[u8], offset: usize) -> i32 {
    bytes.get(offset..).and_then(<[u8]>::first_chunk).map_or(0, |int| i32::from_ne_bytes(*int))
}
