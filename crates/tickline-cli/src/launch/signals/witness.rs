//! A process in our group that nobody signals by itself, so that what it gets, the whole group got.
//!
//! It also wakes us when we have stopped with a program that then goes on alone. A request is the pid of
//! such a program, or 0. A reply is a signal and its sender, or 0 and the witness's pid, which answers a
//! request after all signals that came before it.

#![allow(unsafe_code)]

use std::ffi::{CStr, OsString};
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::time::Duration;
use std::{mem, process, ptr};

use super::inherited::Inherited;
use super::system::{self, Inbox, Signal};
use crate::launch::descendants::{command_line_addresses, is_stopped};

const NAME: &CStr = c"signal-witness";

/// A witness that takes longer has been stopped.
const ANSWER_TIME: Duration = Duration::from_secs(1);

/// How often it looks at a stopped program. Only a parent is told when that goes on.
const WATCH_INTERVAL: Duration = Duration::from_millis(50);

/// The process ends when this is dropped.
pub struct Witness {
    /// None once it has been killed.
    socket: Option<UnixStream>,
    pid: u32,
    unanswered: usize,
    reports: Vec<Signal>,
}

impl Witness {
    /// The process must have one thread, and block all signals. `words` are the program's.
    pub fn start(inherited: &Inherited, words: &[OsString]) -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        let launcher = process::id();
        // It is a grandchild, so that the program is our only child.
        // SAFETY: the process has one thread, so the children may run any code. They never return from here.
        unsafe {
            match libc::fork() {
                0 => {
                    if libc::fork() == 0 {
                        drop(ours);
                        libc::prctl(libc::PR_SET_NAME, NAME.as_ptr());
                        retitle(words);
                        inherited.release_descriptors(&[0, 1, 2]);
                        let _ = serve(&theirs, launcher);
                    }
                    libc::_exit(0)
                }
                -1 => return Err(io::Error::last_os_error()),
                child => libc::waitpid(child, ptr::null_mut(), 0),
            };
        }
        drop(theirs);
        let mut witness = Self { socket: Some(ours), pid: launcher, unanswered: 0, reports: Vec::new() };
        witness.catch_up();
        Ok(witness)
    }

    pub fn pid(&self) -> u32 {
        self.pid
    }

    pub fn socket(&self) -> Option<BorrowedFd<'_>> {
        self.socket.as_ref().map(AsFd::as_fd)
    }

    /// The signals that it has reported since the last call.
    pub fn reports(&mut self) -> Vec<Signal> {
        while self.read_reply(Duration::ZERO) {}
        mem::take(&mut self.reports)
    }

    /// Waits until it has reported all that it has got.
    pub fn catch_up(&mut self) {
        self.wake_us_with(None);
        while self.unanswered > 0 && self.read_reply(ANSWER_TIME) {}
    }

    /// Has it continue this process whenever `program` is not stopped.
    pub fn wake_us_with(&mut self, program: Option<u32>) {
        if let Some(socket) = &self.socket {
            self.unanswered += usize::from(write(socket, [program.unwrap_or(0)]).is_ok());
        }
    }

    fn read_reply(&mut self, patience: Duration) -> bool {
        let [has_reply] = system::wait_for_input([self.socket()], Some(patience));
        match self.socket.as_ref().filter(|_| has_reply).map(read) {
            Some(Ok([0, pid])) => (self.pid, self.unanswered) = (pid, self.unanswered - 1),
            Some(Ok([number, sender])) => self.reports.push(Signal::plain(number as _, sender)),
            Some(Err(_)) => (self.socket, self.unanswered) = (None, 0),
            None => {}
        }
        has_reply
    }
}

fn write<const N: usize>(mut socket: &UnixStream, numbers: [u32; N]) -> io::Result<()> {
    socket.write_all(numbers.map(u32::to_ne_bytes).as_flattened())
}

fn read<const N: usize>(mut socket: &UnixStream) -> io::Result<[u32; N]> {
    let mut bytes = [[0; 4]; N];
    socket.read_exact(bytes.as_flattened_mut())?;
    Ok(bytes.map(u32::from_ne_bytes))
}

/// Takes the program's words in place of ours, so that `pkill -f` finds the witness when it finds the program.
fn retitle(words: &[OsString]) -> Option<()> {
    let addresses = command_line_addresses()?;
    let words = [NAME.to_bytes()].into_iter().chain(words.iter().map(|word| word.as_bytes()));
    let mut title = Vec::from_iter(words).join(&0);
    // The last zero stays.
    title.resize(addresses.end.checked_sub(addresses.start + 1)? as usize, 0);
    File::options().write(true).open("/proc/self/mem").ok()?.write_all_at(&title, addresses.start).ok()
}

fn serve(socket: &UnixStream, launcher: u32) -> io::Result<()> {
    let (inbox, mut program) = (Inbox::open()?, None);
    loop {
        // While the launcher is stopped, signals wait here just as they do there.
        let [has_request, _] = system::wait_for_input(
            [Some(socket.as_fd()), program.is_none().then(|| inbox.as_fd())],
            program.map(|_| WATCH_INTERVAL),
        );
        if has_request {
            let [pid] = read(socket)?;
            program = (pid != 0).then_some(pid);
        }
        match program {
            Some(pid) if is_stopped(pid) => {}
            Some(_) => Signal::plain(libc::SIGCONT, 0).send(launcher),
            None => {
                while let Some(signal) = inbox.take() {
                    write(socket, [signal.number as u32, signal.sender])?;
                }
            }
        }
        if has_request {
            write(socket, [0, process::id()])?;
        }
    }
}
