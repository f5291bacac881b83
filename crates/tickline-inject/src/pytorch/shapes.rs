//! An operator's input shapes, as the text that torch.profiler has for them.

#![allow(unsafe_code)]

use std::sync::atomic::{AtomicBool, Ordering};

use arrayvec::ArrayVec;
use tickline::internal::{self, MAX_TEXT_BYTES, Site};

use super::abi::{Operator, Torch};

/// One byte too long, so that the recorder cuts it and counts that it did.
pub type Text = ArrayVec<u8, { MAX_TEXT_BYTES + 1 }>;

/// By site. PyTorch prints a warning each time that it throws, so an operator is not asked again.
static REFUSED: [AtomicBool; 1 << 16] = [const { AtomicBool::new(false) }; 1 << 16];

/// Rust cannot catch a C++ exception, but this is dropped as one passes.
struct OnThrow<'a>(&'a AtomicBool);

impl Drop for OnThrow<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
        internal::note(
            "PyTorch gives no shapes for nested or symbolic tensors; \
             an operator that has met one has no shapes from then on",
        );
    }
}

/// Writes the shapes, as in `[[2, 3], []]`. A C++ exception may come out of this.
///
/// # Safety
/// This is the start callback of `operator`, and it asked for inputs.
pub unsafe fn write(torch: &Torch, operator: Operator, site: Site, text: &mut Text) {
    let refused = &REFUSED[site.to_bits() as usize % REFUSED.len()];
    if refused.load(Ordering::Relaxed) {
        return;
    }
    let on_throw = OnThrow(refused);
    // SAFETY: the caller's promise.
    let sizes = unsafe { (torch.input_sizes)(operator, false) };
    std::mem::forget(on_throw);
    write_list(text, sizes.as_slice(), |text, sizes| {
        write_list(text, sizes.as_slice(), |text, &size| put(text, itoa::Buffer::new().format(size)));
    });
    let blocks = sizes.as_slice().iter().map(|sizes| sizes.begin.cast()).chain([sizes.begin.cast()]);
    // SAFETY: each block is null or came from `new`, and the outer one is freed last.
    blocks.for_each(|block| unsafe { (torch.delete)(block) });
}

fn write_list<T>(text: &mut Text, items: &[T], write_item: impl Fn(&mut Text, &T)) {
    put(text, "[");
    for (index, item) in items.iter().enumerate() {
        put(text, if index == 0 { "" } else { ", " });
        write_item(text, item);
    }
    put(text, "]");
}

fn put(text: &mut Text, more: &str) {
    text.extend(more.bytes().take(text.remaining_capacity()));
}
