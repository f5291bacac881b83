//! Makes traces of what was stored, once the file has ended and all its names and keys are known.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use rayon::prelude::*;
use serde_json::{Value, json};
use tickline_trace::model::health::ProcessHealth;
use tickline_trace::model::wording::quoted;
use tickline_trace::model::{Args, Catalog, Header, Needs};
use tickline_trace::table::{Builder, Details, Draft, Lineage, Provenance, Span, Table};

use super::merged::{self, Member};
use super::store::{Damage, Store};
use super::{declared, value};
use crate::dialect::rows::{self, Rows};
use crate::dialect::{implausible, metadata};
use crate::intake::file_label;

/// What holds for all traces of a file.
struct File<'a> {
    path: &'a Path,
    needs: Needs,
    ends_early: bool,
    is_merged: bool,
    metadata: Args,
    step_numbers: BTreeMap<u32, u32>,
    details: Arc<Details>,
}

/// The file's trace, or those that it was merged from.
pub fn traces(path: &Path, mut store: Store) -> Vec<(Header, Table)> {
    let mut metadata = decode_members(&mut store);
    report(path, &mut store, &metadata);
    let mut exported = Provenance::take(&mut metadata);
    let mut file = File {
        path,
        needs: store.needs,
        ends_early: store.ends_early,
        is_merged: false,
        metadata,
        step_numbers: std::mem::take(&mut store.step_numbers),
        details: Arc::new(store.details),
    };
    let Some(mut parts) = merged::take_apart(&mut store.table, &mut exported) else {
        let metadata = std::mem::take(&mut file.metadata);
        let label = file_label(path);
        let (rank, provenance) =
            (metadata::rank(&metadata, path), exported.pop().filter(|_| exported.is_empty()));
        return vec![file.trace(store.table, metadata, Member { label, rank, provenance })];
    };
    file.is_merged = true;
    if let Some(Value::Array(devices)) = file.metadata.get_mut("deviceProperties") {
        // SGLang joins these lists too, and every trace gets a copy.
        let mut ids = foldhash::HashSet::default();
        devices.retain(|device| ids.insert(device["id"].to_string()));
    }
    // Any of them may be left out as a repeat, so each has to show a loss.
    if !store.table.health.complete && parts.len() > 1 {
        let text = format!("any of the traces in {} may lack events", path.display());
        parts.iter_mut().for_each(|(_, part)| part.health.lose("merged_file_incomplete", &text));
    }
    parts[0].1.health.merge(store.table.health);
    let trace = |(member, part): (Member, Builder)| file.trace(part, file.metadata_for(&member), member);
    let mut traces: Vec<_> = parts.into_par_iter().map(trace).collect();
    let with_events =
        traces.iter().map(|(header, _)| header).filter(|trace| !trace.catalog.threads.is_empty());
    let origin = with_events.map(|trace| trace.origin).min().unwrap_or(0);
    traces.iter_mut().for_each(|(header, _)| header.origin = origin);
    traces
}

impl File<'_> {
    /// A merged file has the `distributedInfo` of its first member.
    fn metadata_for(&self, member: &Member) -> Args {
        let mut metadata = self.metadata.clone();
        if let Some(Value::Object(job)) = metadata.get_mut("distributedInfo") {
            job.insert("rank".into(), json!(member.rank));
        }
        metadata
    }

    fn trace(
        &self,
        events: Builder,
        metadata: Args,
        Member { label, rank, provenance }: Member,
    ) -> (Header, Table) {
        let mut draft = Draft::new(events, self.needs);
        let rows = rows::classify(&mut draft, &metadata);
        implausible::leave_out(&mut draft.lanes, &rows, &draft.catalog, &mut draft.health);
        draft.health.processes.push(process(self.path, rank, &draft.catalog, &draft.lanes, &metadata));
        let seat = provenance.as_ref().and_then(|ours| ours.seat);
        // Our own label also names the attempt.
        let label = rank.filter(|_| seat.is_none()).map_or(label, |rank| format!("rank {rank}"));
        let base = metadata::base_time(&metadata).unwrap_or(0);
        let lineage =
            Lineage { base, is_from_merge: self.is_merged, ends_early: self.ends_early, provenance };
        let meaning = Rows { step_numbers: &self.step_numbers };
        let (header, table) = draft.finish(&meaning, self.details.clone(), lineage);
        (Header { label, rank, seat, metadata, ..header }, table)
    }
}

fn decode_members(store: &mut Store) -> Args {
    let mut metadata = Args::new();
    for (key, json) in std::mem::take(&mut store.members) {
        match value::decode(&json) {
            Some(value) => drop(metadata.insert(key, value)),
            None => store.table.health.note(
                "metadata_left_out",
                format!("{} is no valid JSON or too large, so it was left out", quoted(&key)),
            ),
        }
    }
    metadata
}

fn process(
    path: &Path,
    rank: Option<u32>,
    catalog: &Catalog,
    lanes: &[Vec<Span>],
    metadata: &Args,
) -> ProcessHealth {
    let on_host = catalog.threads.iter().zip(lanes).filter(|(thread, _)| thread.stream.is_none());
    ProcessHealth {
        pid: on_host.max_by_key(|(_, spans)| spans.len()).and_then(|(thread, _)| thread.pid.parse().ok()),
        host: metadata.get("host_name").and_then(|host| host.as_str()).map(String::from),
        rank,
        path: path.display().to_string(),
        ..ProcessHealth::default()
    }
}

/// Tells what the file as a whole lacks.
fn report(path: &Path, store: &mut Store, metadata: &Args) {
    let (losses, path) = (declared::losses(path, store, metadata), path.display());
    let health = &mut store.table.health;
    if let Damage { places, bytes, first_at: Some(first_at) } = store.damage {
        health.dropped += places;
        let text = format!(
            "{path} has {bytes} bytes that are no JSON, the first at byte {first_at}; places skipped"
        );
        health.lose_counted("damaged_json", places, &text);
    }
    losses.iter().for_each(|loss| health.lose("producer_lost_events", format!("{path} {loss}")));
    if store.locale.is_in_doubt() {
        health.note(
            "decimal_commas_assumed",
            format!("the commas in numbers such as 1,234 in {path} were taken for decimal signs"),
        );
    }
    if store.events == 0 {
        health.note("no_events", format!("{path} holds no events"));
    }
}
