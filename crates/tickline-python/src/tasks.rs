//! Which asyncio task is running. It is asked for each range, and never imports asyncio itself.

#![allow(unsafe_code)]

use std::ptr::null_mut;

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyString};

struct Tasks {
    /// `sys.modules`, and asyncio's name in it.
    modules: Py<PyDict>,
    name: Py<PyString>,
    /// The function of `_tasks.py`.
    current: Py<PyAny>,
}

/// asyncio's `_get_running_loop`.
struct RunningLoop {
    function: Py<PyAny>,
    /// The C function inside it, which is much quicker to call, and its first argument.
    direct: Option<(ffi::PyCFunction, Py<PyAny>)>,
}

static TASKS: PyOnceLock<Tasks> = PyOnceLock::new();
static RUNNING_LOOP: PyOnceLock<RunningLoop> = PyOnceLock::new();

pub fn prepare(py: Python<'_>) -> PyResult<()> {
    let tasks = Tasks {
        modules: py.import("sys")?.getattr("modules")?.extract()?,
        name: PyString::intern(py, "asyncio").unbind(),
        current: py.import("tickline._tasks")?.getattr("current")?.unbind(),
    };
    let _ = TASKS.set(py, tasks);
    Ok(())
}

impl RunningLoop {
    #[inline(always)]
    fn once_imported(py: Python<'_>, tasks: &Tasks) -> Option<&'static Self> {
        // SAFETY: they are a dictionary and a `str`, whose lookup raises nothing.
        let is_imported =
            || unsafe { ffi::PyDict_Contains(tasks.modules.as_ptr(), tasks.name.as_ptr()) == 1 };
        RUNNING_LOOP.get(py).or_else(|| is_imported().then(|| Self::find(tasks))?)
    }

    /// It finds nothing while the import is under way, and no loop can be running then.
    #[cold]
    fn find(tasks: &Tasks) -> Option<&'static Self> {
        Python::attach(|py| {
            let asyncio = tasks.modules.bind(py).get_item(&tasks.name).ok()??;
            let function = asyncio.getattr("_get_running_loop").ok()?;
            let raw = function.as_ptr();
            // SAFETY: only a built-in function is asked for its flags and its C function.
            let direct = unsafe {
                (ffi::PyCFunction_Check(raw) != 0 && ffi::PyCFunction_GetFlags(raw) == ffi::METH_NOARGS)
                    .then(|| ffi::PyCFunction_GetFunction(raw))
            };
            let direct = direct.flatten().zip(function.getattr("__self__").ok().map(Bound::unbind));
            let _ = RUNNING_LOOP.set(py, Self { function: function.unbind(), direct });
            RUNNING_LOOP.get(py)
        })
    }

    #[inline(always)]
    fn exists(&self, py: Python<'_>) -> bool {
        let found = match &self.direct {
            // SAFETY: this is how Python calls a function that takes no arguments.
            Some((function, owner)) => unsafe {
                Bound::from_owned_ptr_or_err(py, function(owner.as_ptr(), null_mut()))
            },
            None => self.function.bind(py).call0(),
        };
        found.is_ok_and(|found| !found.is_none())
    }
}

/// The current task or zero, and whether others may run before the caller's `with` statement ends.
#[inline(always)]
pub fn current_task(py: Python<'_>) -> (usize, bool) {
    #[cold]
    fn in_a_loop(current: &Py<PyAny>) -> (usize, bool) {
        // Only a MemoryError can come of it, or a KeyboardInterrupt, which is then raised again.
        Python::attach(|py| {
            current.call0(py).and_then(|found| found.extract(py)).unwrap_or_else(|error| {
                if error.is_instance_of::<pyo3::exceptions::PyKeyboardInterrupt>(py) {
                    // SAFETY: the call has no requirement.
                    unsafe { ffi::PyErr_SetInterrupt() };
                }
                (0, false)
            })
        })
    }
    TASKS
        .get(py)
        .filter(|tasks| RunningLoop::once_imported(py, tasks).is_some_and(|running| running.exists(py)))
        .map_or((0, false), |tasks| in_a_loop(&tasks.current))
}
