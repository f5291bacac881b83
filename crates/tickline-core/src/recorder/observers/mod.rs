//! Observers, a second destination for ranges, besides the recording. They are [other profilers](forward), the
//! program's [hook] and a benchmark's [breakdown](session).
//!
//! While one is on, the gate holds a value that no cursor has, so every begin takes the slow path and comes
//! here. The tokens that are handed out here are too far from any lane, so their ends come here too. The hot path
//! knows nothing of it. All of it but the [`edge`] hook runs inside [`thread::enter`](super::thread::enter).

pub mod collector;
pub mod edge;
mod forward;
pub mod hook;
mod session;
mod sums;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use session::Session;
pub use sums::MAX_PATH_DEPTH;
use tickline_format::record::{self, kind};
use tickline_format::{MAX_DEPTH, entry};

use super::cursor::Token;
use super::names::Site;
use super::thread::State;
use super::{control, gate};

/// No lane's token has this bit.
const OBSERVED: u64 = 1 << 63;

/// Saves other programs a lock for each start/end range.
static HAS_HAD_SPANS: AtomicBool = AtomicBool::new(false);

/// Whether an observer handed out this token.
#[inline]
pub fn owns(token: Token) -> bool {
    token.0 & OBSERVED != 0
}

/// The process's part, which the control lock guards.
pub struct Shared {
    sessions: Vec<Arc<Session>>,
    /// Start/end ranges in flight, by id.
    spans: BTreeMap<u64, Span>,
    domains: forward::Domains,
}

struct Span {
    recorded: bool,
    forwarded: Option<forward::Span>,
    counted: Option<session::Span>,
}

impl Shared {
    pub const fn new() -> Self {
        Self { sessions: Vec::new(), spans: BTreeMap::new(), domains: BTreeMap::new() }
    }

    fn update_gate(&self) {
        session::announce_change();
        gate::set_observed(!self.sessions.is_empty() || forward::is_heard());
    }
}

/// A thread's part.
pub struct Local {
    last_token: u64,
    /// An observer's token and the recording's for each open range, oldest first.
    open: Vec<(u64, Token)>,
    forwarded: forward::Stack,
    seat: session::Seat,
}

impl Local {
    /// Its tokens will follow `last_token`.
    pub const fn after(last_token: u64) -> Self {
        Self {
            last_token: OBSERVED | last_token,
            open: Vec::new(),
            forwarded: forward::Stack::new(),
            seat: session::Seat::new(),
        }
    }

    pub fn last_token(&self) -> u64 {
        self.last_token
    }

    /// Leaves the parent's ranges and benchmarks, in a child that has just been forked.
    pub fn disown(&mut self) {
        *self = Self::after(self.last_token);
        let shared = &mut control::lock().observers;
        // Threads that are gone now may have been changing them.
        std::mem::forget((std::mem::take(&mut shared.sessions), std::mem::take(&mut shared.spans)));
        shared.update_gate();
    }

    /// Observes a start/end range.
    pub fn start(&mut self, id: u64, site: Site, args: &[u64], recorded: bool) {
        let span =
            Span { recorded, forwarded: self.forwarded.start(site, args), counted: self.seat.start(site) };
        control::lock().observers.spans.insert(id, span);
        HAS_HAD_SPANS.store(true, Ordering::Relaxed);
    }

    /// The recording's token for the same range.
    pub fn recorded(&self, token: Token) -> Token {
        if owns(token) { self.index_of(token).map_or(Token::NONE, |index| self.open[index].1) } else { token }
    }

    fn index_of(&self, token: Token) -> Option<usize> {
        self.open.binary_search_by_key(&token.0, |&(open, _)| open).ok()
    }
}

/// Switches the observers on if another profiler is attached. Each thread calls it before its first event.
pub fn look_for_tools() {
    if !forward::tools().is_empty() {
        gate::set_observed(true);
    }
}

fn describe(site: Site) -> entry::Site {
    let other = || entry::Site { name: b"(other)".into(), ..Default::default() };
    control::lock().definitions.get(site).unwrap_or_else(other)
}

/// Observes the record that starts with `first`, which `store` gives to the recording if there is one.
pub fn open(thread: &mut State, first: u64, args: &[u64], store: impl FnOnce(&mut State) -> Token) -> Token {
    let (kind, site) = (record::kind_of(first), Site(record::operand_of(first) as u32));
    if kind == kind::MARK {
        thread.observers.forwarded.mark(site, args);
    }
    if kind != kind::BEGIN || thread.observers.open.len() >= MAX_DEPTH {
        return store(thread);
    }
    thread.observers.last_token += 1;
    let token = thread.observers.last_token;
    thread.observers.seat.begin(token, site);
    thread.observers.forwarded.push(token, site, args);
    let recorded = store(thread);
    thread.observers.open.push((token, recorded));
    thread.observers.seat.resume();
    Token(token)
}

/// Ends a range that an observer [`owns`], even if it has been switched off since.
pub fn end<R>(
    thread: &mut State,
    token: Token,
    store: impl FnOnce(&mut State, Token) -> Option<R>,
) -> Option<R> {
    let index = thread.observers.index_of(token)?;
    thread.observers.seat.end(token.0);
    let (_, recorded) = thread.observers.open.remove(index);
    let stored = if recorded == Token::NONE { None } else { store(thread, recorded) };
    thread.observers.forwarded.pop(token.0);
    thread.observers.seat.resume();
    stored
}

/// Ends an observer's part of a start/end range, if it has one, and says whether the recording may have one.
pub fn finish(id: u64) -> bool {
    if !HAS_HAD_SPANS.load(Ordering::Relaxed) {
        return true;
    }
    let Some(span) = control::lock().observers.spans.remove(&id) else { return true };
    span.counted.into_iter().for_each(session::Span::end);
    span.forwarded.into_iter().for_each(forward::Span::end);
    span.recorded
}
