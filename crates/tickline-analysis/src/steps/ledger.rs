//! Books each stretch of the loop's thread, in order, to its step and phase.
//!
//! An operator does not say whether it is a part of the forward pass, so its time waits for what comes next. Before a
//! backward pass it was forward, between that and the optimizer it served the optimizer, and otherwise it was neither.

use std::ops::Range;

use tickline_trace::model::spans::Spans;
use tickline_trace::model::{Ns, Phase, Stage, Step};

/// A time, and the part of it in which no device worked.
#[derive(Clone, Copy, Default)]
pub struct Time {
    pub ns: Ns,
    pub exposed_ns: Ns,
}

impl std::ops::AddAssign for Time {
    fn add_assign(&mut self, more: Self) {
        (self.ns, self.exposed_ns) = (self.ns + more.ns, self.exposed_ns + more.exposed_ns);
    }
}

#[derive(Clone, Default)]
pub struct Account {
    pub phases: [Time; 7],
    /// The exposed time in no phase in which the thread did not run, as far as anything tells.
    pub waiting_ns: Ns,
}

pub struct Ledger<'a> {
    steps: &'a [Step],
    busy: &'a Spans,
    near_busy: usize,
    /// By step.
    accounts: Vec<Account>,
    current: usize,
    undecided: Time,
    /// What that will be if no backward pass follows.
    fallback: Phase,
    /// The same at the start of a step. Without any backward pass, all operators are forward.
    first_fallback: Phase,
    follows_backward: bool,
}

impl<'a> Ledger<'a> {
    pub fn new(steps: &'a [Step], busy: &'a Spans, trains: bool) -> Self {
        let (accounts, fallback) =
            (vec![Account::default(); steps.len()], if trains { Phase::Other } else { Phase::Forward });
        Self {
            steps,
            busy,
            near_busy: 0,
            accounts,
            current: 0,
            undecided: Time::default(),
            fallback,
            first_fallback: fallback,
            follows_backward: false,
        }
    }

    /// `is_waiting` matters only where the stage is unknown.
    pub fn add(&mut self, time: Range<Ns>, stage: Stage, is_waiting: bool) {
        while let Some(step) = self.steps.get(self.current).filter(|step| step.start < time.end) {
            let part = time.start.max(step.start)..time.end.min(step.end);
            if !part.is_empty() {
                let ns = part.end - part.start;
                let exposed_ns = ns - self.busy.length_near(&part, &mut self.near_busy);
                self.book(Time { ns, exposed_ns }, stage, is_waiting);
            }
            if step.end > time.end {
                break;
            }
            self.decide(self.fallback);
            (self.current, self.follows_backward) = (self.current + 1, false);
        }
    }

    fn book(&mut self, time: Time, stage: Stage, is_waiting: bool) {
        if self.fallback == Phase::Optimizer && !matches!(stage, Stage::Is(_)) {
            self.decide(Phase::Optimizer);
        }
        let phase = match stage {
            Stage::Reads if self.undecided.ns == 0 => Phase::Other,
            Stage::Reads | Stage::Computes => return self.undecided += time,
            // An optimizer that is given a closure runs the forward and backward passes itself.
            Stage::Is(Phase::Optimizer) => {
                if self.fallback != Phase::Optimizer {
                    self.decide(if self.follows_backward { Phase::Optimizer } else { self.fallback });
                }
                self.fallback = Phase::Optimizer;
                return self.undecided += time;
            }
            Stage::Is(Phase::Backward) => {
                self.decide(Phase::Forward);
                self.follows_backward = true;
                Phase::Backward
            }
            Stage::Is(Phase::Data) => {
                self.decide(self.fallback);
                self.follows_backward = false;
                Phase::Data
            }
            Stage::Is(Phase::Forward) => {
                self.saw_forward();
                Phase::Forward
            }
            Stage::Is(phase) | Stage::Beside(phase) => phase,
            Stage::Unknown => {
                self.accounts[self.current].waiting_ns += if is_waiting { time.exposed_ns } else { 0 };
                Phase::Other
            }
        };
        self.accounts[self.current].phases[phase as usize] += time;
    }

    /// A model is being called, if only to evaluate it.
    pub fn saw_forward(&mut self) {
        if self.fallback == Phase::Other {
            self.fallback = Phase::Forward;
        }
    }

    /// What an operator that runs now will probably prove to be.
    pub fn likely_phase(&self) -> Phase {
        if self.follows_backward && self.fallback != Phase::Forward {
            Phase::Optimizer
        } else {
            Phase::Forward
        }
    }

    fn decide(&mut self, phase: Phase) {
        self.accounts[self.current].phases[phase as usize] += std::mem::take(&mut self.undecided);
        self.fallback = self.first_fallback;
    }

    /// All steps have been covered.
    pub fn finish(self) -> Vec<Account> {
        self.accounts
    }
}
