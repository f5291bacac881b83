//! Perfetto's protobuf: its track events are read, and our exporter writes it with the same [`messages`].
//!
//! `packets` follows the state of each `sequence` and the `clocks`, and `events` puts what it finds on `tracks`.
//! A track may be described after its events, and those come in any order, so `assemble` pairs them at the end.
//! Our [`own`] export also says what the format has no place for.

mod annotations;
mod assemble;
mod clocks;
mod events;
mod losses;
pub mod messages;
pub mod own;
pub mod own_samples;
mod packets;
mod sequence;
mod tracks;

use std::io::Read;

use messages::TracePacket;
use packets::Reader;
use prost::Message;
use tickline_trace::model::identity::Identity;
use tickline_trace::model::{Error, Header, Needs};
use tickline_trace::table::Table;

use crate::protobuf::Value::{Bytes, Number};
use crate::protobuf::{Fields, Head, Stop, Stream};
use crate::source::{Reading, Source};

/// Sequence 1 is that of Perfetto's tracing service.
const SEQUENCE: u32 = 2;
pub const SOURCES_KEY: &str = "sources";
/// Enough for the sources of a hundred thousand ranks.
const MAX_BYTES: u64 = 32 << 20;
/// How many packets are looked at for a sign of the format.
const CHECKED_PACKETS: usize = 16;

/// The format has no magic number, but few other messages have a sequence's id, a track, a clock or packed packets there.
pub(crate) fn check(source: &Source) -> Result<(), Error> {
    let mut stream = Stream::new(source.text(&|_| {})?, 1 << 10);
    let mut has_sign = || -> Result<bool, Stop> {
        for _ in 0..CHECKED_PACKETS {
            let Some((messages::PACKET_FIELD, Head::Length(length))) = stream.head(Stream::END)? else {
                break;
            };
            let packet = stream.take(length)?;
            let (mut fields, mut is_telling, mut has_time) = (Fields(packet), false, false);
            while let Some(field) = fields.next()? {
                is_telling |= matches!(field, (10, Number(_)) | (36 | 50 | 60 | 133, Bytes(_)))
                    || (has_time && matches!(field, (11, Bytes(_))));
                has_time |= matches!(field, (8, Number(_)));
            }
            // Text that starts with an empty line may happen to be a message.
            if is_telling && !packet.iter().all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace())
            {
                return Ok(true);
            }
        }
        Ok(false)
    };
    let no = || Error::NotATrace {
        path: source.path().into(),
        why: "it starts with no packet of Perfetto".into(),
    };
    has_sign().unwrap_or(false).then_some(()).ok_or_else(no)
}

pub(crate) fn load(
    source: &Source,
    needs: Needs,
    reading: &Reading<'_>,
) -> Result<Vec<(Header, Table)>, Error> {
    let (path, &Reading { chunk_bytes, advance }) = (source.path(), reading);
    let mut reader = Reader::new(path, needs);
    let mut stop = reader.read(Stream::new(source.text(advance)?, chunk_bytes))?;
    if reader.has_late_clocks() {
        reader = reader.knowing_clocks();
        stop = reader.read(Stream::new(source.text(&|_| {})?, chunk_bytes))?;
    }
    reader.finish(stop)
}

pub fn put(packet: TracePacket, out: &mut Vec<u8>) {
    let packet = TracePacket { trusted_packet_sequence_id: SEQUENCE, ..packet };
    prost::encoding::message::encode(messages::PACKET_FIELD, &packet, out);
}

pub fn put_opening(out: &mut Vec<u8>) {
    let sequence_flags = messages::SEQ_INCREMENTAL_STATE_CLEARED;
    put(TracePacket { sequence_flags, ..Default::default() }, out);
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
    let stated = metadata.iter().find(|entry| entry.name.strip_prefix("tickline.") == Some(SOURCES_KEY))?;
    serde_json::from_slice(&stated.string_value).ok()
}
