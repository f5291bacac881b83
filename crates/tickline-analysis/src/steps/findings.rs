//! What would make the loop faster, and by how much. What is small or unclear is left to the tables.

use std::collections::{BTreeMap, BTreeSet};

use statrs::statistics::{Data, Median};
use tickline_trace::model::samples::State;
use tickline_trace::model::wording::{duration, list, quoted};
use tickline_trace::model::{Interner, Phase};

use super::merge::Leader;
use super::{Bound, Bounds, CauseKind, Compilation, SlowStep, StepLine, Steps};
use crate::common::finding::{self, Finding, FindingKind as Kind};
use crate::common::loops::FoundBy;
use crate::common::sampled::file_name;
use crate::text::units::counted;

/// The shares of the steady steps from which something is a finding: if it should not be there at all, if some of it
/// is usual, and if much of it is.
const STRAY: f64 = 0.05;
pub const PART: f64 = 0.15;
const LARGE_PART: f64 = 0.3;
const FEWEST_STEPS: u64 = 2;
/// No smaller gain is worth a change.
pub const LEAST_GAIN_S: f64 = 0.01;
const NAMED_STEPS: usize = 4;

struct Evidence<'a> {
    steps: &'a Steps,
    leaders: &'a [Leader],
    bounds: Bounds,
    mean_s: f64,
}

pub fn of(steps: &Steps, leaders: &[Leader]) -> Vec<Finding> {
    let mut findings = compiling(steps, leaders);
    if let Some((bounds, mean_s)) = steps.bounds.zip(steps.mean_s).filter(|_| {
        steps.steady_count >= FEWEST_STEPS && leaders.iter().all(|leader| leader.looped.is_regular)
    }) {
        let evidence = Evidence { steps, leaders, bounds, mean_s };
        let late = evidence.late_rank();
        let single = [evidence.input(), evidence.drift(), evidence.garbage(), evidence.idle_device()];
        findings
            .extend(single.into_iter().flatten().chain(evidence.slow_steps()).chain(evidence.device_waits()));
        findings.extend(
            evidence.lines().filter(|line| late.as_ref().is_none_or(|late| late.location != line.location)),
        );
        findings.extend(late.or_else(|| evidence.communication()));
    }
    findings.retain(|finding| finding.gain_s >= Some(LEAST_GAIN_S));
    finding::order(&mut findings);
    findings
}

fn at(location: Option<&String>) -> String {
    location.map(|location| format!(" at {}", quoted(file_name(location)))).unwrap_or_default()
}

fn compiling(steps: &Steps, leaders: &[Leader]) -> Vec<Finding> {
    // Ranks compile side by side.
    let mut by_rank = BTreeMap::<_, Vec<&Compilation>>::new();
    steps.compiler.compilations.iter().for_each(|its| by_rank.entry(its.rank).or_default().push(its));
    let total_s = |some: &[&Compilation]| some.iter().map(|its| its.duration_s).sum::<f64>();
    let Some(all) = by_rank.values().max_by(|a, b| total_s(a).total_cmp(&total_s(b))) else {
        return Vec::new();
    };
    let end_s = all.iter().map(|its| its.start_s + its.duration_s).fold(0.0, f64::max);
    let run = (leaders.iter().map(|leader| leader.span_s).reduce(f64::max).unwrap_or(end_s), "the run");
    // A backward pass has the id of the version that it belongs to.
    let repeated: BTreeMap<_, _> =
        all.iter().filter(|its| its.guard.is_some()).map(|its| (&its.id, its)).collect();
    let (again, first): (Vec<&Compilation>, Vec<_>) =
        all.iter().partition(|its| its.id.is_some() && repeated.contains_key(&its.id));
    let longest = |some: &[&Compilation]| {
        some.iter().copied().max_by(|a, b| a.duration_s.total_cmp(&b.duration_s)).cloned()
    };
    let is_in_steps =
        steps.bounds.zip(steps.mean_s).is_some_and(|(bounds, mean_s)| bounds.compile_s >= PART * mean_s);
    let mut findings = Vec::new();
    if let Some(worst) = longest(&again).filter(|_| total_s(&again) >= STRAY * run.0 || is_in_steps) {
        let Compilation { function, location, guard, .. } = repeated[&worst.id];
        let text = format!(
            "{} took {}. The longest was of {}{}, as this guard failed: {}.",
            counted(repeated.len() as u64, "recompilation"),
            duration(total_s(&again)),
            quoted(function),
            at(location.as_ref()),
            guard.as_deref().unwrap_or_default().trim_end_matches('.')
        );
        findings.push(Finding::new(Kind::Recompile, text, location.clone()).saving(
            "Compiling only once",
            total_s(&again),
            run,
        ));
    }
    if let Some(worst) = longest(&first).filter(|_| total_s(&first) >= LARGE_PART * run.0) {
        let phase =
            worst.phases.first().map(|phase| format!(", mostly in {}", phase.name)).unwrap_or_default();
        let text = format!(
            "Compiling took {}. The longest was of {}{}{phase}.",
            duration(total_s(&first)),
            quoted(&worst.function),
            at(worst.location.as_ref())
        );
        findings.push(Finding::new(Kind::Compile, text, worst.location).saving(
            "Doing without it",
            total_s(&first),
            run,
        ));
    }
    findings
}

impl Evidence<'_> {
    /// None if the gain in each step is below `least_share` of it.
    fn found(
        &self,
        kind: Kind,
        text: String,
        location: Option<&String>,
        remedy: &str,
        [gain_s, least_share]: [f64; 2],
    ) -> Option<Finding> {
        let count = self.steps.steady_count as f64;
        let finding = Finding::new(kind, text, location.cloned());
        (gain_s >= least_share * self.mean_s)
            .then(|| finding.saving(remedy, gain_s * count, (self.mean_s * count, "the steady steps")))
    }

    fn heaviest_in(&self, phase: Phase) -> Option<&StepLine> {
        self.steps.lines.iter().find(|line| line.phase == phase)
    }

    fn input(&self) -> Option<Finding> {
        let (time_s, line) = (self.bounds.input_s, self.heaviest_in(Phase::Data));
        let remedy = match self.leaders.iter().all(|leader| leader.looped.loads_itself) {
            true => "The loop loads it itself, so loading it in workers",
            false => "Having it ready in time",
        };
        let place = line.map(|line| format!(", mostly at {}", quoted(&line.name))).unwrap_or_default();
        let text = format!("Each step waits {} for its data{place}.", duration(time_s));
        self.found(Kind::Input, text, line.and_then(|line| line.location.as_ref()), remedy, [time_s, PART])
    }

    /// In a loop with no named phase, the heaviest line is simply its work.
    fn lines(&self) -> impl Iterator<Item = Finding> {
        let has_phases = self.steps.phases.is_some_and(|phases| phases.forward_s > 0.0);
        // A loop that was only found may be a server's, which waits for its requests.
        let is_marked = self.steps.found_by == Some(FoundBy::Marks);
        let clear = self.steps.lines.iter().filter(move |line| {
            (line.state == State::Sleep || (has_phases && (is_marked || line.state.is_active())))
                && line.other_s > 2.0 * line.error_s
        });
        clear.filter_map(|line| {
            let how = match (&line.calls, line.state.is_active()) {
                (_, false) => format!(", mostly waiting ({})", line.state.label()),
                (Some(calls), true) => format!(", mostly in {}", quoted(calls)),
                (None, true) => String::new(),
            };
            let text = format!(
                "{} takes ~{} of each step outside the model{how}.",
                quoted(&line.name),
                duration(line.other_s)
            );
            self.found(
                Kind::Line,
                text,
                line.location.as_ref(),
                "Taking it out of the loop",
                [line.other_s, PART],
            )
        })
    }

    fn slow_steps(&self) -> Vec<Finding> {
        let has_input = self.input().is_some();
        let is_avoidable = |step: &&SlowStep| {
            matches!(step.reason.kind, CauseKind::Line | CauseKind::Range)
                && !(has_input && step.phase == Phase::Data)
        };
        let mut by_cause = Interner::<&String, Vec<&SlowStep>>::default();
        for step in self.steps.slow.iter().filter(is_avoidable) {
            by_cause.entry(&step.reason.cause).or_default().push(step);
        }
        let finding = |(cause, steps): (&String, Vec<&SlowStep>)| {
            let extra_s: f64 = steps.iter().map(|step| step.extra_s).sum();
            let ids = BTreeSet::from_iter(steps.iter().map(|step| step.id()));
            let mut numbers = Vec::from_iter(ids.iter().take(NAMED_STEPS).map(ToString::to_string));
            numbers.extend((ids.len() > NAMED_STEPS).then(|| format!("{} more", ids.len() - NAMED_STEPS)));
            let (subject, each) = if ids.len() > 1 { ("Steps", " each") } else { ("Step", "") };
            let text = format!(
                "{subject} {} took {} longer{each} than a usual one: {cause}.",
                list(&numbers),
                duration(extra_s / ids.len() as f64)
            );
            // A single stall proves less than one that comes back.
            let gain = [extra_s / self.steps.steady_count as f64, if ids.len() > 1 { STRAY } else { PART }];
            self.found(Kind::SlowSteps, text, steps[0].reason.location.as_ref(), "Avoiding that", gain)
        };
        by_cause.into_iter().filter_map(finding).collect()
    }

    fn drift(&self) -> Option<Finding> {
        let drift = self.steps.drift.as_ref().filter(|drift| drift.reason.kind < CauseKind::Communication)?;
        let (early, late) = (duration(drift.early_s), duration(drift.late_s));
        let rank = drift.reason.rank.map(|rank| format!(" on rank {rank}")).unwrap_or_default();
        let text = format!("Steps slow down from {early} to {late}, mostly in {}{rank}.", drift.reason.cause);
        // A machine's own pace wanders by less than this.
        let gain = [drift.extra_s / self.steps.steady_count as f64, LARGE_PART];
        self.found(Kind::Drift, text, drift.reason.location.as_ref(), "Keeping the early pace", gain)
    }

    fn garbage(&self) -> Option<Finding> {
        let time_s = self.leaders.iter().map(|leader| leader.looped.garbage_s).fold(0.0, f64::max);
        let text = format!("Python's full garbage collections take {} of a mean step.", duration(time_s));
        self.found(
            Kind::GarbageCollection,
            text,
            None,
            "Making them rarer, or shorter with `gc.freeze()`,",
            [time_s, STRAY],
        )
    }

    fn device_waits(&self) -> impl Iterator<Item = Finding> {
        let steps = self.steps.steady_count as f64 * self.leaders.len() as f64;
        self.steps.device_waits.iter().filter_map(move |wait| {
            let text = format!(
                "{}{} makes the host wait {} a step for the device, which then runs dry.",
                quoted(&wait.name),
                at(wait.location.as_ref()),
                duration(wait.wait_s / steps)
            );
            self.found(
                Kind::DeviceWait,
                text,
                wait.location.as_ref(),
                "Waiting less often",
                [wait.idle_s / steps, STRAY],
            )
        })
    }

    fn idle_device(&self) -> Option<Finding> {
        let Bounds { host_s, device_s, .. } = self.bounds;
        let text = format!(
            "The device works for {} of each step, and waits {} for the host.",
            duration(device_s),
            duration(host_s)
        );
        let gain_s = if device_s > 0.0 && self.steps.bound_by == Some(Bound::Host) { host_s } else { 0.0 };
        self.found(Kind::IdleDevice, text, None, "Launching its work in time", [gain_s, LARGE_PART])
    }

    /// The rank that the others wait for is the one that waits least itself.
    fn late_rank(&self) -> Option<Finding> {
        let waits_s = |leader: &Leader| leader.looped.bounds_s[Bound::Communication as usize];
        let late = self.leaders.iter().min_by(|a, b| waits_s(a).total_cmp(&waits_s(b)))?;
        let others = Vec::from_iter(self.leaders.iter().filter(|other| other.rank != late.rank));
        let next = others.iter().min_by(|a, b| waits_s(a).total_cmp(&waits_s(b)))?;
        let slow_s: f64 = self
            .steps
            .slow
            .iter()
            .filter(|step| step.reason.rank == late.rank)
            .map(|step| step.extra_s)
            .sum();
        let gain_s = waits_s(next) - waits_s(late) - slow_s / self.steps.steady_count as f64;
        let usual_s =
            Data::new(Vec::from_iter(others.iter().map(|other| waits_s(other)))).median() - waits_s(late);
        let on_next: BTreeMap<_, _> =
            next.looped.lines.iter().map(|line| (&line.name, line.wall_s)).collect();
        let extra_s = |line: &StepLine| line.wall_s - on_next.get(&line.name).unwrap_or(&0.0);
        let line = late
            .looped
            .lines
            .iter()
            .max_by(|a, b| extra_s(a).total_cmp(&extra_s(b)))
            .filter(|line| extra_s(line) >= gain_s / 2.0);
        let place = line.map(|line| {
            format!(", which spends ~{} more at {}", duration(extra_s(line)), quoted(&line.name))
        });
        let text = format!(
            "In each step the other ranks wait {} for rank {}{}.",
            duration(usual_s),
            late.rank?,
            place.unwrap_or_default()
        );
        self.found(
            Kind::LateRank,
            text,
            line.and_then(|line| line.location.as_ref()),
            "Evening that out",
            [gain_s, PART],
        )
    }

    fn communication(&self) -> Option<Finding> {
        let waits_s = self.leaders.iter().map(|leader| leader.looped.transfer_s);
        let (time_s, line) = (waits_s.reduce(f64::min)?, self.heaviest_in(Phase::Communication));
        let place = line.map(|line| format!(", mostly at {}", quoted(&line.name))).unwrap_or_default();
        let text = format!("Communication holds each step up for {}{place}.", duration(time_s));
        self.found(
            Kind::Communication,
            text,
            line.and_then(|line| line.location.as_ref()),
            "Hiding it behind other work",
            [time_s, LARGE_PART],
        )
    }
}
