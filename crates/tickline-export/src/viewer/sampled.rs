//! Samples on a timeline: each thread gets a track of its states and one of its calls.
//!
//! Samples in a row that share a caller are one slice of it. As with ranges, a slice is written when it ends.

use std::rc::Rc;

use foldhash::HashMap;
use tickline_analysis::calls::calls_of;
use tickline_trace::Trace;
use tickline_trace::model::samples::{Sample, StackId, State};
use tickline_trace::model::{Interner, Ns, ThreadId, intern};

use super::Encoder;
use super::tracks::{Purpose, Track, Tracks};
use crate::size_filter::{Item, SizeFilter, worth};

/// A stretch of samples that agree in a state or a call.
pub struct SampledSlice<'a> {
    pub name: &'a str,
    pub track: Track,
    pub start: Ns,
    pub end: Ns,
    /// How far off its length may be.
    pub error_ns: Ns,
}

struct Pending {
    name: u32,
    start: Ns,
    start_doubt_ns: Ns,
    /// That of its track when it began.
    worth_before: Ns,
    /// Something inside it was written, which without it would have the wrong caller.
    is_needed: bool,
    /// The begins of the slices inside it that have its start, outermost first.
    held: Vec<u8>,
}

#[derive(Default)]
struct Lane {
    /// Outermost first.
    open: Vec<Pending>,
    end: Ns,
    end_doubt_ns: Ns,
    /// The sum of all samples' worth.
    worth: Ns,
}

/// Where the slices go.
pub struct Outlet<'a, 'trace, E> {
    pub encoder: &'a mut E,
    pub tracks: &'a mut Tracks<'trace>,
    pub size_filter: &'a mut SizeFilter,
    pub out: &'a mut Vec<u8>,
}

#[derive(Default)]
pub struct SampledLanes {
    names: Interner<String>,
    stacks: HashMap<StackId, Rc<[u32]>>,
    states: [Option<u32>; State::ALL.len()],
    lanes: Interner<(ThreadId, Purpose), Lane>,
}

impl SampledLanes {
    pub fn add(&mut self, trace: &Trace, sample: &Sample, outlet: &mut Outlet<'_, '_, impl Encoder>) {
        if sample.start == sample.end {
            return;
        }
        let mut name = |text: &str| intern(&mut self.names, format!("~{text}"), || ());
        let state = *self.states[sample.state as usize].get_or_insert_with(|| name(sample.state.label()));
        let calls =
            || calls_of(&trace.catalog.stacks, sample.stack).iter().map(|call| name(&call.text)).collect();
        let calls = self.stacks.entry(sample.stack).or_insert_with(calls).clone();
        for (purpose, names) in [(Purpose::States, &[state][..]), (Purpose::Calls, &calls)] {
            let key = (sample.thread, purpose);
            let lane = self.lanes.entry(key).or_default();
            let is_same = |(open, name): &(&Pending, &u32)| open.name == **name && lane.end == sample.start;
            let kept = lane.open.iter().zip(names).take_while(is_same).count();
            lane.close(kept, sample.doubt_ns, key, &self.names, outlet);
            lane.open.extend(names[kept..].iter().map(|&name| Pending {
                name,
                start: sample.start,
                start_doubt_ns: sample.doubt_ns,
                worth_before: lane.worth,
                is_needed: false,
                held: Vec::new(),
            }));
            (lane.end, lane.end_doubt_ns) = (sample.end, sample.doubt_ns);
            lane.worth = lane.worth.saturating_add(worth(trace, sample));
        }
    }

    pub fn finish(mut self, outlet: &mut Outlet<'_, '_, impl Encoder>) {
        for (&key, lane) in &mut self.lanes {
            lane.close(0, lane.end_doubt_ns, key, &self.names, outlet);
        }
    }
}

impl Lane {
    /// Ends all but the outermost `kept`, at some time in the sample that follows, whose doubt is given.
    fn close(
        &mut self,
        kept: usize,
        next_doubt_ns: Ns,
        (thread, purpose): (ThreadId, Purpose),
        names: &Interner<String>,
        Outlet { encoder, tracks, size_filter, out }: &mut Outlet<'_, '_, impl Encoder>,
    ) {
        while self.open.len() > kept {
            let Pending { name, start, start_doubt_ns, worth_before, is_needed, held } =
                self.open.pop().expect("there are more");
            // A stack takes a slice for each frame, so deep ones go before ranges of their length do.
            let worth = (self.worth - worth_before) / (self.open.len() as Ns + 1);
            if is_needed {
                size_filter.count_kept(Item::Sampled);
            } else if !size_filter.admits(Item::Sampled, worth) {
                continue;
            }
            let (before, mut begins) = (out.len(), Vec::new());
            let track = tracks.of_thread(thread, purpose, *encoder, out);
            let name = names.get_index(name as usize).expect("names are never removed").0;
            let error_ns = start_doubt_ns.max(next_doubt_ns);
            encoder.sampled(SampledSlice { name, track, start, end: self.end, error_ns }, &mut begins, out);
            size_filter.weigh(worth, begins.len() + out.len() - before);
            begins.extend(held);
            self.open.last_mut().into_iter().for_each(|parent| parent.is_needed = true);
            match self.open.last_mut().filter(|parent| parent.start == start) {
                Some(parent) => parent.held = begins,
                None => out.extend(begins),
            }
        }
    }
}
