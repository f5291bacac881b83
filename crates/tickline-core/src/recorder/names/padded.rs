//! Keeps names for good, each between zeros. Neighbours share those, so they take no more than a heap's own overhead.

#![allow(unsafe_code)]

use std::mem::ManuallyDrop;

pub const ZEROS: usize = 16;
const PAGE_BYTES: usize = 16 << 10;

#[derive(Default)]
pub struct PaddedNames {
    /// It ends in zeros. It never grows past its capacity and is never freed, so its bytes stay where they are.
    page: ManuallyDrop<Vec<u8>>,
}

impl PaddedNames {
    pub const fn new() -> Self {
        Self { page: ManuallyDrop::new(Vec::new()) }
    }

    /// A copy of `name`, with [`ZEROS`] on each side.
    pub fn keep(&mut self, name: &[u8]) -> &'static [u8] {
        let length = name.len() + 2 * ZEROS;
        if self.page.capacity() - self.page.len() < length {
            // A long name has a page to itself, so that little is left over at the end of any.
            if length > PAGE_BYTES / 64 {
                return [&[0; ZEROS], name, &[0; ZEROS]].concat().leak();
            }
            self.page = ManuallyDrop::new(Vec::with_capacity(PAGE_BYTES));
            self.page.extend_from_slice(&[0; ZEROS]);
        }
        let start = self.page.len() - ZEROS;
        self.page.extend_from_slice(name);
        self.page.extend_from_slice(&[0; ZEROS]);
        // SAFETY: these bytes were just filled, and a page is only ever added to, within its capacity.
        unsafe { std::slice::from_raw_parts(self.page.as_ptr().add(start), length) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_between_their_zeros_and_share_them() {
        let mut names = PaddedNames::new();
        let kept = Vec::from_iter((0..2000).map(|length| names.keep(&vec![b'x'; length])));
        for (length, padded) in kept.iter().enumerate() {
            assert_eq!(*padded, [&[0; ZEROS][..], &vec![b'x'; length], &[0; ZEROS]].concat());
        }
        assert_eq!(kept[11].as_ptr().addr() - kept[10].as_ptr().addr(), 10 + ZEROS);
    }
}
