//! Keeps what has been read of code objects, and notices when another has taken one's address.

use std::sync::Arc;

use foldhash::HashMap;
use tickline_cpython::at;
use tickline_cpython::code::{self, Described, Head, Piece, Role, read_word};
use tickline_cpython::layout::Layout;
use tickline_cpython::lines::Lines;
use tickline_cpython::owners::{Owner, Surroundings};

use super::chain::Link;
use crate::frames::{self, Function, Language, Origin};
use crate::os::memory::Memory;

const MOST_KEPT_BYTES: usize = 32 << 20;

pub struct Code {
    pub function: Arc<Function>,
    /// What it is instead as a thread's outermost frame.
    pub at_root: Option<Arc<Function>>,
    pub role: Role,
    head: Head,
    witnesses: Vec<Piece>,
    lines: Lines,
    /// The last thread's copy of the bytecode that a frame was in.
    bytecode_copy: u64,
}

pub struct Codes {
    layout: Layout,
    surroundings: Surroundings,
    known: HashMap<u64, Code>,
    kept_bytes: usize,
    /// The address of the type `code`.
    class: Option<u64>,
}

impl Codes {
    pub fn new(layout: Layout, surroundings: Surroundings) -> Self {
        Self { layout, surroundings, known: HashMap::default(), kept_bytes: 0, class: None }
    }

    pub fn has_read_any(&self) -> bool {
        self.kept_bytes > 0
    }

    /// Makes what is known of these addresses current, and forgets those at which there is no code object.
    pub fn refresh(&mut self, memory: &impl Memory, addresses: impl Iterator<Item = u64>) {
        if self.kept_bytes > MOST_KEPT_BYTES {
            (self.known, self.kept_bytes) = (HashMap::default(), 1);
        }
        let mut addresses: Vec<u64> = addresses.collect();
        addresses.sort_unstable();
        addresses.dedup();
        for address in self.outdated(memory, addresses) {
            self.known.remove(&address);
            if self.kept_bytes <= 2 * MOST_KEPT_BYTES {
                let code = self.load(memory, address);
                self.known.extend(code.map(|code| (address, code)));
            }
        }
    }

    fn outdated(&self, memory: &impl Memory, mut addresses: Vec<u64>) -> Vec<u64> {
        let head_bytes = Head::bytes(&self.layout);
        let known = addresses.iter().filter_map(|address| Some((*address, self.known.get(address)?)));
        let wanted = known.flat_map(|(address, code)| {
            let witnesses = code.witnesses.iter().map(|piece| (piece.address, piece.bytes.len()));
            [(address, head_bytes)].into_iter().chain(witnesses)
        });
        let mut found = vec![0; wanted.clone().map(|(_, length)| length).sum()];
        let mut rest = &mut found[..];
        let mut pieces: Vec<_> =
            wanted.filter_map(|(address, length)| Some((address, rest.split_off_mut(..length)?))).collect();
        if pieces.is_empty() || !memory.read_all(&mut pieces) {
            return addresses;
        }
        let mut rest = &found[..];
        let mut next = |length| rest.split_off(..length).unwrap_or_default();
        addresses.retain(|address| {
            self.known.get(address).is_none_or(|code| {
                let has_other_head = Head::parse(&self.layout, next(head_bytes)) != code.head;
                code.witnesses.iter().filter(|piece| next(piece.bytes.len()) != piece.bytes).count() > 0
                    || has_other_head
            })
        });
        addresses
    }

    fn load(&mut self, memory: &impl Memory, address: u64) -> Option<Code> {
        let (layout, read) = (&self.layout, &|address, buffer: &mut [u8]| memory.read(address, buffer));
        let head = Head::read(layout, read, address)?;
        if self.class.is_none() && code::class_name(layout, read, head.class)? == "code" {
            self.class = Some(head.class);
        }
        self.class.filter(|&class| class == head.class)?;
        let Described { name, file, owner, is_users_at_root, role, lines, witnesses } =
            head.describe(layout, read, &self.surroundings)?;
        // It may have been freed meanwhile.
        Head::read(layout, read, address).filter(|&again| again == head)?;
        let function = |origin| frames::function(&name, &file, Language::Python, origin);
        self.kept_bytes += size_of::<Code>() + lines.bytes() + name.len() + file.len();
        self.kept_bytes += witnesses.iter().map(|piece| piece.bytes.len()).sum::<usize>();
        Some(Code {
            function: function(match owner {
                Owner::User => Origin::User,
                Owner::Library => Origin::Library,
                Owner::Import => Origin::Import,
            }),
            at_root: is_users_at_root.then(|| function(Origin::User)),
            role,
            head,
            witnesses,
            lines,
            bytecode_copy: 0,
        })
    }

    /// None if the frame has no code object, or is at none of its instructions.
    pub fn line_of(&mut self, memory: &impl Memory, link: &Link) -> Option<(&Code, u32)> {
        let (layout, code) = (&self.layout, self.known.get_mut(&link.code)?);
        let index_in = |bytecode: u64| {
            Some(link.instruction.wrapping_sub(bytecode) as i64 >> 1)
                .filter(|&index| (-1..code.head.length as i64).contains(&index))
        };
        let known = index_in(at(link.code, layout.code.bytecode)).or(index_in(code.bytecode_copy));
        let in_copy = || {
            let read = &|address, buffer: &mut [u8]| memory.read(address, buffer);
            let copies = read_word(read, at(link.code, layout.code.copies?))?;
            code.bytecode_copy = read_word(read, at(copies, 8 + 8 * link.copy_index as usize))?;
            index_in(code.bytecode_copy)
        };
        let index = match layout.minor {
            10 => link.instruction as i64,
            _ => known.or_else(in_copy)?,
        };
        Some((code, code.lines.at(index)))
    }
}
