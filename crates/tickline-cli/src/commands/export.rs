use std::io::{self, IsTerminal, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use bytesize::ByteSize;
use tickline_analysis::export::{self, ExportError, Format, Options, Output};
use tickline_analysis::model::Window;
use tickline_analysis::recording::is_recording;
use tickline_format::layout::{MARKER, StreamFile};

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
    let path = &arguments.output;
    if path == "-" && io::stdout().is_terminal() {
        return Err(wrong_usage("an export is not for a terminal; pipe it, or give -o a file"));
    }
    refuse_overwriting(path, arguments.reading.paths.iter().flat_map(|input| files_behind(input)))?;
    let (inputs, window) = arguments.reading.open()?;
    let format = match arguments.format {
        FormatName::Perfetto => Format::Perfetto,
        FormatName::Chrome => Format::Chrome,
        FormatName::Parquet => Format::Parquet,
        FormatName::Csv => Format::Csv,
        FormatName::Folded => Format::Folded,
    };
    let name = if path == "-" { "standard output".into() } else { path.display().to_string() };
    let cannot_write = |cause: io::Error| anyhow::Error::new(cause).context(format!("cannot write {name}"));
    let mut output = Output::create(path).map_err(cannot_write)?;
    let options = Options { format, window, max_size: arguments.max_size };
    let report = export::export(&inputs, &options, &mut output).map_err(|error| match error {
        ExportError::Write(cause) => cannot_write(cause),
        other => other.into(),
    })?;
    // A trace in a folder can have any name, so only reading it has shown that it is one.
    refuse_overwriting(path, report.health.processes.iter().map(|process| process.path.clone().into()))?;
    output.commit().map_err(cannot_write)?;

    view::warn(&format!("wrote {} to {name}", ByteSize(report.bytes).display().si()));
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

fn refuse_overwriting(output: &Path, mut inputs: impl Iterator<Item = PathBuf>) -> anyhow::Result<()> {
    let identity =
        |path: &Path| path.metadata().ok().filter(|file| file.is_file()).map(|file| (file.dev(), file.ino()));
    let existing = identity(output).filter(|_| output != "-");
    if existing.is_some() && inputs.any(|input| identity(&input) == existing) {
        return Err(wrong_usage(&format!(
            "{} is one of the inputs; give -o another name",
            view::text::printable(&output.display().to_string())
        )));
    }
    Ok(())
}

/// The files that `input` stands for, as far as their names tell.
fn files_behind(input: &Path) -> Vec<PathBuf> {
    if input == "-" {
        return vec!["/dev/stdin".into()];
    }
    let Ok(folder) = input.read_dir() else { return vec![input.into()] };
    let has_streams = is_recording(input);
    let files = folder.flatten().flat_map(|entry| {
        let (name, path) = (entry.file_name().to_string_lossy().into_owned(), entry.path());
        let is_read = if has_streams {
            name == MARKER || StreamFile::parse(&name).is_some()
        } else {
            name.ends_with(".json") || name.ends_with(".json.gz") || is_recording(&path)
        };
        if is_read { files_behind(&path) } else { Vec::new() }
    });
    files.collect()
}
