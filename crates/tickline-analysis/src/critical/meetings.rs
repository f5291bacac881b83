//! What the ranks' parts in collectives say of their clocks, and of who waited for whom.

use std::collections::{BTreeMap, VecDeque};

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

/// How many calls that ended just before it are tried as the partner of a send or a receive.
const MOST_TRIED: usize = 64;

/// Pairs the sends and receives that overlap and end together, the earliest first. No trace says which took which.
pub fn pairs(graph: &Graph, mut calls: Meeting) -> Vec<[Attendance; 2]> {
    calls.sort_by_key(|(_, call)| (graph.time(call.end), call.end));
    let (mut pairs, mut single) = (Vec::new(), VecDeque::<(usize, Attendance)>::new());
    for (process, call) in calls {
        let fits = |(other_process, earlier): &(usize, Attendance)| {
            let [one, other] = [earlier, &call].map(|call| graph.time(call.start)..graph.time(call.end));
            let both = one.start.min(other.start)..other.end;
            let is_close = other.end - one.end < 5 * LONG_NS || ends_with(&both, one.end);
            let are_opposite = call.sends.is_none() || call.sends != earlier.sends;
            process != *other_process && are_opposite && other.start <= one.end && is_close
        };
        match single.iter().position(fits).and_then(|at| single.remove(at)) {
            Some((_, earlier)) => pairs.push([earlier, call]),
            None => single.push_back((process, call)),
        }
        single.drain(..single.len().saturating_sub(MOST_TRIED));
    }
    pairs
}
