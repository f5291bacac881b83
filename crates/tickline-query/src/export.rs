//! An export from paths to a file or a folder.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Serialize;
use tickline_analysis::narrow;
use tickline_export::{self as export, ExportError, Format, Options, Report};
use tickline_import::Inputs;
use tickline_trace::model::Window;
use tickline_trace::model::health::Health;

use crate::destination::Destination;
use crate::values::wrong_usage;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum FormatName {
    /// Protobuf for ui.perfetto.dev
    Perfetto,
    /// Chrome Trace Event JSON, as PyTorch's profiler writes it
    Chrome,
    /// A table with a row for each range and each sample
    Parquet,
    /// The summary
    Csv,
    /// Stacks for a flame graph
    Folded,
    /// A folder with the three files of MindSpore's operator profiler for each rank
    Mindspore,
}

pub struct Export<'a> {
    pub paths: &'a [PathBuf],
    pub format: FormatName,
    pub output: &'a Path,
    pub wanted: narrow::Options,
    pub max_size: Option<u64>,
}

/// What an export wrote. `left_out` says what did not fit `max_size`.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Export", extend("base" = "Result"))]
pub struct Written<'a> {
    output: String,
    size_bytes: u64,
    is_empty: bool,
    left_out: Option<String>,
    health: &'a Health,
}

impl Export<'_> {
    pub fn written<'a>(&self, report: &'a Report) -> Written<'a> {
        Written {
            output: self.output.to_string_lossy().into(),
            size_bytes: report.bytes,
            is_empty: report.is_empty,
            left_out: (!report.left_out.is_empty()).then(|| report.left_out.to_string()),
            health: &report.health,
        }
    }

    /// What to tell of it beside its health.
    pub fn remarks(&self, report: &Report) -> Vec<String> {
        let why_empty = if self.wanted.at_once() == Some(Window::default()) {
            "the input has no events that this format holds"
        } else {
            "nothing that this format holds lies between --from and --to, which count from the trace's start"
        };
        let empty = report.is_empty.then(|| format!("the export is empty: {why_empty}"));
        let left_out = self.written(report).left_out;
        [Destination(self.output).wrote(report.bytes)].into_iter().chain(empty).chain(left_out).collect()
    }

    /// Exports what `open` finds behind the paths, and prints nothing.
    pub fn write(&self, open: fn(&[PathBuf]) -> anyhow::Result<Inputs>) -> anyhow::Result<Report> {
        let Self { paths, output: path, max_size, .. } = *self;
        let destination = Destination::check(path, paths, "an export")?;
        let explain = |error| match error {
            ExportError::Write(cause) => destination.cannot_write(cause),
            ExportError::Input(cause) => cause.into(),
            other => other.into(),
        };
        let format = match self.format {
            FormatName::Perfetto => Format::Perfetto,
            FormatName::Chrome => Format::Chrome,
            FormatName::Parquet => Format::Parquet,
            FormatName::Csv => Format::Csv,
            FormatName::Folded => Format::Folded,
            FormatName::Mindspore if path == "-" || (path.exists() && !path.is_dir()) => {
                return Err(wrong_usage(
                    "the mindspore format is several files, so its output must be a folder",
                ));
            }
            FormatName::Mindspore if max_size.is_some() => {
                return Err(wrong_usage(
                    "the mindspore format cannot be fitted to a size; export a shorter time",
                ));
            }
            FormatName::Mindspore => {
                let inputs = open(paths)?;
                return export::mindspore::write(&inputs, crate::window(&inputs, &self.wanted, None)?, path)
                    .map_err(explain);
            }
        };
        let inputs = open(paths)?;
        let window = crate::window(&inputs, &self.wanted, None)?;
        let mut output = destination.create(&inputs)?;
        let report =
            export::export(&inputs, &Options { format, window, max_size }, &mut output).map_err(explain)?;
        destination.commit_quietly(output)?;
        Ok(report)
    }
}
