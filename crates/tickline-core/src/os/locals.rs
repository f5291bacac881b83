//! Quick access to the hot path's thread-locals from a shared library.
//!
//! There, Rust reaches a thread-local by a call to `__tls_get_addr`, which costs a tenth of a range. A TLS
//! descriptor is a much lighter call and, unlike the initial-exec model, cannot make `dlopen` fail. Stable Rust
//! cannot ask for one, so there the values live in slots that assembly defines.

#![allow(unsafe_code)]

use std::thread::LocalKey;

const SLOT_BYTES: usize = 32;

/// Each belongs to one thread-local.
#[derive(Clone, Copy)]
pub enum Slot {
    Cursor,
    Pushed,
    Operators,
}

/// As [`LocalKey::with`].
///
/// # Safety
/// `slot` and `key` are used only together, and only through this. The key's first value is all zeros.
#[inline(always)]
pub unsafe fn with<T, R>(slot: Slot, key: &'static LocalKey<T>, work: impl FnOnce(&T) -> R) -> R {
    const { assert!(!std::mem::needs_drop::<T>(), "it must last as long as its thread") };
    const { assert!(size_of::<T>() <= SLOT_BYTES && align_of::<T>() <= 8) };
    // SAFETY: by the caller's promise, this thread's value is at the address.
    work(unsafe { &*access::address(slot, key) })
}

// With AVX-512 there are more vector registers than the assembly gives up.
#[cfg(not(all(
    feature = "shared-library",
    target_arch = "x86_64",
    target_os = "linux",
    not(target_feature = "avx512f")
)))]
mod access {
    #[inline(always)]
    pub fn address<T>(_: super::Slot, key: &'static super::LocalKey<T>) -> *const T {
        // With MinGW, finding a thread-local clears the thread's last error.
        let _error = cfg!(all(windows, target_env = "gnu")).then(crate::os::signal_mask::SavedErrno::new);
        key.with(std::ptr::from_ref)
    }
}

#[cfg(all(
    feature = "shared-library",
    target_arch = "x86_64",
    target_os = "linux",
    not(target_feature = "avx512f")
))]
mod access {
    use std::arch::{asm, global_asm};

    use super::{LocalKey, SLOT_BYTES, Slot};

    global_asm!(
        r#".pushsection .tbss.tickline_slots, "awT", @nobits"#,
        ".balign 8",
        ".globl tickline_slots",
        ".hidden tickline_slots",
        ".type tickline_slots, @tls_object",
        "tickline_slots: .zero {bytes}",
        ".popsection",
        bytes = const (Slot::Operators as usize + 1) * SLOT_BYTES,
    );

    #[inline(always)]
    pub fn address<T>(slot: Slot, _: &'static LocalKey<T>) -> *const T {
        let slots: *const T;
        // SAFETY: this is the psABI's sequence for a descriptor, which changes only `rax` and the flags. Before
        // 2.40, glibc may change the vector registers too.
        unsafe {
            asm!(
                "lea tickline_slots@TLSDESC(%rip), %rax",
                "call *tickline_slots@TLSCALL(%rax)",
                "add %fs:0, %rax",
                out("rax") slots,
                out("xmm0") _, out("xmm1") _, out("xmm2") _, out("xmm3") _,
                out("xmm4") _, out("xmm5") _, out("xmm6") _, out("xmm7") _,
                out("xmm8") _, out("xmm9") _, out("xmm10") _, out("xmm11") _,
                out("xmm12") _, out("xmm13") _, out("xmm14") _, out("xmm15") _,
                options(att_syntax, pure, nomem),
            );
        }
        slots.wrapping_byte_add(slot as usize * SLOT_BYTES)
    }
}
