//! An SQLite database that anyone may have written.
//!
//! Only its plain tables are read, in the order of their rowids, so none of its own SQL runs. What damage hides is
//! skipped and reported.

mod open;
mod rows;
mod scan;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard};

pub use open::is_database;
pub use rows::Row;
use rusqlite::Connection;
use tickline_trace::model::health::Health;
use tickline_trace::model::{Error, locked};

use crate::source::Texts;

pub struct Database<'a> {
    path: PathBuf,
    connections: Vec<Mutex<Connection>>,
    /// Each with whether it has been read.
    tables: BTreeMap<String, bool>,
    /// The views and virtual tables.
    computed: BTreeSet<String>,
    bytes: u64,
    /// Hears of each further number of rows.
    progress: Box<dyn Fn(u64) + Sync + 'a>,
    pub health: Health,
}

/// What stands for a column that is not wanted, and is null.
pub const NO_COLUMN: &str = "\0";

/// `name` as SQL has it.
pub fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

impl Database<'_> {
    /// No work of rayon's may start while it is held.
    fn connection(&self) -> MutexGuard<'_, Connection> {
        let place = rayon::current_thread_index().unwrap_or(0) % self.connections.len();
        locked(&self.connections[place])
    }

    pub fn tables(&self) -> impl Iterator<Item = &str> {
        self.tables.keys().map(String::as_str)
    }

    /// Those that are stored. A computed column would run the file's SQL.
    fn columns(&self, table: &str) -> Vec<String> {
        let mut names = Vec::new();
        if self.tables.contains_key(table) {
            // A table that cannot be described cannot be scanned either, which reports the damage.
            let add = |row: &rusqlite::Row<'_>| row.get(1).map(|name| names.push(name));
            let _ = self.connection().pragma(None, "table_info", table, add);
        }
        names
    }

    pub fn has(&self, table: &str, column: &str) -> bool {
        self.columns(table).iter().any(|name| name == column)
    }

    /// Texts of over a megabyte are files that were embedded, and no names.
    pub fn texts(&mut self, table: &str, column: &str) -> Result<Texts, Error> {
        let (mut texts, short) =
            (Texts::default(), format!("iif(octet_length({column}) <= 1048576, {column}, NULL)"));
        if self.has(table, column) {
            self.each(table, &["id", &short], |row| {
                if let (Some(id), Some(text)) = (row.integer(0), row.bytes(1)) {
                    texts.insert(id, text);
                }
            })?;
        }
        Ok(texts)
    }

    /// What is known to be wrong, with the rows of the tables that hold events and were not read.
    pub fn finish(mut self, has_events: impl Fn(&str) -> bool) -> Health {
        for (table, _) in self.tables.iter().filter(|&(table, &is_read)| !is_read && has_events(table)) {
            let sql = format!("SELECT count(_rowid_) FROM {}", quoted(table));
            let rows = self.connection().query_row(&sql, [], |row| row.get(0)).unwrap_or(0i64);
            let text = format!("rows of the table {table} are not read");
            self.health.note_counted("records_not_read", rows as u64, &text);
        }
        self.health
    }
}
