//! What the devices did, and why they were idle.
//!
//! A trace is replayed twice: for its device work, and then for the host ranges that ran while a
//! device waited. What is kept of it afterwards grows with its names and streams, not with its events.

mod blame;
pub(crate) mod coverage;
mod findings;
pub(crate) mod kernel;
mod launches;
mod partial;
mod report;
pub(crate) mod usage;
mod work;

pub use kernel::{Class, short_name};
pub use launches::LaunchKind;
pub use partial::Partial;
pub use report::*;

use crate::Error;
use crate::input::Inputs;
use crate::model::{Needs, Window};
use crate::remote::Job;

/// A sum of nanoseconds. Over many streams or traces it may pass what a time can hold.
pub(crate) type Total = i128;

pub(crate) fn seconds(total: Total) -> f64 {
    total as f64 / 1e9
}

/// What to analyse.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// The most kernels and host ranges to give.
    pub top: Option<usize>,
    /// The time to look at.
    pub window: Window,
}

/// Analyses the device work of all of `inputs`.
pub fn analyse(inputs: &Inputs, options: &Options) -> Result<Gpu, Error> {
    let (window, needs) = (options.window, Needs::default());
    let (partial, health) = inputs.reduce_anywhere(
        Job::Gpu { window },
        needs,
        |trace| Partial::of(trace, window),
        Partial::merge,
    )?;
    Ok(partial.finish(options.top, health))
}
