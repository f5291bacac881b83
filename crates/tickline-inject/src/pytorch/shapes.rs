//! An operator's inputs: their shapes, types and values.
//!
//! They are read from memory. Asking a tensor may run the program's Python, throw, or add a guard to the graph
//! that is being compiled.

#![allow(unsafe_code)]

use std::slice;
use std::sync::atomic::{AtomicBool, Ordering};

use super::abi::{Input, Operator, Torch, Value};

/// With more dimensions than this, a tensor points to its sizes.
const INLINE_DIMENSIONS: usize = 5;

/// From the count of dimensions to the count of elements. The type and the device are in the next word.
const WORDS_TO_ELEMENTS: usize = 12;
const CPU_DEVICE: u8 = 0;
const META_DEVICE: u8 = 14;
/// A longer list of numbers is data, which no formula needs.
const MOST_NUMBERS: usize = 8;

static HAS_NOTED_HIDDEN_SIZES: AtomicBool = AtomicBool::new(false);

/// A tensor's type, as `c10::ScalarType` or else a number that is none.
#[derive(Clone, Copy)]
pub struct Kind {
    pub number: u16,
    pub is_on_device: bool,
}

/// What is recorded of an input.
#[derive(Clone, Copy)]
pub enum Seen<'a> {
    /// With its sizes.
    Tensor(Kind, &'a [i64]),
    /// A list, with the elements of all.
    Tensors(Kind, i64),
    Scalars(&'a [Input]),
    Scalar(&'a Input),
}

/// Where this build of PyTorch keeps what a shape is read from.
pub struct Layout {
    inputs_word: usize,
    /// The word of a tensor that counts its dimensions. Its sizes follow.
    dimensions_word: usize,
    /// The bit of a tensor which says that those are not its sizes.
    custom_sizes_bit: usize,
    undefined_tensor: usize,
}

impl Layout {
    /// # Safety
    /// The declarations that shapes need agree with ours, and `_pytorch/tensors.py` found these places.
    pub unsafe fn new(torch: &Torch, dimensions_word: usize, custom_sizes_bit: usize) -> Option<Self> {
        // SAFETY: the caller's promise.
        let inputs_word = unsafe { torch.inputs_word() }?;
        Some(Self {
            inputs_word,
            dimensions_word,
            custom_sizes_bit,
            undefined_tensor: torch.undefined_tensor,
        })
    }

    /// # Safety
    /// They are used only in the start callback of `operator`, and that asked for inputs.
    #[inline(always)]
    pub unsafe fn inputs<'a>(&self, operator: Operator) -> &'a [Input] {
        // SAFETY: the two words are an `ArrayRef`, which is valid during that callback.
        unsafe {
            let words = operator.cast::<usize>().add(self.inputs_word);
            match words.add(1).read() {
                0 => &[],
                count => slice::from_raw_parts(words.cast::<*const Input>().read(), count),
            }
        }
    }

    #[inline(always)]
    fn sizes<'a>(&self, input: &'a Input) -> &'a [i64] {
        let Some(tensor) = input.tensor().filter(|&tensor| tensor != self.undefined_tensor) else {
            return &[];
        };
        // SAFETY: the input keeps its tensor alive, and `new` was promised that these places are right.
        unsafe {
            let flags = (tensor as *const u8).add(self.custom_sizes_bit / 8).read();
            if flags >> (self.custom_sizes_bit % 8) & 1 == 1 {
                note_hidden_sizes();
                return &[];
            }
            let words = (tensor as *const usize).add(self.dimensions_word);
            let (count, sizes) = (words.read(), words.add(1));
            let sizes =
                if count <= INLINE_DIMENSIONS { sizes.cast() } else { sizes.cast::<*const i64>().read() };
            slice::from_raw_parts(sizes, count)
        }
    }

    /// The kind of a tensor that is there, and the number of its elements.
    #[inline(always)]
    fn elements(&self, input: &Input) -> Option<(Kind, i64)> {
        let tensor = input.tensor().filter(|&tensor| tensor != self.undefined_tensor)?;
        // SAFETY: the input keeps its tensor alive, and `new` was promised that these places are right.
        let (count, [low, high, device], is_custom) = unsafe {
            let count = (tensor as *const i64).add(self.dimensions_word + WORDS_TO_ELEMENTS);
            let is_set = |bit: usize| (tensor as *const u8).add(bit / 8).read() >> (bit % 8) & 1 == 1;
            // The bit before is that for custom strides.
            let is_custom = is_set(self.custom_sizes_bit) || is_set(self.custom_sizes_bit - 1);
            (count.read(), count.add(1).cast::<[u8; 3]>().read(), is_custom)
        };
        let number =
            if is_custom || device == META_DEVICE { u16::MAX } else { u16::from_le_bytes([low, high]) };
        Some((Kind { number, is_on_device: device != CPU_DEVICE }, count))
    }

    #[inline(always)]
    pub fn read<'a>(&self, input: &'a Input) -> Seen<'a> {
        if let Some((kind, _)) = self.elements(input) {
            return Seen::Tensor(kind, self.sizes(input));
        }
        match input.value() {
            Value::List(items @ [first, ..]) if let Some((kind, _)) = self.elements(first) => {
                let counts = items.iter().filter_map(|item| self.elements(item));
                Seen::Tensors(kind, counts.fold(0, |sum, (_, more)| more.saturating_add(sum)))
            }
            Value::List(items) if items.len() <= MOST_NUMBERS => Seen::Scalars(items),
            _ => Seen::Scalar(input),
        }
    }
}

/// Has the next recording get its own note.
pub fn forget_note() {
    HAS_NOTED_HIDDEN_SIZES.store(false, Ordering::Relaxed);
}

#[cold]
fn note_hidden_sizes() {
    if !HAS_NOTED_HIDDEN_SIZES.swap(true, Ordering::Relaxed) {
        tickline_core::note(
            "shapes_hidden",
            "some tensors are symbolic or nested, or work out their own sizes; \
             asking them could change the program, so their shapes show as []",
        );
    }
}
