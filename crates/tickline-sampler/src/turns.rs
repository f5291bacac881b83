//! Divides an active thread's samples into running and runnable. Linux shows both alike, but counts them apart.

use tickline_format::samples::State;

/// How much of the scheduler's earlier counts is still believed after each new one.
const MEMORY: f64 = 0.75;

#[derive(Default)]
pub struct Turns {
    running_ns: f64,
    runnable_ns: f64,
    /// The part of a runnable sample that is still due.
    due: f64,
}

impl Turns {
    pub fn add(&mut self, running_ns: u64, runnable_ns: u64) {
        if running_ns + runnable_ns > 0 {
            self.running_ns = self.running_ns * MEMORY + running_ns as f64;
            self.runnable_ns = self.runnable_ns * MEMORY + runnable_ns as f64;
        }
    }

    pub fn next_state(&mut self) -> State {
        self.due += self.runnable_ns / (self.running_ns + self.runnable_ns).max(1.0);
        let is_runnable = self.due >= 0.5;
        self.due -= f64::from(is_runnable);
        if is_runnable { State::Runnable } else { State::Running }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn active_samples_divide_as_the_scheduler_counts() {
        let (mut turns, mut random) = (Turns::default(), fastrand::Rng::with_seed(1));
        let mut next = || {
            let runnable_ns = random.u64(0..6_000_000);
            turns.add(10_000_000 - runnable_ns, runnable_ns);
            turns.next_state()
        };
        let runnable = (0..1000).filter(|_| next() == State::Runnable).count();
        assert!((285..=315).contains(&runnable), "{runnable}");
    }
}
