//! Joins flow events into arrows, and adds those from launches to their work that the file lacks.

use super::{FlowEdge, FlowPart, Span};
use crate::model::sink::{Flow, Point};
use crate::model::{Catalog, Interner, Ns, ThreadId};
use crate::timeline::launch_flow_name;

#[derive(Default)]
pub struct Flows {
    pub arrows: Vec<Flow>,
    /// The flow events that are in no arrow.
    pub loose: u64,
}

impl Flows {
    /// `lanes` are in order of time.
    pub fn join(mut edges: Vec<FlowEdge>, lanes: &[Vec<Span>]) -> Self {
        edges.sort_unstable_by_key(|edge| (edge.id, edge.at.time, edge.part, edge.at.thread));
        let mut flows = Self::default();
        for edges in edges.chunk_by(|a, b| a.id == b.id) {
            // Clocks differ, so a kernel may seem to come before the start of its flow.
            let mut from = edges.iter().position(|edge| edge.part <= FlowPart::Step);
            let mut used = vec![false; edges.len()];
            for (index, edge) in edges.iter().enumerate() {
                if let Some(from) = from.filter(|&from| from != index && edge.part != FlowPart::Start) {
                    let (from_point, to) = (edges[from].at, target(edge, lanes));
                    flows.arrows.push(Flow { from: from_point, to: Point { name: from_point.name, ..to } });
                    (used[from], used[index]) = (true, true);
                }
                if edge.part <= FlowPart::Step {
                    from = Some(index);
                }
            }
            flows.loose += used.iter().filter(|used| !**used).count() as u64;
        }
        flows
    }

    /// Adds an arrow to each piece of work that has none from the thread of its launch.
    pub fn add_launches(&mut self, starts: Vec<[(ThreadId, Ns); 2]>, catalog: &mut Catalog) {
        let drawn: Interner<_> =
            self.arrows.iter().map(|flow| ((flow.from.thread, flow.to.thread, flow.to.time), ())).collect();
        let mut flow_name = None;
        for ends @ [call, work] in starts {
            if !drawn.contains_key(&(call.0, work.0, work.1)) {
                let name = *flow_name.get_or_insert_with(|| launch_flow_name(catalog));
                let [from, to] = ends.map(|(thread, time)| Point { name, thread, time });
                self.arrows.push(Flow { from, to });
            }
        }
        self.arrows.sort_unstable_by_key(|Flow { from, to }| {
            (from.time, to.time, from.thread, to.thread, from.name)
        });
    }
}

fn target(edge: &FlowEdge, lanes: &[Vec<Span>]) -> Point {
    if edge.part != FlowPart::FinishAtNext {
        return edge.at;
    }
    let spans = &lanes[edge.at.thread.0 as usize];
    let next = spans.get(spans.partition_point(|span| span.start < edge.at.time));
    Point { time: next.map_or(edge.at.time, |span| span.start), ..edge.at }
}
