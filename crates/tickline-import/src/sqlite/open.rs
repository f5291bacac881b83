//! Opens a database without changing it, locking it or leaving anything beside it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use rusqlite::config::DbConfig;
use rusqlite::limits::Limit;
use rusqlite::{Connection, OpenFlags};
use tempfile::TempDir;
use tickline_trace::model::Error;
use tickline_trace::model::health::Health;

use super::{Database, rows};
use crate::source::Source;

const MAGIC: &[u8] = b"SQLite format 3\0";
const HEADER_BYTES: u64 = 100;
const MOST_CONNECTIONS: usize = 8;
const MAX_VALUE_BYTES: i32 = 64 << 20;
/// A statement may take this many steps, or one for each byte. Only pages that lead in a circle need more.
const LEAST_STEPS: u64 = 10_000_000;
/// About what a row takes, for the progress that is shown.
const ROW_BYTES: u64 = 64;

pub fn is_database(source: &Source) -> bool {
    source.head(HEADER_BYTES).starts_with(MAGIC)
}

/// The file beside `path` in which SQLite keeps changes, if there is one that holds any.
fn companion(path: &Path, ending: &str) -> Option<PathBuf> {
    let mut name = path.canonicalize().ok()?.into_os_string();
    name.push(ending);
    Some(PathBuf::from(name)).filter(|path| path.metadata().is_ok_and(|it| it.is_file() && it.len() > 0))
}

fn connect(path: &Path, bytes: u64) -> rusqlite::Result<Connection> {
    let escaped: String =
        path.as_os_str().as_encoded_bytes().iter().map(|byte| format!("%{byte:02x}")).collect();
    let flags =
        OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    guarded(Connection::open_with_flags(format!("file:{escaped}?immutable=1"), flags)?, bytes)
}

fn guarded(mut connection: Connection, bytes: u64) -> rusqlite::Result<Connection> {
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_VIEW, false)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_TRUSTED_SCHEMA, false)?;
    // This makes SQLite go on with a file that is cut off, or whose list of tables is damaged.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_WRITABLE_SCHEMA, true)?;
    connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES)?;
    connection.progress_handler(bytes.max(LEAST_STEPS).try_into().unwrap_or(i32::MAX), Some(|| true))?;
    connection.execute_batch("PRAGMA cache_size = -256; PRAGMA cell_size_check = ON")?;
    rows::prepare(&connection)?;
    Ok(connection)
}

/// Puts the changes of a write-ahead log into the copy of a database.
fn apply(log: &Path, copy: &Path) -> Result<rusqlite::Result<()>, Error> {
    let bytes = fs::copy(log, copy.with_extension("db-wal")).map_err(Error::read(log))?;
    let connection = Connection::open(copy).and_then(|connection| guarded(connection, bytes));
    Ok(connection.and_then(|connection| connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")))
}

impl<'a> Database<'a> {
    pub fn open(source: &Source, advance: &'a (dyn Fn(u64) + Sync)) -> Result<Self, Error> {
        let (shown, head, mut health) = (source.path(), source.head(HEADER_BYTES), Health::default());
        let damaged = |cause: &dyn std::fmt::Display| Error::Skipped {
            path: shown.into(),
            why: format!("is an SQLite database that is cut off or damaged ({cause})"),
        };
        let number =
            |at: usize| head.get(at..at + 4).map_or(0, |it| u32::from_be_bytes([it[0], it[1], it[2], it[3]]));
        let page_bytes = u64::from(if number(16) >> 16 == 1 { 1 << 16 } else { number(16) >> 16 }).max(1);
        // The number of pages holds only if it is as new as the last change.
        let mut stated_bytes = if number(24) == number(92) { u64::from(number(28)) * page_bytes } else { 0 };

        let plain = source.plain_path();
        let log = plain.and_then(|path| companion(path, "-wal"));
        if let Some(journal) = plain.and_then(|path| companion(path, "-journal")) {
            let text = format!("{} shows that its database was still being written", journal.display());
            health.lose("database_damaged", text);
        }
        let is_usable =
            log.is_none() && source.length().is_some_and(|bytes| bytes.is_multiple_of(page_bytes));
        let (path, folder) = match plain.filter(|_| is_usable) {
            Some(path) => (path.to_path_buf(), None),
            None => {
                let folder = TempDir::new().map_err(Error::Spool)?;
                (folder.path().join("copy.db"), Some(folder))
            }
        };
        if folder.is_some() {
            let mut copy = File::create(&path).map_err(Error::Spool)?;
            let (bytes, cause) = source.copy_to(&mut copy, advance)?;
            cause.iter().for_each(|cause| health.lose("database_damaged", cause.to_string()));
            stated_bytes = stated_bytes.max(bytes.next_multiple_of(page_bytes));
            // SQLite would fill up a part of a page with zeros, and take those for values.
            copy.set_len(bytes - bytes % page_bytes).map_err(Error::Spool)?;
            if let Some(log) = &log {
                apply(log, &path)?.map_err(|cause| damaged(&cause))?;
                health.note("database_log_read", format!("the changes in {} were read too", log.display()));
            }
        }
        let bytes = path.metadata().map_err(Error::read(shown))?.len();
        if bytes < stated_bytes && log.is_none() {
            let text = format!("{} is cut off, at byte {bytes} of {stated_bytes}", shown.display());
            health.lose("database_damaged", text);
        }
        // All are opened now, so that a copy can be removed at once.
        let connections = (0..rayon::current_num_threads().min(MOST_CONNECTIONS))
            .map(|_| connect(&path, bytes).map(Mutex::new))
            .collect::<Result<_, _>>()
            .map_err(|cause| damaged(&cause))?;
        let unread = AtomicU64::new(if folder.is_some() { 0 } else { bytes });
        let progress = Box::new(move |rows: u64| {
            let step = rows * ROW_BYTES;
            let left = unread.update(Ordering::Relaxed, Ordering::Relaxed, |left| left.saturating_sub(step));
            advance(left.min(step));
        });
        let mut database = Self {
            path: shown.into(),
            connections,
            tables: BTreeMap::new(),
            computed: BTreeSet::new(),
            bytes,
            progress,
            health,
        };
        database.list_tables()?;
        if database.tables.is_empty() && !database.health.complete {
            return Err(damaged(&"no table is left"));
        }
        Ok(database)
    }

    fn list_tables(&mut self) -> Result<(), Error> {
        const LIST: &str = "sqlite_master";
        let (mut tables, mut computed) = (BTreeMap::new(), BTreeSet::new());
        self.tables.insert(LIST.into(), true);
        self.each(LIST, &["type", "name", "rootpage"], |row| {
            match (row.bytes(0), row.integer(2) > Some(0)) {
                (Some(b"table"), true) => tables.extend(row.text(1).map(|name| (name, false))),
                // A virtual table has no pages.
                (Some(b"table" | b"view"), false) => computed.extend(row.text(1)),
                _ => {}
            }
        })?;
        self.computed = computed;
        self.tables = tables;
        Ok(())
    }
}
