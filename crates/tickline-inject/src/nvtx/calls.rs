//! The functions that NVTX clients call, and the entry point that installs them.
//!
//! Each is safe as far as the client keeps NVTX's contract for its pointers.

#![allow(unsafe_code)]

use std::ffi::{c_char, c_int, c_uint, c_void};

use super::abi::{Attributes, Description, Search, Text};
use crate::registry::{self, DomainHandle, Registered};
use crate::{c_names, events};

type Ex = *const Attributes;
type Narrow = *const c_char;
type Wide = *const u32;
type Function = *const c_void;

/// `NvtxExportTableCallbacks`.
#[repr(C)]
struct Callbacks {
    size: usize,
    module_table: Option<unsafe extern "C" fn(c_int, *mut *const *mut Function, *mut c_uint) -> c_int>,
}

const CALLBACKS_TABLE: u32 = 1;
const CORE_MODULE: c_int = 1;
const DOMAIN_MODULE: c_int = 5;

/// Called once by each copy of NVTX in the process. All copies share one state.
#[unsafe(no_mangle)]
unsafe extern "C" fn InitializeInjectionNvtx2(
    export_table: Option<unsafe extern "C" fn(u32) -> Option<&'static Callbacks>>,
) -> c_int {
    let core = [
        (1, mark::<Ex> as Function),
        (2, mark::<Narrow> as Function),
        (3, mark::<Wide> as Function),
        (4, start::<Ex> as Function),
        (5, start::<Narrow> as Function),
        (6, start::<Wide> as Function),
        (7, end as Function),
        (8, push::<Ex> as Function),
        (9, push::<Narrow> as Function),
        (10, push::<Wide> as Function),
        (11, pop as Function),
        (12, name_category::<Narrow> as Function),
        (13, name_category::<Wide> as Function),
        (14, name_thread::<Narrow> as Function),
        (15, name_thread::<Wide> as Function),
    ];
    let with_domains = [
        (1, domain_mark as Function),
        (2, domain_start as Function),
        (3, domain_end as Function),
        (4, domain_push as Function),
        (5, domain_pop as Function),
        (8, domain_name_category::<Narrow> as Function),
        (9, domain_name_category::<Wide> as Function),
        (10, register_string::<Narrow> as Function),
        (11, register_string::<Wide> as Function),
        (12, create_domain::<Narrow> as Function),
        (13, create_domain::<Wide> as Function),
    ];
    // SAFETY: the client's function gives null or a table that starts with its size.
    let callbacks = export_table.and_then(|table| unsafe { table(CALLBACKS_TABLE) });
    let callbacks = callbacks.filter(|callbacks| callbacks.size >= size_of::<Callbacks>());
    let Some(module_table) = callbacks.and_then(|callbacks| callbacks.module_table) else { return 0 };
    for (module, functions) in [(CORE_MODULE, &core[..]), (DOMAIN_MODULE, &with_domains[..])] {
        let (mut slots, mut count) = (std::ptr::null(), 0);
        // SAFETY: on success the client gives `count` pointers, each null or to a slot for us to write.
        unsafe {
            if module_table(module, &mut slots, &mut count) == 0 || slots.is_null() {
                continue;
            }
            for &(index, function) in functions.iter().filter(|(index, _)| *index < count as usize) {
                if let Some(slot) = (*slots.add(index)).as_mut() {
                    *slot = function;
                }
            }
        }
    }
    1
}

pub fn depth_or_error(depth: Option<usize>) -> c_int {
    depth.map_or(-1, |depth| depth as c_int)
}

unsafe extern "C" fn mark<D: Description>(description: D) {
    // SAFETY: NVTX's contract.
    events::mark(None, || unsafe { description.event() });
}

unsafe extern "C" fn domain_mark(domain: DomainHandle, attributes: Ex) {
    // SAFETY: NVTX's contract.
    events::mark(domain, || unsafe { attributes.event() });
}

unsafe extern "C" fn start<D: Description>(description: D) -> u64 {
    // SAFETY: NVTX's contract.
    events::start(None, || unsafe { description.event() })
}

unsafe extern "C" fn domain_start(domain: DomainHandle, attributes: Ex) -> u64 {
    // SAFETY: NVTX's contract.
    events::start(domain, || unsafe { attributes.event() })
}

extern "C" fn end(id: u64) {
    tickline_core::finish(id);
}

pub extern "C" fn domain_end(_: DomainHandle, id: u64) {
    tickline_core::finish(id);
}

#[inline(always)]
unsafe fn try_push(handle: DomainHandle, description: impl Description, search: Search) -> Option<usize> {
    let (listener, domain) = (tickline_core::listener()?, registry::domain(handle));
    // SAFETY: NVTX's contract.
    listener.try_push(domain, unsafe { description.plain_site(domain, search) }?)
}

#[inline(always)]
unsafe fn push_in<D: Description>(handle: DomainHandle, description: D) -> c_int {
    // A jump to a C function is the only call, so the usual case saves few registers.
    #[cold]
    #[inline(never)]
    unsafe extern "C" fn slowly<D: Description>(description: D, handle: DomainHandle) -> c_int {
        // SAFETY: NVTX's contract.
        depth_or_error(unsafe {
            try_push(handle, description, c_names::find)
                .or_else(|| events::push(handle, || description.event()))
        })
    }
    // SAFETY: NVTX's contract.
    unsafe {
        match try_push(handle, description, c_names::recall) {
            Some(depth) => depth as c_int,
            None => slowly(description, handle),
        }
    }
}

#[inline(always)]
fn pop_in(handle: DomainHandle) -> c_int {
    #[cold]
    #[inline(never)]
    extern "C" fn slowly(handle: DomainHandle) -> c_int {
        depth_or_error(tickline_core::pop_slowly(registry::domain(handle)))
    }
    tickline_core::try_pop(registry::domain(handle)).map_or_else(|| slowly(handle), |depth| depth as c_int)
}

unsafe extern "C" fn push<D: Description>(description: D) -> c_int {
    // SAFETY: NVTX's contract.
    unsafe { push_in(None, description) }
}

unsafe extern "C" fn domain_push(domain: DomainHandle, attributes: Ex) -> c_int {
    // SAFETY: NVTX's contract.
    unsafe { push_in(domain, attributes) }
}

extern "C" fn pop() -> c_int {
    pop_in(None)
}

pub extern "C" fn domain_pop(domain: DomainHandle) -> c_int {
    pop_in(domain)
}

unsafe extern "C" fn name_category<T: Text>(category: u32, name: T) {
    // SAFETY: NVTX's contract.
    unsafe { domain_name_category(None, category, name) }
}

unsafe extern "C" fn domain_name_category<T: Text>(domain: DomainHandle, category: u32, name: T) {
    // SAFETY: NVTX's contract.
    if let Some(name) = unsafe { name.read() } {
        registry::name_category(domain, category, &name);
    }
}

unsafe extern "C" fn name_thread<T: Text>(tid: u32, name: T) {
    // SAFETY: NVTX's contract.
    if let Some(name) = unsafe { name.read() } {
        tickline_core::name_thread(tid, &name);
    }
}

unsafe extern "C" fn register_string<T: Text>(domain: DomainHandle, text: T) -> Option<&'static Registered> {
    // SAFETY: NVTX's contract.
    unsafe { text.read() }.map(|text| registry::register(domain, &text))
}

unsafe extern "C" fn create_domain<T: Text>(name: T) -> DomainHandle {
    // SAFETY: NVTX's contract.
    unsafe { name.read() }.and_then(|name| crate::registry::domains::create(&name))
}
