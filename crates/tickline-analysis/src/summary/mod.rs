//! Where the time went, by name.

mod collect;
mod options;
mod partial;
mod paths;
mod sketch;
mod stats;
mod tree;

use serde::{Deserialize, Serialize};

use collect::Parts;
pub use options::{By, Options, Sort};
pub use partial::Group;
use partial::{Partial, RowKey, RowStats};
pub(crate) use sketch::Histogram;
pub use stats::Figures;
pub use tree::TreeRow;

use crate::health::Health;
use crate::input::Inputs;
use crate::model::{Role, Total};
use crate::remote::Job;
use crate::{Error, SCHEMA, Trace, seconds};

/// The result, which is also its JSON.
#[derive(Clone, Debug, Serialize)]
pub struct Summary {
    /// The version of this layout.
    pub schema: u32,
    /// How many scoped ranges ended, whatever the filter.
    pub ranges: u64,
    /// The self time of all host ranges, summed over threads: the base of their shares.
    pub host_s: f64,
    /// The duration of all device work, summed over streams: the base of its shares.
    pub device_s: f64,
    /// The rows: host ranges, then device work, then the rest, each in the order asked for.
    pub ops: Vec<Row>,
    /// The call tree, if it was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tree: Option<Vec<TreeRow>>,
    /// The ranges still open at the end, each thread's outermost first.
    pub open: Vec<StillOpen>,
    /// The instants.
    pub marks: Vec<MarkRow>,
    /// The counters.
    pub counters: Vec<CounterRow>,
    /// The steps.
    pub steps: Vec<StepRow>,
    /// How far all this can be trusted.
    pub health: Health,
}

/// The ranges of one name, or of one name in one group.
#[derive(Clone, Debug, Serialize)]
pub struct Row {
    /// The name.
    pub name: String,
    /// The category or domain.
    pub category: String,
    /// Whether they are start/end ranges.
    #[serde(rename = "async")]
    pub is_async: bool,
    /// What they are.
    pub role: Role,
    /// The group.
    #[serde(flatten)]
    pub group: Group,
    /// The figures.
    #[serde(flatten)]
    pub figures: Figures,
    /// The part of the total that is device work, in a row that also holds other ranges of the same name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub work_s: Option<f64>,
    /// The part of the self time that is the host's, in a row that also holds a device's annotations.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host_s: Option<f64>,
    /// `file:line` of the name's first use.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub location: Option<String>,
    /// The durations, for a histogram.
    #[serde(skip)]
    pub sketch: sketch::Sketch,
}

/// A range that had not ended when the trace did.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StillOpen {
    /// Its name.
    pub name: String,
    /// Its category.
    pub category: String,
    /// Whether it is a start/end range.
    #[serde(rename = "async")]
    pub is_async: bool,
    /// Its rank, process or file.
    pub process: String,
    /// Its thread.
    pub thread: String,
    /// How many scoped ranges are open around it.
    pub depth: Option<usize>,
    /// Its time up to the trace's end.
    pub so_far_s: f64,
}

/// The instants of one name.
#[derive(Clone, Debug, Serialize)]
#[allow(missing_docs, reason = "the fields are the JSON keys")]
pub struct MarkRow {
    pub name: String,
    pub category: String,
    pub count: u64,
}

/// The values of one counter.
#[derive(Clone, Debug, Serialize)]
#[allow(missing_docs, reason = "the fields are the JSON keys")]
pub struct CounterRow {
    pub name: String,
    pub category: String,
    pub count: u64,
    pub min: f64,
    pub max: f64,
    pub last: f64,
}

/// A step.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct StepRow {
    /// Its number.
    pub step: u64,
    /// The longest that any process took over it.
    pub duration_s: f64,
}

/// What is kept of some traces.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Gathered {
    partial: Partial,
    /// The device work.
    work: Parts,
    /// The self time of the device annotations in the host's rows.
    annotations: Parts,
}

impl Gathered {
    pub(crate) fn of(trace: &Trace, options: &Options) -> Result<(Self, Health), Error> {
        let mut collector = collect::Collector::new(trace, options);
        let health = trace.replay(options.window, &mut collector)?;
        Ok((collector.finish(), health))
    }

    pub(crate) fn merge(&mut self, other: Self) {
        self.partial.merge(other.partial);
        for (ours, theirs) in [(&mut self.work, other.work), (&mut self.annotations, other.annotations)] {
            theirs.into_iter().for_each(|(key, time)| *ours.entry(key).or_default() += time);
        }
    }
}

/// Summarises all of `inputs` together.
pub fn summarize(inputs: &Inputs, options: &Options) -> Result<Summary, Error> {
    gather(inputs, options).map(|(gathered, health)| list(gathered, health, options))
}

/// The half of [`summarize`] that reads. It does not depend on the order, the filter or the number of rows.
pub fn gather(inputs: &Inputs, options: &Options) -> Result<(Gathered, Health), Error> {
    let job = Job::Summary { by: options.by, tree: options.tree, window: options.window };
    inputs.reduce_anywhere(job, options.needs(), |trace| Gathered::of(trace, options), Gathered::merge)
}

/// The other half.
pub fn list(Gathered { partial, work, annotations }: Gathered, health: Health, options: &Options) -> Summary {
    let Partial { rows, nodes, marks, counters, steps, mut open } = partial;
    let scoped = || rows.iter().filter(|(key, _)| !key.is_async);
    let host_part = |key: &RowKey, row: &RowStats| {
        Some(row.stats.own - annotations.get(key).filter(|_| row.role.section() == Role::Host)?)
    };
    let on_host = scoped().filter(|(_, row)| row.role.section() == Role::Host);
    let (ranges, host, device) = (
        scoped().map(|(_, row)| row.stats.count).sum(),
        on_host.map(|(key, row)| host_part(key, row).unwrap_or(row.stats.own)).sum::<Total>(),
        work.values().sum::<Total>(),
    );

    let mut ops: Vec<Row> = (rows.into_iter().filter(|(key, _)| options.admits(&key.name)))
        .map(|(key, row)| Row {
            figures: row.stats.figures(key.is_async),
            work_s: work.get(&key).filter(|&&time| time < row.stats.total).copied().map(seconds),
            host_s: host_part(&key, &row).map(seconds),
            name: key.name,
            category: key.category,
            is_async: key.is_async,
            role: row.role,
            group: key.group,
            location: row.location,
            sketch: row.stats.sketch,
        })
        .collect();
    let section = |row: &Row| (row.role.section(), row.is_async);
    ops.sort_by(|a, b| {
        (section(a).cmp(&section(b)))
            .then(options.sort.key(&b.figures).total_cmp(&options.sort.key(&a.figures)))
            .then_with(|| (&a.name, &a.category, &a.group).cmp(&(&b.name, &b.category, &b.group)))
    });
    ops.truncate(options.top.unwrap_or(usize::MAX));
    open.sort_by(|a, b| {
        (a.is_async, &a.process, &a.thread, a.depth).cmp(&(b.is_async, &b.process, &b.thread, b.depth))
    });
    Summary {
        schema: SCHEMA,
        ranges,
        host_s: seconds(host),
        device_s: seconds(device),
        ops,
        tree: options.tree.then(|| tree::rows(&nodes, options)),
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
            .map(|(step, duration)| StepRow { step, duration_s: seconds(duration) })
            .collect(),
        health,
    }
}
