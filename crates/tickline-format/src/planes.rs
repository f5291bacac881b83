//! Compression of words as eight byte planes.
//!
//! Byte `k` of every word goes to plane `k`. The low tick bytes are noise, the high ones zero and the
//! kinds and sites repeat, so each plane does best with statistics of its own. A plane is a `u32` length
//! and a zstd frame; length zero means all zeros.

use std::io;

use wide::bytemuck::{cast, cast_slice_mut};
use wide::u8x16;
use zstd::bulk::Decompressor;
use zstd::zstd_safe::zstd_sys::ZSTD_cParameter as Parameter;
use zstd::zstd_safe::{ParamSwitch, Strategy};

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
fn is_dense(second_tick_plane: &[[u8; GROUP]]) -> bool {
    let sample = second_tick_plane.iter().step_by(second_tick_plane.len() / 64 + 1);
    let (zeros, groups) = sample.fold((0, 0), |(zeros, groups), &bytes| {
        (zeros + u8x16::from_array(bytes).simd_eq(u8x16::ZERO).to_bitmask().count_ones() as usize, groups + 1)
    });
    second_tick_plane.len() >= DENSE_GROUPS && zeros * 32 >= groups * GROUP * 31
}

/// Whether most of a plane is like what came shortly before, judged at eight places.
fn repeats(plane: &[u8]) -> bool {
    const LOOK_BACK: usize = 1024;
    let is_repeat = |stretch: &&[u8]| {
        let mut windows = stretch[..stretch.len().min(LOOK_BACK)].array_windows::<16>().rev();
        windows.next().is_some_and(|last| windows.any(|earlier| earlier == last))
    };
    plane.chunks(plane.len().div_ceil(8)).filter(is_repeat).count() >= 6
}

/// Compresses words, reusing its buffers.
pub struct Encoder {
    zstd: Compressor,
    planes: Vec<u8>,
    /// From the start of one plane to that of the next.
    stride: usize,
    words: usize,
    /// The bits that any of the words has.
    bits: u64,
}

impl Encoder {
    /// Fails only if zstd cannot allocate.
    pub fn new() -> io::Result<Self> {
        let mut zstd = Compressor::new()?;
        zstd.set(Parameter::ZSTD_c_compressionLevel, 1)?;
        zstd.set(Parameter::ZSTD_c_minMatch, 7)?;
        Ok(Self { zstd, planes: Vec::new(), stride: 0, words: 0, bits: 0 })
    }

    /// Begins a block that will have at most `words` words.
    pub fn begin(&mut self, words: usize) {
        // Planes that began a multiple of 4 KiB apart would evict each other from the cache.
        (self.stride, self.words, self.bits) = (words.next_multiple_of(4096) + 512, 0, 0);
        self.planes.resize(self.planes.len().max(8 * self.stride), 0);
    }

    /// Adds `words` to the block.
    pub fn push(&mut self, words: &[u64]) {
        let (groups, mut planes) = (words.len().div_ceil(GROUP), self.planes.chunks_exact_mut(self.stride));
        let mut room =
            || &mut planes.next().expect("there are eight")[self.words..].as_chunks_mut().0[..groups];
        self.bits |= transpose(words, std::array::from_fn(|_| room()));
        self.words += words.len();
    }

    /// Appends the block's planes to `out`.
    pub fn finish(&mut self, out: &mut Vec<u8>) -> io::Result<()> {
        let planes: [_; 8] = std::array::from_fn(|index| &self.planes[index * self.stride..][..self.words]);
        let is_dense = is_dense(planes[1].as_chunks().0);
        let entropy_coding = if is_dense { ParamSwitch::Disable } else { ParamSwitch::Enable };
        self.zstd.set(LITERAL_COMPRESSION_MODE, entropy_coding as i32)?;
        for (index, (plane, bits)) in planes.iter().zip(self.bits.to_le_bytes()).enumerate() {
            let start = out.len() + size_of::<u32>();
            out.resize(start, 0);
            if bits != 0 {
                // Matches in tick noise cost much time and save little space, so zstd seldom looks for one.
                let is_noise = index == 0 || (index == 1 && !is_dense);
                self.zstd.set(Parameter::ZSTD_c_targetLength, if is_noise { 2048 } else { 0 })?;
                // The quickest strategy keeps to short matches and misses a period, but is quicker where there is none.
                let has_period = !is_noise && repeats(plane);
                let strategy = if has_period { Strategy::ZSTD_dfast } else { Strategy::ZSTD_fast };
                self.zstd.set(Parameter::ZSTD_c_strategy, strategy as i32)?;
                let length = self.zstd.compress(plane, out)?;
                out[start - size_of::<u32>()..start].copy_from_slice(&(length as u32).to_le_bytes());
            }
        }
        Ok(())
    }
}

/// Fills `planes`, which have room for just `words`, and gives the bits that any word has.
#[inline(always)]
fn transpose(words: &[u64], mut planes: [&mut [[u8; GROUP]]; 8]) -> u64 {
    let mut bits = u8x16::ZERO;
    let mut store = |index: usize, group: &[u64; GROUP]| {
        let rows: [u8x16; 8] = cast(swap_if_big_endian(*group));
        bits = rows.iter().fold(bits, |bits, &row| bits | row);
        planes.iter_mut().zip(shuffle(rows, 4)).for_each(|(plane, bytes)| plane[index] = bytes.to_array());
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
    /// One of zeros is empty.
    planes: [Vec<u8x16>; 8],
    count: usize,
}

impl Decoder {
    /// Takes in the planes of the `count` words in `body`.
    pub fn decompress(&mut self, mut body: &[u8], count: usize) -> io::Result<()> {
        let malformed = || io::Error::from(io::ErrorKind::InvalidData);
        self.count = 0;
        for plane in &mut self.planes {
            let (length, rest) = body.split_first_chunk().ok_or_else(malformed)?;
            let length = u32::from_le_bytes(*length) as usize;
            let (frame, rest) = rest.split_at_checked(length).ok_or_else(malformed)?;
            body = rest;
            if frame.is_empty() {
                plane.clear();
                continue;
            }
            plane.resize(count.div_ceil(GROUP), u8x16::ZERO);
            let bytes: &mut [u8] = &mut cast_slice_mut(plane)[..count];
            if self.zstd.decompress_to_buffer(frame, bytes)? != count {
                return Err(malformed());
            }
        }
        self.count = count;
        Ok(())
    }

    /// Replaces `words` with those that were decompressed last.
    pub fn words(&self, words: &mut Vec<u64>) {
        const TILE: usize = 64;
        static ZEROS: [u8x16; TILE] = [u8x16::ZERO; TILE];
        words.resize(self.count.next_multiple_of(GROUP), 0);
        for (tile, groups) in words.as_chunks_mut::<GROUP>().0.chunks_mut(TILE).enumerate() {
            let part = |plane: usize| match &self.planes[plane][..] {
                [] => &ZEROS[..groups.len()],
                plane => &plane[tile * TILE..][..groups.len()],
            };
            let [a, b, c, d, e, f, g, h] =
                [part(0), part(1), part(2), part(3), part(4), part(5), part(6), part(7)];
            for (index, group) in groups.iter_mut().enumerate() {
                let rows = [a[index], b[index], c[index], d[index], e[index], f[index], g[index], h[index]];
                *group = swap_if_big_endian(cast(shuffle(rows, 3)));
            }
        }
        words.truncate(self.count);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::{Value, head, kind, write_arg};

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
            encoder.begin(count);
            words.chunks(random.usize(1..=count.max(1))).for_each(|part| encoder.push(part));
            encoder.finish(&mut body).unwrap();
            decoder.decompress(&body, count).unwrap();
            decoder.words(&mut read);
            assert_eq!(read, words);
        }
    }

    #[test]
    fn labels_that_count_up_take_a_fraction_of_a_byte_beyond_the_planes_of_ticks() {
        let (mut encoder, mut body) = (Encoder::new().unwrap(), Vec::new());
        encoder.begin(8 * 8000);
        for step in 300_000..308_000 {
            let mut words =
                [head(kind::BEGIN, 1) | 300, head(kind::ARGS, 5), 1, 0, 0, 0, 0, head(kind::END, 7)];
            write_arg(b"label", Value::Text(format!("step {step}").as_bytes()), &mut words[3..]);
            encoder.push(&words);
        }
        encoder.finish(&mut body).unwrap();
        let behind_plane =
            |at: usize| at + 4 + u32::from_le_bytes(*body[at..].first_chunk().unwrap()) as usize;
        let bytes = body.len() - behind_plane(behind_plane(0));
        assert!(bytes < 8000 / 4, "{bytes} bytes");
    }

    #[test]
    fn a_plane_of_noisy_values_has_no_period_and_one_of_a_loop_has() {
        let mut random = fastrand::Rng::with_seed(1);
        assert!(!repeats(&Vec::from_iter((0..20_000).flat_map(|_| [7, random.u8(..)]))));
        assert!(repeats(&Vec::from_iter((0..300).cycle().take(40_000).map(|site| (site / 2) as u8))));
        assert!(!repeats(&[1]));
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
