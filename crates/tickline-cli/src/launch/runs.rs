//! Records shell commands one after another, and keeps only their summaries.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use tempfile::TempDir;
use tickline::IfExists;
use tickline_analysis::change::Run;
use tickline_analysis::summary::{self, Options};
use tickline_core::variables;
use tickline_import::Inputs;
use tickline_sampler::Settings;

use super::library::Library;
use super::salvage;
use super::sampling::{self, Rate};
use super::signals::Relay;
use crate::hooks::{self, Hooks, Wishes};

const SHOWN_OUTPUT_BYTES: u64 = 16 << 10;

pub struct Runner {
    /// Before the relay, so that it is removed while signals are still held off.
    scratch: TempDir,
    _library: Library,
    hooks: Hooks,
    rate: Rate,
    pub relay: Relay,
}

impl Runner {
    /// The process must have one thread.
    pub fn new(scripts: &[OsString], rate: Rate) -> anyhow::Result<Self> {
        let mut relay = Relay::new(scripts).context("cannot take over signals")?;
        relay.reaches_descendants = true;
        hooks::options::leave_outer_recording();
        let scratch =
            TempDir::with_prefix("tickline-").context("cannot make a temporary folder; set TMPDIR")?;
        let library = Library::unpack()?;
        let hooks = Hooks::new(library.path(), Wishes::default());
        hooks.notes.iter().for_each(|note| tickline_query::terminal::warn(note));
        Ok(Self { scratch, _library: library, hooks, rate, relay })
    }

    fn output_path(&self) -> PathBuf {
        self.scratch.path().join("output")
    }

    fn shell(&self, script: &OsStr) -> io::Result<Command> {
        let output = File::create(self.output_path())?;
        let mut command = Command::new("bash");
        // A program that fails in the middle of a pipeline would look fast.
        command.args(["-o", "pipefail", "-c"]).arg(script);
        command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output);
        // An outer `record` would print them.
        command.env_remove(variables::WARNINGS);
        Ok(command)
    }

    /// Also gives the time that it took.
    fn finish(
        &mut self,
        command: &mut Command,
        sampling: Option<Settings>,
    ) -> anyhow::Result<(ExitStatus, Duration)> {
        let start = Instant::now();
        let mut child = self.relay.spawn(command).context("cannot run bash")?;
        let ((status, time), sampled) =
            sampling::during(child.id(), sampling, || (self.relay.wait(&mut child), start.elapsed()));
        sampled.and(status.context("cannot wait for it")).map(|status| (status, time))
    }

    /// Runs a script that is neither timed nor recorded.
    pub fn prepare(&mut self, script: &OsStr) -> anyhow::Result<()> {
        require_success(self.finish(self.shell(script)?.env_remove(variables::OUTPUT), None)?.0)
    }

    /// A run that failed or lost events is an error, since it would look fast.
    pub fn run(&mut self, script: &OsStr, options: &Options) -> anyhow::Result<Run> {
        // The same path for every run, because the size of the environment can change a program's speed.
        let folder =
            tickline_core::prepare_folder(&self.scratch.path().join("run.tickline"), IfExists::Refuse)?
                .folder;
        let mut command = self.shell(script)?;
        command.env(variables::OUTPUT, &folder).envs(self.hooks.variables.clone());
        hooks::options::list_in(&mut command);

        let sampling = self.rate.settings(&folder, tickline_core::monotonic_ns());
        let sampling =
            sampling.map(|settings| Settings { heritage: sampling::heritage(&command), ..settings });
        let (status, time) = self.finish(&mut command, sampling)?;
        salvage::bring_in_rings(&folder)?;
        require_success(status)?;

        let summary = tickline_query::run(
            &Inputs::open(std::slice::from_ref(&folder), tickline_core::still_maps)?,
            options,
        )?;
        let health = &summary.health;
        let dropped = (health.dropped > 0).then(|| format!("{} events were dropped", health.dropped));
        ensure!(
            health.complete,
            "its recording is incomplete: {}",
            dropped.into_iter().chain(health.notes.iter()).collect::<Vec<_>>().join("; ")
        );
        fs::remove_dir_all(folder)?;
        Ok(Run { wall_s: time.as_secs_f64(), summary: summary.by_operator(summary::Sort::Own).into_owned() })
    }

    /// The end of what the last run wrote.
    pub fn output(&self) -> io::Result<String> {
        let (mut file, mut bytes) = (File::open(self.output_path())?, Vec::new());
        let skipped =
            file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(SHOWN_OUTPUT_BYTES)))?;
        file.take(SHOWN_OUTPUT_BYTES).read_to_end(&mut bytes)?;
        Ok(if skipped > 0 { "…" } else { "" }.to_owned() + &String::from_utf8_lossy(&bytes))
    }
}

fn require_success(status: ExitStatus) -> anyhow::Result<()> {
    let hint = match status.code() == Some(128 + libc::SIGPIPE) {
        true => ", as when `head` closes a pipe early; begin it with `set +o pipefail;` to allow that",
        false => "",
    };
    ensure!(status.success(), "it failed with {status}{hint}");
    Ok(())
}
