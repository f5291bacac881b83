//! A subcommand for each listed analysis, such as `gpu` and `ranks`.

use std::io;

use clap::error::ErrorKind;
use clap::{ArgMatches, Args, Command, Error, FromArgMatches, Subcommand};
use tickline_analysis::stacks;
use tickline_query::commands::{self, Listed, Request};

use super::reading::{Listing, Reading};

pub struct Analysis {
    listed: Listed,
    reading: Reading,
    listing: Listing,
    options: serde_json::Value,
}

/// One that takes more than paths has a subcommand of its own.
fn is_plain(listed: &Listed) -> bool {
    listed.name != <stacks::Options as tickline_analysis::Analysis>::NAME
}

impl Subcommand for Analysis {
    fn augment_subcommands(command: Command) -> Command {
        command.subcommands(commands::all().into_iter().filter(is_plain).map(|listed| {
            let common = Listing::augment_args(Reading::augment_args(Command::new(listed.name)));
            (listed.add_options)(common).about(listed.about).long_about(None)
        }))
    }

    fn augment_subcommands_for_update(command: Command) -> Command {
        Self::augment_subcommands(command)
    }

    fn has_subcommand(name: &str) -> bool {
        commands::named(name).as_ref().is_some_and(is_plain)
    }
}

impl FromArgMatches for Analysis {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, Error> {
        let found = matches.subcommand().and_then(|(name, own)| Some((commands::named(name)?, own)));
        let (listed, own) = found.ok_or_else(|| Error::new(ErrorKind::InvalidSubcommand))?;
        let (reading, listing) = (Reading::from_arg_matches(own)?, Listing::from_arg_matches(own)?);
        Ok(Self { options: (listed.options)(own)?, listed, reading, listing })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), Error> {
        Self::from_arg_matches(matches).map(|new| *self = new)
    }
}

pub fn run(Analysis { listed, reading, listing, options }: Analysis) -> anyhow::Result<()> {
    let (inputs, window) = reading.open()?;
    let mut answer = (listed.run)(Request { inputs: &inputs, window, options, workers: None })?;
    if listing.json {
        return Ok(answer.write_json(listing.top, &mut io::stdout().lock())?);
    }
    Listing::print_text(|width| answer.text(listing.top, width))
}
