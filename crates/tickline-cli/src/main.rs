//! The `tickline` command.

mod commands;
mod launch;
mod progress;
mod view;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

const EXAMPLES: &str = "\
Examples:
  tickline demo                            record a solver and show its table
  tickline record -- python3 app.py        record a program that uses NVTX or Tickline ranges
  tickline summary run-1.tickline --tree   read a recording, even while it is being written";

/// Record a program and see where its time went.
#[derive(Parser)]
#[command(name = "tickline", version, before_help = EXAMPLES, arg_required_else_help = true)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a program, record it and print where its time went
    Record(commands::record::Arguments),
    /// Show where the time went, by name or as a tree
    Summary(commands::summary::Arguments),
    /// Show what the devices did, and why they were idle
    Gpu(commands::gpu::Arguments),
    /// Compare the ranks of a job, and find the one that the others wait for
    Ranks(commands::ranks::Arguments),
    /// Write a trace for Perfetto, Chrome, a data frame or a flame graph
    Export(commands::export::Arguments),
    /// Check the clock, the cost of recording and the libraries on this machine
    Doctor,
    /// Record a multi-threaded conjugate-gradient solver
    Demo(commands::demo::Arguments),
    /// Print a completion script for a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

fn run(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Record(arguments) => return commands::record::run(arguments),
        Command::Demo(arguments) => return commands::demo::run(arguments),
        Command::Summary(arguments) => commands::summary::run(&arguments)?,
        Command::Gpu(arguments) => commands::gpu::run(&arguments)?,
        Command::Ranks(arguments) => commands::ranks::run(&arguments)?,
        Command::Export(arguments) => commands::export::run(&arguments)?,
        Command::Doctor => commands::doctor::run()?,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "tickline", &mut script);
            io::stdout().write_all(&script)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn main() -> ExitCode {
    run(Cli::parse().command).unwrap_or_else(|error| {
        if let Some(usage) = error.downcast_ref::<clap::Error>() {
            usage.exit();
        }
        // A reader such as `head` has what it wanted.
        if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        view::warn(&format!("{error:#}"));
        ExitCode::FAILURE
    })
}
