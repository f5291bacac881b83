//! The process-wide state of the recorder: starting, finishing and metadata. Take its lock only from
//! inside [`thread::enter`](super::thread::enter).

use std::io;
use std::mem::ManuallyDrop;
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tickline_format::entry::{self, Anchor, ClockSource, End, Entry, Pause, Process, Tally};
use tickline_format::record::{self, head, kind};
use tickline_format::ring::header;

use super::drain::{Drain, EXITED};
use super::lane::{Lane, Priority};
use super::output::Output;
use super::preamble::Preamble;
use super::steps::Steps;
use super::stream::Stream;
use super::{Config, cursor, describe_process, gate, tap};
use crate::clock::{self, Clock};
use crate::names::Definitions;
use crate::os::clocks::monotonic_ns;
use crate::os::shield::{self, Shield};
use crate::os::thread::Background;
use crate::{Error, folder};

/// How long a flush or a finish waits for a drain that makes no progress.
const PATIENCE: Duration = Duration::from_secs(5);

pub struct Control {
    phase: Phase,
    pub definitions: Definitions,
    paused: bool,
    pub(super) steps: Steps,
    /// Whether the recording is the one that the environment asked for, rather than the program's own.
    pub outer: bool,
    last_epoch: u32,
    pub(super) tap: tap::Shared,
}

enum Phase {
    /// The environment has not been looked at.
    Undecided,
    /// A forked child, which starts a stream of its own at its first event.
    Inherited(ManuallyDrop<Active>),
    Recording(Active),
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
    steps: Steps::NONE,
    outer: false,
    last_epoch: 0,
    tap: tap::Shared::new(),
});

pub fn lock() -> MutexGuard<'static, Control> {
    CONTROL.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Control {
    /// The recording in progress, started now if one is due.
    fn active(&mut self) -> Option<&mut Active> {
        match &self.phase {
            Phase::Undecided => {
                let requested = Config::requested();
                self.outer = requested.is_some();
                self.start_unasked(requested);
            }
            Phase::Inherited(parent) => {
                let (config, parent) = (parent.config.clone(), parent.metadata.stream().clone());
                self.start_unasked(Some(config));
                // As after a change of user. The parent's tallies are then the only place to say so.
                if matches!(self.phase, Phase::Idle) {
                    parent.add(Tally::UnrecordedChildren, 1);
                }
            }
            Phase::Recording(_) | Phase::Idle => {}
        }
        if let Phase::Recording(active) = &mut self.phase { Some(active) } else { None }
    }

    /// Nobody is there to take an error, so it goes to standard error.
    fn start_unasked(&mut self, config: Option<Config>) {
        self.phase = Phase::Idle;
        let _shield = config.is_some().then(Shield::raise);
        let start = |config: Config| {
            folder::join(&config.folder)?;
            folder::limit_unless_limited(&config.folder, config.max_bytes)?;
            self.start(config)
        };
        match config.map(start) {
            Some(Ok(())) => return,
            Some(Err(error)) => shield::warn(&format!("not recording: {error}")),
            None => {}
        }
        gate::set(gate::OFF);
    }

    pub fn is_recording(&mut self) -> bool {
        self.active().is_some()
    }

    pub fn config(&mut self) -> Option<&Config> {
        self.active().map(|active| &active.config)
    }

    pub fn stream(&mut self) -> Option<&Arc<Stream>> {
        self.active().map(|active| active.metadata.stream())
    }

    pub(super) fn began(&mut self) -> Option<Anchor> {
        self.active().map(|active| active.began)
    }

    /// Starts a stream in a folder that is ready. No recording is in progress.
    pub fn start(&mut self, config: Config) -> Result<(), Error> {
        let (started_ns, _shield) = (monotonic_ns(), Shield::raise());
        self.last_epoch = (self.last_epoch + gate::EPOCH_STEP) % gate::TAPPED;
        let active =
            Active::start(&config, self.last_epoch, &self.definitions).map_err(Error::io(&config.folder))?;
        active.metadata.stream().charge(Tally::SlowPathNs, started_ns);
        self.phase = Phase::Recording(active);
        let outside = if config.window.contains(&monotonic_ns()) { 0 } else { gate::OUTSIDE_WINDOW };
        gate::set(self.last_epoch | outside | if self.paused { gate::PAUSED } else { 0 });
        // A child that is forked after the last step that is wanted.
        let over =
            config.schedule.zip(self.steps.current()).is_some_and(|(plan, step)| plan.is_over_at(step));
        gate::set_flag(self.last_epoch, gate::OUTSIDE_STEPS, over);
        if self.paused {
            self.set_paused(true);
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

    /// Stores an entry where it survives a kill, and says whether it could.
    pub fn store(&mut self, item: Entry) -> bool {
        let name_bytes =
            if matches!(item, Entry::Site(_)) { self.definitions.encoded.len() as u64 } else { 0 };
        let Some(Active { metadata: lane, .. }) = self.active() else { return false };
        if name_bytes >= lane.stream().most_name_bytes {
            return false;
        }
        let mut bytes = Vec::new();
        entry::encode([item], &mut bytes);
        let words: Vec<u64> = record::pack(&bytes).collect();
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

    pub fn set_paused(&mut self, paused: bool) {
        let Some(epoch) = self.stream().map(|stream| stream.epoch) else { return };
        self.paused = paused;
        self.store_timed(|at| Entry::Pause(Pause { at, paused }));
        gate::set_flag(epoch, gate::PAUSED, paused);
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
    fn start(config: &Config, epoch: u32, definitions: &Definitions) -> io::Result<Self> {
        let clock = config.clock.clone().unwrap_or_else(|| clock::source().into());
        let first_sync = clock.sync_point();
        let mut output = Output::new(&config.folder)?;
        let mut process = Process {
            range_cost_ns: cursor::measure_range_cost_ns(&clock),
            scheduled: config.schedule.is_some(),
            from_monotonic_ns: Some(config.window.start).filter(|&start| start > 0),
            until_monotonic_ns: Some(config.window.end).filter(|&end| end < u64::MAX),
            ..describe_process()
        };
        if let Clock::Scripted(_) = clock {
            process.boot = format!("scripted/{:x}", output.stream());
            (process.clock, process.clock_reason) =
                (ClockSource::Scripted.into(), "the program gave it".into());
        }
        let stream = Stream::create(config, &mut output, epoch, clock).inspect_err(|error| {
            // The turn that the note would need is what timed out.
            if error.kind() == io::ErrorKind::TimedOut {
                return;
            }
            let note = Entry::Note(format!("recording could not start: {error}"));
            let end = Entry::End(End { exited: false, failed: true });
            output.add_entries([
                Entry::Process(Box::new(process.clone())),
                Entry::Sync(first_sync),
                note,
                end,
            ]);
            let _ = output.commit();
        })?;
        let stream = Arc::new(stream);
        if stream.ring.path.parent() != Some(&config.folder) {
            process.ring_path = stream.ring.path.as_os_str().as_bytes().to_vec();
        }
        let preamble =
            Preamble::new(process, definitions.encoded.clone(), [first_sync, stream.clock.sync_point()]);
        let drain = Drain::start(stream.clone(), config.clone(), output, preamble)
            .inspect_err(|_| stream.ring.remove())?;
        Ok(Self { config: config.clone(), began: first_sync.anchor(), metadata: Lane::new(stream, 0), drain })
    }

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

fn outcome(stream: &Stream, answered: bool) -> io::Result<()> {
    match stream.header(header::FAILURE).load(Ordering::Relaxed) {
        0 if answered => Ok(()),
        0 => Err(io::ErrorKind::TimedOut.into()),
        code => Err(io::Error::from_raw_os_error(code as i32)),
    }
}
