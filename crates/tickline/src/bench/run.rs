//! The phases of a benchmark: warm-up, the timed samples and, if it needs one, the breakdown's own pass.

use super::breakdown::Breakdown;
use super::sampler::{Flaw, Sampler};
use super::{BenchSample, Measurement, Settings, StoppedBy, ranks};
use crate::statistics::Sorted;
use crate::timer::Error;

/// Warm-up ends when a window of this length is no faster than the one before.
const WINDOW_S: f64 = 0.1;
/// Clocks take a while to ramp up, and may stand still on the way.
const LEAST_WINDOWS: u32 = 3;
const SETTLED_WITHIN: f64 = 0.01;
/// The first calls may be cold, and say little of the batch that later ones need.
const SAMPLES_TO_FIX_BATCH: usize = 3;
const MAX_SAMPLES: usize = 100_000;
/// Samples that are this much apart, early and late, are worth a note.
const NOTABLE_DRIFT: f64 = 0.05;

pub fn measure<'a>(settings: &'a Settings, sampler: Sampler<'a>) -> Result<Measurement, Error> {
    let mut run = Run { settings, sampler, warmup: 0, samples: Vec::new(), repetitions: 0, total_s: 0.0 };
    match settings.warmup {
        Some(repetitions) => run.warm_up_for(repetitions)?,
        None => run.warm_up_until_settled()?,
    }
    let stopped_by = run.take_samples()?;
    let breakdown = run.break_down()?;
    Ok(run.into_measurement(stopped_by, breakdown))
}

fn sort(samples: &[BenchSample]) -> Sorted {
    Sorted::of(samples.iter().map(|sample| sample.time_s))
}

struct Run<'a> {
    settings: &'a Settings,
    sampler: Sampler<'a>,
    /// Repetitions whose samples were not kept.
    warmup: u64,
    samples: Vec<BenchSample>,
    repetitions: u64,
    total_s: f64,
}

impl Run<'_> {
    fn warm_up_for(&mut self, repetitions: u64) -> Result<(), Error> {
        while self.warmup < repetitions {
            self.warmup += self.sampler.sample(repetitions - self.warmup)?.0.repetitions;
        }
        Ok(())
    }

    fn warm_up_until_settled(&mut self) -> Result<(), Error> {
        let (mut window, mut window_began_s, mut windows, mut before_s) = (Vec::new(), 0.0, 0, f64::INFINITY);
        loop {
            let (sample, _) = self.sampler.sample(u64::MAX)?;
            self.warmup += sample.repetitions;
            window.push(sample);
            let elapsed_s = self.sampler.elapsed_s;
            if elapsed_s - window_began_s >= WINDOW_S {
                let median_s = sort(&std::mem::take(&mut window)).quantile(0.5);
                windows += 1;
                if windows >= LEAST_WINDOWS && median_s >= before_s * (1.0 - SETTLED_WITHIN) {
                    return Ok(());
                }
                (window_began_s, before_s) = (elapsed_s, median_s);
            }
            if elapsed_s >= self.settings.time_limit_s / 2.0 {
                self.note("warm-up reached half the time limit before the time was seen to settle".into());
                return Ok(());
            }
        }
    }

    fn take_samples(&mut self) -> Result<StoppedBy, Error> {
        let settings = self.settings;
        let most = settings.repetitions.unwrap_or(settings.max_repetitions);
        // Counted calls are not spent on finding the batch.
        let is_counted = settings.warmup.is_some() && settings.repetitions.is_some();
        let mut next_look = 0;
        loop {
            if self.samples.is_empty() && self.sampler.collection.is_some() {
                self.sampler.restart_collection();
            }
            let (sample, flaw) = self.sampler.sample(most - self.repetitions)?;
            let flaw = flaw.filter(|&flaw| flaw != Flaw::TooShort || !is_counted);
            if matches!(flaw, Some(Flaw::HoldGivenUp | Flaw::TooShort)) {
                self.warmup += std::mem::take(&mut self.repetitions);
                (self.samples, self.total_s, next_look) = (Vec::new(), 0.0, 0);
            }
            if flaw.is_some() {
                self.warmup += sample.repetitions;
                continue;
            }
            self.samples.push(sample);
            if !is_counted && self.samples.len() == SAMPLES_TO_FIX_BATCH {
                self.sampler.fix_batch();
            }
            self.repetitions += sample.repetitions;
            self.total_s += sample.time_s * sample.repetitions as f64;
            if let Some(reason) = self.reason_to_stop(&mut next_look) {
                return Ok(reason);
            }
        }
    }

    fn reason_to_stop(&self, next_look: &mut usize) -> Option<StoppedBy> {
        let (settings, samples) = (self.settings, self.samples.len());
        if let Some(repetitions) = settings.repetitions {
            return (self.repetitions == repetitions).then_some(StoppedBy::Repetitions);
        }
        let has_enough = self.repetitions >= settings.min_repetitions && self.total_s >= settings.min_time_s;
        if has_enough && samples >= *next_look {
            // Sorting after every sample would soon take longer than the body.
            *next_look = samples + samples / 10;
            if sort(&self.samples).noise_pct().unwrap_or(f64::INFINITY) <= settings.noise_pct {
                return Some(StoppedBy::NoiseTarget);
            }
        }
        if self.repetitions == settings.max_repetitions {
            Some(StoppedBy::MaxRepetitions)
        } else if samples >= MAX_SAMPLES && self.repetitions >= settings.min_repetitions {
            Some(StoppedBy::MaxSamples)
        } else {
            (self.sampler.elapsed_s >= settings.time_limit_s).then_some(StoppedBy::TimeLimit)
        }
    }

    fn break_down(&mut self) -> Result<Breakdown, Error> {
        let (settings, sampler) = (self.settings, &mut self.sampler);
        if settings.breakdown && sampler.collection.is_none() {
            sampler.restart_collection();
            let (began_s, mut done) = (sampler.elapsed_s, 0);
            while done < self.repetitions {
                done += sampler.repeat_untimed(self.repetitions - done)?;
                let took_s = sampler.elapsed_s - began_s;
                let has_enough = done >= settings.min_repetitions && took_s >= settings.min_time_s;
                if settings.repetitions.is_none() && (has_enough || took_s >= settings.time_limit_s / 4.0) {
                    break;
                }
            }
        }
        Ok(sampler.collection.take().map_or_else(Breakdown::default, |collection| {
            Breakdown::of(
                collection,
                sampler.collected_ranges,
                sampler.collected_repetitions,
                &mut sampler.notes,
            )
        }))
    }

    fn note(&mut self, note: String) {
        self.sampler.notes.push(note);
    }

    fn note_doubts(&mut self, stopped_by: StoppedBy, sorted: &Sorted) {
        let (samples, batch, target) = (self.samples.len(), self.sampler.batch, self.settings.noise_pct);
        self.sampler.notes.extend(ranks::note(&self.samples));
        if batch > 1 && self.settings.batch.is_none() {
            self.note(format!(
                "the body is too short for the clock, so a sample is the mean of up to {batch} repetitions"
            ));
        }
        if sorted.quantile(0.5) * (batch as f64) < 20.0 * self.sampler.resolution_s {
            self.note("the samples are too short for the clock, which adds 5% or more to them".into());
        }
        if self.sampler.slowed && samples == 1 {
            self.note(
                "the only sample includes the cost of the breakdown; warm up, or switch that off".into(),
            );
        }
        if stopped_by == StoppedBy::TimeLimit {
            self.note(format!(
                "the time limit came before the minimums and the noise target of {target}% were met"
            ));
        }
        if let throttled @ 1.. = self.samples.iter().filter(|sample| sample.throttled).count() {
            self.note(format!(
                "the device was throttled after {throttled} of {samples} samples, which are flagged"
            ));
        }
        let [early, late] = [0, samples - samples / 3].map(|from| sort(&self.samples[from..][..samples / 3]));
        if let Some(change) = early.change_to(&late).filter(|change| change.abs() > NOTABLE_DRIFT) {
            let percent = 100.0 * change;
            self.note(format!("the time changed by {percent:+.0}% during the run, so it had not settled"));
        }
    }

    fn into_measurement(mut self, stopped_by: StoppedBy, breakdown: Breakdown) -> Measurement {
        let (sorted, settings) = (sort(&self.samples), self.settings);
        self.note_doubts(stopped_by, &sorted);
        let (median_s, interval) = (sorted.quantile(0.5), sorted.median_interval());
        let per_second = |amount: f64| (median_s > 0.0).then(|| amount / median_s);
        Measurement {
            name: settings.name.clone(),
            backend: self.sampler.backend_name().into(),
            median_s,
            median_low_s: interval.map(|(low_s, _)| low_s),
            median_high_s: interval.map(|(_, high_s)| high_s),
            noise_pct: sorted.noise_pct(),
            mean_s: self.total_s / self.repetitions as f64,
            stddev_s: sorted.stddev(),
            min_s: sorted.quantile(0.0),
            p25_s: sorted.quantile(0.25),
            p75_s: sorted.quantile(0.75),
            max_s: sorted.quantile(1.0),
            bytes_per_s: settings.bytes.and_then(|bytes| per_second(bytes as f64)),
            flops_per_s: settings.flops.and_then(per_second),
            warmup: self.warmup,
            repetitions: self.repetitions,
            batch: self.samples.iter().map(|sample| sample.repetitions).fold(1, u64::max),
            stopped_by,
            hold: self.sampler.hold,
            flush_cache: self.sampler.flush_cache,
            notes: self.sampler.notes,
            breakdown_repetitions: breakdown.repetitions,
            ranges: breakdown.ranges,
            paths: breakdown.paths,
            samples: self.samples,
        }
    }
}
