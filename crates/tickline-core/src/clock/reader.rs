//! A clock as the recorder reads it: ticks, and ticks paired with the system's clocks.

use tickline_format::entry::{Anchor, SyncPoint};

use super::{ScriptedClock, Source, counter};
use crate::os::clocks::{boottime_ns, monotonic_ns, wall_ns};

#[derive(Clone, Debug)]
pub enum Clock {
    Counter,
    Monotonic,
    Scripted(ScriptedClock),
}

impl From<Source> for Clock {
    fn from(source: Source) -> Self {
        match source {
            Source::Counter => Self::Counter,
            Source::Monotonic => Self::Monotonic,
        }
    }
}

impl Clock {
    #[inline]
    pub fn ticks(&self) -> u64 {
        match self {
            Self::Counter => counter::read(),
            Self::Monotonic => monotonic_ns(),
            Self::Scripted(clock) => clock.sync_point().tick,
        }
    }

    pub fn anchor(&self) -> Anchor {
        match self {
            Self::Scripted(clock) => clock.sync_point().anchor(),
            _ => Anchor { tick: self.ticks(), monotonic_ns: monotonic_ns() },
        }
    }

    /// Takes about three microseconds.
    pub fn sync_point(&self) -> SyncPoint {
        let (tick, monotonic, bracket_ticks) = match self {
            Self::Scripted(clock) => return clock.sync_point(),
            Self::Counter => {
                let (tick, monotonic, width) = tightest(32, counter::read_fenced, monotonic_ns);
                // Arm's timer can be so slow that both reads fall into one tick.
                (tick, monotonic, width.max(1))
            }
            Self::Monotonic => {
                let now = monotonic_ns();
                (now, now, 0)
            }
        };
        let at_that_moment = |clock: fn() -> u64| {
            let (read_at, value, _) = tightest(4, monotonic_ns, clock);
            value.wrapping_sub(read_at.wrapping_sub(monotonic))
        };
        SyncPoint {
            tick,
            monotonic_ns: monotonic,
            boottime_ns: at_that_moment(boottime_ns),
            wall_ns: at_that_moment(wall_ns) as i64,
            bracket_ticks,
        }
    }
}

/// Reads `inner` between two reads of `outer`, and keeps the try that was least disturbed, as the
/// midpoint on `outer`, the value of `inner` and the width.
fn tightest(tries: u32, outer: impl Fn() -> u64, inner: impl Fn() -> u64) -> (u64, u64, u64) {
    let once = |_| {
        let (before, value, after) = (outer(), inner(), outer());
        (before.midpoint(after), value, before.abs_diff(after))
    };
    (0..tries).map(once).min_by_key(|&(_, _, width)| width).unwrap_or_default()
}
