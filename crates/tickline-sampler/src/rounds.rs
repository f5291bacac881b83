//! The sampling thread: when it looks at the program, and when it hands what it saw to the writer.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry as Place;
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender};
use std::time::Duration;

use tickline_core::monotonic_ns;
use tickline_format::entry::Entry;

use crate::Settings;
use crate::family::{Family, Newcomer};
use crate::os::proc;
use crate::os::resources::{self, RaisedLimit};
use crate::process::{Context, Followed};
use crate::stacks::ThreadIds;
use crate::writer::Batch;

/// A round may take this much CPU time, or half a period if that is less. Dearer rounds come less often.
const ROUND_BUDGET_NS: f64 = 500_000.0;
/// Batches are frequent at first, for short programs, and then rarer, to save disk. A kill of this process loses one.
const BATCH_PERIODS_US: (u64, u64) = (50_000, 300_000);

const LAST_PAUSES_US: [u64; 5] = [200, 1000, 4000, 10_000, 20_000];

/// Spaces the rounds.
struct Pace {
    period_ns: f64,
    /// What recent rounds have cost.
    cost_ns: f64,
    rounds: u64,
    slowed_rounds: u64,
}

impl Pace {
    /// The time to the next round. It varies, so that no loop of the program can keep in step with it.
    fn next_wait(&mut self, cost_ns: u64) -> Duration {
        let budget_ns = ROUND_BUDGET_NS.min(self.period_ns / 2.0);
        // What is done once, such as opening a library, must not slow the rounds that follow.
        self.cost_ns += ((cost_ns as f64).min(2.0 * self.cost_ns + budget_ns) - self.cost_ns) / 16.0;
        let stretch = (self.cost_ns / budget_ns).max(1.0);
        (self.rounds, self.slowed_rounds) = (self.rounds + 1, self.slowed_rounds + u64::from(stretch > 1.5));
        Duration::from_nanos((self.period_ns * stretch * (0.75 + fastrand::f64() / 2.0)) as u64)
    }

    fn note(&self) -> Option<Entry> {
        let text = "looking at the threads took so long that samples were taken less often than asked; the errors allow for that";
        (self.slowed_rounds * 10 > self.rounds).then(|| Entry::note("sample_rate_lowered", text))
    }
}

struct Rounds {
    root: u32,
    start_us: u64,
    family: Family,
    processes: BTreeMap<u32, Followed>,
    context: Context,
}

impl Rounds {
    fn revise(&mut self) {
        self.processes.values_mut().for_each(|process| process.revise(&mut self.context));
    }

    /// The last round's stacks are those that a glance at a running program shows.
    fn await_last_stacks(&mut self) {
        for pause_us in LAST_PAUSES_US {
            if self.processes.values().any(Followed::awaits_revision) {
                std::thread::sleep(Duration::from_micros(pause_us));
                self.revise();
            }
        }
    }

    fn sample(&mut self, now_us: u64, is_last: bool) {
        let is_known = |pid, tid| self.processes.get(&pid).is_some_and(|process| process.has_thread(tid));
        let (newcomers, missed_us) = self.family.search(now_us, is_known);
        newcomers.into_iter().for_each(|new| self.add(new, missed_us.unwrap_or(self.start_us)));
        self.processes.retain(|&pid, process| {
            process.sample(is_last, &mut self.context);
            if process.has_ended() {
                process.hand_over(true, &mut self.context.batch);
                self.family.forget(pid);
            }
            !process.has_ended()
        });
    }

    fn add(&mut self, Newcomer { tid, status }: Newcomer, began_us: u64) {
        let process = match self.processes.entry(status.pid) {
            Place::Occupied(known) => known.into_mut(),
            Place::Vacant(place) => {
                match Followed::new(status.pid, began_us, status.pid == self.root, &mut self.context) {
                    Some(process) => place.insert(process),
                    None => return self.family.forget(status.pid),
                }
            }
        };
        process.add_thread(ThreadIds { here: tid, own: status.own_tid }, began_us, &mut self.context);
    }

    fn batch(&mut self, until_us: u64, is_last: bool) -> Batch {
        let mut batch = Batch { until_us, is_last, ..std::mem::take(&mut self.context.batch) };
        self.processes.values_mut().for_each(|process| process.hand_over(is_last, &mut batch));
        batch.notes.append(&mut self.context.shared.notes);
        batch
    }
}

/// Samples until `stop` is closed, the window is over, no process is left or the writer has gone.
pub fn run(root: u32, settings: &Settings, stop: &Receiver<()>, batches: &SyncSender<Batch>) {
    if let Err(why) = proc::check_numbering() {
        let notes = vec![Entry::note("not_sampled", format!("there are no samples, as {why}"))];
        return drop(batches.send(Batch { is_last: true, notes, ..Batch::default() }));
    }
    let _limit = RaisedLimit::new();
    resources::wake_promptly();
    let is_stopped_within = |wait| stop.recv_timeout(wait) != Err(RecvTimeoutError::Timeout);
    let time_until = |time_ns: u64| Duration::from_nanos(time_ns.saturating_sub(monotonic_ns()));
    if is_stopped_within(time_until(settings.window.start)) {
        return drop(batches.send(Batch { is_last: true, ..Batch::default() }));
    }
    let start_us = settings.start_ns.max(settings.window.start) / 1000;
    let (family, context) =
        (Family::new(root, settings.heritage.clone()), Context::new(settings.period.as_micros() as u64));
    let mut rounds = Rounds { root, start_us, family, processes: BTreeMap::new(), context };
    let mut pace =
        Pace { period_ns: settings.period.as_nanos() as f64, cost_ns: 0.0, rounds: 0, slowed_rounds: 0 };
    let (mut sampled_us, mut batched_us, mut cpu_ns) = (start_us, start_us, resources::thread_cpu_ns());
    let mut is_stopped = false;
    loop {
        rounds.revise();
        if sampled_us - batched_us
            >= ((sampled_us - start_us) / 20).clamp(BATCH_PERIODS_US.0, BATCH_PERIODS_US.1)
        {
            batched_us = sampled_us;
            if batches.send(rounds.batch(sampled_us, false)).is_err() {
                return;
            }
        }
        let now_ns = monotonic_ns();
        let is_last = is_stopped || now_ns >= settings.window.end;
        rounds.sample(now_ns / 1000, is_last);
        sampled_us = (monotonic_ns() / 1000).max(start_us);
        if is_last || rounds.processes.is_empty() {
            break;
        }
        let cpu_before_ns = std::mem::replace(&mut cpu_ns, resources::thread_cpu_ns());
        let next_ns = now_ns + pace.next_wait(cpu_ns - cpu_before_ns).as_nanos() as u64;
        is_stopped = is_stopped_within(time_until(next_ns.min(settings.window.end)));
        rounds.context.beat.late_us = monotonic_ns().saturating_sub(next_ns) / 1000;
    }
    rounds.await_last_stacks();
    rounds.context.shared.notes.extend(pace.note());
    let _ = batches.send(rounds.batch(sampled_us, true));
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mean_wait_ms(pace: &mut Pace, cost_ns: u64) -> f64 {
        (0..1000).map(|_| pace.next_wait(cost_ns).as_secs_f64()).sum()
    }

    #[test]
    fn dear_rounds_come_less_often_but_a_single_one_changes_nothing() {
        fastrand::seed(1);
        let mut pace = Pace { period_ns: 1e7, cost_ns: 0.0, rounds: 0, slowed_rounds: 0 };
        assert!(pace.next_wait(900_000_000) < Duration::from_micros(12_500));
        assert!((mean_wait_ms(&mut pace, 50_000) - 10.0).abs() < 0.2 && pace.note().is_none());
        assert!((mean_wait_ms(&mut pace, 2_000_000) - 40.0).abs() < 2.0 && pace.note().is_some());
    }
}
