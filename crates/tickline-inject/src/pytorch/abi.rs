//! What we use of `libtorch_cpu.so`, as `ATen/record_function.h` declares it on x86-64.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_void};

/// `at::RecordFunction`, which is only ever passed back.
pub type Operator = *const c_void;

/// It returns a `unique_ptr`, which is a hidden first argument. A C++ exception may pass through it.
pub type Start = unsafe extern "C-unwind" fn(context: *mut *const c_void, Operator) -> *mut *const c_void;
pub type End = unsafe extern "C" fn(Operator, context: *const c_void);

pub const SCOPES: usize = 10;
/// The scope of `record_function`.
pub const USER_SCOPE: usize = 7;

/// `at::RecordFunctionCallback`.
#[repr(C)]
pub struct Callback {
    pub start: Start,
    pub end: End,
    pub sampling_probability: f64,
    pub scopes: [bool; SCOPES],
    pub needs_inputs: bool,
    pub needs_outputs: bool,
    pub needs_ids: bool,
}

/// `std::vector`.
#[repr(C)]
pub struct Vector<T> {
    pub begin: *mut T,
    end: *mut T,
    capacity: *mut T,
}

impl<T> Vector<T> {
    pub fn as_slice(&self) -> &[T] {
        if self.begin.is_null() {
            return &[];
        }
        // SAFETY: only C++ makes these, with its elements from `begin` up to `end`.
        unsafe { std::slice::from_raw_parts(self.begin, self.end.offset_from_unsigned(self.begin)) }
    }
}

pub struct Torch {
    pub add_callback: unsafe extern "C" fn(Callback) -> u64,
    pub remove_callback: unsafe extern "C" fn(u64),
    pub name: unsafe extern "C" fn(Operator) -> *const c_char,
    pub is_async: unsafe extern "C" fn(Operator) -> bool,
    /// It throws for a tensor that has no plain sizes.
    pub input_sizes: unsafe extern "C-unwind" fn(Operator, flatten_lists: bool) -> Vector<Vector<i64>>,
    pub delete: unsafe extern "C" fn(*mut c_void),
}

impl Torch {
    /// The PyTorch that the process has loaded.
    ///
    /// # Safety
    /// Its version is one whose header was compared with this file.
    pub unsafe fn find() -> Option<Self> {
        unsafe fn function<F: Copy>(library: *mut c_void, name: &CStr) -> Option<F> {
            // SAFETY: the caller gives the function's true type. The library is never closed.
            unsafe { std::mem::transmute_copy(&libc::dlsym(library, name.as_ptr())) }
        }
        // SAFETY: nothing new is loaded, and the caller vouches for the types.
        unsafe {
            let torch = libc::dlopen(c"libtorch_cpu.so".as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
            if torch.is_null() || !cfg!(target_arch = "x86_64") {
                return None;
            }
            Some(Self {
                add_callback: function(torch, c"_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE")?,
                remove_callback: function(torch, c"_ZN2at14removeCallbackEm")?,
                name: function(torch, c"_ZNK2at14RecordFunction4nameEv")?,
                is_async: function(torch, c"_ZNK2at14RecordFunction7isAsyncEv")?,
                input_sizes: function(
                    torch,
                    c"_ZN5torch8profiler4impl10inputSizesERKN2at14RecordFunctionEb",
                )?,
                // Looked for as PyTorch's `new` was, since the program may have its own allocator.
                delete: function(libc::RTLD_DEFAULT, c"_ZdlPv").or_else(|| function(torch, c"_ZdlPv"))?,
            })
        }
    }
}
