//! Makes one trace's graph: from a survey, from what it implies of streams and threads, and from a second replay.

use std::ops::Range;

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};
use tickline_trace::Trace;
use tickline_trace::model::health::Health;
use tickline_trace::model::{Class, Error, Kind, NameId, Ns, Role, Thread, ThreadId, Window};

use super::assumptions::{Assumed, AssumptionKind as Assume};
use super::fill::Fill;
use super::graph::{Gap, Graph, NodeId, Part};
use super::streams::Streams;
use super::survey::Survey;
use super::{syncs, threads};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Named {
    pub name: String,
    pub category: String,
    pub role: Role,
    pub is_collective: bool,
    /// It would go if the kernel that it leads up to were fused.
    pub goes_with_kernel: bool,
}

/// One rank's part in a collective.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Attendance {
    pub start: NodeId,
    /// When the last rank has come, which is its start until the others are known.
    pub met: NodeId,
    pub end: NodeId,
    /// The place of the part from there to its end.
    pub transfer: u32,
    pub may_be_pairwise: bool,
    pub sends: Option<bool>,
}

/// What is kept of one trace.
#[derive(Serialize, Deserialize)]
pub struct Process {
    pub label: String,
    pub path: String,
    pub origin: Ns,
    pub graph: Graph,
    pub first: NodeId,
    pub last: NodeId,
    /// Those of [`Gap`], and then the trace's.
    pub names: Vec<Named>,
    pub lanes: Vec<Thread>,
    /// By row, and start in the trace.
    pub collectives: HashMap<(u32, Ns), Attendance>,
    /// It has steps, device work or collectives, unlike a launcher or a loader's worker.
    pub leads: bool,
    pub step_count: usize,
    pub steps_ns: Ns,
    pub short_kernels: u64,
    pub assumed: Assumed,
}

pub fn name_of(name: NameId) -> u32 {
    Gap::NAMES.len() as u32 + name.0
}

pub struct Builder {
    pub graph: Graph,
    pub span: Range<Ns>,
    pub first: NodeId,
    pub main: Option<ThreadId>,
    /// The moments at which something depends on a thread, or it on something.
    points: HashMap<(ThreadId, Ns), NodeId>,
    /// By thread, the times that cost it nothing, since something else decides when they end.
    pub waits: Vec<Vec<Range<Ns>>>,
    /// The points at which a short kernel is launched.
    pub short_launches: HashSet<NodeId>,
    pub assumed: Assumed,
}

impl Builder {
    pub fn point(&mut self, thread: ThreadId, time: Ns) -> NodeId {
        *self.points.entry((thread, time)).or_insert_with(|| self.graph.node(thread.0, time))
    }

    /// From `since` on, `thread` only waits for `nodes`.
    pub fn wait(&mut self, thread: ThreadId, since: Ns, nodes: &[NodeId]) {
        let Some(until) = nodes.iter().map(|&node| self.graph.time(node).max(since)).max() else { return };
        let [_, woken] = [since, until].map(|time| self.point(thread, time));
        nodes.iter().for_each(|&node| _ = self.graph.link(node, woken, []));
        self.waits[thread.0 as usize].push(since..until);
    }
}

/// A program's first thread or, if that has no work of its own, the busiest.
fn main_thread(survey: &Survey<'_>) -> Option<ThreadId> {
    let rows = (0..).map(ThreadId).zip(&survey.threads).filter(|(_, thread)| thread.life.is_some());
    let is_first = |id: ThreadId| survey.trace.catalog[id].tid == survey.trace.catalog[id].pid;
    rows.max_by_key(|&(id, thread)| (thread.counts, is_first(id), thread.busy)).map(|(id, _)| id)
}

/// The ends of the threads that the process's own end waits for.
fn last_points(survey: &Survey<'_>, window_end: Ns, builder: &mut Builder) -> Vec<NodeId> {
    let end_of = |id: ThreadId| Some(survey.threads[id.0 as usize].life.as_ref()?.end);
    let (main_goes_on, mut points) = (builder.main.and_then(end_of) == Some(window_end), Vec::new());
    for (id, thread) in (0..).map(ThreadId).zip(&survey.threads).filter(|(_, thread)| thread.counts) {
        let Some(end) = end_of(id) else { continue };
        match builder.main != Some(id) && (thread.is_cut_off || main_goes_on && end == window_end) {
            true => builder.assumed.add(Assume::BackgroundThread, 1),
            false => points.push(builder.point(id, end)),
        }
    }
    points
}

fn names(trace: &Trace) -> Vec<Named> {
    let of_gap = |(place, name): (usize, &str)| Named {
        name: name.into(),
        goes_with_kernel: [Gap::Launch as usize, Gap::BetweenWork as usize].contains(&place),
        ..Named::default()
    };
    let own = trace.catalog.names.iter().map(|name| Named {
        name: name.name.clone(),
        category: name.category.clone(),
        role: name.role,
        is_collective: name.facts.collective.is_some()
            && (name.role == Role::Host || name.facts.class == Class::Communication),
        goes_with_kernel: name.role != Role::Host || name.facts.kind == Kind::Operator,
    });
    Gap::NAMES.into_iter().enumerate().map(of_gap).chain(own).collect()
}

impl Process {
    /// None if it has no range in the window.
    pub fn of(trace: &Trace, window: Window) -> Result<(Option<Self>, Health), Error> {
        let mut survey = Survey::new(trace);
        let health = trace.replay(window, &mut survey)?;
        let Some(span) = survey.span.clone() else { return Ok((None, health)) };
        let (main, mut graph) = (main_thread(&survey), Graph::default());
        main.into_iter().for_each(|main| survey.threads[main.0 as usize].counts = true);
        let lane = main.map_or(0, |main| main.0);
        let (first, waits) = (graph.node(lane, span.start), vec![Vec::new(); survey.threads.len()]);
        let (points, short_launches, assumed) = Default::default();
        let mut builder =
            Builder { graph, span: span.clone(), first, main, points, waits, short_launches, assumed };

        let streams = Streams::build(&mut survey, &mut builder);
        syncs::add(&survey, &streams, &mut builder);
        threads::add(&survey, &streams, &mut builder);
        let mut ends = streams.last_nodes.clone();
        ends.extend(last_points(&survey, trace.span(window).end, &mut builder));
        let Builder { mut graph, points, waits, short_launches, assumed, .. } = builder;
        let mut fill = Fill::new(trace, &mut graph, first, points, waits, short_launches);
        trace.replay(window, &mut fill)?;
        fill.finish();

        ends.push(first);
        let (last, latest) = (graph.node(lane, span.end), ends.iter().map(|&end| graph.time(end)).max());
        let rest = Part { name: Gap::Outside as u32, ns: span.end - latest.unwrap_or(span.start) };
        ends.into_iter().for_each(|end| _ = graph.link(end, last, [rest]));
        let steps = trace.steps_in(window);
        let process = Self {
            label: trace.label.clone(),
            path: trace.path().clone(),
            origin: trace.origin,
            graph,
            first,
            last,
            names: names(trace),
            lanes: trace.catalog.threads.clone(),
            leads: !steps.is_empty() || !streams.work.is_empty(),
            collectives: streams.collectives,
            step_count: steps.len(),
            steps_ns: steps.iter().fold(0, |sum: Ns, step| sum.saturating_add(step.end - step.start)),
            short_kernels: streams.short_kernels,
            assumed,
        };
        Ok((Some(process), health))
    }
}
