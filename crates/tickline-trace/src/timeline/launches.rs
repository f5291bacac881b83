//! Matches device work with the calls that launched it, by correlation id, whatever the source.

mod matching;

use std::cmp::Reverse;

use rayon::prelude::*;

use crate::model::health::Health;
use crate::model::{Catalog, Name, NameId, Ns, ThreadId};

/// Kineto's name and category for the flow from a launch to its work.
const LAUNCH_FLOW: &str = "ac2g";
pub const NO_LAUNCH: &str = "device records with no launch in the trace belong to no host range";

/// A call into a device's runtime or driver.
#[derive(Clone, Copy)]
pub struct Call {
    pub correlation: u64,
    /// The source's key for its range. Keys grow with time on a thread.
    pub key: u64,
    pub name: NameId,
    pub thread: ThreadId,
    pub start: Ns,
    pub end: Ns,
}

/// A kernel, copy or fill.
#[derive(Clone, Copy)]
pub struct Work {
    pub correlation: Option<u64>,
    pub name: NameId,
    pub thread: ThreadId,
    pub start: Ns,
    pub end: Ns,
}

/// All device work of a trace, and the calls that launched some.
pub struct Launches {
    /// By thread and key. A call's place is the id of its launch.
    pub(super) calls: Vec<Call>,
    pub(super) work: Vec<Work>,
    /// By work.
    pub(super) launch_of: Vec<Option<u32>>,
}

impl Launches {
    pub fn new(mut calls: Vec<Call>, work: Vec<Work>, catalog: &Catalog, health: &mut Health) -> Self {
        // Sums of device time are plain additions from here on.
        if work.iter().try_fold(0, |sum: Ns, work| sum.checked_add(work.end - work.start)).is_none() {
            health.lose("device_time_overflow", "device work adds up to centuries, so it was not attributed");
            calls.clear();
        }
        calls.par_sort_unstable_by_key(|call| {
            (call.correlation, call.start, Reverse(call.end), call.key, call.thread)
        });
        // A driver call has the id of the runtime call that it is made in.
        calls.dedup_by(|inner, outer| {
            (inner.correlation, inner.thread) == (outer.correlation, outer.thread) && inner.end <= outer.end
        });
        let mut launch_of = matching::launch_of(&calls, &work, catalog, health);
        let unmatched = launch_of.iter().filter(|launch| launch.is_none()).count();
        health.note_counted("no_launch", unmatched as u64, NO_LAUNCH);

        // The calls may be most of a trace's memory, so they stay where they are, with their old places as ids.
        let mut new_places = vec![u32::MAX; calls.len()];
        launch_of.iter().flatten().for_each(|&place| new_places[place as usize] = 0);
        (0..).zip(&mut calls).for_each(|(place, call)| call.correlation = place);
        calls.retain(|call| new_places[call.correlation as usize] == 0);
        calls.shrink_to_fit();
        calls.sort_unstable_by_key(|call| (call.thread, call.key));
        (0..).zip(&calls).for_each(|(place, call)| new_places[call.correlation as usize] = place);
        launch_of.iter_mut().flatten().for_each(|place| *place = new_places[*place as usize]);
        Self { calls, work, launch_of }
    }

    /// The launches of one thread in order, with their ids.
    pub fn on(&self, thread: ThreadId) -> impl Iterator<Item = (usize, &Call)> {
        let first = self.calls.partition_point(|call| call.thread < thread);
        (first..).zip(&self.calls[first..]).take_while(move |(_, call)| call.thread == thread)
    }

    /// Each piece of work that has a launch, with that launch.
    pub fn pairs(&self) -> impl Iterator<Item = (&Call, &Work)> {
        (self.launch_of.iter().zip(&self.work))
            .filter_map(|(&id, work)| Some((&self.calls[id? as usize], work)))
    }
}

/// The name of the flows from launches to their work, which is added if it is new.
pub fn launch_flow_name(catalog: &mut Catalog) -> NameId {
    let known =
        catalog.names.iter().position(|name| name.name == LAUNCH_FLOW && name.category == LAUNCH_FLOW);
    NameId(known.unwrap_or_else(|| {
        catalog.names.push(Name {
            name: LAUNCH_FLOW.into(),
            category: LAUNCH_FLOW.into(),
            ..Name::default()
        });
        catalog.names.len() - 1
    }) as u32)
}
