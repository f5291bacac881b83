//! Makes or joins a recording's folder.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs, thread};

use rustix::fs::{FlockOperation, flock};
use tickline_format::layout::{CLAIM_PREFIX, MARKER, is_ours};

use crate::os::guarded::{self, GuardedFile, OFlags};
use crate::recorder::limit::{Limit, SMALLEST_MAX_SIZE};
use crate::recorder::rank;
use crate::{Error, occupants};

const MARKER_TITLE: &str = "A Tickline recording. Read it with `tickline summary`.\n";

/// What to do when the folder holds a recording from another run.
///
/// The ranks of one job (`srun`, `mpirun`, `torchrun`) always share a folder, and a folder that holds
/// anything but a recording is always refused.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum IfExists {
    /// Fail with [`Error::Exists`].
    #[default]
    Refuse,
    /// Add to it.
    Append,
    /// Delete it first, or fail with [`Error::InUse`] if it is still being written.
    Replace,
}

/// One rank of a job.
struct Member {
    /// Every name that a launcher has for the job. Not all ranks have all of them.
    job_names: Vec<String>,
    claim: String,
}

impl Member {
    fn from_environment() -> Option<Self> {
        const JOB_NAMES: [&[&str]; 6] = [
            &["SLURM_JOB_ID", "SLURM_STEP_ID"],
            &["PMIX_NAMESPACE"],
            &["OMPI_MCA_ess_base_jobid"],
            &["TORCHELASTIC_RUN_ID", "MASTER_ADDR", "MASTER_PORT", "WORLD_SIZE"],
            &["PMI_JOBID"],
            &["PMI_SIZE"],
        ];
        let name = |variables: &[&str]| {
            let values: Option<Vec<_>> = variables.iter().map(|variable| env::var(variable).ok()).collect();
            Some(format!("job: {} {:?}\n", variables[0], values?))
        };
        let job_names: Vec<String> = JOB_NAMES.into_iter().filter_map(name).collect();
        job_names.first()?;
        let attempt = env::var("TORCHELASTIC_RESTART_COUNT").ok().and_then(|count| count.parse().ok());
        Some(Self { job_names, claim: format!("{CLAIM_PREFIX}{}-{}", attempt.unwrap_or(0_u32), rank()?) })
    }
}

fn marker_text(member: Option<&Member>) -> String {
    MARKER_TITLE.to_owned() + &member.map(|member| member.job_names.concat()).unwrap_or_default()
}

/// Marks a new or empty folder as a recording, and says whether this call was the one that did.
fn found(folder: &Path, member: Option<&Member>) -> Result<bool, Error> {
    let not_a_recording = || Error::NotARecording { folder: folder.into() };
    fs::create_dir_all(folder).map_err(|error| match error.kind() {
        ErrorKind::AlreadyExists => not_a_recording(),
        _ => Error::io(folder)(error),
    })?;
    // Listed before the marker is looked for, because a founder makes the marker before anything else.
    let is_empty = guarded::list(folder).map_err(Error::io(folder))?.is_empty();
    if !is_empty {
        return if folder.join(MARKER).is_file() { Ok(false) } else { Err(not_a_recording()) };
    }
    match guarded::write(&folder.join(MARKER), OFlags::EXCL, marker_text(member).as_bytes()) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
        made => made.map(|()| true).map_err(Error::io(folder)),
    }
}

/// Takes the member's place in the folder's job. A place that is taken shows an earlier run of the same job.
fn claim(folder: &Path, member: &Member) -> bool {
    let written = (0..200).find_map(|_| {
        let text = guarded::read(&folder.join(MARKER))
            .ok()
            .and_then(|bytes| String::from_utf8(bytes).ok())
            .filter(|text| !text.is_empty());
        text.or_else(|| {
            thread::sleep(Duration::from_millis(10));
            None
        })
    });
    let same_job = written.is_some_and(|text| member.job_names.iter().any(|name| text.contains(name)));
    same_job && guarded::write(&folder.join(&member.claim), OFlags::EXCL, &[]).is_ok()
}

/// Deletes the recording's own files, and makes the folder this run's.
fn replace(folder: &Path, member: Option<&Member>) -> io::Result<()> {
    for name in guarded::list(folder)? {
        if name.to_str().is_some_and(|name| is_ours(name) && name != MARKER) {
            fs::remove_file(folder.join(name))?;
        }
    }
    guarded::write(&folder.join(MARKER), OFlags::TRUNC, marker_text(member).as_bytes())
}

/// Makes `folder` ready for a new run, and gives its absolute path.
pub fn prepare(folder: &Path, if_exists: IfExists) -> Result<PathBuf, Error> {
    let member = Member::from_environment();
    let is_member = || member.as_ref().is_some_and(|member| claim(folder, member));
    let founded = found(folder, member.as_ref())?;
    // Ranks take turns here, or one could delete what another has just begun. Not every file system locks.
    let turn = GuardedFile::open(&folder.join(MARKER), OFlags::WRONLY).map_err(Error::io(folder))?;
    let _ = turn.with(|file| flock(file, FlockOperation::LockExclusive));
    if !(is_member() || founded) {
        match if_exists {
            IfExists::Refuse => return Err(Error::Exists { folder: folder.into() }),
            IfExists::Append => {}
            IfExists::Replace => {
                if let Some(writer) = occupants::any_writer(folder).map_err(Error::io(folder))? {
                    return Err(Error::InUse { folder: folder.into(), pid: writer.pid, host: writer.host });
                }
                replace(folder, member.as_ref()).map_err(Error::io(folder))?;
                is_member();
            }
        }
    }
    std::path::absolute(folder).map_err(Error::io(folder))
}

/// Makes `folder` ready for one more stream of the run that it belongs to.
pub fn join(folder: &Path) -> Result<(), Error> {
    if folder.join(MARKER).is_file() { Ok(()) } else { found(folder, None).map(drop) }
}

/// Refuses a size limit that cannot work.
pub fn check_limit(max_bytes: u64) -> Result<u64, Error> {
    if max_bytes < SMALLEST_MAX_SIZE {
        Err(Error::MaxSizeTooSmall { bytes: max_bytes })
    } else {
        Ok(max_bytes)
    }
}

/// Keeps the recording in `folder` within `max_bytes` from now on, whoever starts to write to it.
pub fn limit(folder: &Path, max_bytes: u64) -> Result<(), Error> {
    Limit::impose(folder, check_limit(max_bytes)?).map_err(Error::io(folder))
}

/// As [`limit`], for the size in the environment, which must not undo one that was asked for by name.
pub fn limit_unless_limited(folder: &Path, max_bytes: Option<u64>) -> Result<(), Error> {
    match max_bytes {
        Some(bytes) if Limit::of(folder, None).map_err(Error::io(folder))?.is_none() => limit(folder, bytes),
        _ => Ok(()),
    }
}
