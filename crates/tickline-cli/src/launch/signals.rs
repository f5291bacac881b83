//! Passes signals on to the program, exactly once.
//!
//! The program shares our process group, so Ctrl-C and a kill of the group reach it directly, and a kill of
//! this process alone does not. The kernel does not say which it was. A witness in the same group does: it
//! has the signal pending only if the whole group got it.

#![allow(unsafe_code)]

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;
use std::{mem, ptr};

use libc::{c_int, sigset_t};

use super::descendants::family_of;

const PASSED_ON: [c_int; 9] = [
    libc::SIGHUP,
    libc::SIGINT,
    libc::SIGQUIT,
    libc::SIGTERM,
    libc::SIGUSR1,
    libc::SIGUSR2,
    libc::SIGALRM,
    libc::SIGURG,
    libc::SIGWINCH,
];

/// Those by which a user or a job system asks a program to stop.
const STOPPING: [c_int; 4] = [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM];

static INHERITED_PIPE_ACTION: AtomicUsize = AtomicUsize::new(libc::SIG_DFL);

/// Has recorded programs start with the action that SIGPIPE has now, instead of the default.
pub extern "C" fn note_pipe_action() {
    // SAFETY: the action is no handler, and is the one that Rust is about to set.
    INHERITED_PIPE_ACTION.store(unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) }, Ordering::Relaxed);
}

fn set_of(signals: impl IntoIterator<Item = c_int>) -> sigset_t {
    // SAFETY: all zeros is the empty set, and the pointer is to it.
    unsafe {
        let mut set = mem::zeroed();
        signals.into_iter().for_each(|signal| _ = libc::sigaddset(&mut set, signal));
        set
    }
}

/// Takes one of the blocked `signals`, waiting up to `patience` for it.
fn take(signals: &sigset_t, patience: Duration) -> Option<c_int> {
    let patience =
        libc::timespec { tv_sec: patience.as_secs() as _, tv_nsec: patience.subsec_nanos().into() };
    // SAFETY: the pointers are to live values, or null for an output that is not wanted.
    Some(unsafe { libc::sigtimedwait(signals, ptr::null_mut(), &patience) }).filter(|&signal| signal > 0)
}

/// While it lives, the signals that it passes on cannot end this process.
pub struct Relay {
    blocked: sigset_t,
    inherited_mask: sigset_t,
    inherited_child_action: libc::sighandler_t,
    witness: UnixStream,
    stop_request: Option<c_int>,
    /// Signals also go to all that the program has started, since a shell passes none on.
    pub reaches_descendants: bool,
}

impl Relay {
    /// The process must have one thread, since this forks and sets only that thread's mask.
    pub fn new() -> io::Result<Self> {
        let blocked = set_of(PASSED_ON.into_iter().chain([libc::SIGCHLD, libc::SIGXFSZ]));
        let mut inherited_mask = set_of([]);
        // SAFETY: the sets are live, and the action is no handler. An ignored SIGCHLD would lose the status.
        let inherited_child_action = unsafe {
            libc::pthread_sigmask(libc::SIG_BLOCK, &blocked, &mut inherited_mask);
            libc::signal(libc::SIGCHLD, libc::SIG_DFL)
        };
        Ok(Self {
            blocked,
            inherited_mask,
            inherited_child_action,
            witness: start_witness()?,
            stop_request: None,
            reaches_descendants: false,
        })
    }

    /// Starts the program with the signal state that this process inherited.
    pub fn spawn(&mut self, command: &mut Command) -> io::Result<Child> {
        let (mask, child_action) = (self.inherited_mask, self.inherited_child_action);
        // SAFETY: the calls are async-signal-safe, and an inherited action is never a handler.
        unsafe {
            command.pre_exec(move || {
                libc::signal(libc::SIGCHLD, child_action);
                libc::signal(libc::SIGPIPE, INHERITED_PIPE_ACTION.load(Ordering::Relaxed));
                libc::pthread_sigmask(libc::SIG_SETMASK, &mask, ptr::null_mut());
                Ok(())
            });
        }
        // What the group got before the program existed has yet to reach it.
        let early: Vec<c_int> = std::iter::from_fn(|| take(&set_of(PASSED_ON), Duration::ZERO)).collect();
        let child = command.spawn()?;
        for signal in early {
            self.note(signal);
            self.group_got(signal);
            self.send(&child, signal);
        }
        Ok(child)
    }

    pub fn wait(&mut self, child: &mut Child) -> io::Result<ExitStatus> {
        loop {
            if let Some(status) = child.try_wait()? {
                return Ok(status);
            }
            if let Some(signal) =
                take(&self.blocked, Duration::from_secs(3600)).filter(|got| PASSED_ON.contains(got))
            {
                self.note(signal);
                // SAFETY: the calls take and give plain numbers.
                let in_our_group = unsafe { libc::getpgid(child.id() as libc::pid_t) == libc::getpgrp() };
                if !(self.group_got(signal) && in_our_group) {
                    self.send(child, signal);
                }
            }
        }
    }

    /// The first signal that asked this process to stop, whatever the program made of it.
    pub fn stop_request(&mut self) -> Option<c_int> {
        while let Some(signal) = take(&set_of(STOPPING), Duration::ZERO) {
            self.note(signal);
        }
        self.stop_request
    }

    fn note(&mut self, signal: c_int) {
        // A blocked signal arrives even if it is ignored, as SIGHUP is under `nohup`.
        // SAFETY: all zeros is a valid action, and the call only reads the current one into it.
        let is_ignored = unsafe {
            let mut action: libc::sigaction = mem::zeroed();
            libc::sigaction(signal, ptr::null(), &mut action);
            action.sa_sigaction == libc::SIG_IGN
        };
        if STOPPING.contains(&signal) && !is_ignored {
            self.stop_request.get_or_insert(signal);
        }
    }

    fn send(&self, child: &Child, signal: c_int) {
        for pid in if self.reaches_descendants { family_of(child.id()) } else { vec![child.id()] } {
            // SAFETY: it takes plain numbers. The child has not been waited for, so the pid is still its own.
            unsafe { libc::kill(pid as libc::pid_t, signal) };
        }
    }

    fn group_got(&self, signal: c_int) -> bool {
        let mut answer = [0];
        let mut ask = |mut witness: &UnixStream| {
            witness.write_all(&[signal as u8]).and_then(|()| witness.read_exact(&mut answer))
        };
        ask(&self.witness).is_ok() && answer == [1]
    }
}

impl Drop for Relay {
    /// What was meant for the program is discarded; from now on Ctrl-C ends this process.
    fn drop(&mut self) {
        while take(&self.blocked, Duration::ZERO).is_some() {}
        // SAFETY: the set is live.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.inherited_mask, ptr::null_mut()) };
    }
}

/// The witness ends when its socket is closed. It is a grandchild, so that the program is our only child.
fn start_witness() -> io::Result<UnixStream> {
    let (ours, mut theirs) = UnixStream::pair()?;
    ours.set_read_timeout(Some(Duration::from_secs(1)))?;
    // SAFETY: the process has one thread, so the children may run any code. They never return from here.
    unsafe {
        match libc::fork() {
            0 => {
                if libc::fork() == 0 {
                    drop(ours);
                    libc::prctl(libc::PR_SET_NAME, c"signal-witness".as_ptr());
                    let mut question = [0];
                    while theirs.read_exact(&mut question).is_ok() {
                        // The kernel signals a group's members one by one.
                        let got = take(&set_of([question[0].into()]), Duration::from_millis(20));
                        let _ = theirs.write_all(&[got.is_some().into()]);
                    }
                }
                libc::_exit(0)
            }
            -1 => Err(io::Error::last_os_error()),
            child => {
                libc::waitpid(child, ptr::null_mut(), 0);
                Ok(ours)
            }
        }
    }
}
