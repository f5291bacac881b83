//! An operator's inputs as its two arguments: the text that torch.profiler has for shapes, and the types and values.
//!
//! A model has few lists of inputs and uses them often, so each thread keeps its recent ones as they are recorded.

use arrayvec::ArrayVec;
use tickline_core::{Arg, MAX_TEXT_BYTES};
use tickline_format::inputs::{ON_DEVICE, TIMES, UNKNOWN};

use super::abi::{Input, Value, type_name};
use super::codes::Recent;
use super::shapes::{Kind, Layout, Seen};

/// One byte too long, so that the recorder cuts it and counts that it did.
type Text = ArrayVec<u8, { MAX_TEXT_BYTES + 1 }>;

/// All that the texts depend on. It is so short that they are not cut.
type Signature = ArrayVec<u64, 64>;

/// By the hash of a signature: its length, the signature and the encoded arguments.
#[derive(Default)]
pub struct ShapeTexts(Option<Recent<Vec<u64>>>);

impl ShapeTexts {
    /// The encoded arguments, unless they are too long to keep.
    #[inline(always)]
    pub fn encoded(&mut self, layout: &Layout, inputs: &[Input]) -> Option<&[u64]> {
        let (mut signature, mut hash) = (Signature::new(), 0_u64);
        let mut add = |word: u64| {
            hash = hash.rotate_left(11).wrapping_add(word);
            signature.try_push(word).ok()
        };
        inputs.iter().try_for_each(|input| sign(layout.read(input), &mut add))?;
        if self.0.is_none() {
            self.0 = Recent::new();
        }
        let kept = self.0.as_mut()?.at(hash);
        let is_same = kept.split_first().is_some_and(|(&length, words)| {
            length == signature.len() as u64 && words.iter().zip(&signature).all(|(kept, now)| kept == now)
        });
        if !is_same {
            kept.clear();
            kept.push(signature.len() as u64);
            kept.extend_from_slice(&signature);
            with_args(layout, inputs, |args| tickline_core::encode_args(args, kept));
        }
        kept.get(1 + signature.len()..)
    }
}

/// The low byte of each first word says what it is, and so how many words follow.
#[inline(always)]
fn sign(seen: Seen<'_>, add: &mut impl FnMut(u64) -> Option<()>) -> Option<()> {
    let of_kind = |kind: Kind| u64::from(kind.number) << 8 | u64::from(kind.is_on_device) << 24;
    let of_scalar = |input: &Input| match input.value() {
        Value::Number(number) => [3, number as u64],
        Value::Flag(flag) => [4, flag.into()],
        Value::List(_) | Value::Other => [5, 0],
    };
    match seen {
        Seen::Tensor(kind, sizes) => {
            add(of_kind(kind) | (sizes.len() as u64) << 32)?;
            sizes.iter().try_for_each(|&size| add(size as u64))
        }
        Seen::Tensors(kind, elements) => [1 | of_kind(kind), elements as u64].into_iter().try_for_each(add),
        Seen::Scalars(items) => {
            add(2 | (items.len() as u64) << 32)?;
            items.iter().flat_map(of_scalar).try_for_each(add)
        }
        Seen::Scalar(input) => of_scalar(input).into_iter().try_for_each(add),
    }
}

/// Gives `store` texts such as `[[2, 3], [], [], []]` and `[device Float, [1, 1], False, Half * 600]`, where the last
/// input is a list of tensors with that many elements.
#[inline(never)]
pub fn with_args<R>(layout: &Layout, inputs: &[Input], store: impl FnOnce(&[Arg<'_>]) -> R) -> R {
    let (mut shapes, mut rest) = (Text::new(), Text::new());
    write_list(&mut shapes, inputs, |text, input| {
        let sizes = if let Seen::Tensor(_, sizes) = layout.read(input) { sizes } else { &[] };
        write_list(text, sizes, |text, &size| put_number(text, size));
    });
    write_list(&mut rest, inputs, |text, input| match layout.read(input) {
        Seen::Tensor(kind, _) => write_kind(text, kind),
        Seen::Tensors(kind, elements) => {
            write_kind(text, kind);
            put(text, TIMES);
            put_number(text, elements);
        }
        Seen::Scalars(items) => write_list(text, items, write_scalar),
        Seen::Scalar(input) => write_scalar(text, input),
    });
    store(&[("shape", shapes[..].into()), ("inputs", rest[..].into())])
}

fn write_kind(text: &mut Text, kind: Kind) {
    let name = type_name(kind.number);
    put(text, if name.is_some() && kind.is_on_device { ON_DEVICE } else { "" });
    put(text, name.unwrap_or(UNKNOWN));
}

fn write_scalar(text: &mut Text, input: &Input) {
    match input.value() {
        Value::Number(number) => put_number(text, number),
        Value::Flag(flag) => put(text, if flag { "True" } else { "False" }),
        Value::List(_) | Value::Other => {}
    }
}

#[inline(always)]
fn write_list<T>(text: &mut Text, items: &[T], write_item: impl Fn(&mut Text, &T)) {
    put(text, "[");
    for (index, item) in items.iter().enumerate() {
        if index > 0 {
            put(text, ", ");
        }
        write_item(text, item);
    }
    put(text, "]");
}

fn put_number(text: &mut Text, number: i64) {
    put(text, itoa::Buffer::new().format(number));
}

/// The pieces are a few bytes each, for which a call of `memcpy` costs more than this loop.
#[inline(always)]
fn put(text: &mut Text, more: &str) {
    more.bytes().for_each(|byte| _ = text.try_push(byte));
}
