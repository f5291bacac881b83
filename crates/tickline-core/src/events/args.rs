//! Typed arguments, gathered on the stack before the clock is read.

use std::fmt::{self, Write};

use smallvec::SmallVec;
use tickline_format::entry::Tally;
use tickline_format::record::{self, head, kind};

use crate::recorder::names::{MAX_TEXT_BYTES, cut};
use crate::recorder::thread;

const MAX_KEY_BYTES: usize = 256;
/// With the event itself, this fits in a chunk.
const MAX_WORDS: usize = 768;
/// More than these go to the heap, since a thread's stack may be as small as 16 KiB.
const STACK_WORDS: usize = 128;
/// So few are cleared without a loop.
const FEW_WORDS: usize = 24;
const STACK_LABEL_BYTES: usize = 512;
/// A record's first word and the distance to its owner.
const PREFIX_WORDS: usize = 2;

/// The value of an argument. Numbers, `bool` and text convert to it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Value<'a>(pub(crate) record::Value<&'a [u8]>);

macro_rules! values_from {
    ($variant:ident($wide:ty): $($narrow:ty),*) => {$(
        impl From<$narrow> for Value<'_> {
            fn from(value: $narrow) -> Self {
                Self(record::Value::$variant(value as $wide))
            }
        }
    )*};
}
values_from!(Int(i64): i8, i16, i32, i64, isize);
values_from!(Uint(u64): u8, u16, u32, u64, usize);
values_from!(Float(f64): f32, f64);
values_from!(Bool(bool): bool);

/// Text that may not be UTF-8.
impl<'a> From<&'a [u8]> for Value<'a> {
    fn from(text: &'a [u8]) -> Self {
        Self(record::Value::Text(text))
    }
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        text.as_bytes().into()
    }
}

impl<'a> From<&'a String> for Value<'a> {
    fn from(text: &'a String) -> Self {
        text.as_bytes().into()
    }
}

/// A key and its value.
pub type Arg<'a> = (&'a str, Value<'a>);

/// The arguments of one event, behind room for their record's first words.
pub struct Args<'a>(&'a mut [u64]);

/// Hands the encoded arguments to `store`. What goes past a limit is cut or left out, and counted.
///
/// Never inlined, or its buffer would stay in the frame of every function that has a range.
#[inline(never)]
pub fn encode<R>(
    label: Option<fmt::Arguments<'_>>,
    args: &[Arg<'_>],
    store: impl FnOnce(&mut Args) -> R,
) -> R {
    let mut text = Label(SmallVec::new());
    // A `Display` that fails leaves what it wrote so far.
    let label =
        label.map(|label| text.write_fmt(label)).map(|_| (&b"label"[..], record::Value::Text(&text.0[..])));
    let each = args.iter().map(|(key, value)| (key.as_bytes(), value.0));
    let most = each
        .clone()
        .chain(label)
        .fold(PREFIX_WORDS, |sum, (key, value)| sum + record::arg_length(key, value));
    let (mut few, mut many);
    let room = if most <= FEW_WORDS {
        few = [0; FEW_WORDS];
        &mut few[..]
    } else {
        many = SmallVec::<[u64; STACK_WORDS]>::from_elem(0, most.min(MAX_WORDS));
        &mut many[..]
    };
    let mut used =
        label.map_or(PREFIX_WORDS, |(key, value)| PREFIX_WORDS + add(key, value, &mut room[PREFIX_WORDS..]));
    for (key, value) in each {
        used += add(key, value, &mut room[used..]);
    }
    store(&mut Args(&mut room[..used]))
}

/// Gives the words that the argument took of `room`.
#[inline(always)]
fn add(key: &[u8], value: record::Value<&[u8]>, room: &mut [u64]) -> usize {
    let kept_key = cut(key, MAX_KEY_BYTES);
    let kept_value = match value {
        record::Value::Text(text) => record::Value::Text(cut(text, MAX_TEXT_BYTES)),
        number => number,
    };
    let room = room.get_mut(..record::arg_length(kept_key, kept_value));
    let was_cut = matches!(value, record::Value::Text(text) if text.len() > MAX_TEXT_BYTES);
    if room.is_none() || was_cut || key.len() > MAX_KEY_BYTES {
        thread::tally(Tally::Cut);
    }
    let Some(room) = room else { return 0 };
    record::write_arg(kept_key, kept_value, room);
    room.len()
}

/// Holds one byte too many, so that the cut is noticed.
struct Label(SmallVec<[u8; STACK_LABEL_BYTES]>);

impl Write for Label {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.extend_from_slice(&text.as_bytes()[..text.len().min(MAX_TEXT_BYTES + 1 - self.0.len())]);
        Ok(())
    }
}

impl Args<'_> {
    #[inline]
    pub fn words(&self) -> &[u64] {
        &self.0[PREFIX_WORDS..]
    }

    /// The record to store right behind an event of `event_words` words, or nothing.
    #[inline]
    pub fn record_behind(&mut self, event_words: u64) -> &[u64] {
        if self.words().is_empty() {
            return &[];
        }
        self.0[0] = head(kind::ARGS, self.0.len() as u64 - 1);
        self.0[1] = event_words;
        self.0
    }
}
