use std::path::PathBuf;

use tickline_analysis::Command;
use tickline_analysis::stacks::Options;

use super::reading::{Listing, Span};

#[derive(clap::Args)]
pub struct Arguments {
    /// Recordings, finished or still being written
    #[arg(required_unless_present = "pid", value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Look at this running process and its children instead, without stopping them
    #[arg(long, conflicts_with_all = ["paths", "from", "to", "steps", "last"])]
    pid: Option<u32>,
    #[command(flatten)]
    span: Span,
    #[command(flatten)]
    listing: Listing,
}

pub fn run(Arguments { paths, pid, span, listing }: Arguments) -> anyhow::Result<()> {
    let options = Options::default();
    let mut stacks = match pid {
        #[cfg(target_os = "linux")]
        Some(pid) => super::linux::live_stacks::of_process(pid)?,
        #[cfg(not(target_os = "linux"))]
        Some(_) => return Err(super::absent::refuse("stacks --pid")),
        None => {
            let (inputs, window) = span.open(&paths)?;
            tickline_query::run(&inputs, &Options { window })?
        }
    };
    Options::keep_top(&mut stacks, listing.rows_to_keep());
    listing.print(&stacks, |width| options.text(&stacks, listing.top, width))
}
