//! What a thread knows of the code objects in its frames, and which frame is the user's.
//!
//! No reference to them can be kept without Python's lock, so each look checks that the code is still the same.

#![allow(unsafe_code)]

use std::sync::Mutex;

use foldhash::HashMap;
use tickline_cpython::at;
use tickline_cpython::code::{Described, Head, Role};
use tickline_cpython::layout::Layout;
use tickline_cpython::owners::{Owner, Surroundings};

use super::frames::{Frame, Frames, bytes, field};
use crate::registry;

/// A thread starts afresh when it knows this many.
const MOST_CODES: usize = 1 << 14;
const RECENT_BITS: u32 = 9;

static SURROUNDINGS: Mutex<Option<Surroundings>> = Mutex::new(None);

/// What was last seen of the keys that lead to each place.
pub struct Recent<T>(Box<[T; 1 << RECENT_BITS]>);

impl<T: Clone + Default> Recent<T> {
    pub fn new() -> Option<Self> {
        vec![T::default(); 1 << RECENT_BITS].try_into().ok().map(Self)
    }

    #[inline(always)]
    pub fn at(&mut self, key: u64) -> &mut T {
        &mut self.0[(key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - RECENT_BITS)) as usize]
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Kind {
    /// A library's function, which needs no check but that of its file's address.
    Lasting,
    #[default]
    Other,
    Users,
    UsersAtRoot,
    ProcessStart,
}

/// Tells a code object from an earlier one at its address, whose file and line table may be at the same addresses
/// too, as a notebook's cells are.
#[derive(Clone, Copy, Default)]
struct Mark {
    code: u64,
    file: u64,
    kind: Kind,
    /// No other code that this thread has known has it.
    number: u32,
    line_table: u64,
    first_line: i32,
    /// The kind and the length of the file's name, and the length of the table.
    sizes: (u32, u64, u64),
    /// Addresses and bytes: the end of the file's name and the start of the table.
    texts: [(u64, [u8; 16]); 3],
}

/// # Safety
/// A code object that has them is alive.
#[inline(always)]
unsafe fn sizes(layout: &Layout, file: u64, line_table: u64) -> (u32, u64, u64) {
    let (head, kind_bit) = (layout.object.head, layout.object.kind_bit);
    // SAFETY: the caller's promise.
    unsafe { (field::<u32>(file, head + 16) >> kind_bit & 31, field(file, head), field(line_table, head)) }
}

impl Mark {
    /// # Safety
    /// `head` is that of live code.
    unsafe fn new(layout: &Layout, code: u64, head: Head, described: &Described, number: u32) -> Self {
        let Head { file, line_table, first_line, .. } = head;
        // SAFETY: the caller's promise.
        let sizes @ (kind, length, table_length) = unsafe { sizes(layout, file, line_table) };
        // Before a short text lie its object's fields. A subclass of `str` keeps its text elsewhere.
        let (is_compact, is_ascii, text_bytes) =
            (kind & 8 != 0, kind & 16 != 0, length as usize * (kind as usize & 7));
        let file_end =
            at(file, if is_compact { layout.text_start(is_ascii) + text_bytes } else { layout.object.ascii });
        let table_start = at(line_table, layout.object.head + table_length.min(16) as usize);
        // SAFETY: each is within its object.
        let texts = [file_end - 32, file_end - 16, table_start].map(|text| (text, unsafe { field(text, 0) }));
        let kind = match () {
            () if described.owner == Owner::User => Kind::Users,
            () if described.is_users_at_root => Kind::UsersAtRoot,
            () if described.role == Role::ProcessStart => Kind::ProcessStart,
            () if described.witnesses.is_empty() => Kind::Lasting,
            () => Kind::Other,
        };
        Self { code, file, kind, number, line_table, first_line, sizes, texts }
    }

    #[inline(always)]
    fn is_of(&self, layout: &Layout, Frame { code, .. }: Frame) -> bool {
        // SAFETY: a frame's code is alive. With objects of the same sizes at the same addresses, the texts are there.
        unsafe {
            let is_there = |index: usize| field::<[u8; 16]>(self.texts[index].0, 0) == self.texts[index].1;
            self.code == code
                && self.file == field::<u64>(code, layout.code.file)
                && (self.kind == Kind::Lasting
                    || self.line_table == field::<u64>(code, layout.code.line_table)
                        && self.first_line == field::<i32>(code, layout.code.first_line)
                        && self.sizes == sizes(layout, self.file, self.line_table)
                        && is_there(0) & is_there(1) & is_there(2))
        }
    }
}

pub struct Codes {
    /// The user's function that called last. It is found without a look-up, whose loads would wait for each other.
    last_users: Mark,
    /// The addresses of lasting code and of its file. Most frames have such code, so these are kept close together.
    lasting: Recent<[u64; 2]>,
    recent: Recent<Mark>,
    all: HashMap<u64, Box<(Mark, Described)>>,
    loaded: u32,
}

/// Whether a table of `count` entries can grow. This keeps `errno`.
pub fn has_room_for(count: usize) -> bool {
    tickline_core::without_forks(|| tickline_core::has_room_for(128 * count)) == Some(true)
}

impl Codes {
    pub fn new() -> Option<Self> {
        let (lasting, recent) = (Recent::new()?, Recent::new()?);
        Some(Self { last_users: Mark::default(), lasting, recent, all: HashMap::default(), loaded: 0 })
    }

    /// The user's innermost frame, and the number of its code.
    #[inline(always)]
    pub fn users(&mut self, mut frames: Frames) -> Option<(Frame, u32)> {
        let layout = frames.layout();
        while let Some(frame) = frames.next() {
            if self.last_users.is_of(layout, frame) {
                return Some((frame, self.last_users.number));
            }
            let [code, file] = *self.lasting.at(frame.code);
            // SAFETY: a frame's code is alive.
            if code == frame.code && file == unsafe { field::<u64>(code, layout.code.file) } {
                continue;
            }
            let mark = match self.recent.at(frame.code) {
                mark if mark.is_of(layout, frame) => mark,
                _ if !frames.has_code(frame) => continue,
                _ => &self.recall(layout, frame)?.0,
            };
            if mark.kind == Kind::Lasting {
                let known = [mark.code, mark.file];
                *self.lasting.at(frame.code) = known;
            } else if mark.kind == Kind::Users {
                self.last_users = *mark;
                return Some((frame, self.last_users.number));
            } else if mark.kind == Kind::UsersAtRoot && frames.clone().next().is_none() {
                return Some((frame, mark.number));
            } else if mark.kind == Kind::ProcessStart {
                break;
            }
        }
        None
    }

    /// The file and the line that a frame with code is at.
    pub fn location(&mut self, layout: &Layout, frame: Frame) -> Option<(&str, u32)> {
        let Described { file, lines, .. } = &self.recall(layout, frame)?.1;
        Some((file, lines.at(frame.index(layout))))
    }

    #[cold]
    fn recall(&mut self, layout: &Layout, frame: Frame) -> Option<&(Mark, Described)> {
        if !self.all.get(&frame.code).is_some_and(|known| known.0.is_of(layout, frame)) {
            if self.all.len() >= MOST_CODES {
                self.all.clear();
            }
            has_room_for(self.all.len()).then_some(())?;
            self.loaded = self.loaded.wrapping_add(1);
            self.all.insert(frame.code, Box::new(load(layout, frame, self.loaded)?));
        }
        let known = self.all.get(&frame.code)?;
        *self.recent.at(frame.code) = known.0;
        Some(known)
    }
}

fn load(layout: &Layout, frame: Frame, number: u32) -> Option<(Mark, Described)> {
    let read = |address, buffer: &mut [u8]| {
        // SAFETY: only a live code object and what it holds are read, within their lengths.
        buffer.copy_from_slice(unsafe { bytes(address, buffer.len()) });
        true
    };
    let head = Head::read(layout, &read, frame.code)?;
    let described = registry::locked(&SURROUNDINGS, |surroundings| {
        let surroundings = surroundings.get_or_insert_with(|| {
            let words = Vec::from_iter(std::env::args_os().map(|word| word.to_string_lossy().into()));
            Surroundings::new("/".into(), "/proc/self/cwd".into(), &words)
        });
        head.describe(layout, &read, surroundings)
    })?;
    // SAFETY: a frame's code is alive.
    Some((unsafe { Mark::new(layout, frame.code, head, &described, number) }, described))
}
