//! Writes the sampler's stream. Each of its segments can be read alone.

mod tables;

use std::collections::BTreeMap;
use std::io;
use std::sync::mpsc::Receiver;

use tables::Tables;
use tickline_core::Output;
use tickline_core::clock::sync_point;
use tickline_format::block::kind;
use tickline_format::entry::{Earlier, End, Entry, Process};
use tickline_format::samples::{Definitions, Sample, SampledProcess, SampledThread, SamplesHead, State};

use crate::Settings;
use crate::frames::Stack;

const SEGMENT_BYTES: u64 = 64 << 20;
/// A new segment also lets go of the tables, so a program that keeps making code costs no more than this.
const MOST_TABLE_ENTRIES: usize = 500_000;
const MOST_NOTES: usize = 32;

/// What one look at a thread showed.
#[derive(Clone)]
pub struct Look {
    pub at_us: u64,
    pub state: State,
    pub stack: Stack,
}

/// All that is new up to a time.
#[derive(Default)]
pub struct Batch {
    pub processes: Vec<SampledProcess>,
    pub threads: Vec<SampledThread>,
    /// By thread's number.
    pub looks: Vec<(u32, Vec<Look>)>,
    pub notes: Vec<Entry>,
    pub until_us: u64,
    /// Without such a batch, the stream gets no end.
    pub is_last: bool,
}

pub struct Writer {
    output: Output,
    /// The process, the first sync point and the notes, which each segment repeats.
    preamble: Vec<Entry>,
    tables: Tables,
    /// Those that have not ended, which it repeats too. A thread comes with its last sample.
    processes: BTreeMap<u32, SampledProcess>,
    threads: BTreeMap<u32, (SampledThread, Option<Look>)>,
    is_scheduled: bool,
}

impl Writer {
    pub fn begin(settings: &Settings) -> io::Result<Self> {
        let (start, end) = (settings.window.start, settings.window.end);
        let process = Process {
            launcher: true,
            command: Vec::new(),
            scheduled: settings.is_scheduled,
            sample_period_ns: Some(settings.period.as_nanos() as u64),
            from_monotonic_ns: (start > 0).then_some(start),
            until_monotonic_ns: (end < u64::MAX).then_some(end),
            ..tickline_core::describe_process()
        };
        let mut output = Output::new(&settings.folder)?;
        let preamble = vec![Entry::Process(Box::new(process)), Entry::Sync(sync_point())];
        output.add_entries(preamble.clone());
        output.commit()?;
        output.mark_running(true)?;
        output.enroll();
        let (tables, processes, threads) = Default::default();
        Ok(Self { output, preamble, tables, processes, threads, is_scheduled: settings.is_scheduled })
    }

    pub fn run(mut self, batches: &Receiver<Batch>) -> io::Result<()> {
        let outcome = self.write_all(batches);
        let _ = self.output.mark_running(false);
        outcome
    }

    fn write_all(&mut self, batches: &Receiver<Batch>) -> io::Result<()> {
        for batch in batches {
            let until_us = batch.until_us;
            let is_last = batch.is_last || self.is_scheduled && self.output.has_to_give_way()?;
            self.add(batch)?;
            if is_last {
                self.output.add_entries([
                    Entry::Sync(sync_point()),
                    Entry::End(End { exited: true, failed: false }),
                ]);
                return self.output.commit().map(drop);
            }
            self.output.commit()?;
            if self.output.is_full(SEGMENT_BYTES) || self.tables.entries() > MOST_TABLE_ENTRIES {
                self.begin_segment(until_us)?;
            }
        }
        Ok(())
    }

    fn add(&mut self, Batch { processes, threads, looks, notes, until_us, .. }: Batch) -> io::Result<()> {
        self.add_notes(notes);
        self.processes.extend(processes.iter().map(|process| (process.number, process.clone())));
        for thread in &threads {
            self.threads.entry(thread.number).or_default().0 = thread.clone();
        }
        let blocks: Vec<_> =
            looks.into_iter().filter_map(|(thread, looks)| self.encode(thread, looks)).collect();
        // A reader takes a thread's last sample to hold until `until_us`, so that comes after the samples.
        let definitions = Definitions { processes, threads, ..self.tables.take_new() };
        if [definitions.stacks.len(), definitions.processes.len(), definitions.threads.len()] != [0; 3] {
            self.output.add_block(kind::DEFINITIONS, &[], &definitions.to_bytes()?);
        }
        blocks.iter().for_each(|(head, body)| self.output.add_block(kind::SAMPLES, &head.to_bytes(), body));
        self.output.add_block(
            kind::DEFINITIONS,
            &[],
            &Definitions { until_us, ..self.tables.take_new() }.to_bytes()?,
        );

        self.threads.retain(|_, (thread, _)| thread.ended_us.is_none());
        let living: foldhash::HashSet<u32> =
            self.threads.values().map(|(thread, _)| thread.process).collect();
        self.processes.retain(|number, _| living.contains(number));
        Ok(())
    }

    fn add_notes(&mut self, notes: Vec<Entry>) {
        for note in notes {
            if self.preamble.len() < MOST_NOTES && !self.preamble.contains(&note) {
                self.output.add_entries([note.clone()]);
                self.preamble.push(note);
            }
        }
    }

    fn encode(&mut self, thread: u32, mut looks: Vec<Look>) -> Option<(SamplesHead, Vec<u8>)> {
        let (described, last) = self.threads.get_mut(&thread)?;
        let head =
            SamplesHead { thread, from_us: last.as_ref().map_or(described.began_us, |last| last.at_us) };
        let sample = |look: &Look| Sample {
            at_us: look.at_us,
            state: look.state,
            stack: self.tables.number(&look.stack),
        };
        let body = head.encode_body(&looks.iter().map(sample).collect::<Vec<_>>());
        *last = looks.pop();
        Some((head, body))
    }

    /// Repeats what is still there, with each thread's last sample as one that stands for no time.
    fn begin_segment(&mut self, until_us: u64) -> io::Result<()> {
        self.output.next_segment();
        self.tables = Tables::default();
        let earlier = Earlier { monotonic_ns: until_us * 1000, ..Earlier::default() };
        self.output.add_entries(
            self.preamble.iter().cloned().chain([Entry::Sync(sync_point()), Entry::Earlier(earlier)]),
        );
        let threads = || self.threads.values();
        self.add(Batch {
            processes: self.processes.values().cloned().collect(),
            threads: threads().map(|(thread, _)| thread.clone()).collect(),
            looks: threads()
                .filter_map(|(thread, last)| Some((thread.number, vec![last.clone()?])))
                .collect(),
            until_us,
            ..Batch::default()
        })?;
        self.output.commit().map(|_| self.output.end_preamble())
    }
}
