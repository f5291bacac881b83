//! Traces in the formats of other tools.
//!
//! Each format writes in one streaming pass. To fit a size, that pass is repeated with a finer [`SizeFilter`].

#![forbid(unsafe_code)]
#![allow(missing_docs, reason = "the crate is internal")]

mod csv;
mod error;
mod fit;
mod folded;
pub mod mindspore;
mod os;
mod output;
mod parquet;
mod size_filter;
mod viewer;

use std::io::Write;

pub use error::ExportError;
pub use output::Output;
pub use size_filter::LeftOut;
use size_filter::SizeFilter;
use tickline_analysis::{Analysis, summary};
use tickline_import::Inputs;
use tickline_trace::model::health::Health;
use tickline_trace::model::{Error, Needs, Role, Window};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Perfetto's protobuf.
    Perfetto,
    /// Chrome JSON in Kineto's dialect.
    Chrome,
    /// A row for each range and sample.
    Parquet,
    /// The summary.
    Csv,
    /// Stacks with their self time.
    Folded,
}

#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub format: Format,
    pub window: Window,
    /// The most bytes that the file may have. A viewer's format must also fit when unpacked.
    pub max_size: Option<u64>,
}

#[derive(Debug)]
pub struct Report {
    pub bytes: u64,
    /// Whether the inputs had nothing in the window that the format holds.
    pub is_empty: bool,
    pub left_out: LeftOut,
    /// How far the file can be trusted, apart from that.
    pub health: Health,
}

/// Where a format puts its bytes.
type Out<'a> = &'a mut (dyn Write + Send);

const EVERYTHING: Needs = Needs { args: true, samples: true, ..Needs::NONE };
const ALL_BUT_SAMPLES: Needs = Needs { samples: false, ..EVERYTHING };

/// Writes all of `inputs` to `output`, which is left to be committed.
pub fn export(inputs: &Inputs, options: &Options, output: &mut Output) -> Result<Report, ExportError> {
    let Options { format, window, .. } = *options;
    match format {
        Format::Perfetto | Format::Chrome => {
            let survey = viewer::Survey::of(inputs, format == Format::Perfetto)?;
            fit::write(output, options, |out, size_filter| {
                if format == Format::Perfetto {
                    viewer::write(viewer::Perfetto::new(&survey), inputs, window, out, size_filter)
                } else {
                    viewer::write(viewer::Chrome::new(&survey), inputs, window, out, size_filter)
                }
            })
        }
        Format::Parquet => {
            fit::write(output, options, |out, size_filter| parquet::write(inputs, window, out, size_filter))
        }
        Format::Csv => {
            let summary = summary_of(inputs, window)?;
            fit::write(output, options, |out, size_filter| csv::write(&summary, out, size_filter))
        }
        Format::Folded => {
            let stacks = folded::Stacks::gather(inputs, window)?;
            fit::write(output, options, |out, size_filter| stacks.write(out, size_filter))
        }
    }
}

fn summary_of(inputs: &Inputs, window: Window) -> Result<summary::Summary, Error> {
    let every_row = summary::Options { window, ..Default::default() };
    let of_trace = |trace: &_| every_row.of(trace);
    let (gathered, health) = inputs.reduce(every_row.needs(), of_trace, summary::Options::merge)?;
    every_row.finish(gathered, health)
}

/// What a file says of its own gaps, by key, where its format has a place for that.
fn caveats(size_filter: &SizeFilter, health: &Health) -> Vec<(&'static str, String)> {
    let notes = || health.notes.iter().collect::<Vec<_>>().join("; ");
    let left_out = (!size_filter.left_out.is_empty()).then(|| ("left_out", size_filter.left_out.to_string()));
    left_out.into_iter().chain((!health.complete).then(|| ("incomplete", notes()))).collect()
}

/// A role as the summary's JSON spells it.
fn role_name(role: Role) -> &'static str {
    match role {
        Role::Host => "host",
        Role::Runtime => "runtime",
        Role::Device => "device",
        Role::DeviceRange => "device_range",
        Role::Wrapper => "wrapper",
    }
}
