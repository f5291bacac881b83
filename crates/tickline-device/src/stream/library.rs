//! Finds a vendor's library and its functions.

use std::ffi::CStr;
use std::mem::ManuallyDrop;
use std::sync::OnceLock;

use super::{Api, Error};

/// A library that is never unloaded, so its functions stay valid.
pub struct Library(Api, ManuallyDrop<libloading::Library>);

/// A function with the name that errors give it.
#[derive(Clone, Copy)]
pub struct Function<F> {
    pub name: &'static str,
    pub call: F,
}

impl Library {
    /// None unless the program has loaded it.
    pub fn loaded(api: Api, name: &str) -> Option<Self> {
        crate::os::already_loaded(name).map(|library| Self(api, ManuallyDrop::new(library)))
    }

    /// A copy that the program has loaded comes first, since only that one knows the program's handles.
    pub fn load(api: Api, names: &[&str]) -> Result<Self, Error> {
        if let Some(loaded) = names.iter().find_map(|name| Self::loaded(api, name)) {
            return Ok(loaded);
        }
        // SAFETY: these are the vendors' libraries, whose initialisers any program may run.
        let open = |name: &str| unsafe { libloading::Library::new(name) };
        let first = names.iter().find_map(|name| open(name).ok());
        let library = first.map_or_else(|| open(names[0]), Ok);
        library.map(|library| Self(api, ManuallyDrop::new(library))).map_err(|error| {
            let cause = std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string);
            Error::MissingLibrary { api, cause }
        })
    }

    /// # Safety
    /// `F` is the type of the function called `name`.
    pub unsafe fn get<F: Copy>(&self, name: &'static str) -> Result<Function<F>, Error> {
        // SAFETY: the caller vouches for the type, and the library stays loaded.
        let symbol = unsafe { self.1.get::<F>(name) };
        symbol
            .map(|call| Function { name, call: *call })
            .or(Err(Error::MissingFunction { api: self.0, function: name }))
    }
}

/// Keeps a success. A failure is tried again, since the program may load the library later.
pub fn loaded_once<T>(
    cell: &'static OnceLock<T>,
    load: impl FnOnce() -> Result<T, Error>,
) -> Result<&'static T, Error> {
    cell.get().map_or_else(|| load().map(|loaded| cell.get_or_init(|| loaded)), Ok)
}

/// The text that a vendor wrote into a zeroed buffer.
pub fn text(buffer: &[u8]) -> String {
    String::from_utf8_lossy(CStr::from_bytes_until_nul(buffer).map_or(buffer, CStr::to_bytes)).into_owned()
}

#[cfg(target_os = "linux")]
#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_library_or_function_is_named() {
        let error = Library::load(Api::Hip, &["libabsent.so.2", "libabsent.so.1"]).err().unwrap();
        assert!(error.to_string().starts_with("cannot load HIP: libabsent.so.2: cannot open"), "{error}");

        let library = Library::load(Api::Cuda, &["libabsent.so.1", "libc.so.6"]).unwrap();
        // SAFETY: there is no such function.
        let error = unsafe { library.get::<extern "C" fn()>("cuAbsent") }.err();
        assert_eq!(error, Some(Error::MissingFunction { api: Api::Cuda, function: "cuAbsent" }));
    }
}
