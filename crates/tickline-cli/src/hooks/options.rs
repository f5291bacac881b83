//! Keeps a recording's options from one that is started inside it.
//!
//! Options reach the program in variables that a user may also set by hand. So a launcher lists those that
//! it set, with what they were before, and a launcher inside it puts that back.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsStr;

use tickline_core::variables::{BUFFER_SIZE, FROM_UNIX_NS, GPU, ON_FULL, SCHEDULE, UNTIL_UNIX_NS};

use super::PYTORCH;

const OPTIONS: [&str; 7] = [ON_FULL, BUFFER_SIZE, SCHEDULE, FROM_UNIX_NS, UNTIL_UNIX_NS, GPU, PYTORCH];

/// The variable that holds a [`Listing`], in JSON.
const LISTING: &str = "TICKLINE_OUTER_OPTIONS";

/// Each variable's value, and the one before.
type Listing = BTreeMap<String, (String, Option<String>)>;

/// The variable to set together with `variables`, which are about to go on top of this process's environment.
pub fn listing<'a>(variables: impl IntoIterator<Item = (&'a OsStr, &'a OsStr)>) -> (&'static str, String) {
    let entry = |(name, value): (&OsStr, &OsStr)| {
        let name = name.to_str().filter(|name| OPTIONS.contains(name))?;
        Some((name.into(), (value.to_str()?.into(), env::var(name).ok())))
    };
    let listing: Listing = variables.into_iter().filter_map(entry).collect();
    (LISTING, serde_json::json!(listing).to_string())
}

/// Lists the options that `command` has been given.
#[cfg(target_os = "linux")]
pub(crate) fn list_in(command: &mut std::process::Command) {
    let (name, listing) = listing(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    command.env(name, listing);
}

/// The values that undo an outer launcher's options, with `None` to remove a variable. One that has been
/// changed since is the user's, and stays.
pub fn undoing() -> Vec<(&'static str, Option<String>)> {
    let listing = env::var(LISTING).ok().and_then(|text| serde_json::from_str(&text).ok());
    let mut listing: Listing = listing.unwrap_or_default();
    let undo = |name| {
        let (set, before) = listing.remove(name)?;
        (env::var(name).ok()? == set).then_some((name, before))
    };
    OPTIONS.into_iter().filter_map(undo).chain([(LISTING, None)]).collect()
}

/// Undoes an outer launcher's options in this process, which must have one thread.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
pub(crate) fn leave_outer_recording() {
    for (name, value) in undoing() {
        // SAFETY: no other thread can be reading the environment.
        unsafe { value.map_or_else(|| env::remove_var(name), |value| env::set_var(name, value)) };
    }
}
