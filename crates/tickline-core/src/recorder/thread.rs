//! A thread's side of the recorder: each event tries the hot path, and then comes here.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::mem::ManuallyDrop;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::MutexGuard;
use std::sync::atomic::{AtomicU64, Ordering};

use tickline_format::entry::{Entry, Tally, ThreadLife, ThreadName};
use tickline_format::record::{OPERAND_LIMIT, head, kind, kind_of};

use super::control::{self, Control};
use super::cursor::{self, Token};
use super::elsewhere::ThreadKey;
use super::lane::{Lane, Priority};
use super::names::Site;
use super::{gate, observers};
use crate::clock::Clock;
use crate::os;

/// More positions than any lane will have.
pub(super) const TOKENS_PER_LANE: u64 = 1 << 47;

/// Start/end ranges are numbered from 1, because some NVTX clients keep only 32 bits of an id.
pub static NEXT_ASYNC_ID: AtomicU64 = AtomicU64::new(1);

pub struct State {
    lane: Option<Lane>,
    device_lane: Option<Lane>,
    token_base: u64,
    /// Ends that found no room, with their ticks. They count as dropped until they are stored.
    owed: VecDeque<(u64, Closing)>,
    pub chosen_name: Option<Vec<u8>>,
    pub(super) observers: observers::Local,
    /// The process that this thread is in the middle of forking.
    pub forking: Option<u32>,
    /// Held meanwhile, outside `enter`, so that the child gets a consistent state.
    fork_lock: Option<MutexGuard<'static, Control>>,
}

#[derive(Clone, Copy)]
enum Closing {
    End { begin: u64 },
    Finish { id: u64 },
}

/// What a thread has in its TLS. If all of a library's fits in 512 bytes, glibc needs no `malloc` for it.
struct Seat {
    state: Option<Box<State>>,
    /// The last tokens of a state that was released. Guards from before must not match a later range.
    last_tokens: [u64; 2],
}

thread_local! {
    // No destructor, so that events from other destructors still find it. `release` cleans up.
    static SEAT: ManuallyDrop<RefCell<Seat>> =
        const { ManuallyDrop::new(RefCell::new(Seat { state: None, last_tokens: [0; 2] })) };
}

impl Seat {
    #[cold]
    fn take(&mut self) -> Option<&mut State> {
        if os::apart::is_apart() {
            return None;
        }
        os::lifecycle::watch_this_thread::<super::lifecycle::Lifecycle>();
        observers::look_for_tools();
        let [token_base, last_observed] = self.last_tokens;
        Some(self.state.insert(Box::new(State {
            lane: None,
            device_lane: None,
            token_base,
            owed: VecDeque::new(),
            chosen_name: None,
            observers: observers::Local::after(last_observed),
            forking: None,
            fork_lock: None,
        })))
    }
}

/// Runs `work` inside the recorder, where the hot path is shut and neither a panic nor `errno` gets out.
///
/// `None` means that the thread is inside already, or is the recorder's own. An event from there, as from an
/// allocator that the recorder called, is not the program's and is ignored.
pub fn enter<R>(work: impl FnOnce(&mut State) -> R) -> Option<R> {
    let _errno = os::signal_mask::SavedErrno::new();
    SEAT.with(|seat| {
        let seat = &mut *seat.try_borrow_mut().ok().filter(|_| !control::is_abandoned())?;
        let state = if seat.state.is_some() { seat.state.as_deref_mut() } else { seat.take() }?;
        if let (Some(tick), Some(lane)) = (cursor::park(), &mut state.lane) {
            lane.last_tick = tick;
        }
        // The program's own fork handlers may have events, on either side of the fork.
        state.fork_lock = None;
        if state.forking.is_some_and(|parent| parent != std::process::id()) {
            state.become_child();
        }
        let Ok(result) = catch_unwind(AssertUnwindSafe(|| work(state))) else {
            gate::shut();
            os::warnings::warn("recording stopped after an internal error");
            return None;
        };
        os::warnings::pass_on();
        if state.forking.is_some() {
            state.fork_lock = Some(control::lock());
        } else if let Some(lane) =
            state.lane.as_ref().filter(|lane| matches!(lane.stream().clock, Clock::Counter))
            && state.owed.is_empty()
        {
            cursor::resume(lane, state.token_base);
        }
        Some(result)
    })
}

/// Frees what this thread holds, as it ends.
pub fn release() {
    enter(State::end_life);
    SEAT.with(|seat| {
        if let Ok(mut seat) = seat.try_borrow_mut()
            && let Some(state) = seat.state.take()
        {
            seat.last_tokens = [state.token_base, state.observers.last_token()];
        }
    });
}

impl State {
    /// Gives the thread a lane in the current stream, starting the stream if one is due.
    fn join(&mut self) -> Option<&mut Lane> {
        let epoch = gate::epoch()?;
        if self.lane.as_ref().is_none_or(|lane| lane.stream().epoch != epoch) {
            self.leave();
            let mut control = control::lock();
            let (stream, tid) = (control.stream()?.clone(), os::thread::id());
            let chosen = self.chosen_name.is_some();
            let name = self.chosen_name.clone().unwrap_or_else(os::thread::name);
            control.store(Entry::ThreadName(ThreadName { tid, name, chosen }));
            if tid != std::process::id() {
                // It asks the kernel when the thread began, which it can only while the thread lives.
                stream.handshake.call_drain();
            }
            self.token_base = self
                .token_base
                .checked_add(TOKENS_PER_LANE)
                .filter(|&base| base < 1 << 63)
                .unwrap_or(TOKENS_PER_LANE);
            self.lane = Some(Lane::new(stream, tid));
        }
        self.lane.as_mut()
    }

    pub(super) fn key(&self) -> Option<ThreadKey> {
        let lane = self.lane.as_ref()?;
        Some(ThreadKey { epoch: lane.stream().epoch, lane: lane.id(), token_base: self.token_base })
    }

    /// The lane for the device records that this thread writes.
    pub fn device_lane(&mut self) -> Option<&mut Lane> {
        self.join()?;
        let stream = self.lane.as_ref()?.stream();
        Some(
            self.device_lane
                .get_or_insert_with(|| Lane::new(stream.clone(), tickline_format::device::LANE_TID)),
        )
    }

    /// Closes the thread's lanes.
    pub fn leave(&mut self) {
        self.settle(Priority::Metadata);
        self.owed.clear();
        (self.lane, self.device_lane) = (None, None);
    }

    fn end_life(&mut self) {
        let key = self.key();
        self.leave();
        if let Some(ThreadKey { epoch, .. }) = key.filter(|key| Some(key.epoch) == gate::recording()) {
            let mut control = control::lock();
            if control.stream().is_some_and(|stream| stream.epoch == epoch) {
                let tid = os::thread::id();
                control.store_timed(|at| {
                    Entry::ThreadLife(ThreadLife {
                        tid,
                        began_monotonic_ns: None,
                        ended_monotonic_ns: Some(at.monotonic_ns),
                    })
                });
            }
        }
    }

    /// Forgets the lane and the stream without touching them, because they are the parent process's.
    pub fn become_child(&mut self) {
        if self.forking.take().is_some() {
            os::exclusive::disown();
            self.owed.clear();
            std::mem::forget((self.lane.take(), self.device_lane.take()));
            control::lock().disown();
            self.observers.disown();
        }
    }

    /// Counts one more of `tally`, if events are wanted.
    pub fn tally(&mut self, tally: Tally) {
        if let Some(lane) = self.join().filter(|_| gate::recording().is_some()) {
            lane.stream().add(tally, 1);
        }
    }

    /// Stores the ends that are owed, and says whether all are.
    fn settle(&mut self, priority: Priority) -> bool {
        while let (Some(&(tick, closing)), Some(lane)) = (self.owed.front(), &mut self.lane) {
            if !store_closing(lane, tick, closing, priority) {
                return false;
            }
            lane.stream().add(Tally::Dropped, -1);
            self.owed.pop_front();
        }
        true
    }

    /// As [`Self::store`], through an observer if that is on.
    fn open(&mut self, tick: Option<u64>, first: u64, payload: &[u64], args: &[u64]) -> Token {
        let store = |thread: &mut Self| thread.store(tick, first, payload, args);
        if gate::is_observed() { observers::open(self, first, args, store) } else { store(self) }
    }

    /// Stores a record that may be dropped, with its arguments. Unless `tick` is given, the clock is read
    /// last, so that the time spent here stays out of a range.
    fn store(&mut self, tick: Option<u64>, first: u64, payload: &[u64], args: &[u64]) -> Token {
        if self.join().is_some() { self.store_in_lane(tick, first, payload, args) } else { Token::NONE }
    }

    /// As [`Self::store`], in the stream that the thread joined last.
    fn store_in_lane(&mut self, tick: Option<u64>, first: u64, payload: &[u64], args: &[u64]) -> Token {
        if gate::recording().is_none() {
            return Token::NONE;
        }
        let settled = self.settle(Priority::Closing);
        let Some(lane) = &mut self.lane else { return Token::NONE };
        if !(settled && lane.reserve(1 + payload.len() + args.len(), Priority::Ordinary)) {
            lane.stream().add(Tally::Dropped, 1);
            return Token::NONE;
        }
        let tick = tick.unwrap_or_else(|| lane.stream().clock.ticks());
        Token(self.token_base + lane.append(tick, first, [payload, args]))
    }

    /// Stores an end now or as soon as there is room, and gives its tick.
    fn close(&mut self, closing: Closing) -> Option<u64> {
        let tick = self.lane.as_ref()?.stream().clock.ticks();
        let settled = self.settle(Priority::Closing);
        let lane = self.lane.as_mut()?;
        if !(settled && store_closing(lane, tick, closing, Priority::Closing)) {
            lane.stream().add(Tally::Dropped, 1);
            // Otherwise it stays dropped, and its range open.
            if self.owed.len() < self.owed.capacity() || os::memory::has_room_for(64 * self.owed.len()) {
                self.owed.push_back((tick, closing));
            }
        }
        Some(tick)
    }

    /// Where `token` is in the thread's lane, unless it is from an earlier lane or that stream is over.
    fn position_of(&mut self, token: Token) -> Option<u64> {
        if self.lane.as_ref().is_some_and(|lane| Some(lane.stream().epoch) != gate::epoch()) {
            self.leave();
        }
        let position = token.0.wrapping_sub(self.token_base);
        (position < self.lane.as_ref()?.end()).then_some(position)
    }

    fn end(&mut self, token: Token) -> Option<u64> {
        if observers::owns(token) {
            return observers::end(self, token, Self::end);
        }
        let begin = self.position_of(token)?;
        self.close(Closing::End { begin })
    }
}

fn store_closing(lane: &mut Lane, tick: u64, closing: Closing, priority: Priority) -> bool {
    if !lane.reserve(2, priority) {
        return false;
    }
    lane.set_time(tick);
    match closing {
        Closing::End { begin } => match lane.end() - begin {
            distance @ ..OPERAND_LIMIT => lane.append(tick, head(kind::END, distance), [&[], &[]]),
            _ => lane.append(tick, head(kind::END_FAR, 1), [&[begin], &[]]),
        },
        Closing::Finish { id } => lane.append(tick, head(kind::FINISH, 1), [&[id], &[]]),
    };
    true
}

/// Begins a scoped range or stores a mark.
#[inline(always)]
pub fn open(epoch: u32, kind: u8, site: Site) -> Token {
    // As C functions these cannot unwind, so the library's own can jump to them and need no frame.
    #[cold]
    #[inline(never)]
    extern "C" fn slowly(site: u32, kind: u8) -> u64 {
        open_slowly(head(kind, site.into()), &[], &[]).0
    }
    cursor::open(epoch, kind, site, &[]).unwrap_or_else(|| Token(slowly(site.0, kind)))
}

/// Stores any record that may be dropped. `args` is a whole record or nothing.
#[cold]
pub fn open_slowly(first: u64, payload: &[u64], args: &[u64]) -> Token {
    observers::edge::reached(kind_of(first) == kind::BEGIN && gate::is_observed());
    enter(|thread| thread.open(None, first, payload, args)).unwrap_or(Token::NONE)
}

/// Ends a scoped range.
#[inline(always)]
pub fn end(token: Token) {
    #[cold]
    #[inline(never)]
    extern "C" fn slowly(token: u64) {
        let token = Token(token);
        observers::edge::reached(observers::owns(token));
        enter(|thread| thread.end(token));
    }
    if crate::ENABLED && token != Token::NONE && !cursor::end(token) {
        slowly(token.0);
    }
}

/// Ends one range and begins another at the same tick.
#[inline(always)]
pub fn next(epoch: u32, token: Token, site: Site) -> Token {
    #[cold]
    fn slowly(token: Token, site: Site) -> Token {
        let both = |thread: &mut State| {
            let tick = thread.end(token);
            thread.open(tick, head(kind::BEGIN, site.0.into()), &[], &[])
        };
        observers::edge::reached(gate::is_observed());
        enter(both).unwrap_or(Token::NONE)
    }
    cursor::next(epoch, token, site).unwrap_or_else(|| slowly(token, site))
}

/// Adds `arguments`, which are no whole record, to the open range of `token`.
pub fn describe(token: Token, arguments: &[u64]) {
    enter(|thread| {
        let owner = thread.position_of(thread.observers.recorded(token))?;
        let lane = thread.lane.as_mut()?;
        if !lane.reserve(2 + arguments.len(), Priority::Ordinary) {
            lane.stream().add(Tally::Cut, 1);
            return None;
        }
        let (first, distance) = (head(kind::ARGS, 1 + arguments.len() as u64), lane.end() - owner);
        Some(lane.append(lane.last_tick, first, [&[distance], arguments]))
    });
}

/// Starts a start/end range and gives its id, or zero if it is not recorded.
pub fn start(site: Site, args: &[u64]) -> u64 {
    let start = |thread: &mut State| {
        // The stream must exist first, or it would take this id for one from before its time.
        thread.join();
        let id = NEXT_ASYNC_ID.fetch_add(1, Ordering::Relaxed);
        // A stream that has begun meanwhile would not take this range's end.
        let recorded = thread.join().is_some_and(|lane| id >= lane.stream().first_async_id)
            && thread.store_in_lane(None, head(kind::START, 2), &[site.0.into(), id], args) != Token::NONE;
        let observed = gate::is_observed().then(|| thread.observers.start(id, site, args, recorded));
        (recorded || observed.is_some()).then_some(id)
    };
    enter(start).flatten().unwrap_or(0)
}

/// Ends a start/end range, on any thread.
#[inline]
pub fn finish(id: u64) {
    if crate::ENABLED && id != 0 {
        enter(|thread| {
            observers::finish(id).then_some(())?;
            thread.join().filter(|lane| id >= lane.stream().first_async_id)?;
            thread.close(Closing::Finish { id })
        });
    }
}

/// Counts one more of `tally`, if events are wanted.
#[cold]
pub fn tally(tally: Tally) {
    if gate::open().is_some() {
        enter(|thread| thread.tally(tally));
    }
}

/// Adds to the overhead that the recording reports, for work of a hook's that the recorder cannot time.
#[cold]
pub fn add_overhead(ns: u64) {
    if gate::epoch().is_some() {
        enter(|thread| thread.lane.as_ref().map(|lane| lane.stream().add(Tally::SlowPathNs, ns as i64)));
    }
}
