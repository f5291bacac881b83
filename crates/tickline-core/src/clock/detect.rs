//! Decides whether the processor's counter can be trusted.

use tickline_format::entry::SyncPoint;

use super::{Clock, Source, counter};
use crate::os;

/// Cores whose counters differ by more than this would show in short ranges.
const TOLERATED_DISAGREEMENT_S: f64 = 2e-6;

pub trait Machine {
    fn requested(&self) -> Option<String>;
    /// What the kernel calls the processor's counter, if there is one.
    fn counter_name(&self) -> Option<&str>;
    fn counter_is_invariant(&self) -> bool;
    /// The kernel's clock sources: the `current` one, or all that it holds `available`.
    fn kernel_sources(&self, which: &str) -> Option<String>;
    /// A sync point from each core, then one more from the first.
    fn visit_cores(&self) -> Vec<SyncPoint>;
}

pub struct ThisMachine;

impl Machine for ThisMachine {
    fn requested(&self) -> Option<String> {
        std::env::var("TICKLINE_CLOCK").ok().filter(|value| !value.is_empty())
    }

    fn counter_name(&self) -> Option<&str> {
        counter::NAME
    }

    fn counter_is_invariant(&self) -> bool {
        counter::is_invariant()
    }

    fn kernel_sources(&self, which: &str) -> Option<String> {
        os::clock_sources(which)
    }

    fn visit_cores(&self) -> Vec<SyncPoint> {
        os::cores::visit(|| Clock::Counter.sync_point())
    }
}

pub fn choose(machine: &impl Machine) -> (Source, String) {
    let requested = machine.requested();
    match requested.as_deref().map(str::to_ascii_lowercase).as_deref() {
        None => detect(machine),
        Some("monotonic") => (Source::Monotonic, "TICKLINE_CLOCK asks for it".into()),
        Some("counter") if machine.counter_name().is_some() => {
            (Source::Counter, "TICKLINE_CLOCK asks for it".into())
        }
        Some("counter") => detect(machine),
        Some(other) => {
            let (source, reason) = detect(machine);
            let complaint = format!("TICKLINE_CLOCK={other:?} is ignored: it takes counter or monotonic");
            os::warnings::warn(&complaint);
            (source, format!("{reason}; {complaint}"))
        }
    }
}

fn detect(machine: &impl Machine) -> (Source, String) {
    let fall_back = |reason: &str| (Source::Monotonic, reason.to_owned());
    let Some(counter) = machine.counter_name() else {
        return fall_back("this processor has no counter that Tickline reads");
    };
    let lists_counter =
        |which| machine.kernel_sources(which).map(|list| list.split_whitespace().any(|name| name == counter));
    if !machine.counter_is_invariant() {
        return fall_back("the processor does not promise that its counter keeps one rate");
    }
    if lists_counter("current") == Some(true) {
        return (Source::Counter, "the counter is invariant and the kernel keeps time with it".into());
    }
    match lists_counter("available") {
        None => fall_back("the kernel does not say whether it trusts the counter"),
        Some(false) => fall_back("the kernel does not trust the counter"),
        // The kernel prefers another source, as guests do, so it may not be comparing the cores.
        Some(true) => match disagreement_s(&machine.visit_cores()) {
            None => fall_back("the cores' counters could not be compared"),
            Some(gap) if gap > TOLERATED_DISAGREEMENT_S => {
                fall_back(&format!("the cores' counters disagree by {gap:.6} s"))
            }
            Some(_) => (Source::Counter, "the counter is invariant and the cores agree on it".into()),
        },
    }
}

/// How far, in seconds, the counters of the cores that this thread may use are provably apart.
///
/// It moves the thread to each of them in turn. `None` means that they could not be compared.
pub fn core_disagreement_s() -> Option<f64> {
    disagreement_s(&ThisMachine.visit_cores()).filter(|_| counter::NAME.is_some())
}

fn disagreement_s(points: &[SyncPoint]) -> Option<f64> {
    let (first, last) = (points.first()?, points.last()?);
    let rate = first.rate_to(last)?;
    let gap_ns = |point: &SyncPoint| {
        let counted = point.tick.wrapping_sub(first.tick) as i64 as f64 * rate;
        let doubt = (point.bracket_ticks + first.bracket_ticks.max(last.bracket_ticks)) as f64 * rate;
        (counted - point.monotonic_ns.saturating_sub(first.monotonic_ns) as f64).abs() - doubt
    };
    Some(points.iter().map(gap_ns).fold(0.0, f64::max) * 1e-9)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::clock::ScriptedClock;

    struct Script {
        requested: Option<&'static str>,
        invariant: bool,
        current: &'static str,
        available: &'static str,
        core_lag_ticks: [i64; 3],
    }

    const GUEST: Script = Script {
        requested: None,
        invariant: true,
        current: "kvm-clock\n",
        available: "kvm-clock tsc\n",
        core_lag_ticks: [0; 3],
    };

    impl Machine for Script {
        fn requested(&self) -> Option<String> {
            self.requested.map(String::from)
        }

        fn counter_name(&self) -> Option<&str> {
            Some("tsc")
        }

        fn counter_is_invariant(&self) -> bool {
            self.invariant
        }

        fn kernel_sources(&self, which: &str) -> Option<String> {
            Some(if which == "current" { self.current } else { self.available }.into())
        }

        fn visit_cores(&self) -> Vec<SyncPoint> {
            let clock = ScriptedClock::new(1e9);
            let visit = |core: usize| {
                clock.advance(Duration::from_micros(50));
                let point = clock.sync_point();
                SyncPoint { tick: point.tick.wrapping_add_signed(-self.core_lag_ticks[core]), ..point }
            };
            [0, 1, 2, 0].map(visit).into()
        }
    }

    #[test]
    fn a_core_that_is_behind_makes_the_system_clock_the_choice() {
        let (source, reason) = choose(&Script { core_lag_ticks: [0, 1_600_000_000, 0], ..GUEST });
        assert_eq!(
            (source, reason.as_str()),
            (Source::Monotonic, "the cores' counters disagree by 1.600000 s")
        );
    }

    #[test]
    fn the_counter_needs_to_be_invariant_and_trusted_by_the_kernel() {
        assert_eq!(choose(&GUEST).0, Source::Counter);
        assert_eq!(choose(&Script { current: "tsc\n", ..GUEST }).0, Source::Counter);
        assert_eq!(choose(&Script { current: "tsc\n", invariant: false, ..GUEST }).0, Source::Monotonic);
        let (source, reason) = choose(&Script { current: "hpet\n", available: "hpet acpi_pm\n", ..GUEST });
        assert_eq!((source, reason.as_str()), (Source::Monotonic, "the kernel does not trust the counter"));
    }

    #[test]
    fn the_override_wins_in_both_directions_and_a_wrong_one_is_named() {
        assert_eq!(choose(&Script { requested: Some("monotonic"), ..GUEST }).0, Source::Monotonic);
        assert_eq!(
            choose(&Script { requested: Some("counter"), invariant: false, ..GUEST }).0,
            Source::Counter
        );
        let (source, reason) = choose(&Script { requested: Some("rdtsc"), ..GUEST });
        assert_eq!(source, Source::Counter);
        assert!(reason.contains("\"rdtsc\" is ignored"), "{reason}");
    }
}
