//! Compression of words as eight byte planes.
//!
//! Byte `k` of every word goes to plane `k`. The low tick bytes are noise, the high ones zero and the
//! kinds and sites repeat, so each plane does best with statistics of its own. A plane is a `u32` length
//! and a zstd frame; length zero means all zeros.

use std::io;

use wide::bytemuck::{cast, cast_slice, cast_slice_mut};
use wide::u8x16;
use zstd::bulk::Decompressor;
use zstd::zstd_safe::ParamSwitch;
use zstd::zstd_safe::zstd_sys::ZSTD_cParameter as Parameter;

use crate::compressor::Compressor;

/// `ZSTD_c_literalCompressionMode`, which is a macro.
const LITERAL_COMPRESSION_MODE: Parameter = Parameter::ZSTD_c_experimentalParam5;

/// The words that are transposed together.
const GROUP: usize = 16;
/// A shorter block comes from no sustained stream of words, however close together they are.
const DENSE_GROUPS: usize = 512;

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

/// Spelled out, since `array::map` is not always inlined and then costs as much as the shuffle.
#[inline(always)]
fn swap_if_big_endian(mut words: [u64; GROUP]) -> [u64; GROUP] {
    for word in &mut words {
        *word = word.to_le();
    }
    words
}

/// Whether the words come so fast that their ticks mostly fit in plane 0. That is every 0.1 us or sooner, and
/// only then is entropy coding a cost that shows beside the program's own.
fn is_dense(second_tick_plane: &[u8x16]) -> bool {
    let sample = second_tick_plane.iter().step_by(second_tick_plane.len() / 64 + 1);
    let (zeros, groups) = sample.fold((0, 0), |(zeros, groups), bytes| {
        (zeros + bytes.simd_eq(u8x16::ZERO).to_bitmask().count_ones() as usize, groups + 1)
    });
    second_tick_plane.len() >= DENSE_GROUPS && zeros * 32 >= groups * GROUP * 31
}

/// Compresses words, reusing its buffers.
pub struct Encoder {
    zstd: Compressor,
    planes: Vec<u8x16>,
}

impl Encoder {
    /// Fails only if zstd cannot allocate.
    pub fn new() -> io::Result<Self> {
        let mut zstd = Compressor::new()?;
        zstd.set(Parameter::ZSTD_c_compressionLevel, 1)?;
        zstd.set(Parameter::ZSTD_c_minMatch, 7)?;
        Ok(Self { zstd, planes: Vec::new() })
    }

    /// Appends the planes of `words` to `out`.
    pub fn encode(&mut self, words: &[u64], out: &mut Vec<u8>) -> io::Result<()> {
        let groups = words.len().div_ceil(GROUP);
        // Planes that began a multiple of 4 KiB apart would evict each other from the cache.
        let stride = groups.next_multiple_of(256) + 32;
        self.planes.resize(self.planes.len().max(8 * stride), u8x16::ZERO);
        let mut planes = self.planes.chunks_exact_mut(stride);
        let mut planes = std::array::from_fn(|_| &mut planes.next().expect("there are eight")[..groups]);
        let bits_used = transpose(words, &mut planes).to_le_bytes();

        let is_dense = is_dense(planes[1]);
        let entropy_coding = if is_dense { ParamSwitch::Disable } else { ParamSwitch::Enable };
        self.zstd.set(LITERAL_COMPRESSION_MODE, entropy_coding as i32)?;
        for (index, (plane, bits)) in planes.iter().zip(bits_used).enumerate() {
            let start = out.len() + size_of::<u32>();
            out.resize(start, 0);
            if bits != 0 {
                // Matches in tick noise cost much time and save little space, so zstd seldom looks for one.
                let is_noise = index == 0 || (index == 1 && !is_dense);
                self.zstd.set(Parameter::ZSTD_c_targetLength, if is_noise { 2048 } else { 0 })?;
                let length = self.zstd.compress(&cast_slice(plane)[..words.len()], out)?;
                out[start - size_of::<u32>()..start].copy_from_slice(&(length as u32).to_le_bytes());
            }
        }
        Ok(())
    }
}

/// Fills `planes`, which have room for just `words`, and gives the bits that any word has.
fn transpose(words: &[u64], planes: &mut [&mut [u8x16]; 8]) -> u64 {
    let mut bits = u8x16::ZERO;
    let mut store = |index: usize, group: &[u64; GROUP]| {
        let rows: [u8x16; 8] = cast(swap_if_big_endian(*group));
        bits = rows.iter().fold(bits, |bits, &row| bits | row);
        planes.iter_mut().zip(shuffle(rows, 4)).for_each(|(plane, bytes)| plane[index] = bytes);
    };
    let (groups, rest) = words.as_chunks::<GROUP>();
    let mut last = [0; GROUP];
    last[..rest.len()].copy_from_slice(rest);
    for index in 0..words.len().div_ceil(GROUP) {
        store(index, groups.get(index).unwrap_or(&last));
    }
    let [even, odd]: [u64; 2] = cast(bits);
    u64::from_le(even | odd)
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
            let [a, b, c, d, e, f, g, h] = planes;
            let rows = [a[index], b[index], c[index], d[index], e[index], f[index], g[index], h[index]];
            *group = swap_if_big_endian(cast(shuffle(rows, 3)));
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
        for count in (0..40).chain([5000, 3, 20_000, 20_001]) {
            let dense = if count == 20_000 { !0xff00 } else { !0 };
            let mask = random.u64(..) & random.u64(..) & random.u64(..) & dense;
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
