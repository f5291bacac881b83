//! Puts the `libtickline.so` and the Python hooks that this command carries where programs can load them.

#![allow(unsafe_code)]

use std::ffi::OsStr;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, ensure};
use tempfile::{NamedTempFile, TempDir};

pub const BYTES: &[u8] = include_bytes!(env!("TICKLINE_BUILT_LIBRARY"));

macro_rules! python_files {
    ($($path:literal),*) => { [$(($path, include_bytes!(concat!("../../../../python/tickline/", $path)))),*] };
}

/// They lie beside the library as they do in the Python package.
const PYTHON_FILES: [(&str, &[u8]); 18] = python_files!(
    "_startup/sitecustomize.py",
    "_pytorch/__init__.py",
    "_pytorch/compiler.py",
    "_pytorch/cost.py",
    "_pytorch/garbage.py",
    "_pytorch/groups.py",
    "_pytorch/headers.py",
    "_pytorch/kernels.py",
    "_pytorch/library.py",
    "_pytorch/lines.py",
    "_pytorch/memory.py",
    "_pytorch/modules.py",
    "_pytorch/monitors.py",
    "_pytorch/operators.py",
    "_pytorch/profiler.py",
    "_pytorch/ranks.py",
    "_pytorch/steps.py",
    "_pytorch/tensors.py"
);

pub struct Library {
    path: PathBuf,
    _temporary: Option<TempDir>,
}

impl Library {
    /// The user's cache comes first: it outlives this run, and a cluster's hosts usually share it.
    pub fn unpack() -> anyhow::Result<Self> {
        let cached = tickline_query::cache::folder()
            .map(|cache| unpack_in(&cache.join(env!("TICKLINE_LIBRARY_HASH"))));
        if let Some(Ok(path)) = cached {
            return Ok(Self { path, _temporary: None });
        }
        let advice = "libtickline.so cannot be unpacked; set XDG_CACHE_HOME to a folder that allows programs";
        let temporary = TempDir::with_prefix("tickline-").context(advice)?;
        Ok(Self { path: unpack_in(temporary.path()).context(advice)?, _temporary: Some(temporary) })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

/// Writes a file unless it has these bytes already.
pub fn put(path: &Path, bytes: &[u8]) -> anyhow::Result<()> {
    if !fs::read(path).is_ok_and(|found| found == bytes) {
        let folder = path.parent().context("the path has no folder")?;
        fs::create_dir_all(folder)?;
        // Renamed into place, because other ranks may be unpacking or loading it too.
        let mut file = NamedTempFile::new_in(folder)?;
        file.write_all(bytes)?;
        let mode = if path.extension() == Some("so".as_ref()) { 0o755 } else { 0o644 };
        file.as_file().set_permissions(std::os::unix::fs::PermissionsExt::from_mode(mode))?;
        file.persist(path)?;
    }
    Ok(())
}

fn unpack_in(folder: &Path) -> anyhow::Result<PathBuf> {
    let path = std::path::absolute(folder)?.join("libtickline.so");
    put(&path, BYTES)?;
    PYTHON_FILES.iter().try_for_each(|(name, bytes)| put(&folder.join(name), bytes))?;
    // NVTX says nothing when a library does not load, as from a `noexec` mount.
    ensure!(loads(path.as_os_str()), "{} does not load", path.display());
    Ok(path)
}

/// Whether the dynamic loader can load this library. It stays loaded.
pub fn loads(library: &OsStr) -> bool {
    // SAFETY: only our own library and the vendors' runtimes are passed, which are made to be loaded at
    // run time. None is unloaded, so no destructor runs early.
    unsafe { libloading::Library::new(library) }.map(std::mem::forget).is_ok()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn every_file_of_the_python_hooks_is_carried() {
        let package = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../python/tickline");
        let files =
            ["_startup", "_pytorch"].into_iter().flat_map(|hook| fs::read_dir(package.join(hook)).unwrap());
        let found = files.map(|file| file.unwrap().path()).filter(|path| !path.ends_with("__pycache__"));
        assert_eq!(BTreeSet::from_iter(found), PYTHON_FILES.map(|(name, _)| package.join(name)).into());
    }
}
