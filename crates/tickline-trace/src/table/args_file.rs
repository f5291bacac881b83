//! Keeps the text of arguments in a temporary file, since it is most of a trace.

use std::io::{self, Read, Seek, Write};
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use serde_json::Value;
use tempfile::SpooledTempFile;

use crate::model::{Args, Error, locked};

const PAGE_BYTES: u64 = 16 << 10;
const PAGES_HELD: usize = 64;

pub struct ArgsFile {
    file: Mutex<SpooledTempFile>,
    /// The numbers of the events that have arguments, in order.
    events: Vec<u32>,
    next_event: u32,
    /// Where the arguments of each of those start, and then where the last one's end.
    bounds: Vec<u64>,
    decode: fn(&[u8]) -> Option<Value>,
}

impl ArgsFile {
    /// No file is made for a text of up to `held_bytes`.
    pub fn new(decode: fn(&[u8]) -> Option<Value>, held_bytes: usize) -> Self {
        Self {
            file: Mutex::new(SpooledTempFile::new(held_bytes)),
            events: Vec::new(),
            next_event: 0,
            bounds: vec![0],
            decode,
        }
    }

    /// Adds the arguments of the next events, which end at `ends` in `text`.
    pub fn append(&mut self, text: &[u8], ends: impl ExactSizeIterator<Item = u32>) -> Result<(), Error> {
        self.bounds.try_reserve(ends.len())?;
        self.events.try_reserve(ends.len())?;
        let start = self.bounds[self.events.len()];
        for end in ends.map(|end| start + u64::from(end)) {
            if end > self.bounds[self.events.len()] {
                self.events.push(self.next_event);
                self.bounds.push(end);
            }
            self.next_event = self.next_event.saturating_add(1);
        }
        self.file.get_mut().unwrap_or_else(PoisonError::into_inner).write_all(text).map_err(Error::Spool)
    }

    /// Adds the arguments of one event, which comes after all so far.
    pub fn add(&mut self, event: u32, text: &[u8]) -> Result<(), Error> {
        self.next_event = event;
        self.append(text, [text.len() as u32].into_iter())
    }

    pub fn reader(&self) -> Reader<'_> {
        Reader { args: self, pages: vec![None; PAGES_HELD], text: Vec::new(), without: 0..0, kept_as_text: 0 }
    }

    fn read_page(&self, number: u64) -> io::Result<Vec<u8>> {
        let mut file = locked(&self.file);
        let start = number * PAGE_BYTES;
        let mut page = vec![0; PAGE_BYTES.min(self.bounds[self.bounds.len() - 1] - start) as usize];
        file.seek(io::SeekFrom::Start(start))?;
        file.read_exact(&mut page).map(|()| page)
    }
}

/// Time order follows a few places in the file at once, so a few pages spare most reads.
pub struct Reader<'a> {
    args: &'a ArgsFile,
    pages: Vec<Option<(u64, Vec<u8>)>>,
    text: Vec<u8>,
    /// Events that have no arguments, around the last that was asked for. It spares most searches.
    without: Range<u32>,
    /// How often arguments were too many to decode.
    pub kept_as_text: u64,
}

impl Reader<'_> {
    fn place_of(&mut self, event: u32) -> Option<usize> {
        let events = &self.args.events;
        let found = (!self.without.contains(&event)).then(|| events.binary_search(&event))?;
        let remember = |&next: &usize| {
            let first = events[..next].last().map_or(0, |before| before + 1);
            self.without = first..events.get(next).copied().unwrap_or(u32::MAX);
        };
        found.inspect_err(remember).ok()
    }

    /// The arguments of the event with this number.
    pub fn args(&mut self, event: u32) -> Result<Args, Error> {
        let Some(place) = self.place_of(event) else { return Ok(Args::new()) };
        let (mut at, end) = (self.args.bounds[place], self.args.bounds[place + 1]);
        self.text.clear();
        while at < end {
            let number = at / PAGE_BYTES;
            let (_, page) = match &mut self.pages[number as usize % PAGES_HELD] {
                Some(held) if held.0 == number => held,
                slot => slot.insert((number, self.args.read_page(number).map_err(Error::Spool)?)),
            };
            let rest = &page[(at % PAGE_BYTES) as usize..];
            let part = &rest[..rest.len().min((end - at) as usize)];
            self.text.extend_from_slice(part);
            at += part.len() as u64;
        }
        if let Some(Value::Object(args)) = (self.args.decode)(&self.text) {
            return Ok(args);
        }
        self.kept_as_text += 1;
        Ok(Args::from_iter([("json".into(), String::from_utf8_lossy(&self.text).into())]))
    }
}
