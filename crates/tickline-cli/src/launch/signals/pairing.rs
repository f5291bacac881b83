//! Pairs the signals that this process gets with those that the witness reports.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::SUSPENDING;
use super::system::Signal;

/// How far apart the two of a pair may arrive. A job system signals a job's processes one by one.
const PATIENCE: Duration = Duration::from_millis(20);

/// Whom a signal was sent to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Us,
    Group,
}

/// Signals in their order, each with when it stops waiting for its twin.
type Waiting = VecDeque<(Signal, Instant)>;

#[derive(Default)]
pub struct Pairing {
    received: Waiting,
    reported: Waiting,
    paired: VecDeque<Signal>,
}

/// Whether the kernel discards either of them, if it is pending when the other comes.
fn are_opposed(one: Signal, other: Signal) -> bool {
    let undoes =
        |one: Signal, other: Signal| one.number == libc::SIGCONT && SUSPENDING.contains(&other.number);
    undoes(one, other) || undoes(other, one)
}

/// Takes the twin of `signal` from the `other` side, or has it wait on its `own`.
fn pair(signal: Signal, own: &mut Waiting, other: &mut Waiting, now: Instant) -> Option<Signal> {
    let Some(index) = other.iter().position(|(waiting, _)| waiting.is_twin_of(signal)) else {
        own.push_back((signal, now + PATIENCE));
        return None;
    };
    let mut later = other.split_off(index);
    let (twin, _) = later.pop_front()?;
    // The twins of these earlier ones were discarded, and will not come.
    own.retain(|&(earlier, _)| !are_opposed(earlier, signal));
    other.retain(|&(earlier, _)| !are_opposed(earlier, signal));
    other.append(&mut later);
    Some(twin)
}

impl Pairing {
    pub fn received(&mut self, signal: Signal, now: Instant) {
        self.paired.extend(pair(signal, &mut self.received, &mut self.reported, now).map(|_| signal));
    }

    pub fn witnessed(&mut self, report: Signal, now: Instant) {
        self.paired.extend(pair(report, &mut self.reported, &mut self.received, now));
        // The kernel merges these while one is pending, so a report may stand for several.
        if !report.is_real_time() {
            self.received.retain(|(signal, _)| !signal.is_twin_of(report));
        }
    }

    /// Only for when no signal is pending, which could be a report's twin.
    pub fn forget_old_reports(&mut self, now: Instant) {
        self.reported.retain(|&(_, deadline)| now < deadline);
    }

    /// The witness must have caught up if the [deadline](Self::deadline) has passed.
    pub fn next_settled(&mut self, now: Instant) -> Option<(Signal, Target)> {
        if let Some(signal) = self.paired.pop_front() {
            return Some((signal, Target::Group));
        }
        self.received.pop_front_if(|(_, deadline)| *deadline <= now).map(|(signal, _)| (signal, Target::Us))
    }

    /// When the first wait for a twin ends.
    pub fn deadline(&self) -> Option<Instant> {
        self.received.front().into_iter().chain(self.reported.front()).map(|&(_, deadline)| deadline).min()
    }
}

#[cfg(test)]
mod tests {
    use libc::{SIGCONT, SIGINT, SIGTSTP, c_int};

    use super::Target::{Group, Us};
    use super::*;

    enum Event {
        Received(c_int),
        Witnessed(c_int),
        Pause,
    }
    use Event::*;

    fn settle(events: &[Event]) -> Vec<(c_int, Target)> {
        let (mut pairing, mut now, mut settled) = (Pairing::default(), Instant::now(), Vec::new());
        for event in events.iter().chain([&Pause]) {
            match *event {
                Received(number) => pairing.received(Signal::plain(number, 7), now),
                Witnessed(number) => pairing.witnessed(Signal::plain(number, 7), now),
                Pause => now += PATIENCE,
            }
            pairing.forget_old_reports(now);
            let next = || pairing.next_settled(now).map(|(signal, target)| (signal.number, target));
            settled.extend(std::iter::from_fn(next));
        }
        assert_eq!(pairing.deadline(), None);
        settled
    }

    #[test]
    fn a_signal_is_the_groups_whichever_of_its_pair_comes_first() {
        let events =
            [Received(SIGINT), Witnessed(SIGINT), Witnessed(SIGINT), Received(SIGINT), Received(SIGINT)];
        assert_eq!(settle(&events), [(SIGINT, Group), (SIGINT, Group), (SIGINT, Us)]);
    }

    #[test]
    fn a_signal_to_the_witness_alone_does_not_swallow_a_later_one() {
        assert_eq!(settle(&[Witnessed(SIGINT), Pause, Received(SIGINT)]), [(SIGINT, Us)]);
    }

    #[test]
    fn only_real_time_signals_are_counted_since_the_kernel_merges_the_others() {
        let twice = |number| settle(&[Received(number), Received(number), Witnessed(number)]);
        assert_eq!(twice(SIGINT), [(SIGINT, Group)]);
        assert_eq!(twice(libc::SIGRTMIN()), [(libc::SIGRTMIN(), Group), (libc::SIGRTMIN(), Us)]);
    }

    #[test]
    fn a_stop_of_the_group_that_is_undone_at_once_is_not_repeated() {
        for (first, second) in [(SIGTSTP, SIGCONT), (SIGCONT, SIGTSTP)] {
            assert_eq!(settle(&[Received(first), Received(second), Witnessed(second)]), [(second, Group)]);
        }
    }

    #[test]
    fn a_continue_to_us_alone_is_passed_on_after_a_stop_of_the_group() {
        let expected = [(SIGTSTP, Group), (SIGCONT, Us)];
        assert_eq!(settle(&[Received(SIGTSTP), Received(SIGCONT), Witnessed(SIGTSTP)]), expected);
        assert_eq!(
            settle(&[Witnessed(SIGCONT), Witnessed(SIGTSTP), Received(SIGTSTP), Received(SIGCONT)]),
            expected
        );
    }
}
