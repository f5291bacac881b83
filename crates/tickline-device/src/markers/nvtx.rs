//! An NVTX version 3 client: it loads the tool in `NVTX_INJECTION64_PATH` and has it fill tables of functions.

#![allow(unsafe_code)]

use std::ffi::{c_char, c_int, c_uint, c_void};
use std::mem::{ManuallyDrop, transmute_copy};
use std::path::PathBuf;
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering};

use libloading::Library;

use super::{Attached, Domain, Message, Tool, describe};

/// `nvtxEventAttributes_v2`.
#[repr(C)]
struct Attributes {
    version: u16,
    size: u16,
    category: u32,
    color_type: i32,
    color: u32,
    no_payload: [u64; 2],
    message_type: i32,
    message: *const c_char,
}

const VERSION: u16 = 3;
const ARGB: i32 = 1;
const NARROW: i32 = 1;

impl From<Message<'_>> for Attributes {
    fn from(message: Message<'_>) -> Self {
        Self {
            version: VERSION,
            size: size_of::<Self>() as u16,
            category: 0,
            color_type: ARGB,
            color: message.color,
            no_payload: [0; 2],
            message_type: NARROW,
            message: message.text.as_ptr(),
        }
    }
}

type Slot = AtomicPtr<c_void>;
type Handle = *mut c_void;

/// Tools may insist on every module, though we call into only one.
const MODULES: usize = 6;
const DOMAIN_MODULE: usize = 5;
const SLOTS_PER_MODULE: usize = 16;
static SLOTS: [[Slot; SLOTS_PER_MODULE]; MODULES] =
    [const { [const { Slot::new(ptr::null_mut()) }; SLOTS_PER_MODULE] }; MODULES];

/// `NvtxExportTableCallbacks`.
#[repr(C)]
struct Callbacks(
    usize,
    extern "C" fn(c_int, Option<&mut *const Option<&Slot>>, Option<&mut c_uint>) -> c_int,
);

/// `NvtxExportTableVersionInfo`.
#[repr(C)]
struct VersionInfo(usize, u32, u32, extern "C" fn(u32));

extern "C" fn export_table(id: u32) -> *const c_void {
    extern "C" fn ignore_version(_: u32) {}
    static CALLBACKS: Callbacks = Callbacks(size_of::<Callbacks>(), module_table);
    static VERSION_INFO: VersionInfo =
        VersionInfo(size_of::<VersionInfo>(), VERSION as u32, 0, ignore_version);
    match id {
        1 => (&raw const CALLBACKS).cast(),
        3 => (&raw const VERSION_INFO).cast(),
        _ => ptr::null(),
    }
}

extern "C" fn module_table(
    module: c_int,
    table: Option<&mut *const Option<&Slot>>,
    count: Option<&mut c_uint>,
) -> c_int {
    let Some(slots) = SLOTS.get((module as usize).wrapping_sub(1)) else { return 0 };
    if let Some(table) = table {
        // NVTX's own tables begin and end with a null.
        let entries = [None].into_iter().chain(slots[1..].iter().map(Some)).chain([None]);
        *table = entries.collect::<Vec<_>>().leak().as_ptr();
    }
    if let Some(count) = count {
        *count = SLOTS_PER_MODULE as c_uint;
    }
    1
}

/// What the tool put in the slots. It may leave any of them empty.
struct Nvtx {
    mark: Option<unsafe extern "C" fn(Handle, &Attributes)>,
    start: Option<unsafe extern "C" fn(Handle, &Attributes) -> u64>,
    end: Option<unsafe extern "C" fn(Handle, u64)>,
    push: Option<unsafe extern "C" fn(Handle, &Attributes) -> c_int>,
    pop: Option<unsafe extern "C" fn(Handle) -> c_int>,
    create_domain: Option<unsafe extern "C" fn(*const c_char) -> Handle>,
}

pub fn attach() -> Attached {
    type Initialize = unsafe extern "C" fn(extern "C" fn(u32) -> *const c_void) -> c_int;
    let path = PathBuf::from(std::env::var_os("NVTX_INJECTION64_PATH").unwrap_or_default());
    // `./.` is NVTX's way to ask for no tool. Our own library is not even loaded, unless it was renamed.
    if path.file_name().is_none_or(|name| name == "libtickline.so") {
        return Ok(None);
    }
    // SAFETY: the user asked for this library in every NVTX client. It is never unloaded, and the
    // signatures are those in NVTX's `nvtxTypes.h`.
    unsafe {
        let library = ManuallyDrop::new(Library::new(path.as_os_str()).map_err(describe)?);
        if library.get::<*const c_void>("tickline_private_collector").is_ok() {
            return Ok(None);
        }
        let initialize = library.get::<Initialize>("InitializeInjectionNvtx2").map_err(describe)?;
        // A tool declines when it was not asked to trace NVTX.
        if initialize(export_table) == 0 {
            return Ok(None);
        }
        let slot = |index: usize| SLOTS[DOMAIN_MODULE - 1][index].load(Ordering::Acquire);
        Ok(Some(Box::new(Nvtx {
            mark: transmute_copy(&slot(1)),
            start: transmute_copy(&slot(2)),
            end: transmute_copy(&slot(3)),
            push: transmute_copy(&slot(4)),
            pop: transmute_copy(&slot(5)),
            create_domain: transmute_copy(&slot(12)),
        })))
    }
}

impl Nvtx {
    /// Null is the default domain. Threads that race here agree on one handle.
    fn handle(&self, domain: &Domain) -> Handle {
        let known = domain.nvtx_handle.load(Ordering::Acquire);
        let Some(create) = self.create_domain.filter(|_| known.is_null() && !domain.name.is_empty()) else {
            return known;
        };
        // SAFETY: the name is a C string.
        let new = unsafe { create(domain.name.as_ptr()) };
        let first = domain.nvtx_handle.compare_exchange(known, new, Ordering::AcqRel, Ordering::Acquire);
        first.err().unwrap_or(new)
    }

    fn send<R>(
        &self,
        function: Option<unsafe extern "C" fn(Handle, &Attributes) -> R>,
        message: Message<'_>,
    ) -> Option<R> {
        // SAFETY: the handle is the tool's own, and the text outlasts the call.
        function.map(|function| unsafe { function(self.handle(message.domain), &message.into()) })
    }
}

impl Tool for Nvtx {
    fn has_domains(&self) -> bool {
        true
    }

    fn push(&self, message: Message<'_>) {
        self.send(self.push, message);
    }

    fn pop(&self, domain: &Domain) {
        // SAFETY: the handle is the tool's own.
        self.pop.map(|pop| unsafe { pop(self.handle(domain)) });
    }

    fn mark(&self, message: Message<'_>) {
        self.send(self.mark, message);
    }

    fn start(&self, message: Message<'_>) -> u64 {
        self.send(self.start, message).unwrap_or(0)
    }

    fn end(&self, domain: &Domain, id: u64) {
        if let Some(end) = self.end {
            // SAFETY: the handle and the id are the tool's own.
            unsafe { end(self.handle(domain), id) }
        }
    }
}
