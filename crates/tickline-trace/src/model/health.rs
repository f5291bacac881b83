//! How far a result can be trusted.

use schemars::JsonSchema;
use serde::ser::SerializeSeq;
use serde::{Deserialize, Serialize, Serializer};

use super::{Interner, Ns};

/// Everything that was dropped, repaired or guessed on the way to a result.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Health {
    /// Nothing was lost or damaged.
    pub complete: bool,
    /// Nothing was lost or damaged, apart from what a size limit has shed.
    pub intact: bool,
    /// Events that were not stored, and ranges that were shed.
    pub dropped: u64,
    /// What a size limit has shed, if anything.
    pub shed: Option<Shed>,
    /// Ranges still open at the end. They are in no statistic.
    pub open_ranges: u64,
    /// Ends and pops with no begin.
    pub unmatched_ends: u64,
    /// How far a time may be from the system's monotonic clock, if the source can tell.
    pub clock_error_s: Option<f64>,
    /// An estimate of what recording added to the program's threads, if the source can tell.
    pub overhead_s: Option<f64>,
    pub processes: Vec<ProcessHealth>,
    /// The rest, in words.
    #[schemars(with = "Vec<String>")]
    pub notes: Notes,
    /// A stable word for each note, in the same order.
    pub codes: Vec<String>,
    /// How long a command ran that left no trace to tell it.
    #[serde(skip)]
    pub eventless_ns: Option<Ns>,
}

impl Default for Health {
    fn default() -> Self {
        Self {
            complete: true,
            intact: true,
            dropped: 0,
            shed: None,
            open_ranges: 0,
            unmatched_ends: 0,
            clock_error_s: None,
            overhead_s: None,
            processes: Vec::new(),
            notes: Notes::default(),
            codes: Vec::new(),
            eventless_ns: None,
        }
    }
}

/// What a size limit has shed of a recording, and the window that is left.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Shed {
    /// The ranges that ended before the window.
    pub ranges: u64,
    /// The processes of which nothing is left.
    pub processes: u64,
    /// When the window starts, counted from the recording's start.
    pub from_s: f64,
    pub to_s: f64,
}

impl Shed {
    fn merge(self, other: Self) -> Self {
        Self {
            ranges: self.ranges.saturating_add(other.ranges),
            processes: self.processes.saturating_add(other.processes),
            from_s: self.from_s.max(other.from_s),
            to_s: self.to_s.max(other.to_s),
        }
    }
}

/// Sentences, each given once. Those that count something are summed across traces.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Notes(Interner<String, Option<u64>>);

impl Notes {
    /// Each sentence with its count apart, which is the form that is deserialized.
    pub fn counted(&self) -> &Interner<String, Option<u64>> {
        &self.0
    }

    pub fn iter(&self) -> impl Iterator<Item = String> {
        self.0
            .iter()
            .map(|(text, count)| count.map_or_else(|| text.clone(), |count| format!("{text}: {count}")))
    }
}

impl Serialize for Notes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // A worker's notes keep their counts apart, to be summed.
        if !serializer.is_human_readable() {
            return self.0.serialize(serializer);
        }
        let mut list = serializer.serialize_seq(Some(self.0.len()))?;
        self.iter().try_for_each(|note| list.serialize_element(&note))?;
        list.end()
    }
}

/// A process, and how it ended.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Process")]
pub struct ProcessHealth {
    pub pid: Option<i64>,
    pub host: Option<String>,
    pub command: Vec<String>,
    pub rank: Option<u32>,
    /// Which start of that job it is of, from 0, if the recording tells.
    pub attempt: Option<u32>,
    pub ended: Ending,
    /// Its exit code, if `tickline record` started it.
    pub exit_code: Option<i32>,
    /// The signal that killed it, if `tickline record` started it.
    pub signal: Option<i32>,
    /// `counter`, `monotonic` or `scripted`.
    pub clock: Option<String>,
    pub clock_reason: Option<String>,
    /// The recording or file that it is in.
    pub path: String,
}

/// How a process ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// It exited.
    Exited,
    /// It finished its recording, and may have run on.
    Finished,
    /// It has not.
    Running,
    /// It executed another program.
    Exec,
    /// A signal killed it.
    Killed,
    /// It is gone without a word: `_exit`, a signal or an `exec`.
    Abrupt,
    /// The trace does not say, or the process is on another host and may still run.
    #[default]
    Unknown,
}

impl Health {
    fn add(&mut self, code: &str, text: String, count: Option<u64>) {
        let entry = self.notes.0.entry(text);
        if entry.index() == self.codes.len() {
            self.codes.push(code.into());
        }
        let total = entry.or_default();
        *total = count.map(|count| total.unwrap_or(0).saturating_add(count));
    }

    /// Notes something that cost no data. `code` is written out at each call, where `surface/` finds it.
    pub fn note(&mut self, code: &str, text: impl Into<String>) {
        self.add(code, text.into(), None);
    }

    /// As [`Self::note`], followed by a count. Nothing is noted for zero.
    pub fn note_counted(&mut self, code: &str, count: u64, text: &str) {
        if count > 0 {
            self.add(code, text.into(), Some(count));
        }
    }

    pub fn lose(&mut self, code: &str, text: impl Into<String>) {
        (self.complete, self.intact) = (false, false);
        self.note(code, text);
    }

    /// As [`Self::lose`], followed by a count. Nothing is lost for zero.
    pub fn lose_counted(&mut self, code: &str, count: u64, text: &str) {
        self.complete &= count == 0;
        self.intact &= count == 0;
        self.note_counted(code, count, text);
    }

    /// Counts what a size limit has shed, which is a loss but no damage.
    pub fn add_shed(&mut self, shed: Shed) {
        (self.complete, self.dropped) = (false, self.dropped.saturating_add(shed.ranges));
        self.shed = self.shed.into_iter().chain([shed]).reduce(Shed::merge);
        self.note("shed", "--max-size shed the oldest events, and ranges that reach back into them are cut");
    }

    /// Adds what another reading of the same traces has found beyond this one.
    pub fn add_missing(&mut self, other: &Self) {
        self.complete &= other.complete;
        self.intact &= other.intact;
        for ((text, &count), code) in other.notes.0.iter().zip(&other.codes) {
            if !self.notes.0.contains_key(text) {
                self.add(code, text.clone(), count);
            }
        }
    }

    pub fn merge(&mut self, other: Self) {
        let either =
            |a: Option<f64>, b: Option<f64>, both: fn(f64, f64) -> f64| a.into_iter().chain(b).reduce(both);
        self.complete &= other.complete;
        self.intact &= other.intact;
        self.shed = self.shed.into_iter().chain(other.shed).reduce(Shed::merge);
        self.dropped = self.dropped.saturating_add(other.dropped);
        self.open_ranges += other.open_ranges;
        self.unmatched_ends = self.unmatched_ends.saturating_add(other.unmatched_ends);
        self.clock_error_s = either(self.clock_error_s, other.clock_error_s, f64::max);
        // Whole nanoseconds give the same sum however the traces are grouped.
        self.overhead_s =
            either(self.overhead_s, other.overhead_s, |a, b| ((a * 1e9).round() + (b * 1e9).round()) / 1e9);
        self.eventless_ns = self.eventless_ns.max(other.eventless_ns);
        self.processes.extend(other.processes);
        for ((text, count), code) in other.notes.0.into_iter().zip(other.codes) {
            self.add(&code, text, count);
        }
    }
}
