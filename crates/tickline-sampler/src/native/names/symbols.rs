//! A binary's table of functions. Only the names that are asked for are read.

use std::sync::Arc;

use object::LittleEndian as Le;
use object::elf::{SHN_UNDEF, STT_FUNC, STT_GNU_IFUNC, Sym64};

use crate::native::file::{self, Contents, Elf, Extent};

const ENTRY_BYTES: u64 = size_of::<Sym64<Le>>() as u64;
const MOST_ENTRIES: u64 = 4 << 20;
const CHUNK_BYTES: u64 = ENTRY_BYTES * 4096;
const MOST_ALIASES: usize = 16;
/// Most names fit the first.
const NAME_BYTES: [u64; 2] = [512, 64 << 10];
/// A table with more text is not searched by name.
const MOST_SEARCHED_BYTES: u64 = 32 << 20;

#[derive(Clone, Copy)]
struct Symbol {
    address: u64,
    size: u32,
    name: u32,
}

pub struct Symbols {
    /// By address.
    functions: Vec<Symbol>,
    contents: Arc<Contents>,
    names: Extent,
}

impl Symbols {
    /// The full table, which stripping removes.
    pub fn all(elf: &Elf) -> Option<Self> {
        Self::read(elf, elf.section(".symtab")?, elf.section(".strtab")?)
    }

    pub fn exported(elf: &Elf, bias: u64) -> Option<Self> {
        let (table, names) =
            elf.section(".dynsym").zip(elf.section(".dynstr")).or_else(|| elf.exported_symbols(bias))?;
        Self::read(elf, table, names)
    }

    fn read(elf: &Elf, table: Extent, names: Extent) -> Option<Self> {
        let function = |entry: &Sym64<Le>| {
            let (address, size) = (entry.st_value.get(Le), entry.st_size.get(Le).try_into().ok()?);
            let is_code =
                [STT_FUNC, STT_GNU_IFUNC].contains(&entry.st_type()) && entry.st_shndx.get(Le) != SHN_UNDEF;
            (is_code && size > 0).then_some(Symbol { address, size, name: entry.st_name.get(Le) })
        };
        let (mut functions, size) = (Vec::new(), table.size.min(MOST_ENTRIES * ENTRY_BYTES));
        for done in (0..size).step_by(CHUNK_BYTES as usize) {
            let chunk =
                file::table(&elf.contents, table.offset.checked_add(done)?, CHUNK_BYTES.min(size - done))?;
            functions.extend(chunk.iter().filter_map(function));
        }
        functions.sort_unstable_by_key(|symbol| symbol.address);
        functions.shrink_to_fit();
        Some(Self { functions, contents: elf.contents.clone(), names })
    }

    /// Where the function begins that `address` is in. A neighbour's name would be a guess.
    pub fn start_of(&self, address: u64) -> Option<u64> {
        self.aliases(address).next().map(|symbol| symbol.address)
    }

    fn aliases(&self, address: u64) -> impl Iterator<Item = &Symbol> {
        let earlier = &self.functions[..self.functions.partition_point(|symbol| symbol.address <= address)];
        let nearest = earlier.last().map(|symbol| symbol.address);
        let aliases = earlier.iter().rev().take_while(move |symbol| Some(symbol.address) == nearest);
        aliases.take(MOST_ALIASES).filter(move |symbol| address - symbol.address < symbol.size.into())
    }

    /// Of several names, the one that a caller would write.
    pub fn name_at(&self, address: u64) -> Option<String> {
        let names = self.aliases(address).filter_map(|symbol| self.name(symbol));
        let plainness = |name: &String| {
            (name.len() - name.trim_start_matches('_').len(), name.find('@').unwrap_or(name.len()))
        };
        names.min_by(|one, other| (plainness(one), one).cmp(&(plainness(other), other)))
    }

    fn name(&self, symbol: &Symbol) -> Option<String> {
        let (offset, left) = (
            self.names.offset.checked_add(symbol.name.into())?,
            self.names.size.checked_sub(symbol.name.into())?,
        );
        NAME_BYTES.into_iter().find_map(|length| {
            let bytes = self.contents.read(offset, length.min(left))?;
            let end = bytes.iter().position(|&byte| byte == 0).filter(|&end| end > 0)?;
            Some(String::from_utf8_lossy(&bytes[..end]).into())
        })
    }

    /// Where the C library begins in a static binary. A linker takes it last, and this function of it first.
    pub fn start_of_c_library(&self) -> Option<u64> {
        let text = self.contents.read(self.names.offset, self.names.size.min(MOST_SEARCHED_BYTES))?;
        let address_of = |name: &[u8]| {
            let is_named = |symbol: &&Symbol| {
                text.get(symbol.name as usize..).is_some_and(|text| text.starts_with(name))
            };
            self.functions.iter().find(is_named).map(|symbol| symbol.address)
        };
        address_of(b"__libc_start_main\0")
            .filter(|&start| address_of(b"main\0").is_some_and(|main| main < start))
    }
}
