//! Takes one sample at a time, and adapts how: the batch, the hold and whether ranges are collected.

use std::time::Duration;

use tickline_core::collector::{Collection, Collector};

use super::ranks::Ranks;
use super::{BenchSample, Body, Settings};
use crate::Stopwatch;
use crate::timer::{Backend, Error};

/// A sample of this many steps of the clock is off by at most half a percent.
const STEPS_PER_SAMPLE: f64 = 200.0;
/// The calls around an interval cost a few steps of the host's clock, which is then about 0.1%.
const SHORTEST_SAMPLE_S: f64 = 25e-6;
/// A slow wait for the device is no reason for samples that are longer than this.
const ENOUGH_TO_HIDE_A_WAIT_S: f64 = 0.01;
/// More than a range costs while it is collected.
const RANGE_COST_S: f64 = 300e-9;
const TOLERATED_SLOWDOWN: f64 = 0.001;
/// One may be the machine's fault, or come from compiling at first use.
const TOLERATED_EXPIRED_HOLDS: u32 = 1;

/// Why a sample is not to be kept.
#[derive(Clone, Copy, PartialEq)]
pub enum Flaw {
    /// The next batch is larger.
    TooShort,
    HoldExpired,
    /// Nor can earlier samples be compared with later ones.
    HoldGivenUp,
}

pub struct Sampler<'a> {
    settings: &'a Settings,
    backend: &'a mut dyn Backend,
    ranks: Ranks<'a>,
    body: &'a mut dyn Body,
    collector: &'static Collector,
    wall: Stopwatch,
    /// The wall time from the benchmark's start to the end of the latest batch.
    pub elapsed_s: f64,
    /// What measuring adds to a sample, at least.
    pub resolution_s: f64,
    /// A batch grows until it takes this long.
    wanted_s: f64,
    pub batch: u64,
    largest_batch: u64,
    pub flush_cache: bool,
    pub hold: bool,
    expired_holds: u32,
    /// The wall time of the latest sample.
    took_s: Option<f64>,
    /// The ranges of the samples themselves, for as long as that costs them next to nothing.
    pub collection: Option<Collection>,
    /// Whether it may have cost the latest sample more.
    pub slowed: bool,
    pub collected_ranges: u64,
    pub collected_repetitions: u64,
    pub notes: Vec<String>,
}

impl<'a> Sampler<'a> {
    pub fn new(
        settings: &'a Settings,
        backend: &'a mut dyn Backend,
        mut ranks: Ranks<'a>,
        body: &'a mut dyn Body,
        collector: &'static Collector,
    ) -> Result<Self, Error> {
        // Batches leave room for ten samples.
        let largest_batch = match settings.batch {
            Some(batch) => batch,
            None if body.has_setup() || settings.flush_cache || settings.hold => 1,
            None => (settings.repetitions.unwrap_or(settings.max_repetitions) / 10).clamp(1, 1 << 24),
        };
        // Earlier work counts against no limit.
        if !backend.synchronize()? && settings.synchronize_ranges {
            let reason = "synchronize_ranges needs a stream, or a function to synchronize with";
            return Err(Error::InvalidSetting { reason });
        }
        let wall = Stopwatch::started_on(settings.clock.clone());
        let (step_s, wait_s) = (ranks.max(backend.resolution_s())?, ranks.max(idle_wait_s(backend, &wall)?)?);
        Ok(Self {
            settings,
            resolution_s: step_s.max(wait_s),
            wanted_s: SHORTEST_SAMPLE_S
                .max(STEPS_PER_SAMPLE * step_s)
                .max(ENOUGH_TO_HIDE_A_WAIT_S.min(STEPS_PER_SAMPLE * wait_s)),
            backend,
            ranks,
            body,
            collector,
            wall,
            elapsed_s: 0.0,
            batch: settings.batch.unwrap_or(1),
            largest_batch,
            flush_cache: settings.flush_cache,
            hold: settings.hold,
            expired_holds: 0,
            took_s: None,
            collection: settings.breakdown.then(|| Collection::open(collector)),
            slowed: false,
            collected_ranges: 0,
            collected_repetitions: 0,
            notes: Vec::new(),
        })
    }

    pub fn backend_name(&self) -> &str {
        self.backend.name()
    }

    /// Forgets the ranges so far, and collects afresh.
    pub fn restart_collection(&mut self) {
        self.collection = None;
        self.collection = Some(Collection::open(self.collector));
        (self.collected_ranges, self.collected_repetitions) = (0, 0);
    }

    /// Times a batch of at most `most` repetitions.
    pub fn sample(&mut self, most: u64) -> Result<(BenchSample, Option<Flaw>), Error> {
        let repetitions = self.batch.min(most);
        self.prepare()?;
        let began_s = self.wall.elapsed_s();
        self.count_ranges(true, 0);
        let held = self.hold()?;
        self.backend.tic()?;
        let outcome = self.body.repeat(repetitions);
        // Also after a failure, since this ends the hold.
        let total_s = self.backend.toc();
        let ranges = self.count_ranges(false, repetitions);
        let (own_s, ended_s) = (Error::unless_duration(outcome.and(total_s)?)?, self.wall.elapsed_s());
        let (total_s, rank) = self.ranks.slowest(own_s)?;
        let took_s = *self.took_s.insert(self.ranks.max(ended_s - began_s)?);
        self.elapsed_s = self.ranks.max(ended_s)?;

        let would_wait = self.settings.synchronize_ranges && ranges > 0;
        let expired = self.settings.hold && self.ranks.any(held && self.backend.hold_expired())?;
        self.slowed = ranges as f64 * RANGE_COST_S > TOLERATED_SLOWDOWN * total_s;
        // The sums cannot give back a range that waited out a hold.
        let is_spoilt = would_wait || self.slowed || expired && self.collected_ranges > 0;
        if self.collection.is_some() && self.ranks.any(is_spoilt)? {
            self.collection = None;
        }
        let throttled = self.ranks.any(self.backend.is_throttled() == Some(true))?;
        let sample = BenchSample { time_s: total_s / repetitions as f64, repetitions, throttled, rank };
        let flaw = if expired {
            Some(self.note_expired_hold())
        } else {
            self.grow_batch(sample, took_s).then_some(Flaw::TooShort)
        };
        Ok((sample, flaw))
    }

    /// Runs a batch for its ranges alone, and gives its repetitions.
    pub fn repeat_untimed(&mut self, most: u64) -> Result<u64, Error> {
        let repetitions = self.batch.min(most);
        self.prepare()?;
        self.backend.synchronize()?;
        self.count_ranges(true, 0);
        let (mut waited, mut outcome) = (Ok(()), Ok(()));
        let mut repeat = || outcome = self.body.repeat(repetitions);
        match self.collection.as_ref().filter(|_| self.settings.synchronize_ranges) {
            Some(collection) => {
                let wait = || {
                    if waited.is_ok() {
                        waited = self.backend.synchronize().map(drop);
                    }
                };
                collection.with_hook(wait, repeat);
            }
            None => repeat(),
        }
        self.count_ranges(false, repetitions);
        outcome.and(waited).and_then(|()| self.backend.synchronize())?;
        self.elapsed_s = self.ranks.max(self.wall.elapsed_s())?;
        Ok(repetitions)
    }

    /// Keeps the batch as it is from now on.
    pub fn fix_batch(&mut self) {
        self.largest_batch = self.batch;
    }

    fn prepare(&mut self) -> Result<(), Error> {
        self.body.prepare()?;
        if self.flush_cache && !self.backend.flush_cache()? {
            self.flush_cache = false;
            self.notes
                .push(format!("the {} back end cannot flush caches, so they were warm", self.backend.name()));
        }
        // A rank that is ready early would wait for the others inside its body.
        if self.body.has_setup() || self.settings.flush_cache {
            self.ranks.max(0.0)?;
        }
        Ok(())
    }

    /// Gives the ranges that began since the last call.
    fn count_ranges(&mut self, counting: bool, repetitions: u64) -> u64 {
        let Some(collection) = &self.collection else { return 0 };
        self.collected_repetitions += repetitions;
        let before = std::mem::replace(&mut self.collected_ranges, collection.count(counting));
        self.collected_ranges.saturating_sub(before)
    }

    fn hold(&mut self) -> Result<bool, Error> {
        // A first call often compiles or loads something, which waits for the device.
        let is_first_warmup = self.took_s.is_none() && self.settings.warmup != Some(0);
        if !self.hold || is_first_warmup {
            return Ok(false);
        }
        // Queuing work takes less than running it did, but a first call says little.
        let limit_s = 0.25 + self.took_s.unwrap_or(0.0).min(2.0);
        self.hold = self.backend.hold(Duration::from_secs_f64(limit_s))?;
        if !self.hold {
            self.notes.push(format!("the {} back end has no stream to hold", self.backend.name()));
        }
        Ok(self.hold)
    }

    fn note_expired_hold(&mut self) -> Flaw {
        self.expired_holds += 1;
        if self.expired_holds <= TOLERATED_EXPIRED_HOLDS {
            return Flaw::HoldExpired;
        }
        self.hold = false;
        let note = "the body waits for the device or is slow to launch, so the stream was not held and the \
                    times include the delay in launching";
        self.notes.push(note.into());
        Flaw::HoldGivenUp
    }

    fn grow_batch(&mut self, sample: BenchSample, took_s: f64) -> bool {
        let before = self.batch;
        let shortfall = self.wanted_s / (sample.time_s * before as f64);
        // A back end may see little of a slow body.
        let room = (0.01 + 100.0 * self.wanted_s) / took_s;
        if shortfall > 1.0 && room > 1.0 {
            let factor = shortfall.min(room).clamp(2.0, 16.0) as u64;
            self.batch = before.saturating_mul(factor.next_power_of_two()).min(self.largest_batch);
        }
        self.batch > before
    }
}

/// What it costs to wait for a device that has nothing to do.
fn idle_wait_s(backend: &mut dyn Backend, wall: &Stopwatch) -> Result<f64, Error> {
    (0..4).try_fold(f64::INFINITY, |quickest_s, _| {
        let began_s = wall.elapsed_s();
        backend.synchronize().map(|_| quickest_s.min(wall.elapsed_s() - began_s))
    })
}
