//! Names a binary's addresses: by its debug information, else by its symbols, else after the binary.

mod debug_file;
mod demangle;
mod symbols;

use std::sync::Arc;

use addr2line::Context;
use foldhash::{HashMap, HashSet};
use gimli::{Dwarf, Reader, SectionId};
use symbols::Symbols;

use super::file::{Bytes, Elf, Extent};
use super::origin;
use crate::frames::{Function, Language, Origin, Place};

const MOST_KNOWN_ADDRESSES: usize = 1 << 16;
const MOST_INLINED: usize = 256;
const MOST_PATH_BYTES: usize = 1024;
const STUB_SECTIONS: [&str; 3] = [".plt", ".plt.sec", ".plt.got"];
/// The largest sections, such as variables' locations, are not among these.
const USED_SECTIONS: [SectionId; 10] = [
    SectionId::DebugAbbrev,
    SectionId::DebugAddr,
    SectionId::DebugAranges,
    SectionId::DebugInfo,
    SectionId::DebugLine,
    SectionId::DebugLineStr,
    SectionId::DebugRanges,
    SectionId::DebugRngLists,
    SectionId::DebugStr,
    SectionId::DebugStrOffsets,
];

/// What is known of a binary without reading it.
#[derive(Clone)]
pub struct Label {
    pub path: String,
    /// The first process that it was seen in, and where that had it.
    pub pid: u32,
    pub bias: u64,
    pub is_users: bool,
}

impl Label {
    pub fn file_name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }
}

/// A frame as debug information has it.
struct Described {
    symbol: Option<String>,
    file: Option<String>,
    line: u32,
}

pub struct Names {
    label: Label,
    symbols: Option<Symbols>,
    debug: Option<Context<Bytes>>,
    stubs: Vec<Extent>,
    c_library_start: Option<u64>,
    places: HashMap<u64, Box<[Place]>>,
    functions: HashSet<Arc<Function>>,
    by_start: HashMap<u64, Option<String>>,
    by_symbol: HashMap<String, String>,
    is_users_source: HashMap<String, bool>,
}

impl Names {
    pub fn read(label: &Label, elf: Option<&Elf>) -> Self {
        let own_debug = elf.filter(|elf| elf.section(".debug_info").is_some());
        let moved =
            elf.filter(|_| own_debug.is_none()).and_then(|elf| debug_file::find(elf, &label.path, label.pid));
        let symbols = (elf.into_iter().chain(&moved).find_map(Symbols::all))
            .or_else(|| Symbols::exported(elf?, label.bias));
        // Nearly every program has these. Their lines help nobody, and would cost more than all its samples.
        let wants_lines =
            !origin::is_c_runtime(label.file_name()) && !origin::is_interpreter(label.file_name());
        Self {
            label: label.clone(),
            debug: own_debug.or(moved.as_ref()).filter(|_| wants_lines).and_then(debug_information),
            stubs: STUB_SECTIONS.iter().filter_map(|name| elf?.section(name)).collect(),
            c_library_start: symbols
                .as_ref()
                .filter(|_| label.is_users)
                .and_then(Symbols::start_of_c_library),
            symbols,
            places: HashMap::default(),
            functions: HashSet::default(),
            by_start: HashMap::default(),
            by_symbol: HashMap::default(),
            is_users_source: HashMap::default(),
        }
    }

    /// Outermost first. A stub that jumps to another binary has none, so that its time stays with its caller.
    pub fn at(&mut self, address: u64, places: &mut Vec<Place>) {
        if let Some(known) = self.places.get(&address) {
            return places.extend_from_slice(known);
        }
        let is_stub = self.stubs.iter().any(|stubs| stubs.contains(address));
        let found = if is_stub { Box::default() } else { self.look_up(address) };
        places.extend_from_slice(&found);
        if self.places.len() == MOST_KNOWN_ADDRESSES {
            self.places.clear();
        }
        self.places.insert(address, found);
    }

    fn look_up(&mut self, address: u64) -> Box<[Place]> {
        let mut frames = self.debug.as_ref().and_then(|debug| describe(debug, address)).unwrap_or_default();
        let mut outermost = frames.pop().unwrap_or(Described { symbol: None, file: None, line: 0 });
        // Debug information often has only the last word of a name.
        if !outermost.symbol.as_deref().is_some_and(demangle::is_mangled) {
            outermost.symbol = self.symbol_at(address).or(outermost.symbol);
        }
        let may_be_users = self.label.is_users && self.c_library_start.is_none_or(|start| address < start);
        let named = frames.into_iter().rev().filter(|frame| frame.symbol.is_some());
        [outermost].into_iter().chain(named).map(|frame| self.place(frame, may_be_users)).collect()
    }

    fn symbol_at(&mut self, address: u64) -> Option<String> {
        let symbols = self.symbols.as_ref()?;
        self.by_start.entry(symbols.start_of(address)?).or_insert_with(|| symbols.name_at(address)).clone()
    }

    fn place(&mut self, Described { symbol, file, line }: Described, may_be_users: bool) -> Place {
        let name = match symbol {
            Some(symbol) => {
                self.by_symbol.entry(symbol).or_insert_with_key(|symbol| demangle::readable(symbol)).clone()
            }
            None => self.label.file_name().into(),
        };
        let is_users = may_be_users
            && match &file {
                Some(file) => {
                    let judge = |file: &String| origin::is_users_file(file, self.label.pid);
                    *self.is_users_source.entry(file.clone()).or_insert_with_key(judge)
                        && !origin::is_ours(&name, file)
                }
                None => origin::is_users_name(&name),
            };
        let line = if file.is_some() { line } else { 0 };
        let function = Arc::new(Function {
            name,
            file: file.unwrap_or_else(|| self.label.path.clone()),
            language: Language::Native.into(),
            origin: if is_users { Origin::User } else { Origin::Library }.into(),
        });
        let function = self.functions.get(&function).cloned().unwrap_or(function);
        self.functions.insert(function.clone());
        (function, line)
    }
}

fn debug_information(elf: &Elf) -> Option<Context<Bytes>> {
    let section = |id: SectionId| {
        let bytes = USED_SECTIONS.contains(&id).then(|| elf.unpack(id.name())).flatten();
        Ok::<_, ()>(bytes.unwrap_or_else(|| Bytes::of(Vec::new())))
    };
    Context::from_dwarf(Dwarf::load(section).ok()?).ok()
}

/// Innermost first.
fn describe(debug: &Context<Bytes>, address: u64) -> Option<Vec<Described>> {
    let mut frames = debug.find_frames(address).skip_all_loads().ok()?;
    let mut described = Vec::new();
    while let Some(frame) = frames.next().ok()? {
        let symbol =
            frame.function.and_then(|function| Some(function.name.to_string_lossy().ok()?.into_owned()));
        let file = frame.location.as_ref().and_then(|location| location.file);
        let line = frame.location.and_then(|location| location.line).unwrap_or(0);
        described.push(Described {
            symbol,
            file: file.filter(|file| file.len() <= MOST_PATH_BYTES).map(tidy),
            line,
        });
    }
    (described.len() <= MOST_INLINED).then_some(described)
}

/// The path without its `.` and `..`, which compilers leave in.
fn tidy(path: &str) -> String {
    let mut parts = Vec::new();
    for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
        match parts.last() {
            Some(&last) if part == ".." && last != ".." => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    if path.starts_with('/') { "/" } else { "" }.to_owned() + &parts.join("/")
}
