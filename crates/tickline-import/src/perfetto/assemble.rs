//! Makes a trace of a part: finds the row of each track, and pairs its begins and ends.

use std::collections::BTreeMap;
use std::path::Path;

use foldhash::HashMap;
use tickline_trace::model::health::{Health, ProcessHealth};
use tickline_trace::model::sink::Point;
use tickline_trace::model::{Args, Error, Header, Interner, Step, ThreadId, cancel};
use tickline_trace::table::{AsyncEdge, Draft, FlowEdge, FlowPart, Lineage, Provenance, Span, Table, push};

use super::messages::CounterDescriptor;
use super::own::{Ending, Holds};
use super::tracks::{Key, List, Own, Part, Track, UNNAMED};
use crate::dialect::rows;
use crate::dialect::{STEP, STEPS_ROW, metadata};
use crate::intake::{self, Intake};

/// How many parents of a track are followed. They may lead in a circle.
const MAX_DEPTH: usize = 64;

/// What becomes of a track's slices.
#[derive(Clone, Copy)]
enum Place {
    Nowhere,
    Steps,
    Scoped { row: ThreadId, is_of_steps: bool },
    Unscoped(ThreadId),
}

impl Place {
    fn row(self) -> Option<ThreadId> {
        if let Self::Scoped { row, .. } | Self::Unscoped(row) = self { Some(row) } else { None }
    }
}

impl Part {
    /// The pid and tid that a track or the nearest of its parents has.
    pub fn ids_of(&self, track: ThreadId) -> (Option<i32>, Option<i64>) {
        let parent = |track: &&Track| self.tracks.get(&Key::Uuid(track.parent)).filter(|_| track.parent != 0);
        let mut upwards = std::iter::successors(Some(&self.tracks[track.0 as usize]), parent).take(MAX_DEPTH);
        upwards.find(|track| track.pid.is_some()).map_or((None, None), |track| (track.pid, track.tid))
    }

    /// None if it has no events. `machine` is given if the file has several.
    pub fn finish(
        self,
        path: &Path,
        machine: Option<u32>,
        base: i64,
        ends_early: bool,
    ) -> Result<Option<(Header, Table)>, Error> {
        let has_events = self.tracks.values().any(|track| track.has_events);
        (has_events || !self.intake.table.samples.all.is_empty())
            .then(|| self.into_trace(path, machine, base, ends_early))
            .transpose()
    }

    pub fn into_trace(
        mut self,
        path: &Path,
        machine: Option<u32>,
        base: i64,
        ends_early: bool,
    ) -> Result<(Header, Table), Error> {
        let (places, mut steps) = (self.find_places(), Vec::new());
        let table = &mut self.intake.table;
        let put_on_row =
            |at: &mut Point| places[at.thread.0 as usize].row().map(|row| at.thread = row).is_some();
        table.async_edges.retain_mut(|edge| put_on_row(&mut edge.at));
        table.flow_edges.retain_mut(|edge| put_on_row(&mut edge.at));
        let own_rows = || self.own.iter().flat_map(|own| own.rows.values());
        let streams = Vec::from_iter(own_rows().map(|row| row.thread.stream.is_some()));
        start_flows(&mut table.flow_edges, &streams);
        self.shelf.seal();
        for (track, &place) in (0..).map(ThreadId).zip(&places) {
            self.move_ranges(track, place, &mut steps)?;
            place.row().map(|row| self.move_points(track, row)).transpose()?;
        }
        self.shelf.check()?;
        let Self { intake, shelf, commands, own, .. } = self;
        drop(shelf);
        let lineage = Lineage { base, ends_early, ..Lineage::default() };
        let (mut header, table) = match own {
            Some(own) => restored(intake, own, steps, lineage),
            None => foreign(intake, commands, path, machine, lineage),
        };
        header.health.processes.iter_mut().for_each(|process| process.path = path.display().to_string());
        Ok((Header { path: Some(path.display().to_string()), ..header }, table))
    }

    fn find_places(&mut self) -> Vec<Place> {
        let Self { intake, own, .. } = self;
        let own_rows: HashMap<u32, (ThreadId, bool)> = (own.iter().flat_map(|own| &own.rows))
            .map(|(&number, row)| {
                (number, (intake.lane("", &number.to_string()), row.thread.name == STEPS_ROW))
            })
            .collect();
        let mut namesakes = HashMap::<(u64, &str), u32>::default();
        for track in self.tracks.values().filter(|track| track.has_events) {
            *namesakes.entry((track.parent, &track.name)).or_default() += 1;
        }
        let mut places = Vec::new();
        for (number, (&key, track)) in (0..).map(ThreadId).zip(&self.tracks) {
            let (pid, tid) = self.ids_of(number);
            let (pid, intake) = (pid.unwrap_or(0).to_string(), &mut self.intake);
            // A program makes a track without a name of its own for each thing that is in flight.
            let is_anonymous = || {
                track.is_described && (track.name.is_empty() || namesakes[&(track.parent, &*track.name)] > 1)
            };
            let own =
                track.own.map(|(holds, number)| (holds, number.and_then(|number| own_rows.get(&number))));
            let is_of_steps = track.name == STEPS_ROW;
            places.push(match (own, key) {
                _ if !track.has_events => Place::Nowhere,
                (Some((Holds::Steps, _)), _) => Place::Steps,
                (Some((Holds::Unscoped, Some(&(row, _)))), _) => Place::Unscoped(row),
                (Some((_, Some(&(row, is_of_steps)))), _) => Place::Scoped { row, is_of_steps },
                (_, Key::Uuid(uuid)) if track.pid.is_none() && track.counter.is_none() && !is_anonymous() => {
                    intake.label(&pid, Some(&uuid.to_string()), &track.name);
                    Place::Scoped { row: intake.lane(&pid, &uuid.to_string()), is_of_steps }
                }
                _ => {
                    let tid = tid.unwrap_or(0).to_string();
                    if track.tid.is_some() && !track.name.is_empty() {
                        intake
                            .table
                            .labels
                            .entry((pid.clone(), Some(tid.clone())))
                            .or_insert_with(|| track.name.clone());
                    }
                    let row = intake.lane(&pid, &tid);
                    if track.pid.is_some() {
                        Place::Scoped { row, is_of_steps }
                    } else {
                        Place::Unscoped(row)
                    }
                }
            });
        }
        places
    }

    /// An end closes the innermost open slice of its track, whatever its name.
    fn move_ranges(&mut self, track: ThreadId, place: Place, steps: &mut Vec<Step>) -> Result<(), Error> {
        let Self { intake: Intake { table, step_numbers, .. }, shelf, .. } = self;
        // Steps, and the ranges that a flow leads to, are looked for only among those in memory.
        let holds_all = !table.flow_edges.is_empty();
        let (mut open, mut unmatched_ends, mut ends) = (Vec::<Span>::new(), 0, Vec::new());
        let mut add = |span: Span| -> Result<(), Error> {
            let (name, event) = (&table.names.keys()[span.name.0 as usize].0, span.event);
            match place {
                Place::Nowhere => {}
                Place::Steps => steps.extend(step(name, &span)),
                Place::Unscoped(thread) => {
                    let at = Point { name: span.name, thread, time: span.start };
                    let begin = AsyncEdge { at, id: event.into(), event, is_begin: true };
                    let end = AsyncEdge { at: Point { time: span.end, ..at }, is_begin: false, ..begin };
                    push(&mut table.async_edges, begin)?;
                    (span.end != Span::OPEN).then(|| push(&mut table.async_edges, end)).transpose()?;
                }
                Place::Scoped { row, is_of_steps }
                    if holds_all
                        || is_of_steps
                        || name.starts_with(STEP)
                        || step_numbers.contains_key(&event) =>
                {
                    push(&mut table.lanes[row.0 as usize].spans, span)?;
                }
                Place::Scoped { row, .. } => table.shelved.add_range(row, span)?,
            }
            Ok(())
        };
        for (index, edge) in (0..).zip(shelf.read(List::Edges.of(track))) {
            cancel::check_at(index)?;
            if edge.name != UNNAMED {
                push(&mut open, edge)?;
            } else if let Some(mut span) = open.pop() {
                span.end = edge.start;
                ends.extend(edge.correlation().map(|_| (span.event, edge.event)));
                add(span)?;
            } else {
                unmatched_ends += 1;
            }
        }
        open.iter_mut().for_each(|span| span.end = Span::OPEN);
        open.into_iter().chain(shelf.read(List::Whole.of(track))).try_for_each(add)?;
        table.health.unmatched_ends += unmatched_ends;
        table.ends.extend(ends);
        Ok(())
    }

    fn move_points(&mut self, number: ThreadId, thread: ThreadId) -> Result<(), Error> {
        let Self { intake, shelf, tracks, .. } = self;
        let track = &tracks[number.0 as usize];
        for mark in shelf.read(List::Marks.of(number)) {
            intake.table.shelved.add_mark(Point { name: mark.name, thread, time: mark.start }, mark.event)?;
        }
        let (counter, mut own_name) = (track.counter.clone().unwrap_or_default(), None);
        let unit = if counter.unit_multiplier == 0 { 1.0 } else { counter.unit_multiplier as f64 };
        for sample in shelf.read(List::Counters.of(number)) {
            let of_track = || intake.name(counter_name(track, &counter), &counter.categories.join(","));
            let name =
                if sample.name == UNNAMED { *own_name.get_or_insert_with(of_track) } else { sample.name };
            let (at, table) = (Point { name, thread, time: sample.start }, &mut intake.table);
            match sample
                .correlation()
                .map(|bits| f64::from_bits(bits) * unit)
                .filter(|value| value.is_finite())
            {
                Some(value) => table.shelved.add_counter(at, value, sample.event)?,
                None => table.health.note_counted(
                    "counter_not_finite",
                    1,
                    "counter values that are no finite number were left out",
                ),
            }
        }
        Ok(())
    }
}

fn counter_name<'a>(track: &'a Track, counter: &CounterDescriptor) -> &'a str {
    match (track.name.as_str(), counter.r#type) {
        ("", CounterDescriptor::THREAD_TIME_NS) => "thread_time",
        ("", CounterDescriptor::THREAD_INSTRUCTION_COUNT) => "thread_instruction_count",
        (name, _) => name,
    }
}

/// The step that our export calls `step 3`, or `step 3 of epoch 1`.
fn step(name: &str, span: &Span) -> Option<Step> {
    let id = name.strip_prefix("step ").filter(|_| span.end != Span::OPEN)?;
    let (number, epoch) = id.split_once(" of epoch ").unwrap_or((id, "0"));
    Some(Step { epoch: epoch.parse().ok()?, number: number.parse().ok()?, start: span.start, end: span.end })
}

/// A flow starts at the first slice with its id, and again after one that has ended it. In our own export, of which
/// `streams` tells each row's kind, one to a device starts on the host whatever the clocks say.
fn start_flows(edges: &mut [FlowEdge], streams: &[bool]) {
    let is_on_device = |edge: &FlowEdge| streams.get(edge.at.thread.0 as usize) == Some(&true);
    edges.sort_by_key(|edge| (edge.id, is_on_device(edge), edge.at.time, edge.event));
    for flow in edges.chunk_by_mut(|edge, next| edge.id == next.id && edge.part <= FlowPart::Step) {
        for (end, part) in [(0, FlowPart::Start), (flow.len() - 1, FlowPart::Finish)] {
            flow[end].part = if flow[end].part == FlowPart::Step { part } else { flow[end].part };
        }
    }
}

fn foreign(
    intake: Intake,
    mut commands: BTreeMap<i32, Vec<String>>,
    path: &Path,
    machine: Option<u32>,
    lineage: Lineage,
) -> (Header, Table) {
    let rank = metadata::rank(&Args::new(), path).filter(|_| machine.is_none());
    let label = rank.map(|rank| format!("rank {rank}")).or(machine.map(|id| format!("machine {id}")));
    let (mut header, table) = intake.finish(lineage, |draft| _ = rows::classify(draft, &Args::new()));
    let on_host = header.catalog.threads.iter().filter(|thread| thread.stream.is_none());
    let pids: Interner<i32> =
        on_host.filter_map(|thread| Some((thread.pid.parse().ok().filter(|&pid| pid != 0)?, ()))).collect();
    header.health.processes.extend(pids.keys().map(|pid| ProcessHealth {
        pid: Some((*pid).into()),
        command: commands.remove(pid).unwrap_or_default(),
        rank,
        ..ProcessHealth::default()
    }));
    if pids.is_empty() {
        header.health.processes.push(ProcessHealth { rank, ..ProcessHealth::default() });
    }
    (Header { label: label.unwrap_or_else(|| intake::file_label(path)), rank, ..header }, table)
}

/// The trace that our export was made of. `steps` are those of its track of steps.
fn restored(mut intake: Intake, own: Own, mut steps: Vec<Step>, lineage: Lineage) -> (Header, Table) {
    let Own { opening, rows, traits, ending } = own;
    let (life, origin) = (ending.as_ref().and_then(|ending| ending.life(rows.values())), opening.origin());
    let sampling = ending.as_ref().and_then(|ending| ending.sampling(rows.keys()));
    let numbers = Vec::from_iter(rows.keys().copied());
    // A trace that is cut off does not say how it was sampled.
    intake.table.samples.all.retain_mut(|sample| {
        let place = numbers.binary_search(&sample.thread.0).ok().filter(|_| sampling.is_some());
        place.map(|place| sample.thread = ThreadId(place as u32)).is_some()
    });
    let provenance = ending.as_ref().map(|&Ending { checksum, .. }| Provenance {
        label: opening.label.clone(),
        rank: opening.rank,
        seat: opening.seat,
        pids: Vec::new(),
        checksum,
        source: opening.source.clone(),
    });
    if !opening.has_ranges_for_steps {
        intake.step_numbers.clear();
    }
    let restore = |Draft { catalog, .. }: &mut Draft| {
        traits.into_iter().for_each(|(name, traits)| traits.restore(&mut catalog.names[name.0 as usize]));
        catalog.threads.iter_mut().zip(rows.into_values()).for_each(|(thread, row)| *thread = row.thread);
    };
    let ends_early = ending.is_none();
    let (mut header, mut table) = intake.finish(Lineage { provenance, ends_early, ..lineage }, restore);
    if !opening.has_ranges_for_steps {
        steps.sort_by_key(|step| step.start);
        (header.steps, table.step_spans) = (steps, Vec::new());
    }
    (table.life, table.sampling) = (life, sampling);
    match ending {
        Some(ending) => inherit(&mut header.health, ending.health),
        None => header.health.processes.push(ProcessHealth { rank: opening.rank, ..Default::default() }),
    }
    let mut metadata = opening.metadata;
    metadata.extend(metadata::properties(&header.catalog));
    (
        Header { label: opening.label, rank: opening.rank, seat: opening.seat, origin, metadata, ..header },
        table,
    )
}

/// What is found again on reading is not told twice.
fn inherit(health: &mut Health, source: Health) {
    health.add_missing(&source);
    health.merge(Health { open_ranges: 0, notes: Default::default(), codes: Vec::new(), ..source });
}
