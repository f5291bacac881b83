//! What the devices did, and why they were idle.
//!
//! A trace is replayed twice: for its device work, and then for the host ranges that ran while a
//! device waited. What is kept of it afterwards grows with its names and streams, not with its events.

mod blame;
pub(crate) mod coverage;
mod findings;
pub(crate) mod kernel;
mod launches;
pub(crate) mod overlong;
mod partial;
mod report;
pub(crate) mod usage;
mod work;

pub use kernel::{Class, short_name};
pub use launches::LaunchKind;
pub(crate) use partial::Partial;
pub use report::*;

use crate::Error;
use crate::input::Inputs;
use crate::model::{Needs, Window};
use crate::remote::Job;

/// Analyses the device work of all of `inputs` that lies in `window`.
pub fn analyse(inputs: &Inputs, window: Window) -> Result<Gpu, Error> {
    let (partial, health) = inputs.reduce_anywhere(
        Job::Gpu { window },
        Needs::default(),
        |trace| Partial::of(trace, window),
        Partial::merge,
    )?;
    Ok(partial.finish(health))
}
