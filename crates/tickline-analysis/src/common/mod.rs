//! What several analyses and exporters use.

pub mod analysis;
pub mod call_stacks;
pub mod finding;
pub mod loops;
pub(crate) mod primitives;
pub mod sampled;
pub(crate) mod steady;
pub(crate) mod unions;

/// The `schema` of all JSON results.
pub const SCHEMA: u32 = 1;
