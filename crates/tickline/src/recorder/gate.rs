//! The one word that every event tests: which stream is current, and whether it takes events.

use std::sync::atomic::{AtomicU32, Ordering};

/// There is no stream and none will start by itself.
pub const OFF: u32 = 1;
/// The program has paused recording.
pub const PAUSED: u32 = 2;
/// It is before `--delay` or after `--duration`.
pub const OUTSIDE_WINDOW: u32 = 4;
/// The schedule skips the current step.
pub const OUTSIDE_STEPS: u32 = 8;
const FLAGS: u32 = OFF | PAUSED | OUTSIDE_WINDOW | OUTSIDE_STEPS;

/// The step between the epochs of successive streams, which are the bits above the flags.
pub const EPOCH_STEP: u32 = FLAGS + 1;
/// No stream has this epoch, so the first event takes the slow path and looks for a recording to start.
pub const UNDECIDED: u32 = !FLAGS;

static GATE: AtomicU32 = AtomicU32::new(UNDECIDED);

/// The epoch, if events are wanted.
#[inline(always)]
pub fn open() -> Option<u32> {
    unless(FLAGS)
}

/// The epoch, if there is or may be a stream, even a paused one.
#[inline(always)]
pub fn epoch() -> Option<u32> {
    unless(OFF).map(|gate| gate & !FLAGS)
}

#[inline(always)]
fn unless(flags: u32) -> Option<u32> {
    if !crate::ENABLED {
        return None;
    }
    let gate = GATE.load(Ordering::Relaxed);
    (gate & flags == 0).then_some(gate)
}

pub fn set(gate: u32) {
    GATE.store(gate, Ordering::Relaxed);
}

/// Sets or clears `flag`, if the stream of `epoch` is still the current one.
pub fn set_flag(epoch: u32, flag: u32, on: bool) {
    let change = |gate: u32| (gate & !FLAGS == epoch).then_some(if on { gate | flag } else { gate & !flag });
    let _ = GATE.fetch_update(Ordering::Relaxed, Ordering::Relaxed, change);
}
