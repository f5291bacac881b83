//! Many runs of two commands. A run is one piece of evidence, however many ranges it holds.

use tickline_trace::model::Role;
use tickline_trace::model::health::Health;

use super::interval::{CONFIDENCE_PCT, Estimator};
use super::rows::{self, Series, means};
use super::{
    Change, Changes, Evidence, LEAST_CHANGE_PCT, Row, Sum, Total, Trial, Verdict, functions, steady,
};
use crate::common::SCHEMA;
use crate::summary::Summary;

/// How narrow an interval must be for `same`, if no slowdown fails the comparison.
const DEFAULT_TOLERANCE_PCT: f64 = 5.0;

/// A function with fewer samples than this in a run is not judged.
const FEWEST_SAMPLES: f64 = 3.0;

/// One run of a command.
pub struct Run {
    /// From its launch to its exit.
    pub wall_s: f64,
    /// What it recorded, by name.
    pub summary: Summary,
}

/// A run of the base and one of the new command, made back to back.
pub type Pair = [Run; 2];

/// What is judged, and what fails.
#[derive(Clone, Copy, Debug)]
pub struct Gate {
    /// A time that is slower by more than this, with confidence, is a regression.
    pub fail_above_pct: Option<f64>,
    /// A range with less of the time than this on both sides is not judged.
    pub min_share_pct: f64,
    /// No filter left out any name, so the sums are judged too.
    pub totals: bool,
}

/// For each pair, whether the base runs first. It does in half of them, so going first favours neither.
pub fn base_goes_first(pairs: usize, random: &mut fastrand::Rng) -> Vec<bool> {
    let odd_one = usize::from(random.bool());
    let mut order: Vec<bool> = (0..pairs).map(|pair| pair % 2 == odd_one).collect();
    random.shuffle(&mut order);
    order
}

/// A side, and a range that it leaves open in every run while the other side always ends it. Such a command
/// would look fast, and may have failed where its exit status is lost, as in a wrapper script.
pub fn cut_short(pairs: &[Pair]) -> Option<(usize, &str)> {
    let leaves_open = |run: &Run, name: &str| run.summary.open.iter().any(|open| open.name == name);
    let ends =
        |run: &Run, name: &str| !leaves_open(run, name) && run.summary.ops.iter().any(|row| row.name == name);
    let first_runs = pairs.first()?.iter().enumerate();
    let mut open = first_runs
        .flat_map(|(side, run)| run.summary.open.iter().map(move |open| (side, open.name.as_str())));
    open.find(|&(side, name)| {
        pairs.iter().all(|pair| leaves_open(&pair[side], name) && ends(&pair[1 - side], name))
    })
}

/// A time to be judged.
struct Subject {
    times: Vec<[f64; 2]>,
    /// Empty unless they are sampled.
    errors: Vec<[f64; 2]>,
    runs: [usize; 2],
    /// The time of the ranges inside it.
    inside_s: f64,
    minor: bool,
}

fn larger_mean(times: &[[f64; 2]]) -> f64 {
    let [base, new] = means(times, &Vec::from_iter(0..times.len()));
    base.max(new)
}

fn times_of(sum: Sum, pairs: &[Pair]) -> Vec<[f64; 2]> {
    let times = |pair: [&Run; 2]| match sum {
        Sum::Wall => pair.map(|run| run.wall_s),
        Sum::Host => pair.map(|run| run.summary.host_s),
        Sum::Device => pair.map(|run| run.summary.device_s),
        Sum::Step => steady::mean_steps(pair.map(|run| &run.summary)),
    };
    pairs.iter().map(|pair| times(pair.each_ref())).collect()
}

impl Subject {
    fn total(times: Vec<[f64; 2]>) -> Self {
        let runs = [0, 1].map(|side| times.iter().filter(|pair| pair[side] > 0.0).count());
        Self { times, errors: Vec::new(), runs, inside_s: 0.0, minor: false }
    }

    fn function(series: &functions::Series, least_s: f64) -> Self {
        let times = series.times();
        Self { errors: series.errors(), minor: larger_mean(&times) < least_s, ..Self::total(times) }
    }

    fn range(series: &Series, least_s: f64) -> Self {
        let times = series.own_times();
        let own_s = larger_mean(&times);
        let inside_s = (larger_mean(&series.values(|figures| figures.inclusive_s)) - own_s).max(0.0);
        Self { times, errors: Vec::new(), runs: series.runs(), inside_s, minor: own_s < least_s }
    }

    /// The change, and the pairs that it is taken from.
    fn judge(&self, estimator: &Estimator, fail_above_pct: Option<f64>) -> (Change, Vec<usize>) {
        let [base_runs, new_runs] = self.runs;
        let mut evidence = Evidence { base_runs, new_runs, minor: self.minor, ..Evidence::default() };
        if base_runs == 0 || new_runs == 0 {
            let verdict = match self.runs {
                // It may be as rare on the other side.
                _ if 2 * (base_runs + new_runs) <= self.times.len() => Verdict::Unclear,
                [0, _] => Verdict::Added,
                _ => Verdict::Removed,
            };
            let all = Vec::from_iter(0..self.times.len());
            return (
                Change { evidence: Some(evidence), ..Change::between(means(&self.times, &all), verdict) },
                all,
            );
        }

        let interval = estimator.interval(&self.times, &self.errors);
        let mut change = Change::between(means(&self.times, &interval.kept), Verdict::Unclear);
        let tolerance_pct = fail_above_pct.unwrap_or(DEFAULT_TOLERANCE_PCT);
        // Slower children leave a thin parent colder caches, which is no fault of the parent.
        let least_pct = LEAST_CHANGE_PCT.min(tolerance_pct)
            + LEAST_CHANGE_PCT * self.inside_s / change.base_s.max(change.new_s).max(f64::MIN_POSITIVE);
        let is_within = |percent: f64| -percent <= interval.low_pct && interval.high_pct <= percent;
        change.verdict = match interval.change_pct {
            _ if self.minor => Verdict::Same,
            percent if interval.low_pct > 0.0 && percent >= least_pct => Verdict::Slower,
            percent if interval.high_pct < 0.0 && -percent >= least_pct => Verdict::Faster,
            _ if is_within(tolerance_pct.max(least_pct).max(LEAST_CHANGE_PCT)) => Verdict::Same,
            _ => Verdict::Unclear,
        };
        evidence.regression =
            change.verdict == Verdict::Slower && fail_above_pct.is_some_and(|most| interval.low_pct > most);
        let finite = |percent: f64| percent.is_finite().then_some(percent);
        (evidence.low_pct, evidence.high_pct) = (finite(interval.low_pct), finite(interval.high_pct));
        (
            Change { change_pct: finite(interval.change_pct), evidence: Some(evidence), ..change },
            interval.kept,
        )
    }
}

/// Judges each range by two or more `pairs`.
pub fn compare(pairs: &[Pair], gate: &Gate) -> Changes {
    let sums =
        [Sum::Wall, Sum::Host, Sum::Device, Sum::Step].map(|sum| (sum, Subject::total(times_of(sum, pairs))));
    let [wall_s, host_s, device_s, _] = sums.each_ref().map(|(_, sum)| larger_mean(&sum.times));
    let sums: Vec<_> = sums.into_iter().filter(|(_, sum)| gate.totals && sum.runs != [0, 0]).collect();
    let summaries: Vec<_> = pairs.iter().map(|pair| pair.each_ref().map(|run| &run.summary)).collect();
    let ranges: Vec<(Series, Subject)> = (rows::line_up(&summaries).into_iter())
        .filter_map(|series| {
            let whole_s = match series.example.role {
                Role::Host | Role::Runtime => host_s,
                Role::Device => device_s,
                // Where no kernels were recorded, device ranges are all that is known of the device.
                Role::DeviceRange if device_s == 0.0 => host_s,
                // A filter may have left out their kernels.
                Role::DeviceRange if !gate.totals => device_s,
                // Their time is that of other rows.
                Role::DeviceRange | Role::Wrapper => return None,
            };
            // Many waiting threads must not make everything else look small.
            let subject = Subject::range(&series, whole_s.min(wall_s) * gate.min_share_pct / 100.0);
            Some((series, subject))
        })
        .collect();

    let rate_hz = pairs.first().and_then(|[base, _]| base.summary.sampled.sample_rate_hz).unwrap_or(f64::MAX);
    let least_s = (wall_s * gate.min_share_pct / 100.0).max(FEWEST_SAMPLES / rate_hz);
    let sampled = functions::line_up(&summaries);
    let sampled: Vec<_> = sampled.iter().map(|series| (series, Subject::function(series, least_s))).collect();

    let subjects = ranges.iter().map(|(_, range)| range).chain(sampled.iter().map(|(_, function)| function));
    let judged = subjects.filter(|subject| !subject.minor && !subject.runs.contains(&0)).count();
    let estimator = Estimator::new(pairs.len(), judged + sums.len());
    let judge = |subject: &Subject| subject.judge(&estimator, gate.fail_above_pct);
    let row = |(series, subject): &(Series, Subject)| {
        let (change, kept) = judge(subject);
        series.row(change, &kept)
    };
    let mut ops: Vec<Row> = ranges.iter().map(row).collect();
    let rank = |change: &Change| {
        let is_minor = change.evidence.is_some_and(|evidence| evidence.minor);
        let is_plain = matches!(change.verdict, Verdict::Same | Verdict::Unclear);
        (!change.is_regression(), is_minor, is_plain)
    };
    rows::sort(&mut ops, rank);
    // A program that has ranges has said with them what is to be judged.
    let fail_above_pct = gate.fail_above_pct.filter(|_| ops.is_empty());
    let mut functions: Vec<_> = sampled
        .iter()
        .map(|(series, subject)| series.row(subject.judge(&estimator, fail_above_pct).0))
        .collect();
    let effect = |change: &Change| change.difference_s().abs();
    functions.sort_by(|a, b| {
        rank(&a.change).cmp(&rank(&b.change)).then(effect(&b.change).total_cmp(&effect(&a.change)))
    });
    let mut totals: Vec<Total> =
        sums.iter().map(|(name, sum)| Total { name: *name, change: judge(sum).0 }).collect();
    // Marking more of a program adds to its ranges' time, and makes it no slower.
    if total(&totals, Sum::Wall).is_some_and(|wall| wall.verdict != Verdict::Slower) {
        let host = totals.iter_mut().filter(|total| total.name == Sum::Host);
        host.flat_map(|host| &mut host.change.evidence).for_each(|evidence| evidence.regression = false);
    }

    let changes = totals.iter().map(|total| &total.change).chain(ops.iter().map(|row| &row.change));
    let trial = Trial {
        runs: pairs.len(),
        confidence_pct: CONFIDENCE_PCT,
        fail_above_pct: gate.fail_above_pct,
        regression: changes.chain(functions.iter().map(|row| &row.change)).any(Change::is_regression),
    };
    let mut findings = findings(&totals, &ops, pairs.len());
    let with_open = |side: usize| pairs.iter().filter(|pair| !pair[side].summary.open.is_empty()).count();
    let [base, new] = [0, 1].map(with_open);
    if base + new > 0 {
        findings.push(format!(
            "Runs that ended with ranges still open, whose time is in no row: {base} of the base, {new} of the new."
        ));
    }
    let has_other_steps = |[base, new]: &Pair| base.summary.steps.len() != new.summary.steps.len();
    if total(&totals, Sum::Step).is_some() && pairs.iter().all(has_other_steps) {
        findings
            .push("The commands differ in their number of steps, so a step may not be the same work.".into());
    }
    Changes { schema: SCHEMA, trial: Some(trial), totals, ops, functions, findings, health: health(pairs) }
}

fn total(totals: &[Total], name: Sum) -> Option<&Change> {
    totals.iter().find(|total| total.name == name).map(|total| &total.change)
}

fn findings(totals: &[Total], ops: &[Row], runs: usize) -> Vec<String> {
    let judged =
        || ops.iter().filter_map(|row| Some((row.change.verdict, row.change.evidence.filter(|e| !e.minor)?)));
    let count = |wanted: &[Verdict]| judged().filter(|(verdict, _)| wanted.contains(verdict)).count();
    let mut findings = Vec::new();
    if let Some(wall) =
        total(totals, Sum::Wall).filter(|wall| wall.verdict == Verdict::Slower && !ops.is_empty())
    {
        let explained_s: f64 = [Sum::Host, Sum::Device]
            .iter()
            .filter_map(|&sum| total(totals, sum))
            .map(Change::difference_s)
            .sum();
        if explained_s < wall.difference_s() / 2.0 {
            findings.push("The run is slower, and most of the added time lies in no range.".into());
        } else if count(&[Verdict::Slower, Verdict::Added]) == 0 {
            findings.push("The run is slower, but no single range is slower with confidence.".into());
        }
    }
    let has_slower_step = total(totals, Sum::Step).is_some_and(|step| step.verdict == Verdict::Slower);
    if has_slower_step && count(&[Verdict::Slower, Verdict::Added]) == 0 {
        findings
            .push("The steady step is slower, but no range is; the added time may lie between them.".into());
    }
    if count(&[Verdict::Added, Verdict::Removed]) > 0 && count(&[Verdict::Slower, Verdict::Faster]) > 0 {
        findings
            .push("Adding or removing a range also moves self time to or from the range around it.".into());
    }
    let comes_and_goes = |evidence: Evidence| {
        [evidence.base_runs, evidence.new_runs].iter().any(|had| (1..runs).contains(had))
    };
    if let some @ 1.. = judged().filter(|&(_, evidence)| comes_and_goes(evidence)).count() {
        findings.push(format!("Ranges that are in only some runs, and count as zero in the others: {some}."));
    }
    if let unclear @ 1.. = count(&[Verdict::Unclear]) {
        findings.push(format!(
            "{runs} runs cannot tell whether {unclear} of {} ranges changed; more --runs or a quieter machine would.",
            judged().count()
        ));
    }
    findings
}

/// That of all runs. Like the times, the overhead is one run's.
fn health(pairs: &[Pair]) -> Health {
    let mut health = Health::default();
    pairs.iter().flatten().for_each(|run| health.merge(run.summary.health.clone()));
    health.overhead_s = health.overhead_s.map(|sum| sum / (2 * pairs.len()) as f64);
    health
}
