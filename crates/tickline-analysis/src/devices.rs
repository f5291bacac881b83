//! The command `gpu`: what the devices did, with the ranks' waits told from their collectives' transfers.

use serde::{Deserialize, Serialize};
use tickline_trace::Trace;
use tickline_trace::model::health::Health;
use tickline_trace::model::{Error, Needs, Window};

use crate::common::analysis::{Analysis, Command};
use crate::gpu::{self, Gpu};
use crate::ranks;

#[derive(Clone, Copy, Default, Serialize, Deserialize, clap::Args)]
#[serde(default)]
pub struct Options {
    #[arg(skip)]
    pub window: Window,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Partial {
    gpu: gpu::Partial,
    job: ranks::Partial,
}

impl Analysis for Options {
    const NAME: &str = "gpu";
    type Partial = Partial;
    type Output = Gpu;

    fn needs(&self) -> Needs {
        Needs { device_details: true, ..Needs::NONE }
    }

    fn of(&self, trace: &Trace) -> Result<(Partial, Health), Error> {
        let (gpu, health) = gpu::Partial::of(trace, self.window)?;
        let job = gpu.has_collectives().then(|| ranks::Partial::of_collectives(trace)).transpose()?;
        Ok((Partial { gpu, job: job.flatten().unwrap_or_default() }, health))
    }

    fn merge(all: &mut Partial, later: Partial) {
        all.gpu.merge(later.gpu);
        all.job.merge(later.job);
    }

    fn finish(&self, Partial { mut gpu, job }: Partial, mut health: Health) -> Result<Gpu, Error> {
        let world_size = job.world_size();
        for calls in job.meetings(&mut health) {
            // With some ranks' traces missing, a group may be larger than it looks.
            let group_size = (world_size == Some(calls.len() as u64)).then_some(calls.len() as u32);
            let transfer = calls.iter().map(ranks::Call::duration).min().unwrap_or(0);
            calls.iter().for_each(|call| {
                gpu.add_match(call.trace, (call.row, call.offset), call.duration() - transfer, group_size)
            });
        }
        Ok(gpu.finish(health))
    }
}

impl Command for Options {
    const ABOUT: &str = "Show what the devices did, and why they were idle";

    fn window(&mut self) -> &mut Window {
        &mut self.window
    }

    fn keep_top(gpu: &mut Gpu, top: Option<usize>) {
        gpu.keep_top(top);
    }

    fn text(&self, gpu: &Gpu, top: Option<usize>, width: usize) -> String {
        gpu::render(gpu, self.window, top, width)
    }
}
