//! Cuts a file's text into chunks, and has all cores parse them.
//!
//! A cut is a guess at where an event starts, which a string or an argument can fool. So each core parses
//! its chunk on trust, and then waits for the document, which is handed from chunk to chunk in the file's
//! order. The document knows where the chunk before really ended, and keeps the batch only if the cut held.

use std::io::{self, Read};
use std::sync::Mutex;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use jiter::Jiter;
use rayon::prelude::*;
use tickline_trace::model::{Error, Needs, cancel};

use super::batch::Batch;
use super::document::Document;
use super::event::is_event_key;
use super::locale::Grouping;
use super::store::Store;
use crate::source::Source;

/// Enough for the start of nearly any trace.
const START_BYTES: usize = 16 << 10;

/// Beyond this many cores, they only wait for each other to read and to store.
const MAX_CORES: usize = 16;

/// How many lists of a damaged event are tried as the end of all events. It keeps the search linear.
const MAX_LISTS_IN_EVENT: usize = 256;

/// Whether the brace at `at` is followed by a key that events have.
pub fn opens_like_event(text: &[u8], at: usize) -> bool {
    let key = text[at + 1..].trim_ascii_start().strip_prefix(b"\"");
    key.and_then(|key| Some(&key[..key.iter().take(8).position(|&byte| byte == b'"')?]))
        .is_some_and(is_event_key)
}

/// Where to go on after the damaged event that `text` starts with. That event need not have its end.
pub fn next_likely_event(text: &[u8]) -> Option<usize> {
    let is_argument = |at: usize| matches!(text[..at].trim_ascii_end().last(), Some(b':' | b'['));
    memchr::memchr_iter(b'{', text).find(|&at| at > 0 && opens_like_event(text, at) && !is_argument(at))
}

/// Where the events end, if `text` starts with a damaged last event and goes on to the end of a whole file.
pub fn end_of_events(text: &[u8]) -> Option<usize> {
    let ends_file = |&at: &usize| match text[at + 1..].trim_ascii() {
        [] => text[..at].trim_ascii_end().ends_with(b"}"),
        rest => {
            let object = [br#"{"":0"#, rest].concat();
            let mut jiter = Jiter::new(&object);
            rest.ends_with(b"}") && jiter.next_skip().and_then(|()| jiter.finish()).is_ok()
        }
    };
    memchr::memchr_iter(b']', text).take(MAX_LISTS_IN_EVENT).find(ends_file)
}

fn last_likely_event(text: &[u8]) -> Option<usize> {
    let follows_object = |at: usize| {
        text[..at]
            .trim_ascii_end()
            .strip_suffix(b",")
            .is_some_and(|before| before.trim_ascii_end().ends_with(b"}"))
    };
    memchr::memrchr_iter(b'{', text).find(|&at| opens_like_event(text, at) && follows_object(at))
}

/// What comes after a chunk.
enum Next {
    More,
    End,
    Failed(io::Error),
}

struct Cutter<'a> {
    text: Box<dyn Read + Send + 'a>,
    chunk_bytes: usize,
    /// What was read beyond the last cut.
    beyond: Vec<u8>,
    has_ended: bool,
}

impl<'a> Cutter<'a> {
    fn new(text: Box<dyn Read + Send + 'a>, chunk_bytes: usize) -> Self {
        Self { text, chunk_bytes, beyond: Vec::new(), has_ended: false }
    }

    /// Reads a chunk into the start of `buffer`, which only ever grows, so that it is zeroed once.
    fn cut<'b>(&mut self, buffer: &'b mut Vec<u8>) -> (&'b [u8], Next) {
        let (mut filled, wanted) = (self.beyond.len(), self.beyond.len() + self.chunk_bytes);
        buffer.resize(buffer.len().max(wanted), 0);
        buffer[..filled].copy_from_slice(&self.beyond);
        self.beyond.clear();
        while filled < wanted {
            let next = match self.text.read(&mut buffer[filled..wanted]) {
                Ok(0) => Next::End,
                Ok(length) => {
                    filled += length;
                    continue;
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Err(error) => Next::Failed(error),
            };
            self.has_ended = true;
            return (&buffer[..filled], next);
        }
        let (chunk, beyond) =
            buffer[..filled].split_at(last_likely_event(&buffer[..filled]).unwrap_or(filled));
        self.beyond.extend_from_slice(beyond);
        (chunk, Next::More)
    }
}

fn follow(document: &mut Document<'_>, next: Next, batch: &mut Batch) -> Result<(), Error> {
    match next {
        Next::More => Ok(()),
        Next::End => document.end(None, batch),
        Next::Failed(error) => document.end(Some(error), batch),
    }
}

/// Reads until `source` has proved to be a trace.
pub fn read_start(source: &Source) -> Result<(), Error> {
    let mut cutter = Cutter::new(source.text(&|_| {})?, START_BYTES);
    let mut document = Document::new(source.path(), Needs::default());
    let (mut buffer, mut batch) = (Vec::new(), Batch::default());
    while !document.is_trace() && !cutter.has_ended {
        cancel::check()?;
        let (chunk, next) = cutter.cut(&mut buffer);
        document.add_text(chunk, &mut batch)?;
        follow(&mut document, next, &mut batch)?;
    }
    Ok(())
}

type Baton<'a> = Result<Box<Document<'a>>, Error>;

/// The cutter, and where the document arrives once it has taken all chunks cut so far.
struct Relay<'a> {
    cutter: Cutter<'a>,
    latest: Receiver<Baton<'a>>,
}

pub fn read_all(
    source: &Source,
    needs: Needs,
    grouping: Grouping,
    chunk_bytes: usize,
    advance: &(dyn Fn(u64) + Sync),
) -> Result<Store, Error> {
    let (first, latest) = sync_channel(1);
    hand_on(&first, Ok(Box::new(Document::new(source.path(), needs))));
    let relay = Mutex::new(Relay { cutter: Cutter::new(source.text(advance)?, chunk_bytes), latest });
    let cores = rayon::current_num_threads().min(MAX_CORES);
    (0..cores).into_par_iter().for_each(|_| take_turns(&relay, Batch::new(needs, grouping)));
    let relay = relay.into_inner().expect("a core's panic has been passed on");
    Ok(relay.latest.recv().expect("the last core has handed the document on")?.into_store())
}

fn hand_on<'a>(to: &SyncSender<Baton<'a>>, baton: Baton<'a>) {
    // Nobody waits for it only after a panic, which rayon passes on.
    let _ = to.send(baton);
}

/// A core only ever waits for one that is already at work on an earlier chunk, so none waits for good.
fn take_turns(relay: &Mutex<Relay<'_>>, mut batch: Batch) {
    let mut buffer = Vec::new();
    loop {
        let Some(mut shared) = relay.lock().ok().filter(|shared| !shared.cutter.has_ended) else { return };
        let (chunk, next) = shared.cutter.cut(&mut buffer);
        let (to_next, latest) = sync_channel(1);
        let from_previous = std::mem::replace(&mut shared.latest, latest);
        drop(shared);

        let parsed = batch.fill(chunk, false);
        let Ok(baton) = from_previous.recv() else { return };
        let baton = baton.and_then(|mut document| {
            cancel::check()?;
            document.add_parsed(chunk, parsed, &mut batch)?;
            follow(&mut document, next, &mut batch)?;
            Ok(document)
        });
        let has_failed = baton.is_err();
        hand_on(&to_next, baton);
        if has_failed && let Ok(mut shared) = relay.lock() {
            shared.cutter.has_ended = true;
        }
    }
}
