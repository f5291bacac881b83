//! `with tickline.range("x")`: three calls, written against Python's C API so that none allocates.

#![allow(unsafe_code)]

use std::ffi::{CStr, CString};
use std::ptr::null_mut;

use pyo3::ffi::{self, Py_ssize_t, PyMethodDef, PyMethodDefPointer, PyObject};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use super::entries::{Entries, Owner};
use super::{Begun, Span, this_thread};
use crate::library;
use crate::tasks::{self, current_task};

/// # Safety
/// The thread is attached to Python, and `object` is a span.
#[inline(always)]
unsafe fn span_at<'a>(object: *mut PyObject) -> (Python<'a>, &'a Span) {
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

/// # Safety
/// `table` is a dictionary and `key` an object. With a GIL, the result is used only until Python runs again.
#[inline(always)]
unsafe fn look_up(py: Python<'_>, table: *mut PyObject, key: *mut PyObject) -> Option<Found<'_>> {
    // SAFETY: the caller's promise. Looking up a `str` runs no Python.
    unsafe {
        if ffi::PyUnicode_CheckExact(key) == 0 {
            return None;
        }
        #[cfg(Py_GIL_DISABLED)]
        return Borrowed::from_ptr(py, table)
            .cast_unchecked::<PyDict>()
            .get_item(Borrowed::from_ptr(py, key))
            .ok()?;
        #[cfg(not(Py_GIL_DISABLED))]
        Borrowed::from_ptr_or_opt(py, ffi::PyDict_GetItemWithError(table, key))
    }
}

/// Without a GIL, another thread may empty a table at any moment.
#[cfg(Py_GIL_DISABLED)]
type Found<'py> = Bound<'py, PyAny>;
#[cfg(not(Py_GIL_DISABLED))]
type Found<'py> = Borrowed<'py, 'py, PyAny>;

/// `state` is the tuple that `with_shortcut` was given.
unsafe extern "C" fn range(
    state: *mut PyObject,
    arguments: *const *mut PyObject,
    count: Py_ssize_t,
    keywords: *mut PyObject,
) -> *mut PyObject {
    // SAFETY: Python gives `count` arguments and then one for each keyword. The tables are as `_ranges.py` has them.
    unsafe {
        let py = Python::assume_attached();
        let is_domain = || {
            ffi::PyUnicode_CompareWithASCIIString(ffi::PyTuple_GetItem(keywords, 0), c"domain".as_ptr()) == 0
        };
        let kept = match count {
            1 if keywords.is_null() => look_up(py, ffi::PyTuple_GetItem(state, 1), *arguments),
            1 if ffi::PyTuple_Size(keywords) == 1 && is_domain() => {
                look_up(py, ffi::PyTuple_GetItem(state, 2), *arguments.add(1))
                    .and_then(|names| look_up(py, names.as_ptr(), *arguments))
            }
            _ => None,
        };
        if let Some(kept) = kept
            && span_at(ffi::PyTuple_GetItem(kept.as_ptr(), 1))
                .1
                .entries
                .with(py, |entries| entries.is_empty())
        {
            return ffi::Py_NewRef(ffi::PyTuple_GetItem(kept.as_ptr(), 0));
        }
        call_function(state, arguments, count as usize, keywords)
    }
}

#[cold]
unsafe fn call_function(
    state: *mut PyObject,
    arguments: *const *mut PyObject,
    count: usize,
    keywords: *mut PyObject,
) -> *mut PyObject {
    Python::attach(|py| {
        // SAFETY: as in `range`.
        let argument = |index| unsafe { Borrowed::from_ptr(py, *arguments.add(index)) };
        // SAFETY: as in `range`.
        let (state, keywords) =
            unsafe { (Borrowed::from_ptr(py, state), Borrowed::from_ptr_or_opt(py, keywords)) };
        let call = || {
            let named = PyDict::new(py);
            for (index, keyword) in keywords.iter().flat_map(|names| names.try_iter()).flatten().enumerate() {
                named.set_item(keyword?, argument(count + index))?;
            }
            state.get_item(0)?.call(PyTuple::new(py, (0..count).map(argument))?, Some(&named))
        };
        call().map(Bound::into_ptr).unwrap_or_else(|error: PyErr| {
            error.restore(py);
            null_mut()
        })
    })
}

struct Method(PyMethodDef);

// SAFETY: it points to static texts and functions, and Python only reads it.
unsafe impl Sync for Method {}

impl Method {
    const fn new(name: &'static CStr, function: PyMethodDefPointer, flags: i32, doc: &'static CStr) -> Self {
        Self(PyMethodDef { ml_name: name.as_ptr(), ml_meth: function, ml_flags: flags, ml_doc: doc.as_ptr() })
    }

    fn bind<'py>(&'static self, to: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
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

/// Gives `tickline.range`: `function`, except that a name without arguments is first looked for in a table.
#[pyfunction]
fn with_shortcut<'py>(state: Bound<'py, PyTuple>) -> PyResult<Bound<'py, PyAny>> {
    let (function, _kept, _by_domain): (Bound<PyAny>, Bound<PyDict>, Bound<PyDict>) = state.extract()?;
    let py = function.py();
    tasks::prepare(py)?;
    let text = py.import("inspect")?.call_method1("getdoc", (&function,))?;
    let doc = CString::new(format!("range(name=None, /, *, domain=None, **args)\n--\n\n{text}"))?;
    let (pointer, flags) =
        (PyMethodDefPointer { PyCFunctionFastWithKeywords: range }, ffi::METH_FASTCALL | ffi::METH_KEYWORDS);
    let method =
        Box::leak(Box::new(Method::new(c"range", pointer, flags, Box::leak(doc.into_boxed_c_str()))));
    method.bind(state.as_any())
}

pub fn add_to(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(with_shortcut, module)?)
}
