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
    match source.plain_path().map(|_| Database::open(source, &|_| {})).transpose()? {
        Some(database) if !nsys::is_export(&database) && !rocpd::is_rocpd(&database) => {
            Err(of_other_tables(source, &database))
        }
        _ => Ok(()),
    }
}

/// Damage may have hidden the tables of a trace.
fn of_other_tables(source: &Source, database: &Database<'_>) -> Error {
    let why = "is an SQLite database that is cut off or damaged, and shows no table of a trace".into();
    if database.health.complete {
        of_another_kind(source)
    } else {
        Error::Skipped { path: source.path().into(), why }
    }
}

pub fn load(source: &Source, needs: Needs, reading: &Reading<'_>) -> Result<Traces, Error> {
    match Database::open(source, reading.advance)? {
        database if nsys::is_export(&database) => nsys::load(source, database, needs),
        database if rocpd::is_rocpd(&database) => rocpd::load(source, database, needs),
        database => Err(of_other_tables(source, &database)),
    }
}
