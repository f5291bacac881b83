//! The calling side of the vendors' annotation interfaces, for sending ranges to their profilers.

mod nvtx;
mod roctx;

use std::ffi::{CStr, CString, c_void};
use std::sync::atomic::AtomicPtr;

/// A group of ranges.
pub struct Domain {
    name: CString,
    nvtx_handle: AtomicPtr<c_void>,
}

impl Domain {
    /// No tool hears of it before its first range.
    pub fn new(name: CString) -> Self {
        Self { name, nvtx_handle: AtomicPtr::default() }
    }

    /// Empty for the default domain.
    pub fn name(&self) -> &CStr {
        &self.name
    }
}

/// What a tool is told about a range or a mark.
#[derive(Clone, Copy)]
pub struct Message<'a> {
    /// What the tool shows.
    pub text: &'a CStr,
    /// Its group.
    pub domain: &'a Domain,
    /// ARGB.
    pub color: u32,
}

/// A profiler that is attached to this process.
pub trait Tool: Send + Sync {
    /// Whether a thread has a stack for each domain, rather than one for all.
    fn has_domains(&self) -> bool;
    /// Begins a range on this thread.
    fn push(&self, message: Message<'_>);
    /// Ends the range that this thread pushed last.
    fn pop(&self, domain: &Domain);
    /// An instant.
    fn mark(&self, message: Message<'_>);
    /// Starts a range that any thread may end, and gives its id.
    fn start(&self, message: Message<'_>) -> u64;
    /// Ends the range with that id.
    fn end(&self, domain: &Domain, id: u64);
}

/// A tool was asked for, but its library cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("ranges are not forwarded to {interface}: {cause}")]
pub struct Unusable {
    interface: &'static str,
    cause: String,
}

/// Loads the tools that the environment names. Tickline's own library is never one of them.
pub fn attach() -> impl Iterator<Item = Result<Box<dyn Tool>, Unusable>> {
    let tools = [("NVTX", nvtx::attach()), ("ROCTx", roctx::attach())];
    tools
        .into_iter()
        .filter_map(|(interface, tool)| tool.map_err(|cause| Unusable { interface, cause }).transpose())
}

type Attached = Result<Option<Box<dyn Tool>>, String>;

/// The loader's own words are in the error's source.
fn describe(error: libloading::Error) -> String {
    std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string)
}
