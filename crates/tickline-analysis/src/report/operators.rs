//! The operator table: the summary's rows, each with a histogram and its slowest calls.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;
use tickline_trace::Trace;
use tickline_trace::model::{Interner, NameId, Ns, Role, Thread, ThreadId, seconds};

use super::contents::SizeBudget;
use super::grid::process_of;
use crate::summary::{Figures, Histogram, OUTSIDE, Row, STILL_OPEN, Summary};

const MOST_ROWS: usize = 2000;
const MOST_BARS: usize = 32;
const SLOWEST_CALLS: usize = 5;

/// By name, and by whether they are start/end ranges.
type ByRow<T> = Interner<(u32, bool), T>;

/// The longest ranges of each name in one trace so far.
pub struct Contest {
    /// By name, for its scoped and for its start/end ranges, the duration to beat.
    to_beat: Vec<[Ns; 2]>,
    leaders: ByRow<Vec<(ThreadId, Range<Ns>)>>,
}

impl Contest {
    pub fn new(names: usize) -> Self {
        Self { to_beat: vec![[-1; 2]; names], leaders: Interner::default() }
    }

    #[inline(always)]
    pub fn enter(&mut self, name: NameId, is_async: bool, thread: ThreadId, time: Range<Ns>) {
        if time.end - time.start > self.to_beat[name.0 as usize][usize::from(is_async)] {
            self.lead(name, is_async, thread, time);
        }
    }

    #[cold]
    fn lead(&mut self, name: NameId, is_async: bool, thread: ThreadId, time: Range<Ns>) {
        let leaders = self.leaders.entry((name.0, is_async)).or_default();
        leaders.push((thread, time));
        leaders.sort_by_key(|(_, time)| Reverse(time.end - time.start));
        leaders.truncate(SLOWEST_CALLS);
        if let Some((_, last)) = leaders.get(SLOWEST_CALLS - 1) {
            self.to_beat[name.0 as usize][usize::from(is_async)] = last.end - last.start;
        }
    }

    pub fn finish(self, trace: &Trace) -> Slowest {
        let place = |thread: &Thread| Arc::new([trace.label.clone(), thread.title(), process_of(thread)]);
        let places: Vec<_> = trace.catalog.threads.iter().map(place).collect();
        let call = |(thread, time): (ThreadId, Range<Ns>)| Call {
            start: time.start.saturating_sub(trace.origin),
            duration: time.end - time.start,
            place: places[thread.0 as usize].clone(),
        };
        Slowest(
            self.leaders
                .into_iter()
                .map(|(key, calls)| (key, calls.into_iter().map(call).collect()))
                .collect(),
        )
    }
}

struct Call {
    start: Ns,
    duration: Ns,
    /// The trace, the thread and its process.
    place: Arc<[String; 3]>,
}

/// The longest calls, longest first.
#[derive(Default)]
pub struct Slowest(ByRow<Vec<Call>>);

impl Slowest {
    pub fn merge(&mut self, other: Self, renumbered: &[u32]) {
        for ((name, is_async), more) in other.0 {
            let calls = self.0.entry((renumbered[name as usize], is_async)).or_default();
            calls.extend(more);
            calls.sort_by_key(|call| Reverse(call.duration));
            calls.truncate(SLOWEST_CALLS);
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Operator {
    name: u32,
    #[serde(rename = "async")]
    is_async: bool,
    #[serde(flatten)]
    figures: Figures,
    /// Its part of the host's time or of the device work, if it is either.
    share_pct: Option<f64>,
    location: Option<String>,
    histogram: Histogram,
    /// Each is a start and a duration in seconds, and the trace, title and process of a lane.
    slowest: Vec<(f64, f64, String, String, String)>,
}

pub fn share_pct(row: &Row, summary: &Summary) -> Option<f64> {
    let (part, whole) = match row.role.section() {
        Role::Host => (row.figures.self_s?, summary.host_base_s()),
        Role::Device if !row.is_async => (row.figures.total_s, summary.device_s),
        _ => return None,
    };
    (whole > 0.0).then(|| rounded_pct(part, whole))
}

fn rounded_pct(part: f64, whole: f64) -> f64 {
    (1e5 * part / whole).round() / 1e3
}

/// The rows of the host's time that is in no range's figures.
pub fn unranged(summary: &Summary) -> Vec<(&'static str, f64, f64)> {
    let rows = [(OUTSIDE, summary.outside_s), (STILL_OPEN, summary.open_s)].into_iter();
    let shown = rows.filter(|&(_, time)| time > 0.0 && summary.host_s > 0.0);
    shown.map(|(name, time)| (name, time, rounded_pct(time, summary.host_base_s()))).collect()
}

pub fn rows(summary: &Summary, slowest: &Slowest, budget: &mut SizeBudget) -> Vec<Operator> {
    let weight = |row: &Row| row.figures.inclusive_s.max(row.figures.device_s);
    let mut heaviest: Vec<&Row> = summary.ops.iter().collect();
    heaviest.sort_by(|a, b| weight(b).total_cmp(&weight(a)));
    let heaviest = budget.first(&heaviest, MOST_ROWS, "operators", "with the most time");
    let operator = |row: &Row| {
        let key = (row.name.clone(), row.category.clone());
        let name = budget.known.get_index_of(&key).expect("both saw the same traces") as u32;
        let call = |call: &Call| {
            let [trace, thread, process] = (*call.place).clone();
            (seconds(call.start), seconds(call.duration), trace, thread, process)
        };
        Operator {
            name: budget.name(name),
            is_async: row.is_async,
            figures: row.figures,
            share_pct: share_pct(row, summary),
            location: row.location.clone(),
            histogram: row.sketch.histogram(MOST_BARS),
            slowest: slowest.0.get(&(name, row.is_async)).into_iter().flatten().map(call).collect(),
        }
    };
    heaviest.into_iter().map(operator).collect()
}
