//! Groups streams into processes, and works out each one's names, threads and ending.

mod life;
mod places;
mod sampled;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

pub use life::Launched;
pub use places::Place;
use tickline_format::entry::{ChildExit, ClockSource, OTHER_SITE, Process, Tallies, Tally};
use tickline_format::record::OPERAND_LIMIT;

use super::device::Devices;
use super::events::{Events, TimedStream};
use super::locator::{Parts, ProcessEnd};
use super::steps;
use super::stream::WriterLog;
use super::timebase::Timebase;
use crate::model::health::{Ending, Health, ProcessHealth};
use crate::model::sink::Location;
use crate::model::symbols::demangle;
use crate::model::{Catalog, Error, Header, Interner, Name, NameId, Ns, Thread, intern};

pub type Timed = (WriterLog, Arc<Timebase>);

/// A process, whatever program it is executing.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Identity {
    boot: String,
    pid_namespace: u64,
    pid: u32,
    start_time: u64,
}

impl Identity {
    fn of(stream: &WriterLog) -> Self {
        let Process { pid_namespace, pid, start_time, .. } = stream.process;
        Self { boot: stream.boot(), pid_namespace, pid, start_time }
    }
}

pub fn start_of((stream, timebase): &Timed) -> Ns {
    timebase.of_monotonic(stream.syncs[0].monotonic_ns)
}

pub fn last_seen((stream, timebase): &Timed) -> Ns {
    timebase.of_monotonic(stream.syncs[stream.syncs.len() - 1].monotonic_ns)
}

/// `streams` are in order of age.
pub fn group(
    folder: &Path,
    mut streams: Vec<Timed>,
    origin: Ns,
    shed_until: Option<Ns>,
    health: &mut Health,
) -> Vec<Parts> {
    // A launcher knows its child only by pid and by when it ran.
    let mut exits = Vec::new();
    let samplers = streams.extract_if(.., |(stream, _)| stream.process.sample_period_ns.is_some()).collect();
    let launchers: Vec<_> = streams.extract_if(.., |(stream, _)| stream.process.launcher).collect();
    let runs: Vec<_> = launchers.iter().map(|(launcher, _)| life::Run::of(launcher)).collect();
    let (sampled, mut exits_by_launcher) = (sampled::all(samplers, &runs, &streams, health), Vec::new());
    for (launcher, _) in launchers {
        for exit in &launcher.child_exits {
            exits_by_launcher.push((launcher.process.id(), *exit));
            let life = launcher.syncs[0].monotonic_ns..=exit.monotonic_ns;
            exits.push((Identity { pid: exit.pid, ..Identity::of(&launcher) }, life, *exit));
            // A wrapper has no stream of its own, nor has a program that failed before its first event.
            let is_child =
                |(stream, _): &Timed| stream.process.pid == exit.pid && stream.boot() == launcher.boot();
            if exit.code != Some(0) && !streams.iter().any(is_child) {
                let child = Process { pid: exit.pid, ..launcher.process.clone() };
                health.processes.push(ProcessHealth {
                    clock: None,
                    clock_reason: None,
                    ..describe(folder, &child, ending_of(&[], false, Some(*exit)), Some(*exit))
                });
            }
        }
        health.merge(launcher.health);
    }
    if streams.is_empty() {
        health.eventless_ns = health.eventless_ns.max(life::length(&runs));
    }
    let mut images = Interner::<(Identity, u64), Vec<Timed>>::default();
    for timed in streams {
        images.entry((Identity::of(&timed.0), timed.0.process.image)).or_default().push(timed);
    }
    let wanted = steps::wanted_by_any(images.values().map(Vec::as_slice), health);
    let places = places::of(&Vec::from_iter(images.values().map(Vec::as_slice)));
    if places.iter().any(|place| place.is_restarted) {
        health.note(
            "attempts_added_up",
            "the job was started several times, and all results but `ranks` add up its attempts",
        );
    }
    let ranks = places.iter().map(|place| place.rank);
    let first_epochs = steps::first_epochs(images.values().map(Vec::as_slice).zip(ranks), shed_until);
    let first_images: BTreeMap<Identity, u64> = images.keys().rev().cloned().collect();
    // Going from the newest, the last image seen of a process is the one that replaced the next.
    let mut successors = BTreeMap::new();
    let mut processes = Vec::new();
    let ending = ProcessEnd { wanted, shed_until, ..ProcessEnd::default() };
    let like = Parts { folder: folder.into(), origin, streams: Vec::new(), samples: None, ending };
    for ((((identity, image), streams), first_epoch), place) in
        images.into_iter().zip(first_epochs).zip(places).rev()
    {
        let started = streams[0].0.syncs[0].monotonic_ns;
        let exit = exits.iter().find(|(child, life, _)| {
            *child == Identity { start_time: child.start_time, ..identity.clone() } && life.contains(&started)
        });
        let launched = life::launched(&runs, &streams[0], first_images[&identity] == image);
        let replaced_at = successors.insert(identity, start_of(&streams[0]));
        let exit = exit.map(|&(_, _, exit)| exit).filter(|_| replaced_at.is_none());
        let ending = ProcessEnd {
            replaced_at,
            exit: Vec::from_iter(exit),
            first_epoch,
            launched,
            place: Box::new(place),
            ..like.ending.clone()
        };
        processes.push(Parts { folder: folder.into(), origin, streams, samples: None, ending });
    }
    processes.reverse();
    processes.sort_by_key(|parts| parts.ending.place.rank);
    let alone = sampled::join(&mut processes, sampled, &runs, &like, &exits_by_launcher);
    processes.extend(alone);
    processes
}

fn ending_of(streams: &[Timed], replaced: bool, exit: Option<ChildExit>) -> Ending {
    let unended = || streams.iter().map(|(stream, _)| stream).filter(|stream| stream.end.is_none());
    match exit {
        Some(exit) if exit.signal.is_some() => Ending::Killed,
        Some(_) => Ending::Exited,
        None if replaced => Ending::Exec,
        None if streams.iter().any(|(stream, _)| stream.end.is_some_and(|end| end.exited)) => Ending::Exited,
        None if unended().any(|stream| stream.alive() == Some(true)) => Ending::Running,
        None if unended().any(|stream| stream.alive() == Some(false)) => Ending::Abrupt,
        None if unended().count() == 0 => Ending::Finished,
        None => Ending::Unknown,
    }
}

fn describe(folder: &Path, process: &Process, ended: Ending, exit: Option<ChildExit>) -> ProcessHealth {
    ProcessHealth {
        pid: Some(process.pid.into()),
        host: Some(process.host.clone()),
        command: process.command.clone(),
        rank: process.rank,
        attempt: None,
        ended,
        exit_code: exit.and_then(|exit| exit.code),
        signal: exit.and_then(|exit| exit.signal),
        clock: ClockSource::try_from(process.clock).ok().map(|clock| format!("{clock:?}").to_lowercase()),
        clock_reason: Some(process.clock_reason.clone()),
        path: folder.display().to_string(),
    }
}

/// This goes through all of its device work, so it is left to the core or the worker that reads the process.
pub fn read(
    Parts { folder, origin, mut streams, mut samples, ending }: Parts,
) -> Result<(Header, Events), Error> {
    if let Some(sampled) = samples.take_if(|_| streams.is_empty()) {
        return sampled::read_alone(&folder, origin, sampled, ending);
    }
    let (replaced_at, exit, wanted) =
        (ending.replaced_at, ending.exit.first().copied(), ending.wanted.as_ref());
    let (process, shed_until) = (streams[0].0.process.clone(), ending.shed_until);
    let mut health = Health::default();
    let ended = ending_of(&streams, replaced_at.is_some(), exit);
    let Place { rank, seat, attempt, .. } = *ending.place;
    health.processes.push(ProcessHealth { rank, attempt, ..describe(&folder, &process, ended, exit) });
    for (stream, _) in &mut streams {
        health.merge(std::mem::take(&mut stream.health));
        note_tallies(&stream.tallies, &mut health);
    }
    let unended = streams.iter().any(|(stream, _)| stream.end.is_none());
    let gone_at =
        replaced_at.or(exit.map(|exit| streams[0].1.of_monotonic(exit.monotonic_ns))).filter(|_| unended);
    let seen_at = |(stream, timebase): &Timed| Some(timebase.of_monotonic(stream.files.seen.alive_at_ns?));
    let seen_at = streams.iter().filter_map(seen_at).filter(|_| ended == Ending::Running);
    let sampled_until = samples.as_ref().map(|sampled| sampled.span().end);
    let end =
        streams.iter().map(last_seen).chain(gone_at).chain(seen_at).chain(sampled_until.filter(|_| unended));
    let end = end.max().unwrap_or(origin);

    let failed = exit.is_some_and(|exit| exit.code != Some(0));
    let ended_well = !failed && !matches!(ended, Ending::Running | Ending::Unknown);
    let mut steps = steps::recorded(&streams, end, ended_well, ending.first_epoch);
    steps.retain(|step| ending.shed_until.is_none_or(|until| step.start > until));
    // A lone recorder has obeyed its own pauses, but it stores what devices did regardless.
    let unwanted = steps::unwanted(&streams, wanted, streams.len() > 1);
    let on_devices = steps::unwanted_on_devices(&streams, wanted);
    let exited_at = exit.map_or(end, |exit| streams[0].1.of_monotonic(exit.monotonic_ns));
    let life = life::of(
        &streams,
        ending.launched,
        end.max(exited_at).max(sampled_until.unwrap_or(end)),
        &on_devices,
    );
    let (threads, lanes) = threads(&streams, &process);
    let (mut names, mut all_locations) = Default::default();
    let streams: Vec<_> = (streams.into_iter())
        .map(|timed| {
            let (last_sync, (mut stream, timebase)) = (last_seen(&timed), timed);
            let (names, locations) = name_sites(&mut stream, &mut names, &mut all_locations, &mut health);
            TimedStream { stream, timebase, names, locations, last_sync }
        })
        .collect();
    let resident = streams.iter().any(|source| !source.stream.resident.is_empty()).then(|| {
        let name = Name { name: "resident_bytes".into(), category: "process".into(), ..Name::default() };
        NameId(intern(&mut names, (name.name.clone(), name.category.clone()), || name))
    });
    let (names, locations) = (names.into_values().collect(), all_locations.into_keys().collect());
    let mut catalog = Catalog { names, threads, locations, ..Catalog::default() };
    let mut events = Events {
        streams,
        lanes,
        devices: Devices::default(),
        samples: None,
        life,
        unwanted,
        resident,
        end,
        gone_at,
        origin,
        shed_until,
    };
    events.devices = Devices::index(&events, on_devices, &mut catalog, &mut health)?;
    samples.map(|sampled| sampled.add_to(&mut events, &mut catalog)).transpose()?;
    events.lanes.resize(catalog.threads.len(), Vec::new());
    let label = ending.place.label(process.pid);
    Ok((Header { label, rank, seat, origin, catalog, steps, health, ..Header::default() }, events))
}

pub fn note_tallies(tallies: &Tallies, health: &mut Health) {
    let count = |tally| tallies.get(tally);
    health.dropped = health.dropped.saturating_add(count(Tally::Dropped));
    health.unmatched_ends = health.unmatched_ends.saturating_add(count(Tally::UnmatchedEnds));
    health.lose_counted(
        "events_dropped",
        count(Tally::Dropped),
        "events dropped at a full buffer or disk, or past the depth limit",
    );
    health.note_counted(
        "too_many_names",
        count(Tally::OtherNames),
        "events past the limit of distinct names are listed as (other)",
    );
    health.lose_counted(
        "children_unrecorded",
        count(Tally::UnrecordedChildren),
        "forked processes that could not write to the recording",
    );
    health.note_counted(
        "text_cut",
        count(Tally::Cut),
        "names or arguments were cut to their limits or left out",
    );
    health.note_counted(
        "null_names",
        count(Tally::NullNames),
        "events with a null name are listed as (null)",
    );
    health.note_counted(
        "buffer_waits",
        count(Tally::WaitNs) / 1_000_000,
        "milliseconds that threads waited for a full buffer",
    );
}

/// The name and the location of each of the stream's sites. Sites that it does not define get [`Events::UNKNOWN_NAME`].
fn name_sites(
    stream: &mut WriterLog,
    names: &mut Interner<(String, String), Name>,
    all_locations: &mut Interner<String>,
    health: &mut Health,
) -> (Vec<NameId>, Vec<Location>) {
    let mut add = |name: Name| NameId(intern(names, (name.name.clone(), name.category.clone()), || name));
    let unknown = add(Name { name: "(unknown)".into(), ..Name::default() });
    debug_assert_eq!(unknown, Events::UNKNOWN_NAME);
    let (mut by_site, mut locations) = (vec![unknown], Vec::new());
    by_site[OTHER_SITE as usize] = add(Name { name: "(other)".into(), ..Name::default() });
    for (id, site) in
        std::mem::take(&mut stream.sites).into_iter().filter(|(id, _)| u64::from(*id) < OPERAND_LIMIT)
    {
        health.note_counted(
            "names_repaired",
            str::from_utf8(&site.name).is_err().into(),
            "names that were not UTF-8 were repaired",
        );
        let name = String::from_utf8_lossy(&site.name);
        let name = if site.domain == "kernel" { demangle(&name).into_owned() } else { name.into_owned() };
        let location = (!site.file.is_empty()).then(|| format!("{}:{}", site.file, site.line));
        if let Some(location) = location.clone() {
            locations.resize(locations.len().max(id as usize + 1), None);
            locations[id as usize] = (intern(all_locations, location, || ()) + 1).try_into().ok();
        }
        by_site.resize(by_site.len().max(id as usize + 1), unknown);
        by_site[id as usize] =
            add(Name { name, category: site.domain, color: site.color, location, ..Name::default() });
    }
    (by_site, locations)
}

/// The threads, and for each the streams and lanes that recorded it.
fn threads(streams: &[Timed], process: &Process) -> (Vec<Thread>, Vec<Vec<(usize, u64)>>) {
    let mut names = BTreeMap::new();
    let (chosen, given): (Vec<_>, Vec<_>) =
        streams.iter().flat_map(|(stream, _)| &stream.thread_names).partition(|name| name.chosen);
    names.extend(given.into_iter().chain(chosen).map(|name| (name.tid, String::from_utf8_lossy(&name.name))));
    // A second lane with the same id in one stream is a later thread that got the id again.
    let mut lanes = Interner::<(u32, u32), Vec<(usize, u64)>>::default();
    for (index, (stream, _)) in streams.iter().enumerate() {
        let mut uses = BTreeMap::<u32, u32>::new();
        for (&id, lane) in &stream.lanes {
            let used = uses.entry(lane.tid).and_modify(|used| *used += 1).or_default();
            lanes.entry((lane.tid, *used)).or_default().push((index, id));
        }
    }
    let thread = |&(tid, _): &(u32, u32)| {
        host_thread(process, tid, names.get(&tid).map(|name| name.to_string()).unwrap_or_default())
    };
    (lanes.keys().map(thread).collect(), lanes.into_values().collect())
}

pub fn host_thread(process: &Process, tid: u32, name: String) -> Thread {
    let program = process.command.first().and_then(|path| path.rsplit('/').next()).unwrap_or_default();
    Thread {
        pid: process.pid.to_string(),
        tid: tid.to_string(),
        process_name: program.into(),
        name,
        ..Thread::default()
    }
}
