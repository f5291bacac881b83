use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tempfile::TempDir;
use tickline::clock::ScriptedClock;
use tickline::{Recording, RecordingBuilder};
use tickline_analysis::summary::{Figures, Options, Summary};
use tickline_import::Inputs;
use tickline_trace::model::health::Health;
use tickline_trace::model::sink::{Around, AsyncRange, Begin, Open, Point, Sink};
use tickline_trace::model::{Args, Catalog, Error, Needs, Ns, ThreadId, Window};

/// A process has one recorder, so tests take turns.
pub fn turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

pub struct Script<'a> {
    pub clock: ScriptedClock,
    pub recording: &'a Recording,
}

impl Script<'_> {
    pub fn pass_ms(&self, milliseconds: u64) {
        self.clock.advance(Duration::from_millis(milliseconds));
    }

    /// Lets time pass and then takes a sync point.
    pub fn pass_and_sync(&self, milliseconds: u64) {
        self.pass_ms(milliseconds);
        self.recording.flush().unwrap();
    }
}

pub fn record_with(builder: RecordingBuilder, program: impl FnOnce(&Recording)) -> TempDir {
    let (_turn, folder) = (turn(), TempDir::new().unwrap());
    let recording = builder.start(&folder).unwrap();
    program(&recording);
    recording.finish().unwrap();
    folder
}

/// Records `program` on a 2 GHz clock that moves only when it says so.
pub fn scripted(program: impl FnOnce(&Script)) -> TempDir {
    let clock = ScriptedClock::new(2e9);
    record_with(Recording::builder().clock(clock.clone()), |recording| program(&Script { clock, recording }))
}

pub fn open(folder: impl AsRef<Path>) -> Result<Inputs, Error> {
    Inputs::open(&[folder.as_ref().into()], tickline_core::still_maps)
}

pub fn summarize_with(folder: impl AsRef<Path>, options: Options) -> Summary {
    tickline_query::run(&open(&folder).unwrap(), &options).unwrap()
}

pub fn summarize(folder: impl AsRef<Path>) -> Summary {
    summarize_with(folder, Options::default())
}

pub fn figures(summary: &Summary, name: &str) -> Figures {
    summary
        .ops
        .iter()
        .find(|row| row.name == name)
        .unwrap_or_else(|| panic!("no {name} in {summary:#?}"))
        .figures
}

/// Count, then total, inclusive and self milliseconds.
pub fn row(summary: &Summary, name: &str) -> (u64, f64, f64, f64) {
    let Figures { count, total_s, inclusive_s, self_s, .. } = figures(summary, name);
    let ms = |seconds: f64| (seconds * 1e9).round() / 1e6;
    (count, ms(total_s), ms(inclusive_s), self_s.map_or(-1.0, ms))
}

pub fn has_note(health: &Health, text: &str) -> bool {
    health.notes.iter().any(|note| note.contains(text))
}

/// The folder's files with this extension, in order.
pub fn files(folder: impl AsRef<Path>, extension: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|file| file.unwrap().path());
    let mut paths: Vec<_> =
        paths.filter(|path| path.extension().is_some_and(|found| found == extension)).collect();
    paths.sort();
    paths
}

/// The folder at one moment, as a kill would leave it. A drain may be writing, so it is read until nothing changes.
pub fn copy_of(folder: impl AsRef<Path>) -> TempDir {
    let read = || -> BTreeMap<_, _> {
        let files = fs::read_dir(&folder).unwrap().map(Result::unwrap);
        files.map(|file| (file.file_name(), fs::read(file.path()).unwrap())).collect()
    };
    let (mut earlier, mut files) = (read(), read());
    while earlier != files {
        earlier = std::mem::replace(&mut files, read());
    }
    let copy = TempDir::new().unwrap();
    files.iter().for_each(|(name, bytes)| fs::write(copy.path().join(name), bytes).unwrap());
    copy
}

/// A finished range or a mark, with times from the recording's start.
#[derive(Debug, PartialEq)]
pub struct Event {
    pub name: String,
    pub start: Ns,
    pub end: Ns,
    pub self_ns: Option<Ns>,
    pub args: serde_json::Value,
}

struct Lister<'a> {
    catalog: &'a Catalog,
    origin: Ns,
    events: &'a mut Vec<Event>,
}

impl Lister<'_> {
    fn add(&mut self, at: Point, end: Ns, self_ns: Option<Ns>, args: Option<Box<Args>>) {
        let (name, args) =
            (self.catalog[at.name].name.clone(), args.map(|args| *args).unwrap_or_default().into());
        self.events.push(Event { name, start: at.time - self.origin, end: end - self.origin, self_ns, args });
    }
}

impl Sink for Lister<'_> {
    type Frame = ();

    fn needs(&self) -> Needs {
        Needs { args: true, ..Needs::NONE }
    }

    fn begin(&mut self, _: Begin<'_>, _: &[Open<()>]) {}

    fn end(&mut self, thread: ThreadId, range: Open<()>, end: Ns, _: Around<'_, ()>) {
        self.add(Point { name: range.name, thread, time: range.start }, end, Some(range.self_ns), range.args);
    }

    fn async_range(&mut self, range: AsyncRange) {
        if range.finished {
            self.add(
                Point { name: range.name, thread: range.thread, time: range.start },
                range.end,
                None,
                range.args,
            );
        }
    }

    fn mark(&mut self, at: Point, args: Option<Box<Args>>) {
        self.add(at, at.time, None, args);
    }
}

/// The events in the order in which they ended.
pub fn events(folder: impl AsRef<Path>) -> (Vec<Event>, Health) {
    let mut events = Vec::new();
    let list = |trace: &tickline_trace::Trace| {
        trace.replay(
            Window::default(),
            &mut Lister { catalog: &trace.catalog, origin: trace.origin, events: &mut events },
        )
    };
    let health = open(&folder).unwrap().visit(Needs { args: true, ..Needs::NONE }, list).unwrap();
    (events, health)
}
