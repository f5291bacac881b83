//! Puts the processes' graphs on one clock, and joins them where they meet in collectives.

use std::collections::BTreeMap;

use tickline_trace::model::{Interner, Ns, Thread, intern};
use tickline_trace::table::TIME_LIMIT;

use super::assumptions::{Assumed, AssumptionKind as Assume};
use super::build::{Attendance, Named, Process};
use super::graph::{Edge, Gap, Graph, Node, Part, Schedule};

/// The parts in one collective, each with the place of its process.
pub type Meeting = Vec<(usize, Attendance)>;

pub struct Lane {
    pub process: String,
    pub thread: Thread,
    /// When its trace starts.
    pub origin: Ns,
}

/// The graph of all processes.
pub struct Whole {
    pub schedule: Schedule,
    pub span_ns: Ns,
    /// By name and category.
    pub names: Interner<(String, String), Named>,
    pub lanes: Vec<Lane>,
    pub assumed: Assumed,
    /// These are of the process with the most short kernels.
    pub short_kernels: u64,
    pub step_count: usize,
    pub steps_ns: Ns,
}

/// What to add to each process's times. Ranks keep their own unless their collectives show that those disagree.
fn shifts(processes: &[Process], meetings: &[Meeting], assumed: &mut Assumed) -> Vec<Ns> {
    let times = |&(process, at): &(usize, Attendance)| {
        [at.start, at.end].map(|node| processes[process].graph.time(node))
    };
    // For two processes, how much later the first ended each call, and whether the two calls missed each other.
    let mut pairs = BTreeMap::<(usize, usize), Vec<(Ns, bool)>>::new();
    for (first, other) in
        meetings.iter().flat_map(|meeting| meeting[1..].iter().map(|other| (&meeting[0], other)))
    {
        let ([start, end], [other_start, other_end]) = (times(first), times(other));
        let are_apart = end < other_start || other_end < start;
        pairs.entry((first.0, other.0)).or_default().push((end - other_end, are_apart));
        pairs.entry((other.0, first.0)).or_default().push((other_end - end, are_apart));
    }
    let start_of = |process: &Process| process.graph.time(process.first);
    let mut starts = BTreeMap::<&str, Ns>::new();
    for process in processes {
        starts
            .entry(&process.path)
            .and_modify(|start| *start = start_of(process).min(*start))
            .or_insert(start_of(process));
    }
    let mut shifts: Vec<Option<Ns>> = vec![None; processes.len()];
    for root in 0..processes.len() {
        if shifts[root].is_some() {
            continue;
        }
        assumed.add(Assume::SideBySide, (processes[root].path != processes[0].path).into());
        shifts[root] = Some(starts[&*processes[0].path] - starts[&*processes[root].path]);
        let mut reached = vec![root];
        while let Some(known) = reached.pop() {
            for (&(_, other), calls) in pairs.range_mut((known, 0)..(known + 1, 0)) {
                if shifts[other].is_none() {
                    calls.sort_unstable();
                    let disagree = 4 * calls.iter().filter(|(_, are_apart)| *are_apart).count() > calls.len();
                    let gap = if disagree { calls[calls.len() / 2].0 } else { 0 };
                    assumed.add(Assume::ClocksShifted, disagree.into());
                    shifts[other] = shifts[known].map(|shift| shift.saturating_add(gap));
                    reached.push(other);
                }
            }
        }
    }
    shifts.into_iter().flatten().collect()
}

/// Until the last rank has come, the others only wait. One that had left by then, as the root of a broadcast may, did not.
fn meet(graph: &mut Graph, ranks: &[Attendance]) {
    let Some(&last) = ranks.iter().max_by_key(|rank| graph.time(rank.start)) else { return };
    let Node { time, lane } = graph.nodes[last.start as usize];
    let all_there = graph.node(lane, time);
    for rank in ranks {
        graph.link(rank.start, all_there, []);
        if graph.time(rank.end) >= time {
            graph.nodes[rank.met as usize].time = time;
            graph.parts[rank.transfer as usize].ns = graph.time(rank.end) - time;
            graph.link(all_there, rank.met, []);
        }
    }
}

impl Whole {
    /// `processes` is not empty, and no meeting is.
    pub fn of(processes: Vec<Process>, meetings: &[Meeting]) -> Self {
        let (mut graph, mut assumed, mut lanes) = (Graph::default(), Assumed::default(), Vec::new());
        let (mut names, mut offsets, mut bounds) = (Interner::default(), Vec::new(), Vec::new());
        let shifts = shifts(&processes, meetings, &mut assumed);
        let all_calls: usize = processes.iter().map(|process| process.collectives.len()).sum();
        assumed.add(Assume::LoneCollective, all_calls.saturating_sub(meetings.iter().map(Vec::len).sum()));
        let busiest = processes.iter().map(|its| (its.short_kernels, its.step_count, its.steps_ns)).max();
        let (short_kernels, step_count, steps_ns) = busiest.unwrap_or_default();
        let has_leaders = processes.iter().any(|process| process.leads);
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
        for meeting in meetings {
            let moved = |&(process, Attendance { start, met, end, transfer }): &(usize, Attendance)| {
                let (nodes, parts) = offsets[process];
                Attendance {
                    start: start + nodes,
                    met: met + nodes,
                    end: end + nodes,
                    transfer: transfer + parts,
                }
            };
            meet(&mut graph, &Vec::from_iter(meeting.iter().map(moved)));
        }
        let start = bounds.iter().map(|&[first, _]| graph.time(first)).min().unwrap_or(0);
        let end = bounds.iter().map(|&[_, last]| graph.time(last)).max().unwrap_or(0);
        let [first, last] = [start, end].map(|time| graph.node(0, time));
        for [its_first, its_last] in bounds {
            graph.span(first, its_first, Gap::BeforeStart as u32);
            graph.link(its_last, last, []);
        }
        let (schedule, span_ns) = (Schedule::new(graph, last), end.saturating_sub(start));
        Self { schedule, span_ns, names, lanes, assumed, short_kernels, step_count, steps_ns }
    }
}
