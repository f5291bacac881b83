//! Ends a step with an optimizer's. Of several, the first counts, until it is gone or another steps twice without it.

#![allow(unsafe_code)]

use std::collections::BTreeSet;
use std::sync::Mutex;

use crate::registry;

struct Rounds {
    leader: Option<u64>,
    followers: BTreeSet<u64>,
}

static ROUNDS: Mutex<Rounds> = Mutex::new(Rounds { leader: None, followers: BTreeSet::new() });

/// Says whether this has ended a step. `gone` is an optimizer that no longer exists, or zero.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_private_optimizer_stepped(optimizer: u64, gone: u64) -> bool {
    let leads = registry::locked(&ROUNDS, |Rounds { leader, followers }| {
        if leader.is_some_and(|leader| leader != optimizer && leader != gone) && followers.insert(optimizer) {
            return None;
        }
        followers.clear();
        *leader = Some(optimizer);
        Some(())
    });
    leads.inspect(|()| tickline_core::optimizer_stepped()).is_some()
}

/// For a new recording.
#[unsafe(no_mangle)]
extern "C" fn tickline_private_forget_optimizers() {
    registry::locked(&ROUNDS, |rounds| rounds.leader.take());
}
