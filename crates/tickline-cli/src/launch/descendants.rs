//! Finds the processes that one has started, at any depth.

use std::fs;

/// `pid` and its descendants, each parent before its children.
pub fn family_of(pid: u32) -> Vec<u32> {
    let with_parent = |entry: fs::DirEntry| {
        let child = entry.file_name().to_str()?.parse().ok()?;
        let stat = fs::read(entry.path().join("stat")).ok()?;
        // The name before it is in brackets, and may hold any bytes.
        let parent =
            String::from_utf8_lossy(&stat).rsplit_once(')')?.1.split_whitespace().nth(1)?.parse().ok()?;
        Some((child, parent))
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
