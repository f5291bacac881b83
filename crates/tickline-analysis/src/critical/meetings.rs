//! What the ranks' parts in collectives say of their clocks, and of who waited for whom.

use std::collections::BTreeMap;

use tickline_trace::model::Ns;

use super::assumptions::{Assumed, AssumptionKind as Assume};
use super::build::{Attendance, Process};
use super::graph::{Graph, Node};
use super::survey::{LONG_NS, ends_with};

/// The parts in one collective, each with the place of its process.
pub type Meeting = Vec<(usize, Attendance)>;

/// What to add to each process's times. Ranks keep their own unless their collectives show that those disagree.
pub fn shifts(processes: &[Process], meetings: &[Meeting], assumed: &mut Assumed) -> Vec<Ns> {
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
    let start_of = |process: &Process| process.span().start;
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
pub fn meet(graph: &mut Graph, ranks: &[Attendance]) {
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

/// Pairs the sends and receives that overlap and end together. No trace says which receive took which send.
pub fn pairs(graph: &Graph, mut calls: Meeting) -> Vec<[Attendance; 2]> {
    calls.sort_by_key(|(_, call)| (graph.time(call.end), call.end));
    let (mut pairs, mut rest) = (Vec::new(), &calls[..]);
    while let [(process, first), (other_process, second), later @ ..] = rest {
        let [one, other] = [first, second].map(|call| graph.time(call.start)..graph.time(call.end));
        let is_close =
            other.end - one.end < 5 * LONG_NS || ends_with(&(one.start.min(other.start)..other.end), one.end);
        let is_pair = process != other_process && other.start <= one.end && is_close;
        pairs.extend(is_pair.then_some([*first, *second]));
        rest = if is_pair { later } else { &rest[1..] };
    }
    pairs
}
