//! `tickline._native`, the native half of the Python package. `python/tickline/_native.pyi` has its types.
//!
//! Events go through [`library`] to the recorder in `libtickline.so`, which the hooks share. The recorder
//! that is linked into this module must stay unused.

mod analysis;
mod backend;
mod bench;
mod clock;
mod command;
mod device_range;
mod events;
mod iteration_log;
mod launch_timer;
mod library;
mod recording;
mod span;
mod stopwatch;
mod stream;
mod tasks;
mod timer;
mod timer_errors;

use pyo3::prelude::*;

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    library::load(
        &module.filename()?.extract::<std::path::PathBuf>()?.with_file_name(tickline_cli::LIBRARY_NAME),
    )?;
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    analysis::add_to(module)?;
    bench::add_to(module)?;
    clock::add_to(module)?;
    command::add_to(module)?;
    device_range::add_to(module)?;
    events::add_to(module)?;
    iteration_log::add_to(module)?;
    launch_timer::add_to(module)?;
    recording::add_to(module)?;
    span::add_to(module)?;
    stopwatch::add_to(module)?;
    timer::add_to(module)?;
    timer_errors::add_to(module)?;
    span::shortcut::add_to(module)?;
    Ok(())
}
