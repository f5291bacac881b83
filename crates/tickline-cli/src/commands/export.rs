use std::io::{self, Write};
use std::path::PathBuf;

use tickline_analysis::text::health;
use tickline_query::export::{Export, FormatName};
use tickline_query::{terminal, values};

use super::reading::Reading;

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

pub fn run(Arguments { reading, format, output, max_size }: &Arguments) -> anyhow::Result<()> {
    let wanted = reading.span.wanted()?;
    let export = Export { paths: &reading.paths, format: *format, output, wanted, max_size: *max_size };
    let report = export.write(super::reading::open)?;
    export.remarks(&report).iter().for_each(|remark| terminal::warn(remark));
    let health = health::render(&report.health, terminal::width(io::stderr()));
    Ok(io::stderr().write_all(health.as_bytes())?)
}
