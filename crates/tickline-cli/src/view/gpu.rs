//! The result of `gpu` as tables.
