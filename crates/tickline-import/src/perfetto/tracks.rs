//! The tracks of one trace, and their events as they wait for the end of it.

use std::collections::BTreeMap;

use tickline_trace::model::sink::Point;
use tickline_trace::model::{Error, Interner, NameId, Needs, ThreadId, intern};
use tickline_trace::table::{Shelf, Span};

use super::messages::{CounterDescriptor, ProcessDescriptor, ProcessTree, ThreadDescriptor, TrackDescriptor};
use super::own::{Ending, Holds, Opening, Remark, Row, Traits};
use super::sequence::State;
use crate::intake::Intake;
use crate::protobuf::{Malformed, text};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Key {
    Uuid(u64),
    /// Old events have a pid and a tid instead.
    Thread(i32, i64),
}

#[derive(Default)]
pub struct Track {
    pub is_described: bool,
    pub name: String,
    pub parent: u64,
    pub pid: Option<i32>,
    pub tid: Option<i64>,
    pub counter: Option<Box<CounterDescriptor>>,
    /// What our export says that it holds, and of which thread.
    pub own: Option<(Holds, Option<u32>)>,
    pub has_events: bool,
}

/// Each track has one of each on the shelf.
#[derive(Clone, Copy)]
pub enum List {
    /// Begins and ends, as spans of no length.
    Edges,
    Whole,
    Marks,
    /// With their values in place of correlation ids.
    Counters,
}

impl List {
    pub fn of(self, track: ThreadId) -> usize {
        4 * track.0 as usize + self as usize
    }
}

/// The name of an end, and of a sample that has that of its track.
pub const UNNAMED: NameId = NameId(u32::MAX);

/// What our export has said of a trace.
pub struct Own {
    pub opening: Opening,
    pub rows: BTreeMap<u32, Row>,
    pub traits: Vec<(NameId, Traits)>,
    pub ending: Option<Ending>,
}

/// Until it is finished, the thread of each event is the number of its track.
pub struct Part {
    pub intake: Intake,
    pub tracks: Interner<Key, Track>,
    pub shelf: Shelf,
    /// The command lines, by pid.
    pub commands: BTreeMap<i32, Vec<String>>,
    pub own: Option<Own>,
}

impl Part {
    pub fn new(needs: Needs) -> Self {
        let (tracks, shelf, commands, own) = Default::default();
        Self { intake: Intake::new(needs), tracks, shelf, commands, own }
    }

    #[inline]
    pub fn track(&mut self, key: Key) -> (ThreadId, &mut Track) {
        let number = intern(&mut self.tracks, key, || match key {
            Key::Uuid(_) => Track::default(),
            Key::Thread(pid, tid) => Track { pid: Some(pid), tid: Some(tid), ..Track::default() },
        });
        (ThreadId(number), &mut self.tracks[number as usize])
    }

    #[inline]
    pub fn push(&mut self, list: List, at: Point, span: Span) -> Result<(), Error> {
        self.shelf.push(list.of(at.thread), span)
    }

    pub fn describe(&mut self, descriptor: TrackDescriptor) {
        let TrackDescriptor { uuid, name, static_name, atrace_name, process, thread, parent_uuid, counter } =
            descriptor;
        let (_, track) = self.track(Key::Uuid(uuid));
        if let Some(name) = [name, static_name, atrace_name].iter().find(|name| !name.is_empty()) {
            track.name = text(name).into();
        }
        (track.is_described, track.parent, track.counter) = (true, parent_uuid, counter.map(Box::new));
        track.pid = thread
            .as_ref()
            .map(|thread| thread.pid)
            .or(process.as_ref().map(|process| process.pid))
            .or(track.pid);
        track.tid = thread.as_ref().map(|thread| thread.tid).or(track.tid);
        process.iter().for_each(|process| self.describe_process(process));
        thread.iter().for_each(|thread| self.describe_thread(thread));
    }

    pub fn describe_process(&mut self, process: &ProcessDescriptor) {
        let name = Some(&process.process_name).filter(|name| !name.is_empty()).or(process.cmdline.first());
        self.intake.label(&process.pid.to_string(), None, &name.map(|name| text(name)).unwrap_or_default());
        if !process.cmdline.is_empty() {
            self.commands.insert(process.pid, process.cmdline.iter().map(|word| text(word).into()).collect());
        }
    }

    pub fn describe_thread(&mut self, thread: &ThreadDescriptor) {
        self.intake.label(&thread.pid.to_string(), Some(&thread.tid.to_string()), &text(&thread.thread_name));
    }

    /// The system's names, which hold where the program gives none.
    pub fn describe_tree(&mut self, tree: ProcessTree) {
        for process in tree.processes {
            if !self.intake.table.labels.contains_key(&(process.pid.to_string(), None)) {
                self.describe_process(&ProcessDescriptor {
                    pid: process.pid,
                    cmdline: process.cmdline,
                    ..Default::default()
                });
            }
        }
        for thread in tree.threads.iter().filter(|thread| !thread.name.is_empty()) {
            let key = (thread.tgid.to_string(), Some(thread.tid.to_string()));
            self.intake.table.labels.entry(key).or_insert_with(|| text(&thread.name).into());
        }
    }

    pub fn add_remark(&mut self, remark: Remark, state: &State) -> Result<(), Malformed> {
        match (remark, &mut self.own) {
            (Remark::Begin(opening), own) => {
                *own =
                    Some(Own { opening: *opening, rows: BTreeMap::new(), traits: Vec::new(), ending: None });
            }
            (Remark::Close(_), _) | (_, None) => {}
            (Remark::Thread { number, row }, Some(own)) => _ = own.rows.insert(number, *row),
            (Remark::Track { uuid, thread, holds }, _) => {
                self.track(Key::Uuid(uuid)).1.own = Some((holds, thread))
            }
            (Remark::Name { iids: (name, category), traits }, Some(own)) => {
                let category = category.and_then(|iid| state.categories.get(&iid)).map_or("", String::as_str);
                own.traits
                    .extend(state.names.get(&name).map(|name| (self.intake.name(name, category), traits)));
            }
            (Remark::Samples(batch), _) => batch.add_to(&mut self.intake.table.samples)?,
            (Remark::End(ending), Some(own)) => own.ending = Some(*ending),
        }
        Ok(())
    }
}
