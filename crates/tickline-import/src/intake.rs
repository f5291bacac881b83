//! Fills a table from events that come one at a time, with arguments that are decoded already.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use indexmap::Equivalent;
use tickline_trace::model::cost::Cost;
use tickline_trace::model::health::Health;
use tickline_trace::model::{Args, Error, Header, NameId, Needs, ThreadId, intern};
use tickline_trace::table::{ArgsFile, Builder, Details, Draft, Lineage, Table, Track};

use crate::dialect::inputs;
use crate::dialect::rows::Rows;

/// Most traces have fewer arguments, and need no temporary folder.
const HELD_ARGS_BYTES: usize = 8 << 20;

pub struct Intake {
    pub needs: Needs,
    pub table: Builder,
    /// The step numbers that events have as arguments, by event.
    pub step_numbers: BTreeMap<u32, u32>,
    details: Details,
    events: u32,
}

#[derive(Hash)]
struct Borrowed<'a>(&'a str, &'a str);

impl Equivalent<(String, String)> for Borrowed<'_> {
    fn equivalent(&self, known: &(String, String)) -> bool {
        self.0 == known.0 && is_same_category(self.1, &known.1)
    }
}

/// Most names have no category, and `memcmp` is slow on the dangling pointer of an empty text.
#[inline]
pub fn is_same_category(a: &str, b: &str) -> bool {
    if a.is_empty() { b.is_empty() } else { a == b }
}

impl Intake {
    pub fn new(needs: Needs) -> Self {
        let details = new_details(needs);
        Self { needs, table: Builder::default(), step_numbers: BTreeMap::new(), details, events: 0 }
    }

    #[inline]
    pub fn name(&mut self, name: &str, category: &str) -> NameId {
        let names = &mut self.table.names;
        let known = names.get_index_of(&Borrowed(name, category));
        NameId(known.unwrap_or_else(|| names.insert_full((name.into(), category.into()), None).0) as u32)
    }

    pub fn lane(&mut self, pid: &str, tid: &str) -> ThreadId {
        ThreadId(intern(&mut self.table.lanes, (pid.into(), tid.into()), Track::default))
    }

    /// Names a thread, or without a `tid` its process. An empty name changes nothing.
    pub fn label(&mut self, pid: &str, tid: Option<&str>, name: &str) {
        self.table
            .labels
            .extend((!name.is_empty()).then(|| ((pid.into(), tid.map(String::from)), name.into())));
    }

    /// The number of a new event. Past the last number, events share it and have no arguments.
    #[inline]
    pub fn next_event(&mut self) -> u32 {
        self.events = self.events.saturating_add(1);
        self.events
    }

    /// Keeps what is needed of the arguments of an event, which comes after all that have some so far.
    pub fn describe(&mut self, event: u32, args: &Args) -> Result<(), Error> {
        let details = &mut self.details;
        if args.is_empty() || event == u32::MAX {
            return Ok(());
        }
        add_shape(details, event, self.needs.shapes.then(|| inputs::shapes_in(args)).flatten());
        let Some(file) = &mut details.args else { return Ok(()) };
        file.add(event, &serde_json::to_vec(args).expect("JSON values have text keys"))
    }

    /// The same for its cost.
    pub fn add_cost(&mut self, event: u32, cost: Cost) {
        if self.needs.costs && event != u32::MAX {
            self.details.add_cost(event, cost);
        }
    }

    /// `classify` gives the names their roles.
    pub fn finish(self, lineage: Lineage, classify: impl FnOnce(&mut Draft)) -> (Header, Table) {
        let mut draft = Draft::new(self.table, self.needs);
        classify(&mut draft);
        draft.finish(&Rows { step_numbers: &self.step_numbers }, Arc::new(self.details), lineage)
    }
}

/// Its arguments are JSON.
pub fn new_details(needs: Needs) -> Details {
    let decode = |json: &[u8]| serde_json::from_slice(json).ok();
    let args = needs.keeps_args().then(|| ArgsFile::new(decode, HELD_ARGS_BYTES));
    Details::new(args)
}

/// `event` comes after all that have a shape so far.
pub fn add_shape(details: &mut Details, event: u32, shape: Option<String>) {
    if let Some(shape) = shape {
        details.shape_of.resize(event as usize, None);
        details.shape_of.push(Some(intern(&mut details.shapes, shape, || ())));
    }
}

pub fn file_label(path: &Path) -> String {
    path.file_name().unwrap_or(path.as_os_str()).display().to_string()
}

/// Gives the `traces` of a file what it lacks as a whole. If `stop` has come before any event, that is the error.
pub fn conclude(
    path: &Path,
    mut traces: Vec<(Header, Table)>,
    mut health: Health,
    stop: Option<Error>,
) -> Result<Vec<(Header, Table)>, Error> {
    let is_empty =
        traces.iter().all(|(header, _)| header.catalog.threads.is_empty() && header.steps.is_empty());
    match stop {
        Some(error) if is_empty => return Err(error),
        Some(error) => {
            health.lose("damaged_protobuf", format!("{error}; what is whole before that was read"))
        }
        None if is_empty => health.note("no_events", format!("{} holds no events", path.display())),
        None => {}
    }
    // Any of them may be left out as a repeat, so each has to show a loss.
    if !health.complete && traces.len() > 1 {
        let text = format!("any of the traces in {} may lack events", path.display());
        traces.iter_mut().for_each(|(header, _)| header.health.lose("merged_file_incomplete", &text));
    }
    // One that has only samples is not read by every analysis.
    let first =
        traces.iter_mut().min_by_key(|(_, table)| table.sampling.as_ref().is_some_and(|its| its.is_alone));
    first.into_iter().for_each(|(header, _)| header.health.merge(std::mem::take(&mut health)));
    Ok(traces)
}
