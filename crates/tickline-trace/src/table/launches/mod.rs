//! Matches device work with the calls that launched it, by correlation id.
//!
//! Work may be nearly all of a file. So it stays in its lanes, and only the place of its launch is kept here.

mod attribution;
mod matching;

pub use attribution::Attribution;
use foldhash::HashMap;
use matching::Matcher;
use rayon::prelude::*;

use super::shelved::Ranges;
use super::{Shelved, Span};
use crate::model::health::Health;
use crate::model::{Catalog, NameId, Ns, Role, ThreadId};
use crate::timeline::NO_LAUNCH;

/// Stands for the place of the launch of work that has none.
const NONE: u32 = u32::MAX;

/// A call into a device's runtime or driver.
#[derive(Clone, Copy)]
pub struct Call {
    pub correlation: u64,
    /// The place of its range among those of its thread.
    pub key: u64,
    pub name: NameId,
    pub thread: ThreadId,
    pub start: Ns,
    pub end: Ns,
}

/// The launches of work that has no correlation id, by its stream and start. Their ids are none of the file's.
pub type StatedLaunches = HashMap<(ThreadId, Ns), Call>;

/// A kernel, copy or fill.
#[derive(Clone, Copy)]
struct Work {
    correlation: Option<u64>,
    name: NameId,
    thread: ThreadId,
    start: Ns,
    end: Ns,
}

/// The scoped ranges of a trace.
#[derive(Clone, Copy)]
pub struct Lanes<'a> {
    pub held: &'a [Vec<Span>],
    pub shelved: &'a Shelved,
    pub catalog: &'a Catalog,
}

impl<'a> Lanes<'a> {
    #[inline]
    fn of(self, thread: ThreadId) -> Ranges<'a> {
        self.shelved.ranges(thread, &self.held[thread.0 as usize])
    }

    /// None for a range that never ends.
    #[inline(always)]
    fn role(self, span: &Span) -> Option<Role> {
        (span.end != Span::OPEN).then(|| self.catalog[span.name].role)
    }
}

struct Stream {
    thread: ThreadId,
    /// By work, in the order of the lane. It is empty if the trace has no launches.
    launch_of: Vec<u32>,
}

/// What a first look at a stream shows.
#[derive(Default)]
struct Census {
    count: u64,
    total_ns: i128,
    /// The low half of each of its work's ids, if any call may have them.
    ids: Vec<u32>,
    has_calls: bool,
}

/// A set of ids that may seem to hold more than was put in. Most calls launch nothing, and need not be kept.
struct Ids(Vec<u64>);

impl Ids {
    fn of(streams: &[Census]) -> Self {
        let count: usize = streams.iter().map(|stream| stream.ids.len()).sum();
        let mut set = Self(vec![0; (count / 4).next_power_of_two()]);
        for &id in streams.iter().flat_map(|stream| &stream.ids) {
            let (word, bit) = set.place(id);
            set.0[word] |= bit;
        }
        set
    }

    #[inline]
    fn place(&self, id: u32) -> (usize, u64) {
        ((id / 64) as usize & (self.0.len() - 1), 1 << (id % 64))
    }

    #[inline]
    fn may_hold(&self, id: u64) -> bool {
        let (word, bit) = self.place(id as u32);
        self.0[word] & bit != 0
    }
}

/// The calls that launched some device work.
#[derive(Default)]
pub struct Launches {
    /// By thread and key. A call's place is the id of its launch.
    calls: Vec<Call>,
    streams: Vec<Stream>,
    /// The ids of the [`StatedLaunches`].
    stated: HashMap<(ThreadId, Ns), u64>,
}

impl Launches {
    pub fn find(lanes: Lanes<'_>, stated: StatedLaunches, health: &mut Health) -> Self {
        let has = |role| lanes.catalog.names.iter().any(|name| name.role == role);
        if !has(Role::Device) {
            return Self::default();
        }
        let threads = (0..lanes.held.len() as u32).map(ThreadId);
        let (streams, mut callers): (Vec<_>, _) =
            threads.partition(|&thread| lanes.catalog[thread].stream.is_some());
        let mut launches = Self {
            calls: stated.values().copied().collect(),
            streams: streams.iter().map(|&thread| Stream { thread, launch_of: Vec::new() }).collect(),
            stated: stated.into_iter().map(|(at, call)| (at, call.correlation)).collect(),
        };
        let wants_ids = has(Role::Runtime);
        let census: Vec<_> = streams.par_iter().map(|&thread| census(lanes, thread, wants_ids)).collect();
        // Sums of device time are plain additions from here on.
        if census.iter().map(|stream| stream.total_ns).sum::<i128>() > Ns::MAX.into() {
            health.lose("device_time_overflow", "device work adds up to centuries, so it was not attributed");
            launches.calls.clear();
        } else if wants_ids {
            let mixed = streams.iter().zip(&census).filter(|(_, stream)| stream.has_calls);
            callers.extend(mixed.map(|(thread, _)| thread));
            let ids = Ids::of(&census);
            callers.into_iter().for_each(|thread| launches.add_calls(lanes, thread, &ids));
        }
        let count: u64 = census.into_iter().map(|stream| stream.count).sum();
        let matched = if launches.calls.is_empty() { 0 } else { launches.match_work(lanes, health) };
        health.note_counted("no_launch", count.saturating_sub(matched), NO_LAUNCH);
        launches
    }

    fn add_calls(&mut self, lanes: Lanes<'_>, thread: ThreadId, ids: &Ids) {
        let mut ranges = lanes.of(thread);
        for key in 0.. {
            let Some(span @ Span { name, start, end, .. }) = ranges.next() else { break };
            if let Some(correlation) = span.correlation()
                && ids.may_hold(correlation)
                && lanes.role(&span) == Some(Role::Runtime)
            {
                self.calls.push(Call { correlation, key, name, thread, start, end });
            }
        }
    }

    /// Keeps the calls that launched some work, and gives the number of such work.
    fn match_work(&mut self, lanes: Lanes<'_>, health: &mut Health) -> u64 {
        self.calls.sort_unstable_by_key(|call| (call.thread, call.key));
        let mut matcher = Matcher::new(&self.calls, lanes.catalog);
        let launch_of = |(place, stream)| {
            let mut launch_of = Vec::new();
            self.each_work(lanes, stream, Ns::MAX, |work, _| {
                launch_of.push(matcher.launch_of(&work, (place, launch_of.len())).unwrap_or(NONE));
            });
            launch_of
        };
        let mut launch_of = Vec::from_iter(self.streams.iter().enumerate().map(launch_of));
        matcher.settle(&mut launch_of, health);

        let (mut new_places, mut matched) = (vec![NONE; self.calls.len()], 0);
        let is_some = |place: &&mut u32| **place != NONE;
        launch_of.iter_mut().flatten().filter(is_some).for_each(|place| new_places[*place as usize] = 0);
        new_places.iter_mut().filter(is_some).zip(0..).for_each(|(place, new)| *place = new);
        for place in launch_of.iter_mut().flatten().filter(is_some) {
            (*place, matched) = (new_places[*place as usize], matched + 1);
        }
        let mut new_places = new_places.into_iter();
        self.calls.retain(|_| new_places.next() != Some(NONE));
        self.calls.shrink_to_fit();
        self.streams.iter_mut().zip(launch_of).for_each(|(stream, its)| stream.launch_of = its);
        matched
    }

    /// Visits the work of `stream` that starts `before` a time, with the id of its launch.
    #[inline(always)]
    fn each_work(
        &self,
        lanes: Lanes<'_>,
        stream: &Stream,
        before: Ns,
        mut visit: impl FnMut(Work, Option<usize>),
    ) {
        let (thread, mut launches) = (stream.thread, stream.launch_of.iter());
        for span @ Span { name, start, end, .. } in lanes.of(thread) {
            if start >= before {
                break;
            } else if lanes.role(&span) == Some(Role::Device) {
                let correlation = span.correlation().or_else(|| self.stated.get(&(thread, start)).copied());
                let launch = launches.next().filter(|&&place| place != NONE).map(|&place| place as usize);
                visit(Work { correlation, name, thread, start, end }, launch);
            }
        }
    }

    /// The launches of one thread in order, with their ids.
    pub fn on(&self, thread: ThreadId) -> impl Iterator<Item = (usize, &Call)> {
        let first = self.calls.partition_point(|call| call.thread < thread);
        (first..).zip(&self.calls[first..]).take_while(move |(_, call)| call.thread == thread)
    }

    /// For each piece of work that has a launch, where and when that and the work start.
    pub fn starts(&self, lanes: Lanes<'_>) -> Vec<[(ThreadId, Ns); 2]> {
        let mut starts = Vec::new();
        for stream in &self.streams {
            self.each_work(lanes, stream, Ns::MAX, |work, launch| {
                let call = launch.map(|id| &self.calls[id]);
                starts.extend(call.map(|call| [(call.thread, call.start), (work.thread, work.start)]));
            });
        }
        starts
    }
}

fn census(lanes: Lanes<'_>, thread: ThreadId, wants_ids: bool) -> Census {
    let mut census = Census::default();
    for span in lanes.of(thread) {
        match lanes.role(&span) {
            Some(Role::Device) => {
                census.count += 1;
                census.total_ns += i128::from(span.end - span.start);
                census.ids.extend(span.correlation().filter(|_| wants_ids).map(|id| id as u32));
            }
            role => census.has_calls |= role == Some(Role::Runtime),
        }
    }
    census
}
