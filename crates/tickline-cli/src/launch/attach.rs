//! Samples a process that is already running, and leaves it as it was.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use tickline_format::entry::Process;
use tickline_sampler::os::memory::ProcessMemory;
use tickline_sampler::os::proc::{self, Stat, Status};
use tickline_sampler::{Sampler, Settings};

use super::log::LauncherLog;
use super::sampling::NOT_STORED;
use super::signals::Interruptions;

const POLL_PERIOD: Duration = Duration::from_millis(5);

pub struct Target {
    pub pid: u32,
    pub described: Process,
}

impl Target {
    /// `id` may be that of any of its threads.
    pub fn find(id: u32) -> anyhow::Result<Self> {
        proc::check_numbering().map_err(|why| anyhow!("cannot read process {id}: {why}"))?;
        let missing = || anyhow!("there is no process {id}");
        let pid = Status::of(id).ok_or_else(missing)?.pid;
        let described = proc::describe(pid, &Process::default()).ok_or_else(missing)?;
        let is_alive = |&tid: &u32| Stat::of(tid).is_some_and(|stat| !stat.has_ended());
        let thread = proc::threads_of(pid)
            .into_iter()
            .find(is_alive)
            .with_context(|| format!("process {id} has ended"))?;
        match ProcessMemory::open(thread) {
            Err(error) if error.kind() == std::io::ErrorKind::PermissionDenied => {
                bail!("cannot read process {id}: {}", proc::why_denied(pid))
            }
            _ => Ok(Self { pid, described }),
        }
    }

    /// The recording that it writes to, if `record` or the environment gave it one.
    pub fn own_recording(&self) -> Option<std::path::PathBuf> {
        let folder = proc::value_in(&proc::environment_of(self.pid), tickline_core::variables::OUTPUT)?;
        Some(Path::new(&format!("/proc/{}/cwd", self.pid)).join(folder))
    }

    /// Samples until the window is over, the process and its children have ended, or a signal asks to stop.
    /// `settings` gets the monotonic time of the start.
    pub fn sample(
        &self,
        folder: &Path,
        settings: impl FnOnce(u64) -> Option<Settings>,
    ) -> anyhow::Result<()> {
        let (interruptions, start) = (Interruptions::hold(), tickline_core::clock::sync_point());
        let settings = settings(start.monotonic_ns).context("there is nothing to record without samples")?;
        let words: Vec<_> = self.described.command.iter().map(Into::into).collect();
        let mut log = LauncherLog::begin(folder, &words, start, std::iter::empty())?;
        let stored = Sampler::start(self.pid, settings).and_then(|sampler| {
            while !sampler.has_finished() && !interruptions.came() {
                std::thread::sleep(POLL_PERIOD);
            }
            sampler.stop()
        });
        log.end(None, &stored.context(NOT_STORED))
    }
}
