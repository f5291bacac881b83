//! A recording's files in a form that a fuzzer can change to some effect: with no checksums, no compression
//! and no runs of zeros.
//!
//! It is a row of pieces, each a tag byte, a 16-bit length and that many bytes.

use std::io::Cursor;

use prost::Message;
use tickline_format::block::{self, EventsHead, kind};
use tickline_format::ledger::Ledger;
use tickline_format::planes::{Decoder, Encoder};
use tickline_format::record;
use tickline_format::ring::{self, SLOT_BYTES};
use tickline_format::segment::{self, Found, Reader};

const ENTRIES: u8 = 0;
/// The head of the blocks of events that follow.
const HEAD: u8 = 1;
const WORDS: u8 = 2;
/// A block of events whose planes are given as they are stored.
const PLANES: u8 = 3;
const NO_BLOCK: u8 = 4;
const LOST_BLOCK: u8 = 5;
const NEXT_SEGMENT: u8 = 6;
const LEDGER: u8 = 7;

fn pieces(mut bytes: &[u8]) -> impl Iterator<Item = (u8, &[u8])> {
    std::iter::from_fn(move || {
        let (&[tag, low, high], rest) = bytes.split_first_chunk()?;
        let piece;
        (piece, bytes) = rest.split_at(rest.len().min(u16::from_le_bytes([low, high]).into()));
        Some((tag, piece))
    })
}

fn add_piece(out: &mut Vec<u8>, tag: u8, piece: &[u8]) {
    out.push(tag);
    out.extend(u16::try_from(piece.len()).unwrap().to_le_bytes());
    out.extend(piece);
}

/// The segments that `unfolded` stands for.
pub fn fold_segments(unfolded: &[u8]) -> Vec<Vec<u8>> {
    let (mut segments, mut head, mut encoder) = (vec![segment::header()], &[][..], Encoder::new().unwrap());
    let mut sequence = 0;
    for (tag, piece) in pieces(unfolded) {
        let out = segments.last_mut().unwrap();
        match tag {
            ENTRIES => block::append(out, kind::ENTRIES, sequence, &[], piece),
            HEAD => head = piece,
            WORDS => {
                let (mut words, mut body) = (vec![0; piece.len().div_ceil(8)], Vec::new());
                record::pack(piece, &mut words);
                let head = EventsHead {
                    words: words.len() as u32,
                    ..EventsHead::from_bytes(head).unwrap_or_default()
                };
                encoder.begin(words.len());
                encoder.push(&words);
                encoder.finish(&mut body).unwrap();
                block::append(out, kind::EVENTS, sequence, &head.to_bytes(), &body);
            }
            PLANES => block::append(out, kind::EVENTS, sequence, head, piece),
            NO_BLOCK => out.extend(piece),
            LOST_BLOCK | LEDGER => {}
            NEXT_SEGMENT => segments.extend((segments.len() < 4).then(segment::header)),
            other => block::append(out, other, sequence, head, piece),
        }
        sequence += u32::from(!matches!(tag, HEAD | NO_BLOCK | NEXT_SEGMENT | LEDGER));
    }
    segments
}

/// The ledger that `unfolded` has among its segments.
pub fn fold_ledger(unfolded: &[u8]) -> Option<Vec<u8>> {
    let (_, message) = pieces(unfolded).find(|&(tag, _)| tag == LEDGER)?;
    Some(Ledger::decode(message).ok()?.to_bytes())
}

pub fn unfold_ledger(ledger: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    add_piece(&mut out, LEDGER, &Ledger::from_bytes(ledger).unwrap().encode_to_vec());
    out
}

/// With `decode`, events become words; without, their planes stay compressed.
pub fn unfold_segments(segments: &[Vec<u8>], decode: bool) -> Vec<u8> {
    let (mut out, mut body, mut words) = (Vec::new(), Vec::new(), Vec::new());
    for (index, segment) in segments.iter().enumerate() {
        if index > 0 {
            add_piece(&mut out, NEXT_SEGMENT, &[]);
        }
        let mut reader = Reader::new(Cursor::new(segment)).unwrap();
        while let Some(Found::Block(block)) = reader.scan().unwrap() {
            assert!(reader.read_body(&block, &mut body).unwrap());
            if block.kind == Some(kind::ENTRIES) {
                add_piece(&mut out, ENTRIES, &body);
                continue;
            }
            add_piece(&mut out, HEAD, &block.head);
            let count = EventsHead::from_bytes(&block.head).unwrap().words as usize;
            let mut decoder = Decoder::default();
            if decode && decoder.decompress(&body, count).is_ok() {
                decoder.words(&mut words);
                add_piece(
                    &mut out,
                    WORDS,
                    &words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>(),
                );
            } else {
                add_piece(&mut out, PLANES, &body);
            }
        }
    }
    out
}

/// The ring that `unfolded` stands for. Each piece is the start of a slot.
pub fn fold_ring(unfolded: &[u8]) -> Vec<u8> {
    let mut ring = Vec::new();
    for (tag, piece) in pieces(unfolded).take(16) {
        let end = ring.len() + SLOT_BYTES;
        ring.extend(piece);
        if tag != NO_BLOCK {
            ring.resize(end, 0);
        }
    }
    ring
}

pub fn unfold_ring(ring: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    if ring::is_packed(ring.len() as u64) {
        add_piece(&mut out, NO_BLOCK, ring);
        return out;
    }
    for slot in ring.chunks(SLOT_BYTES) {
        add_piece(
            &mut out,
            WORDS,
            &slot[..slot.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)],
        );
    }
    out
}
