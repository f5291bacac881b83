//! Lists of spans that are too long for memory. They are filled in any order, and read in the order of a lane.
//!
//! Spans wait until there are enough of them. Each list's are then sorted and packed, as a run, into a temporary
//! file. Reading merges a list's runs, and holds a page of each run that it has begun.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::io::{self, Read, Seek, Write};
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use prost::encoding::{decode_varint, encode_varint};
use tempfile::SpooledTempFile;

use super::Span;
use crate::model::{Error, NameId, Ns};

const MOST_WAITING: usize = 1 << 17;
/// Most traces stay below this, and need no temporary folder.
const HELD_BYTES: usize = 8 << 20;
const PAGE_BYTES: u64 = 16 << 10;
/// A span is packed as five varints.
const MAX_SPAN_BYTES: usize = 50;

pub struct Shelf {
    file: Mutex<SpooledTempFile>,
    length: u64,
    lists: Vec<List>,
    /// The lists in which spans wait, and how many do in all.
    waiting_in: Vec<usize>,
    waiting: usize,
    /// The first time and the last.
    pub(super) extent: (Ns, Ns),
    /// What is added to all times as they are read.
    pub(super) shift: Ns,
    failure: Mutex<Option<io::Error>>,
}

#[derive(Default)]
struct List {
    waiting: Vec<Span>,
    runs: Vec<Run>,
}

/// A span, and where those after it are in the file. Each of them is packed as its difference to the one before.
#[derive(Clone)]
struct Run {
    first: Span,
    rest: Range<u64>,
}

impl Default for Shelf {
    fn default() -> Self {
        Self {
            file: Mutex::new(SpooledTempFile::new(HELD_BYTES)),
            length: 0,
            lists: Vec::new(),
            waiting_in: Vec::new(),
            waiting: 0,
            extent: (Ns::MAX, Ns::MIN),
            shift: 0,
            failure: Mutex::default(),
        }
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Shelf {
    #[inline]
    pub fn push(&mut self, list: usize, span: Span) -> Result<(), Error> {
        if list >= self.lists.len() {
            self.lists.resize_with(list + 1, List::default);
        }
        let waiting = &mut self.lists[list].waiting;
        if waiting.is_empty() {
            self.waiting_in.push(list);
        }
        waiting.push(span);
        let last = if span.end == Span::OPEN { span.start } else { span.end };
        self.extent = (self.extent.0.min(span.start), self.extent.1.max(last));
        self.waiting += 1;
        if self.waiting < MOST_WAITING {
            return Ok(());
        }
        self.seal();
        self.check()
    }

    /// Makes all that was pushed readable. A failure is left for [`Self::check`].
    pub fn seal(&mut self) {
        let mut bytes = Vec::new();
        for list in self.waiting_in.drain(..) {
            let List { waiting, runs } = &mut self.lists[list];
            let (mut spans, start) = (std::mem::take(waiting), self.length + bytes.len() as u64);
            spans.sort_by_key(Span::order);
            spans.windows(2).for_each(|pair| pack(&pair[0], &pair[1], &mut bytes));
            runs.reserve_exact(usize::from(runs.is_empty()));
            runs.push(Run { first: spans[0], rest: start..self.length + bytes.len() as u64 });
        }
        let mut file = locked(&self.file);
        let written = file.seek(io::SeekFrom::End(0)).and_then(|_| file.write_all(&bytes));
        self.attempt(written);
        (self.length, self.waiting) = (self.length + bytes.len() as u64, 0);
    }

    /// If the file fails, the spans end early, which [`Self::check`] tells.
    pub fn read(&self, list: usize) -> Merge<'_> {
        let runs = self.lists.get(list).map_or(&[][..], |list| &list.runs);
        let cursor = |run: &Run| Cursor { run: run.clone(), page: Vec::new(), at: 0 };
        Merge { shelf: self, cursors: runs.iter().map(cursor).collect() }
    }

    pub fn check(&self) -> Result<(), Error> {
        let copy = |cause: &io::Error| {
            cause.raw_os_error().map_or(cause.kind().into(), io::Error::from_raw_os_error)
        };
        locked(&self.failure).as_ref().map_or(Ok(()), |cause| Err(Error::Spool(copy(cause))))
    }

    fn attempt<T>(&self, outcome: io::Result<T>) -> Option<T> {
        outcome.map_err(|cause| _ = locked(&self.failure).get_or_insert(cause)).ok()
    }
}

fn zigzag(difference: u64) -> u64 {
    difference << 1 ^ (difference.cast_signed() >> 63).cast_unsigned()
}

fn unzigzag(packed: u64) -> u64 {
    packed >> 1 ^ (packed & 1).wrapping_neg()
}

fn pack(before: &Span, span: &Span, out: &mut Vec<u8>) {
    encode_varint(span.start.wrapping_sub(before.start).cast_unsigned(), out);
    encode_varint(span.end.wrapping_sub(span.start).cast_unsigned(), out);
    encode_varint(zigzag(span.correlation.wrapping_sub(before.correlation)), out);
    encode_varint(span.name.0.into(), out);
    encode_varint(zigzag(u64::from(span.event).wrapping_sub(before.event.into())), out);
}

#[inline(always)]
fn unpack(before: &Span, bytes: &mut &[u8]) -> Option<Span> {
    let mut next = || decode_varint(bytes).ok();
    let start = before.start.wrapping_add_unsigned(next()?);
    Some(Span {
        start,
        end: start.wrapping_add_unsigned(next()?),
        correlation: before.correlation.wrapping_add(unzigzag(next()?)),
        name: NameId(next()? as u32),
        event: before.event.wrapping_add(unzigzag(next()?) as u32),
    })
}

/// What is left of a run. The one with the earliest span is the greatest.
struct Cursor {
    run: Run,
    page: Vec<u8>,
    at: usize,
}

impl Cursor {
    /// None at the end of the run.
    #[inline(always)]
    fn advance(&mut self, shelf: &Shelf) -> Option<()> {
        if self.page.len() - self.at < MAX_SPAN_BYTES && !self.run.rest.is_empty() {
            shelf.attempt(self.turn_page(shelf))?;
        }
        let mut bytes = &self.page[self.at..];
        self.run.first = unpack(&self.run.first, &mut bytes)?;
        self.at = self.page.len() - bytes.len();
        Some(())
    }

    #[cold]
    fn turn_page(&mut self, shelf: &Shelf) -> io::Result<()> {
        self.page.drain(..std::mem::take(&mut self.at));
        let (rest, kept, mut file) = (&mut self.run.rest, self.page.len(), locked(&shelf.file));
        let length = PAGE_BYTES.min(rest.end - rest.start);
        file.seek(io::SeekFrom::Start(rest.start))?;
        rest.start += length;
        self.page.resize(kept + length as usize, 0);
        file.read_exact(&mut self.page[kept..])
    }
}

impl Ord for Cursor {
    #[inline(always)]
    fn cmp(&self, other: &Self) -> Ordering {
        other.run.first.order().cmp(&self.run.first.order())
    }
}

impl PartialOrd for Cursor {
    #[inline(always)]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Cursor {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Cursor {}

pub struct Merge<'a> {
    shelf: &'a Shelf,
    cursors: BinaryHeap<Cursor>,
}

impl Iterator for Merge<'_> {
    type Item = Span;

    #[inline]
    fn next(&mut self) -> Option<Span> {
        let mut earliest = self.cursors.peek_mut()?;
        let (span, shift) = (earliest.run.first, self.shelf.shift);
        if earliest.advance(self.shelf).is_none() {
            PeekMut::pop(earliest);
        }
        Some(Span { start: span.start + shift, end: span.end.saturating_add(shift), ..span })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_come_back_whole_and_in_order_from_many_runs() {
        let (mut random, mut shelf) = (fastrand::Rng::with_seed(1), Shelf::default());
        let mut lists = vec![Vec::new(); 3];
        for event in (0..3 * MOST_WAITING as u32 + 5).rev() {
            let (start, list) = (random.i64(-1 << 40..1 << 40) >> random.u8(..40), random.usize(..3));
            let end = if random.u8(..) == 0 { Span::OPEN } else { start + random.i64(0..4) };
            let span = Span { start, end, correlation: random.u64(..), name: NameId(random.u32(..)), event };
            shelf.push(list, span).unwrap();
            lists[list].push(span);
        }
        shelf.seal();
        for (list, mut spans) in lists.into_iter().enumerate() {
            spans.sort_by_key(Span::order);
            assert!(shelf.read(list).eq(spans));
        }
        assert!(locked(&shelf.file).is_rolled() && shelf.check().is_ok() && shelf.read(3).next().is_none());
    }
}
