//! Which traces an export was made of. It says so at its start, so that it is known beside them in a folder.

use std::io::Read;

use prost::Message;

use super::messages::{self, TracePacket};
use crate::input::Identity;

const KEY: &str = "sources";
/// Enough for the sources of a hundred thousand ranks.
const MAX_BYTES: u64 = 32 << 20;

fn put_opening(out: &mut Vec<u8>) {
    let sequence_flags = messages::SEQ_INCREMENTAL_STATE_CLEARED;
    super::put(TracePacket { sequence_flags, ..Default::default() }, out);
}

pub fn put_header(sources: &[Identity], out: &mut Vec<u8>) {
    put_opening(out);
    if !sources.is_empty() {
        super::put_metadata(KEY, serde_json::json!(sources).to_string(), out);
    }
}

/// None if `file` is no export of ours, or does not tell.
pub fn read_sources(mut file: impl Read) -> Option<Vec<Identity>> {
    let (mut opening, mut bytes) = (Vec::new(), Vec::new());
    put_opening(&mut opening);
    // The next packet has a tag of one byte, and a length of up to ten.
    file.by_ref().take(opening.len() as u64 + 11).read_to_end(&mut bytes).ok()?;
    let mut packet = bytes.strip_prefix(&opening[..])?.get(1..)?;
    let length = (prost::decode_length_delimiter(&mut packet).ok()? as u64).min(MAX_BYTES);
    let mut body = Vec::new();
    packet.chain(file).take(length).read_to_end(&mut body).ok()?;
    let metadata = TracePacket::decode(&body[..]).ok()?.chrome_events?.metadata;
    let stated = metadata.iter().find(|entry| entry.name.strip_prefix("tickline.") == Some(KEY))?;
    serde_json::from_str(&stated.string_value).ok()
}
