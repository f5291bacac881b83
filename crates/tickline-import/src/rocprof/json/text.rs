//! Steps through JSON that is too long for memory. Only one key or one element of a list is held at a time.

use std::io::{self, Read};

use jiter::{Jiter, JiterError, Peek};
use serde::de::DeserializeOwned;
use tickline_trace::model::Error;

use crate::source::CHUNK_BYTES;

const MAX_VALUE_BYTES: usize = 64 << 20;

pub enum Stop {
    /// With the offset and the cause.
    Damage(u64, String),
    Failure(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failure(error)
    }
}

pub struct Text<'a> {
    rest: Box<dyn Read + Send + 'a>,
    /// Why there is no more, once there is none.
    end: Option<io::Result<()>>,
    held: Vec<u8>,
    /// How much of what is held has been passed, and how much came before it.
    at: usize,
    offset: u64,
}

impl<'a> Text<'a> {
    pub fn new(rest: Box<dyn Read + Send + 'a>) -> Self {
        let mut text = Self { rest, end: None, held: Vec::new(), at: 0, offset: 0 };
        text.hold_more();
        text.at = if text.held.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 };
        text
    }

    fn hold_more(&mut self) {
        self.offset += self.at as u64;
        self.held.drain(..std::mem::take(&mut self.at));
        let wanted = self.held.len().max(CHUNK_BYTES);
        match self.rest.by_ref().take(wanted as u64).read_to_end(&mut self.held) {
            Ok(length) if length == wanted => {}
            outcome => self.end = Some(outcome.map(drop)),
        }
    }

    /// Passes what `read` reads. That is tried again with more text, for as long as it may have lacked some.
    #[inline]
    pub fn parse<T>(&mut self, read: impl Fn(&mut Jiter<'_>) -> Result<T, JiterError>) -> Result<T, Stop> {
        loop {
            let held = &self.held[self.at..];
            let mut jiter = Jiter::new(held);
            match (read(&mut jiter), &self.end) {
                // A number may go on.
                (Ok(value), end) if jiter.current_index() < held.len() || end.is_some() => {
                    self.at += jiter.current_index();
                    return Ok(value);
                }
                (Err(error), end) if end.is_some() || held.len() > MAX_VALUE_BYTES => {
                    let cause = if let Some(Err(cause)) = end {
                        cause.to_string()
                    } else {
                        error.error_type.to_string()
                    };
                    return Err(Stop::Damage(self.offset + (self.at + error.index) as u64, cause));
                }
                _ => self.hold_more(),
            }
        }
    }

    /// None if the value has another form.
    pub fn value<T: DeserializeOwned>(&mut self) -> Result<Option<T>, Stop> {
        self.parse(|jiter| {
            jiter.next_skip()?;
            Ok(serde_json::from_str(&String::from_utf8_lossy(jiter.slice_to_current(0))).ok())
        })
    }

    pub fn is_at(&mut self, kind: Peek) -> Result<bool, Stop> {
        Ok(self.parse(|jiter| jiter.peek())? == kind)
    }

    /// `read` has to pass the value of each key.
    pub fn members(&mut self, mut read: impl FnMut(&mut Self, &str) -> Result<(), Stop>) -> Result<(), Stop> {
        let mut next = self.parse(|jiter| Ok(jiter.next_object()?.map(String::from)))?;
        while let Some(key) = next {
            read(self, &key)?;
            next = self.parse(|jiter| Ok(jiter.next_key()?.map(String::from)))?;
        }
        Ok(())
    }

    /// `read` has to pass each element of a list, or else the one value that stands in its place.
    #[inline]
    pub fn elements(&mut self, mut read: impl FnMut(&mut Self) -> Result<(), Stop>) -> Result<(), Stop> {
        if !self.is_at(Peek::Array)? {
            return read(self);
        }
        let mut next = self.parse(|jiter| jiter.next_array())?;
        while next.is_some() {
            read(self)?;
            next = self.parse(|jiter| jiter.array_step())?;
        }
        Ok(())
    }

    /// Gives the number of the elements.
    pub fn skip_list(&mut self) -> Result<u64, Stop> {
        let mut count = 0;
        self.elements(|text| text.parse(|jiter| jiter.next_skip()).map(|()| count += 1))?;
        Ok(count)
    }

    pub fn skip(&mut self) -> Result<(), Stop> {
        match self.is_at(Peek::Object)? {
            true => self.members(|text, _| text.skip_list().map(drop)),
            false => self.skip_list().map(drop),
        }
    }

    /// Fails if anything follows, or if the compression was damaged.
    pub fn finish(&mut self) -> Result<(), Stop> {
        self.parse(|jiter| jiter.finish())?;
        let Some(Err(cause)) = &self.end else { return Ok(()) };
        Err(Stop::Damage(self.offset + self.at as u64, cause.to_string()))
    }
}
