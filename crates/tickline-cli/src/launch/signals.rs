//! Stands between a program and whoever started us, so that neither notices.
//!
//! Every signal that can be caught reaches the program once. We stop when it stops, and die as it died.
//! The program shares our process group, so Ctrl-C and a kill of the group reach it directly, and a kill of
//! this process alone does not. The kernel does not say which it was, so a [`Witness`] does.

mod inherited;
mod pairing;
mod system;
mod witness;

use std::ffi::OsString;
use std::io;
use std::num::NonZero;
use std::os::fd::AsFd;
use std::os::unix::process::{ExitStatusExt, parent_id};
use std::process::{self, Child, Command, ExitStatus};
use std::time::Instant;

use inherited::Inherited;
pub use inherited::{before_rust_starts, reserve_closed_descriptors};
use libc::c_int;
use pairing::{Pairing, Target};
pub use system::die_of;
use system::{Inbox, Signal};
use witness::Witness;

use super::descendants::{family_of, is_stopped};

/// Those by which a user or a job system asks a program to end.
const ENDING: [c_int; 4] = [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM];

/// Those that suspend a job, and can be caught.
const SUSPENDING: [c_int; 3] = [libc::SIGTSTP, libc::SIGTTIN, libc::SIGTTOU];

/// While it lives, no signal that can be caught ends or stops this process.
pub struct Relay {
    inherited: Inherited,
    inbox: Inbox,
    witness: Witness,
    stop_request: Option<c_int>,
    /// Signals also go to all that the program has started, since a shell passes none on.
    pub reaches_descendants: bool,
}

impl Relay {
    /// For a program with these words. The process must have one thread, since this forks and sets only
    /// that thread's mask.
    pub fn new(words: &[OsString]) -> io::Result<Self> {
        let inherited = Inherited::take_over();
        let witness = Witness::start(&inherited, words)?;
        Ok(Self { inherited, inbox: Inbox::open()?, witness, stop_request: None, reaches_descendants: false })
    }

    /// Starts the program with the signal state that this process inherited.
    pub fn spawn(&mut self, command: &mut Command) -> io::Result<Child> {
        self.inherited.hand_to(command);
        // What the group got before the program existed has yet to reach it.
        let early: Vec<Signal> = std::iter::from_fn(|| self.take()).collect();
        let child = command.spawn()?;
        early.into_iter().for_each(|signal| self.pass_on(signal, Target::Us, &child));
        Ok(child)
    }

    /// Leaves the inherited descriptors, but for standard error, to the program. A pipe then ends when the
    /// program closes it.
    pub fn release_descriptors(&self) {
        self.inherited.release_descriptors(&[libc::STDIN_FILENO, libc::STDOUT_FILENO]);
    }

    pub fn wait(&mut self, child: &mut Child) -> io::Result<ExitStatus> {
        let mut pairing = Pairing::default();
        loop {
            let now = Instant::now();
            if pairing.deadline().is_some_and(|deadline| deadline <= now) {
                self.witness.catch_up();
            }
            self.witness.reports().into_iter().for_each(|report| pairing.witnessed(report, now));
            let taken = self.take();
            // Only now, since that may have swallowed the SIGCHLD which would end the wait below.
            if let Some(status) = child.try_wait()? {
                return Ok(status);
            }
            match taken {
                Some(signal) => pairing.received(signal, now),
                None => pairing.forget_old_reports(now),
            }
            while let Some((signal, target)) = pairing.next_settled(now) {
                self.pass_on(signal, target, child);
            }
            if taken.is_none() {
                if pairing.deadline().is_none() {
                    self.stop_with(child);
                }
                let patience = pairing.deadline().map(|deadline| deadline.saturating_duration_since(now));
                system::wait_for_input([Some(self.inbox.as_fd()), self.witness.socket()], patience);
            }
        }
    }

    /// The first signal that asked this process to stop, whatever the program made of it.
    pub fn stop_request(&mut self) -> Option<c_int> {
        while let Some(signal) = system::take_pending(ENDING) {
            self.note(signal);
        }
        self.stop_request
    }

    /// The next signal that is meant for the program.
    fn take(&mut self) -> Option<Signal> {
        let is_about_us = |signal: &Signal| {
            let tells_of_child = signal.number == libc::SIGCHLD && signal.is_from_kernel;
            // A write of ours that fails raises SIGPIPE or SIGXFSZ in our own name.
            tells_of_child || [process::id(), self.witness.pid()].contains(&signal.sender)
        };
        let signal = std::iter::from_fn(|| self.inbox.take()).find(|signal| !is_about_us(signal))?;
        self.note(signal.number);
        Some(signal)
    }

    fn note(&mut self, signal: c_int) {
        // A blocked signal arrives even if it is ignored, as SIGHUP is under `nohup`.
        if ENDING.contains(&signal) && !self.inherited.ignores(signal) {
            self.stop_request.get_or_insert(signal);
        }
    }

    /// The child has not been waited for, so its pid is still its own.
    fn pass_on(&self, signal: Signal, target: Target, child: &Child) {
        let (ours, theirs) = (system::group_of(process::id()), system::group_of(child.id()));
        match target {
            Target::Group if ours == theirs => {}
            // In our place the program would have led the group already, and so not have left it.
            Target::Group if [ours, theirs] == [process::id(), child.id()] => signal.send_to_group(theirs),
            _ if self.reaches_descendants => {
                family_of(child.id()).into_iter().for_each(|pid| signal.send(pid))
            }
            // It was meant for whoever started the program. Our parent has no number if it is in an outer namespace.
            Target::Us if signal.sender == child.id() => {
                NonZero::new(parent_id()).into_iter().for_each(|parent| signal.send(parent.get()))
            }
            _ => signal.send(child.id()),
        }
    }

    /// If the program has stopped, stops this process alike, which is how a shell learns of it.
    fn stop_with(&mut self, child: &Child) {
        if let Some(signal) = system::stop_signal_of(child.id()).filter(|_| is_stopped(child.id())) {
            // Whoever stopped the program by its pid will continue only the program.
            self.witness.wake_us_with(Some(child.id()));
            system::stop_by(signal);
            self.witness.wake_us_with(None);
        }
    }
}

impl Drop for Relay {
    /// What was meant for the program is discarded. From now on Ctrl-C and Ctrl-Z act on this process, and
    /// other signals stay blocked, so that they cannot change its status.
    fn drop(&mut self) {
        while self.inbox.take().is_some() {}
        system::unblock(
            ENDING.into_iter().chain(SUSPENDING).filter(|&signal| !self.inherited.blocks(signal)),
        );
    }
}

/// While it lives, the signals that ask this thread to end wait to be looked for.
pub struct Interruptions(());

impl Interruptions {
    pub fn hold() -> Self {
        system::block(ENDING);
        Self(())
    }

    pub fn came(&self) -> bool {
        system::take_pending(ENDING).is_some()
    }
}

impl Drop for Interruptions {
    fn drop(&mut self) {
        while self.came() {}
        system::unblock(ENDING);
    }
}

/// The exit status of a program that exited. If a signal killed it, this process dies of the same, since a
/// shell ends a loop only for a command that Ctrl-C killed.
pub fn end_like(status: ExitStatus) -> u8 {
    status.signal().map_or_else(|| status.code().unwrap_or(1) as u8, die_of)
}
