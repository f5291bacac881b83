//! `libtickline.so`: one module for each hook through which an unmodified program can be recorded.
//!
//! This crate is internal. `tickline record` carries the library and points the hooks' variables at it.

mod c_names;
mod nvtx;
mod pytorch_names;
