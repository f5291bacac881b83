//! The C API. `tickline.h` is generated from these files, with their comments, and takes
//! `formatted.h` as it is, since Rust cannot define a function with variable arguments.
//!
//! A function that can fail returns a [`status::tickline_status`] through [`status::guard`], which also
//! stops panics. Events cannot fail, and the recorder stops their panics itself. Each function is safe as far
//! as its caller passes what the header asks for. Those called `tickline_private_*` are for the Python package.

#![allow(unsafe_code, non_camel_case_types, clippy::missing_safety_doc)]

mod args;
mod bench;
mod clock;
mod events;
mod hook;
mod iteration_log;
mod launch_timer;
mod measurement;
mod miopen;
mod operators;
mod ranges;
mod recording;
mod status;
mod stopwatch;
mod stream;
mod timer;
