//! What is mapped into a process, and the files behind it.

use std::fs::{self, File, Metadata};
use std::io::{BufRead, BufReader};
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};

use super::resources::Permit;

/// Far more than the kernel's default limit.
const MOST_MAPPINGS: usize = 1 << 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mapping {
    pub addresses: Range<u64>,
    pub is_executable: bool,
    pub offset: u64,
    /// The device and the inode, which is 0 without a file.
    pub file: (u64, u64),
    /// As the process sees it, or a word such as `[vdso]`.
    pub path: String,
    pub is_deleted: bool,
}

impl Mapping {
    fn parse(line: &str) -> Option<Self> {
        let hex = |text| u64::from_str_radix(text, 16).ok();
        let mut fields = line.splitn(6, ' ');
        let ((start, end), rights) = (fields.next()?.split_once('-')?, fields.next()?);
        let (offset, (major, minor)) = (hex(fields.next()?)?, fields.next()?.split_once(':')?);
        let file = (hex(major)? << 32 | hex(minor)?, fields.next()?.parse().ok()?);
        let path = fields.next().unwrap_or_default().trim_start();
        Some(Self {
            addresses: hex(start)?..hex(end)?,
            is_executable: rights.contains('x'),
            offset,
            file,
            path: path.strip_suffix(" (deleted)").unwrap_or(path).into(),
            is_deleted: path.ends_with(" (deleted)"),
        })
    }

    /// The files that may be the mapped one, likeliest first. The caller has to check which it is.
    pub fn open(&self, pid: u32) -> impl Iterator<Item = OpenFile> {
        let Range { start, end } = self.addresses;
        let [inside, here] = roots_of(pid).map(|root| root + &self.path);
        let places =
            [inside, format!("/proc/{pid}/map_files/{start:x}-{end:x}"), format!("/proc/{pid}/exe"), here];
        places.into_iter().filter_map(|path| OpenFile::open(&path))
    }
}

/// In the order of their addresses. Empty once the process has ended.
pub fn mappings_of(pid: u32) -> Vec<Mapping> {
    let Ok(file) = File::open(format!("/proc/{pid}/maps")) else { return Vec::new() };
    let lines = BufReader::new(file).split(b'\n').map_while(Result::ok).take(MOST_MAPPINGS);
    lines.filter_map(|line| Mapping::parse(&String::from_utf8_lossy(&line))).collect()
}

/// What to put before a path of the process: its own root while it lives, and then ours.
pub fn roots_of(pid: u32) -> [String; 2] {
    [format!("/proc/{pid}/root"), String::new()]
}

/// A regular file as it was when opened. It is never mapped, since cutting it short would then kill this process.
pub struct OpenFile {
    file: File,
    opened: Metadata,
    _permit: Option<Permit>,
}

impl OpenFile {
    pub fn open(path: &str) -> Option<Self> {
        // Opening a device may do anything.
        fs::metadata(path).ok().filter(Metadata::is_file)?;
        let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path).ok()?;
        let opened = file.metadata().ok().filter(Metadata::is_file)?;
        Some(Self { file, opened, _permit: Permit::take() })
    }

    pub fn size(&self) -> u64 {
        self.opened.len()
    }

    pub fn inode(&self) -> u64 {
        self.opened.ino()
    }

    pub fn is_unchanged(&self) -> bool {
        let version = |file: &Metadata| (file.len(), file.mtime(), file.mtime_nsec());
        self.file.metadata().is_ok_and(|now| version(&now) == version(&self.opened))
    }

    /// Fails once the file has been written to.
    pub fn read(&self, offset: u64, buffer: &mut [u8]) -> bool {
        self.file.read_exact_at(buffer, offset).is_ok() && self.is_unchanged()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_deleted_file_keeps_its_path_with_its_spaces() {
        let mapping = Mapping::parse("7f00-7f80 r-xp 00002000 fe:01 42        /a b/c.so (deleted)").unwrap();
        assert_eq!((&mapping.path[..], mapping.is_deleted, mapping.is_executable), ("/a b/c.so", true, true));
        assert_eq!((mapping.addresses, mapping.offset, mapping.file.1), (0x7f00..0x7f80, 0x2000, 42));
        assert_eq!(Mapping::parse("10-20 rw-p 00000000 00:00 0 ").unwrap().path, "");
    }
}
