use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tickline_analysis::export::{self, ExportError, Format, Options, Report};
use tickline_analysis::input::Inputs;
use tickline_analysis::model::Window;

use super::destination::Destination;
use super::reading::Reading;
use super::{values, wrong_usage};
use crate::view;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    reading: Reading,
    /// What to write
    #[arg(long, value_enum)]
    format: FormatName,
    /// The file to write, with gzip if it ends in .gz, or - for standard output; for mindspore, a folder
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// Leave out the shortest ranges until the file is no larger than this, such as 200MB; perfetto and
    /// chrome also fit when unpacked
    #[arg(long, value_name = "SIZE", value_parser = values::size)]
    max_size: Option<u64>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum FormatName {
    /// Protobuf for ui.perfetto.dev
    Perfetto,
    /// Chrome Trace Event JSON, as PyTorch's profiler writes it
    Chrome,
    /// A table with a row for each range
    Parquet,
    /// The summary
    Csv,
    /// Stacks for a flame graph
    Folded,
    /// A folder with the three files of MindSpore's operator profiler for each rank
    Mindspore,
}

pub fn run(Arguments { reading, format, output, max_size }: &Arguments) -> anyhow::Result<()> {
    let window = reading.span.window()?;
    let export = Export { paths: &reading.paths, format: *format, output, window, max_size: *max_size };
    let report = export.write(super::reading::open)?;
    export.remarks(&report).iter().for_each(|remark| view::warn(remark));
    let health = view::health::render(&report.health, view::width(io::stderr()));
    Ok(io::stderr().write_all(health.as_bytes())?)
}

pub struct Export<'a> {
    pub paths: &'a [PathBuf],
    pub format: FormatName,
    pub output: &'a Path,
    pub window: Window,
    pub max_size: Option<u64>,
}

impl Export<'_> {
    /// What to tell of it beside its health.
    pub fn remarks(&self, report: &Report) -> Vec<String> {
        let why_empty = if self.window == Window::default() {
            "the input has no events that this format holds"
        } else {
            "nothing that this format holds lies between --from and --to, which count from the trace's start"
        };
        let empty = report.is_empty.then(|| format!("the export is empty: {why_empty}"));
        let left_out = (!report.left_out.is_empty()).then(|| report.left_out.to_string());
        [Destination(self.output).wrote(report.bytes)].into_iter().chain(empty).chain(left_out).collect()
    }

    /// Exports what `open` finds behind the paths, and prints nothing.
    pub fn write(&self, open: fn(&[PathBuf]) -> anyhow::Result<Inputs>) -> anyhow::Result<Report> {
        let Self { paths, output: path, window, max_size, .. } = *self;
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
                return export::mindspore::write(&open(paths)?, window, path).map_err(explain);
            }
        };
        let inputs = open(paths)?;
        let mut output = destination.create(&inputs)?;
        let report =
            export::export(&inputs, &Options { format, window, max_size }, &mut output).map_err(explain)?;
        destination.commit_quietly(output)?;
        Ok(report)
    }
}
