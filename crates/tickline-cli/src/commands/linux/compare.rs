use std::ffi::OsString;
use std::io::{self, Write};

use anyhow::{Context, anyhow, ensure};
use clap::builder::ArgPredicate;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use tickline_analysis::change::{self, Gate, Pair};
use tickline_analysis::summary::Options;
use tickline_analysis::text::fitting::printable;
use tickline_query::terminal::warn;
use tickline_query::values;

use crate::commands::diff::ChangeListing;
use crate::launch::runs::Runner;
use crate::launch::sampling::Rate;
use crate::launch::signals;

pub const REGRESSION: u8 = 3;

#[derive(clap::Args)]
pub struct Arguments {
    /// The shell command from before the change, in quotes
    #[arg(value_name = "BASE_CMD")]
    base: OsString,
    /// The one from after it
    #[arg(value_name = "NEW_CMD")]
    new: OsString,
    /// How often to run each command
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u16).range(2..=10_000))]
    runs: u16,
    /// How often to run each command first, without counting it
    #[arg(long, value_name = "N", default_value_t = 1)]
    warmup: u16,
    /// A shell command to run before each run, untimed and unrecorded, as to reset files or caches
    #[arg(long, value_name = "CMD")]
    prepare: Option<OsString>,
    /// Exit with status 3 if a range (or without ranges a function), the steady step or the whole run is slower by more than this with confidence
    #[arg(long, value_name = "PCT", value_parser = values::percent)]
    fail_above: Option<f64>,
    /// Do not judge a range that has less of the time than this; with --filter, the default is 0
    #[arg(long, value_name = "PCT", default_value_t = 0.1, value_parser = values::percent)]
    #[arg(default_value_if("filter", ArgPredicate::IsPresent, "0"))]
    min_share: f64,
    #[command(flatten)]
    rate: Rate,
    #[command(flatten)]
    output: ChangeListing,
}

pub fn run(arguments: &Arguments) -> anyhow::Result<u8> {
    let mut runner = Runner::new(&[arguments.base.clone(), arguments.new.clone()], arguments.rate)?;
    let pairs = run_pairs(arguments, &mut runner);
    if let Some(signal) = runner.relay.stop_request() {
        warn(&format!("stopped by signal {signal}; nothing was compared"));
        drop(runner);
        return Ok(signals::die_of(signal));
    }
    drop(runner);

    let Arguments { base, new, fail_above, min_share, output, .. } = arguments;
    let gate =
        Gate { fail_above_pct: *fail_above, min_share_pct: *min_share, totals: output.filter.is_none() };
    let changes = change::compare(&pairs?, &gate);
    let regression = changes.trial.is_some_and(|trial| trial.regression);
    let printed = output.print(changes, [&base.to_string_lossy(), &new.to_string_lossy()]);
    if !regression {
        return printed.map(|()| 0);
    }
    // A closed pipe must not turn this into a pass.
    printed.unwrap_or_else(|error| warn(&format!("{error:#}")));
    Ok(REGRESSION)
}

fn check_not_stopped(runner: &mut Runner) -> anyhow::Result<()> {
    ensure!(runner.relay.stop_request().is_none(), "it was interrupted");
    Ok(())
}

fn run_pairs(arguments: &Arguments, runner: &mut Runner) -> anyhow::Result<Vec<Pair>> {
    let options = Options { filter: arguments.output.filter.clone(), ..Options::default() };
    let warmup = usize::from(arguments.warmup);
    let order =
        [vec![true; warmup], change::base_goes_first(arguments.runs.into(), &mut fastrand::Rng::new())]
            .concat();
    let bar = ProgressBar::new(2 * order.len() as u64)
        .with_style(ProgressStyle::with_template("running {wide_bar} {pos} of {len}, {eta} left")?)
        .with_finish(ProgressFinish::AndClear);
    bar.tick();
    let (scripts, mut outputs) = ([&arguments.base, &arguments.new], [String::new(), String::new()]);
    let refuse = |side: usize, output: &str, cause: anyhow::Error| {
        bar.finish_and_clear();
        for line in output.lines() {
            let _ = writeln!(io::stderr(), "{}", printable(&line.replace('\t', "    ")));
        }
        cause.context(format!("cannot compare `{}`", scripts[side].display()))
    };
    let mut run = |side: usize| {
        if let Some(script) = &arguments.prepare {
            let prepared =
                runner.prepare(script).with_context(|| format!("--prepare `{}`", script.display()));
            check_not_stopped(runner)?;
            prepared.map_err(|cause| refuse(side, &runner.output().unwrap_or_default(), cause))?;
        }
        let run = runner.run(scripts[side], &options);
        check_not_stopped(runner)?;
        bar.inc(1);
        outputs[side] = runner.output().unwrap_or_default();
        run.map_err(|cause| refuse(side, &outputs[side], cause))
    };
    let mut pairs = Vec::new();
    for base_is_first in order {
        let pair = if base_is_first {
            [run(0)?, run(1)?]
        } else {
            let new = run(1)?;
            [run(0)?, new]
        };
        // Samples alone are compared only with samples alone. Such a command has more likely failed.
        let is_unmarked =
            |pair: &Pair, side: usize| pair[side].summary.ranges == 0 && pair[side].summary.ops.is_empty();
        let has_ranges = |pair: &Pair| (0..2).any(|side| !is_unmarked(pair, side));
        let expects_ranges =
            arguments.rate.is_off() || pairs.first().into_iter().chain([&pair]).any(has_ranges);
        if let Some(side) = (0..2).find(|&side| expects_ranges && is_unmarked(&pair, side)) {
            return Err(refuse(side, &outputs[side], anyhow!("it recorded no ranges")));
        }
        if pairs.is_empty() {
            arguments.output.check_overlap(pair.each_ref().map(|run| &run.summary), "commands")?;
        }
        pairs.push(pair);
    }
    if let Some((side, name)) = change::cut_short(&pairs) {
        let cause = anyhow!("every run of it stops inside {name:?}, which the other command finishes");
        return Err(refuse(side, &outputs[side], cause));
    }
    Ok(pairs.split_off(warmup))
}
