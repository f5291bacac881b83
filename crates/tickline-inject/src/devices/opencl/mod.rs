//! A layer for OpenCL's loader, which loads the libraries in `OPENCL_LAYERS`.
//!
//! Queues are made with profiling on, which is hidden from the program. Each command's event is kept until
//! it has finished, and its times are then read on a thread of ours or in the program's next wait.

mod clock;
mod commands;
mod events;
mod layer;
mod next;
mod pending;
mod queues;

pub use layer::note_if_missed;
pub use pending::{flush, stop};
use tickline::Domain;

/// The category of the program's calls.
const RUNTIME: Domain = Domain::new("opencl_runtime");
