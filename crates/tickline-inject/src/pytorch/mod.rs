//! PyTorch's operators, through its global `RecordFunction` callback, and the calls of its modules.
//!
//! That callback's interface is C++ and may change, so the Python side asks for it only where it was checked.

pub mod abi;
mod callbacks;
mod codes;
mod collections;
mod compiled;
mod contexts;
mod cost;
mod cpython;
mod frames;
mod groups;
mod imports;
mod lines;
mod memory;
mod module_calls;
mod module_paths;
pub mod names;
mod rounds;
mod shape_texts;
mod shapes;
