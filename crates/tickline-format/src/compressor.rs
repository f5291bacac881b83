//! A zstd context whose memory comes from Rust's allocator. The recorder's threads must not call `malloc`.

#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::ffi::{c_int, c_void};
use std::io;
use std::ptr::{self, NonNull};

use zstd::zstd_safe::zstd_sys::{self, ZSTD_CCtx, ZSTD_cParameter, ZSTD_customMem};

/// Each allocation begins with its size, in as many bytes as `malloc` aligns to.
const HEADER_BYTES: usize = 16;

unsafe extern "C" fn allocate(_: *mut c_void, bytes: usize) -> *mut c_void {
    let Ok(layout) = Layout::from_size_align(bytes.saturating_add(HEADER_BYTES), HEADER_BYTES) else {
        return ptr::null_mut();
    };
    // SAFETY: the size is not zero, and the block has room for its header.
    unsafe {
        let Some(block) = NonNull::new(alloc::alloc(layout)) else { return ptr::null_mut() };
        block.cast().write(layout.size());
        block.add(HEADER_BYTES).as_ptr().cast()
    }
}

unsafe extern "C" fn free(_: *mut c_void, address: *mut c_void) {
    if !address.is_null() {
        // SAFETY: zstd frees only what `allocate` gave it.
        unsafe {
            let block = address.cast::<u8>().sub(HEADER_BYTES);
            alloc::dealloc(
                block,
                Layout::from_size_align_unchecked(block.cast::<usize>().read(), HEADER_BYTES),
            );
        }
    }
}

fn checked(code: usize) -> io::Result<usize> {
    // SAFETY: the call takes no pointer.
    match unsafe { zstd_sys::ZSTD_isError(code) } {
        0 => Ok(code),
        _ => Err(io::Error::other(zstd::zstd_safe::get_error_name(code))),
    }
}

pub struct Compressor(NonNull<ZSTD_CCtx>);

// SAFETY: a context may be used by any one thread at a time.
unsafe impl Send for Compressor {}

impl Compressor {
    pub fn new() -> io::Result<Self> {
        let memory =
            ZSTD_customMem { customAlloc: Some(allocate), customFree: Some(free), opaque: ptr::null_mut() };
        // SAFETY: the two functions behave as `malloc` and `free` do.
        let context = unsafe { zstd_sys::ZSTD_createCCtx_advanced(memory) };
        NonNull::new(context).map(Self).ok_or(io::ErrorKind::OutOfMemory.into())
    }

    pub fn set(&mut self, parameter: ZSTD_cParameter, value: c_int) -> io::Result<()> {
        // SAFETY: the context is live.
        checked(unsafe { zstd_sys::ZSTD_CCtx_setParameter(self.0.as_ptr(), parameter, value) }).map(drop)
    }

    /// Appends one frame to `out`, and gives its length.
    pub fn compress(&mut self, bytes: &[u8], out: &mut Vec<u8>) -> io::Result<usize> {
        out.reserve(zstd::zstd_safe::compress_bound(bytes.len()));
        let room = out.spare_capacity_mut();
        // SAFETY: the pointers and lengths are those of the two slices, and zstd fills as much as it says.
        unsafe {
            let (to, from) = (room.as_mut_ptr().cast(), bytes.as_ptr().cast());
            let length =
                checked(zstd_sys::ZSTD_compress2(self.0.as_ptr(), to, room.len(), from, bytes.len()))?;
            out.set_len(out.len() + length);
            Ok(length)
        }
    }
}

impl Drop for Compressor {
    fn drop(&mut self) {
        // SAFETY: the context is live, and is not used again.
        unsafe { zstd_sys::ZSTD_freeCCtx(self.0.as_ptr()) };
    }
}
