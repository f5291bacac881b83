//! Which command each of the program's events stands for, so that a wait can be recorded.
//!
//! A queue that runs in order is like an event of its last command.

use std::sync::{LazyLock, Mutex};

use foldhash::HashMap;
use tickline_core::device::MAX_AWAITED;

use super::next::Handle;
use crate::devices::lock;

/// Nothing tells when the program lets go of an event, so the older half of this many is forgotten.
const MOST_EVENTS: usize = 1 << 14;

/// By event or queue, the correlation id of its command.
static COMMANDS: LazyLock<Mutex<HashMap<Handle, u64>>> = LazyLock::new(Mutex::default);

pub fn remember(event: Handle, id: u64) {
    let mut commands = lock(&COMMANDS);
    if commands.len() >= MOST_EVENTS {
        commands.retain(|_, &mut earlier| earlier + MOST_EVENTS as u64 / 2 > id);
    }
    commands.insert(event, id);
}

/// The ids of the latest commands in a wait list.
pub fn commands_of(events: &[Handle]) -> Vec<u64> {
    let mut ids = Vec::from_iter(events.iter().filter_map(|event| lock(&COMMANDS).get(event).copied()));
    ids.sort_unstable_by(|a, b| b.cmp(a));
    ids.truncate(MAX_AWAITED);
    ids
}
