use std::io::{self, Write};
use std::path::PathBuf;

use tickline_analysis::export::{self, ExportError, Format, Options};
use tickline_analysis::model::Window;

use super::destination::Destination;
use super::reading::Reading;
use super::values;
use crate::view;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    reading: Reading,
    /// What to write
    #[arg(long, value_enum)]
    format: FormatName,
    /// The file to write, with gzip if it ends in .gz, or - for standard output
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// Leave out the shortest ranges until the file is no larger than this, such as 200MB; perfetto and
    /// chrome also fit when unpacked
    #[arg(long, value_name = "SIZE", value_parser = values::size)]
    max_size: Option<u64>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum FormatName {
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
}

pub fn run(arguments: &Arguments) -> anyhow::Result<()> {
    let destination = Destination::check(&arguments.output, &arguments.reading.paths, "an export")?;
    let (inputs, window) = arguments.reading.open()?;
    let format = match arguments.format {
        FormatName::Perfetto => Format::Perfetto,
        FormatName::Chrome => Format::Chrome,
        FormatName::Parquet => Format::Parquet,
        FormatName::Csv => Format::Csv,
        FormatName::Folded => Format::Folded,
    };
    let mut output = destination.create()?;
    let options = Options { format, window, max_size: arguments.max_size };
    let report = export::export(&inputs, &options, &mut output).map_err(|error| match error {
        ExportError::Write(cause) => destination.cannot_write(cause),
        other => other.into(),
    })?;
    destination.commit(output, report.bytes, &report.health)?;

    if report.is_empty() {
        view::warn(if window == Window::default() {
            "the export is empty: the input has no events that this format holds"
        } else {
            "the export is empty: nothing that this format holds lies between --from and --to, which count \
             from the trace's start"
        });
    }
    if !report.left_out.is_empty() {
        view::warn(&report.left_out.to_string());
    }
    let health = view::health::render(&report.health, view::width(io::stderr()));
    Ok(io::stderr().write_all(health.as_bytes())?)
}
