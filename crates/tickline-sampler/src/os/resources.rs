//! What the sampling thread needs of the system: descriptors, prompt waking and its own CPU time.

#![allow(unsafe_code)]

use std::sync::atomic::{AtomicI64, Ordering};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustix::time::{ClockId, clock_gettime};

/// For the recording's own files, and those that are opened for one read.
const SPARE_DESCRIPTORS: i64 = 200;
const SHORTEST_SLICE_NS: u64 = 100_000;

static DESCRIPTORS_LEFT: AtomicI64 = AtomicI64::new(0);

/// While it lives, this process may open as many files as its hard limit allows.
pub struct RaisedLimit(Rlimit);

impl RaisedLimit {
    pub fn new() -> Self {
        let before = getrlimit(Resource::Nofile);
        let _ = setrlimit(Resource::Nofile, Rlimit { current: before.maximum, ..before });
        let most = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX).min(1 << 20);
        DESCRIPTORS_LEFT.store(most as i64 - SPARE_DESCRIPTORS, Ordering::Relaxed);
        Self(before)
    }
}

impl Drop for RaisedLimit {
    fn drop(&mut self) {
        let _ = setrlimit(Resource::Nofile, self.0);
    }
}

/// The right to keep one descriptor open.
pub struct Permit(());

impl Permit {
    pub fn take() -> Option<Self> {
        let less = |left| (left > 0).then_some(left - 1);
        DESCRIPTORS_LEFT.fetch_update(Ordering::Relaxed, Ordering::Relaxed, less).ok().map(|_| Self(()))
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        DESCRIPTORS_LEFT.fetch_add(1, Ordering::Relaxed);
    }
}

/// Asks for short turns, which since Linux 6.12 also come sooner. A sampler that gets a core only when the
/// program gives one up sees too much of its waits.
pub fn wake_promptly() {
    let sched_nice = rustix::process::getpriority_process(None).unwrap_or(0);
    let attributes = libc::sched_attr {
        size: size_of::<libc::sched_attr>() as u32,
        sched_policy: libc::SCHED_OTHER as u32,
        sched_flags: 0,
        sched_nice,
        sched_priority: 0,
        sched_runtime: SHORTEST_SLICE_NS,
        sched_deadline: 0,
        sched_period: 0,
    };
    // SAFETY: the kernel only reads the attributes, and they apply to this thread alone.
    unsafe {
        if libc::sched_getscheduler(0) == libc::SCHED_OTHER {
            libc::syscall(libc::SYS_sched_setattr, 0, &raw const attributes, 0);
        }
    }
}

pub fn thread_cpu_ns() -> u64 {
    let time = clock_gettime(ClockId::ThreadCPUTime);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}
