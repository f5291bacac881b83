//! One CSV file: its header, and its rows in chunks that any core can parse.

use std::io::{self, Read};

use csv::{ByteRecord, ReaderBuilder};
use memchr::{memchr, memchr2, memmem, memrchr_iter};
use tickline_trace::model::Error;

use crate::source::{CHUNK_BYTES, Source, in_turns};

/// The header is looked for in this much, since people put titles above it.
const HEAD_BYTES: u64 = 16 << 10;
const MAX_ROW_BYTES: usize = 64 << 20;
const DELIMITERS: &[u8] = b",;\t|";

pub struct Table {
    delimiter: u8,
    /// In lower case.
    columns: Vec<Vec<u8>>,
    /// Where the rows start in the text.
    start: u64,
}

fn reader(text: &[u8], delimiter: u8) -> csv::Reader<&[u8]> {
    ReaderBuilder::new().has_headers(false).flexible(true).delimiter(delimiter).from_reader(text)
}

impl Table {
    /// Its header is the first line that has the column `sign`, which is in lower case.
    pub fn of(source: &Source, sign: &str) -> Option<Self> {
        let head = source.head(HEAD_BYTES).to_ascii_lowercase();
        let found = memmem::find(&head, sign.as_bytes())?;
        let from = memchr::memrchr2(b'\n', b'\r', &head[..found]).map_or(0, |end| end + 1);
        let start = memchr2(b'\n', b'\r', &head[found..]).map_or(head.len(), |length| found + length);
        let &delimiter = head[from..start].iter().find(|byte| DELIMITERS.contains(byte))?;
        let header = reader(&head[from..start], delimiter).into_byte_records().next()?.ok()?;
        let columns: Vec<_> = header.iter().map(|name| name.trim_ascii().to_vec()).collect();
        let count = columns.iter().rposition(|name| !name.is_empty())? + 1;
        Some(Self { delimiter, columns: columns[..count].into(), start: start as u64 })
            .filter(|table| table.column(sign).is_some())
    }

    pub fn column(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|column| column.eq_ignore_ascii_case(name.as_bytes()))
    }

    /// Adds each chunk's rows to a `new` part, and lets those be taken in order. A row that is cut short is empty.
    /// `free_text` is the column that may have any text. This gives what stopped the reading before the end.
    pub fn read<Part: Send>(
        &self,
        mut text: impl Read + Send,
        free_text: Option<usize>,
        new: impl Fn() -> Part + Sync,
        add: impl Fn(&mut Part, &ByteRecord) + Sync,
        take: impl FnMut(Part) -> Result<(), Error> + Send,
    ) -> Result<Option<io::Error>, Error> {
        let failure = io::copy(&mut text.by_ref().take(self.start), &mut io::sink()).err();
        let mut chunks = Chunks { text, rest: Vec::new(), has_ended: false, failure };
        let parse = |chunk: Vec<u8>| {
            let (mut part, mut rows, mut row) = (new(), reader(&chunk, self.delimiter), ByteRecord::new());
            while rows.read_byte_record(&mut row).unwrap_or(false) {
                let is_header =
                    || row[0].eq_ignore_ascii_case(&self.columns[0]) && !self.columns[0].is_empty();
                if !row.as_slice().trim_ascii().is_empty() && !is_header() {
                    self.mend(&mut row, free_text);
                    add(&mut part, &row);
                }
            }
            part
        };
        in_turns(&mut chunks, parse, take)?;
        Ok(chunks.failure)
    }

    /// rocprofv3 does not escape the quotes in a name, so that one may fall into several fields.
    #[inline]
    fn mend(&self, row: &mut ByteRecord, free_text: Option<usize>) {
        if row.len() < self.columns.len() {
            return row.clear();
        }
        let Some(first) = free_text.filter(|_| row.len() > self.columns.len()) else { return };
        let surplus =
            row.iter().skip(self.columns.len()).filter(|field| !field.trim_ascii().is_empty()).count();
        let fields = Vec::from_iter(row.iter());
        let name = fields[first..=first + surplus].join(&self.delimiter);
        *row = ByteRecord::from([&fields[..first], &[&name], &fields[first + surplus + 1..]].concat());
    }
}

struct Chunks<R> {
    text: R,
    /// The start of the next row.
    rest: Vec<u8>,
    has_ended: bool,
    failure: Option<io::Error>,
}

impl<R: Read> Iterator for Chunks<R> {
    type Item = Vec<u8>;

    fn next(&mut self) -> Option<Vec<u8>> {
        let mut chunk = std::mem::take(&mut self.rest);
        while !self.has_ended && self.failure.is_none() {
            let known = chunk.len();
            chunk.reserve(CHUNK_BYTES);
            match self.text.by_ref().take(CHUNK_BYTES as u64).read_to_end(&mut chunk) {
                Ok(length) => self.has_ended = length < CHUNK_BYTES,
                Err(cause) => self.failure = Some(cause),
            }
            // A name may have lines of its own, but a row ends in a number.
            let ends_row = |&end: &usize| chunk[..end].iter().rev().take(4).any(u8::is_ascii_digit);
            let line_end = if memchr(b'\n', &chunk[known..]).is_some() { b'\n' } else { b'\r' };
            let end = memrchr_iter(line_end, &chunk[known..]).map(|end| known + end).find(ends_row);
            if let Some(end) = end.filter(|_| !self.has_ended) {
                self.rest = chunk.split_off(end);
                break;
            } else if chunk.len() > MAX_ROW_BYTES {
                self.failure = Some(io::Error::other(format!("a row has over {} MiB", MAX_ROW_BYTES >> 20)));
            }
        }
        (!chunk.is_empty()).then_some(chunk)
    }
}
