//! What each segment begins with, so that it can be read alone.

use std::io;

use foldhash::HashMap;
use tickline_format::block;
use tickline_format::entry::{self, Entry, Pause, Process, Started, Step, SyncPoint, ThreadName};

use super::output::Output;

pub struct Preamble {
    process: Process,
    /// Encoded entries.
    sites: Vec<u8>,
    threads: HashMap<u32, ThreadName>,
    /// The latest two, which give a rate.
    syncs: [SyncPoint; 2],
    step: Option<Step>,
    pause: Option<Pause>,
}

impl Preamble {
    pub fn new(process: Process, sites: Vec<u8>, syncs: [SyncPoint; 2]) -> Self {
        Self { process, sites, threads: HashMap::default(), syncs, step: None, pause: None }
    }

    pub fn note_sync(&mut self, sync: SyncPoint) {
        self.syncs = [self.syncs[1], sync];
    }

    /// Keeps those of the encoded entries that later segments need.
    pub fn note_entries(&mut self, encoded: &[u8]) -> io::Result<()> {
        for item in entry::decode(encoded)?.flatten() {
            match item {
                Entry::Site(_) => entry::encode([item], &mut self.sites),
                Entry::ThreadName(named) if named.chosen || !self.has_chosen_name(named.tid) => {
                    self.threads.insert(named.tid, named);
                }
                Entry::Step(step) => self.step = Some(step),
                Entry::Pause(pause) => self.pause = Some(pause),
                _ => {}
            }
        }
        Ok(())
    }

    fn has_chosen_name(&self, tid: u32) -> bool {
        self.threads.get(&tid).is_some_and(|known| known.chosen)
    }

    pub fn forget_thread(&mut self, tid: u32) {
        self.threads.remove(&tid);
    }

    pub fn write_to(&self, output: &mut Output, in_flight: impl Iterator<Item = Started>) {
        output.add_entries([Entry::Process(Box::new(self.process.clone()))]);
        let state = (self.syncs.map(Entry::Sync).into_iter())
            .chain(self.threads.values().cloned().map(Entry::ThreadName))
            .chain(self.step.map(Entry::Step))
            .chain(self.pause.map(Entry::Pause))
            .chain(in_flight.map(Entry::Started));
        output.add_entries(state);
        if !self.sites.is_empty() {
            output.add_block(block::kind::ENTRIES, &[], &self.sites);
        }
    }
}
