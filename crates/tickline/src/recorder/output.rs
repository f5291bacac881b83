//! Appends blocks to a stream's segments.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::mem::ManuallyDrop;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use tickline_format::entry::{self, Entry};
use tickline_format::layout::StreamFile;
use tickline_format::{block, segment};

/// A file whose descriptor the program may close and reuse behind our back, as daemons do.
struct GuardedFile {
    file: ManuallyDrop<File>,
    identity: (u64, u64),
}

impl GuardedFile {
    fn open(path: &Path, create: bool) -> io::Result<Self> {
        // The copy is never one of the three standard descriptors, which the program may have left closed.
        let file = OpenOptions::new().append(true).create_new(create).open(path)?.try_clone()?;
        let facts = file.metadata()?;
        Ok(Self { file: ManuallyDrop::new(file), identity: (facts.dev(), facts.ino()) })
    }

    fn is_still_ours(&self) -> bool {
        self.file.metadata().is_ok_and(|facts| (facts.dev(), facts.ino()) == self.identity)
    }

    fn close(self) {
        if self.is_still_ours() {
            drop(ManuallyDrop::into_inner(self.file));
        }
    }
}

/// A stream's segments. Blocks gather in memory until [`Self::commit`].
pub struct Output {
    folder: PathBuf,
    stream: u64,
    segment: u32,
    file: Option<GuardedFile>,
    segment_bytes: u64,
    blocks: u32,
    pending: Vec<u8>,
}

impl Output {
    /// Names a new stream in `folder`. No file is made yet.
    pub fn new(folder: &Path) -> io::Result<Self> {
        let stream = getrandom::u64().map_err(|error| io::Error::other(error.to_string()))?;
        let (folder, pending) = (folder.to_owned(), segment::header());
        Ok(Self { folder, stream, segment: 0, file: None, segment_bytes: 0, blocks: 0, pending })
    }

    /// The stream's random name.
    pub fn stream(&self) -> u64 {
        self.stream
    }

    /// Adds a block of entries.
    pub fn add_entries(&mut self, entries: impl IntoIterator<Item = Entry>) {
        let mut body = Vec::new();
        entry::encode(entries, &mut body);
        self.add_block(block::kind::ENTRIES, &[], &body);
    }

    pub(super) fn add_block(&mut self, kind: u8, head: &[u8], body: &[u8]) {
        block::append(&mut self.pending, kind, self.blocks, head, body);
        self.blocks += 1;
    }

    /// Writes what has been added, and gives the number of blocks in the stream.
    pub fn commit(&mut self) -> io::Result<u32> {
        if !self.pending.is_empty() {
            let path = self.folder.join(StreamFile::Segment(self.segment).name(self.stream));
            let guarded = match self.file.take().filter(GuardedFile::is_still_ours) {
                Some(guarded) => guarded,
                None => GuardedFile::open(&path, self.segment_bytes == 0)?,
            };
            self.file.insert(guarded).file.write_all(&self.pending)?;
            self.segment_bytes += self.pending.len() as u64;
            self.pending.clear();
        }
        Ok(self.blocks)
    }

    pub(super) fn segment_bytes(&self) -> u64 {
        self.segment_bytes
    }

    /// Moves on to the next segment. Everything added has been committed.
    pub(super) fn next_segment(&mut self) {
        self.close();
        (self.segment, self.segment_bytes, self.pending) = (self.segment + 1, 0, segment::header());
    }

    fn close(&mut self) {
        if let Some(file) = self.file.take() {
            file.close();
        }
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        self.close();
    }
}
