//! The `tickline` command, which the Python package also carries.
//!
//! This crate is internal: the command line and its JSON are stable, this interface is not.

#[allow(missing_docs, reason = "only the list of the public surface uses it")]
pub mod commands;
mod files;
pub mod hooks;
#[cfg(target_os = "linux")]
mod launch;
mod os;
mod progress;

use std::ffi::OsString;
use std::io::{self, Write};

use clap::{CommandFactory, Parser, Subcommand};
#[cfg(target_os = "linux")]
use commands::linux::{compare, demo, record};
#[cfg(not(target_os = "linux"))]
use commands::{absent as compare, absent as demo, absent as record};
pub use files::LIBRARY_NAME;
#[cfg(target_os = "linux")]
pub use launch::signals::before_rust_starts;
use tickline_analysis::stacks;
use tickline_query::terminal;

#[cfg(not(target_os = "linux"))]
const EXAMPLES: &str = "\
Examples:
  tickline summary trace.json.gz           see where the time went in a trace or a recording
  tickline report run-1.tickline           write a page to explore it";
#[cfg(target_os = "linux")]
const EXAMPLES: &str = "\
Examples:
  tickline demo                            record a solver and show its table
  tickline record -- python3 train.py      see where any program's time goes, by line and operator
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
    Record(record::Arguments),
    /// Show where the time went, by name or as a tree
    Summary(commands::summary::Arguments),
    #[command(about = <stacks::Options as tickline_analysis::Command>::ABOUT)]
    Stacks(commands::stacks::Arguments),
    #[command(flatten)]
    Analysis(commands::analyses::Analysis),
    /// Show a running program's step time, heaviest lines and operators, ranks and memory
    Watch(commands::watch::Arguments),
    /// Write a trace for Perfetto, Chrome, a data frame or a flame graph
    Export(commands::export::Arguments),
    /// Write one HTML file with the findings, the operators, a flame graph and a timeline
    Report(commands::report::Arguments),
    /// Show what changed between two traces
    Diff(commands::diff::Arguments),
    /// Run two commands many times, and find the ranges that got slower or faster
    Compare(compare::Arguments),
    /// Install the C and C++ headers, the library, a CMake package and a pkg-config file
    Sdk(commands::sdk::Arguments),
    /// Check the clock, the cost of recording and the libraries on this machine
    Doctor,
    /// Record a multi-threaded conjugate-gradient solver
    Demo(demo::Arguments),
    /// Print a completion script for a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

/// Every subcommand and option.
pub fn command() -> clap::Command {
    Cli::command()
}

fn dispatch(command: Command, this: &[OsString]) -> anyhow::Result<u8> {
    match command {
        #[cfg(target_os = "linux")]
        Command::Record(arguments) => return record::run(arguments),
        #[cfg(target_os = "linux")]
        Command::Demo(arguments) => return demo::run(arguments, this),
        #[cfg(target_os = "linux")]
        Command::Compare(arguments) => return compare::run(&arguments),
        #[cfg(not(target_os = "linux"))]
        Command::Record(_) => return Err(record::refuse("record")),
        #[cfg(not(target_os = "linux"))]
        Command::Demo(_) => return Err(demo::refuse("demo")),
        #[cfg(not(target_os = "linux"))]
        Command::Compare(_) => return Err(compare::refuse("compare")),
        Command::Diff(arguments) => commands::diff::run(&arguments)?,
        Command::Summary(arguments) => commands::summary::run(arguments)?,
        Command::Stacks(arguments) => commands::stacks::run(arguments)?,
        Command::Analysis(analysis) => commands::analyses::run(analysis)?,
        Command::Watch(arguments) => commands::watch::run(&arguments)?,
        Command::Export(arguments) => commands::export::run(&arguments)?,
        Command::Sdk(arguments) => commands::sdk::run(&arguments)?,
        Command::Report(arguments) => commands::report::run(&arguments)?,
        Command::Doctor => commands::doctor::run(this)?,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut self::command(), "tickline", &mut script);
            io::stdout().write_all(&script)?;
        }
    }
    Ok(0)
}

/// Runs the command with `arguments`, and gives its exit status, unless it dies of the signal that killed
/// its program. `this` is a command line that runs it again.
pub fn run(this: &[OsString], arguments: impl IntoIterator<Item = OsString>) -> u8 {
    #[cfg(target_os = "linux")]
    launch::signals::reserve_closed_descriptors();
    os::exit_when_out_of_memory();
    let words = std::iter::once("tickline".into()).chain(arguments);
    dispatch(Cli::parse_from(words).command, this).unwrap_or_else(|error| {
        if let Some(usage) = error.downcast_ref::<clap::Error>() {
            usage.exit();
        }
        // A reader such as `head` has what it wanted.
        if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
            return 0;
        }
        terminal::warn(&format!("{error:#}"));
        1
    })
}
