//! The commands whose times have yet to be read. Nothing here waits for a device.

#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, Mutex};
use std::time::Duration;

use foldhash::HashMap;
use tickline::internal::device::{self, Length, Span, Track, Writer};

use super::clock::DeviceClock;
use super::next::{self, Event, Handle, Progress};
use super::queues::Queue;
use crate::devices::periodic::{Owner, Periodic};
use crate::devices::{PATIENCE, contained, lock, lock_within};

const PERIOD: Duration = Duration::from_millis(100);
/// A device's timer is read no more often than this.
const TIMER_PERIOD_NS: f64 = 10e6;

pub struct Pending {
    pub writer: Writer,
    pub queue: Queue,
    pub event: Event,
    pub span: Span,
    /// The ticks before and after its call.
    pub call: [u64; 2],
    /// Its call waited for it.
    pub blocked: bool,
}

/// What the program's threads add to. No driver is called under its lock.
struct Inbox {
    commands: Vec<Pending>,
    overhead_ticks: u64,
    thread: Option<Periodic>,
}

#[derive(Default)]
struct Reader {
    queues: HashMap<Track, Line>,
    devices: HashMap<Handle, Device>,
    /// The largest error that this writer has been told of.
    error_ns: Option<(Writer, u64)>,
}

#[derive(Default)]
struct Line {
    commands: VecDeque<Pending>,
    /// When the last command ended, on the device's clock and in ticks.
    last_end: (u64, u64),
}

struct Device {
    clock: DeviceClock,
    /// When its timer is next due, unless it has none that agrees with its events.
    timer_due: Option<u64>,
}

static OWNER: Owner = Owner::none();
static INBOX: Mutex<Inbox> = Mutex::new(Inbox { commands: Vec::new(), overhead_ticks: 0, thread: None });
static READER: LazyLock<Mutex<Reader>> = LazyLock::new(Mutex::default);
static IS_INHERITED: AtomicBool = AtomicBool::new(false);

/// Whether this process was forked from one with commands, whose events and locks it must leave alone.
/// Unlike [`Owner`], it makes no system call.
pub fn is_inherited() -> bool {
    IS_INHERITED.load(Ordering::Relaxed)
}

pub fn watch_forks() {
    extern "C" fn in_child() {
        IS_INHERITED.store(OWNER.is_claimed(), Ordering::Relaxed);
    }
    // SAFETY: this library is never unloaded.
    unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
}

fn now() -> u64 {
    tickline::now().ticks()
}

pub fn add(command: Pending) {
    if !OWNER.is_claimed() {
        OWNER.claim(at_exit);
    }
    let (mut inbox, writer, returned) = (lock(&INBOX), command.writer, command.call[1]);
    inbox.commands.push(command);
    if inbox.thread.is_none() {
        inbox.thread = Some(Periodic::start(writer, c"tickline-opencl", PERIOD, flush));
    }
    inbox.overhead_ticks += now().saturating_sub(returned);
}

/// Stores all that has finished.
pub fn flush() {
    if let Some(mut reader) = OWNER.is_this_process().then(|| lock_within(&READER, PATIENCE)).flatten() {
        reader.store_finished(true);
    }
}

/// As [`flush`], but only what is quick to find, and not if another thread is at it.
pub fn after_wait() {
    let start = now();
    if let Some(mut reader) = lock_within(&READER, Duration::ZERO) {
        reader.store_finished(false);
        lock(&INBOX).overhead_ticks += now().saturating_sub(start);
    }
}

/// Ends the thread, stores what has finished and lets go of the rest.
pub fn stop() {
    let Some(thread) =
        OWNER.is_this_process().then(|| lock_within(&INBOX, PATIENCE)?.thread.take()).flatten()
    else {
        return;
    };
    thread.stop();
    let Some(mut reader) = lock_within(&READER, PATIENCE) else { return };
    reader.store_finished(true);
    for line in std::mem::take(&mut reader.queues).into_values() {
        let text = "OpenCL commands that had not finished when the recording did were left out";
        line.commands.back().inspect(|last| last.writer.count(line.commands.len() as u64, text));
    }
}

extern "C" fn at_exit() {
    contained(stop);
    if OWNER.is_this_process() {
        OWNER.release();
    }
}

/// Runs `work` while no event is let go, and says whether we have a count on `event`.
pub fn while_holding<R>(event: Handle, work: impl FnOnce() -> R) -> (R, bool) {
    if is_inherited() {
        return (work(), false);
    }
    let reader = lock_within(&READER, PERIOD);
    let mut waiting = reader.iter().flat_map(|reader| reader.queues.values()).flat_map(|line| &line.commands);
    let is_it = |command: &Pending| command.event.is(event);
    let is_held = lock(&INBOX).commands.iter().rev().any(is_it) || waiting.any(is_it);
    (work(), is_held)
}

impl Reader {
    /// Unless `thorough`, it looks no further in any queue than the first command that has not finished.
    fn store_finished(&mut self, thorough: bool) {
        let (new, overhead_ticks) = {
            let mut inbox = lock(&INBOX);
            (std::mem::take(&mut inbox.commands), std::mem::take(&mut inbox.overhead_ticks))
        };
        new.into_iter().for_each(|command| {
            self.queues.entry(command.queue.track).or_default().commands.push_back(command)
        });
        let mut finished = Vec::new();
        for Line { commands, .. } in self.queues.values_mut() {
            for _ in 0..commands.len() {
                let (progress, in_order) = (commands[0].event.progress(), commands[0].queue.in_order);
                match progress {
                    Progress::Unfinished if in_order || !thorough => break,
                    Progress::Unfinished => commands.rotate_left(1),
                    _ => {
                        finished.extend(commands.pop_front().and_then(|command| times_of(command, progress)))
                    }
                }
            }
        }
        let seen = now();
        let ns_per_tick = device::ns_per_tick(seen);
        Writer::current().inspect(|writer| writer.charge((overhead_ticks as f64 * ns_per_tick) as u64));
        finished.iter().for_each(|(command, times)| self.observe(command, *times, seen, ns_per_tick));
        for commands in finished.chunk_by(|a, b| a.0.writer == b.0.writer) {
            self.write(commands, ns_per_tick);
        }
    }

    /// Learns what a command that was `seen` to have finished tells of its device's clock.
    fn observe(&mut self, command: &Pending, [queued, _, end]: [u64; 3], seen: u64, ns_per_tick: f64) {
        let Queue { device: handle, may_have_timer, .. } = command.queue;
        let new = || Device { clock: DeviceClock::new(seen, 0.0), timer_due: may_have_timer.then_some(0) };
        let Device { clock, timer_due } = self.devices.entry(handle).or_insert_with(new);
        clock.ticks_per_ns = 1.0 / ns_per_tick;
        let mut fits = true;
        if timer_due.is_some_and(|due| due <= seen) {
            // SAFETY: the event keeps its device alive, and the device's version has been looked at.
            let (before, time, after) = (now(), unsafe { next::device_time(handle) }, now());
            fits = time.is_none_or(|time| clock.observe(time, Some(before), after));
            *timer_due = time.map(|_| after + (TIMER_PERIOD_NS / ns_per_tick) as u64);
        }
        let [called, returned] = command.call;
        if !clock.observe(queued, Some(called), returned) {
            // Some drivers' timers are on another clock than their events.
            (fits, *timer_due) = (false, None);
        }
        fits &= clock.observe(end, None, if command.blocked { returned } else { seen });
        let text = "readings of an OpenCL device's clock that did not fit the earlier ones, so that starts near them \
                    may be further off than clock_error_s";
        command.writer.count((!fits).into(), text);
    }

    /// `commands` have one writer.
    fn write(&mut self, commands: &[(Pending, [u64; 3])], ns_per_tick: f64) {
        let (writer, mut worst) = (commands[0].0.writer, 0);
        let place = |(command, [_, start_ns, end_ns]): &(Pending, [u64; 3])| {
            let (estimate, doubt) = self.devices.get(&command.queue.device)?.clock.tick_of(*start_ns)?;
            let (last_end_ns, last_end) = &mut self.queues.get_mut(&command.queue.track)?.last_end;
            // A better estimate must not move a command into the one before it, nor to before its call.
            let behind_last = if start_ns >= last_end_ns { (*last_end).min(estimate + doubt) } else { 0 };
            let (start, length_ns) = (estimate.max(behind_last).max(command.call[0]), end_ns - start_ns);
            (*last_end_ns, *last_end) = (*end_ns, start + (length_ns as f64 / ns_per_tick).ceil() as u64);
            worst = worst.max(doubt + (start - estimate));
            Some(command.span.clone().at(start, Length::Ns(length_ns)))
        };
        writer.write(&commands.iter().filter_map(place).collect::<Vec<_>>());
        let error_ns = (worst as f64 * ns_per_tick).ceil() as u64;
        if self.error_ns.is_none_or(|(told, largest)| told != writer || largest < error_ns) {
            self.error_ns = Some((writer, error_ns));
            writer.clock_error("OpenCL commands", error_ns);
        }
    }
}

/// A command that is over with its times, or a word in `health` on why it has none.
fn times_of(command: Pending, progress: Progress) -> Option<(Pending, [u64; 3])> {
    match progress {
        Progress::Finished(Some(times @ [_, start, end])) if 0 < start && start <= end => {
            return Some((command, times));
        }
        Progress::Failed => command.writer.count(1, "OpenCL commands that failed have no time"),
        _ => command
            .writer
            .lose(1, "OpenCL commands for which the driver gave no time, or an end before the start"),
    }
    None
}
