//! The formats that are SQLite databases, which only their tables tell apart.

use tickline_trace::model::{Error, Needs};

use crate::gather::Traces;
use crate::nsys;
use crate::rocprof::rocpd;
use crate::source::{Reading, Source};
use crate::sqlite::{Database, is_database};

fn of_another_kind(source: &Source) -> Error {
    let why = "it is an SQLite database with the tables of neither Nsight Systems nor rocprofv3";
    Error::NotATrace { path: source.path().into(), why: why.into() }
}

/// A database that is compressed or piped shows its tables only once all of it has been copied, so any will do.
pub fn check(source: &Source) -> Result<(), Error> {
    if !is_database(source) {
        return Err(of_another_kind(source));
    }
    match source.plain_path().map(|_| Database::open(source, &|_| {})) {
        Some(Ok(database)) if !nsys::is_export(&database) && !rocpd::is_rocpd(&database) => {
            Err(of_another_kind(source))
        }
        // Nothing says that it was a trace.
        Some(Err(Error::Skipped { path, why })) if !mentions_our_tables(source) => {
            Err(Error::NotATrace { path, why: format!("it {why}") })
        }
        outcome => outcome.transpose().map(drop),
    }
}

fn mentions_our_tables(source: &Source) -> bool {
    let head = source.head(64 << 10);
    ["StringIds", "rocpd_"].iter().any(|table| memchr::memmem::find(&head, table.as_bytes()).is_some())
}

pub fn load(source: &Source, needs: Needs, reading: &Reading<'_>) -> Result<Traces, Error> {
    match Database::open(source, reading.advance)? {
        database if nsys::is_export(&database) => nsys::load(source, database, needs),
        database if rocpd::is_rocpd(&database) => rocpd::load(source, database, needs),
        _ => Err(of_another_kind(source)),
    }
}
