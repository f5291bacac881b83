//! The signal state and the descriptors that this process was started with, which are the program's.

#![allow(unsafe_code)]

use std::fs::{self, File};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering};

use libc::{c_int, sigset_t};

use super::system;

/// Rust and Python both ignore SIGPIPE as they start, so its action then says nothing.
static PIPE_WAS_IGNORED: AtomicBool = AtomicBool::new(false);

/// Saves what Rust's runtime is about to change: it ignores SIGPIPE, and opens closed standard descriptors.
pub extern "C" fn before_rust_starts() {
    PIPE_WAS_IGNORED.store(swap_action(libc::SIGPIPE, None) == libc::SIG_IGN, Ordering::Relaxed);
    reserve_closed_descriptors();
}

/// Keeps our files off the numbers of closed standard descriptors, which stay closed for a program.
pub fn reserve_closed_descriptors() {
    for _ in (0..=libc::STDERR_FILENO).filter(|&descriptor| flags_of(descriptor).is_none()) {
        // SAFETY: the path is terminated. The call takes the lowest free number, which is this one.
        unsafe { libc::open(c"/dev/null".as_ptr(), libc::O_RDWR | libc::O_CLOEXEC) };
    }
}

fn flags_of(descriptor: RawFd) -> Option<c_int> {
    // SAFETY: it takes and gives plain numbers.
    Some(unsafe { libc::fcntl(descriptor, libc::F_GETFD) }).filter(|&flags| flags >= 0)
}

/// Gives a signal's action, and sets it to `SIG_IGN` or `SIG_DFL` if asked. This is the system call, since
/// the C library refuses its own two signals, which are inherited like others until a thread is started.
fn swap_action(signal: c_int, action: Option<libc::sighandler_t>) -> libc::sighandler_t {
    let (new, mut old) = (action.map(|action| [action, 0, 0, 0]), [0; 4]);
    let new = new.as_ref().map_or(ptr::null(), ptr::from_ref);
    // SAFETY: the kernel's record is the action and at most three more words, and its set has 8 bytes.
    unsafe { libc::syscall(libc::SYS_rt_sigaction, signal as libc::c_long, new, &raw mut old, 8_usize) };
    old[0]
}

pub struct Inherited {
    mask: sigset_t,
    ignored: Vec<c_int>,
    /// Those besides the standard three.
    descriptors: Vec<RawFd>,
}

impl Inherited {
    /// Saves the state, and blocks every signal.
    pub fn take_over() -> Self {
        let mask = system::change_mask(libc::SIG_BLOCK, &system::every_signal());
        let was_ignored = |&signal: &c_int| match signal {
            libc::SIGPIPE => PIPE_WAS_IGNORED.load(Ordering::Relaxed),
            _ => swap_action(signal, None) == libc::SIG_IGN,
        };
        let ignored = (1..=libc::SIGRTMAX()).filter(was_ignored).collect();
        // An ignored SIGCHLD would lose the program's status.
        swap_action(libc::SIGCHLD, Some(libc::SIG_DFL));

        let open = fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
        let descriptors = (open.filter_map(|entry| entry.file_name().to_str()?.parse().ok()))
            // All that we open is closed by `exec`.
            .filter(|&descriptor| descriptor > libc::STDERR_FILENO && flags_of(descriptor) == Some(0))
            .collect();
        Self { mask, ignored, descriptors }
    }

    pub fn ignores(&self, signal: c_int) -> bool {
        self.ignored.contains(&signal)
    }

    pub fn blocks(&self, signal: c_int) -> bool {
        system::contains(&self.mask, signal)
    }

    pub fn hand_to(&self, command: &mut Command) {
        let (mask, ignored) = (self.mask, self.ignored.clone());
        // SAFETY: the calls are async-signal-safe, and nothing is allocated.
        unsafe {
            command.pre_exec(move || {
                ignored.iter().for_each(|&signal| _ = swap_action(signal, Some(libc::SIG_IGN)));
                system::change_mask(libc::SIG_SETMASK, &mask);
                Ok(())
            });
        }
    }

    /// Points these `standard` descriptors, and all the other inherited ones, at `/dev/null`. Their numbers
    /// stay taken, so nothing that still uses one can reach a file of ours.
    pub fn release_descriptors(&self, standard: &[RawFd]) {
        let Ok(nothing) = File::options().read(true).write(true).open("/dev/null") else { return };
        for &descriptor in standard.iter().chain(&self.descriptors) {
            // SAFETY: no value in this process owns an inherited descriptor, and it stays open.
            unsafe { libc::dup3(nothing.as_raw_fd(), descriptor, libc::O_CLOEXEC) };
        }
    }
}
