//! The few functions of the running CPython that modules need. None of this runs the program's Python.
//!
//! Any of them may collect garbage, and so let another thread run or end this one. So they may unwind, and no
//! lock is held across them.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::{self, NonNull};
use std::sync::OnceLock;

use super::abi::symbol;

/// A `PyObject *`.
pub type Raw = *mut c_void;
pub type Vectorcall = unsafe extern "C-unwind" fn(Raw, *const Raw, usize, Raw) -> Raw;

/// A `PyMethodDef` that takes one argument.
#[repr(C)]
pub struct Method {
    name: *const c_char,
    function: unsafe extern "C-unwind" fn(Raw, Raw) -> Raw,
    flags: c_int,
    documentation: *const c_char,
}

// SAFETY: it points only to constants.
unsafe impl Sync for Method {}

impl Method {
    pub const fn new(name: &'static CStr, function: unsafe extern "C-unwind" fn(Raw, Raw) -> Raw) -> Self {
        const METH_O: c_int = 8;
        Self { name: name.as_ptr(), function, flags: METH_O, documentation: ptr::null() }
    }
}

macro_rules! api {
    ($($name:ident($($argument:ty),*) -> $result:ty;)*) => {
        #[allow(non_snake_case)]
        struct Api { $($name: unsafe extern "C-unwind" fn($($argument),*) -> $result),* }

        impl Api {
            fn find() -> Option<Self> {
                let name = |name: &'static str| CStr::from_bytes_with_nul(name.as_bytes()).ok();
                // SAFETY: all are in CPython's stable ABI, with these types.
                unsafe {
                    Some(Self { $($name: symbol(libc::RTLD_DEFAULT, name(concat!(stringify!($name), "\0"))?)?),* })
                }
            }
        }
    };
}

api! {
    Py_IncRef(Raw) -> ();
    Py_DecRef(Raw) -> ();
    PyErr_Clear() -> ();
    PyObject_Type(Raw) -> Raw;
    PyType_IsSubtype(Raw, Raw) -> c_int;
    PyObject_GenericGetAttr(Raw, Raw) -> Raw;
    PyObject_GenericGetDict(Raw, Raw) -> Raw;
    PyDict_GetItemString(Raw, *const c_char) -> Raw;
    PyDict_Items(Raw) -> Raw;
    PyList_Size(Raw) -> isize;
    PyList_GetItem(Raw, isize) -> Raw;
    PyTuple_GetItem(Raw, isize) -> Raw;
    PyUnicode_FromString(*const c_char) -> Raw;
    PyUnicode_AsUTF8AndSize(Raw, *mut isize) -> *const u8;
    PyLong_FromSize_t(usize) -> Raw;
    PyLong_AsSize_t(Raw) -> usize;
    PyCFunction_NewEx(*const Method, Raw, Raw) -> Raw;
    PyWeakref_NewRef(Raw, Raw) -> Raw;
}

static API: OnceLock<Option<Api>> = OnceLock::new();

fn api() -> Option<&'static Api> {
    API.get_or_init(Api::find).as_ref()
}

/// A reference to an object. It is used and dropped only by a thread that holds Python's lock.
pub struct Object(NonNull<c_void>, &'static Api);

// SAFETY: any thread that holds the lock may use any object.
unsafe impl Send for Object {}
// SAFETY: as above.
unsafe impl Sync for Object {}

impl Drop for Object {
    fn drop(&mut self) {
        // SAFETY: the reference is ours.
        unsafe { (self.1.Py_DecRef)(self.raw()) };
    }
}

impl Object {
    /// Takes a reference of its own. There is none if the process has no CPython.
    ///
    /// # Safety
    /// `raw` is null or a live object. The lock is held whenever the result or one made from it is used.
    pub unsafe fn borrow(raw: Raw) -> Option<Self> {
        let (object, api) = (NonNull::new(raw)?, api()?);
        // SAFETY: the caller's promise.
        unsafe { (api.Py_IncRef)(raw) };
        Some(Self(object, api))
    }

    /// Owns what a function has returned, or clears its error, which is none of the program's.
    fn made(&self, raw: Raw) -> Option<Self> {
        if raw.is_null() {
            // SAFETY: the lock is held.
            unsafe { (self.1.PyErr_Clear)() };
        }
        Some(Self(NonNull::new(raw)?, self.1))
    }

    pub fn raw(&self) -> Raw {
        self.0.as_ptr()
    }

    fn class(&self) -> Option<Self> {
        // SAFETY: the object is alive.
        self.made(unsafe { (self.1.PyObject_Type)(self.raw()) })
    }

    /// # Safety
    /// `class` is one.
    pub unsafe fn is_a(&self, class: &Self) -> bool {
        // SAFETY: both are classes.
        self.class().is_some_and(|own| unsafe { (self.1.PyType_IsSubtype)(own.raw(), class.raw()) } != 0)
    }

    /// An attribute that every class has, such as `__name__`.
    pub fn of_class(&self, attribute: &CStr) -> Option<Self> {
        // SAFETY: the text is terminated, and the objects are alive.
        unsafe {
            let key = self.made((self.1.PyUnicode_FromString)(attribute.as_ptr()))?;
            self.made((self.1.PyObject_GenericGetAttr)(self.class()?.raw(), key.raw()))
        }
    }

    /// An entry of its `__dict__`.
    pub fn field(&self, name: &CStr) -> Option<Self> {
        // SAFETY: the objects are alive, and the entry is borrowed from the dictionary.
        unsafe { self.made((self.1.PyObject_GenericGetDict)(self.raw(), ptr::null_mut()))?.item(name) }
    }

    /// What this dictionary has for `key`.
    pub fn item(&self, key: &CStr) -> Option<Self> {
        // SAFETY: the object is alive, and the call sets no error for one that is no dictionary.
        unsafe { Self::borrow((self.1.PyDict_GetItemString)(self.raw(), key.as_ptr())) }
    }

    /// Its keys and values, if it is a dictionary.
    pub fn items(&self) -> Vec<(Self, Self)> {
        // SAFETY: the list is ours alone, and holds pairs.
        unsafe {
            let Some(items) = self.made((self.1.PyDict_Items)(self.raw())) else { return Vec::new() };
            let part = |index, side| {
                Self::borrow((self.1.PyTuple_GetItem)((self.1.PyList_GetItem)(items.raw(), index), side))
            };
            let pair = |index| part(index, 0).zip(part(index, 1));
            (0..(self.1.PyList_Size)(items.raw())).filter_map(pair).collect()
        }
    }

    /// Its UTF-8, if it is a string that has any.
    pub fn text(&self) -> Option<&[u8]> {
        let mut length = 0;
        // SAFETY: a string keeps these bytes for as long as it lives.
        unsafe {
            let bytes = (self.1.PyUnicode_AsUTF8AndSize)(self.raw(), &raw mut length);
            if bytes.is_null() {
                (self.1.PyErr_Clear)();
                return None;
            }
            Some(std::slice::from_raw_parts(bytes, length as usize))
        }
    }

    /// The value of an `int` that holds an address.
    pub fn as_address(&self) -> usize {
        // SAFETY: the object is alive.
        unsafe { (self.1.PyLong_AsSize_t)(self.raw()) }
    }

    /// A weak reference. If it is still there when the object goes, `gone` gets the object's address as an `int`.
    pub fn watch(&self, gone: &'static Method) -> Option<Self> {
        // SAFETY: the objects are alive, and the method is static.
        unsafe {
            let address = self.made((self.1.PyLong_FromSize_t)(self.raw().addr()))?;
            let callback = self.made((self.1.PyCFunction_NewEx)(gone, address.raw(), ptr::null_mut()))?;
            self.made((self.1.PyWeakref_NewRef)(self.raw(), callback.raw()))
        }
    }
}
