//! Say what your program is doing, and `tickline record -- your-program` says where its time went.
//!
//! ```
//! fn solve(steps: u64) {
//!     let _solve = tickline::range!("solve");
//!     for i in 0..steps {
//!         tickline::step(i);
//!         let mut phase = tickline::range!("assemble {i}");
//!         // ...
//!         phase.next("multiply");
//!         // ...
//!         tickline::counter("residual", 0.5);
//!     }
//! }
//!
//! # let scratch = tempfile::tempdir()?;
//! # let folder = scratch.path().join("run.tickline");
//! let recording = tickline::Recording::start(folder)?; // not needed under `tickline record`
//! solve(3);
//! recording.finish()?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! While nothing records, a range is one test of a flag. While recording, it is two clock reads and two
//! stores into a mapped file, so what has happened survives a kill. The `disable` feature compiles all of it
//! to nothing. No function here is meant for a signal handler.

pub mod bench;
pub mod clock;
pub mod device;
mod hook;
#[doc(hidden)]
pub mod internal;
#[cfg(feature = "tracing")]
mod layer;
mod macros;
mod operators;
mod recording;
mod statistics;
pub mod timer;
mod units;

pub use bench::{Bench, IterationLog, bench};
pub use hook::{clear_range_hook, set_range_hook};
#[cfg(feature = "tracing")]
pub use layer::TracingLayer;
pub use operators::OperatorProfiler;
pub use recording::{Recording, RecordingBuilder};
#[doc(inline)]
pub use tickline_core::{
    AsyncRange, Domain, Error, IfExists, OnFull, Range, Schedule, Value, clock::now, counter, is_recording,
    mark, next_step, pause, pop, push, resume, set_thread_name, step,
};
pub use timer::Stopwatch;
