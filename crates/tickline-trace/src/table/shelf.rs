//! Lists of spans that are too long for memory. They are filled in any order, and read in the order of a lane.
//!
//! Spans wait until there are enough of them. Each list's are then sorted and packed, as a run, into a temporary
//! file. Reading merges a list's runs, and holds a page of each run that it has begun.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::io::{self, Read, Seek, Write};
use std::ops::Range;
use std::sync::Mutex;

use tempfile::SpooledTempFile;

use super::Span;
use crate::model::{Error, NameId, Ns, locked};

const MOST_WAITING: usize = 1 << 17;
/// Most traces stay below this, and need no temporary folder.
const HELD_BYTES: usize = 8 << 20;
const PAGE_BYTES: u64 = 16 << 10;
/// A span is packed as the lengths of five numbers, in two bytes, and then those numbers without their high zeros.
const MAX_SPAN_BYTES: usize = 2 + 5 * 8;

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

impl Shelf {
    #[inline(always)]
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
        let mut bytes = Vec::with_capacity(self.waiting * MAX_SPAN_BYTES / 2);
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
        let cursor = |run: &Run| Box::new(Cursor { run: run.clone(), page: Vec::new(), at: 0, length: 0 });
        let mut others = BinaryHeap::from_iter(runs.iter().map(cursor));
        Merge { shelf: self, current: others.pop(), rival: others.pop(), others }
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

/// The bytes of a number whose length has this code. Three bits have no room for seven.
#[inline(always)]
fn length_of(code: u16) -> usize {
    usize::from(code + u16::from(code == 7))
}

#[inline]
fn pack(before: &Span, span: &Span, out: &mut Vec<u8>) {
    let numbers = [
        span.start.wrapping_sub(before.start).cast_unsigned(),
        span.end.wrapping_sub(span.start).cast_unsigned(),
        zigzag(span.correlation.wrapping_sub(before.correlation)),
        span.name.0.into(),
        zigzag(u64::from(span.event).wrapping_sub(before.event.into())),
    ];
    let start = out.len();
    out.extend_from_slice(&[0; MAX_SPAN_BYTES]);
    // It is packed in its place, since a copy would wait for the stores.
    let (bytes, mut at, mut codes) = (&mut out[start..], 2, 0u16);
    for (place, number) in numbers.into_iter().enumerate() {
        let code = (8 - number.leading_zeros() / 8).min(7) as u16;
        bytes[at..at + 8].copy_from_slice(&number.to_le_bytes());
        (at, codes) = (at + length_of(code), codes | code << (3 * place));
    }
    bytes[..2].copy_from_slice(&codes.to_le_bytes());
    out.truncate(start + at);
}

/// Also gives how many of the `bytes` it took. It has no branch, since a table is read several times.
#[inline(always)]
fn unpack(before: &Span, bytes: &[u8; MAX_SPAN_BYTES]) -> (Span, usize) {
    const MASKS: [u64; 8] =
        [0, 0xff, 0xffff, 0xff_ffff, 0xffff_ffff, 0xff_ffff_ffff, 0xffff_ffff_ffff, u64::MAX];
    let (mut codes, mut at) = (u16::from_le_bytes([bytes[0], bytes[1]]), 2);
    let mut next = || {
        let (code, word) = (codes & 7, bytes[at..].first_chunk().copied().unwrap_or_default());
        (codes, at) = (codes >> 3, at + length_of(code));
        u64::from_le_bytes(word) & MASKS[usize::from(code)]
    };
    let start = before.start.wrapping_add_unsigned(next());
    let span = Span {
        start,
        end: start.wrapping_add_unsigned(next()),
        correlation: before.correlation.wrapping_add(unzigzag(next())),
        name: NameId(next() as u32),
        event: before.event.wrapping_add(unzigzag(next()) as u32),
    };
    (span, at)
}

/// What is left of a run.
struct Cursor {
    run: Run,
    /// It has room after its `length` bytes, so that any span can be unpacked in the same way.
    page: Vec<u8>,
    at: usize,
    length: usize,
}

impl Cursor {
    /// None at the end of the run.
    #[inline(always)]
    fn advance(&mut self, shelf: &Shelf) -> Option<()> {
        if self.length - self.at < MAX_SPAN_BYTES && !self.run.rest.is_empty() {
            shelf.attempt(self.turn_page(shelf))?;
        }
        let bytes = self.page[self.at..].first_chunk().filter(|_| self.at < self.length)?;
        let (span, length) = unpack(&self.run.first, bytes);
        (self.run.first, self.at) = (span, self.at + length);
        Some(())
    }

    #[cold]
    fn turn_page(&mut self, shelf: &Shelf) -> io::Result<()> {
        self.page.drain(..self.at);
        let (rest, kept, mut file) = (&mut self.run.rest, self.length - self.at, locked(&shelf.file));
        let length = PAGE_BYTES.min(rest.end - rest.start);
        file.seek(io::SeekFrom::Start(rest.start))?;
        rest.start += length;
        (self.at, self.length) = (0, kept + length as usize);
        self.page.resize(self.length + MAX_SPAN_BYTES, 0);
        file.read_exact(&mut self.page[kept..self.length])
    }
}

/// The earliest span makes the greatest cursor, which a heap has at its top.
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
    /// The cursor with the earliest span.
    current: Option<Box<Cursor>>,
    /// The one with the next earliest. Mostly just two runs overlap, and they take turns without the heap.
    rival: Option<Box<Cursor>>,
    others: BinaryHeap<Box<Cursor>>,
}

impl Merge<'_> {
    #[inline(always)]
    pub fn peek(&self) -> Option<Span> {
        let (span, shift) = (&self.current.as_ref()?.run.first, self.shelf.shift);
        Some(Span { start: span.start + shift, end: span.end.saturating_add(shift), ..*span })
    }

    #[cold]
    fn end_run(&mut self) {
        self.current = std::mem::replace(&mut self.rival, self.others.pop());
    }

    #[inline(never)]
    fn change_rival(&mut self) {
        if let Some((mut third, rival)) = self.others.peek_mut().zip(self.rival.as_mut()) {
            std::mem::swap(&mut *third, rival);
        }
    }
}

impl Iterator for Merge<'_> {
    type Item = Span;

    #[inline(always)]
    fn next(&mut self) -> Option<Span> {
        let (span, cursor) = (self.peek()?, self.current.as_mut()?);
        if cursor.advance(self.shelf).is_none() {
            self.end_run();
        } else if let Some(rival) = &mut self.rival
            && rival > cursor
        {
            std::mem::swap(cursor, rival);
            if self.others.peek().is_some_and(|third| third > rival) {
                self.change_rival();
            }
        }
        Some(span)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_come_back_whole_and_in_order_from_many_runs() {
        let (mut random, mut shelf) = (fastrand::Rng::with_seed(1), Shelf::default());
        let mut lists = vec![Vec::new(); 3];
        for event in (0..4 * MOST_WAITING as u32 + 5).rev() {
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
