//! rocprofv3's JSON: for each process, the tables that name things, and then lists of records.

mod record;
mod text;

use foldhash::HashMap;
use jiter::Jiter;
use record::{Field, Record};
use serde::Deserialize;
use serde_json::Value;
use text::{Stop, Text};
use tickline_trace::model::health::Health;
use tickline_trace::model::{Error, Needs};

use super::records;
use crate::gather::{Batch, Event, Gathered, Lane, Pid, Traces};
use crate::source::{Reading, Source, Texts};

const ROOT: &str = "rocprofiler-sdk-tool";
const HEAD_BYTES: u64 = 256;
const BATCH_EVENTS: usize = 16_384;
/// `ROCPROFILER_AGENT_TYPE_GPU`
const GPU: i64 = 2;
/// The members that records refer to.
const TABLES: [&str; 4] = ["metadata", "agents", "strings", "kernel_symbols"];

#[derive(Deserialize)]
struct Kind {
    kind: String,
    operations: Vec<String>,
}

#[derive(Deserialize)]
struct Message {
    key: i64,
    value: String,
}

#[derive(Deserialize)]
struct Symbol {
    kernel_id: i64,
    kernel_name: Option<String>,
    formatted_kernel_name: Option<String>,
}

/// What the file says of one process.
#[derive(Default)]
struct Tables {
    /// How many of them have been read.
    count: usize,
    /// They came after the records, as in a file whose keys were sorted, so that those are yet to be read.
    were_late: bool,
    metadata: Value,
    /// The numbers of the GPUs by their handles, and their models by those numbers.
    devices: HashMap<i64, i64>,
    models: HashMap<i64, String>,
    kinds: Vec<Option<Kind>>,
    messages: Texts,
    kernels: Texts,
}

impl Tables {
    fn read(&mut self, text: &mut Text<'_>, key: &str) -> Result<(), Stop> {
        self.count += usize::from(TABLES.contains(&key));
        match key {
            "metadata" => text.value().map(|metadata| self.metadata = metadata.unwrap_or_default()),
            "agents" => {
                text.elements(|text| text.value().map(|agent| self.add_agent(&agent.unwrap_or_default())))
            }
            "kernel_symbols" => text.elements(|text| {
                if let Some(Symbol { kernel_id, kernel_name, formatted_kernel_name }) = text.value()?
                    && let Some(name) = formatted_kernel_name.filter(|name| !name.is_empty()).or(kernel_name)
                {
                    self.kernels.insert(kernel_id, records::kernel_name(name.as_bytes()));
                }
                Ok(())
            }),
            "strings" => text.members(|text, key| match key {
                "buffer_records" => text.elements(|text| text.value().map(|kind| self.kinds.push(kind))),
                "marker_api" => text.elements(|text| {
                    if let Some(Message { key, value }) = text.value()? {
                        self.messages.insert(key, value.as_bytes());
                    }
                    Ok(())
                }),
                _ => text.skip(),
            }),
            _ => text.skip(),
        }
    }

    fn add_agent(&mut self, agent: &Value) {
        if let Some(handle) = agent["id"]["handle"].as_u64().filter(|_| agent["type"] == GPU) {
            let number = agent["logical_node_type_id"].as_i64().unwrap_or(self.devices.len() as i64);
            self.devices.insert(handle.cast_signed(), number);
            self.models.extend(agent["product_name"].as_str().map(|model| (number, model.into())));
        }
    }

    fn pid(&self, place: usize) -> Pid {
        Pid { host: place as i64, pid: self.metadata["pid"].as_i64().unwrap_or(0) }
    }

    /// `list` is the key of the list that `record` is in.
    #[inline]
    fn add(&self, batch: &mut Batch, pid: Pid, list: &str, record: &Record) {
        let [start, end, correlation] =
            [Field::Start, Field::End, Field::Correlation].map(|field| record.get(field));
        let (event, stream) =
            (Event { start, end, correlation, ..Event::default() }, record.get(Field::Stream));
        let device =
            |field| record.get(field).and_then(|handle| self.devices.get(&handle)).copied().unwrap_or(0);
        if list == "kernel_dispatch" {
            let kernel = record.get(Field::Kernel);
            let label = batch.label_of(kernel, || (self.kernels.get(kernel), "kernel"));
            let place = records::place(pid, device(Field::Agent), stream, record.get(Field::Queue));
            let sizes = || [Field::Grid, Field::Group].map(|field| record.size(field));
            return records::kernel(batch, label, Event { place, ..event }, sizes);
        }
        let index = |field| usize::try_from(record.get(field)?).ok();
        let kind = index(Field::Kind).and_then(|kind| self.kinds.get(kind)?.as_ref());
        let operation = kind.and_then(|kind| kind.operations.get(index(Field::Operation)?));
        let operation = operation.map_or(&b"(unnamed)"[..], |name| name.as_bytes());
        if list == "memory_copy" {
            let devices = [Field::Source, Field::Target].map(device);
            return records::copy(batch, operation, (pid, devices, stream), event, record.get(Field::Bytes));
        }
        let place = record.get(Field::Thread).map(|tid| (pid, Lane::Thread(tid)));
        let kind = kind.map_or(&[][..], |kind| kind.kind.as_bytes());
        let message = records::is_annotation(kind).then(|| self.messages.get(correlation)).flatten();
        records::call(batch, kind, operation, message, Event { place, ..event });
    }
}

struct Reader {
    processes: Vec<Tables>,
    gathered: Gathered,
    health: Health,
}

impl Reader {
    /// The second pass reads only the records that the first had to leave.
    fn pass(&mut self, mut text: Text<'_>, is_first: bool) -> Result<(), Stop> {
        let mut place = 0;
        text.members(|text, key| match key {
            ROOT => text.elements(|text| {
                place += 1;
                self.processes.resize_with(self.processes.len().max(place), Tables::default);
                text.members(|text, key| self.read_member(text, key, place - 1, is_first))
            }),
            _ => text.skip(),
        })?;
        text.finish()
    }

    fn read_member(
        &mut self,
        text: &mut Text<'_>,
        key: &str,
        place: usize,
        is_first: bool,
    ) -> Result<(), Stop> {
        let tables = &mut self.processes[place];
        if !matches!(key, "buffer_records" | "callback_records") {
            return if is_first { tables.read(text, key) } else { text.skip() };
        }
        tables.were_late |= tables.count < TABLES.len();
        if tables.were_late == is_first {
            return text.skip();
        }
        let (tables, pid) = (&*tables, tables.pid(place));
        text.members(|text, list| {
            if !(matches!(list, "kernel_dispatch" | "memory_copy") || list.ends_with("_api")) {
                let note = format!("rocprofv3's records of `{list}` are not read");
                self.health.note_counted("records_not_read", text.skip_list()?, &note);
                return Ok(());
            }
            let mut batch = Batch::new(self.gathered.needs);
            let outcome = text.elements(|text| {
                tables.add(&mut batch, pid, list, &text.parse(Record::read)?);
                if batch.count() == BATCH_EVENTS {
                    tickline_trace::model::cancel::check()?;
                    self.gathered.take(std::mem::replace(&mut batch, Batch::new(self.gathered.needs)))?;
                }
                Ok(())
            });
            self.gathered.take(batch)?;
            outcome
        })
    }
}

pub fn check(source: &Source) -> Result<(), Error> {
    let head = source.head(HEAD_BYTES);
    let mut jiter = Jiter::new(head.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&head));
    match jiter.next_object() {
        Ok(Some(ROOT)) => Ok(()),
        _ => Err(Error::NotATrace { path: source.path().into(), why: "it is no JSON of rocprofv3".into() }),
    }
}

pub fn load(source: &Source, needs: Needs, reading: &Reading<'_>) -> Result<Traces, Error> {
    let path = source.path();
    let mut reader =
        Reader { processes: Vec::new(), gathered: Gathered::new(needs, "HIP"), health: Health::default() };
    let mut outcome = reader.pass(Text::new(source.text(reading.advance)?), true);
    if !matches!(outcome, Err(Stop::Failure(_))) && reader.processes.iter().any(|tables| tables.were_late) {
        outcome = reader.pass(Text::new(source.text(&|_| {})?), false);
    }
    let Reader { processes, mut gathered, mut health } = reader;
    match outcome {
        Ok(()) => {}
        Err(Stop::Failure(error)) => return Err(error),
        Err(Stop::Damage(offset, why)) if gathered.processes.is_empty() => {
            return Err(Error::Unreadable { path: path.into(), offset, why });
        }
        Err(Stop::Damage(offset, why)) => {
            health.lose(
                "damaged_json",
                format!("{} is cut off or damaged at byte {offset}: {why}", path.display()),
            );
        }
    }
    for (place, tables) in processes.into_iter().enumerate() {
        if let Some(process) = gathered.processes.get_mut(&tables.pid(place)) {
            process.host = tables.metadata["node"]["hostname"].as_str().map(String::from);
            process.command = Vec::deserialize(&tables.metadata["command"]).unwrap_or_default();
            process.devices = tables.models;
        }
    }
    gathered.finish(path, health)
}
