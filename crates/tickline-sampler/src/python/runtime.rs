//! Finds CPython's runtime among the files that a process has loaded, and its layout in that file.

use std::ops::Range;

use foldhash::HashMap;
use object::elf::{FileHeader64, PF_X, PT_LOAD, SHT_DYNSYM};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader, SectionTable, Sym};
use object::{Endianness, ReadCache, ReadCacheOps, ReadRef, StringTable};
use tickline_cpython::layout::{KNOWN_VERSIONS, Layout, TABLE_BYTES, VERSION_3_10, version_text};
use tickline_cpython::word;
use tickline_format::entry::Entry;

use crate::os::maps::{Mapping, OpenFile, mappings_of};
use crate::os::python::LoadedSize;

const MOST_FILES: usize = 65_536;
/// No more is read of a file's symbols or of their names.
const MOST_SYMBOL_BYTES: u64 = 64 << 20;
/// A process that keeps mapping files may be searched this often at once, and then at each [`SAMPLES_A_LOOK`].
const MOST_LOOKS: u32 = 16;
const SAMPLES_A_LOOK: u32 = 32;

/// A runtime in a process.
pub struct Runtime {
    pub layout: Layout,
    pub address: u64,
    /// Where the interpreter's machine code is.
    pub code: Range<u64>,
}

enum Content {
    NoPython,
    /// Which one it is, in words.
    Unknown(String),
    Python(Box<Image>),
}

/// Addresses are the file's own.
struct Image {
    layout: Layout,
    runtime: u64,
    /// The offsets and the address of each segment of machine code.
    segments: Vec<(Range<u64>, u64)>,
}

/// What has been found in executables and libraries.
#[derive(Default)]
pub struct Files(HashMap<FileId, Content>);

/// The device and inode, the path and the size of the code. A build uses an inode again for another file.
type FileId = ((u64, u64), String, u64);

type Header = FileHeader64<Endianness>;

struct Cursor(OpenFile, u64);

impl ReadCacheOps for Cursor {
    fn len(&mut self) -> Result<u64, ()> {
        Ok(self.0.size())
    }

    fn seek(&mut self, offset: u64) -> Result<u64, ()> {
        self.1 = offset;
        Ok(offset)
    }

    fn read(&mut self, buffer: &mut [u8]) -> Result<usize, ()> {
        let length = buffer.len().min(self.0.size().saturating_sub(self.1) as usize);
        self.read_exact(&mut buffer[..length]).map(|()| length)
    }

    fn read_exact(&mut self, buffer: &mut [u8]) -> Result<(), ()> {
        self.0.read(self.1, buffer).then(|| self.1 += buffer.len() as u64).ok_or(())
    }
}

fn file_name(mapping: &Mapping) -> &str {
    mapping.path.rsplit('/').next().unwrap_or_default()
}

fn is_named_python(mapping: &Mapping) -> bool {
    file_name(mapping).trim_start_matches("lib").starts_with("python")
}

/// The addresses of those of `names` that the file exports.
fn exports<'a, const N: usize>(
    sections: &SectionTable<'a, Header, &'a ReadCache<Cursor>>,
    (endian, data): (Endianness, &'a ReadCache<Cursor>),
    names: [&str; N],
) -> Option<[Option<u64>; N]> {
    let table = sections.iter().find(|section| section.sh_type(endian) == SHT_DYNSYM)?;
    let strings = sections.section(table.link(endian)).ok()?;
    (table.sh_size(endian).max(strings.sh_size(endian)) <= MOST_SYMBOL_BYTES).then_some(())?;
    let strings: StringTable<'_> = StringTable::new(strings.data(endian, data).ok()?);
    let symbols: &[<Header as FileHeader>::Sym] = table.data_as_array(endian, data).ok()?;
    let mut found = [None; N];
    for symbol in symbols.iter().filter(|symbol| !symbol.is_undefined(endian)) {
        let name = symbol.name(endian, strings).ok()?;
        if let Some(place) = names.iter().position(|wanted| wanted.as_bytes() == name) {
            found[place] = Some(symbol.st_value(endian));
        }
    }
    Some(found)
}

/// A stripped file still has its sections, and from 3.10 the runtime has one of its own.
fn inspect(file: OpenFile, is_named_python: bool) -> Option<Content> {
    let data = &ReadCache::new(Cursor(file, 0));
    let header = Header::parse(data).ok()?;
    let endian = header.endian().ok()?;
    // With more, their number is kept elsewhere and has no bound.
    (header.e_shnum(endian) > 0).then_some(())?;
    let sections = header.sections(endian, data).ok()?;
    let section = sections.section_by_name(endian, b".PyRuntime").map(|(_, section)| section.sh_addr(endian));
    (section.is_some() || is_named_python).then_some(())?;
    let names = ["_PyRuntime", "Py_Version", "Py_NewRef", "Py_GetVersion"];
    let [runtime, version, since_3_10, any] = exports(&sections, (endian, data), names).unwrap_or_default();
    section.or(any)?;

    let segments = header.program_headers(endian, data).ok()?.iter();
    let segments = segments.filter(|segment| segment.p_type(endian) == PT_LOAD);
    let initial_bytes = |address: u64, length: usize| {
        let offset = segments.clone().find_map(|segment| {
            let within = address.checked_sub(segment.p_vaddr(endian))?;
            segment.p_offset(endian).checked_add(within).filter(|_| within < segment.p_filesz(endian))
        });
        offset.and_then(|offset| data.read_bytes_at(offset, length as u64).ok()).unwrap_or_default()
    };
    let runtime = runtime.or(section);
    let table = runtime.map_or(&[][..], |runtime| initial_bytes(runtime, TABLE_BYTES));
    let version = (Layout::version_in(table))
        .or(version.map(|address| word(initial_bytes(address, 8), 0)))
        .or(since_3_10.map(|_| VERSION_3_10));
    let Some((runtime, version)) = runtime.zip(version) else {
        let which =
            if any.is_some() { "a Python older than 3.10" } else { "a Python that hides its version" };
        return Some(Content::Unknown(which.into()));
    };
    let Some(layout) = Layout::new(version, table) else {
        return Some(Content::Unknown(format!("this build of Python {}", version_text(version))));
    };
    let code = segments.clone().filter(|segment| segment.p_flags(endian).contains(PF_X)).map(|segment| {
        let (offset, length) = segment.file_range(endian);
        (offset..offset.saturating_add(length), segment.p_vaddr(endian))
    });
    Some(Content::Python(Box::new(Image { layout, runtime, segments: code.collect() })))
}

impl Files {
    fn content(&mut self, pid: u32, mapping: &Mapping) -> Option<&Content> {
        let id = (mapping.file, mapping.path.clone(), mapping.addresses.end - mapping.addresses.start);
        if !self.0.contains_key(&id) {
            // An overlay file system may give the same file another inode.
            let by_path = || mapping.open(pid).next().filter(|_| !mapping.is_deleted);
            let file = mapping.open(pid).find(|file| file.inode() == mapping.file.1).or_else(by_path)?;
            let content = inspect(file, is_named_python(mapping));
            if self.0.len() >= MOST_FILES {
                self.0.clear();
            }
            self.0.insert(id.clone(), content.unwrap_or(Content::NoPython));
        }
        self.0.get(&id)
    }

    /// The executable comes first, since its runtime is the one in use if a library brings another.
    pub fn runtime_of(&mut self, pid: u32, notes: &mut Vec<Entry>) -> Option<Runtime> {
        let mut mappings = mappings_of(pid);
        mappings.retain(|mapping| mapping.is_executable && mapping.path.starts_with('/'));
        mappings.sort_by_key(|mapping| file_name(mapping).contains(".so"));
        for mapping in mappings {
            match self.content(pid, &mapping) {
                Some(Content::Python(image)) => {
                    let segment = image.segments.iter().find(|(offsets, _)| offsets.end > mapping.offset);
                    let (offsets, address) = segment?;
                    let start =
                        mapping.addresses.start.wrapping_add(offsets.start).wrapping_sub(mapping.offset);
                    let address = start.wrapping_sub(*address).wrapping_add(image.runtime);
                    return Some(Runtime { layout: image.layout, address, code: mapping.addresses });
                }
                Some(Content::Unknown(which)) => {
                    let text =
                        format!("Python's frames are not read from {which}, only from {KNOWN_VERSIONS}");
                    notes.push(Entry::note("python_unknown", text));
                    return None;
                }
                None if is_named_python(&mapping) && mapping.is_deleted => {
                    let text = "a process has no Python frames, since its libpython was deleted or replaced";
                    notes.push(Entry::note("python_deleted", text));
                }
                Some(Content::NoPython) | None => {}
            }
        }
        None
    }
}

/// Looks for a runtime in one process, again whenever it may have loaded a library.
#[derive(Default)]
pub struct Search {
    size: Option<LoadedSize>,
    /// How many samples must pass until it may look as often as at first.
    debt: u32,
    is_over: bool,
}

impl Search {
    pub fn look(&mut self, pid: u32, files: &mut Files, notes: &mut Vec<Entry>) -> Option<Runtime> {
        self.debt = self.debt.saturating_sub(1);
        if self.is_over
            || self.debt >= MOST_LOOKS * SAMPLES_A_LOOK
            || !self.size.get_or_insert_with(|| LoadedSize::of(pid)).has_changed()
        {
            return None;
        }
        self.debt += SAMPLES_A_LOOK;
        let runtime = files.runtime_of(pid, notes);
        self.is_over = runtime.is_some();
        runtime
    }
}
