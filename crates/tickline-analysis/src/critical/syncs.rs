//! What the host's calls waited for on a device.

use foldhash::HashMap;
use tickline_trace::model::dialect::Awaited;
use tickline_trace::model::{Class, DeviceWait, Interner, Ns, ThreadId};

use super::assumptions::AssumptionKind as Assume;
use super::build::Builder;
use super::streams::Streams;
use super::survey::{Call, LONG_NS, Survey};

/// Drivers hold a launch up once about a thousand are waiting. With fewer than this, the queue was not the reason.
const DEEP_QUEUE: usize = 256;

struct Syncs<'a> {
    survey: &'a Survey<'a>,
    streams: &'a Streams,
    /// The last copy of each call, by its thread and start.
    copies: HashMap<(ThreadId, Ns), usize>,
    /// What the devices' rows state of the host's waits, by start.
    records: Vec<(Ns, ThreadId, &'a Awaited)>,
    /// When work was launched and when such work ended, each in order.
    launched: [Vec<Ns>; 2],
    /// By thread, how much of the work had ended at its last wait, and each stream's last work that it has not waited for.
    seen: Vec<(usize, Interner<ThreadId, usize>)>,
    has_several_streams: bool,
}

pub fn add(survey: &Survey<'_>, streams: &Streams, builder: &mut Builder) {
    let in_order = || streams.by_end.iter().filter_map(|&at| Some((at, streams.work[at].launch?)));
    let is_copy = |at: usize| survey.trace.catalog[streams.work[at].name].facts.class == Class::Memory;
    let is_of_host =
        |awaited: &Awaited| matches!(awaited, Awaited::Stream | Awaited::Event { from_call: None, .. });
    let records = survey.stated.iter().filter(|(_, awaited)| is_of_host(awaited));
    let mut syncs = Syncs {
        survey,
        streams,
        copies: in_order()
            .filter(|&(at, _)| is_copy(at))
            .map(|(at, launch)| ((launch.thread, launch.start), at))
            .collect(),
        records: records.map(|(&(row, start), awaited)| (start, row, awaited)).collect(),
        launched: [
            in_order().map(|(_, launch)| launch.start).collect(),
            in_order().map(|(at, _)| streams.work[at].end).collect(),
        ],
        seen: vec![Default::default(); survey.threads.len()],
        has_several_streams: streams
            .by_end
            .windows(2)
            .any(|pair| streams.work[pair[0]].thread != streams.work[pair[1]].thread),
    };
    syncs.records.sort_by_key(|&(start, row, _)| (start, row));
    syncs.launched[0].sort_unstable();
    for call in survey.calls.iter().filter(|call| survey.threads[call.thread.0 as usize].counts) {
        let awaited =
            syncs.awaited_by(call, builder).into_iter().filter(|&at| streams.work[at].end <= call.time.end);
        builder.wait(call.thread, call.time.start, &Vec::from_iter(awaited.map(|at| streams.nodes[at][1])));
    }
}

impl Syncs<'_> {
    fn awaited_by(&mut self, call: &Call, builder: &mut Builder) -> Vec<usize> {
        let Some(Awaited::Work(ids)) = &call.awaited else { return self.inferred(call, builder) };
        let mut stated = Vec::from_iter(ids.iter().filter_map(|&id| self.streams.with_id(id)));
        let freed = stated.iter().map(|&at| self.streams.work[at].end).fold(call.time.start, Ns::max);
        // Most of the wait was for something else, as for what a marker stands for.
        if call.time.end - freed >= LONG_NS.max(freed - call.time.start) {
            stated.extend(self.inferred(call, builder));
        }
        stated
    }

    fn inferred(&mut self, call: &Call, builder: &mut Builder) -> Vec<usize> {
        let (streams, time) = (self.streams, &call.time);
        let ended_count = streams.by_end.partition_point(|&at| streams.work[at].end <= time.end);
        let was_launched =
            |&&at: &&usize| streams.work[at].launch.is_none_or(|launch| launch.start <= time.start);
        if let Some(&copy) =
            self.copies.get(&(call.thread, time.start)).filter(|&&copy| streams.work[copy].end <= time.end)
        {
            return vec![copy];
        }
        if self.survey.trace.catalog[call.name].facts.wait == Some(DeviceWait::Always) {
            let (seen, last) = &mut self.seen[call.thread.0 as usize];
            let unseen = streams.by_end[(*seen).min(ended_count)..ended_count].iter().filter(was_launched);
            last.extend(unseen.map(|&at| (streams.work[at].thread, at)));
            *seen = ended_count;
            let record = self.records.get(self.records.partition_point(|&(start, ..)| start < time.start));
            return match record.filter(|&&(start, ..)| start <= time.end) {
                Some(&(_, row, Awaited::Event { stream, recorded_by, .. })) => {
                    Vec::from_iter(streams.before_event(self.survey, row, stream, *recorded_by))
                }
                Some((_, row, _)) => Vec::from_iter(last.swap_remove(row)),
                None => {
                    builder
                        .assumed
                        .add(Assume::WaitForAllStreams, (self.has_several_streams && last.len() > 1).into());
                    last.drain(..).map(|(_, at)| at).collect()
                }
            };
        }
        let [launched, ended] =
            [0, 1].map(|side| self.launched[side].partition_point(|&at| at <= [time.start, time.end][side]));
        let has_blocked = |&&at: &&usize| {
            let (waited, rest) = (streams.work[at].end - time.start, time.end - streams.work[at].end);
            match launched.saturating_sub(ended) {
                0 => waited >= LONG_NS && rest <= waited,
                pending => pending >= DEEP_QUEUE && waited > 0,
            }
        };
        let blocker = streams.by_end[..ended_count].last().filter(was_launched).filter(has_blocked);
        builder.assumed.add(Assume::BlockedCall, blocker.is_some().into());
        Vec::from_iter(blocker.copied())
    }
}
