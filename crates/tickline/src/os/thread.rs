//! The calling thread's identity, and threads of our own.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_void};
use std::{io, ptr};

use super::shield::Shield;

/// The operating system's id of this thread.
pub fn id() -> u32 {
    // SAFETY: the call takes no arguments and cannot fail.
    unsafe { libc::syscall(libc::SYS_gettid) as u32 }
}

pub fn name() -> Vec<u8> {
    let mut name = [0_u8; 16];
    // SAFETY: the kernel writes at most 16 bytes.
    unsafe { libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr()) };
    name.into_iter().take_while(|&byte| byte != 0).collect()
}

/// A thread that takes no signals. Dropping the handle lets it run on.
///
/// `std::thread` takes process-wide locks that a forked child may find taken for good.
pub struct Background(libc::pthread_t);

type Work = Box<dyn FnOnce() + Send>;

impl Background {
    /// `work` must not unwind.
    pub fn spawn(name: &'static CStr, work: impl FnOnce() + Send + 'static) -> io::Result<Self> {
        extern "C" fn run(work: *mut c_void) -> *mut c_void {
            // SAFETY: `spawn` leaked this box for this thread alone.
            unsafe { Box::from_raw(work.cast::<Work>())() };
            ptr::null_mut()
        }
        let work: Work = Box::new(move || {
            // SAFETY: the name is a C string.
            unsafe { libc::prctl(libc::PR_SET_NAME, name.as_ptr()) };
            work();
        });
        let (work, mut thread) = (Box::into_raw(Box::new(work)), 0);
        let _shield = Shield::raise();
        // SAFETY: the box goes to the new thread, or is taken back if there is none.
        unsafe {
            match libc::pthread_create(&mut thread, ptr::null(), run, work.cast()) {
                0 => Ok(Self(thread)),
                code => {
                    drop(Box::from_raw(work));
                    Err(io::Error::from_raw_os_error(code))
                }
            }
        }
    }

    /// Waits up to 100 ms for the thread to end.
    pub fn join_briefly(self) {
        let (_shield, deadline_ns) = (Shield::raise(), super::clocks::wall_ns() + 100_000_000);
        let deadline = libc::timespec {
            tv_sec: (deadline_ns / 1_000_000_000) as _,
            tv_nsec: (deadline_ns % 1_000_000_000) as _,
        };
        // SAFETY: the thread has been neither joined nor detached, and `forget` keeps a joined one from the
        // latter. A thread that joins itself gets an error.
        if unsafe { libc::pthread_timedjoin_np(self.0, ptr::null_mut(), &deadline) } == 0 {
            std::mem::forget(self);
        }
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        // SAFETY: the thread has been neither joined nor detached.
        unsafe { libc::pthread_detach(self.0) };
    }
}
