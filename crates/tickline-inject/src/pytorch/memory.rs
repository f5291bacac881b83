//! A mark for each allocation and release that PyTorch's allocators report, with torch.profiler's names and keys.
//!
//! PyTorch has one place for a listener, which torch.profiler needs, and a listener there makes the host's allocator
//! keep a table and print warnings. So the allocators' calls come here first, and then go on unchanged.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use tickline::Domain;
use tickline_core::{CallSite, Listener};

use super::abi::{loaded_library, symbol};
use super::imports::{self, Redirect};

const INSTANTS: Domain = Domain::new("cpu_instant_event");
static CHANGE: CallSite = CallSite::new(INSTANTS, "[memory]", "", 0);
static FAILURE: CallSite = CallSite::new(INSTANTS, "[OutOfMemory]", "", 0);

/// The names hold the types of the arguments.
const HOST_NEW: &CStr = c"_ZN3c1025ProfiledCPUMemoryReporter3NewEPvm";
const HOST_DELETE: &CStr = c"_ZN3c1025ProfiledCPUMemoryReporter6DeleteEPv";
const HOST_FAILURE: &CStr = c"_ZN3c1025ProfiledCPUMemoryReporter11OutOfMemoryEm";
const DEVICE_CHANGE: &CStr = c"_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE";
const DEVICE_FAILURE: &CStr = c"_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE";

type Reporter = *mut c_void;

/// `c10::Device`.
#[repr(C)]
#[derive(Clone, Copy)]
struct Device {
    kind: i8,
    index: i8,
}

struct Originals {
    host_new: unsafe extern "C-unwind" fn(Reporter, usize, usize),
    host_delete: unsafe extern "C-unwind" fn(Reporter, usize),
    host_failure: unsafe extern "C-unwind" fn(Reporter, usize),
    device_change: unsafe extern "C-unwind" fn(usize, i64, usize, usize, Device),
    device_failure: unsafe extern "C-unwind" fn(i64, usize, usize, Device),
}

static ORIGINALS: OnceLock<Originals> = OnceLock::new();
static IS_ON: AtomicBool = AtomicBool::new(false);

#[inline(always)]
fn listener() -> Option<Listener> {
    tickline_core::listener().filter(|_| IS_ON.load(Ordering::Relaxed))
}

fn mark_on(device: Device, site: &CallSite, address: usize, bytes: i64, [allocated, reserved]: [usize; 2]) {
    // The host's calls come here too while torch.profiler listens.
    if let Some(listener) = listener().filter(|_| device.kind != 0) {
        let args = [
            ("Addr", address.into()),
            ("Bytes", bytes.into()),
            ("Device Type", device.kind.into()),
            ("Device Id", device.index.into()),
            ("Total Allocated", allocated.into()),
            ("Total Reserved", reserved.into()),
        ];
        listener.mark(site.site(), None, &args);
    }
}

unsafe extern "C-unwind" fn host_new(reporter: Reporter, address: usize, bytes: usize) {
    if let Some(listener) = listener().filter(|_| bytes > 0) {
        listener.allocation(CHANGE.site(), address as u64, Some(bytes as u64));
    }
    // SAFETY: the arguments are PyTorch's own.
    ORIGINALS.get().inspect(|next| unsafe { (next.host_new)(reporter, address, bytes) });
}

unsafe extern "C-unwind" fn host_delete(reporter: Reporter, address: usize) {
    if let Some(listener) = listener() {
        listener.allocation(CHANGE.site(), address as u64, None);
    }
    // SAFETY: the arguments are PyTorch's own.
    ORIGINALS.get().inspect(|next| unsafe { (next.host_delete)(reporter, address) });
}

unsafe extern "C-unwind" fn host_failure(reporter: Reporter, bytes: usize) {
    if let Some(listener) = listener() {
        listener.mark(FAILURE.site(), None, &[("Bytes", bytes.into())]);
    }
    // SAFETY: the arguments are PyTorch's own.
    ORIGINALS.get().inspect(|next| unsafe { (next.host_failure)(reporter, bytes) });
}

unsafe extern "C-unwind" fn device_change(address: usize, bytes: i64, used: usize, held: usize, on: Device) {
    mark_on(on, &CHANGE, address, bytes, [used, held]);
    // SAFETY: the arguments are PyTorch's own.
    ORIGINALS.get().inspect(|next| unsafe { (next.device_change)(address, bytes, used, held, on) });
}

unsafe extern "C-unwind" fn device_failure(bytes: i64, used: usize, held: usize, on: Device) {
    mark_on(on, &FAILURE, 0, bytes, [used, held]);
    // SAFETY: the arguments are PyTorch's own.
    ORIGINALS.get().inspect(|next| unsafe { (next.device_failure)(bytes, used, held, on) });
}

fn hook() -> Option<()> {
    let torch = loaded_library()?;
    // SAFETY: each name says that its function has this type, and so have ours.
    unsafe {
        let originals = Originals {
            host_new: symbol(torch, HOST_NEW)?,
            host_delete: symbol(torch, HOST_DELETE)?,
            host_failure: symbol(torch, HOST_FAILURE)?,
            device_change: symbol(torch, DEVICE_CHANGE)?,
            device_failure: symbol(torch, DEVICE_FAILURE)?,
        };
        ORIGINALS.get_or_init(|| originals);
        let mut wanted = [
            (HOST_NEW, host_new as *const ()),
            (HOST_DELETE, host_delete as _),
            (HOST_FAILURE, host_failure as _),
            (DEVICE_CHANGE, device_change as _),
            (DEVICE_FAILURE, device_failure as _),
        ]
        .map(|(symbol, to)| Redirect { symbol, to: to.addr(), changed: 0 });
        imports::redirect(&mut wanted);
        wanted.iter().all(|redirect| redirect.changed > 0).then_some(())
    }
}

/// Turns the marks on or off, and says whether they are on.
#[unsafe(no_mangle)]
extern "C" fn tickline_private_record_memory(is_wanted: bool) -> bool {
    let is_on = is_wanted && hook().is_some();
    IS_ON.store(is_on, Ordering::Relaxed);
    is_on
}
