//! `gpu` and `ranks`, which take the same arguments.

use tickline_analysis::{gpu, ranks};

use super::reading::{Listing, Reading};
use crate::view;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    listing: Listing,
}

pub fn gpu(Arguments { reading, listing }: &Arguments) -> anyhow::Result<()> {
    let (inputs, window) = reading.open()?;
    let mut result = gpu::analyse(&inputs, window)?;
    result.keep_top(listing.rows_to_keep());
    listing.print(&result, |width| view::gpu::render(&result, window, listing.top, width))
}

pub fn ranks(Arguments { reading, listing }: &Arguments) -> anyhow::Result<()> {
    let (inputs, window) = reading.open()?;
    let mut result = ranks::analyse(&inputs, window)?;
    result.keep_top(listing.rows_to_keep());
    listing.print(&result, |width| view::ranks::render(&result, listing.top, width))
}
