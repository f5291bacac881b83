//! Starting and finishing a recording. `_recording.py` checks the arguments and adds the hooks.

#![allow(unsafe_code)]

use std::collections::HashMap;
use std::ffi::{CStr, CString, OsStr, OsString, c_void};
use std::ptr::null_mut;
use std::sync::atomic::AtomicPtr;
use std::sync::{Mutex, PoisonError};

use pyo3::prelude::*;
use tickline::Schedule;
use tickline_cli::hooks::{self, Hooks, Wishes};

use crate::library::{self, Options};

/// If it is never finished, it runs until the process ends.
#[pyclass(frozen, module = "tickline._native")]
struct Recording {
    /// Null once finished. The lock keeps a flush and the finish apart.
    handle: Mutex<AtomicPtr<c_void>>,
    #[pyo3(get)]
    folder: OsString,
}

#[pymethods]
impl Recording {
    #[new]
    fn start(
        folder: OsString,
        if_exists: u32,
        on_full: u32,
        buffer_size: u64,
        schedule: [u64; 3],
        max_size: u64,
    ) -> PyResult<Self> {
        let (library, folder, mut handle) =
            (library::get(), CString::new(folder.into_encoded_bytes())?, null_mut());
        let [skip_steps, record_steps, repeat] = schedule;
        let options = Options {
            size: size_of::<Options>(),
            if_exists,
            on_full,
            buffer_size,
            skip_steps,
            record_steps,
            repeat,
            max_size,
        };
        // SAFETY: the texts are terminated, and the handle is live after a success.
        unsafe {
            library.check((library.recording_start)(folder.as_ptr(), &options, &mut handle))?;
            let folder = CStr::from_ptr((library.recording_folder)(handle));
            let folder = tickline_core::os::path_of(folder.to_bytes()).unwrap_or_default().into();
            Ok(Self { handle: Mutex::new(handle.into()), folder })
        }
    }

    fn flush(&self) -> PyResult<()> {
        let mut locked = self.handle.lock().unwrap_or_else(PoisonError::into_inner);
        let (library, handle) = (library::get(), *locked.get_mut());
        // SAFETY: a handle that is not null is live.
        let status = (!handle.is_null()).then(|| unsafe { (library.recording_flush)(handle) });
        drop(locked);
        status.map_or(Ok(()), |status| library.check(status))
    }

    fn finish(&self, py: Python<'_>) -> PyResult<()> {
        let (library, handle) = (
            library::get(),
            std::mem::take(&mut *self.handle.lock().unwrap_or_else(PoisonError::into_inner)),
        );
        // SAFETY: the handle is null or live, and nothing else has it now.
        py.detach(|| library.check(unsafe { (library.recording_finish)(handle.into_inner()) }))
    }
}

#[pyfunction]
fn numbered_folder(number: u64) -> OsString {
    tickline_core::numbered_folder(number).into()
}

#[pyfunction]
fn schedule_text(skip: u64, record: u64, repeat: Option<u64>) -> String {
    tickline_core::schedule_text(repeat.into_iter().fold(Schedule::new(skip, record), Schedule::repeat))
}

#[pyfunction]
fn has_recording() -> bool {
    (library::get().private_has_recording)()
}

#[pyfunction]
fn library_path() -> &'static OsStr {
    library::get().path.as_os_str()
}

/// What has libraries and child processes join the current recording. Hooks left out are noted in it.
#[pyfunction]
fn hook_variables(
    shapes: bool,
    modules: bool,
    lines: bool,
    memory: bool,
) -> PyResult<HashMap<&'static str, OsString>> {
    let library = library::get();
    let hooks = Hooks::new(
        &std::path::absolute(&library.path)?,
        Wishes { shapes, modules, lines, memory, give_way: true, ..Wishes::default() },
    );
    hooks.notes.into_iter().try_for_each(|text| note("hook_left_out", text))?;
    Ok(hooks.variables.into_iter().collect())
}

/// The variable that goes with `variables`, so that a recording inside this one does not take its options.
#[pyfunction]
fn options_listing(variables: HashMap<OsString, OsString>) -> (&'static str, String) {
    hooks::options::listing(variables.iter().map(|(name, value)| (&**name, &**value)))
}

/// What undoes the options that an outer recording has put in the environment.
#[pyfunction]
fn outer_options_undone() -> HashMap<&'static str, Option<String>> {
    hooks::options::undoing().into_iter().collect()
}

/// Adds a sentence to the recording's health.
#[pyfunction]
fn note(code: &str, text: String) -> PyResult<()> {
    let (code, text) = (CString::new(code)?, CString::new(text)?);
    // SAFETY: the texts are terminated, and outlive the call.
    unsafe { (library::get().private_note)(code.as_ptr(), text.as_ptr(), false) };
    Ok(())
}

pub fn add_to(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Recording>()?;
    module.add_function(wrap_pyfunction!(numbered_folder, module)?)?;
    module.add_function(wrap_pyfunction!(schedule_text, module)?)?;
    module.add_function(wrap_pyfunction!(has_recording, module)?)?;
    module.add_function(wrap_pyfunction!(library_path, module)?)?;
    module.add_function(wrap_pyfunction!(note, module)?)?;
    module.add_function(wrap_pyfunction!(options_listing, module)?)?;
    module.add_function(wrap_pyfunction!(outer_options_undone, module)?)?;
    module.add_function(wrap_pyfunction!(hook_variables, module)?)
}
