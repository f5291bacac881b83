//! A file's table of strings.

use std::ops::Range;

use foldhash::HashMap;

/// Texts by their ids. There may be one for each event, so they share an allocation.
#[derive(Default)]
pub struct Texts {
    all: Vec<u8>,
    places: HashMap<i64, Range<usize>>,
}

impl Texts {
    pub fn insert(&mut self, id: i64, text: &[u8]) {
        self.places.insert(id, self.all.len()..self.all.len() + text.len());
        self.all.extend_from_slice(text);
    }

    #[inline]
    pub fn get(&self, id: Option<i64>) -> Option<&[u8]> {
        Some(&self.all[self.places.get(&id?)?.clone()])
    }

    pub fn text(&self, id: Option<i64>) -> Option<String> {
        Some(String::from_utf8_lossy(self.get(id)?).into())
    }
}
