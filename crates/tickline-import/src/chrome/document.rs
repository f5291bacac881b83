//! Follows a file's text in order: what is around the events, where it is cut off and what passes a limit.

use std::io;
use std::path::Path;

use jiter::Jiter;
use tickline_trace::model::{Error, Needs};

use super::batch::{Batch, Stop, gap, is_cut_off, is_too_deep};
use super::locale::Grouping;
use super::repair::{Failure, Repaired, repair};
use super::store::Store;
use super::{MAX_EVENT_BYTES, MAX_NESTING, value};

const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

/// An array that holds no event this far in is some other JSON.
const FIRST_EVENT_WITHIN: u64 = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Start,
    /// Between the members of the outer object.
    Members,
    /// Between events.
    Events,
    /// After the outer object or array.
    End,
    /// After something that makes the rest unreadable.
    Lost,
}

pub struct Document<'a> {
    path: &'a Path,
    store: Store,
    place: Place,
    is_bare_array: bool,
    is_trace: bool,
    /// How much text has been dealt with.
    offset: u64,
    /// The text from there on, which so far holds only the start of something.
    pending: Vec<u8>,
    /// Trying again only at twice the length keeps a long event from taking quadratic time.
    retry_at: usize,
}

impl<'a> Document<'a> {
    pub fn new(path: &'a Path, needs: Needs) -> Self {
        Self {
            path,
            store: Store::new(needs),
            place: Place::Start,
            is_bare_array: false,
            is_trace: false,
            offset: 0,
            pending: Vec::new(),
            retry_at: 0,
        }
    }

    pub fn is_trace(&self) -> bool {
        self.is_trace
    }

    pub fn into_store(self) -> Store {
        self.store
    }

    /// Takes the next chunk, which filled `batch` on the guess that it starts between two events.
    pub fn add_parsed(
        &mut self,
        chunk: &[u8],
        parsed: (usize, Stop),
        batch: &mut Batch,
    ) -> Result<(), Error> {
        let guess_holds = self.place == Place::Events && self.pending.is_empty();
        let taken = if guess_holds { self.take_events(parsed, batch)? } else { 0 };
        self.offset += taken as u64;
        self.add_text(&chunk[taken..], batch)
    }

    /// Takes the next chunk, and parses it with `batch`.
    pub fn add_text(&mut self, chunk: &[u8], batch: &mut Batch) -> Result<(), Error> {
        self.pending.extend_from_slice(chunk);
        if self.pending.len() > self.retry_at { self.take_pending(false, batch) } else { Ok(()) }
    }

    fn take_pending(&mut self, is_last: bool, batch: &mut Batch) -> Result<(), Error> {
        let mut pending = std::mem::take(&mut self.pending);
        let mut text = &pending[..];
        while !text.is_empty() {
            let before = self.place;
            let taken = match self.place {
                Place::Start => self.take_start(text, is_last)?,
                Place::Members => self.take_member(text, is_last)?,
                Place::Events => self.take_events(batch.fill(text, is_last), batch)?,
                Place::End => self.take_trailer(text),
                Place::Lost => text.len(),
            };
            self.offset += taken as u64;
            text = &text[taken..];
            if self.place == before && (taken == 0 || before == Place::Events) {
                break;
            }
        }
        pending.drain(..pending.len() - text.len());
        self.retry_at = (2 * pending.len()).min(MAX_EVENT_BYTES);
        self.pending = pending;
        match self.place {
            _ if self.pending.len() <= MAX_EVENT_BYTES => Ok(()),
            Place::Events => Err(self.too_long(0)),
            // An embedded system trace costs no event, and other large JSON is no damaged trace.
            _ => {
                let why = format!("a value passes the limit of {} MiB", MAX_EVENT_BYTES >> 20);
                self.give_up(&why, Self::not_a_trace).map(drop)
            }
        }
    }

    fn take_start(&mut self, text: &[u8], is_last: bool) -> Result<usize, Error> {
        match text[0] {
            b'{' => self.place = Place::Members,
            b'[' => (self.place, self.is_bare_array) = (Place::Events, true),
            space if space.is_ascii_whitespace() => {}
            _ if text.starts_with(BYTE_ORDER_MARK) => return Ok(BYTE_ORDER_MARK.len()),
            _ if BYTE_ORDER_MARK.starts_with(text) && !is_last => return Ok(0),
            other => {
                let (found, offset) = (other.escape_ascii(), self.offset);
                let why = format!("byte {offset} is '{found}', where JSON in UTF-8 would have '{{' or '['");
                let mut jiter = Jiter::new(text);
                if jiter.next_skip().and_then(|()| jiter.finish()).is_ok() {
                    return Err(self.not_a_trace(format!("byte {offset} starts a lone JSON value")));
                }
                let advice = "another compression or encoding can be converted and piped in with `-`";
                return Err(self.not_json(format!("{why}; {advice}")));
            }
        }
        Ok(1)
    }

    fn take_member(&mut self, text: &[u8], is_last: bool) -> Result<usize, Error> {
        match text[0] {
            b'}' if !self.is_trace => {
                let why = format!("the object that ends at byte {} has no `traceEvents` array", self.offset);
                return Err(self.not_a_trace(why));
            }
            b'}' => {
                self.place = Place::End;
                return Ok(1);
            }
            _ if gap(text) > 0 => return Ok(gap(text)),
            _ => {}
        }
        let mut jiter = Jiter::new(text);
        let key = match jiter.next_bytes() {
            Ok(key) => value::text(key),
            Err(error) if is_cut_off(&error) => return Ok(0),
            Err(_) => return self.give_up("a key is missing", Self::not_json),
        };
        let json = match text[jiter.current_index()..].trim_ascii_start() {
            [] => return Ok(0),
            [b':', json @ ..] => json.trim_ascii_start(),
            _ => return self.give_up("a key has no colon", Self::not_json),
        };
        let start = text.len() - json.len();
        if key == "traceEvents" && json.starts_with(b"[") {
            (self.place, self.is_trace) = (Place::Events, true);
            return Ok(start + 1);
        }
        let mut jiter = Jiter::new(json);
        let parsed = jiter.next_skip().map(|()| jiter.current_index());
        let is_number = matches!(json.first(), Some(b'-' | b'0'..=b'9'));
        match parsed.map(|length| (length, json[length..].trim_ascii_start())) {
            // A number may go on, also after a comma.
            Ok((_, [])) if !is_last || is_number => Ok(0),
            Ok((_, [b','])) if !is_last && is_number => Ok(0),
            Ok((length, after @ ([] | [b',' | b'}', ..]))) if !matches!(after, [b',', b'0'..=b'9', ..]) => {
                self.store.add_member(key, &json[..length]);
                Ok(start + length)
            }
            Err(error) if is_too_deep(&error) => Err(self.too_deep(0)),
            Err(error) if is_cut_off(&error) => Ok(0),
            _ => match repair(json, is_last, Grouping::None) {
                Ok(Repaired { json, length, .. }) => {
                    self.store.table.health.note_counted(
                        "json_repaired",
                        1,
                        "values beside the events that were no valid JSON were repaired",
                    );
                    self.store.add_member(key, &json);
                    Ok(start + length)
                }
                Err(Failure::Incomplete) => Ok(0),
                Err(Failure::Hopeless) => self.give_up("a value is no JSON", Self::not_json),
            },
        }
    }

    fn take_events(&mut self, (length, stop): (usize, Stop), batch: &mut Batch) -> Result<usize, Error> {
        self.is_trace |= batch.has_event;
        if !self.store.has_room_for(batch) {
            return Err(self.past_limit(0, format!("there are more than {} events", u32::MAX)));
        }
        self.store.add_batch(batch, self.offset)?;
        // An array with nothing in it is an empty trace.
        self.is_trace |= stop == Stop::Closed && !self.store.has_strays();
        let end = self.offset + length as u64;
        match stop {
            Stop::TooDeep => Err(self.too_deep(length)),
            Stop::TooLong => Err(self.too_long(length)),
            _ if !self.is_trace && (stop == Stop::Closed || end > FIRST_EVENT_WITHIN) => {
                Err(self.no_event(end))
            }
            Stop::NeedsMore => Ok(length),
            Stop::Closed => {
                self.place = if self.is_bare_array { Place::End } else { Place::Members };
                Ok(length + 1)
            }
        }
    }

    fn take_trailer(&mut self, text: &[u8]) -> usize {
        if let Some(at) = text.iter().position(|&byte| !byte.is_ascii_whitespace() && byte != 0) {
            let (path, offset) = (self.path.display(), self.offset + at as u64);
            self.store.table.health.lose(
                "trailing_bytes",
                format!("{path} goes on after its JSON, at byte {offset}; that was not read"),
            );
            self.place = Place::Lost;
        }
        text.len()
    }

    fn give_up(&mut self, why: &str, error: fn(&Self, String) -> Error) -> Result<usize, Error> {
        let (path, offset) = (self.path.display(), self.offset);
        if !self.is_trace {
            return Err(error(self, format!("{why} at byte {offset}, before any `traceEvents`")));
        }
        self.store
            .table
            .health
            .lose("damaged_json", format!("{path} was read up to byte {offset}, where {why}"));
        self.place = Place::Lost;
        Ok(0)
    }

    /// The text has ended, perhaps because of `failure`.
    pub fn end(&mut self, failure: Option<io::Error>, batch: &mut Batch) -> Result<(), Error> {
        let length = self.offset + self.pending.len() as u64;
        let damage = match failure {
            // The system's errors have a code, and those of the decompressor have none.
            Some(cause) if cause.raw_os_error().is_some() => return Err(Error::read(self.path)(cause)),
            other => other.map(|cause| cause.to_string()),
        };
        self.take_pending(true, batch)?;
        let (path, offset) = (self.path.display(), self.offset);
        // The format allows this, so that a program can write events until it exits.
        let may_end = self.place == Place::Events && self.is_bare_array && self.pending.is_empty();
        self.store.text_bytes = length;
        self.store.ends_early = self.place != Place::End && !(may_end && damage.is_none());
        match (self.place, damage) {
            (_, Some(why)) if !self.is_trace => return Err(self.unreadable(length, why)),
            (Place::Start, _) => return Err(Error::Empty { path: self.path.into() }),
            (Place::Events, _) if !self.is_trace && self.store.has_strays() => {
                return Err(self.no_event(length));
            }
            _ if !self.is_trace => {
                return Err(self.unreadable(length, "it ends before its first event".into()));
            }
            (_, Some(why)) => self
                .store
                .table
                .health
                .lose("file_cut_off", format!("{path} was read up to byte {offset} of its text: {why}")),
            (Place::End | Place::Lost, None) => {}
            (_, None) if may_end => {
                self.store.table.health.note(
                    "no_closing_bracket",
                    format!("{path} has no closing bracket, so it may have been cut off"),
                );
            }
            (_, None) => self
                .store
                .table
                .health
                .lose("file_cut_off", format!("{path} is cut off; it was read up to byte {offset}")),
        }
        Ok(())
    }

    fn not_a_trace(&self, why: String) -> Error {
        Error::NotATrace { path: self.path.into(), why }
    }

    fn not_json(&self, why: String) -> Error {
        Error::NotJson { path: self.path.into(), why }
    }

    fn no_event(&self, end: u64) -> Error {
        let why = format!("up to byte {end}, its array holds no event (an object with a `ph`)");
        if self.store.damage.places > 0 { self.not_json(why) } else { self.not_a_trace(why) }
    }

    fn unreadable(&self, offset: u64, why: String) -> Error {
        Error::Unreadable { path: self.path.into(), offset, why }
    }

    fn past_limit(&self, at: usize, why: String) -> Error {
        self.unreadable(self.offset + at as u64, format!("{why}, which is the limit"))
    }

    fn too_deep(&self, at: usize) -> Error {
        self.past_limit(at, format!("a value there nests deeper than {MAX_NESTING} levels"))
    }

    fn too_long(&self, at: usize) -> Error {
        self.past_limit(at, format!("an event there is longer than {} MiB", MAX_EVENT_BYTES >> 20))
    }
}
