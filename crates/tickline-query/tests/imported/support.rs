//! Hand-made traces, and a sink that keeps all that it is told.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tempfile::TempDir;
use tickline_analysis::Analysis;
use tickline_analysis::summary::{Figures, Options, Summary};
use tickline_import::Inputs;
use tickline_trace::model::health::Health;
use tickline_trace::model::sink::{Around, AsyncRange, Begin, DeviceWork, Flow, Open, Point, Sink};
use tickline_trace::model::{Args, Catalog, Error, Needs, Ns, ThreadId, Window};

pub struct File {
    pub path: PathBuf,
    _folder: TempDir,
}

impl File {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        let folder = TempDir::new().unwrap();
        let path = folder.path().join("trace.json");
        std::fs::write(&path, bytes).unwrap();
        Self { path, _folder: folder }
    }

    pub fn of_events(events: &[Value]) -> Self {
        Self::of(json!({ "traceEvents": events }).to_string())
    }

    pub fn inputs(&self) -> Inputs {
        open(&self.path).unwrap()
    }

    pub fn summary(&self) -> Summary {
        self.summary_with(Options::default())
    }

    pub fn summary_with(&self, options: Options) -> Summary {
        tickline_query::run(&self.inputs(), &options).unwrap()
    }

    /// The JSON of an analysis.
    pub fn analysed(&self, analysis: &impl Analysis) -> Value {
        json!(tickline_query::run(&self.inputs(), analysis).unwrap())
    }

    pub fn error(&self) -> String {
        open(&self.path)
            .and_then(|inputs| tickline_query::run(&inputs, &Options::default()))
            .unwrap_err()
            .to_string()
    }

    pub fn log(&self) -> Log {
        Log::of(&self.inputs(), Window::default())
    }
}

pub fn open(path: &Path) -> Result<Inputs, Error> {
    Inputs::open(&[path.into()], |_, _| None)
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut encoder, bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn zstd(bytes: &[u8]) -> Vec<u8> {
    zstd::encode_all(bytes, 1).unwrap()
}

pub fn folder_of(files: &[(&str, &[u8])]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (name, bytes) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, bytes).unwrap();
    }
    folder
}

pub fn summary_of(folder: &TempDir) -> Summary {
    tickline_query::run(&open(folder.path()).unwrap(), &Options::default()).unwrap()
}

/// A complete event on thread 1 of process 100, in microseconds.
pub fn range(name: &str, category: &str, ts: u64, dur: u64) -> Value {
    json!({"ph": "X", "cat": category, "name": name, "pid": 100, "tid": 1, "ts": ts, "dur": dur})
}

/// `event` with these members too, or instead.
pub fn with(mut event: Value, members: Value) -> Value {
    event.as_object_mut().unwrap().extend(members.as_object().unwrap().clone());
    event
}

pub fn figures(summary: &Summary, name: &str) -> Figures {
    summary.ops.iter().find(|row| row.name == name).unwrap_or_else(|| panic!("no row for {name}")).figures
}

/// Seconds as whole microseconds.
pub fn us(seconds: f64) -> i64 {
    (seconds * 1e6).round() as i64
}

pub fn has_note(health: &Health, text: &str) -> bool {
    health.notes.iter().any(|note| note.contains(text))
}

#[derive(Clone, Debug, PartialEq)]
pub struct Logged {
    pub name: String,
    pub start: Ns,
    pub end: Ns,
    pub args: Value,
}

/// All events of one trace.
#[derive(Default)]
pub struct Log {
    pub catalog: Catalog,
    pub health: Health,
    /// In order of start.
    pub ranges: Vec<Logged>,
    pub async_ranges: Vec<Logged>,
    pub marks: Vec<Logged>,
    pub work: Vec<DeviceWork>,
    pub flows: Vec<Flow>,
}

impl Log {
    pub fn of(inputs: &Inputs, window: Window) -> Self {
        let mut log = Self::default();
        let health = inputs.visit(log.needs(), |trace| {
            log.catalog = trace.catalog.clone();
            trace.replay(window, &mut log)
        });
        log.ranges.sort_by_key(|range| range.start);
        Self { health: health.unwrap(), ..log }
    }

    fn logged(&self, at: Point, end: Ns, args: Option<Box<Args>>) -> Logged {
        let args = args.map_or(Value::Null, |args| Value::Object(*args));
        Logged { name: self.catalog[at.name].name.clone(), start: at.time, end, args }
    }
}

impl Sink for Log {
    type Frame = ();

    fn needs(&self) -> Needs {
        Needs { args: true, ..Needs::NONE }
    }

    fn begin(&mut self, _: Begin<'_>, _: &[Open<()>]) {}

    fn end(&mut self, thread: ThreadId, range: Open<()>, end: Ns, _: Around<'_, ()>) {
        self.ranges.push(self.logged(Point { name: range.name, thread, time: range.start }, end, range.args));
    }

    fn async_range(&mut self, AsyncRange { name, thread, start, end, args, .. }: AsyncRange) {
        self.async_ranges.push(self.logged(Point { name, thread, time: start }, end, args));
    }

    fn device_work(&mut self, work: DeviceWork) {
        self.work.push(work);
    }

    fn flow(&mut self, flow: Flow) {
        assert!(self.ranges.is_empty(), "flows come before any range");
        self.flows.push(flow);
    }

    fn mark(&mut self, at: Point, args: Option<Box<Args>>) {
        self.marks.push(self.logged(at, at.time, args));
    }
}
