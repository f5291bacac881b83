//! Makes a trace of each process in a file of a device's vendor.
//!
//! Each process numbers its launches and streams for itself, so they make sense only apart. Cores read records into
//! [`Batch`]es, which are taken in the file's order.

mod annotations;
mod batch;
mod process;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

pub use batch::{Batch, Event, Form, Label, Lane, Pid, Place};
use foldhash::HashMap;
pub use process::Process;
use rayon::prelude::*;
use tickline_trace::model::health::Health;
use tickline_trace::model::sink::Point;
use tickline_trace::model::{Args, Error, Header, Needs, Ns, ThreadId, intern};
use tickline_trace::table::{Details, Lineage, Span, Table};

use crate::dialect::metadata;
use crate::intake::{add_shape, conclude, file_label, new_details};
use crate::sqlite::{Database, Row};

pub type Traces = Vec<(Header, Table)>;

/// The variables in which launchers give a rank, the most telling first.
pub const RANK_VARIABLES: [&str; 6] =
    ["RANK", "RANK_ID", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"];

pub struct Gathered {
    pub needs: Needs,
    pub processes: BTreeMap<Pid, Process>,
    /// The Unix time that the times count from, or zero.
    pub base: Ns,
    /// That of the file, which holds if just one of its processes can be meant.
    pub rank: Option<u32>,
    /// The interface whose devices they are.
    interface: &'static str,
    details: Details,
    events: u32,
    invalid: u64,
}

impl Gathered {
    pub fn new(needs: Needs, interface: &'static str) -> Self {
        let details = new_details(needs);
        Self {
            needs,
            processes: BTreeMap::new(),
            base: 0,
            rank: None,
            interface,
            details,
            events: 0,
            invalid: 0,
        }
    }

    pub fn lane(&mut self, (pid, lane): Place) -> (&mut Process, ThreadId) {
        let process = self.processes.entry(pid).or_default();
        let thread = ThreadId(intern(&mut process.lanes, lane, || ()));
        process.events.lanes.entry(lane.ids(pid, self.interface)).or_default();
        (process, thread)
    }

    /// Takes what `add` makes of each row of a table.
    pub fn scan(
        &mut self,
        database: &mut Database<'_>,
        query: (&str, &[&str], &str),
        add: impl Fn(&mut Batch, &Row<'_>) + Sync,
    ) -> Result<(), Error> {
        let needs = self.needs;
        database.scan(query, || Batch::new(needs), add, |batch| self.take(batch))
    }

    pub fn take(&mut self, batch: Batch) -> Result<(), Error> {
        self.invalid += batch.invalid;
        let threads = Vec::from_iter(batch.places.keys().map(|&place| (place.0, self.lane(place).1)));
        let (mut names, mut details) = (HashMap::default(), batch.details.into_iter());
        // By label, its name in the process that had it last. Most batches have one process.
        let mut latest = vec![None; batch.labels.len()];
        for items in batch.items.chunk_by(|a, b| a.place == b.place) {
            let (pid, thread) = threads[items[0].place as usize];
            let process = self.processes.get_mut(&pid).expect("it was added with its lane");
            for item in items {
                let Some(event) =
                    self.events.checked_add(1).map(|next| std::mem::replace(&mut self.events, next))
                else {
                    self.invalid += 1;
                    continue;
                };
                if let Some((json, shape, cost)) = item.has_details.then(|| details.next()).flatten() {
                    add_shape(&mut self.details, event, shape);
                    cost.into_iter().for_each(|cost| self.details.add_cost(event, cost));
                    self.details.args.iter_mut().try_for_each(|args| args.add(event, &json))?;
                }
                let label = || process.name(&batch.labels.keys()[item.label.0 as usize]);
                let name = match &mut latest[item.label.0 as usize] {
                    &mut Some((known, name)) if known == pid => name,
                    other => other.insert((pid, *names.entry((pid, item.label.0)).or_insert_with(label))).1,
                };
                let at = Point { name, thread, time: item.start };
                process.add(
                    item.form,
                    Span::new(at, item.end, item.correlation.map(u64::from), event),
                    at,
                )?;
            }
        }
        Ok(())
    }

    /// `health` is that of the file.
    pub fn finish(mut self, path: &Path, mut health: Health) -> Result<Traces, Error> {
        let ends_early = !health.complete;
        health.dropped += self.invalid;
        health.lose_counted(
            "invalid_events",
            self.invalid,
            "records without a thread or a possible time were dropped",
        );
        if self.processes.is_empty() {
            self.processes.insert(Pid::default(), Process::default());
        }
        self.give_rank(path);
        let is_alone = self.processes.len() == 1;
        let (details, needs, base) = (Arc::new(self.details), self.needs, self.base);
        let trace = |(place, (pid, process)): (usize, (Pid, Process))| {
            let lineage = Lineage { base, ends_early, ..Lineage::default() };
            let (mut header, table) = process.finish((pid, path), needs, details.clone(), lineage);
            header.label = match header.rank {
                Some(rank) => format!("rank {rank}"),
                None if is_alone => file_label(path),
                None if pid.pid == 0 => format!("process {place}"),
                None => format!("pid {}", pid.pid),
            };
            (header, table)
        };
        let mut traces: Traces =
            Vec::from_iter(self.processes).into_par_iter().enumerate().map(trace).collect();
        let origin = traces.iter().map(|(header, _)| header.origin).min().unwrap_or(0);
        traces.iter_mut().for_each(|(header, _)| header.origin = origin);
        conclude(path, traces, health, None)
    }

    fn give_rank(&mut self, path: &Path) {
        let any_has_work = self.processes.values().any(Process::has_work);
        let may_be_meant =
            |process: &&mut Process| if any_has_work { process.has_work() } else { process.has_ranges() };
        if let [process] = &mut Vec::from_iter(self.processes.values_mut().filter(may_be_meant))[..] {
            process.rank = process.rank.or(self.rank).or(metadata::rank(&Args::new(), path));
        }
    }
}
