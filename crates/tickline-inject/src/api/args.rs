//! Typed arguments.

use std::ffi::{CStr, c_char};

use arrayvec::ArrayVec;
use tickline::Value;
use tickline::internal::{self, Arg, Tally};

use crate::c_names;

/// The most arguments that one call takes. Further ones are left out, and that is counted.
pub const TICKLINE_MAX_ARGS: usize = 64;

/// `value.integer` is set.
pub const TICKLINE_ARG_INT: u32 = 0;
/// `value.natural` is set.
pub const TICKLINE_ARG_UINT: u32 = 1;
/// `value.real` is set.
pub const TICKLINE_ARG_DOUBLE: u32 = 2;
/// `value.integer` is set, to zero for false.
pub const TICKLINE_ARG_BOOL: u32 = 3;
/// `value.text` is set.
pub const TICKLINE_ARG_TEXT: u32 = 4;

/// The value of an argument.
#[repr(C)]
#[derive(Clone, Copy)]
pub union tickline_value {
    pub integer: i64,
    pub natural: u64,
    pub real: f64,
    pub text: *const c_char,
}

/// An argument of an event. Its texts are copied during the call.
#[repr(C)]
pub struct tickline_arg {
    /// Its name, in UTF-8. The text under "label" is shown in place of the event's name.
    pub key: *const c_char,
    /// One of `TICKLINE_ARG_*`.
    pub kind: u32,
    pub value: tickline_value,
}

impl tickline_arg {
    unsafe fn read(&self) -> Option<Arg<'_>> {
        // SAFETY: texts are null or terminated, and `kind` says which field is set.
        unsafe {
            let value: Value = match self.kind {
                TICKLINE_ARG_INT => self.value.integer.into(),
                TICKLINE_ARG_UINT => self.value.natural.into(),
                TICKLINE_ARG_DOUBLE => self.value.real.into(),
                TICKLINE_ARG_BOOL => (self.value.integer != 0).into(),
                TICKLINE_ARG_TEXT => c_names::bytes(self.value.text).into(),
                _ => return None,
            };
            Some((CStr::from_ptr(self.key.as_ref()?).to_str().ok()?, value))
        }
    }
}

/// Gives `store` the `count` arguments at `args`. Those that cannot be read are counted.
#[inline(never)]
pub unsafe fn with<R>(args: *const tickline_arg, count: usize, store: impl FnOnce(&[Arg<'_>]) -> R) -> R {
    // SAFETY: the pointer is null or to that many arguments.
    let given = if args.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(args, count) } };
    // SAFETY: each is filled in as the header says.
    let readable = given.iter().filter_map(|arg| unsafe { arg.read() });
    let read: ArrayVec<_, TICKLINE_MAX_ARGS> = readable.take(TICKLINE_MAX_ARGS).collect();
    if read.len() < count {
        internal::tally(Tally::Cut);
    }
    store(&read)
}
