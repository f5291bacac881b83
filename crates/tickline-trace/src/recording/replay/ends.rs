//! What comes before a process's first record and after its last.

use tickline_format::entry::Tally;

use super::play::located;
use super::{RING_DAMAGE, Replay};
use crate::model::health::Shed;
use crate::model::sink::{AsyncRange, Point, Sink};
use crate::model::{Ns, ThreadId, seconds};
use crate::recording::events::TimedStream;
use crate::recording::{SKIPPED_BLOCKS, UNKNOWN_NAMES, UNKNOWN_RECORDS};

impl<S: Sink> Replay<'_, '_, S> {
    pub(super) fn begin(&mut self) {
        if let Some(until) = self.events.shed_until {
            let window = &mut self.timeline.window;
            *window = if until < window.end { window.start.max(until)..window.end } else { Ns::MIN..Ns::MIN };
        }
        self.seed_earlier_starts();
        self.play_resident_memory();
    }

    fn play_resident_memory(&mut self) {
        let Some(name) = self.events.resident.filter(|_| !self.events.lanes.is_empty()) else { return };
        for source in &self.events.streams {
            for sample in &source.stream.resident {
                let time = source.timebase.of_monotonic(sample.monotonic_ns);
                self.timeline.counter(Point { name, thread: ThreadId(0), time }, sample.bytes as f64);
            }
        }
    }

    fn seed_earlier_starts(&mut self) {
        for (index, source) in self.events.streams.iter().enumerate() {
            for &id in source.stream.shed().iter().flat_map(|earlier| &earlier.finished) {
                self.pairing.finish((index, id), Ns::MIN);
            }
            for started in &source.stream.started_earlier {
                let is_its = |lanes: &Vec<(usize, u64)>| {
                    lanes.iter().any(|&(stream, lane)| {
                        stream == index && source.stream.lanes[&lane].tid == started.tid
                    })
                };
                let thread = self.events.lanes.iter().position(is_its).unwrap_or(0);
                if thread < self.events.lanes.len() {
                    let (name, time) =
                        (self.name(source, started.site), source.timebase.of_anchor(started.at));
                    self.start(
                        (index, started.id),
                        Point { name, thread: ThreadId(thread as u32), time },
                        located(None, self.location(source, started.site)),
                    );
                }
            }
        }
    }

    pub(super) fn finish(mut self) {
        const SLACK_NS: Ns = 10_000_000;
        let (events, health) = (self.events, &mut self.timeline.health);
        let outlived = events.gone_at.is_some_and(|gone_at| self.latest > gone_at.max(events.end) + SLACK_NS);
        if health.intact
            && self.loader.damaged_blocks == 0
            && (outlived || health.unmatched_ends > self.surplus_pops)
        {
            health.lose("damaged_ring", RING_DAMAGE);
        }
        let (open, mut unmatched) = std::mem::take(&mut self.pairing).leftovers();
        open.into_iter().for_each(|range| self.report(Some(AsyncRange { end: self.latest, ..range })));
        // In a running process, the start may only be newer than the copy of its thread's chunk.
        unmatched.retain(|&stream| self.events.streams[stream].stream.alive() != Some(true));
        self.timeline.health.unmatched_ends += unmatched.len() as u64;
        let health = &mut self.timeline.health;
        health.lose_counted("damaged_blocks", self.loader.damaged_blocks, SKIPPED_BLOCKS);
        health.lose_counted(
            "ranges_cut_by_damage",
            self.cut_by_gaps,
            "ranges whose ends are in a damaged part were left out",
        );
        health.lose_counted("unknown_names", self.unknown_names, UNKNOWN_NAMES);
        health.note_counted("later_format", self.unknown_records, UNKNOWN_RECORDS);
        health.note_counted("clock_went_back", self.backward_reads, "backward clock reads were clamped");
        let streams = self.events.streams.iter();
        if let Some(until) = events.shed_until {
            let deleted = streams.clone().filter_map(|source| source.stream.shed());
            let ranges = deleted.fold(self.shed_ranges, |sum, earlier| sum.saturating_add(earlier.ranges));
            let [from_s, to_s] = [until, self.latest.max(until)].map(|time| seconds(time - events.origin));
            health.add_shed(Shed { ranges, processes: 0, from_s, to_s });
        }
        if events.streams.is_empty() {
            return;
        }
        let error_ns =
            streams.clone().map(|source| source.timebase.error_ns(self.latest)).fold(0.0, f64::max);
        health.clock_error_s = Some(health.clock_error_s.unwrap_or(0.0) + error_ns / 1e9);
        let overhead_s = |(source, clock_reads): (&TimedStream, &u64)| {
            let hot_path_s = *clock_reads as f64 * source.stream.process.range_cost_ns / 2.0 / 1e9;
            hot_path_s + seconds(source.stream.tallies.get(Tally::SlowPathNs) as Ns)
        };
        health.overhead_s = Some(streams.zip(&self.clock_reads).map(overhead_s).sum());
    }
}
