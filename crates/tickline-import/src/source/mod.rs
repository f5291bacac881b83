//! The bytes behind a path, as text that can be read more than once, be they a file or a pipe, plain or compressed.

mod compression;
mod gzip;
mod texts;
mod turns;

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use compression::MAGIC_BYTES;
use serde::{Deserialize, Serialize};
pub use texts::Texts;
use tickline_trace::model::{Error, cancel, locked};
pub use turns::in_turns;

/// How much text a core takes at a time. It stays in that core's cache from the read to the parse.
pub const CHUNK_BYTES: usize = 256 << 10;

pub struct Reading<'a> {
    pub chunk_bytes: usize,
    /// Hears of each further number of a source's bytes that has been read.
    pub advance: &'a (dyn Fn(u64) + Sync),
}

pub struct Source {
    path: PathBuf,
    bytes: Bytes,
}

enum Bytes {
    File(FileLocator),
    Pipe(Mutex<Pipe>),
}

/// A file, as a worker with another working folder opens it.
#[derive(Clone, Serialize, Deserialize)]
pub struct FileLocator {
    shown: OsString,
    absolute: OsString,
    length: u64,
}

impl From<FileLocator> for Source {
    fn from(file: FileLocator) -> Self {
        Self { path: file.shown.clone().into(), bytes: Bytes::File(file) }
    }
}

/// Input that passes only once, with a copy of what has passed.
struct Pipe {
    rest: Box<dyn Read + Send>,
    copy: File,
}

impl Source {
    /// `-` is standard input.
    pub fn open(path: &Path) -> Result<Self, Error> {
        if path == "-" {
            return Self::pipe("standard input".as_ref(), Box::new(io::stdin()));
        }
        let metadata = path.metadata().map_err(Error::read(path))?;
        if !metadata.is_file() {
            return Self::pipe(path, Box::new(File::open(path).map_err(Error::read(path))?));
        }
        let absolute = std::path::absolute(path).map_err(Error::read(path))?.into();
        Ok(FileLocator { shown: path.into(), absolute, length: metadata.len() }.into())
    }

    fn pipe(path: &Path, rest: Box<dyn Read + Send>) -> Result<Self, Error> {
        let copy = tempfile::tempfile().map_err(Error::Spool)?;
        Ok(Self { path: path.into(), bytes: Bytes::Pipe(Mutex::new(Pipe { rest, copy })) })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// How many bytes there are to read, if that is known.
    pub fn length(&self) -> Option<u64> {
        self.locator().map(|file| file.length)
    }

    /// None if only this process can read it.
    pub fn locator(&self) -> Option<FileLocator> {
        match &self.bytes {
            Bytes::File(file) => Some(file.clone()),
            Bytes::Pipe(_) => None,
        }
    }

    /// None for a pipe.
    pub fn absolute_path(&self) -> Option<&Path> {
        if let Bytes::File(file) = &self.bytes { Some(file.absolute.as_ref()) } else { None }
    }

    /// As [`Self::absolute_path`], but none for a compressed file either.
    pub fn plain_path(&self) -> Option<&Path> {
        let (path, mut stored) = (self.absolute_path()?, Vec::new());
        File::open(path).ok()?.take(MAGIC_BYTES).read_to_end(&mut stored).ok()?;
        (stored == self.head(MAGIC_BYTES)).then_some(path)
    }

    /// The start of the text, or as much of that as can be read.
    pub fn head(&self, bytes: u64) -> Vec<u8> {
        let mut head = Vec::new();
        let _ = self.text(&|_| {}).map(|text| text.take(bytes).read_to_end(&mut head));
        head
    }

    /// Writes the text to a temporary file. This gives its length, and why the rest could not be read.
    pub fn copy_to(
        &self,
        copy: &mut File,
        advance: &(dyn Fn(u64) + Sync),
    ) -> Result<(u64, Option<Error>), Error> {
        let (mut text, mut chunk, mut length) = (self.text(advance)?, Vec::new(), 0);
        loop {
            cancel::check()?;
            chunk.clear();
            let outcome = text.by_ref().take(CHUNK_BYTES as u64).read_to_end(&mut chunk);
            copy.write_all(&chunk).map_err(Error::Spool)?;
            length += chunk.len() as u64;
            if outcome.is_err() || chunk.is_empty() {
                return Ok((length, outcome.err().map(Error::read(&self.path))));
            }
        }
    }

    /// The text from its start. `advance` hears of the bytes as they are stored, compressed or not.
    pub fn text<'a>(&'a self, advance: &'a (dyn Fn(u64) + Sync)) -> Result<Box<dyn Read + Send + 'a>, Error> {
        let bytes: Box<dyn Read + Send> = match &self.bytes {
            Bytes::File(file) => Box::new(File::open(&file.absolute).map_err(Error::read(&self.path))?),
            Bytes::Pipe(pipe) => Box::new(PipeReader { pipe, position: 0 }),
        };
        compression::unpacked(Counted { bytes, advance }).map_err(Error::read(&self.path))
    }
}

struct PipeReader<'a> {
    pipe: &'a Mutex<Pipe>,
    position: u64,
}

impl Read for PipeReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut pipe = locked(self.pipe);
        pipe.copy.seek(io::SeekFrom::Start(self.position))?;
        let mut length = pipe.copy.read(buffer)?;
        if length == 0 {
            length = pipe.rest.read(buffer)?;
            pipe.copy.write_all(&buffer[..length])?;
        }
        self.position += length as u64;
        Ok(length)
    }
}

struct Counted<'a> {
    bytes: Box<dyn Read + Send + 'a>,
    advance: &'a (dyn Fn(u64) + Sync),
}

impl Read for Counted<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.bytes.read(buffer).inspect(|&length| (self.advance)(length as u64))
    }
}
