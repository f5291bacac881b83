//! The `tickline` command.

use std::ffi::OsString;

use pyo3::prelude::*;

/// Runs the command, and gives its exit status. `this` is a command line that runs it again.
#[pyfunction]
fn run_command(this: Vec<OsString>, arguments: Vec<OsString>) -> u8 {
    tickline_cli::run(&this, arguments)
}

pub fn add_to(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(run_command, module)?)
}
