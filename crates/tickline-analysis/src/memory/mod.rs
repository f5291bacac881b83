//! What filled each device's memory.
//!
//! A replay keeps each live tensor and a few figures for each place that allocates, and nothing for what was released.

mod collect;
mod curve;
mod device;
mod findings;
mod pool;
mod report;
mod text;

pub use report::*;
use serde::{Deserialize, Serialize};
use tickline_trace::Trace;
use tickline_trace::model::health::Health;
use tickline_trace::model::{Error, Kind, Needs, Window};

use crate::common::SCHEMA;
use crate::common::analysis::{Analysis, Command};

#[derive(Clone, Copy, Default, Serialize, Deserialize, clap::Args)]
#[serde(default)]
pub struct Options {
    #[arg(skip)]
    pub window: Window,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Partial {
    devices: Vec<DeviceMemory>,
    processes: Vec<ProcessMemory>,
}

pub fn has_allocations(trace: &Trace) -> bool {
    trace
        .catalog
        .names
        .iter()
        .any(|name| matches!(name.facts.kind, Kind::Allocation | Kind::FailedAllocation))
}

impl Analysis for Options {
    const NAME: &str = "memory";
    type Partial = Partial;
    type Output = Memory;

    fn needs(&self) -> Needs {
        Needs { details: true, ..Needs::default() }
    }

    fn of(&self, trace: &Trace) -> Result<(Partial, Health), Error> {
        collect::of(trace, self.window)
    }

    fn merge(all: &mut Partial, later: Partial) {
        all.devices.extend(later.devices);
        all.processes.extend(later.processes);
    }

    fn finish(
        &self,
        Partial { mut devices, mut processes }: Partial,
        health: Health,
    ) -> Result<Memory, Error> {
        devices.sort_unstable_by(|a, b| {
            (b.peak_bytes, &a.process, &a.device).cmp(&(a.peak_bytes, &b.process, &b.device))
        });
        processes.sort_unstable_by(|a, b| {
            (b.peak_resident_bytes, &a.process).cmp(&(a.peak_resident_bytes, &b.process))
        });
        Ok(Memory { schema: SCHEMA, findings: findings::of(&devices), devices, processes, health })
    }
}

impl Command for Options {
    const ABOUT: &str =
        "Show each device's peak memory, the operators and lines that filled it, and how it grows";

    fn window(&mut self) -> &mut Window {
        &mut self.window
    }

    fn keep_top(memory: &mut Memory, top: Option<usize>) {
        for device in &mut memory.devices {
            let of_growth = device.growth.iter_mut().map(|growth| &mut growth.holders);
            let lists = of_growth.chain(device.failure.iter_mut().map(|failure| &mut failure.holders));
            lists
                .chain([&mut device.at_peak])
                .for_each(|holders| holders.truncate(top.unwrap_or(usize::MAX)));
        }
    }

    fn text(&self, memory: &Memory, top: Option<usize>, width: usize) -> String {
        text::render(memory, top, width)
    }
}
