//! Reads a table in stretches of rowids, on all cores.

use std::ops::RangeInclusive;

use tickline_trace::model::{Error, cancel};

use super::rows::{self, KEEP, Seams};
use super::{Database, Row, quoted};
use crate::source::in_turns;

const STRETCH_ROWS: u64 = 16_384;
/// However far apart the rowids are, there is no more than one stretch for this much of the file.
const LEAST_STRETCH_BYTES: u64 = 64 << 10;

const OUT_OF_ORDER: &str = "its rows are out of order";

/// Or else why some rows could not be read.
type Outcome = Result<Seams, String>;

/// What the stretches of a table have shown so far.
#[derive(Default)]
struct Verdict {
    last: Option<Seams>,
    damage: Option<String>,
}

impl Verdict {
    fn add(&mut self, outcome: Outcome) {
        let last = std::mem::replace(&mut self.last, outcome.as_ref().ok().copied());
        let skips = self
            .last
            .is_some_and(|own| own.has_stray || last.is_some_and(|last| last.following != own.first));
        self.damage = self.damage.take().or(outcome.err()).or(skips.then(|| OUT_OF_ORDER.into()));
    }
}

#[derive(Default)]
struct Query {
    sql: String,
    /// By column, whether the table has it.
    are_given: Vec<bool>,
}

impl Database<'_> {
    /// The query for a stretch of `table`, and the stretches. A column with a `(` or `.` is taken as it is.
    fn plan(&mut self, table: &str, columns: &[&str], joins: &str) -> (Query, Vec<RangeInclusive<i64>>) {
        self.report(table, self.computed.contains(table).then(|| "it is a view".into()));
        let Some(is_read) = self.tables.get_mut(table) else { return Default::default() };
        *is_read = true;
        let (stored, table) = (self.columns(table), quoted(table));
        let value = |&column: &&str| match () {
            () if column.contains(['(', '.']) => format!(", {column}"),
            () if stored.iter().any(|name| name == column) => format!(", t.{}", quoted(column)),
            () => String::new(),
        };
        let values = Vec::from_iter(columns.iter().map(value));
        let (are_given, values) = (values.iter().map(|value| !value.is_empty()).collect(), values.concat());
        let sql = format!(
            "SELECT 0 FROM {table} t NOT INDEXED {joins} WHERE t._rowid_ >= ?1 AND {KEEP}(t._rowid_{values})"
        );
        let bound = |which| -> Option<i64> {
            self.connection()
                .query_row(&format!("SELECT {which}(_rowid_) FROM {table}"), [], |row| row.get(0))
                .ok()
        };
        let (first, last) = (bound("min").unwrap_or(0), bound("max"));
        let span = last.map_or(0, |last| last.abs_diff(first));
        let count = (span / STRETCH_ROWS).min(self.bytes / LEAST_STRETCH_BYTES) + 1;
        let start = |place: u64| first.saturating_add_unsigned(place * (span / count));
        // The first rowid may be damaged too.
        let start = |place| if place == 0 { first.min(0) } else { start(place) };
        let stretch = |place| start(place)..=if place + 1 == count { i64::MAX } else { start(place + 1) - 1 };
        (Query { sql, are_given }, (0..count).map(stretch).collect())
    }

    fn read(&self, query: &Query, stretch: &RangeInclusive<i64>, mut visit: impl FnMut(&Row<'_>)) -> Outcome {
        let connection = self.connection();
        let mut statement = connection.prepare(&query.sql).map_err(|cause| cause.to_string())?;
        let (mut next, mut count) = (Some(*stretch.start()), 0);
        let (mut outcome, mut leap) = (Ok(Seams::default()), 1i64);
        while let Some(from) = next.filter(|from| from <= stretch.end()) {
            let take = |rowid: i64, row: &Row<'_>| -> Result<(), Box<dyn std::error::Error>> {
                next.filter(|&next| next <= rowid).ok_or(OUT_OF_ORDER)?;
                (next, leap, count) = (rowid.checked_add(1), 1, count + 1);
                visit(row);
                Ok(())
            };
            let latest = rows::visit(&mut statement, &query.are_given, [from, *stretch.end()], take);
            let is_done = latest.is_ok();
            outcome = outcome.and(latest.map_err(|cause| cause.to_string()));
            if is_done {
                break;
            }
            // The rows after a damaged page may be whole.
            (next, leap) = (next.and_then(|next| next.checked_add(leap)), leap.saturating_mul(2));
        }
        (self.progress)(count);
        outcome
    }

    fn report(&mut self, table: &str, damage: Option<String>) {
        if let Some(cause) = damage {
            let text =
                format!("rows of the table {table} in {} cannot be read ({cause})", self.path.display());
            self.health.lose("database_damaged", text);
        }
    }

    /// Visits the rows of `table`, if it is there, on this thread.
    pub fn each(
        &mut self,
        table: &str,
        columns: &[&str],
        mut visit: impl FnMut(&Row<'_>),
    ) -> Result<(), Error> {
        let (query, stretches) = self.plan(table, columns, "");
        let mut verdict = Verdict::default();
        for stretch in &stretches {
            cancel::check()?;
            verdict.add(self.read(&query, stretch, &mut visit));
        }
        self.report(table, verdict.damage);
        Ok(())
    }

    /// Visits the rows of a long table of numbers in order, while all cores read it.
    pub fn each_of_numbers<const N: usize>(
        &mut self,
        table: &str,
        columns: [&str; N],
        mut visit: impl FnMut([Option<i64>; N]) + Send,
    ) -> Result<(), Error> {
        let take = |rows: Vec<_>| {
            rows.into_iter().for_each(&mut visit);
            Ok(())
        };
        let new = || Vec::with_capacity(2 * STRETCH_ROWS as usize);
        self.scan((table, &columns, ""), new, |rows, row| rows.push(row.integers()), take)
    }

    /// Adds the rows of each stretch to a `new` part, and lets those be taken in order. `joins` call the table `t`.
    pub fn scan<Part: Send>(
        &mut self,
        (table, columns, joins): (&str, &[&str], &str),
        new: impl Fn() -> Part + Sync,
        add: impl Fn(&mut Part, &Row<'_>) + Sync,
        mut take: impl FnMut(Part) -> Result<(), Error> + Send,
    ) -> Result<(), Error> {
        let (query, stretches) = self.plan(table, columns, joins);
        let mut verdict = Verdict::default();
        let read = |stretch| {
            let mut part = new();
            let outcome = self.read(&query, stretch, |row| add(&mut part, row));
            (part, outcome)
        };
        in_turns(stretches.iter(), read, |(part, outcome)| {
            verdict.add(outcome);
            take(part)
        })?;
        self.report(table, verdict.damage);
        Ok(())
    }
}
