//! The system calls for signals.

#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd};
use std::time::Duration;
use std::{mem, ptr};

use libc::{c_int, pid_t, sigset_t};

#[derive(Clone, Copy)]
pub struct Signal {
    pub number: c_int,
    /// A pid, or 0 for the terminal, a timer or a process in an outer namespace.
    pub sender: u32,
    pub is_from_kernel: bool,
    /// What `sigqueue` sent with it.
    value: Option<usize>,
}

impl Signal {
    /// As `kill` sends it.
    pub fn plain(number: c_int, sender: u32) -> Self {
        Self { number, sender, is_from_kernel: false, value: None }
    }

    pub fn is_twin_of(self, other: Self) -> bool {
        (self.number, self.sender) == (other.number, other.sender)
    }

    pub fn is_real_time(self) -> bool {
        self.number >= libc::SIGRTMIN()
    }

    pub fn send(self, pid: u32) {
        let carrying = |value| libc::sigval { sival_ptr: ptr::without_provenance_mut(value) };
        // SAFETY: the calls take plain numbers, and nothing follows the pointer.
        unsafe {
            match self.value {
                Some(value) => libc::sigqueue(pid as pid_t, self.number, carrying(value)),
                None => libc::kill(pid as pid_t, self.number),
            }
        };
    }

    pub fn send_to_group(self, group: u32) {
        // SAFETY: it takes plain numbers.
        unsafe { libc::killpg(group as pid_t, self.number) };
    }
}

/// The signals that are pending for this process, which must block them all.
pub struct Inbox(File);

impl Inbox {
    pub fn open() -> io::Result<Self> {
        // SAFETY: the set is live, and nothing else owns the new descriptor.
        unsafe {
            match libc::signalfd(-1, &every_signal(), libc::SFD_CLOEXEC | libc::SFD_NONBLOCK) {
                -1 => Err(io::Error::last_os_error()),
                descriptor => Ok(Self(File::from_raw_fd(descriptor))),
            }
        }
    }

    pub fn take(&self) -> Option<Signal> {
        let mut bytes = [0; size_of::<libc::signalfd_siginfo>()];
        (&self.0).read_exact(&mut bytes).ok()?;
        // SAFETY: the struct has only integers.
        let info: libc::signalfd_siginfo = unsafe { mem::transmute(bytes) };
        Some(Signal {
            number: info.ssi_signo as c_int,
            sender: info.ssi_pid,
            is_from_kernel: info.ssi_code > 0,
            value: (info.ssi_code == libc::SI_QUEUE).then_some(info.ssi_ptr as usize),
        })
    }
}

impl AsFd for Inbox {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

pub fn set_of(signals: impl IntoIterator<Item = c_int>) -> sigset_t {
    // SAFETY: all zeros is the empty set, and the pointer is to it.
    unsafe {
        let mut set = mem::zeroed();
        signals.into_iter().for_each(|signal| _ = libc::sigaddset(&mut set, signal));
        set
    }
}

/// All but the C library's own, which it refuses to add.
pub fn every_signal() -> sigset_t {
    set_of(1..=libc::SIGRTMAX())
}

pub fn contains(set: &sigset_t, signal: c_int) -> bool {
    // SAFETY: the set is live.
    unsafe { libc::sigismember(set, signal) == 1 }
}

/// Changes this thread's mask, and gives the one before.
pub fn change_mask(how: c_int, signals: &sigset_t) -> sigset_t {
    let mut before = set_of([]);
    // SAFETY: the sets are live.
    unsafe { libc::pthread_sigmask(how, signals, &mut before) };
    before
}

pub fn block(signals: impl IntoIterator<Item = c_int>) {
    change_mask(libc::SIG_BLOCK, &set_of(signals));
}

pub fn unblock(signals: impl IntoIterator<Item = c_int>) {
    change_mask(libc::SIG_UNBLOCK, &set_of(signals));
}

/// Takes one of the blocked `signals`, if any is pending.
pub fn take_pending(signals: impl IntoIterator<Item = c_int>) -> Option<c_int> {
    let no_wait = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointers are to live values, or null for an output that is not wanted.
    Some(unsafe { libc::sigtimedwait(&set_of(signals), ptr::null_mut(), &no_wait) })
        .filter(|&signal| signal > 0)
}

/// Waits until a descriptor can be read, or for `patience`, and says which can.
pub fn wait_for_input<const N: usize>(
    descriptors: [Option<BorrowedFd>; N],
    patience: Option<Duration>,
) -> [bool; N] {
    let mut watched = descriptors.map(|descriptor| libc::pollfd {
        fd: descriptor.map_or(-1, |descriptor| descriptor.as_raw_fd()),
        events: libc::POLLIN,
        revents: 0,
    });
    let milliseconds = patience.map_or(-1, |patience| patience.as_micros().div_ceil(1000) as c_int);
    // SAFETY: the array is live and has this length.
    unsafe { libc::poll(watched.as_mut_ptr(), N as _, milliseconds) };
    watched.map(|watched| watched.revents != 0)
}

pub fn group_of(pid: u32) -> u32 {
    // SAFETY: it takes and gives plain numbers.
    unsafe { libc::getpgid(pid as pid_t) as u32 }
}

/// The signal that has stopped this child, for as long as it stays stopped.
pub fn stop_signal_of(child: u32) -> Option<c_int> {
    // SAFETY: all zeros is a valid record, which the call fills in only for a stopped child.
    unsafe {
        let mut info: libc::siginfo_t = mem::zeroed();
        libc::waitid(libc::P_PID, child, &mut info, libc::WSTOPPED | libc::WNOHANG | libc::WNOWAIT);
        (info.si_code == libc::CLD_STOPPED).then(|| info.si_status())
    }
}

/// Has `signal` do to this process what it does by default.
fn suffer(signal: c_int) {
    // SAFETY: the action is no handler, and `raise` takes a plain number.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
    let mask = change_mask(libc::SIG_UNBLOCK, &set_of([signal]));
    change_mask(libc::SIG_SETMASK, &mask);
}

/// Returns once this process is continued, or at once if a SIGCONT is pending, which a stop would discard.
pub fn stop_by(signal: c_int) {
    let mut pending = set_of([]);
    // SAFETY: the set is live.
    unsafe { libc::sigpending(&mut pending) };
    if !contains(&pending, libc::SIGCONT) {
        suffer(signal);
    }
}

/// Kills this process with `signal`. The first process of a container cannot be killed so, and gets the
/// exit status that a shell would show.
pub fn die_of(signal: c_int) -> u8 {
    // A core of ours would replace the program's. A limit of 0 would not keep it from a handler's pipe.
    // SAFETY: it takes plain numbers.
    unsafe { libc::prctl(libc::PR_SET_DUMPABLE, 0 as libc::c_ulong) };
    suffer(signal);
    128 + signal as u8
}
