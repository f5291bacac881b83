//! The ranges and marks of NVTX's payload extension, with which NCCL ends some of its ranges.
//!
//! The payloads themselves are not read, so an event that has its name in one is `(unnamed)`.

#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};

use super::calls::{depth_or_error, domain_end, domain_pop};
use crate::events::{self, Event, Message};
use crate::registry::DomainHandle;

type Function = *const c_void;

const PAYLOAD_MODULE: u16 = 2;
/// The versions whose functions have the numbers below.
const KNOWN_VERSIONS: std::ops::Range<u16> = 0x0103..0x0200;

/// The start of `nvtxExtModuleInfo_t`.
#[repr(C)]
struct Module {
    nvtx_version: u16,
    size: u16,
    id: u16,
    version: u16,
    segment_count: usize,
    segments: *const Segment,
}

/// `nvtxExtModuleSegment_t`.
#[repr(C)]
struct Segment {
    id: usize,
    slot_count: usize,
    slots: *mut Function,
}

/// Called once for each extension that a copy of NVTX uses. The client switches off the slots that stay empty.
#[unsafe(no_mangle)]
unsafe extern "C" fn InitializeInjectionNvtxExtension(module: Option<&Module>) -> c_int {
    let functions =
        [(2, mark as Function), (3, push as _), (4, domain_pop as _), (5, start as _), (6, domain_end as _)];
    let is_known = |module: &&Module| module.id == PAYLOAD_MODULE && KNOWN_VERSIONS.contains(&module.version);
    if let Some(module) = module.filter(is_known).filter(|module| module.segment_count > 0) {
        // SAFETY: the client gives that many segments, each with its number of slots for us to write.
        unsafe {
            let Segment { slot_count, slots, .. } = *module.segments;
            for (index, function) in functions.into_iter().filter(|&(index, _)| index < slot_count) {
                slots.add(index).write(function);
            }
        }
    }
    1
}

fn unnamed<'a>() -> Event<'a> {
    Event::named(Message::Absent)
}

extern "C" fn mark(domain: DomainHandle) {
    events::mark(domain, unnamed);
}

extern "C" fn push(domain: DomainHandle) -> c_int {
    depth_or_error(events::push(domain, unnamed))
}

extern "C" fn start(domain: DomainHandle) -> u64 {
    events::start(domain, unnamed)
}
