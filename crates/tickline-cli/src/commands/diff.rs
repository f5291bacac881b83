use std::path::PathBuf;

use anyhow::ensure;
use regex::Regex;
use tickline_analysis::change::{self, Changes};
use tickline_analysis::summary::{Options, Summary};

use super::reading::{self, Listing, Span};

#[derive(clap::Args)]
pub struct Arguments {
    /// The trace from before the change: a recording, another profiler's trace or a folder of them
    base: PathBuf,
    /// The trace from after it
    new: PathBuf,
    #[command(flatten)]
    span: Span,
    #[command(flatten)]
    output: ChangeListing,
}

/// What `diff` and `compare` show, and how.
#[derive(clap::Args)]
pub struct ChangeListing {
    /// Look only at the names that match
    #[arg(long, value_name = "REGEX")]
    pub filter: Option<Regex>,
    #[command(flatten)]
    listing: Listing,
    /// Print Markdown, as for a pull request
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
}

impl ChangeListing {
    /// Refuses two summaries that would give an empty table.
    pub fn check_overlap(&self, [base, new]: [&Summary; 2], what: &str) -> anyhow::Result<()> {
        let example =
            |summary: &Summary| summary.ops.first().map_or("none".into(), |row| format!("{:?}", row.name));
        ensure!(
            change::are_comparable(base, new, self.filter.is_some()),
            "the two {what} have no names in common{}, so there is nothing to compare; the base has {} and the new one has {}",
            if self.filter.is_some() { " that match --filter" } else { "" },
            example(base),
            example(new)
        );
        Ok(())
    }

    /// `sides` names the base and the new one.
    pub fn print(&self, mut changes: Changes, sides: [&str; 2]) -> anyhow::Result<()> {
        let most = self.listing.rows_to_keep().unwrap_or(usize::MAX);
        changes.ops.truncate(most);
        changes.functions.truncate(most);
        let top = self.listing.top;
        self.listing.print(&changes, |width| match self.markdown {
            true => change::text::markdown(&changes, sides, top),
            false => change::text::render(&changes, sides, top, width),
        })
    }
}

pub fn run(arguments: &Arguments) -> anyhow::Result<()> {
    let Arguments { base, new, span, output } = arguments;
    let wanted = span.wanted()?;
    // Both are opened first, so that a mistyped path is refused at once.
    let inputs = [reading::open(&[base.into()])?, reading::open(&[new.into()])?];
    let [before, after] = inputs.map(|inputs| {
        let window = tickline_query::window(&inputs, &wanted, None)?;
        tickline_query::run(&inputs, &Options { filter: output.filter.clone(), window, ..Options::default() })
    });
    let (before, after) = (before?, after?);
    output.check_overlap([&before, &after], "traces")?;
    output.print(change::diff(&before, &after), [&base.to_string_lossy(), &new.to_string_lossy()])
}
