//! PyTorch's operators, through its global `RecordFunction` callback.
//!
//! That interface is C++ and may change, so the Python side asks for it only on versions that were checked.

mod abi;
mod callbacks;
pub mod names;
mod shapes;
