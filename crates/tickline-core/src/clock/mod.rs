//! The clock, which `tickline::clock` describes.

pub(crate) mod calibration;
pub(crate) mod counter;
pub(crate) mod detect;
mod reader;
mod scripted;

use std::time::{Duration, SystemTime};

pub use detect::core_disagreement_s;
use once_cell::race::OnceBox;
pub(crate) use reader::Clock;
pub use scripted::ScriptedClock;
use tickline_format::entry::SyncPoint;

use crate::os;

/// How far the rate of a device's clock may be from ours. NTP slews by up to this much.
pub const MOST_DRIFT: f64 = 500e-6;

/// Where ticks come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Source {
    /// The processor's time stamp counter or, on Arm, its generic timer.
    Counter,
    /// The operating system's monotonic clock, in nanoseconds.
    Monotonic,
}

impl std::fmt::Display for Source {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.pad(match self {
            Self::Counter => "counter",
            Self::Monotonic => "monotonic",
        })
    }
}

struct Choice {
    source: Source,
    reason: String,
    origin: SyncPoint,
}

#[inline]
fn choice() -> &'static Choice {
    // Threads race to fill this instead of waiting, so a fork cannot leave it locked.
    static CHOICE: OnceBox<Choice> = OnceBox::new();
    CHOICE.get_or_init(|| {
        let (source, reason) = detect::choose(&detect::ThisMachine);
        Box::new(Choice { source, reason, origin: Clock::from(source).sync_point() })
    })
}

/// The source that this process uses.
pub fn source() -> Source {
    choice().source
}

/// Why [`source`] was chosen, as a phrase for people.
pub fn reason() -> &'static str {
    &choice().reason
}

/// The smallest step seen between successive readings, in seconds. It is measured on each call.
pub fn resolution_s() -> f64 {
    let step = || {
        let first = now();
        loop {
            let next = now();
            if next > first {
                break (first, next);
            }
        }
    };
    let (first, next) = (0..32).map(|_| step()).min_by_key(|(a, b)| b.0 - a.0).unwrap_or_else(step);
    next.seconds_since(first)
}

/// Reads the clock. Earlier instructions finish before the read.
#[inline]
pub fn now() -> Timestamp {
    Timestamp(match choice().source {
        Source::Counter => counter::read_fenced(),
        Source::Monotonic => os::clocks::monotonic_ns(),
    })
}

/// The length of `ticks`, the last of which was at the reading `end`.
#[inline]
pub fn seconds(ticks: u64, end: u64) -> f64 {
    ticks as f64 * calibration::ns_per_tick(end) * 1e-9
}

/// A reading of the clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp(pub(crate) u64);

impl Timestamp {
    /// The raw reading. Its unit depends on the [`Source`].
    pub fn ticks(self) -> u64 {
        self.0
    }

    /// The seconds from `earlier` to this reading, or zero if `earlier` is in fact later.
    #[inline]
    pub fn seconds_since(self, earlier: Self) -> f64 {
        seconds(self.0.saturating_sub(earlier.0), self.0)
    }

    /// As [`Self::seconds_since`].
    pub fn duration_since(self, earlier: Self) -> Duration {
        Duration::try_from_secs_f64(self.seconds_since(earlier)).unwrap_or(Duration::MAX)
    }

    /// The seconds from this reading to now.
    pub fn elapsed_s(self) -> f64 {
        now().seconds_since(self)
    }

    /// This moment in nanoseconds since 1970, by the wall clock as it is set now.
    ///
    /// Use it for labels. Take durations from the readings, which a step of the wall clock cannot change.
    pub fn unix_ns(self) -> i64 {
        let present = Clock::from(source()).sync_point();
        present.wall_ns - Self(present.tick).duration_since(self).as_nanos() as i64
    }

    /// As [`Self::unix_ns`].
    pub fn system_time(self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_nanos(self.unix_ns().max(0) as u64)
    }
}

/// The reading that has these ticks.
pub fn timestamp(ticks: u64) -> Timestamp {
    Timestamp(ticks)
}

/// A sync point of this process's clock.
pub fn sync_point() -> SyncPoint {
    Clock::from(source()).sync_point()
}

/// The monotonic time that `clock` has been moved to.
pub fn scripted_ns(clock: &ScriptedClock) -> u64 {
    clock.sync_point().monotonic_ns
}

#[cfg(test)]
mod tests {
    use std::time::Instant;

    use super::*;

    #[test]
    fn subtracting_in_the_wrong_order_gives_zero() {
        let (earlier, later) = (now(), Timestamp(now().0 + 1000));
        assert_eq!(earlier.seconds_since(later), 0.0);
        assert_eq!(earlier.duration_since(later), Duration::ZERO);
        assert!(later.seconds_since(earlier) > 0.0);
    }

    #[test]
    fn a_duration_lies_between_the_system_clock_readings_inside_and_around_it() {
        let (outer, start, inner) = (Instant::now(), now(), Instant::now());
        std::thread::sleep(Duration::from_millis(20));
        let (inner, end, outer) = (inner.elapsed(), now(), outer.elapsed());
        let slack = Duration::from_micros(20);
        assert!((inner - slack..outer + slack).contains(&end.duration_since(start)));
    }

    #[test]
    fn a_reading_converts_to_the_wall_time_at_which_it_was_taken() {
        now();
        let (before, reading, after) = (SystemTime::now(), now(), SystemTime::now());
        std::thread::sleep(Duration::from_millis(5));
        let slack = Duration::from_millis(1);
        assert!((before - slack..after + slack).contains(&reading.system_time()));
    }

    #[test]
    fn source_reason_and_resolution_are_reported() {
        assert!(["counter", "monotonic"].contains(&source().to_string().as_str()));
        assert!(!reason().is_empty());
        assert!(resolution_s() > 0.0);
    }
}
