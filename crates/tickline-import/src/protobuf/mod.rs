//! Protobuf without a copy: the [`Fields`] of a message in memory, and a [`Stream`] of those that are too large for it.
//!
//! Derived messages allocate for each string and list, which would take most of the time of reading an event.

mod stream;

use prost::encoding::decode_varint;
pub use stream::{Head, Stop, Stream};

/// The bytes are no message.
pub struct Malformed;

impl From<prost::DecodeError> for Malformed {
    fn from(_: prost::DecodeError) -> Self {
        Self
    }
}

#[derive(Clone, Copy)]
pub enum Value<'a> {
    /// A varint, or the bits of a fixed-width value.
    Number(u64),
    Bytes(&'a [u8]),
}

/// What is left of a message.
pub struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    /// The next field, with its number.
    #[inline(always)]
    pub fn next(&mut self) -> Result<Option<(u32, Value<'a>)>, Malformed> {
        if self.0.is_empty() {
            return Ok(None);
        }
        Ok(Some(match self.head()? {
            (field, Head::Number(number)) => (field, Value::Number(number)),
            (field, Head::Length(length)) => (field, Value::Bytes(self.take(length)?)),
        }))
    }

    #[inline(always)]
    fn head(&mut self) -> Result<(u32, Head), Malformed> {
        let key = decode_varint(&mut self.0)?;
        let head = match key & 7 {
            0 => Head::Number(decode_varint(&mut self.0)?),
            1 => Head::Number(little_endian(self.take(8)?)),
            2 => Head::Length(decode_varint(&mut self.0)?),
            5 => Head::Number(little_endian(self.take(4)?)),
            _ => return Err(Malformed),
        };
        Ok((u32::try_from(key >> 3).ok().filter(|&field| field > 0).ok_or(Malformed)?, head))
    }

    #[inline(always)]
    fn take(&mut self, length: u64) -> Result<&'a [u8], Malformed> {
        self.0.split_off(..length as usize).ok_or(Malformed)
    }
}

fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |number, &byte| number << 8 | u64::from(byte))
}

impl Value<'_> {
    /// Adds what a repeated field of varints holds, packed or not.
    #[inline(always)]
    pub fn add_varints(self, to: &mut Vec<u64>) -> Result<(), Malformed> {
        match self {
            Self::Number(number) => to.push(number),
            Self::Bytes(mut packed) => {
                while !packed.is_empty() {
                    to.push(decode_varint(&mut packed)?);
                }
            }
        }
        Ok(())
    }

    /// The same for values of 64 bits each.
    pub fn add_fixed(self, to: &mut Vec<u64>) {
        match self {
            Self::Number(number) => to.push(number),
            Self::Bytes(packed) => to.extend(packed.chunks_exact(8).map(little_endian)),
        }
    }
}

/// Writers cut names off in the middle of a character.
pub fn text(bytes: &[u8]) -> std::borrow::Cow<'_, str> {
    str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Into::into)
}
