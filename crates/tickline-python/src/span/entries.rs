//! The `with` statements that are inside a span.

#![allow(unsafe_code)]

use pyo3::Python;

use super::Begun;

/// Who has entered a range: a thread, and the task on it or zero.
#[derive(Clone, Copy, PartialEq)]
pub struct Owner {
    pub thread: usize,
    pub task: usize,
}

/// Oldest first.
type List = Vec<(Owner, Begun)>;

#[derive(Default)]
pub struct Entries(
    #[cfg(Py_GIL_DISABLED)] std::sync::Mutex<List>,
    #[cfg(not(Py_GIL_DISABLED))] std::cell::RefCell<List>,
);

#[cfg(not(Py_GIL_DISABLED))]
// SAFETY: only `with` touches it, with Python's lock held. This build does not load where there is no such lock.
unsafe impl Sync for Entries {}

impl Entries {
    /// `work` calls no Python.
    #[inline(always)]
    pub fn with<R>(&self, _: Python<'_>, work: impl FnOnce(&mut List) -> R) -> R {
        #[cfg(Py_GIL_DISABLED)]
        return work(&mut self.0.lock().unwrap_or_else(std::sync::PoisonError::into_inner));
        #[cfg(not(Py_GIL_DISABLED))]
        work(&mut self.0.borrow_mut())
    }
}
