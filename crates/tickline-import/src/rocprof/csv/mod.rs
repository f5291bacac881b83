//! rocprofv3's CSV files. Any file of a run stands for all of it. Columns are found by name.

mod run;
mod table;

use std::hash::BuildHasher;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use csv::ByteRecord;
use foldhash::HashMap;
use foldhash::quality::FixedState;
use run::{Holds, Run};
use table::Table;
use tickline_trace::model::error::report_unread;
use tickline_trace::model::health::Health;
use tickline_trace::model::wording::{list, quoted};
use tickline_trace::model::{Error, Needs};

use super::{integer, records};
use crate::gather::{Batch, Event, Gathered, Lane, Pid, Traces};
use crate::intake::file_label;
use crate::source::{Reading, Source};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Rows {
    Kernels,
    Copies,
    Calls,
}

/// Each with the column that has its names.
const ROWS: [(Rows, &str); 3] =
    [(Rows::Kernels, "Kernel_Name"), (Rows::Copies, "Direction"), (Rows::Calls, "Function")];

/// The file's header, what its rows are, and the column of their names.
fn events_in(source: &Source) -> Result<(Table, Rows, usize), Error> {
    let path = source.path().to_path_buf();
    // A file of counters has each kernel once for each counter.
    let found = ["start_timestamp", "correlation_id"].into_iter().find_map(|sign| {
        let table = Table::of(source, sign).filter(|table| table.column("Counter_Name").is_none())?;
        let is_of = |&(rows, name): &(Rows, &str)| {
            table.column(name).or(table.column("Kernel_Id").filter(|_| rows == Rows::Kernels)).is_some()
        };
        ROWS.into_iter().find(is_of).map(|found| (table, found))
    });
    let Some((table, (rows, name))) = found else {
        let why = "it lacks the header of rocprofv3's kernels, copies or calls".into();
        return Err(Error::NotATrace { path, why });
    };
    let needed = |column: &str| {
        let why = format!("is a table of rocprofv3 without the column {column}");
        table.column(column).ok_or_else(|| Error::Skipped { path: path.clone(), why })
    };
    let name = needed("Start_Timestamp").and(needed("End_Timestamp")).and(needed(name))?;
    Ok((table, rows, name))
}

pub fn check(source: &Source) -> Result<(), Error> {
    events_in(source).map(drop).or_else(|error| {
        let run = Run::of(source).filter(|run| run.own != Holds::Events);
        let has_events = |path: &Path| Source::open(path).and_then(|source| events_in(&source)).is_ok();
        if run.is_some_and(|run| run.holding(Holds::Events).any(has_events)) { Ok(()) } else { Err(error) }
    })
}

/// What all the files of its run have in common, if it is one of several.
pub fn run_of(source: &Source) -> Option<PathBuf> {
    super::run_at(source, &Run::of(source).filter(|_| check(source).is_ok())?.prefix)
}

/// A spreadsheet may add spaces, or a fraction of zeros.
#[inline]
fn number(field: &[u8]) -> Option<i64> {
    integer(field).or_else(|| {
        let field = field.trim_ascii();
        let zeros = field.iter().rev().take_while(|&&byte| byte == b'0').count();
        integer(field[..field.len() - zeros].strip_suffix(b".").filter(|_| zeros < 3).unwrap_or(field))
    })
}

#[derive(Default)]
struct Part {
    batch: Batch,
    /// The first time that is no whole number.
    odd_time: Option<String>,
}

struct Reader {
    gathered: Gathered,
    health: Health,
    /// The numbers of the GPUs by those that they have among all agents, and their models by the former.
    devices: HashMap<i64, i64>,
    models: HashMap<i64, String>,
    /// The process of the work whose thread has made no call.
    pid: Pid,
}

impl Reader {
    fn read_agents(&mut self, source: &Source) -> Result<(), Error> {
        let Some(table) = Table::of(source, "agent_type") else { return Ok(()) };
        let id = table.column("Logical_Node_Id").or(table.column("Node_Id"));
        let [kind, model] = ["Agent_Type", "Product_Name"].map(|name| table.column(name));
        let add = |gpus: &mut Vec<_>, row: &ByteRecord| {
            let field = |column: Option<usize>| row.get(column?);
            let model = String::from_utf8_lossy(field(model).unwrap_or_default()).into_owned();
            gpus.extend(
                field(id).and_then(number).filter(|_| field(kind) == Some(b"GPU")).map(|id| (id, model)),
            );
        };
        let take = |gpus: Vec<(i64, String)>| {
            for (id, model) in gpus {
                self.models.insert(self.devices.len() as i64, model);
                self.devices.insert(id, self.devices.len() as i64);
            }
            Ok(())
        };
        table.read(source.text(&|_| {})?, None, Vec::new, add, take).map(drop)
    }

    fn read_events(&mut self, source: &Source, advance: &(dyn Fn(u64) + Sync)) -> Result<(), Error> {
        let (table, rows, name) = events_in(source)?;
        let columns = |names: [&str; 3]| names.map(|name| table.column(name));
        let [start, end, correlation] = columns(["Start_Timestamp", "End_Timestamp", "Correlation_Id"]);
        let [kind, process, thread] =
            columns([if rows == Rows::Calls { "Domain" } else { "Kind" }, "Process_Id", "Thread_Id"]);
        let [agent, stream, queue] = columns(["Agent_Id", "Stream_Id", "Queue_Id"]);
        let [from, to, bytes] = columns(["Source_Agent_Id", "Destination_Agent_Id", "Bytes"]);
        let sizes = ["Grid", "Workgroup"]
            .map(|of| ["X", "Y", "Z"].map(|axis| table.column(&format!("{of}_Size_{axis}"))));

        let Self { gathered, devices, health, .. } = self;
        let owners: HashMap<Lane, Pid> = (gathered.processes.iter())
            .flat_map(|(&pid, process)| process.lanes.keys().map(move |&lane| (lane, pid)))
            .collect();
        let (guid, of_file) = (table.column("Guid"), self.pid.pid);
        let by_guid: HashMap<i64, i64> =
            gathered.processes.keys().map(|known| (known.host, known.pid)).collect();
        let usual = if let [&only] = Vec::from_iter(gathered.processes.keys())[..] { only } else { self.pid };
        let add = |Part { batch, odd_time }: &mut Part, row: &ByteRecord| {
            let field = |column: Option<usize>| row.get(column?);
            let value = |column| number(field(column)?);
            // It is `Agent 2`, `GPU 0` or, before ROCm 6.4, just `2`.
            let device = |column| {
                let field = field(column).unwrap_or_default().trim_ascii();
                let id = field.rsplit(|&byte| byte == b' ').next().and_then(number).unwrap_or(0);
                devices.get(&id).filter(|_| !field.starts_with(b"GPU")).copied().unwrap_or(id)
            };
            let event = Event {
                start: value(start),
                end: value(end),
                correlation: value(correlation),
                ..Event::default()
            };
            if event.start.is_none() && odd_time.is_none() {
                *odd_time = field(start).map(|text| String::from_utf8_lossy(text).into());
            }
            let (name, kind, tid) =
                (row.get(name).unwrap_or_default().trim_ascii(), field(kind), value(thread));
            // Someone may have added a row of sums.
            let is_record = kind.is_none_or(|kind| kind.contains(&b'_') || kind == b"OMPT");
            let event = Event { start: event.start.filter(|_| is_record), ..event };
            // `rocpd convert` puts several processes into one file, and tells them apart by this.
            let host = field(guid).map(|guid| FixedState::default().hash_one(guid).cast_signed());
            let pid = match (host, value(process)) {
                (_, Some(pid)) => Pid { host: host.unwrap_or(0), pid },
                (Some(host), None) => Pid { host, pid: by_guid.get(&host).copied().unwrap_or(of_file) },
                (None, None) => tid.and_then(|tid| owners.get(&Lane::Thread(tid)).copied()).unwrap_or(usual),
            };
            match rows {
                Rows::Kernels => {
                    let label = batch.label(records::kernel_name(name), "kernel");
                    let place = records::place(pid, device(agent), value(stream), value(queue));
                    records::kernel(batch, label, Event { place, ..event }, || {
                        sizes.map(|size| size.map(value))
                    });
                }
                Rows::Copies => records::copy(
                    batch,
                    name,
                    (pid, [from, to].map(device), value(stream)),
                    event,
                    value(bytes),
                ),
                Rows::Calls => {
                    let event = Event { place: tid.map(|tid| (pid, Lane::Thread(tid))), ..event };
                    records::call(batch, kind.unwrap_or_default().trim_ascii(), name, None, event);
                }
            }
        };
        let (needs, mut odd_time, mut count) = (gathered.needs, None, 0);
        let take = |part: Part| {
            (odd_time, count) = (odd_time.take().or(part.odd_time), count + part.batch.count());
            gathered.take(part.batch)
        };
        let new = || Part { batch: Batch::new(needs), odd_time: None };
        if let Some(cause) = table.read(source.text(advance)?, Some(name), new, add, take)? {
            health.lose("damaged_csv", Error::read(source.path())(cause).to_string());
        }
        let Some(time) = odd_time else { return Ok(()) };
        let why =
            format!("has {} as a Start_Timestamp, which is no whole number of nanoseconds", quoted(&time));
        let error = Error::Skipped { path: source.path().into(), why };
        if count == 0 {
            return Err(error);
        }
        health.lose("damaged_csv", error.to_string());
        Ok(())
    }

    fn read_other(&mut self, path: &Path, holds: Holds) -> Result<(), Error> {
        let source = Source::open(path)?;
        match holds {
            Holds::Agents => self.read_agents(&source)?,
            Holds::Events => self.read_events(&source, &|_| {})?,
            Holds::Unread => {
                let rows =
                    BufReader::new(source.text(&|_| {})?).split(b'\n').map_while(Result::ok).skip(1).count();
                let text = format!("the rows of {} are not read", file_label(path));
                self.health.note_counted("records_not_read", rows as u64, &text);
            }
            Holds::Statistics => {}
        }
        Ok(())
    }
}

pub fn load(source: &Source, needs: Needs, reading: &Reading<'_>) -> Result<Traces, Error> {
    let run = Run::of(source);
    let pid = run.as_ref().and_then(|run| integer(run.prefix.strip_suffix('_')?.as_bytes())).unwrap_or(0);
    let (gathered, (health, devices, models)) = (Gathered::new(needs, "HIP"), Default::default());
    let mut reader = Reader { gathered, health, devices, models, pid: Pid { host: 0, pid } };
    let mut path = source.path().to_path_buf();
    if let Some(run) = &run {
        let failures = run.files.iter().filter_map(|(path, holds)| reader.read_other(path, *holds).err());
        let mut failures = Vec::from_iter(failures);
        let has_nothing = reader.gathered.processes.is_empty() && !failures.is_empty();
        if let Some(place) = failures.iter().position(Error::is_fatal).or(has_nothing.then_some(0)) {
            return Err(failures.swap_remove(place));
        }
        failures.iter().for_each(|error| report_unread(error, &mut reader.health));
        (reading.advance)(source.length().unwrap_or(0));
        let names = Vec::from_iter(run.holding(Holds::Events).map(file_label));
        if names.len() > 1 {
            reader.health.note("files_joined", format!("{} were read as one run", list(&names)));
        }
        // Whichever file was given, the run is called after its last, which is the device's if it has one.
        path.set_file_name(names.last().map_or(file_label(source.path()), String::clone));
    } else {
        reader.read_events(source, reading.advance)?;
    }
    reader.gathered.processes.values_mut().for_each(|process| process.devices.clone_from(&reader.models));
    reader.gathered.finish(&path, reader.health)
}
