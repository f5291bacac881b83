//! Runs the whole sampler on a program, with the rights that different systems give, and reads its stream back.

#![allow(unsafe_code)]

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::Path;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use rustix::thread::{CapabilitySet, CapabilitySets, set_capabilities, set_no_new_privs};
use tickline_format::block::kind;
use tickline_format::entry::{self, Entry, Note};
use tickline_format::samples::{Definitions, Function, Origin, SamplesHead, State};
use tickline_format::segment::{Found, Reader};
use tickline_sampler::{Sampler, Settings};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rights {
    /// Those of whoever runs the tests.
    Given,
    Unprivileged,
    /// Unprivileged, and perf's events are refused.
    Contained,
}

impl Rights {
    /// For this thread, and the threads and programs that it starts.
    pub fn take(self) {
        if self != Self::Given {
            let none = CapabilitySet::empty();
            set_no_new_privs(true).unwrap();
            set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })
                .unwrap();
        }
        if self == Self::Contained {
            let step = |code: u32, jf, k| libc::sock_filter { code: code as u16, jt: 0, jf, k };
            let mut steps = [
                step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
                step(libc::BPF_JMP | libc::BPF_JEQ, 1, libc::SYS_perf_event_open as u32),
                step(libc::BPF_RET, 0, libc::SECCOMP_RET_ERRNO | libc::EPERM as u32),
                step(libc::BPF_RET, 0, libc::SECCOMP_RET_ALLOW),
            ];
            let filter = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
            // SAFETY: the kernel only reads the filter.
            assert_eq!(unsafe { libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &filter) }, 0);
        }
    }
}

#[derive(Debug)]
pub struct Seen {
    pub thread: String,
    pub at_us: u64,
    pub state: State,
    /// Outermost first.
    pub frames: Vec<(Function, u32)>,
}

impl Seen {
    pub fn is_active(&self) -> bool {
        matches!(self.state, State::Running | State::Runnable)
    }

    pub fn names(&self) -> Vec<&str> {
        self.frames.iter().map(|(function, _)| &function.name[..]).collect()
    }

    pub fn has(&self, name: &str) -> bool {
        self.names().contains(&name)
    }

    pub fn of_origin(&self, origin: Origin) -> Vec<(&str, u32)> {
        let frames = self.frames.iter().filter(|(function, _)| function.origin() == origin);
        frames.map(|(function, line)| (&function.name[..], *line)).collect()
    }

    pub fn own_names(&self) -> Vec<&str> {
        self.of_origin(Origin::User).into_iter().map(|(name, _)| name).collect()
    }
}

#[derive(Default)]
pub struct Recorded {
    pub samples: Vec<Seen>,
    pub notes: Vec<Note>,
}

impl Recorded {
    pub fn read(folder: &Path) -> Self {
        let is_segment = |path: &std::path::PathBuf| path.extension().is_some_and(|end| end == "seg");
        let path = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).find(is_segment).unwrap();
        let (mut reader, mut body) = (Reader::new(File::open(path).unwrap()).unwrap(), Vec::new());
        let (mut functions, mut stacks, mut threads) = (Vec::new(), vec![0; 3], HashMap::new());
        let (mut recorded, mut samples) = (Self::default(), Vec::new());
        while let Some(Found::Block(block)) = reader.scan().unwrap() {
            assert!(reader.read_body(&block, &mut body).unwrap());
            if block.kind == Some(kind::DEFINITIONS) {
                let defined = Definitions::from_bytes(&body).unwrap();
                functions.extend(defined.functions);
                stacks.extend(defined.stacks);
                threads.extend(defined.threads.into_iter().map(|thread| (thread.number, thread.name)));
            } else if block.kind == Some(kind::SAMPLES) {
                let head = SamplesHead::from_bytes(&block.head).unwrap();
                samples
                    .extend(head.decode_body(&body).unwrap().into_iter().map(|sample| (head.thread, sample)));
            } else {
                let note = |entry| if let Some(Entry::Note(note)) = entry { Some(note) } else { None };
                recorded.notes.extend(entry::decode(&body).unwrap().filter_map(note));
            }
        }
        for (thread, sample) in samples {
            let (mut frames, mut stack) = (Vec::new(), sample.stack as usize);
            while stack > 0 {
                let [back, function, line] = stacks.as_chunks().0[stack];
                frames.push((functions[function as usize].clone(), line));
                stack -= back as usize;
            }
            frames.reverse();
            let thread = threads[&thread].clone();
            recorded.samples.push(Seen { thread, at_us: sample.at_us, state: sample.state, frames });
        }
        recorded
    }

    pub fn of(&self, thread: &str) -> impl DoubleEndedIterator<Item = &Seen> {
        self.samples.iter().filter(move |seen| seen.thread == thread)
    }

    pub fn with(&self, name: &str) -> Vec<&Seen> {
        self.samples.iter().filter(|seen| seen.has(name)).collect()
    }

    pub fn codes(&self) -> Vec<&str> {
        self.notes.iter().map(|note| &note.code[..]).collect()
    }
}

pub struct Started(pub Child);

impl Drop for Started {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

pub fn sample(pid: u32, folder: &Path, period: Duration) -> Sampler {
    let (folder, start_ns) = (folder.into(), tickline_core::monotonic_ns());
    let settings =
        Settings { folder, period, start_ns, window: 0..u64::MAX, heritage: None, is_scheduled: false };
    Sampler::start(pid, settings).unwrap()
}

/// Samples the program from its first line of output until `is_enough`, which is waited for long enough on any
/// machine. None if that takes perf's events and this system refuses them, which is a failure in CI.
pub fn record(
    command: &mut Command,
    rights: Rights,
    is_enough: impl Fn(&Recorded) -> bool + Send,
) -> Option<Recorded> {
    let run = move || {
        rights.take();
        let mut program = Started(command.stdout(std::process::Stdio::piped()).spawn().unwrap());
        std::io::Read::read_exact(program.0.stdout.as_mut().unwrap(), &mut [0]).unwrap();
        let (folder, start) = (tempfile::tempdir().unwrap(), Instant::now());
        let sampler = sample(program.0.id(), folder.path(), Duration::from_millis(1));
        loop {
            std::thread::sleep(Duration::from_millis(50).max(start.elapsed() / 4));
            let recorded = Recorded::read(folder.path());
            let is_refused = rights != Rights::Contained && recorded.codes().contains(&"perf_refused");
            if is_enough(&recorded) || is_refused {
                sampler.stop().unwrap();
                assert!(is_enough(&recorded) || std::env::var_os("CI").is_none(), "{:?}", recorded.notes);
                return is_enough(&recorded).then_some(recorded);
            }
            let last: Vec<_> =
                recorded.samples.iter().rev().take(12).map(|seen| (&seen.thread, seen.names())).collect();
            assert!(start.elapsed() < Duration::from_secs(40), "{last:?}");
            assert_eq!(program.0.try_wait().unwrap(), None, "{last:?}");
        }
    };
    std::thread::scope(|scope| scope.spawn(run).join().unwrap())
}
