use regex::Regex;
use tickline_analysis::overview;
use tickline_analysis::summary::{self, By, Options, Sort};

use super::reading::{GivenPeaks, Listing, Reading};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    reading: Reading,
    /// Show ranges under the ranges that they ran in
    #[arg(long, conflicts_with = "by")]
    tree: bool,
    /// What makes a row
    #[arg(long, value_enum, default_value = "name")]
    by: By,
    /// What orders the rows
    #[arg(long, value_enum, value_name = "KEY", default_value = "self")]
    sort: Sort,
    /// Show only the names that match
    #[arg(long, value_name = "REGEX")]
    filter: Option<Regex>,
    #[command(flatten)]
    peaks: GivenPeaks,
    #[command(flatten)]
    listing: Listing,
}

pub fn run(Arguments { reading, tree, by, sort, filter, peaks, listing }: Arguments) -> anyhow::Result<()> {
    let (peaks, (inputs, window)) = (peaks.with_known()?, reading.open()?);
    let options = Options { by, tree, sort, top: listing.rows_to_keep(), filter, window, peaks };
    let summary = tickline_query::run(&inputs, &overview::Options(options.clone()))?;
    listing.print(&summary, |width| summary::text::render(&summary, &options, listing.top, width))
}
