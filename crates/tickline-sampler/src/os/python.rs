//! What reading a process's Python needs of Linux and its C libraries.

use std::fs;

use tickline_cpython::owners::Surroundings;

use super::proc::Gauge;

/// Where glibc and musl keep a thread's id in the structure that its `pthread_t` points to.
pub const TID_IN_PTHREAD: &[usize] = if cfg!(target_arch = "x86_64") { &[0x2d0, 0x30] } else { &[0xd0] };

pub fn surroundings_of(pid: u32) -> Surroundings {
    let words = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    let words: Vec<_> = String::from_utf8_lossy(&words).split('\0').map(String::from).collect();
    Surroundings::new(format!("/proc/{pid}/root").into(), format!("/proc/{pid}/cwd").into(), &words)
}

/// How much a process has mapped that is not data. It changes with each library, and takes a microsecond to read.
pub struct LoadedSize {
    file: Gauge,
    pages: Option<u64>,
}

impl LoadedSize {
    pub fn of(tid: u32) -> Self {
        Self { file: Gauge::of_thread(tid, tid, "statm"), pages: None }
    }

    /// True also the first time, and where it is not known.
    pub fn has_changed(&mut self) -> bool {
        let parse = |text: &str| {
            let mut sizes = text.split(' ').map(|size| size.parse::<u64>().ok());
            sizes.next()??.checked_sub(sizes.nth(4)??).filter(|&pages| pages > 0)
        };
        let now = self.file.read(parse).ok().flatten();
        std::mem::replace(&mut self.pages, now) != now || now.is_none()
    }
}
