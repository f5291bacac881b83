//! The result of `ranks` as tables.
