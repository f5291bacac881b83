//! The result of `critical`, which is also its JSON.

use schemars::JsonSchema;
use serde::Serialize;
use tickline_trace::model::health::Health;
use tickline_trace::model::{Interner, Ns, Role, Thread, seconds};

use super::Assumption;
use super::graph::{Gap, Replay};
use super::join::Whole;
use crate::common::finding::Finding;

/// The chain of work that sets the length of a run.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[schemars(extend("main" = "ops"))]
pub struct Critical {
    pub schema: u32,
    /// From the first event to the last.
    pub span_s: f64,
    /// What a replay of the dependencies makes of that, with any durations scaled.
    pub predicted_s: f64,
    /// What is on the path, longest first.
    pub ops: Vec<CriticalOp>,
    /// The threads and streams that it runs on, longest first.
    pub lanes: Vec<CriticalLane>,
    /// Largest gain first.
    pub findings: Vec<Finding>,
    pub assumptions: Vec<Assumption>,
    pub health: Health,
    /// There is more than one thread or stream that it might have taken.
    #[serde(skip)]
    pub has_branches: bool,
    #[serde(skip)]
    pub process_count: usize,
}

/// The time of one name that is on the path.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct CriticalOp {
    pub name: String,
    pub category: String,
    pub role: Role,
    /// These add up to the span.
    pub critical_s: f64,
    /// Its time on the path of the replay. These add up to the prediction.
    pub predicted_s: f64,
}

/// The path's time on one thread or stream.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct CriticalLane {
    /// The rank, process or file.
    pub process: String,
    pub name: String,
    pub critical_s: f64,
    #[serde(skip)]
    pub thread: Thread,
    /// When the path is on it, in order and counted from its trace's start.
    #[serde(skip)]
    pub times: Vec<[Ns; 2]>,
}

impl Whole {
    /// `factors` are by name.
    pub fn ops(&self, scaled: &Replay, factors: &[f64]) -> Vec<CriticalOp> {
        let [mut critical, predicted] = [&self.real, scaled].map(|replay| {
            let mut times = vec![0; self.names.len()];
            let parts = self.schedule.path(replay).flat_map(|edge| self.schedule.graph.parts(edge));
            parts.for_each(|part| times[part.name as usize] += part.ns);
            times
        });
        critical[Gap::Unknown as usize] += (self.span_ns - critical.iter().sum::<Ns>()).max(0);
        let rows = self.names.values().enumerate().filter(|&(at, _)| critical[at] > 0 || predicted[at] > 0);
        let mut rows = Vec::from_iter(rows.map(|(at, name)| CriticalOp {
            name: name.name.clone(),
            category: name.category.clone(),
            role: name.role,
            critical_s: seconds(critical[at]),
            predicted_s: seconds(predicted[at]) * factors[at],
        }));
        let longer = |row: &CriticalOp| row.critical_s.max(row.predicted_s);
        rows.sort_by(|a, b| {
            longer(b).total_cmp(&longer(a)).then_with(|| (&a.name, &a.category).cmp(&(&b.name, &b.category)))
        });
        rows
    }

    pub fn lanes(&self) -> Vec<CriticalLane> {
        let (graph, mut by_lane) = (&self.schedule.graph, Interner::<u32, Vec<[Ns; 2]>>::default());
        for edge in self.schedule.path(&self.real) {
            let (start, end) = (graph.time(edge.from), graph.nodes[edge.to as usize]);
            if start < end.time {
                let times = by_lane.entry(end.lane).or_default();
                match times.last_mut().filter(|later| later[0] == end.time) {
                    Some(later) => later[0] = start,
                    None => times.push([start, end.time]),
                }
            }
        }
        let row = |(lane, times): (u32, Vec<[Ns; 2]>)| {
            let lane = self.lanes.get(lane as usize)?;
            Some(CriticalLane {
                process: lane.process.clone(),
                name: lane.thread.title(),
                critical_s: seconds(times.iter().map(|[start, end]| end - start).sum::<Ns>()),
                thread: lane.thread.clone(),
                times: times
                    .into_iter()
                    .rev()
                    .map(|time| time.map(|edge| edge.saturating_sub(lane.origin)))
                    .collect(),
            })
        };
        let mut rows = Vec::from_iter(by_lane.into_iter().filter_map(row));
        rows.sort_by(|a, b| b.critical_s.total_cmp(&a.critical_s));
        rows
    }
}
