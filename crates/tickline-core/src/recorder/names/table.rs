//! The table from a name's content to its site. Reading takes no lock; writers hold the control lock.
//!
//! It doubles by building a new table and leaving the old one for the readers that are still in it.

#![allow(unsafe_code)]

use std::hash::{BuildHasher, Hasher};
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering};

use once_cell::race::OnceRef;

use super::padded::{self, PaddedNames};
use super::{Domain, Site};

const WHOLE_KEY_BYTES: usize = 16;

/// A name of up to `WHOLE_KEY_BYTES` in full, or the ends of a longer one.
#[derive(Clone, Copy, PartialEq)]
struct Key {
    front: u64,
    back: u64,
    domain_and_length: u64,
}

/// A name that has a site.
pub struct Item {
    key: Key,
    padded: &'static [u8],
    /// Its site.
    pub site: Site,
}

impl Item {
    /// The zeros on each side of a name, which let it be compared 16 bytes at a time, at any alignment.
    pub const PADDING: usize = padded::ZEROS;

    /// The name between its zeros, if it is in `domain`.
    #[inline(always)]
    pub fn padded_in(&self, domain: Domain) -> Option<&'static [u8]> {
        let length = self.padded.len() - 2 * Self::PADDING;
        (self.key.domain_and_length == domain.key ^ length as u64).then_some(self.padded)
    }

    #[inline(always)]
    fn name(&self) -> &[u8] {
        &self.padded[Self::PADDING..self.padded.len() - Self::PADDING]
    }
}

/// Open addressing. The length is a power of two, and most slots are empty, so the first is mostly the one.
struct Table(&'static [OnceRef<'static, Item>]);

static NO_SLOTS: [OnceRef<Item>; 1] = [OnceRef::new()];
static EMPTY: Table = Table(&NO_SLOTS);
static CURRENT: AtomicPtr<Table> = AtomicPtr::new((&raw const EMPTY).cast_mut());
static LEN: AtomicUsize = AtomicUsize::new(0);

#[inline(always)]
fn current() -> &'static Table {
    // SAFETY: the pointer is to a static or a leaked table, complete before its release store.
    unsafe { &*CURRENT.load(Ordering::Acquire) }
}

impl Key {
    #[inline(always)]
    fn new(domain: u64, name: &[u8]) -> Self {
        let (front, back) = if let (Some(front), Some(back)) = (name.first_chunk(), name.last_chunk()) {
            (u64::from_le_bytes(*front), u64::from_le_bytes(*back))
        } else if let (Some(front), Some(back)) = (name.first_chunk(), name.last_chunk()) {
            (u32::from_le_bytes(*front).into(), u32::from_le_bytes(*back).into())
        } else {
            (name.iter().fold(0, |packed, &byte| packed << 8 | u64::from(byte)), 0)
        };
        Self { front, back, domain_and_length: domain ^ name.len() as u64 }
    }

    /// Inlined and unseeded, so that the compiler works out the hash of a literal.
    #[inline(always)]
    fn hash(self, name: &[u8]) -> usize {
        let mut hasher = foldhash::fast::FixedState::default().build_hasher();
        if name.len() > WHOLE_KEY_BYTES {
            hasher.write(name);
        }
        hasher.write_u64(self.front ^ self.domain_and_length);
        hasher.write_u64(self.back);
        // The best-mixed bits are the middle ones.
        (hasher.finish().wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) as usize
    }
}

#[inline(always)]
pub fn find(domain: u64, name: &[u8]) -> Option<&'static Item> {
    let (slots, key) = (current().0, Key::new(domain, name));
    let mut index = key.hash(name);
    loop {
        let item = slots.get(index & (slots.len() - 1))?.get()?;
        if item.key == key && (name.len() <= WHOLE_KEY_BYTES || item.name() == name) {
            return Some(item);
        }
        index = index.wrapping_add(1);
    }
}

pub fn len() -> usize {
    LEN.load(Ordering::Relaxed)
}

pub fn insert(texts: &mut PaddedNames, domain: u64, name: &[u8], site: Site) {
    let old = current();
    if 4 * (LEN.fetch_add(1, Ordering::Relaxed) + 1) > old.0.len() {
        let slots = (0..(2 * old.0.len()).max(1024)).map(|_| OnceRef::new());
        let new = Table(slots.collect::<Vec<_>>().leak());
        old.0.iter().filter_map(OnceRef::get).for_each(|item| new.place(item));
        CURRENT.store(Box::leak(Box::new(new)), Ordering::Release);
    }
    current().place(Box::leak(Box::new(Item {
        key: Key::new(domain, name),
        padded: texts.keep(name),
        site,
    })));
}

impl Table {
    fn place(&self, item: &'static Item) {
        let mut index = item.key.hash(item.name());
        while self.0[index & (self.0.len() - 1)].set(item).is_err() {
            index = index.wrapping_add(1);
        }
    }
}
