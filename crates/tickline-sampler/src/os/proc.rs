//! The files under `/proc` that tell of a process or a thread.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::PathBuf;

use tickline_format::entry::Process;

use super::resources::Permit;

/// A compiler's command line may be megabytes long.
const MOST_COMMAND_BYTES: usize = 4096;

fn text_of(path: String) -> Option<String> {
    Some(String::from_utf8_lossy(&fs::read(path).ok()?).into())
}

fn numbers_in(folder: &str) -> Vec<u32> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

/// A short file that is read again and again. Kept open, it goes on to mean the same thread if the id is reused.
pub struct Gauge {
    path: PathBuf,
    kept: Option<(File, Permit)>,
}

impl Gauge {
    pub fn of_thread(pid: u32, tid: u32, name: &str) -> Self {
        Self { path: format!("/proc/{pid}/task/{tid}/{name}").into(), kept: None }
    }

    pub fn read<T>(&mut self, parse: impl FnOnce(&str) -> T) -> io::Result<T> {
        let mut buffer = [0; 512];
        let length = match &self.kept {
            Some((file, _)) => file.read_at(&mut buffer, 0)?,
            None => {
                let file = File::open(&self.path)?;
                let length = file.read_at(&mut buffer, 0)?;
                self.kept = Permit::take().map(|permit| (file, permit));
                length
            }
        };
        Ok(parse(&String::from_utf8_lossy(&buffer[..length])))
    }
}

/// A thread's totals, as the scheduler counts them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Schedule {
    pub running_ns: u64,
    /// A wait for a core is added only once it is over.
    pub runnable_ns: u64,
    pub turns: u64,
}

impl Schedule {
    /// None also for the zeros of a kernel that keeps no count, and of a thread that has yet to run.
    pub fn parse(text: &str) -> Option<Self> {
        let mut numbers = text.split_ascii_whitespace().map(|word| word.parse().ok());
        let found =
            Self { running_ns: numbers.next()??, runnable_ns: numbers.next()??, turns: numbers.next()?? };
        (found.turns > 0).then_some(found)
    }
}

/// What is used of a `stat` file.
pub struct Stat {
    pub name: String,
    pub state: char,
    pub parent: u32,
    /// Zero if its leader is in an outer namespace, as that of a command which enters a container is.
    pub group: u32,
    pub start_time: u64,
}

impl Stat {
    pub fn parse(text: &str) -> Option<Self> {
        // The name may hold anything.
        let (name, rest) = text.split_once('(')?.1.rsplit_once(") ")?;
        let mut fields = rest.split(' ');
        let (state, parent) = (fields.next()?.chars().next()?, fields.next()?.parse().ok()?);
        let group = fields.next()?.parse().unwrap_or(0);
        Some(Self { name: name.into(), state, parent, group, start_time: fields.nth(16)?.parse().ok()? })
    }

    pub fn of(pid: u32) -> Option<Self> {
        Self::parse(&text_of(format!("/proc/{pid}/task/{pid}/stat"))?)
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.state, 'Z' | 'X' | 'x')
    }
}

/// Where a thread belongs.
#[derive(Clone, Copy)]
pub struct Status {
    pub pid: u32,
    pub parent: u32,
    /// Its id in its own namespace.
    pub own_tid: u32,
}

impl Status {
    pub fn of(tid: u32) -> Option<Self> {
        let text = text_of(format!("/proc/{tid}/status"))?;
        let last_of = |key| {
            let values = text.lines().find_map(|line| line.strip_prefix(key))?;
            values.split_ascii_whitespace().next_back()?.parse().ok()
        };
        Some(Self {
            pid: last_of("Tgid:")?,
            parent: last_of("PPid:")?,
            own_tid: last_of("NSpid:").unwrap_or(tid),
        })
    }
}

/// Tells the id that the newest process or thread got.
pub struct NewestId(Gauge);

impl NewestId {
    pub fn new() -> Self {
        Self(Gauge { path: "/proc/loadavg".into(), kept: None })
    }

    /// None where the file is made up, as in gVisor and under LXCFS.
    pub fn read(&mut self) -> Option<u32> {
        let is_real = self.0.kept.is_some()
            || rustix::fs::statfs(&self.0.path)
                .is_ok_and(|found| found.f_type == rustix::fs::PROC_SUPER_MAGIC);
        let last_word = |text: &str| text.split_ascii_whitespace().next_back()?.parse().ok();
        is_real.then(|| self.0.read(last_word).ok()).flatten().flatten().filter(|&id| id > 0)
    }
}

impl Default for NewestId {
    fn default() -> Self {
        Self::new()
    }
}

/// False once it has begun to end. Anyone may ask this.
pub fn has_memory(pid: u32) -> bool {
    text_of(format!("/proc/{pid}/statm")).is_some_and(|sizes| !sizes.starts_with("0 "))
}

/// Fails if `/proc` numbers processes in another way than this process does, and so would show others.
pub fn check_numbering() -> Result<(), &'static str> {
    match fs::read_link("/proc/self").is_ok_and(|link| link == std::process::id().to_string()) {
        true => Ok(()),
        false => {
            Err("/proc is missing or of another pid namespace; mount it anew, as `unshare --mount-proc` does")
        }
    }
}

pub fn all_processes() -> Vec<u32> {
    numbers_in("/proc")
}

pub fn threads_of(pid: u32) -> Vec<u32> {
    numbers_in(&format!("/proc/{pid}/task"))
}

/// The `NAME=VALUE` with which the process began, if they may be read.
pub fn environment_of(pid: u32) -> Vec<String> {
    text_of(format!("/proc/{pid}/environ")).unwrap_or_default().split('\0').map(String::from).collect()
}

pub fn value_in(environment: &[String], name: &str) -> Option<String> {
    environment.iter().find_map(|setting| setting.strip_prefix(name)?.strip_prefix('=')).map(String::from)
}

/// The process as its own recorder would describe it, but for its image. `here` describes this one.
pub fn describe(pid: u32, here: &Process) -> Option<Process> {
    let (stat, environment) = (Stat::of(pid)?, environment_of(pid));
    let words = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    let words = String::from_utf8_lossy(&words[..words.len().min(MOST_COMMAND_BYTES)]);
    let words =
        Some(words.trim_end_matches('\0')).filter(|words| !words.is_empty()).unwrap_or(&stat.name[..]);
    Some(Process {
        host: here.host.clone(),
        boot: here.boot.clone(),
        pid: Status::of(pid)?.own_tid,
        pid_namespace: fs::metadata(format!("/proc/{pid}/ns/pid"))
            .map_or(here.pid_namespace, |link| link.ino()),
        start_time: stat.start_time,
        command: words.split('\0').map(String::from).collect(),
        rank: tickline_core::rank_in(|name| value_in(&environment, name)),
        ancestors: vec![stat.parent],
        ..Process::default()
    })
}

/// What keeps this process from reading the memory of `pid`, and what would grant it.
pub fn why_denied(pid: u32) -> String {
    let owner = fs::metadata(format!("/proc/{pid}")).map(|folder| folder.uid());
    let scope =
        text_of("/proc/sys/kernel/yama/ptrace_scope".into()).and_then(|text| text.trim().parse().ok());
    match scope.unwrap_or(0_u8) {
        3.. => "kernel.yama.ptrace_scope is 3, which only a reboot can lower".into(),
        _ if rustix::process::geteuid().is_root() => {
            "this needs CAP_SYS_PTRACE (in Docker, --cap-add SYS_PTRACE)".into()
        }
        _ if owner.is_ok_and(|owner| owner != rustix::process::geteuid().as_raw()) => {
            "it is another user's, or is set-user-id; run as root or with CAP_SYS_PTRACE".into()
        }
        0 => "this needs CAP_SYS_PTRACE (run as root; in Docker, --cap-add SYS_PTRACE)".into(),
        scope => format!(
            "kernel.yama.ptrace_scope is {scope}; run as root, or `sudo sysctl kernel.yama.ptrace_scope=0`"
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_with_brackets_does_not_shift_the_fields() {
        let text = "7 (a) S (b) D 5 7 7 0 -1 4194304 1 0 0 0 0 0 0 0 20 0 1 0 9876 0 0\n";
        let stat = Stat::parse(text).unwrap();
        assert_eq!((&stat.name[..], stat.state, stat.parent, stat.start_time), ("a) S (b", 'D', 5, 9876));
    }
}
