//! Where the time went, by name.

mod by_operator;
mod collect;
mod options;
mod partial;
mod paths;
mod sampled;
mod sketch;
mod states;
mod stats;
pub mod text;
mod threads;
mod tree;

use std::cmp::Reverse;

use collect::Parts;
pub use options::{By, Options, Sort};
pub use partial::Group;
use partial::{Partial, RowKey};
pub use sampled::{
    Elsewhere, FunctionRow, LineRow, PartKind, Sampled, SampledRow, WallPart, WallState, place_of,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub(crate) use sketch::Histogram;
pub use states::States;
pub use stats::Figures;
pub use threads::ThreadRow;
use threads::Threads;
use tickline_trace::Trace;
use tickline_trace::model::health::Health;
use tickline_trace::model::spans::clipped;
use tickline_trace::model::{Error, Interner, Needs, Role, StepId, Total, Window, seconds};
pub use tree::TreeRow;

use crate::common::SCHEMA;
use crate::common::analysis::Analysis;
use crate::common::finding::Finding;
use crate::roofline::{Rates, Tally, Totals, Work};

/// Where the time went.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(extend("main" = "ops"))]
pub struct Summary {
    pub schema: u32,
    /// What makes the program slow or stops it, largest gain first. Only the table by name, unfiltered, has them.
    pub findings: Vec<Finding>,
    /// How many scoped ranges ended, whatever the filter.
    pub ranges: u64,
    /// From the launch to the exit, as far as that lies in the window and was recorded.
    pub wall_s: Option<f64>,
    /// The self time of all host ranges, summed over threads.
    pub host_s: f64,
    /// The time in no range of the threads that count in the shares.
    pub outside_s: f64,
    /// Their self time in ranges that are still open.
    pub open_s: f64,
    /// The part of `host_s` that oneDNN's pool spent for PyTorch's operators.
    #[serde(skip)]
    pub pool_s: f64,
    /// The duration of all device work, summed over streams: the base of its shares.
    pub device_s: f64,
    /// What the operators with a formula did, if the trace has their shapes.
    pub work: Option<Work>,
    /// The rows: host ranges, then device work, then the rest, each in the order asked for.
    pub ops: Vec<Row>,
    /// The call tree, if it was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tree: Option<Vec<TreeRow>>,
    /// With it, the sampled calls and waits that `outside_s` divides into.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub outside_tree: Vec<SampledRow>,
    /// The same for the other threads. The waits of idle ones are not in it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub other_threads_tree: Vec<SampledRow>,
    #[serde(flatten)]
    pub sampled: Sampled,
    pub threads: Vec<ThreadRow>,
    /// The ranges still open at the end, each thread's outermost first.
    pub open: Vec<StillOpen>,
    pub marks: Vec<MarkRow>,
    pub counters: Vec<CounterRow>,
    /// The steps, in order.
    pub steps: Vec<StepRow>,
    pub health: Health,
}

/// What tables call `outside_s`.
pub const OUTSIDE: &str = "(outside any range)";
/// What they call `open_s`.
pub const STILL_OPEN: &str = "(in ranges still open)";

impl Summary {
    /// The base of the host's shares.
    pub fn host_base_s(&self) -> f64 {
        self.host_s + self.outside_s + self.open_s
    }
}

/// The ranges of one name, or of one name in one group.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[schemars(rename = "Op")]
pub struct Row {
    pub name: String,
    pub category: String,
    #[serde(rename = "async")]
    pub is_async: bool,
    pub role: Role,
    #[serde(flatten)]
    pub group: Group,
    /// The epoch of the group's step.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub epoch: Option<u32>,
    #[serde(flatten)]
    pub figures: Figures,
    #[serde(flatten)]
    pub rates: Rates,
    /// The self time of the oneDNN primitives that these PyTorch operators called.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub primitives_s: Option<f64>,
    /// The part of the self time that these primitives spent for such operators, on any thread.
    #[serde(skip)]
    pub for_operators_s: Option<f64>,
    /// `file:line` of the name's first use or, by line, of the line that called it.
    pub location: Option<String>,
    /// The durations, for a histogram.
    #[serde(skip)]
    pub sketch: sketch::Sketch,
}

/// A range that had not ended when the trace did.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct StillOpen {
    pub name: String,
    pub category: String,
    /// Whether it is a start/end range.
    #[serde(rename = "async")]
    pub is_async: bool,
    /// Its rank, process or file.
    pub process: String,
    pub thread: String,
    /// How many scoped ranges are open around it.
    pub depth: Option<usize>,
    /// Its time up to the trace's end.
    pub so_far_s: f64,
}

/// The instants of one name.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "Mark")]
pub struct MarkRow {
    pub name: String,
    pub category: String,
    pub count: u64,
}

/// The values of one counter. JSON has null for one that is not finite.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "Counter")]
pub struct CounterRow {
    pub name: String,
    pub category: String,
    pub count: u64,
    #[schemars(with = "Option<f64>")]
    pub min: f64,
    #[schemars(with = "Option<f64>")]
    pub max: f64,
    #[schemars(with = "Option<f64>")]
    pub last: f64,
}

/// A step of the program.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
#[schemars(rename = "Step")]
pub struct StepRow {
    pub step: u64,
    /// How often the numbers had started again before it.
    pub epoch: u32,
    /// The longest that any process took over it.
    pub duration_s: f64,
    /// What all processes did in it.
    pub flop: Option<f64>,
    /// The least time that the peaks allow for that, as a share of the step.
    pub utilization_pct: Option<f64>,
    /// It is the first of a recorded process, which has a start-up of its own.
    #[serde(skip)]
    pub begins_process: bool,
}

impl StepRow {
    pub fn id(&self) -> StepId {
        StepId { epoch: self.epoch, number: self.step }
    }
}

/// What is kept of some traces.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Gathered {
    partial: Partial,
    device_ns: Total,
    /// The self time of oneDNN's primitives, by the operator that called them.
    to_operators: Parts,
    /// The same and that of its pool, by primitive.
    from_primitives: Parts,
    threads: Threads,
    sampled: sampled::Gathered,
    work: Totals,
    work_by_row: Interner<RowKey, Tally>,
}

impl Gathered {
    pub(crate) fn merge(&mut self, other: Self) {
        let nodes = self.partial.merge(other.partial);
        self.sampled.merge(other.sampled, self.threads.len(), &nodes);
        self.threads.merge(other.threads);
        self.device_ns += other.device_ns;
        self.work.merge(other.work);
        other
            .work_by_row
            .into_iter()
            .for_each(|(key, tally)| self.work_by_row.entry(key).or_default().add(tally));
        for (ours, theirs) in
            [(&mut self.to_operators, other.to_operators), (&mut self.from_primitives, other.from_primitives)]
        {
            theirs.into_iter().for_each(|(key, time)| *ours.entry(key).or_default() += time);
        }
    }
}

impl Analysis for Options {
    const NAME: &str = "summary";
    type Partial = Gathered;
    type Output = Summary;

    fn needs(&self) -> Needs {
        Needs { shapes: self.by == By::Shape, samples: true, costs: true, ..Needs::NONE }
    }

    fn of(&self, trace: &Trace) -> Result<(Gathered, Health), Error> {
        let mut collector = collect::Collector::new(trace, self);
        let (mut health, activities) = trace.replay_threads(self.window, &mut collector)?;
        let (has_costs, mut gathered) = (collector.has_costs, collector.finish(&activities, &mut health));
        // A window would cut an operator's time, and its kernels may all lie beyond it.
        if has_costs && self.window != Window::default() {
            let mut whole = collect::Collector::new(trace, self);
            trace.replay(Window::default(), &mut whole)?;
            (gathered.work, gathered.work_by_row) = whole.take_work();
        }
        Ok((gathered, health))
    }

    fn merge(all: &mut Gathered, later: Gathered) {
        all.merge(later);
    }

    fn finish(&self, all: Gathered, health: Health) -> Result<Summary, Error> {
        Ok(list(all, health, self))
    }
}

fn order(rows: &mut [Row], sort: Sort) {
    let section = |row: &Row| (row.role.section(), row.is_async);
    let rank = |row: &Row| sort.rank(row.role, &row.figures);
    rows.sort_by(|a, b| {
        (section(a).cmp(&section(b))).then(rank(b).cmp(&rank(a))).then_with(|| {
            (&a.name, &a.category, a.epoch, &a.group).cmp(&(&b.name, &b.category, b.epoch, &b.group))
        })
    });
}

fn list(gathered: Gathered, health: Health, options: &Options) -> Summary {
    let Gathered {
        partial,
        device_ns,
        to_operators,
        from_primitives,
        threads,
        sampled: samples,
        work,
        work_by_row,
    } = gathered;
    let Partial { rows, nodes, marks, counters, steps, first_steps, mut open } = partial;
    let scoped = || rows.iter().filter(|(key, _)| !key.is_async);
    let on_host = scoped().filter(|(_, row)| row.role.section() == Role::Host);
    let (ranges, host) = (
        scoped().map(|(_, row)| row.stats.count).sum(),
        on_host.map(|(_, row)| row.stats.own()).sum::<Total>(),
    );

    let mut ops: Vec<Row> = (rows.into_iter().filter(|(key, _)| options.admits(&key.name)))
        .map(|(key, row)| Row {
            figures: row.stats.figures(key.is_async),
            rates: work_by_row.get(&key).map(Tally::rates).unwrap_or_default(),
            primitives_s: to_operators.get(&key).copied().map(seconds),
            for_operators_s: from_primitives.get(&key).copied().map(seconds),
            name: key.name,
            category: key.category,
            is_async: key.is_async,
            role: row.role,
            group: key.group,
            epoch: key.epoch,
            location: row.location,
            sketch: row.stats.sketch,
        })
        .collect();
    order(&mut ops, options.sort);
    ops.truncate(options.top.unwrap_or(usize::MAX));
    open.sort_by(|a, b| {
        (a.is_async, &a.process, &a.thread, a.depth).cmp(&(b.is_async, &b.process, &b.thread, b.depth))
    });
    let eventless = health.eventless_ns.map(|length| clipped(&(0..length), &options.window.on_axis(0)));
    let wall_s = threads.wall_s().or(eventless.map(|time| seconds(time.end - time.start)));
    let threads = threads.rows();
    let in_shares = |time: fn(&ThreadRow) -> f64| {
        threads.iter().filter(|thread| thread.in_shares).fold(0.0, |sum, thread| sum + time(thread))
    };
    let sampled = samples.list(&threads, wall_s, options);
    let outside = |in_shares: bool| {
        let rows =
            threads.iter().enumerate().filter(|(_, thread)| options.tree && thread.in_shares == in_shares);
        samples.trees.outside(rows.map(|(row, thread)| {
            (row, thread.outside_s, in_shares || !thread.is_idle() || sampled.leading.contains(&row))
        }))
    };
    let mut summary = Summary {
        schema: SCHEMA,
        findings: Vec::new(),
        ranges,
        wall_s,
        host_s: seconds(host),
        outside_s: in_shares(|thread| thread.outside_s),
        open_s: in_shares(|thread| thread.open_s),
        pool_s: seconds(from_primitives.values().sum::<Total>() - to_operators.values().sum::<Total>()),
        device_s: seconds(device_ns),
        work: work.work(seconds(host), seconds(device_ns)),
        ops,
        tree: options.tree.then(|| tree::rows(&nodes, &samples.trees, options)),
        outside_tree: outside(true),
        other_threads_tree: outside(false),
        sampled,
        threads,
        open,
        marks: (marks.into_iter().filter(|((name, _), _)| options.admits(name)))
            .map(|((name, category), count)| MarkRow { name, category, count })
            .collect(),
        counters: (counters.into_iter().filter(|((name, _), _)| options.admits(name)))
            .map(|((name, category), partial::CounterStats { count, min, max, last, .. })| CounterRow {
                name,
                category,
                count,
                min,
                max,
                last,
            })
            .collect(),
        steps: steps
            .into_iter()
            .map(|(id, duration)| StepRow {
                step: id.number,
                epoch: id.epoch,
                duration_s: seconds(duration),
                flop: work.steps.get(&id).and_then(|step| step.flop()),
                utilization_pct: work.steps.get(&id).and_then(|step| step.utilization_pct()),
                begins_process: first_steps.contains(&id),
            })
            .collect(),
        health,
    };
    if options.sort == Sort::Count {
        summary.marks.sort_by_key(|mark| Reverse(mark.count));
        summary.counters.sort_by_key(|counter| Reverse(counter.count));
    }
    summary
}
