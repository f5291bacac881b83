//! Joins the processes that were sampled with those that recorded themselves.

use std::path::Path;

use foldhash::HashMap;
use tickline_format::entry::{ChildExit, Process};

use super::life::{self, Run};
use super::{Place, Timed, describe, ending_of, last_seen};
use crate::model::health::{Ending, Health, ProcessHealth};
use crate::model::spans::Spans;
use crate::model::{Catalog, Error, Header, Ns};
use crate::recording::device::Devices;
use crate::recording::events::Events;
use crate::recording::locator::{Parts, ProcessEnd};
use crate::recording::samples::{Sampled, Sampler};
use crate::recording::steps;

/// A sampler may hold samples back for a second, and a recorder says as often that it is there.
const LONGEST_LAG_NS: Ns = 3_000_000_000;

type Image = (u64, u64);

fn image_of(process: &Process) -> Image {
    (process.id(), process.image)
}

/// All sampled processes, oldest first. Of two samplers, one inside the other, the inner one counts.
pub fn all(samplers: Vec<Timed>, runs: &[Run], streams: &[Timed], health: &mut Health) -> Vec<Sampled> {
    let mut all = crate::model::Interner::default();
    for (mut stream, timebase) in samplers {
        health.merge(std::mem::take(&mut stream.health));
        let sampler = Sampler::new((stream, timebase));
        let processes = sampler.processes();
        if sampler.stream.end.is_none() && sampler.stream.alive() != Some(true) {
            judge_unended(&sampler, &processes, runs, streams, health);
        }
        // One that could not be read has no image to tell its programs apart.
        let key = |each: &Sampled| {
            (image_of(each.process()), (each.process().image == 0).then_some(each.kin.number))
        };
        all.extend(processes.into_iter().map(|each| (key(&each), each)));
    }
    all.into_values().collect()
}

fn judge_unended(
    sampler: &Sampler,
    processes: &[Sampled],
    runs: &[Run],
    streams: &[Timed],
    health: &mut Health,
) {
    let images: foldhash::HashSet<Image> = processes.iter().map(|each| image_of(each.process())).collect();
    let went_on = |timed: &Timed| {
        images.contains(&image_of(&timed.0.process)) && last_seen(timed) > sampler.until() + LONGEST_LAG_NS
    };
    if runs.iter().any(|run| run.is_over && run.has_sampler(&sampler.stream)) || streams.iter().any(went_on) {
        health.lose("samples_cut_off", "the samples end before the program did");
    } else if sampler.stream.alive() == Some(false) {
        health.note(
            "sampler_killed",
            "`tickline record` was killed, so the samples and stacks end up to 0.3 s before that, even if the program ran on",
        );
    }
}

/// Gives each of `recorded` its samples, and returns the processes that have nothing else.
pub fn join(
    recorded: &mut [Parts],
    sampled: Vec<Sampled>,
    runs: &[Run],
    like: &Parts,
    exits: &[(u64, ChildExit)],
) -> Vec<Parts> {
    let described = || recorded.iter().map(|parts| &parts.streams[0].0.process);
    let places: HashMap<Image, usize> = described().map(image_of).zip(0..).collect();
    let mut ranks: HashMap<(String, u32), Option<u32>> = (described().zip(&*recorded))
        .map(|(process, parts)| ((process.boot.clone(), process.pid), parts.ending.place.rank))
        .collect();
    let mut alone = Vec::new();
    for each in sampled {
        let (process, span) = (each.process(), each.span());
        if let Some(parts) = places.get(&image_of(process)).map(|&place| &mut recorded[place]) {
            // What it did before belongs to its earlier program.
            parts
                .ending
                .launched
                .iter_mut()
                .filter(|_| each.kin.follows_exec)
                .for_each(|launched| launched.start = span.start);
            parts.samples = Some(each);
        } else if like.ending.shed_until.is_none_or(|until| span.end > until) {
            let of_parent =
                process.ancestors.first().and_then(|&parent| *ranks.get(&(process.boot.clone(), parent))?);
            let rank = of_parent.or(process.rank);
            ranks.entry((process.boot.clone(), process.pid)).or_insert(of_parent);
            let is_its = |&&(launcher, exit): &&(u64, ChildExit)| {
                launcher == each.sampler.stream.process.id() && exit.monotonic_ns >= each.began_ns()
            };
            let exit = exits.iter().find(is_its).filter(|_| each.is_root() && !each.kin.is_replaced);
            let ending = ProcessEnd {
                exit: Vec::from_iter(exit.map(|&(_, exit)| exit)),
                launched: life::launched_and_sampled(runs, &each),
                place: Box::new(Place { rank, ..Place::default() }),
                is_command: each.is_root() && recorded.is_empty(),
                ..like.ending.clone()
            };
            let (folder, origin) = (like.folder.clone(), like.origin);
            alone.push(Parts { folder, origin, streams: Vec::new(), samples: Some(each), ending });
        }
    }
    alone
}

/// A process that has only samples.
pub fn read_alone(
    folder: &Path,
    origin: Ns,
    sampled: Sampled,
    ending: ProcessEnd,
) -> Result<(Header, Events), Error> {
    let (Sampler { stream, timebase, .. }, process) = (&*sampled.sampler, sampled.process());
    let (exit, rank) = (ending.exit.first().copied(), ending.place.rank);
    let ended = match stream.alive() {
        _ if exit.is_some() || sampled.kin.is_replaced => ending_of(&[], sampled.kin.is_replaced, exit),
        Some(true) if !sampled.has_ended() && stream.end.is_none() => Ending::Running,
        _ => Ending::Unknown,
    };
    let mut health = Health::default();
    if ended == Ending::Running && ending.is_command {
        let described = describe(folder, process, ended, None);
        health.processes.push(ProcessHealth { rank, clock: None, clock_reason: None, ..described });
    }
    let outside_steps = ending.wanted.iter().filter(|_| stream.process.scheduled).flat_map(Spans::gaps);
    let unwanted: Spans = steps::outside_window(&stream.process, timebase).chain(outside_steps).collect();
    let span = sampled.span();
    let end = exit.map_or(span.end, |exit| timebase.of_monotonic(exit.monotonic_ns).max(span.end));
    let launched = ending.launched.unwrap_or(life::Launched::alone(span.start));
    let label = ending.place.label(process.pid);
    let mut events = Events {
        streams: Vec::new(),
        lanes: Vec::new(),
        devices: Devices::default(),
        samples: None,
        life: life::of(&[], Some(launched), end, &unwanted),
        unwanted,
        resident: None,
        end,
        gone_at: None,
        origin,
        shed_until: ending.shed_until,
    };
    let mut catalog = Catalog::default();
    sampled.add_to(&mut events, &mut catalog)?;
    events.lanes.resize(catalog.threads.len(), Vec::new());
    let path = Some(folder.display().to_string());
    Ok((Header { label, rank, origin, catalog, health, path, ..Header::default() }, events))
}
