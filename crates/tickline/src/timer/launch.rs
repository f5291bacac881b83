use std::str::FromStr;

use tickline_device::stream::{Event, Stream};

use super::{Error, Launch, LaunchReport, Stopwatch};
use crate::clock::ScriptedClock;
use crate::device;

/// Beyond this many launches, events are made as they are needed.
const MOST_PLANNED: usize = 1 << 16;

/// When a [`LaunchTimer`] waits for the device. The numbers are those of MIOpen's `--wall`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LaunchMode {
    /// Nothing is timed, and every call succeeds.
    Off = 0,
    /// Waits after each launch. Host time is the call and the wait.
    WallClock = 1,
    /// Waits after each launch. Host time is the call alone.
    WaitEach = 2,
    /// Waits once, at the end, so launches queue up as they do in the program. Host time is the call alone.
    WaitOnce = 3,
}

impl FromStr for LaunchMode {
    type Err = Error;

    /// Takes `off`, `wall_clock`, `wait_each` or `wait_once`, or the mode's number.
    fn from_str(mode: &str) -> Result<Self, Error> {
        match mode {
            "off" | "0" => Ok(Self::Off),
            "wall_clock" | "1" => Ok(Self::WallClock),
            "wait_each" | "2" => Ok(Self::WaitEach),
            "wait_once" | "3" => Ok(Self::WaitOnce),
            _ => Err(Error::UnknownMode { mode: mode.into() }),
        }
    }
}

/// An event, and the host's time when it had been queued.
#[derive(Debug)]
struct Stamp {
    event: Event,
    queued_s: f64,
}

#[derive(Debug)]
struct Pending {
    start: Stamp,
    end: Event,
    enqueue_s: f64,
}

/// Times each launch on the host and on the device.
///
/// ```no_run
/// use tickline::timer::{LaunchMode, LaunchTimer};
///
/// # let stream = unsafe { tickline::device::Stream::cuda(std::ptr::null_mut())? };
/// let mut timer = LaunchTimer::new(&stream, LaunchMode::WaitOnce, 100)?;
/// for _ in 0..100 {
///     timer.tic()?;
///     // Launch a kernel on the stream.
///     timer.toc()?;
/// }
/// println!("{}", timer.finish()?);
/// # Ok::<(), tickline::timer::Error>(())
/// ```
#[derive(Debug)]
pub struct LaunchTimer {
    /// There is none when the mode is off.
    stream: Option<Stream>,
    mode: LaunchMode,
    clock: Stopwatch,
    open: Option<Stamp>,
    pending: Vec<Pending>,
    launches: Vec<Launch>,
    flops: Option<f64>,
    bytes: Option<u64>,
}

impl LaunchTimer {
    /// Makes the events for `planned` launches now. More launches than that are timed all the same.
    pub fn new(stream: &device::Stream, mode: LaunchMode, planned: usize) -> Result<Self, Error> {
        let mut timer = Self::off();
        if mode != LaunchMode::Off {
            let at_once = if mode == LaunchMode::WaitOnce { planned.min(MOST_PLANNED) } else { 1 };
            stream.0.reserve(2 * at_once + 1)?;
            timer.pending.reserve(at_once);
            (timer.stream, timer.mode, timer.clock) = (Some(stream.0.clone()), mode, Stopwatch::started());
        }
        Ok(timer)
    }

    /// A timer in [`LaunchMode::Off`], which needs no device.
    pub fn off() -> Self {
        let (mode, clock) = (LaunchMode::Off, Stopwatch::new());
        Self {
            stream: None,
            mode,
            clock,
            open: None,
            pending: Vec::new(),
            launches: Vec::new(),
            flops: None,
            bytes: None,
        }
    }

    /// Takes the host's times from a clock that moves only when told to, for tests.
    #[must_use]
    pub fn clock(self, clock: ScriptedClock) -> Self {
        Self { clock: Stopwatch::started_on(Some(clock)), ..self }
    }

    /// States the floating-point operations of one launch and the bytes that it moves, for the report's rates.
    pub fn set_work(&mut self, flops: Option<f64>, bytes: Option<u64>) -> Result<(), Error> {
        flops.map_or(Ok(()), Error::unless_flops)?;
        (self.flops, self.bytes) = (flops, bytes);
        Ok(())
    }

    /// Comes just before the launch.
    pub fn tic(&mut self) -> Result<(), Error> {
        let Some(stream) = &self.stream else { return Ok(()) };
        if self.open.is_some() {
            return Err(Error::SECOND_TIC);
        }
        self.open = Some(self.stamp(stream)?);
        Ok(())
    }

    /// Comes just after the launch, and waits for it if the mode says so. A launch that fails is not kept.
    pub fn toc(&mut self) -> Result<(), Error> {
        let Some(stream) = &self.stream else { return Ok(()) };
        let returned_s = self.clock.elapsed_s();
        let start = self.open.take().ok_or(Error::TOC_BEFORE_TIC)?;
        let launch = Pending { enqueue_s: returned_s - start.queued_s, start, end: stream.record()? };
        if self.mode == LaunchMode::WaitOnce {
            self.pending.push(launch);
            return Ok(());
        }
        launch.end.wait()?;
        let done_s = self.clock.elapsed_s();
        self.launches.push(Launch { wait_s: done_s - returned_s, ..launch.resolve(&launch.end, done_s)? });
        Ok(())
    }

    /// Forgets the `tic` that has had no `toc`, if there is one, as after a launch that failed.
    pub fn cancel(&mut self) {
        self.open = None;
    }

    /// Waits for the launches that have not been waited for, and gives all of them. The timer starts afresh.
    /// If the stream refuses, as under graph capture, the launches are kept for a later call.
    pub fn finish(&mut self) -> Result<LaunchReport, Error> {
        if self.open.is_some() {
            return Err(Error::WrongState { call: "finish", state: "the last tic has had no toc" });
        }
        let mut final_wait_s = 0.0;
        if let Some(stream) = self.stream.as_ref().filter(|_| !self.pending.is_empty()) {
            // The device may have passed the last launch long ago, so a new event ties its clock to the host's.
            let last = self.stamp(stream)?;
            let pending = self.pending.drain(..);
            last.event.wait()?;
            let done_s = self.clock.elapsed_s();
            final_wait_s = done_s - last.queued_s;
            self.launches =
                pending.map(|launch| launch.resolve(&last.event, done_s)).collect::<Result<_, _>>()?;
        }
        let Self { mode, flops, bytes, .. } = *self;
        Ok(LaunchReport { mode, launches: std::mem::take(&mut self.launches), final_wait_s, flops, bytes })
    }

    fn stamp(&self, stream: &Stream) -> Result<Stamp, Error> {
        Ok(Stamp { event: stream.record()?, queued_s: self.clock.elapsed_s() })
    }
}

impl Pending {
    /// The host saw the device reach `later` at `done_s`.
    fn resolve(&self, later: &Event, done_s: f64) -> Result<Launch, Error> {
        let started_s = done_s - later.ns_since(&self.start.event)? / 1e9;
        Ok(Launch {
            enqueue_s: self.enqueue_s,
            queue_s: (started_s - self.start.queued_s).max(0.0),
            device_s: self.end.ns_since(&self.start.event)? / 1e9,
            wait_s: 0.0,
        })
    }
}
