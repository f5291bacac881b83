//! The launcher's own stream: when the run began, and how the program ended.

use std::ffi::OsString;
use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use anyhow::Context;
use tickline_core::{Output, variables};
use tickline_format::entry::{ChildExit, End, Entry, Process, SyncPoint};
use tickline_format::layout::StreamFile;

use super::warnings::Listener;

/// The end of a child that has just been waited for.
pub fn exit_of(pid: u32, status: ExitStatus) -> ChildExit {
    ChildExit {
        pid,
        code: status.code(),
        signal: status.signal(),
        monotonic_ns: tickline_core::monotonic_ns(),
    }
}

pub struct LauncherLog {
    folder: PathBuf,
    output: Output,
    /// Without one, processes write their warnings themselves where that is safe.
    warnings: Option<Listener>,
}

impl LauncherLog {
    pub fn begin(
        folder: &Path,
        command: &[OsString],
        start: SyncPoint,
        notes: impl Iterator<Item = Entry>,
    ) -> anyhow::Result<Self> {
        let mut log =
            Self { folder: folder.into(), output: Output::new(folder)?, warnings: Listener::start().ok() };
        let command = command.iter().map(|word| word.to_string_lossy().into_owned()).collect();
        let process = Entry::Process(Box::new(Process {
            launcher: true,
            command,
            ..tickline_core::describe_process()
        }));
        let entries = [process, Entry::Sync(start)];
        log.write(entries.into_iter().chain(notes)).inspect_err(|_| log.discard())?;
        Ok(log)
    }

    /// Has the processes of `command` send their warnings here.
    pub fn direct_warnings(&self, command: &mut Command) {
        command.envs(self.warnings.iter().map(|listener| (variables::WARNINGS, &listener.address)));
    }

    /// `sampled` says whether all samples were stored.
    pub fn end(&mut self, exit: Option<ChildExit>, sampled: &anyhow::Result<()>) -> anyhow::Result<()> {
        let unsampled =
            sampled.as_ref().err().map(|error| Entry::lose("samples_cut_off", format!("{error:#}")));
        let losses = self
            .warnings
            .take()
            .into_iter()
            .flat_map(Listener::stop)
            .map(|text| Entry::lose("process_unrecorded", text));
        let end = Entry::End(End { exited: true, failed: false });
        // Only now, since the stream of a run that never began is removed.
        self.output.enroll();
        let sync = Entry::Sync(tickline_core::clock::sync_point());
        self.write(losses.chain(unsampled).chain([sync]).chain(exit.map(Entry::ChildExit)).chain([end]))
    }

    /// Removes the stream of a run that never began.
    pub fn discard(&self) {
        let _ = fs::remove_file(StreamFile::Segment(0).path(&self.folder, self.output.stream()));
    }

    fn write(&mut self, entries: impl IntoIterator<Item = Entry>) -> anyhow::Result<()> {
        self.output.add_entries(entries);
        self.output.commit().map(drop).with_context(|| format!("cannot write to {}", self.folder.display()))
    }
}
