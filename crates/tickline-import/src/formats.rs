//! The formats of the files that are read.

use std::sync::Arc;

use tickline_trace::Trace;
use tickline_trace::model::{Error, Header, Needs};

use crate::gather::Traces;
use crate::source::{Reading, Source};
use crate::{chrome, databases, dialect, nsys, perfetto, rocprof, sqlite, xplane};

struct Format {
    /// Reads just enough to tell that a source is a trace in this format. One that is, but cannot be read, is
    /// [`Error::Skipped`].
    check: fn(&Source) -> Result<(), Error>,
    load: fn(&Source, Needs, &Reading<'_>) -> Result<Traces, Error>,
    /// Of two forms of one run, that in the format with more of this is read.
    richness: u8,
}

/// The last one explains a file that is in none of them.
const FORMATS: &[Format] = &[
    Format { check: databases::check, load: databases::load, richness: 4 },
    Format { check: nsys::report::check, load: nsys::report::load, richness: 3 },
    Format { check: rocprof::json::check, load: rocprof::json::load, richness: 3 },
    Format { check: rocprof::csv::check, load: rocprof::csv::load, richness: 2 },
    Format { check: xplane::check, load: xplane::load, richness: 2 },
    Format { check: perfetto::check, load: perfetto::load, richness: 1 },
    Format { check: chrome::check, load: chrome::load, richness: 0 },
];

pub fn check(source: &Source) -> Result<(), Error> {
    if sqlite::is_database(source) { databases::check(source) } else { (of(source).check)(source) }
}

fn of(source: &Source) -> &'static Format {
    let (last, others) = FORMATS.split_last().expect("there are formats");
    let is_its = |format: &&Format| matches!((format.check)(source), Ok(()) | Err(Error::Skipped { .. }));
    others.iter().find(is_its).unwrap_or(last)
}

/// The file's trace, or those that it was merged from.
pub fn load(source: &Source, needs: Needs, reading: &Reading<'_>) -> Result<Vec<Arc<Trace>>, Error> {
    let &Format { load, richness, .. } = of(source);
    let trace = |(mut header, table)| {
        dialect::interpret(&mut header);
        Arc::new(Trace::of_table(Header { richness, ..header }, table))
    };
    Ok(load(source, needs, reading)?.into_iter().map(trace).collect())
}
