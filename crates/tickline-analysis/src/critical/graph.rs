//! Moments, and what has to happen between them. It is replayed with any durations.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use tickline_trace::model::Ns;

pub type NodeId = u32;

/// The names that no trace has. They come first among a graph's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Gap {
    Outside,
    Launch,
    BetweenWork,
    Unknown,
    BeforeStart,
}

impl Gap {
    pub const NAMES: [&str; 5] = [
        crate::summary::OUTSIDE,
        "(from launch to start)",
        "(between kernels)",
        "(unknown cause)",
        "(before the process's first event)",
    ];
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Node {
    pub time: Ns,
    /// Its thread or stream.
    pub lane: u32,
}

/// Time under one name.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Part {
    pub name: u32,
    pub ns: Ns,
}

/// `to` comes no sooner than all the parts after `from`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Edge {
    pub from: NodeId,
    pub to: NodeId,
    pub parts: Range<u32>,
    /// It is a short kernel, or leads up to one.
    pub is_for_short_kernel: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Graph {
    pub nodes: Vec<Node>,
    pub edges: Vec<Edge>,
    pub parts: Vec<Part>,
}

impl Graph {
    pub fn node(&mut self, lane: u32, time: Ns) -> NodeId {
        self.nodes.push(Node { time, lane });
        self.nodes.len() as NodeId - 1
    }

    pub fn time(&self, node: NodeId) -> Ns {
        self.nodes[node as usize].time
    }

    pub fn link(&mut self, from: NodeId, to: NodeId, parts: impl IntoIterator<Item = Part>) -> &mut Edge {
        let first = self.parts.len() as u32;
        self.parts.extend(parts);
        self.edges.push_mut(Edge {
            from,
            to,
            parts: first..self.parts.len() as u32,
            is_for_short_kernel: false,
        })
    }

    /// An edge that is all the time between its nodes.
    pub fn span(&mut self, from: NodeId, to: NodeId, name: u32) -> &mut Edge {
        self.link(from, to, [Part { name, ns: self.time(to) - self.time(from) }])
    }

    pub fn parts(&self, edge: &Edge) -> &[Part] {
        &self.parts[edge.parts.start as usize..edge.parts.end as usize]
    }
}

/// A graph whose edges are in an order in which to replay them.
pub struct Schedule {
    pub graph: Graph,
    last: NodeId,
}

/// The outcome of a replay.
pub struct Replay {
    pub length_ns: f64,
    /// By node, the edge that held it up longest.
    causes: Vec<Option<u32>>,
}

impl Schedule {
    /// Keeps what `last` depends on. An edge that would close a circle, which only a wrong guess makes, is left out.
    pub fn new(mut graph: Graph, last: NodeId) -> Self {
        #[derive(Clone, Copy, PartialEq)]
        enum Visit {
            NotYet,
            Begun,
            Done,
        }
        graph.edges.sort_by_key(|edge| edge.to);
        let mut starts = vec![0; graph.nodes.len() + 1];
        graph.edges.iter().for_each(|edge| starts[edge.to as usize + 1] += 1);
        (1..starts.len()).for_each(|node| starts[node] += starts[node - 1]);
        let (mut visits, mut ordered) =
            (vec![Visit::NotYet; graph.nodes.len()], Vec::with_capacity(graph.edges.len()));
        let mut path = vec![(last as usize, starts[last as usize])];
        while let Some((node, next)) = path.last_mut() {
            visits[*node] = Visit::Begun;
            let Some(edge) = graph.edges[..starts[*node + 1]].get(*next) else {
                visits[*node] = Visit::Done;
                path.pop();
                continue;
            };
            match visits[edge.from as usize] {
                Visit::NotYet => path.push((edge.from as usize, starts[edge.from as usize])),
                Visit::Begun => *next += 1,
                Visit::Done => {
                    ordered.push(edge.clone());
                    *next += 1;
                }
            }
        }
        Self { graph: Graph { edges: ordered, ..graph }, last }
    }

    /// Starts each node as soon as its edges allow, when each part takes `factor` times as long.
    pub fn replay(&self, factor: impl Fn(&Edge, u32) -> f64) -> Replay {
        let (mut times, mut causes) = (vec![0.0; self.graph.nodes.len()], vec![None; self.graph.nodes.len()]);
        for (place, edge) in (0..).zip(&self.graph.edges) {
            let length: f64 =
                self.graph.parts(edge).iter().map(|part| part.ns as f64 * factor(edge, part.name)).sum();
            let (time, to) = (times[edge.from as usize] + length, edge.to as usize);
            if causes[to].is_none() || time > times[to] {
                (times[to], causes[to]) = (time, Some(place));
            }
        }
        Replay { length_ns: times[self.last as usize], causes }
    }

    /// The edges of the critical path, from its end.
    pub fn path<'a>(&'a self, replay: &'a Replay) -> impl Iterator<Item = &'a Edge> {
        let cause = |node: NodeId| Some(&self.graph.edges[replay.causes[node as usize]? as usize]);
        std::iter::successors(cause(self.last), move |edge| cause(edge.from))
    }
}
