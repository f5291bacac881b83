//! Makes or joins a recording's folder.

mod claims;
mod occupants;

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, thread};

use tickline_format::layout::{MARKER, is_ours};

use self::claims::{Claims, Kinship};
use crate::error::Error;
use crate::job::Member;
use crate::os::guarded::{self, GuardedFile, OFlags};
use crate::os::warnings::warn;
use crate::size_limit::{Limit, SMALLEST_MAX_SIZE, check_blocks};

/// How long a new node of a torchrun job waits to learn whether that is the folder's job or a later one.
const ROLL_CALL: Duration = Duration::from_secs(10);

const MARKER_TITLE: &str = "A Tickline recording. Read it with `tickline summary`.\n";

/// What to do when the folder holds a recording from another run.
///
/// The ranks of one job (`srun`, `mpirun`, `torchrun`) always share a folder, through its restarts and
/// Slurm steps too, and a folder that holds anything but a recording is always refused.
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

/// A folder that is ready for a run.
pub struct Prepared {
    /// Absolute.
    pub folder: PathBuf,
    /// When the first rank of this process's job got here, in Unix time.
    pub job_start_ns: Option<i64>,
}

fn marker_text(member: Option<&Member>) -> String {
    MARKER_TITLE.to_owned() + &member.map(claims::job_lines).unwrap_or_default()
}

/// Marks a new or empty folder as a recording, and says whether this call was the one that did.
fn found(folder: &Path, member: Option<&Member>) -> Result<bool, Error> {
    let not_a_recording = || Error::NotARecording { folder: folder.into() };
    fs::create_dir_all(folder).map_err(|error| match error.kind() {
        ErrorKind::AlreadyExists if folder.symlink_metadata().is_ok() => not_a_recording(),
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

/// Deletes the recording's own files, and makes the folder this run's.
fn replace(folder: &Path, member: Option<&Member>) -> io::Result<()> {
    for name in guarded::list(folder)? {
        if name.to_str().is_some_and(|name| is_ours(name) && name != MARKER) {
            fs::remove_file(folder.join(name))?;
        }
    }
    guarded::write(&folder.join(MARKER), OFlags::TRUNC, marker_text(member).as_bytes())
}

/// Ranks take turns, or one could delete what another has just begun. Not every file system locks.
fn take_turn(folder: &Path) -> io::Result<GuardedFile> {
    let turn = GuardedFile::open(&folder.join(MARKER), OFlags::WRONLY)?;
    let _ = turn.lock();
    Ok(turn)
}

/// Gives the turn, and what the member is to the folder's job as long as that lasts.
fn find_kinship(
    folder: &Path,
    claims: Option<&Claims>,
    patience: Duration,
) -> io::Result<(GuardedFile, Kinship)> {
    let began = Instant::now();
    loop {
        let turn = take_turn(folder)?;
        let Some(claims) = claims else { return Ok((turn, Kinship::Stranger)) };
        let (kinship, is_patient) = (claims.kinship(), began.elapsed() < patience);
        if is_patient && matches!(kinship, Kinship::Unknown | Kinship::Stranger) {
            claims.answer_roll_call()?;
        }
        if !(is_patient && matches!(kinship, Kinship::Unknown)) {
            return Ok((turn, kinship));
        }
        drop(turn);
        thread::sleep(Duration::from_millis(100));
    }
}

/// A recording that was given no folder takes the first of these that is free, counting from 1.
pub fn numbered(number: u64) -> PathBuf {
    format!("run-{number}.tickline").into()
}

pub fn is_numbered(folder: &Path) -> bool {
    let digits = folder.to_string_lossy().replace(|sign: char| !sign.is_ascii_digit(), "");
    digits.parse().is_ok_and(|number| numbered(number) == folder)
}

/// Makes `folder` ready for a new run.
pub fn prepare(folder: &Path, if_exists: IfExists) -> Result<Prepared, Error> {
    enter(folder, Some(if_exists))
}

/// As [`prepare`], for a folder that the user did not name. A later launch of its job is refused, to take the next.
pub fn prepare_unnamed(folder: &Path) -> Result<Prepared, Error> {
    enter(folder, None)
}

fn enter(folder: &Path, if_exists: Option<IfExists>) -> Result<Prepared, Error> {
    let member = Member::from_environment();
    let founded = found(folder, member.as_ref())?;
    let claims = member.as_ref().map(|member| Claims::new(folder, member));
    let must_know = !founded && matches!(if_exists, Some(IfExists::Refuse | IfExists::Replace));
    let patience = if must_know { ROLL_CALL } else { Duration::ZERO };
    let (_turn, mut kinship) = find_kinship(folder, claims.as_ref(), patience).map_err(Error::io(folder))?;
    match (kinship, if_exists) {
        _ if founded => {}
        (Kinship::Member { .. }, _) | (_, Some(IfExists::Append)) => {}
        (Kinship::Sibling, Some(_)) | (Kinship::LaterLaunch, Some(IfExists::Refuse)) => {}
        (Kinship::Unknown, Some(_)) => warn(&format!(
            "{} holds events that may be of this job or of an earlier one, so it is added to",
            folder.display()
        )),
        (Kinship::LaterLaunch | Kinship::LaterCommand, Some(IfExists::Replace)) => {
            if member.as_ref().is_some_and(|member| member.rank == 0) {
                let folder = folder.display();
                warn(&format!(
                    "{folder} holds events of other members of this job, so it is added to, not replaced"
                ));
            }
        }
        (_, None | Some(IfExists::Refuse)) => return Err(Error::Exists { folder: folder.into() }),
        (Kinship::Stranger, Some(IfExists::Replace)) => {
            if let Some(writer) = occupants::any_writer(folder).map_err(Error::io(folder))? {
                return Err(Error::InUse { folder: folder.into(), pid: writer.pid, host: writer.host });
            }
            replace(folder, member.as_ref()).map_err(Error::io(folder))?;
            kinship = Kinship::Member { start_ns: None };
        }
    }
    let job_start_ns = claims.map(|claims| claims.take(kinship)).transpose().map_err(Error::io(folder))?;
    Ok(Prepared { folder: std::path::absolute(folder).map_err(Error::io(folder))?, job_start_ns })
}

/// Makes `folder` ready for one more stream of the run that it belongs to.
pub fn join(folder: &Path) -> Result<(), Error> {
    if folder.join(MARKER).is_file() { Ok(()) } else { found(folder, None).map(drop) }
}

/// Refuses a size limit that can work nowhere.
pub fn check_limit(max_bytes: u64) -> Result<u64, Error> {
    if max_bytes < SMALLEST_MAX_SIZE {
        Err(Error::MaxSizeTooSmall { bytes: max_bytes })
    } else {
        Ok(max_bytes)
    }
}

/// Refuses one that cannot work in `folder`, which need not exist yet.
pub fn check_limit_in(folder: &Path, max_bytes: u64) -> Result<(), Error> {
    check_blocks(folder, check_limit(max_bytes)?).map_err(Error::io(folder))
}

/// Keeps the recording in `folder` within `max_bytes` from now on, whoever starts to write to it.
pub fn limit(folder: &Path, max_bytes: u64) -> Result<(), Error> {
    check_limit_in(folder, max_bytes)?;
    Limit::impose(folder, max_bytes).map_err(Error::io(folder))
}

/// As [`limit`], for the size in the environment, which must not undo one that was asked for by name.
pub fn limit_unless_limited(folder: &Path, max_bytes: Option<u64>) -> Result<(), Error> {
    match max_bytes {
        Some(bytes) if Limit::of(folder, None).map_err(Error::io(folder))?.is_none() => limit(folder, bytes),
        _ => Ok(()),
    }
}
