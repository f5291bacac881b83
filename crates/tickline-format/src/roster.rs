//! The roster: a line for each stream that has begun, so that a reader misses one whose files are gone.

/// The line of `stream`.
pub fn line(stream: u64) -> String {
    format!("{stream:016x}\n")
}

/// The streams in a roster. Hosts that append at once can garble a line, which is passed over.
pub fn streams(roster: &[u8]) -> impl Iterator<Item = u64> {
    let whole_lines = roster.split(|&byte| byte == b'\n').filter(|line| line.len() == 16);
    whole_lines.filter_map(|line| u64::from_str_radix(str::from_utf8(line).ok()?, 16).ok())
}
