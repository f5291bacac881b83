//! What the commands that read traces have in common.

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use tickline_analysis::narrow;
use tickline_analysis::roofline::Peaks;
use tickline_import::Inputs;
use tickline_query::values;
use tickline_query::values::wrong_usage;
use tickline_trace::model::{Ns, Window};

#[derive(clap::Args)]
pub struct Reading {
    /// Recordings, traces (Chrome JSON, Nsight Systems, rocprofv3, XPlane or Perfetto; plain, gzip or zstd),
    /// folders of them, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    #[command(flatten)]
    pub span: Span,
}

/// The part of a trace to look at.
#[derive(clap::Args)]
pub struct Span {
    /// Look only at what follows this time after the trace's start, such as 1.5s
    #[arg(long, value_name = "TIME", value_parser = values::duration)]
    from: Option<Duration>,
    /// Look only at what precedes this time after the trace's start
    #[arg(long, value_name = "TIME", value_parser = values::duration)]
    to: Option<Duration>,
    /// Look only at these steps: 10:20 is steps 10 to 19, numbered as `tickline steps` does
    #[arg(long, value_name = "FROM:TO", value_parser = values::steps, conflicts_with_all = ["from", "to", "last"])]
    steps: Option<std::ops::Range<u64>>,
    /// Look only at this much time before the trace's end, such as 30s
    #[arg(long, value_name = "TIME", value_parser = values::positive_duration, conflicts_with_all = ["from", "to"])]
    last: Option<Duration>,
}

impl Reading {
    pub fn open(&self) -> anyhow::Result<(Inputs, Window)> {
        self.span.open(&self.paths)
    }
}

impl Span {
    pub fn wanted(&self) -> anyhow::Result<narrow::Options> {
        if self.to.is_some_and(|to| to <= self.from.unwrap_or_default()) {
            return Err(wrong_usage("--to must be later than --from and than the trace's start"));
        }
        let [from, to, last_ns] = [self.from, self.to, self.last].map(|time| Some(time?.as_nanos() as Ns));
        Ok(narrow::Options { window: Window { from, to, steps: None }, steps: self.steps.clone(), last_ns })
    }

    pub fn open(&self, paths: &[PathBuf]) -> anyhow::Result<(Inputs, Window)> {
        let (wanted, inputs) = (self.wanted()?, open(paths)?);
        let window = tickline_query::window(&inputs, &wanted, None)?;
        Ok((inputs, window))
    }
}

pub fn open(paths: &[PathBuf]) -> anyhow::Result<Inputs> {
    Ok(Inputs::open(paths, tickline_core::still_maps)?.with_progress(crate::progress::Bar::default()))
}

/// The user's own figures for the device.
#[derive(clap::Args)]
pub struct GivenPeaks {
    /// The device's peak in FLOP/s for a type of number, or in bytes/s, such as bfloat16=989T or bytes=3.35T
    #[arg(long, value_name = "TYPE=RATE")]
    peak: Vec<String>,
}

impl GivenPeaks {
    pub fn with_known(&self) -> anyhow::Result<Peaks> {
        tickline_query::cache::peaks(&self.peak).map_err(|advice| wrong_usage(&format!("--peak: {advice}")))
    }
}

/// How a result is printed.
#[derive(clap::Args)]
pub struct Listing {
    /// Show at most this many rows of each table [default: the first few, or all in JSON]
    #[arg(long, value_name = "N")]
    pub top: Option<usize>,
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
}

impl Listing {
    /// The most rows that the analysis should give. Text is cut by its view, which says how many are left.
    pub fn rows_to_keep(&self) -> Option<usize> {
        self.top.filter(|_| self.json)
    }

    /// Prints `result` as JSON, or as `text` lays it out for a width.
    pub fn print(
        &self,
        result: &impl serde::Serialize,
        text: impl FnOnce(usize) -> String,
    ) -> anyhow::Result<()> {
        if self.json {
            return Ok(tickline_query::commands::write_json(result, io::stdout().lock())?);
        }
        Self::print_text(text)
    }

    pub fn print_text(text: impl FnOnce(usize) -> String) -> anyhow::Result<()> {
        let mut out = io::stdout().lock();
        out.write_all(text(tickline_query::terminal::width(&out)).as_bytes())?;
        Ok(out.flush()?)
    }
}
