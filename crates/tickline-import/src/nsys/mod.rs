//! Nsight Systems' SQLite export, and the reports that it is made from.
//!
//! Columns are found by name, and any table or column may be absent, which covers all versions of the schema.

mod cuda;
mod diagnostics;
mod host;
mod mpi;
mod nvtx;
pub mod report;
mod samples;
mod stacks;
mod target;

use tickline_trace::model::{Error, Needs, Ns};

use crate::gather::{Batch, Event, Gathered, Lane, Pid, Place, Traces};
use crate::source::Source;
use crate::sqlite::{Database, Row};

/// How the names of the tables begin that describe the capture, the machine or other tables.
const DESCRIPTIONS: [&str; 10] = [
    "ENUM_",
    "TARGET_INFO_",
    "META_DATA_",
    "EXPORT_META_DATA",
    "ANALYSIS_",
    "NVTX_PAYLOAD_",
    "NVTX_SCOPES",
    "GENERIC_EVENT_",
    "ProcessStreams",
    "sqlite_",
];

struct Export<'a> {
    database: Database<'a>,
    gathered: Gathered,
    /// What `--ts-normalize` has added to each time.
    shift: Ns,
}

pub fn is_export(database: &Database<'_>) -> bool {
    // nvprof's tables have the same names, but other columns.
    database
        .tables()
        .any(|table| matches!(table, "StringIds" | "NVTX_EVENTS" | "OSRT_API" | "META_DATA_EXPORT"))
        || database.has("CUPTI_ACTIVITY_KIND_KERNEL", "demangledName")
}

pub fn load(source: &Source, mut database: Database<'_>, needs: Needs) -> Result<Traces, Error> {
    let strings = database.texts("StringIds", "value")?;
    let mut export = Export { database, gathered: Gathered::new(needs, "CUDA"), shift: 0 };
    target::read_clock(&mut export)?;
    nvtx::read(&mut export, &strings)?;
    host::read(&mut export, &strings)?;
    cuda::read(&mut export, &strings)?;
    mpi::read(&mut export, &strings)?;
    samples::read(&mut export, &strings)?;
    target::read_names(&mut export, &strings)?;
    diagnostics::read(&mut export.database)?;
    let health = export.database.finish(|table| !DESCRIPTIONS.iter().any(|start| table.starts_with(start)));
    export.gathered.finish(source.path(), health)
}

/// A global id has 16 bits for the machine, and 24 each for the process and the thread.
fn process_of(global: i64) -> Pid {
    Pid { host: global >> 48, pid: global >> 24 & 0xff_ffff }
}

fn thread_of(global: i64) -> Place {
    (process_of(global), Lane::Thread(global & 0xff_ffff))
}

impl Export<'_> {
    /// Reads a table whose first `columns` are its start and end. `add` gets an event with those times.
    fn read(
        &mut self,
        table: &str,
        columns: &[&str],
        add: impl Fn(&mut Batch, Event, &Row<'_>) + Sync,
    ) -> Result<(), Error> {
        let shift = self.shift;
        self.gathered.scan(&mut self.database, (table, columns, ""), |batch, row| {
            let [start, end] = row.integers().map(|time| Some(time?.saturating_sub(shift)));
            add(batch, Event { start, end, ..Event::default() }, row);
        })
    }

    /// `columns` and, if arguments are needed, those of `more`. A column costs time even if it is not looked at.
    fn columns<'a>(&self, columns: &[&'a str], more: &[&'a str]) -> Vec<&'a str> {
        [columns, if self.gathered.needs.args { more } else { &[] }].concat()
    }
}
