use tickline_analysis::ranks::{self, Options};

use super::reading::{self, Reading};
use crate::view;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    reading: Reading,
    /// Show at most this many operators and collectives [default: 10 of each, all in JSON]
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: &Arguments) -> anyhow::Result<()> {
    let (inputs, window) = arguments.reading.open()?;
    // Text is cut by the view, which says how many rows are left.
    let result = ranks::compare(&inputs, &Options { top: arguments.top.filter(|_| arguments.json), window })?;
    let text = |result: &_| view::ranks::render(result, arguments.top, view::width(std::io::stdout()));
    Ok(reading::print(&result, arguments.json, text)?)
}
