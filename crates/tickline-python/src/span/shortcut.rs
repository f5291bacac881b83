//! `tickline.range`, which hands out a range that `_ranges.py` has kept if it can, and so allocates nothing.

#![allow(unsafe_code)]

use std::ffi::CString;
use std::ptr::null_mut;

use pyo3::ffi::{self, Py_ssize_t, PyMethodDefPointer, PyObject};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use super::reuse::{self, Call};
use super::with_statement::{Method, span_at};
use crate::tasks;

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
        let named = if keywords.is_null() { 0 } else { ffi::PyTuple_Size(keywords) as usize };
        let is_domain = || ffi::PyTuple_GetItem(keywords, 0) == reuse::domain_keyword(py);
        let kept = match (count, named) {
            (1, 0) => look_up(py, ffi::PyTuple_GetItem(state, 1), *arguments),
            (1, 1) if is_domain() => look_up(py, ffi::PyTuple_GetItem(state, 2), *arguments.add(1))
                .and_then(|names| look_up(py, names.as_ptr(), *arguments)),
            (1, _) => {
                let call = Call { keywords, values: std::slice::from_raw_parts(arguments.add(1), named) };
                let kept = look_up(py, ffi::PyTuple_GetItem(state, 3), *arguments);
                if let Some(range) = kept.and_then(|kept| call.refill_one_of(py, kept.as_ptr())) {
                    return range;
                }
                None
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
            if let Some(keywords) = keywords {
                for (index, keyword) in keywords.cast::<PyTuple>()?.iter_borrowed().enumerate() {
                    named.set_item(keyword, argument(count + index))?;
                }
            }
            let function = state.cast::<PyTuple>()?.get_item(0)?;
            function.call(PyTuple::new(py, (0..count).map(argument))?, Some(&named))
        };
        call().map(Bound::into_ptr).unwrap_or_else(|error: PyErr| {
            error.restore(py);
            null_mut()
        })
    })
}

/// Gives `tickline.range`: `function`, except that its name is first looked for in a table.
#[pyfunction]
fn with_shortcut<'py>(state: Bound<'py, PyTuple>) -> PyResult<Bound<'py, PyAny>> {
    let (function, ..): (Bound<PyAny>, Bound<PyDict>, Bound<PyDict>, Bound<PyDict>) = state.extract()?;
    let py = function.py();
    tasks::prepare(py)?;
    // The first call lets other threads run, which `range` must not while it has borrowed a kept range.
    reuse::domain_keyword(py);
    let text = py.import("inspect")?.call_method1("getdoc", (&function,))?;
    let doc = CString::new(format!("range(name=None, /, *, domain=None, **args)\n--\n\n{text}"))?;
    let (pointer, flags) =
        (PyMethodDefPointer { PyCFunctionFastWithKeywords: range }, ffi::METH_FASTCALL | ffi::METH_KEYWORDS);
    let method =
        Box::leak(Box::new(Method::new(c"range", pointer, flags, Box::leak(doc.into_boxed_c_str()))));
    method.bind(state.as_any())
}

pub fn add_to(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("REUSES_RANGES", reuse::IS_SAFE)?;
    module.add_function(wrap_pyfunction!(with_shortcut, module)?)
}
