//! What a writer has said earlier, and its later packets rely on.

use foldhash::HashMap;
use tickline_trace::model::{Interner, Ns};

use super::clocks::{self, Clocks};
use super::messages::{
    Clock, ClockSnapshot, InternedData, InternedString, ThreadDescriptor, TracePacketDefaults,
};
use crate::protobuf::text;

pub type Strings = HashMap<u64, String>;

#[derive(Default)]
pub struct Sequence {
    pub state: State,
    /// Packets were lost since the state was last cleared.
    pub is_broken: bool,
    /// The ids of its process and thread.
    pub thread: Option<(i32, i64)>,
    clocks: Interner<u32, ScopedClock>,
}

/// Perfetto's incremental state.
#[derive(Default)]
pub struct State {
    pub categories: Strings,
    pub names: Strings,
    pub keys: Strings,
    pub values: Strings,
    /// Each as `FILE:LINE`.
    pub locations: Strings,
    pub defaults: TracePacketDefaults,
    /// By track, the sums of the counters that give differences.
    pub counters: HashMap<u64, f64>,
    /// What an old event's difference in time counts from.
    pub latest_us: Option<i64>,
}

#[derive(Clone, Copy)]
struct ScopedClock {
    unit_ns: Ns,
    /// Its latest reading, if packets give differences.
    latest: Option<Ns>,
    /// A clock of the machine, and how far that is ahead of it.
    tie: (u32, Ns),
}

impl Sequence {
    pub fn clear(&mut self) {
        (self.state, self.is_broken) = Default::default();
    }

    pub fn intern(&mut self, data: InternedData) {
        let State { categories, names, keys, values, locations, .. } = &mut self.state;
        let entry = |string: InternedString| (string.iid, text(&string.name.unwrap_or_default()).into());
        categories.extend(data.event_categories.into_iter().map(entry));
        names.extend(data.event_names.into_iter().map(entry));
        keys.extend(data.debug_annotation_names.into_iter().map(entry));
        values.extend(data.debug_annotation_string_values.into_iter().map(entry));
        locations.extend(data.source_locations.iter().map(|location| (location.iid, location.text())));
    }

    pub fn describe(&mut self, thread: &ThreadDescriptor) {
        self.thread = Some((thread.pid, thread.tid));
        self.state.latest_us = Some(thread.reference_timestamp_us);
    }

    pub fn add_clocks(&mut self, snapshot: &ClockSnapshot, machine: &Clocks) {
        let as_machines = |clock: &Clock| match self.clocks.get(&clock.clock_id) {
            Some(ScopedClock { tie: (id, ahead), .. }) => Some((*id, clock.ns().saturating_add(*ahead))),
            None => (!clocks::is_scoped(clock.clock_id)).then(|| (clock.clock_id, clock.ns())),
        };
        let nearness =
            |clock: &&Clock| (clocks::is_scoped(clock.clock_id), Some(clock.clock_id) != machine.of_trace());
        let known = snapshot.clocks.iter().filter(|clock| as_machines(clock).is_some());
        let Some((id, now)) = known.min_by_key(nearness).and_then(as_machines) else { return };
        for clock in snapshot.clocks.iter().filter(|clock| clocks::is_scoped(clock.clock_id)) {
            let (latest, tie) =
                (clock.is_incremental.then(|| clock.ns()), (id, now.saturating_sub(clock.ns())));
            self.clocks.insert(clock.clock_id, ScopedClock { unit_ns: clock.unit_ns(), latest, tie });
        }
    }

    /// The trace's time of a packet. Each packet with a timestamp must be told, since that may be a difference.
    #[inline]
    pub fn time(&mut self, timestamp: u64, clock: u32, machine: &mut Clocks) -> Option<Ns> {
        let ticks = timestamp.cast_signed();
        match if clock == 0 { self.state.defaults.timestamp_clock_id } else { clock } {
            0 => Some(ticks),
            id if clocks::is_scoped(id) => {
                let ScopedClock { unit_ns, latest, tie: (id, ahead) } = self.clocks.get_mut(&id)?;
                let time = ticks.checked_mul(*unit_ns)?.checked_add(latest.unwrap_or(0))?;
                *latest = latest.and(Some(time));
                machine.convert(*id, time.checked_add(*ahead)?)
            }
            id => machine.convert(id, ticks.checked_mul(machine.unit_ns(id))?),
        }
    }
}
