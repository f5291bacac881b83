//! What `_pytorch/compiler.py` finds out about `torch.compile`: its ranges, and what each compiled region is.

#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use tickline::Domain;
use tickline_core::{Site, Token};

use crate::{c_names, registry};

const COMPILER: Domain = Domain::new("compile");
const KERNELS: Domain = Domain::new("inductor");

/// PyTorch calls a region this, with its compilation's id.
const REGION: &CStr = c"Torch-Compiled Region: ";

#[derive(Clone, Copy)]
pub struct Region {
    pub name: &'static [u8],
    /// The optimizer whose step ends in it, or zero.
    pub optimizer: u64,
}

/// By id.
static REGIONS: Mutex<BTreeMap<Vec<u8>, Region>> = Mutex::new(BTreeMap::new());
static HAS_REGIONS: AtomicBool = AtomicBool::new(false);

#[inline(always)]
pub fn has_regions() -> bool {
    HAS_REGIONS.load(Ordering::Relaxed)
}

/// The region that an operator is, if it is one.
///
/// # Safety
/// `name` gives a terminated string.
#[inline(always)]
pub unsafe fn region(name: impl FnOnce() -> *const c_char) -> Option<Region> {
    #[inline(never)]
    fn find(name: &[u8]) -> Option<Region> {
        let id = name.strip_prefix(REGION.to_bytes())?;
        registry::locked(&REGIONS, |regions| regions.get(id).copied())
    }
    // SAFETY: the caller's promise.
    has_regions().then(|| find(unsafe { c_names::bytes(name()) }))?
}

/// # Safety
/// The texts are terminated.
#[unsafe(no_mangle)]
unsafe extern "C" fn tickline_private_name_region(
    id: *const c_char,
    function: *const c_char,
    optimizer: u64,
) {
    // SAFETY: the caller's promise.
    let [id, function] = [id, function].map(|text| unsafe { c_names::bytes(text) });
    let name = [REGION.to_bytes(), id, b" (", function, b")"].concat().leak();
    registry::locked(&REGIONS, |regions| regions.insert(id.into(), Region { name, optimizer }));
    HAS_REGIONS.store(true, Ordering::Relaxed);
}

/// Begins a range of the compiler, or of one of its kernels, and gives its token.
///
/// # Safety
/// `name` is terminated.
#[unsafe(no_mangle)]
unsafe extern "C" fn tickline_private_begin_compiled(name: *const c_char, is_kernel: bool) -> u64 {
    // SAFETY: the caller's promise.
    let site = || Site::of(if is_kernel { KERNELS } else { COMPILER }, unsafe { c_names::bytes(name) });
    tickline_core::listener().map_or(Token::NONE, |listener| listener.range(site(), None, &[])).to_bits()
}

/// # Safety
/// The texts are terminated.
#[unsafe(no_mangle)]
unsafe extern "C" fn tickline_private_describe_compiled(
    token: u64,
    key: *const c_char,
    value: *const c_char,
) {
    // SAFETY: the caller's promise.
    let [key, value] = [key, value].map(|text| unsafe { c_names::bytes(text) });
    tickline_core::describe(Token::from_bits(token), &[(&String::from_utf8_lossy(key), value.into())]);
}

#[unsafe(no_mangle)]
extern "C" fn tickline_private_end_compiled(token: u64) {
    tickline_core::end(Token::from_bits(token));
}
