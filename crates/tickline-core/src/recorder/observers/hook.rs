//! Two functions of the program's, which hear of each scoped range's begin and end.

#![allow(unsafe_code)]

use std::ffi::CStr;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering};

use crate::recorder::{control, thread};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Begin,
    End,
}

type Function = dyn Fn(Side, &CStr, &CStr) + Send + Sync;

pub struct Hook(Box<Function>);

/// Null, or from a static reference. A hook is never freed, since a range may still have to end in it.
static CURRENT: AtomicPtr<Hook> = AtomicPtr::new(ptr::null_mut());

impl Hook {
    pub fn current() -> Option<&'static Self> {
        // SAFETY: see `CURRENT`.
        unsafe { CURRENT.load(Ordering::Acquire).as_ref() }
    }

    /// A panic of the program's must not pass for one of the recorder's, which would end the recording.
    pub fn tell(&self, side: Side, name: &CStr, domain: &CStr) {
        let _ = catch_unwind(AssertUnwindSafe(|| (self.0)(side, name, domain)));
    }
}

/// `function` gets the name and the domain of each range that begins from now on.
pub fn set(function: Option<Box<Function>>) {
    if crate::ENABLED {
        let hook = function.map_or(ptr::null_mut(), |function| Box::leak(Box::new(Hook(function))));
        CURRENT.store(hook, Ordering::Release);
        thread::enter(|_| control::lock().observers.update_gate());
    }
}
