//! What is particular to each system: devices, a file that has no name until it is whole, and permissions.

use std::fs::File;
use std::io;
use std::path::{self, Component, Path, Prefix};

use tempfile::TempPath;

pub const DRAFT_PREFIX: &str = ".tickline-export-";

/// Windows tells a device or pipe, such as `NUL`, only by the full form of its name.
pub fn is_no_plain_file(path: &Path) -> bool {
    let is_device = |first: Component<'_>| match first {
        Component::Prefix(prefix) => {
            matches!(prefix.kind(), Prefix::DeviceNS(name) if !name.as_encoded_bytes().ends_with(b":"))
        }
        _ => false,
    };
    path::absolute(path).is_ok_and(|full| full.components().next().is_some_and(is_device))
        || path.metadata().is_ok_and(|existing| !existing.is_file())
}

#[cfg_attr(windows, expect(unused_variables, reason = "a file has the rights of its folder"))]
pub fn keep_to_owner(file: &File) -> io::Result<()> {
    #[cfg(unix)]
    file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
    Ok(())
}

#[cfg(target_os = "linux")]
pub mod nameless {
    use std::os::fd::AsRawFd;
    use std::path::PathBuf;

    use rustix::fs::{AtFlags, CWD, Mode, OFlags};

    use super::{DRAFT_PREFIX, File, Path, TempPath, io};

    fn handle(file: &File) -> PathBuf {
        format!("/proc/self/fd/{}", file.as_raw_fd()).into()
    }

    pub fn create(folder: &Path) -> Option<File> {
        let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
        let file = File::from(rustix::fs::open(folder, flags, Mode::from(0o666)).ok()?);
        handle(&file).exists().then_some(file)
    }

    pub fn link(file: &File, folder: &Path) -> io::Result<TempPath> {
        let link =
            |path: &Path| Ok(rustix::fs::linkat(CWD, handle(file), CWD, path, AtFlags::SYMLINK_FOLLOW)?);
        Ok(tempfile::Builder::new().prefix(DRAFT_PREFIX).make_in(folder, link)?.into_temp_path())
    }
}

#[cfg(not(target_os = "linux"))]
pub mod nameless {
    use super::{File, Path, TempPath, io};

    pub fn create(_: &Path) -> Option<File> {
        None
    }

    pub fn link(_: &File, _: &Path) -> io::Result<TempPath> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
