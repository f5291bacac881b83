//! The process-wide state of the recorder: starting, finishing and metadata. Take its lock only from
//! inside [`thread::enter`](super::thread::enter).

use std::io;
use std::mem::ManuallyDrop;
use std::path::Path;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, TryLockError};
use std::time::Duration;

use tickline_format::entry::{self, Anchor, End, Entry, Pause, Tally};
use tickline_format::failure;
use tickline_format::record::{self, head, kind};
use tickline_format::ring::header;

use super::drain::EXITED;
use super::lane::{Lane, Priority};
use super::names::Definitions;
use super::steps::Steps;
use super::stream::WriterLog;
use super::{Config, gate, observers, start};
use crate::error::Error;
use crate::folder;
use crate::os::clocks::monotonic_ns;
use crate::os::signal_mask::Shield;
use crate::os::thread::Background;
use crate::os::{apart, warnings};

/// How long a flush or a finish waits for a drain that makes no progress.
const PATIENCE: Duration = Duration::from_secs(5);

pub struct Control {
    phase: Phase,
    pub definitions: Definitions,
    paused: bool,
    /// Whether the stream's entries say that it is paused.
    is_pause_stored: bool,
    pub(super) steps: Steps,
    /// The rank that the program found. It holds for its later streams, and for those of its forks.
    rank: Option<u32>,
    /// Whether the recording is the one that the environment asked for, rather than the program's own.
    pub outer: bool,
    last_epoch: u32,
    pub(super) observers: observers::Shared,
}

enum Phase {
    /// The environment has not been looked at.
    Undecided,
    /// A forked child, which starts a stream of its own at its first event.
    Inherited(ManuallyDrop<Active>),
    Recording(Active),
    /// Nothing that the process does is wanted, and a stream would take room from what is.
    Dormant(Config),
    /// The stream is finished, but libraries' destructors are yet to run. They get one that stays in its ring.
    Exited(Config),
    Idle,
}

pub struct Active {
    config: Config,
    began: Anchor,
    metadata: Lane,
    drain: Background,
}

static CONTROL: Mutex<Control> = Mutex::new(Control {
    phase: Phase::Undecided,
    definitions: Definitions::new(),
    paused: false,
    is_pause_stored: false,
    steps: Steps::NONE,
    rank: None,
    outer: false,
    last_epoch: 0,
    observers: observers::Shared::new(),
});

pub fn lock() -> MutexGuard<'static, Control> {
    CONTROL.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Whether a thread that the system has ended was holding the lock.
pub fn is_abandoned() -> bool {
    apart::is_last_thread() && matches!(CONTROL.try_lock(), Err(TryLockError::WouldBlock))
}

impl Control {
    /// The recording in progress, started now if one is due.
    fn active(&mut self) -> Option<&mut Active> {
        match &self.phase {
            Phase::Undecided => {
                let requested = Config::requested();
                self.outer = requested.is_some();
                self.start_unasked(requested, true);
            }
            Phase::Inherited(parent) => {
                let (config, parent) = (parent.config.clone(), parent.metadata.stream().clone());
                self.start_unasked(Some(config), true);
                // As after a change of user. The parent's tallies are then the only place to say so.
                if matches!(self.phase, Phase::Idle) {
                    parent.add(Tally::UnrecordedChildren, 1);
                }
            }
            Phase::Exited(config) if apart::is_last_thread() => {
                self.start_unasked(Some(config.clone()), true);
                self.store(Entry::End(EXITED));
            }
            Phase::Recording(_) | Phase::Dormant(_) | Phase::Exited(_) | Phase::Idle => {}
        }
        if let Phase::Recording(active) = &mut self.phase { Some(active) } else { None }
    }

    /// Nobody is there to take an error, so it becomes a warning.
    fn start_unasked(&mut self, config: Option<Config>, may_lie_dormant: bool) {
        self.phase = Phase::Idle;
        let Some(config) = config else { return gate::set(gate::OFF) };
        let is_past_steps = self.steps.is_past(&config);
        let is_wanted = |config: &mut Config| {
            folder::join(&config.folder)?;
            folder::limit_unless_limited(&config.folder, config.max_bytes)?;
            let is_unwanted = may_lie_dormant.then(|| start::would_only_take_room(config, is_past_steps));
            Ok(!is_unwanted.unwrap_or(Ok(false)).map_err(Error::io(&config.folder))?)
        };
        if let Err(error) = self.start_if(config, is_wanted) {
            warnings::warn_unrecorded(&format!("not recording: {error}"));
            gate::set(gate::OFF);
        }
    }

    /// Starts a dormant recording if the process, which has steps after all, may want step `number`.
    pub(super) fn wake_for(&mut self, number: u64) {
        self.active();
        if let Phase::Dormant(config) = &self.phase
            && !config.is_late()
            && config.schedule.is_some_and(|schedule| !schedule.is_over_at(number))
        {
            self.start_unasked(Some(config.clone()), false);
        }
    }

    /// The folder of the process's recording, even a dormant one.
    pub fn folder(&mut self) -> Option<&Path> {
        self.active();
        match &self.phase {
            Phase::Recording(Active { config, .. }) | Phase::Dormant(config) => Some(&config.folder),
            _ => None,
        }
    }

    pub fn is_recording(&mut self) -> bool {
        self.active().is_some()
    }

    pub fn config(&mut self) -> Option<&Config> {
        self.active().map(|active| &active.config)
    }

    pub fn stream(&mut self) -> Option<&Arc<WriterLog>> {
        self.active().map(|active| active.metadata.stream())
    }

    pub(super) fn began(&mut self) -> Option<Anchor> {
        self.active().map(|active| active.began)
    }

    /// Starts a stream if `prepare`, which runs apart, says so. No recording is in progress.
    pub fn start_if(
        &mut self,
        mut config: Config,
        prepare: impl FnOnce(&mut Config) -> Result<bool, Error> + Send,
    ) -> Result<(), Error> {
        let (started_ns, _shield) = (monotonic_ns(), Shield::raise());
        self.last_epoch = (self.last_epoch + gate::EPOCH_STEP) % gate::OBSERVED;
        let (epoch, names) = (self.last_epoch, &self.definitions.blocks);
        let begin = || {
            let begun = prepare(&mut config)?.then(|| start::begin(&config, epoch, names));
            begun.transpose().map_err(Error::io(&config.folder))
        };
        let Some(begun) = apart::run(begin).map_err(Error::io(&config.folder))?? else {
            self.phase = Phase::Dormant(config);
            gate::set(gate::UNDECIDED | gate::OUTSIDE_STEPS);
            return Ok(());
        };
        let start::Begun { stream, began, drain } = begun;
        let outside = if config.window.contains(&monotonic_ns()) { 0 } else { gate::OUTSIDE_WINDOW };
        let drain = apart::start_drain(move || drain.run()).inspect_err(|_| stream.ring.remove());
        let drain = drain.map_err(Error::io(&config.folder))?;
        // The program may be about to give up its rights to the folder. On Windows, no thread starts while a library loads.
        if cfg!(unix) {
            stream.handshake.await_first_progress(PATIENCE);
        }
        stream.charge(Tally::SlowPathNs, started_ns);
        gate::set(epoch | outside | if self.paused { gate::PAUSED } else { 0 });
        // A child that is forked after the last step that is wanted.
        gate::set_flag(epoch, gate::OUTSIDE_STEPS, self.steps.is_past(&config));
        self.phase = Phase::Recording(Active { config, began, metadata: Lane::new(stream, 0), drain });
        (self.steps.stored, self.is_pause_stored) = (None, false);
        if self.paused {
            self.set_paused(true);
        }
        if let Some(rank) = self.rank {
            self.set_rank(rank);
        }
        Ok(())
    }

    /// Takes the recording out of use. The caller finishes it without holding the lock.
    pub fn stop(&mut self) -> Option<Active> {
        gate::set(gate::OFF);
        (self.paused, self.steps) = (false, Steps::NONE);
        match std::mem::replace(&mut self.phase, Phase::Idle) {
            Phase::Recording(active) => Some(active),
            _ => None,
        }
    }

    /// As `stop`, when the process exits.
    pub fn stop_at_exit(&mut self) -> Option<Active> {
        let is_wanted = gate::open().is_some();
        let active = self.stop()?;
        if cfg!(windows) && is_wanted {
            self.phase = Phase::Exited(active.config.clone());
            gate::set(gate::UNDECIDED);
        }
        Some(active)
    }

    /// Stores an entry where it survives a kill, and says whether it could.
    pub fn store(&mut self, item: Entry) -> bool {
        let name_bytes = if matches!(item, Entry::Site(_)) { self.definitions.blocks.bytes() } else { 0 };
        let Some(Active { metadata: lane, .. }) = self.active() else { return false };
        if name_bytes >= lane.stream().most_name_bytes {
            return false;
        }
        let mut bytes = Vec::new();
        entry::encode([item], &mut bytes);
        let mut words = vec![0; bytes.len().div_ceil(8)];
        record::pack(&bytes, &mut words);
        let stored = lane.reserve(2 + words.len(), Priority::Metadata);
        if stored {
            let first = head(kind::ENTRIES, 1 + words.len() as u64);
            lane.append(lane.last_tick, first, [&[bytes.len() as u64], &words]);
        }
        stored
    }

    /// Stores an entry that happens now, or counts it as dropped.
    pub fn store_timed(&mut self, item: impl FnOnce(Anchor) -> Entry) {
        let Some(stream) = self.stream().cloned() else { return };
        if !self.store(item(stream.clock.anchor())) {
            stream.add(Tally::Dropped, 1);
        }
    }

    pub fn set_rank(&mut self, rank: u32) {
        self.rank = Some(rank);
        if !self.store(Entry::Rank(rank))
            && let Some(stream) = self.stream()
        {
            stream.add(Tally::Dropped, 1);
        }
    }

    pub fn set_paused(&mut self, paused: bool) {
        self.paused = paused && self.folder().is_some();
        let Some(Active { config, metadata, .. }) = self.active() else { return };
        let epoch = metadata.stream().epoch;
        if !gate::is_outside_steps() && !config.is_late() {
            self.store_pause();
        }
        gate::set_flag(epoch, gate::PAUSED, paused);
    }

    /// Stores whether the process is paused, if that has changed. At times that are not wanted it can wait.
    pub(super) fn store_pause(&mut self) {
        let paused = self.paused;
        if std::mem::replace(&mut self.is_pause_stored, paused) != paused {
            self.store_timed(|at| Entry::Pause(Pause { at, paused }));
        }
    }

    /// Leaves the parent's stream untouched, in a child that has just been forked.
    pub fn disown(&mut self) {
        self.phase = match std::mem::replace(&mut self.phase, Phase::Idle) {
            Phase::Recording(active) => {
                gate::set(gate::UNDECIDED);
                Phase::Inherited(ManuallyDrop::new(active))
            }
            other => other,
        };
    }
}

impl Active {
    pub fn finish(self) -> Result<(), Error> {
        let stream = self.metadata.stream();
        let stopped = stream.handshake.end(End::default(), PATIENCE);
        self.drain.join_briefly();
        outcome(stream, stopped).map_err(Error::io(self.config.folder))
    }

    /// Frees nothing and waits little: `exit` may come from a signal handler that interrupted the allocator.
    /// A ring that is left behind reads like a killed program's.
    pub fn finish_at_exit(self) {
        let Self { config, metadata, drain, .. } = self;
        metadata.stream().handshake.end(EXITED, Duration::from_secs(1));
        drain.join_briefly();
        std::mem::forget((config, metadata));
    }
}

/// Writes everything that has been stored so far.
pub fn flush() -> Result<(), Error> {
    let current =
        lock().active().map(|active| (active.metadata.stream().clone(), active.config.folder.clone()));
    let Some((stream, folder)) = current else { return Ok(()) };
    outcome(&stream, stream.handshake.flush(PATIENCE)).map_err(Error::io(folder))
}

fn outcome(stream: &WriterLog, answered: bool) -> io::Result<()> {
    match stream.header(header::FAILURE).load(Ordering::Relaxed) {
        0 if answered => Ok(()),
        0 => Err(io::ErrorKind::TimedOut.into()),
        code => Err(failure::error_of(code as i32)),
    }
}
