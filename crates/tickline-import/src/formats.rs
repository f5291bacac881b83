//! The formats of the files that are read.

use std::sync::Arc;

use tickline_trace::Trace;
use tickline_trace::model::{Error, Header, Needs};
use tickline_trace::table::Table;

use crate::source::{Reading, Source};
use crate::{chrome, dialect};

type Traces = Vec<(Header, Table)>;

struct Format {
    /// Reads just enough to tell that a source is a trace in this format.
    check: fn(&Source) -> Result<(), Error>,
    load: fn(&Source, Needs, &Reading<'_>) -> Result<Traces, Error>,
    /// Of two forms of one run, that in the format with more of this is read.
    richness: u8,
}

/// The last one explains a file that is in none of them.
const FORMATS: &[Format] = &[Format { check: chrome::check, load: chrome::load, richness: 0 }];

pub fn check(source: &Source) -> Result<(), Error> {
    (of(source).check)(source)
}

fn of(source: &Source) -> &'static Format {
    let (last, others) = FORMATS.split_last().expect("there are formats");
    others.iter().find(|format| (format.check)(source).is_ok()).unwrap_or(last)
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
