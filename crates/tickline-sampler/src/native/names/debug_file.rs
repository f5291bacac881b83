//! Finds the file that a binary's debug information was moved to.

use std::fmt::Write;

use crate::native::file::{Contents, Elf};
use crate::os::maps::{OpenFile, roots_of};

const DEBUG_FOLDER: &str = "/usr/lib/debug";
const CHUNK_BYTES: u64 = 1 << 20;
const MOST_SUMMED_BYTES: u64 = 2 << 30;

/// `path` is the binary's, as process `pid` sees it. A file that belongs to another build is passed over.
pub fn find(binary: &Elf, path: &str, pid: u32) -> Option<Elf> {
    let (id, link) = (binary.build_id(), binary.read_section(".gnu_debuglink").unwrap_or_default());
    let mut paths = Vec::new();
    if let Some([first, rest @ ..]) = id.as_deref() {
        let mut path = format!("{DEBUG_FOLDER}/.build-id/{first:02x}/");
        rest.iter().try_for_each(|byte| write!(path, "{byte:02x}")).ok()?;
        paths.push(path + ".debug");
    }
    let name =
        link.split(|&byte| byte == 0).next().map(String::from_utf8_lossy).filter(|name| !name.is_empty());
    if let Some((name, (folder, _))) = name.zip(path.rsplit_once('/')) {
        paths.extend(
            [folder, &format!("{folder}/.debug"), &format!("{DEBUG_FOLDER}{folder}")]
                .map(|folder| format!("{folder}/{name}")),
        );
    }
    let belongs = |debug: &Elf| match id.as_ref().zip(debug.build_id()) {
        Some((id, its)) => *id == its,
        None => {
            link.last_chunk().is_some_and(|&sum| checksum(&debug.contents) == Some(u32::from_le_bytes(sum)))
        }
    };
    let files = paths
        .iter()
        .flat_map(|path| roots_of(pid).map(|root| root + path))
        .filter_map(|path| OpenFile::open(&path));
    files
        .filter_map(|file| Elf::parse(Contents::File(file)))
        .find(|debug| debug.section(".symtab").or(debug.section(".debug_info")).is_some() && belongs(debug))
}

fn checksum(contents: &Contents) -> Option<u32> {
    let mut sum = flate2::Crc::new();
    for offset in (0..contents.size().min(MOST_SUMMED_BYTES)).step_by(CHUNK_BYTES as usize) {
        sum.update(&contents.read(offset, CHUNK_BYTES)?);
    }
    Some(sum.sum())
}
