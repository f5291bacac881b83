//! Finds the site of a C string quickly. Its address only says which name to compare it with first.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_char};
use std::sync::atomic::{AtomicPtr, Ordering};

use tickline::Domain;
use tickline_core::{Known, Site, Tally};

const HINT_BITS: u32 = 15;

/// Each is null or the name that was last found at an address that leads here.
static HINTS: [AtomicPtr<Known>; 1 << HINT_BITS] =
    [const { AtomicPtr::new(std::ptr::null_mut()) }; 1 << HINT_BITS];

#[inline(always)]
fn hint_of(name: *const c_char) -> &'static AtomicPtr<Known> {
    // Neighbours in memory stay neighbours here.
    &HINTS[(name.addr() >> 3 ^ name.addr() >> (3 + HINT_BITS)) % HINTS.len()]
}

/// Whether `name` is the text between the zeros of `padded`, which has no zero of its own.
///
/// A call of `strcmp` would cost a quarter of a range, with the registers that it needs saved.
///
/// # Safety
/// `name` points to a terminated string.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
unsafe fn is_same(name: *const c_char, padded: &[u8]) -> bool {
    use std::arch::asm;
    use std::arch::x86_64::*;

    let (end, offset) = (name.wrapping_add(padded.len() - 2 * Known::PADDING), name.addr() % 16);
    let (mut theirs, mut ours) =
        (name.wrapping_sub(offset), padded.as_ptr().wrapping_add(Known::PADDING - offset));
    // SAFETY: an aligned block lies in one page, and each is read only if the string reaches it. Rust may not read
    // beside an object, so assembly does. Those bytes meet our zeros, and count for nothing.
    unsafe {
        loop {
            let block: __m128i;
            asm!("movdqa {}, [{}]", out(xmm_reg) block, in(reg) theirs, options(pure, readonly, nostack, preserves_flags));
            let wanted = _mm_loadu_si128(ours.cast());
            let is_right =
                _mm_or_si128(_mm_cmpeq_epi8(block, wanted), _mm_cmpeq_epi8(wanted, _mm_setzero_si128()));
            if _mm_movemask_epi8(is_right) != 0xffff {
                return false;
            }
            (theirs, ours) = (theirs.wrapping_add(16), ours.wrapping_add(16));
            if theirs >= end {
                return end.read() == 0;
            }
        }
    }
}

#[cfg(not(target_arch = "x86_64"))]
#[inline(always)]
unsafe fn is_same(name: *const c_char, padded: &[u8]) -> bool {
    // SAFETY: both are terminated.
    unsafe { libc::strcmp(name, padded[Known::PADDING..].as_ptr().cast()) == 0 }
}

/// The site of `name`, if it was at this address before. There is no call in this.
///
/// # Safety
/// `name` is null or points to a terminated string.
#[inline(always)]
pub unsafe fn recall(domain: Domain, name: *const c_char) -> Option<Site> {
    // SAFETY: the caller's promise. Hints come from static references to the names of C strings.
    unsafe {
        let known = hint_of(name).load(Ordering::Acquire).as_ref().filter(|_| !name.is_null())?;
        is_same(name, known.padded_in(domain)?).then_some(known.site)
    }
}

/// The site of `name`, if it has one already.
///
/// # Safety
/// As for [`recall`].
#[inline(always)]
pub unsafe fn find(domain: Domain, name: *const c_char) -> Option<Site> {
    // SAFETY: the caller's promise.
    unsafe {
        recall(domain, name)
            .or_else(|| find_by_content(domain, (!name.is_null()).then(|| CStr::from_ptr(name))?))
    }
}

/// The site of `name`, which is made if need be. A null name is counted, and called `(null)`.
///
/// # Safety
/// As for [`find`].
#[inline(always)]
pub unsafe fn site(domain: Domain, name: *const c_char) -> Site {
    // SAFETY: the caller's promise.
    unsafe { find(domain, name).unwrap_or_else(|| Site::intern(domain, bytes(name), None)) }
}

/// The text of `name`. A null name is counted, and reads `(null)`.
///
/// # Safety
/// As for [`find`], for as long as the text is used.
pub unsafe fn bytes<'a>(name: *const c_char) -> &'a [u8] {
    if name.is_null() {
        tickline_core::tally(Tally::NullNames);
        return b"(null)";
    }
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(name) }.to_bytes()
}

#[inline(never)]
fn find_by_content(domain: Domain, name: &CStr) -> Option<Site> {
    let known = Known::find(domain, name.to_bytes())?;
    hint_of(name.as_ptr()).store(std::ptr::from_ref(known).cast_mut(), Ordering::Release);
    Some(known.site)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_the_same_only_if_all_its_bytes_and_its_length_are_at_every_alignment() {
        let mut random = fastrand::Rng::with_seed(1);
        for (offset, length) in (0..16).flat_map(|offset| (0..50).map(move |length| (offset, length))) {
            let mut memory: Vec<u8> = (0..80).map(|_| random.u8(1..)).collect();
            let padded = [&[0; Known::PADDING], &memory[offset..][..length], &[0; Known::PADDING]].concat();
            // SAFETY: the last byte is zero.
            let matches = |memory: &[u8]| unsafe { is_same(memory[offset..].as_ptr().cast(), &padded) };
            memory[79] = 0;
            assert!(!matches(&memory), "it goes on after {length}");
            memory[offset + length] = 0;
            assert!(matches(&memory), "{length} at {offset}");
            for at in offset..offset + length {
                let right = memory[at];
                for wrong in [0, right ^ 1] {
                    memory[at] = wrong;
                    assert!(!matches(&memory), "{length} at {offset}, changed at {at}");
                }
                memory[at] = right;
            }
        }
    }
}
