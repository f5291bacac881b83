//! The formats that are SQLite databases, which only their tables tell apart.

use tickline_trace::model::{Error, Needs};

use crate::gather::Traces;
use crate::nsys;
use crate::rocprof::rocpd;
use crate::source::{Reading, Source};
use crate::sqlite::{Database, is_database};

pub fn of_another_kind(source: &Source) -> Error {
    let why = "it is an SQLite database with the tables of neither Nsight Systems nor rocprofv3";
    Error::NotATrace { path: source.path().into(), why: why.into() }
}

/// A database that is compressed or piped shows its tables only once all of it has been copied, so any will do.
pub fn check(source: &Source) -> Result<(), Error> {
    let is_ours = |database| nsys::is_export(&database) || rocpd::is_rocpd(&database);
    match is_database(source) && (source.plain_path().is_none() || is_ours(Database::open(source, &|_| {})?))
    {
        true => Ok(()),
        false => Err(of_another_kind(source)),
    }
}

pub fn load(source: &Source, needs: Needs, reading: &Reading<'_>) -> Result<Traces, Error> {
    match Database::open(source, reading.advance)? {
        database if nsys::is_export(&database) => nsys::load(source, database, needs),
        database if rocpd::is_rocpd(&database) => rocpd::load(source, database, needs),
        _ => Err(of_another_kind(source)),
    }
}
