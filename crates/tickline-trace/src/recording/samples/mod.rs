//! A sampler's stream, which has samples of every process that a command started.

mod cursor;
mod index;
mod weights;

use std::ops::Range;
use std::sync::Arc;

pub use cursor::SampleCursor;
use foldhash::{HashMap, HashSet};
pub use index::SampleIndex;
use serde::{Deserialize, Serialize};
use tickline_format::entry::Process;
use tickline_format::samples::{SampledProcess, SampledThread};

use super::events::Events;
use super::lane::Loader;
use super::process::{Timed, host_thread};
use super::stream::WriterLog;
use super::timebase::Timebase;
use crate::model::life::Sampling;
use crate::model::samples::Stacks;
use crate::model::{Catalog, Error, Ns, ThreadId};

pub struct Sampler {
    pub stream: WriterLog,
    pub timebase: Arc<Timebase>,
    stacks: Arc<Stacks>,
}

impl Sampler {
    pub fn new((mut stream, timebase): Timed) -> Arc<Self> {
        Arc::new(Self { stacks: stream.samples.take_stacks().into(), stream, timebase })
    }

    fn index(&self) -> &SampleIndex {
        &self.stream.samples
    }

    pub fn time(&self, monotonic_us: u64) -> Ns {
        self.timebase.of_monotonic(monotonic_us.saturating_mul(1000))
    }

    /// The time up to which it has all samples.
    pub fn until(&self) -> Ns {
        self.time(self.index().until_us)
    }

    /// It is larger for the copy of its stream that holds more.
    pub fn size(&self) -> u64 {
        self.index().until_us / 1000 + u64::from(self.stream.end.is_some())
    }

    fn period_ns(&self) -> Ns {
        self.stream.process.sample_period_ns.unwrap_or(0).clamp(1, 1 << 40) as Ns
    }

    /// The processes that have samples, oldest first.
    pub fn processes(self: &Arc<Self>) -> Vec<Sampled> {
        let all = || self.index().processes.values();
        let parents: HashSet<u32> =
            all().filter_map(|each| each.process.ancestors.first().copied()).collect();
        let identity = |each: &SampledProcess| (each.process.pid, each.process.start_time);
        let last_images: HashMap<_, u32> = all().map(|each| (identity(each), each.number)).collect();
        let mut seen = HashSet::default();
        let sampled = |each: &SampledProcess| Sampled {
            sampler: self.clone(),
            kin: Kin {
                number: each.number,
                follows_exec: !seen.insert(identity(each)),
                is_replaced: last_images[&identity(each)] != each.number,
                is_parent: parents.contains(&each.process.pid),
            },
        };
        all().filter(|each| self.index().threads_of(each.number).next().is_some()).map(sampled).collect()
    }
}

/// A sampled process's number, and its place among the others.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Kin {
    pub number: u32,
    /// It ran another program before, or after.
    pub follows_exec: bool,
    pub is_replaced: bool,
    is_parent: bool,
}

/// One process in a sampler's stream, while it executes one program.
#[derive(Clone)]
pub struct Sampled {
    pub sampler: Arc<Sampler>,
    pub kin: Kin,
}

impl Sampled {
    /// None if the stream no longer has it.
    pub fn of(sampler: Arc<Sampler>, kin: Kin) -> Option<Self> {
        sampler.index().processes.contains_key(&kin.number).then_some(Self { sampler, kin })
    }

    fn stored(&self) -> &SampledProcess {
        &self.sampler.index().processes[&self.kin.number]
    }

    pub fn process(&self) -> &Process {
        &self.stored().process
    }

    /// Whether it is the process that was launched or attached to.
    pub fn is_root(&self) -> bool {
        self.stored().is_root
    }

    fn threads(&self) -> impl Iterator<Item = &SampledThread> {
        self.sampler.index().threads_of(self.kin.number)
    }

    pub fn has_ended(&self) -> bool {
        self.threads().all(|thread| thread.ended_us.is_some())
    }

    pub fn began_ns(&self) -> u64 {
        self.stored().began_us.saturating_mul(1000)
    }

    /// From when it began to when it was last seen.
    pub fn span(&self) -> Range<Ns> {
        let ends = self.threads().map(|thread| thread.ended_us.unwrap_or(self.sampler.index().until_us));
        self.sampler.time(self.stored().began_us)..self.sampler.time(ends.max().unwrap_or(0))
    }

    fn life_of(&self, thread: &SampledThread) -> Range<Ns> {
        self.sampler.time(thread.began_us)..thread.ended_us.map_or(Ns::MAX, |ended| self.sampler.time(ended))
    }

    /// Gives `catalog` the stacks and the threads that only samples tell of, and `events` the samples.
    pub fn add_to(self, events: &mut Events, catalog: &mut Catalog) -> Result<(), Error> {
        let (mut known, mut uses) =
            (HashMap::<String, Vec<ThreadId>>::default(), HashMap::<u32, u32>::default());
        for (id, thread) in
            (0..).map(ThreadId).zip(&catalog.threads).filter(|(_, thread)| thread.stream.is_none())
        {
            known.entry(thread.tid.clone()).or_default().push(id);
        }
        self.threads().for_each(|thread| *uses.entry(thread.tid).or_default() += 1);
        let (mut threads, mut loader) = (vec![None; catalog.threads.len()], Loader::default());
        for stored in self.threads() {
            let same_id = known.entry(stored.tid.to_string()).or_default();
            let place = match (same_id.len(), uses[&stored.tid]) {
                (1, 1) => Some(0),
                _ => self.place_among(same_id, stored, events, &mut loader)?,
            };
            match place.map(|place| same_id.remove(place)) {
                Some(thread) => threads[thread.0 as usize] = Some(stored.clone()),
                None => {
                    let process =
                        events.streams.first().map_or(self.process(), |source| &source.stream.process);
                    catalog.threads.push(host_thread(process, stored.tid, stored.name.clone()));
                    threads.push(Some(stored.clone()));
                }
            }
        }
        catalog.stacks = self.sampler.stacks.clone();
        events.life.sampling = Some(Sampling {
            period_ns: self.sampler.period_ns(),
            threads: threads
                .iter()
                .map(|thread| thread.as_ref().map(|thread| self.life_of(thread)))
                .collect(),
            end: self.span().end,
            has_ended: self.has_ended(),
            is_alone: events.streams.is_empty(),
            is_parent: self.kin.is_parent,
        });
        events.samples = Some(Samples { source: self, threads });
        Ok(())
    }

    /// Where an id was used again, the one of `threads` whose first event was in the life of `stored`.
    fn place_among(
        &self,
        threads: &[ThreadId],
        stored: &SampledThread,
        events: &Events,
        loader: &mut Loader,
    ) -> Result<Option<usize>, Error> {
        let life = self.life_of(stored);
        for (place, thread) in threads.iter().enumerate() {
            let Some(&(stream, lane)) = events.lanes.get(thread.0 as usize).and_then(|lanes| lanes.first())
            else {
                continue;
            };
            let source = &events.streams[stream];
            let first = loader.locate(&source.stream, &source.stream.lanes[&lane], 0)?;
            if first.is_some_and(|run| life.contains(&source.timebase.of_anchor(run.anchor))) {
                return Ok(Some(place));
            }
        }
        Ok(None)
    }
}

/// A process's samples, ready to be replayed.
pub struct Samples {
    pub source: Sampled,
    /// By thread.
    pub threads: Vec<Option<SampledThread>>,
}
