//! NVTX ranges and marks. Their category is their domain's name, as in our recordings.

use serde_json::{Value, json};
use tickline_trace::model::{Error, Ns};

use super::{Export, thread_of};
use crate::dialect::rows::role_of_category;
use crate::gather::{Batch, Event, Form, Place};
use crate::source::Texts;
use crate::sqlite::Row;

const COLUMNS: [&str; 7] = ["start", "end", "globalTid", "eventType", "domainId", "text", "textId"];
/// After the category, at most one of them has a value.
const FOR_ARGS: [&str; 8] = [
    "category",
    "uint64Value",
    "int64Value",
    "doubleValue",
    "uint32Value",
    "int32Value",
    "floatValue",
    "jsonText",
];

// From `ENUM_NSYS_EVENT_TYPE`. The second of two is for a range that was imported from a text file.
const MARKS: [i64; 2] = [34, 65];
const PUSHES: [i64; 2] = [59, 70];
const STARTS: [i64; 2] = [60, 71];
const THREAD_NAME: i64 = 39;
const DOMAIN: i64 = 75;
/// The rows that name a category, a file or a part of CUDA, or end a domain.
const OTHER_NAMES: [i64; 9] = [33, 64, 72, 73, 74, 76, 97, 98, 99];

/// When the capture started and stopped, on the system's clock.
#[derive(Clone, Copy, Default)]
struct Capture(Option<(Ns, Ns)>);

impl Capture {
    /// Nsight Systems ends a range that is still open at a reading of the system's clock, although times count
    /// from the capture's start. The start of a pushed one is such a reading too.
    fn repaired(self, event: Event) -> Event {
        let (Some((started, stopped)), Some(start), Some(end)) = (self.0, event.start, event.end) else {
            return Event { end: event.end.or(Event::NEVER), ..event };
        };
        let is_reading =
            |time| (started..=stopped).contains(&time) && time / 2 > stopped.saturating_sub(started);
        match event.form {
            Form::Unscoped if end == stopped && started > 0 => Event { end: Event::NEVER, ..event },
            Form::Scoped if is_reading(start) && is_reading(end) => {
                Event { start: Some(start.saturating_sub(started)), end: Event::NEVER, ..event }
            }
            _ => event,
        }
    }
}

#[derive(Default)]
struct Part {
    batch: Batch,
    /// The latest domain's id, and its category until its name is known.
    domain: (i64, String),
    /// What was named by whom: a domain with this id, or else the thread.
    names: Vec<(Place, Option<i64>, String)>,
    unknown: u64,
}

fn unnamed_domain(id: i64) -> String {
    if id == 0 { String::new() } else { format!("domain {id}") }
}

impl Part {
    #[inline]
    fn add(&mut self, row: &Row<'_>, strings: &Texts, shift: Ns, capture: Capture) {
        let [start, end, thread, kind, domain] = row.integers();
        let (place, kind, domain) = (thread.map(thread_of), kind.unwrap_or(PUSHES[0]), domain.unwrap_or(0));
        let text = row.bytes(5).or_else(|| strings.get(row.integer(6))).unwrap_or(b"(unnamed)");
        let form = match kind {
            _ if PUSHES.contains(&kind) => Form::Scoped,
            _ if STARTS.contains(&kind) => Form::Unscoped,
            _ if MARKS.contains(&kind) => Form::Mark,
            THREAD_NAME | DOMAIN => {
                let named =
                    |place| (place, (kind == DOMAIN).then_some(domain), String::from_utf8_lossy(text).into());
                return self.names.extend(place.map(named));
            }
            _ => return self.unknown += u64::from(!OTHER_NAMES.contains(&kind)),
        };
        if domain != self.domain.0 {
            self.domain = (domain, unnamed_domain(domain));
        }
        let [start, end] = [start, end].map(|time| Some(time?.saturating_sub(shift)));
        let event = capture.repaired(Event { place, start, end, form, correlation: None });
        self.batch.annotate(text, &self.domain.1, event, || {
            let mut values = (COLUMNS.len()..).take(FOR_ARGS.len()).map(|column| row.value(column));
            let category = values.next().filter(|category| category != 0);
            json!({ "category": category, "payload": values.find(|value: &Value| !value.is_null()) })
        });
    }
}

pub fn read(export: &mut Export<'_>, strings: &Texts) -> Result<(), Error> {
    let (mut capture, mut names, mut unknown) = (Capture::default(), Vec::new(), 0);
    export.database.each("ANALYSIS_DETAILS", &["startTime", "stopTime"], |row| {
        capture = Capture(row.integer(0).zip(row.integer(1)));
    })?;
    let (columns, needs, shift) = (export.columns(&COLUMNS, &FOR_ARGS), export.gathered.needs, export.shift);
    export.database.scan(
        ("NVTX_EVENTS", &columns, ""),
        || Part { batch: Batch::new(needs), ..Part::default() },
        |part, row| part.add(row, strings, shift, capture),
        |mut part| {
            names.append(&mut part.names);
            unknown += part.unknown;
            export.gathered.take(part.batch)
        },
    )?;
    for ((pid, lane), domain, name) in names {
        let Some(process) = export.gathered.processes.get_mut(&pid) else { continue };
        match domain {
            // A domain must not pass for the device's work.
            Some(id) if role_of_category(&name).is_some() => {
                process.rename_category(&unnamed_domain(id), &format!("{name} (NVTX)"));
            }
            Some(0) => {}
            Some(id) => process.rename_category(&unnamed_domain(id), &name),
            None => drop(process.lane_names.insert(lane, name)),
        }
    }
    export.database.health.note_counted(
        "records_not_read",
        unknown,
        "NVTX events of other types are not read",
    );
    Ok(())
}
