//! Sites: the numbers that stand for names in events.
//!
//! They are process-wide and last as long as the process, so a cached one holds across recordings and forks.

mod blocks;
mod padded;
mod table;

use std::sync::atomic::{AtomicU32, Ordering};

pub use blocks::NameBlocks;
pub use table::Item as Known;
use tickline_format::color::stable_hash;
use tickline_format::entry::{self, Entry, OTHER_SITE, Tally};
use tickline_format::record::OPERAND_LIMIT;

use super::{control, thread};
use crate::os;

/// Longer names and argument texts are cut.
pub const MAX_TEXT_BYTES: usize = 4096;
/// The most names that are not literals in a macro. Events with further ones are recorded as `(other)`.
pub const MAX_DYNAMIC_NAMES: usize = 100_000;
const MAX_DOMAIN_BYTES: usize = 256;
const MAX_FILE_BYTES: usize = 1024;

/// A group of ranges, such as one library's. Tables show it as the category.
///
/// ```
/// const IO: tickline::Domain = tickline::Domain::new("io");
/// let _read = tickline::range!(domain: IO, "read");
/// let _parse = IO.range("parse");
/// ```
#[derive(Clone, Copy, Debug, Eq)]
pub struct Domain {
    name: &'static str,
    pub(crate) key: u64,
}

impl PartialEq for Domain {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key
    }
}

impl Domain {
    /// The domain of ranges that name none.
    pub const DEFAULT: Self = Self::new("");

    /// Domains with the same name are the same domain.
    pub const fn new(name: &'static str) -> Self {
        // Mixed once more, so that similar names differ in more than the low bits that a length takes.
        Self { name, key: stable_hash(name.as_bytes()).rotate_left(17).wrapping_mul(0x9e37_79b9_7f4a_7c15) }
    }

    /// The domain's name.
    pub const fn name(self) -> &'static str {
        self.name
    }
}

/// A name's number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Site(pub(crate) u32);

impl Site {
    /// The site of `name`, if it has one already. It takes no lock.
    #[inline(always)]
    pub fn find(domain: Domain, name: &[u8]) -> Option<Self> {
        Known::find(domain, name).map(|known| known.site)
    }

    /// The site for an event whose name could not be kept, which this counts.
    pub fn other() -> Self {
        thread::enter(other).unwrap_or(Self(OTHER_SITE))
    }

    /// As a number for a C caller to keep.
    #[inline(always)]
    pub fn to_bits(self) -> u32 {
        self.0
    }

    /// Undoes [`Self::to_bits`]. Any other number gives the wrong name at worst.
    #[inline(always)]
    pub fn from_bits(bits: u32) -> Self {
        Self(bits % OPERAND_LIMIT as u32)
    }

    /// A new site for a place in the source, which the caller keeps.
    #[cold]
    pub fn at(domain: Domain, name: &[u8], file: &str, line: u32) -> Self {
        let register = |thread: &mut thread::State| {
            let kept = cut(name, MAX_TEXT_BYTES);
            if kept.len() < name.len() {
                thread.tally(Tally::Cut);
            }
            let site = define(&mut control::lock(), domain, kept, file, line, None);
            site.unwrap_or_else(|| other(thread))
        };
        thread::enter(register).unwrap_or(Self(OTHER_SITE))
    }

    /// Whether this is [`Self::other`].
    pub fn is_other(self) -> bool {
        self.0 == OTHER_SITE
    }

    /// The site of `name`, by its content.
    #[inline(always)]
    pub fn of(domain: Domain, name: &[u8]) -> Self {
        Self::find(domain, name).unwrap_or_else(|| Self::intern(domain, name, None))
    }

    /// As [`Self::of`], for a name that is likely new. `color` counts only if it is.
    #[cold]
    pub fn intern(domain: Domain, name: &[u8], color: Option<u32>) -> Self {
        let kept = cut(name, MAX_TEXT_BYTES);
        let intern = |thread: &mut thread::State| {
            if kept.len() < name.len() {
                thread.tally(Tally::Cut);
            }
            let site = Self::find(domain, kept).or_else(|| {
                let mut control = (table::len() < MAX_DYNAMIC_NAMES).then(control::lock)?;
                Self::find(domain, kept).or_else(|| {
                    let site = define(&mut control, domain, kept, "", 0, color)?;
                    table::insert(&mut control.definitions.names, domain.key, kept, site);
                    Some(site)
                })
            });
            site.unwrap_or_else(|| other(thread))
        };
        thread::enter(intern).unwrap_or(Self(OTHER_SITE))
    }
}

impl Known {
    /// As [`Site::find`], for a caller that keeps the answer.
    #[inline(always)]
    pub fn find(domain: Domain, name: &[u8]) -> Option<&'static Self> {
        table::find(domain.key, name)
    }
}

/// A place in the source that remembers its site.
pub struct CallSite {
    domain: Domain,
    name: &'static str,
    file: &'static str,
    line: u32,
    site: AtomicU32,
}

impl CallSite {
    /// Nothing is registered until the first event.
    pub const fn new(domain: Domain, name: &'static str, file: &'static str, line: u32) -> Self {
        Self { domain, name, file, line, site: AtomicU32::new(OTHER_SITE) }
    }

    /// The site, registered if need be.
    #[inline(always)]
    pub fn site(&self) -> Site {
        match self.site.load(Ordering::Acquire) {
            OTHER_SITE => self.register(),
            site => Site(site),
        }
    }

    #[cold]
    fn register(&self) -> Site {
        let site = Site::at(self.domain, self.name.as_bytes(), self.file, self.line);
        self.site.store(site.0, Ordering::Release);
        site
    }
}

/// Every site so far, as encoded entries, which each new stream begins with.
#[derive(Default)]
pub struct Definitions {
    pub blocks: NameBlocks,
    /// The block and the offset at which each one begins.
    starts: Vec<(u32, u32)>,
    /// Those that the table finds sites by.
    names: padded::PaddedNames,
    has_run_short: bool,
}

impl Definitions {
    pub const fn new() -> Self {
        Self {
            blocks: NameBlocks::new(),
            starts: Vec::new(),
            names: padded::PaddedNames::new(),
            has_run_short: false,
        }
    }

    pub fn get(&self, site: Site) -> Option<entry::Site> {
        let (&(block, start), later) = self.starts.get((site.0 as usize).checked_sub(1)?..)?.split_first()?;
        let bytes = self.blocks.all()[block as usize].as_slice();
        let end = later.first().filter(|next| next.0 == block).map_or(bytes.len(), |next| next.1 as usize);
        let bytes = &bytes[start as usize..end];
        if let Entry::Site(site) = entry::decode(bytes).ok()?.next()?? { Some(site) } else { None }
    }
}

/// Makes a site, unless its name cannot be stored ahead of the events that will use it.
fn define(
    control: &mut control::Control,
    domain: Domain,
    name: &[u8],
    file: &str,
    line: u32,
    color: Option<u32>,
) -> Option<Site> {
    let within = |text: &str, limit| text[..text.floor_char_boundary(limit)].to_owned();
    let (domain, file) = (within(domain.name, MAX_DOMAIN_BYTES), within(file, MAX_FILE_BYTES));
    define_entry(control, entry::Site { id: 0, name: name.to_vec(), domain, file, line, color, stream: None })
}

/// As [`define`], for a `site` that lacks only its id.
pub fn define_entry(control: &mut control::Control, site: entry::Site) -> Option<Site> {
    let id = Some(control.definitions.starts.len() as u32 + 1).filter(|&id| u64::from(id) < OPERAND_LIMIT)?;
    // The table of names takes this much for each as it doubles.
    if !os::memory::has_room_for(64 * id as usize) {
        if !std::mem::replace(&mut control.definitions.has_run_short, true) {
            control.store(Entry::note(
                "out_of_memory",
                "the process ran out of memory, so new names are listed as (other)",
            ));
        }
        return None;
    }
    let site = Entry::Site(entry::Site { id, ..site });
    if control.is_recording() && !control.store(site.clone()) {
        return None;
    }
    let Definitions { blocks, starts, .. } = &mut control.definitions;
    starts.push(blocks.push(site));
    Some(Site(id))
}

fn other(thread: &mut thread::State) -> Site {
    thread.tally(Tally::OtherNames);
    Site(OTHER_SITE)
}

/// At most `limit` bytes of `text`, without splitting a UTF-8 character.
#[inline]
pub fn cut(text: &[u8], limit: usize) -> &[u8] {
    if text.len() <= limit {
        return text;
    }
    let starts_character = |&end: &usize| text[end] & 0xc0 != 0x80;
    &text[..(limit.saturating_sub(3)..=limit).rev().find(starts_character).unwrap_or(limit)]
}
