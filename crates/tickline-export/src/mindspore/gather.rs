//! The sink that picks the operators out of traces, and sums each one's runs.

use std::io;
use std::ops::Range;

use tickline_import::Inputs;
use tickline_trace::Trace;
use tickline_trace::model::health::Health;
use tickline_trace::model::sink::{Around, AsyncRange, Begin, Open, Sink};
use tickline_trace::model::{Args, Error, Interner, NameId, Needs, Ns, Role, ThreadId, Window, intern};

use super::files::Milliseconds;
use super::runs::Runs;
use crate::{EVERYTHING, ExportError};

pub struct Totals {
    pub count: u64,
    pub time: i128,
    pub first_start: Ns,
    pub first_worker: u64,
    /// Whether its name has a scope and an instance number to cut off.
    pub is_structured: bool,
}

#[derive(Default)]
pub struct Profile {
    /// By rank and full name. The number is also that of its runs.
    pub operators: Interner<(u32, String), Totals>,
    pub runs: Runs,
    /// Until the operator profiler's first range, every host range stands in for one.
    has_real_operators: bool,
    left_out: u64,
}

struct Collector<'a> {
    profile: &'a mut Profile,
    trace: &'a Trace,
    /// By name.
    numbers: Vec<Option<u32>>,
    written: io::Result<()>,
}

impl Profile {
    pub fn of(inputs: &Inputs, window: Window) -> Result<(Self, Health), ExportError> {
        let mut profile = Self::default();
        let mut health = inputs.visit(EVERYTHING, |trace| {
            let numbers = vec![None; trace.catalog.names.len()];
            let mut collector = Collector { profile: &mut profile, trace, numbers, written: Ok(()) };
            let health = trace.replay(window, &mut collector)?;
            collector.written.map(|()| health).map_err(Error::Spool)
        })?;
        if !profile.has_real_operators && !profile.operators.is_empty() {
            health.note(
                "operators_assumed",
                "no range is in the domain `operator`, so every host range was taken for an operator",
            );
        }
        health.note_counted(
            "other_ranges_left_out",
            profile.left_out,
            "host ranges outside the domain `operator` were left out",
        );
        Ok((profile, health))
    }
}

impl Collector<'_> {
    fn add(&mut self, id: NameId, thread: ThreadId, time: Range<Ns>, args: Option<Box<Args>>) {
        let (profile, name) = (&mut *self.profile, &self.trace.catalog[id]);
        let on_host = name.role.section() == Role::Host;
        if !on_host || self.written.is_err() {
            return;
        }
        if name.is_operator() && !profile.has_real_operators {
            let left_out = profile.operators.values().map(|totals| totals.count).sum();
            *profile = Profile { has_real_operators: true, left_out, ..Profile::default() };
            self.numbers.fill(None);
        } else if profile.has_real_operators && !name.is_operator() {
            profile.left_out += 1;
            return;
        }
        let worker = (args.and_then(|args| args.get("worker")?.as_u64()))
            .unwrap_or_else(|| self.trace.catalog[thread].tid.parse().unwrap_or(0));
        let number = *self.numbers[id.0 as usize].get_or_insert_with(|| {
            // Each name has one line.
            let key = (self.trace.rank.unwrap_or(0), name.name.replace(char::is_control, " "));
            intern(&mut profile.operators, key, || Totals {
                count: 0,
                time: 0,
                first_start: time.start,
                first_worker: worker,
                is_structured: name.is_structured(),
            })
        }) as usize;
        let (totals, duration) =
            (&mut profile.operators[number], i128::from(time.end) - i128::from(time.start));
        (totals.count, totals.time) = (totals.count + 1, totals.time + duration);
        (totals.first_start, totals.first_worker) =
            (totals.first_start, totals.first_worker).min((time.start, worker));
        let run = format_args!("{},{},{worker} ", time.start, Milliseconds(duration, 1));
        self.written = profile.runs.add(number, run);
    }
}

impl Sink for Collector<'_> {
    type Frame = ();

    fn needs(&self) -> Needs {
        EVERYTHING
    }

    fn begin(&mut self, _: Begin<'_>, _: &[Open<()>]) {}

    fn end(&mut self, thread: ThreadId, range: Open<()>, end: Ns, _: Around<'_, ()>) {
        self.add(range.name, thread, range.start..end, range.args);
    }

    fn async_range(&mut self, range: AsyncRange) {
        if range.finished {
            self.add(range.name, range.thread, range.start..range.end, range.args);
        }
    }
}
