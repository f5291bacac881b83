//! Starts, flushes and finishes the process's recording.

use std::path::{Path, PathBuf};

use tickline_format::entry::{Entry, Process};

use crate::clock::{Clock, ScriptedClock};
use crate::error::Error;
use crate::folder::{self, IfExists};
use crate::os::{self, warnings};
use crate::recorder::{Config, OnFull, control, thread};
use crate::schedule::Schedule;

/// Those left alone come from the environment, or are the defaults.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub if_exists: IfExists,
    pub on_full: Option<OnFull>,
    pub buffer_bytes: Option<u64>,
    pub max_bytes: Option<u64>,
    pub schedule: Option<Schedule>,
    pub clock: Option<ScriptedClock>,
}

fn inside<T>(work: impl FnOnce(&mut thread::State) -> Result<T, Error>) -> Result<T, Error> {
    thread::enter(work).unwrap_or(Err(Error::Reentered))
}

impl Settings {
    /// Gives the folder, and whether that is a new recording rather than that of `tickline record`.
    pub fn start(self, wanted: &Path) -> Result<(PathBuf, bool), Error> {
        inside(|_| {
            let mut control = control::lock();
            if let Some(folder) = control.folder().map(Path::to_owned) {
                if !control.outer {
                    return Err(Error::AlreadyRecording { folder });
                }
                let note = format!("the program's own recording, {}, joined this one", wanted.display());
                warnings::warn(&format!("{note} ({})", folder.display()));
                control.store(Entry::note("joined_outer_recording", note));
                return Ok((folder, false));
            }
            let mut config = Config::new(wanted.into());
            // Before anything is replaced.
            self.max_bytes
                .or(config.max_bytes)
                .map(|bytes| folder::check_limit_in(wanted, bytes))
                .transpose()?;
            config.on_full = self.on_full.unwrap_or(config.on_full);
            config.buffer_bytes = self.buffer_bytes.unwrap_or(config.buffer_bytes);
            config.schedule = self.schedule.or(config.schedule);
            config.clock = self.clock.map(Clock::Scripted);
            let mut folder = PathBuf::new();
            control.start_if(config, |config| {
                let prepared = match self.if_exists {
                    // Python tries these names in turn when it is given none.
                    IfExists::Refuse if folder::is_numbered(wanted) => folder::prepare_unnamed(wanted),
                    if_exists => folder::prepare(wanted, if_exists),
                };
                config.folder = prepared?.folder;
                folder.clone_from(&config.folder);
                // Forked children find the limit in the folder.
                match (self.max_bytes, config.max_bytes.take()) {
                    (Some(bytes), _) => folder::limit(&folder, bytes)?,
                    (None, bytes) => folder::limit_unless_limited(&folder, bytes)?,
                }
                Ok(true)
            })?;
            control.outer = false;
            Ok((folder, true))
        })
    }
}

pub fn flush() -> Result<(), Error> {
    inside(|_| control::flush())
}

pub fn finish() -> Result<(), Error> {
    inside(|thread| {
        thread.leave();
        let active = control::lock().stop();
        active.map_or(Ok(()), control::Active::finish)
    })
}

/// Whether `writer` still has the file called `name` mapped, and the monotonic time just before that was seen.
pub fn still_maps(writer: &Process, name: &str) -> Option<(bool, u64)> {
    let now_ns = os::clocks::monotonic_ns();
    os::process::still_maps(writer, name).map(|maps| (maps, now_ns))
}

/// Whether the process has a recording, even a paused one.
pub fn has_recording() -> bool {
    thread::enter(|_| control::lock().folder().is_some()).unwrap_or(false)
}

/// Runs `work` while no thread can fork, so that a child never finds a lock of its caller's taken.
/// `None` means that it panicked or that the thread is inside the recorder already.
pub fn without_forks<R>(work: impl FnOnce() -> R) -> Option<R> {
    thread::enter(|_| {
        let _control = control::lock();
        work()
    })
}
