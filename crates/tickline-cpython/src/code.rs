//! Reads a code object's name, file and lines, through a function that fills a buffer from an address.

use crate::layout::Layout;
use crate::lines::Lines;
use crate::owners::{Owner, Surroundings};
use crate::{at, int, word};

/// Longer names and paths are cut.
const MOST_CHARACTERS: usize = 1024;
const MOST_TABLE_BYTES: usize = 16 << 20;
/// No more of a line table is kept to compare.
const MOST_WITNESS_BYTES: usize = 512;

pub trait Read: Fn(u64, &mut [u8]) -> bool {}
impl<F: Fn(u64, &mut [u8]) -> bool> Read for F {}

pub fn read_word(read: &impl Read, address: u64) -> Option<u64> {
    let mut bytes = [0; 8];
    read(address, &mut bytes).then_some(u64::from_ne_bytes(bytes))
}

/// Bytes, and where they were.
pub struct Piece {
    pub address: u64,
    pub bytes: Vec<u8>,
}

impl Piece {
    fn read(read: &impl Read, address: u64, length: usize) -> Option<Self> {
        let mut bytes = vec![0; length];
        read(address, &mut bytes).then_some(Self { address, bytes })
    }
}

/// The fields of a code object that stay as they are.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Head {
    pub class: u64,
    pub name: u64,
    pub file: u64,
    pub line_table: u64,
    pub first_line: i32,
    /// How many instructions it has, but something else in 3.10.
    pub length: u64,
}

impl Head {
    /// How many of a code object's bytes [`Self::parse`] wants.
    #[inline(always)]
    pub fn bytes(layout: &Layout) -> usize {
        layout.code.line_table + 8
    }

    #[inline(always)]
    pub fn parse(layout: &Layout, bytes: &[u8]) -> Self {
        Self {
            class: word(bytes, layout.object.head - 8),
            name: word(bytes, layout.code.name),
            file: word(bytes, layout.code.file),
            line_table: word(bytes, layout.code.line_table),
            first_line: int(bytes, layout.code.first_line),
            length: word(bytes, layout.object.head),
        }
    }

    pub fn read(layout: &Layout, read: &impl Read, code: u64) -> Option<Self> {
        Some(Self::parse(layout, &Piece::read(read, code, Self::bytes(layout))?.bytes))
    }

    pub fn describe(
        &self,
        layout: &Layout,
        read: &impl Read,
        surroundings: &Surroundings,
    ) -> Option<Described> {
        let ((name, name_piece), (file, file_piece)) =
            (text(layout, read, self.name)?, text(layout, read, self.file)?);
        let length = read_word(read, at(self.line_table, layout.object.head))? as usize;
        let length = Some(length).filter(|&length| length <= MOST_TABLE_BYTES)?;
        let Piece { address, bytes } =
            Piece::read(read, at(self.line_table, layout.object.head + 16), length)?;
        let table_piece = Piece { address, bytes: bytes[..length.min(MOST_WITNESS_BYTES)].into() };
        let (file, owner) = surroundings.place(&file, &name, self.first_line);
        let is_lasting =
            owner == Owner::Import || owner == Owner::Library && file.starts_with('/') && name != "<module>";
        Some(Described {
            lines: Lines::decode(layout.minor, self.first_line, &bytes),
            witnesses: if is_lasting { Vec::new() } else { vec![name_piece, file_piece, table_piece] },
            is_users_at_root: surroundings.is_users_at_root(&file, &name),
            role: match &name[..] {
                "__init__" if file == name => Role::Hidden,
                "_bootstrap" | "BaseProcess._bootstrap" if file.ends_with("multiprocessing/process.py") => {
                    Role::ProcessStart
                }
                _ => Role::Plain,
            },
            name,
            file,
            owner,
        })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Plain,
    /// A frame of the interpreter's own, which tracebacks do not show either.
    Hidden,
    /// Where a child of `multiprocessing` begins. It has only inherited the frames outside.
    ProcessStart,
}

pub struct Described {
    pub name: String,
    pub file: String,
    pub owner: Owner,
    /// See [`Surroundings::is_users_at_root`].
    pub is_users_at_root: bool,
    pub role: Role,
    pub lines: Lines,
    /// Code that is made and freed again and again may get all the same addresses. So unless it is a library's
    /// function, these are its name, its file and its line table, to compare later.
    pub witnesses: Vec<Piece>,
}

/// A `str`, and its characters as Python keeps them. A lone surrogate becomes U+FFFD.
fn text(layout: &Layout, read: &impl Read, string: u64) -> Option<(String, Piece)> {
    let mut fields = [0; 20];
    read(at(string, layout.object.head), &mut fields).then_some(())?;
    let (length, state) = (word(&fields, 0) as usize, int(&fields, 16) as u32 >> layout.object.kind_bit);
    let (width, is_compact, is_ascii) = (state as usize & 7, state & 8 != 0, state & 16 != 0);
    let start = match (width, is_compact, is_ascii) {
        (1, true, _) | (2 | 4, true, false) => at(string, layout.text_start(is_ascii)),
        (1 | 2 | 4, false, _) => read_word(read, at(string, layout.text_start(false)))?,
        _ => return None,
    };
    // With the zero that ends them, they differ from any longer text.
    let piece = Piece::read(read, start, (length.min(MOST_CHARACTERS) + 1) * width)?;
    let (characters, last) = piece.bytes.split_at(piece.bytes.len() - width);
    let number = |unit: &[u8]| unit.iter().rev().fold(0, |number, &byte| number << 8 | u32::from(byte));
    let character = |unit| char::from_u32(number(unit)).unwrap_or(char::REPLACEMENT_CHARACTER);
    let text = characters.chunks(width).map(character).collect();
    (length > MOST_CHARACTERS || number(last) == 0).then_some((text, piece))
}

/// A short name in C's form.
pub fn c_text(read: &impl Read, mut address: u64) -> Option<String> {
    let mut bytes = Vec::new();
    while bytes.len() < 64 && !bytes.contains(&0) {
        // An aligned piece ends in the page in which it begins.
        let length = 64 - address as usize % 64;
        bytes.extend(Piece::read(read, address, length)?.bytes);
        address = at(address, length);
    }
    String::from_utf8(bytes.split(|&byte| byte == 0).next()?.into()).ok()
}

pub fn class_name(layout: &Layout, read: &impl Read, class: u64) -> Option<String> {
    c_text(read, read_word(read, at(class, layout.object.head + 8))?)
}
