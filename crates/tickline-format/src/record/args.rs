//! Arguments and text, as words.

/// Puts `bytes` into the first of `room` as little-endian words, the last one padded with zeros. Gives the rest.
#[inline(always)]
pub fn pack<'a>(bytes: &[u8], room: &'a mut [u64]) -> &'a mut [u64] {
    let ((words, later), (whole, rest)) = (room.split_at_mut(bytes.len().div_ceil(8)), bytes.as_chunks());
    if let Some(last) = words.last_mut() {
        // Two reads that overlap are quicker than a loop, or a call of `memcpy`.
        *last = match (bytes.last_chunk(), rest.first_chunk().zip(rest.last_chunk())) {
            (Some(&end), _) => u64::from_le_bytes(end) >> (8 * (rest.len().wrapping_neg() % 8)),
            (_, Some((&front, &back))) => {
                u64::from(u32::from_le_bytes(front))
                    | u64::from(u32::from_le_bytes(back)) << (8 * (rest.len() - 4))
            }
            _ => rest.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
        };
    }
    words.iter_mut().zip(whole).for_each(|(word, &bytes)| *word = u64::from_le_bytes(bytes));
    later
}

/// The first `length` bytes of packed `words`.
pub fn unpack(words: &[u64], length: usize) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).take(length).collect()
}

/// An argument's value. Text is bytes because C callers may pass anything.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs, reason = "the variants are their types")]
pub enum Value<Text> {
    Int(i64),
    Uint(u64),
    Float(f64),
    Bool(bool),
    Text(Text),
}

/// How many words [`write_arg`] takes.
#[inline(always)]
pub fn arg_length(key: &[u8], value: Value<&[u8]>) -> usize {
    1 + key.len().div_ceil(8) + if let Value::Text(text) = value { text.len().div_ceil(8) } else { 1 }
}

/// Puts an argument into the first of `room`: a word with its type (bits 0 to 7), key bytes (8 to 31) and value bytes
/// (32 to 63), then the packed key, then the packed value.
#[inline(always)]
pub fn write_arg(key: &[u8], value: Value<&[u8]>, room: &mut [u64]) {
    let behind_key = pack(key, &mut room[1..]);
    let mut number = |code: u64, bits| {
        behind_key[0] = bits;
        (code, 8)
    };
    let (code, value_bytes) = match value {
        Value::Int(value) => number(0, value as u64),
        Value::Uint(value) => number(1, value),
        Value::Float(value) => number(2, value.to_bits()),
        Value::Bool(flag) => number(3, u64::from(flag)),
        Value::Text(text) => {
            pack(text, behind_key);
            (4, text.len() as u64)
        }
    };
    room[0] = code | (key.len() as u64) << 8 | value_bytes << 32;
}

/// The arguments in a [`Record::Args`](super::Record::Args), as keys and values. Values of unknown types are passed over.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Args<'a>(pub(super) &'a [u64]);

impl Iterator for Args<'_> {
    type Item = (Vec<u8>, Value<Vec<u8>>);

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let (&head, rest) = self.0.split_first()?;
            let (key_bytes, value_bytes) = ((head as u32 >> 8) as usize, (head >> 32) as usize);
            let (key, rest) = rest.split_at_checked(key_bytes.div_ceil(8))?;
            let (value, rest) = rest.split_at_checked(value_bytes.div_ceil(8))?;
            self.0 = rest;
            let value = match (head as u8, value) {
                (0, &[number]) => Value::Int(number as i64),
                (1, &[number]) => Value::Uint(number),
                (2, &[number]) => Value::Float(f64::from_bits(number)),
                (3, &[number]) => Value::Bool(number != 0),
                (4, text) => Value::Text(unpack(text, value_bytes)),
                _ => continue,
            };
            return Some((unpack(key, key_bytes), value));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_of_any_length_are_packed_in_order_and_padded_with_zeros() {
        for length in 0..26 {
            let (bytes, mut words) = (Vec::from_iter(1..=length as u8), [!0; 5]);
            assert_eq!(pack(&bytes, &mut words).len(), 5 - usize::div_ceil(length, 8));
            let padded = [bytes, vec![0; length.next_multiple_of(8) - length], vec![0xff]].concat();
            assert_eq!(unpack(&words, padded.len()), padded);
        }
    }

    #[test]
    fn arguments_of_every_type_come_back_unchanged() {
        let written = [
            (&b"int"[..], Value::Int(-3)),
            (b"a longer key", Value::Uint(u64::MAX)),
            (b"", Value::Float(0.25)),
            (b"flag", Value::Bool(true)),
            (b"text", Value::Text(&b"nine byte"[..])),
        ];
        let words_of = |(key, value)| {
            let mut words = vec![!0; arg_length(key, value)];
            write_arg(key, value, &mut words);
            words
        };
        let words: Vec<u64> = written.into_iter().flat_map(words_of).collect();
        let read: Vec<_> = Args(&words).collect();
        assert_eq!(
            read,
            [
                (b"int".to_vec(), Value::Int(-3)),
                (b"a longer key".to_vec(), Value::Uint(u64::MAX)),
                (vec![], Value::Float(0.25)),
                (b"flag".to_vec(), Value::Bool(true)),
                (b"text".to_vec(), Value::Text(b"nine byte".to_vec())),
            ]
        );
    }
}
