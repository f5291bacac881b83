//! Whose terminal is whose.

use std::fs;
use std::os::unix::fs::{FileTypeExt, MetadataExt};

fn device(process: &str, descriptor: u8) -> Option<u64> {
    let file = fs::metadata(format!("/proc/{process}/fd/{descriptor}")).ok()?;
    file.file_type().is_char_device().then(|| file.rdev())
}

/// Whether the process writes to the terminal that our standard output is.
pub fn is_shared_with(pid: i64) -> bool {
    device("self", 1).is_some_and(|ours| {
        [1, 2].iter().any(|&descriptor| device(&pid.to_string(), descriptor) == Some(ours))
    })
}
