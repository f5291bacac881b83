//! What steps held, and so why some took longer than others.
//!
//! A step's duration is known before its contents, so each slow step gets a tally of its own, and the usual ones share
//! three: one for each third of the run.

use std::ops::Range;

use foldhash::HashMap;
use tickline_trace::model::samples::{FunctionId, Sample, State};
use tickline_trace::model::spans::Spans;
use tickline_trace::model::wording::quoted;
use tickline_trace::model::{Catalog, Name, NameId, Ns, Phase, Stage, Step, Total, seconds, step_at};

use super::{CauseKind, Reason, StepLine};
use crate::common::sampled::{Estimate, Whereabouts};
use crate::summary::place_of;

pub const THIRDS: usize = 3;
/// A cause explains at least this share of what a step took beyond the usual.
const EXPLAINED_SHARE: f64 = 0.4;
/// And it had this many times the share of the step that it has of a usual one.
const UNUSUAL_FACTOR: f64 = 2.0;
/// A line needs this many samples' worth of time to be named.
const FEWEST_SAMPLES: f64 = 2.0;

type Line = (FunctionId, u32);

#[derive(Clone, Default)]
struct LineTime {
    time: Estimate,
    other_ns: Ns,
    phases: [Ns; 7],
    states: [Ns; 7],
    callees: HashMap<FunctionId, Ns>,
}

/// What some steps held.
#[derive(Clone, Default)]
pub struct Tally {
    pub steps: usize,
    pub total_ns: Total,
    pub phases: [Total; 7],
    pub garbage_ns: Total,
    pub communication_ns: Total,
    runnable_ns: Total,
    lines: HashMap<Line, LineTime>,
    /// Self times.
    ranges: HashMap<NameId, Total>,
}

impl Tally {
    pub fn sum<'a>(tallies: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut sum = Self::default();
        for more in tallies {
            (sum.steps, sum.total_ns) = (sum.steps + more.steps, sum.total_ns + more.total_ns);
            (0..7).for_each(|at| sum.phases[at] += more.phases[at]);
            sum.garbage_ns += more.garbage_ns;
            sum.communication_ns += more.communication_ns;
            sum.runnable_ns += more.runnable_ns;
            more.ranges.iter().for_each(|(&name, time)| *sum.ranges.entry(name).or_default() += time);
            for (&line, more) in &more.lines {
                let sum = sum.lines.entry(line).or_default();
                sum.time += more.time;
                sum.other_ns += more.other_ns;
                (0..7).for_each(|at| sum.phases[at] += more.phases[at]);
                (0..7).for_each(|at| sum.states[at] += more.states[at]);
                more.callees
                    .iter()
                    .for_each(|(&callee, time)| *sum.callees.entry(callee).or_default() += time);
            }
        }
        sum
    }

    fn per_step_s(&self, time: Total) -> f64 {
        seconds(time) / self.steps.max(1) as f64
    }

    fn line_s(&self, line: &Line) -> f64 {
        self.per_step_s(self.lines.get(line).map_or(0, |its| its.time.ns))
    }

    /// Its lines in a mean step. `usual` are those of its steps that are not slow.
    pub fn rows(&self, usual: &Self, catalog: &Catalog) -> Vec<StepLine> {
        let most = |times: &[Ns; 7]| (0..7).rev().max_by_key(|&at| times[at]).unwrap_or(0);
        // A few samples may stand for more time than the steps took.
        let fit = (self.total_ns as f64 / self.lines.values().map(|its| its.time.ns).sum::<Total>() as f64)
            .min(1.0);
        let row = |(line, its): (&Line, &LineTime)| {
            let (name, location) = named(catalog, *line);
            let callee = its.callees.iter().max_by_key(|&(&callee, &time)| (time, callee));
            StepLine {
                name,
                location,
                calls: callee
                    .filter(|&(_, &time)| Total::from(time) >= its.time.ns / 2)
                    .map(|(&callee, _)| catalog.stacks[callee].name.clone()),
                phase: Phase::ALL[most(&its.phases)],
                state: State::ALL[most(&its.states)],
                wall_s: self.per_step_s(its.time.ns) * fit,
                error_s: its.time.error_s(self.total_ns) / self.steps as f64,
                other_s: usual.per_step_s(usual.lines.get(line).map_or(0, |its| its.other_ns.into())),
            }
        };
        self.lines.iter().map(row).collect()
    }

    /// The phase in which its steps took most beyond the `usual` ones.
    pub fn grown_phase(&self, usual: &Self) -> Phase {
        let more = |phase: &Phase| {
            self.per_step_s(self.phases[*phase as usize]) - usual.per_step_s(usual.phases[*phase as usize])
        };
        Phase::ALL.into_iter().max_by(|a, b| more(a).total_cmp(&more(b))).unwrap_or(Phase::Other)
    }

    /// Why its steps took longer than the `usual` ones. With `must_be_unusual`, more of the usual is no clear cause.
    pub fn reason(&self, usual: &Self, catalog: &Catalog, period_s: f64, must_be_unusual: bool) -> Reason {
        let more = |time: fn(&Self) -> Total| self.per_step_s(time(self)) - usual.per_step_s(time(usual));
        let least_s = EXPLAINED_SHARE * more(|tally| tally.total_ns);
        let stretch = self.per_step_s(self.total_ns) / usual.per_step_s(usual.total_ns);
        let reason = |kind, cause: String, location| Reason { cause, kind, location, rank: None };
        let largest = |a: &(f64, f64, Reason), b: &(f64, f64, Reason)| {
            (a.0 - a.1).total_cmp(&(b.0 - b.1)).then_with(|| b.2.cause.cmp(&a.2.cause))
        };
        let lines = self
            .lines
            .keys()
            .filter(|line| self.line_s(line) * self.steps as f64 >= FEWEST_SAMPLES * period_s)
            .map(|line| {
                let (name, location) = named(catalog, *line);
                (self.line_s(line), usual.line_s(line), reason(CauseKind::Line, quoted(&name), location))
            });
        let ranges =
            self.ranges.iter().filter(|&(&name, _)| !catalog[name].facts.is_step).map(|(name, &time)| {
                let usual_s = usual.per_step_s(usual.ranges.get(name).copied().unwrap_or(0));
                let Name { name, location, .. } = &catalog[*name];
                (self.per_step_s(time), usual_s, reason(CauseKind::Range, quoted(name), location.clone()))
            });
        let mut likeliest = [lines.max_by(largest), ranges.max_by(largest)]
            .into_iter()
            .flatten()
            .filter(|(own_s, usual_s, _)| own_s - usual_s >= least_s)
            .peekable();
        let first = likeliest.peek().map(|(.., reason)| reason.clone());
        let unusual = likeliest
            .find(|(own_s, usual_s, _)| !must_be_unusual || *own_s >= UNUSUAL_FACTOR * stretch * usual_s);
        // On a core that is always shared, any extra work also waits.
        let crowded_s = self.per_step_s(self.runnable_ns) - stretch * usual.per_step_s(usual.runnable_ns);
        let trained_s = more(|tally| tally.phases[Phase::Backward as usize]);
        match (unusual, first) {
            _ if more(|tally| tally.garbage_ns) >= least_s => {
                reason(CauseKind::GarbageCollection, "garbage collection".into(), None)
            }
            _ if more(|tally| tally.communication_ns) >= least_s => {
                reason(CauseKind::Communication, "waiting for other ranks".into(), None)
            }
            _ if crowded_s >= least_s => reason(CauseKind::BusyMachine, "waiting for a core".into(), None),
            (Some((.., found)), _) if must_be_unusual && trained_s >= least_s / 2.0 => reason(
                CauseKind::Training,
                format!("more training than usual, in {}", found.cause),
                found.location,
            ),
            // When the backward pass slows down with all else, the machine may have.
            (Some((.., found)), _) if trained_s < least_s / 2.0 => found,
            (_, Some(first)) => {
                reason(CauseKind::Unclear, format!("more time than usual in {}", first.cause), first.location)
            }
            (_, None) => reason(CauseKind::Unclear, "no single cause".into(), None),
        }
    }
}

fn named(catalog: &Catalog, (function, line): Line) -> (String, Option<String>) {
    let (function, line) = (&catalog.stacks[function], Some(line).filter(|&line| line > 0));
    (place_of(&function.file, line, &function.name), line.map(|line| format!("{}:{line}", function.file)))
}

pub struct Contents<'a> {
    pub steps: &'a [Step],
    /// By step, the place of its tally. Warm-up has none.
    pub places: Vec<Option<u32>>,
    /// The thirds, and then the slow steps.
    pub tallies: Vec<Tally>,
    last_step: usize,
    last_line: Option<(usize, Line)>,
}

impl<'a> Contents<'a> {
    pub fn new(steps: &'a [Step], places: Vec<Option<u32>>) -> Self {
        let count = places.iter().flatten().map(|&place| place as usize + 1).fold(THIRDS, usize::max);
        Self { steps, places, tallies: vec![Tally::default(); count], last_step: 0, last_line: None }
    }

    #[inline]
    fn tally_at(&mut self, time: Ns) -> Option<(usize, &mut Tally)> {
        if !self.steps.get(self.last_step).is_some_and(|step| (step.start..step.end).contains(&time)) {
            self.last_step = step_at(self.steps, time)?;
        }
        let step = self.last_step;
        Some((step, &mut self.tallies[self.places[step]? as usize]))
    }

    #[inline]
    pub fn range(&mut self, name: NameId, time: Range<Ns>, self_ns: Ns) {
        let steps = self.steps;
        // The self time of one that holds several steps is of none of them.
        if let Some((step, tally)) = self.tally_at(time.start.midpoint(time.end))
            && (time.end - time.start) / 2 <= steps[step].end - steps[step].start
        {
            *tally.ranges.entry(name).or_default() += Total::from(self_ns);
        }
    }

    pub fn sample(&mut self, sample: &Sample, whereabouts: Whereabouts, stage: Stage, busy: &Spans) {
        let last_line = self.last_line.take();
        let Some((step, tally)) = self.tally_at(sample.end) else { return };
        tally.runnable_ns += Total::from(if sample.state == State::Runnable { sample.ns } else { 0 });
        let Some(frame) = whereabouts.line else { return };
        let phase = match stage {
            Stage::Is(phase) | Stage::Beside(phase) => phase,
            Stage::Computes => Phase::Forward,
            Stage::Unknown | Stage::Reads => Phase::Other,
        };
        let line = (frame.function, frame.line);
        let its = tally.lines.entry(line).or_default();
        its.time += Estimate::of(sample, last_line == Some((step, line)));
        its.other_ns += if stage == Stage::Unknown && !busy.contains(sample.end) { sample.ns } else { 0 };
        its.phases[phase as usize] += sample.ns;
        its.states[sample.state as usize] += sample.ns;
        whereabouts
            .callee
            .into_iter()
            .for_each(|callee| *its.callees.entry(callee).or_default() += sample.ns);
        self.last_line = Some((step, line));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_busy_machine_is_the_cause_only_if_it_was_busier_than_usual() {
        let catalog = Catalog { names: vec![Name::default()], ..Catalog::default() };
        let tally = |total_ns, runnable_ns, extra_ns| {
            let ranges = HashMap::from_iter([(NameId(0), extra_ns)]);
            Tally { steps: 1, total_ns, runnable_ns, ranges, ..Tally::default() }
        };
        let kind = |usual_runnable_ns| {
            tally(1000, 600, 900).reason(&tally(100, usual_runnable_ns, 0), &catalog, 0.0, true).kind
        };
        assert_eq!([kind(60), kind(0)], [CauseKind::Range, CauseKind::BusyMachine]);
    }
}
