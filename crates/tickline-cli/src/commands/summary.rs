use regex::Regex;
use tickline_analysis::summary::{self, By, Options, Sort};

use super::reading::{Listing, Reading};
use crate::view;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    reading: Reading,
    /// Show ranges under the ranges that they ran in
    #[arg(long, conflicts_with = "by")]
    tree: bool,
    /// What makes a row
    #[arg(long, value_enum, default_value = "name")]
    by: Grouping,
    /// What orders the rows
    #[arg(long, value_enum, value_name = "KEY", default_value = "self")]
    sort: SortKey,
    /// Show only the names that match
    #[arg(long, value_name = "REGEX")]
    filter: Option<Regex>,
    #[command(flatten)]
    listing: Listing,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Grouping {
    Name,
    Type,
    Shape,
    Thread,
    Step,
}

/// The JSON keys are accepted too.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum SortKey {
    #[value(name = "self", alias = "self_s")]
    Own,
    #[value(aliases = ["total_s", "inclusive", "inclusive_s"])]
    Total,
    #[value(alias = "device_s")]
    Device,
    #[value(aliases = ["self_device", "self_device_s"])]
    SelfDevice,
    Count,
    #[value(alias = "mean_s")]
    Mean,
    #[value(alias = "min_s")]
    Min,
    #[value(alias = "p50_s")]
    P50,
    #[value(alias = "p90_s")]
    P90,
    #[value(alias = "p99_s")]
    P99,
    #[value(alias = "max_s")]
    Max,
    Name,
}

impl From<Grouping> for By {
    fn from(grouping: Grouping) -> Self {
        match grouping {
            Grouping::Name => Self::Name,
            Grouping::Type => Self::Type,
            Grouping::Shape => Self::Shape,
            Grouping::Thread => Self::Thread,
            Grouping::Step => Self::Step,
        }
    }
}

impl From<SortKey> for Sort {
    fn from(key: SortKey) -> Self {
        match key {
            SortKey::Own => Self::Own,
            SortKey::Total => Self::Total,
            SortKey::Device => Self::Device,
            SortKey::SelfDevice => Self::OwnDevice,
            SortKey::Count => Self::Count,
            SortKey::Mean => Self::Mean,
            SortKey::Min => Self::Min,
            SortKey::P50 => Self::P50,
            SortKey::P90 => Self::P90,
            SortKey::P99 => Self::P99,
            SortKey::Max => Self::Max,
            SortKey::Name => Self::Name,
        }
    }
}

pub fn run(arguments: &Arguments) -> anyhow::Result<()> {
    let (inputs, window) = arguments.reading.open()?;
    let (by, sort) = (arguments.by.into(), arguments.sort.into());
    let (listing, top) = (&arguments.listing, arguments.listing.rows_to_keep());
    let options = Options { by, tree: arguments.tree, sort, top, filter: arguments.filter.clone(), window };
    let summary = summary::summarize(&inputs, &options)?;
    listing.print(&summary, |width| view::summary::render(&summary, &options, listing.top, width))
}
