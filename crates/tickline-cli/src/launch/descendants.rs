//! What `/proc` says of a process and of those that it has started.

use std::fs;
use std::ops::Range;
use std::path::Path;
use std::str::FromStr;

/// A field of the `stat` file in `folder`, by its number in proc(5), from 3 on.
fn stat_field<T: FromStr>(folder: &Path, number: usize) -> Option<T> {
    let stat = fs::read(folder.join("stat")).ok()?;
    // The name before it is in brackets, and may hold any bytes.
    String::from_utf8_lossy(&stat).rsplit_once(')')?.1.split_whitespace().nth(number - 3)?.parse().ok()
}

/// `pid` and its descendants, each parent before its children.
pub fn family_of(pid: u32) -> Vec<u32> {
    let with_parent = |entry: fs::DirEntry| {
        Some((entry.file_name().to_str()?.parse().ok()?, stat_field(&entry.path(), 4)?))
    };
    let mut others: Vec<(u32, u32)> =
        fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(with_parent).collect();
    let (mut family, mut searched) = (vec![pid], 0);
    while let Some(&member) = family.get(searched) {
        family.extend(others.extract_if(.., |&mut (_, parent)| parent == member).map(|(child, _)| child));
        searched += 1;
    }
    family
}

/// Whether a signal holds the process stopped. Its first thread alone would not say, since that may have ended.
pub fn is_stopped(pid: u32) -> bool {
    let mut threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    threads.any(|thread| stat_field(&thread.path(), 3) == Some('T'))
}

/// Where in this process's memory the words that `ps` shows are.
pub fn command_line_addresses() -> Option<Range<u64>> {
    let this = Path::new("/proc/self");
    Some(stat_field(this, 48)?..stat_field(this, 49)?)
}
