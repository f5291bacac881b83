//! A name with its domain and arguments, and the ranges that are begun from it.

#![allow(unsafe_code)]

mod args;
mod entries;
mod reuse;
pub mod shortcut;
mod with_statement;

use std::cell::UnsafeCell;
use std::ffi::CString;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};

use args::Args;
use entries::Entries;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString, PyTuple};
use tickline_core::os::thread::handle as this_thread;

use crate::library::{self, Domain, Library, text};

/// A range that has begun, or that was not recorded.
#[derive(Clone, Copy, Default)]
pub enum Begun {
    #[default]
    Unrecorded,
    Scoped {
        token: u64,
        thread: usize,
    },
    Async {
        id: u64,
    },
}

impl Begun {
    /// A scoped range that has moved to another thread, as in a generator, cannot end. It stays open.
    #[inline(always)]
    pub fn end(self, library: &Library) {
        match self {
            Self::Unrecorded => {}
            Self::Scoped { token, thread } if thread == this_thread() => (library.end)(token),
            Self::Scoped { .. } => (library.private_unmatched_end)(),
            Self::Async { id } => (library.async_end)(id),
        }
    }
}

#[pyclass(frozen, module = "tickline._native")]
pub struct Span {
    name: CString,
    domain: Domain,
    domain_name: Option<Py<PyString>>,
    args: UnsafeCell<Args>,
    /// Zero until an event needs it, so that names cost the recorder nothing while nothing records.
    site: AtomicU32,
    entries: Entries,
}

// SAFETY: the arguments change only in `reuse`, while nothing else can reach the span.
unsafe impl Sync for Span {}

impl Span {
    #[inline(always)]
    fn args(&self) -> &Args {
        // SAFETY: see `Sync`.
        unsafe { &*self.args.get() }
    }

    #[inline(always)]
    fn site(&self, library: &Library) -> u32 {
        if self.site.load(Ordering::Relaxed) == 0 {
            self.site.store(library.site(self.domain, &self.name), Ordering::Relaxed);
        }
        self.site.load(Ordering::Relaxed)
    }

    #[inline(always)]
    pub fn open_scoped(&self, library: &Library) -> Begun {
        let (thread, site) = (this_thread(), self.site(library));
        let token = match self.args().list() {
            [] => (library.begin)(site),
            // SAFETY: the arguments and their texts live as long as `self`.
            args => unsafe { (library.begin_with)(site, args.as_ptr(), args.len()) },
        };
        Begun::Scoped { token, thread }
    }

    pub fn open_async(&self, library: &Library) -> Begun {
        let args = self.args().list();
        // SAFETY: as above.
        Begun::Async { id: unsafe { (library.async_begin)(self.site(library), args.as_ptr(), args.len()) } }
    }
}

fn listening() -> Option<&'static Library> {
    Some(library::get()).filter(|library| (library.is_listening)())
}

#[pymethods]
impl Span {
    #[new]
    fn new(
        name: &Bound<'_, PyAny>,
        domain: Option<&Bound<'_, PyAny>>,
        args: &Bound<'_, PyDict>,
    ) -> PyResult<Self> {
        fn string<'a, 'py>(what: &str, value: &'a Bound<'py, PyAny>) -> PyResult<&'a Bound<'py, PyString>> {
            let found = || value.get_type().name().map(|name| name.to_string()).unwrap_or_default();
            value.cast().map_err(|_| PyTypeError::new_err(format!("{what} must be a str, not {}", found())))
        }
        let name = text(string("the name", name)?)?;
        let domain = domain.map(|domain| string("the domain", domain)).transpose()?;
        let mut read = Args::default();
        args.iter().try_for_each(|(key, value)| read.add(string("a key", &key)?, &value))?;
        Ok(Self {
            name,
            domain: library::get().domain(domain)?,
            domain_name: domain.map(|domain| domain.clone().unbind()),
            args: read.into(),
            site: AtomicU32::new(0),
            entries: Entries::default(),
        })
    }

    fn arguments<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        self.args().to_dict(py)
    }

    fn begin(&self) -> OpenRange {
        OpenRange(listening().map(|library| self.open_scoped(library)).unwrap_or_default().into())
    }

    fn begin_async(&self) -> OpenRange {
        OpenRange(listening().map(|library| self.open_async(library)).unwrap_or_default().into())
    }

    fn mark(&self) {
        if let Some(library) = listening() {
            let args = self.args().list();
            // SAFETY: the arguments and their texts live as long as `self`.
            unsafe { (library.mark)(self.site(library), args.as_ptr(), args.len()) };
        }
    }

    /// `__enter__` and `__exit__`, already bound.
    fn context_methods<'py>(this: &Bound<'py, Self>) -> PyResult<(Bound<'py, PyAny>, Bound<'py, PyAny>)> {
        with_statement::methods(this)
    }
}

/// A range that has begun. Call `end`, or use it in a `with` statement; otherwise it is listed as still open.
#[pyclass(frozen, module = "tickline")]
struct OpenRange(Mutex<Begun>);

#[pymethods]
impl OpenRange {
    #[new]
    fn unrecorded() -> Self {
        Self(Mutex::default())
    }

    /// Ends the range. A second call does nothing.
    fn end(&self) {
        if let Ok(mut begun) = self.0.lock() {
            std::mem::take(&mut *begun).end(library::get());
        }
    }

    fn __enter__(this: Py<Self>) -> Py<Self> {
        this
    }

    #[pyo3(signature = (*_exception))]
    fn __exit__(&self, _exception: &Bound<'_, PyTuple>) {
        self.end();
    }
}

pub fn add_to(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Span>()?;
    module.add_class::<OpenRange>()
}
