//! Hand-made protobuf messages, by the numbers of their fields.

use prost::encoding::{WireType, encode_key, encode_varint};

#[derive(Clone, Default)]
pub struct Message(pub Vec<u8>);

pub fn message() -> Message {
    Message::default()
}

impl Message {
    pub fn number(mut self, field: u32, number: i64) -> Self {
        encode_key(field, WireType::Varint, &mut self.0);
        encode_varint(number as u64, &mut self.0);
        self
    }

    pub fn fixed(mut self, field: u32, bits: u64) -> Self {
        encode_key(field, WireType::SixtyFourBit, &mut self.0);
        self.0.extend(bits.to_le_bytes());
        self
    }

    /// A text, bytes or another message.
    pub fn with(mut self, field: u32, bytes: impl AsRef<[u8]>) -> Self {
        encode_key(field, WireType::LengthDelimited, &mut self.0);
        encode_varint(bytes.as_ref().len() as u64, &mut self.0);
        self.0.extend(bytes.as_ref());
        self
    }

    pub fn with_all(self, field: u32, items: impl IntoIterator<Item = Message>) -> Self {
        items.into_iter().fold(self, |all, item| all.with(field, item))
    }
}

impl AsRef<[u8]> for Message {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}
