//! Timers for work on the host and on devices.
//!
//! A [`Timer`] keeps the samples, and its [`Backend`] says what a sample measures.
//!
//! ```
//! use tickline::timer::Timer;
//!
//! let mut timer = Timer::new();
//! for _ in 0..5 {
//!     timer.tic()?;
//!     // ...
//!     timer.toc()?;
//! }
//! println!("{} s, the median of {}", timer.median_s()?, timer.count());
//! # Ok::<(), tickline::timer::Error>(())
//! ```

mod backend;
mod error;
mod events;
mod launch;
mod launch_report;
mod miopen;
mod samples;
mod stopwatch;

pub use backend::{Backend, Host, Synchronized};
pub use error::Error;
pub use events::DeviceEvents;
pub use launch::{LaunchMode, LaunchTimer};
pub use launch_report::{Launch, LaunchReport};
pub use miopen::{Convolution, Direction};
pub(crate) use samples::Slowest;
pub use samples::{Sample, Timer};
pub use stopwatch::Stopwatch;
