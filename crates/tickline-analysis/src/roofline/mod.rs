//! How much work operators did, and how near that came to their device's peak.

mod collect;
mod nest;
mod peaks;

pub use collect::Collector;
pub use peaks::{Peak, Peaks, Roof};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tickline_trace::model::cost::NumberType;
use tickline_trace::model::{Interner, StepId, Total, seconds};

/// A call this short takes about as long to launch as to run.
pub const SHORT_CALL_S: f64 = 10e-6;

/// What keeps an operator from being faster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Limit {
    Compute,
    Memory,
    Launch,
}

impl Limit {
    const ALL: [Self; 3] = [Self::Compute, Self::Memory, Self::Launch];

    pub fn label(self) -> &'static str {
        ["compute", "memory", "launch"][self as usize]
    }
}

/// The work of a row's calls that have a formula. Their time is the device's, or the host's if they launched nothing.
#[derive(Clone, Copy, Debug, Default, Serialize, JsonSchema)]
pub struct Rates {
    pub flop: Option<f64>,
    pub flop_per_s: Option<f64>,
    pub bytes: Option<f64>,
    pub bytes_per_s: Option<f64>,
    /// The least time that the peaks allow, as a share of the time taken.
    pub peak_pct: Option<f64>,
    pub bound_by: Option<Limit>,
    #[serde(skip)]
    pub counted_s: f64,
}

/// An amount of some calls. Sums are whole numbers, so that the order in which they are merged does not show.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Known {
    amount: Option<Total>,
    /// The part of it whose time is known, and that time.
    timed: Total,
    time: Total,
}

impl Known {
    fn new(amount: Option<f64>, time: Total) -> Self {
        let amount = amount.map(|amount| amount as Total);
        Self { amount, timed: amount.filter(|_| time > 0).unwrap_or(0), time: amount.map_or(0, |_| time) }
    }

    /// The least time that some calls could have taken, which is kept in picoseconds.
    fn least(least_s: Option<f64>, time: Total) -> Self {
        Self::new(least_s.map(|least_s| least_s * 1e12), time)
    }

    fn add(&mut self, more: Self) {
        self.amount = self.amount.into_iter().chain(more.amount).reduce(Total::saturating_add);
        (self.timed, self.time) = (self.timed.saturating_add(more.timed), self.time + more.time);
    }

    fn total(self) -> Option<f64> {
        self.amount.map(|amount| amount as f64)
    }

    fn rate(self) -> Option<f64> {
        (self.time > 0).then(|| self.timed as f64 / seconds(self.time))
    }

    /// A least time in percent of the time taken, if it is known for nearly all of `whole`.
    fn share_of(self, whole: Total) -> Option<f64> {
        self.rate().filter(|_| 10 * self.time >= 9 * whole).map(|ps_per_s| ps_per_s / 1e10)
    }
}

/// [`Rates`] as sums that merge.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Tally {
    time: Total,
    flop: Known,
    bytes: Known,
    least: Known,
    /// By [`Limit`], and last for the calls whose limit is not known.
    limited: [Total; 4],
}

impl Tally {
    pub fn add(&mut self, more: Self) {
        self.time += more.time;
        self.flop.add(more.flop);
        self.bytes.add(more.bytes);
        self.least.add(more.least);
        self.limited.iter_mut().zip(more.limited).for_each(|(sum, more)| *sum += more);
    }

    pub fn rates(&self) -> Rates {
        let longest = (0..self.limited.len()).max_by_key(|&place| self.limited[place]);
        Rates {
            flop: self.flop.total(),
            flop_per_s: self.flop.rate(),
            bytes: self.bytes.total(),
            bytes_per_s: self.bytes.rate(),
            peak_pct: self.least.share_of(self.time),
            bound_by: longest.and_then(|place| Limit::ALL.get(place).copied()),
            counted_s: seconds(self.time),
        }
    }
}

/// The arithmetic of a step, on all processes that did some. Its time is the step's length, for each device.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct StepWork {
    flop: Known,
    least: Known,
}

impl StepWork {
    pub fn flop(&self) -> Option<f64> {
        self.flop.total()
    }

    pub fn utilization_pct(&self) -> Option<f64> {
        self.least.share_of(self.flop.time)
    }
}

/// The calls of an operator that do the same arithmetic.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct RooflinePoint {
    pub name: String,
    pub number_type: Option<NumberType>,
    /// These two are of one call.
    pub flop: u64,
    pub bytes: u64,
    pub count: u64,
    pub total_s: f64,
}

/// All the work that has a formula.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Work {
    pub flop: Option<f64>,
    pub bytes: Option<f64>,
    /// The share of `device_s` that has a formula or, without device work, that of `host_s`.
    pub counted_pct: f64,
    /// The peaks that it was compared with.
    pub peaks: Vec<Roof>,
    /// Longest first.
    #[serde(skip)]
    pub points: Vec<RooflinePoint>,
}

/// What is kept of some traces, beside their rows.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Totals {
    /// On the host and on devices.
    all: [Tally; 2],
    roofs: Vec<Roof>,
    points: Vec<RooflinePoint>,
    pub steps: Interner<StepId, StepWork>,
}

impl Totals {
    const MOST_POINTS: usize = 256;

    fn add_roof(&mut self, roof: Roof) {
        if !self.roofs.contains(&roof) {
            self.roofs.push(roof);
        }
    }

    fn join_points(&mut self) {
        let key = |point: &RooflinePoint| (point.flop, point.bytes, point.number_type);
        self.points.sort_by(|a, b| key(a).cmp(&key(b)).then_with(|| a.name.cmp(&b.name)));
        self.points.dedup_by(|next, kept| {
            let is_same = key(next) == key(kept) && next.name == kept.name;
            if is_same {
                (kept.count, kept.total_s) = (kept.count + next.count, kept.total_s + next.total_s);
            }
            is_same
        });
        self.points.sort_by(|a, b| b.total_s.total_cmp(&a.total_s));
        self.points.truncate(Self::MOST_POINTS);
    }

    pub fn merge(&mut self, other: Self) {
        self.all.iter_mut().zip(other.all).for_each(|(sum, more)| sum.add(more));
        other.roofs.into_iter().for_each(|roof| self.add_roof(roof));
        self.points.extend(other.points);
        self.join_points();
        for (id, more) in other.steps {
            let step = self.steps.entry(id).or_default();
            step.flop.add(more.flop);
            step.least.add(more.least);
        }
    }

    /// None if nothing has a formula.
    pub fn work(&self, host_s: f64, device_s: f64) -> Option<Work> {
        let [on_host, on_devices] = self.all;
        let (counted_s, whole_s) = if device_s > 0.0 {
            (seconds(on_devices.time), device_s)
        } else {
            (seconds(on_host.time), host_s)
        };
        let mut all = on_host;
        all.add(on_devices);
        let mut peaks = self.roofs.clone();
        peaks.sort_by(|a, b| (&a.device, a.number_type).cmp(&(&b.device, b.number_type)));
        all.flop.amount.or(all.bytes.amount).map(|_| Work {
            flop: all.flop.total(),
            bytes: all.bytes.total(),
            counted_pct: (100.0 * counted_s / whole_s.max(f64::MIN_POSITIVE)).min(100.0),
            peaks,
            points: self.points.clone(),
        })
    }
}
