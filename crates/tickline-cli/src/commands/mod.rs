//! The subcommands, and what they share.

#[cfg(not(target_os = "linux"))]
pub(crate) mod absent;
pub(crate) mod analyses;
mod devices;
pub(crate) mod diff;
pub(crate) mod doctor;
pub(crate) mod export;
#[cfg(target_os = "linux")]
pub mod linux;
mod peaks;
mod reading;
pub(crate) mod report;
pub(crate) mod sdk;
pub(crate) mod stacks;
pub(crate) mod summary;
pub(crate) mod watch;
