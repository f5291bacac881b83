//! Takes times from any of a machine's clocks to that of its trace, by way of the snapshots that relate them.

use std::collections::{BTreeMap, VecDeque};

use tickline_trace::model::{Interner, Ns};

use super::messages::{Clock, ClockSnapshot};

const REALTIME: u32 = 1;
pub const MONOTONIC: u32 = 3;
const BOOTTIME: u32 = 6;
/// A machine has about ten. Further ones are not known, and their events are dropped.
const MOST_CLOCKS: usize = 32;

/// Whether each sequence has its own clock of this id.
pub fn is_scoped(id: u32) -> bool {
    (64..128).contains(&id)
}

impl Clock {
    pub fn unit_ns(&self) -> Ns {
        self.unit_multiplier_ns.cast_signed().max(1)
    }

    pub fn ns(&self) -> Ns {
        self.timestamp.cast_signed().saturating_mul(self.unit_ns())
    }
}

#[derive(Default)]
pub struct Clocks {
    /// The nanoseconds in a tick of each clock that a snapshot has.
    units: Interner<u32, Ns>,
    /// What two clocks read at the same moments, in the order of the first.
    readings: BTreeMap<(u32, u32), BTreeMap<Ns, Ns>>,
    /// For each clock, the next on the shortest way to the trace's.
    next: Interner<u32, u32>,
    primary: Option<u32>,
    /// That of the first event. It is the trace's if nothing says otherwise.
    first_used: Option<u32>,
    has_missed: bool,
    /// A snapshot has come that earlier events needed.
    pub is_late: bool,
    /// It has seen all of the file.
    is_final: bool,
}

impl Clocks {
    pub fn made_final(self) -> Self {
        Self { is_final: true, is_late: false, ..self }
    }

    pub fn of_trace(&self) -> Option<u32> {
        self.primary.or(self.units.contains_key(&BOOTTIME).then_some(BOOTTIME)).or(self.first_used)
    }

    pub fn add(&mut self, snapshot: &ClockSnapshot) {
        if self.is_final {
            return;
        }
        let before = (self.of_trace(), self.readings.len());
        self.primary = snapshot.primary_trace_clock.filter(|&id| id > 0).or(self.primary);
        let mut now = BTreeMap::new();
        for clock in snapshot.clocks.iter().filter(|clock| !is_scoped(clock.clock_id)) {
            if self.units.len() < MOST_CLOCKS || self.units.contains_key(&clock.clock_id) {
                self.units.insert(clock.clock_id, clock.unit_ns());
                now.insert(clock.clock_id, clock.ns());
            }
        }
        for (&from, &own) in &now {
            for (&to, &theirs) in now.iter().filter(|&(&to, _)| to != from) {
                self.readings.entry((from, to)).or_default().insert(own, theirs);
            }
        }
        if before != (self.of_trace(), self.readings.len()) {
            self.is_late |= self.has_missed || (self.first_used.is_some() && before.0 != self.of_trace());
            self.find_ways();
        }
    }

    fn find_ways(&mut self) {
        let mut reached = VecDeque::from_iter(self.of_trace());
        self.next = reached.iter().map(|&clock| (clock, clock)).collect();
        while let Some(to) = reached.pop_front() {
            for (&(_, from), _) in self.readings.range((to, 0)..=(to, u32::MAX)) {
                self.next.entry(from).or_insert_with(|| {
                    reached.push_back(from);
                    to
                });
            }
        }
    }

    pub fn unit_ns(&self, clock: u32) -> Ns {
        self.units.get(&clock).copied().unwrap_or(1)
    }

    /// The trace's time when `clock` read so many nanoseconds.
    #[inline]
    pub fn convert(&mut self, clock: u32, time: Ns) -> Option<Ns> {
        if self.first_used.is_none() {
            self.first_used = Some(clock);
            self.find_ways();
        }
        let converted = self.follow(clock, time);
        self.has_missed |= converted.is_none();
        converted
    }

    #[inline]
    fn follow(&self, mut clock: u32, mut time: Ns) -> Option<Ns> {
        loop {
            let next = *self.next.get(&clock)?;
            if next == clock {
                return Some(time);
            }
            // The latest snapshot holds, or before any the first.
            let readings = self.readings.get(&(clock, next))?;
            let (own, theirs) = readings.range(..=time).next_back().or(readings.first_key_value())?;
            (clock, time) = (next, time.checked_sub(*own)?.checked_add(*theirs)?);
        }
    }

    /// The Unix time at which the trace's clock was zero, or else zero.
    pub fn base(&self) -> Ns {
        self.follow(REALTIME, 0).map_or(0, Ns::saturating_neg)
    }
}
