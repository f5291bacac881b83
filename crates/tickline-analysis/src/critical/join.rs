//! Puts the processes' graphs on one clock, and joins them where they meet in collectives.

use foldhash::HashSet;
use tickline_trace::model::{Interner, Ns, Thread, intern};
use tickline_trace::table::TIME_LIMIT;

use super::assumptions::{Assumed, AssumptionKind as Assume};
use super::build::{Attendance, Named, Process};
use super::graph::{Edge, Gap, Graph, Node, Part, Replay, Schedule};
use super::meetings::{Meeting, meet, pairs, shifts};

pub struct Lane {
    pub process: String,
    pub thread: Thread,
    /// When its trace starts.
    pub origin: Ns,
}

/// The graph of all processes.
pub struct Whole {
    pub schedule: Schedule,
    /// The replay with nothing changed.
    pub real: Replay,
    pub span_ns: Ns,
    pub has_branches: bool,
    pub process_count: usize,
    /// By name and category.
    pub names: Interner<(String, String), Named>,
    pub lanes: Vec<Lane>,
    pub assumed: Assumed,
    /// These are of the process with the most short kernels.
    pub short_kernels: u64,
    pub step_count: usize,
    pub steps_ns: Ns,
}

impl Whole {
    /// `processes` is not empty, and no meeting is.
    pub fn of(processes: Vec<Process>, meetings: &[Meeting]) -> Self {
        let (mut graph, mut assumed, mut lanes) = (Graph::default(), Assumed::default(), Vec::new());
        let (mut names, mut offsets, mut bounds) = (Interner::default(), Vec::new(), Vec::new());
        let shifts = shifts(&processes, meetings, &mut assumed);
        let all_calls: usize = processes.iter().map(|process| process.collectives.len()).sum();
        let matched =
            HashSet::from_iter(meetings.iter().flatten().map(|(process, call)| (*process, call.start)));
        let calls = processes
            .iter()
            .enumerate()
            .flat_map(|(at, its)| its.collectives.values().map(move |&call| (at, call)));
        let unpaired = Vec::from_iter(
            calls.filter(|(at, call)| call.may_be_pairwise && !matched.contains(&(*at, call.start))),
        );
        let busiest = processes.iter().map(|its| (its.short_kernels, its.step_count, its.steps_ns)).max();
        let (short_kernels, step_count, steps_ns) = busiest.unwrap_or_default();
        let has_leaders = processes.iter().any(|process| process.leads);
        assumed.add(
            Assume::IndependentProcesses,
            if has_leaders || processes.len() == 1 { 0 } else { processes.len() },
        );
        for (process, shift) in processes.into_iter().zip(shifts) {
            let [nodes, parts, lane] =
                [graph.nodes.len(), graph.parts.len(), lanes.len()].map(|count| count as u32);
            offsets.push((nodes, parts));
            if has_leaders && !process.leads {
                assumed.add(Assume::HelperLeftOut, 1);
                continue;
            }
            assumed.merge(process.assumed);
            bounds.push([process.first + nodes, process.last + nodes]);
            let number =
                |name: Named| intern(&mut names, (name.name.clone(), name.category.clone()), || name);
            let numbers = Vec::from_iter(process.names.into_iter().map(number));
            let own = process.graph;
            graph.nodes.extend(own.nodes.into_iter().map(|node| Node {
                time: node.time.saturating_add(shift).clamp(1 - TIME_LIMIT, TIME_LIMIT - 1),
                lane: node.lane + lane,
            }));
            graph
                .parts
                .extend(own.parts.into_iter().map(|part| Part { name: numbers[part.name as usize], ..part }));
            graph.edges.extend(own.edges.into_iter().map(|edge| Edge {
                from: edge.from + nodes,
                to: edge.to + nodes,
                parts: edge.parts.start + parts..edge.parts.end + parts,
                ..edge
            }));
            let origin = process.origin.saturating_add(shift);
            lanes.extend(process.lanes.into_iter().map(|thread| Lane {
                process: process.label.clone(),
                thread,
                origin,
            }));
        }
        let moved = |&(process, call): &(usize, Attendance)| {
            let (nodes, parts) = offsets[process];
            let [start, met, end] = [call.start, call.met, call.end].map(|node| node + nodes);
            (process, Attendance { start, met, end, transfer: call.transfer + parts, ..call })
        };
        for meeting in meetings {
            meet(&mut graph, &Vec::from_iter(meeting.iter().map(|call| moved(call).1)));
        }
        let pairs = pairs(&graph, unpaired.iter().map(moved).collect());
        pairs.iter().for_each(|pair| meet(&mut graph, pair));
        assumed.add(Assume::PairedByTiming, pairs.len());
        assumed.add(Assume::LoneCollective, all_calls.saturating_sub(matched.len() + 2 * pairs.len()));

        let has_branches = graph.nodes.windows(2).any(|pair| pair[0].lane != pair[1].lane);
        let process_count = bounds.len();
        let start = bounds.iter().map(|&[first, _]| graph.time(first)).min().unwrap_or(0);
        let end = bounds.iter().map(|&[_, last]| graph.time(last)).max().unwrap_or(0);
        let [first, last] = [start, end].map(|time| graph.node(0, time));
        for [its_first, its_last] in bounds {
            graph.span(first, its_first, Gap::BeforeStart as u32);
            graph.link(its_last, last, []);
        }
        let (schedule, span_ns) = (Schedule::new(graph, last), end.saturating_sub(start));
        let real = schedule.replay(|_, _| 1.0);
        Self {
            schedule,
            real,
            span_ns,
            has_branches,
            process_count,
            names,
            lanes,
            assumed,
            short_kernels,
            step_count,
            steps_ns,
        }
    }
}
