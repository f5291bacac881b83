//! Events other than `with` ranges, and the switches that programs have.

#![allow(unsafe_code)]

use pyo3::prelude::*;
use pyo3::types::PyString;

use crate::library::{self, text};

type Str<'a, 'py> = &'a Bound<'py, PyString>;

/// Begins a range that lasts until this thread's matching `pop` in the same domain.
#[pyfunction]
#[pyo3(signature = (name, /, *, domain = None))]
fn push(name: Str, domain: Option<Str>) -> PyResult<()> {
    let (library, name) = (library::get(), text(name)?);
    // SAFETY: the text is terminated, and outlives the call.
    unsafe { (library.push)(library.domain(domain)?, name.as_ptr()) };
    Ok(())
}

/// Ends the range that this thread pushed last in `domain`. A surplus pop is counted and changes nothing.
#[pyfunction]
#[pyo3(signature = (*, domain = None))]
fn pop(domain: Option<Str>) -> PyResult<()> {
    library::get().domain(domain).map(|domain| (library::get().pop)(domain))
}

/// Records the value that the counter called `name` has from now on.
#[pyfunction]
#[pyo3(signature = (name, value, *, domain = None))]
fn counter(name: Str, value: f64, domain: Option<Str>) -> PyResult<()> {
    let library = library::get();
    let (name, domain) = (text(name)?, library.domain(domain)?);
    if (library.is_listening)() {
        (library.counter)(library.site(domain, &name), value);
    }
    Ok(())
}

/// Begins step `number` for the whole process. From then on, an optimizer's steps count for nothing.
#[pyfunction]
fn step(number: u64) {
    (library::get().step)(number);
}

/// As `step`, for a loop that has no number at hand: it ends the current step. Step 0 begins with the recording.
#[pyfunction]
fn next_step() {
    (library::get().next_step)();
}

/// Stops keeping new events, in the whole process. Ranges that have begun are still kept to their end.
#[pyfunction]
fn pause() {
    (library::get().pause)();
}

/// Undoes `pause`.
#[pyfunction]
fn resume() {
    (library::get().resume)();
}

/// Whether a range begun now would be kept.
#[pyfunction]
fn is_recording() -> bool {
    (library::get().is_recording)()
}

/// Names this thread in recordings.
#[pyfunction]
fn set_thread_name(name: Str) -> PyResult<()> {
    // SAFETY: the text is terminated, and outlives the call.
    text(name).map(|name| unsafe { (library::get().set_thread_name)(name.as_ptr()) })
}

pub fn add_to(module: &Bound<'_, PyModule>) -> PyResult<()> {
    let functions = [
        wrap_pyfunction!(push, module),
        wrap_pyfunction!(pop, module),
        wrap_pyfunction!(counter, module),
        wrap_pyfunction!(step, module),
        wrap_pyfunction!(next_step, module),
        wrap_pyfunction!(pause, module),
        wrap_pyfunction!(resume, module),
        wrap_pyfunction!(is_recording, module),
        wrap_pyfunction!(set_thread_name, module),
    ];
    functions.into_iter().try_for_each(|function| module.add_function(function?))
}
