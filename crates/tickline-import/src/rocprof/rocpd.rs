//! A rocpd database, of schema 3 or 4.
//!
//! Each process has its own set of tables, whose names end in its id. In schema 4 an event has its place in a track
//! and its times in a table of their own.

use std::borrow::Cow;
use std::collections::BTreeSet;

use foldhash::HashMap;
use serde::Deserialize;
use serde_json::Value;
use tickline_trace::model::{Error, Needs};

use super::records;
use crate::gather::{Batch, Event, Gathered, Lane, Pid, RANK_VARIABLES, Traces};
use crate::source::{Source, Texts};
use crate::sqlite::{Database, NO_COLUMN, Row, quoted};

const PLACE: [&str; 5] = ["pid", "tid", "agent_id", "queue_id", "stream_id"];
/// The place of a table's first column of its own. Before it are the times, the correlation id, the track and [`PLACE`].
const OWN: usize = 4 + PLACE.len();
/// How the names of the tables begin that only describe events, or that a viewer has added.
const DESCRIPTIONS: [&str; 5] = ["rocpd_info_", "rocpd_metadata", "rocpd_timestamp", "roc_optiq", "sqlite_"];

#[derive(Deserialize)]
struct Extra<'a> {
    #[serde(borrow)]
    message: Cow<'a, str>,
}

/// The endings of the sets of tables.
fn sets(database: &Database<'_>) -> BTreeSet<String> {
    let ending = |table: &str| {
        let ending =
            ["rocpd_region", "rocpd_kernel_dispatch"].iter().find_map(|start| table.strip_prefix(start))?;
        Some(ending.to_owned())
    };
    database.tables().filter_map(ending).collect()
}

pub fn is_rocpd(database: &Database<'_>) -> bool {
    !sets(database).is_empty()
}

/// What the events of one set of tables refer to.
#[derive(Default)]
struct Set {
    ending: String,
    host: i64,
    /// By their ids: the pids, the tids, the numbers of the GPUs, and each track's [`PLACE`].
    pids: HashMap<i64, i64>,
    tids: HashMap<i64, i64>,
    devices: HashMap<i64, i64>,
    tracks: HashMap<i64, [Option<i64>; PLACE.len()]>,
}

/// Where an event was.
struct Site {
    pid: Pid,
    tid: Option<i64>,
    device: i64,
    queue: Option<i64>,
    stream: Option<i64>,
}

impl Set {
    fn table(&self, kind: &str) -> String {
        format!("rocpd_{kind}{}", self.ending)
    }

    fn open(database: &mut Database<'_>, ending: String, host: i64) -> Result<Self, Error> {
        let mut set = Self { ending, host, ..Self::default() };
        let [processes, threads, agents, tracks] =
            ["info_process", "info_thread", "info_agent", "track"].map(|kind| set.table(kind));
        database
            .each(&processes, &["id", "pid"], |row| set.pids.extend(row.integer(0).zip(row.integer(1))))?;
        database.each(&threads, &["id", "tid"], |row| set.tids.extend(row.integer(0).zip(row.integer(1))))?;
        database.each(&agents, &["id", "type_index"], |row| {
            set.devices.extend(row.integer(0).zip(row.integer(1)))
        })?;
        database.each(&tracks, &[&PLACE[..], &["id"]].concat(), |row| {
            set.tracks.extend(row.integer(PLACE.len()).map(|id| (id, row.integers())));
        })?;
        Ok(set)
    }

    fn pid(&self, id: Option<i64>) -> Pid {
        Pid { host: self.host, pid: id.map_or(0, |id| *self.pids.get(&id).unwrap_or(&id)) }
    }

    fn tid(&self, id: Option<i64>) -> Option<i64> {
        id.map(|id| *self.tids.get(&id).unwrap_or(&id))
    }

    fn device(&self, agent: Option<i64>) -> i64 {
        agent.map_or(0, |id| *self.devices.get(&id).unwrap_or(&id))
    }

    /// Reads a table of events, whose `times` are those columns in schema 3. `own` may have the event's, as `e.NAME`.
    fn read(
        &self,
        (database, gathered): (&mut Database<'_>, &mut Gathered),
        (kind, times): (&str, [&str; 2]),
        own: &[&str],
        add: impl Fn(&mut Batch, Event, Site, &Row<'_>) + Sync,
    ) -> Result<(), Error> {
        let [table, events, timestamps] = [kind, "event", "timestamp"].map(|kind| self.table(kind));
        let [start, end] = times.map(|time| match database.has(&table, &format!("{time}_id")) {
            true if database.has(&timestamps, "value") => {
                format!("(SELECT value FROM {} WHERE _rowid_ = t.{time}_id)", quoted(&timestamps))
            }
            _ => time.into(),
        });
        // Work takes only its correlation id from there. Without calls, as in a trace of kernels, a summary needs none.
        let is_of_calls = matches!(kind, "region" | "sample");
        let wants_events = is_of_calls
            || gathered.needs.args
            || gathered.needs.device_details
            || gathered.processes.iter().any(|(pid, process)| pid.host == self.host && process.has_threads());
        let has_events = wants_events && database.has(&table, "event_id") && database.has(&events, "id");
        // rocprofv3 keeps its correlation id in `stack_id`. The column of that name has the user's.
        let mut columns = [&[&start, &end, "e.stack_id", "track_id"], &PLACE[..], own].concat();
        for column in &mut columns {
            let is_lacking = |name| !has_events || !database.has(&events, name);
            if column.strip_prefix("e.").is_some_and(is_lacking) || (*column == "tid" && !is_of_calls) {
                *column = NO_COLUMN;
            }
        }
        let join = format!("LEFT JOIN {} e ON e._rowid_ = t.event_id", quoted(&events));
        gathered.scan(database, (&table, &columns, if has_events { &join } else { "" }), |batch, row| {
            let [start, end, correlation, track, place @ ..] = row.integers::<OWN>();
            let of_track = track.and_then(|id| self.tracks.get(&id)).copied();
            let [pid, tid, agent, queue, stream] = of_track.unwrap_or(place);
            let site =
                Site { pid: self.pid(pid), tid: self.tid(tid), device: self.device(agent), queue, stream };
            add(batch, Event { start, end, correlation, ..Event::default() }, site, row);
        })
    }

    fn read_events(&self, database: &mut Database<'_>, gathered: &mut Gathered) -> Result<(), Error> {
        let strings = database.texts(&self.table("string"), "string")?;
        let has_categories = database.has(&self.table("info_category"), "name");
        let categories = database.texts(&self.table("info_category"), "name")?;
        let categories = if has_categories { &categories } else { &strings };
        let call = |batch: &mut Batch, event, Site { pid, tid, .. }, row: &Row<'_>| {
            let kind = categories.get(row.integer(OWN + 1)).unwrap_or_default();
            let json = row.bytes(OWN + 2).filter(|_| records::is_annotation(kind));
            let extra = json.and_then(|json| serde_json::from_slice::<Extra<'_>>(json).ok());
            let operation = strings.get(row.integer(OWN)).unwrap_or(b"(unnamed)");
            let event = Event { place: tid.map(|tid| (pid, Lane::Thread(tid))), ..event };
            records::call(
                batch,
                kind,
                operation,
                extra.as_ref().map(|extra| extra.message.as_bytes()),
                event,
            );
        };
        // What took no time is a sample.
        for table in [("region", ["start", "end"]), ("sample", ["timestamp"; 2])] {
            self.read((database, gathered), table, &["name_id", "e.category_id", "e.extdata"], call)?;
        }

        let symbols = self.table("info_kernel_symbol");
        let names: [Texts; 2] =
            [database.texts(&symbols, "display_name")?, database.texts(&symbols, "kernel_name")?];
        #[rustfmt::skip]
        let own = [
            "kernel_id",
            "grid_size_x", "grid_size_y", "grid_size_z", "workgroup_size_x", "workgroup_size_y", "workgroup_size_z",
        ];
        let own = &own[..if gathered.needs.args || gathered.needs.device_details { own.len() } else { 1 }];
        self.read(
            (database, gathered),
            ("kernel_dispatch", ["start", "end"]),
            own,
            |batch, event, site, row| {
                let kernel = row.integer(OWN);
                let name =
                    || names.iter().filter_map(|names| names.get(kernel)).find(|name| !name.is_empty());
                let label = batch.label_of(kernel, || (name().map(records::kernel_name), "kernel"));
                let place = records::place(site.pid, site.device, site.stream, site.queue);
                let sizes =
                    || [1, 4].map(|first| std::array::from_fn(|axis| row.integer(OWN + first + axis)));
                records::kernel(batch, label, Event { place, ..event }, sizes);
            },
        )?;

        let own = ["name_id", "src_agent_id", "dst_agent_id", "size"];
        self.read((database, gathered), ("memory_copy", ["start", "end"]), &own, |batch, event, site, row| {
            let direction = strings.get(row.integer(OWN)).unwrap_or_default();
            let devices = [1, 2].map(|column| self.device(row.integer(OWN + column)));
            records::copy(batch, direction, (site.pid, devices, site.stream), event, row.integer(OWN + 3));
        })
    }

    fn read_names(&self, database: &mut Database<'_>, gathered: &mut Gathered) -> Result<(), Error> {
        let (mut hosts, mut models) = (HashMap::default(), HashMap::default());
        database.each(&self.table("info_node"), &["id", "hostname"], |row| {
            hosts.extend(row.integer(0).zip(row.text(1)))
        })?;
        database.each(&self.table("info_agent"), &["type", "type_index", "product_name"], |row| {
            models.extend(row.integer(1).zip(row.text(2)).filter(|_| row.bytes(0) == Some(b"GPU")));
        })?;
        database.each(&self.table("info_process"), &["id", "nid", "command", "environment"], |row| {
            let Some(process) = gathered.processes.get_mut(&self.pid(row.integer(0))) else { return };
            let variables: Value =
                serde_json::from_slice(row.bytes(3).unwrap_or_default()).unwrap_or_default();
            process.rank = RANK_VARIABLES.iter().find_map(|name| variables[name].as_str()?.parse().ok());
            process.host = row.integer(1).and_then(|id| hosts.get(&id)).cloned();
            process.command = row.text(2).unwrap_or_default().split_whitespace().map(String::from).collect();
            process.devices.clone_from(&models);
        })?;
        database.each(&self.table("info_thread"), &["pid", "tid", "name"], |row| {
            if let Some(process) = gathered.processes.get_mut(&self.pid(row.integer(0))) {
                process.lane_names.extend(row.integer(1).map(Lane::Thread).zip(row.text(2)));
            }
        })
    }
}

pub fn load(source: &Source, mut database: Database<'_>, needs: Needs) -> Result<Traces, Error> {
    let (mut gathered, mut joined) = (Gathered::new(needs, "HIP"), BTreeSet::new());
    for (host, ending) in (0..).zip(sets(&database)) {
        let set = Set::open(&mut database, ending, host)?;
        set.read_events(&mut database, &mut gathered)?;
        set.read_names(&mut database, &mut gathered)?;
        joined.insert(set.table("event"));
    }
    let is_description = |table: &str| DESCRIPTIONS.iter().any(|start| table.starts_with(start));
    gathered.finish(source.path(), database.finish(|table| !is_description(table) && !joined.contains(table)))
}
