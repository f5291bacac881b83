//! `stacks --pid`: a short look at a running process.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use tempfile::TempDir;
use tickline::IfExists;
use tickline_analysis::stacks::{Options, Stacks};
use tickline_sampler::Settings;

use crate::commands::reading;
use crate::launch::attach::Target;
use crate::launch::sampling::{self, Rate};

/// Long enough for a running thread's native stack to arrive.
const GLANCE: Duration = Duration::from_millis(50);

pub fn of_process(pid: u32) -> anyhow::Result<Stacks> {
    let target = Target::find(pid)?;
    let read =
        |folder: PathBuf| anyhow::Ok(tickline_query::run(&reading::open(&[folder])?, &Options::default())?);
    let scratch = TempDir::with_prefix("tickline-").context("cannot make a temporary folder; set TMPDIR")?;
    let folder =
        tickline_core::prepare_folder(&scratch.path().join("stacks.tickline"), IfExists::Refuse)?.folder;
    target.sample(&folder, |start_ns| {
        let window = sampling::window(start_ns, None, Some(GLANCE));
        Some(Settings { window, ..Rate::default().settings(&folder, start_ns)? })
    })?;
    let mut stacks = read(folder)?;
    // So short a look cannot tell for how long a thread has stood still.
    stacks.threads.iter_mut().for_each(|thread| thread.unchanged_s = None);
    // Ranges are only in the process's own recording.
    let recorded = target.own_recording().and_then(|folder| read(folder).ok());
    for known in recorded.into_iter().flat_map(|recorded| recorded.threads).filter(|known| !known.ended) {
        if let Some(thread) =
            stacks.threads.iter_mut().find(|thread| (&thread.pid, &thread.tid) == (&known.pid, &known.tid))
        {
            thread.rank = known.rank.or(thread.rank);
            if known.state.is_none() || known.frames == thread.frames {
                (thread.ranges, thread.unchanged_s) = (known.ranges, known.unchanged_s);
            }
        }
    }
    Ok(stacks)
}
