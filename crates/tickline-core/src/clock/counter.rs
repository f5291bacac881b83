//! The processor's counter: x86-64's time-stamp counter, or Arm's generic timer.

#![allow(unsafe_code)]

#[cfg(target_arch = "x86_64")]
mod arch {
    use std::arch::x86_64::{__cpuid, _mm_lfence, _rdtsc};

    /// What Linux calls it.
    pub const NAME: Option<&str> = Some("tsc");

    #[inline(always)]
    pub fn read() -> u64 {
        // SAFETY: every x86-64 processor has the instruction, and it touches no memory.
        unsafe { _rdtsc() }
    }

    /// The fence keeps the read from passing the work that is being timed.
    #[inline(always)]
    pub fn read_fenced() -> u64 {
        // SAFETY: SSE2 is part of x86-64.
        unsafe { _mm_lfence() };
        read()
    }

    /// Whether the counter keeps one rate through frequency changes and sleep states.
    pub fn is_invariant() -> bool {
        const POWER_MANAGEMENT: u32 = 0x8000_0007;
        __cpuid(0x8000_0000).eax >= POWER_MANAGEMENT && __cpuid(POWER_MANAGEMENT).edx & 1 << 8 != 0
    }
}

#[cfg(target_arch = "aarch64")]
mod arch {
    use std::arch::asm;

    pub const NAME: Option<&str> = Some("arch_sys_counter");

    #[inline(always)]
    pub fn read() -> u64 {
        let ticks;
        // SAFETY: Linux lets programs read the register, or reads it for them. It touches no memory.
        unsafe { asm!("mrs {}, cntvct_el0", out(reg) ticks, options(nomem, nostack, preserves_flags)) };
        ticks
    }

    /// The barrier keeps the read from passing the work that is being timed.
    #[inline(always)]
    pub fn read_fenced() -> u64 {
        // SAFETY: it only waits for earlier instructions.
        unsafe { asm!("isb", options(nostack, preserves_flags)) };
        read()
    }

    /// The architecture demands it.
    pub fn is_invariant() -> bool {
        true
    }
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod arch {
    pub use crate::os::clocks::{monotonic_ns as read, monotonic_ns as read_fenced};

    pub const NAME: Option<&str> = None;

    pub fn is_invariant() -> bool {
        false
    }
}

pub use arch::*;
