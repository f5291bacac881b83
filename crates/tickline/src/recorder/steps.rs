//! Numbers the process's steps, and opens and shuts the gate as the schedule says.
//!
//! Until its first step a process stores everything, since it may be a worker that never has one. The reader
//! cuts that to the steps that were wanted.

use tickline_format::entry::{Entry, Step};

use super::control::Control;
use super::gate;

pub struct Steps {
    current: Option<u64>,
    /// The program marks steps itself, so an optimizer's count for nothing.
    by_program: bool,
}

impl Steps {
    pub const NONE: Self = Self { current: None, by_program: false };

    pub fn current(&self) -> Option<u64> {
        self.current
    }
}

impl Control {
    pub fn begin_step(&mut self, number: u64) {
        self.steps.by_program = true;
        self.enter_step(number, false);
    }

    /// Ends the current step, which is step 0 if none has begun.
    pub fn next_step(&mut self, by_program: bool) {
        // In `optimizer.step(); tickline.next_step()`, the first round would otherwise count twice.
        let repeats_optimizer = by_program && !self.steps.by_program && self.steps.current.is_some();
        self.steps.by_program |= by_program;
        if self.steps.by_program != by_program || repeats_optimizer {
            return;
        }
        if let (None, Some(at)) = (self.steps.current, self.began()) {
            let skipped = self.skips(0);
            self.store(Entry::Step(Step { at, number: 0, skipped, presumed: false }));
        }
        self.enter_step(self.steps.current.unwrap_or(0).saturating_add(1), true);
    }

    fn skips(&mut self, step: u64) -> bool {
        self.config().and_then(|config| config.schedule).is_some_and(|schedule| !schedule.includes(step))
    }

    fn enter_step(&mut self, number: u64, presumed: bool) {
        let Some(epoch) = self.stream().map(|stream| stream.epoch) else { return };
        let skipped = self.skips(number);
        self.steps.current = Some(number);
        self.store_timed(|at| Entry::Step(Step { at, number, skipped, presumed }));
        gate::set_flag(epoch, gate::OUTSIDE_STEPS, skipped);
    }
}
