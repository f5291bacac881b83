//! Follows one thread from round to round.
//!
//! A look stands for the time since the one before. A blocked thread that has not run since needs no new
//! sample, which is what makes idle threads cheap.

use std::io::ErrorKind;

use tickline_format::samples::{SampledThread, State};

use crate::frames::Stack;
use crate::os::calls::Call;
use crate::os::proc::{Gauge, Schedule, Stat};
use crate::stacks::ThreadIds;
use crate::stride::{self, Stride};
use crate::turns::Turns;
use crate::writer::Look;

/// A round is late by about this much even on an idle machine.
const USUAL_LATENESS_US: u64 = 250;
/// The scheduler's totals lag by up to this.
const LAG_US: u64 = 10_000;

/// How long a look is kept from the writer, for its stack to come.
const HELD_US: u64 = 1_000_000;

/// The recorder's threads in the program.
const OURS: [&str; 8] = [
    "tickline-sample",
    "tickline-writer",
    "tickline-drain",
    "tickline-keeper",
    "tickline-errand",
    "tickline-cupti",
    "tickline-opencl",
    "tickline-device",
];

/// What a thread that may have moved is doing.
pub enum Sight {
    Active,
    Blocked { call: Option<Call>, state: State },
}

/// The timing of a round.
#[derive(Clone, Copy)]
pub struct Beat {
    pub period_us: u64,
    /// How long after its time it began.
    pub late_us: u64,
}

pub enum Step {
    /// Nothing needs to be read.
    Rest,
    Moved(Sight),
    Gone,
}

pub struct Watched {
    pub ids: ThreadIds,
    pub described: SampledThread,
    /// The writer has yet to get `described` as it is.
    pub is_unannounced: bool,
    schedule_file: Option<Gauge>,
    call_file: Option<Gauge>,
    stat_file: Gauge,
    schedule: Option<Schedule>,
    turns: Turns,
    /// When it was last looked at.
    pub seen_us: u64,
    last: Option<Look>,
    /// Those that the writer has yet to get.
    pub looks: Vec<Look>,
    /// The last of them is of a running thread, and may still be revised.
    pub awaits_revision: bool,
    rounds_to_skip: u32,
    stride: Stride,
    /// The last call that told a state.
    told: Option<(Call, State)>,
}

impl Watched {
    pub fn new(pid: u32, ids: ThreadIds, described: SampledThread) -> Self {
        let gauge = |name| Gauge::of_thread(pid, ids.here, name);
        let mut thread = Self {
            ids,
            seen_us: described.began_us,
            described,
            is_unannounced: true,
            schedule_file: Some(gauge("schedstat")),
            call_file: Some(gauge("syscall")),
            stat_file: gauge("stat"),
            schedule: None,
            turns: Turns::default(),
            last: None,
            looks: Vec::new(),
            awaits_revision: false,
            rounds_to_skip: 0,
            stride: Stride::default(),
            told: None,
        };
        thread.stat();
        thread
    }

    pub fn is_ours(&self) -> bool {
        OURS.contains(&&self.described.name[..])
    }

    pub fn has_samples(&self) -> bool {
        self.last.is_some()
    }

    /// Whether the system tells neither how long it waits for a core nor in which call it is blocked.
    pub fn is_coarse(&self) -> bool {
        self.schedule_file.is_none() && self.call_file.is_none()
    }

    /// None if it has ended. This also learns its name.
    pub fn stat(&mut self) -> Option<Stat> {
        let stat = self.stat_file.read(Stat::parse).ok()?.filter(|stat| !stat.has_ended())?;
        if stat.name != self.described.name {
            (self.described.name, self.is_unannounced) = (stat.name.clone(), true);
        }
        Some(stat)
    }

    /// After [`Step::Moved`], the caller reads the stack and calls [`Self::add`].
    pub fn step(&mut self, now_us: u64, beat: Beat, is_last: bool, is_in_pool: bool) -> Step {
        if !is_last && self.rounds_to_skip > 0 {
            self.rounds_to_skip -= 1;
            return Step::Rest;
        }
        // Such a thread is kept only so that it is not found again.
        if self.is_ours() {
            self.rounds_to_skip = stride::IDLE_PERIODS as u32;
            return if self.stat().is_some() { Step::Rest } else { Step::Gone };
        }
        let schedule = match self.schedule_file.as_mut().map(|file| file.read(Schedule::parse)) {
            Some(Err(_)) if self.stat().is_none() => return Step::Gone,
            Some(Err(_)) => self.schedule_file.take().and(None),
            read => read.and_then(Result::ok).flatten(),
        };
        let before = std::mem::replace(&mut self.schedule, schedule);
        let blocked_since = self.last.as_ref().filter(|last| is_blocked(last.state)).map(|last| last.at_us);
        if let Some(since_us) = blocked_since.filter(|_| schedule.is_some() && schedule == before) {
            self.seen_us = now_us;
            self.rounds_to_skip = self.stride.after_rest((now_us - since_us) / beat.period_us, is_in_pool);
            return Step::Rest;
        }
        let Some(sight) = self.sight() else { return Step::Gone };
        match before.zip(schedule) {
            Some((before, now)) => self.account([before, now], now_us, beat, &sight),
            None => self.close_before(&sight),
        }
        self.rounds_to_skip = self.stride.after_move();
        Step::Moved(sight)
    }

    fn sight(&mut self) -> Option<Sight> {
        let read = self.call_file.as_mut().map(|file| file.read(Call::parse));
        let (is_missing, call) = match read {
            Some(Ok(None)) => return Some(Sight::Active),
            Some(Ok(call)) => (false, call),
            Some(Err(error)) => (error.kind() == ErrorKind::NotFound, None),
            None => (false, None),
        };
        let told =
            call.and_then(|call| if call.is_restart() { self.told } else { Some((call, call.state()?)) });
        if let Some((told_by, state)) = told {
            // A stopped thread shows the call that it was in.
            let may_be_stopped =
                self.told.replace((told_by, state)).is_none_or(|(earlier, _)| earlier == told_by);
            let is_stopped = may_be_stopped && matches!(self.stat()?.state, 'T' | 't');
            return Some(Sight::Blocked { call, state: if is_stopped { State::OtherWait } else { state } });
        }
        let letter = self.stat()?.state;
        self.call_file.take_if(|_| is_missing);
        // In a call of another kind, such as `vfork` or `mmap`, this state need not mean a disk.
        let is_paging = letter == 'D' && call.is_none_or(|call| call.number.is_none());
        Some(match letter {
            'R' if call.is_none() => Sight::Active,
            _ => Sight::Blocked { call, state: if is_paging { State::Io } else { State::OtherWait } },
        })
    }

    /// Takes in what the scheduler has counted since the last look.
    fn account(&mut self, [before, now]: [Schedule; 2], now_us: u64, beat: Beat, sight: &Sight) {
        let running_ns = now.running_ns.saturating_sub(before.running_ns);
        let mut runnable_ns = now.runnable_ns.saturating_sub(before.runnable_ns);
        let (seen_us, active_us) = (self.seen_us, (running_ns + runnable_ns) / 1000);
        let Some(last) = self.last.clone() else { return };
        // A thread that was woken looks blocked until it gets a core.
        let woken_us = now_us.saturating_sub(active_us).max(last.at_us);
        if is_blocked(last.state) && woken_us < seen_us {
            self.seen_us = woken_us;
            self.close_wait();
            self.push(Look { at_us: seen_us, state: State::Runnable, ..last });
            runnable_ns = runnable_ns.saturating_sub((seen_us - woken_us) * 1000);
        } else {
            self.close_before(sight);
            // This process was stopped with the program, which then did nothing. A thread that has had no turn
            // since may instead be in a wait for a core, which is not counted yet.
            let may_be_waiting = matches!(sight, Sight::Active) && now.turns == before.turns;
            let still_until_us = now_us.saturating_sub(active_us + LAG_US);
            if !may_be_waiting && still_until_us > seen_us + 4 * u64::from(stride::ROUNDS) * beat.period_us {
                let state = if is_blocked(last.state) { last.state } else { State::OtherWait };
                self.push(Look { at_us: still_until_us, state, ..last });
            } else if beat.late_us > USUAL_LATENESS_US
                && is_blocked(last.state) == matches!(sight, Sight::Active)
            {
                // On a busy machine a round often comes only once the program waits, which would then count for too much.
                let interval_us = now_us.saturating_sub(seen_us).max(1);
                let active = active_us.min(interval_us) as f64 / interval_us as f64;
                let share = if is_blocked(last.state) { 1.0 - active } else { active };
                self.push(Look {
                    at_us: seen_us + (beat.late_us.min(interval_us) as f64 * share) as u64,
                    ..last
                });
            }
        }
        self.turns.add(running_ns, runnable_ns);
    }

    /// A running thread's stack may be from before its look. The time since then goes to the next such stack.
    fn close_before(&mut self, sight: &Sight) {
        if !matches!(sight, Sight::Active) || self.last.as_ref().is_some_and(|last| is_blocked(last.state)) {
            self.close_wait();
        }
    }

    /// Up to when its samples reach.
    pub fn sampled_us(&self) -> u64 {
        self.last.as_ref().map_or(self.seen_us, |last| last.at_us)
    }

    /// Gives the last sample the time for which it has held since.
    pub fn close_wait(&mut self) {
        if let Some(last) = self.last.clone().filter(|last| last.at_us < self.seen_us) {
            self.push(Look { at_us: self.seen_us, ..last });
        }
    }

    /// `state` is that of a blocked thread.
    pub fn add(&mut self, at_us: u64, state: Option<State>, stack: Stack) {
        let look = Look { at_us, state: state.unwrap_or_else(|| self.turns.next_state()), stack };
        self.push(look);
        self.awaits_revision = state.is_none();
    }

    /// The call that it is blocked in now.
    pub fn call(&mut self) -> Option<Call> {
        self.call_file.as_mut()?.read(Call::parse).ok()?
    }

    /// Replaces the last look's stack, also in those before it that have waited for the same.
    pub fn revise(&mut self, stack: Stack) {
        let Some(awaited) = self.last.as_ref().map(|last| last.stack.clone()) else { return };
        let looks = self.last.iter_mut().chain(self.looks.iter_mut().rev());
        for look in looks.take_while(|look| Stack::ptr_eq(&look.stack, &awaited)) {
            look.stack = stack.clone();
        }
    }

    /// The last looks, if they have no frames until a thread that waits for a core gets one.
    pub fn take_stackless(&mut self) -> Vec<Look> {
        let is_held = |look: &&Look| {
            self.awaits_revision && look.stack.is_empty() && look.at_us + HELD_US > self.seen_us
        };
        let held = self.looks.iter().rev().take_while(is_held).count();
        self.looks.split_off(self.looks.len() - held)
    }

    fn push(&mut self, look: Look) {
        self.seen_us = look.at_us;
        self.looks.push(look.clone());
        self.last = Some(look);
    }
}

fn is_blocked(state: State) -> bool {
    !matches!(state, State::Running | State::Runnable)
}
