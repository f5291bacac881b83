//! Turns ticks into time, piece by piece between sync points.
//!
//! A suspend or a jump of the counter ends an era. No piece spans two eras, and an anchor says which era
//! a tick is from. Times are the monotonic clock's, moved by one fixed offset to read as Unix time.

use serde::{Deserialize, Serialize};
use tickline_format::entry::{Anchor, SyncPoint};
use tickline_format::record::DELTA_LIMIT;

use crate::model::Ns;
use crate::model::health::Health;

/// Closer points would give a rate that is mostly noise.
const LEAST_SPACING_NS: u64 = 100_000;
/// Rates further apart than this are no drift. NTP slews by at most a quarter of it.
const RATE_TOLERANCE: f64 = 0.002;
/// Keeps a damaged time from overflowing a sum. It is about 73 years of uptime.
const LATEST_NS: f64 = (1_u64 << 61) as f64;

const LONGEST_PIECE: u64 = 1 << 47;

#[derive(Serialize, Deserialize, Clone)]
pub struct Timebase {
    eras: Vec<Era>,
    unix_offset: Ns,
    error_ns: f64,
    suspends: u64,
    jumps: u64,
}

#[derive(Serialize, Deserialize, Clone)]
struct Era {
    #[serde(with = "super::entries")]
    points: Vec<SyncPoint>,
    /// Nanoseconds per tick before the first point and after the last.
    outer_rates: [f64; 2],
    /// The relative doubt in those rates.
    doubt: f64,
    /// The monotonic times between which the era lies.
    limits: [f64; 2],
}

/// A stretch of ticks with one rate.
#[derive(Clone, Copy, Default)]
pub struct Piece {
    first_tick: u64,
    ticks: u64,
    first_ns: Ns,
    /// Nanoseconds per tick, times 2^48.
    rate: u64,
    /// Half a nanosecond in ticks, times 2^16.
    rounding: u64,
}

impl Piece {
    fn new(first_tick: u64, ticks: u64, first_ns: Ns, rate: f64) -> Self {
        let rounding = (32_768.0 / rate) as u64;
        Self { first_tick, ticks, first_ns, rate: (rate * (1_u64 << 48) as f64) as u64, rounding }
    }

    /// `offset` is in ticks, times 2^16, and has the rounding.
    #[inline(always)]
    fn time_at(&self, offset: u64) -> Ns {
        self.first_ns.wrapping_add(((u128::from(offset) * u128::from(self.rate)) >> 64) as Ns)
    }

    #[inline(always)]
    pub fn time(&self, tick: u64) -> Option<Ns> {
        let offset = tick.wrapping_sub(self.first_tick);
        (offset < self.ticks).then_some(self.time_at((offset << 16).wrapping_add(self.rounding)))
    }

    /// A walk from `tick`, if that is on the piece, whose times never fall. It ends by `until`, or a little sooner.
    #[inline(always)]
    pub fn walk(self, tick: u64, until: Ns) -> Option<Walk> {
        let (offset, mut last) = (tick.wrapping_sub(self.first_tick), self.ticks.checked_sub(1)?);
        // With these limits, two steps past the last place still fit.
        let place = |ticks: u64| (ticks << 16) + self.rounding.min(DELTA_LIMIT);
        if self.time_at(place(last)) > until {
            let reach = until.saturating_sub(self.first_ns) as f64 * (1_u64 << 48) as f64 / self.rate as f64;
            last = last.min((reach as u64).saturating_sub(1));
        }
        let is_plain = offset <= last
            && self.rounding <= DELTA_LIMIT
            && (self.first_ns..=until).contains(&self.time_at(place(last)));
        is_plain.then(|| Walk { piece: self, offset: place(offset), last: place(last) })
    }
}

/// A place on a [`Piece`] that takes few instructions to move on.
#[derive(Clone, Copy)]
pub struct Walk {
    piece: Piece,
    offset: u64,
    last: u64,
}

impl Walk {
    #[inline(always)]
    pub fn after(self, ticks: u64) -> Self {
        Self { offset: self.offset + (ticks << 16), ..self }
    }

    #[inline(always)]
    pub fn is_within(self) -> bool {
        self.offset <= self.last
    }

    #[inline(always)]
    pub fn time(self) -> Ns {
        self.piece.time_at(self.offset)
    }

    pub fn tick(self) -> u64 {
        self.piece.first_tick.wrapping_add((self.offset - self.piece.rounding) >> 16)
    }
}

impl Timebase {
    /// `syncs` is not empty.
    pub fn new(mut syncs: Vec<SyncPoint>, unix_offset: Ns) -> Self {
        syncs.sort_by_key(|sync| sync.monotonic_ns);
        let last = syncs[syncs.len() - 1];
        syncs.dedup_by(|next, kept| next.monotonic_ns - kept.monotonic_ns < LEAST_SPACING_NS);
        if syncs.len() == 1 && syncs[0].rate_to(&last).is_some() {
            syncs.push(last);
        }
        let rates: Vec<Option<f64>> = syncs.windows(2).map(|pair| steady_rate(&pair[0], &pair[1])).collect();
        let usual = usual_rate(&rates);
        let (mut suspends, mut jumps, mut error_ns) = (0, 0, 0.0_f64);
        let mut eras = vec![vec![syncs[0]]];
        for (index, pair) in syncs.windows(2).enumerate() {
            let neighbours =
                [index.wrapping_sub(1), index + 1].map(|other| rates.get(other).copied().flatten());
            let plausible =
                |rate| neighbours.into_iter().flatten().chain([usual]).any(|other| agree(rate, other));
            if !rates[index].is_some_and(plausible) {
                eras.push(Vec::new());
                *if pair[0].suspended_before(&pair[1]) { &mut suspends } else { &mut jumps } += 1;
                error_ns = error_ns.max(break_error_ns(&pair[0], &pair[1], usual));
            }
            eras.last_mut().expect("there is a first era").push(pair[1]);
        }
        let edge =
            |point: Option<&SyncPoint>, default| point.map_or(default, |point| point.monotonic_ns as f64);
        let era = |index: usize| {
            let before = eras.get(index.wrapping_sub(1)).and_then(|era| era.last());
            let after = eras.get(index + 1).and_then(|era| era.first());
            Era::new(eras[index].clone(), usual, [edge(before, 0.0), edge(after, LATEST_NS)])
        };
        let eras: Vec<Era> = (0..eras.len()).map(era).collect();
        let error_ns = eras.iter().map(Era::error_ns).fold(error_ns, f64::max);
        Self { eras, unix_offset: unix_offset.clamp(-(1 << 61), 1 << 62), error_ns, suspends, jumps }
    }

    pub fn describe_breaks(&self, health: &mut Health) {
        health.note_counted(
            "machine_suspended",
            self.suspends,
            "suspends of the machine, whose time is in no range",
        );
        health.note_counted("counter_jumped", self.jumps, "jumps of the processor's counter were bridged");
    }

    /// The era that `anchor` was read in.
    pub fn era_of(&self, anchor: Anchor) -> usize {
        let next = self.eras.partition_point(|era| era.points[0].monotonic_ns <= anchor.monotonic_ns);
        let miss =
            |&index: &usize| (self.eras[index].line(anchor.tick).0 - anchor.monotonic_ns as f64).abs() as u64;
        (next.saturating_sub(1)..self.eras.len().min(next + 1)).min_by_key(miss).unwrap_or(0)
    }

    /// The era of `tick` on a lane that was last in `era`, which it may have left by a jump too short to notice.
    pub fn era_after(&self, era: usize, tick: u64) -> usize {
        let has_left = |pair: &&[Era]| {
            let ((monotonic, rate), (in_next, _)) = (pair[0].line(tick), pair[1].line(tick));
            monotonic.min(in_next) >= pair[0].limits[1]
                && (monotonic - in_next).abs() < DELTA_LIMIT as f64 * rate
        };
        era + self.eras[era..].windows(2).take_while(has_left).count()
    }

    /// The piece of `era` that holds `tick`.
    pub fn piece(&self, era: usize, tick: u64) -> Piece {
        let era = &self.eras[era];
        let next = era.points.partition_point(|point| point.tick <= tick);
        let (monotonic, rate) = era.line(tick);
        let (first_tick, first_ns, ticks) =
            match (next.checked_sub(1).map(|at| era.points[at]), era.points.get(next)) {
                (Some(from), Some(to)) => (from.tick, from.monotonic_ns, to.tick - from.tick),
                (Some(from), None) if monotonic < era.limits[1] => {
                    let reach = (era.limits[1] - from.monotonic_ns as f64) / rate;
                    (from.tick, from.monotonic_ns, (reach as u64).max(tick - from.tick).saturating_add(1))
                }
                _ => (tick, monotonic.min(era.limits[1]).max(era.limits[0]).round() as u64, 1),
            };
        // A piece cannot scale more than about a day of ticks, so a longer one is taken in parts.
        let skipped = (tick - first_tick) / LONGEST_PIECE * LONGEST_PIECE;
        let first_ns = self.of_monotonic(first_ns.saturating_add((skipped as f64 * rate).round() as u64));
        Piece::new(first_tick + skipped, (ticks - skipped).min(LONGEST_PIECE), first_ns, rate)
    }

    pub fn of_monotonic(&self, monotonic_ns: u64) -> Ns {
        monotonic_ns.min(LATEST_NS as u64) as Ns + self.unix_offset
    }

    pub fn of_anchor(&self, anchor: Anchor) -> Ns {
        self.piece(self.era_of(anchor), anchor.tick).time(anchor.tick).unwrap_or(self.unix_offset)
    }

    /// How far a time up to `latest` may be from the monotonic clock's.
    pub fn error_ns(&self, latest: Ns) -> f64 {
        let era = &self.eras[self.eras.len() - 1];
        let beyond = latest.saturating_sub(self.of_monotonic(era.points[era.points.len() - 1].monotonic_ns));
        self.error_ns + beyond.max(0) as f64 * era.doubt
    }
}

fn steady_rate(from: &SyncPoint, to: &SyncPoint) -> Option<f64> {
    from.rate_to(to).filter(|_| !from.suspended_before(to))
}

fn agree(rate: f64, other: f64) -> bool {
    (rate / other - 1.0).abs() <= RATE_TOLERANCE
}

/// The early rate that most others agree with, the earliest of equals.
fn usual_rate(rates: &[Option<f64>]) -> f64 {
    let sample: Vec<f64> = rates.iter().flatten().copied().take(64).collect();
    let support = |rate: &&f64| sample.iter().filter(|other| agree(**rate, **other)).count();
    let agreed = sample.iter().rev().max_by_key(support).copied().unwrap_or(1.0);
    let mut close: Vec<f64> = sample.into_iter().filter(|&rate| agree(rate, agreed)).collect();
    close.sort_by(f64::total_cmp);
    close.get(close.len() / 2).copied().unwrap_or(agreed)
}

/// A lane notices a long or backward jump and stores an anchor. A short one passes for elapsed time.
fn break_error_ns(before: &SyncPoint, after: &SyncPoint, rate: f64) -> f64 {
    let elapsed = (after.monotonic_ns - before.monotonic_ns) as f64;
    let jump = after.tick.wrapping_sub(before.tick) as i64 as f64 * rate - elapsed;
    let unnoticed = if jump.abs() < DELTA_LIMIT as f64 * rate { jump.abs().min(elapsed) } else { 0.0 };
    unnoticed + elapsed * RATE_TOLERANCE
}

impl Era {
    fn new(points: Vec<SyncPoint>, usual: f64, limits: [f64; 2]) -> Self {
        const BASELINE_NS: u64 = 1_000_000_000;
        let (first, last) = (points[0], points[points.len() - 1]);
        let early = points
            .iter()
            .find(|point| point.monotonic_ns - first.monotonic_ns >= BASELINE_NS)
            .unwrap_or(&last);
        let late = points
            .iter()
            .rfind(|point| last.monotonic_ns - point.monotonic_ns >= BASELINE_NS)
            .unwrap_or(&first);
        let outer_rates = [first.rate_to(early), late.rate_to(&last)].map(|rate| rate.unwrap_or(usual));
        let doubt = match last.tick - late.tick {
            0 => RATE_TOLERANCE,
            ticks => {
                let noise = (late.bracket_ticks as f64 + last.bracket_ticks as f64) / ticks as f64;
                noise + (outer_rates[1] / outer_rates[0] - 1.0).abs()
            }
        };
        Self { points, outer_rates, doubt, limits }
    }

    /// The monotonic time of `tick`, and the rate there.
    fn line(&self, tick: u64) -> (f64, f64) {
        let next = self.points.partition_point(|point| point.tick <= tick);
        let from = self.points[next.saturating_sub(1)];
        let rate = match self.points.get(next) {
            _ if next == 0 => self.outer_rates[0],
            Some(to) => from.rate_to(to).unwrap_or(self.outer_rates[1]),
            None => self.outer_rates[1],
        };
        (from.monotonic_ns as f64 + tick.wrapping_sub(from.tick) as i64 as f64 * rate, rate)
    }

    /// Half the widest bracket, plus twice the furthest that a point is from the line through its
    /// neighbours, which is how a change of rate between points shows, plus rounding.
    fn error_ns(&self) -> f64 {
        let widest = self.points.iter().map(|point| point.bracket_ticks).max().unwrap_or(0);
        let bend = |points: &[SyncPoint]| {
            let predicted =
                (points[1].tick - points[0].tick) as f64 * points[0].rate_to(&points[2]).unwrap_or(0.0);
            (predicted - (points[1].monotonic_ns - points[0].monotonic_ns) as f64).abs()
        };
        widest as f64 * self.outer_rates[1] / 2.0
            + 2.0 * self.points.windows(3).map(bend).fold(0.0, f64::max)
            + 1.0
    }
}
