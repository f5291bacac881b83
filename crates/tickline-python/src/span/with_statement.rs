//! A range's `__enter__` and `__exit__`, written against Python's C API so that neither allocates.

#![allow(unsafe_code)]

use std::ffi::CStr;
use std::ptr::null_mut;

use pyo3::ffi::{self, Py_ssize_t, PyMethodDef, PyMethodDefPointer, PyObject};
use pyo3::prelude::*;

use super::entries::{Entries, Owner};
use super::{Begun, Span, this_thread};
use crate::library;
use crate::tasks::current_task;

/// # Safety
/// The thread is attached to Python, and `object` is a span.
#[inline(always)]
pub unsafe fn span_at<'a>(object: *mut PyObject) -> (Python<'a>, &'a Span) {
    // SAFETY: the caller's promise.
    unsafe {
        let py = Python::assume_attached();
        (py, Borrowed::from_ptr(py, object).cast_unchecked::<Span>().get())
    }
}

unsafe extern "C" fn enter(span: *mut PyObject, _: *mut PyObject) -> *mut PyObject {
    // SAFETY: `methods` binds this function to a span.
    let ((py, span), library) = (unsafe { span_at(span) }, library::get());
    let listening = (library.is_listening)();
    let (task, suspends) = if listening { current_task(py) } else { (0, false) };
    let owner = Owner { thread: this_thread(), task };
    let begun = match (listening, suspends) {
        (false, _) => Begun::Unrecorded,
        (true, false) => span.open_scoped(library),
        (true, true) => span.open_async(library),
    };
    span.entries.with(py, |entries| entries.push((owner, begun)));
    py.None().into_ptr()
}

unsafe extern "C" fn exit(span: *mut PyObject, _: *mut *mut PyObject, _: Py_ssize_t) -> *mut PyObject {
    // SAFETY: `methods` binds this function to a span.
    let ((py, span), library) = (unsafe { span_at(span) }, library::get());
    let only = span.entries.with(py, |entries| if entries.len() == 1 { entries.pop() } else { None });
    match only.or_else(|| take_own(py, &span.entries)) {
        Some((_, begun)) => begun.end(library),
        None => (library.private_unmatched_end)(),
    }
    py.None().into_ptr()
}

/// A generator may be closed by another task or thread than the one that ran it, so that is the last resort.
#[cold]
fn take_own(py: Python<'_>, entries: &Entries) -> Option<(Owner, Begun)> {
    let (thread, (task, _)) = (this_thread(), current_task(py));
    entries.with(py, |entries| {
        let latest_of = |task| entries.iter().rposition(|(owner, _)| *owner == Owner { thread, task });
        let index = latest_of(task).or_else(|| latest_of(0)).or(entries.len().checked_sub(1))?;
        Some(entries.remove(index))
    })
}

pub struct Method(PyMethodDef);

// SAFETY: it points to static texts and functions, and Python only reads it.
unsafe impl Sync for Method {}

impl Method {
    pub const fn new(
        name: &'static CStr,
        function: PyMethodDefPointer,
        flags: i32,
        doc: &'static CStr,
    ) -> Self {
        Self(PyMethodDef { ml_name: name.as_ptr(), ml_meth: function, ml_flags: flags, ml_doc: doc.as_ptr() })
    }

    pub fn bind<'py>(&'static self, to: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let definition = (&raw const self.0).cast_mut();
        // SAFETY: the definition is static, and the function takes its own reference to `to`.
        unsafe {
            Bound::from_owned_ptr_or_err(to.py(), ffi::PyCFunction_NewEx(definition, to.as_ptr(), null_mut()))
        }
    }
}

pub fn methods<'py>(span: &Bound<'py, Span>) -> PyResult<(Bound<'py, PyAny>, Bound<'py, PyAny>)> {
    static ENTER: Method =
        Method::new(c"__enter__", PyMethodDefPointer { PyCFunction: enter }, ffi::METH_NOARGS, c"");
    static EXIT: Method =
        Method::new(c"__exit__", PyMethodDefPointer { PyCFunctionFast: exit }, ffi::METH_FASTCALL, c"");
    Ok((ENTER.bind(span)?, EXIT.bind(span)?))
}
