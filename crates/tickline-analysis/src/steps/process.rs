//! What is kept of one trace.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use statrs::statistics::{Data, Median, OrderStatistics, Statistics};
use tickline_trace::Trace;
use tickline_trace::model::health::Health;
use tickline_trace::model::wording::quoted;
use tickline_trace::model::{Error, Kind, Ns, Phase, Stage, Step, ThreadId, Total, Window, seconds};

use super::causes::{Contents, THIRDS, Tally};
use super::ledger::Account;
use super::survey::{Beside, Survey};
use super::walk::Walk;
use super::{Bound, CauseKind, Compilation, Compiler, DeviceWait, Drift, Reason, SlowStep, StepLine};
use crate::common::loops::{FoundBy, Loop};
use crate::common::steady::warm_up_count;

/// A slow step is beyond the median by this share of it, and by so many times the median deviation.
const SLOW_SHARE: f64 = 0.25;
const SLOW_DEVIATIONS: f64 = 7.0;
/// Only the slowest are looked into.
const MOST_SLOW_STEPS: usize = 1000;
/// A drift takes this many steps to show, and is at least this share of the earlier pace.
const FEWEST_FOR_DRIFT: usize = 15;
const DRIFT_SHARE: f64 = 0.2;

#[derive(Serialize, Deserialize)]
pub struct Process {
    pub(super) rank: Option<u32>,
    pub(super) label: String,
    pub(super) path: String,
    pub(super) looped: Option<Looped>,
    pub(super) device_waits: Vec<DeviceWait>,
    pub(super) compiler: Compiler,
    /// How long it ran in the window.
    pub(super) span_s: f64,
}

/// A process's steps. Its times are those of a steady one.
#[derive(Serialize, Deserialize)]
pub(super) struct Looped {
    pub found_by: FoundBy,
    pub found_at: Option<String>,
    pub is_regular: bool,
    pub warmup_count: u64,
    pub warmup_s: f64,
    pub steady_count: u64,
    pub last_step: u64,
    pub median_s: f64,
    pub mean_s: f64,
    pub stddev_s: f64,
    pub min_s: f64,
    pub max_s: f64,
    pub phases_s: [f64; 7],
    pub bounds_s: [f64; 6],
    pub garbage_s: f64,
    /// What communication holds up of a step in which no other rank is late.
    pub transfer_s: f64,
    /// All its data comes from loaders without workers.
    pub loads_itself: bool,
    pub slow: Vec<SlowStep>,
    pub drift: Option<Drift>,
    pub lines: Vec<StepLine>,
}

fn duration_s(step: &Step) -> f64 {
    seconds(step.end - step.start)
}

fn median(values: &[f64]) -> f64 {
    Data::new(values.to_vec()).median()
}

/// A machine may be a little slow for many steps. A spike after those is a slow step, and no more warm-up.
fn first_steady(durations_s: &[f64]) -> usize {
    let warm_up = warm_up_count(durations_s);
    let is_spike = |[before @ .., last_s]: &[f64; 4]| before.iter().all(|step_s| *last_s > 4.0 * step_s);
    durations_s[..warm_up].array_windows().position(is_spike).map_or(warm_up, |first| first + 3)
}

/// The steady steps that are slow, slowest first.
fn slow_steps(steady_s: &[f64]) -> Vec<usize> {
    let usual_s = median(steady_s);
    let deviation_s = median(&Vec::from_iter(steady_s.iter().map(|step_s| (step_s - usual_s).abs())));
    let limit_s = usual_s + (SLOW_SHARE * usual_s).max(SLOW_DEVIATIONS * deviation_s);
    let mut slow = Vec::from_iter((0..steady_s.len()).filter(|&index| steady_s[index] > limit_s));
    slow.sort_unstable_by(|&a, &b| steady_s[b].total_cmp(&steady_s[a]).then(a.cmp(&b)));
    slow
}

impl Process {
    pub(crate) fn of(trace: &Trace, window: Window) -> Result<(Self, Health), Error> {
        let mut survey = Survey::new(trace);
        let (found, health) = rayon::join(|| Loop::of(trace), || trace.replay(window, &mut survey));
        let (found, mut health) = (found?, health?);
        let leader = found.as_ref().and_then(|found| Some(found.at?.0)).or_else(|| survey.leader());
        let beside = survey.beside(leader);
        let (compiler, starts) = survey.compiler.finish(found.as_ref().map_or(&[], |found| &found.steps));
        let steps = found.as_ref().map(|found| found.whole_steps(trace, window)).unwrap_or_default();
        let durations_s = Vec::from_iter(steps.iter().map(duration_s));
        let (mut looped, mut steady_span) = (None, Ns::MIN..Ns::MAX);
        if let Some((found, last)) = found.zip(steps.last()) {
            // A window that begins in the steady state has no warm-up of its own.
            let all = found.whole_steps(trace, Window::default());
            let first_steady = all[first_steady(&Vec::from_iter(all.iter().map(duration_s)))].start;
            let warm_up = steps.partition_point(|step| step.end <= first_steady).min(steps.len() - 1);
            let compilations = starts.into_iter().zip(&compiler.compilations).collect();
            let run = Run { trace, steps: &steps, durations_s, warm_up, beside: &beside, compilations };
            looped = Some(run.look_into(&found, window, leader.unwrap_or(ThreadId(0)), &mut health)?);
            steady_span = steps[warm_up].start..last.end;
        }
        let span = trace.span(window);
        let process = Self {
            rank: trace.rank,
            label: trace.label.clone(),
            path: trace.path().clone(),
            looped,
            device_waits: survey.waits.finish(&steady_span, &beside.busy),
            compiler,
            span_s: seconds(trace.end().min(span.end).saturating_sub(trace.origin.max(span.start)).max(0)),
        };
        Ok((process, health))
    }
}

struct Run<'a> {
    trace: &'a Trace,
    steps: &'a [Step],
    durations_s: Vec<f64>,
    warm_up: usize,
    beside: &'a Beside,
    compilations: Vec<(Ns, &'a Compilation)>,
}

impl Run<'_> {
    fn time(&self, step: usize) -> Range<Ns> {
        self.steps[step].start..self.steps[step].end
    }

    fn period_s(&self) -> f64 {
        self.trace.sampling().map_or(0.0, |sampling| seconds(sampling.period_ns))
    }

    fn look_into(
        &self,
        found: &Loop,
        window: Window,
        leader: ThreadId,
        health: &mut Health,
    ) -> Result<Looped, Error> {
        let (catalog, steady_s) = (&self.trace.catalog, &self.durations_s[self.warm_up..]);
        let mut slow = slow_steps(steady_s);
        let left_out = slow.split_off(slow.len().min(MOST_SLOW_STEPS));
        let text = format!("slow steps beyond the slowest {MOST_SLOW_STEPS} are not listed");
        health.note_counted("slow_steps_left_out", left_out.len() as u64, &text);
        if found.is_one_of_several {
            health.note(
                "steps_of_one_thread",
                "several threads repeat that range, and the steps are those of the busiest",
            );
        }
        let thirds = (0..steady_s.len()).map(|index| Some((index * THIRDS / steady_s.len()) as u32));
        let mut places: Vec<_> = std::iter::repeat_n(None, self.warm_up).chain(thirds).collect();
        (THIRDS as u32..).zip(&slow).for_each(|(place, index)| places[self.warm_up + index] = Some(place));

        let mut walk = Walk::new(self.trace, leader, self.beside, Contents::new(self.steps, places));
        self.trace.replay(window, &mut walk)?;
        let (accounts, Contents { places, mut tallies, .. }) = walk.finish();
        let (mut bounds, mut communication_s) = ([0; 6], Vec::new());
        for (step, account) in accounts.iter().enumerate() {
            let Some(tally) = places[step].map(|place| &mut tallies[place as usize]) else { continue };
            let (time, its_bounds) = (self.time(step), self.bounds(step, account));
            (tally.steps, tally.total_ns) =
                (tally.steps + 1, tally.total_ns + Total::from(time.end - time.start));
            tally.garbage_ns += Total::from(self.beside.garbage.length_in(&time));
            tally.communication_ns += Total::from(its_bounds[Bound::Communication as usize]);
            communication_s.push(seconds(its_bounds[Bound::Communication as usize]));
            tally.phases.iter_mut().zip(account.phases).for_each(|(sum, time)| *sum += Total::from(time.ns));
            bounds.iter_mut().zip(its_bounds).for_each(|(sum, time)| *sum += Total::from(time));
        }
        let (usual, all, median_s) = (Tally::sum(&tallies[..THIRDS]), Tally::sum(&tallies), median(steady_s));
        let slow_step = |(index, tally): (&usize, &Tally)| {
            let (step, duration_s) = (self.warm_up + index, steady_s[*index]);
            let compiling_s = seconds(accounts[step].phases[Phase::Compile as usize].ns);
            let compiled = (compiling_s >= (duration_s - median_s) / 2.0).then(|| self.compiled_in(step));
            SlowStep {
                step: self.steps[step].number,
                epoch: self.steps[step].epoch,
                duration_s,
                extra_s: duration_s - median_s,
                phase: tally.grown_phase(&usual),
                start_s: seconds(self.steps[step].start.saturating_sub(self.trace.origin)),
                reason: compiled.unwrap_or_else(|| tally.reason(&usual, catalog, self.period_s(), true)),
            }
        };
        let loaders = catalog.names.iter().filter(|name| name.facts.stage == Stage::Is(Phase::Data));
        let per_step_s = |time: Total| seconds(time) / steady_s.len() as f64;
        Ok(Looped {
            found_by: found.found_by,
            found_at: found.at.map(|(_, name)| catalog[name].name.clone()),
            is_regular: found.is_regular,
            warmup_count: self.warm_up as u64,
            warmup_s: self.durations_s[..self.warm_up].iter().fold(0.0, |sum, step_s| sum + step_s),
            steady_count: steady_s.len() as u64,
            last_step: self.steps[self.steps.len() - 1].number,
            median_s,
            mean_s: per_step_s(all.total_ns),
            stddev_s: if steady_s.len() > 1 { steady_s.std_dev() } else { 0.0 },
            min_s: Statistics::min(steady_s),
            max_s: Statistics::max(steady_s),
            phases_s: all.phases.map(per_step_s),
            bounds_s: bounds.map(per_step_s),
            transfer_s: Data::new(communication_s).percentile(5),
            loads_itself: loaders.clone().next().is_some()
                && loaders.clone().all(|name| name.facts.kind == Kind::OwnLoader),
            garbage_s: per_step_s(all.garbage_ns),
            slow: slow.iter().zip(&tallies[THIRDS..]).map(slow_step).collect(),
            drift: self.drift(steady_s, &tallies),
            lines: all.rows(&usual, catalog),
        })
    }

    /// By [`Bound`].
    fn bounds(&self, step: usize, account: &Account) -> [Ns; 6] {
        let [data, forward, backward, optimizer, communication, compile, other] =
            account.phases.map(|time| time.exposed_ns);
        let [busy, communicating] =
            [&self.beside.busy, &self.beside.communicating].map(|spans| spans.length_in(&self.time(step)));
        let host = forward + backward + optimizer + other - account.waiting_ns;
        [data, host, busy - communicating, communication + communicating, compile, account.waiting_ns]
    }

    fn compiled_in(&self, step: usize) -> Reason {
        let inside = self
            .compilations
            .iter()
            .filter(|(start, _)| self.time(step).contains(start))
            .map(|&(_, compilation)| compilation);
        let longest = inside.max_by(|a, b| {
            (a.guard.is_some().cmp(&b.guard.is_some())).then(a.duration_s.total_cmp(&b.duration_s))
        });
        let cause = match longest {
            Some(Compilation { function, guard: Some(guard), .. }) => {
                format!("recompilation of {}: {guard}", quoted(function))
            }
            Some(Compilation { function, .. }) => format!("compilation of {}", quoted(function)),
            None => "compilation".into(),
        };
        Reason {
            cause,
            kind: CauseKind::Compile,
            location: longest.and_then(|its| its.location.clone()),
            rank: None,
        }
    }

    /// The pace of the middle third must lie between the others', and the middle halves of those must not meet.
    fn drift(&self, steady_s: &[f64], tallies: &[Tally]) -> Option<Drift> {
        let third = Some(steady_s.len() / THIRDS).filter(|_| steady_s.len() >= FEWEST_FOR_DRIFT)?;
        let quartiles = |first: usize| {
            let mut steps = Data::new(steady_s[first..first + third].to_vec());
            [steps.lower_quartile(), steps.median(), steps.upper_quartile()]
        };
        let [early, middle, late] = [0, third, steady_s.len() - third].map(quartiles);
        let ((fast, of_fast), (slow, of_slow)) = match early[1] < late[1] {
            true => ((early, &tallies[0]), (late, &tallies[THIRDS - 1])),
            false => ((late, &tallies[THIRDS - 1]), (early, &tallies[0])),
        };
        let is_drift = slow[1] >= (1.0 + DRIFT_SHARE) * fast[1]
            && fast[2] < slow[0]
            && (fast[0]..=slow[2]).contains(&middle[1]);
        is_drift.then(|| Drift {
            early_s: early[1],
            late_s: late[1],
            extra_s: (middle[1] + late[1] - 2.0 * early[1]) * steady_s.len() as f64 / THIRDS as f64,
            reason: of_slow.reason(of_fast, &self.trace.catalog, self.period_s(), false),
        })
    }
}
