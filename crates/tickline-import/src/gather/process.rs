//! One process's events, and what its file says of it.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use foldhash::HashMap;
use serde_json::json;
use tickline_trace::model::health::ProcessHealth;
use tickline_trace::model::sink::Point;
use tickline_trace::model::{Catalog, DeviceStream, Error, Header, Interner, NameId, Needs, Role, intern};
use tickline_trace::table::{
    AsyncEdge, Builder, Details, Draft, Lineage, Meaning, Span, StepSpan, Table, push,
};

use super::{Form, Lane, Pid};
use crate::dialect::rows::role_of_category;
use crate::dialect::{STEP, metadata, steps};

#[derive(Default)]
pub struct Process {
    pub events: Builder,
    pub command: Vec<String>,
    pub host: Option<String>,
    pub rank: Option<u32>,
    pub world_size: Option<i64>,
    pub lane_names: HashMap<Lane, String>,
    /// The models, by their numbers.
    pub devices: HashMap<i64, String>,
    pub lanes: Interner<Lane>,
    /// By name.
    is_step: Vec<bool>,
}

impl Lane {
    /// Its pid and tid. A device has a pid of its own, as in our recordings.
    pub(super) fn ids(self, process: Pid, interface: &str) -> (String, String) {
        match self {
            Self::Thread(tid) => (process.pid.to_string(), tid.to_string()),
            Self::Stream { device, stream } => (format!("{interface} device {device}"), stream.to_string()),
            Self::Queue { device, queue } => {
                (format!("{interface} device {device}"), format!("queue {queue}"))
            }
        }
    }
}

struct NamedSteps;

impl Meaning for NamedSteps {
    fn steps(&self, catalog: &Catalog, lanes: &[Vec<Span>]) -> Vec<StepSpan> {
        steps::find(catalog, lanes, &BTreeMap::new())
    }
}

impl Process {
    pub(super) fn name(&mut self, (bytes, category): &(Vec<u8>, String)) -> NameId {
        let name = String::from_utf8_lossy(bytes);
        if name.as_bytes() != bytes {
            self.events
                .health
                .note("names_repaired", "bytes in names that are no UTF-8 were replaced with U+FFFD");
        }
        NameId(intern(&mut self.events.names, (name.to_string(), category.clone()), || {
            self.is_step.push(name.starts_with(STEP));
            None
        }))
    }

    /// A name that is in both categories stays in the old one.
    pub fn rename_category(&mut self, old: &str, new: &str) {
        let names = &mut self.events.names;
        for place in 0..names.len() {
            let (name, category) = &names.keys()[place];
            if category == old {
                let _ = names.replace_index(place, (name.clone(), new.into()));
            }
        }
    }

    #[inline]
    pub(super) fn add(&mut self, form: Form, span: Span, at: Point) -> Result<(), Error> {
        let (events, event) = (&mut self.events, span.event);
        match form {
            // Steps are looked for only among the ranges in memory.
            Form::Scoped if self.is_step[at.name.0 as usize] => {
                Ok(push(&mut events.lanes[at.thread.0 as usize].spans, span)?)
            }
            Form::Scoped => events.shelved.add_range(at.thread, span),
            Form::Mark => events.shelved.add_mark(at, event),
            Form::Unscoped => {
                let begin = AsyncEdge { at, id: event.into(), event, is_begin: true };
                push(&mut events.async_edges, begin)?;
                if span.end != Span::OPEN {
                    let end = AsyncEdge { at: Point { time: span.end, ..at }, is_begin: false, ..begin };
                    push(&mut events.async_edges, end)?;
                }
                Ok(())
            }
        }
    }

    pub fn has_threads(&self) -> bool {
        self.lanes.keys().any(|lane| matches!(lane, Lane::Thread(_)))
    }

    pub(super) fn has_work(&self) -> bool {
        self.lanes.keys().any(|lane| !matches!(lane, Lane::Thread(_)))
    }

    pub(super) fn has_ranges(&self) -> bool {
        self.events.names.keys().any(|(_, category)| !matches!(category.as_str(), "overhead" | "osrt"))
    }

    /// The header is left to be labelled.
    pub(super) fn finish(
        mut self,
        (pid, path): (Pid, &Path),
        needs: Needs,
        details: Arc<Details>,
        lineage: Lineage,
    ) -> (Header, Table) {
        let mut draft = Draft::new(self.events, needs);
        for name in &mut draft.catalog.names {
            name.role = role_of_category(&name.category).unwrap_or(Role::Host);
        }
        let program = self.command.first().and_then(|path| path.rsplit('/').next()).unwrap_or_default();
        for (thread, lane) in draft.catalog.threads.iter_mut().zip(self.lanes.keys()) {
            let given = self.lane_names.remove(lane);
            let (device, name) = match *lane {
                Lane::Thread(_) => {
                    (thread.process_name, thread.name) = (program.into(), given.unwrap_or_default());
                    continue;
                }
                Lane::Stream { device, stream } => (device, format!("stream {stream}")),
                Lane::Queue { device, .. } => (device, thread.tid.clone()),
            };
            let device_name = self.devices.get(&device).cloned().unwrap_or_default();
            (thread.process_name, thread.name) = (thread.pid.clone(), given.unwrap_or(name));
            thread.stream = Some(DeviceStream { device, device_name, stream: thread.tid.clone() });
        }
        let (mut metadata, rank) = (metadata::properties(&draft.catalog), self.rank);
        metadata.extend(self.host.as_ref().map(|host| ("host_name".into(), json!(host))));
        metadata.extend(
            rank.map(|rank| {
                ("distributedInfo".into(), json!({ "rank": rank, "world_size": self.world_size }))
            }),
        );
        draft.health.processes.push(ProcessHealth {
            pid: Some(pid.pid).filter(|&pid| pid != 0),
            host: self.host,
            command: self.command,
            rank,
            path: path.display().to_string(),
            ..ProcessHealth::default()
        });
        let (header, table) = draft.finish(&NamedSteps, details, lineage);
        (Header { rank, metadata, ..header }, table)
    }
}
