//! Gives a kept range new values for its arguments, when its counts of references show that nobody has it.

#![allow(unsafe_code)]

use std::ptr::null_mut;

use pyo3::ffi::{self, PyObject};
use pyo3::intern;
use pyo3::prelude::*;

use super::Span;
use super::with_statement::span_at;

/// Without a GIL, another thread may take a range after its references are counted.
pub const IS_SAFE: bool = !cfg!(Py_GIL_DISABLED);

/// A kept range's tuple has the range, its span and its two methods. Only that tuple and the range itself refer to
/// the methods, and all of those to the span.
const UNUSED_COUNTS: [isize; 4] = [1, 4, 2, 2];

/// Keywords in source code are interned, so their addresses tell them apart. Others only miss the shortcut.
#[inline(always)]
pub fn domain_keyword(py: Python<'_>) -> *mut PyObject {
    intern!(py, "domain").as_ptr()
}

/// The keywords of a call of `tickline.range`. Both fields are Python's, and live.
pub struct Call<'a> {
    /// A tuple that is as long as `values`.
    pub keywords: *mut PyObject,
    pub values: &'a [*mut PyObject],
}

impl Call<'_> {
    /// Which of the values is the domain, or else their count, if the call has the span's domain and keywords.
    #[inline(always)]
    unsafe fn place_of_domain(&self, py: Python<'_>, span: &Span) -> Option<usize> {
        let (mut place, mut matched) = (self.values.len(), 0);
        for index in 0..self.values.len() {
            // SAFETY: the tuple is that long.
            match unsafe { ffi::PyTuple_GetItem(self.keywords, index as isize) } {
                keyword if span.args().has_keyword_at(matched, keyword) => matched += 1,
                keyword if keyword == domain_keyword(py) => place = index,
                _ => return None,
            }
        }
        let none = py.None().into_bound(py);
        let given = self.values.get(place).copied().unwrap_or(none.as_ptr());
        let is_same = given == span.domain_name.as_ref().map_or(none.as_ptr(), Py::as_ptr);
        (is_same && matched == span.args().list().len()).then_some(place)
    }

    /// A new reference to one of the `kept` ranges, now with this call's values, or null with an error set.
    ///
    /// # Safety
    /// `kept` is a value of `_kept_with_arguments`.
    #[inline(always)]
    pub unsafe fn refill_one_of(&self, py: Python<'_>, kept: *mut PyObject) -> Option<*mut PyObject> {
        if !IS_SAFE {
            return None;
        }
        // SAFETY: the caller's promise. No Python runs until the range has our reference. That keeps the span alive
        // and keeps any other call from taking it, so nothing else can reach its arguments.
        unsafe {
            for index in 0..ffi::PyTuple_Size(kept) {
                let tuple = ffi::PyTuple_GetItem(kept, index);
                let part = |place| ffi::PyTuple_GetItem(tuple, place);
                let range = part(0);
                if ffi::Py_REFCNT(range) != UNUSED_COUNTS[0] {
                    continue;
                }
                let parts = [range, part(1), part(2), part(3)];
                let (_, span) = span_at(parts[1]);
                if parts.map(|part| ffi::Py_REFCNT(part)) == UNUSED_COUNTS
                    && span.entries.with(py, |entries| entries.is_empty())
                    && let Some(domain) = self.place_of_domain(py, span)
                {
                    let range = Bound::from_borrowed_ptr(py, range);
                    return Some(if self.refill(py, span, domain) { range.into_ptr() } else { null_mut() });
                }
            }
        }
        None
    }

    /// # Safety
    /// Nothing else can reach the span.
    #[inline(always)]
    unsafe fn refill(&self, py: Python<'_>, span: &Span, domain: usize) -> bool {
        let values = self.values.iter().enumerate().filter(|&(place, _)| place != domain);
        values.enumerate().all(|(index, (_, &value))| {
            // SAFETY: the caller's promise, and the value is alive.
            let (args, value) = unsafe { (&mut *span.args.get(), Borrowed::from_ptr(py, value)) };
            args.set_plain(index, &value).is_some()
                || Python::attach(|py| args.set(index, &value).map_err(|error| error.restore(py)).is_ok())
        })
    }
}
