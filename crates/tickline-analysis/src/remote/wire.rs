//! Tasks and replies as bytes: a line that names the build, then MessagePack.
//!
//! Only the line is meant to be read by another build.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Error;

pub const BUILD: &str = concat!("Tickline ", env!("CARGO_PKG_VERSION"), "+", env!("TICKLINE_SOURCE_HASH"));

pub fn encode(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = format!("{BUILD}\n").into_bytes();
    rmp_serde::encode::write(&mut bytes, value).expect("memory takes any of our types");
    bytes
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Error> {
    let end = memchr::memchr(b'\n', bytes).filter(|_| bytes.starts_with(b"Tickline "));
    let end = end.ok_or_else(|| Error::Garbled("it does not start with a build's name".into()))?;
    if &bytes[..end] != BUILD.as_bytes() {
        return Err(Error::OtherBuild { theirs: String::from_utf8_lossy(&bytes[..end]).into() });
    }
    rmp_serde::from_slice(&bytes[end + 1..]).map_err(|error| Error::Garbled(error.to_string()))
}

/// For `#[serde(with)]` on a list of a recording's entries, which have an encoding already.
pub mod entries {
    use prost::Message;
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<M: Message, S: Serializer>(entries: &[M], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(entries.iter().map(Message::encode_to_vec))
    }

    pub fn deserialize<'de, M: Message + Default, D: Deserializer<'de>>(from: D) -> Result<Vec<M>, D::Error> {
        let encoded = Vec::<Vec<u8>>::deserialize(from)?;
        encoded.iter().map(|entry| M::decode(&entry[..]).map_err(D::Error::custom)).collect()
    }
}
