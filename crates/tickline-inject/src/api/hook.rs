//! The hook that passes ranges on to the program's own functions.

use std::ffi::{CStr, c_char, c_void};

use tickline_core::hook::{self, Side};

/// Hears of a range's begin or end. It must not throw. The texts last for the call, and the default domain's is empty.
pub type tickline_range_function =
    Option<unsafe extern "C" fn(data: *mut c_void, name: *const c_char, domain: *const c_char)>;

/// Calls `begin` and `end` with `data` for each of this API's scoped ranges, on the range's thread, whether or
/// not anything records. The calls nest, and ranges that the functions make with this API are ignored.
///
/// With both null, there is no hook from now on. A range that ends does so in the hook in which it began, so
/// `data` must last that long. One that its thread leaves open, or that a child has from a fork, has no end.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickline_set_range_hook(
    begin: tickline_range_function,
    end: tickline_range_function,
    data: *mut c_void,
) {
    let data = data as usize;
    let function = move |side, name: &CStr, domain: &CStr| {
        if let Some(function) = if side == Side::Begin { begin } else { end } {
            // SAFETY: the function and its data are the program's own pair, and the texts outlast the call.
            unsafe { function(data as *mut c_void, name.as_ptr(), domain.as_ptr()) }
        }
    };
    hook::set(begin.or(end).map(|_| Box::new(function) as _));
}
