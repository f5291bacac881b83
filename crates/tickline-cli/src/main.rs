//! The `tickline` executable.

use std::env;
use std::process::ExitCode;

fn main() -> ExitCode {
    let this = env::current_exe().map_or_else(|_| "tickline".into(), Into::into);
    tickline_cli::run(&[this], env::args_os().skip(1)).into()
}
