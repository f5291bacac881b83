//! A range's arguments as C takes them, with the texts that they point to.

#![allow(unsafe_code)]

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyString};
use pyo3::{IntoPyObjectExt, ffi};
use tickline_core::MAX_TEXT_BYTES;
use tickline_core::abi::*;

use crate::library::{Arg, text};

/// What an [`Arg`] points to.
struct Texts {
    keyword: Py<PyString>,
    _key: std::ffi::CString,
    /// Terminated, if the value is text.
    value: Vec<u8>,
}

#[derive(Default)]
pub struct Args {
    list: Vec<Arg>,
    texts: Vec<Texts>,
}

// SAFETY: the pointers are into `texts`.
unsafe impl Send for Args {}
// SAFETY: as above.
unsafe impl Sync for Args {}

impl Args {
    #[inline(always)]
    pub fn list(&self) -> &[Arg] {
        &self.list
    }

    #[inline(always)]
    pub fn has_keyword_at(&self, index: usize, keyword: *mut ffi::PyObject) -> bool {
        self.texts.get(index).is_some_and(|texts| texts.keyword.as_ptr() == keyword)
    }

    pub fn add(&mut self, keyword: &Bound<'_, PyString>, value: &Bound<'_, PyAny>) -> PyResult<()> {
        let key = text(keyword)?;
        self.list.push(Arg {
            key: key.as_ptr(),
            kind: TICKLINE_ARG_INT,
            value: tickline_value { integer: 0 },
        });
        self.texts.push(Texts { keyword: keyword.clone().unbind(), _key: key, value: Vec::new() });
        self.set(self.list.len() - 1, value)
    }

    /// It may run the program's Python, as for a NumPy number.
    pub fn set(&mut self, index: usize, value: &Bound<'_, PyAny>) -> PyResult<()> {
        if self.set_plain(index, value).is_some() {
            return Ok(());
        }
        let number = if let Ok(string) = value.cast::<PyString>() {
            self.set_text(index, text(string)?.as_bytes());
            return Ok(());
        } else if let Ok(natural) = value.extract::<u64>() {
            (TICKLINE_ARG_UINT, tickline_value { natural })
        } else if let Ok(integer) = value.extract::<i64>() {
            (TICKLINE_ARG_INT, tickline_value { integer })
        } else if let Ok(real) = value.extract::<f64>() {
            (TICKLINE_ARG_DOUBLE, tickline_value { real })
        } else {
            let (key, found) = (self.texts[index].keyword.bind(value.py()), value.get_type().name()?);
            return Err(PyTypeError::new_err(format!(
                "the argument {key} must be a number or text, not {found}"
            )));
        };
        (self.list[index].kind, self.list[index].value) = number;
        Ok(())
    }

    /// The usual case of [`Self::set`], which runs no Python and leaves no error.
    #[inline(always)]
    pub fn set_plain(&mut self, index: usize, value: &Bound<'_, PyAny>) -> Option<()> {
        let raw = value.as_ptr();
        // SAFETY: each function is given an object of its type. A string keeps its UTF-8 while it lives.
        let number = unsafe {
            if ffi::PyLong_CheckExact(raw) != 0 {
                let mut overflow = 0;
                let integer = ffi::PyLong_AsLongLongAndOverflow(raw, &mut overflow);
                let kind = if integer < 0 { TICKLINE_ARG_INT } else { TICKLINE_ARG_UINT };
                (overflow == 0).then_some((kind, tickline_value { integer }))?
            } else if ffi::PyFloat_CheckExact(raw) != 0 {
                (TICKLINE_ARG_DOUBLE, tickline_value { real: ffi::PyFloat_AsDouble(raw) })
            } else if ffi::PyBool_Check(raw) != 0 {
                (TICKLINE_ARG_BOOL, tickline_value { integer: (raw == ffi::Py_True()).into() })
            } else if ffi::PyUnicode_CheckExact(raw) != 0 {
                let mut length = 0;
                let start = ffi::PyUnicode_AsUTF8AndSize(raw, &mut length);
                if start.is_null() {
                    ffi::PyErr_Clear();
                    return None;
                }
                let bytes = std::slice::from_raw_parts(start.cast(), length as usize);
                return (!bytes.contains(&0)).then(|| self.set_text(index, bytes));
            } else {
                return None;
            }
        };
        (self.list[index].kind, self.list[index].value) = number;
        Some(())
    }

    /// It keeps a character too many, so that the recorder cuts the text and counts that it did.
    fn set_text(&mut self, index: usize, text: &[u8]) {
        let kept = &mut self.texts[index].value;
        kept.clear();
        kept.extend_from_slice(&text[..text.len().min(MAX_TEXT_BYTES + char::MAX_LEN_UTF8)]);
        kept.push(0);
        self.list[index].kind = TICKLINE_ARG_TEXT;
        self.list[index].value = tickline_value { text: kept.as_ptr().cast() };
    }

    /// Values that would be recorded alike.
    pub fn to_dict<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let all = PyDict::new(py);
        for (Arg { kind, value, .. }, texts) in self.list.iter().zip(&self.texts) {
            // SAFETY: the kind says which field is set.
            let value = unsafe {
                match *kind {
                    TICKLINE_ARG_INT => value.integer.into_bound_py_any(py),
                    TICKLINE_ARG_UINT => value.natural.into_bound_py_any(py),
                    TICKLINE_ARG_DOUBLE => value.real.into_bound_py_any(py),
                    TICKLINE_ARG_BOOL => PyBool::new(py, value.integer != 0).into_bound_py_any(py),
                    _ => String::from_utf8_lossy(&texts.value[..texts.value.len() - 1]).into_bound_py_any(py),
                }
            };
            all.set_item(&texts.keyword, value?)?;
        }
        Ok(all)
    }
}
