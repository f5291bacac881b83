//! Compression of words as eight byte planes.
//!
//! Byte `k` of every word goes to plane `k`. The low tick bytes are noise, the high ones zero and the
//! kinds and sites repeat, so each plane does best with statistics of its own. A plane is a `u32` length
//! and a zstd frame; length zero means all zeros.

use std::io;

use wide::bytemuck::{cast, cast_slice, cast_slice_mut};
use wide::u8x16;
use zstd::bulk::{Compressor, Decompressor};
use zstd::zstd_safe::{CParameter, ParamSwitch};

/// The words that are transposed together.
const GROUP: usize = 16;

/// Interleaves the two halves of 128 bytes `rounds` times. Each round rotates the 7 bits of a byte's index
/// left, so four rounds turn 16 words of 8 bytes into 8 planes of 16, and three more turn them back.
#[inline(always)]
fn shuffle(mut rows: [u8x16; 8], rounds: u32) -> [u8x16; 8] {
    for _ in 0..rounds {
        let [a, b, c, d, e, f, g, h] = rows;
        let (low, high) = (u8x16::interleave_low, u8x16::interleave_high);
        rows = [low(a, e), high(a, e), low(b, f), high(b, f), low(c, g), high(c, g), low(d, h), high(d, h)];
    }
    rows
}

/// Compresses words, reusing its buffers.
pub struct Encoder {
    zstd: Compressor<'static>,
    planes: [Vec<u8x16>; 8],
    frame: Vec<u8>,
}

impl Encoder {
    /// Fails only if zstd cannot allocate.
    pub fn new() -> io::Result<Self> {
        let mut zstd = Compressor::new(1)?;
        zstd.set_parameter(CParameter::MinMatch(7))?;
        zstd.set_parameter(CParameter::LiteralCompressionMode(ParamSwitch::Enable))?;
        Ok(Self { zstd, planes: Default::default(), frame: Vec::new() })
    }

    /// Appends the planes of `words` to `out`.
    pub fn encode(&mut self, words: &[u64], out: &mut Vec<u8>) -> io::Result<()> {
        let (groups, rest) = words.as_chunks::<GROUP>();
        let mut last = [0; GROUP];
        last[..rest.len()].copy_from_slice(rest);
        let mut planes = self.planes.each_mut().map(|plane| {
            plane.resize(groups.len() + 1, u8x16::ZERO);
            &mut plane[..]
        });
        for (index, group) in groups.iter().chain([&last]).enumerate() {
            for (plane, bytes) in planes.iter_mut().zip(shuffle(cast(group.map(u64::to_le)), 4)) {
                plane[index] = bytes;
            }
        }

        let bits_used = words.iter().fold(0, |bits, word| bits | word).to_le_bytes();
        for (index, (plane, bits)) in planes.iter().zip(bits_used).enumerate() {
            self.frame.clear();
            if bits != 0 {
                // Matches in tick noise cost much time and save little space, so zstd seldom looks for one.
                self.zstd.set_parameter(CParameter::TargetLength(if index < 2 { 2048 } else { 0 }))?;
                self.frame.reserve(zstd::zstd_safe::compress_bound(words.len()));
                self.zstd.compress_to_buffer(&cast_slice(plane)[..words.len()], &mut self.frame)?;
            }
            out.extend((self.frame.len() as u32).to_le_bytes());
            out.extend(&self.frame);
        }
        Ok(())
    }
}

/// Decompresses words, reusing its buffers.
#[derive(Default)]
pub struct Decoder {
    zstd: Decompressor<'static>,
    planes: [Vec<u8x16>; 8],
}

impl Decoder {
    /// Replaces `words` with the `count` words in `body`.
    pub fn decode(&mut self, mut body: &[u8], count: usize, words: &mut Vec<u64>) -> io::Result<()> {
        let malformed = || io::Error::from(io::ErrorKind::InvalidData);
        let groups = count.div_ceil(GROUP);
        for plane in &mut self.planes {
            let (length, rest) = body.split_first_chunk().ok_or_else(malformed)?;
            let length = u32::from_le_bytes(*length) as usize;
            let (frame, rest) = rest.split_at_checked(length).ok_or_else(malformed)?;
            body = rest;
            plane.resize(groups, u8x16::ZERO);
            let bytes: &mut [u8] = &mut cast_slice_mut(plane)[..count];
            if frame.is_empty() {
                bytes.fill(0);
            } else if self.zstd.decompress_to_buffer(frame, bytes)? != count {
                return Err(malformed());
            }
        }
        words.resize(groups * GROUP, 0);
        let planes = self.planes.each_ref().map(|plane| &plane[..groups]);
        for (index, group) in words.as_chunks_mut::<GROUP>().0[..groups].iter_mut().enumerate() {
            *group = cast::<_, [u64; GROUP]>(shuffle(planes.map(|plane| plane[index]), 3)).map(u64::from_le);
        }
        words.truncate(count);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_of_any_count_and_width_come_back_unchanged() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut encoder, mut decoder) = (Encoder::new().unwrap(), Decoder::default());
        let mut read = Vec::new();
        for count in (0..40).chain([5000, 3]) {
            let mask = random.u64(..) & random.u64(..) & random.u64(..);
            let words: Vec<u64> = (0..count).map(|_| random.u64(..) & mask).collect();
            let mut body = Vec::new();
            encoder.encode(&words, &mut body).unwrap();
            decoder.decode(&body, count, &mut read).unwrap();
            assert_eq!(read, words);
        }
    }

    #[test]
    fn plane_k_holds_byte_k() {
        let words: [u64; GROUP] =
            std::array::from_fn(|word| 0x0706_0504_0302_0100 + 0x1010_1010_1010_1010 * word as u64);
        let planes: [[u8; GROUP]; 8] = cast(shuffle(cast(words.map(u64::to_le)), 4));
        assert_eq!(
            planes,
            std::array::from_fn(|plane| std::array::from_fn(|word| (16 * word + plane) as u8))
        );
    }
}
