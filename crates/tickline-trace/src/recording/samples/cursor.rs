//! Reads one thread's samples in order, cut to the times that are wanted.

use std::collections::VecDeque;
use std::ops::Range;

use tickline_format::samples::SampledThread;

use super::Sampler;
use super::weights::Scales;
use crate::model::samples::{Sample, State};
use crate::model::spans::{Spans, clipped};
use crate::model::{Error, Ns, ThreadId};
use crate::recording::lane::Loader;

pub struct SampleCursor<'a> {
    sampler: &'a Sampler,
    thread: ThreadId,
    blocks: &'a [(u32, u64)],
    /// Up to when its last sample holds, if it has not ended.
    holds_until: Option<Ns>,
    window: Range<Ns>,
    unwatched: &'a Spans,
    /// The latest that was read, whole.
    last: Option<Sample>,
    ready: VecDeque<Sample>,
    scales: Scales,
}

impl<'a> SampleCursor<'a> {
    pub fn new(
        sampler: &'a Sampler,
        stored: &SampledThread,
        thread: ThreadId,
        window: Range<Ns>,
        unwatched: &'a Spans,
    ) -> Self {
        Self {
            sampler,
            thread,
            blocks: sampler.index().blocks.get(&stored.number).map_or(&[], Vec::as_slice),
            holds_until: stored.ended_us.is_none().then(|| sampler.until()),
            window,
            unwatched,
            last: None,
            ready: VecDeque::new(),
            scales: Scales::new(sampler.period_ns()),
        }
    }

    /// When the next one was taken.
    pub fn next_time(&mut self, loader: &mut Loader) -> Result<Option<Ns>, Error> {
        while self.ready.is_empty() && self.last.is_none_or(|last| last.end < self.window.end) {
            if let Some(&(segment, offset)) = self.blocks.split_off_first() {
                self.read_block(segment, offset, loader)?;
            } else if let Some((last, end)) = self.last.zip(self.holds_until.take()) {
                self.add(Sample { start: last.end, end, ..last });
            } else {
                break;
            }
        }
        Ok(self.ready.front().map(|sample| sample.end))
    }

    /// The next one, which lies between these `edges` of its thread's ranges.
    pub fn take(&mut self, edges: Range<Ns>, loader: &mut Loader) -> Result<Option<Sample>, Error> {
        let Some(sample) = self.ready.pop_front() else { return Ok(None) };
        self.next_time(loader)?;
        Ok(Some(Sample { ns: self.scales.weigh(&sample, edges, self.ready.front()), ..sample }))
    }

    fn read_block(&mut self, segment: u32, offset: u64, loader: &mut Loader) -> Result<(), Error> {
        let Some((head, stored)) = loader.samples(&self.sampler.stream, segment, offset)? else {
            return Ok(());
        };
        let mut start = self.sampler.time(head.from_us);
        for sample in stored {
            let (end, state) = (self.sampler.time(sample.at_us), State::ALL[sample.state as usize]);
            let stack = self.sampler.index().stack(segment, sample.stack);
            self.add(Sample { thread: self.thread, start, end, ns: 0, state, stack, doubt_ns: 0 });
            start = end;
        }
        Ok(())
    }

    fn add(&mut self, mut sample: Sample) {
        sample.start = sample.start.max(self.last.map_or(Ns::MIN, |last| last.end));
        sample.end = sample.end.max(sample.start);
        let goes_on = self.last.is_some_and(|last| last.stack == sample.stack && !last.state.is_active());
        sample.doubt_ns = self.sampler.period_ns().max(if goes_on { 0 } else { sample.end - sample.start });
        self.last = Some(sample);
        let wanted = self.unwatched.gaps_in(clipped(&(sample.start..sample.end), &self.window));
        self.ready.extend(wanted.map(|Range { start, end }| Sample { start, end, ..sample }));
    }
}
