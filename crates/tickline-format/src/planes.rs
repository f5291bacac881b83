//! Compression of words as eight byte planes.
//!
//! Byte `k` of every word goes to plane `k`. The low tick bytes are noise, the high ones zero and the
//! kinds and sites repeat, so each plane does best with statistics of its own. A plane is a `u32` length
//! and a zstd frame; length zero means all zeros.

use std::io;

use zstd::bulk::{Compressor, Decompressor};
use zstd::zstd_safe::CParameter;

/// Transposes an 8 by 8 matrix of bytes, which is its own inverse.
#[inline(always)]
fn transpose(mut rows: [u64; 8]) -> [u64; 8] {
    for (span, mask) in [(1, 0x00ff_00ff_00ff_00ff_u64), (2, 0x0000_ffff_0000_ffff), (4, 0xffff_ffff)] {
        for upper in (0..8).filter(|row| row & span == 0) {
            let swapped = (rows[upper] >> (8 * span) ^ rows[upper + span]) & mask;
            rows[upper] ^= swapped << (8 * span);
            rows[upper + span] ^= swapped;
        }
    }
    rows
}

/// Compresses words, reusing its buffers.
pub struct Encoder {
    zstd: Compressor<'static>,
    planes: [Vec<[u8; 8]>; 8],
    frame: Vec<u8>,
}

impl Encoder {
    /// Fails only if zstd cannot allocate.
    pub fn new() -> io::Result<Self> {
        let mut zstd = Compressor::new(1)?;
        // Short matches in tick noise cost more time than they save space.
        zstd.set_parameter(CParameter::MinMatch(7))?;
        Ok(Self { zstd, planes: Default::default(), frame: Vec::new() })
    }

    /// Appends the planes of `words` to `out`.
    pub fn encode(&mut self, words: &[u64], out: &mut Vec<u8>) -> io::Result<()> {
        let (groups, rest) = words.as_chunks::<8>();
        let mut last = [0; 8];
        last[..rest.len()].copy_from_slice(rest);
        let mut planes = self.planes.each_mut().map(|plane| {
            plane.resize(groups.len() + 1, [0; 8]);
            &mut plane[..=groups.len()]
        });
        let mut split = |index: usize, group: [u64; 8]| {
            for (plane, bytes) in planes.iter_mut().zip(transpose(group)) {
                plane[index] = bytes.to_le_bytes();
            }
        };
        groups.iter().enumerate().for_each(|(index, group)| split(index, *group));
        split(groups.len(), last);

        let bits_used = words.iter().fold(0, |bits, word| bits | word).to_le_bytes();
        for (plane, bits) in planes.iter().zip(bits_used) {
            self.frame.clear();
            if bits != 0 {
                self.frame.reserve(zstd::zstd_safe::compress_bound(words.len()));
                self.zstd.compress_to_buffer(&plane.as_flattened()[..words.len()], &mut self.frame)?;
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
    planes: [Vec<[u8; 8]>; 8],
}

impl Decoder {
    /// Replaces `words` with the `count` words in `body`.
    pub fn decode(&mut self, mut body: &[u8], count: usize, words: &mut Vec<u64>) -> io::Result<()> {
        let malformed = || io::Error::from(io::ErrorKind::InvalidData);
        let groups = count.div_ceil(8);
        for plane in &mut self.planes {
            let (length, rest) = body.split_first_chunk().ok_or_else(malformed)?;
            let length = u32::from_le_bytes(*length) as usize;
            let (frame, rest) = rest.split_at_checked(length).ok_or_else(malformed)?;
            body = rest;
            plane.resize(groups, [0; 8]);
            let bytes = &mut plane.as_flattened_mut()[..count];
            if frame.is_empty() {
                bytes.fill(0);
            } else if self.zstd.decompress_to_buffer(frame, bytes)? != count {
                return Err(malformed());
            }
        }
        words.resize(groups * 8, 0);
        let planes = self.planes.each_ref().map(|plane| &plane[..groups]);
        for (index, group) in words.as_chunks_mut::<8>().0[..groups].iter_mut().enumerate() {
            *group = transpose(std::array::from_fn(|plane| u64::from_le_bytes(planes[plane][index])));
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
        assert_eq!(transpose([0x0807_0605_0403_0201, 0, 0, 0, 0, 0, 0, 0]), [1, 2, 3, 4, 5, 6, 7, 8]);
    }
}
