//! The system call that a thread is blocked in, and the kind of wait that this is.

use libc::*;
use tickline_format::samples::State;

/// What a thread's `syscall` file says while it is blocked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Call {
    /// None in a page fault, or when the thread was stopped outside a call.
    pub number: Option<c_long>,
    pub arguments: [u64; 6],
    pub stack_pointer: u64,
    pub instruction: u64,
}

const LOCKS: &[c_long] = &[SYS_futex, SYS_futex_waitv, SYS_flock, SYS_fcntl, SYS_semop, SYS_semtimedop];

/// They sleep if they have no descriptor to watch. Each comes with the argument that counts those.
const POLLS: &[(c_long, usize)] = &[
    (SYS_pselect6, 0),
    (SYS_ppoll, 1),
    #[cfg(target_arch = "x86_64")]
    (SYS_select, 0),
    #[cfg(target_arch = "x86_64")]
    (SYS_poll, 1),
];

#[rustfmt::skip]
const TRANSFERS: &[c_long] = &[
    SYS_read, SYS_readv, SYS_pread64, SYS_preadv, SYS_preadv2, SYS_readahead,
    SYS_write, SYS_writev, SYS_pwrite64, SYS_pwritev, SYS_pwritev2,
    SYS_splice, SYS_vmsplice, SYS_tee, SYS_copy_file_range,
    SYS_recvfrom, SYS_recvmsg, SYS_recvmmsg, SYS_sendto, SYS_sendmsg, SYS_sendmmsg,
    SYS_accept, SYS_accept4, SYS_connect, SYS_epoll_pwait, SYS_epoll_pwait2,
    SYS_msgrcv, SYS_msgsnd, SYS_mq_timedreceive, SYS_mq_timedsend,
    SYS_io_getevents, SYS_io_submit, SYS_io_uring_enter,
    SYS_openat, SYS_openat2, SYS_close, SYS_fstat, SYS_newfstatat, SYS_statx, SYS_faccessat, SYS_faccessat2,
    SYS_getdents64, SYS_readlinkat, SYS_mkdirat, SYS_unlinkat, SYS_renameat2, SYS_ftruncate, SYS_fallocate,
    SYS_fsync, SYS_fdatasync, SYS_sync, SYS_syncfs, SYS_msync,
];

/// Later processors have only the newer forms of these.
#[cfg(target_arch = "x86_64")]
#[rustfmt::skip]
const OLDER_TRANSFERS: &[c_long] = &[
    SYS_epoll_wait, SYS_sendfile, SYS_sync_file_range, SYS_open, SYS_creat, SYS_stat, SYS_lstat, SYS_access,
    SYS_getdents, SYS_readlink, SYS_mkdir, SYS_rmdir, SYS_unlink, SYS_rename, SYS_renameat,
];
#[cfg(not(target_arch = "x86_64"))]
const OLDER_TRANSFERS: &[c_long] = &[];

impl Call {
    /// None if the text is `running`.
    pub fn parse(text: &str) -> Option<Self> {
        let mut words = text.split_ascii_whitespace();
        let number = Some(words.next()?.parse().ok()?).filter(|&number| number >= 0);
        let mut next = || u64::from_str_radix(words.next()?.strip_prefix("0x")?, 16).ok();
        let mut arguments = [0; 6];
        for argument in arguments.iter_mut().filter(|_| number.is_some()) {
            *argument = next()?;
        }
        Some(Self { number, arguments, stack_pointer: next()?, instruction: next()? })
    }

    /// The address of the word that it waits on, if it is such a wait.
    pub fn futex(&self) -> Option<u64> {
        (self.number == Some(SYS_futex)).then_some(self.arguments[0])
    }

    /// Whether it carries on with a call that a stop has interrupted, and hides which.
    pub fn is_restart(&self) -> bool {
        self.number == Some(SYS_restart_syscall)
    }

    /// None if the call does not tell.
    pub fn state(&self) -> Option<State> {
        let number = self.number?;
        let watched =
            POLLS.iter().find(|(poll, _)| *poll == number).map(|&(_, count)| self.arguments[count] as u32);
        match () {
            () if [SYS_nanosleep, SYS_clock_nanosleep].contains(&number) || watched == Some(0) => {
                Some(State::Sleep)
            }
            () if LOCKS.contains(&number) => Some(State::Lock),
            () if watched.is_some() || TRANSFERS.contains(&number) || OLDER_TRANSFERS.contains(&number) => {
                Some(State::Io)
            }
            () => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn state_in(number: c_long, first_argument: u64) -> Option<State> {
        Call::parse(&format!("{number} {first_argument:#x} 0x0 0x0 0x0 0x0 0x0 0x7ffd10 0x7f20\n"))?.state()
    }

    #[test]
    fn a_call_tells_the_kind_of_wait() {
        assert_eq!(state_in(SYS_clock_nanosleep, 1), Some(State::Sleep));
        assert_eq!(state_in(SYS_futex, 0x5500), Some(State::Lock));
        assert_eq!(state_in(SYS_read, 3), Some(State::Io));
        assert_eq!(state_in(SYS_wait4, 3), None);
    }

    #[test]
    fn a_select_on_nothing_is_a_sleep() {
        assert_eq!([0, 4].map(|count| state_in(SYS_pselect6, count)), [Some(State::Sleep), Some(State::Io)]);
    }

    #[test]
    fn a_thread_outside_a_call_still_has_its_registers() {
        let call = Call::parse("-1 0x7ffd10 0x7f20\n").unwrap();
        assert_eq!((call.number, call.stack_pointer, call.instruction), (None, 0x7f_fd10, 0x7f20));
        assert_eq!(Call::parse("running\n"), None);
    }
}
