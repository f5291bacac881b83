//! Domains, sites and ranges.

use std::ffi::{CStr, c_char};

use tickline::Domain;
use tickline_core::{Site, Token};

use super::args::{self, tickline_arg};
use crate::c_names;
use crate::registry::domains;

/// A group of ranges, such as one library's. Tables show it as the category. Null is the default domain.
#[repr(transparent)]
pub struct tickline_domain(Domain);

/// A name and domain that have been looked up. It holds for the life of the process.
pub type tickline_site = u32;

/// A scoped range that has begun. Zero is one that is not being recorded.
pub type tickline_range = u64;

/// A start/end range that has begun. Zero is one that is not being recorded.
pub type tickline_async_range = u64;

#[inline(always)]
pub fn domain_of(handle: Option<&tickline_domain>) -> Domain {
    handle.map_or(Domain::DEFAULT, |domain| domain.0)
}

#[inline(always)]
unsafe fn sized<'a>(text: *const c_char, length: usize) -> &'a [u8] {
    // SAFETY: the pointer is null or to that many bytes.
    if text.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(text.cast(), length) } }
}

/// The domain called `name`. It lasts for the life of the process.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickline_domain_named(name: *const c_char) -> *const tickline_domain {
    // SAFETY: the name is null or terminated.
    let domain = unsafe { name.as_ref().and_then(|name| domains::create(CStr::from_ptr(name).to_bytes())) };
    domain.map_or(std::ptr::null(), |domain| std::ptr::from_ref(domain).cast())
}

/// The site of `name`, by its content.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickline_site_named(
    domain: Option<&tickline_domain>,
    name: *const c_char,
) -> tickline_site {
    // SAFETY: the name is null or terminated.
    unsafe { c_names::site(domain_of(domain), name) }.to_bits()
}

/// As `tickline_site_named`, for a name of `length` bytes that need not be terminated.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickline_site_sized(
    domain: Option<&tickline_domain>,
    name: *const c_char,
    length: usize,
) -> tickline_site {
    // SAFETY: the header's contract.
    Site::of(domain_of(domain), unsafe { sized(name, length) }).to_bits()
}

/// Makes a site that also has a place in the source. Each call makes another, so keep the result.
/// Zero is the site "(other)", for a name that could not be kept.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickline_site_at(
    domain: Option<&tickline_domain>,
    name: *const c_char,
    file: *const c_char,
    line: u32,
) -> tickline_site {
    // SAFETY: both texts are null or terminated.
    let (name, file) = unsafe { (c_names::bytes(name), file.as_ref().map(|file| CStr::from_ptr(file))) };
    Site::at(domain_of(domain), name, &file.unwrap_or_default().to_string_lossy(), line).to_bits()
}

/// Begins a scoped range. End it once, on the same thread.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_begin(site: tickline_site) -> tickline_range {
    tickline_core::listener().map_or(0, |listener| listener.range(Site::from_bits(site), None, &[]).to_bits())
}

/// As `tickline_begin`, with `count` arguments.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickline_begin_with(
    site: tickline_site,
    args: *const tickline_arg,
    count: usize,
) -> tickline_range {
    let Some(listener) = tickline_core::listener() else { return 0 };
    // SAFETY: the header's contract.
    unsafe { args::with(args, count, |args| listener.range(Site::from_bits(site), None, args).to_bits()) }
}

/// As `tickline_begin`, with a label of `length` bytes, which is recorded as its argument "label".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickline_begin_with_label(
    site: tickline_site,
    label: *const c_char,
    length: usize,
) -> tickline_range {
    let Some(listener) = tickline_core::listener() else { return 0 };
    // SAFETY: the header's contract.
    let label = unsafe { sized(label, length) };
    listener.range(Site::from_bits(site), None, &[("label", label.into())]).to_bits()
}

/// As `tickline_begin`. The name is looked up only while recording.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickline_begin_named(
    domain: Option<&tickline_domain>,
    name: *const c_char,
) -> tickline_range {
    // A jump to a C function is the only call, so the usual case saves few registers.
    #[cold]
    #[inline(never)]
    unsafe extern "C" fn slowly(domain: Option<&tickline_domain>, name: *const c_char) -> tickline_range {
        // SAFETY: the name is null or terminated.
        tickline_begin(unsafe { tickline_site_named(domain, name) })
    }
    let Some(listener) = tickline_core::listener() else { return 0 };
    // SAFETY: the name is null or terminated.
    unsafe {
        match c_names::recall(domain_of(domain), name).and_then(|site| listener.try_range(site)) {
            Some(token) => token.to_bits(),
            None => slowly(domain, name),
        }
    }
}

/// Adds `count` arguments to a scoped range that has not ended.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickline_add_args(range: tickline_range, args: *const tickline_arg, count: usize) {
    if range != 0 {
        // SAFETY: the header's contract.
        unsafe { args::with(args, count, |args| tickline_core::describe(Token::from_bits(range), args)) }
    }
}

/// Ends a scoped range. Ranges may end in any order.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_end(range: tickline_range) {
    tickline_core::end(Token::from_bits(range));
}

/// Begins a scoped range that lasts until this thread's matching `tickline_pop` in the same domain.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickline_push(domain: Option<&tickline_domain>, name: *const c_char) {
    let stack = domain_of(domain);
    // SAFETY: the name is null or terminated.
    unsafe {
        tickline_core::listener()
            .and_then(|listener| listener.try_push(stack, c_names::recall(stack, name)?))
            .or_else(|| {
                tickline_core::push_with(stack, || Token::from_bits(tickline_begin_named(domain, name)))
            });
    }
}

/// Ends the range that this thread pushed last in `domain`. A surplus pop is counted and changes nothing.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_pop(domain: Option<&tickline_domain>) {
    tickline_core::pop_in(domain_of(domain));
}

/// Begins a start/end range, with `count` arguments. It may end on any thread, and is nobody's parent.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickline_async_begin(
    site: tickline_site,
    args: *const tickline_arg,
    count: usize,
) -> tickline_async_range {
    let Some(listener) = tickline_core::listener() else { return 0 };
    // SAFETY: the header's contract.
    unsafe { args::with(args, count, |args| listener.async_range(Site::from_bits(site), None, args)) }
}

/// Ends a start/end range.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_async_end(range: tickline_async_range) {
    tickline_core::finish(range);
}

/// Counts an end that has no begin on its thread.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_private_unmatched_end() {
    tickline_core::tally(tickline_core::Tally::UnmatchedEnds);
}
