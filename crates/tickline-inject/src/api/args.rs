//! Typed arguments.

use std::ffi::CStr;

use arrayvec::ArrayVec;
use tickline::Value;
pub use tickline_core::abi::tickline_arg;
use tickline_core::abi::*;
use tickline_core::{Arg, Tally};

use crate::c_names;

/// The most arguments that one call takes. Further ones are left out, and that is counted.
pub const TICKLINE_MAX_ARGS: usize = 64;

#[inline(always)]
unsafe fn read(arg: &tickline_arg) -> Option<Arg<'_>> {
    // SAFETY: texts are null or terminated, and `kind` says which field is set.
    unsafe {
        let value: Value = match arg.kind {
            TICKLINE_ARG_INT => arg.value.integer.into(),
            TICKLINE_ARG_UINT => arg.value.natural.into(),
            TICKLINE_ARG_DOUBLE => arg.value.real.into(),
            TICKLINE_ARG_BOOL => (arg.value.integer != 0).into(),
            TICKLINE_ARG_TEXT => c_names::bytes(arg.value.text).into(),
            _ => return None,
        };
        Some((CStr::from_ptr(arg.key.as_ref()?).to_str().ok()?, value))
    }
}

/// Gives `store` the `count` arguments at `args`. Those that cannot be read are counted.
#[inline(never)]
pub unsafe fn with<R>(args: *const tickline_arg, count: usize, store: impl FnOnce(&[Arg<'_>]) -> R) -> R {
    // SAFETY: the pointer is null or to that many arguments.
    let given = if args.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(args, count) } };
    // SAFETY: each is filled in as the header says.
    let readable = given.iter().filter_map(|arg| unsafe { read(arg) });
    // Filled in place, since `collect` would copy all of its room.
    let mut read = ArrayVec::<_, TICKLINE_MAX_ARGS>::new();
    readable.take(TICKLINE_MAX_ARGS).for_each(|arg| read.push(arg));
    if read.len() < count {
        tickline_core::tally(Tally::Cut);
    }
    store(&read)
}
