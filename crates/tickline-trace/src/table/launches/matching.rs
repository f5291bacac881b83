//! Finds the call of each piece of work, also where ids have wrapped or several processes use the same.

use std::cmp::Reverse;
use std::ops::Range;

use foldhash::HashMap;
use rayon::prelude::*;

use super::{Call, Work};
use crate::model::health::Health;
use crate::model::{Catalog, Interner, Ns, Thread, ThreadId, intern};

/// How many calls with its id, back in time, a piece of work looks through for one of its own process.
const MAX_SEARCH: usize = 64;
/// A device's clock seldom puts work further before its launch than this.
const MOST_CLOCK_ERROR_NS: Ns = 1_000_000;

/// The processes of a trace, by number.
struct Processes {
    of_thread: Vec<usize>,
    /// From the first call of each to its last.
    lives: Vec<Range<Ns>>,
}

impl Processes {
    fn new(calls: &[Call], catalog: &Catalog) -> Self {
        let mut pids = Interner::default();
        let number = |thread: &Thread| intern(&mut pids, thread.pid.clone(), || ()) as usize;
        let of_thread: Vec<usize> = catalog.threads.iter().map(number).collect();
        let mut lives = vec![Range { start: Ns::MAX, end: Ns::MIN }; pids.len()];
        for call in calls {
            let life = &mut lives[of_thread[call.thread.0 as usize]];
            *life = life.start.min(call.start)..life.end.max(call.end);
        }
        Self { of_thread, lives }
    }

    fn of(&self, thread: ThreadId) -> usize {
        self.of_thread[thread.0 as usize]
    }

    fn ran_together(&self, a: usize, b: usize) -> bool {
        a != b && self.lives[a].start <= self.lives[b].end && self.lives[b].start <= self.lives[a].end
    }
}

/// A stream's place among the streams, and that of some work on it.
type Place = (usize, usize);

pub struct Matcher<'a> {
    calls: &'a [Call],
    /// The places of the calls in the order of their ids, and then of time.
    by_id: Vec<u32>,
    /// Where in that the last id was found.
    near: usize,
    processes: Processes,
    /// For each device's process, the one host process that is known to have used it, or none if several have.
    users: HashMap<usize, Option<usize>>,
    /// The work that any of several processes may have launched, with its own, and the part of `by_id` to choose from.
    contested: Vec<(Place, usize, Range<usize>)>,
    by_time: u64,
    before_call: u64,
}

impl<'a> Matcher<'a> {
    pub fn new(calls: &'a [Call], catalog: &Catalog) -> Self {
        let mut by_id = Vec::from_iter(0..calls.len() as u32);
        by_id.par_sort_by_key(|&place| {
            let call = &calls[place as usize];
            (call.correlation, call.start, Reverse(call.end), call.key, call.thread)
        });
        // A driver call has the id of the runtime call that it is made in.
        by_id.dedup_by(|&mut inner, &mut outer| {
            let [inner, outer] = [inner, outer].map(|place| &calls[place as usize]);
            (inner.correlation, inner.thread) == (outer.correlation, outer.thread) && inner.end <= outer.end
        });
        let (processes, (near, users, contested, by_time, before_call)) =
            (Processes::new(calls, catalog), Default::default());
        Self { calls, by_id, near, processes, users, contested, by_time, before_call }
    }

    fn caller(&self, place: u32) -> usize {
        self.processes.of(self.calls[place as usize].thread)
    }

    /// The place of the call that launched the `work` at a place. [`Self::settle`] may yet find a better one.
    #[inline]
    pub fn launch_of(&mut self, work: &Work, at: Place) -> Option<u32> {
        let (id, call) = (work.correlation?, |place: u32| &self.calls[place as usize]);
        let near = first_from(&self.by_id, self.near, |&place| call(place).correlation < id);
        let count = run_length(&self.by_id[near..], |&place| call(place).correlation == id);
        let made = self.by_id[near..near + count].partition_point(|&place| call(place).start <= work.start);
        let end = near + made.max(count.min(1));
        let (own, searched) = (self.processes.of(work.thread), near.max(end.saturating_sub(MAX_SEARCH))..end);
        self.near = near;
        let earlier = self.by_id[searched.clone()].iter().copied().rev();
        let chosen = earlier.clone().find(|&place| self.caller(place) == own).or(earlier.clone().next())?;
        let host = self.caller(chosen);
        self.before_call += u64::from(call(chosen).start - work.end > MOST_CLOCK_ERROR_NS);
        if host != own && earlier.clone().any(|place| self.processes.ran_together(self.caller(place), host)) {
            self.contested.push((at, own, searched));
        } else {
            self.by_time += u64::from(count > 1);
            let user = self.users.entry(own).or_insert(Some(host));
            *user = user.filter(|&user| user == host);
        }
        Some(chosen)
    }

    /// Gives contested work to the process that uses its device. `launch_of` is by stream and by work.
    pub fn settle(self, launch_of: &mut [Vec<u32>], health: &mut Health) {
        let mut guessed = 0;
        for ((stream, work), own, searched) in &self.contested {
            let user = self.users.get(own).copied().flatten();
            match self.by_id[searched.clone()].iter().rfind(|&&place| Some(self.caller(place)) == user) {
                Some(&place) => launch_of[*stream][*work] = place,
                None => guessed += 1,
            }
        }
        health.note_counted(
            "launch_matched_by_time",
            self.by_time,
            "device records whose correlation id several calls have were matched by time",
        );
        health.note_counted(
            "work_before_launch",
            self.before_call,
            "device records end over 1 ms before the call that has their id, so their clock or their id is wrong",
        );
        health.lose_counted(
            "launch_guessed",
            guessed,
            "device records that any of several processes in one file may have launched were matched by \
             time, and may belong to another; read the files from before the merge",
        );
    }
}

/// How many of `places` pass `test` before the first that fails. It is quickest when they are few.
#[inline]
fn run_length(places: &[u32], test: impl Fn(&u32) -> bool) -> usize {
    let mut bound = 1;
    while places.get(bound).is_some_and(&test) {
        bound *= 2;
    }
    places[..bound.min(places.len())].partition_point(test)
}

/// The first of `places` that is not early. A stream's work comes in the order of its ids, so that is mostly `near`.
#[inline]
fn first_from(places: &[u32], near: usize, is_early: impl Fn(&u32) -> bool) -> usize {
    if places.get(near).is_some_and(&is_early) {
        return near + run_length(&places[near..], is_early);
    }
    // A graph's kernels share one id, and some work has an id that no call has.
    if places[..near].last().is_none_or(&is_early) { near } else { places[..near].partition_point(is_early) }
}
