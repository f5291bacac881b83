//! Gets the registers and the stack of one process's running threads, through perf's events.
//!
//! At each look, a thread's timer is set to fire once, after some microseconds of its CPU time. The copy is
//! collected in the next round, so the sampler never waits for it.

use std::fs::File;
use std::thread::{Builder, JoinHandle};

use foldhash::HashMap;

use crate::os::perf::{self, Counts, Event, Failure, Reach, Sample};

/// The kernel's least.
const ANYWHERE_PERIOD_NS: u64 = 10_000;
/// With a shorter one, the timer may keep firing within its own interrupt in a virtual machine.
const USER_PERIODS_NS: (u64, u64) = (40_000, 5_120_000);
/// In the kernel, a timer for user mode fires in vain. The period grows until that is this often for each look.
const WASTED_INTERRUPTS: u64 = 2;
/// What the interrupts for one copy may add to its CPU time.
const INTERRUPTS_NS: u64 = 70_000;
/// How long a thread keeps its event without running: usually, and while others go without.
const KEPT_NS: (u64, u64) = (2_000_000_000, 30_000_000);

/// What the system has granted so far.
pub struct Grant {
    reach: Reach,
    /// When a thread last got no event for lack of locked memory.
    scarce_ns: Option<u64>,
    /// The system's first event takes some 20 ms to open, which must not hold up the rounds.
    first_event: Option<JoinHandle<Option<File>>>,
}

impl Default for Grant {
    fn default() -> Self {
        Self {
            reach: Reach::Anywhere,
            scarce_ns: None,
            first_event: Builder::new().spawn(perf::idle_event).ok(),
        }
    }
}

/// How a copy's moment relates to that of the look.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timing {
    Prompt,
    /// The thread was in a system call, and has come back since.
    AfterCall,
    Late,
}

struct Probe {
    event: Event,
    reach: Reach,
    period_ns: u64,
    is_armed: bool,
    /// It has run since it was armed, but was never found in user mode.
    is_in_kernel: bool,
    /// As of the last look.
    counts: Counts,
    /// How long the thread has lately stayed in the kernel after a look.
    stay_ns: u64,
    used_ns: u64,
}

impl Probe {
    fn account(&mut self, counts: Counts) -> Timing {
        let before = std::mem::replace(&mut self.counts, counts);
        let spent_ns = counts.cpu_ns.saturating_sub(before.cpu_ns);
        let stay_ns = spent_ns.saturating_sub(self.period_ns + INTERRUPTS_NS);
        self.stay_ns =
            self.stay_ns - self.stay_ns / 16 + stay_ns.min(WASTED_INTERRUPTS * USER_PERIODS_NS.1) / 16;
        match self.reach {
            Reach::UserMode
                if stay_ns >= self.period_ns + INTERRUPTS_NS && counts.faults == before.faults =>
            {
                Timing::AfterCall
            }
            Reach::UserMode if spent_ns > USER_PERIODS_NS.0 + INTERRUPTS_NS => Timing::Late,
            _ => Timing::Prompt,
        }
    }

    fn take(&mut self, bottom: u64) -> Option<(Sample, Timing)> {
        let sample = self.event.take(bottom)?;
        (self.is_armed, self.is_in_kernel) = (false, false);
        let timing = self.account(sample.counts);
        Some((sample, timing))
    }

    fn arm(&mut self) {
        if self.reach == Reach::UserMode {
            if let Some(counts) = self.is_armed.then(|| self.event.counts()).flatten() {
                // What it has spent goes on counting towards this copy's lateness.
                let before = self.counts;
                self.is_in_kernel = self.account(counts) == Timing::AfterCall;
                self.counts = before;
            }
            let steps = (self.stay_ns / WASTED_INTERRUPTS / USER_PERIODS_NS.0).next_power_of_two();
            let period_ns = (steps * USER_PERIODS_NS.0).min(USER_PERIODS_NS.1);
            if std::mem::replace(&mut self.period_ns, period_ns) != period_ns {
                self.event.set_period(period_ns);
            }
        }
        self.is_armed = self.is_armed || self.event.arm();
    }
}

#[derive(Default)]
pub struct Probes {
    by_thread: HashMap<u32, Probe>,
    is_refused: bool,
}

impl Probes {
    /// Asks for a copy, or goes on waiting for one if `is_awaited`. It says whether the copy may come late.
    pub fn arm(
        &mut self,
        tid: u32,
        is_awaited: bool,
        grant: &mut Grant,
        now_ns: u64,
    ) -> Result<bool, Failure> {
        if !self.by_thread.contains_key(&tid) {
            let probe = self.open(tid, grant, now_ns)?;
            self.by_thread.insert(tid, probe);
        }
        let probe = self.by_thread.get_mut(&tid).ok_or(Failure::Passing)?;
        if !is_awaited {
            probe.take(0);
        }
        probe.arm();
        probe.used_ns = now_ns;
        Ok(probe.reach == Reach::UserMode)
    }

    fn open(&mut self, tid: u32, grant: &mut Grant, now_ns: u64) -> Result<Probe, Failure> {
        if grant.first_event.as_ref().is_some_and(|opening| !opening.is_finished()) {
            return Err(Failure::Passing);
        }
        // Opening is dear, and nothing has been let go since it failed.
        if grant.scarce_ns.is_some_and(|scarce_ns| now_ns < scarce_ns + KEPT_NS.1) {
            return Err(Failure::Scarce);
        }
        let open = |reach| {
            let (period_ns, counts) = (
                if reach == Reach::Anywhere { ANYWHERE_PERIOD_NS } else { USER_PERIODS_NS.0 },
                Counts::default(),
            );
            let event =
                if self.is_refused { Err(Failure::Refused) } else { Event::open(tid, reach, period_ns) }?;
            Ok(Probe {
                event,
                reach,
                period_ns,
                is_armed: false,
                is_in_kernel: false,
                counts,
                stay_ns: 0,
                used_ns: now_ns,
            })
        };
        let opened = match open(grant.reach) {
            Err(Failure::Refused) if grant.reach == Reach::Anywhere => open(Reach::UserMode),
            opened => opened,
        };
        match &opened {
            Ok(probe) => grant.reach = probe.reach,
            Err(Failure::Refused) => self.is_refused = true,
            Err(Failure::Scarce) => grant.scarce_ns = Some(now_ns),
            Err(Failure::Passing) => {}
        }
        opened
    }

    /// `bottom` is where the thread's stack ends, or 0.
    pub fn take(&mut self, tid: u32, bottom: u64) -> Option<(Sample, Timing)> {
        self.by_thread.get_mut(&tid)?.take(bottom)
    }

    pub fn is_in_kernel(&self, tid: u32) -> bool {
        self.by_thread.get(&tid).is_some_and(|probe| probe.is_in_kernel)
    }

    /// Lets go of the events of threads that have not run lately, since each holds locked memory.
    pub fn release_idle(&mut self, grant: &Grant, now_ns: u64) {
        let is_scarce = grant.scarce_ns.is_some_and(|scarce_ns| now_ns < scarce_ns + KEPT_NS.0);
        self.by_thread
            .retain(|_, probe| now_ns < probe.used_ns + if is_scarce { KEPT_NS.1 } else { KEPT_NS.0 });
    }

    pub fn forget(&mut self, tid: u32) {
        self.by_thread.remove(&tid);
    }
}
