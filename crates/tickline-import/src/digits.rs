//! Reads unsigned decimal numbers eight digits at a time, since times and ids are most of a trace's numbers.

pub const MOST: usize = 16;
const EACH_BYTE: u64 = u64::MAX / 255;
const ZEROS: u64 = EACH_BYTE * b'0' as u64;

/// The number that `text` spells, if that is one to sixteen digits and nothing else.
#[inline(always)]
pub fn parse(text: &[u8]) -> Option<u64> {
    match text.len() {
        1..4 => text.iter().try_fold(0, |number, byte| {
            let digit = byte.wrapping_sub(b'0');
            (digit < 10).then_some(number * 10 + u64::from(digit))
        }),
        length @ 4..=8 => {
            let [front, back] =
                [text.first_chunk()?, text.last_chunk()?].map(|&four| u64::from(u32::from_le_bytes(four)));
            let missing = 8 * (8 - length);
            eight(back << 32 | front << missing | ZEROS & !(u64::MAX << missing))
        }
        length @ 9..=MOST => {
            let (front, back) =
                (u64::from_le_bytes(*text.first_chunk()?), u64::from_le_bytes(*text.last_chunk()?));
            // Leading zeros push out the digits that `back` has too.
            let overlap = 8 * (MOST - length);
            let front = front << overlap | ZEROS & !(u64::MAX << overlap);
            Some(eight(front)? * 100_000_000 + eight(back)?)
        }
        _ => None,
    }
}

/// The first digit is the lowest byte. Neighbours are joined into twos, fours and the eight.
#[inline(always)]
fn eight(text: u64) -> Option<u64> {
    let digits = text ^ ZEROS;
    if (digits.wrapping_add(EACH_BYTE * (128 - 10)) | digits) & (EACH_BYTE << 7) != 0 {
        return None;
    }
    let twos = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (twos * 100 + (twos >> 16)) & 0x0000_ffff_0000_ffff;
    Some((fours & 0xffff) * 10_000 + (fours >> 32))
}

#[cfg(test)]
mod tests {
    #[test]
    fn up_to_sixteen_digits_read_as_the_standard_library_reads_them() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..100_000 {
            let byte =
                |rng: &mut fastrand::Rng| if rng.u8(..20) == 0 { rng.u8(..) } else { rng.u8(b'0'..=b'9') };
            let text: Vec<u8> = (0..rng.usize(..19)).map(|_| byte(&mut rng)).collect();
            let is_plain = text.len() <= 16 && text.iter().all(u8::is_ascii_digit);
            let expected = is_plain.then(|| str::from_utf8(&text).unwrap().parse().ok()).flatten();
            assert_eq!(super::parse(&text), expected, "{}", text.escape_ascii());
        }
    }
}
