use tickline_analysis::ranks::{self, Options};

use super::reading::{Listing, Reading};
use crate::view;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    listing: Listing,
}

pub fn run(Arguments { reading, listing }: &Arguments) -> anyhow::Result<()> {
    let (inputs, window) = reading.open()?;
    let result = ranks::compare(&inputs, &Options { top: listing.rows_to_keep(), window })?;
    listing.print(&result, |width| view::ranks::render(&result, listing.top, width))
}
